"""Whether a sampled interval passes, and how that is reported."""

from __future__ import annotations

from dataclasses import replace

import pyarrow as pa

from dataspot import figures
from dataspot.methods.check import Measurement
from dataspot.methods.measured_value import MeasuredValue
from dataspot.results import SeriesPoint, Verdict
from dataspot.rules.measuring.judging import Judge
from dataspot.rules.measuring.limits import in_words, reported
from dataspot.values.plain import plain


def judge_interval(judge: Judge, confidence: float, ends: pa.Array | None) -> Measurement:
    """Passes only if both ends are within the bounds, and fails if both are beyond the same one."""
    name, limits = judge.field.name, judge.limits
    value = MeasuredValue(of=name, estimated=True, undecided=True, quotes_data=judge.quotes_data)
    if ends is None:
        remark = f"too few draws have a value to bound {name}"
        return Measurement(basis="sampled", method="", value=value, remark=remark)
    # NaN sorts last, so the upper end alone can be NaN and the value still a number.
    first, second = (limits.beyond(end) if end == end else "NaN" for end in plain(ends))
    verdict: Verdict
    if first != second:
        verdict, reason = "inconclusive", f"possibly {first or second}"
    else:
        verdict, reason = ("fail", first) if first else ("pass", limits.in_words)
    lower, upper = reported(ends)
    value = replace(value, lower=lower, upper=upper, undecided=verdict == "inconclusive")
    if not isinstance(lower, str) and not isinstance(upper, str):
        low, high = limits.band(None)
        point = SeriesPoint(
            label="", value=lower / 2 + upper / 2, min=low, max=high, verdict=verdict
        )
        value = replace(value, series=(point,))
    sure = f"at {figures.setting(confidence)} confidence"
    return Measurement(
        basis="sampled",
        method="",
        value=replace(value, series_of="runs"),
        broken=verdict == "fail",
        remark=f"{name} is {in_words(lower)} to {in_words(upper)} {sure}, {reason}",
        remark_without_values=f"{name} is {reason}, {sure}",
    )
