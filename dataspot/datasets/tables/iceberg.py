"""The live files of an Iceberg table, found without a catalog."""

from __future__ import annotations

import gzip
import io
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.manifest import DataFileContent, FileFormat, read_manifest_list
from pyiceberg.table.metadata import TableMetadataUtil
from pyiceberg.transforms import DayTransform, IdentityTransform, VoidTransform

from dataspot.datasets.tables.snapshots import LiveFile, Snapshot
from dataspot.errors import DataError
from dataspot.formats.tables.columns import Matching
from dataspot.formats.tables.format import IcebergFormat, plain_type
from dataspot.storage.remote import CONCURRENT_REQUESTS
from dataspot.storage.stores import Location, store_of, without_secrets
from dataspot.storage.table_folders import is_iceberg_metadata

_COMPACT = "Compact the table (`rewrite_data_files`), which applies them."


@dataclass(frozen=True)
class _Input:
    """As much of pyiceberg's InputFile as its readers use."""

    location: Location

    def open(self, seekable: bool = True) -> io.BytesIO:
        return io.BytesIO(self.location.read())


@dataclass(frozen=True)
class _Files:
    """Finds the files that the metadata names. A table that was moved or copied is read there."""

    root: Location
    written_at: str

    def find(self, uri: str) -> Location:
        (store, path), (old_store, old_root) = _split(uri), _split(self.written_at)
        if store == old_store and path.startswith(old_root + "/"):
            return self.root / path.removeprefix(old_root + "/")
        if store != (self.root.scheme or "file"):
            cause = f"the table names a file in another store: {without_secrets(uri)}"
            raise DataError(cause, str(self.root), "Validate the table where it was written.")
        return self.root.at(path)

    def new_input(self, uri: str) -> _Input:
        return _Input(self.find(uri))


def _split(uri: str) -> tuple[str, str]:
    match = re.fullmatch(r"(?:([a-zA-Z][\w+.-]+):(?://)?)?(.*?)/*", uri)
    assert match
    store = store_of(match[1] or "file")
    return store, re.sub("@[^/]*", "", match[2], count=1) if store == "az" else match[2]


def read_snapshot(location: Location, version: int | None) -> Snapshot:
    named = location if is_iceberg_metadata(location.path) else _newest_metadata(location)
    text = named.read()
    text = gzip.decompress(text) if text.startswith(b"\x1f\x8b") else text
    metadata = TableMetadataUtil.parse_raw(text.decode())
    above, folder = posixpath.split(posixpath.dirname(named.path))
    root = named.at(above if folder == "metadata" else _split(metadata.location)[1])
    snapshot = metadata.current_snapshot() if version is None else metadata.snapshot_by_id(version)
    if snapshot is None and version is not None:
        ids = ", ".join(str(known.snapshot_id) for known in metadata.snapshots[-5:])
        hint = f"`version` is a snapshot id; the latest are {ids or 'none'}."
        raise DataError(f"the table has no snapshot {version}", str(root), hint)
    schema = metadata.schema()
    if version is not None and snapshot.schema_id is not None:
        schema = metadata.schema_by_id(snapshot.schema_id)
    label = str(snapshot.snapshot_id) if snapshot else "empty"
    if snapshot and snapshot.schema_id != schema.schema_id:  # Renaming makes no new snapshot.
        label += f" with schema {schema.schema_id}"
    files = _Files(root, metadata.location)
    entries = list(_entries(snapshot, files)) if snapshot else []
    partitions, live = _live_files(entries, metadata, schema, files)
    defaults = {f.name: f.initial_default for f in schema.fields if f.initial_default is not None}
    matching = Matching(True, dict(_aliases(metadata.name_mapping() or ())))
    format = IcebergFormat(schema_to_pyarrow(schema), matching, defaults)
    return Snapshot(root, label, live, format, partitions)


def _newest_metadata(root: Location) -> Location:
    by_number = defaultdict(list)
    for info in (root / "metadata").entries():
        if is_iceberg_metadata(info.path) and (number := re.match(r"v?(\d+)[.-]", info.base_name)):
            by_number[int(number[1])].append(info.path)
    if not by_number:
        raise DataError("there is no Iceberg table here", str(root), "Check `path` and `format`.")
    # A number that occurs twice is a commit that lost a race, or a table made again in one place.
    newest = by_number[max(by_number)]
    if len(newest) > 1 or len(by_number.get(0, ())) > 1:
        hint = "Set `path` to the .metadata.json file that the catalog names."
        raise DataError("only a catalog can tell which metadata file is current", str(root), hint)
    return root.at(newest[0])


