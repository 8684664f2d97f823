"""Whether each group's exact value passes, and why."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa

from dataspot.rules.closeness import differs
from dataspot.rules.measuring.comparisons import Comparison
from dataspot.rules.measuring.limits import Limits
from dataspot.values.plain import plain

Outcome = Literal["fail", "null", "empty", "pass"]
"""Both "null" and "empty" are inconclusive, but only "empty" passes under `allow_empty`."""
GRAVITY: tuple[Outcome, ...] = ("fail", "null", "empty", "pass")


class Judged(NamedTuple):
    outcome: Outcome
    reason: str = ""
    """Never quotes data."""


def judge_groups(
    compared: Comparison, field: pa.Field, limits: Limits, zones: tuple[str | None, str | None]
) -> list[Judged]:
    own, size = compared.own, len(compared.own.rows)
    expected, wrong = [None] * size, np.zeros(size, bool)
    if compared.expected is not None and not pa.types.is_null(compared.expected.type):
        expected = plain(compared.expected)
        if not limits.by_ratio:
            rtol, atol = limits.rtol, np.full(size, limits.atol, float)
            if rtol is None:
                atol += own.rounding + compared.rounding
            wrong = differs(field, own.values, compared.expected, rtol, atol, zones)
    theirs = [None] * size if compared.other_rows is None else compared.other_rows.tolist()
    cases = zip(plain(own.values), expected, wrong, own.rows.tolist(), theirs, strict=True)
    return [_judge_one(compared, limits, *case) for case in cases]


def _judge_one(
    compared: Comparison,
    limits: Limits,
    value: Any,
    expected: Any,
    differing: bool,
    rows: int,
    other_rows: int | None,
) -> Judged:
    if other_rows == -1:
        return Judged("fail", f"not {compared.against}")
    if value != value or expected != expected:
        return Judged("fail", "NaN is within no bounds")
    if value is None:
        if rows or other_rows or expected is not None:
            return Judged("null", "which decides nothing" if rows else "no row is in scope")
        return Judged("empty", "no row is in scope")
    if complaint := limits.beyond(value):
        return Judged("fail", complaint)
    if compared.expected is not None and expected is None:
        return Judged("empty" if other_rows is None else "null", compared.no_counterpart)
    if differing:
        return Judged("fail", limits.difference_in_words)
    if limits.by_ratio and (complaint := limits.off_ratio(value, expected)):
        return Judged("fail", complaint)
    if not compared.own.keys.table.num_columns and 0 in (rows, other_rows):
        judged = without_rows(limits)
        return judged._replace(reason=f"no row {compared.against} is in scope") if rows else judged
    return Judged("pass", limits.in_words)


def without_rows(limits: Limits) -> Judged:
    """No rows are what `max: 0` asks for. Otherwise a wrong filter could pass unnoticed."""
    wanted = limits.max is not None and limits.max.value == 0
    return Judged("pass" if wanted else "empty", "no row is in scope")
