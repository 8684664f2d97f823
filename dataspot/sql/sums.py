"""Sums in numbered groups. Integers, decimals and intervals add exactly, and never wrap around."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from dataspot.sql import numbers, times
from dataspot.sql.values import MAX_DIGITS, BadRow, decimal_type


def plain_sum(values: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    if count == 1:
        return values.sum(keepdims=True)
    totals = np.zeros(count, values.dtype)
    np.add.at(totals, groups, values)
    return totals


def interval_sum(values: pa.Array, groups: np.ndarray, count: int) -> pa.Array:
    ticks = times.ticks(values)
    total = exact_sum(ticks, with_room(ticks), groups, count)
    return total.cast(pa.int64()).cast(values.type)


def with_room(values: pa.Array) -> pa.DataType:
    """A decimal type with enough digits for the sum of ten billion of these."""
    type_ = numbers.to_decimal(values[:0]).type
    return decimal_type(min(max(type_.precision + 10, 38), MAX_DIGITS), type_.scale)


def exact_sum(values: pa.Array, type_: pa.DataType, groups: np.ndarray, count: int) -> pa.Array:
    """Sums integers or decimals as `type_`: in 64 bits, if no sum can overflow those."""
    digits = _as_int64(values)
    if digits is None or max(int(digits.max()), -int(digits.min())) * len(digits) >= 2**63:
        return _wide_sum(numbers.to_decimal(values).cast(type_), groups, count)
    return (
        pa.array(plain_sum(digits, groups, count))
        .cast(decimal_type(type_.precision, 0))
        .view(type_)
    )


def _as_int64(values: pa.Array) -> np.ndarray | None:
    """The digits of the values, without the decimal point. None if there are none or too many."""
    if not len(values) or pa.types.is_decimal256(values.type):
        return None
    if not pa.types.is_decimal(values.type):
        return values.to_numpy()
    words = np.frombuffer(values.buffers()[1], "<i8", 2 * len(values), 16 * values.offset)
    low, high = words[::2].copy(), words[1::2]
    return low if (low >> 63 == high).all() else None


def _wide_sum(values: pa.Array, groups: np.ndarray, count: int) -> pa.Array:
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
