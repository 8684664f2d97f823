"""The rule kinds, by their key in YAML. A module in this package is found without being listed."""

from __future__ import annotations

import importlib
import inspect
import pkgutil
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TypeVar

from dataspot.errors import ConfigError
from dataspot.rules.arguments import require_kind
from dataspot.rules.base import RowRule, Rule
from dataspot.rules.own_options import is_built_in

R = TypeVar("R", bound=type[RowRule])

_registered: dict[str, type[Rule]] = {}

# The names of the first release. A user's rule may have had any later name first, and keeps it.
_RESERVED_KINDS = """
    accepted_values convex_hull disjoint expression field freshness group matches not_null
    order_consistent pandera parses partitions range recompute reconcile references row_count schema
    set_equal sort_of sorted total_order unique
"""
_RESERVED_OPTIONS = """
    abelian across aggregate allow_empty allow_extra as atol compare complete confidence descending
    description detect every from id inputs key max max_age max_bytes max_draws max_memory min mode
    nulls oracle pattern per require row_wise rtol severity strict subject tags to to_columns to_key
    to_where tolerance until values where witnesses
"""


@cache
def _modules() -> frozenset[str]:
    return frozenset(module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]))


def rule_class(kind: str) -> type[Rule] | None:
    """Imports only the module that is named after the kind, which keeps start-up short."""
    if kind in _registered or kind not in _modules():
        return _registered.get(kind)
    members = vars(importlib.import_module(f"{__package__}.{kind}")).values()
    classes = (member for member in members if inspect.isclass(member) and issubclass(member, Rule))
    return next((cls for cls in classes if vars(cls).get("kind") == kind), None)


def kinds() -> dict[str, type[Rule]]:
    return {kind: cls for kind in sorted({*_modules(), *_registered}) if (cls := rule_class(kind))}


def kinds_among(keys: Iterable[str]) -> dict[str, type[Rule]]:
    """The keys of a rule that name a kind, and are not options of another one there.

    Users' rules come first: if theirs has the option `measure`, that key names no kind beside it.
    """
    found = {key: cls for key in keys if (cls := rule_class(key))}
    for kind in sorted(found, key=lambda kind: kind not in _registered):
        if kind in found:
            options = _options(found[kind]) - {kind}
            found = {key: cls for key, cls in found.items() if key not in options}
    return found


def register(cls: R) -> R:
    """A class decorator that lets configs in this process use a row rule by its `kind`.

    Registering a kind again replaces it, as when a notebook's cell is run twice.
    """
    if not (inspect.isclass(cls) and issubclass(cls, RowRule)):
        raise ConfigError("only a subclass of RowRule can be registered")
    require_kind(cls)
    others = {kind: known for kind, known in _registered.items() if kind != cls.kind}
    taken = set((_RESERVED_KINDS + _RESERVED_OPTIONS).split())
    taken = taken.union(*map(_own_options, others.values()))
    if cls.kind in taken or not re.fullmatch(r"[a-z][a-z0-9_]*", cls.kind):
        hint = "Use a lower-case name that no rule or option has."
        raise ConfigError(f"{cls.kind!r} cannot be a new kind", hint=hint)
    if clashes := sorted(_own_options(cls) & {*_RESERVED_KINDS.split(), *others, cls.kind}):
        raise ConfigError(f"the option {clashes[0]!r} has the name of a kind", hint="Rename it.")
    _registered[cls.kind] = cls
    return cls


def _own_options(cls: type[Rule]) -> set[str]:
    return {name for name in _options(cls) if not is_built_in(cls, name)}


def _options(cls: type[Rule]) -> set[str]:
    return {field.alias or name for name, field in cls.model_fields.items()}
