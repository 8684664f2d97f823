"""JSON Lines files."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import field
from itertools import accumulate, chain
from typing import Any

import pyarrow as pa

from dataspot.errors import DataError
from dataspot.formats.base import Layout
from dataspot.formats.text.lines import MAX_COLUMNS, Lines, place
from dataspot.formats.text.objects import ONE_PER_LINE, Row, as_text, checked_objects, objects
from dataspot.formats.text.paths import Path, structure
from dataspot.formats.text.profile import (
    LITERALS,
    MOMENTS,
    FileProfile,
    Profile,
    describe,
    is_text,
    observe,
)
from dataspot.formats.text.spelling import Spelling
from dataspot.formats.text.tables import TextFormat
from dataspot.records import record
from dataspot.storage.files import ByteSource
from dataspot.values.fields import MAX_DEPTH, starts_of

_SPELLING = Spelling()
_FIRST_ROWS = 100
_BATCH_LINES = 3000  # With more objects alive at once, Python slows down.
_STAND_INS = {list: "[...]", dict: "{...}"}


@record
class JsonLinesFormat(TextFormat):
    types: dict[str, pa.DataType] = field(default_factory=dict)
    head_only: bool = False

    name = "jsonl"

    def inspect(self, source: ByteSource, columns: Collection[str] | None) -> Layout:
        findings, text = FileProfile(source.file.name, is_csv=False), self._lines(source)
        file, profiles = findings.file, findings.profiles
        named = sorted({*(columns or ()), *self.types})
        paths: dict[Path, Profile] = {
            Path(name): {} for name in named if 1 < len(starts_of(name)) <= MAX_DEPTH + 1
        }
        keys: dict[str, None] = {}
        count, first_rows = 0, list[Row]()
        for lines, texts in _batches(text):
            rows = checked_objects(texts, lines, file)
            count += len(rows)
            first_rows += rows[: _FIRST_ROWS - len(first_rows)]
            present = dict.fromkeys(chain.from_iterable(rows))
            _refuse_many_keys(keys, present, lines, rows, file)
            keys |= present
            for key in present if columns is None else present.keys() & columns:
                _observe(profiles.setdefault(key, {}), [row.get(key) for row in rows], lines)
            for path, profile in paths.items():
                _observe(profile, *_leaves(path, path.follow(lines, rows), lines))
        source.meter.count_decoded(count * len(profiles))
        for path, profile in paths.items():
            # Below a key that is always null or [], any path is there, and is null.
            rooted = not keys.keys().isdisjoint(starts_of(path.name))
            if path.name not in keys and rooted and (path.reached or not path.astray):
                profiles[path.name], findings.paths[path.name] = profile, path.through_lists
        names = [*keys, *findings.paths]
        if not text.ended:  # A key that the head lacks may come later.
            names += sorted(set(columns or ()) - set(names))
            findings.profiles = {name: {} for name in columns or ()} | profiles
        first_rows += [path.astray for path in paths if path.astray]
        findings.structure = pa.schema(structure(first_rows) if first_rows else [])
        return describe(names, text.rows_in_all(count), findings, self.types)

    def structure(self, layout: Layout) -> pa.Schema:
        return layout.detail.structure

    def batches(
        self, source: ByteSource, findings: FileProfile, fields: Sequence[pa.Field]
    ) -> Iterator[tuple[int, list[pa.Array]]]:
        for lines, texts in _batches(self._lines(source)):
            rows = objects(texts)
            yield len(rows), [_column(wanted, lines, rows, findings) for wanted in fields]

    def _lines(self, source: ByteSource) -> Lines:
        hint = "JSON must be saved as UTF-8. A compressed file needs its extension, such as .gz."
        return Lines(source, "utf-8", hint, self.head_only)


def _batches(lines: Lines) -> Iterator[tuple[list[int], list[bytes]]]:
    """The numbers and texts of the lines that are not blank."""
    lines.fill()
    if lines.pending.lstrip().startswith(b"["):
        hint = f"{ONE_PER_LINE} Convert an array with: jq -c '.[]'."
        raise DataError("the file holds a JSON array, not JSON Lines", lines.file, hint)
    for piece in lines.pieces():
        lines.take(piece.data)
        texts = piece.data.splitlines()
        numbers = [line for line, text in enumerate(texts, piece.line) if text.strip()]
        texts = list(filter(bytes.strip, texts))
        for at in range(0, len(texts), _BATCH_LINES):
            yield numbers[at : at + _BATCH_LINES], texts[at : at + _BATCH_LINES]


def _refuse_many_keys(
    earlier: Collection[str], present: Collection[str], lines: list[int], rows: list[Row], file: str
) -> None:
    if len(earlier) + len(present) <= MAX_COLUMNS:
        return
    seen = set(earlier)
    for line, row in zip(lines, rows, strict=True):
        seen.update(row)
        if len(seen) > MAX_COLUMNS:
            cause = f"the objects have more than the limit of {MAX_COLUMNS:,} different keys"
            raise DataError(cause, place(file, line), "Nest keys that are data under one key.")


def _observe(profile: Profile, values: list[Any], lines: list[int]) -> None:
    """Strings can be dates and times, and the other values numbers or truth values."""
    if is_text(profile):
        return
    classes = set(map(type, values)) - {type(None)}
    for first in sorted(classes, key=lambda class_: list(map(type, values)).index(class_)):
        alike = values if len(classes) == 1 else [v if type(v) is first else None for v in values]
        if first in _STAND_INS:
            alike = [None if value is None else _STAND_INS[first] for value in alike]
        text = pa.array(alike).cast(pa.string())
        observe(profile, text, lines.__getitem__, _SPELLING, MOMENTS if first is str else LITERALS)


def _leaves(path: Path, values: list[Any], lines: list[int]) -> tuple[list[Any], list[int]]:
    """A path's single values, and the line of each."""
    if not path.through_lists:
        return values, lines
    spread = [line for line, leaves in zip(lines, values, strict=True) for _ in leaves or ()]
    return list(chain.from_iterable(filter(None, values))), spread


def _column(wanted: pa.Field, lines: list[int], rows: list[Row], findings: FileProfile) -> pa.Array:
    name, file = wanted.name, findings.file

    def typed(values: list[Any], lines: list[int], as_field: pa.Field) -> pa.Array:
        return _SPELLING.read(as_text(values, lines, file), as_field, file, lines.__getitem__)

    if name not in findings.paths:
        return typed([row.get(name) for row in rows], lines, wanted)
    values = (path := Path(name)).follow(lines, rows)
    if path.misfit:
        line, fault = path.misfit
        hint = "Correct the line, or test the value with ->> in an `expression`."
        raise DataError(f"{fault}, so it has no {name!r}", place(file, line), hint)
    if not path.through_lists:
        return typed(values, lines, wanted)
    leaves = typed(*_leaves(path, values, lines), wanted.type.value_field.with_name(name))
    offsets = list(accumulate((len(value or ()) for value in values), initial=0))
    no_list = pa.array([value is None for value in values], pa.bool_())
    return pa.LargeListArray.from_arrays(offsets, leaves, wanted.type, mask=no_list)
