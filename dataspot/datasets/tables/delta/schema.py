"""Delta's types as Arrow's, and partition values from their text in the log."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from dataspot.errors import ValueInDataError
from dataspot.formats.tables.columns import FIELD_ID, PHYSICAL_NAME

_PRIMITIVES = {
    "boolean": pa.bool_(),
    "byte": pa.int8(),
    "short": pa.int16(),
    "integer": pa.int32(),
    "long": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "string": pa.string(),
    "binary": pa.binary(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us", "UTC"),
    "timestamp_ntz": pa.timestamp("us"),
    "void": pa.null(),
    # Equal values can have different bytes, so rules must not take it for a struct.
    "variant": pa.opaque(
        pa.struct([("metadata", pa.binary()), ("value", pa.binary())]), "variant", "delta"
    ),
}
_DECIMAL = re.compile(r"decimal\(\s*(\d+)\s*,\s*(\d+)\s*\)")
_ESCAPED_BYTES = re.compile(r"(\\u00[0-9A-Fa-f]{2})+")
_WITH_ZONE = re.compile(r".*:\d\d(\.\d+)?(Z|[+-]\d\d:?\d\d)")


def table_schema(text: str, mapped: bool) -> pa.Schema:
    """Fields carry their ids and physical names only if column mapping is on."""
    return pa.schema(_type(json.loads(text), mapped))


def _type(written: Any, mapped: bool) -> pa.DataType:
    if isinstance(written, str):
        if decimal := _DECIMAL.fullmatch(written):
            return pa.decimal128(int(decimal[1]), int(decimal[2]))
        if written not in _PRIMITIVES:
            raise ValueError(f"the type {written} is not supported")
        return _PRIMITIVES[written]
    match written["type"]:
        case "struct":
            return pa.struct(_field(field, mapped) for field in written["fields"])
        case "array":
            element = _type(written["elementType"], mapped)
            return pa.list_(pa.field("element", element, written.get("containsNull", True)))
        case "map":
            value = _type(written["valueType"], mapped)
            item = pa.field("value", value, written.get("valueContainsNull", True))
            return pa.map_(_type(written["keyType"], mapped), item)
        case "udt":  # Spark's name for a class of its user's, stored as a plain type.
            return _type(written["sqlType"], mapped)
    raise ValueError(f"the type {written['type']} is not supported")


def _field(written: dict[str, Any], mapped: bool) -> pa.Field:
    field = pa.field(written["name"], _type(written["type"], mapped), written.get("nullable", True))
    if not mapped:
        return field
    notes = written.get("metadata") or {}
    if (physical := notes.get("delta.columnMapping.physicalName")) is None:
        raise ValueError(f"column mapping is on, but {field.name!r} has no physical name")
    return field.with_metadata(
        {PHYSICAL_NAME: physical, FIELD_ID: str(notes["delta.columnMapping.id"])}
    )


def parse_partition_values(texts: Sequence[str], field: pa.Field) -> list[pa.Scalar]:
    try:
        return [_partition_value(text, field.type) for text in texts]
    except pa.ArrowException as error:
        cause = f"a value of partition column {field.name!r} in the log is not of type {field.type}"
        raise ValueInDataError(f"{cause}: {error}", None, "Repair the log.", cause) from None


def _partition_value(text: str, type_: pa.DataType) -> pa.Scalar:
    if pa.types.is_binary(type_) and _ESCAPED_BYTES.fullmatch(text):
        return pa.scalar(bytes.fromhex(text.replace("\\u00", "")))
    if pa.types.is_timestamp(type_) and type_.tz and not _WITH_ZONE.fullmatch(text):
        text += "Z"  # The log does not record its writer's zone.
    return pa.scalar(text).cast(type_)
