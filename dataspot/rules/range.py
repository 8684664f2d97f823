from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from functools import partial
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import AfterValidator, Field, PlainSerializer, model_validator

from dataspot.errors import ConfigError
from dataspot.methods.check import Check
from dataspot.methods.hunts import Contradicts
from dataspot.methods.scope import Nulls, Side
from dataspot.options import Typed
from dataspot.requests import Steps
from dataspot.rules.base import Columns, Context, RowRule, Test
from dataspot.rules.literals import comparable, number, rank_of, refuse_inferred_text
from dataspot.rules.own_options import built_in
from dataspot.values.arrays import as_mask, whole
from dataspot.values.categories import has_own_order, sortable
from dataspot.values.families import is_text
from dataspot.values.fields import value_field
from dataspot.values.times import tick, ticks

_BEYOND_ANY_COLUMN = Decimal("1e90")
_LOWS, _HIGHS = ("min", "above"), ("max", "below")
_OUTSIDE = {"min": "below", "above": "at or below", "max": "above", "below": "at or above"}


class _Limit(NamedTuple):
    value: Any
    """A plain value, or a rank among ordered categories."""
    is_low: bool
    exclusive: bool

    def excludes(self, value: Any) -> bool:
        beyond = value < self.value if self.is_low else value > self.value
        return bool(beyond or (self.exclusive and value == self.value))


_OneOrMore = Annotated[
    Columns,
    AfterValidator(lambda names: names[0] if len(names) == 1 else names),
    PlainSerializer(lambda subject: subject),
]
"""One column is its bare name, which ids and stored fingerprints depend on."""


class Range(RowRule):
    """Rows with a value outside the bounds in any of the columns. NaN is outside."""

    kind = "range"
    each_column = True
    subject: _OneOrMore
    min: Typed | None = Field(None, description="The least value allowed.", examples=[0])
    max: Typed | None = Field(None, description="The greatest value allowed.")
    above: Typed | None = Field(None, description="Values must be greater than this.")
    below: Typed | None = Field(None, description="Values must be less than this.")

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        given = self._given
        if not given:
            raise ValueError("`range` needs `min`, `max` or both; or `above` and `below`.")
        for inclusive, exclusive in (_LOWS, _HIGHS):
            if inclusive in given and exclusive in given:
                raise ValueError(f"`{inclusive}` and `{exclusive}` bound the same end. Keep one.")
        if len(given) == 2:
            texts = list(given.values())
            numbers = list(map(number, texts))
            # The column's type is not known yet, so it must be wrong as text and as numbers.
            if None not in numbers and self._crossed(*texts) and self._crossed(*numbers):
                raise ValueError(str(self._contradiction()))
        return self

    @property
    def _given(self) -> dict[str, str]:
        """The bounds by their key, the low one first."""
        texts = self.min, built_in(self, "above"), self.max, built_in(self, "below")
        pairs = zip((*_LOWS, *_HIGHS), texts, strict=True)
        return {key: text for key, text in pairs if text is not None}

    def _crossed(self, low: Any, high: Any) -> bool:
        return bool(low > high or (low == high and [*self._given] != ["min", "max"]))

    def _contradiction(self) -> ConfigError:
        low, high = (f"`{key}` {text}" for key, text in self._given.items())
        if [*self._given] == ["min", "max"]:
            return ConfigError(f"{low} is above {high}", hint="Swap them.")
        return ConfigError(f"no value is within {low} and {high}", hint="Swap or widen them.")

    @property
    def fault(self) -> str:
        if [*self._given] == ["min", "max"]:
            return f"outside {self.min} to {self.max}"
        return ", or ".join(f"{_OUTSIDE[key]} {text}" for key, text in self._given.items())

    def open(self, context: Context, columns: Sequence[str], **want: Any) -> Steps[Side]:
        """A null in one of several columns must not hide a bad value in another."""
        side = yield from super().open(context, columns, **want)
        return side.with_nulls((), self.nulls) if len(columns) > 1 else side

    def checks(self, context: Context) -> Steps[list[Check]]:
        (check,) = yield from super().checks(context)
        fields = [value_field(check.side.dataset.schema.field(name)) for name in self.columns]
        if any(pa.types.is_floating(field.type) for field in fields) and len(self._given) == 1:
            check.fault += " or NaN"
        has_number = any(number(text) is not None for text in self._given.values())
        texts = [field.name for field in fields if is_text(field.type) and not has_own_order(field)]
        if has_number and texts:
            check.caveat = f"{texts[0]} is text, so 10 comes before 9"
        return [check]

    def bind(self, side: Side) -> Test:
        limits = [(side.dataset.schema.field(n), self._limits(side, n)) for n in self.columns]
        return partial(_outside, limits, self.nulls, not self._given.keys().isdisjoint(_HIGHS))

    def contradicts(self, side: Side) -> Contradicts:
        limits = {name: self._limits(side, name) for name in self.columns}
        return partial(_beyond, limits, self.nulls == "fail" and len(limits) > 1)

    def _by_list(self, lists: Mapping[str, str | None]) -> list[Self]:
        together = defaultdict(list)
        for name, in_list in lists.items():
            together[in_list].append(name)
        return [self.model_copy(update={"subject": tuple(names)}) for names in together.values()]

    def _limits(self, side: Side, column: str) -> list[_Limit]:
        field, zone = side.dataset.schema.field(column), side.scope.timezone
        refuse_inferred_text(field, "range")
        if pa.types.is_null(field.type):
            return []
        limits = [
            _Limit(_bound(key, text, field, zone), key in _LOWS, key in ("above", "below"))
            for key, text in self._given.items()
        ]
        if len(limits) == 2 and self._crossed(limits[0].value, limits[1].value):
            raise self._contradiction()
        return limits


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


