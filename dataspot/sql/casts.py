"""CAST and TRY_CAST, and the reading of a string literal as the type that it meets."""

from __future__ import annotations

from decimal import Decimal
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from dataspot.sql import calendar, numbers, reading, times
from dataspot.sql.values import (
    EXACT,
    INTERVAL,
    TEXT,
    BadRow,
    Datum,
    Unfit,
    any_true,
    constant,
    decimal_type,
    is_constant,
    keep,
    kind,
    null,
    on_arrays,
    rowwise,
    spread,
)
from dataspot.values.parsing import parse_moments, parse_text, split_moments
from dataspot.values.times import iso_dates

_WIDTHS = {"TINYINT": 8, "SMALLINT": 16, "INTEGER": 32, "BIGINT": 64, "HUGEINT": 128}
_RANGES = {name: (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for name, bits in _WIDTHS.items()}
_RANGES |= {f"U{name}": (0, 2**bits - 1) for name, bits in _WIDTHS.items() if bits <= 64}
_TYPES = {
    "BOOLEAN": pa.bool_(),
    "FLOAT": pa.float32(),
    "DOUBLE": pa.float64(),
    "VARCHAR": TEXT,
    "DATE": pa.date32(),
    "TIME": pa.time64("ns"),
    "TIMESTAMP": pa.timestamp("us"),
    "TIMESTAMPTZ": pa.timestamp("us", "UTC"),
    "INTERVAL": INTERVAL,
    **dict.fromkeys(_RANGES, pa.int64()),
    "UBIGINT": decimal_type(20, 0),
    "HUGEINT": decimal_type(39, 0),
}
TYPE_NAMES = (*_TYPES, "DECIMAL")


def cast(x: Datum, name: str, size: tuple[int, ...], lenient: bool, zone: str | None) -> Datum:
    type_ = decimal_type(*size) if name == "DECIMAL" else _TYPES[name]
    if kind(x) == "null":
        return null(type_) if is_constant(x) else pa.nulls(len(x), type_)
    result = _convert(x, name, type_, zone)
    label = f"{name}({size[0]},{size[1]})" if size else name
    if result is None:
        raise Unfit(f"cannot cast {{}} to {label}", x)
    if not lenient:
        check_read(x, result, label, "TRY_CAST gives null for such values.")
    return result


def check_read(x: Datum, result: Datum, label: str, hint: str | None = None) -> None:
    """Raise if a conversion lost any value."""
    lost = pc.and_(pc.is_valid(x), pc.is_null(result))
    if not any_true(lost):
        return
    value = to_text(x if is_constant(x) else x.filter(lost)[0]).as_py()
    cause = f"cannot read {value[:80]!r} as {label}"
    if is_constant(x):
        dated = label.startswith(("DATE", "TIMESTAMP"))
        raise Unfit(cause, hint="Write it as 2026-03-01 or 2026-03-01 12:30:00." if dated else None)
    raise BadRow(cause, f"cannot read a value as {label}", hint)


def read_literal(text: pa.Scalar, like: Datum) -> pa.Scalar:
    """A string constant as the kind of value that `like` is, with nothing rounded away."""
    word, target = text.as_py(), kind(like)
    if word is None:
        return null(like.type)
    if target == "number":
        if (number := numbers.read_number(word)) is None:
            raise Unfit(f"cannot read the text {word[:80]!r} as a number, to go with {like.type}")
        return constant(number)
    if target in ("date", "timestamp"):
        return _moment_literal(text, target)
    if target == "binary":
        return text.cast(like.type)
    name = {"bool": "BOOLEAN", "time": "TIME", "interval": "INTERVAL"}.get(target)
    return cast(text, name, (), False, None) if name else text


def _moment_literal(text: pa.Scalar, target: str) -> pa.Scalar:
    parts = split_moments(iso_dates(pa.array([text.as_py().strip()])))
    check_read(text, parts.seconds[0], target.upper())
    nanos = parts.seconds[0].as_py() * 10**9 + parts.fraction_in("ns")[0].as_py()
    offset = parts.offset[0].as_py()
    if offset is None and target == "date" and nanos % times.NANOS["D"] == 0:
        return pa.scalar(nanos // times.NANOS["D"], pa.date32())
    unit = "ns" if nanos % 1000 and abs(nanos) < 9 * 10**18 else "us"
    count = (nanos - (offset or 0) * 10**9) // times.NANOS[unit]
    return pa.scalar(count, pa.timestamp(unit, None if offset is None else "UTC"))


def to_text(x: Datum) -> Datum:
    if pa.types.is_decimal(x.type) and x.type.scale > 6:  # Arrow would write 1E-7.
        return rowwise(lambda value: f"{value:f}", TEXT, x)
    if numbers.is_float(x):
        shortest = x.cast(TEXT).cast(pa.float64()) if x.type == pa.float32() else x
        return rowwise(repr, TEXT, shortest)
    if kind(x) in ("timestamp", "time"):
        text = times.wall_clock(x).cast(TEXT)
        text = pc.replace_substring_regex(text, r"\.0+$|(\.\d*[1-9])0+$", r"\1")
        if not times.zone_of(x):
            return text
        offset = pc.replace_substring_regex(pc.strftime(x, "%z"), r"(\d\d)(\d\d)", r"\1:\2")
        offset = pc.replace_substring(offset, ":00", "").cast(TEXT)
        return pc.binary_join_element_wise(text, offset, constant(""))
    if kind(x) in ("interval", "list", "other"):
        raise Unfit("cannot write {} as text", x)
    return x.cast(TEXT)


def _convert(x: Datum, name: str, type_: pa.DataType, zone: str | None) -> Datum | None:
    """Null for each value that does not fit, or None if no value of this type does."""
    source, target = kind(x), kind(null(type_))
    if source == "bool" and target == "number":
        x, source = x.cast(pa.int64()), "number"
    match source, target:
        case _, "text":
            return to_text(x)
        case "text" | "number", "number":
            return _to_number(x, name, type_)
        case "text", "bool" | "time":
            return on_arrays(partial(parse_text, type=type_), x)
        case "number", "bool":
            return pc.not_equal(numbers.to_double(x), 0.0)
        case "text", "interval" if is_constant(x):
            return times.read_interval(x.as_py()) if x.is_valid else null(type_)
        case "text", "date" | "timestamp":
            return _text_to_moment(x, name, zone)
        case "date" | "timestamp", "date":
            return calendar.to_date(x)
        case "date" | "timestamp", "timestamp" if name == "TIMESTAMP":
            return times.ticks(times.wall_clock(x), "us").cast(type_)
        case "date" | "timestamp", "timestamp":
            return x if times.zone_of(x) else times.in_zone(x, zone or "UTC")
        case "timestamp", "time":
            return times.wall_clock(x).cast(type_)
    return x if source == target else None


def _text_to_moment(text: Datum, name: str, zone: str | None) -> Datum:
    # Like DuckDB, a cast takes 2026/03/01 but no names of months.
    clock, instant = parse_moments(iso_dates(spread(text, 1), by_hand=False))
    if is_constant(text):
        clock, instant = clock[0], instant[0]
    if name == "DATE":
        return calendar.to_date(clock)
    instant = times.in_zone(instant, zone or "UTC")
    if name == "TIMESTAMPTZ":
        return pc.coalesce(instant, times.in_zone(clock, zone or "UTC"))
    # A literal with an offset names an instant, whatever it is called.
    if is_constant(text) and instant.is_valid:
        return instant
    return pc.coalesce(times.wall_clock(instant), clock)


def _to_number(x: Datum, name: str, type_: pa.DataType) -> Datum:
    if pa.types.is_floating(type_):
        wide = reading.read(x, pa.float64()) if kind(x) == "text" else numbers.to_double(x)
        result = wide.cast(type_)
        return keep(result, pc.equal(pc.is_finite(result), pc.is_finite(wide)))
    exact = type_ if pa.types.is_decimal(type_) else decimal_type(19, 0)
    if kind(x) == "text":
        x = reading.read(x, exact)
    elif numbers.is_float(x):
        x = _float_to_decimal(numbers.to_double(x), exact, name in _RANGES)
    largest = Decimal(10**exact.precision - 1).scaleb(-exact.scale, EXACT)
    low, high = _RANGES.get(name, (largest.copy_negate(), largest))
    x = numbers.rounded(x, exact.scale)
    fits = pc.and_(
        pc.greater_equal(*numbers.comparable(x, constant(low))),
        pc.less_equal(*numbers.comparable(x, constant(high))),
    )
    x = keep(x, fits)
    if pa.types.is_decimal(type_):  # Through the wider storage, as Arrow rescales in the source's.
        x = numbers.to_decimal(x)
        x = x.cast(pa.decimal256(x.type.precision, x.type.scale))
    return x.cast(type_)


def _float_to_decimal(x: Datum, type_: pa.DataType, half_even: bool) -> Datum:
    mode = "half_to_even" if half_even else numbers.HALF_AWAY
    whole = pc.round(pc.multiply(x, 10.0**type_.scale), round_mode=mode)
    whole = keep(whole, pc.less(pc.abs(whole), 10.0**type_.precision))
    digits = spread(whole, 1).cast(pa.decimal256(type_.precision + 1, 0))
    result = digits.view(pa.decimal256(type_.precision + 1, type_.scale))
    result = result.cast(decimal_type(type_.precision + 1, type_.scale))
    return result[0] if is_constant(x) else result
