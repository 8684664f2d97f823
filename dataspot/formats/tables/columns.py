"""Finds a table's columns in files that were written under earlier schemas."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field
from typing import Any

import numpy as np
import pyarrow as pa

from dataspot.errors import DataError
from dataspot.records import record
from dataspot.values.arrays import whole
from dataspot.values.fields import EVERY_ELEMENT, FieldPath, Step, elements, is_list
from dataspot.values.unifying import conform

FIELD_ID = b"PARQUET:field_id"
PHYSICAL_NAME = b"delta.columnMapping.physicalName"


@record
class Matching:
    """How the fields of a table are known in its files."""

    by_id: bool
    """If not, by name in any letter case, as Delta has it."""
    aliases: Mapping[int | None, Sequence[str]] | None = None
    """By field id, its exact names in files without ids: Iceberg's name mapping."""
    defaults: Mapping[int | None, Any] = field(default_factory=dict)
    """By field id, its value in files that were written before it was added; otherwise null."""

    def find(
        self, wanted: Iterable[pa.Field], stored: Sequence[pa.Field], file: str
    ) -> list[int | None]:
        """For each wanted field, its place among the stored ones, or None if the file lacks it."""
        places: dict[object, list[int]] = {}
        for place, candidate in enumerate(stored):
            for key in self._keys_of_stored(candidate):
                places.setdefault(key, []).append(place)
        if self.by_id and self.aliases is None and all(field_id(f) is None for f in stored):
            hint = "Give the table a name mapping, or rewrite the file through it."
            raise DataError("the file has no field ids to tell its columns", file, hint)
        found = []
        for column in wanted:
            matches = next((places[key] for key in self._keys(column) if key in places), None)
            if matches and len(matches) > 1:
                cause = f"two of the file's columns could be {column.name!r}"
                raise DataError(cause, file, "Rewrite the file through the table.")
            found.append(matches[0] if matches else None)
        return found

    def usual_names(self, column: pa.Field) -> Sequence[str]:
        """The names that files are likely to give a field."""
        physical = (column.metadata or {}).get(PHYSICAL_NAME)
        return self._aliases_of(column) or [physical.decode() if physical else column.name]

    def stored_path(
        self, column: pa.Field, steps: Sequence[Step], stored: pa.Field, file: str
    ) -> FieldPath | None:
        """A path into a column under the file's names; None if the file lacks a part of it."""
        renamed: list[Step] = []
        name = stored.name
        for step in steps:
            if step is EVERY_ELEMENT and is_list(stored.type) and not pa.types.is_map(stored.type):
                column, stored = column.type.field(0), stored.type.field(0)
                renamed.append(step)
            elif pa.types.is_struct(stored.type) and pa.types.is_struct(column.type):
                column = column.type.field(step)
                (place,) = self.find([column], list(stored.type), file)
                if place is None:
                    return None
                stored = stored.type.field(place)
                renamed.append(stored.name)
            else:
                return None
        return FieldPath(name, tuple(renamed))

    def default(self, column: pa.Field, rows: int) -> pa.Array:
        """The values of a field that the file lacks."""
        value = self.defaults.get(field_id(column))
        if value is None:
            return pa.nulls(rows, column.type)
        return pa.array([value], column.type).take(np.zeros(rows, np.int64))

    def converted(self, values: Any, stored: pa.DataType, wanted: pa.Field, file: str) -> Any:
        """An array, chunked or not, in the table's type. `stored` has the file's field ids."""
        kinds, type_ = pa.types, wanted.type
        if isinstance(stored, pa.BaseExtensionType):
            stored = stored.storage_type
        if isinstance(values.type, pa.BaseExtensionType):
            values = whole(values).storage
        if isinstance(type_, pa.BaseExtensionType):
            plain = wanted.with_type(type_.storage_type)
            # The parts of a variant have no ids.
            return type_.wrap_array(Matching(by_id=False).converted(values, stored, plain, file))
        if kinds.is_struct(stored) and kinds.is_struct(type_):
            return self._struct(whole(values), stored, type_, file)
        if is_list(stored) and is_list(type_) and kinds.is_map(stored) == kinds.is_map(type_):
            return self._list(whole(values), stored, type_, file)
        if values.type == type_:
            return values
        # A timestamp that a file stores without a zone is in UTC.
        chunked = values if isinstance(values, pa.ChunkedArray) else pa.chunked_array([values])
        return conform(chunked, wanted, "UTC", file)

    def _struct(
        self, values: pa.Array, stored: pa.DataType, wanted: pa.DataType, file: str
    ) -> pa.Array:
        arrays = [
            self.default(child, len(values))
            if at is None
            else whole(self.converted(values.field(at), stored.field(at).type, child, file))
            for child, at in zip(wanted, self.find(wanted, list(stored), file), strict=True)
        ]
        return pa.StructArray.from_arrays(arrays, fields=list(wanted), mask=values.is_null())

    def _list(
        self, values: pa.Array, stored: pa.DataType, wanted: pa.DataType, file: str
    ) -> pa.Array:
        offsets, items = elements(values)
        if pa.types.is_map(wanted):
            keys = self.converted(items.field(0), stored.key_type, wanted.key_field, file)
            items = self.converted(items.field(1), stored.item_type, wanted.item_field, file)
            kind, arrays = pa.MapArray, [whole(keys), whole(items)]
        else:
            items = self.converted(items, stored.value_type, wanted.value_field, file)
            kind = pa.LargeListArray if pa.types.is_large_list(wanted) else pa.ListArray
            arrays = [whole(items)]
        starts = pa.array(offsets, pa.int64() if kind is pa.LargeListArray else pa.int32())
        return kind.from_arrays(starts, *arrays, type=wanted, mask=values.is_null())

    def _keys_of_stored(self, stored: pa.Field) -> list[object]:
        if not self.by_id:
            return [stored.name, (stored.name.casefold(),)]
        number = field_id(stored)
        return [stored.name if number is None else number]

    def _keys(self, column: pa.Field) -> list[object]:
        """The best first: an id before the name mapping, the exact name before another case."""
        if self.by_id:
            return [field_id(column), *self._aliases_of(column)]
        (name,) = self.usual_names(column)
        return [name, (name.casefold(),)]

    def _aliases_of(self, column: pa.Field) -> Sequence[str]:
        return (self.aliases or {}).get(field_id(column), ())


def field_id(column: pa.Field) -> int | None:
    text = (column.metadata or {}).get(FIELD_ID)
    return int(text) if text and int(text) >= 0 else None
