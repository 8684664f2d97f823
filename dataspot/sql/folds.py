"""Aggregate functions over numbered groups of rows, as states that can be merged.

`start` makes each group's state from some terms, `merge` joins states that were made apart, and
`result` reads the answer. Integers and decimals stay exact throughout. Quantiles have no such
state, and use only `terms`.
"""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataspot.keys.codec import encode
from dataspot.sql import declared, numbers, sums, times, variances
from dataspot.sql.evaluation import Batch
from dataspot.sql.quantiles import QUANTILES, has_midpoints
from dataspot.sql.tree import AggregateCall, columns_of
from dataspot.sql.values import (
    INTERVAL,
    Unfit,
    as_condition,
    keep,
    kind,
    spread,
    to_mask,
)
from dataspot.sql.variances import VARIANCES

EXTREMES = ("min", "max", "bool_and", "bool_or")
AGGREGATES = ("count", "count_if", "sum", "avg", *EXTREMES, *QUANTILES, *VARIANCES)
_TIMES = ("date", "timestamp", "interval")

State = dict[str, pa.Array]
"""Arrays with one entry for each group:

- `count`: how many terms it has.
- `value`: their sum or their extreme.
- `rest`, for a sum of floats: what rounding took from `value` when states were merged.
- `magnitude`, likewise: the sum of the terms' absolute values, in the terms' own type.
- `time`, for an average of times: nulls of the result's type, in whose unit `value` is.
- `mean` and `squares`, in place of `value`, for a variance.
"""


def terms(fold: AggregateCall, rows: Batch) -> tuple[pa.Array, np.ndarray]:
    """The values to aggregate, and a mask of the rows that gave one. Nulls are left out."""
    try:
        declared.require_aggregable(fold, rows.fields)
        wanted = pa.scalar(True)
        if fold.where:
            wanted = pc.coalesce(as_condition(rows.value(fold.where), "FILTER"), False)
        values = spread(rows.guarded(fold.argument, wanted), rows.count)
        if not fold.where and not values.null_count:
            return _fit_for(fold, values), np.ones(rows.count, bool)
        present = pc.and_(values.is_valid(), wanted)
        return _fit_for(fold, values.filter(present)), to_mask(present)
    except Unfit as error:
        error.locate(columns_of([fold.argument]))
        raise


def start(function: str, values: pa.Array, groups: np.ndarray, count: int) -> State:
    """The states of `count` groups, where term i is in group `groups[i]`."""
    ones = np.broadcast_to(np.int64(1), len(groups))
    counts = np.array([len(groups)]) if count == 1 else sums.plain_sum(ones, groups, count)
    state = {"count": pa.array(counts, pa.int64())}
    if function == "count":
        return state
    if function in VARIANCES:
        mean, squares = variances.pooled(numbers.to_double(values).to_numpy(), None, groups, counts)
        return state | {"mean": pa.array(mean), "squares": pa.array(squares)}
    if kind(values) == "null":
        return state | {"value": pa.nulls(count)}
    if function in EXTREMES:
        return state | {"value": _extreme(function, values, groups, count)}
    if numbers.is_float(values):
        weights = numbers.to_double(values).to_numpy()
        total = _float_sum(weights, groups, count)
        has_negatives = not weights.min(initial=0) >= 0
        magnitude = _float_sum(np.abs(weights), groups, count) if has_negatives else total
        return state | {
            "value": total,
            "rest": pa.array(np.zeros(count)),
            "magnitude": magnitude.cast(values.type),
        }
    if function == "avg" and kind(values) in _TIMES:
        return state | _time_totals(values, groups, count)
    if kind(values) == "interval":
        return state | {"value": sums.interval_sum(values, groups, count)}
    return state | {"value": sums.exact_sum(values, sums.with_room(values), groups, count)}


def merge(function: str, state: State, groups: np.ndarray, count: int) -> State:
    """The states of `count` groups, where state i is a part of group `groups[i]`."""
    counts = sums.plain_sum(state["count"].to_numpy(), groups, count)
    merged = {"count": pa.array(counts)}
    if function == "count":
        return merged
    if function in VARIANCES:
        return merged | _merged_variances(state, groups, counts)
    values = state["value"]
    if kind(values) == "null":
        return merged | {"value": pa.nulls(count)}
    if function in EXTREMES:
        present = groups[to_mask(values.is_valid())]
        return merged | {"value": _extreme(function, values.drop_null(), present, count)}
    if numbers.is_float(values):
        return merged | _merged_floats(state, groups, count)
    if kind(values) == "interval":
        return merged | {"value": sums.interval_sum(values, groups, count)}
    if "time" in state:
        merged["time"] = pa.nulls(count, state["time"].type)
    return merged | {"value": sums.exact_sum(values, values.type, groups, count)}


