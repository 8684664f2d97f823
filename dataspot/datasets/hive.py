"""Partition values from folders named like `day=2026-03-01`."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from decimal import Decimal
from itertools import takewhile
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

from dataspot.errors import DataError
from dataspot.storage.files import File
from dataspot.values.inferred import text_field
from dataspot.values.parsing import parse_text

_NULLS = ("__HIVE_DEFAULT_PARTITION__", "NULL", "")  # DuckDB writes a null as NULL.
_COMPACT_DATE = re.compile(r"^(\d{4})(\d\d)(\d\d)$")
# As writers print a number. That leaves out a code such as 12e3, and a day such as 01.03.
_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+([eE][+-]?\d{1,3})?|[eE][+-]\d{1,3})?")
_NOT_FINITE = re.compile(r"-?(inf|infinity|nan)", re.IGNORECASE)
_TIME = re.compile(r"\d\d:\d\d:\d\d(\.\d+)?")
_OFFSET = re.compile(r":\d\d(\.\d+)? ?(Z|UTC|[+-]\d\d(:?\d\d)?)$")


def with_partitions(
    files: Sequence[File], root: str, types: dict[str, pa.DataType]
) -> tuple[list[File], pa.Schema]:
    # A path that ends inside the layout, such as lake/day=1, keeps those columns.
    above = list(takewhile(lambda name: "=" in name, reversed(root.split("/"))))[::-1]
    dates = {name for name, type_ in types.items() if pa.types.is_date(type_)}
    folders = [file.name.rpartition("/")[0] for file in files]
    a_file_in = dict(zip(folders, files, strict=True))
    written = {folder: _folder_values([*above, *folder.split("/")], dates) for folder in a_file_in}
    fields, scalars = [], {}
    for name in dict.fromkeys(name for values in written.values() for name in values):
        places = {
            text: a_file_in[folder].name
            for folder, values in written.items()
            if (text := values.get(name)) is not None
        }
        field, typed = (
            _declared(name, places, types[name]) if name in types else _inferred(name, places)
        )
        fields.append(field)
        scalars[name] = dict(zip(places, typed, strict=True))
    if not fields:
        return list(files), pa.schema([])
    partitions = {
        folder: {
            name: None if text is None else scalars[name][text] for name, text in values.items()
        }
        for folder, values in written.items()
    }
    placed = [  # `dataclasses.replace` would take a third of the time to list many files.
        File(f.path, f.name, f.size, f.version, partitions[folder], f.filesystem, written[folder])
        for f, folder in zip(files, folders, strict=True)
    ]
    return placed, pa.schema(fields)


def _folder_values(folders: Sequence[str], dates: Collection[str]) -> dict[str, str | None]:
    values: dict[str, str | None] = {}
    for folder in (folder for folder in folders if "=" in folder[1:]):
        name, text = map(unquote, folder.split("=", 1))
        if name in dates:
            text = _COMPACT_DATE.sub(r"\1-\2-\3", text)
        values[name] = None if text in _NULLS else text
    return values


def _declared(name: str, places: dict[str, str], type_: pa.DataType) -> tuple[pa.Field, pa.Array]:
    """`places` has each distinct text, with a file under it."""
    texts = pa.array(list(places), pa.string())
    values = parse_text(texts, type_)
    if values.null_count:
        text = texts.filter(values.is_null())[0].as_py()
        raise DataError(
            f"the folder value {text!r} of {name!r} is no {type_}",
            places[text],
            "Rename the folder, or change `types`.",
        )
    return pa.field(name, type_), values


def _inferred(name: str, places: dict[str, str]) -> tuple[pa.Field, pa.Array]:
    """The first type that holds all the texts. If none does, a note names one that stood out."""
    texts, odd = pa.array(list(places), pa.string()), None
    for type_ in _candidate_types(places):
        values = parse_text(texts, type_)
        # Folders that would become one value, such as 007 and 7, stay text.
        if not values.null_count and pc.count_distinct(values).as_py() == len(texts):
            return pa.field(name, type_), values
        if odd is None and 0 < values.null_count < len(texts):
            odd = texts.filter(values.is_null())[0].as_py()
    numbers = list(filter(_NUMBER.fullmatch, places))
    too_long = next((text for text in numbers if not _fits_a_float(text)), None)
    if too_long and len(numbers) == len(places):
        hint = f"It has too many digits: declare {name} as a decimal in types."
        return text_field(
            name, value=too_long, file=places[too_long], hint=hint, misread=True
        ), texts
    if odd is None and 0 < len(numbers) < len(places):
        odd = next(text for text in places if not _NUMBER.fullmatch(text))
    if odd is None:
        return pa.field(name, pa.string()), texts
    return text_field(name, value=odd, file=places[odd]), texts


def _candidate_types(texts: Collection[str]) -> Iterator[pa.DataType]:
    yield pa.int64()
    finite = [text for text in texts if not _NOT_FINITE.fullmatch(text)]
    if finite and all(_NUMBER.fullmatch(text) and _fits_a_float(text) for text in finite):
        yield pa.float64()
    yield pa.date32()
    zone = "UTC" if all(map(_OFFSET.search, texts)) else None
    yield from (pa.timestamp("us", zone), pa.timestamp("ns", zone))
    if all(map(_TIME.fullmatch, texts)):
        yield pa.time64("ns")
    if {text.lower() for text in texts} <= {"true", "false"}:  # Not yes and no: NO is Norway.
        yield pa.bool_()


def _fits_a_float(number: str) -> bool:
    """Whether its float prints as the same number. A long run of digits is a code, not a float."""
    is_long_code = number.lstrip("-").isdigit() and abs(Decimal(number)) >= 2**63
    return not is_long_code and Decimal(repr(float(number))) == Decimal(number)
