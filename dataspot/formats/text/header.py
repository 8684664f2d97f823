"""The top of a CSV file: lines to skip, the delimiter and the columns' names."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from dataspot.errors import DataError, ValueInDataError
from dataspot.formats.text.dialect import Dialect
from dataspot.formats.text.lines import LINE_BREAK, MAX_COLUMNS, Lines, Piece, place
from dataspot.formats.text.options import CsvOptions
from dataspot.records import record

_DELIMITERS = {",": "','", ";": "';'", "\t": "tab", "|": "'|'"}
_EXCEL_DELIMITER = re.compile(rb'"?sep=([\t -~])"?[,;\t]*(?:\r\n|\n|\r)', re.IGNORECASE)
_BLANK_LINES = re.compile(rb"[ \t,;|\r\n]*[\r\n]")
_LINE = re.compile(rb"([^\r\n]{0,1000000})[^\r\n]*(?:\r\n|\n|\r)")  # Group 1: up to 1 MB of it.
_NUMBER_OR_DATE = re.compile(r"[-+($€£]*\d[\d\s.,:/%)TZ+-]*")
_HEAD_BYTES = 1 << 16
_HEAD_ROWS = 30

NumberedLines = list[tuple[int, list[str]]]
"""Each row's line and fields."""


@record(slots=True)
class Header:
    dialect: Dialect
    names: list[str]
    unnamed: list[str]
    """The names that were made up for columns without one."""
    text: bytes
    """The header row as written; empty if there is none."""
    trim: bool
    title: NumberedLines
    """The rows that were skipped as a title."""
    line: int


def read_header(lines: Lines, options: CsvOptions) -> Header:
    """Take everything above the first row of data."""
    stated = _EXCEL_DELIMITER.match(_head(lines).data)
    _skip(lines, max(options.skip_rows, 1 if stated else 0))
    if options.header:
        while blank := _BLANK_LINES.match(_head(lines).data):
            lines.take(blank[0])
    head = _head(lines)
    delimiter = options.delimiter or (stated[1].decode() if stated else None)
    if delimiter is None and lines.suffix in (".tsv", ".tab"):
        delimiter = "\t"
    present = [d for d in _DELIMITERS if d != options.quote and d.encode() in head.data]
    tables = {
        candidate: list(islice(_top_rows(head, candidate, options), _HEAD_ROWS))
        for candidate in ([delimiter] if delimiter else present)
    }
    title: NumberedLines = []
    if options.header and not (options.columns or options.skip_rows) and (found := _titled(tables)):
        delimiter, count = found
        title, tables[delimiter] = tables[delimiter][:count], tables[delimiter][count:]
        _skip(lines, tables[delimiter][0][0] - 1)
    delimiter = delimiter or _detect(tables, options, place(lines.file, head.line))
    dialect = Dialect(delimiter, options.quote, options.escape)
    if not options.header:
        return Header(dialect, list(options.columns or ()), [], b"", bool(options.trim), [], 0)

    line, where = lines.line, place(lines.file, lines.line)
    written = next((row for _, row in dialect.rows(_head(lines))), None)
    if written is None:
        cause = "no header is left after skip_rows" if options.skip_rows else "the file is empty"
        raise DataError(cause, lines.file, "Even a file without rows needs its header.")
    _, text = dialect.checked(Piece(written, line, last=True), lines.file)
    if dialect.width(text) > MAX_COLUMNS:
        raise DataError(f"the row has more than the limit of {MAX_COLUMNS:,} columns", where)
    names = [name.strip() for name in dialect.names(text)]
    if options.columns is None:
        _refuse_narrow(tables.get(delimiter, []), where)
    elif len(options.columns) == len(names):
        names = list(options.columns)
    else:
        cause = f"the header has {len(names)} fields, but csv.columns has {len(options.columns)}"
        raise DataError(cause, where, "Name every column, in file order.")
    _refuse_repeats(names, where)
    lines.take(written)
    trim = dialect.is_padded(written) if options.trim is None else options.trim
    unnamed = _fill_in(names)
    return Header(dialect, names, unnamed, text.rstrip(b"\r\n"), trim, title, line)


def _head(lines: Lines) -> Piece:
    while len((head := lines.whole()).data) < _HEAD_BYTES and not lines.ended:
        lines.fill()
    return head


def _skip(lines: Lines, count: int) -> None:
    while lines.line <= count and (data := _head(lines).data):
        breaks = islice(LINE_BREAK.finditer(data), count - lines.line + 1)
        lines.take(data[: max(found.end() for found in breaks)])


