"""Builds the small Parquet files through which pyarrow decodes what we choose."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

# pyarrow.parquet offers the same class, but imports every cloud file system too.
from pyarrow._parquet import ParquetReader

from dataspot.formats.parquet.footer import MAGIC
from dataspot.formats.parquet.thrift import (
    BINARY,
    I32,
    STRUCT,
    binary,
    integer,
    list_header,
    struct,
)

BOOLEAN, INT32, INT64, INT96, FLOAT, DOUBLE, BYTE_ARRAY, FIXED_BYTES = range(8)
REQUIRED, OPTIONAL, REPEATED = range(3)
ARROW_SCHEMA = b"ARROW:schema"


def schema_list(elements: Sequence[bytes], columns: int) -> bytes:
    """The encoded schema of a file with these elements under its root."""
    root = struct((4, BINARY, binary(b"schema")), (5, I32, integer(columns)))
    return list_header(len(elements) + 1, STRUCT) + root + b"".join(elements)


def fixed_bytes_element(name: bytes, width: int, repetition: int) -> bytes:
    return struct(
        (1, I32, integer(FIXED_BYTES)),
        (2, I32, integer(width)),
        (3, I32, integer(repetition)),
        (4, BINARY, binary(name)),
    )


def chunk_entry(physical: int, codec: int, values: int, start: int, size: int) -> bytes:
    """A ColumnChunk. pyarrow finds a dictionary at `start` without being told of it."""
    length = integer(size)
    return b"\x26\0\x1c\x15%c\x19\x05\x19\x08\x15%b\x16%b\x16%b\x16%b\x26%b\0\0" % (
        physical * 2,
        integer(codec),
        integer(values),
        length,
        length,
        integer(start),
    )


def footer(
    schema: bytes,
    chunks: Sequence[bytes] = (),
    rows: int = 0,
    writer: bytes = b"",
    arrow_schema: bytes | None = None,
) -> bytes:
    """The end of a file that has one row group, or none if there are no chunks."""
    count = integer(rows)
    groups = pairs = b"\x0c"
    if chunks:
        entries = list_header(len(chunks), STRUCT) + b"".join(chunks)
        groups = b"\x1c\x19%b\x16\0\x16%b\0" % (entries, count)
    if arrow_schema is not None:
        pairs = b"\x1c" + struct(
            (1, BINARY, binary(ARROW_SCHEMA)), (2, BINARY, binary(arrow_schema))
        )
    encoded = b"\x15\x02\x19%b\x16%b\x19%b\x19%b\x18%b\0" % (
        schema,
        count,
        groups,
        pairs,
        binary(writer),
    )
    return encoded + len(encoded).to_bytes(4, "little") + MAGIC


def data_page_header(
    size: int, stored_size: int, values: int, encoding: int, level_encoding: int
) -> bytes:
    return b"\x15\0\x15%b\x15%b\x2c\x15%b\x15%b\x15%b\x15\x06\0\0" % (
        integer(size),
        integer(stored_size),
        integer(values),
        integer(encoding),
        integer(level_encoding),
    )


def data_page_v2_header(size: int, values: int, nulls: int, encoding: int, levels: int) -> bytes:
    """Of an uncompressed page of a flat column."""
    length, count = integer(size), integer(values)
    return b"\x15\x06\x15%b\x15%b\x5c\x15%b\x15%b\x15%b\x15%b\x15%b\x15\0\x12\0\0" % (
        length,
        length,
        count,
        integer(nulls),
        count,
        integer(encoding),
        integer(levels),
    )


def dictionary_page_header(size: int, values: int, encoding: int) -> bytes:
    """Of an uncompressed page."""
    length = integer(size)
    return b"\x15\x04\x15%b\x15%b\x4c\x15%b\x15%b\0\0" % (
        length,
        length,
        integer(values),
        integer(encoding),
    )


def open_reader(source: Any, **options: Any) -> Any:
    reader = ParquetReader()
    reader.open(source, pre_buffer=False, arrow_extensions_enabled=True, **options)
    return reader


def open_parts(*parts: Any) -> Any:
    """A reader of the file made of these buffers. The first one lies at offset 4."""
    # Unlike `bytes.join`, this lets other threads run while a dictionary is copied.
    joined = np.concatenate([np.frombuffer(part, np.uint8) for part in (MAGIC, *parts)])
    return open_reader(pa.BufferReader(pa.py_buffer(joined)))
