"""The rate of rows out of order, counted exactly in bounded memory."""

from __future__ import annotations

import pickle
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cmp_to_key, partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataspot.datasets.rows import Rows
from dataspot.errors import DataError
from dataspot.keys.codec import Codec, own_codec, refuse_nested
from dataspot.keys.disorder import Patience, trace_back
from dataspot.keys.index import KeyIndex, group_numbers
from dataspot.keys.order import PlainKey, compare, ordering_codec, plain_keys, portable_ranks, ranks
from dataspot.methods.check import Check, Goal, Measurement, Sampler, counted
from dataspot.methods.costs import SHUFFLE_WORK, Estimate, profile_blocks, row_bytes, scan_estimate
from dataspot.methods.fenced import FenceSampler
from dataspot.methods.hot_groups import HotGroup, split_bucket
from dataspot.methods.joins import emit_own_rows
from dataspot.methods.ordering import Ordering
from dataspot.methods.routing import bucket_count
from dataspot.methods.scope import Side
from dataspot.methods.sinks import Sink
from dataspot.methods.tally import ViolationCount, merge_tallies, tally_of
from dataspot.requests import Feed, Fold, Scan, Shuffle, Steps, chained
from dataspot.values.inferred import require_true_order

MAX_ROWS_IN_MEMORY = 5_000_000
MAX_STREAMED_KEY_BYTES = 1024
_MAX_BYTES_IN_MEMORY = 500_000_000
_PORTABLE_ROWS = 65_536
_DISORDER_WORK = 30
_QUICKLY_COUNTED_ROWS = 2_000_000


class _Batch(NamedTuple):
    """A summary of the live rows of one batch."""

    first: int
    last: int
    """Positions. A batch may hold several small units."""
    rows: int
    size: int
    ordered: bool
    least: PlainKey
    greatest: PlainKey
    """First and last in the rule's order."""
    widths: list[int]
    """For each key part: its longest text, or -1 for an integer without nulls."""


class SortedCheck(Check):
    fault = "out of order"
    relation = "is out of order with"

    def __init__(
        self,
        side: Side,
        columns: Sequence[str],
        descending: bool = False,
        strict: bool = False,
        per: Sequence[str] = (),
    ) -> None:
        self.side, self.columns, self._per = side, (*columns, *per), per
        require_true_order(side.dataset.schema, columns)
        refuse_nested(side.dataset.schema, columns)
        codec = ordering_codec(side.dataset.schema, columns)
        self._ordering = Ordering(side.scope, codec, descending, strict)
        self._by_folder = all(map(side.dataset.is_partition, per))
        self.exact_method = "scan" if self._by_folder else "shuffle"

    def report_to(self, sinks: Sequence[Sink[Any]]) -> None:
        super().report_to(sinks)
        self._ordering = replace(self._ordering, scope=self.side.scope)

    def exact_estimate(self) -> Estimate:
        work = 0.5 if self._by_folder else SHUFFLE_WORK
        if self._looks_unsorted():
            work += _DISORDER_WORK
        return scan_estimate(self.side, self.columns, work)

    def _looks_unsorted(self) -> bool:
        """Whether statistics show disorder in large data, which is slow to count exactly."""
        dataset = self.side.dataset
        if dataset.rows <= _QUICKLY_COUNTED_ROWS or self._per or self.side.scope.filters:
            return False
        claims = dataset.claims(self.columns[0])
        runs = list(zip(claims.lows, claims.highs, strict=True))
        return any(
            None not in (*a, *b)
            and not (b[1] <= a[0] if self._ordering.descending else a[1] <= b[0])
            for a, b in pairwise(runs)
        )

    def samplers(self, goal: Goal) -> Steps[list[Sampler]]:
        if not self._by_folder:
            return []
        profiles = yield from profile_blocks(self.side.dataset, self._ordering.reading)
        return [FenceSampler(goal, self.side, self._ordering, self._unit_groups(), profiles)]

    def exact(self) -> Steps[Measurement]:
        count = self._count_in_folders if self._by_folder else self._count_in_groups
        return counted(self.exact_method, (yield from count()))

    def _unit_groups(self) -> np.ndarray:
        """For each unit, the number of the sequence that it belongs to."""
        dataset = self.side.dataset
        if not self._per or not dataset.units:
            return np.zeros(len(dataset.units), np.int64)
        values = dataset.source.constants(dataset.unit_files.tolist(), self._per)
        return group_numbers(KeyIndex(own_codec(values.schema, self._per)(values)).firsts)[0]

    def _count_in_folders(self) -> Steps[ViolationCount]:
        """One shared pass finds the stretches in disorder; only those are read again."""
        dataset, ordering = self.side.dataset, self._ordering
        step, joins = partial(_summarize, ordering), None if self._per else _all_in_order
        nulls, batches = yield from Scan(dataset, ordering.reading, step, _merge, joins)
        ends = dataset.units_at(np.array([(b.first, b.last) for b in batches], np.int64))
        groups, sequences = self._unit_groups(), defaultdict(list)
        for (first, last), batch in zip(ends.tolist(), batches, strict=True):
            sequences[groups[first]].append((range(first, last + 1), batch))
        runs = [
            (
                sorted({unit for units, _ in stretch for unit in units}),
                _counter(ordering, [batch for _, batch in stretch]),
            )
            for sequence in sequences.values()
            for stretch in _disordered_stretches(ordering, sequence)
        ]
        tallies = (yield from Fold(dataset, ordering.reading, runs)) if runs else []
        return merge_tallies([nulls, *tallies])

    def _count_in_groups(self) -> Steps[ViolationCount]:
        dataset, columns = self.side.dataset, tuple(dict.fromkeys(self.columns))
        per = own_codec(dataset.schema, self._per)
        emit = partial(emit_own_rows, self.side.scope, per, columns)
        size = dataset.rows * row_bytes(dataset, columns)
        feed = Feed(dataset, self.side.scope.reading(columns), emit)
        reduce = partial(_count_bucket, self._ordering, per)
        nulls, tallies = yield from Shuffle([feed], merge_tallies, bucket_count(size), size, reduce)
        return merge_tallies([nulls, *tallies])


