"""The exact engines' fastest known queries for each piece of work. Each counts violations.

Run as a process of its own: python -m benchmarks.peers ENGINE WORK FOLDER
The work `range` reads CSV, and the others Parquet.
"""

import sys
import tempfile
from functools import partial

# Strictly ascending ids settle `sorted` and `unique` at once, and the filter on `amount` lets an
# engine skip row groups by their statistics.
DUCKDB = {
    "suite": [
        "SELECT count(*) FROM orders WHERE amount < 0 OR amount > 1000",
        "SELECT count(*) FROM (SELECT id, lag(id) OVER () AS last FROM orders) WHERE id <= last",
        "SELECT count(*) FROM orders ANTI JOIN customers ON customer = customers.id",
    ],
    "range": ["SELECT count(*) FROM orders WHERE amount < 0 OR amount > 1000"],
    "token": ["SELECT count(*) - count(DISTINCT token) FROM orders"],
    "uuid": ["SELECT count(*) - count(DISTINCT uuid) FROM orders"],
    "composite": [
        "SELECT count(*) FROM (SELECT (basket, line) AS key, lag((basket, line)) OVER () AS last"
        " FROM orders) WHERE key <= last"
    ],
}


def by_duckdb(work, folder):
    import duckdb

    with tempfile.TemporaryDirectory() as spill:
        connection = duckdb.connect(config={"temp_directory": spill, "memory_limit": "14GB"})
        connection.execute("SET enable_progress_bar = false")
        for name in ("orders", "customers"):
            read = connection.read_csv if work == "range" else connection.read_parquet
            read(f"{folder}/{name}/*").create_view(name)
        return sum(connection.sql(query).fetchall()[0][0] for query in DUCKDB[work])


def by_polars(work, folder, join=False):
    """`is_in` is its fastest test of references here, and an anti join the usual one."""
    import polars as pl

    orders = (pl.scan_csv if work == "range" else pl.scan_parquet)(f"{folder}/orders/*")
    out_of_range = orders.filter((pl.col("amount") < 0) | (pl.col("amount") > 1000))
    if work == "range":
        queries = [out_of_range.select(pl.len())]
    elif work == "suite":
        customers = pl.scan_parquet(f"{folder}/customers/*.parquet")
        queries = [
            out_of_range.select(pl.len()),
            orders.select((pl.col("id") <= pl.col("id").shift()).sum()),
            orders.join(customers, left_on="customer", right_on="id", how="anti").select(pl.len())
            if join
            else orders.select(
                (~pl.col("customer").is_in(customers.collect()["id"].implode())).sum()
            ),
        ]
    elif work == "composite":
        step, line = pl.col("basket").diff(), pl.col("line")
        queries = [orders.select(((step < 0) | ((step == 0) & (line <= line.shift()))).sum())]
    else:
        queries = [orders.select(pl.len() - pl.col(work).n_unique())]
    return sum(query.collect(engine="streaming").item() for query in queries)


def by_pandera(work, folder):
    """On Dask. It checks `unique` and the order within each partition only, and has no joins."""
    import dask.dataframe as dd
    import pandera.pandas as pa

    ascending = pa.Check(lambda ids: ids.is_monotonic_increasing)
    schema = pa.DataFrameSchema(
        {
            "id": pa.Column("int64", ascending, unique=True),
            "amount": pa.Column("float64", pa.Check.in_range(0, 1000)),
        }
    )
    orders = dd.read_parquet(f"{folder}/orders", columns=["id", "amount"])
    schema.validate(orders).map_partitions(len).compute()
    return 0  # A violation raises.


ENGINES = {
    "DuckDB": by_duckdb,
    "Polars": by_polars,
    "Polars by join": partial(by_polars, join=True),
    "pandera": by_pandera,
}

if __name__ == "__main__":
    engine, work, folder = sys.argv[1:]
    sys.exit(ENGINES[engine](work, folder) != 0)
