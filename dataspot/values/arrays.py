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
