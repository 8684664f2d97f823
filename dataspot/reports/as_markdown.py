"""GitHub-flavoured Markdown for a CI summary, gravest rules first."""

from __future__ import annotations

import re
from itertools import groupby

from dataspot.reports import explanations, phrases
from dataspot.results import Findings, RuleResult

# GitHub drops a step summary above 1 MiB. These leave room for the step's own text.
MAX_TABLE_BYTES = 600_000
MAX_WITNESS_BYTES = 300_000
WITNESSES_SHOWN = 5
CHECKS_SHOWN = 20

_ICONS = {"pass": "✅", "fail": "❌", "inconclusive": "❓", "error": "🛑"}
_PLAIN_WORD = re.compile(r"\(?(?:[^\W_]+(?:['-][^\W_]+)*'?|\d[\d.,]*%?)?\)?[.,;:?]?")


def render(findings: Findings) -> str:
    rules = sorted(findings.rules, key=phrases.gravity)
    groups = explanations.by_cause(rules)
    verdict = f"{_ICONS[findings.verdict]} dataspot: {findings.verdict}, {phrases.gate(findings)}"
    header = "| Verdict | Rule | Finding | Rate |\n|---|---|---|---|"
    rows = [_row(rule, is_first=rule is group[0]) for group in groups for rule in group]
    rows, rules_left = _fitting(rows, MAX_TABLE_BYTES)
    parts = [f"## {verdict}", f"{phrases.tally(rules)}.", "\n".join([header, *rows])]
    if rules_left:
        parts.append(f"The JSON report has {phrases.count(rules_left, 'more rule')}.")

    if data := explanations.data_lines(findings):
        as_of = _code(phrases.name(findings.as_of))
        parts += [f"Data, as of {as_of}:", "\n".join(f"- {_code(line)}" for line in data)]

    at_fault = [_witnesses(rule, lines) for rule in rules if (lines := _details(rule))]
    if at_fault:
        blocks, blocks_left = _fitting(at_fault, MAX_WITNESS_BYTES)
        parts += ["### Witnesses", "Rows count from 0 within their file.", *blocks]
        if blocks_left:
            more = phrases.count(blocks_left, "more rule")
            parts.append(f"The JSON report has the witnesses of {more}.")
    for advice, command in explanations.next_steps(findings, findings.rules):
        parts += [advice, f"```\n{command}\n```"] if command else [advice]
    if any(rule.verdict == "pass" and rule.basis == "sampled" for rule in rules):
        parts.append("A sampled pass bounds the rate of violations. It does not show that it is 0.")
    parts.append(f"{phrases.cost(findings)}; seed {_code(phrases.name(findings.seed))}.")
    return "\n\n".join(parts) + "\n"


def _fitting(items: list[str], budget: int) -> tuple[list[str], int]:
    """The first items that fit in `budget` bytes, and how many do not."""
    for index, item in enumerate(items):
        budget -= len(item.encode()) + 2
        if budget < 0:
            return items[:index], len(items) - index
    return items, 0


def _row(rule: RuleResult, is_first: bool) -> str:
    """`is_first` tells whether no row above it has the same cause."""
    message = _message(rule) if is_first else explanations.SAME_CAUSE
    icon = "⚠️" if phrases.is_warning(rule) else _ICONS[rule.verdict]
    cells = [
        f"{icon}&nbsp;{rule.verdict}",
        " ".join(filter(None, map(_code, [phrases.name(rule.id), explanations.definition(rule)]))),
        message + "".join(f" *({m})*" for m in phrases.marks(rule)),
        _text(phrases.rate(rule)),
    ]
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _message(rule: RuleResult) -> str:
    pieces = phrases.code_spans(explanations.message(rule), rule)
    return "".join(_code(text) if is_code else _text(text) for text, is_code in pieces)


def _details(rule: RuleResult) -> list[str]:
    witnesses = [] if rule.verdict == "pass" else explanations.evidence(rule, WITNESSES_SHOWN)
    return phrases.check_lines(rule, CHECKS_SHOWN) + witnesses


def _witnesses(rule: RuleResult, details: list[str]) -> str:
    about = f": {_text(phrases.prose(rule.description))}" if rule.description else ""
    # Every line starts with our own words, so none can close the fence.
    lines = "\n".join(details)
    return f"Of {_code(phrases.name(rule.id))}{about}\n\n```text\n{lines}\n```"


def _text(text: str) -> str:
    """Puts everything but plain words and numbers into code spans, so that it stays text.

    Escaping with backslashes is not enough: GitHub removes them and then looks for mentions, emoji
    and e-mail addresses. It never looks within code.
    """
    runs = groupby(text.split(" "), lambda word: bool(_PLAIN_WORD.fullmatch(word)))
    parts = []
    for plain, words in runs:
        run = " ".join(words)
        quoted = run.rstrip(",;:")
        parts.append(run if plain else _code(quoted) + run[len(quoted) :])
    return " ".join(parts)


def _code(text: str) -> str:
    if not text.strip():
        return ""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " if text[0] in "` " or text[-1] in "` " else ""
    return f"{fence}{padding}{text}{padding}{fence}"
