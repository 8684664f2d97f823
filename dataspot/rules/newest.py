"""Finds the newest value of a column, for `freshness`: in all rows, or in each group."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataspot.datasets.reading import UnitReader, spans_of
from dataspot.datasets.rows import Rows
from dataspot.errors import ValueInDataError
from dataspot.methods.group_counts import numbered
from dataspot.methods.scope import Scope, Side, fetch
from dataspot.methods.tally import Example, examples_of
from dataspot.records import record
from dataspot.requests import Steps, Visit, chained
from dataspot.rules.literals import refuse_inferred_text
from dataspot.values.arrays import as_mask, whole
from dataspot.values.families import is_text, zone_of
from dataspot.values.parsing import parse_moments
from dataspot.values.times import localize, tick, ticks

_LAST_ROWS = 1000


class TimedRow(NamedTuple):
    instant: int
    """In nanoseconds since 1970."""
    example: Example
    is_naive: bool


class Newest(NamedTuple):
    newest: TimedRow | None = None
    """Of the values that are not too far ahead."""
    ignored: int = 0
    furthest: TimedRow | None = None
    """Of those that are."""


def has_statistics(side: Side) -> bool:
    return side.dataset.seekable and side.dataset.table is None


@record
class Search:
    """All but `where_likely` runs on workers."""

    scope: Scope
    field: pa.Field
    horizon: int
    """The latest instant that counts."""

    def where_likely(self, side: Side) -> Steps[Newest]:
        """The newest value where statistics point, or else in a large table's last rows."""
        dataset, name = side.dataset, self.field.name
        if has_statistics(side) and not is_text(self.field.type):
            units = self.promising(dataset.claims(name).highs)
            answers = yield from Visit(dataset, dict.fromkeys(units, self.in_best_blocks))
            return merge_newest(list(answers.values()))
        if dataset.table is not None and dataset.table.is_large:
            return self.among((yield from fetch(side, [name], dataset.table.last_rows(_LAST_ROWS))))
        return Newest()

    def promising(self, highs: Sequence[Any]) -> list[int]:
        """The run with the greatest maximum, and the best whose maximum is within the horizon."""
        claimed = [(high, number) for number, high in enumerate(highs) if high is not None]
        within = [claim for claim in claimed if claim[0] <= self.horizon]
        return sorted({max(claims)[1] for claims in (claimed, within) if claims})

    def in_best_blocks(self, reader: UnitReader) -> Newest:
        return self.among(self.best_blocks(reader))

    def best_blocks(self, reader: UnitReader) -> Rows:
        name = self.field.name
        blocks = self.promising(reader.block_claims(name).highs) or [0]
        spans = spans_of(reader.block_starts(name), blocks)
        return reader.read(self.scope.reading([name]), spans)

    def among(self, rows: Rows) -> Newest:
        live = self.scope.live(rows)
        if not len(live):
            return Newest()
        times, naive = self.times(whole(live.table[self.field.name]))
        step, present = tick(times.type), as_mask(times.is_valid())
        counts = ticks(times).fill_null(0).to_numpy()
        ahead = present & (counts > self.horizon // step)

        def latest(mask: np.ndarray) -> TimedRow | None:
            if not mask.any():
                return None
            row = int(np.where(mask, counts, np.iinfo(np.int64).min).argmax())
            (example,) = examples_of(live, np.array([row]), [self.field.name])
            return TimedRow(int(counts[row]) * step, example, bool(naive[row]))

        return Newest(latest(present & ~ahead), int(ahead.sum()), latest(ahead))

    def times(self, values: pa.Array) -> tuple[pa.Array, np.ndarray]:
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


def merge_newest(states: list[Newest]) -> Newest:
    def latest(rows: list[TimedRow | None]) -> TimedRow | None:
        return max(filter(None, rows), key=lambda row: row.instant, default=None)

    return Newest(
        latest([state.newest for state in states]),
        sum(state.ignored for state in states),
        latest([state.furthest for state in states]),
    )


ONLY_AHEAD, NO_VALUE = 1e300, math.inf
"""The ages of a value that is too far ahead and of a null. A group has one if it has no other."""


class GroupAges(NamedTuple):
    members: Rows
    """Each group's newest row."""
    ages: np.ndarray
    """In seconds."""
    overall: Newest


@record
class GroupSearch:
    search: Search
    per: Sequence[str]
    now: int
    max_age: int
    """This and `now` are in nanoseconds."""

    def in_best_blocks(self, reader: UnitReader) -> list[GroupAges]:
        return self.among(self.search.best_blocks(reader))

    def among(self, rows: Rows) -> list[GroupAges]:
        scope = self.search.scope
        rows = replace(scope, null_columns=()).live(rows)
        if not len(rows):
            return []
        return self.merge([[GroupAges(rows, self._ages(rows), self.search.among(rows))]])

    def merge(self, states: list[list[GroupAges]]) -> list[GroupAges]:
        parts = chained(states)
        if not parts:
            return []
        rows = Rows.concat([part.members for part in parts])
        ages = np.concatenate([part.ages for part in parts])
        numbers, members = numbered(rows.table, self.per)
        least = np.full(len(members), NO_VALUE)
        np.minimum.at(least, numbers, ages)
        newest = np.flatnonzero(ages == least[numbers])[::-1]
        members[numbers[newest]] = newest
        return [GroupAges(rows.take(members), least, merge_newest([p.overall for p in parts]))]

    def _ages(self, rows: Rows) -> np.ndarray:
        values = whole(rows.table[self.search.field.name])
        if values.null_count == len(values):
            return np.full(len(values), NO_VALUE)
        times, _ = self.search.times(values)
        step, counts = tick(times.type), ticks(times).fill_null(0).to_numpy()
        ages, limit = self.now / 1e9 - counts * (step / 1e9), self.max_age / 1e9
        # Whole ticks tell which side of the limit a value is on, since floats round.
        fresh = counts >= -((self.max_age - self.now) // step)
        ages = np.where(fresh, ages.clip(max=limit), ages.clip(min=np.nextafter(limit, np.inf)))
        ages[counts > self.search.horizon // step] = ONLY_AHEAD
        ages[as_mask(times.is_null())] = NO_VALUE
        return ages
