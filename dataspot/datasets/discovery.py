"""From a dataset's description to its files and their format."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import compress
from pathlib import Path

import pyarrow as pa
from pyarrow import fs

from dataspot.datasets.databases import sqlite_path
from dataspot.datasets.hive import with_partitions
from dataspot.datasets.source import Source
from dataspot.datasets.spec import DatasetSpec
from dataspot.errors import ConfigError, DataError
from dataspot.formats.base import Format
from dataspot.results import Cost
from dataspot.storage.files import File
from dataspot.storage.listing import Listing, list_files, would_list
from dataspot.storage.stores import Location, local_path, locate
from dataspot.storage.table_folders import MARKERS, Tables, is_iceberg_metadata
from dataspot.values.type_names import parse_type

_EXTENSIONS = {
    **dict.fromkeys(("parquet", "parq", "pq"), "parquet"),
    **dict.fromkeys(("csv", "tsv", "tab"), "csv"),
    **dict.fromkeys(("jsonl", "ndjson", "json"), "jsonl"),
    **dict.fromkeys(("arrow", "arrows", "feather", "ipc"), "arrow"),
}
_COMPRESSIONS = {"gz", "gzip", "bz2", "zst", "zstd", "lz4", "xz", "zip", "snappy"}
_NOTES = re.compile(r"(^|/)(readme|licen[cs]e|thumbs\.db|desktop\.ini)[^/]*$|\.(md|ya?ml|crc)$|\$$")
_CATALOGS_METADATA = re.compile(r"(^|/)\d{5}-[0-9a-f-]{36}(\.gz)?\.metadata\.json$")
_NOTE, _UNKNOWN = "note", "unknown"
_TABLES = ("delta", "iceberg")
_CLOCK_SKEW_SECONDS = 60


def discover(name: str, spec: DatasetSpec, folder: Path, cost: Cost) -> Source:
    """List a dataset, and add the requests to `cost`. No data file is opened."""
    if spec.path is None:
        raise ConfigError(
            f"dataset {name!r} has no `path`", hint="Add one, or pass a frame under that name."
        )
    locations, tables = locate(spec.path, folder, spec.storage_options, cost), Tables()
    if table := _table_format(name, spec, locations, tables):
        from dataspot.datasets.tables.snapshots import open_table

        return open_table(name, table, spec, locations[0])
    listing = list_files(locations, folder, tables)
    kinds = [_kind_of(file.name) for file in listing.files]
    if spec.format in (None, "parquet"):
        tables.refuse(list(compress(listing.files, (_counts(kind, "parquet") for kind in kinds))))
        _refuse_iceberg_metadata(compress(listing.files, (kind == "jsonl" for kind in kinds)))
    if spec.version is not None:
        raise ConfigError(f"dataset {name!r} is no Delta or Iceberg table, so it has no `version`")
    format_name, files = _data_files(listing, kinds, _declared(spec))
    _let_the_clock_tick(files)
    types = {column: parse_type(type_) for column, type_ in spec.types.items()}
    files, partitions = with_partitions(files, listing.root, types)
    own_types = {column: type_ for column, type_ in types.items() if column not in partitions.names}
    remote = any(file.remote for file in files)
    return Source(
        name,
        files,
        _format(name, format_name, spec, own_types),
        partitions,
        spec.timezone,
        spec.missing_columns,
        spec.where,
        relist=partial(_relist, locations, folder) if remote else None,
        local_path=None if files[0].remote else files[0].path,
        root=listing.root,
    )


def is_data_file(name: str, spec: DatasetSpec) -> bool:
    """Whether the name's extension, or else the dataset's `format`, says how to read it."""
    kind, format = _kind_of(name), _declared(spec)
    return _counts(kind, format) and (kind != _UNKNOWN or format is not None or "." not in name)


def is_input(path: Path, spec: DatasetSpec, folder: Path) -> bool:
    """Whether a local file is part of the dataset, or would be once written."""
    target, format = Location(os.path.realpath(path)), _declared(spec)
    if database := sqlite_path(spec, folder):
        return target.path == os.path.realpath(database)
    for written in spec.path or ():
        if (local := local_path(written, folder)) is None:
            continue
        real = Location(os.path.realpath(local))
        if target == real:
            return True
        with suppress(DataError):  # The run will tell why it cannot be listed.
            if Tables().format_at(real):
                if any(target.path.startswith(f"{real / marker}/") for marker in MARKERS):
                    return True
            elif would_list(real.path, target.path) and _counts(_kind_of(path.name), format):
                return True
            if path.exists():  # It may be there under another name, through a link.
                files = list_files([Location(local)], folder, Tables()).files
                if any(_counts(_kind_of(f.name), format) and path.samefile(f.path) for f in files):
                    return True
    return False


def _table_format(
    name: str, spec: DatasetSpec, locations: Sequence[Location], tables: Tables
) -> str | None:
    if spec.format in _TABLES and len(locations) > 1:
        raise ConfigError(f"dataset {name!r} is a table, so it takes one `path`")
    if spec.format is not None or len(locations) > 1:
        return spec.format if spec.format in _TABLES else None
    if is_iceberg_metadata(locations[0].path):
        return "iceberg"
    is_folder = locations[0].info().type == fs.FileType.Directory
    return tables.format_at(locations[0]) if is_folder else None


def _refuse_iceberg_metadata(files: Iterable[File]) -> None:
    """A table with its own `write.metadata.path` has no `metadata` folder to be known by."""
    for file in files:
        if _CATALOGS_METADATA.search(file.name):
            cause = "this is Iceberg metadata, so some Parquet files here may hold deleted rows"
            hint = "Set `path` to the table's folder, with `format: iceberg`."
            raise DataError(cause, file.name, hint)


def _relist(locations: Sequence[Location], folder: Path) -> Sequence[File]:
    return list_files(locations, folder, Tables()).files


def _let_the_clock_tick(files: Sequence[File]) -> None:
    """S3 keeps times in whole seconds, so a file replaced within its second would look the same."""
    whole = {file.version for file in files if file.version.endswith("000000000")}
    seconds = [int(version[:-9]) for version in whole if version[:-9].isdigit()]
    if seconds and 0 < (left := max(seconds) + 1 - time.time()) < _CLOCK_SKEW_SECONDS:
        time.sleep(min(left, 1))


def _declared(spec: DatasetSpec) -> str | None:
    return "csv" if spec.format == "tsv" else spec.format


def _kind_of(name: str) -> str:
    """The format that a file's extension names, or else `_NOTE` or `_UNKNOWN`."""
    name = name.lower()
    stem, _, extension = name.rpartition(".")
    if extension in _COMPRESSIONS:
        extension = stem.rpartition(".")[2]
    return _EXTENSIONS.get(extension) or (_NOTE if _NOTES.search(name) else _UNKNOWN)


