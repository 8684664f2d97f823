"""Comparing a column with what it should be, within `rtol` and `atol`."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from dataspot.keys.codec import paired_codecs
from dataspot.keys.index import equal
from dataspot.options import Share, Typed
from dataspot.rules.base import Columns
from dataspot.rules.paired import KeyedRule
from dataspot.values.families import family

_FLOAT_RTOL, _FLOAT32_RTOL = 1e-12, 1e-6
_ROUNDING = 4 * np.finfo(np.float64).eps


class ComparingRule(KeyedRule):
    to: Typed = Field(description="The dataset that the values are derived from.")
    key: Columns = Field(description="The columns that join the two datasets.")
    rtol: Share | None = Field(
        None,
        description="Allowed difference, as a share of the expected value. "
        "By default 1e-12 where either is a float (1e-6 for float32), else 0.",
    )
    atol: float = Field(0, ge=0, allow_inf_nan=False, description="Allowed absolute difference.")


def differs(
    field: pa.Field,
    actual: pa.Array,
    expected: pa.Array,
    rtol: float | None,
    atol: float | np.ndarray,
    zones: tuple[str | None, str | None],
    expected_name: str = "the expected value",
) -> np.ndarray:
    """Row by row. Null equals null, and NaN equals NaN."""
    ours, theirs = paired_codecs([field], [pa.field(expected_name, expected.type)], zones)
    wrong = ~equal(ours.encoders[0](actual), theirs.encoders[0](expected))
    types = actual.type, expected.type
    floats = any(map(pa.types.is_floating, types))
    if rtol is None:
        rtol = _FLOAT32_RTOL if pa.float32() in types else _FLOAT_RTOL * floats
    if (rtol or np.any(atol)) and wrong.any() and all(family(type_) == "number" for type_ in types):
        near = _floats_near if floats else _exactly_near
        atol = np.broadcast_to(atol, wrong.shape)[wrong]
        with np.errstate(invalid="ignore", over="ignore"):
            wrong[wrong] = ~near(actual.filter(wrong), expected.filter(wrong), rtol, atol)
    return wrong


def _floats_near(actual: pa.Array, expected: pa.Array, rtol: float, atol: np.ndarray) -> np.ndarray:
    a, b = _as_floats(actual), _as_floats(expected)
    allowed = atol + rtol * np.abs(b)
    # 10.01 − 10.00 is within 0.01, although its floats are not.
    allowed += np.minimum(_ROUNDING * np.abs(b), allowed * 1e-3)
    fine_enough_to_tell = np.spacing(np.abs(b)) <= 2 * allowed
    return (np.abs(a - b) <= allowed) & np.isfinite(b) & fine_enough_to_tell


def _exactly_near(
    actual: pa.Array, expected: pa.Array, rtol: float, atol: np.ndarray
) -> np.ndarray:
    """Subtracts before rounding, so that a cent still counts in a total of any size."""
    wide = pa.decimal256(75, max(getattr(c.type, "scale", 0) for c in (actual, expected)))
    difference = _as_floats(pc.subtract(actual.cast(wide), expected.cast(wide)))
    return np.abs(difference) <= (atol + rtol * np.abs(_as_floats(expected))) * (1 + _ROUNDING)


def _as_floats(column: pa.Array) -> np.ndarray:
    """Null becomes NaN, which is not close to any number."""
    return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
