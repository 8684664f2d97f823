"""A set of row positions that stays small even if it holds most of a dataset."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

_CHUNK_BITS = 20
_CHUNK_ROWS = 1 << _CHUNK_BITS
_MAX_LISTED = _CHUNK_ROWS // 32
"""Past so many rows of a chunk, a bitmap is smaller than a list of 32-bit offsets."""


@dataclass(frozen=True, eq=False)
class RowSet:
    """Takes 4 bytes for each row that it holds, and at most 128 KiB for 2^20 rows of a file."""

    _chunks: dict[int, np.ndarray]
    """By `position >> _CHUNK_BITS`: ascending offsets (uint32), or a bitmap (uint8)."""

    @classmethod
    def of(cls, positions: np.ndarray) -> RowSet:
        positions = np.sort(positions)
        starts = np.flatnonzero(np.diff(positions >> _CHUNK_BITS)) + 1
        runs = np.split(positions, starts) if len(positions) else []
        return cls({int(run[0]) >> _CHUNK_BITS: _packed(run % _CHUNK_ROWS) for run in runs})

    @classmethod
    def union(cls, sets: Iterable[RowSet]) -> RowSet:
        by_number = defaultdict(list)
        for row_set in sets:
            for number, chunk in row_set._chunks.items():
                by_number[number].append(chunk)
        return cls({number: _united(chunks) for number, chunks in by_number.items()})

    def __len__(self) -> int:
        return sum(
            int(np.bitwise_count(chunk).sum()) if _is_bitmap(chunk) else len(chunk)
            for chunk in self._chunks.values()
        )

    def between(self, start: int, stop: int) -> np.ndarray:
        """The positions from `start` up to but not including `stop`, ascending.

        Ask for a row group or a file at a time, since the answer takes 8 bytes a row.
        """
        found = [np.empty(0, np.int64)]
        for number in range(start >> _CHUNK_BITS, ((stop - 1) >> _CHUNK_BITS) + 1):
            if number in self._chunks:
                positions = _offsets(self._chunks[number]) + (number << _CHUNK_BITS)
                found.append(positions[(positions >= start) & (positions < stop)])
        return np.concatenate(found)


def _is_bitmap(chunk: np.ndarray) -> bool:
    return chunk.dtype == np.uint8


def _offsets(chunk: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.unpackbits(chunk)) if _is_bitmap(chunk) else chunk.astype(np.int64)


def _packed(offsets: np.ndarray) -> np.ndarray:
    if len(offsets) <= _MAX_LISTED:
        return np.unique(offsets).astype(np.uint32)
    held = np.zeros(_CHUNK_ROWS, bool)
    held[offsets] = True
    return np.packbits(held)


def _united(chunks: list[np.ndarray]) -> np.ndarray:
    if len(chunks) == 1:
        return chunks[0]
    return _packed(np.concatenate([_offsets(chunk) for chunk in chunks]))
