"""The partitions that a config expects: a list of values, or a series of integers or times."""

from __future__ import annotations

import re
from calendar import monthrange
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import compress, count, islice, pairwise

import numpy as np

from dataspot.options import period
from dataspot.records import record

MAX_EXPECTED = 1_000_000
_MONTHS = re.compile(r"([1-9]\d*) *(mo(?:nths?)?|y(?:ears?)?)")
_INTEGER = re.compile(r"-?\d+")
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])((0[1-9]|[12]\d|3[01])([01]\d|2[0-3])?)?")
"""Such as 20260301. Counting these as integers would expect a 32nd of March."""
_LAYOUTS = ["%Y-%m-%d", "%Y%m%d", "%Y-%m", "%Y%m", "%Y", "%Y%m%d%H", "%Y-%m-%d-%H"]
_LAYOUTS += [f"%Y-%m-%d{gap}{time}" for gap in " T" for time in ("%H", "%H:%M", "%H:%M:%S")]
_EPOCH, _SECOND = datetime(1970, 1, 1), timedelta(seconds=1)


@record(eq=False)
class Expected:
    labels: list[str]
    """As the config writes them."""
    spans: np.ndarray | None = None
    """If they are times: a row for each, with its start and stop on the clock, in seconds."""

    def keeping(self, mask: Sequence[bool] | np.ndarray) -> Expected:
        spans = None if self.spans is None else self.spans[np.asarray(mask, bool)]
        return Expected(list(compress(self.labels, mask)), spans)


def listed(values: Sequence[str], excepted: Sequence[str]) -> Expected:
    """Dates, or months, also stand for all the time within them."""
    left_out = set(excepted)
    labels = [value for value in dict.fromkeys(values) if value not in left_out]
    _check_count(labels)
    for shape in (r"\d{4}-\d\d-\d\d", r"\d{4}-\d\d"):
        if labels and all(re.fullmatch(shape, label) and _moment(label) for label in labels):
            return Expected(labels, _in_seconds(_span("values", label) for label in labels))
    return Expected(labels)


def series(first: str, last: str, every: str | None, excepted: Sequence[str]) -> Expected:
    """The values from first to last, written as `first` is."""
    integers = all(map(_INTEGER.fullmatch, (first, last)))
    dates = len(first) == len(last) and all(map(_COMPACT_DATE.fullmatch, (first, last)))
    if integers and (every.isdigit() if every else not dates):
        return _integers(first, last, int(every or 1), excepted)
    (start, layout), (end, _) = _required_moment("from", first), _required_moment("until", last)
    every = every or ("1h" if layout.endswith("%H") else "1d" if "%d" in layout else "1mo")
    if months := _MONTHS.fullmatch(every):
        step_months = int(months[1]) * (12 if months[2][0] == "y" else 1)
        moments = (_months_after(start, n) for n in count(0, step_months))
    else:
        step = period(every)
        if "%d" not in layout:
            raise ValueError(f"`every: {every}` is finer than {first}. A month is 1mo, a year 1y.")
        if step % _SECOND:
            raise ValueError("`every` must be a whole number of seconds.")
        if step % timedelta(days=1) and "%H" not in layout:
            layout = "%Y-%m-%d %H:%M:%S"
        moments = (start + n * step for n in count())
    spans = list(islice(_spans_until(end, moments), MAX_EXPECTED + 1))
    _check_count(spans, needs_one=True)
    seconds, kept = _in_seconds(spans), np.ones(len(spans), bool)
    left_out = _in_seconds(_span("except", text) for text in excepted)
    for first_out, next_in in np.searchsorted(seconds[:, 0], left_out):
        kept[first_out:next_in] = False
    return Expected([begin.strftime(layout) for begin, _ in spans], seconds).keeping(kept)


def _integers(first: str, last: str, step: int, excepted: Sequence[str]) -> Expected:
    if not step:
        raise ValueError("`every` must be at least 1.")
    for text in excepted:
        if not _INTEGER.fullmatch(text):
            raise ValueError(f"`except: {text}` is no integer, as `from` and `until` are.")
    numbers = range(int(first), int(last) + 1, step)[: MAX_EXPECTED + 1]
    _check_count(numbers, needs_one=True)
    width, left_out = len(first) if first.startswith("0") else 0, set(map(int, excepted))
    return Expected([str(n).zfill(width) for n in numbers if n not in left_out])


def _check_count(expected: Sequence[object], needs_one: bool = False) -> None:
    if needs_one and not expected:
        raise ValueError("`from` is after `until`, so no partition is expected.")
    if len(expected) > MAX_EXPECTED:
        raise ValueError(f"more than {MAX_EXPECTED:,} partitions are expected. Narrow the range.")


def _spans_until(end: datetime, moments: Iterator[datetime]) -> Iterator[tuple[datetime, datetime]]:
    try:
        for span in pairwise(moments):
            if span[0] <= end:
                yield span
            if span[1] > end:
                return
    except (OverflowError, ValueError):
        raise ValueError("the last partition would end after the year 9999.") from None


def _months_after(start: datetime, months: int) -> datetime:
    """From a month's last day (but not 28 February, which every month has), last days follow."""
    years, month = divmod(start.month - 1 + months, 12)
    last_day = monthrange(start.year + years, month + 1)[1]
    at_month_end = start.day > 28 and start.day == monthrange(start.year, start.month)[1]
    day = last_day if at_month_end else min(start.day, last_day)
    return start.replace(year=start.year + years, month=month + 1, day=day)


def _span(key: str, text: str) -> tuple[datetime, datetime]:
    """All of the year, month, day, hour, minute or second that the text names."""
    start, layout = _required_moment(key, text)
    unit = layout[-1]
    try:
        if unit in "Ym":
            return start, _months_after(start, 12 if unit == "Y" else 1)
        return start, start + _SECOND * {"d": 86_400, "H": 3600, "M": 60, "S": 1}[unit]
    except (OverflowError, ValueError):  # 9999-12-31 is a common stand-in for "never".
        return start, datetime.max


def _in_seconds(spans: Iterable[tuple[datetime, datetime]]) -> np.ndarray:
    seconds = [(moment - _EPOCH) // _SECOND for span in spans for moment in span]
    return np.array(seconds, np.int64).reshape(-1, 2)


def _required_moment(key: str, text: str) -> tuple[datetime, str]:
    if found := _moment(text):
        return found
    raise ValueError(f"`{key}: {text}` is no date or integer. Write it like 2026-03-01.")


def _moment(text: str) -> tuple[datetime, str] | None:
    """The time, and the layout in which it is written."""
    for layout in _LAYOUTS:
        try:
            moment = datetime.strptime(text, layout)
        except ValueError:
            continue
        if moment.strftime(layout) == text:
            return moment, layout
    return None
