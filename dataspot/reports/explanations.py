"""What the formats for people say beyond a rule's message: what was checked, and what to do."""

from __future__ import annotations

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from decimal import ROUND_FLOOR
from typing import Any, NamedTuple

from dataspot.engine.split_command import split_command
from dataspot.figures import count, percent
from dataspot.reports import phrases
from dataspot.results import (
    ALLOW_EMPTY,
    MAX_FILES_NAMED,
    DatasetRecord,
    Findings,
    GroupValue,
    RuleResult,
    Witness,
)

SHORT_DEFINITION = 160
DATASETS_SHOWN = 20
SAME_CAUSE = "the same as above"

_SHOWN_ELSEWHERE = ("id", "description", "tags")
_NEEDS_NO_QUOTES = re.compile(r"[\w.%/+-]([^,:#{}\[\]\"\s]| (?=\S))*")


def definition(rule: RuleResult, limit: int = SHORT_DEFINITION) -> str:
    """Such as "{range: total, min: 0}". Empty if the report does not have it."""
    keys = {
        key: item for key, item in (rule.definition or {}).items() if key not in _SHOWN_ELSEWHERE
    }
    return phrases.printable(_as_yaml(keys), limit) if keys else ""


def _as_yaml(item: Any) -> str:
    if isinstance(item, dict):
        return "{" + ", ".join(f"{_as_yaml(k)}: {_as_yaml(v)}" for k, v in item.items()) + "}"
    if isinstance(item, list):
        return f"[{', '.join(map(_as_yaml, item))}]"
    if isinstance(item, str) and _NEEDS_NO_QUOTES.fullmatch(item):
        return item
    return json.dumps(item, ensure_ascii=False)


def message(rule: RuleResult) -> str:
    """Without the advice that `next_steps` gives once for the whole run."""
    return rule.message.replace(f"; {ALLOW_EMPTY}", "")


def by_cause(rules: Iterable[RuleResult]) -> list[list[RuleResult]]:
    """Keeps the order, but gathers the rules that were left undecided for one reason."""
    groups = defaultdict(list)
    for number, rule in enumerate(rules):
        undecided = rule.verdict in ("error", "inconclusive") and not rule.witnesses
        has_no_rate = rule.trials is None and not rule.violations_by_check
        cause = phrases.gravity(rule), rule.message
        groups[cause if undecided and has_no_rate else number].append(rule)
    return list(groups.values())


class Ranking(NamedTuple):
    """Violations, divided in some way: the worst few, and words for the rest."""

    heading: str
    items: list[tuple[str, str]]
    """Each one's name and count."""
    rest: str = ""

    def __str__(self) -> str:
        items = [f"{name} ({number})" for name, number in self.items]
        return f"{self.heading}: {', '.join(filter(None, [*items, self.rest]))}"


def rankings(rule: RuleResult, limit: int) -> list[Ranking]:
    """By group, by value and by file. What stands out in no such way is left to the witnesses."""
    seen, found = " seen" if rule.basis == "sampled" else "", []
    groups = [group for group in rule.groups if group.key and group.violations is not None]
    # The witnesses come from the groups that fail, but these counts take in those that pass.
    among = " in all groups" if any(group.violations for group in rule.groups) else ""
    if len(groups) > 1:
        items = [(_value(group.key), _group_rate(group)) for group in groups[:limit]]
        found.append(Ranking("Worst groups", items))
    if common := [top for top in rule.top_values[:limit] if top.count > 1]:
        items = [(_value(top.value), _rows(top.count, rule.top_values_estimated)) for top in common]
        found.append(Ranking(f"Commonest values{seen}{among}", items))
    files = Counter(rule.violations_by_file).most_common()
    if len(files) > 1 and files[0][1] > 1:
        items = [(phrases.name(name), f"{number:,}{seen}") for name, number in files[:limit]]
        at_least = "at least " if len(files) >= MAX_FILES_NAMED else ""
        rest = f"and {at_least}{count(len(files) - limit, 'more file')}" if files[limit:] else ""
        found.append(Ranking(f"Worst files{among}", items, rest))
    return found


def _group_rate(group: GroupValue) -> str:
    if group.rows is None:
        return f"at least {percent(float(group.value or 0), ROUND_FLOOR)}"
    return f"{group.violations:,} of {count(group.rows, 'row')}"


