"""A set of row positions that stays small even if it holds most of a dataset."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from dataspot.records import record

_CHUNK_BITS = 20
_CHUNK_ROWS = 1 << _CHUNK_BITS
_MAX_LISTED = _CHUNK_ROWS // 32
"""Past so many rows of a chunk, a bitmap is smaller than a list of 32-bit offsets."""


@record(eq=False)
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
        for number in self._numbers_between(start, stop):
            first = number << _CHUNK_BITS
            low, high = max(start - first, 0), min(stop - first, _CHUNK_ROWS)
            found.append(_offsets(self._chunks[number], low, high) + first)
        return np.concatenate(found)

    def near(self, spans: Iterable[tuple[int, int]]) -> RowSet:
        """A smaller set that gives the same answers within these half-open spans of positions."""
        return RowSet({n: self._chunks[n] for span in spans for n in self._numbers_between(*span)})

    def _numbers_between(self, start: int, stop: int) -> list[int]:
        numbers = range(start >> _CHUNK_BITS, ((stop - 1) >> _CHUNK_BITS) + 1)
        if len(numbers) > len(self._chunks):
            return sorted(number for number in self._chunks if number in numbers)
        return [number for number in numbers if number in self._chunks]


def _is_bitmap(chunk: np.ndarray) -> bool:
    return chunk.dtype == np.uint8


def _offsets(chunk: np.ndarray, low: int = 0, high: int = _CHUNK_ROWS) -> np.ndarray:
    if _is_bitmap(chunk):
        bits = np.unpackbits(chunk[low // 8 : (high + 7) // 8]).view(bool)
        return np.flatnonzero(bits[low % 8 :][: high - low]) + low
    first, last = np.searchsorted(chunk, np.array([low, high], chunk.dtype))
    return chunk[first:last].astype(np.int64)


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
