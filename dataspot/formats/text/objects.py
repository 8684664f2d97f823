"""The objects of JSON Lines, with numbers kept as the `bytes` that they were written in.

Python parses them. Arrow's reader rounds large integers and refuses a key of mixed types.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from dataspot.errors import DataError, ValueInDataError
from dataspot.formats.text.lines import place

MAX_DEPTH = 100
ONE_PER_LINE = "JSON Lines has one whole object on each line."
_TOO_DEEP = f"a value is nested deeper than the limit of {MAX_DEPTH}"

Row = dict[str, Any]


def _object(pairs: list[tuple[str, Any]]) -> Row:
    values = dict(pairs)
    if len(values) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        cause, hint = f"an object has the key {key!r} twice", "Write each key once."
        raise ValueInDataError(cause, hint=hint, redacted="an object repeats a key")
    return values


_NUMBERS: dict[str, Any] = dict.fromkeys(("parse_int", "parse_float", "parse_constant"), str.encode)
_decode = json.JSONDecoder(**_NUMBERS, object_pairs_hook=_object).raw_decode


def checked_objects(texts: Sequence[bytes], lines: Sequence[int], file: str) -> list[Row]:
    """The object on each line, or an error for the first line that is anything else."""
    rows: list[Row] = []
    try:
        for written in texts:
            row, end = _decode(text := written.decode().strip(" \t"))
            if end < len(text):
                raise json.JSONDecodeError("Extra data", text, end)
            if type(row) is not dict:
                raise DataError("the line is not a JSON object", hint=ONE_PER_LINE)
            if "\\u" in text and "\\ud" in text.lower():
                json.dumps(row, ensure_ascii=False, default=bytes.decode).encode()
            rows.append(row)
        return rows
    except json.JSONDecodeError as error:
        character = error.pos + 1 + len(written) - len(written.lstrip())
        cause = f"the line is not JSON ({error.msg.removesuffix(' at')} at character {character})"
        fault = DataError(cause, hint=ONE_PER_LINE)
    except UnicodeEncodeError:
        cause = "a string has half of a surrogate pair, which is no character"
        fault = DataError(cause, hint="It may have been cut short.")
    except RecursionError:
        fault = DataError(_TOO_DEEP)
    except DataError as error:
        fault = error
    fault.place = place(file, lines[len(rows)])
    raise fault


def objects(texts: Sequence[bytes]) -> list[Row]:
    """The objects on lines that `checked_objects` has accepted, in half the time."""
    rows: list[Row] = json.loads("[" + b",".join(texts).decode() + "]", **_NUMBERS)
    return rows


def as_text(values: list[Any], lines: Sequence[int], file: str) -> pa.Array:
    """A string's or number's own text; anything else as compact JSON with sorted keys."""
    if not set(map(type, values)) <= {str, bytes, type(None)}:
        values = list(values)
        for index, value in enumerate(values):
            if isinstance(value, bool | list | dict):
                try:
                    values[index] = _dump(value, MAX_DEPTH)
                except RecursionError:
                    raise DataError(_TOO_DEEP, place(file, lines[index])) from None
    return pa.array(values, pa.string())


def _dump(value: Any, depth: int) -> str:
    if not isinstance(value, list | dict):
        return value.decode() if isinstance(value, bytes) else json.dumps(value, ensure_ascii=False)
    if not depth:
        raise RecursionError
    if isinstance(value, list):
        return "[" + ",".join([_dump(item, depth - 1) for item in value]) + "]"
    pairs = [f"{_dump(key, 0)}:{_dump(value[key], depth - 1)}" for key in sorted(value)]
    return "{" + ",".join(pairs) + "}"
