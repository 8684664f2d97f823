"""Finding many keys at once, skipping the row groups and pages whose statistics exclude them."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataspot.datasets.dataset import Dataset
from dataspot.datasets.reading import UnitReader, spans_of
from dataspot.datasets.rows import Rows
from dataspot.formats.base import Claims
from dataspot.keys.codec import Codec, encode
from dataspot.keys.membership import KeySet, is_dense, key_set
from dataspot.methods.lookup import Matcher
from dataspot.methods.scope import Side
from dataspot.records import record
from dataspot.requests import Fold, Steps, Visit
from dataspot.values.arrays import whole
from dataspot.values.families import family
from dataspot.values.plain import plain

_MAX_RANGES = 256
_MAX_PICKED_ROWS = 1 << 22
"""More rows of one row group than this are streamed, so that memory stays bounded."""


@record
class Ranges:
    """Ascending ranges of plain values, which hold all of a column's values."""

    lows: Sequence[Any]
    highs: Sequence[Any]

    def meeting(self, claims: Claims) -> np.ndarray:
        """A mask of the blocks whose claimed range overlaps one of these."""
        meets = np.zeros(len(claims.lows), bool)
        for block, (low, high) in enumerate(zip(claims.lows, claims.highs, strict=True)):
            first = 0 if low is None else bisect_left(self.highs, low)
            meets[block] = first < len(self.lows) and (high is None or self.lows[first] <= high)
        return meets


def ranges_of(column: pa.Array) -> Ranges | None:
    """None if statistics cannot rule the values out: they say nothing of null and NaN."""
    if pc.any(pc.is_null(column, nan_is_null=True)).as_py():
        return None
    if len(column) <= _MAX_RANGES:
        points = sorted(plain(column))
        return Ranges(points, points)
    if family(column.type) == "bytes":
        extremes = pc.min_max(column.cast(pa.large_binary())).as_py()
        return Ranges([extremes["min"]], [extremes["max"]])
    part, *more = encode(column)
    if more:
        return None
    keys = part.to_numpy()
    firsts, lasts = keys.argmin(keepdims=True), keys.argmax(keepdims=True)
    if not is_dense(int(keys[lasts[0]]) - int(keys[firsts[0]]), len(keys)):
        # Cut at the widest gaps, so that one stray key does not stretch a range over all the data.
        order = np.argsort(keys)
        gaps = np.diff(keys[order].view(np.uint64))
        cuts = np.sort(np.argpartition(gaps, -_MAX_RANGES)[-_MAX_RANGES:])
        firsts, lasts = order[np.append(0, cuts + 1)], order[np.append(cuts, -1)]
    return Ranges(plain(column.take(firsts)), plain(column.take(lasts)))


def units_meeting(dataset: Dataset, ranges: Mapping[str, Ranges]) -> np.ndarray:
    """The units whose statistics overlap the ranges of every column."""
    meets = np.ones(len(dataset.units), bool)
    for name, wanted in ranges.items():
        meets &= wanted.meeting(dataset.claims(name))
    return np.flatnonzero(meets)


@record
class Found:
    matches: Rows
    rows_searched: int
    """Fewer than the side has, if statistics were trusted."""


def find_keys(
    rows: Rows, codec: Codec, side: Side, matcher: Matcher, trusting: bool
) -> Steps[Found]:
    """The rows of `side` that have the key of one of `rows`, which must not be empty."""
    dataset, ranges = side.dataset, {}
    for ours, theirs in zip(codec.steerable, matcher.codec.steerable, strict=True):
        if trusting and (wanted := ranges_of(whole(rows.table[ours]))):
            ranges[theirs] = wanted
    units = units_meeting(dataset, ranges).tolist()
    answers: list[tuple[list[Rows], int]] = []
    if units:
        keys = key_set(codec(rows.table))
        if dataset.seekable and ranges:
            steering = min(ranges, key=lambda name: _blocks_left(dataset, name, ranges[name]))
            search = partial(_search_pages, matcher, keys, steering, ranges[steering])
            answers += (yield from Visit(dataset, dict.fromkeys(units, search))).values()
        else:
            runs = [([unit], partial(_search, matcher, keys)) for unit in units]
            answers += yield from Fold(dataset, side.scope.reading(matcher.columns), runs)
    merged = matcher.merge([matches for matches, _ in answers])
    matches = merged[0] if merged else Rows.empty(dataset.schema, matcher.columns)
    return Found(matches, sum(searched for _, searched in answers))


def _blocks_left(dataset: Dataset, column: str, ranges: Ranges) -> tuple[bool, int]:
    """Partition columns come last, since they cannot tell the pages of a file apart."""
    return dataset.is_partition(column), int(ranges.meeting(dataset.claims(column)).sum())


def _search_pages(
    matcher: Matcher, keys: KeySet, column: str, ranges: Ranges, reader: UnitReader
) -> tuple[list[Rows], int]:
    columns = matcher.scope.reading(matcher.columns)
    pages = np.flatnonzero(ranges.meeting(reader.block_claims(column)))
    spans = spans_of(reader.block_starts(column), pages)
    if sum(stop - start for start, stop in spans) > min(reader.rows / 2, _MAX_PICKED_ROWS):
        return _search(matcher, keys, reader.stream(columns))
    return _search(matcher, keys, iter([reader.read(columns, spans)]))


def _search(matcher: Matcher, keys: KeySet, batches: Iterator[Rows]) -> tuple[list[Rows], int]:
    """The matches, and the number of rows searched."""
    found, searched = [], 0
    for rows in batches:
        found.append(matcher.matches(keys, rows))
        searched += len(rows)
    return matcher.merge([found]), searched
