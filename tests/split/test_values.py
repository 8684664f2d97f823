"""Values, types and partition columns come out as they went in, from every source."""

import gzip
import json
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import dataspot
from tests.databases.shops import SqliteShop
from tests.datasets.tables.conftest import catalog, create  # noqa: F401
from tests.datasets.tables.delta_logs import delete_rows

SIGN = "range: k, min: 0"
ADDED = ["_source_file", "_source_row", "_rules"]
GRADES = pa.array(["low", "medium", "high"])


def three(value, type=None):
    return pa.array([value, value, None], type)


TYPED = pa.table(
    {
        "k": [1, -1, 2],
        "uint64": three(2**64 - 1, pa.uint64()),
        "half": three(1.5).cast(pa.float16()),
        "decimal": three(Decimal("1.10"), pa.decimal32(5, 2)),
        "large": three("é", pa.large_string()),
        "bytes": three(b"\xff\0"),
        "date": three(date(1, 1, 1)),
        "nanoseconds": three(1, pa.timestamp("ns", "Europe/Paris")),
        "time": three(time(12)),
        "duration": three(timedelta(days=1)),
        "uuid": three(uuid.UUID(int=7).bytes, pa.uuid()),
        "json": three('{"b": 1, "a": 2}', pa.json_()),
        "bool8": three(1, pa.int8()).cast(pa.bool8()),
        "category": three("x").dictionary_encode(),
        "grade": pa.DictionaryArray.from_arrays(
            pa.array([2, 1, 0], pa.int8()), GRADES, ordered=True
        ),
        "list": three([1.5, None]),
        "struct": three({"a": {"b": ["c"]}}),
        "map": three([("a", 1)], pa.map_(pa.string(), pa.int8())),
        "null": pa.nulls(3),
        "a.b": [1, 2, 3],
        "_file": [7, 8, 9],
    }
).append_column(
    pa.field("required", pa.int8(), False, {"unit": "kg"}), pa.array([1, 2, 3], pa.int8())
)


def in_memory(frame):
    config = {"datasets": {"a": {"rules": [{"range": "k", "min": 0}]}}}
    return dataspot.split(config, datasets={"a": frame})["a"]


