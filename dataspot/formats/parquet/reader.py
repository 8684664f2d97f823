"""Reads the rows of one Parquet file, remembering what it found in the current row group."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from dataspot.formats.base import Claims, FileReader, Layout, Span
from dataspot.formats.parquet.decode import DICTIONARY_ENCODINGS, decode_pages, unpack_dictionary
from dataspot.formats.parquet.detail import Detail
from dataspot.formats.parquet.footer import Chunk
from dataspot.formats.parquet.headers import DICTIONARY, Page, parse_page
from dataspot.formats.parquet.pages import PageList, list_pages, page_claims
from dataspot.formats.parquet.schema import Column, no_such_column
from dataspot.formats.parquet.stream import stream_columns
from dataspot.storage.files import ByteSource, Damage, Unsupported

CACHE_BYTES = 96 << 20
_FETCH_BYTES = 8 << 20
_NEARBY_INDEX_BYTES = 128 << 10


@dataclass(slots=True)
class _OpenChunk:
    column: Column
    chunk: Chunk
    pages: PageList
    starts: np.ndarray
    claims: Claims | None = None
    dictionary: list[Any] | None = None


class ParquetFileReader(FileReader):
    def __init__(self, source: ByteSource, layout: Layout) -> None:
        self._source, self._layout = source, layout
        self._detail: Detail = layout.detail
        self._unit = -1
        self._chunks: dict[str, _OpenChunk] = {}
        self._blocks: OrderedDict[tuple[str, int], tuple[pa.ChunkedArray, int]] = OrderedDict()
        self._cached_bytes = 0

    def stream(self, unit: int, columns: Sequence[str]) -> Iterator[pa.Table]:
        rows, step = self._layout.unit_rows[unit], self._detail.batch_rows
        with self._source.decoding("Parquet"):
            schema = pa.schema([self._column(name).field for name in columns])
        if not columns or not rows:
            for start in range(0, rows, step):
                yield pa.Table.from_arrays([pa.nulls(min(step, rows - start))], [""]).select([])
            return
        names = list(dict.fromkeys(columns))
        order = [names.index(name) for name in columns]
        with self._source.decoding("Parquet"):
            for arrays in stream_columns(self._source, self._detail, unit, rows, names):
                yield pa.Table.from_arrays([arrays[i] for i in order], schema=schema)

    def block_starts(self, unit: int, column: str) -> np.ndarray:
        if unit == self._unit and column in self._chunks:  # Asked many times for each draw.
            return self._chunks[column].starts
        with self._source.decoding("Parquet"):
            if self._column(column).flat:
                return self._open(unit, column).starts
            return np.unique(np.array([0, self._layout.unit_rows[unit]], np.int64))

    def requests_for_blocks(self, unit: int, column: str) -> int:
        with self._source.decoding("Parquet"):
            headers = self._open(unit, column).pages.headers if self._column(column).flat else None
        return len(headers) if headers else 1

    def block_claims(self, unit: int, column: str) -> Claims:
        with self._source.decoding("Parquet"):
            if not self._column(column).flat:
                return super().block_claims(unit, column)
            opened = self._open(unit, column)
            if opened.claims is None:
                if opened.pages.headers is None:
                    self._expect_indexes("column_index")
                opened.claims = page_claims(self._source, opened.chunk, opened.column, opened.pages)
            return opened.claims

    def read(self, unit: int, column: str, spans: Sequence[Span]) -> pa.ChunkedArray:
        spans = [(int(start), int(stop)) for start, stop in spans if start < stop]
        if spans and not 0 <= spans[0][0] < spans[-1][1] <= self._layout.unit_rows[unit]:
            raise IndexError("a span lies outside its row group")
        with self._source.decoding("Parquet"):
            described = self._column(column)
            if not spans:
                pieces = []
            elif described.flat:
                pieces = self._read_pages(unit, column, spans)
            else:
                pieces = self._read_nested(unit, column, spans)
            return pa.chunked_array(pieces, described.field.type)

    def _column(self, name: str) -> Column:
        if name not in self._detail.columns:
            if self._layout.schema.names.count(name) == 1:
                raise KeyError(f"column {name!r} was not inspected")
            raise no_such_column(name, self._layout.schema.names)
        column = self._detail.columns[name]
        if not column.leaves:
            raise Unsupported(f"column {name!r} is a group with no fields", "Leave it out.")
        return column

    def _enter(self, unit: int) -> None:
        if unit != self._unit:
            self._unit, self._cached_bytes = unit, 0
            self._chunks.clear()
            self._blocks.clear()
            self._source.forget_walks()

    def _open(self, unit: int, name: str) -> _OpenChunk:
        self._enter(unit)
        if name not in self._chunks:
            (chunk,) = self._detail.chunks(unit, name)
            if chunk.offset_index_size > 0:
                self._expect_indexes("offset_index")
            pages = list_pages(self._source, chunk, self._detail.writer)
            starts = np.array(pages.starts, np.int64)
            self._chunks[name] = _OpenChunk(self._detail.columns[name], chunk, pages, starts)
        return self._chunks[name]

    def _expect_indexes(self, kind: str) -> None:
        """A file's indexes lie together, so one request can serve all its row groups."""
        if not self._source.remote:
            return
        slot = Chunk._fields.index(kind)
        places = np.concatenate(
            [place[:, :, slot : slot + 2].reshape(-1, 2) for place in self._detail.places.values()]
        )
        places = places[places[:, 1] > 0]
        if len(places):
            start, end = int(places[:, 0].min()), int(places.sum(axis=1).max())
            if 0 < start < end <= min(start + _NEARBY_INDEX_BYTES, self._source.file.size):
                self._source.expect(start, end - start)

    def _read_pages(self, unit: int, name: str, spans: Sequence[Span]) -> list[pa.Array]:
        opened = self._open(unit, name)
        starts = opened.pages.starts
        touched = [range(bisect_right(starts, a) - 1, bisect_left(starts, b)) for a, b in spans]
        blocks: dict[int, pa.ChunkedArray] = {}
        batches: list[list[int]] = []
        room = 0
        for page in dict.fromkeys(page for pages in touched for page in pages):
            if (cached := self._recall(name, page)) is not None:
                blocks[page] = cached
                continue
            if room <= 0:
                batches.append([])
                room = _FETCH_BYTES
            batches[-1].append(page)
            room -= max(opened.pages.ranges[page][1], 4 * (starts[page + 1] - starts[page]))
        for batch in batches:
            for page, values in zip(batch, self._decode(opened, batch), strict=True):
                blocks[page] = values
                self._remember(name, page, values)
        pieces: list[pa.Array] = []
        for (start, stop), pages in zip(spans, touched, strict=True):
            for page in pages:
                first, values = starts[page], blocks[page]
                if start > first or stop < starts[page + 1]:
                    values = values[max(start - first, 0) : stop - first]
                pieces += values.chunks
        return pieces

    def _decode(self, opened: _OpenChunk, wanted: Sequence[int]) -> list[pa.ChunkedArray]:
        listed, chunk, column = opened.pages, opened.chunk, opened.column
        fetched = self._source.read_many([listed.ranges[i] for i in wanted])
        pages = [parse_page(data, chunk) for data in fetched]
        for i, page in zip(wanted, pages, strict=True):
            if page.kind == DICTIONARY or page.values != listed.starts[i + 1] - listed.starts[i]:
                raise Damage("a page does not hold the rows that its index states")
        dictionary = self._dictionary(opened, pages)
        decoded = decode_pages(pages, dictionary, column, chunk.codec, self._detail.writer)
        self._source.meter.count_decoded(sum(page.values for page in pages))
        return [column.finish(values) for values in decoded]

    def _dictionary(self, opened: _OpenChunk, pages: Sequence[Page]) -> list[Any]:
        if not any(page.encoding in DICTIONARY_ENCODINGS for page in pages):
            return []
        if opened.dictionary is None:
            if opened.pages.dictionary is None:
                raise Damage("a dictionary page is missing")
            page = parse_page(self._source.read(*opened.pages.dictionary), opened.chunk)
            opened.dictionary = unpack_dictionary(page, opened.chunk.codec)
        return opened.dictionary

    def _read_nested(self, unit: int, name: str, spans: Sequence[Span]) -> list[pa.Array]:
        self._enter(unit)
        if (whole := self._recall(name, 0)) is not None:
            return [piece for start, stop in spans for piece in whole[start:stop].chunks]
        pieces: list[pa.Array] = []
        kept: list[pa.Array] = []
        first = size = 0
        rows = self._layout.unit_rows[unit]
        for (values,) in stream_columns(self._source, self._detail, unit, rows, [name]):
            size += values.get_total_buffer_size()
            kept = kept + values.chunks if size <= CACHE_BYTES else []
            for start, stop in spans:
                if start < first + len(values) and stop > first:
                    # Copies, since a slice would keep its whole batch alive.
                    cut = values[max(start - first, 0) : stop - first]
                    pieces += [pa.concat_arrays([piece]) for piece in cut.chunks]
            first += len(values)
        if kept:
            self._remember(name, 0, pa.chunked_array(kept))
        return pieces

    def _recall(self, name: str, block: int) -> pa.ChunkedArray | None:
        if (name, block) not in self._blocks:
            return None
        self._blocks.move_to_end((name, block))
        return self._blocks[name, block][0]

    def _remember(self, name: str, block: int, values: pa.ChunkedArray) -> None:
        width = self._detail.columns[name].width
        size = width * len(values) or _size_of(values)
        self._blocks[name, block] = values, size
        self._cached_bytes += size
        while self._cached_bytes > CACHE_BYTES and len(self._blocks) > 1:
            self._cached_bytes -= self._blocks.popitem(last=False)[1][1]


def _size_of(values: pa.ChunkedArray) -> int:
    try:
        return int(values.nbytes)
    except pa.ArrowTypeError:  # pyarrow cannot measure a slice of a view type.
        return int(values.get_total_buffer_size())
