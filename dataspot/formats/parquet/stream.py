"""Streams a row group, checking each page header before a decoder sees the page."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from dataspot.formats.parquet import minifile
from dataspot.formats.parquet.decode import SNAPPY, check_codec, decode_pages, unpack_dictionary
from dataspot.formats.parquet.detail import Detail
from dataspot.formats.parquet.footer import Chunk
from dataspot.formats.parquet.headers import Walk, parse_page
from dataspot.formats.parquet.schema import store_fields
from dataspot.storage.files import ByteSource, Damage
from dataspot.values.arrays import whole

WHOLE_CHUNKS_BYTES = 64 << 20
"""Chunks that add up to more than this are read a piece at a time."""

_SMALL_CHUNK_BYTES = 1 << 16
_MISCOUNTED = "the pages of a column do not add up to its row group"


def stream_columns(
    source: ByteSource, detail: Detail, unit: int, rows: int, names: Sequence[str]
) -> Iterator[list[pa.ChunkedArray]]:
    """The named columns, which must be distinct, `detail.batch_rows` rows at a time."""
    chunks = [chunk for name in names for chunk in detail.chunks(unit, name)]
    for chunk in chunks:
        check_codec(chunk.codec)
    if len({chunk.start for chunk in chunks}) < len(chunks):
        raise Damage("two columns lie in the same place")
    fits = rows <= detail.batch_rows and sum(chunk.size for chunk in chunks) <= WHOLE_CHUNKS_BYTES
    by_page = [name for name in names if fits and _is_faster_by_page(detail, unit, name)]
    found = _by_page(source, detail, unit, by_page)
    rest = [name for name in names if name not in found]
    for batch in _by_pyarrow(source, detail, unit, rows, rest) if rest else [{}]:
        found |= batch
        source.meter.count_decoded(len(found[names[0]]) * len(names))
        yield [detail.columns[name].finish(found[name]) for name in names]


def _is_faster_by_page(detail: Detail, unit: int, name: str) -> bool:
    """Our Snappy decoder is the faster one, which outweighs our Python where pages are large."""
    chunk = detail.chunks(unit, name)[0]
    heavy = chunk.uncompressed_size >= max(2 * chunk.values, _SMALL_CHUNK_BYTES)
    return detail.columns[name].flat and chunk.codec == SNAPPY and heavy


def _by_page(
    source: ByteSource, detail: Detail, unit: int, names: Sequence[str]
) -> dict[str, pa.ChunkedArray]:
    chunks = [detail.chunks(unit, name)[0] for name in names]
    fetched = source.read_buffers([(chunk.start, chunk.size) for chunk in chunks])
    found = {}
    for name, chunk, data in zip(names, chunks, fetched, strict=True):
        window = _Window(source, chunk.start, memoryview(data).cast("B"))
        walk = Walk(chunk, detail.writer, window.pread)
        walk.advance(walk.end)
        pages = [
            parse_page(window.data[at - chunk.start :][:size], chunk, header)
            for (at, size), header in zip(walk.ranges, walk.headers, strict=True)
        ]
        dictionary = []
        if walk.dictionary:
            at, size = walk.dictionary
            dictionary = unpack_dictionary(parse_page(window.pread(size, at), chunk), chunk.codec)
        decoded = decode_pages(pages, dictionary, detail.columns[name], chunk.codec, detail.writer)
        values = pa.chunked_array([piece for page in decoded for piece in page.chunks])
        # Rules want numbers in one piece, and several may share this column.
        found[name] = pa.chunked_array([whole(values)]) if detail.columns[name].width else values
    return found


def _by_pyarrow(
    source: ByteSource, detail: Detail, unit: int, rows: int, names: Sequence[str]
) -> Iterator[dict[str, pa.ChunkedArray]]:
    chunks = [chunk for name in names for chunk in detail.chunks(unit, name)]
    checked = _CheckedChunks(source, chunks, detail.writer)
    # Headers give the row counts of flat columns. Each other one is counted by its own reader.
    flat = [name for name in names if detail.columns[name].flat]
    groups = [[name] for name in names if not detail.columns[name].flat] + ([flat] if flat else [])
    streams = [_batches(source, checked, detail, unit, rows, group) for group in groups]
    for start in range(0, rows, detail.batch_rows):
        due = min(detail.batch_rows, rows - start)
        found: dict[str, pa.ChunkedArray] = {}
        for group, batches in zip(groups, streams, strict=True):
            found.update(zip(group, _take(batches, due).columns, strict=True))
        if start + due == rows:
            if any(batch.num_rows for batches in streams for batch in batches):
                raise Damage(_MISCOUNTED)
            checked.finish()
        yield found


def _batches(
    source: ByteSource,
    checked: _CheckedChunks,
    detail: Detail,
    unit: int,
    rows: int,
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
        page_checksum_verification=True,
    )
    yield from reader.iter_batches(detail.batch_rows, [0], use_threads=False)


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
        self._chunks = sorted(chunks)
        self._starts = [chunk.start for chunk in self._chunks]
        fits = sum(chunk.size for chunk in chunks) <= WHOLE_CHUNKS_BYTES
        share = WHOLE_CHUNKS_BYTES // len(chunks)
        self.piece_bytes = 0 if fits else min(8 << 20, max(64 << 10, share))
        ranges = [(chunk.start, chunk.size) for chunk in chunks] if fits else []
        self._fetched = dict(zip(ranges, source.read_buffers(ranges), strict=True))
        self._window = _Window(source)
        self._walks = [Walk(chunk, writer, self._window.pread) for chunk in self._chunks]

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

    def pread(self, length: int, offset: int) -> bytes:
        start = offset - self.offset
        if 0 <= start <= len(self.data) - length:
            return bytes(self.data[start : start + length])
        return self.source.read(offset, length)
