"""Both distributions in full, in bounded memory.

One pass over each side counts its values. If they are few, that is all. Otherwise the pass keeps a
sample of the distinct values, which cuts them into ranges that each fit in memory, and a second
pass shuffles every value to its range.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dataspot.datasets.reading import UnitReader
from dataspot.datasets.rows import Rows
from dataspot.keys.codec import Keys
from dataspot.keys.hashing import hash_keys
from dataspot.keys.index import take
from dataspot.methods import routing
from dataspot.methods.costs import row_bytes
from dataspot.methods.drift.columns import COPIES, Column, align, joint_ranks
from dataspot.methods.drift.outline import Outline
from dataspot.methods.scope import Side
from dataspot.requests import ROUTE, Feed, Scan, Shuffle, Steps
from dataspot.stats.distances import Distance
from dataspot.values.arrays import whole

CENSUS_BYTES = 3_000_000
"""What one task's first pass may keep: 125,000 distinct numbers."""
_FEWEST_KEPT = 256
_MERGED_AT_ONCE = 4
"""Merging takes several times the memory of its parts."""
_ALL_HASHES = 2**64 - 1


class Census(NamedTuple):
    """The counts of the values whose hash is at most `limit`.

    Keeping the least hashes gives the same result however the rows are cut into tasks.
    """

    counts: pa.Table
    rows: int
    """All that are in scope."""
    limit: int = _ALL_HASHES


def take_census(side: Side, column: Column) -> Steps[Census]:
    most = max(_FEWEST_KEPT, int(CENSUS_BYTES / row_bytes(side.dataset, [column.field.name])))
    step, merge = partial(_count_batch, column, most), partial(_merge, column, most)
    return (yield from Scan(side.dataset, column.reading, step, merge))


def _count_batch(column: Column, most: int, rows: Rows) -> Census:
    counts = column.count(rows)
    return _capped(column, most, Census(counts, int(counts[COPIES].to_numpy().sum())))


def _merge(column: Column, most: int, parts: list[Census]) -> Census:
    if len(parts) == 1:
        return parts[0]
    if len(parts) > _MERGED_AT_ONCE:
        halves = parts[: len(parts) // 2], parts[len(parts) // 2 :]
        parts = [_merge(column, most, half) for half in halves]
    counts = column.merge([part.counts for part in parts])
    limit = min((part.limit for part in parts), default=_ALL_HASHES)
    return _capped(column, most, Census(counts, sum(part.rows for part in parts), limit))


def _capped(column: Column, most: int, census: Census) -> Census:
    counts, rows, limit = census
    if len(counts) <= most and limit == _ALL_HASHES:
        return census
    hashes = hash_keys(column.keys(counts))
    if len(counts) > most:
        limit = min(limit, int(np.partition(hashes, most - 1)[most - 1]))
    return Census(counts.filter(hashes <= limit), rows, limit)


def outline_in_full(
    distance: Distance, sides: Sequence[Side], columns: Sequence[Column], seen: Sequence[Census]
) -> Steps[tuple[Outline, str]]:
    """With the name of the method. Both sides must have rows in scope."""
    totals = seen[0].rows, seen[1].rows
    limit = min(census.limit for census in seen)
    if limit == _ALL_HASHES:
        return _outline(distance, columns, totals, [census.counts for census in seen]), "scan"
    samples = [
        column.keys(_capped(column, len(census.counts), census._replace(limit=limit)).counts)
        for column, census in zip(columns, seen, strict=True)
    ]
    widths = [row_bytes(s.dataset, [c.field.name]) for s, c in zip(sides, columns, strict=True)]
    sampled_bytes = sum(len(keys[0]) * width for keys, width in zip(samples, widths, strict=True))
    most_bytes = sum(rows * width for rows, width in zip(totals, widths, strict=True))
    buckets = routing.bucket_count(min(most_bytes, sampled_bytes * _ALL_HASHES / max(1, limit)))
    cuts = _cuts(samples, buckets)
    feeds = [
        Feed(side.dataset, column.reading, partial(_emit, column, cuts))
        for side, column in zip(sides, columns, strict=True)
    ]
    reduce = partial(_outline_bucket, distance, columns, totals)
    _, outlines = yield from Shuffle(feeds, sum, buckets, most_bytes, reduce)
    return Outline.joined([outline for outline in outlines if outline]), "shuffle"


def _cuts(samples: Sequence[Keys], buckets: int) -> Keys:
    """For each bucket but the first, its least key."""
    order = np.argsort(joint_ranks(*samples))
    keys = [pa.concat_arrays(parts) for parts in zip(*samples, strict=True)]
    return take(keys, order[np.arange(1, buckets) * len(order) // buckets])


def _emit(column: Column, cuts: Keys, reader: UnitReader) -> Iterator[tuple[pa.Table, int]]:
    count = len(cuts[0])
    for rows in reader.stream(column.reading):
        counts = column.count(rows)
        order = joint_ranks(cuts, column.keys(counts))
        buckets = np.searchsorted(order[:count], order[count:], "right").astype(np.uint64)
        routes = buckets << np.uint64(64 - max(1, count.bit_length()))
        yield counts.append_column(ROUTE, pa.array(routes)), 0


def _outline_bucket(
    distance: Distance,
    columns: Sequence[Column],
    totals: tuple[int, int],
    bucket: int,
    *arriving: Iterable[pa.Table],
) -> Outline | None:
    counts = list(map(_gathered, columns, arriving))
    return _outline(distance, columns, totals, counts) if any(map(len, counts)) else None


def _gathered(column: Column, tables: Iterable[pa.Table]) -> pa.Table:
    """A value comes once from each batch that has it, so its copies are added up as they arrive."""
    pieces, size, room = [column.merge([])], 0, routing.BUCKET_BYTES
    for table in tables:
        pieces.append(table.drop_columns([ROUTE]))
        size += table.nbytes
        if size > room:
            pieces = [column.merge(pieces)]
            size = pieces[0].nbytes
            room = max(room, 2 * size)
    return pa.concat_tables(pieces)


def _outline(
    distance: Distance,
    columns: Sequence[Column],
    totals: tuple[int, int],
    counts: Sequence[pa.Table],
) -> Outline:
    aligned = align(columns, *(whole(table[0]) for table in counts))
    frequencies = aligned.frequencies([table[COPIES].to_numpy() for table in counts])
    return Outline.of(distance, frequencies, aligned.labels, totals)
