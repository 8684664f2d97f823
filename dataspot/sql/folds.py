"""Aggregate functions over numbered groups of rows, as states that can be merged.

`start` makes each group's state from some terms, `merge` joins states that were made apart, and
`result` reads the answer. Integers and decimals stay exact throughout.
"""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataspot.sql import numbers, times
from dataspot.sql.evaluation import Batch
from dataspot.sql.tree import Fold, columns_of
from dataspot.sql.values import (
    INTERVAL,
    MAX_DIGITS,
    BadRow,
    Unfit,
    as_condition,
    decimal_type,
    keep,
    kind,
    spread,
    to_mask,
)

AGGREGATES = ("count", "count_if", "sum", "avg", "min", "max", "bool_and", "bool_or")
EXTREMES = ("min", "max", "bool_and", "bool_or")

State = dict[str, pa.Array]
"""Arrays with one entry for each group:

- `count`: how many terms it has.
- `value`: their sum or their extreme.
- `rest`, for a sum of floats: what rounding took from `value` when states were merged.
- `magnitude`, likewise: the sum of the terms' absolute values, in the terms' own type.
"""


def terms(fold: Fold, rows: Batch) -> tuple[pa.Array, np.ndarray]:
    """The values to aggregate, and a mask of the rows that gave one. Nulls are left out."""
    try:
        wanted = pa.scalar(True)
        if fold.where:
            wanted = pc.coalesce(as_condition(rows.value(fold.where), "FILTER"), False)
        values = spread(rows.guarded(fold.argument, wanted), rows.count)
        present = pc.and_(values.is_valid(), wanted)
        return _fit_for(fold, values.filter(present)), to_mask(present)
    except Unfit as error:
        error.locate(columns_of([fold.argument]))
        raise


def start(function: str, values: pa.Array, groups: np.ndarray, count: int) -> State:
    """The states of `count` groups, where term i is in group `groups[i]`."""
    state = {"count": pa.array(np.bincount(groups, minlength=count), pa.int64())}
    if function == "count":
        return state
    if kind(values) == "null":
        return state | {"value": pa.nulls(count)}
    if function in EXTREMES:
        return state | {"value": _extreme(function, values, groups, count)}
    if numbers.is_float(values):
        weights = numbers.to_double(values).to_numpy()
        return state | {
            "value": _float_sum(weights, groups, count),
            "rest": pa.array(np.zeros(count)),
            "magnitude": _float_sum(np.abs(weights), groups, count).cast(values.type),
        }
    if kind(values) == "interval":
        return state | {"value": _interval_sum(values, groups, count)}
    return state | {"value": _exact_sum(_with_room(values), groups, count)}


def merge(function: str, state: State, groups: np.ndarray, count: int) -> State:
    """The states of `count` groups, where state i is a part of group `groups[i]`."""
    counts = np.zeros(count, np.int64)
    np.add.at(counts, groups, state["count"].to_numpy())
    merged = {"count": pa.array(counts)}
    if function == "count":
        return merged
    values = state["value"]
    if kind(values) == "null":
        return merged | {"value": pa.nulls(count)}
    if function in EXTREMES:
        present = groups[to_mask(values.is_valid())]
        return merged | {"value": _extreme(function, values.drop_null(), present, count)}
    if numbers.is_float(values):
        return merged | _merged_floats(state, groups, count)
    add = _interval_sum if kind(values) == "interval" else _exact_sum
    return merged | {"value": add(values, groups, count)}


def result(function: str, state: State) -> pa.Array:
    if function == "count":
        return state["count"]
    if function in EXTREMES or kind(state["value"]) == "null":
        return state["value"]
    total = keep(state["value"], pc.greater(state["count"], 0))
    return numbers.calculate("/", total, state["count"]) if function == "avg" else total


def rounding(function: str, state: State) -> np.ndarray | None:
    """How far a float sum or average can move if it is added up in another order; else None."""
    if "magnitude" not in state:
        return None
    sizes, magnitudes = state["count"].to_numpy(), state["magnitude"].to_numpy()
    # Each term was rounded a few times, and then each partial sum once.
    share = 4 * float(np.finfo(magnitudes.dtype).eps) + sizes / 4 * np.finfo(np.float64).eps
    return share * magnitudes / (np.maximum(sizes, 1) if function == "avg" else 1)


