from __future__ import annotations

from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from dataspot.datasets.spec import TypeName
from dataspot.formats.base import Format
from dataspot.methods.scope import Side
from dataspot.rules.base import Column, RowRule, Test
from dataspot.rules.matches import require_text
from dataspot.values.arrays import whole
from dataspot.values.families import zone_of
from dataspot.values.type_names import parse_type


class Parses(RowRule):
    """Rows whose text is not of the given type."""

    kind = "parses"
    reads_text = True
    subject: Column  # type: ignore[assignment]
    as_: TypeName = Field(
        alias="as", description="A type, such as int64, date or decimal(9,2).", examples=["int64"]
    )

    @property
    def fault(self) -> str:
        return f"that cannot be read as {self.as_}"

    def bind(self, side: Side) -> Test:
        require_text(side, self.subject, self.kind)
        return partial(_test, side.dataset.source.format, parse_type(self.as_))


def _test(format: Format, type_: pa.DataType, table: pa.Table) -> pa.Array:
    return unparsable(format, whole(table.column(0)), type_)


def unparsable(format: Format, column: pa.Array, type_: pa.DataType) -> pa.Array:
    """Which values are not of the type, given the decimal mark and date formats in the config."""
    text = column.cast(pa.string())
    failed = format.parse(text, type_, strict=True).is_null()
    if pa.types.is_timestamp(type_) and not zone_of(type_):  # With or without an offset.
        zoned = format.parse(text, pa.timestamp(type_.unit, "UTC"), strict=True)
        failed = pc.and_(failed, zoned.is_null())
    return failed
