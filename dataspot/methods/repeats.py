"""Counting repeated keys exactly, in all rows or in chosen blocks, in bounded memory."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataspot.datasets.reading import UnitReader
from dataspot.datasets.rows import Rows
from dataspot.formats.base import Span
from dataspot.keys.codec import Codec
from dataspot.keys.hashing import spread_keys
from dataspot.keys.index import KeyIndex, repeated_values, repeats
from dataspot.methods.costs import row_bytes
from dataspot.methods.routing import BUCKET_BYTES, bucket_count, gathered, routed
from dataspot.methods.scope import Scope, Side
from dataspot.methods.tally import ViolationCount, merge_tallies, tally_of
from dataspot.records import record
from dataspot.requests import ROUTE, Feed, Scan, Shuffle, Steps, chained
from dataspot.values.arrays import as_mask
from dataspot.values.plain import plain

MAX_NOMINATED = 8_000_000
"""With more repeated hashes than this, shuffling every key is cheaper than filtering by them."""
_PICKED_BATCH_ROWS = 1 << 20


@record
class Repeats:
    """Finds repeated keys in batches and buckets. Runs on workers."""

    scope: Scope
    codec: Codec
    pick: Callable[[UnitReader], list[Span]] | None = None
    """The rows of a unit to look at; by default all."""

    def batches(self, reader: UnitReader) -> Iterator[Rows]:
        columns = self.scope.reading(self.codec.columns)
        if self.pick is None:
            yield from reader.stream(columns)
            return
        spans = self.pick(reader)
        # A row group can be of any size, so its picks too are read a batch at a time.
        sizes = np.cumsum([stop - start for start, stop in spans]) // _PICKED_BATCH_ROWS
        for _, batch in groupby(zip(sizes, spans, strict=True), itemgetter(0)):
            yield reader.read(columns, [span for _, span in batch])

    def among(self, rows: Rows) -> tuple[ViolationCount, np.ndarray]:
        """The rows that repeat an earlier key, as a tally and as indices. Rows must be in order."""
        later, first = repeats(self.codec(rows.table))
        sinks, order = self.scope.sinks, self.scope.write_order
        tally = tally_of(rows, later, self.codec.columns, first, sinks=sinks, write_order=order)
        return tally, later

    def within_batch(self, rows: Rows) -> tuple[Rows, ViolationCount]:
        """The first row of each key, and a tally of the rest."""
        live, nulls = self.scope.split(rows, self.codec.columns)
        surplus, later = self.among(live)
        if not len(later):
            return live.select(self.codec.columns), nulls
        keep = np.ones(len(live), bool)
        keep[later] = False
        tally = merge_tallies([nulls, replace(surplus, rows=0)])
        return live.filter(keep).select(self.codec.columns), tally

    def emit_hashes(self, reader: UnitReader) -> Iterator[tuple[pa.Table, ViolationCount]]:
        for rows in self.batches(reader):
            live, nulls = self.scope.split(rows, self.codec.columns)
            yield pa.table({ROUTE: spread_keys(self.codec(live.table))}), nulls

    def emit_rows(
        self, nominated: KeyIndex | None, reader: UnitReader
    ) -> Iterator[tuple[pa.Table, ViolationCount]]:
        """Each batch's distinct keys; only those whose hash is `nominated`, if that is given."""
        for rows in self.batches(reader):
            firsts, tally = self.within_batch(rows)
            hashes = spread_keys(self.codec(firsts.table))
            if nominated is not None:
                wanted = nominated.contains([pa.array(hashes.view(np.int64))])
                firsts, hashes = firsts.filter(wanted), hashes[wanted]
            yield routed(firsts, hashes), tally

    def emit_shared(
        self, column: str, shared: Sequence[_Overlap], reader: UnitReader
    ) -> Iterator[tuple[pa.Table, ViolationCount]]:
        """The distinct keys in the part of each batch's range that overlaps another batch's."""
        for rows in self.batches(reader):
            place = bisect_right(shared, rows.where[0], key=itemgetter(0)) if len(rows) else 0
            if place and rows.where[0] <= shared[place - 1].last:
                values, bounds = rows.table[column], shared[place - 1].bounds
                near = as_mask(values.is_null())
                for compare, bound in zip((pc.less_equal, pc.greater_equal), bounds, strict=True):
                    if bound is not None:
                        near = near | as_mask(compare(values, bound))
                firsts, _ = self.within_batch(rows.filter(near))
                yield routed(firsts, spread_keys(self.codec(firsts.table))), ViolationCount()

    def reduce(self, bucket: int, tables: Iterator[pa.Table]) -> ViolationCount:
        rows = gathered(tables)
        return ViolationCount() if rows is None else replace(self.among(rows)[0], rows=0)


