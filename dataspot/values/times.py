"""Dates, times and durations as counts of nanoseconds."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
DAY = 86_400 * 10**9


def tick(type_: pa.DataType) -> int:
    """Nanoseconds in one step of a temporal type."""
    if pa.types.is_date(type_):
        return DAY if pa.types.is_date32(type_) else NANOSECONDS["ms"]
    return NANOSECONDS[type_.unit]


def ticks(column: pa.Array) -> pa.Array:
    """The stored integers of a temporal array."""
    return column.view(pa.int32() if column.type.bit_width == 32 else pa.int64()).cast(pa.int64())


def localize(column: pa.Array, zone: str) -> pa.Array:
    """Read dates or naive timestamps in a zone. A repeated hour is taken the first time."""
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("s"))
    return pc.assume_timezone(column, zone, ambiguous="earliest", nonexistent="latest")
