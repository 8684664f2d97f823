"""Intervals of months, days and a time. They compare by length, where a month is 30 days."""

from __future__ import annotations

import re
from decimal import Decimal

import numpy as np
import pyarrow as pa

from dataspot.errors import DataError
from dataspot.values.arrays import byte_rows, from_rows

INTERVAL = pa.month_day_nano_interval()
PARTS = np.dtype([("months", "<i4"), ("days", "<i4"), ("nanoseconds", "<i8")])

_DAYS_IN_MONTH = 30
_DAY_MICROSECONDS = 86_400 * 10**6
_MAX_DAYS = 100_000_000
_DAY = 86_400 * 10**9
_UNITS = {
    "ns nanosecond": 1,
    "us microsecond": 10**3,
    "ms millisecond": 10**6,
    "s sec second": 10**9,
    "m min minute": 60 * 10**9,
    "h hour": 3600 * 10**9,
    "d day": _DAY,
    "w week": 7 * _DAY,
    "mo mon month": _DAYS_IN_MONTH * _DAY,
    "y year": 12 * _DAYS_IN_MONTH * _DAY,
}
_NANOSECONDS = {name: size for names, size in _UNITS.items() for name in names.split()}
_NUMBER = r"\d{1,19}(?:\.\d{1,9})?"
_TERM = re.compile(rf"[ ,]*([+-]?)(?:(\d{{1,9}}):(\d\d):({_NUMBER})|({_NUMBER}) *([a-z]+))")


def microseconds(intervals: pa.Array) -> pa.Array:
    """Each interval's length. Nanoseconds would overflow at 292 years."""
    parts = byte_rows(intervals).view(PARTS)[:, 0].copy()
    parts[intervals.is_null().to_numpy(zero_copy_only=False)] = 0
    days = parts["months"].astype(np.int64) * _DAYS_IN_MONTH + parts["days"]
    rest, too_fine = np.divmod(parts["nanoseconds"], 1000)
    if too_fine.any() or (np.abs(days) > _MAX_DAYS).any():
        raise DataError(
            f"an interval is finer than a microsecond or longer than {_MAX_DAYS:,} days, "
            "so it cannot be compared",
            hint="Write the column as a duration.",
        )
    return from_rows(days * _DAY_MICROSECONDS + rest, pa.int64(), intervals)


def parse_length(text: str) -> int | None:
    """The nanoseconds in text such as `90s`, `1 month 2 days` or `3 days 04:00:00`."""
    text, total, at = text.strip().lower(), Decimal(0), 0
    while at < len(text):
        if not (term := _TERM.match(text, at)):
            return None
        sign, hours, minutes, seconds, count, unit = term.groups()
        if unit is None:
            size = (int(hours) * 3600 + int(minutes) * 60 + Decimal(seconds)) * 10**9
        elif step := _NANOSECONDS.get(unit) or _NANOSECONDS.get(unit.removesuffix("s")):
            size = Decimal(count) * step
        else:
            return None
        total += -size if sign == "-" else size
        at = term.end()
    return int(total) if text and total == int(total) else None


def of_length(nanoseconds: int | None) -> pa.MonthDayNano | None:
    """None if no interval that can be compared has this length."""
    if nanoseconds is None or nanoseconds % 1000 or abs(nanoseconds) > _MAX_DAYS * _DAY:
        return None
    return pa.MonthDayNano([0, *divmod(nanoseconds, _DAY)])


def in_words(interval: pa.MonthDayNano) -> str:
    seconds = Decimal(interval.nanoseconds) / 10**9
    counts = {"month": interval.months, "day": interval.days, "second": seconds}
    terms = [
        f"{Decimal(count):f} {unit if abs(count) == 1 else unit + 's'}"
        for unit, count in counts.items()
        if count
    ]
    return " ".join(terms) or "0 seconds"
