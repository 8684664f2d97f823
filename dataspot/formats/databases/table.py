"""A database table as one fragment, whose rows have addresses in place of numbers.

An *address* is a number for a place that can hold a row: a SQLite rowid, or a slot in a PostgreSQL
page. Within a snapshot each row has one address, and many addresses have no row. Where rows have no
such place, as in a view, they are counted, and a row's address is its number in a scan.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from dataspot.errors import TooSparse
from dataspot.formats.base import Span
from dataspot.formats.databases.columns import Column
from dataspot.records import record
from dataspot.storage.files import Meter

MAX_ADDRESSES = 1 << 40
"""What the row part of a position can hold."""
FEW_ADDRESSES = 1 << 20
"""A table with no more is counted, and surveyed in full, when it is opened."""
MAX_PROBES_PER_ROW = 1000

_WINDOWS = 32
_WINDOW_ADDRESSES = 291
_ADDRESSES_PER_FETCH = 20_000
_ADDRESSES_PER_STEP = 1 << 25
_REMEMBERED_PROBES = 16


class Connection(Protocol):
    """Reads the run's snapshot. Each failure is a DataError."""

    def rows(self, sql: str, *parameters: Any) -> list[tuple[Any, ...]]:
        """A small result, as Python values."""

    def columns(self, sql: str, *parameters: Any) -> Sequence[Any]:
        """A result by column, in the form that `Column.convert` takes."""

    def cursor(self, sql: str, *parameters: Any) -> Callable[[int], Sequence[Any]]:
        """A function that fetches up to so many more rows, as `columns` does."""


class Piece(NamedTuple):
    """A run of a table's addresses that one query can reach, such as a partition."""

    sql: str
    """What follows FROM."""
    start: int
    stop: int


@record
class OpenTable:
    table: Table
    connection: Connection
    meter: Meter
    close: Callable[[], None]


