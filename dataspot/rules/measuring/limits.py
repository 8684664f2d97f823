"""The bounds of a measure, and how values are compared with them and shown."""

from __future__ import annotations

import math
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dataspot.errors import ConfigError
from dataspot.records import record
from dataspot.rules.literals import comparable
from dataspot.values.families import family
from dataspot.values.shown import shown


class Bound(NamedTuple):
    text: str
    value: Any
    """As `plain` gives the measure's values."""


def bound_of(key: str, text: str | None, field: pa.Field, timezone: str | None) -> Bound | None:
    """`field` has the measure's SQL as its name, and the type of its value."""
    if text is None or pa.types.is_null(field.type):
        return None
    try:
        value = comparable(key, text, field, timezone)
    except ConfigError as error:
        kind = "a number" if family(field.type) == "number" else f"of type {field.type}"
        cause = f"`{key}`: {text!r} cannot be compared with {field.name}, which is {kind}"
        hint = "Write a share like 0.95." if text.endswith("%") else error.hint
        raise ConfigError(cause, hint=hint) from None
    if pa.types.is_floating(field.type):  # So that the float 0.1 is within `max: 0.1`.
        with np.errstate(over="ignore"):
            value = float((np.float32 if field.type == pa.float32() else float)(float(value)))
    return Bound(text, value)


@record(kw_only=True)
class Limits:
    min: Bound | None
    max: Bound | None
    min_ratio: float | None
    max_ratio: float | None
    rtol: float | None
    atol: float

    @property
    def by_ratio(self) -> bool:
        return self.min_ratio is not None or self.max_ratio is not None

    @property
    def in_words(self) -> str:
        if self.min and self.max:
            return f"within {self.min.text} to {self.max.text}"
        if self.min:
            return f"not below {self.min.text}"
        return f"not above {self.max.text}" if self.max else ""

    def beyond(self, value: Any) -> str | None:
        if self.min and value < self.min.value:
            return f"below the minimum of {self.min.text}"
        if self.max and value > self.max.value:
            return f"above the maximum of {self.max.text}"
        return None

    def off_ratio(self, value: Any, expected: Any) -> str | None:
        """Multiplies, so that an expected 0 needs no division."""
        if not (math.isfinite(value) and math.isfinite(expected)):
            return "which gives no ratio"
        value, expected = _exactly(value), _exactly(expected)
        if expected < 0:
            value, expected = -value, -expected
        if self.min_ratio is not None and value < _exactly(self.min_ratio) * expected:
            return f"a ratio under {self.min_ratio:g}"
        if self.max_ratio is not None and value > _exactly(self.max_ratio) * expected:
            return f"a ratio over {self.max_ratio:g}"
        return None

    @property
    def difference_in_words(self) -> str:
        allowed = [f"{self.atol:g}"] if self.atol else []
        if self.rtol:
            allowed.append(f"{self.rtol * 100:g}%")
        return f"a difference over {' plus '.join(allowed)}" if allowed else "not equal"

    def band(self, expected: Any) -> tuple[float | None, float | None]:
        """For a picture of a number: the least and the greatest value that would pass."""
        low, high = -math.inf, math.inf
        if expected is not None and self.by_ratio:
            ratios = _or(self.min_ratio, low), _or(self.max_ratio, high)
            ends = [r * float(expected) if expected or math.isfinite(r) else r for r in ratios]
            low, high = sorted(ends)
        elif expected is not None:
            allowed = self.atol + (self.rtol or 0) * abs(float(expected))
            low, high = float(expected) - allowed, float(expected) + allowed
        low = max(low, float(self.min.value)) if self.min else low
        high = min(high, float(self.max.value)) if self.max else high
        return low if math.isfinite(low) else None, high if math.isfinite(high) else None


def _or(value: float | None, default: float) -> float:
    return default if value is None else value


def _exactly(number: int | float | Decimal) -> Fraction:
    """A float counts as the decimal that it prints as."""
    return Fraction(repr(number) if isinstance(number, float) else number)


def reported(values: pa.Array) -> list[Any]:
    """As JSON holds them. A decimal is a number too, unless that would lose a digit."""
    if not pa.types.is_decimal(values.type):
        return [str(item).lower() if isinstance(item, bool) else item for item in shown(values)]
    return [None if item is None else _as_number(item) for item in values.to_pylist()]


def _as_number(value: Decimal) -> int | float | str:
    if value == (whole := int(value)):
        return whole
    return float(value) if Decimal(repr(float(value))) == value else f"{value:f}"


def in_words(item: Any, *others: Any) -> str:
    """A reported value. A float is shortened, unless it could then be taken for one of `others`."""
    if isinstance(item, float):
        short = f"{item:,.10g}"
        is_alike = (
            f"{float(o):,.10g}" == short for o in others if isinstance(o, int | float | Decimal)
        )
        return f"{item:,}".removesuffix(".0") if "e" in short or any(is_alike) else short
    return "null" if item is None else f"{item:,}" if isinstance(item, int) else str(item)
