"""Connections to a SQLite file, through Python's own driver. None of them writes."""

from __future__ import annotations

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any
from weakref import WeakSet

from dataspot.errors import DataError, ValueInDataError

_LOCK_SECONDS = 10
_STEPS_BETWEEN_CLOCK_CHECKS = 1_000_000
_HINTS = {
    sqlite3.SQLITE_BUSY: "Run again once the writer is done. In WAL mode, it blocks no reader.",
    sqlite3.SQLITE_INTERRUPT: "If it took too long, raise the dataset's `timeout`.",
    sqlite3.SQLITE_READONLY_DIRECTORY: "In WAL mode, even a reader must be able to write to the "
    "file's folder. Allow that, or copy the file.",
}


class NotUtf8(ValueInDataError):
    """SQLite stores whatever bytes it is given as text."""


class Connection:
    """Threads take turns at it."""

    def __init__(self, path: str, timeout: float, mode: str = "ro") -> None:
        self._path, self._timeout, self._turn = path, timeout, threading.Lock()
        self._cursors: WeakSet[sqlite3.Cursor] = WeakSet()
        with self._statement():
            self._raw = sqlite3.connect(
                f"{Path(path).as_uri()}?mode={mode}",
                min(timeout, _LOCK_SECONDS),
                isolation_level=None,
                check_same_thread=False,
                uri=True,
            )
        self._raw.set_progress_handler(self._is_late, _STEPS_BETWEEN_CLOCK_CHECKS)

    def rows(self, sql: str, *parameters: Any) -> list[tuple[Any, ...]]:
        with self._statement():
            return self._execute(sql, parameters).fetchall()

    def columns(self, sql: str, *parameters: Any) -> Sequence[Any]:
        with self._statement():
            cursor = self._execute(sql, parameters)
            return _by_column(cursor, cursor.fetchall())

    def cursor(self, sql: str, *parameters: Any) -> Callable[[int], Sequence[Any]]:
        with self._statement():
            cursor = self._execute(sql, parameters)

        def fetch(count: int) -> Sequence[Any]:
            with self._statement():
                return _by_column(cursor, cursor.fetchmany(count))

        return fetch

    def close(self) -> None:
        """A cursor that stopped halfway would keep the file locked, even after this."""
        self._deadline = 0.0  # Stops a statement that another thread still runs.
        with self._turn:
            for cursor in list(self._cursors):
                cursor.close()
            self._raw.close()

    def _execute(self, sql: str, parameters: Sequence[Any]) -> sqlite3.Cursor:
        cursor = self._raw.cursor()
        self._cursors.add(cursor)
        return cursor.execute(sql, parameters)

    def _is_late(self) -> bool:
        return time.monotonic() > self._deadline

    @contextmanager
    def _statement(self) -> Iterator[None]:
        try:
            with self._turn:
                self._deadline = time.monotonic() + self._timeout
                yield
        except sqlite3.Error as error:
            if str(error).startswith("Could not decode to UTF-8"):
                hint = "Fix the value, or read a view that casts its column to BLOB."
                cause = "some text is not UTF-8"
                raise NotUtf8(f"{cause}: {str(error)[:200]}", self._path, hint, cause) from None
            code = getattr(error, "sqlite_errorcode", 0)
            if code == sqlite3.SQLITE_INTERRUPT and not self._is_late():
                raise KeyboardInterrupt from None  # The driver swallowed it in `_is_late`.
            usual = "Check that it is a sound SQLite database, which you may read."
            hint = _HINTS.get(code, usual)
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
        self.local_path, self._timeout, self._was_sent = path, timeout, False
        # In WAL mode a reader makes two files beside the database, which only a connection in
        # mode `rw` removes as it closes. That mode would also replay a journal that a writer left.
        has_journal = any(os.path.exists(os.path.realpath(path) + e) for e in ("-wal", "-journal"))
        with ExitStack() as opened:
            watcher = Connection(path, timeout, "ro" if has_journal else "rw")
            self._watcher = opened.enter_context(closing(watcher))
            self._commits = self._watcher.rows("PRAGMA data_version")
            self._shared: Connection | None = opened.enter_context(self._transaction())
            self.close = opened.pop_all().close

    def __getstate__(self) -> dict[str, Any]:
        self._was_sent = True
        return {"local_path": self.local_path, "_timeout": self._timeout, "_shared": None}

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        if self._shared is not None:
            yield self._shared
        else:
            with self._transaction() as own:
                yield own

    def check_snapshot(self) -> None:
        """SQLite cannot hand its snapshot to another process, which would see later commits."""
        if self._was_sent and self._watcher.rows("PRAGMA data_version") != self._commits:
            hint = "Use the scheduler `threads`, which reads one snapshot whatever is written."
            raise DataError("the database changed during the run", self.local_path, hint)

    @contextmanager
    def _transaction(self) -> Iterator[Connection]:
        with closing(Connection(self.local_path, self._timeout)) as connection:
            connection.rows("BEGIN")
            connection.rows("SELECT count(*) FROM sqlite_master")  # This takes the snapshot.
            yield connection
