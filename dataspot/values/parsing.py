"""Text read as a type."""

from __future__ import annotations

import re
from collections.abc import Callable
from decimal import Context, Decimal, DecimalException, Inexact, InvalidOperation
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from dataspot.values.type_names import is_verbatim

NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
NOT_FINITE = r"[+-]?(?i:inf|infinity|nan)"
_BY_FOUR = r"(?:0[48]|[2468][048]|[13579][26])"
DATE = (
    r"(?:\d{4}-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)"
    rf"|(?:0[13578]|1[02])-31)|(?:\d\d{_BY_FOUR}|{_BY_FOUR}00)-02-29)"
)
_HOUR = r"(?:[01]\d|2[0-3])"
_ZONE = rf"[Zz]|UTC|[+-]{_HOUR}(?::?[0-5]\d)?"
_TIMESTAMP = (
    rf"^(?P<day>{DATE})(?:[Tt ](?P<hour>{_HOUR}|\d)(?::(?P<minute>[0-5]\d)"
    rf"(?::(?P<second>[0-5]\d)(?:[.,](?P<fraction>\d+))?)?)? ?(?P<zone>{_ZONE})?)?$"
)
_DIGITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}
_YEAR_ONE = -62_135_596_800
_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}
_NANOSECONDS = {"ns": 1, "us": 10**3, "ms": 10**6} | {k: v * 10**9 for k, v in _SECONDS.items()}
_EXACT = Context(prec=100, traps=[Inexact, InvalidOperation])


def parse_text(text: pa.Array, type: pa.DataType) -> pa.Array:
    """Each text as a value of the type, or null where it is not one. Nothing is rounded to fit.

    Padding is ignored unless the type is text. Dates and times are ISO 8601. Text with an offset
    is no naive timestamp; text without one is read in a zoned type's zone, where a time that the
    clocks repeat is the earlier one and a time that they skip is null.
    """
    if isinstance(text, pa.ChunkedArray):
        return pa.chunked_array([parse_text(chunk, type) for chunk in text.chunks], type)
    if pa.types.is_dictionary(type):
        return parse_text(text, type.value_type).dictionary_encode().cast(type)
    if text.type not in (pa.string(), pa.large_string()):
        text = text.cast(pa.large_string())
    if pa.types.is_fixed_size_binary(type):
        return only_where(pc.equal(pc.binary_length(text), type.byte_width), text).cast(type)
    if is_verbatim(type):
        return text.cast(type)
    if text.null_count < len(text):
        for applies, parse in _PARSERS:
            if applies(type):
                return parse(pc.ascii_trim_whitespace(text), type)
    return pa.nulls(len(text), type)


def joined_bytes(text: pa.Array) -> bytes:
    """The characters of a whole string array: far quicker to search than each value."""
    if not len(text):
        return b""
    _, offsets, data = text.buffers()
    code, width = ("q", 8) if text.type == pa.large_string() else ("i", 4)
    window = memoryview(offsets)[text.offset * width : (text.offset + len(text) + 1) * width]
    ends = window.cast(code)  # type: ignore[call-overload]
    return b"" if data is None else bytes(data[ends[0] : ends[-1]].to_pybytes())


def only_where(mask: pa.Array, values: pa.Array) -> pa.Array:
    return pc.if_else(mask, values, pa.nulls(1, values.type)[0])


def _matching(text: pa.Array, pattern: str) -> pa.Array:
    return only_where(pc.match_substring_regex(text, f"^(?:{pattern})$"), text)


def _cast_all(text: pa.Array, type: pa.DataType) -> pa.Array | None:
    """Arrow's own quick cast, which takes all values or none."""
    try:
        text.slice(0, 32).cast(type)  # Failing values are slow, so find out on a few.
        return text.cast(type)
    except pa.ArrowInvalid:
        return None


def _integers(text: pa.Array, type: pa.DataType) -> pa.Array:
    characters = joined_bytes(text)
    hexadecimal = b"x" in characters or b"X" in characters
    if not hexadecimal and (values := _cast_all(text, type)) is not None:
        return values
    wide = pa.decimal128(38, 0)
    values = _matching(text, r"[+-]?0*\d{1,20}").cast(wide)
    low = -(2 ** (type.bit_width - 1)) if pa.types.is_signed_integer(type) else 0
    low, high = (pa.scalar(Decimal(end), wide) for end in (low, low + 2**type.bit_width - 1))
    return only_where(
        pc.and_(pc.greater_equal(values, low), pc.less_equal(values, high)), values
    ).cast(type)


