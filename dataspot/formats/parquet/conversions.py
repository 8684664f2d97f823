"""The leaves that pyarrow decodes as bare bytes: INT96, INTERVAL, and Polars' 128-bit integers."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from dataspot.formats.ipc import int128
from dataspot.formats.parquet import int96
from dataspot.storage.files import Unsupported
from dataspot.values import intervals
from dataspot.values.arrays import byte_rows, from_rows
from dataspot.values.leaves import leaf_fields, map_leaves


def converted_field(raw: pa.Field, declared: pa.Field) -> pa.Field:
    """`raw`, with the declared type for each leaf that `convert` makes from bytes."""
    declared_leaves = iter(leaf_fields(declared))

    def choose(leaf: pa.Field) -> pa.Field:
        wanted = next(declared_leaves)
        kind = wanted.type.value_type if pa.types.is_dictionary(wanted.type) else wanted.type
        is_made = pa.types.is_timestamp(kind) or kind in (intervals.INTERVAL, int128.DECIMAL)
        is_bytes = pa.types.is_fixed_size_binary(leaf.type)
        return wanted.with_name(leaf.name).with_type(kind) if is_bytes and is_made else leaf

    return map_leaves(raw, choose)


def convert(column: str, raw: pa.Array, leaf: pa.Field) -> pa.Array:
    if pa.types.is_timestamp(leaf.type):
        return from_rows(int96.ticks(raw, leaf.type.unit, column), leaf.type, raw)
    if leaf.type == intervals.INTERVAL:
        return _intervals(raw, column)
    return int128.to_decimals(raw, leaf)


def _intervals(raw: pa.Array, column: str) -> pa.Array:
    """Parquet stores months, days and milliseconds, each as an unsigned 32-bit integer."""
    counts = byte_rows(raw).view("<u4")
    valid = raw.is_valid().to_numpy(zero_copy_only=False)
    if (counts[valid, :2] >= 2**31).any():
        raise Unsupported(
            f"the interval column {column!r} holds more than 2 billion months or days",
            "Write it as a duration.",
        )
    parts = np.empty(len(raw), intervals.PARTS)
    parts["months"], parts["days"] = counts[:, 0], counts[:, 1]
    parts["nanoseconds"] = counts[:, 2].astype(np.int64) * 10**6
    return from_rows(parts, intervals.INTERVAL, raw)
