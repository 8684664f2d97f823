# The rules of pipelines/quarantine.py. DATA is a delivery, or the good rows of one.
defaults:
  mode: exact
datasets:
  customers:
    path: ${DATA}/customers
    rules:
      - unique: customer_id
      - {accepted_values: country, values: [DE, FR, "NO"]}
  orders:
    path: ${DATA}/orders
    rules:
      - row_count: {min: 1000}
      - unique: order_id
      - {range: cents, min: 0}
      - {references: customer_id, to: customers}
      - range: cents
        max: 99900
        severity: warn
        id: large-orders
        description: Published, and also set aside for a look.
