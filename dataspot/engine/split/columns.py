"""The columns of the output. They have the types that their writer gave them, where rules see
plainer ones: a UUID stays a UUID, and a category a category."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from dataspot.datasets.dataset import Dataset
from dataspot.datasets.reading import Part
from dataspot.errors import DataError
from dataspot.records import record
from dataspot.values.arrays import byte_rows
from dataspot.values.categories import categories_of, has_own_order
from dataspot.values.families import family, is_text, simplified
from dataspot.values.fields import own_columns
from dataspot.values.inferred import is_alias
from dataspot.values.intervals import INTERVAL, PARTS
from dataspot.values.leaves import child_fields, map_children, storage, with_children
from dataspot.values.meanings import as_written, extension_of
from dataspot.values.unifying import conform

_INTERVAL_PARTS = pa.struct(
    [(name, pa.from_numpy_dtype(PARTS[name])) for name in PARTS.names or ()]
)


@record
class OutputColumn:
    field: pa.Field
    """As it is handed over."""
    common: pa.Field
    """As rules see it."""
    mixed: bool = False
    """Whether the files store it in different types, so that each is first cast to `common`."""

    def values(self, part: Part, batch: pa.Table, timezone: str | None) -> pa.ChunkedArray:
        """`batch` has those of the columns that the file stores."""
        name = self.field.name
        if name in batch.schema.names:
            values = batch[name]
            if self.mixed:
                values = conform(values, self.common, timezone, part.file.name)
        elif name in part.file.partition:
            as_spelled = is_text(simplified(self.field.type))
            constant = part.constant(pa.field(name, pa.string()) if as_spelled else self.common)
            values = pa.repeat(constant[0], batch.num_rows)
        else:
            values = pa.nulls(batch.num_rows)
        chunks = values.chunks if isinstance(values, pa.ChunkedArray) else [values]
        return pa.chunked_array([_converted(c, self.field.type, self.common) for c in chunks])


def column_names(dataset: Dataset) -> list[str]:
    """Those of any file, in the order of their first appearance, then those of the folders."""
    schemas = {id(part.layout.schema): part.layout.schema for part in dataset.parts}
    stored = (name for schema in schemas.values() for name in own_columns(schema))
    return list(dict.fromkeys([*stored, *dataset.source.partitions.names]))


def stores(part: Part, name: str) -> bool:
    """Unlike `Part.stores`, this takes a column named `_file` for data like any other."""
    return name not in part.file.partition and bool(part.layout.schema.get_all_field_indices(name))


def output_columns(dataset: Dataset, names: Sequence[str], parquet: bool) -> list[OutputColumn]:
    """`dataset` was opened with these names. `parquet` asks for types that Parquet can hold."""
    by_schema = {(id(part.layout.schema), *part.file.partition): part for part in dataset.parts}
    parts, columns = list(by_schema.values()), []
    for name in names:
        common = dataset.schema.field(name)
        stored = [part.layout.schema.field(name) for part in parts if stores(part, name)]
        if stored and is_alias(stored[0]):  # The first file has it in another letter case.
            continue
        nullable = len(stored) < len(parts) or any(field.nullable for field in stored)
        stored = stored or _beside_folders(dataset, parts, common)
        typed = [] if dataset.settled else [f for f in stored if not pa.types.is_null(f.type)]
        mixed = len({(field.type, extension_of(field)) for field in typed}) > 1
        field = _shared(typed, common, mixed) if typed else common
        field = _supported(as_written(field), parquet).with_nullable(nullable)
        columns.append(OutputColumn(field, common, mixed))
    return columns


def _beside_folders(dataset: Dataset, parts: Sequence[Part], common: pa.Field) -> list[pa.Field]:
    """Some writers store a partition column in the files too. Its values are still the folders',
    which the rules judged, but its type is the files' if that can hold them."""
    schemas = (part.layout.schema for part in parts)
    fields = [s.field(at) for s in schemas for at in s.get_all_field_indices(common.name)]
    types = {simplified(field.type) for field in fields}
    return fields if all(_holds_folders(dataset, common, type_) for type_ in types) else []


