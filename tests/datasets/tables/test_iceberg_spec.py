"""The Iceberg reader against the spec's rules for readers, on tables with a past."""

import os
import shutil
from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pytest

from tests.datasets.tables.iceberg_tables import (
    add_deletes,
    edit_metadata,
    local,
    manifest,
    transforms,
    types,
)
from tests.datasets.tables.reading import rows_of

GOOD, BAD = pa.table({"k": [1]}), pa.table({"k": [-1]})
RULE = "range: k, min: 0"
TIDY = {
    "write.metadata.delete-after-commit.enabled": "true",
    "write.metadata.previous-versions-max": "1",
}
ID = UUID("f79c3e09-677c-4bbd-a479-3f349cb785e7")
IDENTITY = transforms.IdentityTransform()
# A type, a value in the metadata's JSON, and that value.
PRIMITIVES = [
    ("boolean", False, False),
    ("int", 0, 0),
    ("double", 1.5, 1.5),
    ("decimal(4, 2)", "14.20", Decimal("14.20")),
    ("date", "2017-11-16", date(2017, 11, 16)),
    ("time", "22:31:08.123456", time(22, 31, 8, 123456)),
    ("timestamp", "2017-11-16T22:31:08", datetime(2017, 11, 16, 22, 31, 8)),
    ("timestamptz", "2017-11-16T22:31:08+00:00", datetime(2017, 11, 16, 22, 31, 8, tzinfo=UTC)),
    ("string", "00ff", "00ff"),
    ("uuid", str(ID), ID),
    ("fixed[2]", "00ff", b"\0\xff"),
    ("binary", "00ff", b"\0\xff"),
]


def forget_times(folder):
    """As a copy does."""
    for path in folder.rglob("*"):
        os.utime(path, (1e9, 1e9))


def move_metadata(table, folder):
    table.transaction().set_properties(
        {"write.metadata.path": folder.as_uri()}
    ).commit_transaction()


@pytest.mark.parametrize(("old", "new"), [(5, 1), (3, 1), (5, 3), (1, 4)])
def test_a_table_that_was_dropped_and_made_again(lake, catalog, create, old, new):
    table = create(GOOD, **TIDY)
    for _ in range(old - 1):
        table.append(GOOD)
    catalog.drop_table("db.a")
    table = create(BAD, **TIDY)
    for _ in range(new - 1):
        table.append(BAD)
    assert "are of two tables" in lake.check(RULE).message
    forget_times(lake.root / "a")
    assert "are of two tables" in lake.check(RULE).message
    assert lake.configure(path=table.metadata_location).check(RULE).violations == new


def test_a_table_that_went_back_to_earlier_metadata(lake, catalog, create):
    table = create(GOOD)
    earlier = table.metadata_location
    for _ in range(2):
        table.append(GOOD)
    catalog.drop_table("db.a")
    catalog.register_table("db.a", earlier).append(BAD)
    assert "was written after" in lake.check(RULE).message


def test_a_long_history_and_its_backup_are_one_table(lake, create):
    table = create(GOOD, **{"write.metadata.previous-versions-max": "1"})
    shutil.copytree(lake.root / "a/metadata", lake.root / "a/backup")
    for _ in range(4):
        table.append(BAD)
    assert lake.check(RULE).violations == 4


def test_metadata_that_moved_within_the_folder_is_followed(lake, create):
    move_metadata(table := create(GOOD), lake.root / "a/new/metadata")
    table.append(BAD)
    assert lake.check(RULE).violations == 1
    shutil.move(lake.root / "a", lake.root / "b")
    assert lake.configure(path="b").check(RULE).violations == 1
    named = table.metadata_location.replace("/a/", "/b/")
    assert lake.configure(path=named).check(RULE).violations == 1


def test_metadata_that_moved_out_of_the_folder_is_refused(lake, create):
    table = create(GOOD)
    first = table.current_snapshot().snapshot_id
    move_metadata(table, lake.root / "elsewhere/metadata")
    table.append(BAD)
    assert "keeps its metadata elsewhere" in lake.check(RULE).message
    assert rows_of(lake, version=first) == GOOD.to_pylist()
    assert lake.configure(path=table.metadata_location).check(RULE).violations == 1


def test_metadata_that_points_elsewhere_is_refused(lake, create):
    moved = {"write.metadata.path": (lake.root / "elsewhere").as_uri()}
    edit_metadata(create(GOOD), lambda metadata: metadata["properties"].update(moved))
    assert "write.metadata.path names another folder" in lake.check(RULE).message


def test_a_table_without_a_metadata_folder_is_not_plain_parquet(lake, create):
    create(BAD, **{"write.metadata.path": (lake.root / "a/meta").as_uri()}).overwrite(GOOD)
    assert "with `format: iceberg`" in lake.configure(format="parquet").check(RULE).message
    assert lake.configure(format="iceberg").check(RULE).verdict == "pass"


