"""Whether files that are yet to be written would lie inside a dataset."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Sequence
from pathlib import Path

from dataspot.datasets.spec import DatasetSpec
from dataspot.storage.listing import links_met, would_list
from dataspot.storage.stores import Location, is_url, local_path, store_and_path
from dataspot.storage.table_folders import is_iceberg_metadata


def would_hold(spec: DatasetSpec, folder: Path, files: Sequence[str]) -> bool:
    """`files` are absolute paths or URLs. `folder` is the config's.

    A file is inside if the dataset's path or glob takes in the file or any folder above it.
    """
    real = [os.path.realpath(file) for file in files if not is_url(file)]
    remote = ["/".join(store_and_path(file)) for file in files if is_url(file)]
    for written in spec.path or ():
        if (pattern := local_path(written, folder)) is None:
            pattern, names = "/".join(store_and_path(written)), remote
        else:
            names = [*files, *real, *_names_through_links(pattern, folder, real)]
        if is_iceberg_metadata(pattern):  # It lies in the table's folder `metadata`.
            pattern = posixpath.dirname(posixpath.dirname(pattern))
        if any(_takes_in(pattern, name) for name in names):
            return True
    return False


def _names_through_links(pattern: str, folder: Path, real_files: Sequence[str]) -> list[str]:
    """The other names that these files have, by way of a link above or inside the dataset."""
    if not real_files:
        return []
    above = [pattern, *map(str, Path(pattern).parents)]
    names = []
    for link in [*filter(os.path.islink, above), *links_met(Location(pattern), folder)]:
        target = os.path.realpath(link).rstrip("/") + "/"
        names += [f"{link}/{f.removeprefix(target)}" for f in real_files if f.startswith(target)]
    return names


def _takes_in(pattern: str, path: str) -> bool:
    names = path.split("/")
    return any(would_list(pattern, "/".join(names[:end])) for end in range(1, len(names) + 1))
