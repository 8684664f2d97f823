"""The live files of a Delta table.

The log is replayed here, because deltalake itself opens whatever path a log names: with no check
that it belongs to the table, without `storage_options`, and uncounted.
"""

from __future__ import annotations

from collections.abc import Sequence

import pyarrow as pa

from dataspot.datasets.tables.delta.deletion_vectors import deleted_rows
from dataspot.datasets.tables.delta.log import Action, State, path_in, replay
from dataspot.datasets.tables.delta.schema import parse_partition_values, table_schema
from dataspot.datasets.tables.snapshots import LiveFile, Snapshot
from dataspot.errors import DataError
from dataspot.formats.tables.columns import Matching
from dataspot.formats.tables.format import DeltaFormat
from dataspot.storage.stores import Location

_NEWEST_READER_VERSION = 3
_FEATURES = {
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "typeWidening",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantType",
}


def read_snapshot(root: Location, version: int | None) -> Snapshot:
    state = replay(root, version)
    if needed := _unsupported(state):
        cause = f"the table needs {needed}, which is not supported"
        raise DataError(cause, str(root), "Export a snapshot as Parquet.")
    mapping = _column_mapping(state)
    schema = table_schema(state.metadata["schemaString"], mapped=mapping != "none")
    matching = Matching(by_id=mapping == "id")
    by_name = {field.name.casefold(): field for field in schema}
    fields = [by_name[name.casefold()] for name in state.metadata.get("partitionColumns") or ()]
    adds = list(state.adds.values())
    paths = [path_in(root, add["path"]) for add in adds]
    partitions, deleted = _partitions(adds, fields, matching), deleted_rows(root, adds)
    files = [
        LiveFile(path, add["size"], add.get("modificationTime") or 0, partition, rows)
        for add, path, partition, rows in zip(adds, paths, partitions, deleted, strict=True)
    ]
    columns = pa.schema((field.name, field.type) for field in fields)
    return Snapshot(root, str(state.version), files, DeltaFormat(schema, matching), columns)


def _unsupported(state: State) -> str | None:
    if (reader := state.protocol["minReaderVersion"]) > _NEWEST_READER_VERSION:
        return f"reader version {reader}"
    if unknown := set(state.protocol.get("readerFeatures") or ()) - _FEATURES:
        return f"the reader feature {min(unknown)}"
    if (provider := state.metadata["format"].get("provider", "parquet")).lower() != "parquet":
        return f"a reader of {provider} files"
    if (mapping := _column_mapping(state)) not in ("none", "name", "id"):
        return f"column mapping by {mapping}"
    return None


def _column_mapping(state: State) -> str:
    """The table's property counts only if its protocol tells readers to look at it."""
    features = state.protocol.get("readerFeatures") or ()
    if state.protocol["minReaderVersion"] != 2 and "columnMapping" not in features:
        return "none"
    properties = dict(state.metadata.get("configuration") or ())
    return str(properties.get("delta.columnMapping.mode") or "none").lower()


def _partitions(
    adds: Sequence[Action], fields: Sequence[pa.Field], matching: Matching
) -> list[dict[str, pa.Scalar | None]]:
    written = [
        {name.casefold(): text for name, text in dict(add.get("partitionValues") or ()).items()}
        for add in adds
    ]
    partitions: list[dict[str, pa.Scalar | None]] = [{} for _ in adds]
    for field in fields:
        key = matching.usual_names(field)[0].casefold()
        # The protocol reads an empty value as null, for text too.
        texts = [values.get(key) or None for values in written]
        distinct = list(set(filter(None, texts)))
        parsed = dict(zip(distinct, parse_partition_values(distinct, field), strict=True))
        for partition, text in zip(partitions, texts, strict=True):
            partition[field.name] = parsed.get(text)
    return partitions
