"""The Delta reader against the protocol's rules for readers, and against deltalake's reading."""

import json
import random
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.datasets.tables.delta_logs import (
    VECTOR_FILE,
    add,
    column,
    delete_rows,
    deltalake,
    describe,
    log,
    vector,
    write,
)
from tests.datasets.tables.reading import rows_of

VALUES = {
    "flag": pa.array([True, None]),
    "byte": pa.array([-1, None], pa.int8()),
    "short": pa.array([300, None], pa.int16()),
    "int": pa.array([70_000, None], pa.int32()),
    "float": pa.array([0.1, None], pa.float32()),
    "double": pa.array([float("inf"), None]),
    "decimal": pa.array([Decimal("1.50"), None]),
    "text": pa.array(["a/b %20\u2028", None]),
    "bytes": pa.array([b"\1a\xff", None]),
    "date": pa.array([date(2026, 3, 1), None]),
    "instant": pa.array([datetime(2026, 3, 1, 6, 0, 0, 1, UTC), None]),
    "naive": pa.array([datetime(2026, 3, 1, 6), None]),
}
NESTED = {
    "list": pa.array([[{"x": 1}, None], None]),
    "map": pa.array([[("a", [1])], None], pa.map_(pa.string(), pa.list_(pa.int64()))),
    "struct": pa.array([{"x": {"y": None}}, None], pa.struct({"x": pa.struct({"y": pa.int8()})})),
}


def keys(lake, **options):
    return sorted(row["k"] for row in rows_of(lake, "k", **options))


def said(lake):
    return lake.check("not_null: k").message


@pytest.mark.parametrize("partitions", [[], list(VALUES)])
def test_every_type_comes_back_as_it_was_written(lake, partitions):
    table = pa.table({"k": [1, 2]} | VALUES | NESTED)
    write(lake, table, partition_by=partitions)
    assert sorted(rows_of(lake), key=lambda row: row["k"]) == table.to_pylist()
    deltalake.DeltaTable(lake.root / "a").create_checkpoint()
    assert sorted(rows_of(lake), key=lambda row: row["k"]) == table.to_pylist()


def test_each_version_of_a_random_history_has_the_rows_that_deltalake_reads(lake):
    rng, path = random.Random(1), lake.root / "a"
    write(lake, {"k": [0, 1], "p": ["a b", "c"]}, partition_by="p")
    for step in range(1, 16):
        table, choice = deltalake.DeltaTable(path), rng.randrange(5)
        if choice == 0:
            table.delete(f"k % 3 = {step % 3}")
        elif choice == 1:
            table.optimize.compact()
        else:
            write(lake, {"k": [2 * step, 2 * step + 1], "p": rng.choices(["a b", "c", None], k=2)})
        if step == 12:
            table.restore(3)
        if step % 5 == 0:
            table.create_checkpoint()
    for version in range(deltalake.DeltaTable(path).version() + 1):
        expected = pa.table(deltalake.DeltaTable(path, version).scan())["k"].to_pylist()
        assert keys(lake, version=version) == sorted(expected)


@pytest.mark.parametrize(
    ("features", "mapping"),
    [([], {}), ([], {"mode": "name"}), ([], {"mode": "id"}), (["columnMapping"], {"mode": "none"})],
)
def test_physical_names_count_only_while_column_mapping_is_on(lake, features, mapping):
    lake.write({"a/f.parquet": {"k": [1], "col-1": [9], "s": [{"x": 2}]}})
    nested = column("s", {"type": "struct", "fields": [column("x", id=3)]}, 2)
    fields = [column("k", id=1), nested, column("p", id=4)]
    added = add(lake, "f.parquet", partitionValues={"p": "3"})
    log(lake, 0, *describe(fields, features, ["p"], **mapping), added)
    assert rows_of(lake) == [{"k": 1, "s": {"x": 2}, "p": 3}]


def test_reader_version_2_turns_column_mapping_on_without_a_feature(lake):
    lake.write({"a/f.parquet": {"k": [9], "col-1": [1]}})
    protocol = {"protocol": {"minReaderVersion": 2, "minWriterVersion": 5}}
    log(lake, 0, protocol, describe([column("k", id=1)], mode="name")[1], add(lake, "f.parquet"))
    assert keys(lake) == [1]


def test_two_columns_that_differ_only_in_case_are_refused(lake):
    lake.write({"a/f.parquet": {"Ab": [1], "aB": [2]}})
    log(lake, 0, *describe([column("ab")]), add(lake, "f.parquet"))
    assert "two of the file's columns could be 'ab'" in lake.check("not_null: ab").message


