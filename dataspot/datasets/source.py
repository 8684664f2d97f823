"""A listed dataset: its fragments and their partition values, before any is opened."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from dataspot.datasets.fragments import Fragment
from dataspot.datasets.rows import FILE_COLUMN
from dataspot.errors import DataError
from dataspot.formats.base import Format
from dataspot.values.arrays import as_mask

if TYPE_CHECKING:
    from dataspot.formats.databases.table import Table
    from dataspot.sql import Expression


@dataclass(eq=False)
class Source:
    name: str
    files: Sequence[Fragment]
    """In row order: files, or the partitions of a frame."""
    format: Format
    partitions: pa.Schema = field(default_factory=lambda: pa.schema([]))
    timezone: str | None = None
    missing_columns: str = "error"
    where: Expression | None = None
    snapshot: str | None = None
    """The version of a Delta or Iceberg table."""
    relist: Callable[[], Sequence[Fragment]] | None = None
    """Lists the files again when the run ends, where reading cannot notice that one changed."""
    local_path: str | None = None
    """One of its files on the driver's disk, which the workers of a cluster must see too."""
    root: str | None = None
    """The folder that the names of its files start from. None if its rows are not in files."""
    table: Table | None = None
    """Its only fragment, if it is a table in a database."""

    def select(self, where: Expression | None) -> tuple[list[int], tuple[Expression, ...]]:
        """The numbers of the files that `where` leaves, and the terms that rows must still meet."""
        kept, residual = np.ones(len(self.files), bool), []
        for term in (t for clause in (self.where, where) if clause for t in clause.conjuncts()):
            if not set(term.columns) <= set(self._constants.column_names):
                residual.append(term)
                continue
            # A file outside the folders cannot be pruned by them; opening it tells what is wrong.
            unplaced = np.zeros(len(self.files), bool)
            for name in set(term.columns) - {FILE_COLUMN}:
                unplaced |= self._lacking[name]
            placed = kept & ~unplaced  # Earlier terms guard later ones.
            constants = self._constants.filter(placed)
            kept[placed] = as_mask(term.test(constants, timezone=self.timezone))
            if unplaced.any():
                residual.append(term)
        return np.flatnonzero(kept).tolist(), tuple(residual)

    def constants(self, numbers: Sequence[int], columns: Sequence[str]) -> pa.Table:
        """A row of partition values for each of these files."""
        for name in columns:
            if name not in self._constants.column_names:
                known = ", ".join(self._constants.column_names)
                raise DataError(
                    f"{name!r} is no partition column of dataset {self.name!r}",
                    hint=f"Partition columns come from folders named like day=2026-03-01: {known}.",
                )
        return self._constants.select(list(columns)).take(np.array(numbers, np.int64))

    @cached_property
    def write_order(self) -> tuple[int, ...]:
        """For each file, the rank of its modification time. Empty if unknown, or in row order."""
        times = [int(file.version) for file in self.files if file.version.isdecimal()]
        if len(times) < len(self.files) or times == sorted(times):
            return ()
        return tuple(np.unique(times, return_inverse=True)[1].tolist())

    @cached_property
    def _lacking(self) -> dict[str, np.ndarray]:
        """By partition column, a mask of the files that have no value for it."""
        return {
            name: np.array([name not in file.partition for file in self.files], bool)
            for name in self.partitions.names
        }

    @cached_property
    def _constants(self) -> pa.Table:
        columns = [
            pa.array([file.partition.get(column.name) for file in self.files], column.type)
            for column in self.partitions
        ]
        names = pa.array([file.name for file in self.files], pa.string())
        schema = self.partitions.append(pa.field(FILE_COLUMN, pa.string()))
        return pa.Table.from_arrays([*columns, names], schema=schema)
