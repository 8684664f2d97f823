"""The type of a SQLite column. Any column can hold any value, so its values decide."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import pyarrow as pa

from dataspot.errors import DataError
from dataspot.formats.databases.columns import (
    Column,
    integer_parameter,
    misfit,
    parsed,
    quoted,
    text_parameter,
)
from dataspot.formats.databases.sqlite_file import NotUtf8
from dataspot.formats.databases.table import Connection, Table
from dataspot.values.inferred import text_field

_EXACT_IN_FLOAT = 2**53
# Numbers sort before text, and text before blobs, so the two ends show most mixtures.
_EXTREMES = "min(v), max(v), max(v) FILTER (WHERE typeof(v) = 'real')"
_WITH_TIME_OF_DAY = "max(v) FILTER (WHERE length(v) > 10)"
_HOLDS = {pa.int64(): int, pa.float64(): float, pa.string(): str, pa.binary(): bytes}
# Only values that SQLite would write differently can fail to parse. '+0 days' changes 02-30.
_ODD_BOOLEAN = "v NOT IN (0, 1)"
_ODD_MOMENT = "v IS NOT date(v, '+0 days') AND v IS NOT datetime(v, '+0 days')"
_ODD_VALUES_PER_FETCH = 50_000


def describe(
    table: Table,
    name: str,
    declared: str,
    type_: pa.DataType | None,
    survey: Connection | None,
    all_rows: bool = False,
) -> Column:
    """The first type that suits the declaration and holds the surveyed values."""
    sql = f"t.{quoted(name)}"
    if type_ is not None:
        return Column(pa.field(name, type_), sql, partial(_from_text, pa.field(name, type_)))
    wanted = f"{_EXTREMES}, {_WITH_TIME_OF_DAY}" if _is_moment(declared) else _EXTREMES
    surveyed, seen = table.surveyed(f"{sql} COLLATE BINARY", all_rows), []
    if survey:
        try:
            (extremes,) = survey.rows(f"SELECT {wanted} FROM {surveyed}")
            seen = [value for value in extremes if value is not None]
        except NotUtf8:  # Only the rules that read this column should fail on it.
            seen = ["\N{REPLACEMENT CHARACTER}"]
    for candidate in _candidates(declared, any(isinstance(value, float) for value in seen)):
        field = pa.field(name, candidate)
        convert = partial(_as_stored if candidate in _HOLDS else _from_text, field)
        if not _holds(convert, seen):
            continue
        if survey and seen and candidate not in _HOLDS:
            odd = _ODD_BOOLEAN if candidate == pa.bool_() else _ODD_MOMENT
            fetch = survey.cursor(f"SELECT v FROM {surveyed} WHERE {odd}")
            if (stray := _first_stray(convert, fetch)) is not None:
                seen.insert(0, stray)
                continue
        parameter = {pa.int64(): integer_parameter, pa.string(): text_parameter}.get(candidate)
        return Column(_with_reason(field, declared, seen, table.name), sql, convert, parameter)
    if any(isinstance(value, bytes) for value in seen):
        return Column(pa.field(name, pa.binary()), sql, _as_bytes)
    field = _with_reason(pa.field(name, pa.string()), declared, seen, table.name)
    return Column(field, sql, partial(_from_text, field))


def _holds(convert: Callable[[Any], pa.Array], values: Sequence[Any]) -> bool:
    with suppress(DataError):
        convert(values)
        return True
    return False


def _first_stray(convert: Callable[[Any], pa.Array], fetch: Callable[[int], Sequence[Any]]) -> Any:
    while values := fetch(_ODD_VALUES_PER_FETCH)[0]:
        if not _holds(convert, values):
            while len(values) > 1:
                first, second = values[: len(values) // 2], values[len(values) // 2 :]
                values = second if _holds(convert, first) else first
            return values[0]
    return None


def _candidates(declared: str, has_floats: bool) -> Iterator[pa.DataType]:
    """Follows the words by which SQLite gives a column its affinity."""
    if "BOOL" in declared:
        yield pa.bool_()
    if declared == "DATE":
        yield pa.date32()
    if _is_moment(declared):
        yield from (pa.timestamp("us"), pa.timestamp("us", "UTC"))
    if "INT" not in declared and _is_text(declared):
        yield pa.string()
    if "BLOB" in declared:
        yield pa.binary()
    if not declared:
        yield pa.null()
    # A column of prices stores 2.00 as an integer, so integers there do not rule out fractions.
    if has_floats or ("INT" not in declared and _has_fractions(declared)):
        yield pa.float64()
    yield from (pa.int64(), pa.string(), pa.binary())


def _is_moment(declared: str) -> bool:
    return "DATE" in declared or "TIMESTAMP" in declared


def _is_text(declared: str) -> bool:
    return any(word in declared for word in ("CHAR", "CLOB", "TEXT"))


def _has_fractions(declared: str) -> bool:
    return any(word in declared for word in ("REAL", "FLOA", "DOUB", "DEC", "NUM", "MONEY"))


def _with_reason(field: pa.Field, declared: str, seen: Sequence[Any], table: str) -> pa.Field:
    """Notes the value that made a column text, so that no rule compares its numbers as text."""
    has_numbers = any(isinstance(value, int | float) for value in seen)
    if field.type != pa.string() or not (has_numbers or _is_moment(declared)):
        return field
    texts = [value for value in seen if isinstance(value, str)]
    hint = "SQLite lets any column hold any value. Fix it, or declare the column under `types`."
    return text_field(field.name, value=(texts or seen)[0], file=table, hint=hint, misread=True)


def _as_stored(field: pa.Field, values: Sequence[Any]) -> pa.Array:
    """Arrow alone would cut 1.5 to 1, and take bytes for text."""
    wanted = _HOLDS[field.type]
    if not set(map(type, values)) <= {wanted, type(None)}:
        for value in values:
            fits = wanted is float and isinstance(value, int) and abs(value) <= _EXACT_IN_FLOAT
            if not (fits or value is None or isinstance(value, wanted)):
                raise misfit(field, value)
    return pa.array(values, field.type)


def _from_text(field: pa.Field, values: Sequence[Any]) -> pa.Array:
    if field.type == pa.binary():
        return _as_bytes(values)
    kinds = set(map(type, values))
    if bytes in kinds:
        raise misfit(field, next(value for value in values if isinstance(value, bytes)))
    texts = values if kinds <= {str, type(None)} else list(map(_spelled, values))
    return parsed(field, pa.array(texts, pa.string()))


def _as_bytes(values: Sequence[Any]) -> pa.Array:
    return pa.array(list(map(_spelled, values)), pa.binary())


def _spelled(value: Any) -> Any:
    """To SQLite, 1.0 and 1 are one value."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value) if isinstance(value, int | float) else value
