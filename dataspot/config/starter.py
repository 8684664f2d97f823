"""A starter config: rules that a sample suggests, switched on where a full count confirms them."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from dataspot.config import yaml_text
from dataspot.config.drafts import Draft, could_be_key, drafts, remarks
from dataspot.config.foreign_keys import KeyColumns, foreign_keys
from dataspot.config.glimpse import first_columns, glimpse
from dataspot.config.loader import load
from dataspot.config.table_finder import below, dataset_name, tables_in
from dataspot.engine.forecast import forecast, look_at_heads_only
from dataspot.engine.run import Session, run_suite, session
from dataspot.engine.schedulers import Progress
from dataspot.engine.suite import Suite
from dataspot.errors import ConfigError, DataError, DataspotError
from dataspot.formats.text.lines import text_bytes
from dataspot.records import record
from dataspot.storage.database_urls import is_database_url
from dataspot.values.families import family

MAX_WORK = 400_000_000
"""What all the confirming counts may cost together, in the planner's unit: a few seconds."""
MAX_TEXT_BYTES = 50_000_000

_UNCHECKED = "holds in a sample; not checked in full"
_DATABASE_FROM_VARIABLE = "database: ${DATABASE_URL}  # export it, so that no file has its password"
_UNCHECKED_KEY = "a likely foreign key; not checked"
_HEADER = """\
# A starter config. The rules that are switched on were checked against every row.
# Keep those that must hold for future data too, then run: dataspot validate THIS_FILE

# defaults:
#   detect: 1%        # on large data, a pass rules out this share of bad rows
#   confidence: 0.95
"""

_Rules = Mapping[str, Sequence[dict[str, Any]]]


@record
class Starter:
    text: str
    confirmed: int
    unchecked: int


@record
class _Table:
    """One dataset's part of the config."""

    remarks: list[str]
    suggested: list[Draft]
    doubts: list[str | None]
    """For each suggestion: None if it is confirmed, or else why it stays a comment."""
    keys: KeyColumns
    guessed: bool
    """Only the first rows of its files were read."""


def starter(
    path: str,
    written: str | None,
    settings: dict[str, Any],
    full: bool,
    progress: Progress | None = None,
) -> Starter:
    """`written` is `path` as the config is to state it, and `settings` are the datasets' keys.

    With `written` None, the config takes the database's URL from a variable.
    """
    if not is_database_url(path):
        own_name = dataset_name(path)
        spec = _suite({own_name: path}, settings).datasets[own_name]
        parts = tables_in(path, spec, partial(_columns_of, path, settings))
    elif "table" in settings:
        own_name, parts = dataset_name(str(settings["table"]).rpartition(".")[2]), {}
    else:
        raise ConfigError("a database has many tables", hint="Name one: --with table=NAME.")
    paths = {name: below(path, part) for name, part in parts.items()} or {own_name: path}
    tables, body = {}, []
    for name in paths:
        try:
            tables[name] = _table(name, paths[name], settings, full, progress)
        except DataspotError as error:
            if not parts:
                raise
            body.append(yaml_text.comment(f"Left out {parts[name]}: {error}"))
    if not tables:
        raise DataError(f"no table could be read. {body[0].removeprefix('# ')}")
    _add_foreign_keys(tables, paths, settings, full, progress)
    counts = Counter[str | None]()
    for name, table in tables.items():
        lines = [_DATABASE_FROM_VARIABLE]
        if written:
            lines = yaml_text.block(_located(below(written, parts.get(name))))
        lines += yaml_text.block(settings)
        lines += map(yaml_text.comment, table.remarks)
        lines += ["rules:", *(f"  {line}" for line in _rule_lines(table.suggested, table.doubts))]
        body += [f"{yaml_text.key(name)}:", *(f"  {line}".rstrip() for line in lines), ""]
        counts.update({d: len(_group(table.suggested, table.doubts, d)) for d in {*table.doubts}})
    text = "\n".join([_HEADER, "datasets:", *(f"  {line}".rstrip() for line in body)])
    return Starter(text, counts[None], counts[_UNCHECKED] + counts[_UNCHECKED_KEY])