def test_widened_types(lake):
    old = {"k": pa.array([1], pa.int8()), "d": [date(2026, 3, 1)], "l": [[Decimal("1.5")]]}
    lake.write({"a/f.parquet": old})
    items = {"type": "array", "elementType": "decimal(10,3)", "containsNull": True}
    fields = [column("k", "double"), column("d", "timestamp_ntz"), column("l", items)]
    log(lake, 0, *describe(fields, ["typeWidening", "timestampNtz"]), add(lake, "f.parquet"))
    assert rows_of(lake) == [{"k": 1.0, "d": datetime(2026, 3, 1), "l": [Decimal("1.500")]}]


@pytest.mark.parametrize(
    ("type_", "text", "value"),
    [
        ("string", "", None),
        ("timestamp", "2026-03-01 06:00:00", datetime(2026, 3, 1, 6, tzinfo=UTC)),
        ("double", "1.0E10", 1e10),
        ("double", "-Infinity", float("-inf")),
        ("decimal(9,8)", "0E-8", Decimal(0)),
        ("binary", "\1a", b"\1a"),
    ],
)
def test_partition_values_as_spark_spells_them(lake, type_, text, value):
    added = add(lake.write({"a/f.parquet": [1]}), "f.parquet", partitionValues={"p": text})
    log(lake, 0, *describe([column("k"), column("p", type_)], [], ["p"]), added)
    assert rows_of(lake) == [{"k": 1, "p": value}]


def test_a_partition_value_of_another_type_is_refused(lake):
    added = add(lake.write({"a/f.parquet": [1]}), "f.parquet", partitionValues={"p": "x"})
    log(lake, 0, *describe([column("k"), column("p")], [], ["p"]), added)
    assert "partition column 'p' in the log is not of type int64" in said(lake)


@pytest.mark.parametrize("prefix", ["file://", "file:", "file://localhost", ""])
def test_absolute_paths_inside_the_table(lake, prefix):
    lake.write({"a/f 1.parquet": [1], "a/g.parquet": [2], "a/h.parquet": [3]})
    folder = f"{prefix}{lake.root}/a"
    first, second = add(lake, "f 1.parquet", path=f"{folder}/f%201.parquet"), add(lake, "g.parquet")
    log(lake, 0, *describe([column("k")]), first, second, add(lake, "h.parquet"))
    log(lake, 1, {"remove": {"path": f"{folder}/g.parquet"}})
    assert keys(lake) == [1, 3]
    (lake.root / "link").symlink_to("a")
    assert lake.configure(path="link").check("not_null: k").rows == 2


def test_absolute_paths_on_s3(lake, s3):
    log(lake.write({"a/f.parquet": [1]}), 0, *describe([column("k")]))
    url = s3.upload(lake.root / "a")
    lake.configure(path=url, storage_options=s3.options)
    for folder, verdict in ((url.replace("s3:", "s3a:"), "pass"), (f"{url}2", "error")):
        commit = json.dumps(add(lake, "f.parquet", path=f"{folder}/f.parquet"))
        s3.put(f"{url.removeprefix('s3://')}/_delta_log/{1:020}.json", commit.encode())
        assert lake.check("not_null: k").verdict == verdict


@pytest.mark.parametrize("path", ["../b/f.parquet", "%2E%2E/b/f.parquet", "{}/a/../b/f.parquet"])
def test_a_file_outside_the_table_is_refused_while_it_is_live(lake, path):
    lake.write({"a/f.parquet": [1], "b/f.parquet": [2]})
    path = path.format(lake.root.as_uri())
    log(lake, 0, *describe([column("k")]), add(lake, "f.parquet", path=path))
    assert "outside its folder" in said(lake)
    log(lake, 1, {"remove": {"path": path}}, add(lake, "f.parquet"))
    assert keys(lake) == [1]


@pytest.mark.parametrize(("storage", "folder"), [("u", ""), ("u", "x%"), ("i", ""), ("p", "v")])
def test_each_way_to_store_a_deletion_vector(lake, storage, folder):
    lake.write({"a/f 1.parquet": list(range(5))})
    delete_rows(lake, [0, 1, 3], 5, storage=storage, folder=folder)
    assert keys(lake) == [2, 4]


@pytest.mark.parametrize("storage", ["p", "u"])
def test_a_deletion_vector_outside_the_table_is_refused(lake, storage):
    delete_rows(lake.write({"a/f 1.parquet": [1, 2]}), [0], 2, storage=storage, folder="../b")
    assert "outside its folder" in said(lake)


def test_an_absolute_deletion_vector_is_read_with_the_storage_options(lake, s3):
    described = vector(lake.write({"a/f.parquet": [1, 1]}), [0], "p")
    log(lake, 0, *describe([column("k")], ["deletionVectors"]))
    url = s3.upload(lake.root / "a")
    described["pathOrInlineDv"] = f"{url}/{VECTOR_FILE}"
    commit = json.dumps(add(lake, "f.parquet", deletionVector=described))
    s3.put(f"{url.removeprefix('s3://')}/_delta_log/{1:020}.json", commit.encode())
    s3.log.clear()
    report = lake.configure(path=url, storage_options=s3.options).run("unique: k")
    assert (report.verdict, report.rules[0].rows, report.requests) == ("pass", 1, len(s3.log))


