"""Arrow IPC files (Feather version 2) and streams. A record batch is a unit and its one block."""

from __future__ import annotations

import struct
from array import array
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pyarrow as pa

from dataspot.errors import suggest
from dataspot.formats.base import FileReader, Format, Layout, Span
from dataspot.formats.ipc import int128, metadata
from dataspot.formats.ipc.flatbuffers import Table
from dataspot.records import record
from dataspot.storage.files import ByteSource, Damage, Range, Unsupported
from dataspot.values.categories import awaits_order, with_orders_from
from dataspot.values.leaves import convert_leaves, leaf_fields, map_leaves

MAX_FILE_ROWS = 1 << 40
BATCH_ROWS = 1 << 20
CACHE_BYTES = 96 << 20

_KIND = "Arrow"


@record
class IpcFormat(Format):
    name: ClassVar[str] = "arrow"

    def inspect(self, source: ByteSource, columns: Collection[str] | None) -> Layout:
        with source.decoding(_KIND):
            try:
                is_stream = metadata.is_stream(source)
                layout = _stream_layout(source) if is_stream else _file_layout(source, columns)
            except (struct.error, OverflowError):
                raise Damage("its metadata points outside itself") from None
        return _with_category_orders(source, layout, columns)

    def open(self, source: ByteSource, layout: Layout, schema: pa.Schema) -> FileReader:
        return _reader(source, layout)

    def file_metadata(self, source: ByteSource) -> dict[bytes, bytes]:
        disguise = self.inspect(source, ()).detail.disguise
        with source.decoding(_KIND):
            if not metadata.is_stream(source):
                return _open_file(source, disguise).schema.metadata or {}
            first, _ = metadata.walk_stream(source)
            return int128.read_schema(source.read(*first))[0].metadata or {}


class _Detail(NamedTuple):
    footer: Range | None
    """None for a stream."""
    messages: list[list[Range]]
    """For each batch of a stream, the messages that decoding it takes."""
    disguise: int128.Disguise | None


def _file_layout(source: ByteSource, columns: Collection[str] | None) -> Layout:
    footer, disguise = metadata.footer_range(source), None
    source.expect(*footer)
    try:
        schema = _open_file(source, None).schema.remove_metadata()
    except pa.ArrowNotImplementedError:
        disguise = int128.disguise(Table.root(source.read(*footer)).table(1), footer[0])
        schema = disguise.noted(_open_file(source, disguise).schema)
    rows, sizes = _measure(schema, metadata.batch_headers(source, source.read(*footer)), columns)
    detail = _Detail(footer, [], disguise)
    return Layout(_declared(schema, disguise), rows, stored_bytes=sizes, detail=detail)


def _stream_layout(source: ByteSource) -> Layout:
    first, batches = metadata.walk_stream(source)
    schema, disguise = int128.read_schema(source.read(*first))
    rows, _ = _measure(schema, (header for header, _ in batches), ())
    detail = _Detail(None, [messages for _, messages in batches], disguise)
    return Layout(_declared(schema.remove_metadata(), disguise), rows, detail=detail)


def _declared(schema: pa.Schema, disguise: int128.Disguise | None) -> pa.Schema:
    return pa.schema([map_leaves(f, int128.as_declared) for f in schema]) if disguise else schema


def _with_category_orders(
    source: ByteSource, layout: Layout, columns: Collection[str] | None
) -> Layout:
    """From the first and last batches: a stream can add categories as it goes."""
    schema, units = layout.schema, [unit for unit, rows in enumerate(layout.unit_rows) if rows]
    for name in schema.names if columns is None else columns:
        at = schema.get_field_index(name)
        if at >= 0 and any(map(awaits_order, leaf_fields(schema.field(at)))):
            reader, ends = _reader(source, layout), dict.fromkeys(units[:1] + units[-1:])
            chunks = [reader.read(unit, name, [(0, 1)]).chunk(0) for unit in ends]
            schema = schema.set(at, with_orders_from(schema.field(at), chunks))
    return layout if schema is layout.schema else replace(layout, schema=schema)


def _reader(source: ByteSource, layout: Layout) -> FileReader:
    return (_IpcReader if layout.detail.footer else _StreamReader)(source, layout)


def _open_file(source: ByteSource, disguise: int128.Disguise | None, **options: Any) -> Any:
    read = disguise and (lambda offset, size: disguise.applied(source.read(offset, size), offset))
    return pa.ipc.open_file(source.as_file(read), **options)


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
                for position, values in zip(missing, batch.columns, strict=True):
                    field = self._layout.schema.field(position)
                    if self._layout.detail.disguise:
                        values = convert_leaves(values, field, int128.to_decimals)
                    self._decoded[field.name] = values
        return [self._decoded[name] for name in names]

    def _batch(self, unit: int, positions: tuple[int, ...]) -> pa.RecordBatch:
        if positions not in self._readers:
            footer, _, disguise = self._layout.detail
            self._source.expect(*footer)
            self._readers[positions] = _open_file(self._source, disguise, options=_only(positions))
        return self._readers[positions].get_batch(unit)


class _StreamReader(_IpcReader):
    def _batch(self, unit: int, positions: tuple[int, ...]) -> pa.RecordBatch:
        """Arrow reads a stream only from its start, so it gets one that has just this batch."""
        detail, stream = self._layout.detail, pa.BufferOutputStream()
        schema, *messages = self._source.read_buffers(detail.messages[unit])
        stream.write(detail.disguise.applied(bytes(schema)) if detail.disguise else schema)
        for message in messages:
            stream.write(message)
        return pa.ipc.open_stream(stream.getvalue(), options=_only(positions)).read_next_batch()


def _only(positions: Sequence[int]) -> pa.ipc.IpcReadOptions:
    return pa.ipc.IpcReadOptions(included_fields=list(positions), use_threads=False)