class Table(ABC):
    """Implements `Fragment`. The driver's own copy also counts and draws rows."""

    size: ClassVar[int] = 0
    version: ClassVar[str] = ""
    partition: ClassVar[Mapping[str, Any]] = {}
    written: ClassVar[Mapping[str, str | None]] = {}
    remote: ClassVar[bool] = False
    held_key: ClassVar[None] = None

    name: str
    sql: str
    """Its quoted name."""
    column_names: Sequence[str]
    key: tuple[str, ...]
    """The primary key, if it has one."""
    indexes: Sequence[tuple[str, ...]] = ()
    """The columns of each index that covers all rows."""
    pieces: Sequence[Piece] | None = None
    """None if the rows have no addresses of their own, so that they can only be scanned."""
    keeps_order = False
    """Set where rows without addresses must come in the same order in every scan."""
    address_sql: str
    parameter_mark: str
    """What comes before a parameter's number."""
    scan_order_sql = ""
    """What makes a scan that selects the address first give rows in the order of addresses."""
    order_sql: str
    """An ORDER BY list that fixes the order of rows without addresses."""

    @abstractmethod
    def connect(self) -> AbstractContextManager[Connection]: ...

    @abstractmethod
    def column(self, name: str, type_: pa.DataType | None, survey: Connection | None) -> Column:
        """`type_` is what the config declares. Without `survey`, no value may be looked at."""

    @abstractmethod
    def between(self, start: int, stop: int) -> str:
        """The condition for a range of a piece's addresses, which count from 0 in each piece."""

    @abstractmethod
    def among(self, addresses: np.ndarray) -> str:
        """The condition for some of a piece's addresses."""

    @abstractmethod
    def addresses(self, selected: Any) -> np.ndarray:
        """A piece's addresses, from the values of `address_sql`."""

    @abstractmethod
    def joined_to_keys(
        self, piece: Piece, columns: Sequence[str], keys: Sequence[tuple[Any, ...]]
    ) -> tuple[str, Sequence[Any]]:
        """A FROM clause for the rows that have one of these keys, and its parameters."""

    def is_stray(self, column: Column) -> str:
        """The condition for a value that is not of the column's type."""
        return "1 = 0"

    def measure(self, max_units: int) -> None:
        """Sets the table's sizes. Each unit is read by one task, and so by one connection."""
        self._counts: dict[Span, int] = {}
        self._probed: dict[bytes, np.ndarray] = {}
        if self.pieces is None:
            with self.connect() as connection:
                ((count,),) = connection.rows(f"SELECT count(*) FROM {self.sql}")
            self.capacity, self.units, self._counts = count, [(0, count)], {(0, count): count}
        else:
            self.capacity = self.pieces[-1].stop if self.pieces else 0
            units = max(1, min(max_units, self.capacity // FEW_ADDRESSES))
            self.units = list(pairwise(self.capacity * n // units for n in range(units + 1)))
        estimate = self._estimate()
        self.known_rows = self.rows if estimate is None else None
        """The row count, if opening the table counted it."""
        self.expected_rows = self.rows if estimate is None else estimate
        """It is 0 only if the table is empty."""

    @property
    def rows(self) -> int:
        """Exact. The database must read the whole table for it, unless a scan has done so."""
        for unit in self.units:
            if unit not in self._counts:
                self.note_count(unit, self._count(*unit))
        return sum(self._counts.values())

    def note_count(self, unit: Span, rows: int) -> None:
        self._counts[unit] = rows

    def open(self, meter: Meter, held: Mapping[str, pa.Table]) -> OpenTable:
        stack = ExitStack()
        return OpenTable(self, stack.enter_context(self.connect()), meter, stack.close)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_probed": {}}

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Addresses of rows drawn uniformly and independently, in the order of their drawing."""
        found, probes = np.empty(0, np.int64), 0
        while (missing := count - len(found)) > 0:
            if self.pieces is None or probes > MAX_PROBES_PER_ROW * (len(found) + 10):
                raise TooSparse("too few of the table's addresses hold a row", self.name)
            per_row = probes / (len(found) + 1) if probes else self.probes_per_row
            wanted = math.ceil((missing + 2 * missing**0.5) * max(1, per_row))
            drawn = rng.integers(self.capacity, size=min(wanted, _ADDRESSES_PER_FETCH))
            found = np.append(found, drawn[np.isin(drawn, self._occupied(drawn))])
            probes += len(drawn)
        return found[:count]

    @property
    def probes_per_row(self) -> float:
        return self.capacity / max(1, self.expected_rows)

    def last_rows(self, limit: int) -> np.ndarray:
        """Addresses of rows at the end of each piece, where the newest load most often is."""
        pieces = [piece for piece in self.pieces or () if piece.stop > piece.start][-limit:]
        ends = [np.arange(max(p.start, p.stop - _WINDOW_ADDRESSES), p.stop) for p in pieces]
        found = self._occupied(np.concatenate(ends))
        return found[:: -max(1, math.ceil(len(found) / limit))]

    def survey(self, connection: Connection, aggregates: str, value: str) -> tuple[Any, ...]:
        """Aggregates of `value`, which they call `v`: over all rows, or some of a large table."""
        return connection.rows(f"SELECT {aggregates} FROM {self.surveyed(value)}")[0]

    def surveyed(self, value: str, all_rows: bool = False) -> str:
        """A subquery whose column `v` is `value`. It has only some rows of a large table."""
        selected = f"{value} AS v"
        queries = [f"SELECT {selected} FROM {self.sql} AS t"]
        if self.is_large and not all_rows:
            queries = [sql for span in self._windows for _, sql in self.ranges(selected, *span)]
        return f"({' UNION ALL '.join(queries)}) AS s"

    def proven_type(self, name: str, guess: pa.DataType) -> pa.DataType:
        """A column's type by all its values, where the database does not enforce `guess`."""
        return guess

    def ranges(self, selected: str, start: int, stop: int) -> Iterator[tuple[Piece, str]]:
        """A query for each piece that has some of these addresses."""
        for piece in self.pieces or ():
            low, high = max(start, piece.start), min(stop, piece.stop)
            if low < high:
                condition = self.between(low - piece.start, high - piece.start)
                yield piece, f"SELECT {selected} FROM {piece.sql} AS t WHERE {condition}"

    def steps(self, selected: str, start: int, stop: int) -> Iterator[tuple[Piece, str]]:
        """As `ranges`, but cut so that no query runs for long, however few rows it gives."""
        for low in range(start, stop, _ADDRESSES_PER_STEP):
            yield from self.ranges(selected, low, min(stop, low + _ADDRESSES_PER_STEP))

    def fetches(self, selected: str, addresses: np.ndarray) -> Iterator[tuple[Piece, str]]:
        """Queries for the rows at ascending, distinct addresses."""
        for piece in self.pieces or ():
            first, last = np.searchsorted(addresses, [piece.start, piece.stop])
            for at in range(first, last, _ADDRESSES_PER_FETCH):
                some = addresses[at : min(last, at + _ADDRESSES_PER_FETCH)] - piece.start
                yield piece, f"SELECT {selected} FROM {piece.sql} AS t WHERE {self.among(some)}"

    def _occupied(self, addresses: np.ndarray) -> np.ndarray:
        """Those that hold a row. Rules mostly draw the same addresses, so answers are kept."""
        if (key := addresses.tobytes()) not in self._probed:
            found = [np.empty(0, np.int64)]
            with self.connect() as connection:
                for piece, sql in self.fetches(self.address_sql, np.unique(addresses)):
                    found.append(piece.start + self.addresses(connection.columns(sql)[0]))
            if len(self._probed) >= _REMEMBERED_PROBES:
                self._probed.clear()
            self._probed[key] = np.sort(np.concatenate(found))
        return self._probed[key]

    def _count(self, start: int, stop: int) -> int:
        with self.connect() as connection:
            return sum(connection.rows(sql)[0][0] for _, sql in self.steps("count(*)", start, stop))

    @property
    def is_large(self) -> bool:
        return self.pieces is not None and self.capacity > FEW_ADDRESSES

    @property
    def _windows(self) -> list[Span]:
        starts = np.linspace(0, self.capacity - _WINDOW_ADDRESSES, _WINDOWS).astype(np.int64)
        return [(start, start + _WINDOW_ADDRESSES) for start in starts.tolist()]

    def _estimate(self) -> int | None:
        """None where only a count will do: for a small table, or one that is nearly all gaps."""
        if not self.is_large:
            return None
        with self.connect() as connection:
            (seen,) = self.survey(connection, "count(*)", "1")
        return seen * self.capacity // (_WINDOWS * _WINDOW_ADDRESSES) if seen >= _WINDOWS else None
