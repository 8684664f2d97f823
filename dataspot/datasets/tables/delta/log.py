"""Replays a Delta log: its newest checkpoint, then the commits after that."""

from __future__ import annotations

import json
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from dataspot.datasets.tables.snapshots import split_uri
from dataspot.errors import DataError
from dataspot.storage.remote import CONCURRENT_REQUESTS
from dataspot.storage.stores import Location, without_secrets

Action = dict[str, Any]
"""A map in it is a dict if it came from JSON, and a list of pairs if it came from Parquet."""

_VERSIONED = re.compile(r"(\d{20})\.(?:json|crc|checkpoint\..*)")
_CHECKPOINT = re.compile(
    r"\d{20}\.checkpoint\.(?:\d{10}\.(?P<parts>\d{10})\.parquet|parquet|[\w-]+\.(?:parquet|json))"
)
_ABSOLUTE = re.compile(r"/|[a-zA-Z][\w+.-]*:/")
# By kind of action, what is read of it from a checkpoint. The first field is never null.
_CHECKPOINT_FIELDS = {
    "protocol": ("minReaderVersion", "readerFeatures"),
    "metaData": ("schemaString", "format", "partitionColumns", "configuration"),
    "add": ("path", "size", "modificationTime", "partitionValues", "deletionVector"),
    "sidecar": ("path",),
}
_RESTORE = "Restore it, or choose an earlier `version`."


@dataclass
class State:
    version: int
    protocol: Action = field(default_factory=dict)
    metadata: Action = field(default_factory=dict)
    adds: dict[str, Action] = field(default_factory=dict)
    """By path, the action that added each live file."""


def replay(root: Location, version: int | None) -> State:
    """The table at a version, by default the latest."""
    log = root / "_delta_log"
    sizes = {info.base_name: info.size for info in log.entries() if info.is_file}
    # A checksum or a part of a checkpoint counts too: it shows that its commit was made.
    versions = {int(match[1]) for match in map(_VERSIONED.fullmatch, sizes) if match}
    if not versions:
        raise DataError("there is no Delta table here", str(root), "Check `path` and `format`.")
    first, last = min(versions), max(versions)
    state = State(last if version is None else version)
    if not first <= state.version <= last:
        hint = f"Its log holds versions {first} to {last}."
        raise DataError(f"the table has no version {version}", str(root), hint)
    start, names = _newest_checkpoint(sizes, state.version)
    for number in range(start + 1, state.version + 1):
        names.append(f"{number:020}.json")
        if names[-1] not in sizes:
            cause = f"this commit is missing, so version {state.version} cannot be read"
            hint = "Restore it, or choose another `version`."
            raise DataError(cause, str(log / names[-1]), hint)
    _apply(state, root, [log / name for name in names])
    if not (state.protocol and state.metadata):
        raise DataError("the log lacks the table's protocol or schema", str(log), _RESTORE)
    if (checksum := f"{state.version:020}.crc") in sizes:
        _check_file_count(state, log / checksum)
    return state


def path_in(root: Location, uri: str) -> str:
    """The path of a file that the log names. It must lie in the table's folder."""
    name = _name_in(root, uri)
    if name is None:
        cause = f"the table names a file outside its folder: {without_secrets(uri)}"
        hint = "If it is a shallow clone, validate the original or a deep clone."
        raise DataError(cause, str(root), hint)
    return f"{root.path}/{name}"


def _name_in(root: Location, uri: str) -> str | None:
    """The path from the table's folder; None if the file is elsewhere."""
    if not _ABSOLUTE.match(uri):
        name = posixpath.normpath(unquote(uri))
        return None if name.startswith(("/", "../")) else name
    store, path = split_uri(uri)
    if uri.startswith("/") and root.remote:  # Without a scheme, it starts at the table's bucket.
        store, path = root.scheme, root.path.partition("/")[0] + path
    if store != (root.scheme or "file"):
        return None
    path, folder = posixpath.normpath(unquote(path)), root.path
    if not root.remote and not path.startswith(folder + "/"):  # Either may go through a link.
        path, folder = os.path.realpath(path), os.path.realpath(folder)
    return path.removeprefix(folder + "/") if path.startswith(folder + "/") else None


