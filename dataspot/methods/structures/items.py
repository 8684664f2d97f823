"""The distinct values of some columns, numbered as one list of *items*."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataspot.datasets.rows import Rows
from dataspot.errors import TooLarge
from dataspot.keys.codec import encode, own_codec, refuse_nested
from dataspot.keys.index import KeyIndex, repeats
from dataspot.methods.joins import codecs_between
from dataspot.methods.scope import Scope, Side
from dataspot.records import record
from dataspot.requests import Scan, Steps
from dataspot.values.arrays import as_mask, whole
from dataspot.values.shown import shown

MAX_ITEMS = 20_000_000
COPIES = "\0copies"
"""A column that says how many equal rows a row stands for."""
NARROW = "Narrow the rule with `where`."
SAMPLE_OR_NARROW = "Let it sample, or narrow the rule with `where`."


def copies_of(rows: Rows) -> np.ndarray:
    if COPIES in rows.table.column_names:
        return rows.table[COPIES].to_numpy()
    return np.ones(len(rows), np.int64)


def condensed(rows: Rows) -> Rows:
    """The first of each set of equal rows, with their COPIES."""
    names = [name for name in rows.table.column_names if name != COPIES]
    table, copies = rows.table.select(names), copies_of(rows).copy()
    later, firsts = repeats(own_codec(table.schema, names)(table))
    np.add.at(copies, firsts, copies[later])
    keep = np.ones(len(rows), bool)
    keep[later] = False
    return Rows(table.append_column(COPIES, pa.array(copies)), rows.where).filter(keep)


@record
class Items:
    """Numbered by first appearance, column after column. Values compare as keys do."""

    columns: Sequence[str]
    distinct: list[Rows]
    """For each column, the first row with each of its values, and the COPIES."""
    numbers: list[np.ndarray]
    """For each column, the item that each of those values is."""

    @property
    def rows(self) -> int:
        return int(copies_of(self.distinct[0]).sum())

    def count(self, columns: int | None = None) -> int:
        """The number of items in the first `columns` columns; by default in all."""
        return max(int(numbers.max(initial=-1)) for numbers in self.numbers[:columns]) + 1

    def occurrences(self, column: int) -> np.ndarray:
        """For each item, the rows that have it in this column."""
        copies = copies_of(self.distinct[column])
        return np.bincount(self.numbers[column], copies, self.count()).astype(np.int64)

    def null(self) -> int | None:
        for rows, numbers in zip(self.distinct, self.numbers, strict=True):
            if rows.table[0].null_count:
                return int(numbers[as_mask(rows.table[0].is_null())][0])
        return None

    def shown(self, item: int) -> Any:
        return next(
            shown(rows.table[0].take(places))[0]
            for rows, numbers in zip(self.distinct, self.numbers, strict=True)
            if len(places := np.flatnonzero(numbers == item))
        )


class Numbered(NamedTuple):
    """Rows whose values are replaced by their items' numbers."""

    positions: np.ndarray
    columns: np.ndarray
    """One line for each column."""

    def take(self, rows: np.ndarray) -> Numbered:
        return Numbered(self.positions[rows], self.columns[:, rows])


class ItemLimits(NamedTuple):
    rows: int | None = None
    items: int = MAX_ITEMS
    """In any one column."""
    hint: str = NARROW

    def enforce(self, rows: int, items: int = 0) -> None:
        if self.rows is not None and rows > self.rows:
            raise TooLarge(f"there are more than {self.rows:,} rows in scope", hint=self.hint)
        if items > self.items:
            raise TooLarge(f"there are more than {self.items:,} items in scope", hint=self.hint)


