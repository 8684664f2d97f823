import gzip
import json
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

from dataspot.config import glimpse, starter
from dataspot.config.loader import load
from dataspot.storage.files import Meter
from tests.config.command import as_json, run, save

ORDERS = pa.table(
    {
        "id": range(100),
        "country": ["NO", "SE"] * 50,
        "total": [None, 1.5, 20.25, 1.5] * 25,
        "change": [-1, 1] * 50,
    }
)


def started(folder, path, *flags):
    """The rules that are switched on, once their config has passed."""
    config = folder / "out/gate.yaml"
    result = run("init", path, "-o", config, *flags)
    assert result.exit_code == 0, result.output
    assert "TRACEBACK" not in config.read_text()
    assert as_json("validate", config)["verdict"] == "pass"
    return {entry.id.split(".", 1)[1]: entry.rule for entry in load(config).entries}


def write_orders(folder, name):
    path = folder / name
    if name.endswith(".jsonl"):
        save(path, "".join(json.dumps(row) + "\n" for row in ORDERS.to_pylist()))
    elif ".csv" in name:
        pyarrow.csv.write_csv(ORDERS, path)
        save(path, gzip.compress(path.read_bytes()) if name.endswith(".gz") else path.read_bytes())
    elif name.endswith(".arrow"):
        with pa.ipc.new_file(path, ORDERS.schema) as writer:
            writer.write_table(ORDERS, max_chunksize=7)
    elif name == "delta":
        pytest.importorskip("deltalake").write_deltalake(path, ORDERS)
    elif name == "iceberg":
        catalog = pytest.importorskip("pyiceberg.catalog.sql").SqlCatalog(
            "test", uri="sqlite:///:memory:", warehouse=folder.as_uri()
        )
        catalog.create_namespace("lake")
        catalog.create_table("lake.orders", ORDERS.schema, location=path.as_uri()).append(ORDERS)
    else:
        save(path, ORDERS)
    return path


@pytest.mark.parametrize(
    "name", ["a.parquet", "a.csv", "a.csv.gz", "a.jsonl", "a.arrow", "delta", "iceberg"]
)
def test_each_kind_of_source_gets_the_same_rules(tmp_path, name):
    rules = started(tmp_path, write_orders(tmp_path, name))
    assert list(rules) == [
        "row_count",
        "schema",
        "not_null.id,country,change",
        "unique.id",
        "sorted.id",
        "range.id",
        "range.total",
        "accepted_values.country",
    ]
    assert rules["accepted_values.country"].values == ("NO", "SE")
    assert list(rules["schema"].subject.values()) == ["int64", "string", "float64", "int64"]


def test_the_commented_rules_load_when_switched_on(tmp_path):
    save(tmp_path / "a.parquet", {"at": [date(2026, 3, 1)] * 2, "x": [-1e-7, 1e22]})
    text = run("init", tmp_path / "a.parquet").stdout.replace("      # ", "      ")
    rules = as_json("validate", save(tmp_path / "c.yaml", text), "--as-of", "2026-03-01")["rules"]
    assert [(rule["kind"], rule["verdict"]) for rule in rules[-2:]] == [
        ("range", "pass"),
        ("freshness", "pass"),
    ]


def test_awkward_names_and_values_stay_text(tmp_path):
    texts = ["${HOME}", "$${x", 'a "b"', "it's", "x\n- unique: y", "a\u2028b", "#", "NO", "null"]
    texts += ["<<", "a: b", " padded ", "010", "~", "*a", "{[", "naïve 😀", "where"]
    path = save(tmp_path / "${X} #1 [a].parquet", dict.fromkeys(texts, texts * 5))
    rules = started(tmp_path, path)
    assert list(rules["schema"].subject) == texts
    for name in texts:
        assert set(rules[f"accepted_values.{name}"].values) == set(texts)


def test_every_type(tmp_path):
    moment = datetime(2026, 3, 1, tzinfo=UTC)
    columns = {
        "decimal": [Decimal("1.50"), Decimal("-2.25")],
        "zoned": pa.array([moment] * 2, pa.timestamp("ms", "Europe/Paris")),
        "offset": pa.array([moment] * 2, pa.timestamp("ns", "+01:00")),
        "time": [time(1), time(2)],
        "duration": [timedelta(1)] * 2,
        "bool": [True, False],
        "binary": [b"\xff", b"\0"],
        "half": np.array([1, np.inf], "f2"),
        "huge": pa.array([0, 2**64 - 1], pa.uint64()),
        "nan": [np.nan] * 2,
        "null": [None] * 2,
        "list": [[1], []],
        "struct": [{"a": 1}] * 2,
        "dictionary": pa.array(["a", "b"]).dictionary_encode(),
        "uuid": pa.array([b"a" * 16] * 2, pa.uuid()),
        "x" * 2000: [1, 2],
        "": [1, 2],
    }
    schema = started(tmp_path, save(tmp_path / "a.parquet", columns))["schema"].subject
    assert set(schema) >= set(columns) - {"x" * 2000, "uuid"}


