import math
import re
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dataspot.values.parsing import parse_text
from dataspot.values.type_names import check_type_name, parse_type, type_matches


def parsed(texts, name):
    result = parse_text(pa.array(texts, pa.string()), parse_type(name))
    assert result.type == parse_type(name)
    return result.to_pylist()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("VARCHAR", pa.string()),
        (" BigInt ", pa.int64()),
        ("float", pa.float64()),
        ("date32[day]", pa.date32()),
        ("time32[ms]", pa.time32("ms")),
        ("Timestamp[MS]", pa.timestamp("ms")),
        ("timestamp[us, utc]", pa.timestamp("us", "UTC")),
        ("timestamp[ns, tz=Europe/Paris]", pa.timestamp("ns", "Europe/Paris")),
        ("DECIMAL(12, 2)", pa.decimal128(12, 2)),
        ("decimal(50)", pa.decimal256(50, 0)),
        ("duration[s]", pa.duration("s")),
    ],
)
def test_type_names(name, expected):
    assert parse_type(name) == expected
    assert type_matches(name, expected)


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("strng", "Did you mean 'string'"),
        ("money", "Known types"),
        ("decimal(0,0)", "1 to 76"),
        ("decimal(2,3)", "1 to 76"),
        ("timestamp[us, Mars/Base]", "unknown time zone"),
    ],
)
def test_unknown_names_get_a_hint(name, hint):
    for function in (parse_type, check_type_name):
        with pytest.raises(ValueError, match=hint):
            function(name)


@pytest.mark.parametrize(
    ("name", "fits", "other"),
    [
        ("string", pa.dictionary(pa.int8(), pa.large_string()), pa.binary()),
        ("int", pa.int32(), pa.float64()),
        ("int64", pa.int64(), pa.int32()),
        ("timestamp", pa.timestamp("ns", "UTC"), pa.date32()),
        ("timestamp[ms]", pa.timestamp("ms"), pa.timestamp("ms", "UTC")),
        ("decimal", pa.decimal256(50, 2), pa.float64()),
        ("decimal(9,2)", pa.decimal32(9, 2), pa.decimal128(9, 3)),
        ("list", pa.large_list(pa.int8()), pa.map_(pa.string(), pa.int8())),
        ("list<int64>", pa.list_(pa.field("element", pa.int64())), pa.list_(pa.int32())),
        ("struct<a: int8>", pa.struct({"a": pa.int8()}), pa.struct({"A": pa.int8()})),
    ],
)
def test_type_matches(name, fits, other):
    check_type_name(name)
    assert type_matches(name, fits)
    assert not type_matches(name, other)


