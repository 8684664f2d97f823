"""Decodes chosen pages of a chunk, by handing pyarrow a small file that holds only those."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import pyarrow as pa

from dataspot.formats.parquet import minifile
from dataspot.formats.parquet.chunks import Chunk
from dataspot.formats.parquet.reference.headers import DICTIONARY, header_of
from dataspot.formats.parquet.schema import Column
from dataspot.storage.files import ByteSource, Damage, Range, Unsupported

_LZO, _LAST_CODEC = 3, 7


def check_codec(codec: int) -> None:
    if codec == _LZO or codec > _LAST_CODEC:
        name = "LZO" if codec == _LZO else f"an unknown codec ({codec})"
        raise Unsupported(f"the file is compressed with {name}", "Write it with Snappy or Zstd.")


class ChunkReader:
    """For a column with one leaf."""

    def __init__(
        self,
        source: ByteSource,
        column: Column,
        chunk: Chunk,
        dictionary: Range | None,
        writer: bytes,
    ) -> None:
        self._source, self._column, self._chunk = source, column, chunk
        self._dictionary_range, self._writer = dictionary, writer

    def decode(self, ranges: Sequence[Range], rows: Sequence[int]) -> pa.ChunkedArray:
        """The rows of these pages. `rows` has how many each page must hold."""
        column, chunk = self._column, self._chunk
        check_codec(chunk.codec)
        pages = self._source.read_many(ranges)
        headers = [header_of(page, chunk) for page in pages]
        for header, count in zip(headers, rows, strict=True):
            if header.kind == DICTIONARY or (column.flat and header.values != count):
                raise Damage("a page does not hold the rows that its index states")
        if any(header.uses_dictionary for header in headers):
            pages.insert(0, self._dictionary)
        values, size = sum(header.values for header in headers), sum(map(len, pages))
        entry = minifile.chunk_entry(column.leaves[0].physical, chunk.codec, values, 4, size)
        schema = minifile.schema_list(column.elements, 1)
        footer = minifile.footer(schema, [entry], sum(rows), self._writer, column.arrow_schema)
        decoded = minifile.open_parts(*pages, footer).read_column(0)
        if len(decoded) != sum(rows):
            raise Damage("a page does not hold the rows that its header or index states")
        return decoded

    @cached_property
    def _dictionary(self) -> bytes:
        page = self._source.read(*self._dictionary_range) if self._dictionary_range else None
        if page is None or header_of(page, self._chunk).kind != DICTIONARY:
            raise Damage("a dictionary page is missing")
        return page
