import tempfile
from datetime import UTC, date, datetime
from decimal import Decimal

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dataspot
from dataspot.values.conversion import to_table
from tests.reports import real_run


def check(frame, *rules, spec=None, **options):
    config = {"datasets": {"t": {**(spec or {}), "rules": list(rules)}}}
    return dataspot.validate(config, datasets={"t": frame}, seed=1, **options).results


def orders():
    return pd.DataFrame(
        {
            "id": [1, 2, 3, 3, 5, 6],
            "total": [1.0, -2.0, np.nan, 4.0, 5.0, 6.0],
            "state": pd.Categorical(["new", "paid", None, "lost", "new", "new"]),
        }
    )


KINDS = {
    "pandas": lambda frame: frame,
    "named index": lambda frame: frame.set_index("id"),
    "multi-index": lambda frame: frame.set_index(["id", "state"]),
    "arrow-backed": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "table": pa.Table.from_pandas,
    "batch": pa.RecordBatch.from_pandas,
    "reader": lambda frame: pa.Table.from_pandas(frame).to_reader(2),
    "polars": pl.from_pandas,
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "dask": lambda frame: dd.from_pandas(frame, npartitions=3),
    "dask index": lambda frame: dd.from_pandas(frame, npartitions=3).set_index("id"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_frame_gives_the_same_counts(kind):
    frame = orders()
    results = check(
        KINDS[kind](frame),
        {"unique": "id"},
        {"sorted": "id"},
        {"not_null": "total"},
        {"range": "total", "min": 0},
        {"accepted_values": "state", "values": ["new", "paid"]},
        {"not_null": "state"},
    )
    assert [result.violations for result in results] == [1, 0, 1, 1, 1, 1]
    pd.testing.assert_frame_equal(frame, orders())


def test_witnesses_are_positions_in_the_frame_or_its_partition():
    rule = {"range": "total", "max": 5}
    (whole,) = check(orders().set_axis(list("abcdef")), rule)[0].witnesses
    (part,) = check(dd.from_pandas(orders(), npartitions=3), rule)[0].witnesses
    assert (whole.file, whole.row, part.file, part.row) == ("t", 5, "partition 2", 1)


def test_a_mixed_column_is_text_and_is_never_compared_as_numbers():
    frame = pd.DataFrame({"x": [1, 20, "n/a", None, 3], "y": range(5)})
    missing, parses, bounded, other = check(
        frame,
        {"not_null": "x"},
        {"parses": "x", "as": "int64"},
        {"range": "x", "min": 0},
        {"unique": "y"},
    )
    assert (missing.violations, parses.violations, other.verdict) == (1, 1, "pass")
    assert bounded.verdict == "error"
    assert "t, row 2" in bounded.message
    assert "'n/a'" in bounded.message
    assert frame["x"].tolist() == [1, 20, "n/a", None, 3]


NOON, NANOS = datetime(2026, 3, 1, 12), pd.Timestamp("2026-03-01 00:00:00.000000001")


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, 2.5, np.nan, pd.NA], [1.0, 2.5, None, None]),
        ([2**53 + 1, 0.5], [Decimal(2**53 + 1), Decimal("0.5")]),
        ([2**70, -1], [Decimal(2**70), Decimal(-1)]),
        ([Decimal("1.10"), 2.5], [Decimal("1.10"), Decimal("2.5")]),
        ([1.5, True], ["1.5", "True"]),
        ([date(2026, 3, 1), NOON], ["2026-03-01", "2026-03-01 12:00:00"]),
        ([NOON, NOON.replace(tzinfo=UTC)], ["2026-03-01 12:00:00", "2026-03-01 12:00:00+00:00"]),
        ([NANOS, pd.NaT], [NANOS, None]),
        ([["a"], "bc"], ["['a']", "bc"]),
        ([[1, 2], None], [[1, 2], None]),
        (["a\udc80"], ["a\\udc80"]),
        ([1j], ["1j"]),
        ([None, np.nan], [None, None]),
    ],
)
def test_objects_keep_their_values(values, expected):
    frame = pd.DataFrame({"x": pd.Series(values, dtype=object)})
    assert to_table(frame, "t")["x"].to_pylist() == expected


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (pd.arrays.SparseArray([1.0, np.nan]), [1.0, None]),
        (pd.PeriodIndex(["2026-03", None], freq="M"), ["2026-03", None]),
        (pd.cut([1, 9], [0, 5]), ["(0, 5]", None]),
        (pd.Categorical([1, "a", None]), ["1", "a", None]),
        (pd.array([2**63 - 1, None], "Int64"), [2**63 - 1, None]),
        (np.array([1, 2], ">i4"), [1, 2]),
    ],
)
def test_pandas_types_that_arrow_lacks(values, expected):
    assert to_table(pd.DataFrame({0: values}), "t")["0"].to_pylist() == expected


def test_polars_types_that_arrow_lacks():
    frame = pl.DataFrame(
        [pl.Series("big", [2**100], pl.Int128), pl.Series("any", [range(2)], pl.Object)]
    )
    assert to_table(frame, "t").to_pylist() == [{"big": 2**100, "any": "range(0, 2)"}]


