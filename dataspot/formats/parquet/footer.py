"""Reads a file's footer.

pyarrow's footer objects end the process on some damaged statistics and on encrypted columns, so
the row groups are read here, and pyarrow only ever sees footers that we build.
"""

from __future__ import annotations

import re
from collections import deque
from dataclasses import dataclass
from typing import Any, NamedTuple

from dataspot.formats.parquet import thrift
from dataspot.formats.parquet.picker import Fields, Picker, number
from dataspot.formats.parquet.thrift import BINARY, I32, I64, LIST, STRUCT
from dataspot.storage.files import ByteSource, Damage, Unsupported

MAGIC = b"PAR1"
MAX_FOOTER_BYTES = 256 << 20
REMOTE_TAIL_BYTES = 64 << 10

STATISTICS = {6: BINARY, 5: BINARY, 2: BINARY, 1: BINARY, 3: I64}
"""The minimum and maximum, their legacy forms, and the null count."""

_CHUNKS = Picker(
    {
        (1,): BINARY,  # file_path
        (3, 4): I32,  # codec
        (3, 5): I64,  # num_values
        (3, 6): I64,  # total_uncompressed_size
        (3, 7): I64,  # total_compressed_size
        (3, 9): I64,  # data_page_offset
        (3, 11): I64,  # dictionary_page_offset
        (4,): I64,  # offset_index_offset
        (5,): I32,  # offset_index_length
        (6,): I64,  # column_index_offset
        (7,): I32,  # column_index_length
        **{(3, 12, field): kind for field, kind in STATISTICS.items()},
        (3, 16, 1): I64,  # unencoded_byte_array_data_bytes
    }
)
_EARLY_PARQUET_MR = re.compile(rb"parquet-mr($| version 1\.[012]\.)")
_ENCRYPTED = "the Parquet file is encrypted", "Validate a decrypted copy."

# The files of a dataset mostly share their schema, byte for byte.
_recent_schemas: deque[bytes] = deque(maxlen=8)


class Chunk(NamedTuple):
    """Where one leaf column of one row group lies. An absent index has a size below 1."""

    start: int
    size: int
    codec: int
    values: int
    uncompressed_size: int
    offset_index: int
    offset_index_size: int
    column_index: int
    column_index_size: int


class RowGroup(NamedTuple):
    rows: int
    decoded_size: int
    """A rough figure."""
    chunks: list[Fields]


@dataclass(frozen=True, slots=True)
class Footer:
    schema: bytes
    """The list of schema elements, still encoded."""
    row_groups: list[RowGroup]
    key_values: dict[bytes, bytes]
    writer: bytes
    orders: tuple[int, ...]
    """The kind of order that each leaf's statistics follow. Empty if the file does not say."""
    offset: int

    def chunk(self, fields: Fields) -> Chunk:
        if fields[0] not in (None, b"\0"):
            raise Unsupported(
                "the Parquet file keeps its columns in other files",
                "Point the path at the data files, not at a summary such as _metadata.",
            )
        codec, values, uncompressed, size, start, dictionary, *indexes = map(number, fields[1:11])
        # Writers put 0 for "no dictionary", and for "no data page" in an empty row group.
        if dictionary >= len(MAGIC) and (dictionary < start or start == 0):
            start = dictionary
        if min(codec, values, size) < 0 or (values and not 4 <= start <= self.offset - size):
            raise Damage("its footer puts a column outside the file")
        if understates_sizes(self.writer):
            size = min(size + 100, self.offset - start)
        return Chunk(start, size, codec, values, uncompressed, *indexes)


def understates_sizes(writer: bytes) -> bool:
    """Early parquet-mr left the dictionary's header out of a chunk's size (PARQUET-816)."""
    return _EARLY_PARQUET_MR.match(writer) is not None


def chunk_values(fields: Fields) -> int:
    return number(fields[2])


def chunk_statistics(fields: Fields) -> Fields:
    return fields[11:16]