def _newest_checkpoint(sizes: dict[str, int], version: int) -> tuple[int, list[str]]:
    """The version and files of the last whole checkpoint up to `version`; -1 if there is none."""
    found = defaultdict(list)
    for name, size in sizes.items():
        if size and (match := _CHECKPOINT.fullmatch(name)) and int(name[:20]) <= version:
            parts = match["parts"]
            found[int(name[:20]), int(parts or 1), "" if parts else name].append(name)
    whole = [(number, names) for (number, parts, _), names in found.items() if len(names) == parts]
    return max(whole, default=(-1, []))


def _apply(state: State, root: Location, files: Sequence[Location]) -> None:
    for file, content in zip(files, _contents(files), strict=True):
        is_commit, sidecars = ".checkpoint." not in posixpath.basename(file.path), []
        read = _json_actions if file.path.endswith(".json") else _parquet_actions
        for kind, action in read(file, content):
            if kind == "protocol":
                state.protocol = action
            elif kind == "metaData":
                state.metadata = action
            elif kind == "add":
                state.adds[_name_in(root, action["path"]) or action["path"]] = action
            elif kind == "remove" and is_commit:
                # A file is known by its path together with its deletion vector.
                name = _name_in(root, action["path"]) or action["path"]
                if name in state.adds and _vector_id(state.adds[name]) == _vector_id(action):
                    del state.adds[name]
            elif kind == "sidecar" and not is_commit:
                path = action["path"]
                path = path if _ABSOLUTE.match(path) else f"_delta_log/_sidecars/{path}"
                sidecars.append(root.at(path_in(root, path)))
        _apply(state, root, sidecars)


def _contents(files: Sequence[Location]) -> Iterator[bytes]:
    if files and files[0].remote:
        with ThreadPoolExecutor(CONCURRENT_REQUESTS) as pool:
            yield from pool.map(Location.read, files)
    else:
        yield from map(Location.read, files)


def _json_actions(file: Location, content: bytes) -> list[tuple[str, Action]]:
    try:
        lines = [json.loads(line) for line in content.split(b"\n") if line.strip()]
    except ValueError:
        lines = []
    if not lines:
        raise DataError("this commit is empty or cut short", str(file), _RESTORE)
    return [(kind, action) for line in lines for kind, action in line.items() if action]


def _parquet_actions(file: Location, content: bytes) -> Iterator[tuple[str, Action]]:
    wanted = [f"{kind}.{name}" for kind, names in _CHECKPOINT_FIELDS.items() for name in names]
    try:
        table = pq.ParquetFile(pa.BufferReader(content)).read(wanted)
    except (pa.ArrowException, OSError):
        raise DataError("this checkpoint is damaged or cut short", str(file), _RESTORE) from None
    for kind in table.column_names:
        for action in table[kind].drop_null().to_pylist():
            if action[_CHECKPOINT_FIELDS[kind][0]] is not None:
                yield kind, action


def vector_of(action: Action) -> Action | None:
    """The description of a file's deletion vector, if it has one."""
    vector = action.get("deletionVector")
    return vector if vector and vector["storageType"] else None


def _vector_id(action: Action) -> tuple[object, ...] | None:
    vector = vector_of(action)
    if vector is None:
        return None
    return vector["storageType"], vector["pathOrInlineDv"], vector.get("offset")


def _check_file_count(state: State, checksum: Location) -> None:
    """Nothing else shows that a commit was cut between two of its lines."""
    with suppress(ValueError, KeyError):  # The file is optional, so a damaged one is ignored.
        stated = json.loads(checksum.read())["numFiles"]
        if stated != len(state.adds):
            cause = f"the log lists {len(state.adds):,} files, but this checksum says {stated:,}"
            raise DataError(cause, str(checksum), "Restore the log, or choose another `version`.")
