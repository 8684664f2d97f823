"""The top of a CSV file: lines to skip, the delimiter and the columns' names."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from dataspot.errors import DataError, ValueInDataError
from dataspot.formats.text.dialect import Dialect
from dataspot.formats.text.lines import LINE_BREAK, Lines, Piece, place
from dataspot.formats.text.options import CsvOptions

_DELIMITERS = {",": "','", ";": "';'", "\t": "tab", "|": "'|'"}
_EXCEL_DELIMITER = re.compile(rb'"?sep=([\t -~])"?[,;\t]*(?:\r\n|\n|\r)', re.IGNORECASE)
_BLANK_LINES = re.compile(rb"[ \t,;|\r\n]*[\r\n]")
_HEAD_BYTES = 1 << 16
_HEAD_ROWS = 30

NumberedLines = list[tuple[int, list[str]]]
"""Each row's line and fields."""


@dataclass(frozen=True, slots=True)
class Header:
    dialect: Dialect
    names: list[str]
    unnamed: list[str]
    """The names that were made up for columns without one."""
    text: bytes
    """The header row as written; empty if there is none."""
    trim: bool


def read_header(lines: Lines, options: CsvOptions) -> Header:
    """Take everything above the first row of data."""
    stated = _EXCEL_DELIMITER.match(_head(lines).data)
    _skip(lines, max(options.skip_rows, 1 if stated else 0))
    if options.header:
        while blank := _BLANK_LINES.match(_head(lines).data):
            lines.take(blank.end())
    head = _head(lines)
    delimiter = (
        options.delimiter
        or (stated[1].decode() if stated else None)
        or ("\t" if lines.suffix in (".tsv", ".tab") else _detect(head, options, lines.file))
    )
    dialect = Dialect(delimiter, options.quote, options.escape)
    if not options.header:
        return Header(dialect, list(options.columns or ()), [], b"", bool(options.trim))
    first = next(dialect.rows(head), None)
    if first is None:
        dialect.check(head, lines.file, last=True)
        cause = "no header is left after skip_rows" if options.skip_rows else "the file is empty"
        raise DataError(cause, lines.file, "Even a file without rows needs its header.")
    line, text, end = first
    where = place(lines.file, line)
    names = [name.strip() for name in dialect.split(text)]
    if options.columns is None:
        _refuse_title(_first_rows(dialect, head), where)
    elif len(options.columns) == len(names):
        names = list(options.columns)
    else:
        cause = f"the header has {len(names)} fields, but csv.columns has {len(options.columns)}"
        raise DataError(cause, where, "Name every column, in file order.")
    _refuse_repeats(names, where)
    lines.take(end)
    trim = dialect.is_padded(text) if options.trim is None else options.trim
    unnamed = _fill_in(names)
    return Header(dialect, names, unnamed, text, trim)


def _head(lines: Lines) -> Piece:
    while not lines.ended and len(lines.whole()) < _HEAD_BYTES:
        lines.fill()
    return Piece(lines.whole(), lines.line)


def _skip(lines: Lines, count: int) -> None:
    while lines.line <= count and (data := _head(lines).data):
        breaks = islice(LINE_BREAK.finditer(data), count - lines.line + 1)
        lines.take(max(found.end() for found in breaks))


def _first_rows(dialect: Dialect, head: Piece) -> NumberedLines:
    top = islice(dialect.rows(head), _HEAD_ROWS)
    rows = ((line, dialect.split(text)) for line, text, _ in top if text.strip(b" \t,;|"))
    return [(line, fields) for line, fields in rows if _filled(fields)]


def _filled(fields: list[str]) -> int:
    return sum(1 for field in fields if field.strip())


def _detect(head: Piece, options: CsvOptions, file: str) -> str:
    """The delimiter that splits the first row; of several, the one that splits all rows alike."""
    top = head.data[:_HEAD_BYTES]
    tables = {
        delimiter: rows
        for delimiter in _DELIMITERS
        if delimiter != options.quote and delimiter.encode() in top
        if (rows := _first_rows(Dialect(delimiter, options.quote, options.escape), head))
    }
    splitting = [delimiter for delimiter, rows in tables.items() if len(rows[0][1]) > 1]
    if options.columns is not None:
        splitting = [d for d in splitting if len(tables[d][0][1]) == len(options.columns)]
    if len(splitting) == 1:
        return splitting[0]
    most = max((len(rows) for rows in tables.values()), default=0)
    even = [d for d in splitting if [len(f) for _, f in tables[d]] == [len(tables[d][0][1])] * most]
    if len(even) == 1:
        return even[0]
    if splitting:
        choices = " or ".join(_DELIMITERS[delimiter] for delimiter in even or splitting)
        hint = "Set csv.delimiter, and csv.skip_rows if this line is a title."
        raise DataError(f"the delimiter could be {choices}", place(file, head.line), hint)
    in_numbers = "," in (options.decimal_mark, options.thousands)
    for delimiter, rows in tables.items():
        width = len(rows[-1][1])
        table = [line for line, fields in rows if len(fields) == width]
        steady = all(len(fields) == width for line, fields in rows if line >= table[0])
        if width > 1 and len(table) > 1 and steady and delimiter != "," and not options.columns:
            raise DataError(
                f"this line has one field, but {_DELIMITERS[delimiter]} splits those below",
                place(file, head.line),
                f"If it is a title, set csv: {{skip_rows: {table[0] - 1}}}. "
                "If the file has one column, set csv: {delimiter: ','}.",
            )
    return ";" if in_numbers else ","


def _refuse_title(rows: NumberedLines, where: str) -> None:
    """A title is narrower than the table below it, even when padded with delimiters."""
    if len(rows) < 2:
        return
    named = max(index for index, name in enumerate(rows[0][1]) if name.strip()) + 1
    beyond = [_filled(fields[named:]) > 0 for _, fields in rows[1:]]
    # One long row among others is only ragged, and is reported where it stands.
    if any(beyond) and (named < len(rows[0][1]) or sum(beyond) > max(1, len(beyond) // 2)):
        line, _ = max(rows, key=lambda row: _filled(row[1]))
        raise DataError(
            f"the header names {named} column{'s' * (named > 1)}, but the rows below have more",
            where,
            f"If it is a title, set csv: {{skip_rows: {line - 1}}}. Otherwise name every column, "
            "quote fields that hold the delimiter, or set csv.decimal_mark for decimal commas.",
        )


def _refuse_repeats(names: list[str], where: str) -> None:
    for name, count in Counter(names).items():
        if name and count > 1:
            raise ValueInDataError(
                f"the header names the column {name!r} {count} times",
                where,
                "Give each a name with csv.columns. If this row is data, also set header: false.",
                redacted="the header names a column more than once",
            )


def _fill_in(names: list[str]) -> list[str]:
    """Name the unnamed columns by position, in place, and return those names."""
    taken, made = set(names), []
    for index, name in enumerate(names):
        if not name:
            names[index] = f"column_{index + 1}"
            while names[index] in taken:
                names[index] += "_"
            made.append(names[index])
    return made
