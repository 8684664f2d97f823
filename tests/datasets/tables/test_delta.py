import shutil
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from dataspot import NotVerified, verify
from tests.datasets.tables.delta_logs import (
    add,
    column,
    delete_rows,
    deltalake,
    describe,
    log,
    write,
)


@pytest.fixture
def table(lake):
    """Version 0 has repeats and lies on in dead files. Version 1 is clean."""
    write(lake, {"k": [1, 1, 2, 3], "p": [2, 2, 10, 10]}, partition_by="p")
    write(lake, {"k": [1, 2, 3], "p": [2, 10, 10]}, "overwrite")
    return lake


def test_one_snapshot_is_read(table):
    report = table.run("unique: k")
    assert (report.verdict, report.rules[0].rows) == ("pass", 3)
    assert (report.datasets[0].format, report.datasets[0].snapshot) == ("delta", "1")
    assert table.configure(version=0).check("unique: k").violations == 1
    assert (
        "no version 2. Its log holds versions 0 to 1"
        in table.configure(version=2).check("unique: k").message
    )


def test_checkpoints(table):
    deltalake.DeltaTable(table.root / "a").create_checkpoint()
    write(table, {"k": [4], "p": [2]})
    assert table.configure(version=0).check("unique: k").rows == 4
    (table.root / f"a/_delta_log/{0:020}.json").unlink()
    assert table.configure(version=1).check("unique: k").rows == 3
    assert table.configure(version=2).check("unique: k").rows == 4


def test_rows_go_by_partition_then_by_age(table):
    for k in range(4, 10):
        write(table, {"k": [k], "p": [10]})
    assert table.check("sorted: k, strict: true").violations == 0


@pytest.mark.parametrize(
    ("value", "sql"),
    [
        ("a b/c%20=é", "'a b/c%20=é'"),
        ("007", "'007'"),
        (date(2026, 3, 1), "'2026-03-01'"),
        (datetime(2026, 3, 1, 6, tzinfo=UTC), "TIMESTAMPTZ '2026-03-01 06:00:00+00'"),
        (Decimal("1.50"), "1.5"),
        (True, "true"),
    ],
)
def test_partitions_are_typed_and_pruned(lake, value, sql):
    write(lake, {"k": [1, 1], "p": [value, None]}, partition_by="p")
    for where in (f"p = {sql}", "p IS NULL"):
        report = lake.run({"unique": "k", "where": where})
        assert (report.verdict, report.files_opened) == ("pass", 1), report


def test_it_is_sampled_like_any_parquet(lake):
    write(lake, {"k": np.arange(400_000)})
    result = lake.check("unique: k, detect: 50%", mode="sample")
    assert (result.verdict, result.basis) == ("pass", "sampled")
    assert result.share_read < 0.7


def test_an_added_column_is_null_in_older_files(table):
    write(table, {"k": [4], "p": [3], "note": ["x"]}, schema_mode="merge")
    assert table.check("not_null: note").violations == 3
    assert table.check("not_null: note, where: p = 10", mode="sample").verdict == "fail"
    assert table.check("schema: {k: int64, p: int64, note: string}").verdict == "pass"
    assert "no column 'nope'" in table.check("not_null: nope").message


def test_a_table_without_files_is_an_empty_scope(table):
    deltalake.DeltaTable(table.root / "a").delete()
    assert table.check("unique: k, where: p = 2").verdict == "inconclusive"


@pytest.mark.parametrize("mode", ["name", "id"])
def test_column_mapping(lake, mode):
    def field(id, type_):
        name = f"col-{id}" if mode == "name" else f"other-{id}"
        return pa.field(name, type_, metadata={"PARQUET:field_id": str(id)})

    fields = [
        field(1, pa.int64()),
        field(2, pa.int64()),
        field(4, pa.struct([field(5, pa.int64())])),
    ]
    lake.write({"a/xy/f.parquet": pa.table([[1, 2], [7, 7], [(8,), None]], pa.schema(fields))})
    nested = column("s", {"type": "struct", "fields": [column("inner", id=5)]}, 4)
    # Column 2 was dropped, and then a new one took its name.
    now = [column("renamed", id=1), column("k", id=6), column("p", id=3), nested]
    added = add(lake, "xy/f.parquet", partitionValues={"col-3": "5"})
    log(lake, 0, *describe(now, ["columnMapping"], ["p"], mode=mode, maxColumnId="6"), added)
    assert lake.check("range: renamed, max: 1, where: p = 5").violations == 1
    assert lake.check("not_null: k").violations == 2
    assert lake.check("not_null: s").violations == 1
    assert lake.check("unique: col-2").verdict == "error"


