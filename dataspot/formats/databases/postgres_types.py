"""PostgreSQL's types in Arrow. Each is selected in a form that the driver passes on unchanged."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dataspot.errors import DataError
from dataspot.formats.databases.columns import (
    Column,
    integer_parameter,
    parsed,
    quoted,
    text_parameter,
)
from dataspot.formats.databases.table import Connection, Table
from dataspot.values import uuids
from dataspot.values.arrays import byte_rows, from_rows
from dataspot.values.categories import with_categories, with_unknown_order
from dataspot.values.intervals import INTERVAL
from dataspot.values.leaves import map_children

_TYPE = """
    SELECT typname::text, typtype::text, typnamespace = 'pg_catalog'::regnamespace,
        typbasetype::int8, typtypmod, CASE WHEN typcategory = 'A' THEN typelem::int8 ELSE 0 END,
        ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder)
    FROM pg_type t WHERE oid = $1::int8::oid
"""
_INTEGERS = {"int2": pa.int16(), "int4": pa.int32(), "int8": pa.int64()}
_AS_THEY_ARE = _INTEGERS | {
    "bool": pa.bool_(),
    "float4": pa.float32(),
    "float8": pa.float64(),
    "bytea": pa.binary(),
    "time": pa.time64("us"),
    "interval": INTERVAL,
}
_TEXTS = ("text", "varchar", "bpchar", "name", "char", "citext", "json", "jsonb", "xml")
_MOMENTS = {
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "timestamptz": pa.timestamp("us", "UTC"),
}
_DAYS_TO_2000 = 10_957
_MAX_DIGITS, _USUAL_DIGITS = 76, 38
_ROOM_FOR_UNSEEN_DIGITS = 9
_NUMBERS_SEEN = """
    max(scale(v)), max(length(trunc(abs(v))::text)), bool_or(v IN ('NaN', 'Infinity', '-Infinity'))
"""


class SqlType(NamedTuple):
    """A domain is its base type."""

    name: str
    """A built-in type's own name, or else "enum", "composite", "array", "citext" or "other"."""
    modifier: int = -1
    labels: Sequence[str] = ()
    element: SqlType | None = None


def read_types(connection: Connection, columns: Sequence[tuple[Any, ...]]) -> dict[str, SqlType]:
    """`columns` has the name, type and type modifier of each."""

    @cache
    def resolved(oid: int, modifier: int) -> SqlType:
        name, kind, built_in, base, base_modifier, element, labels = connection.rows(_TYPE, oid)[0]
        if base:
            return resolved(base, base_modifier)
        if element:
            return SqlType("array", element=resolved(element, modifier))
        if kind in "ec":
            return SqlType("enum" if kind == "e" else "composite", labels=labels)
        return SqlType(name if built_in or name == "citext" else "other", modifier)

    return {name: resolved(oid, modifier) for name, oid, modifier in columns}


def describe(
    table: Table, name: str, type_: SqlType, declared: pa.DataType | None, survey: Connection | None
) -> Column:
    sql = f"t.{quoted(name)}"

    def seen(aggregates: str, value: str) -> tuple[Any, ...]:
        return table.survey(survey, aggregates, value) if survey else (None, None, None)

    if declared is not None:
        field = pa.field(name, declared)
        return Column(field, _as_text(sql, type_), partial(parsed, field))
    if type_.element is None:
        return _scalar(name, sql, type_, lambda: seen(_NUMBERS_SEEN, f"{sql}::numeric"), table)
    nested = type_.element.name in ("array", "composite")
    if nested or (seen("max(array_ndims(v))", sql)[0] or 1) > 1:
        return Column(pa.field(name, pa.string()), _as_text(sql, type_), _unchanged)
    item = _scalar(
        name, "e", type_.element, lambda: seen(_NUMBERS_SEEN, f"unnest({sql})::numeric"), table
    )
    # `unnest` would flatten an array of several dimensions, which `array_append` refuses.
    flat = f"CASE WHEN array_ndims({sql}) > 1 THEN array_append({sql}, NULL) ELSE {sql} END"
    items = f"ARRAY(SELECT {item.sql} FROM unnest({flat}) AS u(e))"
    field = pa.field(name, pa.list_(item.field.with_name("item")))
    convert = partial(_each_item, item.convert, field.type)
    return Column(field, f"CASE WHEN {sql} IS NOT NULL THEN {items} END", convert)


def key_type(type_: SqlType) -> str:
    """What a lookup's parameters are cast to. It never cuts or rounds them."""
    return "int8" if type_.name in _INTEGERS else type_.name


