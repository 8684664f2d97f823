"""Wording that the formats for people share. Escaping for markup is each format's own job."""

from __future__ import annotations

import json
import re
from collections import Counter
from decimal import ROUND_CEILING, ROUND_FLOOR
from typing import Any

from dataspot.figures import count, percent, setting
from dataspot.reports.as_json import json_value
from dataspot.results import Component, Findings, JsonScalar, RuleResult, Witness

MAX_TEXT = 4000
MAX_NAME = 300
MAX_VALUE = 120
MAX_COLUMNS = 12

ASSUMES_STATISTICS = "assumes that the files' statistics are true"
_PAST = {"error": "could not run", "fail": "failed", "inconclusive": "inconclusive"}
_GRAVITY = {"error": 0, "fail": 1, "inconclusive": 2, "pass": 3}
_IN_BACKTICKS = re.compile(r"(?<!\S)(\(?)`([^`]+)`(?=\)?[.,;:?]?(?:\s|$))")


def printable(text: str, limit: int = MAX_TEXT) -> str:
    """One line, with control and invisible characters spelled out, and a long middle cut."""
    if len(text) > limit:
        text = f"{text[: limit // 2]}...{text[-(limit // 2) :]}"
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def name(text: str) -> str:
    return printable(text, MAX_NAME)


def prose(text: str) -> str:
    """A message or description, whose line breaks carry no meaning."""
    return printable(" ".join(line.strip(" \t\r") for line in text.strip().split("\n")))


def code_spans(text: str, rule: RuleResult) -> list[tuple[str, bool]]:
    """A message or note of this rule, in pieces, each with whether it is code.

    dataspot writes the names of options between backticks, which markup should show as code.
    Backticks that come from the user's own names or values stay as they are.
    """
    text, pieces, start = prose(text), [], 0
    for match in _IN_BACKTICKS.finditer(text):
        if not any(f"`{match[2]}`" in theirs for theirs in _users_text(rule)):
            pieces += [(text[start : match.end(1)], False), (match[2], True)]
            start = match.end()
    return [*pieces, (text[start:], False)]


def without_backticks(text: str, rule: RuleResult) -> str:
    return "".join(piece for piece, _ in code_spans(text, rule))


def _users_text(rule: RuleResult) -> list[str]:
    rows = [row for witness in rule.witnesses for row in (witness, *conflicts(witness))]
    shown = (f"{row.file} {list((row.values or {}).values())}" for row in rows)
    return [rule.id, rule.dataset, *rule.violations_by_file, *shown]


def size(byte_count: int) -> str:
    amount = float(byte_count)
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if amount < 999.5:
            return f"{amount:.3g} {unit}"
        amount /= 1000
    return f"{amount:,.1f} PB"


def duration(seconds: float) -> str:
    if seconds < 59.95:
        return f"{seconds:.2f} s" if seconds < 9.995 else f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def interval(rate: RuleResult | Component) -> str:
    """Rounded outward, so that it never claims more than was shown. Empty without a rate."""
    if rate.lower is None or rate.upper is None:
        return ""
    if rate.lower == rate.upper:
        return percent(rate.lower)
    return f"{percent(rate.lower, ROUND_FLOOR)} to {percent(rate.upper, ROUND_CEILING)}"


def threshold(rule: RuleResult) -> tuple[float | None, str]:
    """The rate that the verdict was decided against, and its label."""
    if rule.max_violations is not None:
        return None, f"at most {count(rule.max_violations, 'violation')}"
    if rule.tolerance is not None and rule.warn_tolerance is not None:
        label = f"warns over {setting(rule.warn_tolerance)}, fails over {setting(rule.tolerance)}"
        return rule.warn_tolerance if rule.severity == "warn" else rule.tolerance, label
    if rule.tolerance is not None:
        return rule.tolerance, f"tolerance {setting(rule.tolerance)}"
    if rule.detect is None:
        return None, ""
    # `detect` is what a sampled pass rules out. It has no part in a fail, or in a full count.
    if rule.verdict == "fail" or rule.basis != "sampled":
        return 0.0, "any violation fails"
    return rule.detect, f"detect {setting(rule.detect)}"


def rate(rule: RuleResult) -> str:
    """Such as "0% to 0.998% of rows, detect 1%". Empty without a rate."""
    nothing_in_scope = rule.verdict == "inconclusive" and rule.upper == 0
    if nothing_in_scope or not (bounds := interval(rule)):
        return ""
    return ", ".join(filter(None, [f"{bounds} {rate_unit(rule)}", threshold(rule)[1]]))


def rate_unit(rule: RuleResult) -> str:
    """What follows a rate's percentage."""
    return "distance" if rule.rate_of == "distance" else f"of {name(rule.rate_of)}"


