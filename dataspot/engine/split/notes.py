"""What removing the bad rows does not fix, and what it can break."""

from __future__ import annotations

from collections.abc import Sequence

from dataspot.engine.failing_rows import RuleFailures
from dataspot.engine.suite import Entry


def rule_notes(failures: Sequence[RuleFailures]) -> list[str]:
    notes = []
    for found in failures:
        result = found.result
        if found.fails_as_a_whole:
            notes.append(f"{result.id} fails for more than single rows: {result.message}")
        elif result.verdict == "inconclusive":
            notes.append(f"{result.id} is inconclusive: {result.message}")
    return notes


def knock_on_notes(
    entries: Sequence[Entry], failures: Sequence[RuleFailures], removed_from: Sequence[str]
) -> list[str]:
    """Each rule judged the data as it was, so the child of a bad parent is still a good row."""
    together = {found.result.id for found in failures if found.judges_rows_together}

    def at_risk(entry: Entry, dataset: str) -> bool:
        cause = "any rows" if entry.id in together else entry.rule.broken_by_removing
        if dataset in entry.rule.other_datasets:
            return cause != "no rows"
        return dataset == entry.dataset and cause == "any rows"

    return [
        f"Removing rows of {name} can break {', '.join(ids)}. "
        "Validate the good rows before you publish them."
        for name in removed_from
        if (ids := [entry.id for entry in entries if at_risk(entry, name)])
    ]
