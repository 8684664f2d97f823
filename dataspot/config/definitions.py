"""A rule as it was configured, in a form that a report can hold."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Set
from datetime import date, time, timedelta
from itertools import islice
from numbers import Number
from typing import Any

from dataspot.config.models import sql_keys
from dataspot.config.variables import Variables
from dataspot.rules.base import Rule
from dataspot.yaml_tree import MAX_DEPTH, Node

MAX_ITEMS = 100
"""Of a list or a mapping. A last item counts the rest."""
MAX_CHARACTERS = 4000


def definition_of(node: Node, rule: Rule, values: Variables) -> dict[str, Any]:
    """The rule's keys, with its kind first and its variables filled in."""
    if isinstance(node.value, Rule):
        keys = rule.model_dump(exclude_unset=True, by_alias=True)
        keys[rule.kind] = keys.pop("subject", None)
    else:
        sql = {rule.kind if key == "subject" else key for key in sql_keys(type(rule))}
        keys = values.expand(node, sql).plain()
    return dict(_plain({rule.kind: None} | keys))


def _plain(value: Any, depth: int = 0) -> Any:
    """Scalars become text, as they are in a config file. An object from Python gives its name."""
    if value is None:
        return None
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str | Number | date | time | timedelta):
        text = str(value)
        return text if len(text) <= MAX_CHARACTERS else f"{text[:MAX_CHARACTERS]}…"
    is_container = isinstance(value, Collection) and getattr(value, "ndim", 1) == 1
    if not is_container or depth > MAX_DEPTH:
        return f"<{getattr(value, '__name__', type(value).__name__)}>"
    rest = f"and {len(value) - MAX_ITEMS:,} more" if len(value) > MAX_ITEMS else None
    if isinstance(value, Mapping):
        kept = {str(key): _plain(value[key], depth + 1) for key in islice(value, MAX_ITEMS)}
        return kept | {"…": rest} if rest else kept
    ordered = sorted(value, key=str) if isinstance(value, Set) else value
    items = [_plain(item, depth + 1) for item in islice(ordered, MAX_ITEMS)]
    return [*items, f"… {rest}"] if rest else items
