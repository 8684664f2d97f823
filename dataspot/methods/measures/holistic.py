"""Aggregates that no small state can hold: quantiles, and those with DISTINCT.

Quantiles of a few groups take further scans. All else is shuffled: first by term, to keep each
distinct one once, and then by group, so that a bucket holds all of some groups.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from dataspot.datasets.reading import UnitReader
from dataspot.datasets.rows import ROW_BITS, Rows, position_of
from dataspot.keys.codec import encode
from dataspot.keys.hashing import hash_keys
from dataspot.keys.index import KeyIndex
from dataspot.keys.numbering import number_keys
from dataspot.methods.costs import row_bytes
from dataspot.methods.measures.selection import LEAST_SAMPLE, Sieve, Sifted, select, select_among
from dataspot.methods.measures.states import Grouped, Grouper, file_keys
from dataspot.methods.routing import BUCKET_BYTES, bucket_count
from dataspot.methods.scope import Side
from dataspot.records import record
from dataspot.requests import ROUTE, Feed, Scan, Shuffle, Steps
from dataspot.sql import folds
from dataspot.sql.evaluation import explained
from dataspot.sql.quantiles import QUANTILES
from dataspot.sql.tree import AggregateCall, columns_of
from dataspot.values.arrays import whole

_LEAST_MEMORY, _LEAST_BUFFER = 10**6, 4 * 10**6
_COPIES = 8
"""`max_memory` must hold terms so many times over: for sorting, hashing and several workers."""
_SORTED_AT_ONCE = 1 << 18
"""Past so many terms, sorting them all takes longer than a second pass."""


def is_holistic(call: AggregateCall) -> bool:
    return call.function in QUANTILES or (call.distinct and call.function not in folds.EXTREMES)


def holistic_result(
    side: Side, grouper: Grouper, call: AggregateCall, grouped: Grouped, max_memory: int
) -> Steps[pa.Array]:
    """The call's result in each of the groups, which an earlier pass or metadata has found."""
    dataset, columns, sizes = side.dataset, grouper.reading([call]), grouped.rows
    terms = _Terms(grouper, call, *_lookup(side, grouper, grouped.keys))
    no_terms, _ = terms.of(Rows.empty(dataset.schema, columns))
    max_memory = max(max_memory, _LEAST_MEMORY)
    width, rows = row_bytes(dataset, columns_of([call.argument])), int(sizes.sum())
    # With this many, the terms between a sample's pivots fit into the second pass.
    enough = max(_SORTED_AT_ONCE, 4 * float((sizes ** (2 / 3)).sum()))
    budget = int(min(enough, max_memory / _COPIES / width))
    if not call.distinct and min(rows, len(sizes) * LEAST_SAMPLE) <= max(budget, LEAST_SAMPLE):

        def one_pass(sieve: Sieve) -> Steps[Sifted]:
            return (yield from Scan(dataset, columns, partial(terms.sift, sieve), sieve.merge))

        return (yield from select(call, no_terms, sizes, budget, one_pass))
    size = rows * width
    buckets = bucket_count(size * max(1, BUCKET_BYTES * _COPIES / max_memory))
    work = _Buckets(terms, buckets, no_terms, sizes, budget)
    feed = Feed(dataset, columns, work.emit, combine=work.once_each if call.distinct else None)
    expected = math.inf if size > max_memory / 2 else size  # The engine spills what is large.
    buffer = max(_LEAST_BUFFER, max_memory / _COPIES / 2)
    shuffle = Shuffle([feed], _no_state, buckets, expected, work.reduce, buffer_bytes=buffer)
    _, results = yield from shuffle
    order = np.concatenate([np.arange(number, len(sizes), buckets) for number in range(buckets)])
    return pa.concat_arrays(results).take(np.argsort(order))


def _lookup(side: Side, grouper: Grouper, keys: Rows) -> tuple[KeyIndex | None, np.ndarray]:
    """An index of the groups' keys, or else each file's group, by its number."""
    by_number = np.zeros(len(side.dataset.source.files), np.int64)
    if not grouper.key.columns or not side.dataset.parts:
        return None, by_number
    index = KeyIndex(grouper.key(keys.table)).prepared()
    if not grouper.by_file:
        return index, by_number[:0]
    starts = np.array([position_of(part.number, 0) for part in side.dataset.parts])
    by_number[starts >> ROW_BITS] = index.find(grouper.key(file_keys(side, grouper, starts).table))
    return None, by_number


