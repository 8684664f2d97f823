"""SQLite's tables, whose addresses are their rowids."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from dataspot.errors import DataError, suggest
from dataspot.formats.databases.columns import Column, quoted
from dataspot.formats.databases.sqlite_file import Connection, SqliteFile
from dataspot.formats.databases.sqlite_types import describe
from dataspot.formats.databases.table import MAX_ADDRESSES, Piece, Table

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


class SqliteDatabase(SqliteFile):
    def table(self, name: str) -> Table:
        return SqliteTable(self, name)


class SqliteTable(Table):
    scan_order_sql = " ORDER BY 1"
    parameter_mark = "?"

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

    def proven_type(self, name: str, guess: pa.DataType) -> pa.DataType:
        if not self.is_large or name not in self._declared:
            return guess
        with self.connect() as connection:
            column = describe(self, name, self._declared[name], None, connection, all_rows=True)
        return column.field.type

    def is_stray(self, column: Column) -> str:
        stored = "text" if column.field.type == pa.string() else "integer"
        return f"typeof({column.sql}) NOT IN ('{stored}', 'null')"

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

    def _rowid(self, connection: Connection) -> str | None:
        """A name for the rowid that no column has taken. None for a WITHOUT ROWID table."""
        if connection.rows(_WITHOUT_ROWID, self.name):
            return None
        taken = {name.lower() for name in self.column_names}
        return next((name for name in ("rowid", "_rowid_", "oid") if name not in taken), None)

    def _find_addresses(self, connection: Connection) -> None:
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


def _find(connection: Connection, name: str, path: str) -> tuple[str, bool]:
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
