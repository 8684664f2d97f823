"""Scans for the rows that the rules count, then reads each dataset again and divides it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from dataspot.engine.failing_rows import RuleFailures, find_failing_rows
from dataspot.engine.run import Session, session
from dataspot.engine.schedulers import Progress
from dataspot.engine.split.destinations import destinations
from dataspot.engine.split.dividing import Counted
from dataspot.engine.split.job import DatasetJob
from dataspot.engine.split.notes import blame_notes, knock_on_notes, rule_notes
from dataspot.engine.split.outputs import Piece
from dataspot.engine.split.result import Split
from dataspot.engine.stopping import unwinding_on_sigterm
from dataspot.engine.suite import Suite
from dataspot.errors import DataError, ValueInDataError
from dataspot.storage.staging import Scratch, StagedFolder, publish_all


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
                result, pieces = _run(current, scratches, frames or {})
        except ValueInDataError as error:
            hides = any(entry.rule.witnesses != "values" for entry in suite.entries)
            raise (error.without_value() if hides else error) from None
        publish_all({folder: _file_names(pieces, side) for side, folder in staged.items()})
    return result


def _run(
    current: Session, scratches: Mapping[str, Scratch], frames: Mapping[str, Any]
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
        job = DatasetJob.open(current, name, scratches, as_text, frames.get(name))
        datasets[name], pieces[name] = job.run(current, counted)
        notes += [*job.notes, *blame_notes(failures, job.dataset.source)]
        if datasets[name].good_rows is None:
            continue
        if spec.where is not None:
            notes.append(f"Rows of {name} outside its `where: {spec.where.text}` are on no side.")
        if any(len(rule.rows) for rule in counted if not rule.only_warns):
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


def _file_names(pieces: Mapping[str, Mapping[str, Sequence[Piece]]], side: str) -> dict[str, str]:
    """Each scratch file by its final name. Padded numbers keep the row order in every reader."""
    return {
        f"{dataset}/part-{number:0{max(5, len(str(len(sides[side]))))}}.parquet": path
        for dataset, sides in pieces.items()
        for number, path in enumerate(sides[side])
    }
