from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Annotated, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BeforeValidator, Field, WithJsonSchema

from dataspot import figures
from dataspot.datasets.reading import UnitReader, spans_of
from dataspot.datasets.rows import Rows
from dataspot.errors import DataError, ValueInDataError
from dataspot.methods.check import Check, Measurement
from dataspot.methods.costs import scan_estimate
from dataspot.methods.facts import Fact, finding
from dataspot.methods.groups import needs_scan
from dataspot.methods.measured_value import MeasuredValue
from dataspot.methods.scope import Scope, Side
from dataspot.methods.tally import Example, examples_of
from dataspot.options import Period, period
from dataspot.requests import Scan, Steps, Visit
from dataspot.rules.base import Column, Context, Rule
from dataspot.rules.literals import refuse_inferred_text
from dataspot.values.arrays import as_mask, whole
from dataspot.values.families import family, is_text, zone_of
from dataspot.values.meanings import require_comparable
from dataspot.values.parsing import parse_moments
from dataspot.values.times import localize, tick, ticks


def _period_or_zero(value: object) -> timedelta:
    return timedelta(0) if re.fullmatch(r"0 *[smhdw]?", str(value)) else period(value)


_Leeway = Annotated[
    timedelta, BeforeValidator(_period_or_zero), WithJsonSchema({"type": ["string", "integer"]})
]


class _Row(NamedTuple):
    instant: int
    """In nanoseconds since 1970."""
    example: Example
    is_naive: bool


class _Seen(NamedTuple):
    newest: _Row | None = None
    """Of the values that are not too far ahead."""
    ignored: int = 0
    furthest: _Row | None = None
    """Of those that are."""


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

    def checks(self, context: Context) -> Steps[list[Check]]:
        side = (yield from self.open(context, self.columns)).with_nulls(self.columns, "skip")
        field = side.dataset.schema.field(self.subject)
        require_comparable(field)
        if family(field.type) not in ("instant", "null") and not is_text(field.type):
            raise DataError(
                f"`freshness` needs dates or timestamps, but column {field.name!r} is {field.type}",
                hint="For text files and partition folders, declare the type under `types`.",
            )
        find = partial(self._find, side, context.as_of)
        scans = needs_scan(side, self.columns)
        return [Fact(side, find, scan_estimate(side, self.columns) if scans else None)]

    def _find(self, side: Side, as_of: datetime) -> Steps[Measurement]:
        """One fresh row proves a pass, so statistics may point to it. A fail takes a scan."""
        dataset, field = side.dataset, side.dataset.schema.field(self.subject)
        now = _nanoseconds(as_of - datetime.fromtimestamp(0, UTC))
        search = _Search(side.scope, field, now + _nanoseconds(self.max_ahead))
        seen = _Seen()
        if dataset.seekable and not is_text(field.type):
            units = search.promising(dataset.claims(self.subject).highs)
            answers = yield from Visit(dataset, dict.fromkeys(units, search.in_best_blocks))
            seen = _merged(list(answers.values()))
        scans = seen.newest is None or now - seen.newest.instant > _nanoseconds(self.max_age)
        if scans:
            seen = yield from Scan(dataset, side.scope.reading(self.columns), search.among, _merged)
        return self._finding(side, seen, now, scans)

    def _finding(self, side: Side, seen: _Seen, now: int, scanned: bool) -> Measurement:
        decoded = needs_scan(side, self.columns)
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
        is_newest = scanned or not (side.scope.filters or seen.ignored)
        value = MeasuredValue(
            of="seconds of age",
            lower=age if is_newest else None,
            upper=age,
            max=limit,
            quotes_data=True,
        )
        return finding(
            f"the newest value, {self._shown(seen.newest)}, is {when}, {verdict}{ignored}",
            [seen.newest.example] if stale else [],
            decoded=decoded,
            without_values=f"the newest value's age is {verdict}{ignored_plainly}",
            value=value,
        )

    def _shown(self, row: _Row) -> str:
        return re.sub(r"\.0+(?!\d)", "", str((row.example.values or {})[self.subject]))


@dataclass(frozen=True)
class _Search:
    """The part that runs on workers."""

    scope: Scope
    field: pa.Field
    horizon: int
    """The latest instant that counts."""

    def promising(self, highs: Sequence[Any]) -> list[int]:
        """The run with the greatest maximum, and the best whose maximum is within the horizon."""
        claimed = [(high, number) for number, high in enumerate(highs) if high is not None]
        within = [claim for claim in claimed if claim[0] <= self.horizon]
        return sorted({max(claims)[1] for claims in (claimed, within) if claims})

    def in_best_blocks(self, reader: UnitReader) -> _Seen:
        name = self.field.name
        blocks = self.promising(reader.block_claims(name).highs) or [0]
        spans = spans_of(reader.block_starts(name), blocks)
        return self.among(reader.read(self.scope.reading([name]), spans))

    def among(self, rows: Rows) -> _Seen:
        live = self.scope.live(rows)
        if not len(live):
            return _Seen()
        times, naive = self._times(whole(live.table[self.field.name]))
        step, present = tick(times.type), as_mask(times.is_valid())
        counts = ticks(times).fill_null(0).to_numpy()
        ahead = present & (counts > self.horizon // step)

        def latest(mask: np.ndarray) -> _Row | None:
            if not mask.any():
                return None
            row = int(np.where(mask, counts, np.iinfo(np.int64).min).argmax())
            (example,) = examples_of(live, np.array([row]), [self.field.name])
            return _Row(int(counts[row]) * step, example, bool(naive[row]))

        return _Seen(latest(present & ~ahead), int(ahead.sum()), latest(ahead))

    def _times(self, values: pa.Array) -> tuple[pa.Array, np.ndarray]:
        """The values as instants, and a mask of those that had no zone."""
        zone = self.scope.timezone
        if not is_text(values.type):
            naive = not zone_of(values.type)
            return localize(values, zone) if naive and zone else values, np.full(len(values), naive)
        clock, instants = parse_moments(values)
        blank = pc.equal(pc.utf8_trim_whitespace(values), "")
        if len(unreadable := values.filter(pc.and_not(clock.is_null(), blank))):
            refuse_inferred_text(self.field, "freshness")
            cause = f"`freshness` needs times, but column {self.field.name!r} holds other text"
            raise ValueInDataError(
                f"{cause}: {unreadable[0].as_py()[:80]!r}",
                hint="Write times like 2026-03-01T12:00:00Z, or leave such rows out with `where`.",
                redacted=cause,
            )
        local = localize(clock, zone or "UTC").cast(instants.type)
        return pc.coalesce(instants, local), as_mask(instants.is_null())


def _merged(states: list[_Seen]) -> _Seen:
    def latest(rows: list[_Row | None]) -> _Row | None:
        return max(filter(None, rows), key=lambda row: row.instant, default=None)

    return _Seen(
        latest([state.newest for state in states]),
        sum(state.ignored for state in states),
        latest([state.furthest for state in states]),
    )


def _nanoseconds(length: timedelta) -> int:
    return length // timedelta(microseconds=1) * 1000


def _span(seconds: float) -> str:
    for unit, size, least in (("d", 86_400, 3), ("h", 3600, 1), ("min", 60, 1)):
        if seconds >= size * least:
            return f"{round(seconds / size, 1):,.12g} {unit}"
    return f"{seconds:g} s"
