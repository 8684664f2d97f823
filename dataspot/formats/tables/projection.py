"""What to read from each of a table's files to get the columns and paths that rules want."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import pyarrow as pa

from dataspot.formats.base import Format, Layout
from dataspot.formats.fields import with_fields
from dataspot.formats.parquet import ParquetFormat
from dataspot.formats.tables.columns import Matching
from dataspot.records import record
from dataspot.storage.files import ByteSource
from dataspot.values.fields import FieldPath, Step, children, is_path, resolve


@record(slots=True)
class Origin:
    """How one file gives a column of the table, or a path into one."""

    stored: pa.Field | None
    """What is read from the file; None if the file lacks the column."""
    wanted: pa.Field
    """The same as the table has it."""
    steps: tuple[Step, ...]
    """What is then taken out of it, where the file cannot give the path's values alone."""


@record(slots=True)
class StoredFile:
    """A table's file as plain Parquet."""

    format: Format
    layout: Layout
    origins: dict[str, Origin]


class Projection:
    def __init__(self, table: pa.Schema, matching: Matching, names: Collection[str]) -> None:
        self._table, self._matching = table, matching
        self._paths = {name: path for name in sorted(names) if (path := resolve(table, name))}
        nested = [path.field(table) for path in self._paths.values() if path.steps]
        self.schema = pa.schema([*table, *nested])
        # Only a footer tells a file's names for the columns, so they are guessed first.
        self._guesses = {name for path in self._paths.values() for name in self._usual_names(path)}
        self._format = with_fields(ParquetFormat(), self._guesses)
        self._last: tuple[pa.Schema | None, dict[str, Origin]] = None, {}

    def inspect(self, source: ByteSource) -> StoredFile:
        format, layout = self._format, self._format.inspect(source, self._guesses)
        schema, origins = self._last
        if layout.schema is schema:  # Files that were written alike share one schema object.
            return StoredFile(format, layout, origins)
        places = self._stored_paths(layout.schema, source.file.name)
        needed = {place.name for place in places.values()}
        if not needed <= self._guesses:  # It was written before a column was renamed.
            format = with_fields(ParquetFormat(), needed)
            layout = format.inspect(source, needed)
            return StoredFile(format, layout, self._origins(places, layout.schema))
        origins = self._origins(places, layout.schema)
        self._last = layout.schema, origins
        return StoredFile(format, layout, origins)

    def _usual_names(self, path: FieldPath) -> Sequence[str]:
        column = self._table.field(path.column)
        names, steps = self._matching.usual_names(column), list[Step]()
        for step in path.steps:
            column = dict(children(column.type)).get(step, column)
            steps.append(self._matching.usual_names(column)[0] if isinstance(step, str) else step)
        return [FieldPath(name, tuple(steps)).name for name in names]

    def _stored_paths(self, schema: pa.Schema, file: str) -> dict[str, FieldPath]:
        """What to read for each path: its own values if the file has them, or else its column."""
        stored = [column for column in schema if not is_path(column)]
        wanted = [self._table.field(path.column) for path in self._paths.values()]
        found, places = self._matching.find(wanted, stored, file), {}
        for (name, path), column, at in zip(self._paths.items(), wanted, found, strict=True):
            if at is None:
                continue
            place = self._matching.stored_path(column, path.steps, stored[at], file)
            # A column of the file may have dots in its name, and so hide the path.
            if place is None or (place.steps and resolve(schema, place.name) != place):
                place = FieldPath(stored[at].name)
            places[name] = place
        return places

    def _origins(self, places: dict[str, FieldPath], schema: pa.Schema) -> dict[str, Origin]:
        origins = {}
        for name, path in self._paths.items():
            place = places.get(name)
            stored = place.field(schema) if place else None
            if place and place.steps:
                origins[name] = Origin(stored, path.field(self._table), ())
            else:
                origins[name] = Origin(stored, self._table.field(path.column), path.steps)
        return origins
