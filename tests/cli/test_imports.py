"""Start-up is most of a small run's time, so a run imports only the libraries that it uses."""

import json
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

RUN = """
import json, sys
before = set(sys.modules)
from dataspot.cli import run
try:
    run()
finally:
    with open("imported.json", "w") as file:
        json.dump(sorted(set(sys.modules) - before), file)
"""
MANY_TASKS = """
from dataspot.cli.startup import hide_pandas_from_arrow
hide_pandas_from_arrow()  # The command would come too late, since the next line imports pyarrow.
from dataspot.engine import batching
batching._SMALLEST_TASK = 1
"""
SLOW_LIBRARIES = {
    *("dask", "distributed", "pandas", "pandera", "scipy", "sqlglot", "rich", "jinja2", "fsspec"),
    *("polars", "deltalake", "pyiceberg", "multiprocessing", "asyncio"),
}
UNUSED_PARTS = (
    *("pyarrow.dataset", "pyarrow.csv", "pyarrow.json", "dataspot.sql", "dataspot.usercode"),
    *("dataspot.formats.text.csv", "dataspot.datasets.tables", "dataspot.rules.schema"),
    *("dataspot.methods.structures", "dataspot.config.starter", "dataspot.engine.cluster"),
)
CONFIG = """
datasets:
  t:
    path: t
    rules:
      - {range: id, min: 0}
      - {sorted: id}
      - {unique: id}
      - {not_null: name}
      - {matches: name, pattern: '\\d+'}
      - {references: id, to: t}
"""


@pytest.fixture
def imported(tmp_path):
    (tmp_path / "t").mkdir()
    for number in range(3):
        ids = pa.array(range(1000 * number, 1000 * number + 1000))
        table = pa.table({"id": ids, "name": ids.cast(pa.string())})
        pq.write_table(table, tmp_path / f"t/{number}.parquet")
    (tmp_path / "gate.yaml").write_text(CONFIG)

    def run(*arguments, code=RUN):
        command = [sys.executable, "-c", code, *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return set(json.loads((tmp_path / "imported.json").read_text()))

    return run


def test_help_imports_only_click(imported):
    packages = {name.partition(".")[0] for name in imported("--help")}
    assert packages - sys.stdlib_module_names == {"click", "dataspot"}


@pytest.mark.parametrize("mode", ["auto", "sample"])
def test_validate_imports_nothing_that_it_does_not_use(imported, mode):
    modules = imported("validate", "gate.yaml", "--mode", mode)
    assert "pyarrow" in modules
    assert modules & {*SLOW_LIBRARIES, *UNUSED_PARTS} == set()


def test_since_imports_no_slow_library(imported):
    assert imported("validate", "gate.yaml", "--since", "reports") & SLOW_LIBRARIES == set()


def test_a_run_on_several_threads_needs_no_dask(imported):
    modules = imported("validate", "gate.yaml", code=MANY_TASKS + RUN)
    assert modules & SLOW_LIBRARIES == set()


LOGGING_ORACLE = """
class Log:
    def __init__(self):
        self.file = open("log.txt", "wb", buffering=0)

    def __del__(self):
        self.file.write(b"closed")

log = Log()

def same(table):
    return table
"""


def test_users_objects_are_finalised_at_exit(imported, tmp_path):
    (tmp_path / "logs.py").write_text(LOGGING_ORACLE)
    rule = "{recompute: name, to: t, key: id, oracle: 'logs:same'}"
    (tmp_path / "gate.yaml").write_text(f"datasets: {{t: {{path: t, rules: [{rule}]}}}}")
    assert "pandas" in imported("validate", "gate.yaml")
    assert (tmp_path / "log.txt").read_text() == "closed"
