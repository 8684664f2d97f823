"""Describes a Parquet file from its footer."""

from __future__ import annotations

import sys
from array import array
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pyarrow as pa

from dataspot.formats.base import FileReader, Format, Layout
from dataspot.formats.parquet import int96
from dataspot.formats.parquet.detail import Detail
from dataspot.formats.parquet.footer import (
    Chunk,
    Footer,
    chunk_statistics,
    chunk_values,
    read_footer,
)
from dataspot.formats.parquet.minifile import ARROW_SCHEMA
from dataspot.formats.parquet.reader import ParquetFileReader
from dataspot.formats.parquet.schema import Column, FileSchema, file_schema
from dataspot.formats.parquet.statistics import claims_from_statistics
from dataspot.storage.files import ByteSource, Damage

BATCH_ROWS = 1 << 20
BATCH_BYTES = 128 << 20
MAX_FILE_ROWS = 1 << 40


@dataclass(frozen=True)
class ParquetFormat(Format):
    name: ClassVar[str] = "parquet"

    def inspect(self, source: ByteSource, columns: Collection[str] | None) -> Layout:
        with source.decoding("Parquet"):
            footer = read_footer(source)
            stored = footer.key_values.get(ARROW_SCHEMA)
            schema = file_schema(footer.schema, stored, footer.writer, footer.orders)
            _check_row_groups(footer, schema)
            units = {i: _int96_unit(source, footer, schema, i) for i in schema.int96_columns}
            # A repeated name is left out here, and is an error for the rules that read it.
            found = [schema.positions.get(name, ()) for name in columns or ()]
            if columns is None:
                found = list(schema.positions.values())
            wanted = [schema.column(at[0], units.get(at[0])) for at in found if len(at) == 1]
            return _describe(footer, schema.arrow(units), wanted)

    def open(self, source: ByteSource, layout: Layout, schema: pa.Schema) -> FileReader:
        return ParquetFileReader(source, layout)


def _check_row_groups(footer: Footer, schema: FileSchema) -> None:
    """Rules trust row counts without reading a page, so check them against a column's."""
    leaf = schema.counting_leaf
    for group in footer.row_groups:
        if len(group.chunks) != schema.leaf_count:
            raise Damage("a row group does not have the columns of its schema")
        if leaf is not None and chunk_values(group.chunks[leaf]) != group.rows:
            raise Damage("a column does not have as many rows as its row group")
    if sum(group.rows for group in footer.row_groups) > MAX_FILE_ROWS:
        raise Damage(f"it states more rows than the limit of {MAX_FILE_ROWS:,}")


def _describe(footer: Footer, schema: pa.Schema, columns: list[Column]) -> Layout:
    groups = footer.row_groups
    widest = max((group.decoded_size // group.rows for group in groups if group.rows), default=1)
    detail = Detail(footer.writer, max(1, min(BATCH_ROWS, BATCH_BYTES // max(widest, 1))), {}, {})
    layout = Layout(schema, [group.rows for group in groups], detail=detail)
    for column in columns:
        name = sys.intern(column.field.name)
        chunks = []
        for group in groups:
            for i, leaf in enumerate(column.leaves, column.first_leaf):
                chunk = footer.chunk(group.chunks[i])
                if chunk.values < group.rows or (chunk.values > group.rows and not leaf.repeated):
                    raise Damage("a column does not have as many rows as its row group")
                chunks.append(chunk)
        shape = len(groups), len(column.leaves), len(Chunk._fields)
        places = detail.places[name] = np.array(chunks, np.int64).reshape(shape)
        detail.columns[name] = column
        layout.stored_bytes[name] = array("q", places[:, :, 1].sum(axis=1).tobytes())
        layout.unpacked_bytes[name] = sum(chunk.uncompressed_size for chunk in chunks)
        if column.flat:
            statistics = [chunk_statistics(group.chunks[column.first_leaf]) for group in groups]
            layout.claims[name] = claims_from_statistics(column.bounds, column.optional, statistics)
    return layout


def _int96_unit(source: ByteSource, footer: Footer, schema: FileSchema, position: int) -> str:
    """Microseconds hold every year in use, so take them unless the data has finer digits."""
    if unit := schema.stored_int96_unit(position):
        return unit
    column = schema.column(position, "us")
    if not column.flat or any(key.startswith(b"org.apache.spark.") for key in footer.key_values):
        return "us"
    raw = replace(column, field=column.raw_field, int96_unit=None)
    layout = _describe(footer, pa.schema([raw.field]), [raw])
    reader = ParquetFileReader(source, layout)
    for unit_index, rows in enumerate(layout.unit_rows):
        if rows:
            first_page = (0, int(reader.block_starts(unit_index, raw.field.name)[1]))
            values = reader.read(unit_index, raw.field.name, [first_page])
            return "ns" if any(map(int96.needs_nanoseconds, values.chunks)) else "us"
    return "us"
