from __future__ import annotations

import math
from decimal import Decimal
from fractions import Fraction
from functools import partial
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field, model_validator

from dataspot.errors import ConfigError
from dataspot.methods.check import Check
from dataspot.methods.hunts import Contradicts
from dataspot.methods.scope import Side
from dataspot.options import Typed
from dataspot.requests import Steps
from dataspot.rules.base import Column, Context, RowRule, Test
from dataspot.rules.literals import comparable, number, rank_of, refuse_inferred_text
from dataspot.values.arrays import as_mask, whole
from dataspot.values.categories import has_own_order, sortable
from dataspot.values.families import is_text
from dataspot.values.fields import value_field
from dataspot.values.times import tick, ticks

_BEYOND_ANY_COLUMN = Decimal("1e90")


class Range(RowRule):
    """Rows outside the inclusive bounds. NaN is outside."""

    kind = "range"
    subject: Column  # type: ignore[assignment]
    min: Typed | None = Field(None, description="The least value allowed.", examples=[0])
    max: Typed | None = Field(None, description="The greatest value allowed.")

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("`range` needs `min`, `max` or both.")
        if self.min is not None and self.max is not None and self.min > self.max:
            low, high = number(self.min), number(self.max)
            if low is not None and high is not None and low > high:  # As text and as numbers.
                raise ValueError(f"`min` {self.min} is above `max` {self.max}. Swap them.")
        return self

    @property
    def fault(self) -> str:
        if self.min is not None and self.max is not None:
            return f"outside {self.min} to {self.max}"
        return f"below {self.min}" if self.max is None else f"above {self.max}"

    def checks(self, context: Context) -> Steps[list[Check]]:
        (check,) = yield from super().checks(context)
        field = value_field(check.side.dataset.schema.field(self.subject))
        if pa.types.is_floating(field.type) and None in (self.min, self.max):
            check.fault += " or NaN"
        has_number = any(number(bound or "") is not None for bound in (self.min, self.max))
        if has_number and is_text(field.type) and not has_own_order(field):
            check.caveat = f"{self.subject} is text, so 10 comes before 9"
        return [check]

    def bind(self, side: Side) -> Test:
        field = side.dataset.schema.field(self.subject)
        return partial(_outside, field, *self._bounds(side), null_is_outside=self.max is not None)

    def contradicts(self, side: Side) -> Contradicts:
        return partial(_beyond, *self._bounds(side))

    def _bounds(self, side: Side) -> tuple[Any, Any]:
        """As plain values, or as ranks among ordered categories."""
        field = side.dataset.schema.field(self.subject)
        refuse_inferred_text(field, "range")
        if pa.types.is_null(field.type):
            return None, None
        low, high = (
            None if text is None else _bound(key, text, field, side.scope.timezone)
            for key, text in (("min", self.min), ("max", self.max))
        )
        if low is not None and high is not None and low > high:
            raise ConfigError(f"`min` {self.min} is above `max` {self.max}", hint="Swap them.")
        return low, high


def _bound(key: str, text: str, field: pa.Field, timezone: str | None) -> Any:
    if has_own_order(field):
        return rank_of(key, text, field, timezone)
    value = comparable(key, text, field, timezone)
    if not pa.types.is_floating(field.type):
        return value
    # `max: 0.1` admits the float32 that was written as 0.1.
    with np.errstate(over="ignore"):
        rounded = float(np.dtype(f"f{field.type.byte_width}").type(value))
    return rounded if math.isclose(rounded, value, rel_tol=1e-6) else float(value)


def _beyond(low: Any, high: Any, column: str, least: Any, greatest: Any, nulls: int | None) -> bool:
    below = low is not None and least is not None and least < low
    return below or (high is not None and greatest is not None and greatest > high)


def _outside(
    field: pa.Field, low: Any, high: Any, table: pa.Table, *, null_is_outside: bool
) -> np.ndarray:
    """Nulls reach this only under `nulls: value`, where they sort last."""
    column, inside = whole(sortable(field, table.column(0))), np.ones(table.num_rows, bool)
    for bound, is_low in ((low, True), (high, False)):
        if bound is not None:
            inside &= _meets(column, bound, is_low)
    if column.null_count:
        inside[as_mask(column.is_null())] = not null_is_outside
    return ~inside


def _meets(column: pa.Array, bound: Any, is_low: bool) -> np.ndarray | bool:
    type_, compare = column.type, pc.greater_equal if is_low else pc.less_equal
    if isinstance(bound, bytes):
        return as_mask(compare(column.cast(pa.large_binary()), pa.scalar(bound, pa.large_binary())))
    if pa.types.is_floating(type_) or pa.types.is_boolean(type_):
        return as_mask(compare(column, bound))
    if pa.types.is_temporal(type_):
        column, step = ticks(column), Fraction(tick(type_))
    else:
        step = Fraction(10) ** -getattr(type_, "scale", 0)
    if isinstance(bound, Decimal) and bound and not -90 < bound.adjusted() * bound.is_finite() < 90:
        bound = (_BEYOND_ANY_COLUMN ** (1 if bound.adjusted() > 0 else -1)).copy_sign(bound)
    if isinstance(bound, Decimal) and bound.is_infinite():
        bound = _BEYOND_ANY_COLUMN.copy_sign(bound)
    steps = (math.ceil if is_low else math.floor)(Fraction(bound) / step)
    value: Decimal | int
    if pa.types.is_decimal(type_):
        least, most, value = (
            1 - 10**type_.precision,
            10**type_.precision - 1,
            Decimal(f"{steps}e{-type_.scale}"),
        )
    else:
        limits = np.iinfo(str(column.type))
        least, most, value = limits.min, limits.max, steps
    if not least <= steps <= most:
        return (steps < least) == is_low
    return as_mask(compare(column, pa.scalar(value, column.type)))
