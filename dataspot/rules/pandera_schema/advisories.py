"""What a schema only warns of. It is reported, and has no part in the rate or the verdict."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from dataspot.methods.check import Check, Goal, Measurement
from dataspot.methods.facts import Fact
from dataspot.methods.planner import decide
from dataspot.methods.tally import ViolationCount
from dataspot.requests import Steps
from dataspot.rules.pandera_schema.whole import listed


def advisory(check: Check, goal: Goal) -> Check:
    return Fact(check.side, partial(_heard, check, goal), check.exact_estimate())


def _heard(check: Check, goal: Goal) -> Steps[Measurement]:
    found = yield from decide(check, goal)
    return warned(Measurement(basis=found.basis, method=found.method), found.seen.by_check)


def warned(found: Measurement, counts: Mapping[str, int]) -> Measurement:
    if not counts:
        return found
    by_check = Counter({f"{label} (warning)": count for label, count in counts.items()})
    return replace(
        found, seen=ViolationCount(by_check=by_check), remark=f"warns of {listed([*counts])}"
    )
