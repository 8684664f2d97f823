"""Tables in memory, read as files are."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import field
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from dataspot.errors import DataError
from dataspot.formats.base import Claims, FileReader, Format, Layout, Span
from dataspot.records import record
from dataspot.storage.files import Meter
from dataspot.values.arrays import blank_table

_UNIT_ROWS = 1 << 20
_BLOCK_ROWS = 1 << 10


@record(slots=True)
class Held:
    """Stands for a table on a cluster or on disk. The scheduler hands it to tasks."""

    key: str


@record(slots=True)
class FrameFragment:
    """A frame, or one partition of a Dask frame."""

    name: str
    content: pa.Table | Held = field(repr=False, compare=False)
    size: ClassVar[int] = 0
    version: ClassVar[str] = ""
    partition: ClassVar[Mapping[str, Any]] = {}
    written: ClassVar[Mapping[str, str | None]] = {}
    remote: ClassVar[bool] = False

    @property
    def held_key(self) -> str | None:
        return self.content.key if isinstance(self.content, Held) else None

    def open(self, meter: Meter, held: Mapping[str, pa.Table]) -> MemorySource:
        key = self.held_key
        return MemorySource(self.content if key is None else held[key], meter)


@record
class MemorySource:
    table: pa.Table
    meter: Meter

    def close(self) -> None:
        """Arrow tables are immutable, so there is no change to look for."""


@record
class FrameFormat(Format):
    name = "frame"

    def inspect(self, source: Any, columns: Collection[str] | None) -> Layout:
        table = source.table
        starts = range(0, max(1, table.num_rows), _UNIT_ROWS)
        claims, sizes = {}, dict[str, Sequence[int]]()
        for name, column in zip(table.column_names, table.columns, strict=True):
            if columns is None or name in columns:
                claims[name] = _null_counts(column, starts)
                sizes[name] = [column.slice(start, _UNIT_ROWS).nbytes for start in starts]
        rows = [min(_UNIT_ROWS, table.num_rows - start) for start in starts]
        return Layout(table.schema.remove_metadata(), rows, claims, sizes)

    def open(self, source: Any, layout: Layout, schema: pa.Schema) -> FileReader:
        if source.table.num_rows != sum(layout.unit_rows):
            raise DataError(
                "a partition was lost with its worker, and came out differently the second time",
                hint="Write the frame to files, and validate those.",
            )
        return _FrameReader(source, layout)


def _null_counts(column: pa.ChunkedArray, starts: range) -> Claims:
    """Arrow already has the null counts, so they cost nothing and show where to look."""
    nulls = [column.slice(start, starts.step).null_count for start in starts]
    return Claims([None] * len(nulls), [None] * len(nulls), nulls)


class _FrameReader(FileReader):
    def __init__(self, source: MemorySource, layout: Layout) -> None:
        self._source, self._layout = source, layout

    def stream(self, unit: int, columns: Sequence[str]) -> Iterator[pa.Table]:
        rows = self._layout.unit_rows[unit]
        for column in columns:
            self._count(unit, column, rows)
        yield self._unit(unit).select(list(columns)) if columns else blank_table(rows)

    def block_starts(self, unit: int, column: str) -> np.ndarray:
        rows = self._layout.unit_rows[unit]
        return np.append(np.arange(0, rows, _BLOCK_ROWS), rows)

    def block_claims(self, unit: int, column: str) -> Claims:
        values = self._unit(unit)[column]
        return _null_counts(values, range(0, len(values), _BLOCK_ROWS))

    def read(self, unit: int, column: str, spans: Sequence[Span]) -> pa.ChunkedArray:
        values = self._unit(unit)[column]
        self._count(unit, column, int(sum(stop - start for start, stop in spans)))
        chunks = [chunk for start, stop in spans for chunk in values[start:stop].chunks]
        return pa.chunked_array(chunks, values.type)

    def _unit(self, unit: int) -> pa.Table:
        return self._source.table.slice(unit * _UNIT_ROWS, _UNIT_ROWS)

    def _count(self, unit: int, column: str, rows: int) -> None:
        share = rows / max(1, self._layout.unit_rows[unit])
        self._source.meter.charge(int(self._layout.stored_bytes[column][unit] * share), 0)
        self._source.meter.count_decoded(rows)
