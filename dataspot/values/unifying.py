"""One type for a column across files, and casting each file to it."""

from __future__ import annotations

import pyarrow as pa

from dataspot.errors import DataError, ValueInDataError
from dataspot.values.arrays import whole
from dataspot.values.families import family, zone_of
from dataspot.values.times import localize


def simplified(type_: pa.DataType) -> pa.DataType:
    """The type of the values, whatever their encoding, as Arrow's kernels take it."""
    kinds = pa.types
    if isinstance(type_, pa.BaseExtensionType):
        return simplified(type_.storage_type)
    if kinds.is_dictionary(type_):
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


def unified(column: str, files: dict[pa.DataType, str], timezone: str | None) -> pa.DataType:
    """The type that holds all of `files`: simplified types, each with a file that has it."""
    types = [type_ for type_ in files if not pa.types.is_null(type_)] or [pa.null()]
    result = types[0]
    for type_ in types[1:]:
        wider = _wider(result, type_, timezone)
        if wider is None:
            zoned = family(result) == family(type_) == "instant"
            raise DataError(
                f"column {column!r} is {type_} here, but {types[0]} in {files[types[0]]}",
                files[type_],
                "Set `timezone`." if zoned else "Write it with one type in all files.",
            )
        result = wider
    return result


def _wider(a: pa.DataType, b: pa.DataType, timezone: str | None) -> pa.DataType | None:
    if family(a) == family(b) == "instant" and pa.types.is_timestamp(a) | pa.types.is_timestamp(b):
        if bool(zone_of(a)) != bool(zone_of(b)) and not timezone:
            return None
        units = [type_.unit for type_ in (a, b) if pa.types.is_timestamp(type_)]
        zone = zone_of(a) if zone_of(a) == zone_of(b) else "UTC"
        return pa.timestamp(max(units, key=["s", "ms", "us", "ns"].index), zone)
    if family(a) == family(b) == "number":
        if pa.types.is_floating(a) or pa.types.is_floating(b):
            return pa.float64()
        # Arrow's own choices here are too narrow for the largest integers.
        signs_clash = pa.uint64() in (a, b) and any(map(pa.types.is_signed_integer, (a, b)))
        if signs_clash or pa.types.is_decimal(a) or pa.types.is_decimal(b):
            a, b = (pa.decimal128(20, 0) if pa.types.is_integer(t) else t for t in (a, b))
    try:
        schemas = [pa.schema([("", type_)]) for type_ in (a, b)]
        return pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except pa.ArrowException:
        return None


def claims_carry_over(stored: pa.DataType, wanted: pa.DataType) -> bool:
    """Whether statistics of the stored values still bound them after `conform`."""
    if stored == wanted:
        return True
    stored = simplified(stored)
    rounded = pa.types.is_decimal(stored) and pa.types.is_floating(wanted)
    shifted = bool(zone_of(stored)) != bool(zone_of(wanted))
    return family(stored) == family(wanted) and not rounded and not shifted


def conform(
    column: pa.ChunkedArray, field: pa.Field, timezone: str | None, file: str
) -> pa.ChunkedArray | pa.Array:
    if column.type == field.type:
        return column
    if column.null_count == len(column):
        return pa.nulls(len(column), field.type)
    cause = f"column {field.name!r} is {column.type} here, and does not fit {field.type}"
    hint = "Write it with one type in all files."
    if family(simplified(column.type)) != family(field.type):
        raise DataError(cause, file, hint)
    try:
        column = column.cast(simplified(column.type))
        if timezone and zone_of(field.type) and not zone_of(column.type):
            column = localize(whole(column), timezone)
        if pa.types.is_decimal(column.type) and pa.types.is_floating(field.type):
            column = column.cast(pa.string())  # Arrow's direct cast can be one digit off.
        return column.cast(field.type)
    except pa.ArrowException as error:
        raise ValueInDataError(f"{cause}: {error}", file, hint, cause) from None
