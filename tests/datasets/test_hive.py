from datetime import date, datetime

import pyarrow as pa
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
        (["1", "__HIVE_DEFAULT_PARTITION__", ""], pa.int64(), [1, None, None]),
    ],
)
def test_a_column_has_the_type_that_all_its_folders_fit(texts, type_, values):
    schema, found = partitioned([f"p={text}/x.parquet" for text in texts])
    assert (schema.field("p").type, found) == (type_, [{"p": value} for value in values])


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
