"""JSON Lines files. Arrow reads the pieces that are shaped like earlier ones, Python the rest."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json as arrow_json

from dataspot.errors import DataError
from dataspot.formats.base import FileReader, Format, Layout
from dataspot.formats.text.lines import (
    LINE_BREAK,
    MAX_COLUMNS,
    Lines,
    Piece,
    arrow_buffer,
    count_lines,
    place,
    search,
)
from dataspot.formats.text.objects import (
    ARRAY_HINT,
    SCALAR_TYPES,
    ObjectSchema,
    as_text,
    numbered_lines,
    objects,
    scalar_class,
)
from dataspot.formats.text.profile import (
    LITERALS,
    MOMENTS,
    Findings,
    Profile,
    describe,
    is_text,
    observe,
    settle_types,
)
from dataspot.formats.text.spelling import Spelling
from dataspot.formats.text.tables import counted, table_of
from dataspot.storage.files import ByteSource

_SPELLING = Spelling()
_FIRST_LINES = 32
# Arrow stores a null for each key that an object lacks.
_MAX_CELLS = 8_000_000
_ONE_OBJECT_A_LINE = r"^(?:[ \t]*(?:\{[^\r\n]*\}[ \t]*)?[\r\n])*$"


@dataclass(frozen=True)
class JsonLinesFormat(Format):
    types: dict[str, pa.DataType] = field(default_factory=dict)
    head_only: bool = False

    name = "jsonl"
    seekable = False

    def heads(self) -> Format:
        return replace(self, head_only=True)

    def inspect(self, source: ByteSource, columns: Collection[str] | None) -> Layout:
        survey = _Survey(source.file.name, None if columns is None else set(columns))
        lines = _lines(source, self.head_only)
        for piece in _pieces(lines):
            if not survey.rows:
                first, piece = _split(piece, _FIRST_LINES)
                survey.add_by_python(first)
            if piece.data and not survey.add_by_arrow(piece):
                survey.add_by_python(piece)
        source.meter.count_decoded(survey.rows * len(survey.profiles))
        if not lines.ended:  # A key that the head lacks may come later.
            for name in sorted(set(columns or ()) - set(survey.names)):
                survey.names[name], survey.profiles[name] = None, {}
        findings = Findings(source.file.name, survey.profiles, survey.stored())
        rows = lines.rows_in_all(survey.rows)
        return describe(list(survey.names), rows, findings, self.types, is_csv=False)

    @property
    def declared(self) -> Collection[str]:
        return self.types

    def settle(self, layouts: Sequence[Layout]) -> pa.Schema:
        return settle_types(layouts, self.types, is_csv=False)

    def open(self, source: ByteSource, layout: Layout, schema: pa.Schema) -> FileReader:
        return _Reader(source, layout, schema, self.head_only)


class _Survey:
    """What a file's lines have shown so far."""

    def __init__(self, file: str, asked: set[str] | None) -> None:
        self._file, self._asked = file, asked
        self.rows = 0
        self.names: dict[str, None] = {}
        self.profiles: dict[str, Profile] = {}
        self._classes: dict[str, set[type]] = defaultdict(set)
        self._shape = ObjectSchema()

    def stored(self) -> dict[str, pa.DataType]:
        types = {frozenset([kind]): type for kind, type in SCALAR_TYPES.items()}
        types |= {frozenset(): pa.null(), frozenset([int, float]): pa.float64()}
        classes = {name: frozenset(self._classes[name]) for name in self.profiles}
        return {name: types[found] for name, found in classes.items() if found in types}

    def add_by_arrow(self, piece: Piece) -> bool:
        """False, with nothing added, unless the piece has the known shape."""
        data, shape = piece.data, self._shape
        if not shape.regular or data.count(b"{") * shape.fields > _MAX_CELLS:
            return False
        # Arrow also accepts objects that share a line or span several.
        if not search(data, _ONE_OBJECT_A_LINE):
            return False
        table = _read(piece, shape.schema(), others="error")
        if table is None or table.num_rows != _count_rows(piece):
            return False
        columns = {
            name: table[name].combine_chunks()
            for name, profile in self.profiles.items()
            if not is_text(profile)
        }
        if any(v.type == pa.float64() and _may_be_rounded(v) for v in columns.values()):
            return False
        for name, values in columns.items():
            line_of = partial(_line_of, piece)
            if values.type == pa.string():
                observe(self.profiles[name], values, line_of, _SPELLING, MOMENTS)
            elif values.type == pa.int64() and _may_be_rounded(values):
                observe(self.profiles[name], values.cast(pa.string()), line_of, _SPELLING, LITERALS)
        self.rows += table.num_rows
        return True

    def add_by_python(self, piece: Piece) -> None:
        found: dict[tuple[str, bool], list[tuple[int, Any]]] = defaultdict(list)
        for line, row in objects(piece, self._file):
            self.rows += 1
            self._shape.add(row)
            for name, value in row.items():
                if name not in self.names:
                    self._add_column(name, line)
                if value is not None and name in self.profiles:
                    self._classes[name].add(kind := scalar_class(value))
                    found[name, kind is str].append((line, value))
        for (name, quoted), cells in found.items():
            if not is_text(self.profiles[name]):
                text = pa.array([_brief(value) for _, value in cells], pa.string())
                lines = [line for line, _ in cells]
                kinds = MOMENTS if quoted else LITERALS
                observe(self.profiles[name], text, lines.__getitem__, _SPELLING, kinds)

    def _add_column(self, name: str, line: int) -> None:
        self.names[name] = None
        if len(self.names) > MAX_COLUMNS:
            cause = f"the objects have more than the limit of {MAX_COLUMNS:,} different keys"
            raise DataError(
                cause, place(self._file, line), "Nest keys that are data under one key."
            )
        if self._asked is None or name in self._asked:
            self.profiles[name] = {}


