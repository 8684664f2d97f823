"""Chooses a check's cheapest sound method, and scans if a sample does not decide."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from dataspot.errors import ConfigError, OverBudget, TooLarge, TooSparse
from dataspot.formats.parquet.choice import reader_name
from dataspot.methods.check import Check, Goal, Measurement, Sampler, Stop
from dataspot.methods.costs import Estimate
from dataspot.methods.group_sampling import MAX_SAMPLED_GROUPS, Partitions, group_samplers
from dataspot.methods.looks import first_look
from dataspot.methods.tally import MAX_EXAMPLES, ViolationCount, examples_of
from dataspot.records import record
from dataspot.requests import Steps

SMALL_WORK = 4_000_000
_WORTHWHILE_SAVING = {"native": 2, "python": 3}
"""A scan also gives an exact count, so sampling must be this much cheaper to be chosen.

On the Python reader a draw costs half as much again. That counts only here, so that under
`mode: sample` both readers choose the same method.
"""


@record
class Plan:
    method: str
    sampler: Sampler | None
    estimate: Estimate
    scan: Estimate
    reason: str


def plan(check: Check, goal: Goal) -> Steps[Plan]:
    """Uses metadata only, so that the choice cannot depend on what the draws show."""
    scan, dataset = check.exact_estimate(), check.side.dataset

    def exact(reason: str, fix: str | None = None) -> Plan:
        if goal.mode == "sample" and fix:
            raise ConfigError(f"`mode: sample` is impossible here: {reason}", hint=fix)
        return Plan(check.exact_method, None, scan, scan, reason)

    if not check.can_sample:
        return exact(check.why_unsampled)
    if goal.mode == "exact":
        return exact("`mode: exact` counts every row")
    if not dataset.expected_rows:
        return exact("there are no rows")
    if goal.max_violations is not None:
        return exact("only a scan can count the violations", "Use `tolerance` in its place.")
    if goal.tolerance == 0:
        key = "tolerance" if goal.gate_tolerance is None else "warn_tolerance"
        return exact("only a scan can show that no row violates", f"Remove `{key}: 0`.")
    partitions = Partitions.of(dataset, per) if (per := check.side.scope.per) else None
    if per and partitions is None:
        return exact("a sample could miss a group that is no partition", "Use `mode: auto`.")
    if (groups := len(partitions.units) if partitions else 1) > MAX_SAMPLED_GROUPS:
        reason = f"there are more groups than the {MAX_SAMPLED_GROUPS:,} that can be sampled"
        return exact(reason, "Use `mode: auto`, or coarser groups.")
    if check.draws_rows and not dataset.seekable:
        return exact("text files have no uniform row access", "Use `mode: auto`, or Parquet.")
    if check.draws_rows and dataset.table is not None and dataset.table.pieces is None:
        return exact("this table or view has no addresses to draw rows by", "Use `mode: auto`.")
    scan_fits = goal.max_bytes is None or scan.bytes <= goal.max_bytes
    may_scan = goal.mode == "auto" and scan_fits
    if may_scan and scan.work <= SMALL_WORK and not check.costly:
        return exact("the data is small")
    if may_scan and first_look(goal).trials * groups > goal.max_draws:
        return exact("a sample would need more than `max_draws` draws")
    if not check.samples_tables and any(s.dataset.table for s in (check.side, check.other) if s):
        return exact("this rule has no sampled method for a database", "Use `mode: auto`.")
    samplers = yield from (
        group_samplers(check, goal, partitions) if partitions else check.samplers(goal)
    )
    if not samplers:
        return exact("this form of the rule has no sampled method", "Use `mode: auto`.")
    estimate, best = min(((s.estimate(), s) for s in samplers), key=lambda pair: pair[0].work)
    if not may_scan:
        reason = "`mode: sample` asks for it" if scan_fits else "a scan would pass `max_bytes`"
        return Plan(best.method, best, estimate, scan, reason)
    if estimate.work * _WORTHWHILE_SAVING[reader_name()] > scan.work:
        return exact("a sample would cost nearly as much as a scan")
    saving = scan.work / max(1, estimate.work)
    return Plan(best.method, best, estimate, scan, f"about {saving:,.0f} times cheaper than a scan")


def decide(
    check: Check, goal: Goal, earlier: Steps[np.ndarray | None] | None = None
) -> Steps[Measurement]:
    """Runs the planned method, and then a scan if that is needed and allowed.

    `earlier` finds the positions of an earlier run's witnesses, if the rule failed in it.
    """
    found = Measurement(basis="sampled", method=check.exact_method, lower=0.0, upper=1.0)
    sampler = None
    try:
        chosen = yield from plan(check, goal)
        if (sampler := chosen.sampler) is not None:
            found = replace(found, method=sampler.method)
            failure_stands = False
            if earlier is not None and (suspects := (yield from earlier)) is not None:
                looked = len(suspects) > 0 and (yield from sampler.look_at(suspects))
                failure_stands = not looked or sampler.seen.tally.count > 0
            scans = goal.mode == "auto" and chosen.scan.bytes <= (goal.max_bytes or math.inf)
            try:
                found = yield from sampler.run(chosen.scan.work if scans else math.inf)
            except TooSparse:
                found = replace(found, seen=sampler.seen.tally, stopped=Stop.TOO_SPARSE)
            if failure_stands and goal.gate.verdict(found) == "pass":
                upper = 1.0 if check.has_rate else None
                found = replace(found, upper=upper, stopped=Stop.EARLIER_FAILURE, remark=None)
            if not scans or goal.verdict(found) != "inconclusive":
                return found
        try:
            return _showing_failing_groups((yield from check.exact()), goal)
        except TooLarge as refusal:
            if sampler is None:
                raise
            return replace(found, stopped=Stop.TOO_LARGE_TO_COUNT, remark=refusal.cause)
    except OverBudget:
        seen = sampler.seen.tally if sampler else ViolationCount()
        return replace(found, seen=seen, stopped=Stop.MAX_BYTES, remark=None)


def _showing_failing_groups(found: Measurement, goal: Goal) -> Measurement:
    """Where other groups' violations are tolerated, the witnesses are a row of each that fails."""
    if found.groups is None or found.seen.groups is None:
        return found
    failing, members = goal.failing_groups(found.groups), found.seen.groups.members
    if len(failing) in (0, np.count_nonzero(found.groups.violations)):
        return found
    examples = examples_of(members, failing[:MAX_EXAMPLES], members.table.column_names)
    return replace(found, seen=replace(found.seen, examples=tuple(examples)))
