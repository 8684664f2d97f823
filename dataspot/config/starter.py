"""A starter config: rules that a sample suggests, switched on where a full count confirms them."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any

from dataspot.config import yaml_text
from dataspot.config.drafts import Draft, drafts, remarks
from dataspot.config.glimpse import glimpse
from dataspot.config.loader import load
from dataspot.engine.forecast import forecast, look_at_heads_only
from dataspot.engine.run import Session, run_suite, session
from dataspot.engine.schedulers import Progress
from dataspot.engine.suite import Suite
from dataspot.errors import ConfigError, DataError
from dataspot.formats.text.lines import text_bytes
from dataspot.storage.database_urls import is_database_url

MAX_WORK = 400_000_000
"""What all the confirming counts may cost together, in the planner's unit: a few seconds."""
MAX_TEXT_BYTES = 50_000_000

_UNCHECKED = "holds in a sample; not checked in full"
_DATABASE_FROM_VARIABLE = "database: ${DATABASE_URL}  # export it, so that no file has its password"
_HEADER = """\
# A starter config. The rules that are switched on were checked against every row.
# Keep those that must hold for future data too, then run: dataspot validate THIS_FILE

# defaults:
#   detect: 1%        # on large data, a pass rules out this share of bad rows
#   confidence: 0.95
"""


@dataclass(frozen=True)
class Starter:
    text: str
    confirmed: int
    unchecked: int


def starter(
    path: str,
    written: str | None,
    settings: dict[str, Any],
    full: bool,
    progress: Progress | None = None,
) -> Starter:
    """`written` is `path` as the config is to state it, and `settings` are the dataset's keys.

    With `written` None, the config takes the database's URL from a variable.
    """
    key = "database" if is_database_url(path) else "path"
    if key == "database" and "table" not in settings:
        raise ConfigError("a database has many tables", hint="Name one: --with table=NAME.")
    name = _dataset_name(str(settings["table"]).rpartition(".")[2] if key == "database" else path)

    def suite(rules: Sequence[dict[str, Any]]) -> Suite:
        config = {"datasets": {name: _literal({key: path, **settings, "rules": rules})}}
        try:
            return replace(load(config, mode="exact"), places={})
        except ConfigError as error:
            raise ConfigError(error.cause, "--with" if settings else None, error.hint) from None

    with session(suite([{"row_count": {"min": 1}}]), progress=progress) as current:
        source = current.catalog.source(name)
        files = [source.files[number] for number in source.select(None)[0]]
        size = sum(text_bytes(file.name, file.size) for file in files)
        guessing = not (full or source.format.seekable) and size > MAX_TEXT_BYTES
        if guessing:
            look_at_heads_only(current)
        seen = glimpse(current, name)
        suggested = drafts(seen)
        doubts = [draft.about if draft.advice_only else _UNCHECKED for draft in suggested]
        numbers = [number for number, draft in enumerate(suggested) if not draft.advice_only]
        outcomes: dict[int, str | None]
        if guessing:
            # Only the first draft, that there is a row, can be confirmed from the heads.
            outcomes = {0: None} if seen.dataset.rows and source.where is None else {}
        else:
            rules = [suggested[number].rule | {"id": number} for number in numbers]
            budget = MAX_WORK if source.format.seekable and not full else math.inf
            outcomes = _outcomes(replace(current, suite=suite(rules)), budget)
    verdicts = [outcomes.get(number, doubt) for number, doubt in enumerate(doubts)]
    if None not in verdicts:
        hint = "Check the path and any filter."
        if _UNCHECKED in verdicts:
            hint += " Or try --full."
        raise DataError(f"no rule could be confirmed: {verdicts[0]}", hint=hint)
    lines = yaml_text.block({key: written}) if written else [_DATABASE_FROM_VARIABLE]
    lines += yaml_text.block(settings)
    lines += map(yaml_text.comment, remarks(seen))
    lines += ["rules:", *(f"  {line}" for line in _rule_lines(suggested, verdicts))]
    body = ["datasets:", f"  {yaml_text.key(name)}:", *(f"    {line}".rstrip() for line in lines)]
    confirmed, unchecked = (len(_group(suggested, verdicts, d)) for d in (None, _UNCHECKED))
    return Starter("\n".join([_HEADER, *body, ""]), confirmed, unchecked)


def _outcomes(current: Session, budget: float) -> dict[int, str | None]:
    """For the cheapest rules that fit the budget, by id: None, or why the rule does not hold."""
    suite, chosen = current.suite, []
    costs = [
        math.inf if rule.note else sum(check.work for check in rule.checks)
        for rule in forecast(current)
    ]
    for cost, entry in sorted(zip(costs, suite.entries, strict=True), key=lambda pair: pair[0]):
        if cost <= budget:
            budget -= cost if budget < math.inf else 0
            chosen.append(entry)
    findings = run_suite(replace(current, suite=replace(suite, entries=chosen)), seed="")
    return {
        int(rule.id): None if rule.verdict == "pass" else f"does not hold: {rule.message}"
        for rule in findings.rules
    }


def _rule_lines(suggested: Sequence[Draft], doubts: Sequence[str | None]) -> Iterator[str]:
    """The confirmed rules, then the others as comments."""
    for group in dict.fromkeys([None, _UNCHECKED, *doubts]):
        for draft in _group(suggested, doubts, group):
            first, *rest = yaml_text.block(draft.rule)
            note = draft.about if group is None else group
            lines = [f"- {first}  {yaml_text.comment(note) if note else ''}"]
            lines += [f"  {line}" for line in rest]
            yield from lines if group is None else (f"# {line}" for line in lines)


def _group(
    suggested: Sequence[Draft], doubts: Sequence[str | None], wanted: str | None
) -> list[Draft]:
    """The drafts with one doubt as they are written: their `not_null` rules merged into one."""
    group = [draft for draft, doubt in zip(suggested, doubts, strict=True) if doubt == wanted]
    singles = [draft for draft in group if "not_null" in draft.rule]
    if len(singles) < 2:
        return group
    first, columns = group.index(singles[0]), [draft.rule["not_null"] for draft in singles]
    return [*group[:first], Draft({"not_null": columns}), *group[first + len(singles) :]]


def _dataset_name(path: str) -> str:
    """The last plain name in the path, without its extensions."""
    for part in reversed(PurePosixPath(path).parts):
        stem = re.sub(r"\W+", "_", part.partition(".")[0]).strip("_")
        if stem and not re.search(r"[*?\[=@]", part):
            return stem[:60]
    return "data"


def _literal(value: Any) -> Any:
    """The value with each `${` escaped, so that the loader expands no variables in it."""
    if isinstance(value, dict):
        return {key: _literal(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_literal(item) for item in value]
    return str(value).replace("${", "$${")
