"""Partition values from folders named like `day=2026-03-01`."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import takewhile
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

from dataspot.errors import DataError
from dataspot.storage.files import File
from dataspot.values.inferred import text_field
from dataspot.values.parsing import parse_text

_NULL = "__HIVE_DEFAULT_PARTITION__"
_COMPACT_DATE = re.compile(r"^(\d{4})(\d\d)(\d\d)$")


def with_partitions(
    files: Sequence[File], root: str, types: dict[str, pa.DataType]
) -> tuple[list[File], pa.Schema]:
    # A path that ends inside the layout, such as lake/day=1, keeps those columns.
    above = list(takewhile(lambda name: "=" in name, reversed(root.split("/"))))[::-1]
    dates = {name for name, type_ in types.items() if pa.types.is_date(type_)}
    written = [_folder_values([*above, *file.name.split("/")[:-1]], dates) for file in files]
    fields, scalars = [], {}
    for name in dict.fromkeys(name for values in written for name in values):
        places = {
            text: file.name
            for file, values in zip(files, written, strict=True)
            if (text := values.get(name)) is not None
        }
        field, typed = _typed(name, places, types.get(name))
        fields.append(field)
        scalars[name] = dict(zip(places, typed, strict=True))
    placed = [
        replace(
            file,
            partition={n: t if t is None else scalars[n][t] for n, t in values.items()},
            written=values,
        )
        for file, values in zip(files, written, strict=True)
    ]
    return placed, pa.schema(fields)


def _folder_values(folders: Sequence[str], dates: Collection[str]) -> dict[str, str | None]:
    values: dict[str, str | None] = {}
    for folder in (folder for folder in folders if "=" in folder[1:]):
        name, text = map(unquote, folder.split("=", 1))
        if name in dates:
            text = _COMPACT_DATE.sub(r"\1-\2-\3", text)
        values[name] = None if text in (_NULL, "") else text
    return values


def _typed(
    name: str, places: dict[str, str], declared: pa.DataType | None
) -> tuple[pa.Field, pa.Array]:
    """`places` has each distinct text, with a file under it."""
    texts = pa.array(list(places), pa.string())
    if declared is not None:
        values = parse_text(texts, declared)
        if values.null_count:
            text = texts.filter(values.is_null())[0].as_py()
            raise DataError(
                f"the folder value {text!r} of {name!r} is no {declared}",
                places[text],
                "Rename the folder, or change `types`.",
            )
        return pa.field(name, declared), values
    odd = None
    for type_ in (pa.int64(), pa.date32(), pa.timestamp("us"), pa.bool_()):
        if type_ == pa.bool_() and {text.lower() for text in places} - {"true", "false"}:
            break  # NO is Norway.
        values = parse_text(texts, type_)
        # Folders that would become one value, such as 007 and 7, stay text.
        if not values.null_count and pc.count_distinct(values).as_py() == len(texts):
            return pa.field(name, type_), values
        if odd is None and 0 < values.null_count < len(texts):
            odd = texts.filter(values.is_null())[0].as_py()
    if odd is None:
        return pa.field(name, pa.string()), texts
    return text_field(name, value=odd, file=places[odd]), texts
