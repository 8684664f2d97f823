"""INT96 timestamps, which span more than any one Arrow unit can hold.

pyarrow wraps around past the year 2262 or drops digits, silently. So the 12 bytes are decoded
as they are and converted here, where a value that does not fit is an error.
"""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from dataspot.storage.files import Unsupported

_RAW = pa.binary(12)
_PARTS = np.dtype([("nanoseconds", "<i8"), ("day", "<i4")])
_JULIAN_EPOCH = 2_440_588
_DAY_NANOSECONDS = 86_400 * 10**9


def has_nanoseconds(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        return has_nanoseconds(kind.value_type)
    if pa.types.is_timestamp(kind):
        return bool(kind.unit == "ns")
    return any(has_nanoseconds(kind.field(i).type) for i in range(kind.num_fields))


def timestamp_type(raw: pa.DataType, stated: pa.DataType, unit: str) -> pa.DataType:
    """`raw`, with timestamps wherever pyarrow's own reading, `stated`, has them for INT96."""
    stated = getattr(stated, "storage_type", stated)
    if raw == _RAW and pa.types.is_timestamp(stated):
        return pa.timestamp(unit, stated.tz)
    if raw.num_fields != stated.num_fields:
        return raw
    fields = [
        raw.field(i).with_type(timestamp_type(raw.field(i).type, stated.field(i).type, unit))
        for i in range(raw.num_fields)
    ]
    if pa.types.is_struct(raw):
        return pa.struct(fields)
    if pa.types.is_map(raw):
        return pa.map_(*fields[0].type)
    return pa.list_(fields[0]) if pa.types.is_list(raw) else raw


def convert(array: pa.Array, kind: pa.DataType, column: str) -> pa.Array:
    """Turn the raw values anywhere in `array` into the timestamps that `kind` has there."""
    if array.type == kind:
        return array
    if array.offset:
        array = pa.concat_arrays([array])
    if pa.types.is_timestamp(kind):
        buffers = [array.buffers()[0], pa.py_buffer(_ticks(array, kind.unit, column))]
        return pa.Array.from_buffers(kind, len(array), buffers)
    if pa.types.is_struct(kind):
        children = [convert(array.field(i), field.type, column) for i, field in enumerate(kind)]
    else:
        children = [convert(array.values, kind.field(0).type, column)]
    own_buffers = array.buffers()[: kind.num_buffers]
    return pa.Array.from_buffers(kind, len(array), own_buffers, children=children)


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


def _ticks(array: pa.Array, unit: str, column: str) -> np.ndarray:
    days, nanoseconds = _parts(array)
    if unit == "ns":
        ticks = (days - _JULIAN_EPOCH) * _DAY_NANOSECONDS + nanoseconds
        fits = ticks // _DAY_NANOSECONDS == days - _JULIAN_EPOCH
        trouble = "a date outside 1677 to 2262, among timestamps in nanoseconds"
    else:
        day = _DAY_NANOSECONDS // 1000
        julian = days * day + nanoseconds // 1000
        fits = (julian // day == days) & (nanoseconds % 1000 == 0)
        # Spark's latest dates wrap around when it adds the epoch, and wrap back here.
        ticks = julian - _JULIAN_EPOCH * day
        trouble = "nanoseconds or an impossible date, among timestamps in microseconds"
    if not fits.all():
        raise Unsupported(
            f"the INT96 column {column!r} holds {trouble}",
            "Write it as a 64-bit timestamp, in the unit that it needs.",
        )
    return ticks
