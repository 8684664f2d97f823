"""Tells a folder of several tables from the folder of one, for `init`."""

from __future__ import annotations

import glob
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

from dataspot.datasets.discovery import is_data_file
from dataspot.datasets.spec import DatasetSpec
from dataspot.errors import DataError
from dataspot.results import Cost
from dataspot.storage.listing import natural_order
from dataspot.storage.stores import Location, is_url, locate
from dataspot.storage.table_folders import Tables

MAX_TABLES = 500
_MAX_DEPTH = 3
_SHARED_BY_PARTS = 0.75
_SERIAL = re.compile(r"(?<![a-z])(?P<hash>[0-9a-f]{8})|[0-9]")
"""Where the number of a part begins, or its hash."""
_WORD = re.compile(r"(?<![a-z0-9])(?![a-f]+(?![a-z]))[a-z]+(?![a-z0-9])")
"""Letters that stand alone, and are not all digits of a hash."""

ColumnsOf = Callable[[Sequence[str]], list[frozenset[str] | None]]
"""For paths or globs within the folder: the names of each one's columns, if they can be read."""


def tables_in(path: str, spec: DatasetSpec, columns_of: ColumnsOf) -> dict[str, str]:
    """By name, each table's path or glob within the folder. Empty if `path` is one table."""
    (folder,) = locate([path], Path.cwd(), {}, Cost())
    if folder.scheme in ("http", "https") or folder.info().is_file:
        return {}
    tables = _tables_below(folder, "", spec, columns_of)
    if len(tables) > MAX_TABLES:
        cause = f"this folder seems to hold more than the limit of {MAX_TABLES} tables"
        hint = "Run `init` on a part of it. If all is one table, give a glob such as 'FOLDER/*'."
        raise DataError(cause, str(folder), hint)
    return _named(tables)


def _tables_below(
    folder: Location, within: str, spec: DatasetSpec, columns_of: ColumnsOf
) -> list[str]:
    """`within` is the way to this folder, and ends in a slash unless it is empty."""
    if within.count("/") >= _MAX_DEPTH or Tables().format_at(folder):
        return []
    try:
        listed = sorted(folder.entries(), key=lambda entry: natural_order(entry.base_name))
    except UnicodeDecodeError:  # Listing it as a dataset will tell of the name that is not UTF-8.
        return []
    entries = [
        entry
        for entry in listed
        if not entry.base_name.startswith(("_", "."))
        and (not entry.is_file or is_data_file(entry.base_name, spec))
    ]
    if any("=" in entry.base_name for entry in entries):  # Partitions.
        return []
    series = defaultdict(list)
    for entry in entries:
        series[_pattern(entry.base_name, entry.is_file)].append(entry)
    for pattern, members in list(series.items()):
        if _are_numbered_tables([within + entry.base_name for entry in members], columns_of):
            del series[pattern]
            series |= {entry.base_name: [entry] for entry in members}
    found = []
    for pattern, (first, *others) in series.items():
        name, inner = within + first.base_name, []
        if not others and not first.is_file:
            inner = _tables_below(folder / first.base_name, f"{name}/", spec, columns_of)
        found += inner or [glob.escape(within) + pattern if others else name]
    return found if len(found) > 1 and _differ(columns_of(found[:MAX_TABLES])) else []


def _are_numbered_tables(names: Sequence[str], columns_of: ColumnsOf) -> bool:
    """As 01_customers.csv and 02_orders.csv are: each has its own words, and its own columns."""
    words = {tuple(_WORD.findall(name.lower())) for name in names}
    return 1 < len(names) == len(words) <= MAX_TABLES and _differ(columns_of(names))


def _differ(columns: Sequence[frozenset[str] | None]) -> bool:
    """Parts can have words for names, such as jan.csv and feb.csv, but share most columns."""
    known = [names for names in columns if names]
    anywhere = set[str]().union(*known)
    return len(anywhere.intersection(*known)) < _SHARED_BY_PARTS * len(anywhere)


def _pattern(name: str, is_file: bool) -> str:
    """A glob that the numbered parts of one table share, such as orders_[0-9]*.csv."""
    serial = _SERIAL.search(name)
    if serial is None:
        return glob.escape(name)
    extension = Path(name).suffix if is_file else ""
    first = "[0-9a-f]" * 8 if serial["hash"] else "[0-9]"
    return f"{glob.escape(name[: serial.start()])}{first}*{glob.escape(extension)}"


def below(folder: str, part: str | None) -> str:
    """A URL keeps its query at the end."""
    if part is None:
        return folder
    base, mark, query = folder.partition("?") if is_url(folder) else (folder, "", "")
    return f"{base.rstrip('/')}/{part}{mark}{query}"


def _named(parts: Sequence[str]) -> dict[str, str]:
    """Each table by its last name, or by its whole path where that is taken."""
    stems = [re.sub(r"\[.*", "", part) for part in parts]
    taken, named = Counter(map(dataset_name, stems)), dict[str, str]()
    for part, stem in zip(parts, stems, strict=True):
        name = dataset_name(stem)
        if taken[name] > 1:
            name = re.sub(r"\W+", "_", stem).strip("_") or name
        named[f"{name}_{len(named) + 1}" if name in named else name] = part
    return named


def dataset_name(path: str) -> str:
    """The last plain name in the path, without its extensions."""
    for part in reversed(PurePosixPath(path).parts):
        stem = re.sub(r"\W+", "_", part.partition(".")[0]).strip("_")
        if stem and not re.search(r"[*?\[=@]", part):
            return stem[:60]
    return "data"
