from datetime import UTC, datetime

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dataspot.formats.text.jsonl import JsonLinesFormat
from dataspot.rules.parses import unparsable
from dataspot.sql.casts import cast
from dataspot.values.parsing import parse_moments, parse_text
from dataspot.values.times import iso_dates


def try_cast(texts, name="TIMESTAMP"):
    return cast(pa.array(texts, pa.large_string()), name, (), True, None).to_pylist()


iso_like = st.tuples(
    st.sampled_from(["2026-03-01", "2024-02-29", "2026-02-29", "0000-01-01", " 1969-12-31"]),
    st.sampled_from(["", "T", " ", "t"]),
    st.sampled_from(["", "10", "9:05", "24:00", "10:5", "23:59:59", "10:00:60", "01:02:03,25"]),
    st.sampled_from(["", "Z", " UTC", "+01", "-05:30", "+24:00", " "]),
).map("".join)


@given(st.lists(iso_like, max_size=4))
def test_parses_and_try_cast_accept_the_same_iso_text(texts):
    refused = unparsable(JsonLinesFormat(), pa.array(texts, pa.string()), pa.timestamp("us"))
    assert [value is None for value in try_cast(texts)] == refused.to_pylist()
    instants = parse_text(pa.array(texts, pa.string()), pa.timestamp("us", "UTC"))
    assert try_cast(texts, "TIMESTAMPTZ") == instants.to_pylist()


def test_an_hour_alone_is_a_time():
    assert try_cast(["2026-03-01T10", "1 Mar 2026"]) == [datetime(2026, 3, 1, 10), None]


def test_the_clock_and_the_instant_are_cut_to_microseconds():
    clock, instant = parse_moments(pa.array(["2026-03-01 10:00:00.1234569+02", "2026-03-01", "x"]))
    assert clock.to_pylist() == [datetime(2026, 3, 1, 10, 0, 0, 123456), datetime(2026, 3, 1), None]
    assert instant.to_pylist() == [datetime(2026, 3, 1, 8, 0, 0, 123456, UTC), None, None]


@pytest.mark.parametrize(
    ("text", "iso"),
    [
        *((text, "2026-03-01") for text in ("2026/03/01", "2026-3-1", "2026.03.01", "2026-Mar-01")),
        *((text, "2026-03-01") for text in ("1 Mar 2026", "01-MAR-2026", "01MAR2026")),
        *((text, "2026-03-01") for text in ("March 1st, 2026", "Sunday, 1 March 2026")),
        ("2026/3/1 9:05", "2026-03-01 9:05"),
        ("Sept. 2, 2026 12:05 AM", "2026-09-02 0:05"),
        ("Sun, 01 Mar 2026 10:00:00 +0100", "2026-03-01 10:00:00 +0100"),
        *((text, text) for text in ("03/04/2026", "31/01/2026", "01-Mar-26", "26/03/01")),
        *((text, text) for text in ("2026.3.1", "Mar 2026", "1 Market 2026", "٢٠٢٦/3/1")),
    ],
)
def test_only_dates_with_one_reading_become_iso(text, iso):
    assert iso_dates(pa.array([text, None])).to_pylist() == [iso, None]
