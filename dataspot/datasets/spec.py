"""A dataset as the config describes it."""

from __future__ import annotations

from datetime import timedelta
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from dataspot.formats.text.options import CsvOptions
from dataspot.options import Count, Names, Options, Period, Sql, Tags, Typed
from dataspot.storage.database_urls import checked_url, is_database_url
from dataspot.values.type_names import parse_type

FormatName = Literal["parquet", "csv", "tsv", "jsonl", "arrow", "delta", "iceberg"]
FORMAT_ALIASES = {"ndjson": "jsonl", "json": "jsonl", "ipc": "arrow", "feather": "arrow"}
TABLE_KEYS = ("database", "table", "timeout", "connections")
_FILE_KEYS = ("path", "format", "version", "storage_options", "csv")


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
    database: Annotated[str, AfterValidator(checked_url)] | None = Field(
        None,
        repr=False,
        exclude=True,
        description="In place of `path`: postgresql://user@host/shop, or sqlite:///shop.db "
        "relative to the config. It never appears in any output.",
    )
    table: Typed | None = Field(
        None, min_length=1, description="A table or view of `database`, such as sales.orders."
    )
    timeout: Period = Field(
        timedelta(minutes=5), description="The longest that one statement to `database` may take."
    )
    connections: Count = Field(
        4, ge=1, le=64, description="The most connections that read `database` at once."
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
        default_factory=dict,
        description="Column to type, for text files, partition folders and database tables.",
    )
    csv: CsvOptions | None = Field(None, description="How CSV and TSV files are written.")
    timezone: Annotated[str, AfterValidator(_zone)] | None = Field(
        None, description="The zone of timestamps that have none."
    )
    missing_columns: Literal["error", "as_null"] = Field(
        "error", description="What to do with a column that only some files have."
    )

    @model_validator(mode="after")
    def _files_or_table(self) -> Self:
        given = self.model_fields_set
        if any(map(is_database_url, self.path or ())):
            raise ValueError("a database's URL goes under `database`, with `table` beside it.")
        if self.database is None and (keys := [key for key in TABLE_KEYS if key in given]):
            raise ValueError(f"`{keys[0]}` needs `database`.")
        if self.database is not None and (keys := [key for key in _FILE_KEYS if key in given]):
            raise ValueError(f"`{keys[0]}` is for files, so it cannot stand beside `database`.")
        if self.database is not None and self.table is None:
            raise ValueError("`database` needs `table`, such as sales.orders.")
        return self
