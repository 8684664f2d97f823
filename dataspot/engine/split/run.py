"""Scans for the rows that the rules count, then reads each dataset again and divides it."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pyarrow as pa

from dataspot.datasets.dataset import Dataset
from dataspot.datasets.row_sets import RowSet
from dataspot.datasets.source import Source
from dataspot.engine.batching import batched, held_keys, scan_work
from dataspot.engine.failing_rows import RuleFailures, find_failing_rows
from dataspot.engine.rounds import Runner
from dataspot.engine.run import Session, session
from dataspot.engine.schedulers import Progress, Task
from dataspot.engine.split.columns import OutputColumn, column_names, output_columns
from dataspot.engine.split.destinations import destinations
from dataspot.engine.split.dividing import ADDED_COLUMNS, Counted, Divided, Division, Target, divide
from dataspot.engine.split.notes import knock_on_notes, partition_notes, rule_notes
from dataspot.engine.split.outputs import Piece, save_empty
from dataspot.engine.split.result import DatasetSplit, Split
from dataspot.engine.stopping import unwinding_on_sigterm
from dataspot.engine.suite import Suite
from dataspot.errors import DataError, ValueInDataError
from dataspot.methods.scope import Side, open_sides
from dataspot.requests import Steps, Want
from dataspot.storage.staging import Scratch, StagedFolder


def split_suite(
    suite: Suite,
    folders: Mapping[str, str],
    scheduler: Any = None,
    frames: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
) -> Split:
    """`folders` are by side, "bad" or "good". With none, both sides are returned as tables."""
    # All the data is read anyway, so a cap on one rule's reading would spare nothing.
    uncapped = [
        replace(e, rule=e.rule.model_copy(update={"max_bytes": None})) for e in suite.entries
    ]
    suite = replace(suite, entries=uncapped)
    places = destinations(suite, folders)
    # The session ends first, so that no worker still writes while a failed run is cleaned up.
    with unwinding_on_sigterm(), ExitStack() as stack:
        staged = {side: stack.enter_context(StagedFolder(*place)) for side, place in places.items()}
        scratches = {side: folder.scratch for side, folder in staged.items()}
        try:
            with session(suite, scheduler, frames, progress, whole_frames=True) as current:
                result, pieces = _run(current, scratches)
        except ValueInDataError as error:
            hides = any(entry.rule.witnesses != "values" for entry in suite.entries)
            raise (error.without_value() if hides else error) from None
        for side, folder in staged.items():
            folder.publish(_file_names({name: sides[side] for name, sides in pieces.items()}))
    return result


def _run(
    current: Session, scratches: Mapping[str, Scratch]
) -> tuple[Split, dict[str, dict[str, list[Piece]]]]:
    """The result, and by dataset and side the pieces to publish."""
    suite = current.suite
    for scratch in scratches.values():
        if not scratch.folder.remote:
            current.scheduler.require_visible(scratch.folder.path)
    failures = find_failing_rows(current, "split")
    _refuse_errors(failures)
    datasets, pieces, notes = {}, {}, rule_notes(failures)
    removed_from = []
    for name, spec in suite.datasets.items():
        counted = [
            Counted(entry.id, found.rows[name], entry.rule.severity == "warn")
            for entry, found in zip(suite.entries, failures, strict=True)
            if found.rows and name in found.rows
        ]
        if not counted and all(entry.dataset != name for entry in suite.entries):
            continue
        as_text = {column for found in failures for column in found.read_as_text.get(name, ())}
        job = _Job.open(current, name, scratches, as_text)
        datasets[name], pieces[name] = job.run(current, counted)
        notes += job.notes
        if "good" in job.division.targets and spec.where is not None:
            notes.append(f"Rows of {name} outside its `where: {spec.where.text}` are on no side.")
        if "good" in job.division.targets and any(len(c.rows) for c in counted if not c.only_warns):
            removed_from.append(name)
    for changed in current.catalog.changed().values():
        for error in changed.values():
            raise error
    notes += knock_on_notes(suite.all_entries, failures, removed_from)
    skipped = [found.result.id for found in failures if found.skipped]
    return Split(datasets, skipped, notes), pieces


def _refuse_errors(failures: Sequence[RuleFailures]) -> None:
    """The rows that such a rule would have counted would be taken for good ones."""
    broken = [found.result for found in failures if found.rows is None and not found.skipped]
    if broken:
        others = f" (and {len(broken) - 1:,} more)" if len(broken) > 1 else ""
        raise DataError(f"rule {broken[0].id}{others} could not run: {broken[0].message}")


@dataclass(frozen=True)
class _Job:
    """The dividing of one dataset."""

    dataset: Dataset
    division: Division
    notes: list[str]

    @classmethod
    def open(
        cls, current: Session, name: str, scratches: Mapping[str, Scratch], as_text: Collection[str]
    ) -> _Job:
        """`as_text` has the columns that some rule read as unparsed text."""
        sides, keep = list(scratches) or ["bad", "good"], None
        if "good" not in sides:  # Files that no rule opened hold no bad row.
            opened = {source.name: files for source, files in current.catalog.opened()}
            keep = partial(_only, opened.get(name, {}))
        runner = Runner(_open_whole(Want(name, keep=keep), as_text))
        current.engine.run([runner])
        if runner.error is not None:
            raise runner.error
        side, names = runner.result
        columns = output_columns(side.dataset, names, parquet=bool(scratches))
        declared = {field.name: field.remove_metadata() for field in side.dataset.unparsed}
        bad_schema, notes = _bad_schema(name, columns)
        notes += partition_notes(side.dataset, columns)
        schemas = {
            "bad": bad_schema,
            "good": pa.schema([declared.get(c.field.name, c.field) for c in columns]),
        }
        targets = {side: Target(schemas[side], scratches.get(side)) for side in sides}
        return cls(side.dataset, Division(columns, side.dataset.shape, side.scope, targets), notes)

    def run(
        self, current: Session, counted: Sequence[Counted]
    ) -> tuple[DatasetSplit, dict[str, list[Piece]]]:
        targets = self.division.targets
        tasks = self._tasks([rule for rule in counted if len(rule.rows)], current.scheduler.workers)
        divided: list[Divided] = current.scheduler.run(tasks, f"splitting {self.dataset.name}")
        for error in (answer for answer in divided if isinstance(answer, Exception)):
            raise error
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
    """With none opened, the first file still gives the columns."""
    return [number for number in numbers if number in opened] or numbers[:1]


def _open_whole(want: Want, read_as_text: Collection[str]) -> Steps[tuple[Side, list[str]]]:
    """The dataset with all its columns, and their names."""
    (side,) = yield from open_sides(want)
    names = column_names(side.dataset)
    # A value that is not of its declared type could not be handed over in that type.
    as_text = [name for name in side.dataset.source.format.declared if name in read_as_text]
    (side,) = yield from open_sides(replace(want, columns=names, optional=names, as_text=as_text))
    return side, names


def _bad_schema(dataset: str, columns: Sequence[OutputColumn]) -> tuple[pa.Schema, list[str]]:
    """With a note for each column that has the name of an added one, as earlier bad rows do."""
    fields, notes = [], []
    taken = {column.field.name for column in columns}
    for field in (column.field for column in columns):
        if field.name in ADDED_COLUMNS.names:
            free = (f"{field.name}_{number}" for number in range(1, len(columns) + 1))
            name = next(name for name in free if name not in taken)
            notes.append(f"Among the bad rows of {dataset}, its own {field.name} is named {name}.")
            field = field.with_name(name)
        fields.append(field)
    return pa.schema([*fields, *ADDED_COLUMNS]), notes


def _file_names(pieces: Mapping[str, Sequence[Piece]]) -> dict[str, str]:
    """Each scratch file by its final name. Padded numbers keep the row order in every reader."""
    return {
        f"{dataset}/part-{number:0{max(5, len(str(len(paths))))}}.parquet": path
        for dataset, paths in pieces.items()
        for number, path in enumerate(paths)
    }
