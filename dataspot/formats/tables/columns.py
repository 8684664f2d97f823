"""Finds a table's columns in files that were written under earlier schemas."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from dataspot.values.unifying import conform

_FILE_ID = b"PARQUET:field_id"
_DELTA_ID, _DELTA_NAME = b"delta.columnMapping.id", b"delta.columnMapping.physicalName"


@dataclass(frozen=True)
class Matching:
    """How the fields of a table are known in its files."""

    by_id: bool
    aliases: Mapping[int, Sequence[str]] = field(default_factory=dict)
    """By field id, its names in files without ids."""

    def stored_names(
        self, wanted: Iterable[pa.Field], stored: Iterable[pa.Field]
    ) -> dict[str, str]:
        """For each wanted field that the file has, the name that it has there."""
        stored = list(stored)
        ids = {_id(field): field.name for field in stored if _id(field) is not None}
        if self.by_id and ids:
            return {field.name: ids[_id(field)] for field in wanted if _id(field) in ids}
        # Delta ignores the case of names; an exact match comes first.
        names = {f.name.casefold(): f.name for f in stored} | {f.name: f.name for f in stored}
        return {
            field.name: name
            for field in wanted
            for alias in self.usual_names(field)
            if (name := names.get(alias) or names.get(alias.casefold()))
        }

    def usual_names(self, field: pa.Field) -> Sequence[str]:
        physical = (field.metadata or {}).get(_DELTA_NAME)
        return self.aliases.get(_id(field) or -1) or [physical.decode() if physical else field.name]

    def converted(self, values: pa.ChunkedArray, field: pa.Field, file: str) -> pa.ChunkedArray:
        """Stored values in the table's type. Timestamps without a zone are stored in UTC."""
        if values.type.num_fields:
            renamed = self._renamed(values.type, field.type)
            values = pa.chunked_array([chunk.view(renamed) for chunk in values.chunks], renamed)
        values = conform(values, field, "UTC", file)
        return values if isinstance(values, pa.ChunkedArray) else pa.chunked_array([values])

    def _renamed(self, stored: pa.DataType, wanted: pa.DataType) -> pa.DataType:
        """The stored type under the table's names, by which Arrow then casts."""

        def child(old: pa.Field, new: pa.Field) -> pa.Field:
            return old.with_type(self._renamed(old.type, new.type))

        kinds = pa.types
        if kinds.is_struct(stored) and kinds.is_struct(wanted):
            names = {old: new for new, old in self.stored_names(wanted, stored).items()}
            return pa.struct(
                child(old, wanted[names[old.name]]).with_name(names[old.name])
                if old.name in names
                else old.with_name(f"dropped {old.name}")
                for old in stored
            )
        if kinds.is_map(stored) and kinds.is_map(wanted):
            key = child(stored.key_field, wanted.key_field)
            return pa.map_(key, child(stored.item_field, wanted.item_field))
        if hasattr(stored, "value_field") and hasattr(wanted, "value_field"):
            item = child(stored.value_field, wanted.value_field)
            if kinds.is_fixed_size_list(stored):
                return pa.list_(item, stored.list_size)
            return pa.large_list(item) if kinds.is_large_list(stored) else pa.list_(item)
        return stored


def has_ids(schema: pa.Schema) -> bool:
    return any(_id(field) is not None for field in schema)


def _id(field: pa.Field) -> int | None:
    metadata = field.metadata or {}
    text = metadata.get(_FILE_ID) or metadata.get(_DELTA_ID)
    return int(text) if text and int(text) >= 0 else None
