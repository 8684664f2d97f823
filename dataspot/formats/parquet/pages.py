"""Lists the pages of a column chunk, from its page index or from its headers."""

from __future__ import annotations

from itertools import pairwise

from dataspot.formats.base import Claims
from dataspot.formats.parquet.chunks import Chunk, PageList
from dataspot.formats.parquet.core import CoreFile
from dataspot.formats.parquet.footer import MAX_FOOTER_BYTES
from dataspot.formats.parquet.reference import metadata
from dataspot.formats.parquet.reference.headers import Walk
from dataspot.formats.parquet.schema import Column
from dataspot.formats.parquet.statistics import claims_from
from dataspot.storage.files import ByteSource, Damage

_PAGE_BYTES = 1 << 20
_PAGE_ROWS = 20_000


def pages_in_index(
    source: ByteSource, core: CoreFile | None, chunk: Chunk, rows: int
) -> PageList | None:
    """None if there is no index, or it leaves gaps or has empty pages: then only headers tell."""
    if chunk.offset_index_size <= 0:
        return None
    data = _fetch_index(source, chunk.offset_index, chunk.offset_index_size)
    offsets, sizes, starts = (core and core.offset_index(data)) or metadata.offset_index(data)
    ends = [offset + size for offset, size in zip(offsets, sizes, strict=True)]
    if not offsets or offsets[0] < chunk.start or ends != [*offsets[1:], chunk.start + chunk.size]:
        return None
    starts.append(rows)
    if starts[0] != 0 or starts != sorted(starts) or min(sizes) <= 0:
        raise Damage("the pages in an index do not add up to their row group")
    if any(first == last for first, last in pairwise(starts)):
        return None
    dictionary = (chunk.start, offsets[0] - chunk.start) if offsets[0] > chunk.start else None
    return PageList(starts, list(zip(offsets, sizes, strict=True)), dictionary)


def pages_by_headers(
    source: ByteSource, core: CoreFile | None, chunk: Chunk, writer: bytes
) -> PageList:
    """Of a column with one value a row."""
    if core and (pages := core.walk(chunk)):
        return pages
    walk = Walk(chunk, writer, source.read)
    steps = _likely_pages(chunk, writer)
    while source.remote and walk.position < walk.end:
        left = walk.end - walk.position
        if walk.ranges:
            steps = -(-left // walk.ranges[-1][1])
        source.expect_walk(walk.position, left, steps)
        walk.advance(walk.position + 1)
    walk.advance(walk.end)
    return PageList(walk.starts, walk.ranges, walk.dictionary, walk.statistics)


def page_claims(
    source: ByteSource, core: CoreFile | None, chunk: Chunk, column: Column, pages: PageList
) -> Claims:
    count = len(pages.ranges)
    if pages.header_statistics:
        stated = pages.header_statistics(bool(column.bounds and column.bounds.legacy))
    elif chunk.column_index_size > 0:
        data = _fetch_index(source, chunk.column_index, chunk.column_index_size)
        stated = (core and core.column_index(data)) or metadata.column_index(data)
        if len(stated[0]) != count:
            raise Damage("a column index does not match its pages")
    else:
        return claims_from(None, column.optional, (), (), [-1] * count)
    return claims_from(column.bounds, column.optional, *stated)


def _likely_pages(chunk: Chunk, writer: bytes) -> int:
    """A guess at the number of data pages in a flat chunk, from its writer's defaults."""
    if writer.startswith((b"DuckDB", b"fastparquet")):
        return 1
    by_rows = 1 if writer.startswith(b"Polars") else -(-chunk.values // _PAGE_ROWS)
    return max(1, by_rows, chunk.uncompressed_size // _PAGE_BYTES)


def _fetch_index(source: ByteSource, offset: int, size: int) -> bytes:
    if size > MAX_FOOTER_BYTES or not 0 < offset <= source.file.size - size:
        raise Damage("a page index lies outside the file")
    return source.read(offset, size)
