"""Every rule that shuffles, with one key on half of the rows, beside DuckDB, at two sizes.

Each figure is one whole process, under `--mode exact`. The two must count the same violations.
Run as: python -m benchmarks.skewed_keys [--rows N] [WORK ...]
"""

import argparse
import json
import resource
import sys
import tempfile
from pathlib import Path

from benchmarks.processes import DATASPOT, heading, row, run_once

ROWS_PER_FILE = 1_000_000
_ITSELF = [sys.executable, "-m", "benchmarks.skewed_keys"]
_ROWS_OF = "SELECT count(*) FROM "
_AGGREGATED = (
    _ROWS_OF + "totals t LEFT JOIN (SELECT k, {} AS x FROM events GROUP BY k) USING (k)"
    " WHERE x IS DISTINCT FROM {}"
)

# By name: the dataset, its rule, and DuckDB's fastest known query for the same count. The queries
# for `require` are rewritten by hand, since the plain semi join is quadratic in a key's rows.
WORKS = {
    "reconcile": (
        "totals",
        {"reconcile": "total", "to": "events", "key": "k", "aggregate": "sum(amount)"},
        _AGGREGATED.format("sum(amount)", "total"),
    ),
    "reconcile-distinct": (
        "totals",
        {"reconcile": "n", "to": "events", "key": "k", "aggregate": "count(DISTINCT seq)"},
        _AGGREGATED.format("count(DISTINCT seq)", "n"),
    ),
    "references": (
        "events",
        {"references": "k", "to": "events"},
        _ROWS_OF + "events ANTI JOIN events other USING (k)",
    ),
    "references-require": (
        "events",
        {"references": "k", "to": "events", "require": "this.amount < other.amount"},
        _ROWS_OF + "events JOIN (SELECT k, max(amount) AS most FROM events GROUP BY k) USING (k)"
        " WHERE amount >= most",
    ),
    "disjoint": (
        "totals",
        {"disjoint": "k", "to": "events"},
        _ROWS_OF + "totals SEMI JOIN events USING (k)",
    ),
    "set_equal": (
        "totals",
        {"set_equal": "k", "to": "events"},
        f"SELECT ({_ROWS_OF} totals ANTI JOIN events USING (k))"
        f" + ({_ROWS_OF} events ANTI JOIN totals USING (k))",
    ),
    "unique": ("events", {"unique": "k"}, "SELECT count(*) - count(DISTINCT k) FROM events"),
    # The data is in order, so for the last three DuckDB need only look for a step down.
    "sorted-per": (
        "events",
        {"sorted": "seq", "per": "k"},
        _ROWS_OF + "(SELECT seq, lag(seq) OVER (PARTITION BY k ORDER BY filename,"
        " file_row_number) AS last FROM events) WHERE seq < last",
    ),
    "order_consistent": (
        "events",
        {"order_consistent": ["k", "rank"], "to": "totals", "key": "k"},
        _ROWS_OF + "(SELECT rank, lag(rank) OVER (ORDER BY k, rank) AS last"
        " FROM events JOIN totals USING (k)) WHERE rank < last",
    ),
    "sort_of": (
        "by_key",
        {"sort_of": "k", "to": "events"},
        f"SELECT ({_ROWS_OF} (SELECT k, lag(k) OVER () AS last FROM by_key) WHERE k < last)"
        f" + ({_ROWS_OF} (SELECT k, count(*) FROM by_key GROUP BY k"
        " EXCEPT SELECT k, count(*) FROM events GROUP BY k))",
    ),
}
DATASETS = ("events", "totals", "by_key")


def write(folder, rows):
    """`events` has key 0 on half of its rows, and about four rows of each other key, scattered."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    rng, rows = np.random.default_rng(0), int(rows)
    ranks = rng.integers(1, rows // 8, rows) * rng.integers(2, size=rows)
    amounts, counts = rng.integers(10**9, size=rows), np.bincount(ranks)
    totals, present = np.zeros(len(counts), np.int64), np.flatnonzero(counts)
    np.add.at(totals, ranks, amounts)
    spread = 1_000_003  # Keys that are far apart cannot be held as a bitmap.
    tables = {
        "events": {"k": ranks * spread, "seq": np.arange(rows), "amount": amounts},
        "totals": {
            "k": present * spread,
            "rank": present,
            "n": counts[present],
            "total": totals[present],
        },
        "by_key": {"k": np.sort(ranks) * spread},
    }
    for name, columns in tables.items():
        table = pa.table(columns)
        Path(folder, name).mkdir()
        for number, start in enumerate(range(0, table.num_rows, ROWS_PER_FILE)):
            path = Path(folder, name, f"{number:05}.parquet")
            pq.write_table(table.slice(start, ROWS_PER_FILE), path)


def by_duckdb(folder, work):
    import duckdb

    with tempfile.TemporaryDirectory() as spill:
        connection = duckdb.connect(config={"temp_directory": spill, "memory_limit": "8GB"})
        connection.execute("SET enable_progress_bar = false")
        for name in DATASETS:
            files = f"{folder}/{name}/*.parquet"
            connection.read_parquet(files, filename=True, file_row_number=True).create_view(name)
        print(connection.sql(WORKS[work][2]).fetchall()[0][0])


def timed(command):
    """The run, and the CPU seconds that it took."""

    def spent():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before, run = spent(), run_once(command)
    return run, spent() - before


def compare(folder, rows, work):
    dataset, rule, _ = WORKS[work]
    datasets = {name: {"path": name} for name in DATASETS}
    datasets[dataset]["rules"] = [rule | {"severity": "warn"}]
    config = Path(folder, "config.json")
    config.write_text(json.dumps({"datasets": datasets}))
    ours, our_cpu = timed([*DATASPOT, "validate", config, "--mode", "exact", "--format", "json"])
    peer, peer_cpu = timed([*_ITSELF, "--child", "duckdb", folder, work])
    (result,) = ours.report["rules"]
    if result["violations"] != int(peer.output):
        sys.exit(f"{work}: DuckDB counts {peer.output.strip()}; dataspot: {result['message']}")
    row(
        f"`{work}`",
        f"{rows:,}",
        f"{ours.seconds:.1f} s, {our_cpu:.1f} s, {ours.memory}",
        f"{peer.seconds:.1f} s, {peer_cpu:.1f} s, {peer.memory}",
        f"{our_cpu / peer_cpu:.1f}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("works", nargs="*", metavar="WORK", help=", ".join(WORKS))
    parser.add_argument("--rows", type=int, default=40_000_000, help="of the larger size")
    parser.add_argument("--child", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:  # A process's peak memory would otherwise start from this one's.
        job, *arguments = options.child
        {"write": write, "duckdb": by_duckdb}[job](*arguments)
        return
    if unknown := set(options.works) - set(WORKS):
        parser.error(f"unknown work: {', '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        sizes = {small: options.rows // 10, large: options.rows}
        for folder, rows in sizes.items():
            run_once([*_ITSELF, "--child", "write", folder, str(rows)])
        measures = "time, CPU, peak memory"
        heading("Work", "Rows", f"dataspot: {measures}", f"DuckDB: {measures}", "CPU ÷ DuckDB's")
        for work in options.works or WORKS:
            for folder, rows in sizes.items():
                compare(folder, rows, work)


if __name__ == "__main__":
    main()