def _floats(text: pa.Array, type: pa.DataType) -> pa.Array:
    if type == pa.float16():
        wide = _floats(text, pa.float64())
        return only_where(
            pc.or_(pc.less(pc.abs(wide), 65520), pc.invert(pc.is_finite(wide))), wide
        ).cast(type)
    values = _cast_all(text, type)
    if values is not None and pc.all(pc.is_finite(values)).as_py():
        return values
    values = pc.ascii_ltrim(_matching(text, f"{NUMBER}|{NOT_FINITE}"), "+").cast(type)
    spelled_out = pc.match_substring_regex(text, f"^{NOT_FINITE}$")
    return only_where(pc.or_(pc.is_finite(values), spelled_out), values)


def _decimals(text: pa.Array, type: pa.DataType) -> pa.Array:
    whole, scale = type.precision - type.scale, type.scale
    values = pa.nulls(len(text), type)
    if whole >= 0 and scale >= 0:
        plain = _matching(text, rf"[+-]?\d{{0,{whole}}}(?:\.\d{{0,{scale}}})?")
        values = only_where(pc.match_substring_regex(plain, r"\d"), plain).cast(type)
    if values.null_count == text.null_count:
        return values

    def exactly(number: str) -> Decimal | None:
        try:
            value = _EXACT.quantize(_EXACT.create_decimal(number), Decimal(1).scaleb(-scale))
        except DecimalException:
            return None
        return value if len(value.as_tuple().digits) <= type.precision else None

    others = _matching(only_where(pc.is_null(values), text), NUMBER)
    return pc.coalesce(values, map_distinct(others, exactly, type))


def map_distinct(text: pa.Array, function: Callable[[str], object], type: pa.DataType) -> pa.Array:
    """Apply a Python function once to each distinct text."""
    encoded = text.dictionary_encode()
    results = pa.array([function(value) for value in encoded.dictionary.to_pylist()], type)
    return results.take(encoded.indices)


def _booleans(text: pa.Array, type: pa.DataType) -> pa.Array:
    words = pa.array(["true", "t", "yes", "y", "1", "false", "f", "no", "n", "0"], text.type)
    return pc.less(pc.index_in(pc.ascii_lower(text), words), 5)


