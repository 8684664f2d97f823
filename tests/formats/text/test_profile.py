from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dataspot.errors import ValueInDataError

BIG = 2**53 + 1


def column(*values):
    return "k|n\n" + "".join(f"{value}|1\n" for value in values)


@pytest.mark.parametrize(
    ("texts", "options", "type", "values"),
    [
        (["", ""], {}, pa.null(), [None, None]),
        (["-1", "+2", BIG], {}, pa.int64(), [-1, 2, BIG]),
        (["1", 2**64 + 1], {}, pa.decimal128(38, 0), [1, 2**64 + 1]),
        (["1", ".5", "1e300", "-inf"], {}, pa.float64(), [1, 0.5, 1e300, float("-inf")]),
        (["TRUE", "false"], {}, pa.bool_(), [True, False]),
        (["2026-03-01", ""], {}, pa.date32(), [date(2026, 3, 1), None]),
        (
            ["2026-03-01", "2026-03-01 10:00"],
            {},
            pa.timestamp("us"),
            [datetime(2026, 3, 1), datetime(2026, 3, 1, 10)],
        ),
        (
            ["2026-03-01T10:00:00Z", "2026-03-01 12:00:00+02"],
            {"types": {"k": "timestamp"}},
            pa.timestamp("us", "UTC"),
            [datetime(2026, 3, 1, 10, tzinfo=UTC)] * 2,
        ),
        (["1,234", "12,34,567.5", "7"], {"thousands": ","}, pa.float64(), [1234, 1234567.5, 7]),
        (["1\u202f234", "5 678"], {"thousands": "space"}, pa.int64(), [1234, 5678]),
        (
            ["1.234,5", "2.000"],
            {"thousands": ".", "decimal_mark": ","},
            pa.float64(),
            [1234.5, 2000],
        ),
        (
            ["1/2/2026", "3 Feb 2026", "2026-02-04"],
            {"date_formats": ["%d/%m/%Y", "%d %b %Y"]},
            pa.date32(),
            [date(2026, 2, day) for day in (1, 3, 4)],
        ),
        (
            ["3/1/2026 9:05"],
            {"date_formats": "%m/%d/%Y %H:%M"},
            pa.timestamp("us"),
            [datetime(2026, 3, 1, 9, 5)],
        ),
        (
            ["20260301"],
            {"date_formats": "%Y%m%d", "types": {"k": "date"}},
            pa.date32(),
            [date(2026, 3, 1)],
        ),
        (
            ["0,10", " NA"],
            {"decimal_mark": ",", "null_values": ["NA"], "types": {"k": "decimal(4,2)"}},
            pa.decimal128(4, 2),
            [Decimal("0.10"), None],
        ),
        (["007", "8"], {"types": {"k": "int8"}}, pa.int8(), [7, 8]),
        (["1.0", "X"], {"types": {"k": "string"}}, pa.string(), ["1.0", "X"]),
    ],
)
def test_a_type_holds_within_and_across_files(csv, texts, options, type, values):
    for files in ([column(*texts)], [column(text) for text in texts]):
        dataset = csv(*files, **options)
        assert (dataset.type("k"), dataset.column("k"), dataset.because("k")) == (
            type,
            values,
            None,
        )


@pytest.mark.parametrize(
    ("good", "bad", "options", "hint"),
    [
        ("1", "X9", {}, None),
        ("1", "0x10", {}, None),
        ("1", "12e4567", {}, None),
        ("1", "true", {}, None),
        ("1", "2026-03-01", {}, None),
        ("1234", "01234", {}, "leading zero"),
        ("0.5", str(BIG), {}, "round"),
        ("0.5", f"{BIG}.0", {}, "round"),
        ("1", "9" * 39, {}, "round"),
        ("1", "NA", {}, "null_values: ['NA']"),
        ("1", "0,5", {}, "decimal_mark"),
        ("1", "1,234.5", {}, "thousands"),
        ("1,5", "1.5", {"decimal_mark": ","}, "types"),
        ("1,000", "1,5", {"thousands": ","}, "decimal_mark"),
        ("2026-03-01", "2026-02-30", {}, None),
        ("2026-03-01", "01/02/2026", {}, "date_formats"),
        ("28/02/2026", "30/02/2026", {"date_formats": "%d/%m/%Y"}, "date_formats"),
        ("2026-03-01 10:00", "2026-03-01 10:00Z", {}, "offset"),
    ],
)
def test_a_late_value_makes_the_column_text(csv, piece_bytes, good, bad, options, hint):
    piece_bytes(200)
    dataset = csv(column(good), column(*[good] * 50, bad, "later"), **options)
    because = dataset.because("k")
    assert (because["value"], because["file"], because["line"]) == (bad, "2.csv", 52)
    assert hint in because["hint"] if hint else "hint" not in because
    assert dataset.column("k") == [good] * 51 + [bad, "later"]


def test_a_wide_integer_is_blamed_for_a_later_fraction(csv):
    assert csv(column(BIG, 0.5)).because("k")["value"] == str(BIG)


def test_nanoseconds_are_kept(csv):
    (batch,) = csv(column("1970-01-01 00:00", "1970-01-01 00:00:00.000000001")).batches(["k"])
    assert batch["k"].cast(pa.int64()).to_pylist() == [0, 1]


def test_a_point_between_semicolons_may_group_digits(csv):
    text = "k;n\n950;1\n1.234;1\n"
    assert "decimal_mark" in csv(text).because("k")["hint"]
    with pytest.raises(ValueInDataError, match=r"line 3: '1\.234' in column 'k' is ambiguous"):
        csv(text, types={"k": "float64"}).column("k")
    assert csv(text, decimal_mark=".").column("k") == [950, 1.234]
    assert csv(text + "0.5;1\n").column("k") == [950, 1.234, 0.5]


def test_a_number_can_be_read_as_its_text(csv):
    assert csv(column("1.50", "", "+2")).raw("k") == ["1.50", None, "+2"]


# Each text, and the types that could hold it.
HOLDERS = {
    "": "null int64 decimal float64 bool date naive zoned",
    "7": "int64 decimal float64",
    str(BIG): "int64 decimal",
    str(2**70): "decimal",
    "2.5": "float64",
    "NaN": "float64",
    "true": "bool",
    "2026-03-01": "date naive",
    "2026-03-01T01:02:03": "naive",
    "2026-03-01T01:02:03Z": "zoned",
    "07": "",
}
NARROWEST_FIRST = {
    "null": pa.null(),
    "int64": pa.int64(),
    "decimal": pa.decimal128(38, 0),
    "float64": pa.float64(),
    "bool": pa.bool_(),
    "date": pa.date32(),
    "naive": pa.timestamp("us"),
    "zoned": pa.timestamp("us", "UTC"),
}


@given(st.lists(st.sampled_from(list(HOLDERS)), max_size=4), st.integers(0, 4))
def test_the_type_is_the_narrowest_that_holds_every_value_however_split(csv, texts, cut):
    fitting = (
        type
        for name, type in NARROWEST_FIRST.items()
        if all(name in HOLDERS[text].split() for text in texts)
    )
    dataset = csv(column(*texts[:cut]), column(*texts[cut:]))
    assert dataset.type("k") == next(fitting, pa.string())
    assert [value is None for value in dataset.column("k")] == [not text for text in texts]
