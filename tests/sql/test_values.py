"""What DuckDB cannot vouch for: deliberate differences, Arrow's types, and error messages."""

import math
import operator
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from uuid import UUID

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dataspot.errors import DataError, ValueInDataError
from dataspot.sql import parse, parse_aggregate
from dataspot.values.inferred import text_field

OPERATORS = {"=": operator.eq, "<>": operator.ne, "<": operator.lt, ">=": operator.ge}
BERLIN = pa.array([datetime(2026, 2, 28, 23, 30, tzinfo=UTC)], pa.timestamp("ms", "Europe/Berlin"))


def run(text, timezone=None, **columns):
    return parse(text).evaluate(pa.table(columns), timezone=timezone).to_pylist()


def decimals(precision, scale, *values):
    type_ = (pa.decimal128 if precision <= 38 else pa.decimal256)(precision, scale)
    return pa.array([Decimal(value) for value in values], type_)


@given(
    st.sampled_from([0, 2**53, -(2**53), 2**63 - 4, 2**64 - 4]),
    st.integers(0, 3),
    st.integers(0, 4),
    st.sampled_from(list(OPERATORS)),
)
def test_integers_meet_floats_by_exact_value(base, i, j, op):
    whole, real = base + i, float(base + j)
    column = pa.array([whole, None], pa.uint64() if whole >= 2**63 else pa.int64())
    expected = [OPERATORS[op](whole, real), None]
    assert run(f"a {op} b", a=column, b=[real, 1.0]) == expected
    assert run(f"{whole} {op} b", b=[real, None]) == expected
    assert run(f"b IN ({whole})", b=[real]) == [whole == real]


@given(st.integers(-(10**38) + 1, 10**38 - 1), st.integers(-(10**37), 10**37), st.integers(0, 30))
def test_wide_decimals_are_exact(m, n, scale):
    a, b = decimals(38, scale, f"{m}e-{scale}"), decimals(38, 3, f"{n // 10}e-3")
    x, y = Fraction(a[0].as_py()), Fraction(b[0].as_py())
    for text, expected in {"a + b": x + y, "a - b": x - y, "a * b": x * y}.items():
        assert run(text, a=a, b=b) == [expected]
    assert run("a < b", a=a, b=b) == [x < y]
    assert run("a::DOUBLE", a=a) == [float(x)]


def test_decimals_widen_until_their_values_do_not_fit():
    small, large = decimals(38, 2, "1.10"), decimals(38, 2, "9" * 36)
    assert run("a * a * a * a", a=small) == [Decimal("1.4641")]
    assert run("round(a * a * a, 2) = 1.33", a=small) == [True]
    assert run("a > b", a=decimals(76, 0, "9" * 76), b=decimals(76, 75, "0.5")) == [True]
    with pytest.raises(DataError, match="more than 76 digits"):
        run("a * a * a", a=large)


def test_integers_widen_or_fail_but_never_wrap():
    assert run("a * a - b", a=pa.array([127], pa.int8()), b=pa.array([20000], pa.uint16())) == [
        -3871
    ]
    assert run("a + 1", a=pa.array([2**64 - 1], pa.uint64())) == [2**64]
    assert run("a // 2", a=pa.array([2**64 - 1], pa.uint64())) == [2**63 - 1]
    assert run("a::HUGEINT * 2", a=[2**63 - 1]) == [2**64 - 2]
    for text in ("a - 1", "a * 2", "-a", "abs(a)", "a // -1", "DATE '2026-01-01' + a"):
        with pytest.raises(DataError, match="overflows"):
            run(text, a=[-(2**63)])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("k <> 0 AND 6 // k = 3", [True, False, None]),
        ("k = 0 OR 6 % k = 1", [False, True, None]),
        ("CASE WHEN k = 0 THEN -1 ELSE 6 // k END", [3, -1, None]),
        ("CASE WHEN s = 'x' THEN 0 WHEN s::INT > 1 THEN 1 END", [1, 0, None]),
        ("coalesce(k, s::INT)", [2, 0, 1]),
        ("if(k > 0, CASE WHEN s <> 'y' THEN s::INT END, 9)", [5, 9, 9]),
    ],
)
def test_guards_protect(text, expected):
    assert run(text, k=[2, 0, None], s=["5", "x", "1"]) == expected