def _holds_folders(dataset: Dataset, common: pa.Field, type_: pa.DataType) -> bool:
    if is_text(type_):
        return True
    if family(type_) != family(common.type):
        return False
    folders = {part.file.written.get(common.name): part for part in dataset.parts}
    try:
        for part in folders.values():
            part.constant(common).cast(type_)
    except pa.ArrowException:
        return False
    return True


def _shared(stored: Sequence[pa.Field], common: pa.Field, mixed: bool) -> pa.Field:
    """One field for a column that the files store as these."""
    if not mixed:
        notes = set.intersection(*(set((field.metadata or {}).items()) for field in stored))
        return stored[0].with_metadata(dict(sorted(notes)))
    if all(pa.types.is_dictionary(field.type) for field in stored):
        # pandas picks the width of the indices by each file's number of categories.
        return common.with_type(pa.dictionary(pa.int32(), common.type, stored[0].type.ordered))
    return common


def _supported(field: pa.Field, parquet: bool) -> pa.Field:
    """Arrow cannot filter views or run-end encoding, and cannot write intervals to Parquet."""
    type_, kinds = field.type, pa.types
    if kinds.is_run_end_encoded(type_):
        return _supported(field.with_type(type_.value_type), parquet)
    if kinds.is_dictionary(type_):
        values = _supported(field.with_type(type_.value_type), parquet).type
        return field.with_type(pa.dictionary(type_.index_type, values, type_.ordered))
    if kinds.is_string_view(storage(type_)) or kinds.is_binary_view(storage(type_)):
        return field.with_type(simplified(type_))
    if parquet and type_ == INTERVAL:
        return field.with_type(_INTERVAL_PARTS)
    if parquet and type_ == pa.struct([]):
        cause = f"{field.name!r} is a struct with no fields, which Parquet cannot hold"
        raise DataError(cause, hint="Drop it, or call dataspot.split without folders.")
    children = [_supported(child, parquet) for child in child_fields(type_)]
    return field.with_type(with_children(type_, children))


def _converted(values: pa.Array, type_: pa.DataType, common: pa.Field | None = None) -> pa.Array:
    if values.type == type_:
        return values
    if values.null_count == len(values):
        return pa.nulls(len(values), type_)
    if pa.types.is_run_end_encoded(values.type):
        return _converted(pc.run_end_decode(values), type_, common)
    if pa.types.is_dictionary(type_):
        return _as_categories(values, type_, common)
    if values.type == INTERVAL:
        parts = byte_rows(values).view(PARTS)[:, 0]
        arrays = [pa.array(parts[part.name]) for part in type_]
        return pa.StructArray.from_arrays(arrays, fields=list(type_), mask=values.is_null())
    if isinstance(type_, pa.BaseExtensionType):
        return type_.wrap_array(_converted(values, type_.storage_type))
    if children := child_fields(type_):
        return map_children(values, lambda i, child: _converted(child, children[i].type))
    return values.cast(type_)


def _as_categories(values: pa.Array, type_: pa.DataType, common: pa.Field | None) -> pa.Array:
    """The Parquet reader gives a category's values, so their dictionary is made again here."""
    if pa.types.is_dictionary(values.type):
        indices, categories = values.indices, _converted(values.dictionary, type_.value_type)
    else:
        values = _converted(values, type_.value_type)
        present = values.unique().drop_null().sort()
        categories = pa.concat_arrays([_declared(common, present.type), present]).unique()
        indices = pc.index_in(values, categories)
    indices = indices.cast(type_.index_type)
    return pa.DictionaryArray.from_arrays(indices, categories, ordered=type_.ordered)


def _declared(common: pa.Field | None, type_: pa.DataType) -> pa.Array:
    """The categories in their declared order; none if the files declare no order, or several."""
    if common is not None and has_own_order(common):
        with suppress(DataError):
            return categories_of(common).cast(type_)
    return pa.array([], type_)
