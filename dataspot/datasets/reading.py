"""Reading one unit of one file, in the dataset's types. Runs on workers."""

from __future__ import annotations

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import field
from itertools import accumulate
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pyarrow as pa

from dataspot.datasets.fragments import Fragment
from dataspot.datasets.rows import FILE_COLUMN, Rows, Runs, position_of
from dataspot.errors import DataError
from dataspot.formats.base import ADDRESS, Claims, FileReader, Format, Layout, Span
from dataspot.records import record
from dataspot.values.arrays import blank_table
from dataspot.values.plain import plain
from dataspot.values.unifying import bounds_apply, conform

if TYPE_CHECKING:
    from dataspot.formats.databases.format import TableReader
    from dataspot.formats.databases.table import Table

_BATCH_ROWS = 1 << 20


@record(slots=True)
class Part:
    """All that a worker needs to read a file."""

    number: int
    file: Fragment
    format: Format
    layout: Layout
    first_rows: Sequence[int] = field(init=False, repr=False, compare=False)
    """Of each unit."""
    _stored: dict[str, bool] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        firsts = array("q", accumulate(self.layout.unit_rows, initial=0))
        object.__setattr__(self, "first_rows", firsts)

    @property
    def table(self) -> Table | None:
        return cast("Table", self.file) if self.format.by_address else None

    @property
    def rows(self) -> int:
        """Exact. A database may read its whole table for it."""
        return self.table.rows if self.table else self.first_rows[-1]

    @property
    def known_rows(self) -> int | None:
        return self.table.known_rows if self.table else self.rows

    def stores(self, column: str) -> bool:
        """False for a column that is constant in this file: a folder's value, or missing."""
        if column not in self._stored:
            constant = column == FILE_COLUMN or column in self.file.partition
            present = self.layout.schema.get_all_field_indices(column)
            self._stored[column] = not constant and bool(present)
        return self._stored[column]

    def constant(self, field: pa.Field) -> pa.Array:
        """The one value of a column that the file does not store."""
        value = self.file.name if field.name == FILE_COLUMN else self.file.partition.get(field.name)
        if value is None:
            return pa.nulls(1, field.type)
        if field.type == pa.string():
            value = self.file.written.get(field.name, value)
        return pa.repeat(value, 1).cast(field.type)

    def claims(self, field: pa.Field) -> Claims:
        """One entry for each unit."""
        rows = self.layout.unit_rows
        if not self.stores(field.name):
            (value,) = plain(self.constant(field))
            bounds = [value if value == value else None] * len(rows)
            return Claims(bounds, bounds, list(rows) if value is None else [0] * len(rows))
        if field.name not in self.layout.claims or not self.claims_apply(field):
            return Claims.unknown(len(rows))
        return self.layout.claims[field.name]

    def claims_apply(self, field: pa.Field) -> bool:
        return bounds_apply(self.layout.schema.field(field.name), field)


@record
class ReadSchema:
    """The columns that a rule reads, as the dataset types them."""

    schema: pa.Schema
    timezone: str | None = None
    _selected: dict[tuple[str, ...], tuple[list[pa.Field], pa.Schema]] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def select(self, columns: Sequence[str]) -> tuple[list[pa.Field], pa.Schema]:
        """These columns' fields, and a schema of them. Every read needs both, so they are kept."""
        if (key := tuple(columns)) not in self._selected:
            fields = [self.schema.field(name) for name in columns]
            self._selected[key] = fields, pa.schema(fields)
        return self._selected[key]


