"""Where a split may write. All of this is checked before any data is read."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dataspot.datasets.overlap import would_hold
from dataspot.engine.suite import Suite
from dataspot.errors import ConfigError
from dataspot.results import Cost
from dataspot.storage.options import named_options
from dataspot.storage.stores import (
    OBJECT_STORES,
    Location,
    is_url,
    local_path,
    locate,
    store_and_path,
    without_secrets,
)


def destinations(suite: Suite, folders: Mapping[str, str]) -> dict[str, tuple[Location, str]]:
    """By side: the folder, and its name for messages."""
    written = {n for entry in suite.entries for n in (entry.dataset, *entry.rule.other_datasets)}
    for name in sorted(written) if folders else ():
        if name in ("", ".", "..") or not set(name).isdisjoint("/\\\0"):
            cause = f"dataset {name!r} cannot give its name to a folder"
            raise ConfigError(cause, suite.places.get(name), "Rename it.")
    places = {}
    for side, folder in folders.items():
        if not folder.strip():
            raise ConfigError(f"the folder for the {side} rows has an empty name", hint="Name one.")
        shown, absolute = without_secrets(folder), _absolute(folder)
        files = [f"{without_secrets(absolute)}/{name}/part-00000.parquet" for name in written]
        for name, spec in suite.datasets.items():
            if would_hold(spec, suite.folder_of(name), files):
                cause = f"cannot write the {side} rows inside dataset {name!r}"
                raise ConfigError(cause, shown, "Choose a folder outside the data.")
        options = _storage_options(absolute, suite)
        (location,) = locate([absolute], Path.cwd(), options, Cost())
        if not location.remote:
            location = location.at(os.path.realpath(location.path))
        places[side] = location, shown
    if len(places) == 2:
        outer, inner = sorted(f"{location}/" for location, _ in places.values())
        if inner.startswith(outer):
            cause = "the good and the bad rows need two folders, with neither inside the other"
            raise ConfigError(cause, places["good"][1], "Choose another for one of them.")
    return places


def _absolute(folder: str) -> str:
    """A folder is relative to the working folder, not to the config."""
    return local_path(folder, Path.cwd()) or folder.rstrip("/")


def _storage_options(url: str, suite: Suite) -> Mapping[str, Any]:
    """Those of a dataset in the same bucket, or else of one in the same kind of store."""
    if not is_url(url) or without_secrets(url) != url:  # The URL brings its own.
        return {}
    store, path = store_and_path(url)
    same_store = []
    for spec in suite.datasets.values():
        for other_store, other_path in map(store_and_path, filter(is_url, spec.path or ())):
            if other_store != store:
                continue
            if other_path.partition("/")[0] == path.partition("/")[0]:
                return spec.storage_options
            # Elsewhere, the first name is a host, which must not be sent another's password.
            if store in OBJECT_STORES and not named_options(store, spec.storage_options).get(
                "anonymous"
            ):
                same_store.append(spec.storage_options)
    return same_store[0] if same_store else {}
