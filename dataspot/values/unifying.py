"""One type for a column across files, and casting each file to it."""

from __future__ import annotations

from collections.abc import Sequence

import pyarrow as pa

from dataspot.errors import DataError, ValueInDataError
from dataspot.values.categories import has_own_order
from dataspot.values.families import family, is_text, simplified, zone_of
from dataspot.values.leaves import all_fields, map_children
from dataspot.values.meanings import interpreted, is_uuid, meant, with_common_meaning
from dataspot.values.times import localize


def common_field(stored: Sequence[tuple[pa.Field, str]], timezone: str | None) -> pa.Field:
    """A dataset's column, from its distinct fields in the files, each with a file that has it."""
    name, sources = stored[0][0].name, [(meant(field), file) for field, file in stored]
    files: dict[pa.DataType, str] = {}
    for field, file in sources:
        if pa.types.is_union(field.type):  # Even its nulls are not where Arrow counts them.
            hint = "Write each of its types as a column."
            raise DataError(f"column {name!r} is a union, which no rule can read", file, hint)
        files.setdefault(field.type, file)
    return with_common_meaning(pa.field(name, unified(name, files, timezone)), sources)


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
    if _both_lists(a, b):
        item = _wider(a.value_type, b.value_type, timezone)
        return None if item is None else pa.large_list(a.value_field.with_type(item))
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


def _both_lists(a: pa.DataType, b: pa.DataType) -> bool:
    return all(pa.types.is_list(type_) or pa.types.is_large_list(type_) for type_ in (a, b))


def claims_carry_over(stored: pa.DataType, wanted: pa.DataType) -> bool:
    """Whether statistics of the stored values still bound them after `conform`."""
    if stored == wanted:
        return True
    stored = simplified(stored)
    rounded = pa.types.is_decimal(stored) and pa.types.is_floating(wanted)
    shifted = bool(zone_of(stored)) != bool(zone_of(wanted))
    return family(stored) == family(wanted) and not rounded and not shifted


def bounds_apply(stored: pa.Field, wanted: pa.Field) -> bool:
    """As `claims_carry_over`, but also by what the column means: statistics follow its storage."""
    if not wanted.metadata:
        return claims_carry_over(stored.type, wanted.type)
    if is_uuid(wanted):
        return is_uuid(stored)
    return not has_own_order(wanted) and claims_carry_over(stored.type, wanted.type)


def conform(
    column: pa.ChunkedArray, field: pa.Field, timezone: str | None, file: str
) -> pa.ChunkedArray | pa.Array:
    """One file's values in the dataset's type."""
    # UUIDs that a file holds as text may be in upper case.
    if column.type == field.type and not _may_hold_uuid_text(field):
        return column
    if column.null_count == len(column):
        return pa.nulls(len(column), field.type)
    cause = f"column {field.name!r} is {column.type} here, and does not fit {field.type}"
    hint = "Write it with one type in all files."
    try:
        chunks = [interpreted(chunk, field) for chunk in column.chunks]
        if family(chunks[0].type) != family(simplified(field.type)):
            raise DataError(cause, file, hint)
        return pa.chunked_array([_cast(chunk, field.type, timezone) for chunk in chunks])
    except pa.ArrowException as error:
        raise ValueInDataError(f"{cause}: {error}", file, hint, cause) from None


def _cast(values: pa.Array, type_: pa.DataType, timezone: str | None) -> pa.Array:
    if _both_lists(values.type, type_) and values.type.value_type != type_.value_type:
        values = map_children(values, lambda _, items: _cast(items, type_.value_type, timezone))
    if (
        timezone
        and zone_of(type_)
        and family(values.type) == "instant"
        and not zone_of(values.type)
    ):
        values = localize(values, timezone)
    if pa.types.is_decimal(values.type) and pa.types.is_floating(type_):
        values = values.cast(pa.string())  # Arrow's direct cast can be one digit off.
    return values.cast(type_)


def _may_hold_uuid_text(field: pa.Field) -> bool:
    if not field.metadata and not field.type.num_fields:
        return False
    return any(is_text(inner.type) and is_uuid(inner) for inner in all_fields(field))
