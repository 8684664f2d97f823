"""Names that reach into nested columns: `address.zip` and `items[].qty`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataspot.errors import DataError
from dataspot.values.arrays import whole

MAX_DEPTH = 32
"""The most steps in a path, and the most levels of lists and structs in a key."""

# Field metadata that tells a path from a column of the file. Its value is one of the two below.
_PATH_NOTE = b"dataspot.path"
_ONE_VALUE, _ELEMENTS = b"field", b"elements"


class Marker(Enum):
    EVERY_ELEMENT = "[]"


EVERY_ELEMENT = Marker.EVERY_ELEMENT
Step = str | Marker
"""The name of a struct's field, or every element of a list. A map is a list of its entries."""


@dataclass(frozen=True, slots=True)
class FieldPath:
    column: str
    """The top-level column."""
    steps: tuple[Step, ...] = ()

    @property
    def name(self) -> str:
        return self.column + "".join(map(_written, self.steps))

    @property
    def through_lists(self) -> bool:
        return EVERY_ELEMENT in self.steps

    def field(self, schema: pa.Schema) -> pa.Field:
        """The path as a column. Its type is that of `extract`'s result."""
        leaf = schema.field(schema.get_all_field_indices(self.column)[0])
        if not self.steps:
            return leaf
        nullable = leaf.nullable
        for step in self.steps:
            leaf = dict(children(leaf.type)).get(step, pa.field("", pa.null()))
            nullable = nullable or leaf.nullable
        notes = leaf.metadata or {}
        if self.through_lists:
            type_ = pa.large_list(pa.field("item", leaf.type, metadata=leaf.metadata))
            return pa.field(self.name, type_, metadata={_PATH_NOTE: _ELEMENTS})
        return pa.field(self.name, leaf.type, nullable, notes | {_PATH_NOTE: _ONE_VALUE})


def resolve(schema: pa.Schema, name: str) -> FieldPath | None:
    """What a name means in a file; None if it means nothing.

    A column's or field's own name may hold dots, so at each level the longest name is tried first.
    Below a parent of the null type, which has no values to show its fields, every path is null.
    """
    for end in range(len(name), 0, -1):
        if end < len(name) and name[end] not in ".[":
            continue
        for index in schema.get_all_field_indices(name[:end])[:1]:
            if is_path(schema.field(index)):
                continue
            steps = _steps(schema.field(index).type, name[end:], MAX_DEPTH)
            if steps is not None:
                return FieldPath(name[:end], steps)
    return None


def paths_among(schema: pa.Schema, names: Iterable[str]) -> dict[str, FieldPath]:
    """Those of the names that reach into a nested column, in sorted order."""
    paths = ((name, resolve(schema, name)) for name in sorted(names))
    return {name: path for name, path in paths if path and path.steps}


def is_path(field: pa.Field) -> bool:
    """Whether the field was made by `FieldPath.field`, and so is no column of the file."""
    return _PATH_NOTE in (field.metadata or ())


def holds_elements(field: pa.Field) -> bool:
    """Whether the field was made by `FieldPath.field` for a path through lists."""
    return (field.metadata or {}).get(_PATH_NOTE) == _ELEMENTS


def is_list(type_: pa.DataType) -> bool:
    kinds = pa.types
    return (
        kinds.is_list(type_)
        or kinds.is_large_list(type_)
        or kinds.is_fixed_size_list(type_)
        or kinds.is_list_view(type_)
        or kinds.is_large_list_view(type_)
        or kinds.is_map(type_)
    )


def children(type_: pa.DataType) -> Iterator[tuple[Step, pa.Field]]:
    """Each step that can be taken from a type, with the field that it leads to."""
    if isinstance(type_, pa.BaseExtensionType):
        yield from children(type_.storage_type)
    elif pa.types.is_dictionary(type_):
        yield from children(type_.value_type)
    elif pa.types.is_struct(type_):
        yield from ((field.name, field) for field in type_)
    elif is_list(type_):
        yield EVERY_ELEMENT, type_.field(0)


def extract(array: pa.Array | pa.ChunkedArray, steps: Sequence[Step]) -> pa.Array | pa.ChunkedArray:
    """A path's values, null where a parent is null.

    A path through lists gives each row one flat list of its leaves, which is null if the outermost
    list is. An inner list that is null adds no leaves.
    """
    if isinstance(array, pa.ChunkedArray):
        chunks = array.chunks or [pa.nulls(0, array.type)]
        return pa.chunked_array([extract(chunk, steps) for chunk in chunks])
    offsets, no_list = None, None
    for step in steps:
        array = _decoded(array)
        if isinstance(step, str):
            array = _struct_field(array, step)
            continue
        inner_offsets, leaves = elements(array)
        if offsets is None:
            offsets, no_list = inner_offsets, array.is_null() if array.null_count else None
        else:
            offsets = inner_offsets[offsets]
        array = leaves
    if offsets is None:
        return array
    return pa.LargeListArray.from_arrays(pa.array(offsets), array, mask=no_list)


def elements(lists: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    """Where each row's elements start, then their count; and all the elements, in order."""
    lists = _decoded(whole(lists))
    offsets = np.zeros(len(lists) + 1, np.int64)
    if pa.types.is_null(lists.type):
        return offsets, pa.nulls(0)
    if pa.types.is_map(lists.type):
        lists = lists.cast(pa.list_(lists.type.field(0)))
    np.cumsum(pc.list_value_length(lists).fill_null(0).to_numpy(), out=offsets[1:])
    return offsets, lists.flatten()


def _steps(type_: pa.DataType, rest: str, room: int) -> tuple[Step, ...] | None:
    if not rest:
        return ()
    if not room:
        return None
    if pa.types.is_null(type_):
        first = re.match(r"\[\]|\.([^.\[\]]+)", rest)
        options = [(first[1] or EVERY_ELEMENT, type_)] if first else []
    else:
        options = [(s, child.type) for s, child in children(type_) if rest.startswith(_written(s))]
    for step, child in sorted(options, key=lambda option: -len(_written(option[0]))):
        further = _steps(child, rest[len(_written(step)) :], room - 1)
        if further is not None:
            return (step, *further)
    return None


def _written(step: Step) -> str:
    return f".{step}" if isinstance(step, str) else step.value


def _decoded(array: pa.Array) -> pa.Array:
    if isinstance(array.type, pa.BaseExtensionType):
        return _decoded(array.storage)
    return _decoded(array.dictionary_decode()) if pa.types.is_dictionary(array.type) else array


def _struct_field(structs: pa.Array, name: str) -> pa.Array:
    if pa.types.is_null(structs.type):
        return structs
    indices = structs.type.get_all_field_indices(name)
    if len(indices) > 1:
        raise DataError(f"two fields of one struct are named {name!r}", hint="Rename one.")
    return pc.struct_field(structs, indices) if indices else pa.nulls(len(structs))
