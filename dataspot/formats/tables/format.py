"""A table's Parquet file: with the table's columns and types, and without its deleted rows."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import field
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from dataspot.errors import DataError
from dataspot.formats.base import Claims, FileReader, Format, Layout, Span
from dataspot.formats.tables.columns import Matching
from dataspot.formats.tables.projection import Projection, StoredFile
from dataspot.records import record
from dataspot.storage.files import ByteSource, File
from dataspot.values.arrays import blank_table
from dataspot.values.fields import extract
from dataspot.values.unifying import claims_carry_over

_NO_ROWS = np.empty(0, np.int64)


@record(slots=True)
class TableFile(File):
    deleted: np.ndarray | None = field(default=None, repr=False, compare=False)
    """The ascending, distinct numbers of the rows that the table has deleted."""
    constants: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)
    """The values of columns that this file was partitioned by, and so need not store."""

    def stamp(self) -> str | None:
        """A table never rewrites a file, but it changes what the file's rows are."""
        if (of_file := File.stamp(self)) is None:
            return None
        values = sorted((name, str(v)) for name, v in {**self.constants, **self.partition}.items())
        deleted = b"" if self.deleted is None else self.deleted.tobytes()
        return hashlib.sha256(repr([of_file, values]).encode() + deleted).hexdigest()[:24]


@record
class TableFormat(Format):
    reads_fields: ClassVar[bool] = True

    table: pa.Schema
    matching: Matching
    _projections: dict[frozenset[str], Projection] = field(default_factory=dict, compare=False)

    def inspect(self, source: ByteSource, columns: Collection[str] | None) -> Layout:
        projection = self._projection(frozenset(self.table.names if columns is None else columns))
        stored = projection.inspect(source)
        deleted, before = _deleted_by_unit(source.file, stored.layout), stored.layout.unit_rows
        rows = [count - len(gone) for count, gone in zip(before, deleted, strict=True)]
        batch_rows = stored.layout.batch_rows
        if any(len(gone) and n > batch_rows for n, gone in zip(before, deleted, strict=True)):
            batch_rows = 0  # Batches are cut before deletion, so even a few rows may span several.
        layout = Layout(projection.schema, rows, detail=stored, batch_rows=batch_rows)
        for name, column in stored.origins.items():
            if column.stored is None:
                layout.stored_bytes[name] = [0] * len(rows)
                continue
            own = column.stored.name
            if own not in stored.layout.stored_bytes:
                raise DataError(f"two columns are named {own!r}", source.file.name)
            layout.stored_bytes[name] = stored.layout.stored_bytes[own]
            layout.unpacked_bytes[name] = stored.layout.unpacked_bytes[own]
            claims = None if column.steps else stored.layout.claims.get(own)
            if claims and claims_carry_over(column.stored.type, column.wanted.type):
                layout.claims[name] = _surviving(claims, before, rows)
        return layout

    def open(self, source: ByteSource, layout: Layout, schema: pa.Schema) -> FileReader:
        return _TableReader(self, source, layout)

    def declaration(self) -> str:
        return f"{self.table.serialize().hex().decode()} {self.matching}"

    def _projection(self, names: frozenset[str]) -> Projection:
        if names not in self._projections:
            # Nullable throughout: a table's NOT NULL is a claim that not every writer keeps.
            shown = (f.with_type(plain_type(f.type)).with_nullable(True) for f in self.table)
            self._projections[names] = Projection(pa.schema(shown), self.matching, names)
        return self._projections[names]


class DeltaFormat(TableFormat):
    name: ClassVar[str] = "delta"


class IcebergFormat(TableFormat):
    name: ClassVar[str] = "iceberg"


def plain_type(type_: pa.DataType) -> pa.DataType:
    """As Parquet files mostly store it, so that reading takes no cast."""
    if pa.types.is_large_string(type_):
        return pa.string()
    return pa.binary() if pa.types.is_large_binary(type_) else type_


def _deleted_by_unit(file: File, stored: Layout) -> list[np.ndarray]:
    assert isinstance(file, TableFile)
    if file.deleted is None or not len(file.deleted):
        return [_NO_ROWS] * len(stored.unit_rows)
    starts = np.cumsum([0, *stored.unit_rows])
    if file.deleted[0] < 0 or file.deleted[-1] >= starts[-1]:
        raise DataError("the table deletes rows that the file does not have", file.name)
    cuts = np.searchsorted(file.deleted, starts)
    return [file.deleted[a:b] - at for a, b, at in zip(cuts, cuts[1:], starts, strict=False)]


