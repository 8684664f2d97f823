"""Aggregate functions over numbered groups of rows."""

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


def compute(fold: Fold, rows: Batch, groups: np.ndarray, count: int) -> pa.Array:
    """One value for each of `count` groups. Nulls are left out, as in SQL."""
    try:
        return _compute(fold, rows, groups, count)
    except Unfit as error:
        error.locate(columns_of([fold.argument]))
        raise


def rounding(fold: Fold, rows: Batch, groups: np.ndarray, count: int) -> np.ndarray:
    """The rounding error of a sum or an average. It goes by the terms' sizes, which may cancel."""
    values, groups = _terms(fold, rows, groups)
    if not numbers.is_float(values):
        return np.zeros(count)
    terms = values.to_numpy()
    sizes, magnitudes = (np.bincount(groups, weights, count) for weights in (None, np.abs(terms)))
    # Each term was rounded a few times, and then each partial sum once.
    share = 4 * float(np.finfo(terms.dtype).eps) + sizes / 4 * np.finfo(np.float64).eps
    return share * magnitudes / (np.maximum(sizes, 1) if fold.function == "avg" else 1)


def _terms(fold: Fold, rows: Batch, groups: np.ndarray) -> tuple[pa.Array, np.ndarray]:
    wanted = pa.scalar(True)
    if fold.where:
        wanted = pc.coalesce(as_condition(rows.value(fold.where), "FILTER"), False)
    values = spread(rows.guarded(fold.argument, wanted), rows.count)
    present = pc.and_(values.is_valid(), wanted)
    return values.filter(present), groups[to_mask(present)]


def _compute(fold: Fold, rows: Batch, groups: np.ndarray, count: int) -> pa.Array:
    values, groups = _terms(fold, rows, groups)
    name = fold.function
    if values.type == INTERVAL:
        values = times.ticks(values).cast(pa.duration("us"))
    if kind(values) in ("list", "other") and (fold.distinct or name != "count"):
        raise Unfit(f"{name} cannot compare or add values of {{}}", values)
    if fold.distinct and len(values):
        codes = numbers.canonical(values).dictionary_encode().indices.to_numpy()
        first = np.sort(np.unique(groups * len(values) + codes, return_index=True)[1])
        values, groups = values.take(first), groups[first]
    sizes = np.bincount(groups, minlength=count)
    if name == "count":
        return pa.array(sizes, pa.int64())
    if kind(values) == "null":
        return pa.nulls(count)
    if name in ("count_if", "bool_and", "bool_or"):
        values = as_condition(values, name)
    if name in ("min", "max", "bool_and", "bool_or"):
        return _extreme(values, groups, sizes, largest=name in ("max", "bool_or"))
    total = keep(_sum(name, values, groups, count), pa.array(sizes > 0))
    return numbers.calculate("/", total, pa.array(sizes)) if name == "avg" else total


def _extreme(values: pa.Array, groups: np.ndarray, sizes: np.ndarray, largest: bool) -> pa.Array:
    order = pc.sort_indices(values).to_numpy()  # NaN sorts last.
    best = np.full(len(sizes), -1 if largest else len(order))
    (np.maximum if largest else np.minimum).at(best, groups[order], np.arange(len(order)))
    return values.take(pa.array(order).take(pa.array(best, mask=sizes == 0)))


def _sum(name: str, values: pa.Array, groups: np.ndarray, count: int) -> pa.Array:
    if kind(values) == "interval" and name == "sum":
        return _exact_sum(times.ticks(values), groups, count).cast(pa.int64()).cast(values.type)
    if kind(values) == "bool":
        values = values.cast(pa.int64())
    if kind(values) != "number":
        hint = "Convert it with CAST or TRY_CAST."
        raise Unfit(f"{name} needs a number, not {{}}", values, hint=hint)
    if numbers.is_float(values):
        weights = numbers.to_double(values).to_numpy()
        return pa.array(np.bincount(groups, weights, count), pa.float64())
    return _exact_sum(values, groups, count)


def _exact_sum(values: pa.Array, groups: np.ndarray, count: int) -> pa.Array:
    """Adds 32 bits at a time, with carries, where Arrow's grouped sum would wrap around."""
    values = numbers.to_decimal(values)
    type_ = decimal_type(min(max(values.type.precision + 10, 38), MAX_DIGITS), values.type.scale)
    values = values.cast(type_)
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
