"""Turns the statistics of chunks and pages into claims, where their order is known."""

from __future__ import annotations

import re
import struct
from collections.abc import Sequence
from decimal import Decimal
from typing import Any
from uuid import UUID

import pyarrow as pa

from dataspot.formats.base import Claims
from dataspot.formats.parquet import minifile
from dataspot.records import record
from dataspot.values.times import tick

_TYPE_ORDER, _IEEE_754_ORDER = 1, 2
_NUMBER_CODES = {
    minifile.BOOLEAN: "B",
    minifile.INT32: "i",
    minifile.INT64: "q",
    minifile.FLOAT: "f",
    minifile.DOUBLE: "d",
}
_LONGEST_DECIMAL = 64
# Before Arrow 4, decimals stored as bytes were compared wrongly (PARQUET-1655).
_MISORDERS_DECIMALS = re.compile(rb"parquet-cpp(-arrow)? version [0-3]\.")


@record(slots=True)
class Bounds:
    """How to read a column's minima and maxima."""

    code: str | None
    """For `struct`, or None for bytes."""
    legacy: bool
    """Whether the old fields, which are always in signed order, apply too."""
    factor: int = 1
    decimal_scale: int | None = None
    uuid: bool = False
    """Whether to give the bytes as a UUID's text, as rules see the values."""

    def decode(self, encoded: Sequence[bytes | None]) -> list[Any]:
        if self.uuid:
            return [_uuid_text(raw) for raw in encoded]
        values: list[Any] = list(encoded)
        if self.code:
            width = struct.calcsize("<" + self.code)
            if None not in values and set(map(len, values)) == {width}:
                values = list(struct.unpack(f"<{len(values)}{self.code}", b"".join(values)))
            else:
                values = [
                    struct.unpack("<" + self.code, raw)[0] if raw and len(raw) == width else None
                    for raw in values
                ]
        elif self.decimal_scale is not None:
            values = [
                int.from_bytes(raw, signed=True) if raw and len(raw) <= _LONGEST_DECIMAL else None
                for raw in values
            ]
        if self.decimal_scale is not None:
            # Arithmetic would round to the context's 28 digits. The constructor never rounds.
            exponent = -self.decimal_scale
            return [None if value is None else Decimal(f"{value}E{exponent}") for value in values]
        if self.factor != 1:
            return [None if value is None else value * self.factor for value in values]
        return values


def _uuid_text(raw: bytes | None) -> bytes | None:
    return str(UUID(bytes=bytes(raw))).encode() if raw and len(raw) == 16 else None


def bounds_of(kind: pa.DataType, physical: int, order: int | None, writer: bytes) -> Bounds | None:
    """None where the bounds have no order that we know. `order` is the footer's, if it has one."""
    types, is_uuid = pa.types, kind == pa.uuid()
    kind = getattr(kind, "storage_type", kind)
    if order not in (None, _TYPE_ORDER) and (
        order != _IEEE_754_ORDER or not types.is_floating(kind)
    ):
        return None
    scale = kind.scale if types.is_decimal(kind) else None
    code = _NUMBER_CODES.get(physical)
    if code and not types.is_unsigned_integer(kind):
        if types.is_temporal(kind):
            return Bounds(code, True, tick(kind))
        return None if types.is_null(kind) else Bounds(code, True, decimal_scale=scale)
    # DuckDB has always used each type's own order, but did not always say so.
    if order is None and not writer.startswith(b"DuckDB"):
        return None
    if code:
        return Bounds(code.upper(), False)
    if types.is_float16(kind):
        return Bounds("e", False)
    if types.is_null(kind) or (scale is not None and _MISORDERS_DECIMALS.match(writer)):
        return None
    return Bounds(None, False, decimal_scale=scale, uuid=is_uuid)


def claims_from(
    bounds: Bounds | None,
    optional: bool,
    lows: Sequence[Any],
    highs: Sequence[Any],
    nulls: Sequence[int],
) -> Claims:
    """From encoded bounds, and null counts that are negative where unknown."""
    counts = [count if count >= 0 else None for count in nulls] if optional else [0] * len(nulls)
    if bounds is None:
        return Claims([None] * len(nulls), [None] * len(nulls), counts)
    lows, highs = bounds.decode(lows), bounds.decode(highs)
    for i, (low, high) in enumerate(zip(lows, highs, strict=True)):
        # A NaN spoils the comparisons behind the other bound too, and bounds out of order come
        # from a writer that compared in another order.
        if low is None or high is None or not low <= high:
            lows[i] = highs[i] = None
    return Claims(lows, highs, counts)
