"""Runs a suite: opens a session, decides each rule, and gathers the report."""

from __future__ import annotations

import hashlib
import json
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

import numpy as np

from dataspot.datasets.databases import Databases
from dataspot.datasets.discovery import discover
from dataspot.datasets.source import Source
from dataspot.engine.catalog import Catalog
from dataspot.engine.changes.comparison import Changes
from dataspot.engine.changes.tracked_rule import TrackedRule
from dataspot.engine.connecting import open_scheduler
from dataspot.engine.descriptions import described_dataset, described_rule
from dataspot.engine.frames import frame_source
from dataspot.engine.outcomes import Measured, result_of
from dataspot.engine.recheck import Recheck
from dataspot.engine.rounds import Engine, Runner
from dataspot.engine.schedulers import Progress, Scheduler
from dataspot.engine.shown_columns import require_shown_columns, with_shown_columns
from dataspot.engine.split_command import split_command
from dataspot.engine.stopping import unwinding_on_sigterm
from dataspot.engine.suite import Entry, Suite
from dataspot.errors import DataspotError
from dataspot.formats.parquet.choice import reader_name
from dataspot.methods.check import Check, Goal
from dataspot.methods.planner import decide
from dataspot.records import record
from dataspot.requests import Steps
from dataspot.results import Cost, DatasetRecord, FileRecord, Findings, RuleResult, gate_verdict
from dataspot.rules.own_options import built_in
from dataspot.version import __version__


@record
class Session:
    """A suite with a running scheduler, and what has been listed and read so far."""

    suite: Suite
    catalog: Catalog
    engine: Engine
    cost: Cost
    scheduler: Scheduler


@contextmanager
def session(
    suite: Suite,
    scheduler: Any = None,
    frames: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
    whole_frames: bool = False,
) -> Iterator[Session]:
    """`scheduler` is what `open_scheduler` takes. `frames` replace the datasets' paths.

    Of a frame only the columns that the rules read are kept, unless `whole_frames` is set.
    """
    used = {name for e in suite.entries for name in (e.dataset, *e.rule.other_datasets)}
    specs = {name: (suite.datasets[name], suite.folder_of(name)) for name in sorted(used)}
    with (
        unwinding_on_sigterm(),
        closing(Databases(specs)) as databases,
        closing(open_scheduler(scheduler)) as running,
    ):
        running.progress, cost = progress, Cost()

        def source(name: str) -> Source:
            try:
                if frames and name in frames:
                    return frame_source(name, frames[name], suite, running, whole_frames)
                if name in databases:
                    found = databases.source(name)
                else:
                    found = discover(name, suite.datasets[name], suite.folder_of(name), cost)
                if found.local_path:
                    running.require_visible(found.local_path)
                return found
            except DataspotError as error:
                error.place = error.place or suite.places.get(name)
                raise

        catalog = Catalog(source, running, cost)
        yield Session(suite, catalog, Engine(catalog, running, cost), cost, running)


def run_suite(
    current: Session,
    seed: str,
    earlier: Findings | None = None,
    since: Findings | None = None,
) -> Findings:
    """`earlier` is a report whose witnesses are looked at first, and `since` one whose passes
    need no repeating."""
    started, clock, suite = datetime.now(UTC), time.perf_counter(), current.suite
    reader = reader_name()  # Refuses a wrong DATASPOT_READER before anything is read.
    changes = Changes(suite, current.catalog, current.engine, since, earlier)
    ids = {entry.id for entry in suite.entries}
    recheck = Recheck(changes.to_recheck() if earlier is None else earlier, ids)
    steps = [rule.decided(partial(_decide_rule, rule, seed, recheck)) for rule in changes.rules]
    runners, results, datasets = run_rules(current, steps, changes)
    files_opened = sum(len(files) for _, files in current.catalog.opened())
    results = with_shown_columns(suite, current.engine, results, runners)
    results = [described_rule(suite, *pair) for pair in zip(suite.entries, results, strict=True)]
    datasets = [described_dataset(suite, current.catalog.source(d.name), d) for d in datasets]
    rules = [recheck.remembered(result) for result in results]
    if suite.history is not None:
        rules = suite.history.with_past_verdicts(rules)
    findings = Findings(
        verdict=gate_verdict(rules),
        seed=seed,
        rows_decoded=current.cost.rows_decoded,
        bytes_read=current.cost.bytes_read,
        requests=current.cost.requests,
        files_opened=files_opened,
        rules=rules,
        version=__version__,
        reader=reader,
        started_at=started.isoformat(timespec="seconds"),
        as_of=suite.as_of.isoformat(),
        seconds=round(time.perf_counter() - clock, 3),
        invocation=suite.invocation,
        config_fingerprint=suite.fingerprint,
        data_fingerprint=data_fingerprint(datasets),
        datasets=datasets,
        receipts={
            result.id: rule.receipt(runner.result)
            for rule, runner, result in zip(changes.rules, runners, rules, strict=True)
            if rule.sides and result.verdict == "pass"
        },
    )
    return replace(findings, split_command=split_command(findings, findings.rules))


