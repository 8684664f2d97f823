"""From a table's description to the source of one snapshot."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import field
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import fs

from dataspot.datasets.source import Source
from dataspot.datasets.spec import DatasetSpec
from dataspot.errors import ConfigError, DataError, DataspotError, ValueInDataError, missing_extra
from dataspot.formats.tables.format import TableFile, TableFormat
from dataspot.records import record
from dataspot.storage.files import File
from dataspot.storage.listing import file_of, natural_order
from dataspot.storage.stores import Location, store_of
from dataspot.values.plain import plain

_URI = re.compile(r"(?:([a-zA-Z][\w+.-]+):(?://)?)?(.*?)/*", re.DOTALL)


@record
class LiveFile:
    path: str
    size: int
    added: int
    """Orders the files of a partition by when they were written."""
    partition: dict[str, pa.Scalar | None]
    deleted: np.ndarray | None
    constants: Mapping[str, pa.Scalar | None] = field(default_factory=dict)
    """The values of columns that this file is partitioned by, though others are not."""


@record
class Snapshot:
    root: Location
    version: str
    files: list[LiveFile]
    format: TableFormat
    partitions: pa.Schema
    listing: Sequence[fs.FileInfo] | None = None
    """Everything below `root`, if finding the snapshot took that listing."""


def open_table(name: str, format: str, spec: DatasetSpec, location: Location) -> Source:
    what = f"dataset {name!r} is {'an' if format == 'iceberg' else 'a'} {format.title()} table"
    if format not in ("delta", "iceberg"):
        raise DataError(f"{what}, which is not supported", hint="Export a snapshot as Parquet.")
    if spec.types or spec.csv is not None:
        key = "types" if spec.types else "csv"
        raise ConfigError(f"{what}, so `{key}` does not apply", hint="Remove it.")
    if format == "iceberg":
        require_package("pyiceberg", "iceberg", what)
    try:
        snapshot = import_module(f"{__package__}.{format}").read_snapshot(location, spec.version)
    except (DataspotError, MemoryError):
        raise
    except Exception as error:  # The libraries see neither credentials nor a store's messages.
        cause, said = f"cannot read the {format.title()} table", str(error).partition("\n")[0]
        said = f"its metadata lacks {said}" if isinstance(error, KeyError) else said
        hint = "Check that its metadata is whole."
        raise ValueInDataError(f"{cause}: {said[:300]}", str(location), hint, cause) from None
    live = _in_row_order(snapshot)
    return Source(
        name,
        _listed(snapshot.root, live, snapshot.listing),
        snapshot.format,
        snapshot.partitions,
        spec.timezone,
        spec.missing_columns,
        spec.where,
        snapshot.version,
        partial(_listed, snapshot.root, live) if location.remote else None,
        live[0].path if live and not location.remote else None,
        root=str(snapshot.root),
    )


def require_package(package: str, extra: str, what: str) -> None:
    if find_spec(package) is None:
        raise missing_extra(what, package, extra)


def split_uri(uri: str) -> tuple[str, str]:
    """The store and path of a file that a table's metadata names, as a `Location` has them."""
    match = _URI.fullmatch(uri)
    assert match
    store, path = store_of(match[1] or "file"), match[2]
    if store == "az":  # abfss://container@account.dfs.core.windows.net/path
        path = re.sub("^([^/@]*)@[^/]*", r"\1", path)
    return store, path.removeprefix("localhost") if store == "file" else path


def _in_row_order(snapshot: Snapshot) -> list[LiveFile]:
    """By partition value, then by age, then by name: the names alone are random."""
    files = snapshot.files
    columns = [
        plain(pa.array([file.partition[field.name] for file in files], field.type))
        for field in snapshot.partitions
    ]

    def place(number: int) -> tuple[Any, ...]:
        values = (column[number] for column in columns)
        ranks = [(1, 0) if value is None or value != value else (0, value) for value in values]
        return ranks, files[number].added, natural_order(files[number].path)

    return [files[number] for number in sorted(range(len(files)), key=place)]


def _listed(
    root: Location, live: Sequence[LiveFile], listing: Sequence[fs.FileInfo] | None = None
) -> list[File]:
    if listing is None and root.remote:  # One listing is far cheaper than a request for each file.
        listing = root.entries(recursive=True)
    elif listing is None:
        listing = root.ask(lambda: root.filesystem.get_file_info([entry.path for entry in live]))
    infos = {info.path: info for info in listing}
    files: list[File] = []
    for entry in live:
        info = infos.get(entry.path) or root.at(entry.path).info()
        name = entry.path.removeprefix(root.path + "/")
        if not info.is_file:
            hint = "If this version was vacuumed or has expired, choose a later `version`."
            raise DataError("the table names this file, but it is not there", name, hint)
        if info.size != entry.size:
            cause = f"the file has {info.size:,} bytes, but the table says {entry.size:,}"
            raise DataError(cause, name, "Restore it, and write to a table through its library.")
        described = entry.path, name, info.size, file_of(info, name, root).version
        files.append(
            TableFile(*described, entry.partition, root.remote, {}, entry.deleted, entry.constants)
        )
    return files
