"""A table's Parquet file: with the table's columns and types, and without its deleted rows."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from dataspot.errors import DataError
from dataspot.formats.base import Claims, FileReader, Format, Layout, Span
from dataspot.formats.parquet import ParquetFormat
from dataspot.formats.tables.columns import Matching, has_ids
from dataspot.storage.files import ByteSource, File
from dataspot.values.unifying import claims_carry_over, simplified

_NO_ROWS = np.empty(0, np.int64)


@dataclass(frozen=True, slots=True)
class TableFile(File):
    deleted: np.ndarray | None = field(default=None, repr=False, compare=False)
    """The ascending, distinct numbers of the rows that the table has deleted."""


@dataclass(frozen=True, slots=True)
class _Stored:
    layout: Layout
    names: dict[str, str]
    """The file's name for each inspected column of the table that it has."""


@dataclass(frozen=True)
class TableFormat(Format):
    table: pa.Schema
    matching: Matching
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """The values of columns in the files that were written before them; otherwise null."""

    def inspect(self, source: ByteSource, columns: Collection[str] | None) -> Layout:
        wanted = [field for field in self.table if columns is None or field.name in columns]
        guessed = {name for field in wanted for name in self.matching.usual_names(field)}
        stored = ParquetFormat().inspect(source, guessed)
        if self.matching.by_id and not self.matching.aliases and not has_ids(stored.schema):
            hint = "Give the table a name mapping, or rewrite the file through it."
            raise DataError("the file has no field ids to tell its columns", source.file.name, hint)
        names = self.matching.stored_names(wanted, stored.schema)
        if not set(names.values()) <= guessed:  # It was written before a column was renamed.
            stored = ParquetFormat().inspect(source, set(names.values()))
        deleted = _deleted_by_unit(source.file, stored)
        rows = [count - len(gone) for count, gone in zip(stored.unit_rows, deleted, strict=True)]
        layout = Layout(self._shown, rows, detail=_Stored(stored, names))
        for column in wanted:
            if (name := names.get(column.name)) is None:
                layout.stored_bytes[column.name] = [0] * len(rows)
                continue
            if name not in stored.stored_bytes:
                raise DataError(f"two columns are named {name!r}", source.file.name)
            layout.stored_bytes[column.name] = stored.stored_bytes[name]
            layout.unpacked_bytes[column.name] = stored.unpacked_bytes[name]
            if name in stored.claims and self._claims_apply(stored, name, column.name):
                layout.claims[column.name] = _surviving(stored.claims[name], stored.unit_rows, rows)
        return layout

    def open(self, source: ByteSource, layout: Layout, schema: pa.Schema) -> FileReader:
        return _TableReader(self, source, layout)

    def _claims_apply(self, stored: Layout, name: str, column: str) -> bool:
        return claims_carry_over(stored.schema.field(name).type, self._shown.field(column).type)

    @cached_property
    def _shown(self) -> pa.Schema:
        """Nullable throughout: a table's NOT NULL is a claim that not every writer keeps."""
        return pa.schema((field.name, plain_type(field.type)) for field in self.table)


class DeltaFormat(TableFormat):
    name: ClassVar[str] = "delta"


class IcebergFormat(TableFormat):
    name: ClassVar[str] = "iceberg"


def plain_type(type_: pa.DataType) -> pa.DataType:
    """As Parquet files mostly store it, so that reading takes no cast."""
    type_ = simplified(type_)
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
    """Bounds outlast a deletion, but a count of nulls does not."""
    counts = zip(claims.nulls, stored, live, strict=True)
    nulls = [count if before == after or not count else None for count, before, after in counts]
    return Claims(claims.lows, claims.highs, nulls)


class _TableReader(FileReader):
    """Rows are numbered among those that are not deleted."""

    def __init__(self, format: TableFormat, source: ByteSource, layout: Layout) -> None:
        self._format, self._layout, self._file = format, layout, source.file.name
        self._stored, self._names = layout.detail.layout, layout.detail.names
        self._reader = ParquetFormat().open(source, self._stored, self._stored.schema)
        self._deleted = _deleted_by_unit(source.file, self._stored)

    def stream(self, unit: int, columns: Sequence[str]) -> Iterator[pa.Table]:
        present, deleted, first = [c for c in columns if c in self._names], self._deleted[unit], 0
        for batch in self._reader.stream(unit, [self._names[column] for column in present]):
            low, high = np.searchsorted(deleted, [first, first + batch.num_rows])
            rows, found = (
                batch.num_rows - (high - low),
                dict(zip(present, batch.columns, strict=True)),
            )
            if low < high:
                kept = np.delete(np.arange(batch.num_rows), deleted[low:high] - first)
                found = {column: values.take(kept) for column, values in found.items()}
            first += batch.num_rows
            if rows:
                arrays = [self._as_in_table(column, found.get(column), rows) for column in columns]
                # The blank column keeps the row count when no other is asked for.
                yield pa.table([*arrays, pa.nulls(rows)], [*columns, ""]).remove_column(len(arrays))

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

    def _as_in_table(self, column: str, values: Any, rows: int) -> pa.ChunkedArray:
        field = self._layout.schema.field(column)
        if values is None:
            default = pa.scalar(self._format.defaults.get(column), field.type)
            return pa.chunked_array([pa.repeat(default, rows)])
        return self._format.matching.converted(values, field, self._file)
