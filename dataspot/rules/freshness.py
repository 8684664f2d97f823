from __future__ import annotations

import re
from datetime import UTC, datetime, timedelta
from functools import partial

import numpy as np
from pydantic import Field

from dataspot.datasets.reading import UnitReader, spans_of
from dataspot.datasets.rows import Rows
from dataspot.errors import DataError
from dataspot.methods.check import Check, Measurement
from dataspot.methods.costs import scan_estimate
from dataspot.methods.facts import Fact, finding
from dataspot.methods.groups import needs_scan
from dataspot.methods.scope import Scope, Side
from dataspot.methods.tally import Example, examples_of
from dataspot.options import Period
from dataspot.requests import Scan, Steps, Visit
from dataspot.rules.base import Column, Context, Rule
from dataspot.rules.literals import refuse_inferred_text
from dataspot.values.arrays import whole
from dataspot.values.families import family, zone_of
from dataspot.values.plain import plain
from dataspot.values.times import localize, ticks

_Newest = list[tuple[int, Example]]
"""At most one row, with its instant in nanoseconds."""


class Freshness(Rule):
    """The newest value is recent enough at `--as-of`."""

    kind = "freshness"
    has_rate = False
    takes_nulls = False
    subject: Column
    max_age: Period = Field(description="Such as 90m, 24h or 7d.")

    def checks(self, context: Context) -> Steps[list[Check]]:
        side = (yield from self.open(context, self.columns)).with_nulls(self.columns, "skip")
        field = side.dataset.schema.field(self.subject)
        refuse_inferred_text(field, self.kind)
        if family(field.type) not in ("instant", "null"):
            raise DataError(
                f"`freshness` needs dates or timestamps, but column {field.name!r} is {field.type}",
                hint="For text files and partition folders, declare the type under `types`.",
            )
        find = partial(self._find, side, context.as_of)
        scans = needs_scan(side, self.columns)
        return [Fact(side, find, scan_estimate(side, self.columns) if scans else None)]

    def _find(self, side: Side, as_of: datetime) -> Steps[Measurement]:
        """A fresh row proves a pass, so statistics may point to one. A fail takes a scan."""
        dataset, scope, column = side.dataset, side.scope, self.subject
        now = (as_of - datetime.fromtimestamp(0, UTC)) // timedelta(microseconds=1) * 1000
        oldest = now - self.max_age // timedelta(microseconds=1) * 1000
        newest: _Newest = []
        decoded = needs_scan(side, self.columns)
        highs = dataset.claims(column).highs if dataset.seekable else []
        if claimed := [(high, unit) for unit, high in enumerate(highs) if high is not None]:
            unit = max(claimed)[1]
            newest = (yield Visit(dataset, {unit: partial(_newest_claimed, scope, column)}))[unit]
        if not newest or newest[0][0] < oldest:
            step = partial(_newest, scope, column)
            newest = yield Scan(dataset, scope.reading([column]), step, _latest)
        if not newest:
            return finding("no value in scope", False, decoded=decoded, empty=True)
        ((instant, example),) = newest
        stale, limit = instant < oldest, _span(self.max_age.total_seconds())
        verdict = f"{'over' if stale else 'within'} the limit of {limit}"
        if not (zone_of(dataset.schema.field(column).type) or scope.timezone):
            verdict += "; the values have no zone, so UTC is assumed"
        age = _span(abs(now - instant) / 1e9) + (" old" if instant <= now else " in the future")
        value = re.sub(r"\.0+(?!\d)", "", (example.values or {})[column])
        return finding(
            f"the newest value, {value}, is {age}, {verdict}",
            [example] * stale,
            decoded=decoded,
            without_values=f"the newest value's age is {verdict}",
        )


def _newest(scope: Scope, column: str, rows: Rows) -> _Newest:
    live = scope.live(rows)
    if not len(live):
        return []
    values = whole(live.table[column])
    row = np.array([ticks(values).to_numpy().argmax()])
    value = values.take(row)
    if scope.timezone and not zone_of(value.type):
        value = localize(value, scope.timezone)
    return [(plain(value)[0], examples_of(live, row, [column])[0])]


def _newest_claimed(scope: Scope, column: str, reader: UnitReader) -> _Newest:
    highs = reader.block_claims(column).highs
    block = max(range(len(highs)), key=lambda block: (highs[block], block))
    spans = spans_of(reader.block_starts(column), [block])
    return _newest(scope, column, reader.read(scope.reading([column]), spans))


def _latest(states: list[_Newest]) -> _Newest:
    return sorted((pair for state in states for pair in state), key=lambda pair: -pair[0])[:1]


def _span(seconds: float) -> str:
    for unit, size, least in (("d", 86_400, 3), ("h", 3600, 1), ("min", 60, 1)):
        if seconds >= size * least:
            return f"{round(seconds / size, 1):,.12g} {unit}"
    return f"{seconds:g} s"
