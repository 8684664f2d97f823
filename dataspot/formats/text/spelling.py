"""A file's own way of writing nulls, numbers and dates, turned into the standard one."""

from __future__ import annotations

import re
from collections.abc import Callable
from datetime import datetime
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from dataspot.errors import ValueInDataError
from dataspot.formats.text.hints import hint_for, shorten
from dataspot.formats.text.lines import place
from dataspot.records import record
from dataspot.values.parsing import joined_bytes, map_distinct, only_where, parse_text
from dataspot.values.times import iso_dates
from dataspot.values.type_names import is_verbatim

_ISO_PARTS = {"Y": "", "m": "-", "d": "-", "H": " ", "M": ":", "S": ":"}
_NUMERIC_FORMAT = re.compile(r"(?:%[YmdHMS]|[^%])*")


@record(slots=True)
class Spelling:
    nulls: tuple[str, ...] = ()
    decimal_mark: str = "."
    thousands: str | None = None
    date_formats: tuple[str, ...] = ()
    is_csv: bool = False
    """Whether hints may name `csv` keys."""
    any_clear_date: bool = False
    """Whether dates such as 1 Mar 2026 are read without a format."""

    def unpadded(self, text: pa.Array) -> pa.Array:
        """Without surrounding spaces, and null where only a null marker is left."""
        characters = joined_bytes(text)
        if characters.isascii() and not any(space in characters for space in b" \t\r\n\v\f"):
            return text
        text = pc.utf8_trim_whitespace(text)
        return only_where(pc.invert(pc.is_in(text, pa.array(self.nulls, pa.string()))), text)

    def numbers(self, text: pa.Array) -> pa.Array:
        """With a decimal point and no grouping; null where the marks are misplaced."""
        if self.thousands is not None:
            spaces = " \u00a0\u202f"
            marks = spaces if self.thousands in spaces else self.thousands
            mark = "[" + "".join(f"\\x{{{ord(c):x}}}" for c in marks) + "]"
            # India groups digits in twos.
            groups = rf"(?:(?:{mark}\d{{3}})*|(?:{mark}\d\d)+){mark}\d{{3}}"
            grouped = rf"^[+-]?[1-9]\d{{0,2}}{groups}(?:[{self.decimal_mark}]\d*)?$"
            text = pc.if_else(pc.match_substring_regex(text, grouped), _without(text, marks), text)
        if self.decimal_mark != ".":
            text = only_where(pc.invert(pc.match_substring(text, ".")), text)
            text = pc.replace_substring(text, self.decimal_mark, ".")
        return text

    def moments(self, text: pa.Array) -> pa.Array:
        """With ISO 8601 in place of whatever fits one of `date_formats`, or needs none."""
        if self.any_clear_date:
            return iso_dates(text)
        done, rest = [], text
        for format in self.date_formats:
            done.append(_as_iso(rest, format))
            rest = only_where(pc.is_null(done[-1]), rest)
        return pc.coalesce(*done, rest) if done else text

    def parse(self, text: pa.Array, type: pa.DataType) -> pa.Array:
        """Unpadded text as a type; null where it does not fit."""
        plain = type.value_type if pa.types.is_dictionary(type) else type
        if is_number(plain):
            text = self.numbers(text)
        elif pa.types.is_date(plain) or pa.types.is_timestamp(plain):
            text = self.moments(text)
        return parse_text(text, type)

    def read(
        self, text: pa.Array, field: pa.Field, file: str, line_of: Callable[[int], int]
    ) -> pa.Array:
        """A column in its field's type, or an error for the first value that does not fit."""
        type = field.type
        plain = type.value_type if pa.types.is_dictionary(type) else type
        if is_verbatim(plain):
            return parse_text(text, type)
        text = self.unpadded(text)
        values = self.parse(text, type)
        if values.null_count == text.null_count:
            return values
        row = pc.indices_nonzero(pc.and_(pc.is_null(values), pc.is_valid(text)))[0].as_py()
        value = shorten(text[row].as_py())
        misfit = f"in column {field.name!r} is not of the type {type}"
        raise ValueInDataError(
            f"{value!r} {misfit}",
            place(file, line_of(row)),
            hint_for(value, self.is_csv, type)
            or "Correct the value, or the column's entry in types.",
            redacted=f"a value {misfit}",
        )


def is_number(type: pa.DataType) -> bool:
    return bool(
        pa.types.is_integer(type) or pa.types.is_floating(type) or pa.types.is_decimal(type)
    )


def _without(text: pa.Array, characters: str) -> pa.Array:
    for character in characters:
        text = pc.replace_substring(text, character, "")
    return text


def _as_iso(text: pa.Array, format: str) -> pa.Array:
    """Null where the format does not fit. Arrow's strptime would read 30 February as 2 March."""
    codes = re.findall(r"%(.)", format)
    wanted = list(_ISO_PARTS)[: max(3, len(codes))]
    if not _NUMERIC_FORMAT.fullmatch(format) or set(codes) != set(wanted):
        return map_distinct(text, partial(_strptime, format), pa.string())
    # Without separators, only the widths tell the parts apart.
    digits = r"\d\d" if re.search(r"%.%", format) else r"\d\d?"
    pattern = ""
    for code, literal in re.findall(r"%(.)|(.)", format, re.DOTALL):
        width = r"\d{4}" if code == "Y" else digits
        pattern += f"(?P<{code}>{width})" if code else f"\\x{{{ord(literal):x}}}"
    found = dict(zip(codes, pc.extract_regex(text, f"^{pattern}$").flatten(), strict=True))
    parts = [part for c in wanted for part in (_ISO_PARTS[c], pc.ascii_lpad(found[c], 2, "0"))]
    iso = pc.binary_join_element_wise(*parts, "")
    return only_where(pc.is_valid(parse_text(iso, pa.timestamp("s"))), iso)


def _strptime(format: str, text: str) -> str | None:
    try:
        moment = datetime.strptime(text, format)
    except ValueError:
        return None
    return (moment if re.search(r"%[HIXcz]", format) else moment.date()).isoformat()
