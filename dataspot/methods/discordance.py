"""Counting the pairs of rows that two columns order oppositely, in bounded memory.

Each column is cut into ranges. A pair is counted within a range of x, or else within a range of y,
or else from the table of how many rows each pair of ranges holds.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dataspot.datasets.rows import Rows
from dataspot.keys.codec import encode
from dataspot.keys.disorder import discordant_pairs
from dataspot.keys.order import ranks
from dataspot.methods.routing import arrived, routed
from dataspot.methods.scope import Scope, Side
from dataspot.methods.tally import ViolationCount, merge_tallies, tally_of
from dataspot.records import record
from dataspot.requests import Scan, Steps, chained
from dataspot.values.categories import sortable_column

ROWS_PER_RANGE = 2_000_000
MAX_RANGES = 1024
_SAMPLE_PER_RANGE = 64
_CROSS = "\0cross"
"""A row's range in the column that it was not routed by."""


def column_ranks(rows: Rows, column: str) -> np.ndarray:
    return _ranks(sortable_column(rows.table, column))


def _ranks(values: pa.Array) -> np.ndarray:
    return ranks(encode(values))


def discordant(rows: Rows, x: str, y: str, x_ranks: np.ndarray | None = None) -> ViolationCount:
    """Counts pairs, not rows, so there is no count by file."""
    if len(rows) < 2:
        return ViolationCount()
    x_ranks = column_ranks(rows, x) if x_ranks is None else x_ranks
    count, later, earlier = discordant_pairs(x_ranks, column_ranks(rows, y))
    return ViolationCount(count=count, examples=tally_of(rows, later, (x, y), earlier).examples)


def extremes(rows: Rows, column: str) -> Rows:
    order = column_ranks(rows, column)
    return rows.take(np.array([order.argmin(), order.argmax()] if len(rows) else [], np.int64))


def range_count(rows: int) -> int:
    return min(MAX_RANGES, 1 << (max(1, -(-rows // ROWS_PER_RANGE)) - 1).bit_length())


def splitters(side: Side, column: str, ranges: int) -> Steps[pa.Array]:
    """Fewer than `ranges` distinct values, ascending, that cut the column about evenly."""
    dataset = side.dataset
    none = sortable_column(dataset.schema.empty_table(), column)
    if ranges == 1:
        return none
    stride = max(1, dataset.expected_rows // (ranges * _SAMPLE_PER_RANGE))
    step = partial(_strided, side.scope, column, stride)
    pieces = yield from Scan(dataset, side.scope.reading([column]), step, chained)
    sample = pa.concat_arrays([none, *pieces])
    if not len(sample):
        return none
    order = _ranks(sample)
    picks = np.argsort(order, kind="stable")[np.arange(1, ranges) * len(sample) // ranges]
    return sample.take(picks[np.unique(order[picks], return_index=True)[1]])


def _strided(scope: Scope, column: str, stride: int, rows: Rows) -> list[pa.Array]:
    live = scope.live(rows)
    return [sortable_column(live.take(np.arange(0, len(live), stride)).table, column)]


class _Bucket(NamedTuple):
    tally: ViolationCount
    rows_by_y_range: np.ndarray | None = None
    y_extremes: list[Rows] | None = None


@record
class Grid:
    """Even ranges lie between two splitters. An odd range holds the values equal to a splitter.

    Its rows all tie, so they are counted without being held in memory.
    """

    x: str
    y: str
    x_splitters: pa.Array
    y_splitters: pa.Array
    ranges: int

    @property
    def buckets(self) -> int:
        return 1 if self.ranges == 1 else 4 * self.ranges

    def route(self, rows: Rows) -> pa.Table:
        rows = rows.select((self.x, self.y))
        if self.ranges == 1:
            return routed(
                _crossed(rows, np.zeros(len(rows), np.int64)), np.zeros(len(rows), np.uint64)
            )
        xs = _range_of(sortable_column(rows.table, self.x), self.x_splitters)
        ys = _range_of(sortable_column(rows.table, self.y), self.y_splitters)
        between, shift = ys % 2 == 0, np.uint64(65 - self.buckets.bit_length())
        by_y = (2 * self.ranges + ys[between]).astype(np.uint64)
        return pa.concat_tables(
            [
                routed(_crossed(rows, ys), xs.astype(np.uint64) << shift),
                routed(_crossed(rows, xs).filter(between), by_y << shift),
            ]
        )

    def reduce(self, bucket: int, tables: Iterator[pa.Table]) -> _Bucket:
        pieces, ends = list[Rows](), list[Rows]()
        counts = np.zeros(2 * self.ranges, np.int64)
        for rows in map(arrived, tables):
            counts += np.bincount(rows.table[_CROSS].to_numpy(), minlength=len(counts))
            ends = [extremes(Rows.concat([*ends, extremes(rows, self.y)]), self.y)]
            if bucket % 2 == 0:
                pieces.append(rows)
        by_y, tally = bucket >= 2 * self.ranges, ViolationCount()
        if pieces:
            rows = Rows.concat(pieces).in_order()
            x_ranges = rows.table[_CROSS].to_numpy() if by_y else None
            tally = discordant(rows, self.x, self.y, x_ranges)
        return _Bucket(tally) if by_y else _Bucket(tally, counts, ends)

    def total(self, buckets: Sequence[_Bucket]) -> ViolationCount:
        apart, earlier = 0, np.zeros(2 * self.ranges, object)
        for bucket in buckets:
            if bucket.rows_by_y_range is not None:
                above = earlier.sum() - np.cumsum(earlier)
                apart += int((above * bucket.rows_by_y_range).sum())
                earlier += bucket.rows_by_y_range.astype(object)
        tallies = [bucket.tally for bucket in buckets]
        if apart:
            ends = Rows.concat(chained(bucket.y_extremes or [] for bucket in buckets))
            tallies.append(replace(discordant(ends.in_order(), self.x, self.y), count=apart))
        return merge_tallies(tallies)


def _crossed(rows: Rows, ranges: np.ndarray) -> Rows:
    return Rows(rows.table.append_column(_CROSS, pa.array(ranges)), rows.where)


def _range_of(column: pa.Array, cuts: pa.Array) -> np.ndarray:
    order = _ranks(pa.concat_arrays([cuts, column]))
    cut_ranks, values = order[: len(cuts)], order[len(cuts) :]
    return np.searchsorted(cut_ranks, values, "left") + np.searchsorted(cut_ranks, values, "right")
