"""The terminal report. The gravest rules come last, so that they are on screen at the end."""

from __future__ import annotations

from dataspot.reports import explanations, phrases
from dataspot.results import Findings, RuleResult

WITNESSES_SHOWN = 3
CHECKS_SHOWN = 10

_BOLD, _DIM, _WARNING = "1", "2", "33"
_COLORS = {"pass": "1;32", "fail": "1;31", "inconclusive": "1;33", "error": "1;35"}


def render(findings: Findings, *, color: bool = False) -> str:
    def paint(text: str, style: str) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if color else text

    def heading(rule: RuleResult) -> str:
        style = _WARNING if phrases.is_warning(rule) else _COLORS[rule.verdict]
        label = paint(rule.verdict.upper(), style) + " " * (width - len(rule.verdict))
        parts = [paint(f"[{mark}]", _WARNING) for mark in phrases.marks(rule)]
        if definition := explanations.definition(rule):
            parts.append(paint(definition, _DIM))
        return "  ".join([label + paint(phrases.name(rule.id), _BOLD), *parts])

    width = max((len(rule.verdict) for rule in findings.rules), default=0) + 2
    lines: list[str] = []
    for rules in explanations.by_cause(sorted(findings.rules, key=phrases.gravity, reverse=True)):
        if lines and rules[0].verdict != "pass":
            lines.append("")
        lines += map(heading, rules)
        lines += [" " * width + line for line in _details(rules)]

    if data := explanations.data_lines(findings):
        lines += ["", f"Data, as of {phrases.name(findings.as_of)}:", *(f"  {d}" for d in data)]
    for advice, command in explanations.next_steps(findings, findings.rules):
        lines += ["", advice, f"  {command}"] if command else ["", advice]

    verdict = paint(
        f"{findings.verdict.upper()}: {phrases.gate(findings)}.", _COLORS[findings.verdict]
    )
    lines += ["", f"{verdict} {phrases.tally(findings.rules)}."]
    lines.append(paint(f"{phrases.cost(findings)}; seed {phrases.name(findings.seed)}", _DIM))
    return "\n".join(lines) + "\n"


def _details(rules: list[RuleResult]) -> list[str]:
    """Of one rule, or of several with one cause."""
    rule, message = rules[0], phrases.prose(explanations.message(rules[0]))
    if len(rules) > 1:
        return [f"For these {len(rules):,} rules: {message}"]
    lines = [message] if message else []
    lines += phrases.check_lines(rule, CHECKS_SHOWN)
    if rule.verdict == "pass":
        return lines
    if rule.description:
        lines.append(f"About this rule: {phrases.prose(rule.description)}")
    return lines + explanations.evidence(rule, WITNESSES_SHOWN)
