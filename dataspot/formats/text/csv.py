"""CSV and TSV files, read as text by Arrow and then given the dataset's types."""

from __future__ import annotations

from codecs import BOM_UTF8
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

import pyarrow as pa
import pyarrow.csv as arrow_csv

from dataspot.errors import DataError, ValueInDataError
from dataspot.formats.base import FileReader, Format, Layout
from dataspot.formats.text.dialect import Dialect
from dataspot.formats.text.header import read_header
from dataspot.formats.text.hints import hint_for
from dataspot.formats.text.lines import LINE_BREAK, Lines, Piece, arrow_buffer, place
from dataspot.formats.text.options import CsvOptions
from dataspot.formats.text.profile import (
    LITERALS,
    MOMENTS,
    Findings,
    Kind,
    Profile,
    describe,
    is_ambiguous,
    is_text,
    observe,
    settle_types,
)
from dataspot.formats.text.spelling import Spelling, is_number
from dataspot.formats.text.tables import counted, table_of
from dataspot.storage.files import ByteSource

_ENCODING_HINT = (
    "Set csv.encoding, such as cp1252 for Excel's CSV, or utf-16-le. "
    "A compressed file needs its extension, such as .gz."
)


@dataclass(frozen=True)
class CsvFormat(Format):
    options: CsvOptions
    types: dict[str, pa.DataType] = field(default_factory=dict)
    head_only: bool = False

    name = "csv"
    seekable = False

    def heads(self) -> Format:
        return replace(self, head_only=True)

    def inspect(self, source: ByteSource, columns: Collection[str] | None) -> Layout:
        scan = _Scan(source, self)
        names, unnamed = scan.header.names, scan.header.unnamed
        asked = set(names if columns is None else columns).union(unnamed)
        profiles: dict[str, Profile] = {name: {} for name in names if name in asked}
        kinds = LITERALS | MOMENTS
        # Semicolons come from the countries that write a thousand as 1.000.
        if scan.header.dialect.delimiter == ";" and self.options.decimal_mark is None:
            kinds |= {Kind.GROUPED}
        rows = 0
        for batch in scan:
            undecided = [name for name, profile in profiles.items() if not is_text(profile)]
            count, texts = scan.parse(batch, undecided)
            for name, text in zip(undecided, texts, strict=True):
                observe(profiles[name], text, batch.line_of, scan.spelling, kinds)
            rows += count
        # Spreadsheets leave delimiters at the ends of rows.
        leftovers = {name for name in unnamed if not profiles[name]}
        names = [name for name in names if name not in leftovers]
        rows = scan.lines.rows_in_all(rows)
        return describe(names, rows, Findings(source.file.name, profiles), self.types, is_csv=True)

    @property
    def spelling(self) -> Spelling:
        options = self.options
        nulls, mark = ("", *options.null_values), options.decimal_mark or "."
        return Spelling(nulls, mark, options.thousands, options.date_formats, is_csv=True)

    def parse(self, text: pa.Array, type: pa.DataType) -> pa.Array:
        return self.spelling.parse(self.spelling.unpadded(text), type)

    @property
    def declared(self) -> Collection[str]:
        return self.types

    def settle(self, layouts: Sequence[Layout]) -> pa.Schema:
        return settle_types(layouts, self.types, is_csv=True)

    def open(self, source: ByteSource, layout: Layout, schema: pa.Schema) -> FileReader:
        return _Reader(self, source, layout, schema)


@dataclass
class _Reader(FileReader):
    format: CsvFormat
    source: ByteSource
    layout: Layout
    schema: pa.Schema

    def stream(self, unit: int, columns: Sequence[str]) -> Iterator[pa.Table]:
        return counted(self._tables(columns), self.layout)

    def _tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        fields = [self.schema.field(name) for name in columns]
        for wanted in fields:
            if wanted.name in self.format.types and is_number(wanted.type):
                self._refuse_ambiguous(wanted.name)
        scan = _Scan(self.source, self.format)
        for batch in scan:
            count, texts = scan.parse(batch, columns)
            arrays = [
                scan.spelling.read(text, wanted, self.source.file.name, batch.line_of)
                for text, wanted in zip(texts, fields, strict=True)
            ]
            yield table_of(arrays, columns, count)

    def _refuse_ambiguous(self, name: str) -> None:
        profile = self.layout.detail.profiles.get(name, {})
        if is_ambiguous(profile):
            line, value = profile[Kind.GROUPED]
            raise ValueInDataError(
                f"{value!r} in column {name!r} is ambiguous",
                place(self.source.file.name, line),
                hint_for(value, is_csv=True),
                redacted=f"a number in column {name!r} is ambiguous",
            )


