"""Streams a row group, checking each page header before a decoder sees the page."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from dataspot.formats.parquet import minifile
from dataspot.formats.parquet.chunks import Chunk
from dataspot.formats.parquet.detail import Detail, piece_bytes
from dataspot.formats.parquet.reference.decode import check_codec
from dataspot.formats.parquet.reference.headers import Walk
from dataspot.formats.parquet.schema import store_fields
from dataspot.storage.files import ByteSource, Damage

_MISCOUNTED = "the pages of a column do not add up to its row group"


def stream_columns(
    source: ByteSource, detail: Detail, unit: int, rows: int, step: int, names: Sequence[str]
) -> Iterator[list[pa.ChunkedArray]]:
    """The raw values of distinct columns, `step` rows at a time."""
    chunks = [chunk for name in names for chunk in detail.chunks(unit, name)]
    for chunk in chunks:
        check_codec(chunk.codec)
    checked = _CheckedChunks(source, chunks, detail.writer)
    # Headers give the row counts of flat columns. Each other one is counted by its own reader,
    # and so is a field, since two fields can be parts of one column.
    flat = [name for name in names if detail.columns[name].flat and name not in detail.steps]
    groups = [[name] for name in names if name not in flat] + ([flat] if flat else [])
    streams = [_batches(source, checked, detail, unit, rows, step, group) for group in groups]
    for start in range(0, rows, step):
        due = min(step, rows - start)
        found: dict[str, pa.ChunkedArray] = {}
        for group, batches in zip(groups, streams, strict=True):
            found.update(zip(group, _take(batches, due).columns, strict=True))
        if start + due == rows:
            if any(batch.num_rows for batches in streams for batch in batches):
                raise Damage(_MISCOUNTED)
            checked.finish()
        yield [found[name] for name in names]


def _batches(
    source: ByteSource,
    checked: _CheckedChunks,
    detail: Detail,
    unit: int,
    rows: int,
    step: int,
    names: Sequence[str],
) -> Iterator[pa.RecordBatch]:
    columns = [detail.columns[name] for name in names]
    entries = [
        minifile.chunk_entry(leaf.physical, chunk.codec, chunk.values, chunk.start, chunk.size)
        for name, column in zip(names, columns, strict=True)
        for leaf, chunk in zip(column.leaves, detail.chunks(unit, name), strict=True)
    ]
    stored = None
    if any(column.arrow_schema for column in columns):
        stored = store_fields([column.raw_field for column in columns])
    schema = minifile.schema_list([e for column in columns for e in column.elements], len(columns))
    # One row more than is due, so that a repeated column with too many rows shows them.
    footer = minifile.footer(schema, entries, rows + 1, detail.writer, stored)
    reader = minifile.open_reader(
        source.as_file(checked.read),
        metadata=minifile.open_parts(footer).metadata,
        buffer_size=checked.piece_bytes,
    )
    yield from reader.iter_batches(step, [0], use_threads=False)


def _take(batches: Iterator[pa.RecordBatch], rows: int) -> pa.Table:
    """pyarrow splits a batch whose text outgrows 32-bit offsets: put it together again."""
    parts, count = [], 0
    while count < rows and (batch := next(batches, None)) is not None:
        parts.append(batch)
        count += batch.num_rows
    if count != rows:
        raise Damage(_MISCOUNTED)
    return pa.Table.from_batches(parts)


class _CheckedChunks:
    def __init__(self, source: ByteSource, chunks: Sequence[Chunk], writer: bytes) -> None:
        self._source = source
        self._chunks = sorted(set(chunks))
        self._starts = [chunk.start for chunk in self._chunks]
        self.piece_bytes = piece_bytes(chunks) or 0
        ranges = [] if self.piece_bytes else [(c.start, c.size) for c in self._chunks]
        self._fetched = dict(zip(ranges, source.read_buffers(ranges), strict=True))
        self._window = _Window(source)
        self._walks = [Walk(chunk, writer, self._window.read) for chunk in self._chunks]

    def read(self, offset: int, length: int) -> pa.Buffer:
        data = self._fetched.pop((offset, length), None)
        if data is None:
            (data,) = self._source.read_buffers([(offset, length)])
        self._window.offset, self._window.data = offset, memoryview(data)
        self._walks[bisect_right(self._starts, offset) - 1].advance(offset + length)
        return data

    def finish(self) -> None:
        for walk in self._walks:
            walk.advance(walk.end)


@dataclass
class _Window:
    """Serves header reads from the bytes that are on their way to pyarrow."""

    source: ByteSource
    offset: int = 0
    data: memoryview | bytes = b""

    def read(self, offset: int, length: int) -> bytes:
        start = offset - self.offset
        if 0 <= start <= len(self.data) - length:
            return bytes(self.data[start : start + length])
        return self.source.read(offset, length)
