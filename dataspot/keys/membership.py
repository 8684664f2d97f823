"""Sets of keys. Dense integers, the commonest keys, take a byte each and no hashing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import pyarrow as pa

from dataspot.keys.codec import Keys
from dataspot.keys.index import KeyIndex
from dataspot.records import record
from dataspot.values.arrays import as_mask

_SMALL_SPAN = 1 << 16
_SPARSEST = 32


class KeySet(Protocol):
    def contains(self, keys: Keys) -> np.ndarray: ...


@record
class Dense:
    low: int
    span: int
    present: np.ndarray | None
    """For each integer from `low` on, and then False. None if the whole span is present."""

    def contains(self, keys: Keys) -> np.ndarray:
        (part,) = keys
        values = (part.fill_null(0) if part.null_count else part).to_numpy()
        if self.present is None:
            found = values >= self.low
            found &= values <= self.low + self.span - 1
        else:
            offsets = (values - self.low).view(np.uint64)  # Keys below `low` wrap around to large.
            found = self.present[np.minimum(offsets, self.span, out=offsets).view(np.int64)]
        return found & as_mask(part.is_valid()) if part.null_count else found

    @property
    def mask(self) -> np.ndarray:
        return np.ones(self.span, bool) if self.present is None else self.present[:-1]

    @property
    def size(self) -> int:
        return self.span if self.present is None else int(np.count_nonzero(self.present))


def compacted(keys: Keys) -> Dense | Keys:
    part = keys[0]
    if len(keys) > 1 or not len(part) or part.null_count or part.type != pa.int64():
        return keys
    values = part.to_numpy()
    low = int(values.min())
    span = int(values.max()) - low + 1
    if not is_dense(span, len(values)):
        return keys
    if span == len(values) and (values[1:] > values[:-1]).all():
        return Dense(low, span, None)
    present = np.zeros(span + 1, bool)
    present[values - low] = True
    return Dense(low, span, present)


def key_set(keys: Keys) -> KeySet:
    return union([compacted(keys)])


def union(pieces: Sequence[Dense | Keys]) -> KeySet:
    """Of at least one piece."""
    dense = [piece for piece in pieces if isinstance(piece, Dense)]
    if len(dense) == len(pieces):
        low = min(piece.low for piece in dense)
        span = max(piece.low + piece.span for piece in dense) - low
        if is_dense(span, sum(piece.size for piece in dense)):
            present = np.zeros(span + 1, bool)
            for piece in dense:
                present[piece.low - low : piece.low - low + piece.span] |= piece.mask
            return Dense(low, span, None if present[:-1].all() else present)
    keys = [
        [pa.array(np.flatnonzero(piece.mask) + piece.low)] if isinstance(piece, Dense) else piece
        for piece in pieces
    ]
    united = keys[0] if len(keys) == 1 else list(map(pa.concat_arrays, zip(*keys, strict=True)))
    # Batches of shuffled keys are sparse although their union is not.
    if len(keys) > 1 and isinstance(whole := compacted(united), Dense):
        return whole
    return KeyIndex(united).prepared()


def is_dense(span: int, count: int) -> bool:
    return span <= max(_SMALL_SPAN, _SPARSEST * count)
