"""The live files of an Iceberg table, found without a catalog."""

from __future__ import annotations

from typing import Any

import pyarrow as pa
from pyiceberg.manifest import DataFileContent, FileFormat
from pyiceberg.table.metadata import TableMetadataUtil

from dataspot.datasets.tables.iceberg.deletes import deleted_rows
from dataspot.datasets.tables.iceberg.manifests import Files, live_entries
from dataspot.datasets.tables.iceberg.metadata import current_metadata, read_metadata, root_of
from dataspot.datasets.tables.iceberg.schema import (
    PartitionField,
    partition_fields,
    table_format,
    take_defaults,
)
from dataspot.datasets.tables.snapshots import LiveFile, Snapshot
from dataspot.errors import DataError
from dataspot.storage.stores import Location
from dataspot.storage.table_folders import is_iceberg_metadata


def read_snapshot(location: Location, version: int | None) -> Snapshot:
    """`location` is the table's folder, or one of its metadata files."""
    if is_iceberg_metadata(location.path):
        written, listing = read_metadata(location), None
        root = root_of(location, written)
    else:
        root, listing = location, location.entries(recursive=True)
        written = current_metadata(root, listing, pinned=version is not None)
    if any("manifest-list" not in snapshot for snapshot in written.get("snapshots") or ()):
        cause = "the table has snapshots without a manifest list, which are not supported"
        raise DataError(cause, str(root), "Commit to it with a current writer, then expire them.")
    defaults = take_defaults(written)
    metadata = TableMetadataUtil.parse_obj(written)
    snapshot, schema = _snapshot(metadata, version, root), metadata.schema()
    if version is not None and snapshot.schema_id is not None:
        schema = metadata.schema_by_id(snapshot.schema_id)
    label = str(snapshot.snapshot_id) if snapshot else "empty"
    if snapshot and snapshot.schema_id != schema.schema_id:  # Renaming makes no new snapshot.
        label += f" with schema {schema.schema_id}"
    files = Files(root, metadata.location)
    entries = live_entries(snapshot, files) if snapshot else []
    partitions, live = _live_files(entries, metadata, schema, files)
    format = table_format(schema, metadata.name_mapping(), defaults)
    return Snapshot(root, label, live, format, partitions, listing)


def _snapshot(metadata: Any, version: int | None, root: Location) -> Any:
    """None for a table to which nothing has been written."""
    wanted = metadata.current_snapshot_id if version is None else version
    if wanted is None:
        return None
    if (snapshot := metadata.snapshot_by_id(wanted)) is None:
        ids = ", ".join(str(known.snapshot_id) for known in metadata.snapshots[-5:])
        hint = f"`version` is a snapshot id; the latest are {ids or 'none'}."
        raise DataError(f"the table has no snapshot {wanted}", str(root), hint)
    return snapshot


def _live_files(
    entries: list[Any], metadata: Any, schema: Any, files: Files
) -> tuple[pa.Schema, list[LiveFile]]:
    data = [entry for entry in entries if entry.data_file.content == DataFileContent.DATA]
    in_use = sorted({entry.data_file.spec_id for entry in data} or {metadata.default_spec_id})
    specs = {spec: partition_fields(metadata.specs()[spec], schema) for spec in in_use}
    # After the partitioning has changed, only what all files share can prune them.
    shared = [
        field
        for field in specs[in_use[0]].values()
        if field.prunes and all(field in fields.values() for fields in specs.values())
    ]
    # Version 1 has no sequence numbers.
    ages = {s.snapshot_id: s.timestamp_ms for s in metadata.snapshots}
    by_sequence = metadata.format_version > 1
    live = []
    for entry, deleted in zip(data, deleted_rows(data, entries, metadata, files), strict=True):
        file = entry.data_file
        if file.file_format != FileFormat.PARQUET:
            cause = f"the table has {file.file_format.name} files, and only Parquet is read"
            raise DataError(cause, str(files.root), "Rewrite them as Parquet.")
        values = {f: _scalar(file.partition[at], f) for at, f in specs[file.spec_id].items()}
        live.append(
            LiveFile(
                files.find(file.file_path).path,
                file.file_size_in_bytes,
                (entry.sequence_number or 0) if by_sequence else ages.get(entry.snapshot_id, 0),
                {field.name: values.pop(field) for field in shared},
                deleted,
                {field.name: value for field, value in values.items() if field.is_column},
            )
        )
    return pa.schema((field.name, field.type) for field in shared), live


def _scalar(value: Any, field: PartitionField) -> pa.Scalar | None:
    if value is None:
        return None
    return pa.scalar(getattr(value, "bytes", value), field.type)  # Arrow takes a UUID as bytes.
