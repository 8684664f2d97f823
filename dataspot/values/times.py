"""Dates, times and durations: as counts of nanoseconds, and as people write them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from dataspot.values.intervals import INTERVAL, microseconds
from dataspot.values.parsing import map_distinct, only_where

NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
DAY = 86_400 * 10**9

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    rf"(?P<month>{'|'.join(_MONTHS)}|january|february|march|april|june|july|august|sept"
    r"|september|october|november|december)\.?"
)
_WEEKDAY = r"(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?,? )?"
_YEAR, _DAY_OF_MONTH = r"(?P<year>\d{4})", r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_DATE_FORMS = (
    rf"{_YEAR}[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)",
    rf"{_YEAR}\.(?P<month>\d\d)\.(?P<day>\d\d)",  # 2026.3.1 could be a version number.
    rf"{_WEEKDAY}{_DAY_OF_MONTH}\.?[ /-]?{_MONTH},?[ /-]?{_YEAR}",
    rf"{_WEEKDAY}{_MONTH}[ /-]{_DAY_OF_MONTH},?[ /-]{_YEAR}",
    rf"{_YEAR}[ /-]{_MONTH}[ /-]{_DAY_OF_MONTH}",
)


def tick(type_: pa.DataType) -> int:
    """Nanoseconds in one step of a temporal type."""
    if pa.types.is_date(type_):
        return DAY if pa.types.is_date32(type_) else NANOSECONDS["ms"]
    return NANOSECONDS["us" if type_ == INTERVAL else type_.unit]


def ticks(column: pa.Array) -> pa.Array:
    """The stored integers of a temporal array. For intervals, their lengths."""
    if column.type == INTERVAL:
        return microseconds(column)
    return column.view(pa.int32() if column.type.bit_width == 32 else pa.int64()).cast(pa.int64())


def localize(column: pa.Array, zone: str) -> pa.Array:
    """Read dates or naive timestamps in a zone. A repeated hour is taken the first time."""
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("s"))
    return pc.assume_timezone(column, zone, ambiguous="earliest", nonexistent="latest")


def iso_dates(text: pa.Array, by_hand: bool = True) -> pa.Array:
    """With ISO 8601 in place of other dates that can be read in only one way.

    These are `2026/03/01` and `2026-3-1`. With `by_hand` they are also `2026.03.01`, and dates with
    the month's English name and a year of four digits. Any other text stays as it is.
    """
    others = pc.invert(pc.match_substring_regex(text, r"^\d{4}-\d\d-\d\d"))
    if not pc.any(others).as_py():
        return text
    forms = _DATE_FORMS if by_hand else _DATE_FORMS[:1]
    iso = map_distinct(only_where(others, text), partial(_iso_date, forms), text.type)
    return pc.coalesce(iso, text)


def _iso_date(forms: Sequence[str], text: str) -> str | None:
    for form in forms:
        found = re.fullmatch(rf"{form}(?:(?:T|,? )(?P<time>\d.*))?", text.strip(), re.I | re.ASCII)
        if found:
            month = found["month"]
            number = int(month) if month.isdigit() else _MONTHS.index(month[:3].lower()) + 1
            day = f"{found['year']}-{number:02}-{int(found['day']):02}"
            return f"{day} {_on_24_hours(found['time'])}" if found["time"] else day
    return None


def _on_24_hours(time: str) -> str:
    if found := re.fullmatch(r"(0?[1-9]|1[0-2])(:[\d:.]+) ?([ap])m", time, re.I):
        hour = int(found[1]) % 12 + (12 if found[3] in "pP" else 0)
        return f"{hour}{found[2]}"
    return time