def run_rules(
    current: Session, steps: Sequence[Steps[list[Measured]]], changes: Changes | None = None
) -> tuple[list[Runner], list[RuleResult], list[DatasetRecord]]:
    """Runs one method for each of the suite's rules. The records list the files that they took."""
    suite = current.suite
    runners = [
        Runner(method, entry.rule.max_bytes)
        for entry, method in zip(suite.entries, steps, strict=True)
    ]
    current.engine.run(runners)
    _fail_on_changes(runners, current.catalog.changed())
    accepted, stamps = (changes.accepted(), changes.stamps) if changes else ({}, {})
    records, listed = {}, {}
    for source, opened in current.catalog.opened():
        rows = dict(sorted({**accepted.get(source.name, {}), **opened}.items()))
        records[source.name] = record_of(source, rows, stamps.get(source.name, {}))
        listed[source.name] = np.array(list(rows), np.int64)
    results = []
    for number, (entry, runner) in enumerate(zip(suite.entries, runners, strict=True)):
        tracked = changes.rules[number] if changes else None
        if tracked:  # The result describes the first of these, so it must be the one checked.
            runner.datasets[:0] = tracked.datasets
        result = result_of(entry, runner, listed.get(entry.dataset, np.empty(0)))
        results.append(tracked.described(result) if tracked else result)
    return runners, results, [records[name] for name in suite.datasets if name in records]


def record_of(
    source: Source, rows: Mapping[int, int | None], stamps: Mapping[int, str | None]
) -> DatasetRecord:
    records = []
    for number, count in rows.items():
        file = source.files[number]
        records.append(FileRecord(file.name, file.size, file.version, count, stamps.get(number)))
    return DatasetRecord(source.name, source.format.name, records, source.snapshot)


def data_fingerprint(datasets: Sequence[DatasetRecord]) -> str:
    described = [
        [dataset.name, dataset.snapshot, [[f.name, f.size, f.version] for f in dataset.files]]
        for dataset in datasets
    ]
    return hashlib.sha256(json.dumps(described).encode()).hexdigest()


def goals(
    suite: Suite, entry: Entry, seed: str, narrowed: Steps[list[Check]] | None = None
) -> Steps[list[tuple[Check, Goal]]]:
    """The rule's checks, each with what it must decide and a random stream of its own.

    `narrowed` gives checks to take in place of those of all the rule's files.
    """
    suite.require_row_order(entry)
    rule = entry.rule
    most, warns_over = built_in(rule, "max_violations"), built_in(rule, "warn_tolerance")
    tolerance = rule.tolerance if warns_over is None else warns_over
    if most is not None:
        tolerance = 0.0
    checks = yield from narrowed or rule.checks(suite.context(entry))
    for side in (side for check in checks for side in (check.side, check.other) if side):
        require_shown_columns(suite, side.dataset)
    return [
        (
            check,
            Goal(
                tolerance=tolerance,
                gate_tolerance=None if warns_over is None else rule.tolerance,
                max_violations=most,
                detect=rule.detect,
                alpha=float(f"{1 - rule.confidence:.12g}"),
                rates=max(1, sum(check.has_rate for check in checks)),
                mode=rule.mode,
                max_draws=rule.max_draws,
                max_bytes=rule.max_bytes,
                seed=f"{seed}\0{entry.stream}\0{number}",
            ),
        )
        for number, check in enumerate(checks)
    ]


def _decide_rule(rule: TrackedRule, seed: str, recheck: Recheck) -> Steps[list[Measured]]:
    measured = []
    for check, goal in (yield from goals(rule.suite, rule.entry, seed, rule.checks())):
        suspects = recheck.suspects(rule.entry.id, check.side)
        measured.append((check, goal, (yield from decide(check, goal, suspects))))
    return measured


def _fail_on_changes(runners: Sequence[Runner], changes: dict[str, dict[int, Exception]]) -> None:
    """A rule whose files changed while the run read them ends in an error."""
    for runner in runners:
        for dataset in runner.datasets:
            if changed := changes.get(dataset.name):
                errors = (changed[part.number] for part in dataset.parts if part.number in changed)
                runner.error = next(errors, runner.error)
