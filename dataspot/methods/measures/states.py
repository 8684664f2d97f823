"""The groups of a measure, each with a mergeable state for each aggregate."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from dataspot.datasets.rows import ROW_BITS, Rows, position_of
from dataspot.errors import DataError
from dataspot.keys.codec import Codec, own_codec
from dataspot.keys.numbering import number_keys
from dataspot.methods.scope import Scope, Side
from dataspot.records import record
from dataspot.requests import Scan, Steps
from dataspot.sql import folds
from dataspot.sql.evaluation import Batch, explained
from dataspot.sql.tree import AggregateCall, columns_of
from dataspot.values.arrays import blank_table

MAX_GROUPS = 1_000_000
_MERGED_AT_ONCE = 16
_FILE_NUMBER = "\0file"


@record
class Grouped:
    keys: Rows
    """Each group's key, at a position in the first file that has it."""
    rows: np.ndarray
    """How many rows in scope each group has."""
    states: Sequence[folds.State]


@record
class Grouper:
    """Puts the rows in scope into groups, and evaluates aggregates' terms. Runs on workers."""

    text: str
    """The SQL, for messages."""
    scope: Scope
    key: Codec
    by_file: bool
    """Whether all rows of a file have one key, so that no key has to be read."""

    @classmethod
    def of(cls, side: Side, text: str, per: Sequence[str]) -> Grouper:
        dataset = side.dataset
        by_file = not dataset.stored(per) and not any(
            part.stores(name) for name in per for part in dataset.parts
        )
        return cls(text, side.scope, own_codec(dataset.schema, per), by_file)

    def reading(self, calls: Sequence[AggregateCall]) -> tuple[str, ...]:
        inputs = columns_of(node for call in calls for node in call.inputs)
        return self.scope.reading([*inputs, *(() if self.by_file else self.key.columns)])

    def terms(
        self, call: AggregateCall, table: pa.Table, groups: np.ndarray
    ) -> tuple[pa.Array, np.ndarray]:
        """The values that the aggregate takes, and the group of each."""
        with explained(self.text, table.schema):
            rows = Batch.of(table, columns_of(call.inputs), self.scope.timezone)
            values, present = folds.terms(call, rows)
        return values, groups if len(values) == len(groups) else groups[present]

    def split(self, live: Rows) -> tuple[Rows, np.ndarray]:
        """The distinct keys of a batch, and each row's index among them."""
        if self.by_file:
            first = live.at(np.arange(min(1, len(live))))
            numbers = pa.table({_FILE_NUMBER: first >> ROW_BITS})
            return Rows(numbers, first), np.broadcast_to(np.int64(0), len(live))
        groups, firsts = number_keys(self.key(live.table))
        return live.select(self.key.columns).take(firsts), groups

    def start(self, calls: Sequence[AggregateCall], rows: Rows) -> list[Grouped]:
        live = self.scope.live(rows)
        if not len(live):
            return []
        keys, groups = self.split(live)
        states = [self.state(call, live.table, groups, len(keys)) for call in calls]
        # Where an aggregate takes every row, it has counted them already.
        counts = (state["count"].to_numpy() for state in states)
        sizes = next((c for c in counts if c.sum() == len(live)), None)
        return [Grouped(keys, np.bincount(groups) if sizes is None else sizes, states)]

    def state(
        self, call: AggregateCall, table: pa.Table, groups: np.ndarray, count: int
    ) -> folds.State:
        with explained(self.text, table.schema):
            return folds.start(call.function, *self.terms(call, table, groups), count)

    def merge(
        self, calls: Sequence[AggregateCall], lists: Sequence[list[Grouped]]
    ) -> list[Grouped]:
        pieces = [piece for some in lists for piece in some]
        while len(pieces) > 1:  # A few at a time, since merging copies them.
            pieces = [self._merged(calls, pieces[:_MERGED_AT_ONCE]), *pieces[_MERGED_AT_ONCE:]]
        return pieces

    def _merged(self, calls: Sequence[AggregateCall], pieces: Sequence[Grouped]) -> Grouped:
        keys = Rows.concat([piece.keys for piece in pieces])
        groups, firsts = self._numbered(keys)
        if len(firsts) > MAX_GROUPS:
            names = ", ".join(self.key.columns)
            cause = f"grouping by {names} gives more than the limit of {MAX_GROUPS:,} groups"
            raise DataError(cause, hint="Use coarser groups, or `reconcile` to check each key.")
        sizes = np.zeros(len(firsts), np.int64)
        np.add.at(sizes, groups, np.concatenate([piece.rows for piece in pieces]))
        states = []
        with explained(self.text, keys.table.schema):
            for call, *parts in zip(calls, *(piece.states for piece in pieces), strict=True):
                joined = {name: pa.concat_arrays([p[name] for p in parts]) for name in parts[0]}
                states.append(folds.merge(call.function, joined, groups, len(firsts)))
        return Grouped(keys.take(firsts), sizes, states)

    def _numbered(self, keys: Rows) -> tuple[np.ndarray, np.ndarray]:
        if keys.table.column_names == [_FILE_NUMBER]:
            return number_keys([pa.array(keys.positions >> ROW_BITS)])
        return number_keys(self.key(keys.table) or [pa.array(np.zeros(len(keys), np.int64))])


def scan_groups(side: Side, grouper: Grouper, calls: Sequence[AggregateCall]) -> Steps[Grouped]:
    step, merge = partial(grouper.start, calls), partial(grouper.merge, calls)
    pieces = yield from Scan(
        side.dataset, grouper.reading(calls), step, merge, filters=side.scope.filters
    )
    if grouper.by_file:
        pieces = [replace(p, keys=file_keys(side, grouper, p.keys.positions)) for p in pieces]
    return with_empty_groups(side, grouper, calls, pieces)


def with_empty_groups(
    side: Side, grouper: Grouper, calls: Sequence[AggregateCall], pieces: list[Grouped]
) -> Grouped:
    """Merges the pieces. A folder is a group even without rows, and so is a whole dataset."""
    nothing = Rows.empty(side.dataset.schema, grouper.reading(calls)).table
    if not grouper.key.columns:
        keys = Rows(blank_table(1), np.zeros(1, np.int64))
    elif grouper.by_file and side.dataset.parts:
        starts = [position_of(part.number, 0) for part in side.dataset.parts]
        keys = file_keys(side, grouper, np.array(starts))
    else:
        keys = Rows.empty(side.dataset.schema, grouper.key.columns)
    states = [grouper.state(call, nothing, np.empty(0, np.int64), len(keys)) for call in calls]
    empty = Grouped(keys, np.zeros(len(keys), np.int64), states)
    # Twice, so that the folders' files are merged even if there is no other piece.
    return grouper.merge(calls, [pieces or [empty], [empty]])[0]


def file_keys(side: Side, grouper: Grouper, positions: np.ndarray) -> Rows:
    """The keys of the rows at these positions, from their files' partition values."""
    if not grouper.key.columns:
        return Rows(blank_table(len(positions)), positions)
    numbers = (positions >> ROW_BITS).tolist()
    return Rows(side.dataset.source.constants(numbers, grouper.key.columns), positions)
