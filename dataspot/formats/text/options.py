"""A dataset's `csv` keys. The config imports this, so it must stay light."""

from __future__ import annotations

import io
from datetime import UTC, datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

_DELIMITER_NAMES = {
    "\\t": "\t",
    "tab": "\t",
    "comma": ",",
    "semicolon": ";",
    "pipe": "|",
    "space": " ",
}


class CsvOptions(BaseModel):
    """How a dataset's CSV files are written."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    delimiter: str | None = Field(
        None,
        description="The character between fields, or `tab`. By default a tab in `.tsv` files, "
        "and otherwise whichever of , ; tab | the header has.",
    )
    encoding: str = Field("utf-8", description="The files' encoding, such as `cp1252` or `utf-16`.")
    header: bool = Field(True, description="Whether the first row names the columns.")
    columns: tuple[str, ...] | None = Field(
        None,
        min_length=1,
        description="Names for the columns, in file order. They replace the header's.",
    )
    skip_rows: int = Field(
        0, ge=0, description="Lines to skip at the top of each file, such as a title."
    )
    quote: str | None = Field(
        '"', description="The character around fields, or `none` if quotes are ordinary text."
    )
    escape: str | None = Field(
        None, description="The character before a quote inside quotes, if quotes are not doubled."
    )
    trim: bool | None = Field(
        None,
        description="Whether to drop the spaces around text. By default, only in files whose "
        "header has a space beside every delimiter.",
    )
    empty_rows: Literal["skip", "keep"] | None = Field(
        None,
        description="Whether a row of bare delimiters is skipped or kept as nulls. By default it "
        "is skipped, but a blank line between the values of a single column is a null.",
    )
    decimal_mark: Literal[".", ","] | None = Field(
        None, description="The character before a number's fraction. By default a point."
    )
    thousands: str | None = Field(
        None, description="The character between a number's groups of digits."
    )
    null_values: tuple[str, ...] = Field(
        (), description="Fields that mean null besides the empty one, such as `NA`."
    )
    date_formats: tuple[str, ...] = Field(
        (),
        description="Formats of dates and timestamps besides ISO 8601, such as `%d/%m/%Y`. "
        "The first that fits a value is used.",
    )

    @field_validator("columns", "null_values", "date_formats", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return (value,) if isinstance(value, str) else value

    @field_validator("delimiter")
    @classmethod
    def _delimiter(cls, value: str | None) -> str | None:
        return None if value is None else _character(_DELIMITER_NAMES.get(value.lower(), value))

    @field_validator("quote", "escape")
    @classmethod
    def _quote(cls, value: str | None) -> str | None:
        if value is None or value.lower() in ("", "none", "null", "false"):
            return None
        return _character(value)

    @field_validator("thousands")
    @classmethod
    def _thousands(cls, value: str | None) -> str | None:
        value = " " if value == "space" else value
        if value is not None and (len(value) != 1 or value.isalnum() or value in "+-"):
            raise ValueError(f"must be one separating character such as ',', not {value!r}")
        return value

    @field_validator("encoding")
    @classmethod
    def _encoding(cls, value: str) -> str:
        try:
            io.TextIOWrapper(io.BytesIO(), value)
        except (LookupError, ValueError):
            raise ValueError(
                f"unknown encoding {value!r}. Common ones are utf-8, cp1252, latin-1 and utf-16"
            ) from None
        return value

    @field_validator("date_formats")
    @classmethod
    def _date_formats(cls, formats: tuple[str, ...]) -> tuple[str, ...]:
        moment = datetime(2026, 11, 23, 14, 5, 6, tzinfo=UTC)
        for format in formats:
            try:
                read = (
                    datetime.strptime(moment.strftime(format), format)
                    if _has_year(format)
                    else None
                )
            except Exception:  # strptime raises re.error if a directive repeats.
                read = None
            if read is None or (read.year, read.month) != (moment.year, moment.month):
                raise ValueError(
                    f"{format!r} is not a date format with a year and a month. "
                    "Write it with strptime's codes, such as '%d/%m/%Y %H:%M'"
                )
            if "%Z" in format or ("%I" in format and "%p" not in format):
                raise ValueError(f"{format!r} is ambiguous. Use %z for zones, and %p with %I")
            swapped = "%m".join(part.replace("%m", "%d") for part in format.split("%d"))
            if swapped in formats:
                raise ValueError(
                    f"{format!r} and {swapped!r} read the same text as different dates"
                )
        return formats

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.delimiter is not None and self.delimiter == self.quote:
            raise ValueError("delimiter and quote must differ")
        if self.thousands == (self.decimal_mark or "."):
            raise ValueError(
                f"thousands and decimal_mark are both {self.thousands!r}. Set decimal_mark too"
            )
        if self.escape is not None and (self.quote is None or self.escape == self.delimiter):
            raise ValueError("escape needs a quote, and must differ from delimiter")
        if not self.header and self.columns is None:
            raise ValueError("header: false needs columns, the names of the columns in file order")
        if self.columns is not None and len(set(self.columns)) < len(self.columns):
            raise ValueError("columns names a column twice")
        return self


def _has_year(format: str) -> bool:
    return any(code in format for code in ("%Y", "%y", "%G"))


def _character(value: str) -> str:
    if len(value) != 1 or not value.isascii() or value in "\r\n\0":
        raise ValueError(f"must be one ASCII character and no line break, not {value!r}")
    return value
