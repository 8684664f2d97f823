"""Type names as users write them."""

from __future__ import annotations

import re
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from dataspot.errors import suggest
from dataspot.values.families import family

_SPELLINGS = {
    pa.string(): "string text varchar str utf8",
    pa.large_string(): "large_string large_utf8",
    pa.string_view(): "string_view",
    pa.binary(): "binary bytes blob",
    pa.large_binary(): "large_binary",
    pa.binary_view(): "binary_view",
    pa.bool_(): "bool boolean",
    pa.int8(): "int8 tinyint",
    pa.int16(): "int16 smallint",
    pa.int32(): "int32",
    pa.int64(): "int64 int integer bigint long",
    pa.uint8(): "uint8",
    pa.uint16(): "uint16",
    pa.uint32(): "uint32",
    pa.uint64(): "uint64 uint",
    pa.float16(): "float16 halffloat",
    pa.float32(): "float32 real",
    pa.float64(): "float64 float double",
    pa.date32(): "date date32 date32[day]",
    pa.date64(): "date64 date64[ms]",
    pa.time64("us"): "time",
    pa.timestamp("us"): "timestamp datetime",
    pa.timestamp("us", "UTC"): "timestamptz",
    pa.duration("us"): "duration interval",
    pa.null(): "null",
}
_NAMED = {name: type for type, names in _SPELLINGS.items() for name in names.split()}
_WITH_UNIT = re.compile(
    r"(timestamp|datetime(?:64)?|time(?:32|64)?|duration) *[\[(] *(s|ms|us|ns) *"
    r"(?:, *(?:tz *= *)?([^\s\])]+) *)?[\])]",
    re.IGNORECASE,
)
_DECIMAL = re.compile(
    r"(?:decimal(32|64|128|256)?|numeric) *\( *(\d{1,3}) *(?:, *(-?\d{1,3}) *)?\)"
)
_NESTED = re.compile(
    r"((large_|fixed_size_)?list(_view)?|struct|map|dictionary|extension|(dense|sparse)_union)"
    r"<.*>(\[\d+\])?|fixed_size_binary\[\d+\]"
)


def _is_text(type: pa.DataType) -> bool:
    return type in (pa.string(), pa.large_string(), pa.string_view())


def _is_binary(type: pa.DataType) -> bool:
    binaries = (pa.binary(), pa.large_binary(), pa.binary_view())
    return type in binaries or pa.types.is_fixed_size_binary(type)


def is_verbatim(type: pa.DataType) -> bool:
    """Whether it holds any text as it stands."""
    return _is_text(type) or _is_binary(type)


def _is_list(type: pa.DataType) -> bool:
    return hasattr(type, "value_field") and not pa.types.is_map(type)


# Names that state no width, unit or zone stand for any.
_FAMILIES: dict[str, Callable[[pa.DataType], bool]] = {
    name: test
    for names, test in {
        "string text varchar str utf8": _is_text,
        "binary bytes blob": _is_binary,
        "int integer": pa.types.is_integer,
        "uint": pa.types.is_unsigned_integer,
        "float": pa.types.is_floating,
        "decimal numeric": pa.types.is_decimal,
        "date": pa.types.is_date,
        "time": pa.types.is_time,
        "timestamp datetime": pa.types.is_timestamp,
        "timestamptz": lambda type: pa.types.is_timestamp(type) and type.tz is not None,
        "duration": pa.types.is_duration,
        "interval month_day_nano_interval": lambda type: family(type) == "duration",
        "uuid": lambda type: type == pa.uuid(),
        "list": _is_list,
        "struct": pa.types.is_struct,
        "map": pa.types.is_map,
    }.items()
    for name in names.split()
}


def parse_type(name: str) -> pa.DataType:
    """The type that a name such as `int64`, `decimal(9,2)` or `timestamp[ms, UTC]` stands for."""
    folded = name.strip().lower()
    if folded in _NAMED:
        return _NAMED[folded]
    if match := _WITH_UNIT.fullmatch(name.strip()):
        kind, unit, zone = match[1].lower(), match[2].lower(), match[3]
        if kind.startswith(("timestamp", "datetime")):
            return pa.timestamp(unit, zone and _known_zone(zone))
        if zone is None and kind == "duration":
            return pa.duration(unit)
        if zone is None:
            return pa.time32(unit) if unit in ("s", "ms") else pa.time64(unit)
    if match := _DECIMAL.fullmatch(folded):
        precision, scale = int(match[2]), int(match[3] or 0)
        if not 1 <= precision <= 76 or scale > precision:
            raise ValueError(
                f"{name!r} is not a possible type. A decimal has 1 to 76 digits, and no more "
                "than that after the point: decimal(12,2)."
            )
        return (pa.decimal128 if precision <= 38 else pa.decimal256)(precision, scale)
    if folded in ("decimal", "numeric"):
        raise ValueError(f"{name!r} needs a precision and a scale, such as decimal(12,2).")
    common = "string int64 int32 float64 float32 bool date time timestamp decimal(p,s) binary"
    hint = suggest(name, _NAMED, "types")
    if not hint.startswith("Did"):
        hint = suggest(name, common.split(), "types")
    raise ValueError(f"unknown type {name!r}. {hint}")


def _known_zone(zone: str) -> str:
    zone = "UTC" if zone.upper() in ("UTC", "Z") else zone
    try:
        pc.assume_timezone(pa.nulls(1, pa.timestamp("s")), zone)
    except pa.ArrowInvalid:
        raise ValueError(
            f"unknown time zone {zone!r}. Use a name such as UTC or Europe/Paris."
        ) from None
    return zone


def check_type_name(name: str) -> None:
    """Raise ValueError unless `type_matches` knows the name."""
    folded = name.strip().lower()
    if folded not in _FAMILIES and not _NESTED.fullmatch(folded):
        parse_type(name)


def type_matches(name: str, actual: pa.DataType) -> bool:
    """Whether a column's type is the named one. Dictionary encoding does not count."""
    folded = name.strip().lower()
    if name.replace(" ", "") == str(actual).replace(" ", ""):
        return True
    if pa.types.is_dictionary(actual) or pa.types.is_run_end_encoded(actual):
        return type_matches(name, actual.value_type)
    if isinstance(actual, pa.JsonType | pa.Bool8Type):
        return type_matches(name, pa.bool_() if actual == pa.bool8() else actual.storage_type)
    if folded in _FAMILIES:
        return _FAMILIES[folded](actual)
    if _NESTED.fullmatch(folded):
        return _plain_spelling(name) == _plain_spelling(str(actual))
    wanted = parse_type(name)
    if pa.types.is_decimal(wanted) and pa.types.is_decimal(actual):
        return (wanted.precision, wanted.scale) == (actual.precision, actual.scale)
    return bool(wanted == actual)


def _plain_spelling(nested: str) -> str:
    """Writers name a list's items differently, and users leave that name out."""
    nested = re.sub(r"(?<=list<)(item|element):|\blarge_", "", nested.replace(" ", ""))
    return re.sub(r"\bfloat64\b", "double", nested)