class _Batch:
    """Complete rows with standard quoting. Their lines are worked out only for messages."""

    def __init__(self, piece: Piece, dialect: Dialect, blank_is_null: bool) -> None:
        self.piece = piece
        self._rows = (line for line, text, _ in dialect.rows(piece) if text or blank_is_null)
        self._lines: list[int] = []

    def line_of(self, row: int) -> int:
        while len(self._lines) <= row:
            self._lines.append(next(self._rows))
        return self._lines[row]


class _Scan:
    """One pass over a file."""

    def __init__(self, source: ByteSource, format: CsvFormat) -> None:
        options = format.options
        self._source, self._options = source, options
        self.lines = Lines(source, options.encoding, _ENCODING_HINT, format.head_only)
        self.header = read_header(self.lines, options)
        self._standard = Dialect(self.header.dialect.delimiter, options.quote, None)
        self._blank_is_null = len(self.header.names) == 1 and options.empty_rows != "skip"
        self.spelling = format.spelling

    def __iter__(self) -> Iterator[_Batch]:
        lines = self.lines
        for data in lines:
            if self._blank_is_null and self._options.empty_rows is None:
                data = _without_blank_end(data)
            size, data = self.header.dialect.cut(Piece(data, lines.line), lines.file, lines.ended)
            line = lines.take(size).line
            if not self._blank_is_null and self._options.empty_rows != "keep":
                data = self._standard.blank_bare_rows(data)
            if data:
                self._refuse_second_header(piece := Piece(data, line))
                yield _Batch(piece, self._standard, self._blank_is_null)

    def parse(self, batch: _Batch, columns: Sequence[str]) -> tuple[int, list[pa.Array]]:
        """The number of rows, and the text of each column."""
        # Arrow reads every column if it is given none.
        included = list(dict.fromkeys(columns)) or self.header.names[:1]
        data = batch.piece.data
        try:
            table = arrow_csv.read_csv(
                # Arrow would drop a byte-order mark at the start of any piece, so each gets one.
                pa.BufferReader(arrow_buffer(BOM_UTF8 + data)),
                arrow_csv.ReadOptions(
                    use_threads=False, block_size=len(data) + 16, column_names=self.header.names
                ),
                arrow_csv.ParseOptions(
                    delimiter=self._standard.delimiter,
                    quote_char=self._standard.quote or False,
                    newlines_in_values=True,
                    ignore_empty_lines=not self._blank_is_null,
                ),
                arrow_csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(included, pa.string()),
                    null_values=list(self.spelling.nulls),
                    strings_can_be_null=True,
                    include_columns=included,
                ),
            )
        except pa.ArrowInvalid:
            raise self._ragged(batch.piece) from None
        self._source.meter.count_decoded(table.num_rows * len(columns))
        texts = [table[name].combine_chunks() for name in columns]
        if self.header.trim:
            texts = [self.spelling.unpadded(text) for text in texts]
        return table.num_rows, texts

    def _ragged(self, piece: Piece) -> DataError:
        width = len(self.header.names)
        for line, text, _ in self._standard.rows(piece):
            if text and (count := len(self._standard.split(text))) != width:
                hint = (
                    "Quote fields that hold the delimiter, such as decimal commas."
                    if count > width
                    else "The row may be cut short, be a note, or hold an unquoted line break."
                )
                named = "the header has" if self.header.text else "csv.columns names"
                return DataError(
                    f"the row has {count} field{'s' * (count > 1)}, but {named} {width}",
                    place(self.lines.file, line),
                    f"{hint} For a title above the header, set csv.skip_rows; for another "
                    "delimiter, csv.delimiter.",
                )
        self._standard.check(piece, self.lines.file, last=True)
        return DataError("the text from here on is not CSV", place(self.lines.file, piece.line))

    def _refuse_second_header(self, piece: Piece) -> None:
        header, names, data = self.header.text, self.header.names, piece.data
        # One name, or single letters, may well be values too.
        if self._options.columns or len(names) == 1 or all(len(name) == 1 for name in names):
            return
        starts = (b"\n", b"\r", BOM_UTF8)
        if header in data and (data.startswith(header) or any(s + header in data for s in starts)):
            for line, text, _ in self._standard.rows(piece):
                if text.removeprefix(BOM_UTF8) == header:
                    raise DataError(
                        "the header is repeated, as when files are joined",
                        place(self.lines.file, line),
                        "Remove the row. If it is data, name the columns in csv.columns.",
                    )


def _without_blank_end(data: bytes) -> bytes:
    """Blank lines are only known to be between values once a value follows."""
    text = data.rstrip(b"\r\n")
    end = LINE_BREAK.match(data, len(text))
    return data[: end.end()] if text and end else b""
