"""Decoded rows that remember where they came from.

A *position* packs a file's number in its dataset and a row's number in that file into one int64,
so positions order as rows do.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from dataspot.records import record
from dataspot.values.arrays import blank_table

ROW_BITS = 40
POSITION = "\0position"
FILE_COLUMN = "_file"


def position_of(file_number: int, row: int) -> int:
    return (file_number << ROW_BITS) + row


def file_and_row(position: int) -> tuple[int, int]:
    return divmod(position, 1 << ROW_BITS)


class Runs:
    """The positions of ascending runs of rows. It is indexed from 0 and searched like an array."""

    def __init__(self, firsts: Sequence[int], lengths: Sequence[int]) -> None:
        self._firsts = np.array(firsts, np.int64)
        self._offsets = np.array(list(accumulate(lengths, initial=0)), np.int64)

    def __len__(self) -> int:
        return int(self._offsets[-1])

    def __getitem__(self, rows: Any) -> Any:
        runs = self._offsets.searchsorted(rows, "right") - 1
        return self._firsts[runs] + (rows - self._offsets[runs])

    def searchsorted(self, positions: np.ndarray) -> np.ndarray:
        runs = self._firsts[1:].searchsorted(positions, "right")
        within = np.maximum(positions - self._firsts[runs], 0)
        return np.minimum(self._offsets[runs] + within, self._offsets[runs + 1])

    def as_array(self) -> np.ndarray:
        shifts = np.repeat(self._firsts - self._offsets[:-1], np.diff(self._offsets))
        return shifts + np.arange(len(self))


@record
class Rows:
    table: pa.Table
    where: np.ndarray | range | Runs
    """The rows' positions. A range or runs spare each batch an array."""

    def __len__(self) -> int:
        return len(self.where)

    @property
    def positions(self) -> np.ndarray:
        where = self.where
        if isinstance(where, Runs):
            return where.as_array()
        return np.arange(where.start, where.stop) if isinstance(where, range) else where

    def at(self, rows: np.ndarray) -> np.ndarray:
        return rows + self.where.start if isinstance(self.where, range) else self.where[rows]

    def index_of(self, positions: np.ndarray) -> np.ndarray:
        """The inverse of `at`, for rows in order."""
        if isinstance(self.where, range):
            return positions - self.where.start
        return self.where.searchsorted(positions)

    def take(self, rows: np.ndarray) -> Rows:
        table = self.table.take(rows) if self.table.num_columns else blank_table(len(rows))
        return Rows(table, self.at(rows))

    def slice(self, start: int, stop: int) -> Rows:
        return Rows(self.table.slice(start, stop - start), self.at(np.arange(start, stop)))

    def filter(self, mask: np.ndarray | None) -> Rows:
        return self if mask is None or mask.all() else self.take(np.flatnonzero(mask))

    def select(self, columns: Iterable[str]) -> Rows:
        names = list(dict.fromkeys(columns))
        return (
            self if names == self.table.schema.names else Rows(self.table.select(names), self.where)
        )

    def in_order(self) -> Rows:
        """Sorted by position, with each row once."""
        positions = self.positions
        if (positions[1:] > positions[:-1]).all():
            return self
        return self.take(np.unique(positions, return_index=True)[1])

    def packed(self) -> pa.Table:
        return self.table.append_column(POSITION, pa.array(self.positions))

    @classmethod
    def unpack(cls, table: pa.Table) -> Rows:
        return cls(table.drop_columns([POSITION]), table[POSITION].to_numpy())

    @classmethod
    def empty(cls, schema: pa.Schema, columns: Iterable[str]) -> Rows:
        return cls(schema.empty_table(), np.empty(0, np.int64)).select(columns)

    @classmethod
    def concat(cls, pieces: Sequence[Rows]) -> Rows:
        if len(pieces) == 1:
            return pieces[0]
        positions = _one_range([piece.where for piece in pieces]) or np.concatenate(
            [piece.positions for piece in pieces]
        )
        table = pa.concat_tables([piece.table for piece in pieces]).combine_chunks()
        return cls(table if table.num_columns else blank_table(len(positions)), positions)


def _one_range(places: Sequence[np.ndarray | range | Runs]) -> range | None:
    ranges = [place for place in places if isinstance(place, range)]
    if len(ranges) < len(places) or any(a.stop != b.start for a, b in pairwise(ranges)):
        return None
    return range(ranges[0].start, ranges[-1].stop)