def test_a_column_wins_over_an_index_of_its_name_and_twins_are_refused():
    frame = pd.DataFrame([[1, 0, 0], [1, 0, 0]], pd.Index([1, 2], name="a"), ["a", "b", "b"])
    unique, twins = check(frame, {"unique": "a"}, {"not_null": "b"})
    assert unique.violations == 1
    assert "two columns are named 'b'" in twins.message


@pytest.mark.parametrize("kind", ["pandas", "polars", "dask"])
def test_an_empty_frame_is_inconclusive(kind):
    assert check(KINDS[kind](orders()[:0]), {"unique": "id"})[0].verdict == "inconclusive"


def test_the_datasets_options_apply():
    assert check(orders(), {"unique": "id"}, spec={"where": "id <> 3"})[0].verdict == "pass"
    rule, frame = {"freshness": "at", "max_age": "2h"}, pd.DataFrame({"at": [NOON]})
    for zone, verdict in [("UTC", "pass"), ("Asia/Tokyo", "fail")]:
        (result,) = check(frame, rule, spec={"timezone": zone}, as_of="2026-03-01T13:00Z")
        assert result.verdict == verdict


def uneven(*parts):
    delayed = [dask.delayed(pd.DataFrame)(part) for part in parts]
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_delayed(delayed, pd.DataFrame(parts[0]), verify_meta=False)


def test_partitions_that_differ():
    frame, rule = uneven({"a": ["x"], "b": [1]}, {"a": [np.nan]}), {"not_null": "b"}
    assert check(frame, {"not_null": "a"})[0].violations == 1
    assert "missing from 1 of 2" in check(frame, rule)[0].message
    assert check(frame, rule, spec={"missing_columns": "as_null"})[0].violations == 1


def test_a_dask_frame_is_computed_once_and_its_spill_is_removed(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    calls = []

    def partition(number):
        calls.append(number)
        ids = np.arange(20_000) + 20_000 * number
        return pd.DataFrame({"id": ids, "x": np.where(ids % 100, 1, -1)})

    frame = dd.from_map(partition, range(5), meta={"id": int, "x": int})
    rules = [{"range": "x", "min": 0, "tolerance": "2%", "mode": "sample"}, {"unique": "id"}]
    sampled, unique = check(frame, *rules)
    assert (sampled.basis, sampled.verdict, unique.verdict) == ("sampled", "pass", "pass")
    assert sorted(calls) == list(range(5))
    assert not list(tmp_path.iterdir())


def test_rows_that_lack_the_only_column_read_are_kept():
    frame = dd.from_pandas(orders(), npartitions=2)
    assert check(dd.concat([frame, frame[["total"]]]), {"not_null": "id"})[0].violations == 6


@pytest.mark.parametrize("kind", ["pandas", "lazy"])
def test_only_wanted_columns_are_converted(kind):
    assert to_table(KINDS[kind](orders()), "t", {"total"}).column_names == ["total"]


def test_polars_computes_no_column_that_no_rule_reads():
    frame = pl.LazyFrame({"a": [1, 1, 2], "^b$": [0, 0, 1], "c": ["x"] * 3})
    frame = frame.with_columns(broken=pl.col("c").cast(int))
    assert check(frame, {"unique": "a"}, spec={"where": '"^b$" = 0'})[0].violations == 1
    assert check(frame, {"row_count": {"min": 3, "max": 3}})[0].verdict == "pass"
    assert "computing the frame" in check(frame, {"schema": {"a": "int64"}})[0].message


@pytest.mark.parametrize("kind", ["pandas", "lazy", "dask"])
def test_a_misspelt_column_is_told_from_all_of_them(kind):
    assert "Did you mean 'total'" in check(KINDS[kind](orders()), {"unique": "totl"})[0].message


@pytest.mark.parametrize("rule", real_run.RULES, ids=lambda rule: str(rule)[:30])
def test_every_rule_gets_the_columns_that_it_reads(rule, tmp_path):
    lake = real_run.write(tmp_path)
    tables = {name: pq.read_table(tmp_path / name) for name in "ab"}
    tables["a"] = tables["a"].select(["k", "v", "x", "y", "z", real_run.MARKUP, "day"])
    lazy = {name: pl.from_arrow(table).lazy() for name, table in tables.items()}
    whole, narrow = (lake.check(rule, datasets=frames) for frames in (tables, lazy))
    assert (narrow.verdict, narrow.violations) == (whole.verdict, whole.violations)


def test_a_frame_that_cannot_be_computed_is_an_error_that_can_be_redacted():
    frame = pl.LazyFrame({"a": ["secret"]}).select(pl.col("a").cast(pl.Int64))
    told, hidden = check(frame, {"unique": "a"}, {"not_null": "a", "witnesses": "none"})
    assert told.verdict == hidden.verdict == "error"
    assert "secret" in told.message
    assert "computing the frame 't' raised" in hidden.message
    assert "secret" not in hidden.message


def test_a_large_frame_is_sampled_and_a_single_null_is_still_found():
    values = np.ones(3_000_000)
    values[2_500_001] = np.nan
    frame = pd.DataFrame({"x": values})
    clean, missing = check(frame, {"range": "x", "min": 0}, {"not_null": "x"}, mode="sample")
    assert clean.verdict == "pass"
    assert clean.cost.rows_decoded < 500_000
    assert missing.witnesses[0].row == 2_500_001
