"""An Iceberg schema in Arrow's terms: columns, their defaults and partition fields."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from datetime import time
from typing import Any, NamedTuple
from uuid import UUID

import pyarrow as pa
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.transforms import DayTransform, UnknownTransform, VoidTransform

from dataspot.formats.tables.columns import Matching, field_id
from dataspot.formats.tables.format import IcebergFormat, plain_type

_Defaults = dict[int | None, Any]
"""By field id, a value as the metadata's JSON has it."""


class PartitionField(NamedTuple):
    name: str
    type: pa.DataType
    source_id: int
    transform: str

    @property
    def is_column(self) -> bool:
        """Whether it is a column of the table, and not a hidden value such as `created_day`."""
        return self.transform == "identity"

    @property
    def prunes(self) -> bool:
        """A UUID column is read from the files, where it gets its declared meaning."""
        return not isinstance(self.type, pa.BaseExtensionType)


def partition_fields(spec: Any, schema: Any) -> dict[int, PartitionField]:
    """The fields that rules can use, by their place in a file's partition."""
    columns, fields = {field.field_id: field for field in schema.fields}, {}
    for at, part in enumerate(spec.fields):
        source, transform = columns.get(part.source_id), part.transform
        if source is None or isinstance(transform, VoidTransform | UnknownTransform):
            continue
        type_ = plain_type(schema_to_pyarrow(transform.result_type(source.field_type)))
        type_ = pa.date32() if isinstance(transform, DayTransform) else type_
        field = PartitionField(part.name, type_, part.source_id, str(transform))
        if field.is_column:
            fields[at] = field._replace(name=source.name)
        elif part.name not in {column.name for column in columns.values()}:
            fields[at] = field
    return fields


def take_defaults(metadata: dict[str, Any]) -> _Defaults:
    """Removes the defaults from the metadata's JSON, and returns the initial ones by field id.

    pyiceberg refuses a whole table for a default of a struct, list, map or nanosecond timestamp.
    """
    defaults: _Defaults = {}
    pending = [metadata.get("schema"), *(metadata.get("schemas") or ())]
    while pending:
        type_ = pending.pop()
        if not isinstance(type_, dict):
            continue
        pending += [type_.get(child) for child in ("element", "key", "value")]
        for field in type_.get("fields", ()):
            pending.append(field["type"])
            field.pop("write-default", None)
            if (default := field.pop("initial-default", None)) is not None:
                defaults[field["id"]] = default
    return defaults


def table_format(schema: Any, name_mapping: Any, defaults: _Defaults) -> IcebergFormat:
    table = schema_to_pyarrow(schema)
    values = {
        number: _value(defaults[number], field.type, defaults)
        for field in _all_fields(table)
        if (number := field_id(field)) in defaults
    }
    aliases = None if name_mapping is None else dict(_aliases(name_mapping))
    return IcebergFormat(table, Matching(by_id=True, aliases=aliases, defaults=values))


def _all_fields(fields: Iterable[pa.Field]) -> Iterator[pa.Field]:
    for field in fields:
        yield field
        yield from _all_fields(map(field.type.field, range(field.type.num_fields)))


def _value(written: Any, type_: pa.DataType, defaults: _Defaults) -> Any:
    """From a value as the metadata's JSON has it to one that `pa.scalar` takes."""
    kinds = pa.types
    if written is None:
        return None
    if kinds.is_struct(type_):
        given = defaults | {int(number): value for number, value in written.items()}
        return {f.name: _value(given.get(field_id(f)), f.type, defaults) for f in type_}
    if kinds.is_map(type_):
        return [
            (_value(key, type_.key_type, defaults), _value(item, type_.item_type, defaults))
            for key, item in zip(written["keys"], written["values"], strict=True)
        ]
    if kinds.is_large_list(type_):
        return [_value(item, type_.value_type, defaults) for item in written]
    if not isinstance(written, str) or kinds.is_large_string(type_):
        return written
    if type_ == pa.uuid():
        return UUID(written).bytes
    if kinds.is_large_binary(type_) or kinds.is_fixed_size_binary(type_):
        return bytes.fromhex(written)
    if kinds.is_time(type_):
        return time.fromisoformat(written)
    return pa.scalar(written).cast(type_)


def _aliases(mapping: Any) -> Iterator[tuple[int | None, list[str]]]:
    for field in mapping:
        if field.field_id is not None:
            yield field.field_id, field.names
        yield from _aliases(field.fields)
