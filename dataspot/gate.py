"""The release gate: whether a report passed, and is still about today's config and data."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from dataspot import reports
from dataspot.config.loader import Config, load
from dataspot.datasets.source import Source
from dataspot.engine.catalog import Catalog
from dataspot.engine.run import data_fingerprint, session
from dataspot.engine.suite import Suite
from dataspot.errors import ConfigError, DataError, DataspotError, NotVerified
from dataspot.formats.databases.format import TableFormat
from dataspot.formats.frames import FrameFormat
from dataspot.results import DatasetRecord, Findings

_NAMES_SHOWN = 5
_VALIDATE_AGAIN = "Run `dataspot validate` again."


def verify(
    report: Findings | str | os.PathLike[str],
    *,
    config: Config | None = None,
    variables: Mapping[str, object] | None = None,
    select: str | Sequence[str] | None = None,
) -> None:
    """Return only if `report` passed, and its config and data are still what was checked.

    Files are listed, never opened. `config` is needed if the run had a mapping, or if the file
    has moved. `variables` adds those that reports do not record. `select` names the rules that
    the release depends on; by default, all.

    Raises NotVerified if the gate is closed, and another DataspotError if the report, the config
    or the data could not be read.
    """
    place = None if isinstance(report, Findings) else os.fspath(report)
    findings = report if isinstance(report, Findings) else reports.load(report)
    if findings.verdict != "pass":
        closing = [rule.id for rule in findings.rules if rule.closes_gate]
        cause = f"the report's verdict is {findings.verdict} ({_some(closing)})"
        raise NotVerified(cause, place)
    _check_verifiable(findings, place)
    select, run = [select] if isinstance(select, str) else select or (), findings.invocation
    reload = partial(
        load,
        _find_config(findings, place) if config is None else config,
        variables=run.variables
        | {n: str(v) for n, v in (variables or {}).items() if v is not None},
        as_of=findings.as_of,
        mode=run.mode,
        supplied=list(run.paths),
    )
    checked = {rule.id for rule in findings.rules}
    if unchecked := [e.id for e in reload(select=select).entries if e.id not in checked]:
        hint = "Validate them, or pass the run's --select if the release needs only its rules."
        cause = f"the report does not cover {_some(unchecked)}"
        raise NotVerified(cause, place, hint if run.select else _VALIDATE_AGAIN)
    try:
        suite = reload(select=run.select).with_paths(run.paths)
    except ConfigError as error:  # The config loads, so a rule that was selected is gone.
        raise NotVerified(f"the config changed: {error.cause}", place, _VALIDATE_AGAIN) from None
    if differences := list(_config_changes(findings, suite)) or _data_changes(findings, suite):
        raise NotVerified("; ".join(differences), place, _VALIDATE_AGAIN)


def _check_verifiable(findings: Findings, place: str | None) -> None:
    if findings.data_fingerprint != data_fingerprint(findings.datasets):
        cause = "the report is damaged: its files do not match its fingerprint"
        raise ConfigError(cause, place, _VALIDATE_AGAIN)
    for dataset in findings.datasets:
        if dataset.format == FrameFormat.name:
            raise ConfigError(
                f"dataset {dataset.name!r} was a frame in memory, which cannot be checked again",
                place,
                "Use `raise_for_status()` in that process, or validate the files once written.",
            )
        if dataset.format == TableFormat.name:
            raise ConfigError(
                f"dataset {dataset.name!r} is a table in a database, which has no list of files, "
                "so `verify` cannot vouch that its rows are still those that were checked",
                place,
                "Gate on the exit status of `dataspot validate`, or check an export of the table.",
            )
        if dataset.snapshot is None and not all(file.version for file in dataset.files):
            raise DataError(
                f"the store of dataset {dataset.name!r} does not tell when a file changes",
                place,
                "Gate on the exit status of `dataspot validate`.",
            )


def _find_config(findings: Findings, place: str | None) -> str:
    """If the report has moved with its checkout, prefers the config in that checkout."""
    config, saved_as = findings.invocation.config, findings.invocation.report
    if config is None:
        cause = "the run's config was a mapping, which a report does not hold"
        raise ConfigError(cause, place, "Pass the same one as `config=`, or as a file by --config.")
    candidates = [config]
    if place and saved_as:
        route = os.path.relpath(config, os.path.dirname(saved_as))
        here = Path(os.path.abspath(os.path.expanduser(place))).parent
        candidates.insert(0, os.path.normpath(here / route))
    if found := next(filter(os.path.isfile, candidates), None):
        return found
    raise ConfigError(f"the config is no longer at {config}", place, "Name it with --config.")


def _config_changes(findings: Findings, suite: Suite) -> Iterator[str]:
    if suite.fingerprint == findings.config_fingerprint:
        return
    then, now = findings.invocation.variables, suite.invocation.variables
    changes = [
        f"{name} is {value!r}, but was {repr(then[name]) if name in then else 'not set'}"
        for name, value in now.items()
        if then.get(name) != value
    ]
    ids = {entry.id for entry in suite.entries}
    if gone := [rule.id for rule in findings.rules if rule.id not in ids]:
        changes.append(f"it no longer has {_some(gone)}")
    yield "the config changed: " + (
        ", ".join(changes) or "a dataset, a rule's options, a plugin or a rule's file differs"
    )


def _data_changes(findings: Findings, suite: Suite) -> list[str]:
    records = {dataset.name: dataset for dataset in findings.datasets}
    with session(suite, "sync") as current:
        try:
            scopes = _scopes(suite, current.catalog)
        except DataspotError as error:
            raise DataError(
                f"the data cannot be listed as it was: {error.cause}", error.place, error.hint
            ) from None
    return [
        f"dataset {source.name!r} {change}"
        for source, numbers in scopes.items()
        for change in _changes(records.get(source.name), source, numbers)
    ]


def _scopes(suite: Suite, catalog: Catalog) -> dict[Source, set[int]]:
    """The files that a run would take now."""
    scopes: dict[Source, set[int]] = defaultdict(set)
    for entry in suite.entries:
        for selection in map(catalog.select, entry.rule.scopes(entry.dataset)):
            scopes[selection.source].update(selection.numbers)
    return scopes


def _changes(record: DatasetRecord | None, source: Source, numbers: set[int]) -> Iterator[str]:
    if record is None:
        yield "is not in the report"
        return
    if record.snapshot != source.snapshot:
        yield f"is at version {source.snapshot or 'none'}, but {record.snapshot} was checked"
    then = {file.name: (file.size, file.version) for file in record.files}
    now = {(file := source.files[n]).name: (file.size, file.version) for n in sorted(numbers)}
    kinds = {
        "gained": [name for name in now if name not in then],
        "lost": [name for name in then if name not in now],
        "has changes to": [name for name in now if then.get(name, now[name]) != now[name]],
    }
    yield from (f"{verb} {_some(names)}" for verb, names in kinds.items() if names)


def _some(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
