"""The rules that a glimpse of the data suggests. None of them is known to hold yet."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dataspot.config import yaml_text
from dataspot.config.glimpse import Column, Glimpse
from dataspot.records import record
from dataspot.values.families import family, is_text
from dataspot.values.inferred import why_text
from dataspot.values.plain import plain
from dataspot.values.shown import shown
from dataspot.values.type_names import check_type_name, type_matches

_MAX_CATEGORIES = 20
_MAX_CATEGORY_CHARACTERS = 60
_ROWS_FOR_EACH_CATEGORY = 5
_ROWS_BEYOND_CHANCE = 20
KEY_NAME = re.compile(r"(?i:(^|[\W_])(id|key|code|uuid|no|number))$|[a-z](Id|ID|Key)$|key$")
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")
_FAMILIES = (
    "string uuid binary int float decimal date time timestamp duration interval list struct map"
)


@record
class Draft:
    rule: dict[str, Any]
    about: str = ""
    advice_only: bool = False
    """It is the user's decision, so it stays a comment even if it holds today."""


def drafts(seen: Glimpse) -> list[Draft]:
    found = [Draft({"row_count": {"min": 1}})]
    named = {name: _type_name(types) for name, types in seen.types.items() if _fits_a_key(name)}
    if seen.dataset.table is not None:  # A numeric column's digits may follow today's values.
        named = {
            name: type_ and re.sub(r"^decimal.*", "decimal", type_) for name, type_ in named.items()
        }
    if schema := {name: type_ for name, type_ in named.items() if type_}:
        found.append(Draft({"schema": schema}))
    columns = [column for column in seen.columns if len(column.values) and column.field.name]
    # One rule for each column, so that a null in one costs no other its rule.
    for suggest in (_not_null, _unique, _sorted, _range, _categories, _partitions, _freshness):
        found += [draft for column in columns for draft in suggest(column)]
    found += _volume([column for column in columns if column.is_partition])
    return [draft for draft in found if "sorted" not in draft.rule or not seen.dataset.table]


def remarks(seen: Glimpse) -> Iterator[str]:
    """What the user may want to settle with the dataset's own keys."""
    if seen.patchy:
        names = yaml_text.flow(seen.patchy[:10])
        yield f"Some files lack {names}. Rules on those need `missing_columns: as_null`."
    yield from seen.unreadable[:10]
    for column in seen.columns:
        because = why_text(column.field)
        if because.get("hint"):
            name, value = yaml_text.key(column.field.name), because["value"]
            yield f"{name} is text because of {value!r}. {because['hint']}"


def _fits_a_key(name: str) -> bool:
    return len(yaml_text.key(name)) < yaml_text.MAX_KEY_CHARACTERS


def _type_name(types: Sequence[pa.DataType]) -> str | None:
    """The most exact name that covers all these types."""
    known = [type_ for type_ in types if not pa.types.is_null(type_)]
    if not known:
        return "string"  # Files without values fit any type.
    first = known[0].value_type if pa.types.is_dictionary(known[0]) else known[0]
    exact = f"float{first.bit_width}" if pa.types.is_floating(first) else str(first)
    loose = family(first) in ("bytes", "nested") or pa.types.is_date(first)
    for name in [*_FAMILIES.split(), exact] if loose else [exact, *_FAMILIES.split()]:
        try:
            check_type_name(name)
        except ValueError:
            continue
        if all(type_matches(name, type_) for type_ in known):
            return name
    return None


def _not_null(column: Column) -> Iterator[Draft]:
    if not pc.any(pc.is_null(column.values, nan_is_null=True)).as_py():
        yield Draft({"not_null": column.field.name})


def could_be_key(column: Column) -> bool:
    type_ = column.field.type
    whole_number = pa.types.is_integer(type_) or getattr(type_, "scale", None) == 0
    return whole_number or family(type_) == "bytes"


