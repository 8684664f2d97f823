"""Changes to an Iceberg table that pyiceberg cannot make."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

manifest = pytest.importorskip("pyiceberg.manifest")
transforms = pytest.importorskip("pyiceberg.transforms")
types = pytest.importorskip("pyiceberg.types")
Record = pytest.importorskip("pyiceberg.typedef").Record


def local(uri):
    return Path(uri.removeprefix("file://"))


def edit_metadata(table, edit):
    path = local(table.metadata_location)
    edit(metadata := json.loads(path.read_text()))
    path.write_text(json.dumps(metadata))


def add_deletes(lake, table, content, format="PARQUET", sequence=2, partition=()):
    """Adds a file that deletes row 1 of the only data file to the current snapshot."""
    snapshot, path = table.current_snapshot(), lake.root / "a/data/deletes.parquet"
    (task,) = table.scan().plan_files()
    pq.write_table(pa.table({"file_path": [task.file.file_path], "pos": [1]}), path)
    file = manifest.DataFile.from_args(
        content=content,
        file_path=path.as_uri(),
        file_format=manifest.FileFormat(format),
        partition=Record(*partition),
        record_count=1,
        file_size_in_bytes=path.stat().st_size,
    )

    class DeleteWriter(manifest.ManifestWriterV2):
        def content(self):
            return manifest.ManifestContent.DELETES

    id, manifests = snapshot.snapshot_id, snapshot.manifests(table.io)
    output = table.io.new_output(f"{table.location()}/metadata/deletes.avro")
    with DeleteWriter(table.spec(), table.schema(), output, id, "null") as writer:
        added = manifest.ManifestEntryStatus.ADDED
        entry = {"snapshot_id": id, "sequence_number": sequence, "data_file": file}
        writer.add_entry(manifest.ManifestEntry.from_args(status=added, **entry))
    output = table.io.new_output(snapshot.manifest_list)
    with manifest.write_manifest_list(2, output, id, None, sequence, "null") as listed:
        listed.add_manifests([*manifests, writer.to_manifest_file()])
