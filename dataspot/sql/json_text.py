"""JSON inside text, read as DuckDB reads it. Python parses each distinct text once."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import pyarrow as pa

from dataspot.sql.values import BadRow, Datum, Unfit, kind, on_arrays, rowwise

MAX_DEPTH = 200
"""So many levels fit Python's stack, with room to spare."""

_MISSING = object()
_PATH_STEP = re.compile(r'\."([^"]+)"|\.([^".\[][^.\[]*)|\[(#?-)?([0-9]{1,18})\]')
_POINTER_INDEX = re.compile(r"0|[1-9][0-9]{0,17}")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_ESCAPE = re.compile(r"\\(?:u(....)|.)")


class _Number(str):
    """A number as it was written, so that no digit is lost."""


# An object is a tuple of pairs, since its keys may repeat. An array is a list.
_DECODER = json.JSONDecoder(
    object_pairs_hook=tuple, parse_int=_Number, parse_float=_Number, parse_constant=_Number
)

_Step = tuple[str | None, int | None]
"""The key to take from an object, and the index to take from an array."""


def at_path(answer: Callable[[Any], Any], type_: pa.DataType, missing: Any = None) -> Any:
    """The SQL function that gives `answer` for the value at a path, by default the whole text."""

    def compute(text: Datum, path: Datum | None = None) -> Datum:
        steps = [] if path is None else _steps(path)

        def one(document: str) -> Any:
            value = _find(_parsed(document), steps)
            return missing if value is _MISSING else answer(value)

        return _for_each_text(one, type_, text)

    return compute


def is_valid(text: Datum) -> Datum:
    def one(document: str) -> bool:
        try:
            _decode(document)
        except ValueError:
            return False
        return True

    return _for_each_text(one, pa.bool_(), text)


def as_text(value: Any) -> str | None:
    """A string loses its quotes, and JSON's null is SQL's."""
    return value if value is None or type(value) is str else as_json(value)


def as_json(value: Any) -> str:
    if isinstance(value, _Number):
        return _number_text(value)
    if isinstance(value, list):
        return "[" + ",".join([as_json(item) for item in value]) + "]"
    if isinstance(value, tuple):
        return "{" + ",".join([f"{as_json(key)}:{as_json(item)}" for key, item in value]) + "}"
    text = json.dumps(value, ensure_ascii=False)
    return _ESCAPE.sub(lambda found: rf"\u{found[1].upper()}" if found[1] else found[0], text)


def array_length(value: Any) -> int:
    return len(value) if isinstance(value, list) else 0


def type_name(value: Any) -> str:
    if not isinstance(value, _Number):
        names = {tuple: "OBJECT", list: "ARRAY", str: "VARCHAR", bool: "BOOLEAN"}
        return names.get(type(value), "NULL")
    if re.fullmatch(r"-?[0-9]{1,20}", value) and -(2**63) <= int(value) < 2**64:
        return "BIGINT" if value.startswith("-") else "UBIGINT"
    return "DOUBLE"


def _for_each_text(one: Callable[[str], Any], type_: pa.DataType, text: Datum) -> Datum:
    def apply(array: pa.Array) -> pa.Array:
        encoded = array.dictionary_encode()
        return rowwise(one, type_, encoded.dictionary).take(encoded.indices)

    try:
        return on_arrays(apply, text)
    except RecursionError:
        raise BadRow(f"JSON is nested deeper than the limit of {MAX_DEPTH} levels") from None


def _decode(document: str) -> Any:
    value = _DECODER.decode(document)
    if _SURROGATE.search(document):  # Half of a surrogate pair is no character, and fails here.
        as_json(value).encode()
    return value


def _parsed(document: str) -> Any:
    try:
        return _decode(document)
    except ValueError:
        hint = "To count such rows as violations, start with json_valid(column) AND ..."
        raise BadRow(f"{document[:60]!r} is not JSON", "a value is not JSON", hint) from None


def _find(value: Any, steps: list[_Step]) -> Any:
    for key, index in steps:
        if isinstance(value, tuple):
            value = next((item for name, item in value if name == key), _MISSING)
        elif isinstance(value, list) and index is not None and -len(value) <= index < len(value):
            value = value[index]
        else:
            return _MISSING
    return value


def _steps(path: Datum) -> list[_Step]:
    """From an index, a JSONPath such as $.a[0], a JSON pointer such as /a/0, or else one key."""
    text = path.as_py()
    if kind(path) == "number":
        return [(None, text)]
    if text.startswith("/"):
        keys = [key.replace("~1", "/").replace("~0", "~") for key in text[1:].split("/")]
        return [(key, int(key) if _POINTER_INDEX.fullmatch(key) else None) for key in keys]
    if not text.startswith("$"):
        return [(text, None)] if text else []
    found = list(_PATH_STEP.finditer(text))
    if "$" + "".join(step[0] for step in found) != text or any(
        (step[2] or "").startswith("*") for step in found
    ):
        hint = 'Write a path to one value, such as $.items[0].qty or $."odd.key"; there is no *.'
        raise Unfit(f"the JSON path {text!r} is not supported", hint=hint)
    return [
        (None, -int(index) if from_end else int(index)) if index else (quoted or plain, None)
        for quoted, plain, from_end, index in (step.groups() for step in found)
    ]


def _number_text(written: str) -> str:
    """A fraction or exponent in the shortest form that gives the same float: 2.50 is 2.5."""
    if written.lstrip("-").isdigit():
        return "0" if written == "-0" else str(written)
    if not math.isfinite(value := float(written)):
        return str(written)
    shortest = Decimal(repr(value)).normalize()
    if not -7 < shortest.adjusted() < 21:
        return f"{shortest:e}".replace("+", "")
    text = f"{shortest:f}"
    return text if "." in text else f"{text}.0"