def read_footer(source: ByteSource) -> Footer:
    size = source.file.size
    if size == 0:
        raise Unsupported("the file is empty (0 bytes)", "Write it again, or remove it.")
    length = min(size, REMOTE_TAIL_BYTES if source.remote else 8)
    tail = source.read(size - length, length)
    if tail.endswith(b"PARE"):
        raise Unsupported(*_ENCRYPTED)
    if size < 12 or not tail.endswith(MAGIC):
        if source.read(0, min(size, 4)) == MAGIC:
            raise Damage("it is cut short, or still being written")
        raise Unsupported("the file is not Parquet", "Set 'format', or leave it out of the path.")
    length = int.from_bytes(tail[-8:-4], "little")
    offset = size - 8 - length
    if offset < len(MAGIC):
        raise Damage("its footer is longer than the file")
    if length > MAX_FOOTER_BYTES:
        raise Unsupported(
            f"the Parquet footer is over the limit of {MAX_FOOTER_BYTES >> 20} MiB",
            "Write larger row groups, or split the file.",
        )
    if (missing := length + 8 - len(tail)) > 0:
        tail = source.read(offset, missing) + tail
    try:
        return _parse(tail[-8 - length : -8], offset)
    except IndexError:
        raise Damage("its footer ends too soon") from None


def _parse(data: bytes, offset: int) -> Footer:
    found: dict[int, Any] = {}
    schema = row_groups = None
    at = field = 0
    while True:
        field, kind, at = thrift.read_field(data, at, field)
        if not kind:
            break
        if (field, kind) == (2, LIST):
            schema = _schema_at(data, at)
            at += len(schema)
        elif (field, kind) == (4, LIST):
            count, at = _structs(data, at)
            row_groups = []
            for _ in range(count):
                group, at = _row_group(data, at)
                row_groups.append(group)
        elif kind > thrift.FALSE:
            found[field], at = thrift.read_value(data, at, kind)
    if 8 in found:
        raise Unsupported(*_ENCRYPTED)
    if schema is None or row_groups is None:
        raise Damage("its footer lacks the schema or the row groups")
    pairs, writer, orders = found.get(5, []), found.get(6, b""), found.get(7, [])
    if not (is_list_of(dict, pairs) and is_list_of(dict, orders) and isinstance(writer, bytes)):
        raise Damage("a field of its footer has the wrong type")
    key_values = {
        pair[1]: pair[2] for pair in pairs if is_list_of(bytes, [pair.get(1), pair.get(2)])
    }
    kinds = tuple(next(iter(order), 0) for order in orders)
    return Footer(schema, row_groups, key_values, writer, kinds, offset)


def is_list_of(kind: type, value: Any) -> bool:
    return isinstance(value, list) and set(map(type, value)) <= {kind}


def _schema_at(data: bytes, at: int) -> bytes:
    for schema in tuple(_recent_schemas):
        if data.startswith(schema, at):
            return schema
    schema = data[at : thrift.read_value(data, at, LIST)[1]]
    _recent_schemas.appendleft(schema)
    return schema


def _structs(data: bytes, at: int) -> tuple[int, int]:
    count, kind, at = thrift.read_list_header(data, at)
    if count and kind != STRUCT:
        raise Damage("a field of its footer has the wrong type")
    return count, at


def _row_group(data: bytes, at: int) -> tuple[RowGroup, int]:
    chunks: list[Fields] = []
    rows, size, field, pick = -1, 0, 0, _CHUNKS.pick
    while True:
        field, kind, at = thrift.read_field(data, at, field)
        if not kind:
            break
        if field == 1 and kind == LIST:
            count, at = _structs(data, at)
            for _ in range(count):
                fields, at = pick(data, at)
                chunks.append(fields)
        elif kind > thrift.FALSE:
            value, at = thrift.read_value(data, at, kind)
            if field == 2 and kind == I64:
                size = value
            elif field == 3 and kind == I64:
                rows = value
    if rows < 0:
        raise Damage("a row group has no row count")
    # Long text in a dictionary is small until it is decoded.
    text_size = sum([number(fields[16]) for fields in chunks if fields[16]])
    return RowGroup(rows, max(size, text_size), chunks), at