def _fit_for(fold: Fold, values: pa.Array) -> pa.Array:
    """The values in a type that the function takes."""
    name = fold.function
    if values.type == INTERVAL:
        values = times.ticks(values).cast(pa.duration("us"))
    if kind(values) in ("list", "other") and (fold.distinct or name != "count"):
        raise Unfit(f"{name} cannot compare or add values of {{}}", values)
    if name in ("count", "min", "max") or kind(values) == "null":
        return values
    if name in ("count_if", "bool_and", "bool_or"):
        values = as_condition(values, name)
    if name in EXTREMES or kind(values) == "number" or (kind(values), name) == ("interval", "sum"):
        return values
    if kind(values) == "bool":
        return values.cast(pa.int64())
    hint = "Convert it with CAST or TRY_CAST."
    raise Unfit(f"{name} needs a number, not {{}}", values, hint=hint)


def _extreme(function: str, values: pa.Array, groups: np.ndarray, count: int) -> pa.Array:
    largest = function in ("max", "bool_or")
    order = pc.sort_indices(values).to_numpy()  # NaN sorts last.
    unset = -1 if largest else len(order)
    best = np.full(count, unset)
    (np.maximum if largest else np.minimum).at(best, groups[order], np.arange(len(order)))
    return values.take(pa.array(order).take(pa.array(best, mask=best == unset)))


def _float_sum(values: np.ndarray, groups: np.ndarray, count: int) -> pa.Array:
    return pa.array(np.bincount(groups, values, count), pa.float64())


def _merged_floats(state: State, groups: np.ndarray, count: int) -> State:
    """Adds at twice the precision, so that the total does not depend on how tasks were cut.

    Adding and subtracting a large power of two rounds a group's values to multiples of one step,
    and such multiples add up exactly. The small remainders are added apart.
    """
    values, magnitudes = state["value"].to_numpy(), state["magnitude"]
    with np.errstate(invalid="ignore", over="ignore"):
        power = np.ldexp(4.0, np.frexp(np.bincount(groups, np.abs(values), count))[1])
        power = _finite(power)[groups]
        coarse = (values + power) - power
        exact = np.bincount(groups, coarse, count)
        small = np.bincount(groups, _finite(values - coarse) + state["rest"].to_numpy(), count)
        total = exact + small
        rest = _finite((exact - total) + small)
    return {
        "value": pa.array(total, pa.float64()),
        "rest": pa.array(rest, pa.float64()),
        "magnitude": _float_sum(magnitudes.to_numpy(), groups, count).cast(magnitudes.type),
    }


def _finite(values: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values), values, 0)


def _interval_sum(values: pa.Array, groups: np.ndarray, count: int) -> pa.Array:
    total = _exact_sum(_with_room(times.ticks(values)), groups, count)
    return total.cast(pa.int64()).cast(values.type)


def _with_room(values: pa.Array) -> pa.Array:
    """As decimals with enough digits for the sum of ten billion of them."""
    values = numbers.to_decimal(values)
    digits = min(max(values.type.precision + 10, 38), MAX_DIGITS)
    return values.cast(decimal_type(digits, values.type.scale))


def _exact_sum(values: pa.Array, groups: np.ndarray, count: int) -> pa.Array:
    """Sums decimals in their own type, 32 bits at a time: Arrow's grouped sum would wrap around."""
    type_ = values.type
    width, end = type_.byte_width // 4, values.offset + len(values)
    limbs = np.frombuffer(values.buffers()[1] or b"", "<u4", end * width).reshape(end, width)
    limbs = limbs[values.offset :]
    result, total = np.empty((count, width), "<u4"), np.zeros(count, np.int64)
    for i in range(width):
        limb = limbs[:, i].astype(np.int32) if i == width - 1 else limbs[:, i]
        total >>= 32
        np.add.at(total, groups, limb.astype(np.int64))
        result[:, i] = total
    sums = pa.Array.from_buffers(type_, count, [None, pa.py_buffer(result.tobytes())])
    if (total != total.astype(np.int32)).any() or not _within_precision(sums):
        raise BadRow(f"a sum needs more than {MAX_DIGITS} digits", hint="Cast it to DOUBLE.")
    return sums


def _within_precision(decimals: pa.Array) -> bool:
    try:
        decimals.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True
