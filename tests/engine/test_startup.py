"""The command keeps pyarrow from importing pandas. That must change no result."""

import json

import deltalake
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.catalog.sql import SqlCatalog

import dataspot

COMMAND = """
import atexit, sys
from dataspot.cli import main
atexit.register(lambda: print("pandas" in sys.modules, file=sys.stderr))
main()
"""
NANOS = [1_772_323_200_000_000_000 + n for n in (1, 3, 2, 2)]


def same_as_in_python(python, folder, datasets):
    """Returns the verdicts, and whether the command imported pandas."""
    (folder / "checks.yaml").write_text(json.dumps({"datasets": datasets}))
    options = ["--format=json", "--seed=1", "--as-of=2026-03-03"]
    out, err = python("-c", COMMAND, "validate", "checks.yaml", *options).communicate()
    report = dataspot.validate(folder / "checks.yaml", seed=1, as_of="2026-03-03")
    assert json.loads(out)["rules"] == json.loads(report.render("json"))["rules"]
    return {result.verdict for result in report.results}, err.strip() == "True"


def test_nanoseconds(python, tmp_path):
    table = {
        "naive": pa.array(NANOS, pa.timestamp("ns")),
        "zoned": pa.array(NANOS, pa.timestamp("ns", "Europe/Paris")),
        "lasts": pa.array(NANOS, pa.duration("ns")),
        "clock": pa.array([1, 3, 2, 2], pa.time64("ns")),
    }
    nested = pa.array([[n] for n in NANOS], pa.list_(pa.timestamp("ns")))
    pq.write_table(pa.table({**table, "nested": nested, "n": [1, None, 1, 1]}), tmp_path / "t.pq")
    rules = [{kind: name} for kind in ("unique", "sorted") for name in table] + [
        {"range": "naive", "max": "2026-03-01T00:00:00.000000002"},
        {"accepted_values": "naive", "values": ["2026-03-01T00:00:00.000000002"]},
        {"expression": "zoned < TIMESTAMPTZ '2026-03-01 00:00:00+00'"},
        {"not_null": ["n", "nested"]},
        {"disjoint": "zoned", "to": "t"},
        {"order_consistent": ["naive", "clock"], "severity": "warn"},
    ]
    rules += [rule | {"mode": "sample"} for rule in rules]
    rules += [{"freshness": "zoned", "max_age": "1h"}, {"unique": "n", "per": "naive"}]
    found = same_as_in_python(python, tmp_path, {"t": {"path": "t.pq", "rules": rules}})
    assert found == ({"fail", "pass"}, False)


def test_user_code_gets_pandas_and_an_arrow_that_knows_it(python, tmp_path):
    (tmp_path / "startup_oracle.py").write_text(
        "import pyarrow as pa\n"
        "def copy(table):\n"
        "    import pandas as pd\n"
        "    assert pa.array([pd.NaT, pd.NA], from_pandas=True).null_count == 2\n"
        "    assert pa.array([pd.Timestamp(1)], pa.timestamp('ns'))[0].value == 1\n"
        "    assert table['at'][0].as_py().nanosecond\n"
        "    return pa.table(table.to_pandas())\n"
    )
    table = pa.table({"id": range(4), "at": pa.array(NANOS, pa.timestamp("ns")), "s": [*"abcd"]})
    pq.write_table(table, tmp_path / "t.pq")
    rules = [
        {"matches": "s", "pattern": "."},  # Loading this rule makes pyarrow look for pandas.
        {"recompute": "at", "to": "t", "key": "id", "oracle": "startup_oracle:copy"},
    ]
    found = same_as_in_python(python, tmp_path, {"t": {"path": "t.pq", "rules": rules}})
    assert found == ({"pass"}, True)


@pytest.mark.filterwarnings("ignore")
def test_delta_and_iceberg(python, tmp_path):
    table = pa.table({"id": [1, 1], "at": pa.array([1, 2], pa.timestamp("us", "UTC"))})
    deltalake.write_deltalake(tmp_path / "delta", table, partition_by=["at"])
    catalog = SqlCatalog("c", uri=f"sqlite:///{tmp_path}/c.db", warehouse=f"file://{tmp_path}")
    catalog.create_namespace("n")
    iceberg = catalog.create_table("n.t", table.schema)
    iceberg.append(table)
    paths = {"delta": "delta", "iceberg": iceberg.metadata_location}
    rules = [{"unique": "id"}, {"sorted": "at", "descending": True}]
    datasets = {name: {"path": path, "rules": rules} for name, path in paths.items()}
    assert same_as_in_python(python, tmp_path, datasets)[0] == {"fail"}