def _scalar(
    name: str, sql: str, type_: SqlType, numbers_seen: Callable[[], tuple[Any, ...]], table: Table
) -> Column:
    kind = type_.name
    if kind in _AS_THEY_ARE:
        parameter = integer_parameter if kind in _INTEGERS else None
        return Column(pa.field(name, _AS_THEY_ARE[kind]), f"{sql}::{kind}", _unchanged, parameter)
    if kind == "oid":
        return Column(pa.field(name, pa.int64()), f"{sql}::int8", _unchanged)
    if kind == "uuid":
        return Column(pa.field(name, pa.uuid()), f"uuid_send({sql})", _uuids, _uuid_parameter)
    if kind in _MOMENTS:
        field = pa.field(name, _MOMENTS[kind])
        return Column(field, f"{kind}_send({sql})", partial(_moments, field), _moment_parameter)
    if kind in ("numeric", "money"):
        field = pa.field(name, _number_type(type_.modifier, numbers_seen(), table.is_large))
        column = Column(field, f"{sql}::numeric::text", partial(parsed, field))
        exact = kind == "numeric" and pa.types.is_decimal(field.type)
        return replace(column, parameter=str) if exact else column
    field = pa.field(name, pa.string())
    if kind == "enum":
        field = with_categories(field, pa.array(type_.labels, pa.string()))
    elif kind not in _TEXTS:
        hint = "To order it as text, declare it as string under `types`."
        field = with_unknown_order(field, "its type is read as text", hint)
    is_plain_text = kind in ("text", "varchar", "bpchar")
    return Column(
        field, _as_text(sql, type_), _unchanged, _text_parameter if is_plain_text else None
    )


def _as_text(sql: str, type_: SqlType) -> str:
    if type_.name in ("array", "composite"):
        return f"to_json({sql})::text"
    if type_.name == "inet":  # A cast would add /32 to a single address.
        return f"textin(inet_out({sql}))"
    return f"{sql}::numeric::text" if type_.name == "money" else f"{sql}::text"


def _number_type(modifier: int, seen: tuple[Any, ...], partly: bool) -> pa.DataType:
    """`modifier` packs a declared precision and scale. `partly` means that some rows are unseen."""
    scale, whole_digits, special = seen
    if modifier >= 0:
        precision, packed = divmod(modifier - 4, 1 << 16)
        scale = (packed ^ 1024) - 1024
        digits, scale = max(precision, precision - scale, scale), max(0, scale)
    else:
        room = _ROOM_FOR_UNSEEN_DIGITS if partly else 0
        scale = (scale or 0) + room
        digits = max(_USUAL_DIGITS, scale + (whole_digits or 0) + room)
    if special or digits > _MAX_DIGITS:
        return pa.float64()
    return (pa.decimal128 if digits <= _USUAL_DIGITS else pa.decimal256)(digits, scale)


def _unchanged(values: pa.Array) -> pa.Array:
    return values


def _each_item(convert: Callable[[Any], pa.Array], type_: pa.DataType, lists: pa.Array) -> pa.Array:
    return map_children(lists, lambda _, items: convert(items)).cast(type_)


def _uuids(values: pa.Array) -> pa.Array:
    return pa.ExtensionArray.from_storage(pa.uuid(), values.cast(pa.binary(16)))


def _moments(field: pa.Field, sent: pa.Array) -> pa.Array:
    """From days or microseconds since 2000. The driver's own reading overflows at infinity."""
    width = field.type.byte_width
    ticks = byte_rows(sent.cast(pa.binary(width))).view(f">i{width}")[:, 0].astype(f"i{width}")
    ticks[sent.is_null().to_numpy(zero_copy_only=False)] = 0
    last = np.iinfo(ticks.dtype).max
    shift = _DAYS_TO_2000 * (1 if width == 4 else 86_400 * 10**6)
    infinite = (ticks == last) | (ticks == -last - 1)
    if (ticks[~infinite] >= last - shift).any():
        raise DataError(
            f"column {field.name!r} holds a time past the year 294,000, which Arrow cannot hold",
            hint="Declare it as string under `types`.",
        )
    # As DuckDB writes them to Parquet.
    ticks = np.where(infinite, np.maximum(ticks, -last), ticks + ticks.dtype.type(shift))
    return from_rows(ticks, field.type, sent)


def _text_parameter(value: bytes) -> str | None:
    return None if b"\0" in value else text_parameter(value)


def _uuid_parameter(value: bytes) -> str | None:
    text = text_parameter(value)
    return text if text and re.fullmatch(uuids.PATTERN, text) else None


def _moment_parameter(nanoseconds: int) -> str:
    """A date or a naive timestamp ignores the parts of this text that it has no use for."""
    return f"{datetime(1970, 1, 1) + timedelta(microseconds=nanoseconds // 1000)}+00"