class UnitReader:
    """One rule's view of one unit."""

    def __init__(self, part: Part, reader: FileReader, unit: int, shape: ReadSchema) -> None:
        self.part, self._reader, self._unit, self._shape = part, reader, unit, shape
        self.rows = int(part.layout.unit_rows[unit])
        self.start = position_of(part.number, part.first_rows[unit])
        self._table = cast("TableReader", reader) if part.table else None
        self.saw_rows = False
        self._streamed = 0
        self._touched: dict[tuple[str, int], int] = {}
        self._claims: dict[str, tuple[Any, Any, int | None]] = {}

    @property
    def values_decoded(self) -> int:
        """What this rule's reading decodes, whether or not another rule shares it."""
        return self._streamed + sum(self._touched.values())

    def block_starts(self, column: str) -> np.ndarray:
        if not self.part.stores(column):
            return np.array([0, self.rows])
        return self._reader.block_starts(self._unit, column)

    def requests_for_blocks(self, column: str) -> int:
        stored = self.part.stores(column)
        return self._reader.requests_for_blocks(self._unit, column) if stored else 0

    def unit_claim(self, column: str) -> tuple[Any, Any, int | None]:
        if column not in self._claims:
            claims, unit = self.part.claims(self._shape.schema.field(column)), self._unit
            self._claims[column] = claims.lows[unit], claims.highs[unit], claims.nulls[unit]
        return self._claims[column]

    def block_claims(self, column: str) -> Claims:
        """Each block's claimed range: its own statistics, cut down to its unit's."""
        low, high, nulls = self.unit_claim(column)
        count = len(self.block_starts(column)) - 1
        field = self._shape.schema.field(column)
        if count == 1 or not self.part.claims_apply(field):
            return Claims([low] * count, [high] * count, [nulls if count == 1 else None] * count)
        own = self._reader.block_claims(self._unit, column)
        lows, highs = own.lows, own.highs
        if low is not None:
            lows = [low if value is None or value < low else value for value in lows]
        if high is not None:
            highs = [high if value is None or value > high else value for value in highs]
        return Claims(lows, highs, own.nulls)

    def cell_starts(self, columns: Sequence[str]) -> np.ndarray:
        """Cuts the unit wherever any of the columns starts a block."""
        cuts = [self.block_starts(column) for column in columns] or [np.array([0, self.rows])]
        return cuts[0] if len(cuts) == 1 else np.unique(np.concatenate(cuts))

    def blocks_of(self, starts: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """For each position, the number of its block."""
        return starts.searchsorted(positions - self.start, "right") - 1

    def outside(
        self, starts: np.ndarray, blocks: Collection[int], rows: Rows, mask: np.ndarray
    ) -> np.ndarray:
        """The indices of the masked rows that are in none of these blocks."""
        masked = np.flatnonzero(mask)
        return masked[~np.isin(self.blocks_of(starts, rows.at(masked)), list(blocks))]

    def read(self, columns: Sequence[str], spans: Sequence[Span]) -> Rows:
        """The rows of ascending, disjoint spans."""
        if not spans:
            return Rows.empty(self._shape.schema, columns)
        stored = {}
        for name in filter(self.part.stores, columns):
            stored[name] = self._reader.read(self._unit, name, spans)
            starts = self.block_starts(name).tolist()
            for start, stop in spans:
                for block in range(bisect_right(starts, start) - 1, bisect_left(starts, stop)):
                    self._touched[name, block] = starts[block + 1] - starts[block]
        firsts, lengths = [self.start + a for a, _ in spans], [b - a for a, b in spans]
        if len(spans) == 1:
            return self._rows(stored, columns, range(firsts[0], firsts[0] + lengths[0]))
        return self._rows(stored, columns, Runs(firsts, lengths))

    def read_blocks(
        self, columns: Sequence[str], starts: np.ndarray, blocks: Sequence[int]
    ) -> Iterator[tuple[list[int], Rows]]:
        """Ascending blocks with their rows, in batches, since a unit can be of any size."""
        batch, size = [], 0
        for block in blocks:
            batch.append(block)
            size += starts[block + 1] - starts[block]
            if size >= _BATCH_ROWS or block == blocks[-1]:
                yield batch, self.read(columns, spans_of(starts, batch))
                batch, size = [], 0

    def read_at(self, columns: Sequence[str], positions: np.ndarray) -> Rows:
        """Single rows, by ascending and distinct position."""
        if self._table:
            found = self._table.read_at(list(filter(self.part.stores, columns)), positions)
            return self._in_order(found, columns)
        starts = self.cell_starts(columns)
        rows = self.read(columns, spans_of(starts, blocks_at(starts, positions - self.start)))
        return rows.take(rows.index_of(positions))

    def look_up(
        self, columns: Sequence[str], values: Mapping[str, Sequence[Any]], limit: int
    ) -> Rows | None:
        """As `TableReader.look_up`, which searches the whole table and not only this unit."""
        assert self._table is not None
        found = self._table.look_up(list(filter(self.part.stores, columns)), values, limit)
        return None if found is None else self._in_order(found, columns)

    def _in_order(self, batches: Sequence[pa.Table], columns: Sequence[str]) -> Rows:
        pieces = [self.batch(table, columns, 0) for table in batches if len(table)]
        return Rows.concat(pieces or [Rows.empty(self._shape.schema, columns)]).in_order()

    def stream(self, columns: Sequence[str]) -> Iterator[Rows]:
        stored, offset = [name for name in columns if self.part.stores(name)], 0
        for table in self._reader.stream(self._unit, stored):
            yield self.batch(table, columns, offset)
            offset += table.num_rows
        self.check_row_count(offset)

    def check_row_count(self, streamed: int) -> None:
        if streamed != self.rows and not self._table:
            raise DataError(
                f"{streamed:,} rows were read where {self.rows:,} were announced",
                self.part.file.name,
                "The file is damaged or was changed; write it again.",
            )

    def batch(self, table: pa.Table, columns: Sequence[str], offset: int) -> Rows:
        """This rule's columns of a batch that starts `offset` rows into the unit."""
        stored = {name: table[name] for name in columns if self.part.stores(name)}
        self._streamed += table.num_rows * len(stored)
        if self._table:
            return self._rows(stored, columns, table[ADDRESS].to_numpy())
        first = self.start + offset
        return self._rows(stored, columns, range(first, first + table.num_rows))

    def _rows(
        self,
        stored: dict[str, pa.ChunkedArray],
        columns: Sequence[str],
        where: np.ndarray | range | Runs,
    ) -> Rows:
        self.saw_rows = True
        if not columns:
            return Rows(blank_table(len(where)), where)
        fields, schema = self._shape.select(columns)
        arrays = [
            conform(stored[name], field, self._shape.timezone, self.part.file.name)
            if name in stored
            else pa.repeat(self.part.constant(field)[0], len(where))
            for name, field in zip(columns, fields, strict=True)
        ]
        return Rows(pa.Table.from_arrays(arrays, schema=schema), where)


def blocks_at(starts: np.ndarray, offsets: np.ndarray) -> list[int]:
    """The distinct blocks that hold these rows of a unit, ascending."""
    return sorted(set((np.searchsorted(starts, offsets, "right") - 1).tolist()))


def spans_of(starts: np.ndarray, blocks: Sequence[int] | np.ndarray) -> list[Span]:
    """The rows of ascending blocks, with neighbours joined."""
    spans: list[Span] = []
    for block in blocks:
        start, stop = int(starts[block]), int(starts[block + 1])
        if spans and spans[-1][1] == start:
            start = spans.pop()[0]
        spans.append((start, stop))
    return spans
