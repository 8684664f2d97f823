"""Tells the folders of tables, in which Parquet files may be dead, from plain ones."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from pyarrow import fs

from dataspot.errors import DataError
from dataspot.storage.files import File
from dataspot.storage.remote import CONCURRENT_REQUESTS
from dataspot.storage.stores import Location

MARKERS = {"_delta_log": "delta", "metadata": "iceberg", ".hoodie": "hudi"}


def is_iceberg_metadata(name: str) -> bool:
    return name.endswith((".metadata.json", ".metadata.json.gz"))


class Tables:
    """The tables that one listing has come across."""

    def __init__(self) -> None:
        self._formats: dict[str, str | None] = {}
        self._found: list[Location] = []
        self._suspected: dict[str, Location] = {}

    def format_at(self, folder: Location) -> str | None:
        if folder.path not in self._formats:
            formats = (name for marker, name in MARKERS.items() if _marks(folder / marker, name))
            self._formats[folder.path] = format = next(formats, None)
            if format:
                self._found.append(folder)
        return self._formats[folder.path]

    def suspect(self, folder: Location) -> None:
        """This folder, or one that holds it, may be a table's."""
        path = _real(folder.path, folder.remote)
        while path and path not in self._suspected:
            self._suspected[path] = folder.at(path)
            path = posixpath.dirname(path)

    def refuse(self, files: Sequence[File]) -> None:
        """Raise if any of these Parquet files belongs to a table."""
        if not files:
            return
        if not files[0].remote:
            for folder in self._suspected.values():
                self._look_at(folder)
        else:
            with ThreadPoolExecutor(CONCURRENT_REQUESTS) as pool:
                list(pool.map(self._look_at, self._suspected.values()))
        self._found.sort(key=lambda table: table.path)
        for table in self._found:
            inside = _real(table.path, table.remote).rstrip("/") + "/"
            for file in files:
                if _real(file.path, file.remote).startswith(inside):
                    format = self._formats[table.path] or ""
                    raise DataError(
                        f"this belongs to the {format.title()} table at {table}, and reading "
                        "that as plain Parquet would count deleted rows",
                        file.name,
                        "Hudi tables are not supported; export a snapshot."
                        if format == "hudi"
                        else "Set `path` to that folder alone, without `format`, and narrow it "
                        "with `where`.",
                    )

    def _look_at(self, folder: Location) -> None:
        with suppress(DataError):  # Access may be granted to one prefix only.
            self.format_at(folder)


def _marks(marker: Location, format: str) -> bool:
    if marker.scheme in ("http", "https"):  # A web server has no folders to ask about.
        return False
    # On S3 a listing takes one request, and asking about a folder takes two.
    if marker.scheme != "s3" and marker.info().type != fs.FileType.Directory:
        return False
    return any(format != "iceberg" or is_iceberg_metadata(i.path) for i in marker.entries())


def _real(path: str, remote: object) -> str:
    return path if remote else os.path.realpath(path)
