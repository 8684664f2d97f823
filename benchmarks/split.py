"""`dataspot split` beside the same filter-and-write in Polars and DuckDB, as a Markdown table.

Each finds the rows whose amount is too large or whose customer is unknown, and writes them and all
other rows as Snappy Parquet, in order. The counts of rows written must agree.
"""

import argparse
import resource
import sys
import tempfile
from pathlib import Path

from benchmarks.processes import DATASPOT, PROJECT, heading, row, run_once

CONFIG = """
datasets:
  customers: {folder}/customers
  orders:
    path: {folder}/orders
    rules:
      - {{range: amount, min: 0, max: {most}, id: range}}
      - {{references: customer, to: customers, to_columns: id, id: references}}
"""
LARGEST_AMOUNTS = {"0.01%": 999.89, "1%": 989.99}
"""By the share of rows that they make bad."""
_TURNS = 3


def by_polars(folder, most, out):
    import polars as pl

    known = pl.read_parquet(f"{folder}/customers/*.parquet")["id"].implode()
    orders = pl.scan_parquet(f"{folder}/orders/*.parquet")
    is_bad = ~pl.col("amount").is_between(0, most) | ~pl.col("customer").is_in(known)
    sides = {"bad": orders.filter(is_bad), "good": orders.filter(~is_bad)}
    sinks = [
        rows.sink_parquet(f"{out}/{side}/0.parquet", compression="snappy", mkdir=True, lazy=True)
        for side, rows in sides.items()
    ]
    pl.collect_all(sinks, engine="streaming")


def by_duckdb(folder, most, out):
    import duckdb

    connection = duckdb.connect(config={"temp_directory": f"{out}/spill"})
    connection.execute("SET enable_progress_bar = false")
    for name in ("orders", "customers"):
        connection.read_parquet(f"{folder}/{name}/*.parquet").create_view(name)
    is_bad = f"amount NOT BETWEEN 0 AND {most} OR customer NOT IN (SELECT id FROM customers)"
    for side, condition in {"bad": is_bad, "good": f"NOT ({is_bad})"}.items():
        Path(out, side).mkdir()
        rows = connection.sql(f"SELECT * FROM orders WHERE {condition}")
        rows.write_parquet(f"{out}/{side}/0.parquet", compression="snappy")


PEERS = {"Polars": by_polars, "DuckDB": by_duckdb}


def command(engine, folder, most, out):
    if engine in PEERS:
        return [sys.executable, "-m", "benchmarks.split", "--peer", engine, folder, str(most), out]
    config = Path(out, "split.yaml")
    config.write_text(CONFIG.format(folder=folder, most=most))
    return [*DATASPOT, "split", config, "--bad", f"{out}/bad", "--good", f"{out}/good"]


def timed(engine, folder, most, scratch):
    """The run, its CPU seconds, and the numbers of bad and good rows that it wrote."""
    import pyarrow.parquet as pq

    with tempfile.TemporaryDirectory(dir=scratch) as out:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        run = run_once(command(engine, folder, most, out))
        cpu_seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        files = [Path(out, side).rglob("*.parquet") for side in ("bad", "good")]
        counts = tuple(sum(pq.read_metadata(file).num_rows for file in some) for some in files)
    return run, cpu_seconds, counts


def compare(share, folder, scratch, turns):
    runs = {engine: [] for engine in ("dataspot", *PEERS)}
    for _ in range(turns):
        for engine, own in runs.items():
            own.append(timed(engine, folder, LARGEST_AMOUNTS[share], scratch))
    if len(counts := {counts for own in runs.values() for _, _, counts in own}) > 1:
        sys.exit(f"The engines wrote different numbers of rows: {counts}")
    best = {engine: min(run.seconds for run, _, _ in own) for engine, own in runs.items()}
    for engine, own in runs.items():
        cpu_seconds = min(seconds for _, seconds, _ in own)
        memory = max((run for run, _, _ in own), key=lambda run: run.peak_bytes).memory
        ratio = best[engine] / min(best[peer] for peer in PEERS)
        row(share, engine, f"{best[engine]:.1f} s", f"{ratio:.2f}", f"{cpu_seconds:.1f} s", memory)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=lambda text: int(float(text)), default=10**8)
    parser.add_argument("--data", type=Path, default=PROJECT / "data" / "benchmark")
    parser.add_argument("--scratch", help="Where the output goes. Default: the temporary folder.")
    parser.add_argument("--turns", type=int, default=_TURNS)
    parser.add_argument("--peer", nargs=4, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peer:
        engine, folder, most, out = options.peer
        PEERS[engine](folder, float(most), out)
        return
    from benchmarks.datasets import ensure  # A peer's process must not pay for its imports.

    folder = ensure(options.data.resolve(), "pyarrow", options.rows)
    heading("Bad rows", "Engine", "Time", "Over the faster peer", "CPU time", "Peak memory")
    for share in LARGEST_AMOUNTS:
        compare(share, folder, options.scratch, options.turns)


if __name__ == "__main__":
    main()
