"""Arrow IPC files (Feather version 2) and streams. A record batch is a unit and its one block."""

from __future__ import annotations

import struct
from array import array
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from dataspot.errors import suggest
from dataspot.formats.base import FileReader, Format, Layout, Span
from dataspot.formats.ipc import metadata
from dataspot.formats.ipc.flatbuffers import Table
from dataspot.storage.files import ByteSource, Damage, Unsupported

MAX_FILE_ROWS = 1 << 40
BATCH_ROWS = 1 << 20
CACHE_BYTES = 96 << 20

_KIND = "Arrow"


@dataclass(frozen=True)
class IpcFormat(Format):
    name: ClassVar[str] = "arrow"

    def inspect(self, source: ByteSource, columns: Collection[str] | None) -> Layout:
        with source.decoding(_KIND):
            try:
                if metadata.is_stream(source):
                    return _stream_layout(source)
                return _file_layout(source, columns)
            except (struct.error, OverflowError):
                raise Damage("its metadata points outside itself") from None

    def open(self, source: ByteSource, layout: Layout, schema: pa.Schema) -> FileReader:
        return (_StreamReader if isinstance(layout.detail, list) else _IpcReader)(source, layout)


def _file_layout(source: ByteSource, columns: Collection[str] | None) -> Layout:
    footer = metadata.footer_range(source)
    source.expect(*footer)
    schema = pa.ipc.open_file(source.as_file()).schema.remove_metadata()
    rows, sizes = _measure(schema, metadata.batch_headers(source, source.read(*footer)), columns)
    return Layout(schema, rows, stored_bytes=sizes, detail=footer)


def _stream_layout(source: ByteSource) -> Layout:
    first, batches = metadata.walk_stream(source)
    schema = pa.ipc.read_schema(pa.py_buffer(source.read(*first))).remove_metadata()
    rows, _ = _measure(schema, (header for header, _ in batches), ())
    return Layout(schema, rows, detail=[messages for _, messages in batches])


def _measure(
    schema: pa.Schema, batches: Iterable[Table], columns: Collection[str] | None
) -> tuple[list[int], dict[str, Sequence[int]]]:
    """Each batch's rows, and its bytes in each of the columns."""
    sizes = {name: array("q") for name in schema.names if columns is None or name in columns}
    shapes = [(field.name, *metadata.buffer_shape(field.type)) for field in schema]
    rows = []
    for batch in batches:
        rows.append(batch.scalar(0, "q"))
        for name, size in metadata.column_sizes(batch, shapes).items():
            if name in sizes:
                sizes[name].append(size)
    if min(rows, default=0) < 0 or sum(rows) > MAX_FILE_ROWS:
        raise Damage("a record batch states an impossible number of rows")
    return rows, dict(sizes)


class _IpcReader(FileReader):
    def __init__(self, source: ByteSource, layout: Layout) -> None:
        self._source, self._layout = source, layout
        self._readers: dict[tuple[int, ...], Any] = {}
        self._unit = -1
        self._decoded: dict[str, pa.Array] = {}

    def stream(self, unit: int, columns: Sequence[str]) -> Iterator[pa.Table]:
        rows = self._layout.unit_rows[unit]
        arrays = self._columns(unit, columns)
        for start in range(0, rows, BATCH_ROWS):
            count = min(BATCH_ROWS, rows - start)
            if columns:
                schema = pa.schema([self._layout.schema.field(name) for name in columns])
                yield pa.Table.from_arrays([a.slice(start, count) for a in arrays], schema=schema)
            else:
                yield pa.Table.from_arrays([pa.nulls(count)], [""]).select([])

    def block_starts(self, unit: int, column: str) -> np.ndarray:
        rows = self._layout.unit_rows[unit]
        return np.array([0, rows] if rows else [0], np.int64)

    def read(self, unit: int, column: str, spans: Sequence[Span]) -> pa.ChunkedArray:
        with self._source.decoding(_KIND):
            kind = self._layout.schema.field(self._position(column)).type
        spans = [(int(start), int(stop)) for start, stop in spans if start < stop]
        if not spans:
            return pa.chunked_array([], kind)
        (values,) = self._columns(unit, [column])
        return pa.chunked_array([values[start:stop] for start, stop in spans], kind)

    def _position(self, name: str) -> int:
        schema = self._layout.schema
        positions: list[int] = schema.get_all_field_indices(name)
        if len(positions) > 1:
            raise Unsupported(f"{len(positions)} columns are named {name!r}", "Rename all but one.")
        if not positions:
            raise Unsupported(
                f"there is no column {name!r}", suggest(name, schema.names, "columns")
            )
        return positions[0]

    def _columns(self, unit: int, names: Sequence[str]) -> list[pa.Array]:
        if unit != self._unit:
            self._unit, self._decoded = unit, {}
        elif sum(values.get_total_buffer_size() for values in self._decoded.values()) > CACHE_BYTES:
            self._decoded = {name: self._decoded[name] for name in names if name in self._decoded}
        with self._source.decoding(_KIND):
            missing = tuple(sorted({self._position(n) for n in names if n not in self._decoded}))
            if missing:
                batch = self._batch(unit, missing)
                # Nothing else checks offsets and indices before kernels follow them.
                batch.validate(full=True)
                if batch.num_rows != self._layout.unit_rows[unit]:
                    raise Damage("a record batch does not have the rows that its header states")
                self._source.meter.count_decoded(batch.num_rows * len(missing))
                self._decoded.update(zip(batch.schema.names, batch.columns, strict=True))
        return [self._decoded[name] for name in names]

    def _batch(self, unit: int, positions: tuple[int, ...]) -> pa.RecordBatch:
        if positions not in self._readers:
            self._source.expect(*self._layout.detail)
            file = self._source.as_file()
            self._readers[positions] = pa.ipc.open_file(file, options=_only(positions))
        return self._readers[positions].get_batch(unit)


class _StreamReader(_IpcReader):
    def _batch(self, unit: int, positions: tuple[int, ...]) -> pa.RecordBatch:
        """Arrow reads a stream only from its start, so it gets one that has just this batch."""
        stream = pa.BufferOutputStream()
        for message in self._source.read_buffers(self._layout.detail[unit]):
            stream.write(message)
        return pa.ipc.open_stream(stream.getvalue(), options=_only(positions)).read_next_batch()


def _only(positions: Sequence[int]) -> pa.ipc.IpcReadOptions:
    return pa.ipc.IpcReadOptions(included_fields=list(positions), use_threads=False)
