"""Describes a Parquet file from its footer."""

from __future__ import annotations

import sys
from array import array
from collections.abc import Collection
from dataclasses import replace
from typing import ClassVar

import pyarrow as pa

from dataspot.formats.base import FileReader, Format, Layout
from dataspot.formats.parquet import int96
from dataspot.formats.parquet.categories import with_category_orders
from dataspot.formats.parquet.chunks import Chunk
from dataspot.formats.parquet.detail import Detail
from dataspot.formats.parquet.footer import Footer
from dataspot.formats.parquet.paths import narrowed
from dataspot.formats.parquet.reader import ParquetFileReader
from dataspot.formats.parquet.schema import Column
from dataspot.formats.parquet.statistics import claims_from
from dataspot.records import record
from dataspot.storage.files import ByteSource, Damage
from dataspot.values.fields import FieldPath, paths_among

BATCH_ROWS = 1 << 19
BATCH_BYTES = 128 << 20

_STRIDE = len(Chunk._fields)
_START, _SIZE, _UNCOMPRESSED = map(Chunk._fields.index, ("start", "size", "uncompressed_size"))


@record
class ParquetFormat(Format):
    name: ClassVar[str] = "parquet"
    reads_fields: ClassVar[bool] = True

    def inspect(self, source: ByteSource, columns: Collection[str] | None) -> Layout:
        with source.decoding("Parquet"):
            footer = Footer(source)
            schema = footer.schema
            units = {i: _int96_unit(source, footer, i) for i in schema.int96_columns}
            arrow = with_category_orders(source, schema, schema.arrow(units), columns)
            names = schema.names if columns is None else columns
            others = [name for name in names if name not in schema.positions]
            paths = paths_among(arrow, others) if others else {}
            wanted = {}
            for name in names:
                at = schema.positions.get(paths[name].column if name in paths else name, ())
                # A repeated name is left out here, and is an error for the rules that read it.
                if len(at) == 1:
                    wanted[name] = schema.column(at[0], units.get(at[0]))
            if paths:
                arrow = pa.schema([*arrow, *(path.field(arrow) for path in paths.values())])
            return _describe(footer, arrow, wanted, paths)

    def open(self, source: ByteSource, layout: Layout, schema: pa.Schema) -> FileReader:
        return ParquetFileReader(source, layout)

    def file_metadata(self, source: ByteSource) -> dict[bytes, bytes]:
        with source.decoding("Parquet"):
            return Footer(source).key_values


def _describe(
    footer: Footer, schema: pa.Schema, columns: dict[str, Column], paths: dict[str, FieldPath]
) -> Layout:
    sizes = zip(footer.stated.decoded_sizes, footer.rows, strict=True)
    widest = max((size // rows for size, rows in sizes if rows), default=1)
    # From the size of all columns, so that streams of any of them are cut alike.
    batch_rows = max(1, min(BATCH_ROWS, BATCH_BYTES // max(widest, 1)))
    detail = Detail(footer.writer, {}, {}, {})
    layout = Layout(schema, footer.rows, detail=detail, batch_rows=batch_rows)
    by_leaf: dict[int, array[int]] = {}
    for name, column in columns.items():
        name = sys.intern(name)
        if name in paths:
            detail.steps[name] = paths[name].steps
            column = narrowed(column, paths[name].steps, footer.writer, footer.orders)
        leaves = []
        for number, leaf in enumerate(column.leaves, column.first_leaf):
            by_leaf[number] = array("q", footer.places(number, leaf.repeated))
            leaves.append(by_leaf[number])
        detail.columns[name], detail.places[name] = column, list(leaves)
        stored = [leaf[_SIZE::_STRIDE] for leaf in leaves] or [array("q", [0] * len(footer.rows))]
        if len(stored) > 1:
            stored = [array("q", map(sum, zip(*stored, strict=True)))]
        layout.stored_bytes[name] = stored[0]
        layout.unpacked_bytes[name] = sum(sum(leaf[_UNCOMPRESSED::_STRIDE]) for leaf in leaves)
        if column.flat and (name not in paths or not schema.field(name).type.num_fields):
            legacy = bool(column.bounds and column.bounds.legacy)
            stated = footer.stated.statistics(column.first_leaf, legacy)
            layout.claims[name] = claims_from(column.bounds, column.optional, *stated)
    for rows, *starts in zip(
        footer.rows, *(leaf[_START::_STRIDE] for leaf in by_leaf.values()), strict=True
    ):
        if rows and len(set(starts)) < len(starts):
            raise Damage("two columns lie in the same place")
    return layout


def _int96_unit(source: ByteSource, footer: Footer, position: int) -> str:
    """Microseconds hold every year in use, so take them unless the data has finer digits."""
    if unit := footer.schema.stored_int96_unit(position):
        return unit
    column = footer.schema.column(position, "us")
    if not column.flat or any(key.startswith(b"org.apache.spark.") for key in footer.key_values):
        return "us"
    raw, name = replace(column, field=column.raw_field, int96_unit=None), column.field.name
    layout = _describe(footer, pa.schema([raw.field]), {name: raw}, {})
    reader = ParquetFileReader(source, layout)
    for unit_index, rows in enumerate(layout.unit_rows):
        if rows:
            first_page = (0, int(reader.block_starts(unit_index, name)[1]))
            values = reader.read(unit_index, name, [first_page])
            return "ns" if any(map(int96.needs_nanoseconds, values.chunks)) else "us"
    return "us"
