"""The live files of a Delta table."""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from deltalake import DeltaTable

from dataspot.datasets.tables.snapshots import LiveFile, Snapshot
from dataspot.errors import DataError
from dataspot.formats.tables.columns import Matching
from dataspot.formats.tables.format import DeltaFormat, plain_type
from dataspot.storage.remote import CONCURRENT_REQUESTS
from dataspot.storage.stores import Location

_FEATURES = {
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "typeWidening",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantType",
}
_LOGGED = re.compile(r"(\d{20})\.(json|checkpoint\..+)")


def read_snapshot(root: Location, version: int | None) -> Snapshot:
    """deltalake reads a copy of the log. So every store works, with one set of credentials."""
    with TemporaryDirectory(prefix="dataspot-") as copy:
        version = _copy_log(root, version, copy)
        table = DeltaTable(copy, version)
        features = set(table.protocol().reader_features or ())
        if unknown := sorted(features - _FEATURES):
            cause = f"the table needs the reader feature {unknown[0]}, which is not supported"
            raise DataError(cause, str(root), "Export a snapshot as Parquet.")
        actions = pa.table(table.get_add_actions())
        names = [_relative(root, path) for path in actions["path"].to_pylist()]
        deleted = _deleted_rows(table, root, copy) if "deletionVectors" in features else {}
        schema, metadata = pa.schema(table.schema().to_arrow()), table.metadata()
    if strays := deleted.keys() - set(names):
        raise DataError("a deletion vector belongs to no file of the table", min(strays))
    partitions = pa.schema(
        (n, plain_type(schema.field(n).type)) for n in metadata.partition_columns
    )
    values = _partition_values(actions, partitions)
    sizes, times = actions["size_bytes"].to_pylist(), actions["modification_time"].to_pylist()
    files = [
        LiveFile((root / name).path, size, time, partition, deleted.get(name))
        for name, size, time, partition in zip(names, sizes, times, values, strict=True)
    ]
    by_id = metadata.configuration.get("delta.columnMapping.mode") == "id"
    return Snapshot(root, str(version), files, DeltaFormat(schema, Matching(by_id)), partitions)


def _copy_log(root: Location, version: int | None, copy: str) -> int:
    """Copies what it takes to read a version, by default the latest, and returns that version."""
    log = root / "_delta_log"
    names = [info.path.removeprefix(log.path + "/") for info in log.entries(True) if info.is_file]
    numbered = {name: int(match[1]) for name in names if (match := _LOGGED.fullmatch(name))}
    if not numbered:
        raise DataError("there is no Delta table here", str(root), "Check `path` and `format`.")
    first, last = min(numbered.values()), max(numbered.values())
    version = last if version is None else version
    if not first <= version <= last:
        hint = f"Its log holds versions {first} to {last}."
        raise DataError(f"the table has no version {version}", str(root), hint)
    start = 0
    if "_last_checkpoint" in names:
        with suppress(ValueError):  # It is only a hint, and is rewritten in place.
            checkpoint = json.loads((log / "_last_checkpoint").read())["version"]
            start = checkpoint if checkpoint <= version and checkpoint in numbered.values() else 0
    needed = [name for name, number in numbered.items() if start <= number <= version]
    needed += [name for name in names if name.startswith("_sidecars/")]
    _copy(root, [f"_delta_log/{name}" for name in needed], copy)
    for name in needed:
        if name.endswith(".json") and not _is_whole(Path(copy, "_delta_log", name).read_bytes()):
            hint = "Restore it, or choose an earlier `version`."
            raise DataError("this commit is empty or cut short", str(log / name), hint)
    return version


def _is_whole(commit: bytes) -> bool:
    """deltalake passes over half an action at the end, and so over the file that it adds."""
    try:
        return bool(json.loads(commit.rstrip().rpartition(b"\n")[2]))
    except ValueError:
        return False


def _copy(root: Location, names: Sequence[str], copy: str) -> None:
    def fetch(name: str) -> None:
        target = Path(copy, _relative(root, name, quoted=False))
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes((root / name).read())

    with ThreadPoolExecutor(CONCURRENT_REQUESTS) as pool:
        list(pool.map(fetch, names))


def _relative(root: Location, path: str, quoted: bool = True) -> str:
    name = posixpath.normpath(unquote(path) if quoted else path)
    if re.match(r"/|\.\./|[a-zA-Z][\w+.-]*:/", name):
        cause = "the table names files outside its folder, as a shallow clone does"
        raise DataError(cause, str(root), "Validate the original, or a deep clone.")
    return name


def _deleted_rows(table: DeltaTable, root: Location, copy: str) -> dict[str, np.ndarray]:
    paths = (info.path for info in root.entries(True) if "deletion_vector_" in info.base_name)
    _copy(root, [path.removeprefix(root.path + "/") for path in paths], copy)
    deleted = {}
    for batch in pa.RecordBatchReader.from_stream(table.deletion_vectors()):
        for uri, kept in zip(batch["filepath"].to_pylist(), batch["selection_vector"], strict=True):
            name = unquote(uri).partition(f"/{Path(copy).name}/")[2]
            deleted[name] = np.flatnonzero(~kept.values.to_numpy(zero_copy_only=False))
    return deleted


def _partition_values(
    actions: pa.Table, partitions: pa.Schema
) -> list[dict[str, pa.Scalar | None]]:
    if not partitions or not actions.num_rows:
        return [{} for _ in range(actions.num_rows)]
    stored = actions["partition"].combine_chunks()
    columns = [stored.field(field.name).cast(field.type) for field in partitions]
    return [
        {name: v if v.is_valid else None for name, v in zip(partitions.names, row, strict=True)}
        for row in zip(*columns, strict=True)
    ]
