"""`drift` at 10% beside the peers' exact Kolmogorov-Smirnov distance, as a Markdown table.

The first half of the orders' files is compared with the second half. `amount` has 100,000 distinct
values, which suits the peers: they group by value, and sort only the groups.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from benchmarks.datasets import ROWS_PER_FILE, ensure
from benchmarks.processes import DATASPOT, PROJECT, heading, measure, row

_DUCKDB = """
WITH counts AS (
    SELECT {column} AS value, count(*) AS ours, 0 AS theirs FROM ours GROUP BY 1
    UNION ALL SELECT {column}, 0, count(*) FROM theirs GROUP BY 1
)
SELECT max(abs(gap)) FROM (
    SELECT sum(ours) OVER up_to / sum(ours) OVER () - sum(theirs) OVER up_to / sum(theirs) OVER ()
        AS gap
    FROM counts WINDOW up_to AS (ORDER BY value)
)
"""


def halves(folder):
    files = sorted(map(str, Path(folder).glob("orders/*.parquet")))
    return {"ours": files[: len(files) // 2], "theirs": files[len(files) // 2 :]}


def by_duckdb(folder, column):
    import duckdb

    with tempfile.TemporaryDirectory() as spill:
        connection = duckdb.connect(config={"temp_directory": spill, "memory_limit": "8GB"})
        connection.execute("SET enable_progress_bar = false")
        for name, files in halves(folder).items():
            connection.read_parquet(files).create_view(name)
        return connection.sql(_DUCKDB.format(column=column)).fetchall()[0][0]


def by_polars(folder, column):
    import polars as pl

    ours, theirs = (
        pl.scan_parquet(files).group_by(column).len(name) for name, files in halves(folder).items()
    )
    counts = ours.join(theirs, on=column, how="full", coalesce=True).fill_null(0).sort(column)
    here, there = (pl.col(name).cast(pl.Int64) for name in ("ours", "theirs"))
    gap = here.cum_sum() / here.sum() - there.cum_sum() / there.sum()
    return counts.select(gap.abs().max()).collect(engine="streaming").item()


PEERS = {"DuckDB": by_duckdb, "Polars": by_polars}


def compare(folder, column, rounds, config):
    ours, theirs = halves(folder).values()
    rule = {"drift": column, "to": "theirs", "tolerance": "10%"}
    datasets = {"ours": {"path": ours, "rules": [rule]}, "theirs": {"path": theirs}}
    config.write_text(json.dumps({"datasets": datasets}))
    validate = [*DATASPOT, "validate", config, "--format", "json"]
    peer = [sys.executable, "-m", "benchmarks.drift", "--column", column, "--data", folder]
    commands = {name: [*peer, "--peer", name] for name in PEERS}
    commands |= {"`drift` at 10%": validate, "Under `--mode exact`": [*validate, "--mode", "exact"]}
    best = dict(zip(commands, measure(*commands.values(), rounds=rounds), strict=True))
    peers = {name: best.pop(name) for name in PEERS}
    times = ", ".join(f"{name} {run.seconds:.1f} s" for name, run in peers.items())
    fastest = min(run.seconds for run in peers.values())
    heading("Work", "dataspot", "Peers", "Times faster", "Read", "Peak memory")
    for label, run in best.items():
        (found,) = run.report["rules"]
        for name, exact in peers.items():
            if not found["lower"] - 1e-9 <= float(exact.output) <= found["upper"] + 1e-9:
                sys.exit(f"{name} found {exact.output.strip()}, but dataspot: {found['message']}")
        ratio, share = f"{fastest / run.seconds:.1f}", f"{found['share_read']:.1%}"
        row(label, f"{run.seconds:.2f} s", times, ratio, share, run.memory)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=lambda text: int(float(text)), default=10**9)
    parser.add_argument("--data", type=Path, default=PROJECT / "data" / "benchmark")
    parser.add_argument("--column", choices=["amount", "customer"], default="amount")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--peer", choices=PEERS, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peer:
        print(PEERS[options.peer](options.data, options.column))
        return
    rows_per_file = min(ROWS_PER_FILE, options.rows // 2)
    folder = ensure(options.data.resolve(), "pyarrow", options.rows, rows_per_file)
    with tempfile.TemporaryDirectory() as scratch:
        compare(folder, options.column, options.rounds, Path(scratch) / "drift.yaml")


if __name__ == "__main__":
    main()
