"""Rows in scope for each value of some columns."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dataspot.datasets.rows import Rows, position_of
from dataspot.methods.group_counts import numbered
from dataspot.methods.scope import Scope, Side
from dataspot.requests import Scan, Steps


class Groups(NamedTuple):
    keys: Rows
    """Each group's values, at a position in its first file."""
    counts: np.ndarray


def needs_scan(side: Side, columns: Sequence[str]) -> bool:
    """A database keeps no row count, so it scans its table for one."""
    return side.dataset.table is not None or _reads_rows(side, columns)


def _reads_rows(side: Side, columns: Sequence[str]) -> bool:
    return bool(side.scope.filters) or not all(map(side.dataset.is_partition, columns))


def count_groups(side: Side, columns: Sequence[str]) -> Steps[Groups]:
    """A folder is a group even if it has no row in scope. Without columns there is one group."""
    dataset, merge = side.dataset, partial(_merge, columns)
    found = [Groups(Rows.empty(dataset.schema, columns), np.empty(0, np.int64))]
    scans = _reads_rows(side, columns)
    if dataset.parts and all(map(dataset.is_partition, columns)):
        numbers = [part.number for part in dataset.parts]
        positions = np.array([position_of(number, 0) for number in numbers])
        sizes = [0 if scans else part.rows for part in dataset.parts]
        values = dataset.source.constants(numbers, columns)
        found.append(Groups(Rows(values, positions), np.array(sizes, np.int64)))
    if scans:
        step = partial(_count, side.scope, columns)
        found += yield from Scan(
            dataset, side.scope.reading(columns), step, merge, filters=side.scope.filters
        )
    return merge([found])[0]


def count_in_batches(batches: Iterable[Rows], columns: Sequence[str]) -> Groups:
    """The groups of at least one batch of rows that are all in scope."""
    return _merge(columns, [_count(Scope(), columns, rows) for rows in batches])[0]


def _count(scope: Scope, columns: Sequence[str], rows: Rows) -> list[Groups]:
    live = scope.live(rows).select(columns)
    return _merge(columns, [[Groups(live, np.ones(len(live), np.int64))]])


def _merge(columns: Sequence[str], states: list[list[Groups]]) -> list[Groups]:
    pieces = [groups for state in states for groups in state]
    if not pieces:
        return []
    counts = np.concatenate([groups.counts for groups in pieces])
    if not columns:
        return [Groups(Rows(pa.table({}), range(1)), counts.sum(keepdims=True))]
    keys = Rows.concat([groups.keys for groups in pieces])
    numbers, firsts = numbered(keys.table, columns)
    totals = np.zeros(len(firsts), np.int64)
    np.add.at(totals, numbers, counts)
    return [Groups(keys.take(firsts), totals)]
