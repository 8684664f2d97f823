"""Finding the rows that have given keys: guided by statistics, or in one streaming pass."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from dataspot.datasets.reading import UnitReader, spans_of
from dataspot.datasets.rows import Rows
from dataspot.formats.base import Claims
from dataspot.keys.codec import Codec, Keys, own_codec
from dataspot.keys.index import repeats, take
from dataspot.keys.membership import KeySet, key_set
from dataspot.methods.costs import (
    BlockProfile,
    Estimate,
    blocks_estimate,
    overlap,
    probes_estimate,
    profile_blocks,
    scan_estimate,
)
from dataspot.methods.scope import Scope, Side
from dataspot.records import record
from dataspot.requests import Scan, Steps, Visit
from dataspot.values.families import family
from dataspot.values.plain import plain

_PROBE_WORK = 1
_MOST_INDEXED_ROWS, _INDEXED_ROWS_PER_KEY = 50_000, 20
"""Where an index gives more rows than these allow, a pass is made instead."""


@record
class Probes:
    """Keys to look for."""

    keys: Keys
    values: dict[str, list[Any]]
    """As Python values, for each column of the searched side whose statistics can prune."""

    @classmethod
    def of(cls, rows: Rows, own: Codec, searched: Codec) -> Probes:
        names = zip(own.steerable, searched.steerable, strict=True)
        return cls(own(rows.table), {theirs: plain(rows.table[ours]) for ours, theirs in names})


def covers(low: Any, high: Any, value: Any) -> bool:
    """Whether a value lies in a range. Statistics ignore null and NaN, so those always may."""
    if value is None or value != value:
        return True
    return (low is None or low <= value) and (high is None or value <= high)


def covering(claims: Claims, values: Sequence[Any]) -> list[int]:
    """The blocks whose claimed range admits any of the values."""
    if any(value is None or value != value for value in values):
        return list(range(len(claims.lows)))
    ordered = sorted(values)
    return [
        block
        for block, (low, high) in enumerate(zip(claims.lows, claims.highs, strict=True))
        if (first := 0 if low is None else bisect_left(ordered, low)) < len(ordered)
        and (high is None or ordered[first] <= high)
    ]


def admitted(claims: Claims, ordered: Sequence[Any]) -> set[Any]:
    """The values, given in ascending order, that lie within at least one claimed range."""
    depth = np.zeros(len(ordered) + 1, np.int64)
    for low, high in zip(claims.lows, claims.highs, strict=True):
        first, stop = _within(ordered, low, high)
        if first < stop:
            depth[first] += 1
            depth[stop] -= 1
    return {ordered[index] for index in np.flatnonzero(np.cumsum(depth)[:-1]).tolist()}


def _within(ordered: Sequence[Any], low: Any, high: Any) -> tuple[int, int]:
    first = 0 if low is None else bisect_left(ordered, low)
    return first, len(ordered) if high is None else bisect_right(ordered, high)


@record
class Matcher:
    """The part of a lookup that runs on workers."""

    scope: Scope
    codec: Codec
    columns: Sequence[str]
    """What to return of each match, keys included."""
    distinct: bool
    """Whether the first of several matches that agree in all `columns` is enough."""
    steering: str | None = None
    """The column whose blocks are pruned within a unit."""

    def matches(self, index: KeySet, rows: Rows) -> Rows:
        hits = rows.filter(index.contains(self.codec(rows.table)))
        return self.thinned(self.scope.live(hits).select(self.columns))

    def thinned(self, rows: Rows) -> Rows:
        """Drops repeated rows, if `distinct` allows it."""
        nested = any(family(field.type) == "nested" for field in rows.table.schema)
        if not self.distinct or nested:
            return rows
        later, _ = repeats(own_codec(rows.table.schema, rows.table.column_names)(rows.table))
        keep = np.ones(len(rows), bool)
        keep[later] = False
        return rows.filter(keep)

    def search(self, keys: Keys, values: Sequence[Any], reader: UnitReader) -> Rows:
        """The matches in those blocks of one unit whose statistics admit one of the values."""
        spans = [(0, reader.rows)]
        if self.steering is not None:
            blocks = covering(reader.block_claims(self.steering), values)
            spans = spans_of(reader.block_starts(self.steering), blocks)
        rows = reader.read(self.scope.reading(self.columns), spans)
        return self.matches(key_set(keys), rows)

    def in_index(self, keys: Keys, values: dict[str, list[Any]], reader: UnitReader) -> Rows | None:
        """The matches in a whole table. None if its index cannot find them, or has too many.

        The database's idea of equality may be wider than ours, so its answer is filtered again.
        """
        limit = _MOST_INDEXED_ROWS + _INDEXED_ROWS_PER_KEY * len(keys[0])
        rows = reader.look_up(self.scope.reading(self.columns), values, limit)
        return None if rows is None else self.matches(key_set(keys), rows)

    def batch_matches(self, index: KeySet, rows: Rows) -> list[Rows]:
        return [self.matches(index, rows)]

    def merge(self, states: list[list[Rows]]) -> list[Rows]:
        pieces = [rows for state in states for rows in state if len(rows)]
        return [self.thinned(Rows.concat(pieces))] if pieces else []


@record
class Finder:
    """Looks up keys in one side."""

    side: Side
    matcher: Matcher
    profiles: dict[str, BlockProfile]
    blocks_per_key: float
    index: tuple[str, ...] = ()
    """The key columns that lead an index of a database table."""

    @classmethod
    def survey(
        cls, side: Side, codec: Codec, columns: Sequence[str], distinct: bool
    ) -> Steps[Finder]:
        """Chooses the column whose statistics prune best, and estimates the blocks per key."""
        dataset = side.dataset
        if dataset.table is not None and dataset.expected_rows:
            detail = dataset.parts[0].layout.detail
            starts = (detail.usable_start(i, codec.steerable) for i in dataset.table.indexes)
            index = max(starts, key=len, default=())
            return cls(side, Matcher(side.scope, codec, columns, distinct), {}, np.inf, index)
        if not dataset.seekable or not dataset.expected_rows:
            return cls(side, Matcher(side.scope, codec, columns, distinct), {}, np.inf)
        profiles = yield from profile_blocks(dataset, side.scope.reading(columns))
        steering = min(
            dataset.stored(codec.steerable),
            key=lambda name: profiles[name].overlap * profiles[name].mean_rows,
            default=None,
        )
        claims = [dataset.claims(name) for name in codec.steerable]
        units = overlap(claims) if claims else len(dataset.units)
        smallest = min(profile.mean_rows for profile in profiles.values())
        rows = dataset.unit_rows.max()
        if steering is not None:
            rows = profiles[steering].overlap * profiles[steering].mean_rows
        matcher = Matcher(side.scope, codec, columns, distinct, steering)
        return cls(side, matcher, profiles, units * rows / smallest)

    def streams(self, keys: float, frugal: bool = False) -> bool:
        """Whether statistics would prune too little to be worth following.

        With `frugal` they are followed if that halves the decoding, even where a scan is quicker.
        """
        if not self.profiles:
            return True
        guided, stream = self._guided_cost(keys), self._stream_cost()
        return guided.work >= stream.work and not (frugal and 2 * guided.values < stream.values)

    def method(self, guided: bool) -> str:
        return "index lookup" if self.index else "lookup" if guided else "streaming lookup"

    def cost_of(self, keys: float, guided: bool) -> Estimate:
        dataset = self.side.dataset
        if self.index and dataset.table is not None and dataset.table.pieces:
            return probes_estimate(dataset, self.matcher.columns, keys, len(dataset.table.pieces))
        return self._guided_cost(keys) if guided else self._stream_cost()

    def guided(self, probes: Probes, searched: np.ndarray | None = None) -> Steps[Rows]:
        """The matches in the blocks whose statistics admit a key. False statistics hide matches.

        `searched` has, for each probe, a unit that need not be searched for it.
        """
        dataset, matcher = self.side.dataset, self.matcher
        steered = probes.values.get(matcher.steering or "", [])
        jobs = {}
        for unit, wanted in self._candidates(probes).items():
            if searched is not None:
                wanted = wanted[searched[wanted] != unit]
            if len(wanted):
                values = [steered[probe] for probe in wanted.tolist()] if steered else []
                jobs[unit] = partial(matcher.search, take(probes.keys, wanted), values)
        answers = yield from Visit(dataset, jobs)
        return self._united(matcher.merge([list(answers.values())]))

    def stream(self, probes: Probes) -> Steps[Rows]:
        """Every match, whatever the statistics say: from an index, or else by one pass."""
        matcher = self.matcher
        if self.index:
            values = {name: probes.values[name] for name in self.index}
            search = partial(matcher.in_index, probes.keys, values)
            if (found := (yield from Visit(self.side.dataset, {0: search}))[0]) is not None:
                return found
        step = partial(matcher.batch_matches, key_set(probes.keys))
        reading = self.side.scope.reading(matcher.columns)
        return self._united((yield from Scan(self.side.dataset, reading, step, matcher.merge)))

    def _united(self, pieces: list[Rows]) -> Rows:
        return pieces[0] if pieces else Rows.empty(self.side.dataset.schema, self.matcher.columns)

    def _candidates(self, probes: Probes) -> dict[int, np.ndarray]:
        """For each unit, the probes that its statistics admit in every key column."""
        dataset, count = self.side.dataset, len(probes.keys[0])
        columns = []
        for name, values in probes.values.items():
            ordered = sorted({value for value in values if value is not None and value == value})
            rank = {value: number for number, value in enumerate(ordered)}
            ranks = np.array([rank.get(value, -1) for value in values], np.int64)
            columns.append((dataset.claims(name), ordered, ranks, ranks < 0, -1 in ranks))
        candidates = {}
        for unit in range(len(dataset.units)):
            claimed = None
            for claims, ordered, ranks, anywhere, any_anywhere in columns:
                first, stop = _within(ordered, claims.lows[unit], claims.highs[unit])
                if first >= stop and not any_anywhere:
                    break
                inside = anywhere | ((ranks >= first) & (ranks < stop))
                claimed = inside if claimed is None else claimed & inside
            else:
                candidates[unit] = np.arange(count) if claimed is None else np.flatnonzero(claimed)
        return candidates

    def _guided_cost(self, keys: float) -> Estimate:
        return blocks_estimate(self.side, self.profiles, keys * self.blocks_per_key, _PROBE_WORK)

    def _stream_cost(self) -> Estimate:
        return scan_estimate(self.side, self.matcher.columns, _PROBE_WORK)
