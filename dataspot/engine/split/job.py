"""The second pass over one dataset: its output's columns, and the tasks that divide its rows."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

import pyarrow as pa

from dataspot.datasets.dataset import Dataset
from dataspot.datasets.reading import Part
from dataspot.datasets.row_sets import RowSet
from dataspot.datasets.source import Source
from dataspot.engine.batching import batched, held_keys, scan_work
from dataspot.engine.rounds import Runner
from dataspot.engine.run import Session
from dataspot.engine.schedulers import Task
from dataspot.engine.split.columns import OutputColumn, column_names, output_columns, stores
from dataspot.engine.split.dividing import ADDED_COLUMNS, Counted, Divided, Division, Target, divide
from dataspot.engine.split.file_metadata import input_metadata, output_metadata
from dataspot.engine.split.notes import partition_notes
from dataspot.engine.split.outputs import Piece, save_empty
from dataspot.engine.split.result import DatasetSplit
from dataspot.errors import DataError
from dataspot.methods.scope import Side, open_sides
from dataspot.records import record
from dataspot.requests import Steps, Want
from dataspot.storage.staging import Scratch


@record
class DatasetJob:
    dataset: Dataset
    division: Division
    notes: list[str]

    @classmethod
    def open(
        cls,
        current: Session,
        name: str,
        scratches: Mapping[str, Scratch],
        as_text: Collection[str],
        frame: object,
    ) -> DatasetJob:
        """`as_text` has the columns that some rule read unparsed. `frame` is None for files."""
        sides, keep = list(scratches) or ["bad", "good"], None
        if "good" not in sides:  # Files that no rule opened hold no bad row.
            opened = {source.name: files for source, files in current.catalog.opened()}
            keep = partial(_only, opened.get(name, {}))
        runner = Runner(_open_whole(Want(name, keep=keep), as_text))
        current.engine.run([runner])
        if runner.error is not None:
            raise runner.error
        side, names, no_file_left = runner.result
        columns = output_columns(side.dataset, names, parquet=bool(scratches))
        declared = {field.name: field.remove_metadata() for field in side.dataset.unparsed}
        bad_schema, notes = _bad_schema(name, columns)
        notes += partition_notes(side.dataset, columns)
        schemas = {
            "bad": bad_schema,
            "good": pa.schema([declared.get(c.field.name, c.field) for c in columns]),
        }
        if side.dataset.parts:
            schemas = _with_metadata(schemas, side.dataset.parts[0], frame, columns)
        targets = {side: Target(schemas[side], scratches.get(side)) for side in sides}
        dataset = side.dataset.only(()) if no_file_left else side.dataset
        return cls(dataset, Division(columns, dataset.shape, side.scope, targets), notes)

    def run(
        self, current: Session, counted: Sequence[Counted]
    ) -> tuple[DatasetSplit, dict[str, list[Piece]]]:
        targets = self.division.targets
        tasks = self._tasks([rule for rule in counted if len(rule.rows)], current.scheduler.workers)
        divided: list[Divided] = current.scheduler.run(tasks, f"splitting {self.dataset.name}")
        pieces = {side: [p for answer in divided for p in answer.pieces[side]] for side in targets}
        tables = {}
        for side, target in targets.items():
            if target.scratch is None:
                empty = pa.Table.from_batches([], target.schema)
                tables[side] = pa.concat_tables([empty, *pieces[side]])
            elif not pieces[side]:
                pieces[side] = [save_empty(target.schema, target.scratch)]
        result = DatasetSplit(
            good=tables.get("good"),
            bad=tables.get("bad"),
            good_rows=sum(answer.good_rows for answer in divided) if "good" in targets else None,
            bad_rows=len(RowSet.union(rule.rows for rule in counted)),
            bad_rows_by_rule={rule.id: len(rule.rows) for rule in counted},
        )
        return result, pieces

    def _tasks(self, counted: Sequence[Counted], workers: int) -> list[Task]:
        """Each task gets only the bad rows near its own units, so that it stays small."""
        dataset, division = self.dataset, self.division
        starts = dataset.unit_positions.tolist()
        stops = (dataset.unit_positions + dataset.unit_rows).tolist()
        numbers = list(range(len(dataset.units)))
        if "good" not in division.targets:
            bad = RowSet.union(rule.rows for rule in counted)
            numbers = [n for n in numbers if len(bad.between(starts[n], stops[n]))]
        work = [scan_work(*dataset.units[number], len(division.columns)) for number in numbers]
        tasks = []
        for batch in batched(numbers, work, workers):
            units, spans = [dataset.units[n] for n in batch], [(starts[n], stops[n]) for n in batch]
            near = [replace(rule, rows=rule.rows.near(spans)) for rule in counted]
            held = held_keys(part.file for part, _ in units)
            tasks.append(Task(partial(divide, division, units, near), held=held))
        return tasks


def _only(opened: Collection[int], source: Source, numbers: list[int]) -> list[int]:
    return [number for number in numbers if number in opened]


def _first_file(source: Source, numbers: list[int]) -> list[int]:
    return [0] if source.files else []


def _open_whole(want: Want, read_as_text: Collection[str]) -> Steps[tuple[Side, list[str], bool]]:
    """The dataset with all its columns, their names, and whether it is open only for those."""
    (side,) = yield from open_sides(want)
    if no_file_left := not side.dataset.parts:  # The empty output still needs its columns.
        want = replace(want, keep=_first_file)
        (side,) = yield from open_sides(want)
    names = column_names(side.dataset)
    if not names and side.dataset.units:
        cause = f"dataset {want.dataset!r} has rows but no columns, so they cannot be handed over"
        raise DataError(cause, hint="Leave its rules out with --select.")
    # A value that is not of its declared type could not be handed over in that type.
    as_text = [name for name in side.dataset.source.format.declared if name in read_as_text]
    (side,) = yield from open_sides(replace(want, columns=names, optional=names, as_text=as_text))
    return side, names, no_file_left


def _with_metadata(
    schemas: Mapping[str, pa.Schema], first: Part, frame: object, columns: Sequence[OutputColumn]
) -> dict[str, pa.Schema]:
    """It describes only the columns that keep the name and the type that the first file gave."""
    stated = input_metadata(first, frame)
    as_stored = {c.field.name for c in columns if not c.mixed and stores(first, c.field.name)}
    return {
        side: schema.with_metadata(
            output_metadata(stated, as_stored.intersection(schema.names[: len(columns)]))
        )
        for side, schema in schemas.items()
    }


def _bad_schema(dataset: str, columns: Sequence[OutputColumn]) -> tuple[pa.Schema, list[str]]:
    """With a note for each column that has the name of an added one, as earlier bad rows do.

    Letter case does not tell names apart, since it does not in DuckDB or Spark.
    """
    fields, notes = [], []
    taken = {column.field.name.lower() for column in columns}
    for field in (column.field for column in columns):
        if field.name.lower() in ADDED_COLUMNS.names:
            free = (f"{field.name}_{number}" for number in range(1, len(columns) + 1))
            name = next(name for name in free if name.lower() not in taken)
            taken.add(name.lower())
            notes.append(f"Among the bad rows of {dataset}, its own {field.name} is named {name}.")
            field = field.with_name(name)
        fields.append(field)
    return pa.schema([*fields, *ADDED_COLUMNS]), notes
