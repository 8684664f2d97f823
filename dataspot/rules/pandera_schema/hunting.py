"""Tells from statistics which blocks are likely to fail a schema."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import date
from decimal import Decimal
from typing import Any

import pandas as pd
import pyarrow as pa

from dataspot.rules.pandera_schema.declared import SchemaPart, builtin_name
from dataspot.rules.pandera_schema.fields import BoundColumn
from dataspot.values.families import family

Limit = tuple[Callable[[Any, Any], bool], Any]
"""A comparison that every value must pass, and its other operand."""


class Contradictions:
    def __init__(
        self, fields: Sequence[BoundColumn], components: Sequence[SchemaPart], schema: pa.Schema
    ) -> None:
        self._never_null: set[str] = set()
        self._limits: dict[str, list[Limit]] = defaultdict(list)
        for field in fields:
            component = components[field.match.component]
            if field.match.column is None or component.declared.parsers:
                continue
            if not (component.declared.nullable or component.has_default or field.match.lacking):
                self._never_null.add(field.name)
            kind = family(schema.field(field.name).type)
            for check in component.declared.checks:
                if builtin_name(check) and not check.raise_warning:
                    self._limits[field.name] += _limits(check, kind)

    def __call__(self, column: str, low: Any, high: Any, nulls: int | None) -> bool:
        if nulls and column in self._never_null:
            return True
        ends = [end for end in (low, high) if end is not None]
        limits = self._limits.get(column, ())
        return any(not passes(end, bound) for passes, bound in limits for end in ends)


def _limits(check: Any, kind: str) -> list[Limit]:
    name, given = builtin_name(check), check.statistics
    open_low = name == "greater_than" or not given.get("include_min", True)
    open_high = name == "less_than" or not given.get("include_max", True)
    limits = [
        (operator.gt if open_low else operator.ge, _plain(given.get("min_value"), kind)),
        (operator.lt if open_high else operator.le, _plain(given.get("max_value"), kind)),
    ]
    return [limit for limit in limits if limit[1] is not None]


def _plain(bound: Any, kind: str) -> Any:
    """In the form that statistics have; None if it has none."""
    if kind == "number" and isinstance(bound, int | float | Decimal) and bound == bound:
        return bound
    if kind == "instant" and isinstance(bound, date):
        return int(pd.Timestamp(bound).as_unit("us").asm8.view("int64")) * 1000
    return None
