from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field, field_validator

from dataspot.errors import DataError
from dataspot.methods.scope import Side
from dataspot.options import Typed
from dataspot.rules.base import Column, RowRule, Test
from dataspot.values.families import is_text
from dataspot.values.meanings import require_comparable


class Matches(RowRule):
    """Rows whose whole value does not match the pattern."""

    kind = "matches"
    reads_text = True
    subject: Column  # type: ignore[assignment]
    pattern: Typed = Field(
        description="A regular expression, in RE2's syntax.", examples=["[a-z]+"]
    )

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str) -> str:
        try:
            for tried in (pattern, _whole_value(pattern)):
                pc.match_substring_regex(pa.nulls(1, pa.string()), tried)
        except pa.ArrowInvalid as error:
            hint = "Put \\ before a special character; RE2 has no look-around or back-references."
            raise ValueError(f"{error}. {hint}") from None
        return pattern

    @property
    def fault(self) -> str:
        return "not matching the pattern"

    def bind(self, side: Side) -> Test:
        require_text(side, self.subject, self.kind)
        return self.violates

    def violates(self, table: pa.Table) -> pa.ChunkedArray:
        text = table.column(0).cast(pa.large_string())
        return pc.invert(pc.match_substring_regex(text, _whole_value(self.pattern)))


def _whole_value(pattern: str) -> str:
    return rf"\A(?:{pattern})\z"


def require_text(side: Side, column: str, kind: str) -> None:
    """Integers and dates pass too, since each is written in only one way."""
    field = side.dataset.schema.field(column)
    require_comparable(field)
    type_ = field.type
    spelt = (is_text, pa.types.is_integer, pa.types.is_date, pa.types.is_null)
    if not any(test(type_) for test in spelt):
        raise DataError(
            f"`{kind}` needs text, but column {column!r} is {type_}",
            hint="Use `schema` to check a type, or `expression` with a CAST.",
        )
