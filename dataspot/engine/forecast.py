"""What a run would do, from metadata alone."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from dataspot.datasets.dataset import Dataset
from dataspot.engine.changes.comparison import Changes
from dataspot.engine.changes.tracked_rule import TrackedRule
from dataspot.engine.outcomes import error_text
from dataspot.engine.rounds import Runner
from dataspot.engine.run import Session, goals
from dataspot.methods.check import Check
from dataspot.methods.planner import Plan, plan
from dataspot.records import record
from dataspot.requests import Open, Steps, Visit
from dataspot.results import Findings, Scope

_NEEDS_DATA = "the method depends on values that a first pass collects"
_OVER_BUDGET = "likely to stop at `max_bytes`, inconclusive"


@record
class CheckForecast:
    name: str
    basis: str
    method: str
    reason: str
    values: int | None
    """To be decoded; None where that depends on the length of text files."""
    bytes: int
    scan_bytes: int
    work: float


@record
class Forecast:
    id: str
    kind: str
    dataset: str
    files: int | None
    rows: int | None
    """None for text files, whose rows only a pass can count."""
    rows_estimated: bool
    text_bytes: int
    """Read once before any check, to find the types of text files. Rules share that pass."""
    scope: Scope
    full_run_reason: str | None
    files_accepted: int
    """These three are as in a rule's result. `files` and `rows` are those to be checked."""
    checks: list[CheckForecast]
    note: str | None
    error: str | None


def look_at_heads_only(current: Session) -> None:
    """From now on this session guesses at text files, so it must not decide any rule on them."""
    entries = current.suite.entries
    for name in {name for e in entries for name in (e.dataset, *e.rule.other_datasets)}:
        with suppress(Exception):  # The catalog raises it again, for each rule that it concerns.
            source = current.catalog.source(name)
            source.format = source.format.heads()


def forecast(current: Session, since: Findings | None = None) -> list[Forecast]:
    rules = Changes(current.suite, current.catalog, current.engine, since).rules
    runners = [Runner(_without_passes(_plans(rule))) for rule in rules]
    current.engine.run(runners)
    return [_forecast(*pair) for pair in zip(rules, runners, strict=True)]


def _plans(rule: TrackedRule) -> Steps[list[CheckForecast]]:
    if not rule.has_work:
        return []
    checks = []
    for check, goal in (yield from goals(rule.suite, rule.entry, "", rule.checks())):
        checks.append(_check_forecast(check, (yield from plan(check, goal))))
    return checks


def _without_passes(steps: Steps[Any]) -> Steps[Any]:
    """Runs the steps, but gives None where they would scan. They may read page headers."""
    answer = None
    try:
        while isinstance(request := steps.send(answer), Open | Visit):
            answer = yield request
    except StopIteration as stop:
        return stop.value
    return None


def _check_forecast(check: Check, chosen: Plan) -> CheckForecast:
    counted = all(side.dataset.seekable for side in (check.side, check.other) if side)
    basis = "metadata" if chosen.method == "metadata" else "exact"
    return CheckForecast(
        check.name,
        "sampled" if chosen.sampler else basis,
        chosen.method,
        chosen.reason,
        round(chosen.estimate.values) if counted else None,
        round(chosen.estimate.bytes),
        round(chosen.scan.bytes),
        chosen.estimate.work,
    )


def _forecast(rule: TrackedRule, runner: Runner) -> Forecast:
    entry, datasets = rule.entry, [*rule.datasets, *runner.datasets]
    own = next((dataset for dataset in datasets if dataset.name == entry.dataset), None)
    checks, limit, text_bytes = (
        runner.result or [],
        entry.rule.max_bytes,
        _text_bytes(runner.datasets),
    )
    needed = text_bytes + sum(check.bytes for check in checks)
    notes = []
    if runner.result is None and runner.error is None:
        notes.append(_NEEDS_DATA)
    if limit is not None and needed > limit:
        notes.append(_OVER_BUDGET)
    return Forecast(
        entry.id,
        entry.rule.kind,
        entry.dataset,
        len(own.parts) if own and not own.table else None,
        own.expected_rows if own and own.seekable else None,
        bool(own and own.table and own.table.known_rows is None),
        text_bytes,
        rule.scope,
        rule.full_run_reason,
        rule.files_accepted,
        checks,
        "; ".join(notes) or None,
        error_text(entry, runner.error) if runner.error else None,
    )


def _text_bytes(datasets: list[Dataset]) -> int:
    return sum(part.file.size for d in datasets if not d.seekable for part in d.parts)
