"""What to know before using the output: what it does not fix, and what it can break."""

from __future__ import annotations

import re
from collections.abc import Sequence

import pyarrow as pa

from dataspot.datasets.dataset import Dataset
from dataspot.datasets.rows import position_of
from dataspot.datasets.source import Source
from dataspot.engine.failing_rows import RuleFailures
from dataspot.engine.split.columns import OutputColumn
from dataspot.engine.suite import Entry
from dataspot.figures import count

_PADDED_NUMBER = re.compile(r"0\d+|\d+\.\d+0")


def rule_notes(failures: Sequence[RuleFailures]) -> list[str]:
    notes = []
    for found in failures:
        result = found.result
        if found.fails_as_a_whole:
            notes.append(f"{result.id} fails for more than single rows: {result.message}")
        elif result.verdict == "inconclusive":
            notes.append(f"{result.id} is inconclusive: {result.message}")
        rows = sum(map(len, (found.rows or {}).values()))
        if result.violations is not None and result.violations != rows:
            notes.append(
                f"{result.id} has {count(rows, 'bad row')}, but a report gives it "
                f"{count(result.violations, 'violation')}, since it counts the rule's checks apart."
            )
    return notes


def blame_notes(failures: Sequence[RuleFailures], source: Source) -> list[str]:
    """Of two files that repeat each other, a report blames the one that was written later. The
    bad rows are those that come later in row order, which can be the other file's."""
    numbers = {file.name: number for number, file in enumerate(source.files)}
    notes = []
    for found in (found for found in failures if found.result.dataset == source.name):
        bad = (found.rows or {}).get(source.name)
        for blamed in found.result.witnesses:
            if bad is None or blamed.dataset or not blamed.other or blamed.row is None:
                continue
            position = position_of(numbers[blamed.file or ""], blamed.row)
            if not len(bad.between(position, position + 1)):
                notes.append(
                    f"{found.result.id} goes by row order, so it counts "
                    f"rows of {blamed.other.file}, though {blamed.file} was written later."
                )
                break
    return notes


def partition_notes(dataset: Dataset, columns: Sequence[OutputColumn]) -> list[str]:
    """The output has no folder `shop=007` or `version=1.10` to show how a number was written."""
    notes = []
    for name, type_ in ((column.field.name, column.field.type) for column in columns):
        if not (pa.types.is_integer(type_) or pa.types.is_floating(type_)):
            continue
        for file in (part.file for part in dataset.parts):
            if _PADDED_NUMBER.fullmatch(written := file.written.get(name) or ""):
                notes.append(
                    f"The folder {name}={written} of {dataset.name} becomes the number "
                    f"{file.partition[name]}. To keep it as text, set `types: {{{name}: string}}`."
                )
                break
    return notes


def knock_on_notes(
    entries: Sequence[Entry], failures: Sequence[RuleFailures], removed_from: Sequence[str]
) -> list[str]:
    """Each rule judged the data as it was, so the child of a bad parent is still a good row."""
    together = {found.result.id for found in failures if found.judges_rows_together}

    def at_risk(entry: Entry, dataset: str) -> bool:
        cause = "any rows" if entry.id in together else entry.rule.broken_by_removing
        if dataset in entry.rule.other_datasets:
            return cause != "no rows"
        return dataset == entry.dataset and cause == "any rows"

    return [
        f"Removing rows of {name} can break {', '.join(ids)}. "
        "Validate the good rows before you publish them."
        for name in removed_from
        if (ids := [entry.id for entry in entries if at_risk(entry, name)])
    ]
