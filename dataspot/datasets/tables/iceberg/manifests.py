"""The files that a snapshot's manifests list, and where they are now."""

from __future__ import annotations

import io
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from typing import Any

from pyiceberg.avro.file import AvroFile
from pyiceberg.manifest import read_manifest_list

from dataspot.datasets.tables.snapshots import split_uri
from dataspot.errors import DataError
from dataspot.records import record
from dataspot.storage.remote import CONCURRENT_REQUESTS
from dataspot.storage.stores import Location, without_secrets


@record
class _Input:
    """As much of pyiceberg's InputFile as its readers use."""

    content: bytes

    def open(self, seekable: bool = True) -> io.BytesIO:
        return io.BytesIO(self.content)


@record
class Files:
    """Finds the files that the metadata names. A table that was moved or copied is read there."""

    root: Location
    written_at: str

    def find(self, uri: str) -> Location:
        (store, path), (old_store, old_root) = split_uri(uri), self._old_place
        if store == old_store and path.startswith(old_root + "/"):
            return self.root / path.removeprefix(old_root + "/")
        if store != (self.root.scheme or "file"):
            cause = f"the table names a file in another store: {without_secrets(uri)}"
            raise DataError(cause, str(self.root), "Validate the table where it was written.")
        return self.root.at(path)

    def new_input(self, uri: str) -> Any:
        """An Avro file, checked first: pyiceberg would not notice that it is truncated."""
        file = self.find(uri)
        whole = _Input(file.read())
        try:
            with AvroFile(whole) as avro:
                if whole.content.endswith(avro.header.sync):
                    return whole
        except (EOFError, ValueError):
            pass
        raise _cut_short(file)

    @cached_property
    def _old_place(self) -> tuple[str, str]:
        return split_uri(self.written_at)


def live_entries(snapshot: Any, files: Files) -> list[Any]:
    """The manifest entries of the snapshot's data files and delete files."""
    manifests = list(read_manifest_list(files.new_input(snapshot.manifest_list)))
    with ThreadPoolExecutor(CONCURRENT_REQUESTS) as pool:
        return [entry for read in pool.map(partial(_entries, files), manifests) for entry in read]


def _entries(files: Files, manifest: Any) -> list[Any]:
    entries: list[Any] = manifest.fetch_manifest_entry(files)
    if len(entries) < (manifest.added_files_count or 0) + (manifest.existing_files_count or 0):
        raise _cut_short(files.find(manifest.manifest_path))
    return entries


def _cut_short(file: Location) -> DataError:
    hint = "Restore it, or choose another `version`."
    return DataError("this list of the table's files is cut short or damaged", str(file), hint)
