"""Which metadata file of an Iceberg table is current. Only its catalog knows for certain, so any
sign in the folder that the highest-numbered file is out of date leads to a refusal."""

from __future__ import annotations

import gzip
import json
import posixpath
import re
from collections.abc import Sequence
from typing import Any

from pyarrow import fs

from dataspot.datasets.tables.snapshots import split_uri
from dataspot.errors import DataError
from dataspot.storage.stores import Location
from dataspot.storage.table_folders import is_iceberg_metadata

Metadata = dict[str, Any]

MAX_RIVALS_READ = 32
_NUMBER = re.compile(r"v?(\d+)[.-]")
_WRITERS_DATA_FILE = re.compile(r".*[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}.*\.parquet")
_CLOCK_SKEW_MS = 600_000


def read_metadata(file: Location) -> Metadata:
    content = file.read()
    try:
        is_gzip = content.startswith(b"\x1f\x8b")
        metadata = json.loads(gzip.decompress(content) if is_gzip else content)
        if not isinstance(metadata, dict) or "location" not in metadata:
            raise ValueError
    except (ValueError, EOFError, OSError):
        hint = "Set `path` to the .metadata.json file that the catalog names."
        raise DataError("this is not a whole Iceberg metadata file", str(file), hint) from None
    return metadata


def root_of(file: Location, metadata: Metadata) -> Location:
    """The table's folder: where it was written, unless the metadata file moved with it."""
    store, written_at = split_uri(metadata["location"])
    folder, configured = posixpath.dirname(file.path), _configured_folder(metadata)
    if configured and configured.startswith(written_at + "/"):
        within = configured.removeprefix(written_at)
        if folder.endswith(within):
            return file.at(folder.removesuffix(within))
    if folder != configured and posixpath.basename(folder) == "metadata":
        return file.at(posixpath.dirname(folder))
    if store != (file.scheme or "file"):
        cause = "the table that this file describes is in another store"
        raise DataError(cause, str(file), "Set `path` to the metadata file in that store.")
    return file.at(written_at)


def current_metadata(root: Location, listing: Sequence[fs.FileInfo], pinned: bool) -> Metadata:
    """`listing` has everything below the table's folder. `pinned` means a `version` was given."""
    files = [info for info in listing if info.is_file and is_iceberg_metadata(info.path)]
    numbers = {info.path: int(m[1]) for info in files if (m := _NUMBER.match(info.base_name))}
    if not files:
        raise DataError("there is no Iceberg table here", str(root), "Check `path` and `format`.")
    highest = max(numbers.values(), default=None)
    candidates = [info for info in files if numbers.get(info.path) == highest]
    if len({info.base_name for info in candidates}) > 1:
        raise _unknown(root, "several have the highest number")
    # Of several copies of one file, take the shallowest: the others are backups.
    newest = min(candidates, key=lambda info: (info.path.count("/"), _is_elsewhere(info)))
    metadata = read_metadata(root.at(newest.path))
    _check_rivals(root, newest, metadata, files)
    if not pinned:
        _check_not_moved(root, newest, metadata, listing)
    return metadata


def _is_elsewhere(info: fs.FileInfo) -> bool:
    return not posixpath.dirname(info.path).endswith("/metadata")


def _check_rivals(
    root: Location, newest: fs.FileInfo, metadata: Metadata, files: Sequence[fs.FileInfo]
) -> None:
    """Every other metadata file must be an older one of the same table.

    A file's log names its last ancestors, so those need not be read.
    """
    known, reads = {newest.base_name, *_ancestors(metadata)}, 0
    for info in sorted(files, key=lambda info: (info.mtime_ns or 0, info.path), reverse=True):
        if info.base_name in known:
            continue
        if (reads := reads + 1) > MAX_RIVALS_READ:
            return
        rival = read_metadata(root.at(info.path))
        if rival.get("table-uuid", metadata.get("table-uuid")) != metadata.get("table-uuid"):
            raise _unknown(root, f"{info.base_name} and {newest.base_name} are of two tables")
        if rival["last-updated-ms"] > metadata["last-updated-ms"]:
            raise _unknown(root, f"{info.base_name} was written after {newest.base_name}")
        known.update(_ancestors(rival))


def _ancestors(metadata: Metadata) -> list[str]:
    entries = metadata.get("metadata-log") or ()
    return [posixpath.basename(entry["metadata-file"]) for entry in entries]


def _check_not_moved(
    root: Location, newest: fs.FileInfo, metadata: Metadata, listing: Sequence[fs.FileInfo]
) -> None:
    """Once `write.metadata.path` points out of the folder, commits leave only their data here."""
    written_at = split_uri(metadata["location"])[1]
    folder, configured = posixpath.dirname(newest.path), _configured_folder(metadata)
    if configured and configured not in (folder, written_at + folder.removeprefix(root.path)):
        raise _unknown(root, "the table's write.metadata.path names another folder")
    # In a copy, or after a restore, the files' times say nothing about the order of writing.
    age_ms = (newest.mtime_ns or 0) // 1_000_000 - metadata["last-updated-ms"]
    if not root.is_same(written_at) or abs(age_ms) > _CLOCK_SKEW_MS:
        return
    # A commit that failed has written its manifests here, after its data.
    last = max(info.mtime_ns or 0 for info in listing if info.path.startswith(folder + "/"))
    for info in listing:
        if (info.mtime_ns or 0) > last and _WRITERS_DATA_FILE.fullmatch(info.base_name):
            raise _unknown(
                root,
                f"{info.base_name} is newer than all of them, so a write is unfinished or the "
                "table now keeps its metadata elsewhere",
            )


def _configured_folder(metadata: Metadata) -> str | None:
    uri = (metadata.get("properties") or {}).get("write.metadata.path")
    return split_uri(uri)[1] if uri else None


def _unknown(root: Location, reason: str) -> DataError:
    return DataError(
        f"only a catalog can tell which metadata file is current: {reason}",
        str(root),
        "Set `path` to the .metadata.json file that the catalog names.",
    )
