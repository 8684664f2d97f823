"""Values typed in a config, read as a column's type."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dataspot.errors import ConfigError, DataError, ValueInDataError
from dataspot.values.families import family, zone_of
from dataspot.values.inferred import why_text
from dataspot.values.parsing import only_where, parse_text
from dataspot.values.plain import plain

_MOST_DIGITS = 76
_EXAMPLES = {
    "number": "Write numbers like 1000.5.",
    "instant": "Write it like 2026-03-01 or 2026-03-01 12:00:00.",
    "time": "Write times like 12:00:00.",
    "duration": "Write durations like 90s or 1.5h.",
    "bool": "Write true or false.",
}


def read_as(texts: Sequence[str | None], field: pa.Field, timezone: str | None) -> pa.Array:
    """Null where the column cannot hold a text's value. 5.0 is an integer, and midnight a date."""
    type_ = field.type
    if family(type_) == "nested":
        raise DataError(
            f"column {field.name!r} is {type_}, which cannot be compared with a value",
            hint="Use a column of numbers, text, dates or times.",
        )
    if family(type_) == "number":
        texts = [text and _plainly(text) for text in texts]
    array = pa.array(texts, pa.string())
    if pa.types.is_date(type_):
        moments = parse_text(array, pa.timestamp("s"))
        days = moments.cast(type_, safe=False)
        return only_where(pc.equal(pc.floor_temporal(moments, unit="day"), moments), days)
    if not (timezone and pa.types.is_timestamp(type_)):
        return parse_text(array, type_)
    instants = parse_text(array, pa.timestamp(type_.unit, timezone))
    if zone_of(type_):
        return instants.cast(type_)
    return pc.coalesce(parse_text(array, type_), pc.local_timestamp(instants))


def comparable(key: str, text: str, field: pa.Field, timezone: str | None) -> Any:
    """A plain value that compares with the column's, even if the column is too coarse for it."""
    type_, kind = field.type, family(field.type)
    if kind == "number":
        value = number(text)
    else:
        finer = [pa.timestamp(unit, zone_of(type_)) for unit in ("us", "ns") if kind == "instant"]
        finer += {"time": [pa.time64("ns")], "duration": [pa.duration("ns")]}.get(kind, [])
        readings = (plain(read_as([text], field.with_type(t), timezone)) for t in [type_, *finer])
        value = next((value for (value,) in readings if value is not None), None)
    if value is None:
        hint = _EXAMPLES.get(kind, "Correct it.")
        if (
            kind == "instant"
            and parse_text(pa.array([text]), pa.timestamp("us", "UTC"))[0].is_valid
        ):
            hint = "The column has no zone: leave out the offset, or set the dataset's `timezone`."
        cause = f"`{key}`: {text!r} is no value of column {field.name!r}, which is {type_}"
        raise ConfigError(cause, hint=hint)
    return value


def number(text: str) -> Decimal | None:
    """None for anything else, NaN included."""
    try:
        value = Decimal(_without_yaml_dot(text))
    except InvalidOperation:
        return None
    return None if value.is_nan() else value


def refuse_inferred_text(field: pa.Field, needs: str) -> None:
    """Comparing numbers as text would pass wrongly, so say which value made them text."""
    if found := why_text(field):
        place = found["file"] + (f", line {found['line']}" if found.get("line") else "")
        cause = f"`{needs}` needs numbers or times, but column {field.name!r} is text"
        hint = found.get("hint") or "Fix the value, or declare the column under `types`."
        raise ValueInDataError(f"{cause} because of {found['value']!r}", place, hint, cause)


def _plainly(text: str) -> str:
    value = number(text)
    if value is None or not value.is_finite() or value.adjusted() > _MOST_DIGITS:
        return _without_yaml_dot(text)
    return str(int(value)) if value == value.to_integral_value() else str(value)


def _without_yaml_dot(text: str) -> str:
    return text.strip().lower().replace(".inf", "inf").replace(".nan", "nan")
