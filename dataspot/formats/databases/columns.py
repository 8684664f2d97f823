"""How one column of a table is read, whatever the database."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dataspot.errors import ValueInDataError
from dataspot.records import record
from dataspot.values.parsing import parse_text

_LARGEST_INTEGER = 2**63 - 1


@record
class Column:
    field: pa.Field
    sql: str
    """What to select from the table, whose alias is `t`."""
    convert: Callable[[Any], pa.Array]
    """From what the driver returns to the field's type."""
    parameter: Callable[[Any], Any] | None = None
    """From a plain value (see `Claims`) to a parameter that finds every row with that value.

    It gives None if no row can have the value, and raises OverflowError if it cannot tell.
    It is None itself for a column that is never looked up.
    """


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def parsed(field: pa.Field, text: pa.Array) -> pa.Array:
    values = parse_text(text, field.type)
    if values.null_count > text.null_count:
        raise misfit(field, text.filter(pc.and_(text.is_valid(), values.is_null()))[0].as_py())
    return values


def misfit(field: pa.Field, value: object) -> ValueInDataError:
    cause = f"column {field.name!r} is read as {field.type}, but holds"
    hint = "Fix the value, or give the column a wider type under `types`, such as float or string."
    return ValueInDataError(
        f"{cause} {repr(value)[:80]}", hint=hint, redacted=f"{cause} another kind of value"
    )


def integer_parameter(value: Any) -> int | None:
    in_range = value == value and -_LARGEST_INTEGER - 1 <= value <= _LARGEST_INTEGER
    return int(value) if in_range and value == int(value) else None


def text_parameter(value: bytes) -> str | None:
    try:
        return value.decode()
    except UnicodeDecodeError:
        return None
