"""Parses a footer, page indexes and statistics."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from dataspot.formats.parquet import thrift
from dataspot.formats.parquet.chunks import Encoded, StatedChunk
from dataspot.formats.parquet.minifile import BYTE_ARRAY
from dataspot.formats.parquet.schema import LeafShape
from dataspot.formats.parquet.thrift import Long, Struct, field, list_field, long_field
from dataspot.storage.files import Damage, Unsupported

ENCRYPTED = "the Parquet file is encrypted", "Validate a decrypted copy."


class ParsedFooter:
    """Field numbers are those of FileMetaData and its parts in parquet.thrift."""

    def __init__(self, data: bytes) -> None:
        try:
            footer, encoded = _with_encoded_schema(data)
        except IndexError:
            raise Damage("its footer ends too soon") from None
        if 8 in footer:
            raise Unsupported(*ENCRYPTED)
        if encoded is None or 4 not in footer:
            raise Damage("its footer lacks the schema or the row groups")
        self.encoded_schema = encoded
        self.writer = field(footer, 6, b"")
        pairs = list_field(footer, 5, dict)
        self.key_values = [(field(p, 1, b""), field(p, 2, b"")) for p in pairs if 2 in p]
        self.orders = [next(iter(order), 0) for order in list_field(footer, 7, dict)]
        groups = list_field(footer, 4, dict)
        self.rows = [long_field(group, 3) for group in groups]
        self._chunks = [list_field(group, 1, dict) for group in groups]
        self.decoded_sizes = [
            max(long_field(group, 2), sum(map(_decoded_text_size, chunks)))
            for group, chunks in zip(groups, self._chunks, strict=True)
        ]

    def check_columns(self, leaves: Sequence[LeafShape]) -> None:
        """As pyarrow does when it reads them."""
        for chunks in self._chunks:
            if len(chunks) != len(leaves) or not all(map(_fits, map(_details, chunks), leaves)):
                raise Damage("a row group does not have the columns of its schema")

    def values(self, leaf: int) -> list[int]:
        return [long_field(_details(chunks[leaf]), 5) for chunks in self._chunks]

    def chunks(self, leaf: int) -> list[StatedChunk]:
        return [_stated(chunks[leaf]) for chunks in self._chunks]

    def statistics(self, leaf: int, legacy: bool) -> Encoded:
        details = (_details(chunks[leaf]) for chunks in self._chunks)
        return statistics((field(each, 12, Struct()) for each in details), legacy)


def statistics(structs: Iterable[Struct], legacy: bool) -> Encoded:
    """With `legacy`, the old fields count where the new ones are absent."""
    lows, highs, nulls = [], [], []
    for struct in structs:
        low, high = (2, 1) if legacy and 5 not in struct and 6 not in struct else (6, 5)
        lows.append(field(struct, low, b"") if low in struct else None)
        highs.append(field(struct, high, b"") if high in struct else None)
        nulls.append(long_field(struct, 3))
    return lows, highs, nulls


def offset_index(data: bytes) -> tuple[list[int], list[int], list[int]]:
    """The offset, size and first row of each page."""
    pages = list_field(_index(data), 1, dict)
    if not all(page.keys() >= {1, 2, 3} for page in pages):
        raise Damage("a page index lacks a field")
    offsets, starts = ([long_field(page, number) for page in pages] for number in (1, 3))
    return offsets, [field(page, 2, 0) for page in pages], starts


def column_index(data: bytes) -> Encoded:
    index = _index(data)
    all_null = list_field(index, 1, bool)
    lows, highs = list_field(index, 2, bytes), list_field(index, 3, bytes)
    nulls = list(map(int, list_field(index, 5, Long))) if 5 in index else [-1] * len(all_null)
    if not len(all_null) == len(lows) == len(highs) == len(nulls):
        raise Damage("a column index does not match its pages")

    def stated(bounds: list[bytes]) -> list[bytes | None]:
        return [None if empty else bound for empty, bound in zip(all_null, bounds, strict=True)]

    return stated(lows), stated(highs), nulls


def _index(data: bytes) -> Struct:
    try:
        index: Struct = thrift.read_value(data, 0, thrift.STRUCT)[0]
    except IndexError:
        raise Damage("a page index ends too soon") from None
    return index


def _with_encoded_schema(data: bytes) -> tuple[Struct, bytes | None]:
    footer, schema = Struct(), None
    at = number = 0
    while True:
        number, kind, start = thrift.read_field(data, at, number)
        if not kind:
            return footer, schema
        at = start
        if kind > thrift.FALSE:
            footer[number], at = thrift.read_value(data, start, kind)
        if (number, kind) == (2, thrift.LIST):
            schema = data[start:at]


def _details(chunk: Struct) -> Struct:
    return field(chunk, 3, Struct())


def _decoded_text_size(chunk: Struct) -> int:
    """Long text in a dictionary is small until it is decoded."""
    return long_field(field(_details(chunk), 16, Struct()), 1, 0)


def _stated(chunk: Struct) -> Any:
    details = _details(chunk)
    return (
        bool(field(chunk, 1, b"")),
        field(details, 4, -1),
        *(long_field(details, number) for number in (5, 6, 7, 9, 11)),
        *(long_field(chunk, 4), field(chunk, 5, -1), long_field(chunk, 6), field(chunk, 7, -1)),
    )


def _fits(details: Struct, leaf: LeafShape) -> bool:
    sizes = field(details, 16, Struct())
    return (
        field(details, 1, -1) == leaf.physical
        and (1 not in sizes or leaf.physical == BYTE_ARRAY)
        and len(list_field(sizes, 2, Long)) in (0, leaf.max_repetition + 1)
        and len(list_field(sizes, 3, Long)) in (0, leaf.max_definition + 1)
    )
