"""The rows that an Iceberg table's delete files remove from its data files."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.manifest import DataFileContent, FileFormat

from dataspot.datasets.tables.iceberg.manifests import Files
from dataspot.errors import DataError
from dataspot.storage.remote import CONCURRENT_REQUESTS

_COMPACT = "Compact the table (`rewrite_data_files`), which applies them."


def deleted_rows(
    data: Sequence[Any], entries: Sequence[Any], metadata: Any, files: Files
) -> list[np.ndarray | None]:
    """For each entry of `data`, the ascending, distinct numbers of its deleted rows, or None."""
    deletes = [entry for entry in entries if entry.data_file.content != DataFileContent.DATA]
    if not deletes:
        return [None] * len(data)
    deletes = _in_force(deletes, data, metadata)
    for file in (entry.data_file for entry in deletes):
        if file.content == DataFileContent.EQUALITY_DELETES:
            cause = "the table has equality deletes, so its live rows are unknown without a scan"
            raise DataError(cause, str(files.root), _COMPACT)
        if file.file_format != FileFormat.PARQUET:
            cause = f"the table has deletes in {file.file_format.name} files, which are not read"
            raise DataError(cause, str(files.root), _COMPACT)
    named = defaultdict(list)
    with ThreadPoolExecutor(CONCURRENT_REQUESTS) as pool:
        for entry, by_path in zip(deletes, pool.map(partial(_read, files), deletes), strict=True):
            for path, rows in by_path.items():
                named[_partition(entry), path].append((_sequence(entry), rows))
    deleted = []
    for entry in data:
        found = named.get((_partition(entry), entry.data_file.file_path), ())
        lists = [rows for sequence, rows in found if sequence >= _sequence(entry)]
        deleted.append(np.unique(np.concatenate(lists)) if lists else None)
    return deleted


def _in_force(deletes: Sequence[Any], data: Sequence[Any], metadata: Any) -> list[Any]:
    """Compacting leaves delete files behind that no data file is old enough for."""
    oldest: dict[str, int] = {}
    for entry in sorted(data, key=_sequence):
        oldest.setdefault(_partition(entry), _sequence(entry))
    unpartitioned = {spec.spec_id for spec in metadata.partition_specs if spec.is_unpartitioned()}

    def applies(entry: Any) -> bool:
        first = oldest.get(_partition(entry))
        if entry.data_file.content == DataFileContent.POSITION_DELETES:
            return first is not None and first <= _sequence(entry)
        if entry.data_file.spec_id in unpartitioned:  # It deletes from every partition.
            first = next(iter(oldest.values()), None)
        return first is not None and first < _sequence(entry)

    return list(filter(applies, deletes))


def _partition(entry: Any) -> str:
    """As text, so that NaN equals NaN."""
    file = entry.data_file
    return repr([file.spec_id, *(file.partition[at] for at in range(len(file.partition)))])


def _sequence(entry: Any) -> int:
    return entry.sequence_number or 0


def _read(files: Files, entry: Any) -> dict[str, np.ndarray]:
    """By data file, the rows that one file of position deletes names."""
    file = files.find(entry.data_file.file_path)
    try:
        rows = pq.ParquetFile(pa.BufferReader(file.read())).read(["file_path", "pos"])
        groups = rows.group_by("file_path").aggregate([("pos", "list")])
        paths, positions = groups["file_path"].to_pylist(), groups["pos_list"]
        return {path: at.values.to_numpy() for path, at in zip(paths, positions, strict=True)}
    except (pa.ArrowException, OSError):
        hint = "Restore it, or choose another `version`."
        raise DataError("this delete file is damaged", str(file), hint) from None