@record
class _Terms:
    grouper: Grouper
    call: AggregateCall
    index: KeyIndex | None
    group_of_file: np.ndarray

    def of(self, rows: Rows) -> tuple[pa.Array, np.ndarray]:
        """The terms of a batch, and the group of each."""
        live = self.grouper.scope.live(rows)
        if not len(live):
            groups = np.empty(0, np.int64)
        elif self.index is None:
            groups = np.broadcast_to(self.group_of_file[_first(live) >> ROW_BITS], len(live))
        else:
            keys, own = self.grouper.split(live)
            groups = self.index.find(self.grouper.key(keys.table))[own]
        return self.grouper.terms(self.call, live.table, groups)

    def sift(self, sieve: Sieve, rows: Rows) -> Sifted:
        return sieve.sift(*self.of(rows), seed=_first(rows) if len(rows) else 0)


@record
class _Buckets:
    """Group g ends in bucket g % count, where its number is g // count."""

    terms: _Terms
    count: int
    no_terms: pa.Array
    sizes: np.ndarray
    budget: int

    def emit(self, reader: UnitReader) -> Iterator[tuple[pa.Table, None]]:
        call = self.terms.call
        for rows in reader.stream(self.terms.grouper.reading([call])):
            values, groups = self.terms.of(rows)
            if call.distinct:
                values, groups = _distinct(values, groups)
                routes = hash_keys([pa.array(groups), *encode(values)])
                yield pa.table({"group": groups, "term": values, ROUTE: routes}), None
            else:
                yield self._by_group(groups, {"term": values}), None

    def once_each(self, bucket: int, tables: Iterable[pa.Table]) -> Iterator[tuple[pa.Table, None]]:
        """All copies of a term meet here. What can be folded is, before it moves on."""
        if not (arrived := list(tables)):
            return
        values, groups = _distinct(*_terms_in(pa.concat_tables(arrived)))
        function = self.terms.call.function
        if function in QUANTILES:
            yield self._by_group(groups, {"term": values}), None
            return
        numbers, firsts = number_keys([pa.array(groups)])
        with explained(self.terms.grouper.text, pa.schema([])):
            state = folds.start(function, values, numbers, len(firsts))
        yield self._by_group(groups[firsts], state), None

    def reduce(self, bucket: int, tables: Iterable[pa.Table]) -> pa.Array:
        call, sizes = self.terms.call, self.sizes[bucket :: self.count]
        if call.function not in QUANTILES:
            return self._folded(tables, len(sizes))

        def batches() -> Iterator[tuple[pa.Array, np.ndarray]]:
            return ((values, groups // self.count) for values, groups in map(_terms_in, tables))

        return select_among(call, self.no_terms, sizes, self.budget, batches)

    def _folded(self, tables: Iterable[pa.Table], size: int) -> pa.Array:
        function = self.terms.call.function
        with explained(self.terms.grouper.text, pa.schema([])):
            empty = folds.start(function, self.no_terms, np.empty(0, np.int64), 0)
            table = pa.concat_tables([self._by_group(np.empty(0, np.int64), empty), *tables])
            states, groups = {name: whole(table[name]) for name in empty}, table["group"].to_numpy()
            return folds.result(function, folds.merge(function, states, groups // self.count, size))

    def _by_group(self, groups: np.ndarray, columns: dict[str, pa.Array]) -> pa.Table:
        shift = np.uint64(65 - self.count.bit_length())
        routes = (groups % self.count).astype(np.uint64) << shift
        return pa.table({"group": groups, **columns, ROUTE: routes})


def _first(rows: Rows) -> int:
    return int(rows.at(np.zeros(1, np.int64))[0])


def _terms_in(table: pa.Table) -> tuple[pa.Array, np.ndarray]:
    return whole(table["term"]), table["group"].to_numpy()


def _distinct(values: pa.Array, groups: np.ndarray) -> tuple[pa.Array, np.ndarray]:
    _, firsts = number_keys([pa.array(groups), *encode(values)])
    return values.take(firsts), groups[firsts]


def _no_state(states: list[None]) -> None:
    return None
