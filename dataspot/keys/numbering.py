"""Numbering the distinct keys of a batch. Quickest where there are few of them."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataspot.keys.codec import Keys

_CODES_PER_ROW = 8
"""Up to so many possible codes, a table with a slot for each beats hashing."""
_EARLY_ROWS_PER_CODE = 16
"""Evenly spread codes have mostly all occurred by then, which spares a pass over the rest."""


def number_keys(keys: Keys) -> tuple[np.ndarray, np.ndarray]:
    """Each row's number, from 0 without gaps, and for each number the first row that has it."""
    rows = len(keys[0])
    if not rows:
        return np.empty(0, np.int64), np.empty(0, np.int64)
    codes, size = _codes(keys[0])
    for part in keys[1:]:
        more, choices = _codes(part)
        codes, size = codes * choices + more, size * choices
        if size > _CODES_PER_ROW * rows:
            codes, size = _codes(pa.array(codes))
    firsts = np.full(size, -1)
    for some in (codes[: _EARLY_ROWS_PER_CODE * size], codes):
        firsts[some[::-1]] = np.arange(len(some))[::-1]  # Going backwards, the first writes last.
        if (used := firsts >= 0).all():
            return codes, firsts
        if len(some) == rows:
            break
    return (np.cumsum(used) - 1)[codes], firsts[used]


def _codes(part: pa.Array) -> tuple[np.ndarray, int]:
    """Integers in range(size) that are equal where the values are, and that size."""
    if part.type == pa.int64() and not part.null_count:
        values = part.to_numpy()
        low, high = int(values.min()), int(values.max())
        if high - low < _CODES_PER_ROW * len(values):
            return values - low if low else values, high - low + 1
    encoded = pc.dictionary_encode(part, null_encoding="encode")
    return encoded.indices.to_numpy().astype(np.int64), len(encoded.dictionary)
