"""Builds the small Parquet files through which pyarrow decodes what we choose."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

# pyarrow.parquet offers the same class, but takes 30 ms to import every cloud file system too.
from pyarrow._parquet import ParquetReader

from dataspot.formats.parquet.thrift import (
    BINARY,
    I32,
    STRUCT,
    binary,
    integer,
    list_header,
    struct,
)

MAGIC = b"PAR1"
BOOLEAN, INT32, INT64, INT96, FLOAT, DOUBLE, BYTE_ARRAY, FIXED_BYTES = range(8)
PHYSICAL_TYPES = (
    "BOOLEAN", "INT32", "INT64", "INT96", "FLOAT", "DOUBLE", "BYTE_ARRAY", "FIXED_LEN_BYTE_ARRAY"
)  # fmt: skip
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


def open_reader(source: Any, **options: Any) -> Any:
    reader = ParquetReader()
    reader.open(
        source,
        pre_buffer=False,
        arrow_extensions_enabled=True,
        page_checksum_verification=True,
        **options,
    )
    return reader


def open_parts(*parts: bytes) -> Any:
    """A reader of the file made of these bytes. The first part lies at offset 4."""
    return open_reader(pa.BufferReader(b"".join((MAGIC, *parts))))
