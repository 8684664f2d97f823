"""Quantiles as DuckDB defines them: which terms each one needs, and how it mixes the two."""

from __future__ import annotations

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataspot.sql import numbers
from dataspot.sql.tree import AggregateCall
from dataspot.sql.values import EXACT, kind

QUANTILES = ("median", "quantile_disc", "quantile_cont")
_CONTINUOUS = ("number", "date", "timestamp", "time", "interval")
_UNSIGNED = pa.decimal128(20, 0)
"""What a column of uint64 is loaded as."""


def has_midpoints(values: pa.Array) -> bool:
    return kind(values) in _CONTINUOUS


def interpolates(fold: AggregateCall, values: pa.Array) -> bool:
    """The median of text, say, is one of its values."""
    return fold.function != "quantile_disc" and has_midpoints(values)


def ranks(share: Fraction, counts: np.ndarray, interpolated: bool) -> np.ndarray:
    """Two rows: for each group, the ranks from 0 of the terms below and above its quantile."""
    sizes = np.maximum(counts, 1).astype(object)  # Python's integers, which cannot overflow.
    if interpolated:
        places = (sizes - 1) * share.numerator
        return np.array([places // share.denominator, -(-places // share.denominator)], np.int64)
    rank = np.maximum(-(-sizes * share.numerator // share.denominator) - 1, 0)
    return np.array([rank, rank], np.int64)


def interpolate(fold: AggregateCall, low: pa.Array, high: pa.Array, counts: np.ndarray) -> pa.Array:
    """The quantile of each group, from the terms at its two `ranks`."""
    whole = fold.share.denominator
    steps = (np.maximum(counts, 1).astype(object) - 1) * fold.share.numerator % whole
    if kind(low) != "number":
        return _between_times(low, high, steps, whole)
    if pa.types.is_decimal(low.type) and low.type != _UNSIGNED:
        return _between_decimals(low, high, steps, whole)
    a, b = (numbers.to_double(end).fill_null(0).to_numpy() for end in (low, high))
    weights = (steps / whole).astype(float)
    with np.errstate(invalid="ignore", over="ignore"):
        mixed = np.where(a == b, a, np.clip(a * (1 - weights) + b * weights, a, b))
    result = pc.if_else(low.is_valid(), pa.array(mixed), None)
    return result.cast(low.type) if numbers.is_float(low) else result


def _between_decimals(low: pa.Array, high: pa.Array, steps: np.ndarray, whole: int) -> pa.Array:
    """Keeps their scale, and cuts further digits off."""
    scale = low.type.scale

    def mixed(a: Decimal, b: Decimal, step: int) -> Decimal:
        exact = Fraction(a) + (Fraction(b) - Fraction(a)) * Fraction(step, whole)
        return Decimal(int(exact * 10**scale)).scaleb(-scale, EXACT)

    rows = zip(low.to_pylist(), high.to_pylist(), steps, strict=True)
    return pa.array([None if row[0] is None else mixed(*row) for row in rows], low.type)


def _between_times(low: pa.Array, high: pa.Array, steps: np.ndarray, whole: int) -> pa.Array:
    """To the nearest microsecond, or nanosecond if they have those. Dates become timestamps."""
    type_ = low.type
    if getattr(type_, "unit", None) != "ns":
        zone = getattr(type_, "tz", None)
        type_ = pa.duration("us") if kind(low) == "interval" else pa.timestamp("us", zone)
    starts, ends = (end.cast(type_).cast(pa.int64()).to_pylist() for end in (low, high))
    ticks = [
        None if a is None else a + (2 * (b - a) * step + whole) // (2 * whole)
        for a, b, step in zip(starts, ends, steps, strict=True)
    ]
    return pa.array(ticks, pa.int64()).cast(type_)
