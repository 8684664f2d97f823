x-lenient: &lenient {tolerance: 5%, severity: warn}
defaults: {confidence: 0.99, max_draws: 1e5}
datasets:
  lines: lines
  customers:
    path: customers.txt
    format: csv
    csv: {delimiter: ";", null_values: NA}
    types: {id: int64}
    rules:
      - {not_null: name, witnesses: locations}
  orders:
    path: [orders]
    where: day <= '${YESTERDAY}'
    timezone: Europe/Oslo
    missing_columns: as_null
    rules:
      - {unique: order_id, id: key, tags: [core], description: An order appears once.}
      - {sorted: order_id, strict: true, per: day, tolerance: 0}
      - {range: total, min: "${LEAST:-0}", max: 6, mode: sample, detect: 2%}
      - {accepted_values: country, values: [NO, SE], nulls: fail}
      - {matches: zip, pattern: '\d{4}', max_bytes: 1GB}
      - {parses: zip, as: int64}
      - {expression: total < 7 AND order_id > 0}
      - {not_null: country, where: total < 0}
      - {not_null: zip, where: total < 0, allow_empty: true}
      - {not_null: coupon}
      - {references: customer_id, to: customers, to_columns: id, witnesses: none, <<: *lenient}
      - {disjoint: order_id, to: customers, to_columns: id}
      - {set_equal: order_id, to: lines}
      - {reconcile: total, to: lines, key: order_id, aggregate: sum(price * qty), atol: 0.01}
      - {sort_of: order_id, to: lines, to_where: qty >= 0}
      - {order_consistent: [order_id, zip]}
      - {schema: {order_id: int64, total: float64}}
      - {row_count: {min: 1001}, per: day}
      - {partitions: day, from: 2026-03-01, until: "${YESTERDAY}"}
      - {freshness: placed_at, max_age: 1d 12h}
