"""As much of Thrift's compact protocol as Parquet's metadata needs.

Readers take bytes and a position, and return the next position. Bytes that end too soon raise
IndexError, and any other fault raises Damage. No count in the input is trusted for allocation.
"""

from __future__ import annotations

from typing import Any, TypeVar

from dataspot.storage.files import Damage

MAX_DEPTH = 32

T = TypeVar("T")
Struct = dict[int, Any]
"""The values of a struct's fields, by their numbers."""

TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, SET, MAP, STRUCT, UUID = range(1, 14)
FIXED_WIDTHS = {TRUE: 1, FALSE: 1, BYTE: 1, DOUBLE: 8, UUID: 16}
"""Of values in a list. A boolean field has no bytes of its own."""


class Long(int):
    """An I64. pyarrow ignores a field that has another width, so the width must be checked."""


def read_varint(data: bytes, at: int) -> tuple[int, int]:
    byte = data[at]
    if byte < 128:
        return byte, at + 1
    value = byte & 127
    for shift in (7, 14, 21, 28, 35, 42, 49, 56, 63):
        at += 1
        byte = data[at]
        if byte < 128:
            value |= byte << shift
            if value >> 64:
                break
            return value, at + 1
        value |= (byte & 127) << shift
    raise Damage("a number in its metadata is too long")


def read_field(data: bytes, at: int, previous: int) -> tuple[int, int, int]:
    """A field's number and kind. Kind 0 ends the struct."""
    byte = data[at]
    if byte > 15 and byte & 15:
        return previous + (byte >> 4), byte & 15, at + 1
    if not byte & 15:
        return 0, 0, at + 1
    number, at = read_varint(data, at + 1)
    return (number >> 1) ^ -(number & 1), byte, at


def read_list_header(data: bytes, at: int) -> tuple[int, int, int]:
    """A list's length and the kind of its items."""
    byte = data[at]
    count, at = read_varint(data, at + 1) if byte >= 0xF0 else (byte >> 4, at + 1)
    if count > len(data) - at:
        raise IndexError
    return count, byte & 15, at


def read_value(data: bytes, at: int, kind: int, depth: int = 0) -> tuple[Any, int]:
    """A struct becomes a dict by field number."""
    if I16 <= kind <= I64:
        value, at = read_varint(data, at)
        value = (value >> 1) ^ -(value & 1)
        return Long(value) if kind == I64 else value, at
    if kind == BINARY:
        size, at = read_varint(data, at)
        if at + size > len(data):
            raise IndexError
        return data[at : at + size], at + size
    if kind in (TRUE, FALSE):
        return data[at] == TRUE, at + 1
    if kind in FIXED_WIDTHS:
        end = at + FIXED_WIDTHS[kind]
        if end > len(data):
            raise IndexError
        return data[at:end], end
    if depth >= MAX_DEPTH:
        raise Damage(f"its metadata nests deeper than the limit of {MAX_DEPTH} levels")
    if kind == STRUCT:
        fields: Struct = {}
        number = 0
        while True:
            number, kind, at = read_field(data, at, number)
            if kind > FALSE:
                fields[number], at = read_value(data, at, kind, depth + 1)
            elif kind:
                fields[number] = kind == TRUE
            else:
                return fields, at
    if kind in (LIST, SET):
        count, kind, at = read_list_header(data, at)
        items = []
        for _ in range(count):
            item, at = read_value(data, at, kind, depth + 1)
            items.append(item)
        return items, at
    raise Damage("its metadata holds a value of no known type")


def field(struct: Struct, number: int, absent: T) -> T:
    """A field's value, which must have the type of `absent`."""
    value: T = struct.get(number, absent)
    if type(value) is not type(absent):
        raise Damage("a field of its metadata has the wrong type")
    return value


def long_field(struct: Struct, number: int, absent: int = -1) -> int:
    return int(field(struct, number, Long(absent)))


def list_field(struct: Struct, number: int, kind: type[T]) -> list[T]:
    items = field(struct, number, list[T]())
    if any(type(item) is not kind for item in items):
        raise Damage("a field of its metadata has the wrong type")
    return items


def varint(value: int) -> bytes:
    if value < 0x80:
        return bytes((value,))
    if value < 0x4000:
        return bytes((value & 127 | 128, value >> 7))
    encoded = bytearray()
    while value > 127:
        encoded.append(value & 127 | 128)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def integer(value: int) -> bytes:
    return varint((value << 1) ^ (value >> 63))


def binary(value: bytes) -> bytes:
    return varint(len(value)) + value


def list_header(count: int, kind: int) -> bytes:
    return bytes((count << 4 | kind,)) if count < 15 else bytes((0xF0 | kind,)) + varint(count)


def struct(*fields: tuple[int, int, bytes]) -> bytes:
    """Encode ascending (number, kind, encoded value) fields, at most 15 numbers apart."""
    encoded, previous = b"", 0
    for number, kind, value in fields:
        encoded += bytes(((number - previous) << 4 | kind,)) + value
        previous = number
    return encoded + b"\0"
