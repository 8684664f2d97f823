datasets:
  orders:
    path: ${DATA}/orders
    rules:
      - {measure: median(amount), min: 400, max: 600, tags: median}
      - {measure: sum(amount), per: store, min: 0, tags: by_store}
      - {measure: sum(cents), per: store, min: 0, tags: cents_by_store}
      - {measure: sum(amount), per: day, min: 0, tags: by_day}
      - {measure: count(*), per: day, min: 1, tags: count}