def _surviving(claims: Claims, stored: Sequence[int], live: Sequence[int]) -> Claims:
    """After a deletion, minima and maxima are still bounds, but null counts are wrong."""
    counts = zip(claims.nulls, stored, live, strict=True)
    nulls = [count if before == after or not count else None for count, before, after in counts]
    return Claims(claims.lows, claims.highs, nulls)


class _TableReader(FileReader):
    """Rows are numbered among those that are not deleted."""

    def __init__(self, format: TableFormat, source: ByteSource, layout: Layout) -> None:
        assert isinstance(source.file, TableFile)
        stored: StoredFile = layout.detail
        self._matching, self._layout, self._file = format.matching, layout, source.file
        self._origins = stored.origins
        self._names = {name: c.stored.name for name, c in stored.origins.items() if c.stored}
        self._reader = stored.format.open(source, stored.layout, stored.layout.schema)
        self._deleted = _deleted_by_unit(source.file, stored.layout)

    def stream(self, unit: int, columns: Sequence[str]) -> Iterator[pa.Table]:
        names = list(dict.fromkeys(self._names[c] for c in columns if c in self._names))
        deleted, first = self._deleted[unit], 0
        for batch in self._reader.stream(unit, names):
            low, high = np.searchsorted(deleted, [first, first + batch.num_rows])
            rows, found = (
                batch.num_rows - (high - low),
                dict(zip(names, batch.columns, strict=True)),
            )
            if low < high:
                kept = np.delete(np.arange(batch.num_rows), deleted[low:high] - first)
                found = {name: values.take(kept) for name, values in found.items()}
            first += batch.num_rows
            if rows:
                arrays = [
                    self._as_in_table(c, found.get(self._names.get(c)), rows) for c in columns
                ]
                yield pa.table(arrays, list(columns)) if columns else blank_table(rows)

    def block_starts(self, unit: int, column: str) -> np.ndarray:
        if column not in self._names:
            return np.unique([0, self._layout.unit_rows[unit]])
        return np.unique(self._starts(unit, column)[1])

    def requests_for_blocks(self, unit: int, column: str) -> int:
        name = self._names.get(column)
        return 1 if name is None else self._reader.requests_for_blocks(unit, name)

    def block_claims(self, unit: int, column: str) -> Claims:
        if column not in self._layout.claims:
            return super().block_claims(unit, column)
        stored, live = map(np.diff, self._starts(unit, column))
        claims = self._reader.block_claims(unit, self._names[column])
        claims, kept = _surviving(claims, stored.tolist(), live.tolist()), np.flatnonzero(live)
        lists = claims.lows, claims.highs, claims.nulls
        return Claims(*([entries[block] for block in kept.tolist()] for entries in lists))

    def read(self, unit: int, column: str, spans: Sequence[Span]) -> pa.ChunkedArray:
        rows, deleted = sum(stop - start for start, stop in spans), self._deleted[unit]
        if column not in self._names or not rows:
            return self._as_in_table(column, None, rows)
        if not len(deleted):
            return self._as_in_table(
                column, self._reader.read(unit, self._names[column], spans), rows
            )
        live = np.concatenate([np.arange(start, stop) for start, stop in spans])
        stored = live + np.searchsorted(deleted - np.arange(len(deleted)), live, "right")
        lasts = np.cumsum([stop - start for start, stop in spans if start < stop]) - 1
        starts, stops = stored[np.append(0, lasts[:-1] + 1)], stored[lasts] + 1
        wide = list(zip(starts.tolist(), stops.tolist(), strict=True))
        read = np.concatenate([np.arange(start, stop) for start, stop in wide])
        values = self._reader.read(unit, self._names[column], wide)
        return self._as_in_table(column, values.take(np.searchsorted(read, stored)), rows)

    def _starts(self, unit: int, column: str) -> tuple[np.ndarray, np.ndarray]:
        """Of the column's blocks: among the stored rows, and among the live ones."""
        stored = self._reader.block_starts(unit, self._names[column])
        return stored, stored - np.searchsorted(self._deleted[unit], stored)

    def _as_in_table(self, name: str, values: Any, rows: int) -> pa.ChunkedArray:
        """`values` is None if nothing was read."""
        column, constants = self._origins[name], self._file.constants
        if values is not None and column.stored is not None:
            stored = column.stored.type
            values = self._matching.converted(values, stored, column.wanted, self._file.name)
        elif name in constants:
            values = pa.array([constants[name]], column.wanted.type).take(np.zeros(rows, np.int64))
        else:
            values = self._matching.default(column.wanted, rows)
        values = extract(values, column.steps) if column.steps else values
        return values if isinstance(values, pa.ChunkedArray) else pa.chunked_array([values])
