# The gate of pipelines/table_copy.py: a Parquet copy against the table that it was made from.
datasets:
  source:
    database: ${DATABASE_URL}
    table: orders
  copy:
    path: ${LAKE}/staging/orders
    rules:
      - row_count: {to: source}
      - unique: order_id
      - set_equal: order_id
        to: source
        description: No order was lost or made up.
      - references: order_id
        to: source
        require: this.cents = other.cents AND this.status IS NOT DISTINCT FROM other.status
        description: Each order has the values of its source.
