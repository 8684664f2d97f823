"""What a rule's result says of the files that it checked, and of those that it did not."""

from __future__ import annotations

from dataclasses import replace

from dataspot.figures import count
from dataspot.results import Receipt, RuleResult


def in_full(result: RuleResult, reason: str | None) -> RuleResult:
    if reason is None or result.verdict == "error":
        return replace(result, full_run_reason=reason)
    extent = "sampled from all files" if result.basis == "sampled" else "checked in full"
    message = f"{result.message}; {extent}, as {reason}"
    return replace(result, full_run_reason=reason, message=message)


def carried(
    result: RuleResult, earlier: RuleResult, receipt: Receipt, rows: int, has_rate: bool
) -> RuleResult:
    """The pass of a rule that had no file to check. Of all rates, only an exact zero carries."""
    result = replace(
        result,
        verdict="pass",
        basis="sampled" if receipt.sampled else earlier.basis,
        method="carried",
        rows=rows,
    )
    if has_rate and not (receipt.sampled or receipt.tolerated):
        return replace(result, lower=0.0, upper=0.0, violations=0)
    return result


def in_part(result: RuleResult, earlier: RuleResult, checked: int) -> RuleResult:
    """For a rule that built on an earlier pass, and checked so many files."""
    if checked:
        scope = f"checked only {count(checked, 'new or changed file')}"
    elif result.scope == "carried":
        scope = "nothing that it reads has changed"
    else:
        scope = "no file of its own is new or changed"
    history = (
        f"earlier runs accepted {count(result.files_accepted, 'file')}, "
        f"and the last full run was at {result.last_full_run}"
    )
    clauses = [result.message] if result.verdict == "error" else [result.message, scope, history]
    inherited = result.verdict == "pass" and earlier.assumes_statistics
    return replace(
        result,
        assumes_statistics=result.assumes_statistics or inherited,
        message="; ".join(filter(None, clauses)),
    )