def test_a_lake_whose_files_differ(tmp_path):
    save(tmp_path / "lake/day=2026-03-01/a.parquet", {"n": np.int32([1]), "old": [1], "k": [1]})
    save(tmp_path / "lake/day=2026-03-02/a.parquet", {"n": np.int64([2]), "k": ["x"]})
    rules = started(tmp_path, tmp_path / "lake")
    assert rules["schema"].subject == {"n": "int", "day": "date"}
    assert rules["partitions.day"].until == "2026-03-02"
    text = (tmp_path / "out/gate.yaml").read_text()
    assert "Some files lack [old]" in text
    assert "column 'k' is string here" in text


@pytest.mark.parametrize("budget", [0, starter.MAX_WORK])
def test_what_only_the_sample_supports_stays_off(tmp_path, monkeypatch, budget):
    monkeypatch.setattr(glimpse, "_MAX_ROWS", 100)
    monkeypatch.setattr(starter, "MAX_WORK", budget)
    table = {"id": [*range(999), 5, -1, None], "kind": ["a"] * 1000 + ["b", None]}
    assert list(started(tmp_path, save(tmp_path / "a.parquet", table))) == ["row_count", "schema"]
    reason = "does not hold: 1 of 1,001" if budget else "holds in a sample"
    assert f"# - unique: id  # {reason}" in (tmp_path / "out/gate.yaml").read_text()


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_large_text_is_not_read_through_unless_asked(tmp_path, monkeypatch, name):
    monkeypatch.setattr(starter, "MAX_TEXT_BYTES", 1000)
    rows = [{"id": n, "code": n, "note": "x" * 300} for n in range(10_000)]
    rows[-1]["code"] = "X9"
    lines = ["id,code,note", *("{id},{code},{note}".format(**row) for row in rows)]
    text = "\n".join(lines if name == "a.csv" else map(json.dumps, rows))
    path, read = save(tmp_path / name, text), []
    with monkeypatch.context() as patch:
        patch.setattr(Meter, "charge", lambda self, size, requests=1: read.append(size))
        assert "--full" in run("init", path).stderr
    assert sum(read) < len(text) / 3
    assert list(started(tmp_path / "quick", path)) == ["row_count"]
    assert started(tmp_path, path, "--full")["schema"].subject["code"] == "string"


def test_data_without_rows(tmp_path):
    assert list(started(tmp_path, save(tmp_path / "a.csv", "id,name\n"))) == ["schema"]


def test_keys_for_a_file_that_needs_them(tmp_path):
    path = save(tmp_path / "a.txt", "Report\nname;total\nZoë;1,5\nAl;NA\nBo;-\n".encode("cp1252"))
    assert "Set `format`" in run("init", path).stderr
    keys = "format=csv csv.encoding=cp1252 csv.skip_rows=1 csv.decimal_mark=,"
    keys += " csv.null_values=NA csv.null_values=-"
    rules = started(tmp_path, path, *(f"--with={key}" for key in keys.split()))
    assert rules["schema"].subject == {"name": "string", "total": "float64"}


def test_it_says_what_made_a_column_text(tmp_path):
    text = run("init", save(tmp_path / "a.csv", "a,b\n1,2\nNA,3\n")).stdout
    assert "# a is text because of 'NA'. If that means null, set csv:" in text


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("storage_options.secret=hunter2", "Use the environment"),
        ("csv.encodin=x", "--with: `csv` has no key 'encodin'. Did you mean 'encoding'?"),
        ("format", "Write it like"),
    ],
)
def test_a_wrong_key(tmp_path, flag, words):
    result = run("init", save(tmp_path / "a.csv", "a\n1\n"), "--with", flag)
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr
    assert "hunter2" not in result.stderr


def test_the_path_works_from_where_the_config_is(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "data/a.parquet", ORDERS)
    started(tmp_path, "data/*.parquet")
    assert '  data:\n    path: "../data/*.parquet"\n' in (tmp_path / "out/gate.yaml").read_text()
    printed = save(tmp_path / "any/where.yaml", run("init", "data").stdout)
    assert run("validate", printed).exit_code == 0


def test_it_never_overwrites_and_leaves_nothing_on_failure(tmp_path):
    data, cut = save(tmp_path / "a.csv", "a\n1\n"), save(tmp_path / "b.parquet", b"PAR1cut")
    result = run("init", data, "-o", data)
    assert (result.exit_code, data.read_text()) == (2, "a\n1\n")
    assert "exists already" in result.stderr
    for path in (cut, tmp_path / "absent"):
        result = run("init", path, "-o", tmp_path / "gate.yaml")
        assert result.exit_code == 2
        assert path.name in result.stderr
    assert sorted(tmp_path.iterdir()) == [data, cut]
