"""Names that reach into nested columns: `address.zip` and `items[].qty`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataspot.errors import DataError, suggest
from dataspot.records import record
from dataspot.values.arrays import whole
from dataspot.values.families import is_text
from dataspot.values.inferred import is_alias

MAX_DEPTH = 32
"""The most steps in a path, and the most levels of lists and structs in a key."""

# Field metadata that tells a path from a column of the file. Its value is one of the two below.
_PATH_NOTE = b"dataspot.path"
_ONE_VALUE, _ELEMENTS = b"field", b"elements"
_STEP_START = re.compile(r"[.\[]")
_PLAIN_STEP = re.compile(r"\[\]|\.([^.\[\]]+)")


class Marker(Enum):
    EVERY_ELEMENT = "[]"


EVERY_ELEMENT = Marker.EVERY_ELEMENT
Step = str | Marker
"""The name of a struct's field, or every element of a list. A map is a list of its entries."""


@record(slots=True)
class FieldPath:
    column: str
    """The top-level column."""
    steps: tuple[Step, ...] = ()

    @property
    def name(self) -> str:
        return self.column + "".join(map(written, self.steps))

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
        return path_field(leaf.with_name(self.name).with_nullable(nullable), self.through_lists)


def resolve(schema: pa.Schema, name: str) -> FieldPath | None:
    """What a name means in a file; None if it means nothing.

    A column's or field's own name may hold dots, so at each level the longest name is tried first.
    Below a parent of the null type, which has no values to show its fields, every path is null.
    """
    for column in _columns_that_start(schema, name):
        steps = _steps(column.type, name.removeprefix(column.name), MAX_DEPTH)
        if steps is not None:
            return FieldPath(column.name, steps)
    return None


def starts_of(name: str) -> list[str]:
    """The names of the columns that a name could mean or reach into, longest first."""
    ends = [found.start() for found in _STEP_START.finditer(name)]
    return [name, *(name[:end] for end in reversed(ends))]


def why_unresolved(schema: pa.Schema, name: str) -> str | None:
    """A hint for a name that starts with one of the columns but has a wrong step."""
    field = next(_columns_that_start(schema, name), None)
    if field is None or field.name == name:
        return None
    reached, type_ = field.name, field.type
    for _ in range(MAX_DEPTH):
        rest = name.removeprefix(reached)
        options = _next_steps(type_, rest)
        if not options:
            return _dead_end(reached, type_, rest)
        step, type_ = options[0]
        reached += written(step)
    return f"A path can have at most {MAX_DEPTH} steps."


def paths_among(schema: pa.Schema, names: Iterable[str]) -> dict[str, FieldPath]:
    """Those of the names that reach into a nested column, in sorted order."""
    paths = ((name, resolve(schema, name)) for name in sorted(names))
    return {name: path for name, path in paths if path and path.steps}


def is_path(field: pa.Field) -> bool:
    """Whether the field was made by `path_field`, and so is no column of the file."""
    return _PATH_NOTE in (field.metadata or ())


def holds_elements(field: pa.Field) -> bool:
    """Whether the field was made by `path_field` for a path through lists."""
    return (field.metadata or {}).get(_PATH_NOTE) == _ELEMENTS


def own_columns(schema: pa.Schema) -> list[str]:
    """The names of a file's columns, without the paths and other spellings that rules use."""
    return [field.name for field in schema if not is_path(field) and not is_alias(field)]


def value_field(field: pa.Field) -> pa.Field:
    """What a row rule judges: the field itself, or one element for a path through lists."""
    return field.type.value_field.with_name(field.name) if holds_elements(field) else field


def path_field(leaf: pa.Field, through_lists: bool) -> pa.Field:
    """The column for a path, from a field that has the path's name and its leaves' type."""
    if not through_lists:
        return leaf.with_metadata((leaf.metadata or {}) | {_PATH_NOTE: _ONE_VALUE})
    item = pa.field("item", leaf.type, metadata=leaf.metadata)
    return pa.field(leaf.name, pa.large_list(item), metadata={_PATH_NOTE: _ELEMENTS})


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


def written(step: Step) -> str:
    return f".{step}" if isinstance(step, str) else step.value


def plain_steps(rest: str) -> tuple[Step, ...] | None:
    """The steps of a path's tail, such as `[].qty`, if no field has a dot in its name."""
    steps = tuple(found[1] or EVERY_ELEMENT for found in _PLAIN_STEP.finditer(rest))
    return steps if "".join(map(written, steps)) == rest else None


def _columns_that_start(schema: pa.Schema, name: str) -> Iterator[pa.Field]:
    for start in starts_of(name):
        indices = schema.get_all_field_indices(start)
        if indices and not is_path(schema.field(indices[0])):
            yield schema.field(indices[0])


def _steps(type_: pa.DataType, rest: str, room: int) -> tuple[Step, ...] | None:
    if not rest:
        return ()
    if pa.types.is_null(type_):
        steps = plain_steps(rest)
        return steps if steps and len(steps) <= room else None
    for step, child in _next_steps(type_, rest) if room else ():
        further = _steps(child, rest.removeprefix(written(step)), room - 1)
        if further is not None:
            return (step, *further)
    return None


def _next_steps(type_: pa.DataType, rest: str) -> list[tuple[Step, pa.DataType]]:
    """The steps that the rest of a name can begin with, longest first."""
    by_text = {written(step): (step, child.type) for step, child in children(type_)}
    return [by_text[start] for start in starts_of(rest) if start in by_text]


def _dead_end(reached: str, type_: pa.DataType, rest: str) -> str:
    steps = [step for step, _ in children(type_)]
    if pa.types.is_map(type_):
        return f"{reached!r} is a map. Write '{reached}[].key' or '{reached}[].value'."
    if steps == [EVERY_ELEMENT]:
        meant = reached + "[]" + re.sub(r"^\[.*?\]", "", rest)
        return f"{reached!r} is a list. For every element of it, write {meant!r}."
    if is_text(type_):
        return f"{reached!r} is text. To look inside JSON text, use ->> in an `expression`."
    if not steps:
        return f"{reached!r} is {type_}, which has no fields or elements."
    if rest.startswith("["):
        return f"{reached!r} is a struct, not a list. Write its fields as '{reached}.{steps[0]}'."
    asked = starts_of(rest[1:])[-1]
    hint = suggest(asked, map(str, steps), "fields")
    return f"{reached!r} has no field {asked!r}. {hint}"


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