def test_a_null_guard_does_not_protect():
    with pytest.raises(DataError, match="division by zero"):
        run("b AND 1 // k > 0", b=[None, True], k=[0, 1])


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("a = '007' AND a <> '7.4' AND a IN ('7', '8') AND a + '1' = 8", [7]),
        ("coalesce(a, '0') > 1", [7]),
        ("a = 0.1 AND a = '0.1' AND a IN (0.1, 3)", pa.array([0.1], pa.float32())),
        ("a = 0.5", pa.array(np.array([0.5], np.float16))),
        ("a IN (0, 1) AND a = 0", [-0.0]),
        ("a IN ('NaN') AND a > 'inf'", [-math.nan]),
        (
            "a = 0.1 AND a * 3 = 0.3 AND a IN (0.100, 1e5)",
            pa.array([Decimal("0.1")], pa.decimal32(2, 1)),
        ),
        ("a = 1200", pa.array([Decimal(1200)], pa.decimal128(3, -2))),
        ("a = 'true' AND a = 1", [True]),
        ("a = '2026-03-01' AND a < '2026-03-01 10:00'", pa.array([date(2026, 3, 1)], pa.date64())),
        ("year(coalesce(a, '2026-03-01')) = 2026", pa.array([None], pa.date32())),
        ("a >= DATE '2026-03-01' - 1 AND a IN (DATE '2026-03-01')", ["2026-03-01"]),
        ("a::TIMESTAMP = '2026-03-01 08:00'", ["2026-03-01T10:00:00+02:00"]),
        ("a = '1970-01-01 00:00:00.000000001'", pa.array([1], pa.timestamp("ns"))),
        ("a < DATE '9999-12-31' AND a > '0001-01-01'", pa.array([1], pa.timestamp("ns"))),
        ("year(coalesce(a, DATE '9999-12-31')) = 9999", pa.array([None], pa.timestamp("ns"))),
        ("a = '2026-03-01 00:30' AND a >= DATE '2026-03-01' AND day(a) = 1", BERLIN),
        ("a = '2026-02-28T23:30:00Z' AND a = TIMESTAMP '2026-02-28 18:30:00-05'", BERLIN),
        ("a > '09:00' AND minute(a) = 30", pa.array([time(9, 30)], pa.time32("s"))),
        ("a > INTERVAL 1 DAY AND a = '36 hours' AND epoch(-a) = -129600", [timedelta(hours=36)]),
        ("abs(a - a * 2) = a AND DATE '2026-03-01' + a > '2026-03-02'", [timedelta(hours=36)]),
        ("a = 'x' AND upper(a) LIKE 'X'", pa.array(["x"]).dictionary_encode()),
        ("a = 'x'", pa.array(["x"], pa.string_view())),
        ("a = 'x' AND a::TEXT = 'x'", [b"x"]),
        (f"a = '{UUID(int=7)}'", pa.array([UUID(int=7).bytes], pa.uuid())),
        ("length(a) = 2 AND a IS NOT NULL", [[1, 2]]),
    ],
)
def test_true_of(text, column):
    assert run(text, a=column) == [True]
    assert parse(text).test(pa.table({"a": column}).slice(0, 0)).to_pylist() == []


def test_zones():
    naive = [datetime(2026, 2, 28, 18, 30)]
    assert run("a = b AND hour(a) = 18", "America/New_York", a=BERLIN, b=naive) == [True]
    assert run("a = '2026-02-28 18:30'", "America/New_York", a=BERLIN) == [True]
    assert run("a = b", a=BERLIN, b=BERLIN.cast(pa.timestamp("ns", "UTC"))) == [True]
    for text in ("a = b", "a - b", "coalesce(a, b)", "b < '2026-03-01T00:00:00Z'"):
        with pytest.raises(DataError, match="Set the dataset's `timezone`"):
            run(text, a=BERLIN, b=naive)


@pytest.mark.parametrize(
    "text",
    [
        "a",
        "a > 1 AND a = 'x' AND a < DATE '2026-01-01'",
        "a + 1 = -a",
        "NOT a",
        "a IN (1, 'x')",
        "a LIKE 'x' OR a || 'x' = lower(a)",
        "date_trunc('day', a) + INTERVAL 1 DAY > z",
        "greatest(a, a) = nullif(a, 1)",
        "CASE WHEN a THEN a END",
        "coalesce(a, a)::DATE > z::DATE",
    ],
)
def test_a_column_of_nulls_fits_anywhere(text):
    assert parse(text).test(pa.table({"a": pa.nulls(1), "z": BERLIN})).to_pylist() == [None]


