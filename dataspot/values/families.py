"""Which types can be compared with each other."""

from __future__ import annotations

import pyarrow as pa


def is_text(type_: pa.DataType) -> bool:
    return pa.types.is_string(type_) or pa.types.is_large_string(type_)


def simplified(type_: pa.DataType) -> pa.DataType:
    """The type of the values, whatever their encoding, as Arrow's kernels take it."""
    kinds = pa.types
    if isinstance(type_, pa.BaseExtensionType):
        return simplified(type_.storage_type)
    if kinds.is_dictionary(type_) or kinds.is_run_end_encoded(type_):
        return simplified(type_.value_type)
    if kinds.is_string_view(type_):
        return pa.large_string()
    if kinds.is_binary_view(type_):
        return pa.large_binary()
    if kinds.is_float16(type_):
        return pa.float32()
    if kinds.is_decimal(type_) and type_.bit_width < 128:
        return pa.decimal128(type_.precision, type_.scale)
    return type_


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
    if kinds.is_duration(type_) or type_ == pa.month_day_nano_interval():
        return "duration"
    if kinds.is_boolean(type_) or kinds.is_null(type_):
        return str(type_)
    return "nested"


def zone_of(type_: pa.DataType) -> str | None:
    return type_.tz if pa.types.is_timestamp(type_) else None
