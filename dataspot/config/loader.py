"""A config to a suite."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime
from os import PathLike
from pathlib import Path
from typing import Any

from dataspot.config.definitions import definition_of
from dataspot.config.document import from_python, read_document
from dataspot.config.fingerprint import digest, fingerprint
from dataspot.config.includes import ConfigFile, with_includes
from dataspot.config.mistakes import Mistakes
from dataspot.config.models import build, keys_of, mapping, refuse_unknown, sql_keys
from dataspot.config.selection import selected
from dataspot.config.top_level import (
    check_module_names,
    dataset_nodes,
    defaults_by_file,
    plugins_of,
    rule_nodes,
)
from dataspot.config.variables import Variables, parse_as_of
from dataspot.datasets.spec import TABLE_KEYS, DatasetSpec
from dataspot.engine.suite import Entry, Suite
from dataspot.errors import ConfigError, suggest
from dataspot.results import Invocation
from dataspot.rules.base import Defaults, Rule
from dataspot.rules.registry import kinds, kinds_among
from dataspot.yaml_tree import Node

Config = str | PathLike[str] | Mapping[str, Any]
MAX_RULES = 20_000
_NOT_IN_ID = {"description", "tags"}


def load(
    config: Config,
    *,
    variables: Mapping[str, str] | None = None,
    as_of: datetime | date | str | None = None,
    select: Sequence[str] = (),
    mode: str | None = None,
    supplied: Collection[str] = (),
    read: Callable[[Path], Node] = read_document,
) -> Suite:
    """`supplied` names the datasets that the caller provides, which need no path.

    `read` gives a file's tree, which the caller may have already.
    """
    if not isinstance(config, str | PathLike | Mapping):
        raise ConfigError(f"a config is a path or a mapping, not {type(config).__name__}")
    path = None if isinstance(config, Mapping) else Path(config)
    root, moment = from_python(config) if path is None else read(path), parse_as_of(as_of)
    values = Variables({name: str(value) for name, value in (variables or {}).items()}, moment)
    files = with_includes(ConfigFile(root, path), values, read)
    nodes, homes = dataset_nodes(files)
    plugins = plugins_of(files, values)
    mistakes = Mistakes()
    defaults = defaults_by_file(files, values, mistakes)
    datasets = {name: DatasetSpec() for name in supplied}
    known = dict.fromkeys([*supplied, *nodes])
    entries: list[Entry] = []
    for name, node in nodes.items():
        with mistakes.noted():
            datasets[name] = _dataset(name, node, values, name in supplied)
        rules = rule_nodes(node)
        if len(entries) + len(rules) > MAX_RULES:
            cause = f"the config has more than the limit of {MAX_RULES:,} rules"
            raise ConfigError(cause, node.place, "Split it into several.")
        for rule in rules:
            with mistakes.noted():
                built = _rule(rule, values)
                definition, key = definition_of(rule, built, values), _history_key(rule, built)
                entries.append(Entry("", name, built, rule.place, definition, key))
                _check_references(entries[-1], known)
    mistakes.raise_any()
    if not entries:
        raise ConfigError(
            "the config has no rules", root.place, "List some under a dataset's `rules`."
        )
    _check_supplied(entries, nodes, supplied)
    named = _named(entries)
    chosen = selected(named, select)
    suite = Suite(
        datasets,
        [_settled(entry, defaults[homes[entry.dataset]], mode) for entry in chosen],
        files[0].folder,
        moment,
        "",
        Invocation(
            config=str(path.absolute()) if path else None,
            variables=values.used,
            select=list(select),
            mode=mode,
        ),
        {name: node.place for name, node in nodes.items()},
        folders={name: file.folder for name, file in homes.items() if file.included_by},
        included=[
            *(file.path.absolute() for file in files[1:] if file.path),
            *(source for plugin in plugins for source in plugin.sources.values()),
        ],
        secrets=values.secrets,
        plugin_digest=digest([plugin.digest for plugin in plugins]) if plugins else "",
        all_entries=named,
    )
    suite = replace(suite, fingerprint=fingerprint(suite))
    check_module_names(suite, plugins)
    return suite


def _dataset(name: str, node: Node, values: Variables, supplied: bool) -> DatasetSpec:
    what = f"dataset {name!r}"
    items = {"path": node} if isinstance(node.value, str | list) else dict(mapping(node, what))
    refuse_unknown(items, [*keys_of(DatasetSpec), "rules"], what)
    rules = items.pop("rules", Node(None, node.place))
    if rules.value is not None and not isinstance(rules.value, list):
        raise ConfigError("`rules` must be a list", rules.place, "Begin each rule with '- '.")
    if supplied:  # Its path is not used, so that path's variables need not be set.
        items = {key: item for key, item in items.items() if key not in ("path", *TABLE_KEYS)}
    spec = build(DatasetSpec, values.expand(Node(items, node.place), sql_keys(DatasetSpec)), what)
    if spec.path is None and spec.database is None and not supplied:
        raise ConfigError(f"{what} has no `path`", node.place, "Add one.")
    if not all(path.strip() for path in spec.path or ()):
        hint = "Write . for the config's own folder."
        raise ConfigError(f"{what} has an empty `path`", items["path"].place, hint)
    return spec


def _rule(node: Node, values: Variables) -> Rule:
    if isinstance(node.value, Rule):
        return node.value
    if not isinstance(node.value, dict):
        hint = "Write it like `- unique: id`, with a space after the colon."
        raise ConfigError("a rule must be a mapping", node.place, hint)
    items = dict(node.value)
    found = kinds_among(items)
    if len(found) > 1:
        first, second = list(found)[:2]
        raise ConfigError(
            f"a rule has one kind, but this has `{first}` and `{second}`",
            items[second].place,
            "Begin each rule with '- '.",
        )
    if not found:
        options = {key for cls in kinds().values() for key in keys_of(cls)}
        unknown = next((key for key in items if key not in options), None)
        if unknown is None:
            hint = "If these are options of the rule above, remove their '- '."
            raise ConfigError("this rule has no kind, such as `unique`", node.place, hint)
        hint = suggest(unknown, kinds(), "kinds")
        if ":" in unknown:
            hint = "Put a space after each colon."
        raise ConfigError(f"there is no rule kind {unknown!r}", items[unknown].place, hint)
    ((kind, cls),) = found.items()
    subject = items.pop(kind)
    refuse_unknown(items, keys_of(cls), f"`{kind}`")
    expanded = values.expand(Node({"subject": subject} | items, node.place), sql_keys(cls))
    return build(cls, expanded, f"`{kind}`", kind)


def _history_key(node: Node, rule: Rule) -> str:
    """Of the subject and the filter as they are written, since `${TODAY}` changes every day."""
    if isinstance(node.value, dict):
        written = [node.value[key].plain() for key in (rule.kind, "where") if key in node.value]
    else:
        written = [rule.subject, rule.where]
    return digest([rule.id, rule.kind, [getattr(part, "text", str(part)) for part in written]])[:16]


def _check_references(entry: Entry, datasets: Collection[str]) -> None:
    for name in entry.rule.other_datasets:
        if name not in datasets:
            hint = suggest(name, datasets, "datasets")
            raise ConfigError(f"there is no dataset {name!r}", entry.place, hint)


def _check_supplied(
    entries: Sequence[Entry], declared: Collection[str], supplied: Collection[str]
) -> None:
    """An unused name is most likely misspelt, and then the wrong data would be checked."""
    used = {name for entry in entries for name in entry.rule.other_datasets}
    for name in supplied:
        if name not in declared and name not in used:
            hint = suggest(name, declared, "datasets")
            raise ConfigError(f"the config has no dataset {name!r}", "datasets=", hint)


def _named(entries: Sequence[Entry]) -> list[Entry]:
    """A generated id depends only on its own rule and on whether it collides, not on order."""
    given: dict[str, Entry] = {}
    for entry in entries:
        if entry.rule.id is not None and given.setdefault(entry.rule.id, entry) is not entry:
            hint = f"It is also at {given[entry.rule.id].place}. Rename one."
            raise ConfigError(f"the id {entry.rule.id!r} is used twice", entry.place, hint)
    stems = [entry.rule.id or entry.default_id for entry in entries]
    collisions, seen, named = Counter(stems), Counter(list(given)), []
    for entry, name in zip(entries, stems, strict=True):
        if entry.rule.id is None:
            if collisions[name] > 1:
                name += (
                    "." + digest(entry.rule.model_dump(exclude_unset=True, exclude=_NOT_IN_ID))[:6]
                )
            seen[name] += 1
            if seen[name] > 1:
                name += f"-{seen[name]}"
        named.append(replace(entry, id=name))
    return named


def _settled(entry: Entry, defaults: Defaults, mode: str | None) -> Entry:
    inherited = defaults.model_fields_set - entry.rule.model_fields_set
    update = {name: getattr(defaults, name) for name in inherited}
    if mode is not None:
        update["mode"] = build(Defaults, from_python({"mode": mode}, "--mode"), "--mode").mode
    return replace(entry, rule=entry.rule.model_copy(update=update))
