"""The grammar of a CSV file: where rows end, and which quoting is broken.

Arrow's parser accepts any quoting, so an unclosed quote would swallow rows unnoticed. Every piece
is checked first: well-formed ones by one quick search, the others row by row.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise

from dataspot.errors import DataError
from dataspot.formats.text.lines import MAX_COLUMNS, Piece, count_lines, place, search

_GUESS_LINES = 1000
_QUOTING_HINT = (
    "Close the quote, and double any quote inside a field. If a backslash escapes quotes, set "
    "csv: {escape: '\\'}. If quotes are ordinary text, set csv: {quote: none}."
)


class Dialect:
    def __init__(self, delimiter: str, quote: str | None, escape: str | None) -> None:
        self.delimiter, self.quote = delimiter, quote
        self.escape = None if escape == quote else escape
        # No text has a zero byte, so it stands for a character that is not in use.
        d, q, e = (f"\\x{ord(c or chr(0)):02x}" for c in (delimiter, quote, self.escape))
        pad = "" if delimiter == " " else " *+"
        # Python keeps a record of each repeat until an atomic group ends, so they come in runs.
        inside = rf"[^{q}{e}]*+(?>(?>(?:(?:{q}{q}|{e}.)[^{q}{e}]*+){{1,1000}})*)"
        field = rf"(?:{pad}{q}{inside}{q}{pad}|(?!{pad}{q})[^{d}\r\n]*+)"
        quoted = rf"(?<![^{d}\r\n]){pad}({q}{inside}{q}){pad}"
        self._field = _compile(field)
        self._row = _compile(rf"({field}(?:{d}{field}){{0,{MAX_COLUMNS - 1}}})(?:\r\n|\n|\r)")
        self._good_fields = _compile(rf"(?:{field}{d}){{0,{MAX_COLUMNS}}}")
        self._too_wide = _compile(rf"(?:{field}{d}){{{MAX_COLUMNS}}}")
        self._still_open = _compile(rf"{pad}{q}{inside}\Z")
        self._quoted = _compile(quoted)
        self._escaped = _compile(rf"{e}([{q}{e}])")
        self._bare_row = _compile(rf"{quoted}|(?<![^\r\n])[ \t{d}]++(?=[\r\n])")
        self._any_bare_row = rf"(?:^|[\r\n])[ \t{d}]+[\r\n]"
        lead = "" if delimiter == " " else " *"
        plain = rf"(?:{q}(?:[^{q}{e}]|{q}{q})*{q}|{lead}(?:[^{q}{d}\r\n ][^{d}\r\n]*)?)"
        self._well_formed = rf"^(?:{plain}[{d}\r\n])*$"

    def cut(self, piece: Piece, file: str, last: bool) -> tuple[int, bytes]:
        """The size of the piece's complete rows, and those rows with standard quoting."""
        data = piece.data
        if self.quote is None or (quote := self.quote.encode()) not in data:
            return len(data), data
        if search(data, self._well_formed):
            return len(data), data
        size = 0 if last else _before_open_quote(data, quote)
        if size and search(data[:size], self._well_formed):
            return size, data[:size]
        size = self.check(piece, file, last)
        return size, self._quoted.sub(self._standard, data[:size])

    def check(self, piece: Piece, file: str, last: bool) -> int:
        """The size of the piece's complete rows, or an error for the first broken one."""
        data, size = piece.data, 0
        while row := self._row.match(data, size):
            size = row.end()
        if size == len(data):
            return size
        broken = _end(self._good_fields, data, size)
        where = place(file, piece.line + count_lines(data[:broken]))
        if self._too_wide.match(data, size):
            raise DataError(f"the row has more than the limit of {MAX_COLUMNS:,} columns", where)
        if not self._still_open.match(data, broken):
            raise DataError("a quote is not closed at the end of its field", where, _QUOTING_HINT)
        if last:
            raise DataError("a quote is never closed", where, _QUOTING_HINT)
        return size

    def _standard(self, quoted: re.Match[bytes]) -> bytes:
        if self.escape is None:
            return quoted[1]
        quote = quoted[1][:1]
        return self._escaped.sub(lambda m: m[1] * (2 if m[1] == quote else 1), quoted[1])

    def blank_bare_rows(self, data: bytes) -> bytes:
        """Rows of only delimiters and spaces become empty lines, which keeps line numbers."""
        return self._bare_row.sub(rb"\1", data) if search(data, self._any_bare_row) else data

    def rows(self, piece: Piece) -> Iterator[tuple[int, bytes, int]]:
        """Each row's line, text and end, up to the first that is incomplete or broken."""
        line, position = piece.line, 0
        while row := self._row.match(piece.data, position):
            position = row.end()
            yield line, row[1], position
            line += count_lines(row[0])

    def split(self, row: bytes) -> list[str]:
        """A row's fields, without their quotes."""
        fields, position = [], 0
        while position <= len(row):
            end = _end(self._field, row, position)
            text = row[position:end]
            if quoted := self._quoted.fullmatch(text):
                quote = quoted[1][:1]
                text = self._standard(quoted)[1:-1].replace(quote * 2, quote)
            fields.append(text.decode())
            position = end + 1
        return fields

    def is_padded(self, row: bytes) -> bool:
        """Whether a space stands beside every delimiter, as in `a, b, c`."""
        fields = self._quoted.sub(lambda m: m[0].replace(m[1], b"x"), row).split(
            self.delimiter.encode()
        )
        pairs = list(pairwise(fields))
        return bool(pairs) and all(a.endswith(b" ") or b.startswith(b" ") for a, b in pairs)


def _compile(pattern: str) -> re.Pattern[bytes]:
    return re.compile(pattern.encode(), re.DOTALL)


def _end(pattern: re.Pattern[bytes], data: bytes, start: int) -> int:
    match = pattern.match(data, start)
    return match.end() if match else start


def _before_open_quote(data: bytes, quote: bytes) -> int:
    """A guess at where the last row starts, if the data ends inside its quotes."""
    size, quotes = len(data), 0
    for _ in range(_GUESS_LINES):
        start = data.rfind(b"\n", 0, max(0, data.rfind(quote, 0, size))) + 1
        quotes += data.count(quote, start, size)
        size = start
        if quotes % 2 or not size:
            break
    return size