def _summarize(ordering: Ordering, rows: Rows) -> tuple[ViolationCount, list[_Batch]]:
    live, nulls = ordering.scope.split(rows, ordering.columns)
    if not len(live):
        return nulls, []
    keys, ordered, ends = ordering.codec(live.table), not len(ordering.descents(live)), [0, -1]
    if not ordered:
        order = ranks(keys, ordering.descending)
        ends = [int(order.argmin()), int(order.argmax())]
    least, greatest = plain_keys(live.take(np.array(ends) % len(live)).table, ordering.columns)
    widths = [_width(part) for part in keys]
    size = sum(part.nbytes for part in keys)
    first, last = int(live.where[0]), int(live.where[len(live) - 1])
    return nulls, [_Batch(first, last, len(live), size, ordered, least, greatest, widths)]


def _all_in_order(state: tuple[ViolationCount, list[_Batch]]) -> bool:
    nulls, batches = state
    return not nulls.count and all(batch.ordered for batch in batches)


def _width(key_part: pa.Array) -> int:
    if key_part.type == pa.int64():
        return 0 if key_part.null_count else -1
    return pc.max(pc.binary_length(key_part)).as_py() or 0


def _merge(
    states: list[tuple[ViolationCount, list[_Batch]]],
) -> tuple[ViolationCount, list[_Batch]]:
    return merge_tallies(tally for tally, _ in states), chained(batches for _, batches in states)


def _disordered_stretches(
    ordering: Ordering, sequence: list[tuple[range, _Batch]]
) -> Iterator[list[tuple[range, _Batch]]]:
    """The stretches of units that hold disorder, each of which can be counted on its own.

    A stretch ends where every row before may precede every row after.
    """
    key = cmp_to_key(partial(compare, descending=ordering.descending))
    greatest = list(accumulate((b.greatest for _, b in sequence), partial(max, key=key)))
    least = list(accumulate((b.least for _, b in reversed(sequence)), partial(min, key=key)))[::-1]
    cuts = [
        cut
        for cut in range(1, len(sequence))
        if sequence[cut - 1][0] != sequence[cut][0]
        and ordering.may_follow(greatest[cut - 1], least[cut])
    ]
    for start, stop in pairwise([0, *cuts, len(sequence)]):
        batches = [batch for _, batch in sequence[start:stop]]
        chain = all(ordering.may_follow(a.greatest, b.least) for a, b in pairwise(batches))
        if not chain or not all(batch.ordered for batch in batches):
            yield sequence[start:stop]


