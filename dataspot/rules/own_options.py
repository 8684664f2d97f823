"""Tells dataspot's options from those of a user's rule that have the same name."""

from __future__ import annotations

import inspect
from collections.abc import Iterable
from typing import Any, ClassVar

from pydantic import BaseModel


def keep_own_methods(rule: type[BaseModel], names: Iterable[str]) -> None:
    """Otherwise pydantic takes a method or property for the default of the option of its name."""
    declared = inspect.get_annotations(rule)
    methods = [name for name in names if hasattr(vars(rule).get(name), "__get__")]
    if methods:
        rule.__annotations__ = dict.fromkeys(methods, ClassVar) | declared


def built_in(rule: BaseModel, name: str) -> Any:
    """The option's value. None if the rule lacks it, or has its own meaning for the name."""
    return getattr(rule, name) if is_built_in(type(rule), name) else None


def is_built_in(rule: type[BaseModel], name: str) -> bool:
    if name not in rule.model_fields:
        return False
    if any(field.alias == name != other for other, field in rule.model_fields.items()):
        return False
    declaring = next(cls for cls in rule.__mro__ if name in inspect.get_annotations(cls))
    return declaring.__module__.startswith("dataspot.")
