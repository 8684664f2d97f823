"""Rows of CSV, parsed by Arrow once their quoting has been checked.

Arrow accepts any quoting, so an unclosed quote would swallow rows unnoticed.
"""

from __future__ import annotations

import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from dataspot.errors import DataError
from dataspot.formats.text.lines import Piece, count_lines, matched_bytes, place, search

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
        pad = "" if delimiter == " " else " *"
        unquoted = rf"{pad}(?:[^{q}{d}\r\n ][^{d}\r\n]*)?"
        opened = rf"{pad}{q}(?:[^{q}{e}]|{q}{q}|{e}(?s:.))*"
        # These are for RE2. "Standard" is what Arrow reads rightly: no padded quote, no escape.
        self.one_line_field = rf"(?:{q}(?:[^{q}{e}\r\n]|{q}{q})*{q}|{unquoted})"
        standard = rf"(?:{q}(?:[^{q}{e}]|{q}{q})*{q}|{unquoted})"
        field = rf"(?:{opened}{q}{pad}|{unquoted})"
        self._standard_rows = rf"(?:(?:{standard}{d})*{standard}[\r\n])*"
        self._rows = rf"(?:(?:{field}{d})*{field}[\r\n])*"
        self._fields, self._open_field = rf"(?:{field}{d})*", f"^{opened}$"
        self._any_bare_row = rf"(?:^|[\r\n])[ \t{d}]+[\r\n]"
        # Python keeps a record of each repeat until an atomic group ends, so they come in runs.
        inside = rf"[^{q}{e}]*+(?>(?>(?:(?:{q}{q}|{e}.)[^{q}{e}]*+){{1,1000}})*)"
        quoted = rf"(?<![^{d}\r\n]){pad}({q}{inside}{q}){pad}"
        self._quoted, self._escaped = _compile(quoted), _compile(rf"{e}([{q}{e}])")
        self._quoted_or_row_end = _compile(rf"{quoted}|\r\n|\n|\r")
        self._quoted_or_bare_row = _compile(rf"{quoted}|(?<![^\r\n])[ \t{d}]++(?=[\r\n])")

    def checked(self, piece: Piece, file: str) -> tuple[bytes, bytes]:
        """The piece's complete rows, as written and with standard quoting."""
        data = piece.data
        if self.quote is None or self.quote.encode() not in data:
            return data, data
        standard = matched_bytes(data, self._standard_rows)
        if standard == len(data):
            return data, data
        size = standard + matched_bytes(data[standard:], self._rows)
        if size < len(data):
            start = size + matched_bytes(data[size:], self._fields)
            where = place(file, piece.line + count_lines(data[:start]))
            if not search(data[start:], self._open_field):
                cause = "a quote is not closed at the end of its field"
                raise DataError(cause, where, _QUOTING_HINT)
            if piece.last:
                raise DataError("a quote is never closed", where, _QUOTING_HINT)
        return data[:size], data[:standard] + self._quoted.sub(self._standard, data[standard:size])

    def _standard(self, quoted: re.Match[bytes]) -> bytes:
        if self.escape is None:
            return quoted[1]
        quote = quoted[1][:1]
        return self._escaped.sub(lambda m: m[1] * (2 if m[1] == quote else 1), quoted[1])

    def has_bare_rows(self, data: bytes) -> bool:
        """Whether any line is only delimiters and spaces."""
        # Most data has no line that starts with one, which is far quicker to find out.
        codes = np.frombuffer(data, np.uint8)
        after_break = codes[:-1] <= ord("\r")
        marks = (mark for mark in f" \t{self.delimiter}".encode() if mark in data)
        suspect = any(data[0] == m or (after_break & (codes[1:] == m)).any() for m in marks)
        return suspect and search(data, self._any_bare_row)

    def blank_bare_rows(self, data: bytes) -> bytes:
        """Rows of only delimiters and spaces become empty lines, which keeps line numbers."""
        return self._quoted_or_bare_row.sub(rb"\1", data) if self.has_bare_rows(data) else data

    def rows(self, piece: Piece) -> Iterator[tuple[int, bytes]]:
        """Each row's line number, and its text with the line break."""
        line, start = piece.line, 0
        for found in self._quoted_or_row_end.finditer(piece.data):
            if found[1] is None:
                yield line, (row := piece.data[start : found.end()])
                line, start = line + len(row.splitlines()), found.end()

    def width(self, row: bytes) -> int:
        return self._quoted.sub(b"", row).count(self.delimiter.encode()) + 1

    def is_padded(self, row: bytes) -> bool:
        """Whether a space stands beside every delimiter, as in `a, b, c`."""
        masked = self._quoted.sub(lambda m: m[0].replace(m[1], b"x"), row)
        pairs = list(pairwise(masked.split(self.delimiter.encode())))
        return bool(pairs) and all(a.endswith(b" ") or b.startswith(b" ") for a, b in pairs)

    def names(self, header: bytes) -> list[str]:
        return list(self.parse(header, (), {}).column_names)

    def parse(
        self,
        data: bytes,
        names: Sequence[str],
        types: Mapping[str, pa.DataType],
        nulls: Sequence[str] = (),
        keep_blank: bool = False,
    ) -> pa.Table:
        """The columns in `types`."""
        # Arrow drops a byte-order mark at the start of any piece, so each gets one. And it gets a
        # copy: Python aborts if one of Arrow's threads frees a `bytes` while it exits.
        buffer = pa.allocate_buffer(len(BOM_UTF8) + len(data))
        view = memoryview(buffer).cast("B")
        view[: len(BOM_UTF8)], view[len(BOM_UTF8) :] = BOM_UTF8, data
        return arrow_csv.read_csv(
            pa.BufferReader(buffer),
            arrow_csv.ReadOptions(use_threads=False, block_size=len(data) + 16, column_names=names),
            arrow_csv.ParseOptions(
                delimiter=self.delimiter,
                quote_char=self.quote or False,
                newlines_in_values=True,
                ignore_empty_lines=not keep_blank,
            ),
            arrow_csv.ConvertOptions(
                check_utf8=False,
                column_types=types,
                null_values=nulls,
                strings_can_be_null=True,
                include_columns=list(types),
            ),
        )


def _compile(pattern: str) -> re.Pattern[bytes]:
    return re.compile(pattern.encode(), re.DOTALL)
