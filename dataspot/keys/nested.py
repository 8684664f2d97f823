"""Lists and structs as keys: one string of bytes that is equal exactly when the values are.

Each value inside is written as a *cell*, which also shows where it ends. So two different runs of
cells never give the same bytes. The bytes do not order as the values do.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataspot.values.arrays import as_mask
from dataspot.values.fields import elements, extract

Encoder = Callable[[pa.Array], list[pa.Array]]

_BYTES = pa.large_binary()
_NOTHING = pa.scalar(b"", _BYTES)
_NUMBER_CELL = np.dtype([("is_null", "u1"), ("number", "<i8")])


def encode_list(element: Encoder, column: pa.Array) -> list[pa.Array]:
    offsets, values = elements(column)
    cells = _joined_cells(element(values), len(values))
    # A row's cells lie side by side already, so it takes only new offsets to join them.
    ends = np.append(0, np.cumsum(pc.binary_length(cells).to_numpy()))
    joined = _binary(ends[offsets], cells.buffers()[2])
    return [_null_like(column, joined)]


def encode_struct(fields: Mapping[str, Encoder], column: pa.Array) -> list[pa.Array]:
    parts = [part for name, encode in fields.items() for part in encode(extract(column, [name]))]
    return [_null_like(column, _joined_cells(parts, len(column)))]


def _joined_cells(parts: list[pa.Array], rows: int) -> pa.Array:
    """A new array without nulls, whose first value starts its buffer."""
    pieces = []
    for part in parts:
        if pa.types.is_integer(part.type):
            pieces.append(_number_cells(part))
        else:
            pieces += [_number_cells(pc.binary_length(part)), part.fill_null(_NOTHING)]
    return pc.binary_join_element_wise(*pieces or [pa.repeat(_NOTHING, rows)], _NOTHING)


def _number_cells(numbers: pa.Array) -> pa.Array:
    cells = np.empty(len(numbers), _NUMBER_CELL)
    cells["is_null"] = as_mask(numbers.is_null())
    cells["number"] = numbers.fill_null(0).to_numpy()
    offsets = np.arange(len(numbers) + 1) * _NUMBER_CELL.itemsize
    return _binary(offsets, pa.py_buffer(cells.view(np.uint8)))


def _binary(offsets: np.ndarray, data: pa.Buffer | None) -> pa.Array:
    buffers = [None, pa.py_buffer(offsets.astype(np.int64)), data or pa.py_buffer(b"")]
    return pa.Array.from_buffers(_BYTES, len(offsets) - 1, buffers)


def _null_like(column: pa.Array, keys: pa.Array) -> pa.Array:
    if not column.null_count:
        return keys
    return pc.if_else(column.is_valid(), keys, pa.scalar(None, _BYTES))