def _entries(snapshot: Any, files: _Files) -> Iterator[tuple[int, Any]]:
    """Each live manifest entry, with the id of its partition spec."""
    manifests = list(read_manifest_list(files.new_input(snapshot.manifest_list)))
    with ThreadPoolExecutor(CONCURRENT_REQUESTS) as pool:
        read = pool.map(lambda manifest: manifest.fetch_manifest_entry(files), manifests)
        for manifest, entries in zip(manifests, read, strict=True):
            yield from ((manifest.partition_spec_id, entry) for entry in entries)


def _live_files(
    entries: list[tuple[int, Any]], metadata: Any, schema: Any, files: _Files
) -> tuple[pa.Schema, list[LiveFile]]:
    data = [(spec, e) for spec, e in entries if e.data_file.content == DataFileContent.DATA]
    deletes = _position_deletes([entry for _, entry in entries], files)
    specs = {spec: _partition_fields(metadata.specs()[spec], schema) for spec in dict(data)}
    # Version 1 has no sequence numbers.
    ages = {s.snapshot_id: s.timestamp_ms for s in metadata.snapshots}
    live = []
    for spec, entry in data:
        file, sequence = entry.data_file, entry.sequence_number or 0
        path = files.find(file.file_path).path
        if file.file_format != FileFormat.PARQUET:
            cause = f"the table has {file.file_format.name} files, and only Parquet is read"
            raise DataError(cause, str(files.root), "Rewrite them as Parquet.")
        partition = {
            field.name: None if (v := file.partition[at]) is None else pa.scalar(v, field.type)
            for at, field in specs[spec].items()
        }
        gone = [rows for number, rows in deletes.get(file.file_path, ()) if number >= sequence]
        added = sequence if metadata.format_version > 1 else ages.get(entry.snapshot_id, 0)
        deleted = np.unique(np.concatenate(gone)) if gone else None
        live.append(LiveFile(path, file.file_size_in_bytes, added, partition, deleted))
    # After the partitioning has changed, only what all files share can prune them.
    fields = [list(spec.values()) for spec in specs.values()]
    fields = fields or [list(_partition_fields(metadata.spec(), schema).values())]
    return pa.schema([f for f in fields[0] if all(f in others for others in fields)]), live


def _partition_fields(spec: Any, schema: Any) -> dict[int, pa.Field]:
    """By place in a file's partition: columns, and hidden values such as `created_day`."""
    columns, fields = {field.field_id: field for field in schema.fields}, {}
    for at, part in enumerate(spec.fields):
        source, transform = columns.get(part.source_id), part.transform
        if source is None or isinstance(transform, VoidTransform):
            continue
        type_ = plain_type(schema_to_pyarrow(transform.result_type(source.field_type)))
        if isinstance(transform, IdentityTransform):
            fields[at] = pa.field(source.name, type_)
        elif part.name not in {column.name for column in columns.values()}:
            is_day = isinstance(transform, DayTransform)
            fields[at] = pa.field(part.name, pa.date32() if is_day else type_)
    return fields


def _position_deletes(entries: list[Any], files: _Files) -> dict[str, list[tuple[int, np.ndarray]]]:
    """By data file, the rows that each delete file names, with its sequence number."""
    deletes = defaultdict(list)
    for entry in entries:
        file = entry.data_file
        if file.content == DataFileContent.DATA:
            continue
        if file.content == DataFileContent.EQUALITY_DELETES:
            cause = "the table has equality deletes, so its live rows are unknown without a scan"
            raise DataError(cause, str(files.root), _COMPACT)
        if file.file_format != FileFormat.PARQUET:
            cause = f"the table has deletes in {file.file_format.name} files, which are not read"
            raise DataError(cause, str(files.root), _COMPACT)
        rows = pq.ParquetFile(files.new_input(file.file_path).open()).read(["file_path", "pos"])
        groups = rows.group_by("file_path").aggregate([("pos", "list")])
        for path, positions in zip(groups["file_path"], groups["pos_list"], strict=True):
            deletes[path.as_py()].append((entry.sequence_number, positions.values.to_numpy()))
    return deletes


def _aliases(mapping: Any) -> Iterator[tuple[int, list[str]]]:
    for field in mapping:
        yield field.field_id, field.names
        yield from _aliases(field.fields)
