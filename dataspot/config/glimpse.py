"""A quick look at a dataset: its columns, and some values of each."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from dataspot.datasets.dataset import Dataset
from dataspot.datasets.reading import UnitReader
from dataspot.datasets.rows import FILE_COLUMN, Rows
from dataspot.datasets.source import Source
from dataspot.engine.rounds import Runner
from dataspot.engine.run import Session
from dataspot.methods.scope import open_sides
from dataspot.requests import Fold, Steps, Visit, Want
from dataspot.values.arrays import whole
from dataspot.values.families import family
from dataspot.values.unifying import simplified

MAX_COLUMNS = 200
"""So many columns get rules of their own."""
_MAX_ROWS = 50_000
_MAX_CHUNKS = 200
_MAX_UNITS = 12


@dataclass(frozen=True)
class Column:
    field: pa.Field
    values: pa.Array
    """In row order. For a partition column, the value of every file."""
    is_partition: bool


@dataclass(frozen=True)
class Glimpse:
    dataset: Dataset
    types: dict[str, list[pa.DataType]]
    """For each column that all files have, its types in them."""
    patchy: list[str]
    """The columns that only some files have."""
    columns: list[Column]
    unreadable: list[str]
    """Why other columns could not be read."""


def glimpse(current: Session, name: str) -> Glimpse:
    source = current.catalog.source(name)
    (listed,) = _run(current, [_open(name, ())], strict=True)
    everywhere, patchy = _names(listed.result)
    (described,) = _run(current, [_open(name, everywhere)], strict=True)
    dataset = described.result
    types = {column: _types(dataset, column) for column in everywhere}
    flat = [c for c in everywhere if all(family(simplified(t)) != "nested" for t in types[c])]
    flat = flat[:MAX_COLUMNS]
    units = max(2, min(_MAX_UNITS, _MAX_CHUNKS // max(1, len(flat))))
    runners = _run(current, [_column(source, column, units) for column in flat], strict=False)
    columns = [runner.result for runner in runners if runner.error is None]
    unreadable = dict.fromkeys(str(runner.error) for runner in runners if runner.error)
    return Glimpse(dataset, types, patchy, columns, list(unreadable))


def _run(current: Session, all_steps: Sequence[Steps[object]], strict: bool) -> list[Runner]:
    runners = [Runner(steps) for steps in all_steps]
    current.engine.run(runners)
    if strict and (error := next((runner.error for runner in runners if runner.error), None)):
        raise error
    return runners


def _open(name: str, peek: Sequence[str]) -> Steps[Dataset]:
    (side,) = yield from open_sides(Want(name, peek=peek))
    return side.dataset


def _names(dataset: Dataset) -> tuple[list[str], list[str]]:
    """The columns that all files have, and the others."""
    layouts = {(*part.layout.schema.names, *part.file.partition): None for part in dataset.parts}
    names = dict.fromkeys(name for layout in layouts for name in layout if name != FILE_COLUMN)
    common = set(names).intersection(*layouts)
    return [name for name in names if name in common], [n for n in names if n not in common]


def _types(dataset: Dataset, name: str) -> list[pa.DataType]:
    if dataset.is_partition(name):
        return [dataset.source.partitions.field(name).type]
    schemas = {id(part.layout.schema): part.layout.schema for part in dataset.parts}.values()
    if dataset.settled is not None:
        schemas = {0: dataset.settled}.values()
    return list({s.field(i).type: None for s in schemas for i in s.get_all_field_indices(name)})


def _column(source: Source, name: str, units: int) -> Steps[Column]:
    (side,) = yield from open_sides(Want(source.name, (name,)))
    dataset, field = side.dataset, side.dataset.schema.field(name)
    if dataset.is_partition(name):
        values = source.constants([part.number for part in dataset.parts], [name]).column(0)
        return Column(field, whole(values), is_partition=True)
    small = dataset.rows <= _MAX_ROWS
    count = min(_MAX_CHUNKS if small else units, len(dataset.units))
    chosen = np.linspace(0, len(dataset.units) - 1, count).astype(int).tolist()
    rows = _MAX_ROWS if small else _MAX_ROWS // count
    if dataset.seekable:
        read = yield Visit(dataset, dict.fromkeys(chosen, partial(_of_unit, name, rows)))
        pieces = [read[unit] for unit in chosen]
    else:
        runs = [([unit], partial(_of_text, rows)) for unit in chosen]
        pieces = yield Fold(dataset, [name], runs, stops_early=True)
    return Column(field, pa.chunked_array(pieces, field.type).combine_chunks(), is_partition=False)


def _of_unit(name: str, count: int, reader: UnitReader) -> pa.Array:
    return _first(count, reader.read([name], [(0, min(count, reader.rows))]))


def _of_text(count: int, batches: Iterator[Rows]) -> pa.Array:
    return _first(count, next(batches))


def _first(count: int, rows: Rows) -> pa.Array:
    """A copy, since a slice would keep its whole block in memory."""
    return whole(rows.table.column(0).take(np.arange(min(count, len(rows)))))