@pytest.mark.parametrize("rows", [0, 1, 3])
def test_one_value_for_each_row(rows):
    table = pa.table({"a": pa.chunked_array([[9, 1], [], [2, 3]], pa.int64())}).slice(1, rows)
    assert parse("1 < 2").test(table).to_pylist() == [True] * rows
    assert parse("NULL").test(table).to_pylist() == [None] * rows
    assert parse("a * 2").evaluate(table).to_pylist() == [2, 4, 6][:rows]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("s > 1", "text (string) with int64"),
        ("s IN (1, 2)", "text (string) with int64"),
        ("FALSE AND k = s", "int64 with text (string)"),
        ("s + k > 1", "text (string) + int64"),
        ("CASE WHEN k > 0 THEN s ELSE k END", "text (string) with int64"),
        ("d > k", "date with int64"),
        ("k = 'x'", "'x' as a number"),
        ("k IN ('1', 'x')", "'x' as a number"),
        ("d = '03/01/2026'", "'03/01/2026' as DATE"),
        ("lower(k) = s", "lower needs text, not int64"),
        ("k + 1", "true or false, not int64"),
        ("K > 1", "Did you mean 'k'?"),
    ],
)
def test_type_errors_need_no_rows(text, words):
    table = pa.schema({"s": pa.string(), "k": pa.int64(), "d": pa.date32()}).empty_table()
    with pytest.raises(DataError) as caught:
        parse(text).test(table)
    assert words in str(caught.value)
    assert text in str(caught.value)


def test_a_type_error_says_why_a_column_is_text():
    field = text_field("k", value="N/A", file="a.csv", line=4, hint="Set null_values.")
    table = pa.schema([field]).empty_table()
    for attempt in (
        lambda: parse("k > 0").test(table),
        lambda: parse("abs(k) > 0").test(table),
        lambda: parse_aggregate("sum(k)").evaluate(table, np.array([]), 0),
    ):
        with pytest.raises(ValueInDataError, match=r"'N/A' in a\.csv, line 4\. Set null") as caught:
            attempt()
        assert "N/A" not in str(caught.value.without_value())


@pytest.mark.parametrize("text", ["s::INT", "s > DATE '2026-01-01'", "regexp_matches('a', s)"])
def test_values_in_messages_can_be_withheld(text):
    with pytest.raises(ValueInDataError, match="secret") as caught:
        run(text, s=[None, "secret("])
    assert "secret" not in str(caught.value.without_value())


def total(text, groups, count, **columns):
    return parse_aggregate(text).evaluate(pa.table(columns), np.array(groups), count).to_pylist()


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(-(10**38) + 1, 10**38 - 1)), min_size=1))
def test_sums_are_exact(rows):
    groups, values = zip(*rows, strict=True)
    expected = [sum(v for g, v in rows if g == i) if i in groups else None for i in range(3)]
    assert total("sum(v)", groups, 3, v=decimals(38, 0, *values)) == expected


def test_sums_never_wrap():
    assert total("sum(v)", [0] * 4, 1, v=[2**63 - 1] * 4) == [2**65 - 4]
    for rows in (2, 12):
        with pytest.raises(DataError, match="more than 76 digits"):
            total("sum(v)", [0] * rows, 1, v=decimals(76, 0, *["9" * 76] * rows))


def test_filters_and_empty_groups_cause_no_errors():
    assert total("sum(6 // v) FILTER (WHERE v <> 0)", [0, 0, 1], 2, v=[2, 0, 0]) == [3, None]
    assert total("6 // count(*)", [2, 2], 3, v=[1, 1]) == [None, None, 3]
    assert total("count(v) + coalesce(sum(v), 5)", [0], 1, v=pa.nulls(1)) == [5]


@pytest.mark.parametrize("parts", [(2026, 2, 29), (2026, 13, 1), (2026, 1, 0), (2**62, 1, 1)])
def test_a_day_that_does_not_exist_is_not_made(parts):
    table = pa.table({name: [part] for name, part in zip("ymd", parts, strict=True)})
    with pytest.raises(DataError, match="does not exist"):
        parse("make_date(y, m, d)").evaluate(table)
