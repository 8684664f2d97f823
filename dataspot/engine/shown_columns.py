"""Adds `show` columns and a table's primary key to witnesses, once every rule is decided."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from dataspot.datasets.dataset import Dataset
from dataspot.datasets.rows import FILE_COLUMN, Rows, position_of
from dataspot.datasets.source import Source
from dataspot.engine.outcomes import error_text
from dataspot.engine.rounds import Engine, Runner
from dataspot.engine.suite import Entry, Suite
from dataspot.errors import DataError, OverBudget, suggest
from dataspot.methods.scope import Scope, Side, fetch
from dataspot.methods.tally import examples_of
from dataspot.requests import Fold, Open, Steps, Want
from dataspot.results import RuleResult, Witness
from dataspot.values.fields import own_columns, resolve

_Place = tuple[str, str | None, int | None]
"""A dataset, a file and a row."""
_Shown = dict[_Place, dict[str, Any]]


def require_shown_columns(suite: Suite, dataset: Dataset) -> None:
    """A misspelt name must come to light on a good day, and not first when a rule fails."""
    for name in suite.datasets[dataset.name].show:
        known = {FILE_COLUMN, *dataset.source.partitions.names}
        schemas = (part.format.structure(part.layout) for part in dataset.parts)
        if name in known or not dataset.expected_rows or any(resolve(s, name) for s in schemas):
            continue
        if not any(part.stores(name) for part in dataset.parts):
            names = [
                *own_columns(dataset.parts[-1].layout.schema),
                *dataset.source.partitions.names,
            ]
            raise DataError(
                f"`show` names {name!r}, but dataset {dataset.name!r} has no such column",
                suite.places.get(dataset.name),
                suggest(name, names, "columns"),
            )


def with_shown_columns(
    suite: Suite, engine: Engine, results: Sequence[RuleResult], runners: Sequence[Runner]
) -> list[RuleResult]:
    """`runners` decided the rules. What they left of `max_bytes` caps this reading too."""
    tables = {d.name: d.table for runner in runners for d in runner.datasets if d.table}
    columns = {
        name: [*dict.fromkeys([*(tables[name].key if name in tables else ()), *spec.show])]
        for name, spec in suite.datasets.items()
    }
    readers = [
        Runner(_read(columns, entry, result), runner.allowance)
        for entry, result, runner in zip(suite.entries, results, runners, strict=True)
    ]
    engine.run(readers)
    completed = map(_completed, suite.entries, results, readers)
    return [
        replace(r, witnesses=[_without_address(tables, r.dataset, w) for w in r.witnesses])
        for r in completed
    ]


def _without_address(tables: Collection[str], dataset: str, witness: Witness) -> Witness:
    """A row of a table has no number. Its address means nothing once the snapshot is gone."""
    row = None if (witness.dataset or dataset) in tables else witness.row
    other = witness.other and _without_address(tables, dataset, witness.other)
    return replace(witness, row=row, other=other)


def _read(columns: Mapping[str, list[str]], entry: Entry, result: RuleResult) -> Steps[_Shown]:
    wanted: dict[str, set[tuple[str, int]]] = defaultdict(set)
    for first in result.witnesses if entry.rule.witnesses == "values" else ():
        witness: Witness | None = first
        while witness is not None:
            name = witness.dataset or entry.dataset
            if columns[name] and witness.file is not None and witness.row is not None:
                wanted[name].add((witness.file, witness.row))
            witness = witness.other
    shown: _Shown = {}
    for name, places in wanted.items():
        shown |= yield from _values_at(name, columns[name], places)
    return shown


def _values_at(name: str, columns: Sequence[str], places: set[tuple[str, int]]) -> Steps[_Shown]:
    keep = partial(_files_named, {file for file, _ in places})
    ((dataset, _),) = yield from Open([Want(name, columns, keep=keep, optional=columns)])
    numbers = {part.file.name: part.number for part in dataset.parts}
    by_position = {position_of(numbers[file], row): (name, file, row) for file, row in places}
    positions = np.array(sorted(by_position), np.int64)
    if dataset.seekable:
        rows = yield from fetch(Side(dataset, Scope()), columns, positions)
    else:
        runs = [([unit], partial(_picked, some)) for unit, some in dataset.by_unit(positions)]
        rows = Rows.concat((yield from Fold(dataset, columns, runs, stops_early=True)))
    examples = examples_of(rows, np.arange(len(rows)), columns)
    return {by_position[example.position or 0]: example.values or {} for example in examples}


def _files_named(names: set[str], source: Source, numbers: list[int]) -> list[int]:
    return [number for number in numbers if source.files[number].name in names]


def _picked(positions: np.ndarray, batches: Iterator[Rows]) -> Rows:
    """Reads a text file no further than the last of these rows."""
    found = []
    for rows in batches:
        found.append(rows.filter(np.isin(rows.positions, positions)))
        if sum(map(len, found)) == len(positions):
            break
    return Rows.concat(found)


def _completed(entry: Entry, result: RuleResult, reader: Runner) -> RuleResult:
    """The verdict stands even if the columns cannot be read."""

    def completed(witness: Witness) -> Witness:
        shown = reader.result.get((witness.dataset or entry.dataset, witness.file, witness.row))
        values = shown | (witness.values or {}) if shown else witness.values
        return replace(witness, values=values, other=witness.other and completed(witness.other))

    result.cost.add(reader.cost)
    if reader.error is None:
        return replace(result, witnesses=list(map(completed, result.witnesses)))
    over_budget = isinstance(reader.error, OverBudget)
    why = "it would pass `max_bytes`" if over_budget else error_text(entry, reader.error)
    return replace(result, message=f"{result.message}; `show` was not read: {why}")