def count_scattered(side: Side, counter: Repeats, share: float = 1.0) -> Steps[ViolationCount]:
    """Shuffles hashes first: if none repeats, neither does any key."""
    dataset, columns = side.dataset, side.scope.reading(counter.codec.columns)
    rows, width = dataset.expected_rows * share, row_bytes(dataset, counter.codec.columns)
    nominated = None
    if rows * width > BUCKET_BYTES:
        feed = Feed(dataset, columns, counter.emit_hashes, share=share)
        buckets = bucket_count(rows * 16)
        reduce = partial(_repeated_hashes, MAX_NOMINATED // buckets)
        tally, found = yield from Shuffle([feed], merge_tallies, buckets, rows * 8, reduce)
        repeated = [hashes for hashes in found if hashes is not None]
        if len(repeated) == len(found):
            nominated = KeyIndex([pa.array(np.concatenate(repeated).view(np.int64))]).prepared()
            if not nominated.size:
                return tally
            rows = min(rows, nominated.size * len(dataset.units) * 2)
    feed = Feed(dataset, columns, partial(counter.emit_rows, nominated), share=share)
    size = rows * width
    tally, across = yield from Shuffle(
        [feed], merge_tallies, bucket_count(size), size, counter.reduce
    )
    return merge_tallies([tally, *across])


def _repeated_hashes(limit: int, bucket: int, tables: Iterator[pa.Table]) -> np.ndarray | None:
    """A bucket's repeated hashes. None if there are more than `limit`."""
    pieces, size, room = [np.empty(0, np.uint64)], 0, BUCKET_BYTES
    for table in tables:
        pieces += [chunk.to_numpy() for chunk in table[ROUTE].chunks]
        size += table.nbytes
        if size > room:  # A hot key overfills the bucket. Two copies show that a hash repeats.
            hashes = np.sort(np.concatenate(pieces))
            pieces = [hashes[:2].copy(), hashes[2:][hashes[2:] != hashes[:-2]]]
            size, room = pieces[1].nbytes, max(room, 2 * pieces[1].nbytes)
    repeated = repeated_values(np.concatenate(pieces))
    return repeated if len(repeated) <= limit else None


class _Range(NamedTuple):
    """The decoded extremes of one batch, in the column by which keys are clustered."""

    first: int
    last: int
    """Positions. A batch may hold several small units."""
    rows: int
    low: pa.Scalar
    high: pa.Scalar
    has_nulls: bool


class _Overlap(NamedTuple):
    """A batch, by its first and last position, and the `_shared_ends` of its range."""

    first: int
    last: int
    bounds: tuple[Any, Any]


def count_clustered(side: Side, counter: Repeats, column: str) -> Steps[ViolationCount]:
    """Counts within each batch, then shuffles only rows where batches' true ranges overlap."""
    dataset, columns = side.dataset, side.scope.reading(counter.codec.columns)
    step = partial(_ranged, counter, column)
    tally, ranges = yield from Scan(dataset, columns, step, _merge_ranged, _without_repeats)
    bounds = _shared_ends(ranges)
    if not bounds:
        return tally
    shared = [_Overlap(r.first, r.last, bounds[r.first]) for r in ranges if r.first in bounds]
    ends = dataset.units_at(np.array([(batch.first, batch.last) for batch in shared])).tolist()
    units = sorted({unit for first, last in ends for unit in range(first, last + 1)})
    feed = Feed(dataset, columns, partial(counter.emit_shared, column, shared), units)
    rows = sum(batch.rows for batch in ranges if batch.first in bounds)
    size = rows * row_bytes(dataset, counter.codec.columns)
    _, across = yield from Shuffle([feed], merge_tallies, bucket_count(size), size, counter.reduce)
    return merge_tallies([tally, *across])


def _ranged(counter: Repeats, column: str, rows: Rows) -> tuple[ViolationCount, list[_Range]]:
    firsts, tally = counter.within_batch(rows)
    if not len(firsts):
        return tally, []
    values = firsts.table[column]
    extremes, nulls = pc.min_max(values), values.null_count > 0
    first, last = int(rows.where[0]), int(rows.where[len(rows) - 1])
    return tally, [_Range(first, last, len(firsts), extremes["min"], extremes["max"], nulls)]


def _without_repeats(state: tuple[ViolationCount, list[_Range]]) -> bool:
    return not state[0].count


def _merge_ranged(
    states: list[tuple[ViolationCount, list[_Range]]],
) -> tuple[ViolationCount, list[_Range]]:
    return merge_tallies(tally for tally, _ in states), chained(ranges for _, ranges in states)


def _shared_ends(ranges: Sequence[_Range]) -> dict[int, tuple[Any, Any]]:
    """For each batch that overlaps another: (a, b), where keys ≤ a or ≥ b may be in the other."""
    shared: dict[int, tuple[Any, Any]] = {r.first: (None, None) for r in ranges if r.has_nulls}
    valued = [batch for batch in ranges if batch.low.is_valid]
    if not valued:
        return shared
    lows = plain(pa.concat_arrays([pa.repeat(batch.low, 1) for batch in valued]))
    highs = plain(pa.concat_arrays([pa.repeat(batch.high, 1) for batch in valued]))
    order = sorted(range(len(valued)), key=lows.__getitem__)
    highest = None
    for this, following in zip(order, [*order[1:], None], strict=True):
        below = highest is not None and highs[highest] >= lows[this]
        above = following is not None and lows[following] <= highs[this]
        if below or above:
            shared[valued[this].first] = (
                valued[highest].high if highest is not None and below else None,
                valued[following].low if following is not None and above else None,
            )
        if highest is None or highs[this] > highs[highest]:
            highest = this
    return shared
