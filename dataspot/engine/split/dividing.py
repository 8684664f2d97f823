"""Reads some units whole, and puts each row on its side. Runs on workers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from itertools import groupby

import numpy as np
import pyarrow as pa

from dataspot.datasets.reading import Part, ReadSchema, UnitReader
from dataspot.datasets.row_sets import RowSet
from dataspot.datasets.rows import ROW_BITS, Rows
from dataspot.engine.split.columns import OutputColumn, stores
from dataspot.engine.split.outputs import Output, Piece, open_output
from dataspot.engine.stopping import check_stop
from dataspot.errors import ValueInDataError, explained
from dataspot.methods.scope import Scope
from dataspot.records import record
from dataspot.storage.files import Meter
from dataspot.storage.staging import Scratch
from dataspot.values.arrays import whole

ADDED_COLUMNS = pa.schema(
    [("_source_file", pa.string()), ("_source_row", pa.int64()), ("_rules", pa.list_(pa.string()))]
)
_FEW_GAPS = 1 / 2000
"""Up to this share of bad rows, slicing around them is cheaper than copying the others."""


@record
class Counted:
    """The rows of one dataset that a rule counts."""

    id: str
    rows: RowSet
    only_warns: bool


@record
class Target:
    """Where one side's rows go."""

    schema: pa.Schema
    scratch: Scratch | None
    """None if they are returned as tables."""


@record
class Division:
    """How to divide a dataset. Every task gets the same."""

    columns: Sequence[OutputColumn]
    shape: ReadSchema
    scope: Scope
    """The terms of the dataset's own `where` that its files' names did not settle."""
    targets: Mapping[str, Target]
    """By side, "good" or "bad". One that was not asked for is absent."""


@record
class Divided:
    pieces: dict[str, list[Piece]]
    """By side, in row order."""
    good_rows: int


def divide(
    division: Division,
    units: Sequence[tuple[Part, int]],
    counted: Sequence[Counted],
    held: dict[str, pa.Table],
) -> Divided:
    outputs = {side: open_output(t.schema, t.scratch) for side, t in division.targets.items()}
    place = None
    try:
        for _, group in groupby(units, lambda pair: pair[0].number):
            members = list(group)
            part, place = members[0][0], members[0][0].file.name
            for batch in _batches(division, part, [unit for _, unit in members], held):
                _divide_batch(division, part, batch, counted, outputs)
            for output in outputs.values():
                output.end_of_file()
        pieces = {side: output.finish() for side, output in outputs.items()}
    except Exception as error:
        raise explained(error, place) from None
    return Divided(pieces, outputs["good"].rows if "good" in outputs else 0)


@record
class _Batch:
    rows: Rows
    in_dataset: np.ndarray | None
    """A mask of the rows that meet the dataset's `where`; None if all do."""


def _batches(
    division: Division, part: Part, units: Sequence[int], held: dict[str, pa.Table]
) -> Iterator[_Batch]:
    shape, names = division.shape, [column.field.name for column in division.columns]
    filtered = division.scope.reading(())
    stored = [name for name in dict.fromkeys([*names, *filtered]) if stores(part, name)]
    with closing(part.file.open(Meter(), held)) as source:
        file_reader = part.format.open(source, part.layout, shape.schema)
        for unit in units:
            reader, offset = UnitReader(part, file_reader, unit, shape), 0
            for raw in file_reader.stream(unit, stored):
                check_stop()
                if rows := reader.batch(raw, filtered, offset):
                    arrays = [
                        column.values(part, raw, shape.timezone) for column in division.columns
                    ]
                    whole_rows = Rows(pa.table(arrays, names), rows.where)
                    yield _Batch(whole_rows, division.scope.masks(rows)[0])
                offset += raw.num_rows
            reader.check_row_count(offset)


def _divide_batch(
    division: Division,
    part: Part,
    batch: _Batch,
    counted: Sequence[Counted],
    outputs: Mapping[str, Output],
) -> None:
    table, start, stop = batch.rows.table, int(batch.rows.where[0]), int(batch.rows.where[-1]) + 1
    hits = [batch.rows.index_of(rule.rows.between(start, stop)) for rule in counted]
    if "bad" in outputs and any(map(len, hits)):
        rows, rules = _rules_by_row(hits, [rule.id for rule in counted])
        file = pa.repeat(pa.scalar(part.file.name), len(rows))
        numbers = pa.array(batch.rows.at(rows) % (1 << ROW_BITS))
        if part.table:  # An address means nothing once the snapshot is gone.
            numbers = pa.nulls(len(rows), numbers.type)
        added = [file, numbers, rules]
        schema = division.targets["bad"].schema
        outputs["bad"].add(pa.Table.from_arrays([*table.take(rows).columns, *added], schema=schema))
    if "good" in outputs:
        kept = np.ones(table.num_rows, bool) if batch.in_dataset is None else batch.in_dataset
        for rule, rows in zip(counted, hits, strict=True):
            if not rule.only_warns:
                kept[rows] = False
        good, schema = _filtered(table, kept), division.targets["good"].schema
        arrays = [_typed(good.column(i), field, part) for i, field in enumerate(schema)]
        outputs["good"].add(pa.Table.from_arrays(arrays, schema=schema))


def _rules_by_row(hits: Sequence[np.ndarray], ids: Sequence[str]) -> tuple[np.ndarray, pa.Array]:
    """The distinct rows that some rule counts, ascending, and for each a list of those rules."""
    rows = np.concatenate(hits)
    order = np.argsort(rows, kind="stable")
    rows, rules = rows[order], np.repeat(np.arange(len(hits)), list(map(len, hits)))[order]
    firsts = np.flatnonzero(np.diff(rows, prepend=-1))
    offsets = pa.array(np.append(firsts, len(rows)), pa.int32())
    return rows[firsts], pa.ListArray.from_arrays(offsets, pa.array(ids).take(rules))


def _filtered(table: pa.Table, kept: np.ndarray) -> pa.Table:
    gaps = np.flatnonzero(~kept)
    if len(gaps) > len(kept) * _FEW_GAPS:
        return table.filter(pa.array(kept))
    runs = zip([0, *(gaps + 1)], [*gaps, len(kept)], strict=True)
    return pa.concat_tables([table.slice(start, stop - start) for start, stop in runs])


def _typed(values: pa.ChunkedArray, field: pa.Field, part: Part) -> pa.ChunkedArray | pa.Array:
    """A column that was read as text for the sake of the bad rows gets its declared type back."""
    if values.type != pa.string() or field.type == pa.string():
        return values
    text = whole(values)
    typed = part.format.parse(text, field.type)
    if typed.null_count > text.null_count:
        misfit = text.filter(typed.is_null()).drop_null()[0].as_py()
        cause = f"in column {field.name!r} is no {field.type}, and no rule counts its row as bad"
        hint = "Remove the column from `types`, or widen the rule that parses it."
        raise ValueInDataError(f"{misfit!r} {cause}", part.file.name, hint, f"a value {cause}")
    return typed