def _beyond(
    limits: Mapping[str, Sequence[_Limit]],
    null_fails: bool,
    column: str,
    least: Any,
    greatest: Any,
    nulls: int | None,
) -> bool:
    ends = ((limit, least if limit.is_low else greatest) for limit in limits[column])
    outside = any(end is not None and limit.excludes(end) for limit, end in ends)
    return outside or (null_fails and bool(nulls))


def _outside(
    limits: Sequence[tuple[pa.Field, Sequence[_Limit]]],
    nulls: Nulls,
    has_high: bool,
    table: pa.Table,
) -> np.ndarray | pa.Array:
    """Under `nulls: value` a null sorts last. Under `skip`, a row of only nulls gives null."""
    null_is_outside = nulls == "fail" or (nulls == "value" and has_high)
    all_inside, blanks = np.ones(table.num_rows, bool), []
    for (field, own_limits), values in zip(limits, table.columns, strict=True):
        column = whole(sortable(field, values))
        if _extremes_inside(column, own_limits):
            continue
        inside = np.ones(table.num_rows, bool)
        for limit in own_limits:
            inside &= _meets(column, limit)
        if column.null_count:
            blanks.append(as_mask(column.is_null()))
            inside[blanks[-1]] = not null_is_outside
        all_inside &= inside
    if nulls == "skip" and len(blanks) == len(limits):
        return pa.array(~all_inside, mask=np.logical_and.reduce(blanks))
    return ~all_inside


def _extremes_inside(column: pa.Array, limits: Sequence[_Limit]) -> bool:
    """For numbers, this settles a clean batch several times faster than comparing each value."""
    numeric = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    if not numeric or column.null_count or not len(column):
        return False
    values = column.to_numpy()
    ends = [(values.min() if limit.is_low else values.max()).item() for limit in limits]
    return all(
        end == end and not limit.excludes(end) for limit, end in zip(limits, ends, strict=True)
    )


def _meets(column: pa.Array, limit: _Limit) -> np.ndarray | bool:
    type_, (bound, is_low, exclusive) = column.type, limit
    compare = pc.greater_equal if is_low else pc.less_equal
    if exclusive:
        compare = pc.greater if is_low else pc.less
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
    # `min: 0.5` on integers is "at least 1", and `above: 0.5` is "more than 0".
    steps = (math.ceil if is_low != exclusive else math.floor)(Fraction(bound) / step)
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
