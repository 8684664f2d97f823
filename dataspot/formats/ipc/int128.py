"""Polars' Int128 and UInt128. pyarrow refuses any schema that has one, so no column could be read.

Such a schema is edited to call them 16 plain bytes, which have the same layout, and those bytes are
turned into decimals.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dataspot.formats.ipc.flatbuffers import Table
from dataspot.storage.files import Damage
from dataspot.values.arrays import byte_rows, from_rows
from dataspot.values.leaves import map_leaves

DECIMAL = pa.decimal256(39, 0)

_NOTE = b"dataspot.int128"
# Numbers from Arrow's Schema.fbs: members of its Type union, then fields of Schema, Field and Int.
_INT, _FIXED_SIZE_BINARY = 2, 15
_FIELDS, _TYPE_KIND, _TYPE, _CHILDREN, _BIT_WIDTH, _IS_SIGNED = 1, 2, 3, 5, 0, 1


class Disguise(NamedTuple):
    edits: dict[int, int]
    """The new value of each byte to change, by its offset."""
    signs: list[bytes | None]
    """For each leaf of the schema: b"signed" or b"unsigned" if it has 128 bits."""

    def applied(self, data: bytes, offset: int = 0) -> bytes:
        """`data` is what lies at this offset."""
        edits = {
            at - offset: byte for at, byte in self.edits.items() if 0 <= at - offset < len(data)
        }
        if not edits:
            return data
        edited = bytearray(data)
        for at, byte in edits.items():
            edited[at] = byte
        return bytes(edited)

    def noted(self, schema: pa.Schema) -> pa.Schema:
        """The edited schema, with a note on each leaf that stands for an integer."""
        signs = iter(self.signs)

        def note(leaf: pa.Field) -> pa.Field:
            sign = next(signs, None)
            return leaf.with_metadata((leaf.metadata or {}) | {_NOTE: sign}) if sign else leaf

        return pa.schema([map_leaves(field, note) for field in schema])


def disguise(schema: Table, offset: int) -> Disguise:
    """`schema` is a Schema table, in a buffer that lies at this offset."""
    edits, signs = {}, list[bytes | None]()
    for leaf in _leaves(schema.tables(_FIELDS), len(schema.data)):
        if leaf.scalar(_TYPE_KIND, "B") != _INT or leaf.table(_TYPE).scalar(_BIT_WIDTH, "i") != 128:
            signs.append(None)
            continue
        integer = leaf.table(_TYPE)
        signs.append(b"signed" if integer.scalar(_IS_SIGNED, "?") else b"unsigned")
        edits[offset + leaf.find(_TYPE_KIND)] = _FIXED_SIZE_BINARY
        edits[offset + integer.find(_BIT_WIDTH)] = 16  # FixedSizeBinary has its byte width here.
    return Disguise(edits, signs)


def _leaves(fields: Sequence[Table], limit: int) -> Iterator[Table]:
    pending = list(reversed(fields))
    for _ in range(limit):
        if not pending:
            return
        field = pending.pop()
        if children := field.tables(_CHILDREN):
            pending += reversed(children)
        else:
            yield field
    raise Damage("its Arrow schema does not hold together")


def read_schema(message: bytes) -> tuple[pa.Schema, Disguise | None]:
    """From an IPC schema message. The disguise's offsets count from the message's start."""
    try:
        return pa.ipc.read_schema(pa.py_buffer(message)), None
    except pa.ArrowNotImplementedError:
        start = 8 if message.startswith(b"\xff" * 4) else 4
    try:
        found = disguise(Table.root(message[start:]).table(2), start)
    except struct.error:
        raise Damage("its Arrow schema does not hold together") from None
    return found.noted(pa.ipc.read_schema(pa.py_buffer(found.applied(message)))), found


def as_declared(leaf: pa.Field) -> pa.Field:
    """A leaf that `Disguise.noted` marked, as a decimal. Any other stays as it is."""
    is_integer = _NOTE in (leaf.metadata or ()) and leaf.type == pa.binary(16)
    return leaf.with_type(DECIMAL) if is_integer else leaf


def to_decimals(raw: pa.Array, leaf: pa.Field) -> pa.Array:
    low = byte_rows(raw)  # Little-endian, in Parquet too.
    wide = np.zeros((len(raw), DECIMAL.byte_width), np.uint8)
    wide[:, :16] = low
    if leaf.metadata[_NOTE] == b"signed":
        wide[low[:, -1] >= 0x80, 16:] = 0xFF
    return from_rows(wide, DECIMAL, raw)
