"""The commonest values among the failing rows, in bounded memory.

Rows are counted by value and by *level*, which a hash of the row's position gives: half of all rows
reach level 1, a quarter level 2, and so on. While there are too many counters, those of the lowest
level are dropped. What is left counts a random part of the rows, and is scaled up. Which part that
is depends on the rows alone, so no batching or order of merging changes the result.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataspot.datasets.rows import Rows
from dataspot.keys.hashing import hash_keys
from dataspot.methods.sinks import FailingRows, Sink
from dataspot.records import record
from dataspot.values.arrays import as_mask, whole
from dataspot.values.families import family
from dataspot.values.shown import shown

MAX_COUNTERS = 20_000
MAX_VALUE_BYTES = 500
MAX_COLUMNS = 8
"""Of one value. With more, it would be nearly a whole row."""
_FEWEST_FOR_AN_ESTIMATE = 10


@record
class _Counters:
    rows: Rows
    """For each counter, the first of its rows. One value and level may have several counters."""
    counts: np.ndarray
    floor: int = 0
    """Rows of a lower level were dropped."""

    @classmethod
    def joined(cls, parts: Sequence[_Counters]) -> _Counters:
        floor = max(part.floor for part in parts)
        parts = [part._raised_to(floor) for part in parts]
        counts = np.concatenate([part.counts for part in parts])
        return cls(Rows.concat([part.rows for part in parts]), counts, floor).bounded()

    def bounded(self) -> _Counters:
        """Adding up is put off until there is much of it, since most batches have few failures."""
        return self.trimmed() if len(self.counts) > 2 * MAX_COUNTERS else self

    def trimmed(self) -> _Counters:
        levels = _levels(self.rows)
        # Where most values differ, the top levels alone overflow, so the rest need no hashing.
        guess = self.floor + (len(levels) // (4 * MAX_COUNTERS)).bit_length()
        if guess > self.floor:
            top = self._keeping(levels >= guess, guess)._trimmed(levels[levels >= guess])
            if top.floor > guess:
                return top
        return self._trimmed(levels)

    def _trimmed(self, levels: np.ndarray) -> _Counters:
        summed = self.summed(levels)
        at_or_above = np.cumsum(np.bincount(_levels(summed.rows))[::-1])[::-1]
        return summed._raised_to(int(np.count_nonzero(at_or_above > MAX_COUNTERS)))

    def summed(self, groups: np.ndarray) -> _Counters:
        """One counter for each value in each of these groups."""
        for column in self.rows.table.columns:
            groups = _numbered(pa.array(groups * len(groups) + _numbered(whole(column))))
        counts, positions = np.bincount(groups, self.counts).astype(np.int64), self.rows.positions
        firsts, members = np.full(len(counts), np.iinfo(np.int64).max), np.empty_like(counts)
        np.minimum.at(firsts, groups, positions)
        members[groups] = np.arange(len(groups))
        return _Counters(Rows(self.rows.table.take(members), firsts), counts, self.floor)

    def _raised_to(self, floor: int) -> _Counters:
        return self if floor <= self.floor else self._keeping(_levels(self.rows) >= floor, floor)

    def _keeping(self, kept: np.ndarray, floor: int) -> _Counters:
        return _Counters(self.rows.filter(kept), self.counts[kept], floor)


def _levels(rows: Rows) -> np.ndarray:
    """The number of zero bits at the end of each position's hash."""
    hashes = hash_keys([pa.array(rows.positions + 1)])
    return np.frexp((hashes & -hashes).astype(np.float32))[1].astype(np.int64) - 1


def _numbered(values: pa.Array) -> np.ndarray:
    """Equal values get equal numbers, from 0 up."""
    if values.null_count == len(values):
        return np.zeros(len(values), np.int64)
    return pc.dictionary_encode(values, "encode").indices.to_numpy().astype(np.int64)


class Common(NamedTuple):
    values: dict[str, Any]
    """By column, as a report shows them."""
    rows: int


@record
class ValueCounts:
    rows: int
    """How many failing rows were taken."""
    counters: dict[tuple[tuple[str, pa.DataType], ...], _Counters] = field(compare=False)
    """By the names and types of the columns that make up a value."""

    def commonest(self, limit: int) -> tuple[list[Common], bool]:
        """The most frequent first, and whether any count is an estimate."""
        found, estimated = [], False
        for _, counters in sorted(self.counters.items(), key=lambda item: str(item[0])):
            sample = counters.trimmed()
            totals = sample.summed(np.zeros(len(sample.counts), np.int64))
            best = np.lexsort((totals.rows.positions, -totals.counts))[:limit]
            if totals.floor:
                best, estimated = best[totals.counts[best] >= _FEWEST_FOR_AN_ESTIMATE], True
            table = totals.rows.table.take(best)
            columns = {name: shown(table[name]) for name in table.column_names}
            for at, count in enumerate(totals.counts[best].tolist()):
                values = {name: column[at] for name, column in columns.items()}
                found.append(Common(values, min(self.rows, count << totals.floor)))
        return sorted(found, key=lambda common: -common.rows)[:limit], estimated


class TopValues(Sink[ValueCounts]):
    """Counts each column at fault on its own, or else the check's columns as one value."""

    def take(self, failing: FailingRows) -> ValueCounts:
        counters = {}
        for rows in _offending(failing):
            columns = tuple((column.name, column.type) for column in rows.table.schema)
            counters[columns] = _Counters(rows, np.ones(len(rows), np.int64)).bounded()
        return ValueCounts(len(failing.bad), counters)

    def merge(self, states: Sequence[ValueCounts]) -> ValueCounts:
        parts = defaultdict(list)
        for state in states:
            for columns, counters in state.counters.items():
                parts[columns].append(counters)
        counters_of = {columns: _Counters.joined(some) for columns, some in parts.items()}
        return ValueCounts(sum(state.rows for state in states), counters_of)


TOP_VALUES = TopValues()


def _offending(failing: FailingRows) -> Iterator[Rows]:
    """Leaves out lists, structs and long values."""
    by_column = [([name], bad) for name, bad in failing.by_column().items()]
    for columns, bad in by_column or [(list(failing.columns), failing.bad)]:
        # For a path through lists, `extra` has the element at fault.
        arrays = {
            name: (failing.extra or {}).get(name, failing.rows.table[name]) for name in columns
        }
        kinds = {family(array.type) for array in arrays.values()}
        if not 0 < len(arrays) <= MAX_COLUMNS or "nested" in kinds:
            continue
        rows = Rows(pa.table(arrays).take(bad), failing.rows.at(bad))
        for name in (name for name in arrays if family(arrays[name].type) == "bytes"):
            too_long = pc.greater(pc.binary_length(rows.table[name]), MAX_VALUE_BYTES)
            rows = rows.filter(~as_mask(too_long))
        if len(rows):
            yield rows
