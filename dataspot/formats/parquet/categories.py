"""The order of ordered categories, which pyarrow and pandas keep only in the dictionary pages."""

from __future__ import annotations

from collections.abc import Collection
from itertools import count, islice
from typing import Any

import pyarrow as pa

from dataspot.formats.parquet import minifile
from dataspot.formats.parquet.schema import FileSchema
from dataspot.storage.files import ByteSource
from dataspot.values.categories import awaits_order, with_categories, with_unknown_order
from dataspot.values.fields import starts_of
from dataspot.values.leaves import leaf_arrays, map_leaves

_READ_BYTES = 4096
_BATCH_ROWS = 64
_MAX_BATCHES = 1000
_HINT = "Write it with pandas or pyarrow and `use_dictionary=True`, or as a Polars Enum."


def with_category_orders(
    source: ByteSource, schema: FileSchema, arrow: pa.Schema, columns: Collection[str] | None
) -> pa.Schema:
    """`arrow`, with the order noted in each of these columns that declares one."""
    if not schema.ordered_columns:
        return arrow
    wanted = schema.names if columns is None else {s for name in columns for s in starts_of(name)}
    positions = [at for at in schema.ordered_columns if schema.names[at] in wanted]
    if not positions:
        return arrow
    file = minifile.open_reader(source.as_file(), buffer_size=_READ_BYTES)
    for position in positions:
        first_leaf = schema.ordered_columns[position]
        arrow = arrow.set(position, _with_orders(file, arrow.field(position), first_leaf))
    return arrow


def _with_orders(file: Any, field: pa.Field, first_leaf: int) -> pa.Field:
    numbers = count(first_leaf)

    def noted(leaf: pa.Field) -> pa.Field:
        number = next(numbers)
        return _with_order(file, leaf, number) if awaits_order(leaf) else leaf

    return map_leaves(field, noted)


def _with_order(file: Any, leaf: pa.Field, number: int) -> pa.Field:
    """From the first row group that has a dictionary, as pandas takes it."""
    # Other writers build a dictionary in the order in which they meet the values.
    if not (file.metadata.created_by or "").startswith("parquet-cpp"):
        return with_unknown_order(leaf, "the file's writer did not keep its categories", _HINT)
    for group in range(file.num_row_groups):
        batches = file.iter_batches(_BATCH_ROWS, [group], [number], use_threads=False)
        for batch in islice(batches, _MAX_BATCHES):
            (values,) = leaf_arrays(batch.column(0))
            if not pa.types.is_dictionary(values.type) or not len(values.dictionary):
                continue
            if not file.metadata.row_group(group).column(number).has_dictionary_page:
                return with_unknown_order(leaf, "the file has no dictionary of it", _HINT)
            return with_categories(leaf, values.dictionary)
    return with_categories(leaf, pa.nulls(0, leaf.type.value_type))
