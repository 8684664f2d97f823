"""A rule's measurements in plain words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR

from dataspot.figures import count, percent, setting
from dataspot.methods.check import Check, Goal, Measurement, Stop
from dataspot.results import ALLOW_EMPTY, Verdict, Witness

OVER_BUDGET = "stopped at `max_bytes`; raise it, or narrow the rule with `where`"
_STOPPED = {
    Stop.MAX_BYTES: OVER_BUDGET,
    Stop.MAX_DRAWS: "stopped at `max_draws`; raise it, or scan with `mode: exact`",
    Stop.TOO_SPARSE: "too many of the drawn addresses held no row; scan with `mode: exact`",
    Stop.SCAN_IS_CHEAPER: "a scan is cheaper than more draws",
    Stop.UNCONFIRMED_SUSPECTS: (
        "the files' statistics suggest that some drawn rows violate; "
        "scan with `mode: exact` to confirm or clear them"
    ),
    Stop.EARLIER_FAILURE: "the earlier failure is not ruled out; only a scan can clear it",
}


def describe(check: Check, found: Measurement, goal: Goal, show_values: bool) -> str:
    """What one check found and, if it stopped without a verdict, why."""
    remark = found.remark if show_values else found.remark_without_values or found.remark
    if found.stopped is Stop.TOO_LARGE_TO_COUNT:
        remark = f"no full count can settle it, as {remark}"
    elif found.stopped is not None:
        remark = "; ".join(filter(None, [remark, _STOPPED[found.stopped]]))
    untried = found.population is None and found.trials is None and found.upper == 1
    untried = untried and found.distributions is None  # An exact distance can be 100%.
    if found.upper is None or found.broken or (remark and untried and not found.seen.count):
        return remark or ""
    if found.population is not None and found.empty:
        return f"no {check.rate_of} in scope"
    if own_words := check.rate_in_words(found, goal):
        return "; ".join(filter(None, [own_words, remark]))
    verdict = goal.verdict(found)
    text = (_sampled if found.population is None else _counted)(check, found, goal)
    if goal.tolerance is not None and found.seen.count and verdict != "inconclusive":
        side = "over" if verdict == "fail" else "within"
        if goal.max_violations is None:
            text += f", {side} the tolerance of {setting(goal.tolerance)}"
        else:
            text += f", {side} the limit of {goal.max_violations:,}"
    return "; ".join(filter(None, [text, remark, check.caveat]))


def only_warns(gate_tolerance: float) -> str:
    return f"this only warns, and the rule fails over {setting(gate_tolerance)}"


def _counted(check: Check, found: Measurement, goal: Goal) -> str:
    rate, total = found.upper or 0.0, count(found.population or 0, _unit(check))
    if not found.seen.count:
        return f"no violation in {total}"
    share = percent(rate)
    if goal.tolerance is not None and rate > goal.tolerance and share == percent(goal.tolerance):
        share = percent(rate, ROUND_CEILING, digits=6)  # Not "1%, over the tolerance of 1%".
    return f"{found.seen.count:,} of {total} ({share}) {_fault(check)}"


def _sampled(check: Check, found: Measurement, goal: Goal) -> str:
    """Bounds are rounded outward, so that they never claim more than was shown."""
    seen = found.seen.count
    if found.trials == 0 and not seen:
        return f"no drawn {_unit(check)} was in scope"
    text = f"at least {count(seen, _unit(check))} {_fault(check)}" if seen else "no violation seen"
    sure = f"of {check.rate_of}, at {setting(1 - goal.alpha)} confidence"
    lower, upper = percent(found.lower or 0, ROUND_FLOOR), percent(found.upper or 0, ROUND_CEILING)
    if goal.verdict(found) == "pass" and not seen:
        return f"{text}; under {setting(goal.threshold)} {sure}"
    if found.upper != 1:
        return f"{text}; {lower} to {upper} {sure}"
    return f"{text}; {lower} or more {sure}" if found.trials and found.lower else text


def _unit(check: Check) -> str:
    return check.rate_of.removesuffix("s")


def _fault(check: Check) -> str:
    return f"{check.fault}, or with a null" if check.side.scope.nulls == "fail" else check.fault


def blame(check: Check, witnesses: Sequence[Witness], by_file: dict[str, int]) -> str:
    """Names the files at fault."""
    pairs = Counter(
        (witness.file, _file_of(witness.other))
        for witness in witnesses
        if witness.other and witness.file and witness.other.file
        if witness.other.file != witness.file or witness.other.dataset != witness.dataset
    )
    files = by_file or Counter(witness.file for witness in witnesses if witness.file)
    more = count(len(files) - 1, "more file")
    if check.relation and pairs:
        ours, theirs = max(pairs, key=lambda pair: (files.get(pair[0], 0), pairs[pair]))
        text = f"{ours} {check.relation} {theirs}"
        return f"{text}; {more} at fault" if len(files) > 1 else text
    if not files:
        return ""
    worst = Witness(max(files, key=files.__getitem__), dataset=witnesses[0].dataset)
    return f"in {_file_of(worst)} (and {more})" if len(files) > 1 else f"in {_file_of(worst)}"


def _file_of(witness: Witness) -> str:
    if witness.dataset in (None, witness.file):  # A table often has its dataset's name.
        return str(witness.file)
    return f"{witness.file} of {witness.dataset}"


def reading(share: float | None, sampled: bool, linear_passes: int) -> str:
    if not share or not sampled:
        return ""
    text = f"read {percent(share, digits=2)}" if share < 1 else "read all"
    if linear_passes:
        text += f", with {linear_passes} full {'pass' if linear_passes == 1 else 'passes'}"
    return text


def advice(verdict: Verdict, empty: bool) -> str:
    return ALLOW_EMPTY if empty and verdict == "inconclusive" else ""
