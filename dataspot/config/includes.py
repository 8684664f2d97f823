"""`include`: a config and those that it names, as one list of files."""

from __future__ import annotations

import glob
import os
from collections.abc import Callable, Iterator
from dataclasses import field
from itertools import islice
from pathlib import Path

from dataspot.config.variables import Variables
from dataspot.errors import ConfigError
from dataspot.records import record
from dataspot.yaml_tree import MAX_DEPTH, MAX_EXPANDED_CHARACTERS, MAX_NODES, Node

MAX_FILES = 1000


@record(eq=False)
class ConfigFile:
    root: Node
    path: Path | None
    """As messages name it. None for a mapping given in Python."""
    included_by: ConfigFile | None = None
    also_included_by: dict[ConfigFile, str] = field(default_factory=dict)
    """The files that came later, each with the place of its `include`."""

    @property
    def folder(self) -> Path:
        """What its paths are relative to."""
        return self.path.absolute().parent if self.path else Path.cwd()

    @property
    def lineage(self) -> list[ConfigFile]:
        """The files that lead to this one, and then itself."""
        return [*self.included_by.lineage, self] if self.included_by else [self]

    def listed(self, key: str, values: Variables) -> list[Node]:
        """The texts under a top-level key that takes one, or a list."""
        if not isinstance(self.root.value, dict) or key not in self.root.value:
            return []
        node = values.expand(self.root.value[key])
        items = node.value if isinstance(node.value, list) else [node]
        for item in items:
            if not isinstance(item.value, str) or not item.value.strip() or "\0" in item.value:
                hint = f"Write it like `{key}: [one, another]`, or remove it."
                raise ConfigError(f"`{key}` takes a name or a list of names", item.place, hint)
        return items


def with_includes(
    first: ConfigFile, values: Variables, read: Callable[[Path], Node]
) -> list[ConfigFile]:
    """Each file once, followed by those that it includes, however many others include it too."""
    files: dict[str | None, ConfigFile] = {_identity(first.path): first}
    nodes = characters = 0

    def follow(file: ConfigFile) -> None:
        nonlocal nodes, characters
        for item in file.listed("include", values):
            for path in _matches(item, file):
                _refuse_cycle(path, file, item.place)
                if known := files.get(_identity(path)):
                    known.also_included_by[file] = item.place
                    continue
                files[_identity(path)] = included = ConfigFile(read(path), path, file)
                nodes += included.root.size[0]
                characters += max(included.root.size[1], path.stat().st_size)
                _limit(len(files), len(file.lineage), nodes, characters, item.place)
                follow(included)

    follow(first)
    return list(files.values())


def _identity(path: Path | None) -> str | None:
    return os.path.realpath(path) if path else None


def _matches(item: Node, file: ConfigFile) -> list[Path]:
    """A glob's files are in the order of their names, and leave out the file that holds it."""
    if "://" in item.value:
        raise ConfigError("`include` takes local files, not URLs", item.place, "Download it first.")
    folder, text = file.path.parent if file.path else Path(), os.path.expanduser(item.value)
    if os.path.isfile(folder / text):
        return [folder / text]
    found = list(islice(_globbed(text, folder), MAX_FILES + 1))
    if len(found) > MAX_FILES:
        cause = f"{item.value!r} matches more than the limit of {MAX_FILES:,} files"
        raise ConfigError(cause, item.place, "Narrow the glob, or join some files.")
    if others := sorted(path for path in found if _identity(path) != _identity(file.path)):
        return others
    hint = f"Paths are relative to {file.folder}."
    if os.path.isdir(folder / text):
        hint = f"For the configs in that folder, write {item.value.rstrip('/')}/*.yaml."
    cause = f"`include` finds no {'other ' if found else ''}file at {item.value!r}"
    raise ConfigError(cause, item.place, hint)


def _globbed(pattern: str, folder: Path) -> Iterator[Path]:
    paths = (folder / name for name in glob.iglob(pattern, root_dir=folder, recursive=True))
    # A broken link stays in, so that it is an error and not a config that was quietly left out.
    return (path for path in paths if path.is_file() or not path.exists())


def _refuse_cycle(path: Path, file: ConfigFile, place: str) -> None:
    chain = [ancestor.path for ancestor in file.lineage]
    identities = list(map(_identity, chain))
    if _identity(path) in identities:
        cycle = chain[identities.index(_identity(path)) :]
        route = " includes ".join(map(str, [*cycle, cycle[0]]))
        raise ConfigError(f"the includes form a cycle: {route}", place, "Remove one of them.")


def _limit(files: int, depth: int, nodes: int, characters: int, place: str) -> None:
    if depth > MAX_DEPTH:
        cause = f"includes are nested more than the limit of {MAX_DEPTH} deep"
        raise ConfigError(cause, place, "Include the files from the first config.")
    if files > MAX_FILES:
        cause = f"the config is made of more than the limit of {MAX_FILES:,} files"
        raise ConfigError(cause, place, "Narrow the glob, or join some files.")
    if nodes > MAX_NODES or characters > MAX_EXPANDED_CHARACTERS:
        limit = f"{MAX_NODES:,} values or {MAX_EXPANDED_CHARACTERS // 10**6} MB"
        cause = f"the included files hold more than the limit of {limit}"
        raise ConfigError(cause, place, "Run them as several configs.")
