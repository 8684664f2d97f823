"""Which types can be compared with each other."""

from __future__ import annotations

import pyarrow as pa


def is_text(type_: pa.DataType) -> bool:
    return pa.types.is_string(type_) or pa.types.is_large_string(type_)


def family(type_: pa.DataType) -> str:
    """Values can be compared only within one family."""
    kinds = pa.types
    if kinds.is_integer(type_) or kinds.is_floating(type_) or kinds.is_decimal(type_):
        return "number"
    if is_text(type_) or kinds.is_binary(type_) or kinds.is_large_binary(type_):
        return "bytes"
    if kinds.is_fixed_size_binary(type_):
        return "bytes"
    if kinds.is_timestamp(type_) or kinds.is_date(type_):
        return "instant"
    if kinds.is_time(type_):
        return "time"
    if kinds.is_duration(type_):
        return "duration"
    if kinds.is_boolean(type_) or kinds.is_null(type_):
        return str(type_)
    return "nested"


def zone_of(type_: pa.DataType) -> str | None:
    return type_.tz if pa.types.is_timestamp(type_) else None
