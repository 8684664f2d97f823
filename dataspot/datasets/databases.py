"""The databases of one run. Datasets with the same URL share its connections and its snapshot."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from dataspot.datasets.fragments import Fragment
from dataspot.datasets.source import Source
from dataspot.datasets.spec import DatasetSpec
from dataspot.errors import ConfigError, DataError, suggest
from dataspot.storage.database_urls import sqlite_file
from dataspot.values.type_names import parse_type

if TYPE_CHECKING:
    from dataspot.formats.databases.postgres import PostgresDatabase
    from dataspot.formats.databases.sqlite import SqliteDatabase


class Databases:
    def __init__(self, datasets: Mapping[str, tuple[DatasetSpec, Path]]) -> None:
        """`datasets` has those that the run's rules use, each with its config's folder."""
        self._specs = {name: spec for name, (spec, _) in datasets.items() if spec.database}
        self._places = {name: _place(*datasets[name]) for name in self._specs}
        self._opened: dict[str, SqliteDatabase | PostgresDatabase | DataError] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._specs

    def source(self, name: str) -> Source:
        from dataspot.formats.databases.format import TableFormat

        spec, database = self._specs[name], self._database(self._places[name])
        table = database.table(spec.table or "")
        for column in spec.types:
            if column not in table.column_names:
                cause = f"`types` names {column!r}, but table {table.name!r} has no such column"
                raise ConfigError(cause, hint=suggest(column, table.column_names, "columns"))
        # Witnesses get their keys from a second read, which must find the same rows.
        table.keeps_order = bool(table.key or spec.show)

        def unchanged() -> Sequence[Fragment]:
            database.check_snapshot()
            return [table]

        return Source(
            name,
            [table],
            TableFormat({column: parse_type(type_) for column, type_ in spec.types.items()}),
            timezone=spec.timezone,
            missing_columns=spec.missing_columns,
            where=spec.where,
            relist=unchanged,
            local_path=database.local_path,
            table=table,
        )

    def close(self) -> None:
        for database in self._opened.values():
            if not isinstance(database, DataError):
                database.close()

    def _database(self, place: str) -> SqliteDatabase | PostgresDatabase:
        """A failure is kept, so that a wrong password is tried only once."""
        if place not in self._opened:
            try:
                self._opened[place] = self._open(place)
            except DataError as error:
                self._opened[place] = error
        if isinstance(database := self._opened[place], DataError):
            raise database
        return database

    def _open(self, place: str) -> SqliteDatabase | PostgresDatabase:
        specs = [spec for name, spec in self._specs.items() if self._places[name] == place]
        timeout = max(spec.timeout for spec in specs).total_seconds()
        if os.path.isabs(place):
            from dataspot.formats.databases.sqlite import SqliteDatabase

            return SqliteDatabase(place, timeout)
        from dataspot.formats.databases.postgres import PostgresDatabase

        tables, connections = [s.table or "" for s in specs], min(s.connections for s in specs)
        return PostgresDatabase(place, tables, connections, timeout)


def sqlite_path(spec: DatasetSpec, folder: Path) -> str | None:
    """The absolute path of the dataset's file, if it is a SQLite table."""
    written = sqlite_file(spec.database or "")
    return os.path.abspath(folder / os.path.expanduser(written)) if written else None


def _place(spec: DatasetSpec, folder: Path) -> str:
    """A file's path, or a server's URL."""
    return sqlite_path(spec, folder) or spec.database or ""
