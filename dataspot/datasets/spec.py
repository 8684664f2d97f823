"""A dataset as the config describes it."""

from __future__ import annotations

from typing import Annotated, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, BeforeValidator, Field

from dataspot.formats.text.options import CsvOptions
from dataspot.options import Names, Options, Sql, Tags
from dataspot.values.type_names import parse_type

FormatName = Literal["parquet", "csv", "tsv", "jsonl", "arrow", "delta", "iceberg"]
FORMAT_ALIASES = {"ndjson": "jsonl", "json": "jsonl", "ipc": "arrow", "feather": "arrow"}


def _type_name(name: str) -> str:
    parse_type(name)
    return name


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"{name!r} is no time zone. Write it like UTC or Europe/Paris.") from None
    return name


def _format_name(name: object) -> object:
    return FORMAT_ALIASES.get(name.lower(), name.lower()) if isinstance(name, str) else name


TypeName = Annotated[str, AfterValidator(_type_name)]


class DatasetSpec(Options):
    path: Names | None = Field(
        None, description="A file, folder, glob or URL, or a list of them; relative to the config."
    )
    format: Annotated[FormatName | None, BeforeValidator(_format_name)] = Field(
        None, description="By default, from the extension or the folder's layout."
    )
    version: int | None = Field(
        None, ge=0, description="A Delta version or an Iceberg snapshot id; by default the latest."
    )
    storage_options: dict[str, object] = Field(
        default_factory=dict,
        repr=False,
        exclude=True,
        description="Passed to the file system. They never appear in any output.",
    )
    where: Sql | None = Field(None, description="SQL predicate for all rules of this dataset.")
    show: Tags = Field(
        (), max_length=20, description="Columns to add to every witness, such as the primary key."
    )
    types: dict[str, TypeName] = Field(
        default_factory=dict, description="Column to type, for text files and partition folders."
    )
    csv: CsvOptions | None = Field(None, description="How CSV and TSV files are written.")
    timezone: Annotated[str, AfterValidator(_zone)] | None = Field(
        None, description="The zone of timestamps that have none."
    )
    missing_columns: Literal["error", "as_null"] = Field(
        "error", description="What to do with a column that only some files have."
    )