def test_a_damaged_deletion_vector_is_refused(lake):
    delete_rows(lake.write({"a/f 1.parquet": [1, 2]}), [0], 2)
    file = lake.root / "a" / VECTOR_FILE
    whole = file.read_bytes()
    for damaged in (b"", whole[:-1], whole[:-6] + b"\1" + whole[-5:], b"\2" + whole[1:]):
        file.write_bytes(damaged)
        assert "deletion vector of f%201.parquet is damaged" in said(lake)


def test_only_deletion_vectors_need_a_package(lake, monkeypatch):
    monkeypatch.setattr("dataspot.datasets.tables.snapshots.find_spec", lambda _: None)
    delete_rows(lake.write({"a/f 1.parquet": [1, 2]}), [0], 2)
    assert "pip install '.[delta]'" in said(lake)
    log(lake, 1, add(lake, "f 1.parquet"))
    assert keys(lake) == [1, 2]


@pytest.mark.parametrize("order", [1, -1])
def test_a_new_deletion_vector_replaces_the_old_in_either_order(lake, order):
    old, new = vector(lake, [0], "i"), vector(lake, [0, 1], "i")
    lake.write({"a/f.parquet": [0, 1, 2]})
    table = describe([column("k")], ["deletionVectors"])
    log(lake, 0, *table, add(lake, "f.parquet", deletionVector=old))
    removed = {"remove": {"path": "f.parquet", "deletionVector": old}}
    log(lake, 1, *[removed, add(lake, "f.parquet", deletionVector=new)][::order])
    assert (keys(lake, version=0), keys(lake)) == ([1, 2], [2])


@pytest.fixture
def checkpoint(lake):
    """The actions of version 1, which has two files. The log holds only the commit after it."""
    for k in range(3):
        write(lake, {"k": [k]})
    deltalake.DeltaTable(lake.root / "a", 1).create_checkpoint()
    folder = lake.root / "a/_delta_log"
    actions = pq.read_table(folder / f"{1:020}.checkpoint.parquet")
    for name in (f"{0:020}.json", f"{1:020}.json", f"{1:020}.checkpoint.parquet"):
        (folder / name).unlink()
    return actions


def test_a_checkpoint_in_parts_counts_only_when_whole(lake, checkpoint):
    name = "a/_delta_log/{:020}.checkpoint.{:010}.0000000002.parquet".format
    lake.write({name(1, 1): checkpoint[:2]})
    assert "this commit is missing" in said(lake)
    lake.write({name(1, 2): checkpoint[2:], name(2, 1): checkpoint[:2]})
    assert keys(lake) == [0, 1, 2]
    lake.write({name(1, 2): b"PAR1"})
    assert "checkpoint is damaged" in said(lake)


def test_a_checkpoint_with_sidecars(lake, checkpoint):
    lake.write({"a/_delta_log/_sidecars/s.parquet": checkpoint.select(["add", "remove"])})
    table, ending = describe([column("k")], ["v2Checkpoint"]), "checkpoint.80a083e8-7026.json"
    log(lake, 1, *table, {"sidecar": {"path": "s.parquet"}}, ending=ending)
    assert keys(lake) == [0, 1, 2]
    log(lake, 1, *table, {"sidecar": {"path": f"{lake.root}/s.parquet"}}, ending=ending)
    assert "outside its folder" in said(lake)


def test_a_checksum_shows_a_commit_that_was_lost_or_cut_between_lines(lake):
    write(lake, {"k": [1]})
    log(lake, 0, {"numFiles": 1}, ending="crc")
    assert keys(lake) == [1]
    log(lake, 1, {"numFiles": 2}, ending="crc")
    assert "this commit is missing" in said(lake)
    log(lake, 1, {"commitInfo": {"operation": "WRITE"}})
    assert "lists 1 files, but this checksum says 2" in said(lake)


def test_a_variant_is_not_compared_by_its_bytes(lake):
    lake.write({"a/f.parquet": {"k": [1, 2], "v": [{"value": b"\0", "metadata": b"\1\0\0"}, None]}})
    table = describe([column("k"), column("v", "variant")], ["variantType"])
    log(lake, 0, *table, add(lake, "f.parquet"))
    plain, nulls, compared = lake.run("unique: k", "not_null: v", "unique: v").rules
    assert (plain.verdict, nulls.violations, compared.verdict) == ("pass", 1, "error")
    assert "variant" in compared.message
