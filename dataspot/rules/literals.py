"""Values typed in a config, read as a column's type."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dataspot.errors import ConfigError, DataError, ValueInDataError, suggest
from dataspot.values import intervals, uuids
from dataspot.values.categories import categories_of
from dataspot.values.families import family, zone_of
from dataspot.values.inferred import why_text
from dataspot.values.meanings import is_uuid, require_comparable, type_in_words
from dataspot.values.parsing import only_where, parse_text
from dataspot.values.plain import plain
from dataspot.values.shown import shown
from dataspot.values.times import iso_dates, tick

_MOST_DIGITS = 76
_EXAMPLES = {
    "number": "Write numbers like 1000.5.",
    "instant": "Write it like 2026-03-01 or 2026-03-01 12:00:00.",
    "time": "Write times like 12:00:00.",
    "duration": "Write durations like 90s, 1.5h or 2 days.",
    "uuid": uuids.EXAMPLE,
    "bool": "Write true or false.",
}


def read_as(texts: Sequence[str | None], field: pa.Field, timezone: str | None) -> pa.Array:
    """Null where the column cannot hold a text's value. 5.0 is an integer, and midnight a date."""
    type_ = field.type
    require_comparable(field)
    if family(type_) == "nested":
        raise DataError(
            f"column {field.name!r} is {type_}, which cannot be compared with a value",
            hint="Use a column of numbers, text, dates or times.",
        )
    if family(type_) == "number":
        texts = [text and _plainly(text) for text in texts]
    if family(type_) == "duration":
        return _lengths(texts, type_)
    array = pa.array(texts, pa.string())
    if is_uuid(field):
        return only_where(
            pc.match_substring_regex(array, uuids.PATTERN), uuids.uuid_text(array)
        ).cast(type_)
    if family(type_) == "instant":
        array = iso_dates(array)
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


def _lengths(texts: Sequence[str | None], type_: pa.DataType) -> pa.Array:
    """Durations and intervals also take words, as in `1 month 2 days`."""
    lengths = [intervals.parse_length(text or "") for text in texts]
    if type_ == intervals.INTERVAL:
        lengths = [
            0 if text == "0" else length for text, length in zip(texts, lengths, strict=True)
        ]
        return pa.array(list(map(intervals.of_length, lengths)), type_)
    step = tick(type_)
    in_words = [
        None if length is None or length % step or abs(length // step) >= 2**63 else length // step
        for length in lengths
    ]
    return pc.coalesce(parse_text(pa.array(texts, pa.string()), type_), pa.array(in_words, type_))


def rank_of(key: str, text: str, field: pa.Field, timezone: str | None) -> int:
    """The place of a value among the column's ordered categories."""
    categories = categories_of(field)
    rank = pc.index_in(read_as([text], field, timezone), categories)[0].as_py()
    if rank is None:
        cause = f"`{key}`: {text!r} is not among the ordered categories of column {field.name!r}"
        hint = suggest(text, map(str, shown(categories)), "categories")
        raise ValueInDataError(cause, hint=hint, redacted=cause)
    return int(rank)


def comparable(key: str, text: str, field: pa.Field, timezone: str | None) -> Any:
    """A plain value that compares with the column's, even if the column is too coarse for it."""
    type_, kind = field.type, family(field.type)
    require_comparable(field)
    if kind == "number":
        value = number(text)
    else:
        finer = [pa.timestamp(unit, zone_of(type_)) for unit in ("us", "ns") if kind == "instant"]
        finer += {"time": [pa.time64("ns")], "duration": [pa.duration("ns")]}.get(kind, [])
        readings = (plain(read_as([text], field.with_type(t), timezone)) for t in [type_, *finer])
        value = next((value for (value,) in readings if value is not None), None)
    if value is None:
        hint = _EXAMPLES.get("uuid" if is_uuid(field) else kind, "Correct it.")
        if (
            kind == "instant"
            and parse_text(pa.array([text]), pa.timestamp("us", "UTC"))[0].is_valid
        ):
            hint = "The column has no zone: leave out the offset, or set the dataset's `timezone`."
        what = type_in_words(field)
        cause = f"`{key}`: {text!r} is no value of column {field.name!r}, which is {what}"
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
