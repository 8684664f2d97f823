"""A SQLite file and its tables, through Python's own driver."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from dataspot.errors import DataError, ValueInDataError, suggest
from dataspot.formats.databases.columns import Column, quoted
from dataspot.formats.databases.sqlite_types import describe
from dataspot.formats.databases.table import MAX_ADDRESSES, Piece, Table

_LOCK_SECONDS = 10
_BUILT_IN_COLLATIONS = ("BINARY", "NOCASE", "RTRIM")
_LISTED = "SELECT name, rootpage FROM sqlite_master WHERE type IN ('table', 'view') ORDER BY name"
_INDEXED = """
    SELECT list.name, part.name, upper(part.coll)
    FROM pragma_index_list(?) AS list, pragma_index_xinfo(list.name) AS part
    WHERE part.key AND NOT list.partial ORDER BY list.name, part.seqno
"""
# In an ordinary table, each entry of an index ends with the rowid, whose column number is -1.
_WITHOUT_ROWID = """
    SELECT 1 FROM pragma_index_list(?) AS list WHERE list.origin = 'pk'
    AND NOT EXISTS (SELECT 1 FROM pragma_index_xinfo(list.name) WHERE cid = -1)
"""


class _Connection:
    def __init__(self, path: str, patience: float) -> None:
        self._path = path
        with self._explained():
            uri = f"{Path(path).as_uri()}?mode=ro"
            self._raw = sqlite3.connect(
                uri, patience, isolation_level=None, check_same_thread=False, uri=True
            )
        self.close = self._raw.close

    def begin(self) -> None:
        self.rows("BEGIN")
        self.rows("SELECT count(*) FROM sqlite_master")  # The first read takes the snapshot.

    def rows(self, sql: str, *parameters: Any) -> list[tuple[Any, ...]]:
        with self._explained():
            return self._raw.execute(sql, parameters).fetchall()

    def columns(self, sql: str, *parameters: Any) -> Sequence[Any]:
        with self._explained():
            cursor = self._raw.execute(sql, parameters)
            return _by_column(cursor, cursor.fetchall())

    def cursor(self, sql: str) -> Callable[[int], Sequence[Any]]:
        with self._explained():
            cursor = self._raw.execute(sql)

        def fetch(count: int) -> Sequence[Any]:
            with self._explained():
                return _by_column(cursor, cursor.fetchmany(count))

        return fetch

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            hint = "Check that it is a sound SQLite database, which you may read."
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                hint = "Run again once the writer is done. In WAL mode, a writer blocks no reader."
            cause = "SQLite cannot read this"
            raise ValueInDataError(
                f"{cause}: {str(error)[:200]}", self._path, hint, cause
            ) from None


def _by_column(cursor: sqlite3.Cursor, rows: list[tuple[Any, ...]]) -> Sequence[Any]:
    return [[row[number] for row in rows] for number in range(len(cursor.description))]


class SqliteFile:
    """One read transaction lasts the whole run, and all threads share it."""

    def __init__(self, path: str, timeout: float) -> None:
        if not os.path.isfile(path):
            hint = (
                "sqlite:///shop.db is relative to the config, and sqlite:////data/shop.db is not."
            )
            raise DataError("there is no such database file", path, hint)
        self.local_path, self._patience = path, min(timeout, _LOCK_SECONDS)
        self._was_sent = False
        self._watcher = _Connection(path, self._patience)
        self._commits = self._watcher.rows("PRAGMA data_version")
        self._shared: _Connection | None = self._begin()

    def __getstate__(self) -> dict[str, Any]:
        self._was_sent = True
        return {"local_path": self.local_path, "_patience": self._patience, "_shared": None}

    def table(self, name: str) -> Table:
        return SqliteTable(self, name)

    @contextmanager
    def connect(self) -> Iterator[_Connection]:
        if self._shared is not None:
            yield self._shared
        else:
            with closing(self._begin()) as own:
                yield own

    def check_snapshot(self) -> None:
        """SQLite cannot hand its snapshot to another process, which would see later commits."""
        if self._was_sent and self._watcher.rows("PRAGMA data_version") != self._commits:
            hint = "Use the scheduler `threads`, which reads one snapshot whatever is written."
            raise DataError("the database changed during the run", self.local_path, hint)

    def close(self) -> None:
        self._watcher.close()
        if self._shared is not None:
            self._shared.close()

    def _begin(self) -> _Connection:
        connection = _Connection(self.local_path, self._patience)
        connection.begin()
        return connection


class SqliteTable(Table):
    scan_order_sql = " ORDER BY 1"

    def __init__(self, file: SqliteFile, name: str) -> None:
        self._file = file
        with file.connect() as connection:
            self.name, is_stored = _find(connection, name, file.local_path)
            self.sql = quoted(self.name)
            listed = "SELECT name, type, pk FROM pragma_table_xinfo(?) WHERE hidden <> 1"
            columns = connection.rows(listed, self.name)
            self._declared = {column: type_.upper() for column, type_, _ in columns}
            self.column_names = list(self._declared)
            self.key = tuple(c for c, _, place in sorted(columns, key=lambda c: c[2]) if place)
            ordering = self.key or self.column_names
            self.order_sql = ", ".join(f"t.{quoted(column)} COLLATE BINARY" for column in ordering)
            self._collations: dict[str, str] = {}
            if is_stored and (rowid := self._rowid(connection)):
                self.address_sql = self.order_sql = f"t.{rowid}"
                self._find_addresses(connection)
        self.measure(max_units=1)  # Python decodes the rows, so more threads would only wait.

    def connect(self) -> Any:
        return self._file.connect()

    def column(self, name: str, type_: pa.DataType | None, survey: Any) -> Column:
        return describe(self, name, self._declared[name], type_, survey)

    def between(self, start: int, stop: int) -> str:
        return f"{self.address_sql} BETWEEN {self._first + start} AND {self._first + stop - 1}"

    def among(self, addresses: np.ndarray) -> str:
        return f"{self.address_sql} IN ({','.join(map(str, (addresses + self._first).tolist()))})"

    def addresses(self, selected: Any) -> np.ndarray:
        return np.array(selected, np.int64) - self._first

    def joined_to_keys(
        self, piece: Piece, columns: Sequence[str], keys: Sequence[tuple[Any, ...]]
    ) -> tuple[str, Sequence[Any]]:
        row = f"({','.join('?' for _ in columns)})"
        equal = " AND ".join(
            f"t.{quoted(name)} = k.column{number} COLLATE {self._collations.get(name, 'BINARY')}"
            for number, name in enumerate(columns, 1)
        )
        values = f"(VALUES {','.join(row for _ in keys)}) AS k"
        return f"{values} CROSS JOIN {piece.sql} AS t ON {equal}", [v for key in keys for v in key]

    def _rowid(self, connection: _Connection) -> str | None:
        """A name for the rowid that no column has taken. None for a WITHOUT ROWID table."""
        if connection.rows(_WITHOUT_ROWID, self.name):
            return None
        taken = {name.lower() for name in self.column_names}
        return next((name for name in ("rowid", "_rowid_", "oid") if name not in taken), None)

    def _find_addresses(self, connection: _Connection) -> None:
        low, high = (
            connection.rows(f"SELECT {end}({self.address_sql}) FROM {self.sql} AS t")[0][0]
            for end in ("min", "max")
        )
        self._first, span = low or 0, 0 if low is None else high - low + 1
        if span > MAX_ADDRESSES:
            return
        self.pieces = [Piece(self.sql, 0, span)]
        indexes: dict[str, list[str]] = {}
        ended = set()
        for index, column, collation in connection.rows(_INDEXED, self.name):
            usable = index not in ended and column and collation in _BUILT_IN_COLLATIONS
            if usable and self._collations.setdefault(column, collation) == collation:
                indexes.setdefault(index, []).append(column)
            else:
                ended.add(index)
        self.indexes = list(map(tuple, indexes.values()))
        if [self._declared[column] for column in self.key] == ["INTEGER"]:  # It is the rowid.
            self.indexes.append(self.key)


def _find(connection: _Connection, name: str, path: str) -> tuple[str, bool]:
    """The table's name as the database spells it, and whether it is neither view nor virtual."""
    listed = connection.rows(_LISTED)
    for spelling in (name, name.removeprefix("main.")):
        for known, first_page in listed:
            if spelling.encode().lower() in (
                known.encode().lower(),
                quoted(known).encode().lower(),
            ):
                return known, bool(first_page)
    names = [known for known, _ in listed if not known.startswith("sqlite_")]
    raise DataError(f"there is no table {name!r}", path, suggest(name, names, "tables"))
