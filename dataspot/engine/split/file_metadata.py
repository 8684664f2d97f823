"""The metadata of a whole file that readers need in order to rebuild its columns.

Without it, pandas loses the index and reads integers with nulls as floats, and GeoPandas finds no
geometry. Other keys are left out, since they may describe rows that are gone.
"""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping
from contextlib import closing, suppress
from typing import Any

import pyarrow as pa

from dataspot.datasets.reading import Part
from dataspot.libraries import is_from
from dataspot.storage.files import Meter
from dataspot.values.conversion import pandas_columns


def input_metadata(first: Part, frame: object) -> Mapping[bytes, bytes]:
    """That of the frame, if the dataset is one. Otherwise the first file's, as readers take it."""
    if is_from("pandas", frame, "DataFrame"):
        return {b"pandas": json.dumps(_describe_pandas(frame)).encode()}
    if isinstance(frame, pa.Table | pa.RecordBatch):
        return frame.schema.metadata or {}
    if frame is not None or first.table:
        return {}
    with closing(first.file.open(Meter(), {})) as source:
        return first.format.file_metadata(source)


def output_metadata(stated: Mapping[bytes, bytes], columns: Collection[str]) -> dict[bytes, bytes]:
    """What still holds for these columns, whichever of their rows are kept."""
    kept = {}
    for key, narrow in ((b"pandas", _narrow_pandas), (b"geo", _narrow_geo)):
        with suppress(ValueError, KeyError, TypeError, AttributeError):  # Absent, or malformed.
            kept[key] = json.dumps(narrow(json.loads(stated[key]), columns)).encode()
    return kept


def _describe_pandas(frame: Any) -> dict[str, Any]:
    """Only numbers and booleans need a dtype. `Schema.from_pandas` would refuse some frames."""
    columns = [
        {
            "name": name,
            "field_name": name,
            "pandas_type": "object",
            "numpy_type": str(values.dtype) if values.dtype.kind in "iufb" else "object",
            "metadata": None,
        }
        for name, values in pandas_columns(frame)
    ]
    index = [column["name"] for column in columns[len(frame.columns) :]]
    return {"columns": columns, "index_columns": index}


def _narrow_pandas(stated: dict[str, Any], columns: Collection[str]) -> dict[str, Any]:
    # An index that is a range is described, not stored, so it does not survive losing rows.
    index = [name for name in stated["index_columns"] if isinstance(name, str) and name in columns]
    described = [column for column in stated["columns"] if column["field_name"] in columns]
    return stated | {"columns": described, "index_columns": index, "column_indexes": []}


def _narrow_geo(stated: dict[str, Any], columns: Collection[str]) -> dict[str, Any]:
    """The first file's bounding box and kinds of geometry need not be those of the others."""
    described: dict[str, Any] = {
        name: {key: value for key, value in column.items() if key != "bbox"}
        | {"geometry_types": []}
        for name, column in stated["columns"].items()
        if name in columns
    }
    return stated | {"columns": described}
