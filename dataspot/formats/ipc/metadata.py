"""Finds the record batches of an Arrow file or stream, without reading their bodies."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from itertools import chain

import pyarrow as pa

from dataspot.formats.ipc.flatbuffers import Table
from dataspot.storage.files import ByteSource, Damage, Range, Unsupported

MAX_METADATA_BYTES = 256 << 20

_MAGIC = b"ARROW1"
_CONTINUATION = b"\xff\xff\xff\xff"
_PREFIX = 8
_TRAILER = 4 + len(_MAGIC)
_SCHEMA, _DICTIONARY_BATCH, _RECORD_BATCH = 1, 2, 3
_HEADERS_AT_ONCE = 256


def footer_range(source: ByteSource) -> Range:
    """Where the footer lies, with the length and the magic that follow it."""
    size = source.file.size
    if size == 0:
        raise Unsupported("the file is empty (0 bytes)", "Write it again, or remove it.")
    source.expect(max(0, size - (64 << 10)), min(size, 64 << 10))
    trailer = source.read(size - _TRAILER, _TRAILER) if size >= 8 + _TRAILER else b""
    if not trailer.endswith(_MAGIC):
        start = source.read(0, min(size, len(_MAGIC)))
        if start == _MAGIC:
            raise Damage("it is cut short, or still being written")
        if start.startswith(b"FEA1"):
            raise Unsupported("the file is Feather version 1", "Write it as version 2.")
        raise Unsupported("the file is not Arrow IPC", "Set 'format', or leave it out of the path.")
    length = int.from_bytes(trailer[:4], "little") + _TRAILER
    if length > size - 8:
        raise Damage("its footer is longer than the file")
    _check_metadata_size(length)
    return size - length, length


def _check_metadata_size(size: int) -> None:
    if size > MAX_METADATA_BYTES:
        raise Unsupported(
            f"the Arrow file's metadata is over the limit of {MAX_METADATA_BYTES >> 20} MiB",
            "Write larger batches, or split the file.",
        )


def batch_headers(source: ByteSource, footer: bytes) -> Iterator[Table]:
    """Each RecordBatch table. Field numbers are those of Arrow's File.fbs and Message.fbs."""
    blocks, end = Table.root(footer).structs(3, "qi4xq"), 0
    for offset, length, body in sorted(blocks):
        if offset < end or length < 8 or body < 0 or offset + length + body > source.file.size:
            raise Damage("its footer misplaces a record batch")
        _check_metadata_size(length)
        end = offset + length + body
    ranges = [(offset, length) for offset, length, _ in blocks]
    for first in range(0, len(ranges), _HEADERS_AT_ONCE):
        for data in source.read_many(ranges[first : first + _HEADERS_AT_ONCE]):
            message = Table.root(data[8 if data.startswith(_CONTINUATION) else 4 :])
            if message.scalar(1, "B") != _RECORD_BATCH:
                raise Damage("its footer misplaces a record batch")
            yield message.table(2)


def is_stream(source: ByteSource) -> bool:
    return source.file.size >= _PREFIX and source.read(0, 4) == _CONTINUATION


def walk_stream(source: ByteSource) -> tuple[Range, list[tuple[Table, list[Range]]]]:
    """Its schema message, and each RecordBatch table with the messages that decoding it takes."""
    messages, batches = _messages(source), []
    kind, _, schema = next(messages, (0, None, (0, 0)))
    if kind != _SCHEMA:
        raise Damage("it does not begin with a schema")
    dictionaries: dict[int, list[Range]] = {}
    for kind, header, extent in messages:
        if kind == _DICTIONARY_BATCH:
            number, is_delta = header.scalar(0, "q"), header.scalar(2, "?")
            dictionaries[number] = [*(dictionaries.get(number, ()) if is_delta else ()), extent]
        elif kind == _RECORD_BATCH:
            batches.append((header, [schema, *sorted(chain(*dictionaries.values())), extent]))
        else:
            raise Damage("it holds a message that is no batch")
    return schema, batches


def _messages(source: ByteSource) -> Iterator[tuple[int, Table, Range]]:
    at, size = 0, source.file.size
    while at + _PREFIX <= size:
        marker, length = struct.unpack("<4sI", source.read(at, _PREFIX))
        if marker != _CONTINUATION or (not length and at + _PREFIX < size):
            raise Damage("it holds bytes that are no part of its stream")
        if not length:
            return
        _check_metadata_size(length)
        message = Table.root(source.read(at + _PREFIX, length))
        total = _PREFIX + length + message.scalar(3, "Q")
        yield message.scalar(1, "B"), message.table(2), (at, total)
        at += total
    raise Damage("it is cut short, or still being written")


def buffer_shape(kind: pa.DataType) -> tuple[int, int, int]:
    """How many nodes and fixed buffers a column has, and how many views, which add more."""
    kind = getattr(kind, "storage_type", kind)
    types = pa.types
    no_validity = types.is_null(kind) or types.is_union(kind) or types.is_run_end_encoded(kind)
    is_view = types.is_string_view(kind) or types.is_binary_view(kind)
    shapes = [(1, kind.num_buffers - no_validity, int(is_view))]
    shapes += [buffer_shape(kind.field(i).type) for i in range(kind.num_fields)]
    nodes, buffers, views = map(sum, zip(*shapes, strict=True))
    return nodes, buffers, views


def column_sizes(batch: Table, shapes: Sequence[tuple[str, int, int, int]]) -> dict[str, int]:
    """Each column's bytes. Rules trust the batch's row count, so each column's must match it."""
    rows, nodes = batch.scalar(0, "q"), batch.structs(1, "qq")
    lengths = [length for _, length in batch.structs(2, "qq")]
    view_buffers = [count for (count,) in batch.structs(4, "q")]
    sizes, node, buffer, view = {}, 0, 0, 0
    for name, node_count, buffer_count, view_count in shapes:
        if node >= len(nodes) or nodes[node][0] != rows:
            raise Damage("a column does not have as many rows as its record batch")
        buffer_count += sum(view_buffers[view : view + view_count])
        sizes[name] = sum(lengths[buffer : buffer + buffer_count])
        node, buffer, view = node + node_count, buffer + buffer_count, view + view_count
    return sizes
