"""Paths, folders, globs and URLs to files in natural order."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from typing import Any

from pyarrow import fs

from dataspot.errors import DataError
from dataspot.storage.files import File
from dataspot.storage.stores import Location, without_secrets
from dataspot.storage.table_folders import MARKERS, Tables

MAX_FILES = 1_000_000
MAX_FOLDER_DEPTH = 64
_WILDCARD = re.compile(r"[*?[]")


@dataclass(frozen=True)
class Listing:
    files: list[File]
    root: str
    """The folder that file names are relative to."""
    named: frozenset[str]
    """Paths of the files that were asked for by their full name."""


def natural_order(path: str) -> list[tuple[list[Any], str]]:
    """`part.2` before `part.10`, folder by folder."""
    return list(map(_name_order, path.split("/")))


@lru_cache(maxsize=1024)  # Files share their folders.
def _name_order(name: str) -> tuple[list[Any], str]:
    return [int(t) if i % 2 else t for i, t in enumerate(re.split(r"([0-9]+)", name))], name


def list_files(locations: Sequence[Location], folder: Path, tables: Tables) -> Listing:
    """`folder` is the config's. `tables` learns of those that the files may lie in."""
    found: dict[str, tuple[fs.FileInfo, Location]] = {}
    roots = []
    for location in locations:
        root, infos = _Walker(location, tables).expand("" if location.remote else folder.as_posix())
        if not infos:
            raise _nothing_at(location)
        for info in sorted(infos, key=lambda info: natural_order(info.path)):
            if info.path in found:
                place = str(location.at(info.path))
                raise DataError("`path` lists this file twice", place, "Keep one entry.")
            found[info.path] = info, location
        roots.append(without_secrets(root).split("/"))
    root = "/".join(_shared(roots))
    files = [
        file_of(info, without_secrets(path).removeprefix(root).lstrip("/"), location)
        for path, (info, location) in found.items()
    ]
    return Listing(files, root, frozenset(location.path for location in locations))


def file_of(info: fs.FileInfo, name: str, store: Location) -> File:
    version = str(info.mtime_ns)
    if info.mtime_ns is None and isinstance(store.remote, fs.PyFileSystem):
        from dataspot.storage.other_stores import version_of

        version = store.at(info.path).ask(lambda: version_of(store.remote, info.path))
    return File(info.path, name, info.size, version, {}, store.remote)


def would_list(pattern: str, path: str) -> bool:
    """Whether a local path or glob takes in a file at `path`, which need not exist."""

    def matches(heads: Sequence[str], names: Sequence[str]) -> bool:
        if not heads or not names:
            return not heads and not any(map(_hidden, names))
        if heads[0] == "**":
            return matches(heads[1:], names) or (
                not _hidden(names[0]) and matches(heads, names[1:])
            )
        return (heads[0] == names[0] or _fits(names[0], heads[0])) and matches(heads[1:], names[1:])

    return matches(pattern.rstrip("/").split("/"), path.split("/"))


def _nothing_at(location: Location) -> DataError:
    hint = "Paths are relative to the config, and names that begin with _ or . are not data."
    if location.remote:
        hint = "Check the prefix. Names that begin with _ or . are not data."
        bucket = location.at(location.path.partition("/")[0])
        if location.scheme == "s3" and _is_missing(bucket):
            return DataError("there is no such bucket", str(bucket), "Check it and the endpoint.")
    return DataError(f"no data file matches {str(location)!r}", hint=hint)


def _is_missing(bucket: Location) -> bool:
    try:
        return bucket.info().type == fs.FileType.NotFound
    except DataError:  # Credentials may be good for one prefix only.
        return False


def _shared(paths: Sequence[Sequence[str]]) -> list[str]:
    """The names with which all the paths begin."""
    columns = zip(*paths, strict=False)
    return [names[0] for names in takewhile(lambda names: len(set(names)) == 1, columns)]