def _counter(ordering: Ordering, batches: list[_Batch]) -> partial[ViolationCount]:
    rows = sum(batch.rows for batch in batches)
    if rows <= MAX_ROWS_IN_MEMORY and sum(batch.size for batch in batches) <= _MAX_BYTES_IN_MEMORY:
        return partial(_count_in_memory, ordering)
    widths = np.max([batch.widths for batch in batches], axis=0).tolist()
    if sum(widths) > MAX_STREAMED_KEY_BYTES:
        raise DataError(
            f"a stretch of {rows:,} rows is in disorder, and its keys are longer "
            f"than {MAX_STREAMED_KEY_BYTES:,} bytes, so the disorder cannot be counted",
            hint="Sort by a shorter key.",
        )
    count = _find_streaming if ordering.scope.sinks else _count_streaming
    return partial(count, ordering, rows, widths)


def _count_in_memory(ordering: Ordering, batches: Iterator[Rows]) -> ViolationCount:
    pieces = [ordering.scope.live(rows).select(ordering.columns) for rows in batches]
    return ordering.misplaced(Rows.concat(pieces))[0]


def _count_streaming(
    ordering: Ordering, total: int, widths: list[int], batches: Iterator[Rows]
) -> ViolationCount:
    """Counts the misplaced rows without finding them.

    The examples are rows that come right after a row which they should precede.
    """
    examples, previous, longest = ViolationCount(), None, 0
    for rows, levels in _with_levels(ordering, total, widths, batches):
        longest = max(longest, int(levels.max()) + 1)
        window = rows if previous is None else Rows.concat([previous, rows])
        falls = ordering.descents(window)
        examples = merge_tallies([examples, tally_of(window, falls, ordering.columns, falls - 1)])
        previous = rows.take(np.array([len(rows) - 1]))
    return ViolationCount(count=total - longest, examples=examples.examples)


def _find_streaming(
    ordering: Ordering, total: int, widths: list[int], batches: Iterator[Rows]
) -> ViolationCount:
    """Finds every misplaced row, for the sinks, by spilling the keys and reading them backward."""
    tally, starts, longest = ViolationCount(), [], 0
    with tempfile.TemporaryFile(prefix="dataspot-") as spill:
        for rows, levels in _with_levels(ordering, total, widths, batches):
            longest = max(longest, int(levels.max()) + 1)
            starts.append(spill.tell())
            pickle.dump((rows, levels), spill)
        for start in reversed(starts):
            spill.seek(start)
            rows, levels = pickle.load(spill)
            kept = trace_back(levels, longest)
            longest -= int(kept.sum())
            misplaced = np.flatnonzero(~kept)
            found = tally_of(rows, misplaced, ordering.columns, sinks=ordering.scope.sinks)
            tally = merge_tallies([found, tally])
    return replace(tally, rows=0)


def _with_levels(
    ordering: Ordering, total: int, widths: list[int], batches: Iterator[Rows]
) -> Iterator[tuple[Rows, np.ndarray]]:
    """Each batch's live rows, with their levels from patience sorting, whose piles are on disk."""
    simple, patience = widths == [-1], None
    with tempfile.TemporaryFile(prefix="dataspot-") as scratch:
        for batch in batches:
            rows = ordering.scope.live(batch).select(ordering.columns)
            if not len(rows):
                continue
            keys, step = ordering.codec(rows.table), len(rows) if simple else _PORTABLE_ROWS
            levels = []
            for start in range(0, len(rows), step):
                part = [key[start : start + step] for key in keys]
                if simple:
                    values = ranks(part, ordering.descending)
                else:
                    values = portable_ranks(part, ordering.descending, widths)
                if patience is None:
                    tails = np.memmap(scratch, values.dtype, "w+", shape=total)
                    patience = Patience(np.asarray(tails), ordering.strict)
                levels.append(patience.feed(values))
            yield rows, np.concatenate(levels)


def _count_bucket(
    ordering: Ordering, per: Codec, bucket: int, tables: Iterable[pa.Table]
) -> ViolationCount:
    rows, hot_groups = split_bucket(tables, per)
    tallies = [_count_hot_group(ordering, group) for group in hot_groups]
    if rows:
        groups, _ = group_numbers(KeyIndex(per(rows.table)).firsts)
        order = np.argsort(groups, kind="stable")
        tallies.append(ordering.misplaced(rows.take(order), groups[order])[0])
    return merge_tallies(tallies)


def _count_hot_group(ordering: Ordering, group: HotGroup) -> ViolationCount:
    """Streams the group, as is done for a folder. The shuffle has already applied the scope."""
    unfiltered = replace(ordering.scope, filters=(), null_columns=(), typed=None)
    ordering = replace(ordering, scope=unfiltered)
    _, batches = _merge([_summarize(ordering, rows) for rows in group])
    if not any(_disordered_stretches(ordering, [(range(1), batch) for batch in batches])):
        return ViolationCount()
    return _counter(ordering, batches)(iter(group))
