"""From a rule's measurements to its entry in the report."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from dataspot.datasets.dataset import Dataset
from dataspot.datasets.rows import file_and_row
from dataspot.engine import group_outcomes, phrasing
from dataspot.engine.blame import blaming_copies
from dataspot.engine.rounds import Runner
from dataspot.engine.suite import Entry
from dataspot.errors import ConfigError, DataError, OverBudget, ValueInDataError
from dataspot.methods.check import Check, Goal, Measurement
from dataspot.methods.tally import MAX_EXAMPLES, Example
from dataspot.methods.top_values import TOP_VALUES
from dataspot.results import (
    MAX_FILES_NAMED,
    Basis,
    Component,
    GroupValue,
    JsonScalar,
    RuleResult,
    TopValue,
    Verdict,
    Witness,
)
from dataspot.rules.own_options import built_in

Measured = tuple[Check, Goal, Measurement]
_BASES: tuple[Basis, ...] = ("sampled", "exact", "metadata")
_MAX_TOP_VALUES = 10


def result_of(entry: Entry, runner: Runner, listed: np.ndarray) -> RuleResult:
    """`listed` has the numbers of the dataset's files that the report lists."""
    rule, read = entry.rule, runner.files_read[entry.dataset]
    own = next((dataset for dataset in runner.datasets if dataset.name == entry.dataset), None)
    checked = [part.number for part in own.parts] if own else []
    most = built_in(rule, "max_violations")
    result = RuleResult(
        id=entry.id,
        kind=rule.kind,
        dataset=entry.dataset,
        verdict="error",
        rows=_rows(own, runner, rule.where is not None) if own else None,
        tolerance=rule.tolerance,
        warn_tolerance=built_in(rule, "warn_tolerance"),
        max_violations=most,
        detect=rule.detect if rule.has_rate and rule.tolerance is None and most is None else None,
        confidence=rule.confidence,
        severity=rule.severity,
        tags=list(rule.tags),
        description=rule.description,
        files_read=_ranges(np.searchsorted(listed, sorted(read))),
        files_checked=_ranges(np.searchsorted(listed, checked)),
        files_untouched=sum(number not in read for number in checked),
        share_read=_share_read(runner),
        linear_passes=runner.linear_passes,
        cost=runner.cost,
    )
    if isinstance(runner.error, OverBudget):
        result = replace(result, lower=0.0, upper=1.0) if rule.has_rate else result
        return replace(
            result, verdict="inconclusive", basis="sampled", message=phrasing.OVER_BUDGET
        )
    if runner.error is not None:
        return replace(result, message=error_text(entry, runner.error))
    if not runner.result:  # Under `--since` it had no file to check, and an earlier run decides.
        return result
    measured = [(check, goal, blaming_copies(check, found)) for check, goal, found in runner.result]
    result = _graded(entry, result, measured)
    return replace(result, message="; ".join([result.message, *_assumptions(runner.datasets)]))


def _assumptions(datasets: Sequence[Dataset]) -> list[str]:
    """What was assumed in order to read text files, such as that their first line is a title."""
    remarks = []
    for dataset in (dataset for dataset in datasets if not dataset.seekable):
        layouts = [part.layout for part in dataset.parts]
        remarks += dataset.source.format.remarks(layouts, dataset.schema)
    return list(dict.fromkeys(remarks))


def _graded(entry: Entry, result: RuleResult, measured: Sequence[Measured]) -> RuleResult:
    """One interval answers for both tolerances. Missing only the smaller one is a warning."""
    gated = _measured(entry, result, [(check, goal.gate, found) for check, goal, found in measured])
    if result.warn_tolerance is None or gated.verdict != "pass":
        return gated
    strict = [(check, replace(goal, gate_tolerance=None), found) for check, goal, found in measured]
    warned = _measured(entry, result, strict)
    if warned.verdict == "pass":
        return gated
    message = f"{warned.message}; {phrasing.only_warns(result.tolerance or 0)}"
    return replace(warned, severity="warn", message=message)


def _rows(dataset: Dataset, runner: Runner, has_where: bool) -> int | None:
    """A large table's count is given only where the rule scanned all rows of its datasets.

    A scan in this process has counted the rows. After one elsewhere, a count costs little more.
    """
    if dataset.table is None or dataset.table.known_rows is not None:
        return dataset.rows
    if has_where or dataset.source.where is not None or runner.error is not None:
        return None
    if runner.linear_passes >= len({d.name for d in runner.datasets}):
        with suppress(DataError):  # The verdict does not depend on it.
            return dataset.rows
    return None


def error_text(entry: Entry, error: Exception) -> str:
    if isinstance(error, ValueInDataError) and entry.rule.witnesses != "values":
        error = error.without_value()
    if isinstance(error, ConfigError) and error.place is None:
        error = ConfigError(error.cause, entry.place, error.hint)
    return str(error)