def result(function: str, state: State) -> pa.Array:
    if function == "count":
        return state["count"]
    if function in VARIANCES:
        return variances.result(function, state["count"].to_numpy(), state["squares"].to_numpy())
    if function in EXTREMES or kind(state["value"]) == "null":
        return state["value"]
    if "time" in state:
        return _mean_times(state)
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


def _fit_for(fold: AggregateCall, values: pa.Array) -> pa.Array:
    """The values in a type that the function takes."""
    name = fold.function
    if values.type == INTERVAL:
        values = times.ticks(values).cast(pa.duration("us"))
    if kind(values) in ("list", "other") and (fold.distinct or name != "count"):
        raise Unfit(f"{name} cannot compare or add values of {{}}", values)
    if name in ("count", "min", "max", "median", "quantile_disc") or kind(values) == "null":
        return values
    if name == "quantile_cont" and has_midpoints(values):
        return values
    if name in ("count_if", "bool_and", "bool_or"):
        values = as_condition(values, name)
    if name in EXTREMES or kind(values) == "number" or (kind(values), name) == ("interval", "sum"):
        return values
    if name == "avg" and kind(values) in _TIMES:
        return values
    if kind(values) == "bool":
        return values.cast(pa.int64())
    hint = "Convert it with CAST or TRY_CAST."
    raise Unfit(f"{name} needs a number, not {{}}", values, hint=hint)


def _extreme(function: str, values: pa.Array, groups: np.ndarray, count: int) -> pa.Array:
    largest = function in ("max", "bool_or")
    if count == 1 and not numbers.is_float(values) and kind(values) != "interval":
        return pa.repeat((pc.max if largest else pc.min)(values), 1)
    ranks = _ranks(values) if largest else ~_ranks(values)
    best = np.full(count, np.iinfo(np.int64).min)
    np.maximum.at(best, groups, ranks)
    winners, rows = np.flatnonzero(ranks == best[groups]), np.full(count, -1)
    rows[groups[winners]] = winners
    return values.take(pa.array(rows, mask=rows < 0))


def _ranks(values: pa.Array) -> np.ndarray:
    """Integers that order as the values do, with NaN last."""
    first, *others = encode(values)
    if first.type == pa.int64() and not others:
        return first.to_numpy()
    return pc.rank(values).to_numpy().astype(np.int64)


def _float_sum(values: np.ndarray, groups: np.ndarray, count: int) -> pa.Array:
    with np.errstate(invalid="ignore", over="ignore"):
        return pa.array(sums.plain_sum(values.astype(float, copy=False), groups, count))


def _time_totals(values: pa.Array, groups: np.ndarray, count: int) -> State:
    """In microseconds, or nanoseconds if they have those. Dates become timestamps."""
    unit = "ns" if times.unit_of(values) == "ns" else "us"
    is_interval = kind(values) == "interval"
    type_ = pa.duration(unit) if is_interval else pa.timestamp(unit, times.zone_of(values))
    ticks = times.ticks(values, unit)
    total = sums.exact_sum(ticks, sums.with_room(ticks), groups, count)
    return {"time": pa.nulls(count, type_), "value": total}


def _mean_times(state: State) -> pa.Array:
    """Rounded to the nearest unit."""
    pairs = zip(state["value"].to_pylist(), state["count"].to_pylist(), strict=True)
    ticks = [(2 * int(total) + size) // (2 * size) if size else None for total, size in pairs]
    return pa.array(ticks, pa.int64()).cast(state["time"].type)


def _merged_variances(state: State, groups: np.ndarray, counts: np.ndarray) -> State:
    sizes, means, within = (state[part].to_numpy() for part in ("count", "mean", "squares"))
    filled = sizes > 0
    mean, between = variances.pooled(means[filled], sizes[filled], groups[filled], counts)
    squares = between + np.bincount(groups, within, len(counts))
    return {"mean": pa.array(mean), "squares": pa.array(squares)}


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
