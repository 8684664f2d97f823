defaults:
  detect: ${DETECT:-1%}
datasets:
  customers: ${DATA}/customers
  orders:
    path: ${DATA}/orders
    rules:
      - {range: amount, min: 0, max: 1000, tags: [suite, range]}
      - {sorted: id, tags: suite}
      - {unique: id, tags: suite}
      - {references: customer, to: customers, to_columns: id, tags: suite}
      - {unique: token, tags: token}
      - {unique: uuid, tags: uuid}
      - {sorted: [basket, line], tags: composite}
      - {unique: [basket, line], tags: composite}
