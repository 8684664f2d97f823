# A starter config. The rules that are switched on were checked against every row.
# Keep those that must hold for future data too, then run: dataspot validate THIS_FILE

# defaults:
#   detect: 1%        # on large data, a pass rules out this share of bad rows
#   confidence: 0.95

datasets:
  orders:
    path: orders
    rules:
      - row_count: {min: 1}
      - schema:
          order_id: int64
          customer_id: int64
          total: float64
          country: string
          zip: string
          placed_at: "timestamp[us]"
          day: date
      - not_null: [order_id, customer_id, total, country, zip, placed_at, day]
      - unique: order_id
      - unique: zip
      - sorted: order_id
      - sorted: zip
      - range: order_id  # the sample has 1000 to 2999
        min: 0
      - range: customer_id  # the sample has 0 to 49
        min: 0
      - range: total  # the sample has 0.0 to 6.0
        min: 0
      - accepted_values: country
        values: ["NO", SE]
      - partitions: day  # `until: ${YESTERDAY}` keeps up with a daily load
        from: 2026-03-01
        until: 2026-03-02
      # - freshness: placed_at  # if new rows arrive daily
      #   max_age: "24h"
      # - freshness: day  # if new rows arrive daily
      #   max_age: "24h"