def test_an_uncommitted_write_and_a_stray_file_are_ignored(lake, create):
    create(GOOD).transaction().append(BAD)
    assert lake.write({"a/data/stray.parquet": BAD}).check(RULE).verdict == "pass"


def test_a_current_snapshot_that_is_missing_is_no_empty_table(lake, create):
    edit_metadata(create(BAD), lambda metadata: metadata.update(snapshots=[], refs={}))
    assert "has no snapshot" in lake.check(f"{RULE}, allow_empty: true").message


def test_snapshots_without_a_manifest_list_are_refused(lake, create):
    edit_metadata(create(GOOD), lambda metadata: metadata["snapshots"][0].pop("manifest-list"))
    assert "without a manifest list" in lake.check(RULE).message


@pytest.mark.parametrize("which", ["list", "manifest"])
def test_a_manifest_that_is_cut_short_is_refused(lake, create, which):
    (table := create(GOOD)).append(BAD)
    snapshot = table.current_snapshot()
    uri = snapshot.manifests(table.io)[0].manifest_path
    file = local(snapshot.manifest_list if which == "list" else uri)
    whole = file.read_bytes()
    cuts = [0, 100, len(whole) - 40, len(whole) - 1]
    if which == "manifest":
        cuts.append(whole.index(whole[-16:]) + 16)  # Only the header, which looks whole.
    for cut in cuts:
        file.write_bytes(whole[:cut])
        assert "cut short" in lake.check(RULE).message


@pytest.mark.parametrize("nested", [False, True])
def test_the_name_mapping_keeps_letter_case(lake, create, nested):
    row = {"k": 1, "amount": 5}
    data, prefix = (pa.table({"s": [row]}), ("s",)) if nested else (pa.Table.from_pylist([row]), ())
    table = create(data[:0])
    table.add_files([(lake.write({"b/x.parquet": data}).root / "b/x.parquet").as_uri()])
    table.update_schema().delete_column((*prefix, "amount")).commit()
    table.update_schema().add_column((*prefix, "Amount"), types.LongType()).commit()
    now = {"k": 1, "Amount": None}
    assert rows_of(lake) == [{"s": now} if nested else now]


def test_a_column_outside_the_name_mapping_is_null(lake, create):
    table = create(pa.table({"k": [1], "j": [1]})[:0])
    table.add_files([(lake.write({"b/x": {"k": [1], "j": [2]}}).root / "b/x").as_uri()])
    mapping = {"schema.name-mapping.default": '[{"field-id": 1, "names": ["j"]}, {"names": ["k"]}]'}
    table.transaction().set_properties(mapping).commit_transaction()
    assert rows_of(lake) == [{"k": 2, "j": None}]


@pytest.mark.parametrize("mode", ["exact", "sample"])
def test_a_partition_field_that_was_removed(lake, create, mode):
    table = create({"region": ["eu", "us"], "day": [1, 1]}, {"day": IDENTITY, "region": IDENTITY})
    table.update_spec().remove_field("region").commit()
    table.append(pa.table({"region": ["eu"], "day": [2]}))
    rules = "not_null: region, where: day = 1", "accepted_values: region, values: [eu]"
    assert [rule.verdict for rule in lake.run(*rules, mode=mode).rules] == ["pass", "fail"]
    assert lake.check("unique: region, where: day = 1", mode=mode).verdict == "pass"


def test_files_from_hive_have_their_partition_value_only_in_the_manifest(lake, create):
    table = create(pa.table({"k": [1], "p": ["eu"]})[:0], {"p": IDENTITY})
    path = lake.write({"b/p=eu/x.parquet": [1]}).root / "b/p=eu/x.parquet"
    file = manifest.DataFile.from_args(
        content=manifest.DataFileContent.DATA,
        file_path=f"file://{path}",
        file_format=manifest.FileFormat.PARQUET,
        partition=manifest.Record("eu"),
        record_count=1,
        file_size_in_bytes=path.stat().st_size,
    )
    file.spec_id = table.spec().spec_id
    with table.transaction() as changes:
        changes.set_properties({"schema.name-mapping.default": '[{"field-id":1,"names":["k"]}]'})
        with changes.update_snapshot().fast_append() as append:
            append.append_data_file(file)
    table.update_spec().remove_field("p").commit()
    table.append(pa.table({"k": [2], "p": ["us"]}))
    assert rows_of(lake) == [{"k": 1, "p": "eu"}, {"k": 2, "p": "us"}]


@pytest.mark.parametrize("partitioned", [False, True])
def test_every_type_comes_back_as_it_was_written(lake, create, partitioned):
    columns = {f"c{n}": pa.array([value]) for n, (_, _, value) in enumerate(PRIMITIVES)}
    table = pa.table(columns | {"c9": pa.array([ID.bytes], pa.uuid())})
    # pyiceberg cannot write a partition of UUIDs.
    names = [name for name in columns if partitioned and name != "c9"]
    create(table, dict.fromkeys(names, IDENTITY))
    assert rows_of(lake) == table.to_pylist()


