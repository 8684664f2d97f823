"""What a file format offers to the engine.

A file is a sequence of *units* (Parquet row groups, Arrow batches, a whole text file). In each
column a unit is a sequence of *blocks*, the smallest runs of rows that can be decoded alone.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pyarrow as pa

from dataspot.records import record
from dataspot.storage.files import ByteSource
from dataspot.values.arrays import blank_table
from dataspot.values.parsing import parse_text

if TYPE_CHECKING:
    from dataspot.sql import Expression

ADDRESS = "\0address"
"""A column that a database's reader adds to every batch: see `databases.table`."""

Span = tuple[int, int]
"""A half-open range of rows within a unit."""


@record(slots=True)
class Claims:
    """What statistics say of each run of rows; None where they say nothing. They may be false.

    Bounds are *plain values*: int, float (never NaN), Decimal, bytes for text and binary, and
    int nanoseconds for times, durations, timestamps and dates (midnight, from the epoch).
    """

    lows: Sequence[Any]
    highs: Sequence[Any]
    nulls: Sequence[int | None]

    @classmethod
    def unknown(cls, count: int) -> Claims:
        return cls([None] * count, [None] * count, [None] * count)


@record(slots=True)
class Layout:
    """A file's metadata, cut down to the columns in use. The driver holds one for each file."""

    schema: pa.Schema
    """All columns of the file."""
    unit_rows: Sequence[int]
    claims: dict[str, Claims] = field(default_factory=dict)
    """By column, one entry for each unit. A column may be absent."""
    stored_bytes: dict[str, Sequence[int]] = field(default_factory=dict)
    """By column, the size of each unit. Empty where any read takes the whole unit."""
    detail: Any = None
    """The format's own notes for its reader."""
    unpacked_bytes: dict[str, int] = field(default_factory=dict)
    """By column, its whole size once decompressed, where the format states it."""
    ascending: frozenset[str] = frozenset()
    """A hint from a large text file, which has no statistics: the columns whose first rows rise."""
    batch_rows: int = 0
    """A unit of up to so many rows is streamed as one batch. 0 if that is not known."""


class FileReader(ABC):
    """Decodes one file for one thread, counting each decoded value in the source's meter.

    The engine works through one unit at a time, so readers cache for the current unit only.
    Damage is a DataError that names the file.
    """

    @abstractmethod
    def stream(self, unit: int, columns: Sequence[str]) -> Iterator[pa.Table]:
        """All rows of a unit in batches of bounded size, cut the same for any `columns`."""

    def read_units(self, units: Sequence[int], columns: Sequence[str]) -> pa.Table:
        """All rows of some small units, which have rows, at once."""
        tables = [table for unit in units for table in self.stream(unit, columns)]
        return pa.concat_tables(tables) if columns else blank_table(sum(map(len, tables)))

    def stream_where(
        self, unit: int, columns: Sequence[str], filters: Sequence[Sequence[Expression]]
    ) -> Iterator[pa.Table]:
        """As `stream`, but it may leave out a row that fails some term in each of `filters`."""
        return self.stream(unit, columns)

    def block_starts(self, unit: int, column: str) -> np.ndarray:
        """The first row of each block, then the unit's row count. No block is empty."""
        raise NotImplementedError

    def requests_for_blocks(self, unit: int, column: str) -> int:
        """How many small reads it takes to find the blocks."""
        return 1

    def block_claims(self, unit: int, column: str) -> Claims:
        """One entry for each block, as the file states it."""
        return Claims.unknown(len(self.block_starts(unit, column)) - 1)

    def read(self, unit: int, column: str, spans: Sequence[Span]) -> pa.ChunkedArray:
        """The rows of ascending, disjoint spans, decoding only the blocks that they touch."""
        raise NotImplementedError


class Format(ABC):
    """A picklable value that holds the format's options."""

    name: ClassVar[str]
    seekable: ClassVar[bool] = True
    """Whether readers offer blocks. If not, `inspect` reads the file and rules scan it."""
    by_address: ClassVar[bool] = False
    """Whether its fragment is a database's `Table`, whose rows have addresses and no blocks."""
    reads_fields: ClassVar[bool] = False
    """Whether `inspect` and readers take paths such as `address.zip` as names of columns."""

    @abstractmethod
    def inspect(self, source: ByteSource, columns: Collection[str] | None) -> Layout:
        """Describe a file. `columns` (None for all) may name some that the file lacks."""

    @abstractmethod
    def open(self, source: ByteSource, layout: Layout, schema: pa.Schema) -> FileReader:
        """`schema` has the dataset's types. Typed formats ignore it: the engine casts."""

    def file_metadata(self, source: ByteSource) -> dict[bytes, bytes]:
        """What the writer noted about the whole file, such as pandas' index."""
        return {}

    def heads(self) -> Format:
        """This format for a first look: `inspect` guesses a text file's types and row count from
        its head, and only the first batch of `stream` may be taken."""
        return self

    def parse(self, text: pa.Array, type: pa.DataType, strict: bool = False) -> pa.Array:
        """Text as these files write it, read as a type; null where it is no such value.

        With `strict`, a date must be in ISO 8601 or in a format that the config names.
        """
        return parse_text(text, type)

    def remarks(self, layouts: Sequence[Layout], schema: pa.Schema) -> list[str]:
        """For the report: what was assumed in order to read these columns of these files."""
        return []

    def structure(self, layout: Layout) -> pa.Schema:
        """A file's columns with their nested fields, also where those are read as JSON text."""
        return layout.schema

    @property
    def declared(self) -> Collection[str]:
        """The columns that the config gives a type."""
        return ()

    def declaration(self) -> str:
        """Changes when the columns do, where something other than the files states them."""
        return ""

    def settle(self, layouts: Sequence[Layout]) -> pa.Schema | None:
        """The types of a dataset of these files; None to have their schemas unified."""
        return None
