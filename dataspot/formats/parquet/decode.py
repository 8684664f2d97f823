"""Decodes chosen pages of a flat column."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from typing import Any

import cramjam
import pyarrow as pa

from dataspot.formats.parquet import minifile, thrift
from dataspot.formats.parquet.headers import DATA, DATA_V2, DICTIONARY, Page
from dataspot.formats.parquet.schema import Column
from dataspot.storage.files import Damage, Unsupported

PLAIN, RLE = 0, 3
DICTIONARY_ENCODINGS = (2, 8)
UNCOMPRESSED, SNAPPY, LZO, ZSTD, LZ4_RAW = 0, 1, 3, 6, 7

_ZSTD = pa.Codec("zstd")
_WRONG_SIZE = "a page does not have the size that its header states"


def check_codec(codec: int) -> None:
    if codec == LZO or codec > LZ4_RAW:
        name = "LZO" if codec == LZO else f"an unknown codec ({codec})"
        raise Unsupported(f"the file is compressed with {name}", "Write it with Snappy or Zstd.")


def unpack_dictionary(page: Page, codec: int) -> list[Any]:
    """The parts of the same page uncompressed, to put before pages that use it."""
    if page.kind != DICTIONARY:
        raise Damage("a dictionary page is missing")
    _verify(page)
    header = minifile.dictionary_page_header(page.size, page.values, page.encoding)
    return [header, _decompress(page.body, page.size, codec)]


def decode_pages(
    pages: Sequence[Page], dictionary: Sequence[Any], column: Column, codec: int, writer: bytes
) -> list[pa.ChunkedArray]:
    """The raw values of each page. All that need a decoder share one small file."""
    ready: dict[int, pa.ChunkedArray] = {}
    parts = list(dictionary)
    rows = 0
    for i, page in enumerate(pages):
        _verify(page)
        levels, body = _unpack(page, codec, writer)
        if (array := _view(page, levels, body, column)) is not None:
            ready[i] = pa.chunked_array([array])
            continue
        rows += page.values
        if page.kind == DATA:
            header = minifile.data_page_header(
                page.size, page.size, page.values, page.encoding, page.level_encoding
            )
        else:
            header = minifile.data_page_v2_header(
                len(levels) + len(body), page.values, page.nulls, page.encoding, len(levels)
            )
        parts += (header, levels, body)
    if rows:
        size = sum(map(len, parts))
        entry = minifile.chunk_entry(column.leaves[0].physical, UNCOMPRESSED, rows, 4, size)
        schema = minifile.schema_list(column.elements, 1)
        footer = minifile.footer(schema, [entry], rows, writer, column.arrow_schema)
        decoded = minifile.open_parts(*parts, footer).read_column(0)
        if len(decoded) != rows:
            raise Damage("a page holds fewer values than its header states")
        start = 0
        for i, page in enumerate(pages):
            if i not in ready:
                ready[i] = decoded.slice(start, page.values)
                start += page.values
    return [ready[i] for i in range(len(pages))]


def _verify(page: Page) -> None:
    if page.checksum is not None and zlib.crc32(page.body) != page.checksum:
        raise Damage("a page fails its checksum")


def _unpack(page: Page, codec: int, writer: bytes) -> tuple[bytes, pa.Buffer]:
    """A V2 page's definition levels, and the rest of any page, uncompressed."""
    if page.kind != DATA_V2:
        return b"", _decompress(page.body, page.size, codec)
    split = page.repetition_bytes + page.definition_bytes
    if not 0 <= page.repetition_bytes <= split <= min(page.size, len(page.body)):
        raise Damage(_WRONG_SIZE)
    # Before version 2, parquet-cpp compressed pages that it marked as not (ARROW-10353).
    if not page.compressed and not writer.startswith(b"parquet-cpp version 1."):
        codec = UNCOMPRESSED
    levels = bytes(page.body[page.repetition_bytes : split])
    return levels, _decompress(page.body[split:], page.size - split, codec)


def _decompress(body: memoryview, size: int, codec: int) -> pa.Buffer:
    """`pa.Codec` does not say how much it wrote, so it serves only where that can be checked."""
    if codec == UNCOMPRESSED:
        if len(body) != size:
            raise Damage(_WRONG_SIZE)
        return pa.py_buffer(body)
    if size == 0:
        return pa.py_buffer(b"")
    if codec == ZSTD:
        return _ZSTD.decompress(body, size)
    if codec == SNAPPY:
        return _from_snappy(body, size)
    # As a page of one wide value, which also takes care of Hadoop's framing of LZ4.
    check_codec(codec)
    header = minifile.data_page_header(size, len(body), 1, PLAIN, RLE)
    schema = minifile.schema_list([minifile.fixed_bytes_element(b"page", size, 0)], 1)
    entry = minifile.chunk_entry(minifile.FIXED_BYTES, codec, 1, 4, len(header) + len(body))
    value = minifile.open_parts(header, body, minifile.footer(schema, [entry], 1)).read_column(0)
    return value.chunk(0).buffers()[1].slice(0, size)


def _from_snappy(body: memoryview, size: int) -> pa.Buffer:
    """cramjam is over twice as fast at this as pyarrow, and most of a page's cost lies here."""
    padding = -size % 16  # Plain values end the page, so this aligns them.
    buffer = pa.allocate_buffer(padding + size)
    try:
        written = cramjam.snappy.decompress_raw_into(body, memoryview(buffer)[padding:])
    except cramjam.DecompressionError:
        raise Damage("a page cannot be decompressed") from None
    if written != size:
        raise Damage(_WRONG_SIZE)
    return buffer.slice(padding)


def _view(page: Page, levels: bytes, body: pa.Buffer, column: Column) -> pa.Array | None:
    """The page's values where they lie, if they are PLAIN numbers with no null among them."""
    if not column.width or page.encoding != PLAIN:
        return None
    skip = len(body) - page.values * column.width
    if skip < 0:
        return None
    expected = thrift.varint(page.values << 1) + b"\x01" if column.optional else b""
    if page.kind == DATA and column.optional:
        if page.level_encoding != RLE:
            return None
        expected = len(expected).to_bytes(4, "little") + expected
        levels = body.slice(0, skip).to_pybytes()
    elif skip:
        return None
    if levels != expected:
        return None
    values = body.slice(skip)
    if values.address % column.width:
        values = pa.py_buffer(values.to_pybytes())
    return pa.Array.from_buffers(column.field.type, page.values, [None, values], 0)
