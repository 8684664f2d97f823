"""One pass over the rows of a CSV file."""

from __future__ import annotations

from codecs import BOM_UTF8
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from dataspot import figures
from dataspot.errors import DataError
from dataspot.formats.text.dialect import Dialect
from dataspot.formats.text.header import narrow_header, read_header
from dataspot.formats.text.lines import LINE_BREAK, Lines, Piece, place, search
from dataspot.formats.text.options import CsvOptions
from dataspot.formats.text.plain import plain_rows
from dataspot.formats.text.profile import (
    LITERALS,
    MOMENTS,
    FileProfile,
    Kind,
    Profile,
    holds,
    is_text,
    observe,
)
from dataspot.formats.text.spelling import Spelling
from dataspot.storage.files import ByteSource
from dataspot.values.arrays import whole
from dataspot.values.parsing import parse_text

_ENCODING_HINT = (
    "Set csv.encoding, such as cp1252 for Excel's CSV, or utf-16-le. "
    "A compressed file needs its extension, such as .gz."
)


class CsvPass:
    def __init__(
        self, source: ByteSource, options: CsvOptions, spelling: Spelling, head_only: bool
    ) -> None:
        self._source, self._options, self._spelling = source, options, spelling
        self._head_only = head_only
        self.ascending: list[str] = []
        self.lines = Lines(source, options.encoding, _ENCODING_HINT, head_only)
        self.header = read_header(self.lines, options)
        self._standard = Dialect(self.header.dialect.delimiter, options.quote, None)
        self._blank_is_null = len(self.header.names) == 1 and options.empty_rows != "skip"

    def survey(self, findings: FileProfile) -> int:
        """Check every row, fill in the profiles, and return the number of rows."""
        lines, rows, all_plain = self.lines, 0, True
        profiles = [findings.profiles.get(name) for name in self.header.names]
        pattern = None
        # A small first piece shows the kinds of value, after which most rows are plain.
        for written in lines.pieces(small_start=not self._head_only):
            if pattern is not None:
                rows += self._take_plain_rows(pattern)
                if all_plain:
                    findings.plain_bytes = lines.taken
                if not (written := lines.whole()).data:
                    continue
            plain = False
            if (piece := self.take(written)).data:
                self._refuse_second_header(piece)
                rows += self._observe(piece, findings, is_head=not rows and not written.last)
                if not written.last:
                    pattern = plain_rows(profiles, self.header.dialect, self._spelling)
                    plain = all_plain and self._is_plain(written, pattern)
            if all_plain := all_plain and plain:
                findings.plain_bytes = lines.taken
        self._source.meter.count_decoded(rows * len(findings.profiles))
        return lines.rows_in_all(rows)

    def _take_plain_rows(self, pattern: str) -> int:
        """Takes pieces until one is not plain, and returns their number of rows."""
        header = self.header.text + b"\n"
        header_is_plain = search(header, pattern) or search(BOM_UTF8 + header, pattern)

        def check(piece: Piece) -> bool | None:
            if not self._is_plain(piece, pattern):
                return None
            if header_is_plain:
                self._refuse_second_header(piece)
            return True

        first = self.lines.line
        for _ in self.lines.take_while(check):
            pass
        return self.lines.line - first

    def _is_plain(self, piece: Piece, pattern: str | None) -> bool:
        data = piece.data
        if pattern is None or self._standard.has_bare_rows(data):
            return False
        if len(self.header.names) == 1 and search(data, r"^[\r\n]|\n\n|\r\r|\n\r"):
            return False  # With one column, the pattern takes a blank line for a row.
        return search(data, pattern)

    def _observe(self, piece: Piece, findings: FileProfile, is_head: bool) -> int:
        kinds, spelling = LITERALS | MOMENTS, self._spelling
        # Files with semicolons mostly come from locales that write a thousand as 1.000.
        if self._standard.delimiter == ";" and self._options.decimal_mark is None:
            kinds |= {Kind.GROUPED}
        undecided = [name for name, profile in findings.profiles.items() if not is_text(profile)]
        table = self.parse(piece, dict.fromkeys(undecided, pa.string()))
        for name in undecided:
            profile, text = findings.profiles[name], table[name].combine_chunks()
            observe(profile, text, partial(self._line_of, piece), spelling, kinds)
            if is_head and _ascends(text, profile):
                self.ascending.append(name)
            if spelling.any_clear_date and MOMENTS & profile.keys():
                text = spelling.unpadded(text)
                if not spelling.moments(text).equals(text):
                    findings.respelled.add(name)
        return int(table.num_rows)

    def take(self, piece: Piece) -> Piece:
        """Take the piece's complete rows, and return them as Arrow is to read them."""
        if self._blank_is_null and self._options.empty_rows is None:
            piece = piece._replace(data=_without_blank_end(piece.data))
        written, data = self.header.dialect.checked(piece, self.lines.file)
        if not self._blank_is_null and self._options.empty_rows != "keep":
            data = self._standard.blank_bare_rows(data)
        self.lines.take(written)
        return Piece(data, piece.line)

    def parse(self, piece: Piece, types: Mapping[str, pa.DataType]) -> pa.Table:
        names, nulls = self.header.names, self._spelling.nulls
        types = types or {names[0]: pa.string()}  # Given no column, Arrow would read them all.
        try:
            return self._standard.parse(piece.data, names, types, nulls, self._blank_is_null)
        except pa.ArrowInvalid:
            raise self._ragged(piece) from None

    def values(self, column: pa.ChunkedArray, wanted: pa.Field, piece: Piece) -> pa.Array:
        values = whole(column)
        if values.type != pa.string():
            return values
        text = self._spelling.unpadded(values) if self.header.trim else values
        return self._spelling.read(text, wanted, self.lines.file, partial(self._line_of, piece))

    def _line_of(self, piece: Piece, row: int) -> int:
        rows = self._standard.rows(piece)
        lines = (line for line, text in rows if text.strip(b"\r\n") or self._blank_is_null)
        return next(islice(lines, row, None))

    def _ragged(self, piece: Piece) -> DataError:
        width = len(self.header.names)
        for line, text in self._standard.rows(piece):
            if text.strip(b"\r\n") and (count := self._standard.width(text)) != width:
                hint = (
                    "Quote fields that hold the delimiter, such as decimal commas."
                    if count > width
                    else "The row may be cut short, be a note, or hold an unquoted line break."
                )
                named = "the header has" if self.header.text else "csv.columns names"
                return DataError(
                    f"the row has {figures.count(count, 'field')}, but {named} {width}",
                    place(self.lines.file, line),
                    f"{hint} For a title above the header, set csv.skip_rows; for another "
                    "delimiter, csv.delimiter.",
                )
        return DataError("the text from here on is not CSV", place(self.lines.file, piece.line))

    def _refuse_second_header(self, piece: Piece) -> None:
        header, names, data = self.header.text, self.header.names, piece.data
        # One name, or single letters, may well be values too.
        if self._options.columns or len(names) == 1 or all(len(name) == 1 for name in names):
            return
        starts = (b"\n", b"\r", BOM_UTF8)
        if header in data and (data.startswith(header) or any(s + header in data for s in starts)):
            for line, text in self._standard.rows(piece):
                if text.removeprefix(BOM_UTF8).rstrip(b"\r\n") == header:
                    raise DataError(
                        "the header is repeated, as when files are joined",
                        place(self.lines.file, line),
                        "Remove the row. If it is data, name the columns in csv.columns.",
                    )

    def refuse_names_in_title(self, named: Iterable[str]) -> None:
        """A "title" that has a column which the header lacks was the header after all."""
        missing = set(named) - set(self.header.names)
        for line, fields in self.header.title:
            if missing.intersection(fields):
                raise narrow_header(place(self.lines.file, line), self.header.line)


def _ascends(text: pa.Array, profile: Profile) -> bool:
    values = parse_text(text, pa.int64()) if holds(pa.int64(), profile) else text
    return bool(pc.all(pc.less(values[:-1], values[1:])).as_py())


def _without_blank_end(data: bytes) -> bytes:
    """Blank lines are only known to be between values once a value follows."""
    text = data.rstrip(b"\r\n")
    end = LINE_BREAK.match(data, len(text))
    return data[: end.end()] if text and end else b""
