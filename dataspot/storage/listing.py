"""Paths, folders, globs and URLs to files in natural order."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from typing import Any

from pyarrow import fs

from dataspot.errors import DataError
from dataspot.records import record
from dataspot.storage.files import File
from dataspot.storage.stores import Location, without_secrets
from dataspot.storage.table_folders import MARKERS, Tables

MAX_FILES = 1_000_000
MAX_FOLDER_DEPTH = 64
_WILDCARD = re.compile(r"[*?[]")
_NUMBER = re.compile(r"([0-9]+)")
_NameOrder = tuple[list[Any], str]


@record
class Listing:
    files: list[File]
    root: str
    """The folder that file names are relative to."""
    named: frozenset[str]
    """Paths of the files that were asked for by their full name."""


def natural_order(path: str) -> tuple[_NameOrder, ...]:
    """A sort key that puts `part.2` before `part.10`, folder by folder."""
    folder, slash, name = path.rpartition("/")
    return (*_folder_order(folder), _name_order(name)) if slash else (_name_order(name),)


@lru_cache(maxsize=1024)  # Files share their folders.
def _folder_order(folder: str) -> tuple[_NameOrder, ...]:
    return tuple(map(_name_order, folder.split("/")))


def _name_order(name: str) -> _NameOrder:
    pieces: list[Any] = _NUMBER.split(name)
    pieces[1::2] = map(int, pieces[1::2])
    return pieces, name


def list_files(locations: Sequence[Location], folder: Path, tables: Tables) -> Listing:
    """`folder` is the config's. `tables` learns of those that the files may lie in."""
    found: dict[str, tuple[fs.FileInfo, Location]] = {}
    roots = []
    for location in locations:
        root, infos = _Walker(location, tables).expand("" if location.remote else folder.as_posix())
        if not infos:
            raise _nothing_at(location)
        for path in sorted(infos, key=natural_order):
            if path in found:
                place = str(location.at(path))
                raise DataError("`path` lists this file twice", place, "Keep one entry.")
            found[path] = infos[path], location
        roots.append(without_secrets(root).split("/"))
    root = "/".join(_shared(roots))
    files = [
        file_of(info, without_secrets(path).removeprefix(root).lstrip("/"), location)
        for path, (info, location) in found.items()
    ]
    return Listing(files, root, frozenset(location.path for location in locations))


def file_of(info: fs.FileInfo, name: str, store: Location) -> File:
    modified = info.mtime_ns
    version = str(modified)
    if modified is None and isinstance(store.remote, fs.PyFileSystem):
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


def links_met(location: Location, folder: Path) -> list[str]:
    """The symbolic links in the local folders that listing this path or glob looks into."""
    walker = _Walker(location, Tables())
    with suppress(DataError):  # A run that reads it will tell why it cannot be listed.
        walker.expand(folder.as_posix())
    return walker.links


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
        self.links: list[str] = []

    def expand(self, literal_prefix: str) -> tuple[str, dict[str, fs.FileInfo]]:
        """The root of a path or glob, and its files by path."""
        path, info = self._location.path, self._location.info()
        if info.type == fs.FileType.File:
            root = posixpath.dirname(without_secrets(path))
            real = root if self._location.remote else os.path.dirname(os.path.realpath(path))
            self._tables.suspect(self._location.at(real))
            return root, {info.path: info}
        names = path.split("/")
        # The config's own folder may have brackets in its name.
        literal = len(_shared([names, literal_prefix.split("/")]))
        wild = [i for i, name in enumerate(names) if i >= literal and _WILDCARD.search(name)]
        fixed = wild[0] if wild and info.type != fs.FileType.Directory else len(names)
        root = "/".join(names[:fixed]) or "/"
        # Its own listing shows whether the root is a table, unless it is a link into one.
        above = posixpath.dirname(root) if self._location.remote else root
        self._tables.suspect(self._location.at(above))
        return root, {info.path: info for info in self._matches(root, names[fixed:])}

    def _matches(self, folder: str, pattern: Sequence[str]) -> Iterator[fs.FileInfo]:
        if not pattern:
            yield from self._all_below(folder)
            return
        head, rest = pattern[0], pattern[1:]
        if head == "**":
            yield from self._matches(folder, rest)
            if not rest:
                return
        for name, info in self._entries(folder, recursive=False):
            if not _fits(name, head):
                continue
            if info.is_file:
                if not rest:
                    yield info
            elif info.type == fs.FileType.Directory:
                yield from self._matches(info.path, pattern if head == "**" else rest)
            elif not rest:
                raise self._no_file(info)

    def _all_below(self, folder: str) -> Iterator[fs.FileInfo]:
        # On object storage one recursive listing is far cheaper than one for each folder.
        remote = self._location.remote is not None
        for name, info in self._entries(folder, recursive=remote):
            if _hidden(name) or "/_" in name or "/." in name:
                continue
            if info.is_file:
                yield info
            elif info.type != fs.FileType.Directory:
                raise self._no_file(info)
            elif not remote:
                yield from self._all_below(info.path)

    def _entries(self, path: str, recursive: bool) -> list[tuple[str, fs.FileInfo]]:
        """What a folder holds, each with its path from that folder."""
        folder = self._location.at(path)
        if folder.remote:
            infos = folder.entries(recursive)
            entries = [(info.path[len(path) :].strip("/"), info) for info in infos]
        else:
            entries = self._local_entries(folder)
        self._seen += len(entries)
        if self._seen > MAX_FILES or path.count("/") > MAX_FOLDER_DEPTH:
            raise DataError(
                f"more than {MAX_FILES:,} files, or folders nested more than "
                f"{MAX_FOLDER_DEPTH} deep",
                str(self._location),
                "Narrow `path`, and check for a link that loops.",
            )
        for name, info in entries:
            if name.rpartition("/")[2] in MARKERS:
                self._tables.suspect(folder.at(posixpath.dirname(info.path)))
        return entries

    def _local_entries(self, folder: Location) -> list[tuple[str, fs.FileInfo]]:
        """Arrow's listing would leave out a broken link, and so a file that should be there."""
        if not os.path.isdir(folder.path):
            return []
        entries = folder.ask(lambda: list(os.scandir(folder.path)))
        for link in filter(os.DirEntry.is_symlink, entries):
            self.links.append(link.path)
            self._tables.suspect(folder.at(os.path.dirname(os.path.realpath(link))))
        paths = [entry.path for entry in entries]
        try:
            infos = folder.ask(lambda: folder.filesystem.get_file_info(paths))
        except UnicodeEncodeError:
            raise DataError("a file's name is not UTF-8", folder.path, "Rename it.") from None
        return [(entry.name, info) for entry, info in zip(entries, infos, strict=True)]

    def _no_file(self, info: fs.FileInfo) -> DataError:
        place = str(self._location.at(info.path))
        return DataError("this is a broken link, or not a regular file", place, "Remove it.")


def _fits(name: str, pattern: str) -> bool:
    return fnmatchcase(name, pattern) and (_hidden(pattern) or not _hidden(name))


def _hidden(name: str) -> bool:
    return name.startswith(("_", "."))