def _value(item: Any) -> str:
    if not isinstance(item, dict):
        return phrases.value(item)
    return " ".join(f"{phrases.name(name)}={phrases.value(part)}" for name, part in item.items())


def _rows(number: int, estimated: bool) -> str:
    if estimated:
        return f"about {count(round(number, 2 - len(str(number))), 'row')}"
    return count(number, "row")


def worst_first(rule: RuleResult) -> list[Witness]:
    """The first witness of each file, from the file with most violations down; then the second."""
    earlier, keys = Counter[str | None](), []
    for witness in rule.witnesses:
        file = None if witness.row is None or witness.dataset else witness.file
        keys.append((earlier[file], -rule.violations_by_file.get(file or "", 0)))
        earlier[file] += file in rule.violations_by_file
    return [rule.witnesses[at] for at in sorted(range(len(keys)), key=keys.__getitem__)]


def unlisted(rule: RuleResult, listed: int) -> str:
    """Counts the violations beyond the witnesses that are listed."""
    held = len(rule.witnesses)
    seen = rule.violations or sum(rule.violations_by_file.values())
    if seen < held or rule.rate_of != "rows":
        return f"and {held - listed:,} more in the JSON report" if held > listed else ""
    at_least = "at least " if rule.violations is None and rule.upper is not None else ""
    return f"and {at_least}{seen - min(listed, held):,} more" if seen > min(listed, held) else ""


def witness_lines(rule: RuleResult, limit: int) -> list[str]:
    notes = {witness.note for witness in rule.witnesses}
    lines = []
    for witness in worst_first(rule)[:limit]:
        # A note that all files share is in the message already.
        if len(notes) == 1 and witness.file and witness.note and witness.note in rule.message:
            witness = replace(witness, note=None)
        lines.append(f"- {phrases.describe(witness, rule)}")
        others = phrases.conflicts(witness)
        lines += [f"  conflicts with {phrases.describe(other, rule)}" for other in others]
    return [*lines, f"  {rest}"] if lines and (rest := unlisted(rule, limit)) else lines


def evidence(rule: RuleResult, limit: int) -> list[str]:
    """The rankings and the witnesses, with up to `limit` items each."""
    return [*map(str, rankings(rule, limit)), *witness_lines(rule, limit)]


def data_checked(dataset: DatasetRecord) -> str:
    """Such as "orders: /lake/orders where day = '2026-03-01' (2 of 60 files)"."""
    place = phrases.name(", ".join(dataset.path))
    if dataset.snapshot:
        place += f" at version {phrases.name(dataset.snapshot)}"
    if dataset.where:
        place += f" where {phrases.name(' '.join(dataset.where.split()))}"
    files = count(len(dataset.files) + dataset.files_out_of_scope, "file")
    if dataset.files_out_of_scope:
        files = f"{len(dataset.files):,} of {files}"
    extent = "a table of a database" if dataset.format == "database" else files
    return f"{phrases.name(dataset.name)}: {place.strip()} ({extent})"


def data_lines(run: Findings) -> list[str]:
    """Datasets with a rule that did not pass come first."""
    troubled = {rule.dataset for rule in run.rules if rule.verdict != "pass"}
    datasets = sorted(
        (d for d in run.datasets if d.path or d.where), key=lambda d: d.name not in troubled
    )
    lines = list(map(data_checked, datasets[:DATASETS_SHOWN]))
    if left := len(datasets) - len(lines):
        lines.append(f"and {count(left, 'more dataset')}")
    return lines


class Step(NamedTuple):
    advice: str
    """Names of options are between backticks."""
    command: str | None = None
    """Safe to print, and useless if it is cut."""


def next_steps(run: Findings, rules: list[RuleResult]) -> list[Step]:
    steps = []
    if empty := sum(ALLOW_EMPTY in rule.message for rule in rules):
        cause = f"{count(empty, 'rule')} had nothing to check"
        steps.append(Step(f"{cause}. Look for the missing data, or {ALLOW_EMPTY}."))
    return [*steps, step] if (step := split_step(run, rules)) else steps


def split_step(run: Findings, rules: list[RuleResult]) -> Step | None:
    if (command := split_command(run, rules)) is None:
        return None
    advice = "To get every bad row"
    if not command.startswith("dataspot split"):
        advice += " in Python"
    if run.invocation.config is None or any(d.format == "frame" for d in run.datasets):
        advice += ", with what `validate` was given in place of each `...`"
    return Step(f"{advice}:", command)
