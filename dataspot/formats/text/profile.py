"""The kinds of value in each column, and the one type that holds them across all files."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from dataspot.errors import DataError
from dataspot.formats.base import Layout
from dataspot.formats.text.hints import hint_for, is_null_marker, is_other_spelling, shorten
from dataspot.formats.text.spelling import Spelling
from dataspot.values.fields import path_field
from dataspot.values.inferred import ALIAS_NOTE, text_field
from dataspot.values.parsing import NOT_FINITE, parse_text


class Kind(Enum):
    """A value is of the first kind that accepts it."""

    INTEGER = auto()
    """float64 holds it exactly."""
    INT64 = auto()
    INT128 = auto()
    GROUPED = auto()
    """Such as 1.234, in a file where that may mean 1234."""
    FRACTION = auto()
    EXTREME = auto()
    """NaN, infinity, or an exponent of three digits."""
    BOOL = auto()
    DATE = auto()
    NAIVE = auto()
    NAIVE_NANOS = auto()
    ZONED = auto()
    ZONED_NANOS = auto()
    TEXT = auto()


_NAIVE = {Kind.DATE, Kind.NAIVE, Kind.NAIVE_NANOS}
_ZONED = {Kind.ZONED, Kind.ZONED_NANOS}
MOMENTS = frozenset(_NAIVE | _ZONED)
LITERALS = frozenset(Kind) - MOMENTS - {Kind.GROUPED, Kind.TEXT}

# The first entry that has all of a column's kinds gives its type.
_TYPES: list[tuple[set[Kind], pa.DataType]] = [
    (set(), pa.null()),
    ({Kind.INTEGER, Kind.INT64}, pa.int64()),
    ({Kind.INTEGER, Kind.INT64, Kind.INT128}, pa.decimal128(38, 0)),
    ({Kind.INTEGER, Kind.GROUPED, Kind.FRACTION, Kind.EXTREME}, pa.float64()),
    ({Kind.BOOL}, pa.bool_()),
    ({Kind.DATE}, pa.date32()),
    ({Kind.DATE, Kind.NAIVE}, pa.timestamp("us")),
    (_NAIVE, pa.timestamp("ns")),
    ({Kind.ZONED}, pa.timestamp("us", "UTC")),
    (_ZONED, pa.timestamp("ns", "UTC")),
]

_BELOW_2_53 = r"(?:0|[1-9]\d{0,14}|[1-8]\d{15})"
_MANTISSA = rf"[+-]?(?:{_BELOW_2_53}(?:\.\d*)?|\.\d+)"
_OFFSET = r".{10}[Tt ].*(?:[Zz]|UTC|[+-][\d:]+)"
# What a kind accepts: text that has the pattern and reads as the type. It may accept more than
# its own values, but only those that would not change a column's type.
_TESTS: dict[Kind, tuple[str | None, pa.DataType | None]] = {
    Kind.INTEGER: (rf"[+-]?{_BELOW_2_53}", None),
    Kind.INT64: (r"[+-]?(?:0|[1-9]\d*)", pa.int64()),
    Kind.INT128: (r"[+-]?[1-9]\d{0,37}", None),
    Kind.GROUPED: (r"[+-]?[1-9]\d{0,2}\.\d{3}", None),
    Kind.FRACTION: (rf"{_MANTISSA}(?:[eE][+-]?0*\d\d?)?", None),
    Kind.EXTREME: (rf"{_MANTISSA}[eE][+-]?\d{{3}}|{NOT_FINITE}", pa.float64()),
    Kind.BOOL: (r"[Tt][Rr][Uu][Ee]|[Ff][Aa][Ll][Ss][Ee]", None),
    Kind.DATE: (None, pa.date32()),
    Kind.NAIVE: (None, pa.timestamp("us")),
    Kind.NAIVE_NANOS: (None, pa.timestamp("ns")),
    Kind.ZONED: (_OFFSET, pa.timestamp("us", "UTC")),
    Kind.ZONED_NANOS: (_OFFSET, pa.timestamp("ns", "UTC")),
}
_MAY_BE_TYPED = re.compile(rf".*\d.*|(?i:true|false)|{NOT_FINITE}")


class FirstValue(NamedTuple):
    line: int
    value: str


Profile = dict[Kind, FirstValue]
"""The first value of each kind in a file's column, until the column is known to be text."""