def _located(path: str) -> dict[str, Any]:
    return {"database" if is_database_url(path) else "path": path}


def _suite(
    paths: Mapping[str, str], settings: dict[str, Any], rules: _Rules | None = None
) -> Suite:
    """By default each dataset has one rule, since a config needs some."""
    rules = {name: [{"row_count": {"min": 1}}] for name in paths} if rules is None else rules
    datasets = {
        name: _literal({**_located(path), **settings, "rules": rules.get(name, [])})
        for name, path in paths.items()
    }
    try:
        return replace(load({"datasets": datasets}, mode="exact"), places={})
    except ConfigError as error:
        raise ConfigError(error.cause, "--with" if settings else None, error.hint) from None


def _columns_of(
    folder: str, settings: dict[str, Any], parts: Sequence[str]
) -> list[frozenset[str] | None]:
    with session(_suite({part: below(folder, part) for part in parts}, settings)) as current:
        look_at_heads_only(current)
        return first_columns(current, parts)


def _table(
    name: str, path: str, settings: dict[str, Any], full: bool, progress: Progress | None
) -> _Table:
    with session(_suite({name: path}, settings), progress=progress) as current:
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
            suite = _suite({name: path}, settings, {name: rules})
            budget = MAX_WORK if source.format.seekable and not full else math.inf
            outcomes = _outcomes(replace(current, suite=suite), budget)
    verdicts = [outcomes.get(number, doubt) for number, doubt in enumerate(doubts)]
    if None not in verdicts:
        hint = "Check the path and any filter."
        if _UNCHECKED in verdicts:
            hint += " Or try --full."
        raise DataError(f"no rule could be confirmed: {verdicts[0]}", hint=hint)
    keys = KeyColumns(
        {c.field.name: family(c.field.type) for c in seen.columns if could_be_key(c)},
        [
            draft.rule["unique"]
            for draft, doubt in zip(suggested, verdicts, strict=True)
            if "unique" in draft.rule and doubt in (None, _UNCHECKED)
        ],
    )
    return _Table(list(remarks(seen)), suggested, verdicts, keys, guessing)


def _add_foreign_keys(
    tables: Mapping[str, _Table],
    paths: Mapping[str, str],
    settings: dict[str, Any],
    full: bool,
    progress: Progress | None,
) -> None:
    found = list(foreign_keys({name: table.keys for name, table in tables.items()}))
    rules, outcomes = defaultdict(list), {}
    for number, (name, draft) in enumerate(found):
        if not (tables[name].guessed or tables[draft.rule["to"]].guessed):
            rules[name].append(draft.rule | {"id": number})
    if rules:
        with session(_suite(paths, settings, rules), progress=progress) as current:
            outcomes = _outcomes(current, math.inf if full else MAX_WORK)
    for number, (name, draft) in enumerate(found):
        tables[name].suggested.append(draft)
        tables[name].doubts.append(outcomes.get(number, _UNCHECKED_KEY))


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
    """Drafts that share a caveat, as the config lists them: with `not_null` rules merged."""
    group = [draft for draft, doubt in zip(suggested, doubts, strict=True) if doubt == wanted]
    singles = [draft for draft in group if "not_null" in draft.rule]
    if len(singles) < 2:
        return group
    first, columns = group.index(singles[0]), [draft.rule["not_null"] for draft in singles]
    return [*group[:first], Draft({"not_null": columns}), *group[first + len(singles) :]]


def _literal(value: Any) -> Any:
    """The value with each `${` escaped, so that the loader expands no variables in it."""
    if isinstance(value, dict):
        return {key: _literal(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_literal(item) for item in value]
    return str(value).replace("${", "$${")
