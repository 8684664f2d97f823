"""What a column means, given what its writer declared. docs/types.md has the table.

`meant` turns a stored field into the one that rules see: a plain Arrow type, with a note in its
metadata where the type does not say it all. `interpreted` does the same to the values.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from dataspot.errors import DataError
from dataspot.values.categories import with_common_order, with_declared_order, with_unknown_order
from dataspot.values.families import is_text, simplified
from dataspot.values.leaves import all_fields, child_fields, map_children, storage, with_children
from dataspot.values.uuids import uuid_text

_OUR_NOTES = b"dataspot."
_EXTENSION = b"dataspot.extension"
_ARROW_NAME, _ARROW_DETAILS = b"ARROW:extension:name", b"ARROW:extension:metadata"

UUID, PERIOD, PANDAS_INTERVAL = "arrow.uuid", "pandas.period", "pandas.interval"
_READ_AS_TEXT = (UUID, PERIOD, PANDAS_INTERVAL)
_SAME_AS_STORAGE = ("arrow.json", "arrow.fixed_shape_tensor", "arrow.variable_shape_tensor")


class Extension(NamedTuple):
    """An Arrow extension type, whether or not this process has a class for it."""

    name: str
    details: str = ""

    def __str__(self) -> str:
        return f"{self.name} {self.details}".strip()


def extension_of(field: pa.Field) -> Extension | None:
    type_, notes = field.type, field.metadata or {}
    if pa.types.is_dictionary(type_):
        type_ = type_.value_type
    if isinstance(type_, pa.ExtensionType):
        details = type_.__arrow_ext_serialize__()
        return Extension(type_.extension_name, details.decode(errors="replace"))
    if isinstance(type_, pa.OpaqueType):
        return Extension(f"{type_.vendor_name} {type_.type_name}")
    if isinstance(type_, pa.BaseExtensionType):
        return Extension(type_.extension_name)
    if _EXTENSION in notes:
        return Extension(*json.loads(notes[_EXTENSION]))
    if _ARROW_NAME in notes:
        name, details = notes[_ARROW_NAME], notes.get(_ARROW_DETAILS, b"")
        return Extension(name.decode(errors="replace"), details.decode(errors="replace"))
    return None


def with_extension(field: pa.Field, extension: Extension) -> pa.Field:
    """The field as its storage, with the extension as a note that Arrow leaves alone."""
    notes = {k: v for k, v in (field.metadata or {}).items() if not k.startswith(b"ARROW:ext")}
    notes[_EXTENSION] = json.dumps(extension).encode()
    return pa.field(field.name, storage(field.type), field.nullable, notes)


def as_written(field: pa.Field) -> pa.Field:
    """The field for other programs: without our notes, and with its extension as Arrow names it."""
    stored = field.metadata or {}
    notes = {k: v for k, v in stored.items() if not k.startswith(_OUR_NOTES)}
    extension = extension_of(field) if _EXTENSION in stored else None
    if extension and not (extension.name in _READ_AS_TEXT and is_text(simplified(field.type))):
        notes |= {_ARROW_NAME: extension.name.encode(), _ARROW_DETAILS: extension.details.encode()}
    children = [as_written(child) for child in child_fields(field.type)]
    return pa.field(field.name, with_children(field.type, children), field.nullable, notes or None)


def without_python_types(field: pa.Field) -> pa.Field:
    """pandas registers its extension types at some point of a run, which changes what pyarrow
    makes of a schema that names them. As notes, they are read the same before and after."""
    extension = extension_of(field)
    if extension and (
        isinstance(field.type, pa.ExtensionType) or storage(field.type) == field.type
    ):
        field = with_extension(field, extension)
    children = [without_python_types(child) for child in child_fields(field.type)]
    return field.with_type(with_children(field.type, children))


def is_uuid(field: pa.Field) -> bool:
    extension = extension_of(field)
    return extension is not None and extension.name == UUID


def declared_type(stored: pa.Field) -> pa.DataType:
    """The type that the `schema` rule sees, which for pandas' own types is text, as in a frame."""
    extension = extension_of(stored)
    if extension and extension.name in (PERIOD, PANDAS_INTERVAL):
        return pa.string()
    return pa.uuid() if is_uuid(stored) else stored.type


def type_in_words(field: pa.Field) -> str:
    """For messages, in which a UUID should not be called a string."""
    extension = extension_of(field)
    return str(field.type) if extension is None else extension.name.removeprefix("arrow.")


def meant(stored: pa.Field) -> pa.Field:
    """The field as rules see it. Of the stored field's metadata, only our own notes stay."""
    notes = {k: v for k, v in (stored.metadata or {}).items() if k.startswith(_OUR_NOTES)}
    field = pa.field(stored.name, simplified(stored.type), stored.nullable, notes or None)
    extension = extension_of(stored)
    if extension is None or extension.name in _SAME_AS_STORAGE:
        children = [meant(child) for child in child_fields(field.type)]
        return with_declared_order(field.with_type(with_children(field.type, children)), stored)
    if extension.name == "arrow.bool8":
        return field.with_type(pa.bool_())
    if extension.name in _READ_AS_TEXT:
        field = field.with_type(pa.large_string())
    if extension.name == PANDAS_INTERVAL:
        field = with_interval_note(field)
    return with_extension(field, extension)


