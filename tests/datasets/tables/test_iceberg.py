import json
import shutil
from datetime import datetime
from pathlib import Path

import pyarrow as pa
import pytest

from dataspot import NotVerified, verify
from tests.datasets.tables.iceberg_tables import add_deletes, manifest, transforms, types


def test_one_snapshot_is_read(lake, create):
    table = create({"k": [1, 1]})
    first, named = table.current_snapshot().snapshot_id, table.metadata_location
    table.overwrite(pa.table({"k": [1, 2, 3]}))
    report = lake.run("unique: k")
    assert (report.verdict, report.rules[0].rows) == ("pass", 3)
    assert report.datasets[0].snapshot == str(table.current_snapshot().snapshot_id)
    assert lake.configure(path=named).check("unique: k").violations == 1
    lake.write({"elsewhere/1.metadata.json": Path(named.removeprefix("file://")).read_bytes()})
    assert lake.configure(path="elsewhere/1.metadata.json").check("unique: k").violations == 1
    assert lake.configure(path="a", version=first).check("unique: k").violations == 1
    assert str(first) in lake.configure(version=1).check("unique: k").message


@pytest.mark.parametrize("version", ["1", "2"])
def test_rows_go_by_partition_then_by_age(lake, create, version):
    identity = {"p": transforms.IdentityTransform()}
    table = create({"k": [2, 1], "p": [10, 2]}, identity, **{"format-version": version})
    for k in range(3, 8):
        table.append(pa.table({"k": [k], "p": [10]}))
    assert lake.check("sorted: k").violations == 0


def test_partitions_prune_even_hidden_ones(lake, create):
    times = [datetime(2026, 3, day, 6) for day in (1, 2, 2)]
    data = pa.table({"k": [1, 1, 1], "p": ["a/b", "a/b", None], "t": times})
    partitions = {"p": transforms.IdentityTransform(), "t": transforms.DayTransform()}
    lake.parts("b", *(data.slice(row, 1) for row in range(3)))
    create(data.slice(0, 0), partitions).add_files([f.as_uri() for f in lake.root.glob("b/*")])
    for where in ("p IS NULL", "t_day = '2026-03-01'", "p = 'a/b' AND t_day > '2026-03-01'"):
        report = lake.run({"unique": "k", "where": where})
        assert (report.verdict, report.files_opened) == ("pass", 1), report


def test_files_from_before_a_partitioning_still_count(lake, create):
    table = create({"k": [1, 1], "p": [1, 2]})
    table.update_spec().add_identity("p").commit()
    table.append(pa.table({"k": [1], "p": [2]}))
    assert lake.check("unique: k, per: p").violations == 1
    assert lake.check("unique: k, where: p = 2").violations == 1
    assert lake.check("partitions: p, values: [1, 2]").verdict == "pass"


@pytest.mark.parametrize("mode", ["exact", "sample"])
def test_columns_are_known_by_their_ids(lake, create, mode):
    nested = [{"x": 1, "y": 2}, None]
    table = create({"x": pa.array([1, 2], pa.int32()), "y": [7, 7], "z": [5, 5], "s": nested})
    first = table.current_snapshot().snapshot_id
    table.update_schema().rename_column("x", "was_x").delete_column("z").commit()
    table.update_schema().rename_column("y", "x").add_column("z", types.StringType()).commit()
    table.update_schema().update_column("was_x", types.LongType()).commit()
    table.update_schema().rename_column("s.x", "w").delete_column("s.y").commit()
    rules = ["unique: was_x", "unique: x", "not_null: z", "not_null: s", "not_null: y"]
    report = lake.run(*rules, "schema: {was_x: int64, z: string}", mode=mode)
    assert [r.verdict for r in report.rules] == ["pass", "fail", "fail", "fail", "error", "pass"]
    assert lake.configure(version=first).run("unique: x", "not_null: [y, z]", mode=mode)


def test_files_without_ids_go_by_the_name_mapping(lake, create):
    table = create({"k": [1]})
    lake.write({"b/old.parquet": [1, 2]})
    table.add_files([(lake.root / "b/old.parquet").as_uri()])
    table.update_schema().rename_column("k", "key").commit()
    assert lake.check("unique: key").violations == 1
    with table.transaction() as changes:
        changes.remove_properties("schema.name-mapping.default")
    assert "no field ids" in lake.check("unique: key").message


def test_an_initial_default_fills_older_files(lake, create):
    table = create({"k": [1]})
    table.update_schema().add_column("n", types.LongType(), default_value=7).commit()
    assert lake.check("accepted_values: n, values: [7], nulls: fail").verdict == "pass"


@pytest.mark.parametrize(("sequence", "rows"), [(2, 2), (1, 2), (0, 3)])
def test_position_deletes_apply_to_files_no_newer_than_they(lake, create, sequence, rows):
    table = create({"k": [1, 1, 2]})
    add_deletes(lake, table, manifest.DataFileContent.POSITION_DELETES, sequence=sequence)
    result = lake.check("unique: k")
    assert (result.rows, result.violations) == (rows, rows - 2)


@pytest.mark.parametrize(
    ("content", "format", "said"),
    [("EQUALITY", "PARQUET", "equality deletes"), ("POSITION", "PUFFIN", "deletes in PUFFIN")],
)
def test_other_deletes_are_refused(lake, create, content, format, said):
    add_deletes(lake, create({"k": [1, 2]}), manifest.DataFileContent[f"{content}_DELETES"], format)
    assert said in lake.check("unique: k").message


def test_a_copy_is_read_where_it_is(lake, create, s3):
    add_deletes(lake, create({"k": [1, 1, 2]}), manifest.DataFileContent.POSITION_DELETES)
    url = s3.upload(lake.root / "a")
    shutil.move(lake.root / "a", lake.root / "moved")
    for path in ("moved", url):
        report = lake.configure(path=path, storage_options=s3.options).run("unique: k")
        assert (report.verdict, report.rules[0].rows) == ("pass", 2)
        verify(report)
    assert "Iceberg table" in lake.configure(path=f"{url}/data").check("unique: k").message


@pytest.mark.parametrize(
    "keys", [{"format": "parquet"}, {"path": "a/data"}, {"path": "."}, {"path": "a/data/*/*"}]
)
def test_it_is_never_read_as_plain_parquet(lake, create, keys):
    create({"k": [1]}, **{"write.object-storage.enabled": "true"})
    assert "belongs to the Iceberg table" in lake.configure(**keys).check("unique: k").message


def test_a_folder_named_metadata_makes_no_table(lake):
    assert lake.parts("a/metadata", [1]).check("unique: k").verdict == "pass"


def test_two_candidates_for_the_current_metadata_are_refused(lake, create):
    create({"k": [1]})
    lake.write({"a/metadata/00001-rival.metadata.json": json.dumps({})})
    assert "only a catalog can tell" in lake.check("unique: k").message


def test_a_new_snapshot_or_schema_closes_the_gate(lake, create):
    table = create({"k": [1, 2], "j": [1, 1]})
    verify(report := lake.run("unique: k"))
    table.update_schema().rename_column("k", "old").commit()
    with pytest.raises(NotVerified, match="with schema 1"):
        verify(report)
    report = lake.run("unique: old")
    table.append(pa.table({"old": [3], "j": [1]}))
    with pytest.raises(NotVerified, match="gained data/"):
        verify(report)
