"""PostgreSQL's tables, whose addresses are the slots of their pages, partition after partition."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dataspot.errors import DataError, suggest
from dataspot.formats.databases.columns import Column, quoted
from dataspot.formats.databases.postgres_server import Connection, Server
from dataspot.formats.databases.postgres_types import SqlType, describe, key_type, read_types
from dataspot.formats.databases.table import MAX_ADDRESSES, Piece, Table
from dataspot.values.arrays import byte_rows

_PAGE_HEADER_BYTES = 24
_SMALLEST_ROW_BYTES = 28
"""A row's header, and its pointer in the page."""
_TID = np.dtype([("page", ">u4"), ("slot", ">u2")])
# The planner prices a probe by its statistics, which may be stale. None may become a full scan.
_FORCED_PLANS = ("enable_seqscan", "enable_hashjoin", "enable_mergejoin")

_RELATIONS = """
    SELECT c.oid::int8, n.nspname::text, c.relname::text, c.relkind::text,
        pg_table_is_visible(c.oid),
        has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE')
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND c.relpersistence <> 't' AND {}
    ORDER BY 2, 3
"""
_FAMILY = """
    WITH RECURSIVE family(oid) AS (
        SELECT $1::int8::oid
        UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid
        WHERE NOT inhdetachpending
    )
    SELECT c.oid::int8, format('%I.%I', n.nspname, c.relname), c.relkind::text,
        has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE')
            AND NOT row_security_active(c.oid) AND (c.relkind = 'p' OR am.amname = 'heap'),
        coalesce(pg_relation_size(c.oid), 0),
        c.relfilenode <> 0 AND c.relfilenode IS DISTINCT FROM pg_relation_filenode(c.oid)
    FROM family JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = c.relnamespace
    LEFT JOIN pg_am am ON am.oid = c.relam
    WHERE c.relpersistence <> 't' ORDER BY c.oid
"""
_COLUMNS = """
    SELECT attname::text, atttypid::int8, atttypmod FROM pg_attribute
    WHERE attrelid = $1::int8::oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""
# A column is null where the index cannot serve a plain `=` on it.
_INDEXES = """
    SELECT i.indrelid::int8, i.indisprimary, ARRAY(
        SELECT CASE WHEN o.opcdefault AND i.indcollation[k] = a.attcollation
            THEN a.attname::text END
        FROM generate_series(0, i.indnkeyatts - 1) AS k
        JOIN pg_opclass o ON o.oid = i.indclass[k]
        LEFT JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[k] ORDER BY k
    )
    FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid JOIN pg_am am ON am.oid = c.relam
    WHERE i.indrelid = ANY($1::int8[]::oid[]) AND i.indisvalid AND i.indpred IS NULL
        AND am.amname IN ('btree', 'hash')
    ORDER BY i.indexrelid
