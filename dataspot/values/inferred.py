"""Notes on the columns whose type or name was inferred, kept in their fields' metadata."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from dataspot.errors import DataError, ValueInDataError

_KEY = b"dataspot.text_because"
ALIAS_NOTE = b"dataspot.alias"


def is_alias(field: pa.Field) -> bool:
    """Whether it only repeats a CSV column, under the letter case that the config uses."""
    return ALIAS_NOTE in (field.metadata or ())


def text_field(name: str, **because: Any) -> pa.Field:
    """`because` has `value` and `file`, and `line` and `hint` where they are known.

    `misread` says that the values look like numbers or dates that are written in another way.
    """
    return pa.field(name, pa.string(), metadata={_KEY: json.dumps(because)})


def why_text(field: pa.Field) -> dict[str, Any]:
    """What `text_field` was given; empty for any other field."""
    because: dict[str, Any] = json.loads((field.metadata or {}).get(_KEY, "{}"))
    return because


def type_error(cause: str, hint: str | None, fields: Iterable[pa.Field]) -> DataError:
    """With the value that made one of these columns text, if there was one."""
    for field in fields:
        if because := why_text(field):
            place = f"in {because['file']}" + (f", line {n}" if (n := because.get("line")) else "")
            start = f"{cause}: column {field.name!r} was read as text because of"
            return ValueInDataError(
                f"{start} {because['value']!r} {place}",
                hint=because.get("hint") or hint,
                redacted=f"{start} a value {place}",
            )
    return DataError(cause, hint=hint)


def require_true_order(schema: pa.Schema, columns: Iterable[str]) -> None:
    """As text, 10,5 comes before 9,5 and 01/02/2026 before 31/01/2026."""
    for field in map(schema.field, columns):
        if (because := why_text(field)).get("misread"):
            hint = f"{because['hint']} If it is text, declare it as string in types."
            noted = text_field(field.name, **because | {"hint": hint})
            raise type_error("the order would be alphabetical", None, [noted])
