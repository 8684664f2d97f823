"""Reads the rows of one Parquet file, remembering what it found in the current row group."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import pyarrow as pa

from dataspot.formats.base import Claims, FileReader, Layout, Span
from dataspot.formats.parquet import core
from dataspot.formats.parquet.blocks import Block, BlockCache, Cut, joined
from dataspot.formats.parquet.chunks import Chunk, PageList
from dataspot.formats.parquet.detail import Detail
from dataspot.formats.parquet.pages import page_claims, pages_by_headers, pages_in_index
from dataspot.formats.parquet.reference.decode import ChunkReader
from dataspot.formats.parquet.reference.stream import stream_columns
from dataspot.formats.parquet.schema import Column, no_such_column
from dataspot.storage.files import ByteSource, Unsupported
from dataspot.values.arrays import blank_table
from dataspot.values.fields import extract

_FETCH_BYTES = 8 << 20
_NEARBY_INDEX_BYTES = 128 << 10


class _PagedChunk:
    """A chunk whose pages are known to hold whole rows, and so can be decoded apart."""

    def __init__(
        self, column: Column, chunk: Chunk, pages: PageList, reference: ChunkReader
    ) -> None:
        self.column, self.chunk, self.pages, self.reference = column, chunk, pages, reference
        self.starts = np.array(pages.starts, np.int64)
        self.claims: Claims | None = None
        self.by_core: core.Decode | None = None


class ParquetFileReader(FileReader):
    def __init__(self, source: ByteSource, layout: Layout) -> None:
        self._source, self._layout = source, layout
        self._detail: Detail = layout.detail
        self._core = core.open_file(source, self._detail.writer)
        self._unit = -1
        self._chunks: dict[str, _PagedChunk | None] = {}
        self._cache = BlockCache()

    def stream(self, unit: int, columns: Sequence[str]) -> Iterator[pa.Table]:
        rows, step = self._layout.unit_rows[unit], self._layout.batch_rows
        names = list(dict.fromkeys(columns))
        with self._source.decoding("Parquet"):
            for name in names:
                self._column(name)
            if not names or not rows:
                yield from (blank_table(min(step, left)) for left in range(rows, 0, -step))
                return
            done = 0
            for raw in self._stream_by_core([unit], names, step):
                done += 1
                yield self._table(columns, names, raw)
            if done * step < rows:
                again = stream_columns(self._source, self._detail, unit, rows, step, names)
                yield from (self._table(columns, names, raw) for raw in islice(again, done, None))

    def read_units(self, units: Sequence[int], columns: Sequence[str]) -> pa.Table:
        names, rows = list(dict.fromkeys(columns)), sum(self._layout.unit_rows[u] for u in units)
        with self._source.decoding("Parquet"):
            # Only the pages of a flat column show that each row group has the rows that it states.
            if names and all(self._column(name).flat for name in names):
                for raw in self._stream_by_core(units, names, rows):
                    return self._table(columns, names, raw)
        return super().read_units(units, columns)

    def block_starts(self, unit: int, column: str) -> np.ndarray:
        if paged := self._paged(unit, column):
            return paged.starts
        return np.unique(np.array([0, self._layout.unit_rows[unit]], np.int64))

    def requests_for_blocks(self, unit: int, column: str) -> int:
        paged = self._paged(unit, column)
        return len(paged.pages.ranges) if paged and paged.pages.header_statistics else 1

    def block_claims(self, unit: int, column: str) -> Claims:
        paged = self._paged(unit, column)
        if paged is None or column not in self._layout.claims:
            return super().block_claims(unit, column)
        if paged.claims is None:
            with self._source.decoding("Parquet"):
                if paged.pages.header_statistics is None:
                    self._expect_indexes("column_index")
                arguments = paged.chunk, paged.column, paged.pages
                paged.claims = page_claims(self._source, self._core, *arguments)
        return paged.claims

    def read(self, unit: int, column: str, spans: Sequence[Span]) -> pa.ChunkedArray:
        spans = [(int(start), int(stop)) for start, stop in spans if start < stop]
        if spans and not 0 <= spans[0][0] < spans[-1][1] <= self._layout.unit_rows[unit]:
            raise IndexError("a span lies outside its row group")
        paged = self._paged(unit, column) if spans else None
        with self._source.decoding("Parquet"):
            if not spans:
                return self._finish(column, pa.chunked_array([], self._column(column).field.type))
            if paged is None:
                return self._read_unpaged(unit, column, spans)
            return self._read_pages(column, paged, spans)

    def _column(self, name: str) -> Column:
        if name not in self._detail.columns:
            if self._layout.schema.names.count(name) == 1:
                raise KeyError(f"column {name!r} was not inspected")
            raise no_such_column(name, self._layout.schema.names)
        column = self._detail.columns[name]
        if not column.leaves:
            raise Unsupported(f"column {name!r} is a group with no fields", "Leave it out.")
        return column

    def _finish(self, name: str, raw: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray:
        values = raw if isinstance(raw, pa.ChunkedArray) else pa.chunked_array([raw])
        values = self._detail.columns[name].finish(values)
        return extract(values, self._detail.steps[name]) if name in self._detail.steps else values

    def _table(self, columns: Sequence[str], names: list[str], raw: Sequence[pa.Array]) -> pa.Table:
        self._source.meter.count_decoded(len(raw[0]) * len(names))
        found = {name: self._finish(name, values) for name, values in zip(names, raw, strict=True)}
        return pa.Table.from_arrays([found[name] for name in columns], list(columns))

    def _stream_by_core(
        self, units: Sequence[int], names: Sequence[str], step: int
    ) -> Iterator[list[pa.Array]]:
        if self._core is None:
            return iter(())
        detail, rows = self._detail, sum(self._layout.unit_rows[unit] for unit in units)
        columns = [
            (detail.columns[name], list(zip(*(detail.chunks(u, name) for u in units), strict=True)))
            for name in names
        ]
        return self._core.stream(columns, rows, step)

    def _paged(self, unit: int, name: str) -> _PagedChunk | None:
        if unit != self._unit:
            self._unit = unit
            self._chunks.clear()
            self._cache.clear()
            self._source.forget_walks()
        if name not in self._chunks:
            with self._source.decoding("Parquet"):
                self._chunks[name] = self._find_pages(unit, name)
        return self._chunks[name]

    def _find_pages(self, unit: int, name: str) -> _PagedChunk | None:
        source, column, writer = self._source, self._column(name), self._detail.writer
        (chunk, *more), rows = self._detail.chunks(unit, name), self._layout.unit_rows[unit]
        if more or not rows:
            return None
        if chunk.offset_index_size > 0:
            self._expect_indexes("offset_index")
        pages = pages_in_index(source, self._core, chunk, rows)
        if pages is None and not column.flat:
            return None  # Without an index, a list's pages may begin in the middle of a row.
        pages = pages or pages_by_headers(source, self._core, chunk, writer)
        reference = ChunkReader(source, column, chunk, pages.dictionary, writer)
        paged = _PagedChunk(column, chunk, pages, reference)
        if self._core:
            paged.by_core = self._core.page_decoder(column, chunk, pages.dictionary)
        return paged

    def _expect_indexes(self, kind: str) -> None:
        """A file's indexes lie together, so one request can serve all its row groups."""
        if not self._source.remote:
            return
        slot, width = Chunk._fields.index(kind), len(Chunk._fields)
        leaves = [leaf for leaves in self._detail.places.values() for leaf in leaves]
        places = np.concatenate(leaves).reshape(-1, width)[:, slot : slot + 2]
        places = places[places[:, 1] > 0]
        if len(places):
            start, end = int(places[:, 0].min()), int(places.sum(axis=1).max())
            if 0 < start < end <= min(start + _NEARBY_INDEX_BYTES, self._source.file.size):
                self._source.expect(start, end - start)

    def _read_pages(self, name: str, paged: _PagedChunk, spans: Sequence[Span]) -> pa.ChunkedArray:
        starts = paged.pages.starts
        touched = [range(bisect_right(starts, a) - 1, bisect_left(starts, b)) for a, b in spans]
        blocks: dict[int, Block] = {}
        batches: list[list[int]] = []
        room = 0
        for page in dict.fromkeys(page for pages in touched for page in pages):
            if (cached := self._cache.recall(name, page)) is not None:
                blocks[page] = cached
                continue
            if room <= 0:
                batches.append([])
                room = _FETCH_BYTES
            batches[-1].append(page)
            room -= max(paged.pages.ranges[page][1], 4 * (starts[page + 1] - starts[page]))
        for batch in batches:
            rows = [starts[page + 1] - starts[page] for page in batch]
            values = self._decode(name, paged, batch, rows)
            blocks |= self._cache.remember(name, batch, rows, values)
        return joined(
            Cut(
                blocks[page],
                max(start - starts[page], 0),
                min(stop, starts[page + 1]) - starts[page],
            )
            for (start, stop), pages in zip(spans, touched, strict=True)
            for page in pages
        )

    def _decode(
        self, name: str, paged: _PagedChunk, pages: Sequence[int], rows: Sequence[int]
    ) -> pa.ChunkedArray:
        ranges = [paged.pages.ranges[page] for page in pages]
        raw = paged.by_core(ranges, rows) if paged.by_core else None
        if raw is None:
            paged.by_core, raw = None, paged.reference.decode(ranges, rows)
        self._source.meter.count_decoded(len(raw))
        return self._finish(name, raw)

    def _read_unpaged(self, unit: int, name: str, spans: Sequence[Span]) -> pa.ChunkedArray:
        if (whole := self._cache.recall(name, 0)) is not None:
            return joined(Cut(whole, start, stop) for start, stop in spans)
        pieces: list[pa.Array] = []
        kept: list[pa.Array] = []
        first = size = 0
        for table in self.stream(unit, [name]):
            values = table[0]
            size += values.get_total_buffer_size()
            kept = kept + values.chunks if self._cache.could_hold(size) else []
            for start, stop in spans:
                if start < first + len(values) and stop > first:
                    # Copies, since a slice would keep its whole batch alive.
                    cut = values[max(start - first, 0) : stop - first]
                    pieces += [pa.concat_arrays([piece]) for piece in cut.chunks]
            first += len(values)
        if kept:
            self._cache.remember(name, [0], [first], pa.chunked_array(kept))
        return pa.chunked_array(pieces)