"""


class _Relation(NamedTuple):
    oid: int
    schema: str
    name: str
    kind: str
    is_visible: bool
    is_granted: bool

    @property
    def sql(self) -> str:
        return f"{quoted(self.schema)}.{quoted(self.name)}"

    @property
    def spellings(self) -> list[str]:
        """The first is the shortest."""
        names = [self.name, quoted(self.name)]
        full = [f"{schema}.{n}" for schema in (self.schema, quoted(self.schema)) for n in names]
        return [*names, *full] if self.is_visible else full


class _Member(NamedTuple):
    """The table itself, or one of its partitions or heirs."""

    oid: int
    sql: str
    kind: str
    has_addresses: bool | None
    size: int
    was_rewritten: bool


class PostgresDatabase:
    local_path = None

    def __init__(self, url: str, tables: Sequence[str], connections: int, timeout: float) -> None:
        """`tables` are all that the run may read, since they are locked before its snapshot."""
        self._server = server = Server(url, connections, timeout)
        self.check_snapshot, self.close = server.check_snapshot, server.close
        try:
            server.require_version()
            self._found = {name: _find(server.first, name) for name in tables}
            lockable = [r for r in self._found.values() if r and r.is_granted and r.kind in "rpv"]
            server.take_snapshot([relation.sql for relation in lockable])
        except BaseException:
            server.close()
            raise

    def table(self, name: str) -> Table:
        if (relation := self._found[name]) is None:
            own = "n.nspname NOT IN ('pg_catalog', 'information_schema') AND NOT c.relispartition"
            known = [_Relation(*row) for row in self._server.first.rows(_RELATIONS.format(own))]
            hint = suggest(name, (relation.spellings[0] for relation in known), "tables")
            raise DataError(f"there is no table {name!r}", hint=hint)
        return PostgresTable(self._server, name, relation)


def _find(connection: Connection, name: str) -> _Relation | None:
    """By its exact name, or else by that name in lower case, as SQL would have it."""
    alike = "strpos(lower(replace($1, '\"', '')), lower(replace(c.relname, '\"', ''))) > 0"
    found = [_Relation(*row) for row in connection.rows(_RELATIONS.format(alike), name)]
    for spelling in (name, name if '"' in name else name.lower()):
        matches = [relation for relation in found if spelling in relation.spellings]
        if len(matches) > 1:
            hint = f"Write {' or '.join(relation.sql for relation in matches)}."
            raise DataError(f"several tables can be called {name!r}", hint=hint)
        if matches:
            return matches[0]
    return None


class PostgresTable(Table):
    address_sql = "tidsend(t.ctid)"
    parameter_mark = "$"

    def __init__(self, server: Server, name: str, relation: _Relation) -> None:
        self._server, self.name, self.sql = server, name, relation.sql
        connection = server.first
        # This locks what LOCK TABLE cannot, such as a materialized view.
        connection.run(f"SELECT FROM {self.sql} LIMIT 0")
        connection.keep_state()
        family = [_Member(*row) for row in connection.rows(_FAMILY, relation.oid)]
        named = connection.rows("SELECT $1::text::regclass::oid::int8", self.sql)
        if named != [(relation.oid,)] or any(member.was_rewritten for member in family):
            raise DataError("the table was replaced as the run began", name, "Run it again.")
        columns = connection.rows(_COLUMNS, relation.oid)
        self.column_names = [column for column, _, _ in columns]
        self._types: dict[str, SqlType] = read_types(connection, columns)
        indexes = connection.rows(_INDEXES, [member.oid for member in family])
        keys = [parts for oid, is_primary, parts in indexes if is_primary and oid == relation.oid]
        self.key = tuple(filter(None, keys[0])) if keys else ()
        self.order_sql = 'ROW(t.*)::text COLLATE "C"'
        if self.key and (relation.kind == "p" or len(family) == 1):  # Heirs may repeat a key.
            self.order_sql = ", ".join(f"t.{quoted(column)}" for column in self.key)
        if all(member.has_addresses for member in family):
            leaves = [member for member in family if member.size]
            self._find_addresses(connection, leaves)
            self.indexes = _in_every_leaf(indexes, leaves)
        self.measure(server.connections)

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        with self._server.connect() as connection:
            state = "TO DEFAULT" if self.pieces is None else "= off"
            connection.start_task(";".join(f"SET LOCAL {name} {state}" for name in _FORCED_PLANS))
            yield connection

    def column(self, name: str, type_: pa.DataType | None, survey: Any) -> Column:
        return describe(self, name, self._types[name], type_, survey)

    def between(self, start: int, stop: int) -> str:
        return f"t.ctid >= '{self._tid(start)}'::tid AND t.ctid < '{self._tid(stop)}'::tid"

    def among(self, addresses: np.ndarray) -> str:
        listed = ",".join(f'"{self._tid(address)}"' for address in addresses.tolist())
        return f"t.ctid = ANY('{{{listed}}}'::tid[])"

    def addresses(self, selected: Any) -> np.ndarray:
        tids = byte_rows(selected.cast(pa.binary(_TID.itemsize))).view(_TID)[:, 0]
        return tids["page"].astype(np.int64) * self._page_slots + tids["slot"] - 1

    def joined_to_keys(
        self, piece: Piece, columns: Sequence[str], keys: Sequence[tuple[Any, ...]]
    ) -> tuple[str, Sequence[Any]]:
        numbered = list(enumerate(columns, 1))
        arrays = ", ".join(f"${n}::text[]::{key_type(self._types[c])}[]" for n, c in numbered)
        names = ", ".join(f"c{number}" for number, _ in numbered)
        equal = " AND ".join(f"t.{quoted(column)} = k.c{number}" for number, column in numbered)
        joined = f"unnest({arrays}) AS k({names}) JOIN {piece.sql} AS t ON {equal}"
        return joined, [list(map(str, values)) for values in zip(*keys, strict=True)]

    def _tid(self, address: int) -> str:
        page, slot = divmod(address, self._page_slots)
        return f"({page},{slot + 1})"

    def _find_addresses(self, connection: Connection, leaves: Sequence[_Member]) -> None:
        """Sizes were read after the snapshot, so they cover every page that has a row in it."""
        page_bytes = int(connection.rows("SHOW block_size")[0][0])
        self._page_slots = (page_bytes - _PAGE_HEADER_BYTES) // _SMALLEST_ROW_BYTES
        pieces, start = [], 0
        for leaf in leaves:
            stop = start + leaf.size // page_bytes * self._page_slots
            pieces.append(Piece(f"ONLY {leaf.sql}", start, stop))
            start = stop
        if start > MAX_ADDRESSES:
            limit = MAX_ADDRESSES // self._page_slots * page_bytes / 1e12
            cause = f"the table is larger than the limit of {limit:.0f} TB"
            raise DataError(cause, self.name, "Make each partition a dataset.")
        self.pieces = pieces


def _in_every_leaf(
    indexes: Sequence[tuple[Any, ...]], leaves: Sequence[_Member]
) -> list[tuple[str, ...]]:
    """The leading columns of indexes, where each leaf has an index that begins with them."""
    starts: dict[int, set[tuple[str, ...]]] = {leaf.oid: set() for leaf in leaves}
    for oid, _, columns in indexes:
        usable = [*columns, None].index(None)
        starts.get(oid, set()).update(tuple(columns[: n + 1]) for n in range(usable))
    return sorted(set.intersection(*starts.values())) if starts else []
