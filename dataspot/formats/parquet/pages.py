"""Lists the pages of a flat column chunk, from its page index or from its headers."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from dataspot.formats.base import Claims
from dataspot.formats.parquet import thrift
from dataspot.formats.parquet.footer import MAX_FOOTER_BYTES, Chunk, is_list_of
from dataspot.formats.parquet.headers import Walk, header_statistics
from dataspot.formats.parquet.schema import Column
from dataspot.formats.parquet.statistics import claims_from, claims_from_statistics
from dataspot.storage.files import ByteSource, Damage, Range

_PAGE_BYTES = 1 << 20
_PAGE_ROWS = 20_000


@dataclass(slots=True)
class PageList:
    starts: list[int]
    """The first row of each page that has rows, then the row count."""
    ranges: list[Range]
    dictionary: Range | None
    headers: list[bytes] | None = None
    """Set if the pages were found by walking."""


def list_pages(source: ByteSource, chunk: Chunk, writer: bytes) -> PageList:
    if not chunk.values:
        return PageList([0], [], None, headers=[])
    if chunk.offset_index_size > 0 and (pages := _from_index(source, chunk)):
        return pages
    walk = _walk(source, chunk, writer)
    return PageList(walk.starts, walk.ranges, walk.dictionary, headers=walk.headers)


def _walk(source: ByteSource, chunk: Chunk, writer: bytes) -> Walk:
    if pread := source.bare_pread():
        walk = Walk(chunk, writer, pread)
        try:
            walk.advance(walk.end)
        finally:
            source.meter.charge(walk.bytes_read, walk.reads)
        return walk
    walk = Walk(chunk, writer, lambda length, offset: source.read(offset, length))
    steps = _likely_pages(chunk, writer)
    while source.remote and walk.position < walk.end:
        left = walk.end - walk.position
        if walk.ranges:
            steps = -(-left // walk.ranges[-1][1])
        source.expect_walk(walk.position, left, steps)
        walk.advance(walk.position + 1)
    walk.advance(walk.end)
    return walk


def _likely_pages(chunk: Chunk, writer: bytes) -> int:
    """A guess at the number of data pages in a flat chunk, from its writer's defaults."""
    if writer.startswith((b"DuckDB", b"fastparquet")):
        return 1
    by_rows = 1 if writer.startswith(b"Polars") else -(-chunk.values // _PAGE_ROWS)
    return max(1, by_rows, chunk.uncompressed_size // _PAGE_BYTES)


def page_claims(source: ByteSource, chunk: Chunk, column: Column, pages: PageList) -> Claims:
    if pages.headers is not None:
        statistics = [header_statistics(header) for header in pages.headers]
        return claims_from_statistics(column.bounds, column.optional, statistics)
    count = len(pages.ranges)
    if chunk.column_index_size <= 0:
        return claims_from(None, column.optional, (), (), [-1] * count)
    index = _read_index(source, chunk.column_index, chunk.column_index_size)
    lists = [index.get(field) for field in (1, 2, 3)] + [index.get(5, [-1] * count)]
    for kind, items in zip((bool, bytes, bytes, int), lists, strict=True):
        if not is_list_of(kind, items) or len(items or ()) != count:
            raise Damage("a column index does not match its pages")
    entries = [
        (None, None, nulls) if all_null else (low, high, nulls)
        for all_null, low, high, nulls in zip(*lists, strict=True)
    ]
    return claims_from(column.bounds, column.optional, *zip(*entries, strict=True))


def _read_index(source: ByteSource, offset: int, size: int) -> dict[int, Any]:
    if size > MAX_FOOTER_BYTES or not 0 < offset <= source.file.size - size:
        raise Damage("a page index lies outside the file")
    try:
        index: dict[int, Any] = thrift.read_value(source.read(offset, size), 0, thrift.STRUCT)[0]
    except IndexError:
        raise Damage("a page index ends too soon") from None
    return index


def _from_index(source: ByteSource, chunk: Chunk) -> PageList | None:
    """None if it leaves gaps or has empty pages: then only the headers can tell what is there."""
    locations: Any = _read_index(source, chunk.offset_index, chunk.offset_index_size).get(1)
    if not is_list_of(dict, locations):
        raise Damage("a page index lists no pages")
    offsets, sizes, starts = ([entry.get(field) for entry in locations] for field in (1, 2, 3))
    if not is_list_of(int, offsets + sizes + starts):
        raise Damage("a page index lacks a field")
    ends = [offset + size for offset, size in zip(offsets, sizes, strict=True)]
    if not offsets or offsets[0] < chunk.start or ends != [*offsets[1:], chunk.start + chunk.size]:
        return None
    starts.append(chunk.values)
    if starts[0] != 0 or starts != sorted(starts) or min(sizes) <= 0:
        raise Damage("the pages in an index do not add up to their row group")
    if any(first == last for first, last in pairwise(starts)):
        return None
    dictionary = (chunk.start, offsets[0] - chunk.start) if offsets[0] > chunk.start else None
    return PageList(starts, list(zip(offsets, sizes, strict=True)), dictionary)