def test_an_unknown_transform_is_ignored(lake, create):
    def rename_transform(metadata):
        metadata["partition-specs"][-1]["fields"][0]["transform"] = "zorder"

    edit_metadata(create(BAD, {"k": IDENTITY}), rename_transform)
    assert lake.check(RULE).violations == 1


def field(id, type_, default=None, name=None):
    written = {"id": id, "name": name or f"f{id}", "type": type_, "required": False}
    return written if default is None else written | {"initial-default": default}


def test_initial_defaults_of_every_type_at_every_depth(lake, create):
    items = {"type": "list", "element-id": 41, "element": "date", "element-required": False}
    pairs = {"type": "map", "key-id": 43, "key": "string", "value-id": 44, "value": "int"}
    point = [field(46, "int", 0), field(47, "int")]

    def add_fields(metadata):
        top = metadata["schemas"][-1]["fields"]
        added = [field(n, type_, text) for n, (type_, text, _) in enumerate(PRIMITIVES, 20)]
        top[0]["type"]["fields"] += added
        top[1]["type"]["element"]["fields"].append(field(19, "long", 7))
        top.append(field(40, items, ["2017-11-16"]))
        top.append(field(42, pairs | {"value-required": False}, {"keys": ["a"], "values": [1]}))
        top.append(field(45, {"type": "struct", "fields": point}, {}))
        top.append(field(48, {"type": "struct", "fields": [field(49, "int", 0)]}))
        top.append(field(50, "uuid", str(ID)))

    edit_metadata(create({"s": [{"x": 1}, None], "l": [[{"x": 1}, None], []]}), add_fields)
    inner = {f"f{n}": value for n, (_, _, value) in enumerate(PRIMITIVES, 20)}
    same = {"f40": [date(2017, 11, 16)], "f42": [("a", 1)], "f45": {"f46": 0, "f47": None}}
    same |= {"f48": None, "f50": ID}
    assert rows_of(lake) == [
        {"s": {"x": 1} | inner, "l": [{"x": 1, "f19": 7}, None]} | same,
        {"s": None, "l": []} | same,
    ]
    paths = "s.f21", "l[].f19", "f45.f46"
    assert [list(row.values()) for row in rows_of(lake, *paths)] == [
        [0, [7, None], 0],
        [None, [], 0],
    ]


def test_paths_follow_renamed_fields(lake, create):
    table = create({"s": [{"x": 1, "y": 2}, None], "l": [[{"x": 3, "y": 4}], []], "t.y": [5, 6]})
    for old, new in (("s.x", "z"), ("s.y", "x"), ("s", "u"), ("l.element.x", "w")):
        table.update_schema().rename_column(old, new).commit()
    assert rows_of(lake, "u.x", "u.z", "l[].w", "t.y", "u") == [
        {"u.x": 2, "u.z": 1, "l[].w": [3], "t.y": 5, "u": {"z": 1, "x": 2}},
        {"u.x": None, "u.z": None, "l[].w": [], "t.y": 6, "u": None},
    ]
    assert lake.check("range: u.x, max: 1").violations == 1
    assert lake.check("not_null: u.y").verdict == "error"


def test_equality_deletes_that_apply_to_no_file_are_ignored(lake, create):
    add_deletes(lake, create({"k": [1, 2]}), manifest.DataFileContent.EQUALITY_DELETES, sequence=1)
    assert lake.check("unique: k").rows == 2


@pytest.mark.parametrize(("partition", "rows"), [(7, 1), (8, 2)])
def test_position_deletes_stay_within_their_partition(lake, create, partition, rows):
    table = create({"k": [1, 2], "p": [7, 7]}, {"p": IDENTITY})
    add_deletes(lake, table, manifest.DataFileContent.POSITION_DELETES, partition=[partition])
    assert lake.check("unique: k").rows == rows


@pytest.mark.parametrize("mode", ["exact", "sample"])
@pytest.mark.parametrize("imported", [False, True])
def test_a_uuid_equals_its_text(lake, create, mode, imported):
    ids = pa.array([ID.bytes, bytes(16), None], pa.uuid())
    table = create({"u": ids[:0] if imported else ids})
    if imported:  # Only the table says that these bytes are UUIDs.
        lake.write({"b/x.parquet": {"u": ids.storage}})
        table.add_files([(lake.root / "b/x.parquet").as_uri()])
    rules = f"accepted_values: u, values: ['{str(ID).upper()}']", f"unique: u, where: u = '{ID}'"
    accepted, unique = lake.run(*rules, mode=mode).rules
    assert [witness.values["u"] for witness in accepted.witnesses] == [str(UUID(int=0))]
    assert unique.verdict == "pass"
    assert lake.check("schema: {u: uuid}").verdict == "pass"
