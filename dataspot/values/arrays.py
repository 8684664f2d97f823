"""Arrow arrays in the shapes that NumPy code needs."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def as_mask(flags: pa.Array | pa.ChunkedArray, null: bool = False) -> np.ndarray:
    if flags.null_count:
        flags = pc.fill_null(flags, null)
    flags = whole(flags)
    if not len(flags):
        return np.zeros(0, bool)
    # Ten times as fast as `to_numpy`, which goes bit by bit.
    bits = np.frombuffer(flags.buffers()[1], np.uint8, offset=flags.offset // 8)
    skip = flags.offset % 8
    return np.unpackbits(bits, count=skip + len(flags), bitorder="little")[skip:].view(bool)


def blank_table(rows: int) -> pa.Table:
    """Rows without columns."""
    return pa.table({"": pa.nulls(rows)}).select([])


def byte_rows(array: pa.Array) -> np.ndarray:
    """A row of bytes for each value of a fixed-width array. Those of a null mean nothing."""
    width = array.type.byte_width
    if array.null_count == len(array):
        return np.zeros((len(array), width), np.uint8)
    data = np.frombuffer(array.buffers()[1], np.uint8, len(array) * width, array.offset * width)
    return data.reshape(-1, width)


def from_rows(rows: np.ndarray, type_: pa.DataType, nulls_of: pa.Array) -> pa.Array:
    """A fixed-width array over these values' bytes, null where `nulls_of` is."""
    validity = nulls_of.is_valid().buffers()[1] if nulls_of.null_count else None
    data = pa.py_buffer(np.ascontiguousarray(rows).reshape(-1).view(np.uint8))
    return pa.Array.from_buffers(type_, len(nulls_of), [validity, data])
