"""A quick look at a dataset: its columns, and some values of each."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa

from dataspot.datasets.dataset import Dataset
from dataspot.datasets.reading import UnitReader
from dataspot.datasets.rows import FILE_COLUMN, Rows
from dataspot.datasets.source import Source
from dataspot.engine.rounds import Runner
from dataspot.engine.run import Session
from dataspot.methods.scope import open_sides
from dataspot.records import record
from dataspot.requests import Fold, Steps, Visit, Want
from dataspot.values.arrays import whole
from dataspot.values.families import family
from dataspot.values.fields import MAX_DEPTH, FieldPath, resolve, starts_of
from dataspot.values.meanings import declared_type
from dataspot.values.unifying import simplified

MAX_COLUMNS = 200
"""At most this many columns and struct fields get rules of their own."""
_MAX_FIELDS = 10 * MAX_COLUMNS
_MAX_ROWS = 50_000
_MAX_CHUNKS = 200
_MAX_UNITS = 12


@record
class Column:
    field: pa.Field
    values: pa.Array
    """In row order. For a partition column, the value of every file."""
    is_partition: bool


@record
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
    fields = _struct_fields(dataset, everywhere)
    parents = {start for field in fields for start in starts_of(field)[1:]} - set(fields)
    flat = [c for c in everywhere if c not in parents and all(map(_is_flat, types[c]))]
    flat = [*flat, *fields][:MAX_COLUMNS]
    units = max(2, min(_MAX_UNITS, _MAX_CHUNKS // max(1, len(flat))))
    runners = _run(current, [_column(source, column, units) for column in flat], strict=False)
    columns = [runner.result for runner in runners if runner.error is None]
    unreadable = dict.fromkeys(str(runner.error) for runner in runners if runner.error)
    return Glimpse(dataset, types, patchy, columns, list(unreadable))


def first_columns(current: Session, names: Sequence[str]) -> list[frozenset[str] | None]:
    """For each dataset, the columns of its first file; None if that cannot be read."""
    opening = [open_sides(Want(name, keep=lambda _, numbers: numbers[:1])) for name in names]
    return [
        None if runner.error else frozenset(_names(runner.result[0].dataset)[0])
        for runner in _run(current, opening, strict=False)
    ]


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


def _struct_fields(dataset: Dataset, columns: Sequence[str]) -> list[str]:
    """The paths to the single values in structs that every file has."""
    format, stored = dataset.source.format, set(dataset.stored(columns))
    schemas = [
        format.structure(part.layout) for part in dataset.parts if any(part.layout.unit_rows)
    ]
    in_each = [
        dict.fromkeys(islice(_leaf_names(schema, stored), _MAX_FIELDS))
        for schema in {id(schema): schema for schema in schemas}.values()
    ]
    first = in_each[0] if in_each else {}
    return [name for name in first if name not in columns and all(name in n for n in in_each)]


def _leaf_names(schema: pa.Schema, columns: Collection[str]) -> Iterator[str]:
    """Leaves out the fields whose path would mean another field, one with dots in its name."""
    for column in schema:
        if column.name in columns and pa.types.is_struct(column.type):
            for path in _leaves(FieldPath(column.name), column.type):
                if resolve(schema, path.name) == path:
                    yield path.name


def _leaves(path: FieldPath, type_: pa.DataType) -> Iterator[FieldPath]:
    if _is_flat(type_):
        yield path
    elif pa.types.is_struct(type_) and len(path.steps) < MAX_DEPTH:
        for field in type_:
            yield from _leaves(FieldPath(path.column, (*path.steps, field.name)), field.type)


def _is_flat(type_: pa.DataType) -> bool:
    return family(simplified(type_)) != "nested"


def _types(dataset: Dataset, name: str) -> list[pa.DataType]:
    if dataset.is_partition(name):
        return [dataset.source.partitions.field(name).type]
    schemas = {id(part.layout.schema): part.layout.schema for part in dataset.parts}.values()
    if dataset.settled is not None:
        schemas = {0: dataset.settled}.values()
    fields = (s.field(i) for s in schemas for i in s.get_all_field_indices(name))
    return list(dict.fromkeys(map(declared_type, fields)))


def _column(source: Source, name: str, units: int) -> Steps[Column]:
    (side,) = yield from open_sides(Want(source.name, (name,)))
    dataset, field = side.dataset, side.dataset.schema.field(name)
    if dataset.is_partition(name):
        values = source.constants([part.number for part in dataset.parts], [name]).column(0)
        return Column(field, whole(values), is_partition=True)
    small = dataset.expected_rows <= _MAX_ROWS
    count = min(_MAX_CHUNKS if small else units, len(dataset.units))
    chosen = np.linspace(0, len(dataset.units) - 1, count).astype(int).tolist()
    rows = _MAX_ROWS if small else _MAX_ROWS // count
    if dataset.table is not None:
        runs = [([unit], partial(_of_table, field, rows)) for unit in chosen]
        pieces = yield from Fold(dataset, [name], runs, stops_early=True)
    elif dataset.seekable:
        read = yield from Visit(dataset, dict.fromkeys(chosen, partial(_of_unit, name, rows)))
        pieces = [read[unit] for unit in chosen]
    else:
        runs = [([unit], partial(_of_text, rows)) for unit in chosen]
        pieces = yield from Fold(dataset, [name], runs, stops_early=True)
    return Column(field, pa.chunked_array(pieces, field.type).combine_chunks(), is_partition=False)


def _of_unit(name: str, count: int, reader: UnitReader) -> pa.Array:
    return _first(count, reader.read([name], [(0, min(count, reader.rows))]))


def _of_text(count: int, batches: Iterator[Rows]) -> pa.Array:
    return _first(count, next(batches))


def _of_table(field: pa.Field, count: int, batches: Iterator[Rows]) -> pa.Array:
    """A database sends few rows at first, and a unit may have none."""
    values = pa.nulls(0, field.type)
    while len(values) < count and (rows := next(batches, None)):
        values = pa.concat_arrays([values, _first(count - len(values), rows)])
    return values


def _first(count: int, rows: Rows) -> pa.Array:
    """A copy, since a slice would keep its whole block in memory."""
    return whole(rows.table.column(0).take(np.arange(min(count, len(rows)))))
