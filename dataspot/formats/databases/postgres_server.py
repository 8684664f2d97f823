"""Connections to a PostgreSQL server, all of which read one snapshot and write nothing."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import count
from typing import Any

import pyarrow as pa

from dataspot.errors import DataError, ValueInDataError, missing_extra

try:
    import adbc_driver_manager as adbc
    import adbc_driver_postgresql
except ImportError:
    raise missing_extra(
        "the table is in PostgreSQL", "adbc-driver-postgresql", "postgres"
    ) from None

_LOCK_SECONDS = _CONNECT_SECONDS = 10
_LONGEST_TIMEOUT_MS = 2**31 - 1
_OLDEST_VERSION = 14
"""The first that can scan a range of pages."""
_HINTS = {
    "42501": "Grant this user SELECT on the table, and USAGE on its schema.",
    "55P03": "Another session holds or awaits an exclusive lock. Run again once it is done.",
    "55000": "If it is a materialized view, refresh it first.",
    "57014": "If it took too long, raise the dataset's `timeout`.",
    "22000": "If a column has arrays of several dimensions, declare it as string under `types`.",
}


class Connection:
    def __init__(self, database: Any, timeout: float) -> None:
        with _connecting():
            self._raw = adbc.AdbcConnection(database)
        self.close, self._numbers, self._can_recover = self._raw.close, count(), False
        self._timeout = timeout

    def begin(self) -> None:
        """No statement here takes the snapshot. Settings are local, to suit connection poolers."""
        milliseconds = min(_LONGEST_TIMEOUT_MS, max(1, round(self._timeout * 1000)))
        self.run(
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;"
            f"SET LOCAL statement_timeout = {milliseconds};"
            f"SET LOCAL lock_timeout = {min(milliseconds, _LOCK_SECONDS * 1000)};"
            "SET LOCAL jit = off; SET LOCAL max_parallel_workers_per_gather = 0;"
            "SET LOCAL cursor_tuple_fraction = 1; SET LOCAL extra_float_digits = 3;"
            "SET LOCAL enable_tidscan = on; SET LOCAL DateStyle = ISO;"
            "SET LOCAL bytea_output = hex;"
            # Otherwise a second scan of a large view may start halfway, and renumber its rows.
            "SET LOCAL synchronize_seqscans = off"
        )

    def keep_state(self) -> None:
        """A failed statement rolls back to here, so it costs neither the snapshot nor a lock."""
        self.run("SAVEPOINT sound")
        self._can_recover = True

    def start_task(self, settings: str) -> None:
        """Drops the cursors of the task before. The settings last until the next one."""
        self.run(f"CLOSE ALL; RELEASE sound; {settings}; SAVEPOINT sound")

    def run(self, sql: str, *parameters: Any) -> None:
        with self._statement(sql, parameters) as statement:
            statement.execute_update()

    def rows(self, sql: str, *parameters: Any) -> list[tuple[Any, ...]]:
        columns = self.columns(sql, *parameters)
        return list(zip(*(column.to_pylist() for column in columns), strict=True))

    def columns(self, sql: str, *parameters: Any) -> Sequence[pa.Array]:
        with self._statement(sql, parameters) as statement:
            statement.set_options(**{adbc_driver_postgresql.StatementOptions.USE_COPY.value: False})
            table = pa.RecordBatchReader.from_stream(statement.execute_query()[0]).read_all()
        return [column.combine_chunks() for column in table.columns]

    def cursor(self, sql: str, *parameters: Any) -> Callable[[int], Sequence[pa.Array]]:
        """Each fetch is a statement of its own, so a scan of any length keeps to the timeout."""
        name = f"scan_{next(self._numbers)}"
        self.run(f"DECLARE {name} NO SCROLL CURSOR FOR {sql}", *parameters)
        return lambda rows: self.columns(f"FETCH {rows} FROM {name}")

    @contextmanager
    def _statement(self, sql: str, parameters: Sequence[Any]) -> Iterator[Any]:
        try:
            with adbc.AdbcStatement(self._raw) as statement:
                statement.set_sql_query(sql)
                if parameters:
                    statement.bind(pa.record_batch({str(n): [p] for n, p in enumerate(parameters)}))
                yield statement
        except (adbc.Error, OSError, pa.ArrowException) as error:
            if self._can_recover:
                self._can_recover = False
                with suppress(DataError):  # The connection is lost, and the first error says why.
                    self.run("ROLLBACK TO sound")
                    self._can_recover = True
            raise _explained(error) from None


def _explained(error: Exception) -> DataError:
    state, text = getattr(error, "sqlstate", None) or "", str(error)
    said = re.search(r"(?:ERROR|FATAL):  (.*)", text)
    cause = f"PostgreSQL: {said[1] if said else ' '.join(text.split())[:300]}"
    hint = _HINTS.get(state, "See the server's log. If the connection was lost, run again.")
    if state in _HINTS:
        return DataError(cause, hint=hint)
    return ValueInDataError(cause, hint=hint, redacted=f"PostgreSQL failed a query {state}".strip())


@contextmanager
def _connecting() -> Iterator[None]:
    try:
        yield
    except adbc.Error as error:
        said = str(error).partition("Failed to connect: ")[2].strip().partition("\n")[0]
        # For a URL that it cannot parse, libpq quotes the part at fault, which may be the password.
        hint = "Check `database`, and that the server is up."
        if not said.startswith(("connection ", "could not translate")):
            said = re.sub(r'".*"', "(not shown)", said)
            hint = "Write it like postgresql://user@host:5432/shop?sslmode=require."
        raise DataError(f"cannot connect to PostgreSQL: {said}", hint=hint) from None


class Server:
    """The first connection holds the locks and the snapshot until the run ends.

    Threads share at most `connections`. A copy in another process opens one for each task.
    """

    def __init__(self, url: str, connections: int, timeout: float) -> None:
        address, _, options = url.partition("?")
        defaults = f"fallback_application_name=dataspot&connect_timeout={_CONNECT_SECONDS}"
        parameters = [defaults, *options.split("&"), "client_encoding=UTF8"]
        self._url = f"{address}?{'&'.join(filter(None, parameters))}"
        self.connections, self._timeout = connections, timeout
        self._database = self._open()
        self.first = Connection(self._database, timeout)
        self._idle: list[Connection] | None = [self.first]
        self._turns = threading.Semaphore(connections)

    def __getstate__(self) -> dict[str, Any]:
        kept = ("_url", "_timeout", "_snapshot")
        return {name: vars(self)[name] for name in kept} | {"_idle": None}

    def require_version(self) -> None:
        ((version,),) = self.first.rows("SHOW server_version_num")
        if int(version) // 10_000 < _OLDEST_VERSION:
            cause = f"the server is PostgreSQL {int(version) // 10_000}"
            raise DataError(cause, hint=f"dataspot reads version {_OLDEST_VERSION} and later.")

    def take_snapshot(self, tables: Sequence[str]) -> None:
        """Locks first: a table that is rewritten after the snapshot would look empty in it."""
        self.first.begin()
        for table in tables:
            self.first.run(f"LOCK TABLE {table} IN ACCESS SHARE MODE")
        ((self._snapshot,),) = self.first.rows("SELECT pg_export_snapshot()")
        self.first.keep_state()

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        if self._idle is None:
            with closing(self._open()) as database, closing(self._join(database)) as own:
                yield own
            return
        with self._turns:
            try:
                connection = self._idle.pop()
            except IndexError:
                connection = self._join(self._database)
            try:
                yield connection
            finally:
                self._idle.append(connection)

    def check_snapshot(self) -> None:
        """If the first connection was lost, so were the locks that the others relied on."""
        self.first.rows("SELECT 1")

    def close(self) -> None:
        for connection in self._idle or ():
            connection.close()
        self._database.close()

    def _open(self) -> Any:
        with _connecting():
            return adbc_driver_postgresql.connect(self._url)

    def _join(self, database: Any) -> Connection:
        connection = Connection(database, self._timeout)
        try:
            connection.begin()
            connection.run(f"SET TRANSACTION SNAPSHOT '{self._snapshot}'")
            connection.keep_state()
        except DataError:
            connection.close()
            raise
        return connection
