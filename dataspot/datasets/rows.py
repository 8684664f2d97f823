"""Decoded rows that remember where they came from.

A *position* packs a file's number in its dataset and a row's number in that file into one int64,
so positions order as rows do.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa

from dataspot.values.arrays import blank_table

ROW_BITS = 40
POSITION = "\0position"
FILE_COLUMN = "_file"


def position_of(file_number: int, row: int) -> int:
    return (file_number << ROW_BITS) + row


def file_and_row(position: int) -> tuple[int, int]:
    return divmod(position, 1 << ROW_BITS)


@dataclass(frozen=True)
class Rows:
    table: pa.Table
    where: np.ndarray | range
    """A range for consecutive rows, which spares a scan an array for each batch."""

    def __len__(self) -> int:
        return len(self.where)

    @property
    def positions(self) -> np.ndarray:
        where = self.where
        return np.arange(where.start, where.stop) if isinstance(where, range) else where

    def at(self, rows: np.ndarray) -> np.ndarray:
        return rows + self.where.start if isinstance(self.where, range) else self.where[rows]

    def index_of(self, positions: np.ndarray) -> np.ndarray:
        """The inverse of `at`, for rows in order."""
        if isinstance(self.where, range):
            return positions - self.where.start
        return np.searchsorted(self.where, positions)

    def take(self, rows: np.ndarray) -> Rows:
        table = self.table.take(rows) if self.table.num_columns else blank_table(len(rows))
        return Rows(table, self.at(rows))

    def filter(self, mask: np.ndarray | None) -> Rows:
        return self if mask is None or mask.all() else self.take(np.flatnonzero(mask))

    def select(self, columns: Iterable[str]) -> Rows:
        return Rows(self.table.select(list(dict.fromkeys(columns))), self.where)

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


def _one_range(places: Sequence[np.ndarray | range]) -> range | None:
    ranges = [place for place in places if isinstance(place, range)]
    if len(ranges) < len(places) or any(a.stop != b.start for a, b in pairwise(ranges)):
        return None
    return range(ranges[0].start, ranges[-1].stop)