def _top_rows(head: Piece, delimiter: str, options: CsvOptions) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold something. Arrow cannot give them, as they may differ in width."""
    quote = options.quote
    texts = (found[1].decode(errors="ignore") for found in _LINE.finditer(head.data))
    if quote and delimiter != " ":
        texts = (re.sub(f"(?<={re.escape(quote)}) +", "", text) for text in texts)
    reader = csv.reader(
        texts,
        delimiter=delimiter,
        quotechar=quote,
        quoting=csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE,
        escapechar=None if options.escape == quote else options.escape,
        skipinitialspace=delimiter != " ",
        strict=True,
    )
    in_table = False
    while reader.line_num < 10 * _HEAD_ROWS:
        line = head.line + reader.line_num
        try:
            fields = [field.strip() for field in next(reader)]
        except StopIteration:
            return
        except csv.Error:
            if in_table:
                return
            fields = ["broken quotes"]  # A title, or a row with another delimiter.
        in_table = in_table or _filled(fields) > 1
        if any(field.strip(" \t,;|") for field in fields):
            yield line, fields


def _filled(fields: list[str]) -> int:
    return sum(map(bool, fields))


def _is_even(rows: NumberedLines) -> bool:
    return len({len(fields) for _, fields in rows}) == 1 and len(rows[0][1]) > 1


def _is_narrow(rows: NumberedLines) -> bool:
    """Whether the first row ends before the table below it does, even if delimiters pad it."""
    if len(rows) < 2:
        return False
    first = rows[0][1]
    named = max(index for index, name in enumerate(first) if name) + 1
    beyond = sum(any(fields[named:]) for _, fields in rows[1:])
    # One long row among others is only ragged, and is reported where it stands.
    return beyond > (0 if named < len(first) else max(1, (len(rows) - 1) // 2))


def _titled(tables: dict[str, NumberedLines]) -> tuple[str, int] | None:
    """The delimiter and the number of rows above the header, if there clearly is a title."""
    if any(_is_even(rows) and not _is_narrow(rows) for rows in tables.values()):
        return None
    found = [(delimiter, count) for delimiter, rows in tables.items() if (count := _title(rows))]
    return found[0] if len(found) == 1 else None


def _title(rows: NumberedLines) -> int:
    """The number of rows above the first that could be the header of all below it; else 0."""
    # A label such as "Exported:" starts a note, however wide.
    widths = [0 if fields[0].endswith(":") else _filled(fields) for _, fields in rows]
    # The first column may have no name, as when it is a frame's index.
    full = (n for n, (_, f) in enumerate(rows) if widths[n] + (not f[0]) >= max(2, *widths))
    if not (count := next(full, 0)) or widths[count] < 2:
        return 0
    (line, names), below = rows[count], rows[count + 1 :]
    if not below or not _is_even(rows[count:]) or any(map(_NUMBER_OR_DATE.fullmatch, names)):
        return 0
    # Among rows of only words, a short first row may be a header that lacks a name.
    set_apart = line > rows[count - 1][0] + 1 or max(widths[:count]) < 2
    has_values = any(_NUMBER_OR_DATE.fullmatch(field) for _, fields in below for field in fields)
    return count if set_apart or has_values else 0


def _detect(tables: dict[str, NumberedLines], options: CsvOptions, where: str) -> str:
    """The delimiter that splits the first row; of several, the one that splits all rows alike."""
    widths = {delimiter: len(rows[0][1]) for delimiter, rows in tables.items() if rows}
    splitting = [delimiter for delimiter, width in widths.items() if width > 1]
    if options.columns is not None:
        splitting = [d for d in splitting if widths[d] == len(options.columns)]
    most = max(map(len, tables.values()), default=0)
    choices = [d for d in splitting if len(tables[d]) == most and _is_even(tables[d])] or splitting
    if len(choices) == 1:
        return choices[0]
    if choices:
        cause = f"the delimiter could be {' or '.join(_DELIMITERS[d] for d in choices)}"
        hint = "Set csv.delimiter, and csv.skip_rows if this line is a title."
        raise DataError(cause, where, hint)
    for delimiter in widths:
        rows = tables[delimiter]
        table = rows[[len(fields) for _, fields in rows].index(len(rows[-1][1])) :]
        if len(table) > 1 and _is_even(table) and delimiter != "," and not options.columns:
            raise DataError(
                f"this line has one field, but {_DELIMITERS[delimiter]} splits those below",
                where,
                f"If it is a title, set csv: {{skip_rows: {table[0][0] - 1}}}. "
                "If the file has one column, set csv: {delimiter: ','}.",
            )
    return ";" if "," in (options.decimal_mark, options.thousands) else ","


def _refuse_narrow(rows: NumberedLines, where: str) -> None:
    if _is_narrow(rows):
        raise narrow_header(where, max(rows, key=lambda row: _filled(row[1]))[0])


def narrow_header(where: str, widest_line: int) -> DataError:
    return DataError(
        "the header names fewer columns than the rows below have",
        where,
        f"If it is a title, set csv: {{skip_rows: {widest_line - 1}}}. Otherwise name every "
        "column, quote fields that hold the delimiter, or set csv.delimiter or csv.decimal_mark.",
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
