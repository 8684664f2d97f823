"""The terminal report. The gravest rules come last, so that they are on screen at the end."""

from __future__ import annotations

from dataspot.reports import phrases
from dataspot.results import Findings, RuleResult

WITNESSES_SHOWN = 3
CHECKS_SHOWN = 10

_BOLD, _DIM, _WARNING = "1", "2", "33"
_COLORS = {"pass": "1;32", "fail": "1;31", "inconclusive": "1;33", "error": "1;35"}


def render(findings: Findings, *, color: bool = False) -> str:
    def paint(text: str, style: str) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if color else text

    width = max((len(rule.verdict) for rule in findings.rules), default=0) + 2
    lines: list[str] = []
    for rule in sorted(findings.rules, key=phrases.gravity, reverse=True):
        if lines and rule.verdict != "pass":
            lines.append("")
        style = _WARNING if phrases.is_warning(rule) else _COLORS[rule.verdict]
        label = paint(rule.verdict.upper(), style) + " " * (width - len(rule.verdict))
        marks = "".join(f"  {paint(f'[{mark}]', _WARNING)}" for mark in phrases.marks(rule))
        lines.append(label + paint(phrases.name(rule.id), _BOLD) + marks)
        lines += [" " * width + line for line in _details(rule)]

    verdict = paint(
        f"{findings.verdict.upper()}: {phrases.gate(findings)}.", _COLORS[findings.verdict]
    )
    lines += ["", f"{verdict} {phrases.tally(findings.rules)}."]
    lines.append(paint(f"{phrases.cost(findings)}; seed {phrases.name(findings.seed)}", _DIM))
    return "\n".join(lines) + "\n"


def _details(rule: RuleResult) -> list[str]:
    lines = [phrases.prose(rule.message)] if rule.message else []
    lines += phrases.check_lines(rule, CHECKS_SHOWN)
    if rule.verdict == "pass":
        return lines
    if rule.description:
        lines.append(f"About this rule: {phrases.prose(rule.description)}")
    return lines + phrases.witness_lines(rule, WITNESSES_SHOWN)
