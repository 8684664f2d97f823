"""`measure` beside Polars and DuckDB: whole processes on the same files, as a Markdown table."""

import argparse
import multiprocessing
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.processes import PROJECT, heading, measure, row, validating

CONFIG = Path(__file__).with_suffix(".yaml")
ROWS_PER_FILE, FILES_PER_DAY, STORES = 5_000_000, 2, 1000
# By tag: its label, the aggregate, its column, and the column to group by.
WORK = {
    "median": ("`median(amount)`", "median", "amount", None),
    "by_store": (f"`sum(amount)` by a column of {STORES:,} values", "sum", "amount", "store"),
    "cents_by_store": ("The same, of integers", "sum", "cents", "store"),
    "by_day": ("`sum(amount)` by partition", "sum", "amount", "day"),
    "count": ("`count(*)` by partition", "count", "*", "day"),
}


def write(folder, rows):
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    for number, start in enumerate(range(0, rows, ROWS_PER_FILE)):
        rng, size = np.random.default_rng(number), min(ROWS_PER_FILE, rows - start)
        cents = rng.integers(100_000, size=size)
        columns = {"store": rng.integers(STORES, size=size), "amount": cents / 100, "cents": cents}
        path = folder / "orders" / f"day={number // FILES_PER_DAY}" / f"part-{number:05}.parquet"
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), path)
    (folder / "complete").touch()


def by_duckdb(files, function, column, per):
    import duckdb

    with tempfile.TemporaryDirectory() as spill:
        connection = duckdb.connect(config={"temp_directory": spill})
        connection.execute("SET enable_progress_bar = false")
        connection.read_parquet(files, hive_partitioning=True).create_view("orders")
        grouping = f"GROUP BY {per}" if per else ""
        connection.sql(f"SELECT {function}({column}) FROM orders {grouping}").fetchall()


def by_polars(files, function, column, per):
    import polars as pl

    orders = pl.scan_parquet(files, hive_partitioning=True)
    value = pl.len() if column == "*" else getattr(pl.col(column), function)()
    (orders.group_by(per).agg(value) if per else orders.select(value)).collect(engine="streaming")


PEERS = {"Polars": by_polars, "DuckDB": by_duckdb}


def compare(folder, work, peers):
    """A sampled rule gets a second row, for its exact answer."""
    label, *_ = WORK[work]
    variants = {label: ()}
    if work == "median":
        variants["Under `--mode exact`"] = ("--mode", "exact")
    as_peer = [sys.executable, "-m", "benchmarks.measures", "--case", work, "--data", folder]
    runs = measure(
        *([*as_peer, "--as-peer", name] for name in peers),
        *(validating(folder, work, *options, config=CONFIG) for options in variants.values()),
    )
    times = {name: run.seconds for name, run in zip(peers, runs, strict=False)}
    listed = ", ".join(f"{name} {seconds:.2f} s" for name, seconds in times.items())
    for label, ours in zip(variants, runs[len(peers) :], strict=True):
        ratio, decoded = min(times.values()) / ours.seconds, ours.report["rows_decoded"]
        row(label, f"{ours.seconds:.2f} s", listed, f"{ratio:.2f}", f"{decoded:,}", ours.memory)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", action="append", choices=WORK, help="Repeatable. Default: all.")
    parser.add_argument("--peer", action="append", choices=PEERS, help="Repeatable. Default: all.")
    parser.add_argument("--rows", type=lambda text: int(float(text)), default=10**9)
    parser.add_argument("--data", type=Path, default=PROJECT / "data" / "benchmark")
    parser.add_argument("--as-peer", choices=PEERS, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_peer:
        _, *query = WORK[options.case[0]]
        PEERS[options.as_peer](f"{options.data}/orders/*/*.parquet", *query)
        return
    folder = options.data.resolve() / f"sales-{options.rows}"
    if not (folder / "complete").exists():
        # In a process of its own: children inherit this one's peak memory as their own.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            pool.submit(write, folder, options.rows).result()
    heading("Work", "dataspot", "Peers", "Times faster", "Values decoded", "Peak memory")
    for work in options.case or WORK:
        compare(folder, work, options.peer or list(PEERS))


if __name__ == "__main__":
    main()