def list_items(
    side: Side, columns: Sequence[str], limits: ItemLimits | None = None
) -> Steps[Items]:
    """Takes one pass."""
    limits = limits or ItemLimits()
    schema, scope = side.dataset.schema, side.scope
    refuse_nested(schema, columns)
    codecs = {
        (this, earlier): codecs_between(side, [columns[this]], side, [columns[earlier]])
        for this in range(len(columns))
        for earlier in range(this)
    }
    if not scope.filters:
        limits.enforce(side.dataset.rows)
    step, merge = partial(_distinct, scope, columns, limits), partial(_merge, limits)
    distinct = yield from Scan(side.dataset, scope.reading(columns), step, merge)
    distinct = distinct or [condensed(Rows.empty(schema, [name])) for name in columns]
    numbers: list[np.ndarray] = []
    count = 0
    for this, rows in enumerate(distinct):
        own = np.full(len(rows), -1, np.int32)
        for earlier, known in enumerate(numbers):
            ours, theirs = codecs[this, earlier]
            found = KeyIndex(theirs(distinct[earlier].table)).find(ours(rows.table))
            own[found >= 0] = known[found[found >= 0]]
        new = np.flatnonzero(own < 0)
        own[new] = np.arange(count, count := count + len(new))
        numbers.append(own)
    return Items(columns, distinct, numbers)


def read_numbered(
    side: Side, items: Items, thin: Callable[[Numbered], Numbered] | None = None
) -> Steps[Numbered]:
    """The live rows, in a second pass. `thin` drops unneeded ones, from batches and merges."""
    indexes = [KeyIndex(encode(whole(rows.table[0]))) for rows in items.distinct]
    step = partial(_numbered, side.scope, items.columns, indexes, items.numbers, thin)
    merge = partial(_joined, len(items.columns), thin)
    return (yield from Scan(side.dataset, side.scope.reading(items.columns), step, merge))


def _dictionary(column: pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    """Distinct values, and each row's place among them: far quicker than encoding every row."""
    if column.null_count == len(column):
        return pa.nulls(min(1, len(column)), column.type), np.zeros(len(column), np.int32)
    encoded = pc.dictionary_encode(whole(column), null_encoding="encode")
    return encoded.dictionary, encoded.indices.to_numpy()


def _distinct(scope: Scope, columns: Sequence[str], limits: ItemLimits, rows: Rows) -> list[Rows]:
    live, found = scope.live(rows), []
    for name in columns:
        values, places = _dictionary(live.table[name])
        limits.enforce(len(live), len(values) - 2)  # Zero and NaN may each be there twice.
        firsts = np.full(len(values), len(live))
        np.minimum.at(firsts, places, np.arange(len(live)))
        table = pa.table({name: values, COPIES: np.bincount(places, minlength=len(values))})
        found.append(Rows(table, live.at(firsts)))
    return found


def _merge(limits: ItemLimits, states: list[list[Rows]]) -> list[Rows]:
    by_column = zip(*filter(None, states), strict=True)
    merged = [condensed(Rows.concat(pieces)) for pieces in by_column]
    for rows in merged:
        limits.enforce(int(copies_of(rows).sum()), len(rows))
    return merged


def _numbered(
    scope: Scope,
    columns: Sequence[str],
    indexes: Sequence[KeyIndex],
    numbers: Sequence[np.ndarray],
    thin: Callable[[Numbered], Numbered] | None,
    rows: Rows,
) -> Numbered:
    live = scope.live(rows)
    lines = np.empty((len(columns), len(live)), np.int32)
    for line, name, index, known in zip(lines, columns, indexes, numbers, strict=True):
        values, places = _dictionary(live.table[name])
        line[:] = known[index.find(encode(values))][places]
    found = Numbered(live.positions, lines)
    return thin(found) if thin else found


def _joined(
    width: int, thin: Callable[[Numbered], Numbered] | None, states: list[Numbered]
) -> Numbered:
    states = states or [Numbered(np.empty(0, np.int64), np.empty((width, 0), np.int32))]
    found = Numbered(*(np.concatenate(parts, axis=-1) for parts in zip(*states, strict=True)))
    return thin(found) if thin else found