def _dates(text: pa.Array, type: pa.DataType) -> pa.Array:
    values = _cast_all(text, pa.date32())
    if values is None:
        values = _matching(text, DATE).cast(pa.date32())
    # The year 0 is a placeholder, and Python cannot show it.
    return only_where(pc.greater_equal(values.view(pa.int32()), _YEAR_ONE // 86_400), values).cast(
        type
    )


class Moments(NamedTuple):
    """ISO 8601 text in its parts, which are null where the text is anything else."""

    seconds: pa.Array
    """The date and clock time as written, from the epoch."""
    fraction: pa.Array
    """The digits after the seconds."""
    offset: pa.Array
    """Seconds ahead of UTC. Also null where the text has no offset."""

    def fraction_in(self, unit: str) -> pa.Array:
        """In whole units, rounded down."""
        digits = pc.utf8_slice_codeunits(self.fraction, 0, _DIGITS[unit])
        return _count(digits, max(1, _DIGITS[unit]))


def split_moments(text: pa.Array) -> Moments:
    """The grammar of timestamps, for files, rules and SQL alike."""
    found = pc.extract_regex(text, _TIMESTAMP)
    day, *clock, fraction, zone = (part.cast(pa.string()) for part in found.flatten())
    seconds = _dates(day, pa.date32()).cast(pa.timestamp("s")).view(pa.int64())
    for part, size in zip(clock, (3600, 60, 1), strict=True):
        seconds = pc.add(seconds, pc.multiply(_count(part, 1), size))
    return Moments(seconds, fraction, map_distinct(zone, _offset_seconds, pa.int64()))


def parse_moments(text: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The clock time as written, and the instant of the texts that have an offset.

    Unlike `parse_text`, this cuts off what is finer than a microsecond.
    """
    naive, zoned = pa.timestamp("us"), pa.timestamp("us", "UTC")
    if (clock := _cast_timestamps(text, naive)) is not None:
        return clock, pa.nulls(len(text), zoned)
    parts = split_moments(pc.ascii_trim_whitespace(text))
    clock = pc.add(pc.multiply(parts.seconds, 10**6), parts.fraction_in("us"))
    return clock.view(naive), pc.subtract(clock, pc.multiply(parts.offset, 10**6)).view(zoned)


def _cast_timestamps(text: pa.Array, type: pa.DataType) -> pa.Array | None:
    # Arrow would let nanoseconds overflow, and would accept the year 0.
    values = _cast_all(text, type) if type.unit != "ns" else None
    if values is None or values.null_count == len(values):
        return values
    earliest = (_YEAR_ONE + 86_400) * 10 ** _DIGITS[type.unit]
    return values if pc.min(values).value >= earliest else None


def _timestamps(text: pa.Array, type: pa.DataType) -> pa.Array:
    if (values := _cast_timestamps(text, type)) is not None:
        return values
    parts = split_moments(text)
    seconds = only_where(parts.offset.is_null(), parts.seconds)
    if type.tz is not None:
        local = seconds.view(pa.timestamp("s"))
        zoned = pc.assume_timezone(local, type.tz, ambiguous="earliest", nonexistent="earliest")
        zoned = only_where(pc.equal(pc.local_timestamp(zoned), local), zoned).view(pa.int64())
        seconds = pc.coalesce(pc.subtract(parts.seconds, parts.offset), zoned)
    per_second = 10 ** _DIGITS[type.unit]
    in_range = pc.less(pc.abs(seconds), (2**63 - 1) // per_second)
    exact = pc.less_equal(pc.binary_length(pc.ascii_rtrim(parts.fraction, "0")), _DIGITS[type.unit])
    seconds = only_where(pc.and_(in_range, exact), seconds)
    return pc.add(pc.multiply(seconds, per_second), parts.fraction_in(type.unit)).view(type)


def _count(digits: pa.Array, width: int) -> pa.Array:
    return pc.ascii_rpad(digits, width, "0").cast(pa.int64())


def _offset_seconds(zone: str) -> int | None:
    if not zone.startswith(("+", "-")):
        return 0 if zone else None
    size = int(zone[1:3]) * 3600 + int(zone[3:].lstrip(":") or 0) * 60
    return -size if zone[0] == "-" else size


def _times(text: pa.Array, type: pa.DataType) -> pa.Array:
    stamps = pc.binary_replace_slice(_matching(text, r"\d+:.*"), 0, 0, "1970-01-01 ")
    return parse_text(stamps, pa.timestamp(type.unit)).cast(type)


def _durations(text: pa.Array, type: pa.DataType) -> pa.Array:
    """A count of the type's unit, a number with a unit (`1.5h`), or `hh:mm:ss`."""

    def ticks(value: str) -> int | None:
        sign = -1 if value.startswith("-") else 1
        size = value.lstrip("+-")
        if ":" in size:
            terms = list(zip(size.split(":"), ("h", "m", "s"), strict=True))
        else:
            terms = re.findall(r"([\d.]+) ?([a-z]*)", size)
        total = sum(
            _EXACT.multiply(Decimal(number), _NANOSECONDS[unit or type.unit])
            for number, unit in terms
        )
        count, rest = _EXACT.divmod(total, _NANOSECONDS[type.unit])
        return sign * int(count) if not rest and count < 2**63 else None

    fraction, units = r"(?:\.\d{1,9})?", "|".join(_NANOSECONDS)
    pattern = rf"[+-]?\d{{1,19}}(?:{fraction}(?: ?(?:{units}))?|:[0-5]\d:[0-5]\d{fraction})"
    return map_distinct(_matching(text, pattern), ticks, pa.int64()).view(type)


_PARSERS = (
    (pa.types.is_integer, _integers),
    (pa.types.is_floating, _floats),
    (pa.types.is_decimal, _decimals),
    (pa.types.is_boolean, _booleans),
    (pa.types.is_date, _dates),
    (pa.types.is_timestamp, _timestamps),
    (pa.types.is_time, _times),
    (pa.types.is_duration, _durations),
)