class _Walker:
    def __init__(self, location: Location, tables: Tables) -> None:
        self._location, self._tables, self._seen = location, tables, 0

    def expand(self, literal_prefix: str) -> tuple[str, list[fs.FileInfo]]:
        """The root of a path or glob, and its files."""
        path, info = self._location.path, self._location.info()
        if info.type == fs.FileType.File:
            root = posixpath.dirname(without_secrets(path))
            real = root if self._location.remote else os.path.dirname(os.path.realpath(path))
            self._tables.suspect(self._location.at(real))
            return root, [info]
        names = path.split("/")
        # The config's own folder may have brackets in its name.
        literal = len(_shared([names, literal_prefix.split("/")]))
        wild = [i for i, name in enumerate(names) if i >= literal and _WILDCARD.search(name)]
        fixed = wild[0] if wild and info.type != fs.FileType.Directory else len(names)
        root = "/".join(names[:fixed]) or "/"
        # Its own listing shows whether the root is a table, unless it is a link into one.
        above = posixpath.dirname(root) if self._location.remote else root
        self._tables.suspect(self._location.at(above))
        return root, list({info.path: info for info in self._matches(root, names[fixed:])}.values())

    def _matches(self, folder: str, pattern: Sequence[str]) -> Iterator[fs.FileInfo]:
        if not pattern:
            yield from self._all_below(folder)
            return
        head, rest = pattern[0], pattern[1:]
        if head == "**":
            yield from self._matches(folder, rest)
            if not rest:
                return
        for info in self._entries(folder, recursive=False):
            if not _fits(info.base_name, head):
                continue
            if info.type == fs.FileType.Directory:
                yield from self._matches(info.path, pattern if head == "**" else rest)
            elif not rest:
                yield self._usable(info)

    def _all_below(self, folder: str) -> Iterator[fs.FileInfo]:
        # On object storage one recursive listing is far cheaper than one for each folder.
        remote = self._location.remote is not None
        for info in self._entries(folder, recursive=remote):
            if any(map(_hidden, info.path[len(folder) :].split("/"))):
                continue
            if info.type != fs.FileType.Directory:
                yield self._usable(info)
            elif not remote:
                yield from self._all_below(info.path)

    def _entries(self, path: str, recursive: bool) -> list[fs.FileInfo]:
        folder = self._location.at(path)
        entries = folder.entries(recursive) if folder.remote else self._local_entries(folder)
        self._seen += len(entries)
        if self._seen > MAX_FILES or path.count("/") > MAX_FOLDER_DEPTH:
            raise DataError(
                f"more than {MAX_FILES:,} files, or folders nested more than "
                f"{MAX_FOLDER_DEPTH} deep",
                str(self._location),
                "Narrow `path`, and check for a link that loops.",
            )
        for info in entries:
            if info.base_name in MARKERS:
                self._tables.suspect(folder.at(posixpath.dirname(info.path)))
            elif not folder.remote and os.path.islink(info.path):
                target = os.path.realpath(info.path)
                self._tables.suspect(folder.at(posixpath.dirname(target)))
        return entries

    def _local_entries(self, folder: Location) -> list[fs.FileInfo]:
        """Arrow's listing would leave out a broken link, and so a file that should be there."""
        names = folder.ask(lambda: os.listdir(folder.path)) if os.path.isdir(folder.path) else []
        paths = [posixpath.join(folder.path, name) for name in names]
        try:
            return folder.ask(lambda: folder.filesystem.get_file_info(paths))
        except UnicodeEncodeError:
            raise DataError("a file's name is not UTF-8", folder.path, "Rename it.") from None

    def _usable(self, info: fs.FileInfo) -> fs.FileInfo:
        if info.type != fs.FileType.File:
            place = str(self._location.at(info.path))
            raise DataError("this is a broken link, or no file", place, "Remove it.")
        return info


def _fits(name: str, pattern: str) -> bool:
    return fnmatchcase(name, pattern) and (_hidden(pattern) or not _hidden(name))


def _hidden(name: str) -> bool:
    return name.startswith(("_", "."))
