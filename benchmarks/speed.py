"""dataspot beside Polars and DuckDB: whole processes on the same files, as Markdown tables."""

import argparse
import shutil
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from benchmarks.datasets import ROWS_PER_FILE, SMALL_ROWS, ensure
from benchmarks.processes import DATASPOT, PROJECT, heading, measure, row, validating

EXACT = ("--mode", "exact")
FINER = ("--set", "DETECT=0.1%")
ON_PYTHON_READER = ("env", "DATASPOT_READER=python")
ON_ONE_CORE = ("taskset", "--cpu-list", "0")


class Bench:
    def __init__(self, rows, root, ram_disk, rounds):
        self.rows, self._root, self._ram_disk, self._rounds = rows, root, ram_disk, rounds

    @contextmanager
    def data(self, kind, rows, rows_per_file=ROWS_PER_FILE):
        """The folder, with its files in memory."""
        folder = ensure(self._root, kind, rows, rows_per_file)
        if self._ram_disk:
            with tempfile.TemporaryDirectory(dir=self._ram_disk) as copy:
                yield shutil.copytree(folder, Path(copy) / folder.name)
        else:
            for path in folder.glob("*/*"):
                path.read_bytes()
            yield folder

    def measure(self, *commands):
        return measure(*commands, rounds=self._rounds)

    def compare(self, folder, work, commands, engines=("Polars",)):
        """Prints a row for each of dataspot's labelled commands, and returns their runs."""
        peers = [[sys.executable, "-m", "benchmarks.peers", name, work, folder] for name in engines]
        runs = self.measure(*peers, *commands.values())
        theirs = {name: run.seconds for name, run in zip(engines, runs, strict=False)}
        times = ", ".join(f"{name} {seconds:.1f} s" for name, seconds in theirs.items())
        for label, ours in zip(commands, runs[len(engines) :], strict=True):
            ratio = min(theirs.values()) / ours.seconds
            share = max(rule["share_read"] for rule in ours.report["rules"])
            row(label, f"{ours.seconds:.2f} s", times, f"{ratio:.2f}", f"{share:.1%}", ours.memory)
        return runs[len(engines) :]


def against_peers():
    heading("Work", "dataspot", "Peers", "Times faster", "Most read by a rule", "Peak memory")


def suite(bench):
    against_peers()
    with bench.data("pyarrow", bench.rows) as folder:
        command = validating(folder, "suite")
        commands = {
            "The suite": command,
            "With `detect: 0.1%`": [*command, *FINER],
            "The same on one core": [*ON_ONE_CORE, *command, *FINER],
            "Under `--mode exact`": [*command, *EXACT],
            "The suite on the Python reader": [*ON_PYTHON_READER, *command],
        }
        whole, two_cores, one_core, *_ = bench.compare(folder, "suite", commands)
    with bench.data("pyarrow", bench.rows // 10) as folder:
        command = validating(folder, "suite")
        commands = {
            "A tenth of the rows": command,
            "On the Python reader": [*ON_PYTHON_READER, *command],
            "Exact, on the Python reader": [*ON_PYTHON_READER, *command, *EXACT],
        }
        tenth, *_ = bench.compare(folder, "suite", commands)
    heading("Scaling", "Ratio")
    row("Time for all rows over a tenth", f"{whole.seconds / tenth.seconds:.2f}")
    row("Time on one core over all cores", f"{one_core.seconds / two_cores.seconds:.2f}")


def other_peers(bench):
    against_peers()
    with bench.data("pyarrow", bench.rows // 10) as folder:
        commands = {"The suite on a tenth of the rows": validating(folder, "suite")}
        bench.compare(folder, "suite", commands, ("DuckDB", "Polars by join", "pandera"))


def writers(bench):
    against_peers()
    for writer in ("DuckDB", "Polars"):
        with bench.data(writer.lower(), bench.rows) as folder:
            commands = {f"The suite on files by {writer}": validating(folder, "suite")}
            bench.compare(folder, "suite", commands)


def sampled_and_exact(label, folder, work):
    command = validating(folder, work)
    return {label: command, "Under `--mode exact`": [*command, *EXACT]}


def scattered(bench):
    against_peers()
    with bench.data("tokens", bench.rows) as folder:
        commands = sampled_and_exact("`unique` on a scattered key", folder, "token")
        bench.compare(folder, "token", commands, ["DuckDB"])  # Polars holds every key in memory.


def keys(bench):
    against_peers()
    with bench.data("keys", bench.rows // 10) as folder:
        for work, label in (("composite", "A composite key"), ("uuid", "`unique` on UUIDs")):
            bench.compare(folder, work, sampled_and_exact(label, folder, work))


def sizes(bench):
    heading("Rows", "`auto`", "`exact`", "Ratio")
    for rows in (n for power in range(4, 9) for n in (10**power, 3 * 10**power)):
        if rows <= bench.rows // 10:
            with bench.data("pyarrow", rows) as folder:
                auto, exact = bench.measure(*(validating(folder, "suite", *o) for o in ((), EXACT)))
            ratio = auto.seconds / exact.seconds
            row(f"{rows:,}", f"{auto.seconds:.2f} s", f"{exact.seconds:.2f} s", f"{ratio:.2f}")


def startup(bench):
    heading("Command", "Time", "Over `import pyarrow.parquet`")
    with bench.data("pyarrow", 10_000) as folder:
        importing = [sys.executable, "-c", "import pyarrow.parquet"]
        base, *runs = bench.measure(importing, [*DATASPOT, "--help"], validating(folder, "suite"))
    for label, ours in zip(("`--help`", "The suite on 10,000 rows"), runs, strict=True):
        row(label, f"{ours.seconds:.2f} s", f"{ours.seconds / base.seconds:.1f}")


def scans(bench):
    against_peers()
    rows = bench.rows // 20
    with bench.data("csv", rows, rows) as folder:
        commands = {f"`range` on {rows:,} rows of CSV": validating(folder, "range")}
        bench.compare(folder, "range", commands, ("Polars", "DuckDB"))
    for label, layout in (
        (f"{2 * rows // SMALL_ROWS:,} small files", ("pyarrow", 2 * rows, SMALL_ROWS)),
        (f"One file of {rows // SMALL_ROWS:,} row groups", ("groups", rows, rows)),
    ):
        with bench.data(*layout) as folder:
            bench.compare(folder, "suite", {label: validating(folder, "suite", *EXACT)}, ["DuckDB"])


CASES = {
    case.__name__: case
    for case in (suite, other_peers, writers, scattered, keys, sizes, startup, scans)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", action="append", choices=CASES, help="Repeatable. Default: all.")
    parser.add_argument("--rows", type=lambda text: int(float(text)), default=10**9)
    parser.add_argument("--data", type=Path, default=PROJECT / "data" / "benchmark")
    parser.add_argument("--ram-disk", help="Measure on a copy here, so that files stay warm.")
    parser.add_argument("--rounds", type=int, default=3, help="The fewest runs of each command.")
    options = parser.parse_args()
    bench = Bench(options.rows, options.data.resolve(), options.ram_disk, options.rounds)
    for name in options.case or CASES:
        CASES[name](bench)


if __name__ == "__main__":
    main()