@dataclass
class FileProfile:
    """What the first pass learnt of a file: its `Layout.detail`."""

    file: str
    is_csv: bool
    profiles: dict[str, Profile] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)
    """CSV: the header's spelling of each name that the config has in another letter case."""
    respelled: set[str] = field(default_factory=set)
    """CSV: the columns with dates such as 1 Mar 2026."""
    title_lines: int = 0
    """CSV: the lines above the header, if they hold a title."""
    plain_bytes: int = 0
    """CSV: up to here, all rows are plain, as plain.py has it."""
    paths: dict[str, bool] = field(default_factory=dict)
    """JSON: the names that reach into nested values, and whether each goes through a list."""
    structure: pa.Schema | None = None
    """JSON: how the first objects are nested."""

    def written(self, name: str) -> str:
        return self.aliases.get(name, name)


def is_text(kinds: Iterable[Kind]) -> bool:
    """Whether no later value could give the column another type."""
    return bool(_type_of(set(kinds)) == pa.string())


def is_ambiguous(kinds: Iterable[Kind]) -> bool:
    """Whether every point in the column could as well be grouping digits."""
    return set(kinds) & {Kind.GROUPED, Kind.FRACTION} == {Kind.GROUPED}


def holds(type: pa.DataType, kinds: Iterable[Kind]) -> bool:
    """Whether it is a type that inference gives, and takes all values of these kinds."""
    return any(type == given and allowed.issuperset(kinds) for allowed, given in _TYPES)


def _type_of(kinds: set[Kind]) -> pa.DataType:
    return next((type for allowed, type in _TYPES if kinds <= allowed), pa.string())


def observe(
    profile: Profile,
    text: pa.Array,
    line_of: Callable[[int], int],
    spelling: Spelling,
    kinds: frozenset[Kind],
) -> None:
    """Add a batch of one column's values, which can be of `kinds` or else are text."""
    if is_text(profile):
        return
    text = spelling.unpadded(text)
    rows = pc.indices_nonzero(pc.is_valid(text))
    rest = text.drop_null()
    while len(rest) and not is_text(profile):
        first = rest[0].as_py()
        kind = Kind.TEXT
        if len(first) < 1000 and _MAY_BE_TYPED.fullmatch(first):
            possible = (kind for kind in _TESTS if kind in kinds)
            kind = next((k for k in possible if _accepts(k, rest[:1], spelling)[0].as_py()), kind)
        if kind not in profile:
            profile[kind] = FirstValue(line_of(rows[0].as_py()), shorten(first))
        if kind is not Kind.TEXT:
            others = pc.invert(_accepts(kind, rest, spelling))
            rest, rows = rest.filter(others), rows.filter(others)


def _accepts(kind: Kind, text: pa.Array, spelling: Spelling) -> pa.Array:
    pattern, type = _TESTS[kind]
    text = spelling.moments(text) if kind in MOMENTS else spelling.numbers(text)
    accepted = pc.is_valid(text if type is None else parse_text(text, type))
    if pattern is None:
        return accepted
    return pc.and_kleene(accepted, pc.match_substring_regex(text, f"^(?:{pattern})$"))


def describe(
    names: Sequence[str], rows: int, findings: FileProfile, types: Mapping[str, pa.DataType]
) -> Layout:
    """A file's layout, with the types that it would have alone."""
    fields = [_field(name, [findings], types) for name in names]
    for alias in findings.aliases:
        fields.append(_field(alias, [findings], types).with_metadata({ALIAS_NOTE: b""}))
    return Layout(pa.schema(fields), [rows], detail=findings)


def settle_types(layouts: Sequence[Layout], types: Mapping[str, pa.DataType]) -> pa.Schema:
    """Every column of any file, in the type that holds its values in all of them."""
    names = dict.fromkeys(name for layout in layouts for name in layout.schema.names)
    findings = [layout.detail for layout in layouts]
    _refuse_other_case(layouts, names)
    return pa.schema([_field(name, findings, types) for name in names])