@dataclass
class _Reader(FileReader):
    source: ByteSource
    layout: Layout
    schema: pa.Schema
    head_only: bool

    def stream(self, unit: int, columns: Sequence[str]) -> Iterator[pa.Table]:
        return counted(self._tables(columns), self.layout)

    def _tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        file, stored = self.source.file.name, self.layout.detail.stored
        fields = {name: self.schema.field(name) for name in columns}
        # Only Python keeps the digits of a fraction as they were written.
        by_arrow = all(
            name in stored and (stored[name] != pa.float64() or wanted.type == pa.float64())
            for name, wanted in fields.items()
        )
        for piece in _pieces(_lines(self.source, self.head_only)):
            if not fields:
                yield table_of([], [], _count_rows(piece))
                continue
            table = None
            if by_arrow:
                table = _read(piece, pa.schema([(n, stored[n]) for n in fields]), others="ignore")
            if table is None:
                table = _read_text(piece, list(fields), file)
            arrays = {}
            for name, wanted in fields.items():
                values = table[name].combine_chunks()
                if values.type != wanted.type:
                    line_of = partial(_line_of, piece)
                    values = _SPELLING.read(values.cast(pa.string()), wanted, file, line_of)
                arrays[name] = values
            self.source.meter.count_decoded(table.num_rows * len(fields))
            yield table_of([arrays[name] for name in columns], columns, table.num_rows)


def _lines(source: ByteSource, head_only: bool) -> Lines:
    hint = "JSON must be saved as UTF-8. A compressed file needs its extension, such as .gz."
    return Lines(source, "utf-8", hint, head_only)


def _pieces(lines: Lines) -> Iterator[Piece]:
    lines.fill()
    if lines.pending.lstrip().startswith(b"["):
        raise DataError("the file holds a JSON array, not JSON Lines", lines.file, ARRAY_HINT)
    for data in lines:
        yield lines.take(len(data))


def _split(piece: Piece, count: int) -> tuple[Piece, Piece]:
    size = max(found.end() for found in islice(LINE_BREAK.finditer(piece.data), count))
    return Piece(piece.data[:size], piece.line), Piece(piece.data[size:], piece.line + count)


def _count_rows(piece: Piece) -> int:
    if search(piece.data, r"(?:^|\n)[^{]|\r[^\n{]"):
        return sum(1 for _ in numbered_lines(piece))
    return count_lines(piece.data)


def _line_of(piece: Piece, row: int) -> int:
    return next(islice(numbered_lines(piece), row, None))[0]


def _read(piece: Piece, schema: pa.Schema, others: str) -> pa.Table | None:
    """None if the lines do not fit the schema."""
    try:
        table = arrow_json.read_json(
            pa.BufferReader(arrow_buffer(piece.data)),
            arrow_json.ReadOptions(use_threads=False, block_size=len(piece.data) + 1),
            arrow_json.ParseOptions(explicit_schema=schema, unexpected_field_behavior=others),
        )
        table.validate(full=True)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None
    return table


def _read_text(piece: Piece, names: list[str], file: str) -> pa.Table:
    texts: dict[str, list[str | None]] = {name: [] for name in names}
    for line, row in objects(piece, file):
        for name, column in texts.items():
            column.append(as_text(row.get(name), file, line))
    return pa.table({name: pa.array(column, pa.string()) for name, column in texts.items()})


def _brief(value: Any) -> str:
    """Enough of a value to tell its kind."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    return "[...]" if isinstance(value, list) else "{...}"


def _may_be_rounded(numbers: pa.Array) -> bool:
    """Whether any is near or past 2^53, where float64 stops holding every integer."""
    ends = pc.min_max(numbers).as_py().values()
    return any(end is not None and abs(end) >= 9e15 for end in ends)
