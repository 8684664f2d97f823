from datetime import UTC, date, datetime, time
from decimal import Decimal

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dataspot.datasets.hive import with_partitions
from dataspot.errors import DataError
from dataspot.storage.files import File


def partitioned(names, root="/lake", **types):
    files, schema = with_partitions([File(n, n, 0, "") for n in names], root, types)
    values = [{n: v if v is None else v.as_py() for n, v in f.partition.items()} for f in files]
    return schema, values


@pytest.mark.parametrize(
    ("texts", "type_", "values"),
    [
        (["2", "-10"], pa.int64(), [2, -10]),
        (["01", "12"], pa.int64(), [1, 12]),
        (["007", "7"], pa.string(), ["007", "7"]),
        (["2026-03-01"], pa.date32(), [date(2026, 3, 1)]),
        (["2026-03-01 06%3A00%3A00"], pa.timestamp("us"), [datetime(2026, 3, 1, 6)]),
        (["true", "False"], pa.bool_(), [True, False]),
        (["NO"], pa.string(), ["NO"]),
        (["1", "X9"], pa.string(), ["1", "X9"]),
        (["9" * 20], pa.string(), ["9" * 20]),
        (["a%2Fb", "a=b", "a+b"], pa.string(), ["a/b", "a=b", "a+b"]),
        (["1", "__HIVE_DEFAULT_PARTITION__", "", "NULL"], pa.int64(), [1, None, None, None]),
        (["2.5", "7", "1e%2B20", "1.0E-5"], pa.float64(), [2.5, 7, 1e20, 1e-5]),
        (["7", "-Infinity"], pa.float64(), [7, float("-inf")]),
        (["1.1", "1.10"], pa.string(), ["1.1", "1.10"]),
        (["01.03", "02.03"], pa.string(), ["01.03", "02.03"]),
        (["12e3", "5"], pa.string(), ["12e3", "5"]),
        (["inf", "nan"], pa.string(), ["inf", "nan"]),
    ],
)
def test_a_column_has_the_type_that_all_its_folders_fit(texts, type_, values):
    schema, found = partitioned([f"p={text}/x.parquet" for text in texts])
    assert (schema.field("p").type, found) == (type_, [{"p": value} for value in values])


WRITTEN = {
    "text": ["a b+c/é%", "x=y"],
    "integer": [-7, 10],
    "double": [2.5, 1e20],
    "decimal": [Decimal("1.50"), Decimal("10.25")],
    "flag": [False, True],
    "day": [date(2026, 3, 1), date(2026, 11, 2)],
    "clock": [time(6), time(12, 0, 0, 500)],
    "moment": [datetime(2026, 3, 1, 6), datetime(2026, 3, 1, 6, 0, 0, 500)],
    "instant": [datetime(2026, 3, 1, 6, tzinfo=UTC), datetime(2026, 7, 1, 6, tzinfo=UTC)],
}


def by_duckdb(table, folder):
    with duckdb.connect() as connection:
        connection.sql("SET TimeZone = 'Europe/Berlin'")
        connection.from_arrow(table).write_parquet(str(folder), partition_by=list(WRITTEN))


@pytest.mark.parametrize(
    "write",
    [
        by_duckdb,
        lambda table, folder: pl.from_arrow(table).write_parquet(folder, partition_by=[*WRITTEN]),
        lambda table, folder: pq.write_to_dataset(table, folder, partition_cols=[*WRITTEN]),
    ],
    ids=["DuckDB", "Polars", "pyarrow"],
)
def test_folders_give_back_the_values_that_were_written(write, tmp_path):
    table = pa.table({name: [*values, None] for name, values in WRITTEN.items()})
    write(table.append_column("k", [[1, 2, 3]]), tmp_path / "a")
    paths = sorted(
        tmp_path.rglob("*.parquet"), key=lambda p: pq.ParquetFile(p).read()["k"][0].as_py()
    )
    _, values = partitioned([path.relative_to(tmp_path).as_posix() for path in paths])
    assert values == table.to_pylist()


def test_numbers_too_long_for_any_type_are_not_sorted_as_text(lake):
    lake.write({f"a/p={digits}/x.parquet": [1] for digits in ("9" * 20, "1" * 21)})
    assert "declare p as a decimal" in lake.check("sorted: p").message
    assert lake.configure(types={"p": "decimal(38,0)"}).check("sorted: p").verdict == "pass"


def test_declared_types():
    assert partitioned(["p=01/x"], p=pa.string())[1] == [{"p": "01"}]
    assert partitioned(["p=1.5/x"], p=pa.float64())[1] == [{"p": 1.5}]
    with pytest.raises(DataError, match="p=X9/x: the folder value 'X9' of 'p' is no int64"):
        partitioned(["p=1/x", "p=X9/x"], p=pa.int64())


def test_which_names_are_columns():
    _, values = partitioned(["raw/d=2/k=3.parquet", "x.parquet"], "/env=ci/lake/y=1")
    assert values == [{"y": 1, "d": 2}, {"y": 1}]


def test_pruned_files_are_never_opened(lake):
    lake.write({"a/d=1/x.parquet": b"broken", "a/d=2/x.parquet": [1], "a/d=10/x.parquet": [2]})
    report = lake.run("unique: k, where: d >= 2 AND k > 0")
    assert (report.verdict, report.files_opened) == ("pass", 2)


def test_a_file_outside_the_folders_is_not_pruned_away(lake):
    lake.write({"a/d=1/x.parquet": [1], "a/stray.parquet": {"k": [1], "d": [1]}})
    assert lake.check("unique: k, where: d = 1").violations == 1
    lake.write({"a/stray.parquet": [1]})
    assert "'d' is missing from 1 of 2 files" in lake.check("unique: k, where: d = 1").message