def _counts(kind: str, format: str | None) -> bool:
    """Whether a file of this kind counts as data of this format; of any, if that is None.

    An unknown kind does: an error that names the file is better than a silent gap.
    """
    return kind != _NOTE if format is None else kind in (format, _UNKNOWN)


def _data_files(
    listing: Listing, kinds: Sequence[str], declared: str | None
) -> tuple[str, list[File]]:
    """The format, and the files that are data. `kinds` has an entry for each listed file."""
    examples = dict(zip(reversed(kinds), reversed(listing.files), strict=True))
    known = sorted(examples.keys() - {_NOTE, _UNKNOWN})
    wanted = {kind for kind in examples if _counts(kind, declared if declared in known else None)}
    files = [
        file
        for file, kind in zip(listing.files, kinds, strict=True)
        if kind in wanted or file.path in listing.named
    ]
    if not files:
        raise DataError("this folder holds no data file", listing.root, "Check `path`.")
    if not declared and len(known) > 1:
        raise DataError(
            f"the files are of several formats, such as {examples[known[0]].name} and "
            f"{examples[known[1]].name}",
            listing.root,
            "Set `format`, or a glob such as *.parquet.",
        )
    if not declared and not known and "." in files[0].name.rpartition("/")[2]:
        hint = "Set `format` to parquet, csv, tsv, jsonl or arrow."
        if files[0].name.lower().endswith((".db", ".sqlite", ".sqlite3")):
            hint = "Name a SQLite file as `database: sqlite:///FILE`, with a `table`."
        raise DataError("cannot tell the format from the name", files[0].name, hint)
    return declared or (known[0] if known else "parquet"), files


def _format(dataset: str, name: str, spec: DatasetSpec, types: dict[str, pa.DataType]) -> Format:
    if name == "csv":
        from dataspot.formats.text.csv import CsvFormat
        from dataspot.formats.text.options import CsvOptions

        options = spec.csv or CsvOptions()
        if spec.format == "tsv" and options.delimiter is None:
            options = options.model_copy(update={"delimiter": "\t"})
        return CsvFormat(options, types)
    if spec.csv is not None:
        raise ConfigError(
            f"dataset {dataset!r} is {name}, so `csv` does not apply", hint="Remove it."
        )
    if name == "jsonl":
        from dataspot.formats.text.jsonl import JsonLinesFormat

        return JsonLinesFormat(types)
    if types:
        raise ConfigError(
            f"`types` names {next(iter(types))!r}, which is no partition column of {dataset!r}",
            hint=f"{name.title()} files carry their own types; check those with a `schema` rule.",
        )
    if name == "arrow":
        from dataspot.formats.ipc import IpcFormat

        return IpcFormat()
    from dataspot.formats.parquet import ParquetFormat

    return ParquetFormat()