@pytest.mark.parametrize(
    ("name", "cases"),
    [
        ("int8", {"127": 127, "128": None, "+5": 5, " 007 ": 7, "0x10": None, "1.0": None}),
        ("uint64", {str(2**64 - 1): 2**64 - 1, str(2**64): None, "-1": None, "0" * 90: 0}),
        ("float64", {"1e999": None, "-inf": -math.inf, "+.5": 0.5, "nan(1)": None, "1,5": None}),
        ("float32", {"1e39": None, "2.5": 2.5}),
        ("float16", {"1e9": None, "2.5": 2.5}),
        ("bool", {"TRUE": True, "no": False, "2": None}),
        (
            "decimal(4,2)",
            {"1.500": Decimal("1.5"), "1.505": None, "100": None, "1e1": 10, ".": None},
        ),
        ("decimal(2,2)", {"0.25": Decimal("0.25"), "1e99999999999999999999": None, "0E-8": 0}),
        ("date", {"2024-02-29": date(2024, 2, 29), "2026-02-30": None, "0000-01-01": None}),
        ("time", {"9:30": time(9, 30), "24:00": None, "01:02:03.5": time(1, 2, 3, 500000)}),
        ("time[s]", {"09:30:01": time(9, 30, 1), "9": None}),
        (
            "timestamp[ms]",
            {
                "2026-03-01": datetime(2026, 3, 1),
                "1969-03-01T01:02:03.250000": datetime(1969, 3, 1, 1, 2, 3, 250000),
                "2026-03-01 01:02:03.0001": None,
                "2026-03-01 01:02:03Z": None,
                "0000-03-01 01:02:03": None,
            },
        ),
        ("timestamp[ns]", {"9999-01-01": None, "2026-03-01 10:00": datetime(2026, 3, 1, 10)}),
        (
            "timestamp[s, Europe/Paris]",
            {
                "2026-07-01 12:00": datetime(2026, 7, 1, 10, tzinfo=UTC),
                "2026-07-01 12:00:00 -03:30": datetime(2026, 7, 1, 15, 30, tzinfo=UTC),
                "2026-07-01 12:00:00 UTC": datetime(2026, 7, 1, 12, tzinfo=UTC),
                "2026-03-29 02:30": None,
            },
        ),
        ("timestamp[s, +02:00]", {"2026-07-01 12:00": datetime(2026, 7, 1, 10, tzinfo=UTC)}),
        (
            "duration[s]",
            {"1.5h": timedelta(minutes=90), "-25:00:00": timedelta(hours=-25), "5ms": None},
        ),
        ("binary", {" a": b" a"}),
    ],
)
def test_values_read_the_same_alone_and_among_bad_ones(name, cases):
    assert parsed([*cases, None], name) == [*cases.values(), None]
    for text, value in cases.items():
        assert parsed([text], name) == [value]


@pytest.mark.parametrize("name", ["int64", "double", "date", "timestamptz", "time", "decimal(5,1)"])
def test_any_text_array_will_do(name):
    type = parse_type(name)
    for source in (pa.large_string(), pa.string_view(), pa.dictionary(pa.int8(), pa.string())):
        assert parse_text(pa.array(["x", "", None], source)[1:], type) == pa.nulls(2, type)
    assert parsed([], name) == []


numerals = st.text("0123456789+-.ex", max_size=6) | st.integers(-(2**65), 2**65).map(str)


@given(st.lists(numerals, max_size=8), st.sampled_from([8, 16, 64]))
def test_integers_agree_with_python(texts, bits):
    def expected(text):
        fits = re.fullmatch(r"[+-]?\d+", text) and -(2 ** (bits - 1)) <= int(text) < 2 ** (bits - 1)
        return int(text) if fits else None

    assert parsed(texts, f"int{bits}") == [expected(text) for text in texts]


@given(st.lists(numerals, max_size=8))
def test_floats_and_decimals_agree_with_python(texts):
    def number(text):
        try:
            return float(text) if math.isfinite(float(text)) else None
        except ValueError:
            return None

    def decimal(text):
        fits = number(text) is not None and (Fraction(text) * 10).denominator == 1
        return Decimal(text) if fits and abs(Fraction(text)) < 1000 else None

    assert parsed(texts, "float64") == [number(text) for text in texts]
    assert parsed(texts, "decimal(4,1)") == [decimal(text) for text in texts]


def test_the_calendar_agrees_with_python():
    def expected(text):
        try:
            return date.fromisoformat(text)
        except ValueError:
            return None

    years = (0, 4, 1900, 1996, 2000, 2023, 2024, 2100, 2400)
    texts = [f"{y:04}-{m:02}-{d:02}" for y in years for m in range(14) for d in range(33)]
    assert parsed(texts, "date") == [expected(text) for text in texts]


@given(st.lists(st.datetimes(datetime(2, 1, 1), datetime(9998, 1, 1)), max_size=5), st.booleans())
def test_timestamps_agree_with_python(moments, spoiled):
    texts = [f"{moment.isoformat()}-09:30" for moment in moments]
    expected = [datetime.fromisoformat(text) for text in texts]
    assert parsed(texts + ["x"] * spoiled, "timestamptz") == expected + [None] * spoiled