def _field(
    name: str, findings: Sequence[FileProfile], types: Mapping[str, pa.DataType]
) -> pa.Field:
    declared = types.get(name)
    for found in findings:
        if declared is None and found.aliases:
            alike = (types[other] for other in types if found.written(other) == found.written(name))
            declared = next(alike, None)
    typed = _typed_field(name, findings, declared)
    through_lists = [found.paths[name] for found in findings if name in found.paths]
    return path_field(typed, through_lists[0]) if through_lists else typed


def _typed_field(
    name: str, findings: Sequence[FileProfile], declared: pa.DataType | None
) -> pa.Field:
    profiled = [found for found in findings if name in found.profiles]
    firsts: dict[Kind, tuple[str, FirstValue]] = {}
    for found in profiled:
        for kind, example in sorted(found.profiles[name].items(), key=lambda item: item[1].line):
            firsts.setdefault(kind, (found.file, example))
    kinds = set(firsts)
    if declared is not None:
        # Users write a bare `timestamp` for timestamps with offsets too.
        if pa.types.is_timestamp(declared) and kinds & _ZONED and not kinds & _NAIVE:
            declared = pa.timestamp(declared.unit, declared.tz or "UTC")
        return pa.field(name, declared)
    if not profiled:
        return pa.field(name, pa.string())
    if not is_text(kinds) and not is_ambiguous(kinds):
        return pa.field(name, _type_of(kinds))
    culprit, is_csv = _culprit(list(firsts)), profiled[0].is_csv
    file, (line, value) = firsts[culprit]
    because: dict[str, object] = {"value": value, "file": file, "line": line}
    if culprit in MOMENTS and kinds & _ZONED and kinds & _NAIVE:
        because["misread"] = True
        because["hint"] = (
            "Some values have an offset and others have none. Declare the zone of the others "
            "in types, such as 'timestamp[us, UTC]'."
        )
    elif hint := hint_for(value.strip(), is_csv):
        because["hint"] = hint
        amid_numbers = is_null_marker(value.strip()) and bool(kinds & LITERALS - {Kind.BOOL})
        because["misread"] = is_csv and (amid_numbers or is_other_spelling(value.strip()))
    if kinds & MOMENTS and any(found.written(name) in found.respelled for found in profiled):
        because = {"hint": "Correct the value: the others are dates.", **because, "misread": True}
    return text_field(name, **because)


def _culprit(kinds: list[Kind]) -> Kind:
    """Of kinds in order of appearance, the one to blame for the column being text."""
    for count in range(1, len(kinds) + 1):
        if is_text(seen := kinds[:count]):
            wide = [kind for kind in seen if kind in (Kind.INT64, Kind.INT128)]
            fraction = seen[-1] in (Kind.GROUPED, Kind.FRACTION, Kind.EXTREME)
            return wide[0] if wide and fraction else seen[-1]
    return Kind.GROUPED


def _refuse_other_case(layouts: Sequence[Layout], names: Iterable[str]) -> None:
    """Refuse a name in use that would be misread in a file that has it in another letter case.

    If some file has both spellings they are two columns, and one must not stand in for the other.
    If none has, they are one column, which `missing_columns: as_null` must not read as null.
    """
    spellings: dict[str, set[str]] = {}
    for name in names:
        spellings.setdefault(name.casefold(), set()).add(name)
    for variants in (variants for variants in spellings.values() if len(variants) > 1):
        files = [
            (layout.detail, variants.intersection(layout.schema.names) - set(layout.detail.aliases))
            for layout in layouts
        ]
        for name in sorted(variants):
            holders = [(found, own) for found, own in files if name in own & found.profiles.keys()]
            together = {frozenset(own) for _, own in holders}
            for found, own in files:
                if not holders or not own or name in own:
                    continue
                two_columns = any(own & theirs for theirs in together)
                read_as_null = not found.is_csv or len(own) > 1
                if two_columns if name in found.aliases else read_as_null and not two_columns:
                    raise DataError(
                        f"the column {min(own)!r} is spelt {name!r} in {holders[0][0].file}",
                        found.file,
                        "Use one letter case in all files. For CSV, csv.columns can rename them.",
                    )
