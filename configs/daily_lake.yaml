# Gates today's load of a lake laid out as sales/day=2026-03-01/part.0.parquet.
#
#   dataspot validate configs/daily_lake.yaml --set LAKE=/path/to/lake --as-of 2026-03-01 \
#     --since reports --history reports
#
# With --since, the rules of `sales` check only new and rewritten files, of whatever day.
# The others' filters on `day` prune folders, so they open only the last eight days' files.
# docs/monitoring.md explains the rules that compare today with the week before it.

datasets:
  stores: ${LAKE}/stores

  # No `where` with ${TODAY} here: a rule whose definition changes runs in full.
  sales:
    path: ${LAKE}/sales
    rules:
      - schema: {sale_id: int, store_id: int, sold_at: timestamp, total: decimal}
      - not_null: [sale_id, store_id, sold_at, total]
      - range: total
        min: 0
      - expression: CAST(sold_at AS DATE) = day
        description: Each sale is filed under its own day.
      - unique: sale_id
        description: No sale was loaded again, on any day.
      - references: store_id
        to: stores
        to_columns: id

  yesterday:
    path: ${LAKE}/sales
    where: day = '${YESTERDAY}'

  last_week:
    path: ${LAKE}/sales
    where: day BETWEEN '${TODAY-7}' AND '${YESTERDAY}'

  so_far:
    path: ${LAKE}/sales
    where: day <= '${TODAY}'
    rules:
      - measure: count(*)
        baseline: {per: day, last: 7}
        min_ratio: 0.5
        max_ratio: 2
        description: The load is neither cut short nor written several times.

  today:
    path: ${LAKE}/sales
    where: day = '${TODAY}'
    rules:
      - row_count: {min: 1}
        description: The load has arrived.
      - drift: total
        to: last_week
        tolerance: 10%
        description: Totals are distributed as usual, and so in the usual currency and unit.
      - set_equal: store_id
        to: yesterday
        severity: warn
        description: The same stores reported on both days.
