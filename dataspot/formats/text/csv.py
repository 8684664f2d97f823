"""CSV and TSV files."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import field, replace
from functools import partial
from itertools import starmap

import pyarrow as pa

from dataspot import figures
from dataspot.errors import ValueInDataError
from dataspot.formats.base import Layout
from dataspot.formats.text.csv_pass import CsvPass
from dataspot.formats.text.hints import hint_for
from dataspot.formats.text.lines import Piece, place
from dataspot.formats.text.options import CsvOptions
from dataspot.formats.text.profile import (
    FileProfile,
    Kind,
    describe,
    holds,
    is_ambiguous,
)
from dataspot.formats.text.spelling import Spelling, is_number
from dataspot.formats.text.tables import TextFormat
from dataspot.records import record
from dataspot.storage.files import ByteSource


@record
class CsvFormat(TextFormat):
    options: CsvOptions
    types: dict[str, pa.DataType] = field(default_factory=dict)
    head_only: bool = False

    name = "csv"

    @property
    def spelling(self) -> Spelling:
        options = self.options
        return Spelling(
            ("", *options.null_values),
            options.decimal_mark or ".",
            options.thousands,
            options.date_formats,
            is_csv=True,
            any_clear_date=not options.date_formats,
        )

    def inspect(self, source: ByteSource, columns: Collection[str] | None) -> Layout:
        scan = self._pass(source)
        header, findings = scan.header, FileProfile(source.file.name, is_csv=True)
        named = [
            name for name in (*(columns or ()), *self.types) if name not in source.file.partition
        ]
        findings.aliases = _aliases(named, header.names)
        scan.refuse_names_in_title(name for name in named if name not in findings.aliases)
        findings.title_lines = header.line - 1 if header.title else 0
        asked = set(map(findings.written, header.names if columns is None else columns))
        asked.update(header.unnamed)
        profiles = findings.profiles
        profiles.update({name: {} for name in header.names if name in asked})
        rows = scan.survey(findings)
        profiles |= {a: profiles[name] for a, name in findings.aliases.items() if name in profiles}
        # Spreadsheets leave delimiters at the ends of rows.
        leftovers = {name for name in header.unnamed if not profiles[name]}
        names = [name for name in header.names if name not in leftovers]
        layout = describe(names, rows, findings, self.types)
        return replace(layout, ascending=frozenset(scan.ascending))

    def batches(
        self, source: ByteSource, findings: FileProfile, fields: Sequence[pa.Field]
    ) -> Iterator[tuple[int, list[pa.Array]]]:
        declared = set(map(findings.written, self.types))
        for wanted in fields:
            if findings.written(wanted.name) in declared:
                _refuse_ambiguous(findings, wanted)
        scan, columns = self._pass(source), [findings.written(f.name) for f in fields]
        as_text = dict.fromkeys(columns, pa.string())
        # In plain rows, Arrow can convert the values as it parses them.
        converted = as_text | {
            column: wanted.type
            for column, wanted in zip(columns, fields, strict=True)
            if columns.count(column) == 1
            and holds(wanted.type, findings.profiles.get(column, [Kind.TEXT]))
        }

        def batch(piece: Piece, table: pa.Table) -> tuple[int, list[pa.Array]]:
            pairs = zip(columns, fields, strict=True)
            return len(table), [scan.values(table[name], wanted, piece) for name, wanted in pairs]

        parse_plain = partial(scan.parse, types=converted)
        yield from starmap(batch, scan.lines.take_while(parse_plain, findings.plain_bytes))
        for written in scan.lines.pieces():
            if (piece := scan.take(written)).data:
                yield batch(piece, scan.parse(piece, as_text))

    def _pass(self, source: ByteSource) -> CsvPass:
        return CsvPass(source, self.options, self.spelling, self.head_only)

    def parse(self, text: pa.Array, type: pa.DataType, strict: bool = False) -> pa.Array:
        spelling = replace(self.spelling, any_clear_date=False) if strict else self.spelling
        return spelling.parse(spelling.unpadded(text), type)

    def remarks(self, layouts: Sequence[Layout], schema: pa.Schema) -> list[str]:
        files: list[FileProfile] = [layout.detail for layout in layouts]
        remarks = []
        if titled := [found for found in files if found.title_lines]:
            lines = figures.count(titled[0].title_lines, "line")
            remarks.append(f"skipped a title of {lines} {_in_files(titled)}")
        for column in schema:
            name, is_time = column.name, pa.types.is_temporal(column.type)
            if alike := [found for found in files if name in found.aliases]:
                header = alike[0].written(name)
                remarks.append(f"read the header {header!r} as {name!r} {_in_files(alike)}")
            if is_time and (dated := [f for f in files if f.written(name) in f.respelled]):
                remarks.append(f"read dates in {name!r} that are not ISO 8601 {_in_files(dated)}")
        return remarks


def _aliases(named: Iterable[str], header: Sequence[str]) -> dict[str, str]:
    """The names that differ from exactly one of the header's only in letter case, and that one."""
    spellings: dict[str, list[str]] = {}
    for name in header:
        spellings.setdefault(name.casefold(), []).append(name)
    alike = {name: spellings.get(name.casefold(), []) for name in sorted(named)}
    return {name: found[0] for name, found in alike.items() if len(found) == 1 and found != [name]}


def _refuse_ambiguous(findings: FileProfile, wanted: pa.Field) -> None:
    profile = findings.profiles.get(wanted.name, {})
    if is_number(wanted.type) and is_ambiguous(profile):
        line, value = profile[Kind.GROUPED]
        raise ValueInDataError(
            f"{value!r} in column {wanted.name!r} is ambiguous",
            place(findings.file, line),
            hint_for(value, is_csv=True),
            redacted=f"a number in column {wanted.name!r} is ambiguous",
        )


def _in_files(files: Sequence[FileProfile]) -> str:
    others = f" and {figures.count(len(files) - 1, 'more file')}" if len(files) > 1 else ""
    return f"in {files[0].file}{others}"
