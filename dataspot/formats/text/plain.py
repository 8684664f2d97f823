"""Plain rows, which the first pass counts without parsing them.

A row is plain if it is one line, has the header's width and standard quoting, and each value is the
usual spelling of a kind that its column has shown before. Such rows cannot change a type.
"""

from __future__ import annotations

from collections.abc import Sequence

from dataspot.formats.text.dialect import Dialect
from dataspot.formats.text.profile import MOMENTS, Kind, Profile, is_text
from dataspot.formats.text.spelling import Spelling
from dataspot.values.parsing import DATE

_MAX_PATTERN = 25_000  # Past about this length, RE2 is slower than parsing.
_INTEGER = r"-?(?:0|[1-9]\d{0,14})"
_DATE = DATE.replace(r"\d{4}", r"[12]\d{3}")
_TIMESTAMP = rf"{_DATE}[T ](?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d{{1,6}})?)?"
# Each matches only text that its kind accepts and that Arrow converts.
_SPELLINGS = {
    Kind.INTEGER: _INTEGER,
    Kind.INT64: r"-?(?:0|[1-9]\d{0,17})",
    Kind.FRACTION: rf"{_INTEGER}(?:\.\d+)?(?:[eE][+-]?\d\d?)?",
    Kind.BOOL: "true|True|TRUE|false|False|FALSE",
    Kind.DATE: _DATE,
    Kind.NAIVE: _TIMESTAMP,
    Kind.ZONED: rf"{_TIMESTAMP}(?:Z|[+-](?:0\d|1[0-4])(?::?[0-5]\d)?)",
}


def plain_rows(
    profiles: Sequence[Profile | None], dialect: Dialect, spelling: Spelling
) -> str | None:
    """An RE2 pattern for plain rows, if there can be any. Columns without a profile take any text.

    It also matches rows of bare delimiters, for which the caller must look.
    """
    if dialect.delimiter not in ",;\t|" or dialect.quote not in ('"', "'", None):
        return None
    usual = dict(_SPELLINGS)
    if spelling.decimal_mark != ".":
        del usual[Kind.FRACTION]
    if spelling.date_formats:
        usual = {kind: pattern for kind, pattern in usual.items() if kind not in MOMENTS}
    syntax = {dialect.delimiter, dialect.quote, dialect.escape, "\r", "\n"}
    nulls = [_literal(null) for null in spelling.nulls if not syntax.intersection(null)]
    fields = []
    for profile in profiles:
        if profile is None or is_text(profile):
            fields.append(dialect.one_line_field)
            continue
        value = "|".join([*(usual[kind] for kind in profile if kind in usual), *nulls])
        quoted = f"|{dialect.quote}(?:{value}){dialect.quote}" if dialect.quote else ""
        fields.append(f"(?:{value}{quoted})")
    pattern = rf"^(?:{_literal(dialect.delimiter).join(fields)}(?:\r\n|\n|\r))*$"
    return pattern if len(pattern) <= _MAX_PATTERN else None


def _literal(text: str) -> str:
    return "".join(f"\\x{byte:02x}" for byte in text.encode())
