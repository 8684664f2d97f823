from __future__ import annotations

import re
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Annotated

from pydantic import BeforeValidator, Field, WithJsonSchema

from dataspot import figures
from dataspot.errors import DataError
from dataspot.methods.check import Check, Measurement
from dataspot.methods.costs import scan_estimate
from dataspot.methods.facts import Fact, finding
from dataspot.methods.groups import needs_scan
from dataspot.methods.measured_value import MeasuredValue
from dataspot.methods.scope import Side
from dataspot.options import Period, period
from dataspot.requests import Scan, Steps
from dataspot.rules.base import Column, Columns, Context, Rule
from dataspot.rules.freshness_groups import find_by_group
from dataspot.rules.newest import (
    GroupSearch,
    Newest,
    Search,
    TimedRow,
    has_statistics,
    merge_newest,
)
from dataspot.rules.own_options import built_in
from dataspot.values.families import family, is_text
from dataspot.values.meanings import require_comparable


def _period_or_zero(value: object) -> timedelta:
    return timedelta(0) if re.fullmatch(r"0 *[smhdw]?", str(value)) else period(value)


_Leeway = Annotated[
    timedelta, BeforeValidator(_period_or_zero), WithJsonSchema({"type": ["string", "integer"]})
]


class Freshness(Rule):
    """The newest value is recent enough at `--as-of`. Values far in the future do not count."""

    kind = "freshness"
    has_rate = False
    takes_nulls = False
    subject: Column
    max_age: Period = Field(description="Such as 90m, 24h or 7d.")
    max_ahead: _Leeway = Field(
        timedelta(days=2),
        description="Values more than this far past --as-of are ignored. By default 2d.",
    )
    per: Columns | None = Field(None, description="Each such group must be fresh on its own.")

    def checks(self, context: Context) -> Steps[list[Check]]:
        side = yield from self.open(context, self.columns, per=built_in(self, "per") or ())
        side = side.with_nulls(self.columns, "skip")
        field = side.dataset.schema.field(self.subject)
        require_comparable(field)
        if family(field.type) not in ("instant", "null") and not is_text(field.type):
            raise DataError(
                f"`freshness` needs dates or timestamps, but column {field.name!r} is {field.type}",
                hint="For text files and partition folders, declare the type under `types`.",
            )
        find = partial(self._find, side, context.as_of)
        scans = needs_scan(side, side.scope.reading(self.columns))
        return [Fact(side, find, scan_estimate(side, self.columns) if scans else None)]

    def _find(self, side: Side, as_of: datetime) -> Steps[Measurement]:
        """One fresh row proves a pass, so statistics may point to it. A fail takes a scan."""
        dataset, field = side.dataset, side.dataset.schema.field(self.subject)
        now = _nanoseconds(as_of - datetime.fromtimestamp(0, UTC))
        search = Search(side.scope, field, now + _nanoseconds(self.max_ahead))
        if per := side.scope.per:
            by_group = GroupSearch(search, per, now, _nanoseconds(self.max_age))
            return (yield from find_by_group(side, by_group, partial(self._finding, side)))
        seen = yield from search.where_likely(side)
        scans = seen.newest is None or now - seen.newest.instant > _nanoseconds(self.max_age)
        if scans:
            seen = yield from Scan(
                dataset, side.scope.reading(self.columns), search.among, merge_newest
            )
        return self._finding(side, seen, now, scans)

    def _finding(self, side: Side, seen: Newest, now: int, scanned: bool) -> Measurement:
        decoded = needs_scan(side, side.scope.reading(self.columns))
        ignored = ignored_plainly = ""
        if seen.furthest:
            ignored_plainly = (
                f"; ignored {'' if scanned else 'at least '}{figures.count(seen.ignored, 'value')} "
                f"more than {_span(self.max_ahead.total_seconds())} in the future (`max_ahead`)"
            )
            ignored = f"{ignored_plainly}, up to {self._shown(seen.furthest)}"
        if seen.newest is None:
            return finding(
                f"no value in scope{ignored}",
                [seen.furthest.example] if seen.furthest else False,
                decoded=decoded,
                empty=not seen.furthest,
                without_values=f"no value in scope{ignored_plainly}",
            )
        age, limit = (now - seen.newest.instant) / 1e9, self.max_age.total_seconds()
        stale = now - seen.newest.instant > _nanoseconds(self.max_age)
        verdict = f"{'over' if stale else 'within'} the limit of {_span(limit)}"
        if seen.newest.is_naive and not side.scope.timezone:
            verdict += "; the values have no zone, so UTC is assumed"
        when = f"{_span(age)} old" if age >= 0 else f"{_span(-age)} in the future"
        # A filter or an ignored value may hide a newer row in a block that was not read.
        is_newest = scanned or (has_statistics(side) and not (side.scope.filters or seen.ignored))
        among = "" if scanned or has_statistics(side) else " among the last rows"
        value = MeasuredValue(
            of="seconds of age",
            lower=age if is_newest else None,
            upper=age,
            max=limit,
            quotes_data=True,
        )
        return finding(
            f"the newest value{among}, {self._shown(seen.newest)}, is {when}, {verdict}{ignored}",
            [seen.newest.example] if stale else [],
            decoded=decoded,
            without_values=f"the newest value's age is {verdict}{ignored_plainly}",
            value=value,
        )

    def _shown(self, row: TimedRow) -> str:
        return re.sub(r"\.0+(?!\d)", "", str((row.example.values or {})[self.subject]))


def _nanoseconds(length: timedelta) -> int:
    return length // timedelta(microseconds=1) * 1000


def _span(seconds: float) -> str:
    for unit, size, least in (("d", 86_400, 3), ("h", 3600, 1), ("min", 60, 1)):
        if seconds >= size * least:
            return f"{round(seconds / size, 1):,.12g} {unit}"
    return f"{seconds:g} s"
