"""`--since` after one new file, beside a full exact run and beside a tenth of the history.

python -m benchmarks.changes --rows 1e9 --data /path/for/data
"""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from benchmarks import datasets
from benchmarks.processes import DATASPOT, heading, measure, row, run_once

RULES = {
    "`range`": "{range: amount, min: 0, max: 1000, tolerance: 0}",
    "`unique`": "{unique: id, tolerance: 0}",
    "`references`": "{references: customer, to: customers, to_columns: id, tolerance: 0}",
}


def lake(folder, source, files):
    """Links to some of the orders and to all customers, with a config."""
    (folder / "orders").mkdir(parents=True)
    for file in files:
        (folder / "orders" / file.name).symlink_to(file)
    (folder / "customers").symlink_to(source / "customers")
    rules = "".join(f"      - {rule}\n" for rule in RULES.values())
    config = f"datasets:\n  customers: customers\n  orders:\n    path: orders\n    rules:\n{rules}"
    (folder / "gate.yaml").write_text(config)
    return folder


def validating(folder, *options):
    return [*DATASPOT, "validate", folder / "gate.yaml", "--format", "json", *options]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=lambda text: int(float(text)), default=10**9)
    parser.add_argument("--data", type=Path, required=True, help="where the data is kept")
    options = parser.parse_args()
    source = datasets.ensure(options.data.absolute(), "pyarrow", options.rows)
    files = sorted((source / "orders").iterdir())
    with tempfile.TemporaryDirectory() as scratch:
        whole = lake(Path(scratch, "whole"), source, files)
        tenth = lake(Path(scratch, "tenth"), source, files[-max(1, len(files) // 10) :])
        for folder in (whole, tenth):
            run_once(validating(folder, "--report", folder / "earlier.json"))
        since = [validating(f, "--since", f / "earlier.json") for f in (whole, tenth)]
        (unchanged,) = measure(since[0])

        ids = np.arange(options.rows, options.rows + datasets.ROWS_PER_FILE)
        pq.write_table(datasets.orders(ids, options.rows), whole / "orders/part-new.parquet")
        os.symlink(whole / "orders/part-new.parquet", tenth / "orders/part-new.parquet")
        changes, short = measure(*since)
        (full,) = measure(validating(whole))

    for run, scope in [(unchanged, "carried"), (changes, "changes"), (short, "changes")]:
        assert {rule["scope"] for rule in run.report["rules"]} == {scope}
    print(f"{', '.join(RULES)} with `tolerance: 0`, on {options.rows:,} rows and one new file")
    heading("Run", "Time", "Memory", "Files opened", "Values decoded")
    for name, run in [
        ("In full", full),
        ("`--since`", changes),
        ("`--since`, with a tenth of the history", short),
        ("`--since`, with nothing changed", unchanged),
    ]:
        opened, decoded = run.report["files_opened"], run.report["rows_decoded"]
        row(name, f"{run.seconds:.2f} s", run.memory, f"{opened:,}", f"{decoded:,}")
    print(f"\nA full run takes {full.seconds / changes.seconds:.1f} times as long as `--since`.")
    print(f"Ten times the history takes {changes.seconds / short.seconds:.2f} times as long.")


if __name__ == "__main__":
    main()
