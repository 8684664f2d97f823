"""INT96 timestamps, which span more than any one Arrow unit can hold.

pyarrow wraps around past the year 2262 or drops digits, silently. So the 12 bytes are decoded
as they are and converted here, where a value that does not fit is an error.
"""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from dataspot.storage.files import Unsupported
from dataspot.values.families import simplified
from dataspot.values.leaves import leaf_fields

_PARTS = np.dtype([("nanoseconds", "<i8"), ("day", "<i4")])
_JULIAN_EPOCH = 2_440_588
_DAY_NANOSECONDS = 86_400 * 10**9


def has_nanoseconds(field: pa.Field) -> bool:
    types = (simplified(leaf.type) for leaf in leaf_fields(field))
    return any(pa.types.is_timestamp(type_) and type_.unit == "ns" for type_ in types)


def needs_nanoseconds(array: pa.Array) -> bool:
    return bool((_parts(array)[1] % 1000).any())


def _parts(array: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Julian days and nanoseconds within them; the epoch for a null."""
    if array.null_count == len(array):
        return np.full(len(array), _JULIAN_EPOCH), np.zeros(len(array), np.int64)
    parts = np.frombuffer(array.buffers()[1], _PARTS, len(array), array.offset * 12)
    days, nanoseconds = parts["day"].astype(np.int64), parts["nanoseconds"].copy()
    if array.null_count:
        nulls = array.is_null().to_numpy(zero_copy_only=False)
        days[nulls], nanoseconds[nulls] = _JULIAN_EPOCH, 0
    carried, nanoseconds = np.divmod(nanoseconds, _DAY_NANOSECONDS)
    return days + carried, nanoseconds


def ticks(array: pa.Array, unit: str, column: str) -> np.ndarray:
    days, nanoseconds = _parts(array)
    if unit == "ns":
        counts = (days - _JULIAN_EPOCH) * _DAY_NANOSECONDS + nanoseconds
        fits = counts // _DAY_NANOSECONDS == days - _JULIAN_EPOCH
        trouble = "a date outside 1677 to 2262, among timestamps in nanoseconds"
    else:
        day = _DAY_NANOSECONDS // 1000
        julian = days * day + nanoseconds // 1000
        fits = (julian // day == days) & (nanoseconds % 1000 == 0)
        # Spark's latest dates wrap around when it adds the epoch, and wrap back here.
        counts = julian - _JULIAN_EPOCH * day
        trouble = "nanoseconds or an impossible date, among timestamps in microseconds"
    if not fits.all():
        raise Unsupported(
            f"the INT96 column {column!r} holds {trouble}",
            "Write it as a 64-bit timestamp, in the unit that it needs.",
        )
    return counts
