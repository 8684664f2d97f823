"""The batches that the readers of text hand out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import pyarrow as pa

from dataspot.errors import DataError
from dataspot.formats.base import Layout


def table_of(arrays: Sequence[pa.Array], names: Sequence[str], rows: int) -> pa.Table:
    """A table that has its number of rows even without columns."""
    if not names:
        return pa.Table.from_arrays([pa.nulls(rows)], [""]).select([])
    return pa.Table.from_arrays(list(arrays), list(names))


def counted(tables: Iterator[pa.Table], layout: Layout) -> Iterator[pa.Table]:
    """The tables that have rows, and an error unless they add up to those first counted."""
    left = layout.unit_rows[0]
    for table in tables:
        left -= table.num_rows
        if left < 0:
            break
        if table.num_rows:
            yield table
    if left:
        hint = "Validate again once nothing is writing to it."
        raise DataError("the file changed during the run", layout.detail.file, hint)