@pytest.mark.parametrize("mode", ["exact", "sample"])
def test_deletion_vectors(lake, mode):
    keys, dead = np.arange(1000), [0, 7, *range(100, 420), 999]
    keys[dead] = 500
    lake.write({"a/f 1.parquet": keys}, row_group_size=200, max_rows_per_page=30)
    delete_rows(lake, dead, 1000)
    rules = "unique: k", "sorted: k", "row_count: {min: 677, max: 677}"
    assert lake.run(*rules, mode=mode).verdict == "pass"
    delete_rows(lake, dead[1:], 1000)
    assert [rule.verdict for rule in lake.run(*rules, mode=mode).rules] == ["fail"] * 3


def test_on_s3(s3, lake):
    lake.write({"a/f 1.parquet": [1, 1, 2], "a/dead.parquet": [2]})
    delete_rows(lake, [1], 3)
    url = s3.upload(lake.root / "a")
    report = lake.configure(path=url, storage_options=s3.options).run("unique: k")
    assert (report.verdict, report.rules[0].rows) == ("pass", 2)
    verify(report)
    for path in (f"{url}/*.parquet", f"{url}/dead.parquet", url.rpartition("/")[0]):
        assert "belongs to the Delta table" in lake.configure(path=path).check("unique: k").message


@pytest.mark.parametrize(
    "keys",
    [
        {"format": "parquet"},
        {"path": "a/**/*.parquet"},
        {"path": "*/p=2/*.parquet"},
        {"path": "."},
        {"path": "a/p=2"},
        {"path": ["a/p=2", "a/p=10"]},
        {"path": "link"},
        {"path": "links"},
        {"path": "links/x.parquet"},
    ],
)
def test_it_is_never_read_as_plain_parquet(table, keys):
    (table.root / "link").symlink_to("a/p=2")
    (table.root / "links").mkdir()
    (table.root / "links/x.parquet").symlink_to(next(table.root.glob("a/p=2/*")))
    assert "belongs to the Delta table" in table.configure(**keys).check("unique: k").message


def test_other_data_beside_a_table_is_read(table):
    table.write({"x.parquet": [1], "x.csv": "k\n1\n", "a/export.csv": "k\n2\n"})
    assert table.configure(path="*.parquet").check("unique: k").rows == 1
    assert table.configure(path=".", format="csv").check("unique: k").rows == 2


def test_a_new_version_closes_the_gate_unless_one_was_pinned(table):
    verify(report := table.run("unique: k, where: p = 2"))
    write(table, {"k": [9], "p": [77]})
    with pytest.raises(NotVerified, match="is at version 2, but 1 was checked"):
        verify(report)
    report = table.configure(version=1).run("unique: k")
    write(table, {"k": [9], "p": [2]})
    verify(report)


def test_what_cannot_be_read_is_refused_with_the_reason(table):
    def said():
        return table.check("unique: k").message

    shutil.rmtree(table.root / "a/p=2")
    assert "vacuumed" in said()
    table.write({"a/f.parquet": [1]})
    log(table, 2, add(table, "f.parquet", path="file:///b/f.parquet", partitionValues={"p": "1"}))
    assert "shallow clone" in said()
    log(table, 2, *describe([column("k")], ["fromTheFuture"]))
    assert "fromTheFuture" in said()
    table.write({f"a/_delta_log/{2:020}.json": '{"add": {"pa\n{"commitInfo": {}}'})
    assert "cut short" in said()
    log(table, 2, {"add": {"size": 1}})
    assert "its metadata lacks 'path'" in said()
    log(table, 2, {"protocol": {"minReaderVersion": 4, "minWriterVersion": 7}})
    assert "reader version 4" in said()


def test_a_gap_in_the_log_is_an_error(table):
    write(table, {"k": [4], "p": [2]})
    (table.root / f"a/_delta_log/{1:020}.json").unlink()
    assert "01.json: this commit is missing" in table.check("not_null: k").message


@pytest.mark.parametrize("kept", [0, -30])
def test_a_commit_that_is_cut_short_is_an_error(table, kept):
    write(table, {"k": [1], "p": [2]})
    commit = table.root / f"a/_delta_log/{2:020}.json"
    commit.write_bytes(commit.read_bytes()[:kept])
    assert "empty or cut short" in table.check("unique: k").message
    assert table.configure(version=1).check("unique: k").verdict == "pass"


def test_a_half_written_pointer_to_a_checkpoint_is_ignored(table):
    assert table.write({"a/_delta_log/_last_checkpoint": '{"ver'}).check("unique: k").rows == 3


def test_plain_files_and_hudi_are_no_delta_table(lake):
    lake.parts("a", [1])
    assert "no Delta table here" in lake.configure(format="delta").check("unique: k").message
    lake.keys.clear()
    lake.write({"a/.hoodie/hoodie.properties": ""})
    assert "Hudi" in lake.check("unique: k").message