def with_interval_note(field: pa.Field) -> pa.Field:
    """As text, (10, 20] would come before (5, 10]."""
    hint = "Write its ends as two columns, or make it an ordered category."
    return with_unknown_order(field, "a pandas Interval is read as its text", hint)


def with_common_meaning(field: pa.Field, sources: Sequence[tuple[pa.Field, str]]) -> pa.Field:
    """`field` has a type that holds all `sources`, which are `meant` fields with their files."""
    notes = {k: v for source, _ in reversed(sources) for k, v in (source.metadata or {}).items()}
    extensions = {found: file for source, file in sources if (found := extension_of(source))}
    if len(extensions) > 1:
        (first, first_file), (other, file) = list(extensions.items())[:2]
        raise DataError(
            f"column {field.name!r} is {other} here, but {first} in {first_file}",
            file,
            "Write it with one type in all files.",
        )
    children = [
        with_common_meaning(
            child, [(same, file) for s, file in sources if (same := _counterpart(s, child))]
        )
        for child in child_fields(field.type)
    ]
    field = pa.field(field.name, with_children(field.type, children), field.nullable, notes or None)
    if is_uuid(field):  # Other files may hold its 16 bytes, without saying what they are.
        field = field.with_type(pa.large_string())
    return with_common_order(field, sources)


def _counterpart(parent: pa.Field, child: pa.Field) -> pa.Field | None:
    """A struct's fields go by name, but writers name a list's item and a map's parts freely."""
    children = child_fields(parent.type)
    if not pa.types.is_struct(storage(parent.type)):
        return children[0] if children else None
    return next((field for field in children if field.name == child.name), None)


def require_comparable(field: pa.Field) -> None:
    """Raises for a type whose storage says nothing sure about its values."""
    for inner in all_fields(field):
        extension = extension_of(inner)
        if extension and extension.name not in (*_READ_AS_TEXT, *_SAME_AS_STORAGE, "arrow.bool8"):
            raise DataError(
                f"column {field.name!r} holds the type {extension.name!r}, "
                "whose values cannot be compared",
                hint="`not_null` and `schema` take it. For other rules, write it as a plain type.",
            )


def interpreted(values: pa.Array, field: pa.Field) -> pa.Array:
    """One file's values as what they mean. `field` is the dataset's, so its type may be wider."""
    if pa.types.is_dictionary(values.type):
        return interpreted(values.dictionary, field).take(values.indices)
    if pa.types.is_run_end_encoded(values.type):
        return interpreted(pc.run_end_decode(values), field)
    if pa.types.is_null(values.type):
        return values
    if isinstance(values.type, pa.Bool8Type):
        return pc.not_equal(values.storage, 0)
    if isinstance(values, pa.ExtensionArray):
        return interpreted(values.storage, field)
    values = values.cast(simplified(values.type))
    extension = extension_of(field)
    if extension and extension.name == UUID and is_text(field.type):
        return uuid_text(values)
    if extension and extension.name == PERIOD and pa.types.is_integer(values.type):
        return _period_text(values, extension, field.name)
    if extension and extension.name == PANDAS_INTERVAL and pa.types.is_struct(values.type):
        return _interval_text(values, extension)
    if not (children := child_fields(values.type)):
        return values
    fields = [_counterpart(field, child) or child for child in children]
    return map_children(values, lambda i, child: interpreted(child, fields[i]))


def _period_text(ordinals: pa.Array, extension: Extension, column: str) -> pa.Array:
    import pandas as pd

    encoded = ordinals.dictionary_encode()
    try:
        frequency = json.loads(extension.details)["freq"]
        periods = pd.PeriodIndex.from_ordinals(encoded.dictionary.to_numpy(), freq=frequency)
    except (ValueError, KeyError):
        raise DataError(
            f"column {column!r} is {extension}, which this version of pandas cannot read",
            hint="Write it as dates or as text.",
        ) from None
    return pa.array(list(map(str, periods)), pa.large_string()).take(encoded.indices)


def _interval_text(ends: pa.Array, extension: Extension) -> pa.Array:
    import pandas as pd

    left, right = (end.to_pandas() for end in ends.drop_null().flatten())
    intervals = pd.arrays.IntervalArray.from_arrays(
        left, right, json.loads(extension.details)["closed"]
    )
    texts = pa.array(list(map(str, intervals)), pa.large_string())
    return pc.replace_with_mask(pa.nulls(len(ends), texts.type), ends.is_valid(), texts)