def _measured(entry: Entry, result: RuleResult, measured: Sequence[Measured]) -> RuleResult:
    rule, all_found = entry.rule, [found for _, _, found in measured]
    rated = [(check, found) for check, _, found in measured if found.upper is not None]
    verdicts = [goal.verdict(found) for _, goal, found in measured]
    empty = any(found.empty for found in all_found if found.upper is None)
    empty |= bool(rated) and all(found.empty for _, found in rated)
    verdict: Verdict = "inconclusive" if "inconclusive" in verdicts else "pass"
    excess = _excess_in_all(measured, result.max_violations)
    if "fail" in verdicts or excess:
        verdict = "fail"
    elif empty and not rule.allow_empty and not any(found.seen.count for found in all_found):
        verdict = "inconclusive"
    witnesses = [_witnesses(entry, check, found) for check, _, found in measured]
    by_file = Counter[str]()
    for check, _, found in measured:
        if check.side.dataset.name == entry.dataset:
            by_file.update(_by_file(check, found))
    basis = next(basis for basis in _BASES if any(found.basis == basis for found in all_found))
    clauses = _clauses(entry, measured, verdicts, witnesses)
    if excess and "fail" not in verdicts:
        clauses.append(excess)
    clauses.append(phrasing.advice(verdict, empty))
    clauses.append(phrasing.reading(result.share_read, basis == "sampled", result.linear_passes))
    each = max(1, MAX_EXAMPLES // max(1, sum(map(bool, witnesses))))
    methods = dict.fromkeys(found.method for found in [f for _, f in rated] or all_found)
    result = replace(
        result,
        verdict=verdict,
        basis=basis,
        method=" + ".join(methods),
        assumes_statistics=any(found.assumes_statistics for found in all_found),
        message="; ".join(filter(None, clauses)),
        witnesses=[witness for some in witnesses for witness in some[:each]][:MAX_EXAMPLES],
        violations_by_file=dict(by_file.most_common(MAX_FILES_NAMED))
        if rule.witnesses != "none"
        else {},
        violations_by_check=_by_check(measured),
        has_bad_rows=any(check.counts_rows and found.seen.count for check, _, found in measured),
    )
    if rule.witnesses == "values":
        result = _with_top_values(result, measured)
    for _, goal, found in measured:
        if found.groups is not None:
            failing = group_outcomes.failing_groups(found.groups, goal, rule.witnesses == "values")
            result = replace(result, groups=failing)
    if valued := next((found for found in all_found if found.value is not None), None):
        result = _with_value(entry, result, valued)
    if compared := next(filter(None, (found.distributions for found in all_found)), None):
        if rule.witnesses != "values":
            compared = replace(compared, shares=[replace(s, label=None) for s in compared.shares])
        result = replace(result, distributions=compared)
    return _with_rate(result, rated) if rated and rule.has_rate else result


def _with_top_values(result: RuleResult, measured: Sequence[Measured]) -> RuleResult:
    found, estimated = [], False
    for check, _, measurement in measured:
        counts = measurement.seen.kept_by(TOP_VALUES)
        if counts.rows != measurement.seen.count:  # The method handed over only some examples.
            continue
        commonest, inexact = counts.commonest(_MAX_TOP_VALUES)
        estimated |= inexact
        for values, rows in commonest:
            bare = [*values] == [*check.columns] and len(values) == 1 and not check.itemized
            found.append(TopValue(values[check.columns[0]] if bare else values, rows))
    found.sort(key=lambda top: -top.count)
    return replace(result, top_values=found[:_MAX_TOP_VALUES], top_values_estimated=estimated)


def _excess_in_all(measured: Sequence[Measured], most: int | None) -> str | None:
    """`max_violations` limits the rule's `violations`, which may be the sum of several checks'."""
    counts = [found.seen.count for check, _, found in measured if check.has_rate and check.adds_up]
    if most is None or len(counts) < 2 or sum(counts) <= most:
        return None
    return f"{sum(counts):,} violations in all, over the limit of {most:,}"


def _with_value(entry: Entry, result: RuleResult, found: Measurement) -> RuleResult:
    value, show_data = found.value, entry.rule.witnesses == "values"
    assert value is not None
    # The labels of groups are their keys.
    drawn = value.series and (show_data or not (value.quotes_data or value.series_of == "groups"))

    def reported(item: Any) -> JsonScalar | None:
        return _json_scalar(item) if show_data or not value.quotes_data else None

    return replace(
        result,
        trials=found.trials,
        alpha=found.alpha,
        series=list(value.series) if drawn else [],
        series_of=value.series_of if drawn else None,
        history_key=entry.history_key if value.fingerprint else None,
        scope_fingerprint=value.fingerprint,
        value_of=value.of,
        value=reported(value.exact),
        value_lower=reported(value.lower),
        value_upper=reported(value.upper),
        expected=reported(value.expected),
        groups=[
            GroupValue(g.key if show_data else None, reported(g.value), reported(g.expected))
            for g in value.failing_groups[:MAX_EXAMPLES]
        ],
    )


def _json_scalar(item: Any) -> JsonScalar | None:
    """What JSON has no number for becomes text, as it does in a witness."""
    if isinstance(item, float) and not math.isfinite(item):
        return json.dumps(item)
    return item if item is None or isinstance(item, int | float) else str(item)


def _with_rate(result: RuleResult, rated: Sequence[tuple[Check, Measurement]]) -> RuleResult:
    components = [
        Component(
            check.name,
            found.basis,
            found.method,
            found.lower or 0.0,
            found.upper or 0.0,
            found.trials,
            found.failures,
            found.alpha,
            None if found.population is None else found.seen.count,
        )
        for check, found in rated
    ]
    widest = max(components, key=lambda component: component.upper)
    counts = [c.violations for c in components if c.violations is not None]
    total = sum(counts) if all(check.adds_up for check, _ in rated) else widest.violations
    return replace(
        result,
        lower=max(component.lower for component in components),
        upper=widest.upper,
        trials=widest.trials,
        failures=widest.failures,
        alpha=widest.alpha,
        violations=total if len(counts) == len(components) else None,
        rate_of=rated[0][0].rate_of,
        components=components if len(components) > 1 else list(rated[0][1].components),
    )


def _clauses(
    entry: Entry,
    measured: Sequence[Measured],
    verdicts: Sequence[Verdict],
    witnesses: Sequence[list[Witness]],
) -> list[str]:
    """Describes the checks that found something or, if none did, the one with the widest bound."""
    telling = [
        number
        for number, (_, _, found) in enumerate(measured)
        if verdicts[number] != "pass"
        or found.seen.count
        or found.seen.by_check
        or (found.empty and found.upper is None)
    ]

    def weakness(number: int) -> tuple[float, int]:
        found = measured[number][2]
        return -1 if found.upper is None else found.upper, found.population or 0

    clauses = []
    for number in telling or [max(range(len(measured)), key=weakness)]:
        check, goal, found = measured[number]
        clauses.append(
            group_outcomes.describe(check, found, goal, entry.rule.witnesses == "values")
        )
        if witnesses[number] and (found.groups is None or verdicts[number] == "fail"):
            # The file with most violations may lie in a group that passes.
            by_file = {} if found.groups and goal.tolerance is not None else _by_file(check, found)
            clauses.append(phrasing.blame(check, witnesses[number], by_file))
    return list(dict.fromkeys(clauses))


def _by_check(measured: Sequence[Measured]) -> dict[str, int]:
    counts = Counter[str]()
    for check, _, found in measured:
        counts.update({check.name: found.seen.count} if check.itemized else found.seen.by_check)
    return dict(sorted((+counts).items(), key=lambda item: (-item[1], item[0])))


def _by_file(check: Check, found: Measurement) -> dict[str, int]:
    files = check.side.dataset.source.files
    return {files[number].name: count for number, count in sorted(found.seen.by_file.items())}


def _witnesses(entry: Entry, check: Check, found: Measurement) -> list[Witness]:
    def witness(example: Example, dataset: Dataset) -> Witness:
        file = row = None
        if example.position is not None:
            number, row = file_and_row(example.position)
            file = dataset.source.files[number].name
        return Witness(
            file,
            None if example.whole_file else row,
            example.values if entry.rule.witnesses == "values" else None,
            witness(example.other, (check.other or check.side).dataset) if example.other else None,
            None if dataset.name == entry.dataset else dataset.name,
            example.note,
        )

    examples = () if entry.rule.witnesses == "none" else found.seen.examples
    return [witness(example, check.side.dataset) for example in examples]


def _share_read(runner: Runner) -> float | None:
    sizes: dict[tuple[str, str, int], int] = {}
    for dataset in runner.datasets:
        first = dataset.parts[0].number if dataset.parts else 0
        for column in dataset.stored(dataset.schema.names):
            sizes[dataset.name, column, first] = dataset.expected_rows
    total = sum(sizes.values())
    return runner.cost.rows_decoded / total if total else None


def _ranges(numbers: np.ndarray) -> list[tuple[int, int]]:
    """Ascending numbers as half-open ranges: [0, 1, 2, 5] gives [(0, 3), (5, 6)]."""
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
    return [(int(run[0]), int(run[-1]) + 1) for run in runs if len(run)]