def _unique(column: Column) -> Iterator[Draft]:
    """Only for likely keys: measurements, times and any few rows are often distinct by chance."""
    values = column.values
    if column.is_partition or values.null_count or not could_be_key(column):
        return
    likely = len(values) >= _ROWS_BEYOND_CHANCE or KEY_NAME.search(column.field.name)
    if likely and len(pc.unique(values)) == len(values):
        yield Draft({"unique": column.field.name})


def _sorted(column: Column) -> Iterator[Draft]:
    values = column.values.drop_null()
    if column.is_partition or len(values) < _ROWS_BEYOND_CHANCE or not _is_ordered(values.type):
        return
    if len(pc.unique(values)) > 2:
        for follows, options in ((pc.less_equal, {}), (pc.greater_equal, {"descending": True})):
            if pc.all(follows(values[:-1], values[1:])).as_py():
                yield Draft({"sorted": column.field.name, **options})


def _is_ordered(type_: pa.DataType) -> bool:
    return family(type_) in ("number", "instant") or is_text(type_)


def _range(column: Column) -> Iterator[Draft]:
    """Only `min: 0` is switched on: later data will go past today's extremes."""
    values, name = column.values.drop_null(), column.field.name
    if column.is_partition or family(values.type) != "number":
        return
    values = values.filter(pc.is_finite(values)) if pa.types.is_floating(values.type) else values
    if not len(values):
        return
    ends = pc.min_max(values).as_py()
    if ends["min"] >= 0:
        yield Draft({"range": name, "min": 0}, f"the sample has {ends['min']} to {ends['max']}")
    else:
        yield Draft({"range": name, **ends}, "the sample's extremes; widen them", advice_only=True)


def _categories(column: Column) -> Iterator[Draft]:
    if column.is_partition or not is_text(column.field.type):
        return
    values = column.values.drop_null()
    distinct = pc.unique(values)
    if not 0 < len(distinct) <= min(_MAX_CATEGORIES, len(values) // _ROWS_FOR_EACH_CATEGORY):
        return
    texts = [value.decode(errors="replace") for value in sorted(plain(distinct))]
    if max(map(len, texts)) <= _MAX_CATEGORY_CHARACTERS:
        yield Draft({"accepted_values": column.field.name, "values": texts})


def _partitions(column: Column) -> Iterator[Draft]:
    if not column.is_partition or not pa.types.is_date(column.field.type):
        return
    if len(values := pc.unique(column.values.drop_null())) > 1:
        first, last = shown(values.sort().take([0, len(values) - 1]))
        rule = {"partitions": column.field.name, "from": first, "until": last}
        yield Draft(rule, "`until: ${YESTERDAY}` keeps up with a daily load")


def _volume(partitions: Sequence[Column]) -> Iterator[Draft]:
    """For folders like day=2026-03-01, day=20260301 or year=2026/month=3/day=1."""
    numbers = {c.field.name.lower(): c for c in partitions if pa.types.is_integer(c.field.type)}
    day = [column for column in partitions if _names_days(column)][:1]
    if not day and numbers.keys() >= {"year", "month", "day"}:
        day = [numbers[part] for part in ("year", "month", "day")]
    if not day:
        return
    names = [column.field.name for column in day]
    baseline = {"per": names if names[1:] else names[0], "last": 7}
    rule = {"measure": "count(*)", "baseline": baseline, "min_ratio": 0.5, "max_ratio": 2}
    if all(len(pc.unique(column.values)) == 1 for column in day):
        yield Draft(rule, "once there are earlier days to compare with", advice_only=True)
    else:
        yield Draft(rule, "the newest day's rows, against the 7 days before it")


def _names_days(column: Column) -> bool:
    values = pc.unique(column.values.drop_null())
    if not pa.types.is_integer(values.type):
        return bool(pa.types.is_date(values.type))
    return len(values) > 0 and all(_COMPACT_DATE.fullmatch(str(v)) for v in values.to_pylist())


def _freshness(column: Column) -> Iterator[Draft]:
    if family(column.field.type) == "instant" and column.values.null_count < len(column.values):
        rule = {"freshness": column.field.name, "max_age": "24h"}
        yield Draft(rule, "if new rows arrive daily", advice_only=True)
