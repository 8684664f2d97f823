"""Finds every row that each rule counts as a violation, by scanning with the `EveryRow` sink."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import field

from dataspot.datasets.row_sets import RowSet
from dataspot.engine.outcomes import Measured
from dataspot.engine.rounds import Runner
from dataspot.engine.run import Session, goals, run_rules
from dataspot.engine.suite import Entry, Suite
from dataspot.errors import DataError, DataspotError
from dataspot.methods.sinks import EveryRow
from dataspot.records import record
from dataspot.requests import Steps
from dataspot.results import RuleResult

_EVERY_ROW = EveryRow()


class _CountsNoRows(DataspotError):
    """Ends a rule before it reads any rows."""


@record
class RuleFailures:
    result: RuleResult
    """As `mode: exact` gives it, unless the rule was skipped."""
    rows: dict[str, RowSet] | None = None
    """By dataset, since a rule such as `set_equal` counts rows on both sides.

    None if the rule was skipped, or did not finish.
    """
    skipped: bool = False
    """It counts no rows, so it was not run."""
    fails_as_a_whole: bool = False
    """It also fails for a reason that lies in no single row, such as unequal row counts."""
    judges_rows_together: bool = False
    read_as_text: dict[str, set[str]] = field(default_factory=dict)
    """By dataset, the columns that it read unparsed."""


def find_failing_rows(current: Session, seed: str) -> list[RuleFailures]:
    """One for each rule, in the config's order. Rules share their scans, as in any run."""
    suite = current.suite
    runners, results, _ = run_rules(current, [_scan(suite, e, seed) for e in suite.entries])
    return list(map(_failures, runners, results))


def _scan(suite: Suite, entry: Entry, seed: str) -> Steps[list[Measured]]:
    checks = (yield from goals(suite, entry, seed)) if entry.rule.has_rate else []
    if not any(check.counts_rows for check, _ in checks):
        raise _CountsNoRows("this rule counts no rows")
    measured = []
    for check, goal in checks:
        if (table := check.side.dataset.table) is not None:
            table.keeps_order = True  # The caller reads the rows again, to pick these out.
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


def _failures(runner: Runner, result: RuleResult) -> RuleFailures:
    if runner.error is not None:
        return RuleFailures(result, skipped=isinstance(runner.error, _CountsNoRows))
    measured: list[Measured] = runner.result
    rows, read_as_text = defaultdict(list), defaultdict[str, set[str]](set)
    for check, _, found in measured:
        if check.counts_rows:
            rows[check.side.dataset.name].append(found.seen.kept_by(_EVERY_ROW))
    for dataset in runner.datasets:
        read_as_text[dataset.name].update(column.name for column in dataset.unparsed)
    return RuleFailures(
        result,
        {name: RowSet.union(sets) for name, sets in rows.items()},
        fails_as_a_whole=any(found.broken for _, _, found in measured),
        judges_rows_together=any(check.judges_rows_together for check, _, _ in measured),
        read_as_text=read_as_text,
    )