def as_ipc(table, new_writer=pa.ipc.new_file):
    sink = pa.BufferOutputStream()
    with new_writer(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


@pytest.mark.parametrize("source", ["parquet", "arrow", "frame", "in memory"])
def test_types_survive(lake, split, source):
    lake.write({"a/x.arrow": as_ipc(TYPED)} if source == "arrow" else {"a/x.parquet": TYPED})
    if source == "in memory":
        good, bad = (sides := in_memory(TYPED)).good, sides.bad
    else:
        good, bad = split(SIGN, datasets={"a": TYPED} if source == "frame" else None)
    for side, rows in ((good, [0, 2]), (bad.drop_columns(ADDED), [1])):
        assert side.schema == TYPED.schema
        assert side.to_pylist() == TYPED.take(rows).to_pylist()
        assert side["grade"].chunk(0).dictionary == GRADES
        assert side.field("required").metadata == {b"unit": b"kg"}
        assert not any(b"dataspot" in key for f in side.schema for key in f.metadata or ())


def test_encodings_that_parquet_lacks_keep_their_values(lake, split):
    table = {
        "k": [1, -1, 2],
        "view": three(["a"], pa.list_(pa.string_view())),
        "runs": pc.run_end_encode(three(5)),
        "interval": three((1, 2, 3), pa.month_day_nano_interval()),
    }
    lake.write({"a/x.arrow": as_ipc(pa.table(table))})
    assert split(SIGN)[0].to_pydict() == {
        "k": [1, 2],
        "view": [["a"], None],
        "runs": [5, None],
        "interval": [{"months": 1, "days": 2, "nanoseconds": 3}, None],
    }
    assert in_memory(pa.table(table)).good["interval"].type == pa.month_day_nano_interval()


def test_pandas_files(lake, split):
    (lake.root / "a").mkdir()
    for number, names in enumerate([["a", "b"], list(map(str, range(300)))]):
        frame = pd.DataFrame(
            {"k": [1, -1], "month": pd.period_range("2026-01", periods=2, freq="M")}
        )
        frame["name"] = pd.Categorical(names[:2], names)
        frame.to_parquet(lake.root / f"a/{number}.parquet")
    good = split(SIGN)[0].to_pandas()
    assert (good["name"].dtype, list(good["name"])) == ("category", ["a", "0"])
    assert list(good["month"]) == [pd.Period("2026-01")] * 2


NULLABLE = pd.DataFrame(
    {
        "k": [1, -1, 2],
        "id": pd.array([2**60 + 1, None, None], "Int64"),
        "flag": pd.array([True, None, None], "boolean"),
        "name": ["x", "y", "z"],
        "at": pd.date_range("2026-03-01", periods=3, tz="Europe/Paris"),
    }
)


@pytest.mark.parametrize("index", [[], ["name"], ["at", "name"]], ids=str)
@pytest.mark.parametrize("source", ["parquet", "feather", "stream", "frame", "table"])
def test_pandas_gets_its_index_and_dtypes_back(lake, split, source, index):
    frame = NULLABLE.set_index(index) if index else NULLABLE
    table = pa.Table.from_pandas(frame)
    files = {"feather": as_ipc(table), "stream": as_ipc(table, pa.ipc.new_stream)}
    lake.write({"a/x.arrow": files[source]} if source in files else {"a/x.parquet": table})
    datasets = {"frame": {"a": frame}, "table": {"a": table}}.get(source)
    for side, rows in zip(split(SIGN, datasets=datasets), ([0, 2], [1]), strict=True):
        expected = frame.iloc[rows] if index else frame.iloc[rows].reset_index(drop=True)
        pd.testing.assert_frame_equal(side.to_pandas()[frame.columns], expected)


def test_pandas_metadata_leaves_out_columns_that_changed(lake, split):
    first = pd.DataFrame({"k": [1, -1], "v": pd.array([1, 2], "Int8"), "day": [5, 5]})
    first = first.assign(_rules=pd.array([1, 2], "Int8")).astype({"day": "Int8"})
    second = pa.table({"k": [2], "v": [0.5]})
    lake.write({"a/day=500/1.parquet": pa.Table.from_pandas(first), "a/day=500/2.parquet": second})
    good, bad = (side.to_pandas() for side in split(SIGN))
    assert (list(good["v"]), list(bad["_rules"][0])) == ([1, 0.5], ["a.range.k"])


def test_geoparquet_keeps_its_reference_system_but_not_its_extent(lake, split):
    shape = {"encoding": "WKB", "crs": {"id": 1}, "geometry_types": ["Point"], "bbox": [0, 0, 1, 1]}
    geo = {"version": "1.1.0", "primary_column": "shape", "columns": {"shape": shape}}
    stated = {"geo": json.dumps(geo), "pandas": "damaged", "rows": "2"}
    lake.parts("a", pa.table({"k": [1, -1], "shape": [b"a", b"b"]}, metadata=stated))
    kept = {"encoding": "WKB", "crs": {"id": 1}, "geometry_types": []}
    for side in split(SIGN):
        assert list(side.schema.metadata) == [b"geo"]
        assert json.loads(side.schema.metadata[b"geo"]) == geo | {"columns": {"shape": kept}}


def test_polars_files_and_frames(lake, split):
    pl = pytest.importorskip("polars")
    frame = pl.DataFrame(
        {"k": [1, -1, 2], "s": ["a", "b", None], "l": [["x"], [], None]}
    ).with_columns(
        grade=pl.Series(["high", "low", "low"], dtype=pl.Enum(GRADES.to_pylist())),
        category=pl.Series(["x", "y", "z"], dtype=pl.Categorical),
    )
    frame.write_parquet(lake.root / "x.parquet")
    frame.write_ipc(lake.root / "x.arrow")
    for number, source in enumerate([lake.root / "x.parquet", lake.root / "x.arrow", frame.lazy()]):
        out = lake.root / f"_{number}"
        dataspot.split(lake.config(SIGN), datasets={"a": source}, good=out)
        good = pl.read_parquet(out / "a")
        assert (good.schema, good.rows()) == (frame.schema, frame.filter(pl.col("k") > 0).rows())


def test_a_dask_frame_keeps_the_columns_that_no_rule_reads():
    import dask.dataframe as dd

    frame = pd.DataFrame({"k": [1, 2, 3, -4], "x": [0.5, 1.5, 2.5, 3.5]})
    sides = in_memory(dd.from_pandas(frame, npartitions=2))
    pd.testing.assert_frame_equal(sides.good.to_pandas(), frame[:3])
    assert sides.bad.to_pylist() == [
        {
            "k": -4,
            "x": 3.5,
            "_source_file": "partition 1",
            "_source_row": 1,
            "_rules": ["a.range.k"],
        }
    ]


def test_partition_folders_become_columns(lake, split):
    folders = ["day=2026-03-01/shop=007", "day=2026-03-02/shop=__HIVE_DEFAULT_PARTITION__"]
    lake.write({f"a/{folder}/x.parquet": [1, -1] for folder in folders})
    (note,) = dataspot.split(lake.config(SIGN)).notes
    assert note.startswith("The folder shop=007 of a becomes the number 7. ")
    lake.configure(types={"shop": "string"})
    for side in split(SIGN):
        assert side["day"].to_pylist() == [date(2026, 3, 1), date(2026, 3, 2)]
        assert side["shop"].to_pylist() == ["007", None]


def test_a_partition_column_that_the_files_store_too_keeps_their_type(lake, split):
    stored = {"k": [1], "shop": pa.array(["007"], pa.large_string()), "n": pa.array([5], pa.int8())}
    lake.write({"a/shop=007/n=6/x.parquet": stored})
    assert split(SIGN)[0] == pa.table(stored | {"n": pa.array([6], pa.int8())})
    lake.write({"a/shop=007/n=600/x.parquet": stored})
    assert split(SIGN)[0]["n"].to_pylist() == [6, 600]


def test_files_that_differ_get_one_schema(lake, split):
    first = {"k": pa.array([1], pa.int8()), "old": ["x"], "late": [None]}
    lake.parts("a", first, {"late": [date(2026, 3, 1)], "k": [2**40]})
    assert split(SIGN)[0].to_pydict() == {
        "k": [1, 2**40],
        "old": ["x", None],
        "late": [None, date(2026, 3, 1)],
    }
    lake.parts("a", first, {"k": [2], "old": [5]})
    with pytest.raises(dataspot.DataError, match="column 'old' is int64 here, but string"):
        split(SIGN)


def test_bad_rows_can_be_split_again(lake, split):
    lake.parts("a", [1, -1, -2])
    lake.parts("a", split(SIGN)[1])
    good, bad = split("range: k, min: -1")
    assert good["_source_row"].to_pylist() == [1]
    assert (bad["_source_row_1"].to_pylist(), bad["_source_row"].to_pylist()) == ([2], [1])


def test_added_columns_differ_from_the_datas_in_more_than_letter_case(lake, split):
    lake.parts("a", {"k": [-1], "_RULES": [1], "_rules": [2]})
    assert split(SIGN)[1].column_names == ["k", "_RULES_1", "_rules_2", *ADDED]


def test_a_folders_trailing_zero_is_not_lost_in_silence(lake):
    lake.write({"a/version=1.10/size=2.0/x.parquet": [1]})
    (note,) = dataspot.split(lake.config(SIGN)).notes
    assert note.startswith("The folder version=1.10 of a becomes the number 1.1. ")


def test_csv(lake, split):
    first = 'k,zip,note,at\n1,00123,"two\nlines",2026-03-01T10:00:00Z\n-1,99999,,\n'
    lake.write({"a/1.csv": first, "a/2.csv.gz": gzip.compress(b"ZIP,k\n12345,2.5\n")})
    good, bad = split(SIGN)
    assert good.to_pydict() == {
        "k": [1, 2.5],
        "zip": ["00123", "12345"],
        "note": ["two\nlines", None],
        "at": [datetime(2026, 3, 1, 10, tzinfo=UTC), None],
    }
    assert (bad["zip"].to_pylist(), bad["_source_row"].to_pylist()) == (["99999"], [1])


def test_text_that_is_not_of_its_declared_type_is_handed_over_as_it_is(lake, split):
    lake.write({"a/1.csv": "k,v\n1,a\nn/a,b\n,c\n"}).configure(types={"k": "int32"})
    good, bad = split("parses: k, as: int32")
    assert (good["k"].type, good["k"].to_pylist()) == (pa.int32(), [1, None])
    assert bad["k"].to_pylist() == ["n/a"]
    with pytest.raises(dataspot.DataError, match="'n/a' in column 'k' is no int32"):
        split("parses: k, as: int32, severity: warn")
    with pytest.raises(dataspot.DataError, match="a value in column 'k' is no int32"):
        split("parses: k, as: int32, severity: warn, witnesses: none")


def test_json_lines(lake, split):
    lines = (
        '{"k": 1, "o": {"n": 9007199254740993}}\n{"k": 2, "o": {"n": -1}}\n{"k": 3, "new": true}'
    )
    lake.write({"a/1.jsonl": lines})
    good, bad = split("range: o.n, min: 0")
    assert good.to_pydict() == {
        "k": [1, 3],
        "o": ['{"n":9007199254740993}', None],
        "new": [None, True],
    }
    assert bad["k"].to_pylist() == [2]


def test_deleted_rows_of_a_delta_table_are_on_no_side(lake, split):
    pytest.importorskip("pyroaring")
    lake.write({"a/f 1.parquet": [-9, 1, 8, -2, 3, -7]}, row_group_size=2)
    delete_rows(lake, [0, 2, 5], 6)
    good, bad = split(SIGN)
    assert (good["k"].to_pylist(), bad["k"].to_pylist()) == ([1, 3], [-2])
    assert bad["_source_row"].to_pylist() == [lake.check(SIGN).witnesses[0].row]


def test_a_delta_table_keeps_its_partition_columns(lake, split):
    deltalake = pytest.importorskip("deltalake")
    table = pa.table({"shop": ["1", "1", None], "k": [1, -1, 2], "o": three({"x": 1})})
    deltalake.write_deltalake(lake.root / "a", table, partition_by=["shop"])
    good, _ = split(SIGN)
    assert (good.schema, good.to_pylist()) == (table.schema, table.take([0, 2]).to_pylist())


def test_an_iceberg_table_with_deletes(lake, split, create):  # noqa: F811
    from tests.datasets.tables.iceberg_tables import add_deletes, manifest

    table = create({"k": [1, 8, -2, 3], "s": list("abcd")})
    add_deletes(lake, table, manifest.DataFileContent.POSITION_DELETES)
    good, bad = split(SIGN)
    assert (good.to_pydict(), bad["s"].to_pylist()) == ({"k": [1, 3], "s": ["a", "d"]}, ["c"])


def test_a_sqlite_table(tmp_path):
    shop = SqliteShop(tmp_path)
    shop.sql("CREATE TABLE a (id INTEGER PRIMARY KEY, k int, day DATE); CREATE INDEX i ON a (k)")
    shop.insert("a", [(-5, 3, "2026-03-01"), (7, -1, None), (10**9, 3, None), (10**10, 2, None)])
    config = shop.config(f"{SIGN}, id: sign", "unique: k, id: key")
    dataspot.split(config, bad=tmp_path / "bad", good=tmp_path / "good")
    good, bad = (pq.read_table(tmp_path / side / "a").to_pydict() for side in ("good", "bad"))
    assert good == {"id": [-5, 10**10], "k": [3, 2], "day": [date(2026, 3, 1), None]}
    assert (bad["id"], bad["_rules"]) == ([7, 10**9], [["sign"], ["key"]])
    assert (bad["_source_file"], bad["_source_row"]) == (["a", "a"], [None, None])


def test_what_parquet_cannot_hold_is_refused(lake, split):
    with pytest.raises(dataspot.DataError, match="'s' is a struct with no fields"):
        split(SIGN, datasets={"a": pa.table({"k": [1], "s": [{}]})})
    lake.write({"a/1.jsonl": "{}\n{}\n"})
    with pytest.raises(dataspot.DataError, match="has rows but no columns"):
        split("row_count: {min: 1}")
