from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cached_property, partial
from itertools import count, islice, takewhile
from typing import Any, Self

import pyarrow as pa
from pydantic import Field, model_validator

from dataspot import figures
from dataspot.datasets.source import Source
from dataspot.methods.check import Check, Measurement
from dataspot.methods.costs import scan_estimate
from dataspot.methods.facts import Fact, finding
from dataspot.methods.groups import count_groups, needs_scan
from dataspot.methods.scope import Side
from dataspot.methods.tally import Example
from dataspot.options import Names, Typed, period
from dataspot.requests import Steps, Want
from dataspot.rules.base import Column, Context, Rule
from dataspot.rules.literals import read_as
from dataspot.values.families import is_text
from dataspot.values.plain import plain

MAX_EXPECTED = 1_000_000
_MONTHS = re.compile(r"([1-9]\d*) *(mo(?:nths?)?|y(?:ears?)?)")
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])((0[1-9]|[12]\d|3[01])([01]\d|2[0-3])?)?")
"""Such as 20260301. Counting these as integers would expect a 32nd of March."""
_LAYOUTS = ["%Y-%m-%d", "%Y%m%d", "%Y-%m", "%Y%m", "%Y", "%Y%m%d%H", "%Y-%m-%d-%H"]
_LAYOUTS += [f"%Y-%m-%d{gap}{time}" for gap in " T" for time in ("%H", "%H:%M", "%H:%M:%S")]


class Partitions(Rule):
    """All expected partitions are present and not empty."""

    kind = "partitions"
    has_rate = False
    takes_nulls = False
    subject: Column
    values: Names | None = Field(None, description="The partitions expected.")
    from_: Typed | None = Field(None, alias="from", description="The first expected.")
    until: Typed | None = Field(None, description="The last expected, inclusive.")
    every: Typed | None = Field(
        None,
        description="The step, such as 1d, 6h, 1mo or a number. By default 1 or 1d, or 1h or 1mo if"
        " `from` ends in hours or months.",
    )

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        series = [self.from_, self.until, self.every]
        if any(series) if self.values else not all(series[:2]):
            raise ValueError("`partitions` needs either `values`, or `from` and `until`.")
        if not self._expected:
            raise ValueError("`from` is after `until`, so no partition is expected.")
        if len(self._expected) > MAX_EXPECTED:
            raise ValueError(
                f"more than {MAX_EXPECTED:,} partitions are expected. Narrow the range."
            )
        return self

    @cached_property
    def _expected(self) -> list[str]:
        if self.values:
            return list(dict.fromkeys(self.values))
        return list(islice(_series(str(self.from_), str(self.until), self.every), MAX_EXPECTED + 1))

    def scopes(self, dataset: str) -> list[Want]:
        return [Want(dataset, where=self.where, keep=self._expected_files)]

    def checks(self, context: Context) -> Steps[list[Check]]:
        side = yield from self.open(context, self.columns, keep=self._expected_files)
        scans = needs_scan(side, self.columns)
        reading = scan_estimate(side, self.columns) if scans else None
        return [Fact(side, partial(self._find, side, scans), reading)]

    def _as_values(self, field: pa.Field, timezone: str | None) -> list[Any]:
        if pa.types.is_null(field.type):
            return [None] * len(self._expected)
        return plain(read_as(self._expected, field, timezone))

    def _expected_files(self, source: Source, numbers: list[int]) -> list[int]:
        if self.subject not in source.partitions.names:
            return numbers
        expected = set(self._as_values(source.partitions.field(self.subject), source.timezone))
        values = plain(source.constants(numbers, self.columns).column(0))
        return [n for n, v in zip(numbers, values, strict=True) if v is not None and v in expected]

    def _find(self, side: Side, decoded: bool) -> Steps[Measurement]:
        groups = yield from count_groups(side, self.columns)
        counts = dict(zip(plain(groups.keys.table.column(0)), groups.counts.tolist(), strict=True))
        counts.pop(None, None)
        field = side.dataset.schema.field(self.subject)
        faults = [
            # The values are the config's own, not the data's.
            Example(
                None, note=f"{self.subject}={text} is {'empty' if value in counts else 'missing'}"
            )
            for text, value in zip(
                self._expected, self._as_values(field, side.scope.timezone), strict=True
            )
            if not counts.get(value)
        ]
        expected = figures.count(len(self._expected), "expected partition")
        remark = f"{expected} found"
        if faults:
            remark = f"{len(faults):,} of {expected} missing or empty; {faults[0].note}"
            remark += "" if is_text(field.type) or counts else f" (the column is {field.type})"
        return finding(remark, faults, decoded=decoded)


def _series(first: str, last: str, every: str | None) -> Iterator[str]:
    """The values from first to last, written as `first` is."""
    integers = all(re.fullmatch(r"-?\d+", text) for text in (first, last))
    dates = len(first) == len(last) and all(map(_COMPACT_DATE.fullmatch, (first, last)))
    if integers and (every.isdigit() if every else not dates):
        if not int(every or 1):
            raise ValueError("`every` must be at least 1.")
        width = len(first) if first.startswith("0") else 0
        return (str(n).zfill(width) for n in range(int(first), int(last) + 1, int(every or 1)))
    (start, layout), (end, _) = _moment("from", first), _moment("until", last)
    every = every or ("1h" if layout.endswith("%H") else "1d" if "%d" in layout else "1mo")
    if months := _MONTHS.fullmatch(every):
        if start.day > 28:
            raise ValueError(
                "with a step of months, `from` must be one of a month's first 28 days."
            )
        steps = count(start.month - 1, int(months[1]) * (12 if months[2][0] == "y" else 1))
        moments = (start.replace(year=start.year + n // 12, month=n % 12 + 1) for n in steps)
    else:
        step = period(every)
        if "%d" not in layout:
            raise ValueError(f"`every: {every}` is finer than {first}. A month is 1mo, a year 1y.")
        layout = "%Y-%m-%d %H:%M:%S" if step % timedelta(days=1) and "%H" not in layout else layout
        moments = (start + n * step for n in count())
    return (moment.strftime(layout) for moment in takewhile(end.__ge__, moments))


def _moment(key: str, text: str) -> tuple[datetime, str]:
    for layout in _LAYOUTS:
        try:
            moment = datetime.strptime(text, layout)
        except ValueError:
            continue
        if moment.strftime(layout) == text:
            return moment, layout
    raise ValueError(f"`{key}: {text}` is no date or integer. Write it like 2026-03-01.")