def measured(rule: RuleResult) -> str:
    """Such as "1,200" or "at most 90". Empty without a value."""
    if rule.value_lower is None and rule.value_upper is None:
        return ""
    lower, upper = figure(rule.value_lower), figure(rule.value_upper)
    if rule.value is not None:
        return figure(rule.value)
    if rule.value_lower is None:
        return f"at most {upper}"
    return f"at least {lower}" if rule.value_upper is None else f"{lower} to {upper}"


def figure(item: JsonScalar | None) -> str:
    return f"{item:,}" if isinstance(item, int | float) else name(item or "")


def is_warning(rule: RuleResult) -> bool:
    return rule.verdict != "pass" and not rule.closes_gate


def marks(rule: RuleResult) -> list[str]:
    """Caveats to show beside the rule's verdict."""
    found = ["warn only"] if rule.severity == "warn" and not rule.closes_gate else []
    if rule.scope != "all":
        found.append("changes only" if rule.scope == "changes" else "carried")
    return [*found, ASSUMES_STATISTICS] if rule.assumes_statistics else found


def gravity(rule: RuleResult) -> tuple[bool, int]:
    """Sorts the rules that close the gate first, then warnings, then passes."""
    return not rule.closes_gate, _GRAVITY[rule.verdict]


def gate(findings: Findings) -> str:
    return "the gate is open" if findings.verdict == "pass" else "the gate is closed"


def tally(rules: list[RuleResult]) -> str:
    """Such as "5 rules: 1 failed, 1 warning, 3 passed"."""
    counts = Counter("warning" if is_warning(rule) else rule.verdict for rule in rules)
    parts = [f"{counts[verdict]:,} {words}" for verdict, words in _PAST.items() if counts[verdict]]
    if counts["warning"]:
        parts.append(count(counts["warning"], "warning"))
    parts.append(f"{counts['pass']:,} passed")
    return f"{count(len(rules), 'rule')}: {', '.join(parts)}"


def cost(findings: Findings) -> str:
    return (
        f"Decoded {count(findings.rows_decoded, 'row')}; read {size(findings.bytes_read)} "
        f"from {count(findings.files_opened, 'file')} in {count(findings.requests, 'request')}; "
        f"took {duration(findings.seconds)}"
    )


def place(witness: Witness) -> str:
    """Such as "part.3.parquet row 17". The row has no separators, so that it can be pasted."""
    parts = [] if witness.file is None else [name(witness.file)]
    if witness.row is not None:
        parts.append(f"row {witness.row}")
    if witness.dataset is not None:
        parts.append(f"of {name(witness.dataset)}" if parts else name(witness.dataset))
    return " ".join(parts)


def value(item: Any) -> str:
    """Text is quoted, so that "5", 5, "null" and null differ, and stray spaces show."""
    return printable(json.dumps(json_value(item), ensure_ascii=False), MAX_VALUE)


def values(witness: Witness) -> str:
    columns = list((witness.values or {}).items())
    parts = [f"{name(column)}={value(item)}" for column, item in columns[:MAX_COLUMNS]]
    if len(columns) > MAX_COLUMNS:
        parts.append(f"and {count(len(columns) - MAX_COLUMNS, 'more column')}")
    return ", ".join(parts)


def describe(witness: Witness, rule: RuleResult) -> str:
    """The witness on one line, without the row that it conflicts with."""
    text = ": ".join(filter(None, [place(witness), values(witness)]))
    if not witness.note:
        return text
    note = without_backticks(witness.note, rule)
    return f"{text} ({note})" if text else note


def conflicts(witness: Witness) -> list[Witness]:
    """The rows that the witness conflicts with: one, or the rest of a cycle."""
    chain = []
    while witness.other is not None:
        witness = witness.other
        chain.append(witness)
    return chain


def failed_checks(rule: RuleResult) -> list[tuple[str, int]]:
    """The checks that most rows fail come first."""
    return sorted(rule.violations_by_check.items(), key=lambda item: -item[1])


def check_noun(rule: RuleResult) -> str:
    """What the keys of `violations_by_check` name."""
    subject = (rule.definition or {}).get(rule.kind)
    are_columns = isinstance(subject, list) and all(c in subject for c in rule.violations_by_check)
    return "column" if are_columns else "check"


def check_lines(rule: RuleResult, limit: int) -> list[str]:
    checks = failed_checks(rule)
    lines = [f"{number:,} x {name(check)}" for check, number in checks[:limit]]
    if len(checks) > limit:
        lines.append(
            f"and {count(len(checks) - limit, f'more {check_noun(rule)}')} in the JSON report"
        )
    heading = f"{'Seen, by' if rule.basis == 'sampled' else 'By'} {check_noun(rule)}:"
    return [heading, *(f"  {line}" for line in lines)] if lines else []
