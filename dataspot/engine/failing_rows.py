"""Finds every row that each rule counts as a violation, by scanning with the `EveryRow` sink."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from dataspot.datasets.row_sets import RowSet
from dataspot.engine.outcomes import Measured
from dataspot.engine.run import Session, goals, run_rules
from dataspot.engine.suite import Entry, Suite
from dataspot.errors import DataError
from dataspot.methods.sinks import EveryRow
from dataspot.requests import Steps
from dataspot.results import RuleResult

_EVERY_ROW = EveryRow()


@dataclass(frozen=True)
class RuleFailures:
    result: RuleResult
    """As `mode: exact` gives it."""
    rows: dict[str, RowSet] | None
    """By dataset, since a rule such as `set_equal` counts rows on both sides.

    None if the rule counts no rows, or did not finish: `result` tells which.
    """


def find_failing_rows(current: Session, seed: str) -> list[RuleFailures]:
    """One for each rule, in the config's order. Rules share their scans, as in any run."""
    suite = current.suite
    runners, results, _ = run_rules(current, [_scan(suite, e, seed) for e in suite.entries])
    return [
        RuleFailures(result, None if runner.error else _by_dataset(runner.result))
        for runner, result in zip(runners, results, strict=True)
    ]


def _scan(suite: Suite, entry: Entry, seed: str) -> Steps[list[Measured]]:
    measured = []
    for check, goal in (yield from goals(suite, entry, seed)):
        check.report_to([_EVERY_ROW] if check.counts_rows else [])
        found = yield from check.exact()
        # A row that was counted but not handed over would be taken for a good one.
        if check.counts_rows and len(found.seen.kept_by(_EVERY_ROW)) != found.seen.count:
            raise DataError(
                f"`{entry.rule.kind}` counted {found.seen.count:,} violations, "
                "but cannot tell which rows they all are",
                hint="Leave this rule out with --select.",
            )
        measured.append((check, goal, found))
    return measured


def _by_dataset(measured: list[Measured]) -> dict[str, RowSet] | None:
    found = defaultdict(list)
    for check, _, measurement in measured:
        if check.counts_rows:
            found[check.side.dataset.name].append(measurement.seen.kept_by(_EVERY_ROW))
    return {name: RowSet.union(sets) for name, sets in found.items()} or None
