"""What the report says of a rate that must hold in each group."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from dataspot.engine import phrasing
from dataspot.figures import count
from dataspot.methods.check import Check, Goal, Measurement
from dataspot.methods.group_counts import GroupRates, group_key, group_name
from dataspot.methods.tally import MAX_EXAMPLES, ViolationCount
from dataspot.results import GroupValue


def failing_groups(groups: GroupRates, goal: Goal, show_values: bool) -> list[GroupValue]:
    return [
        GroupValue(
            group_key(groups.keys, number) if show_values else None,
            float(groups.lower[number]),
            violations=int(groups.violations[number]),
            rows=int(groups.rows[number]) or None,
        )
        for number in goal.failing_groups(groups)[:MAX_EXAMPLES].tolist()
    ]


def describe(check: Check, found: Measurement, goal: Goal, show_values: bool) -> str:
    """How many groups fail, and what was found in the worst."""
    groups = found.groups
    if groups is None:
        return phrasing.describe(check, found, goal, show_values)
    total, verdict = count(len(groups.rows), "group"), goal.verdict(found)
    failing = goal.failing_groups(groups)
    if verdict == "pass" and not found.seen.count:
        text = phrasing.describe(check, found, goal, show_values)
        return f"{text}, in {total}" if found.population else f"{text}, in each of {total}"
    not_passed = int((groups.upper > goal.threshold).sum())
    if verdict == "fail":
        worst, summary = int(failing[0]), f"{len(failing):,} of {total} failed"
        if found.population is None and not_passed > len(failing):
            summary = f"at least {summary}"
    elif verdict == "pass":
        worst = int(np.argmax(groups.lower if goal.max_violations is None else groups.violations))
        summary = f"{total} passed"
    else:
        worst = int(np.argmax(groups.upper))
        summary = f"{not_passed or len(groups.rows):,} of {total} undecided"
    alone = replace(
        found,
        groups=None,
        lower=float(groups.lower[worst]),
        upper=found.upper if verdict == "inconclusive" else float(groups.upper[worst]),
        seen=ViolationCount(count=int(groups.violations[worst])),
        population=int(groups.rows[worst]) or None,
    )
    name = group_name(group_key(groups.keys, worst)) if show_values else "the worst"
    return f"{summary}; in {name}: {phrasing.describe(check, alone, goal, show_values)}"
