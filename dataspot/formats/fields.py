"""Paths into nested columns, for formats whose readers know only whole columns."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from dataspot.formats.base import Claims, FileReader, Format, Layout, Span
from dataspot.records import record
from dataspot.storage.files import ByteSource
from dataspot.values.fields import FieldPath, extract, paths_among, starts_of


def with_fields(format: Format, columns: Collection[str]) -> Format:
    """The format, able to read any of these names that is a path as one more column."""
    if format.reads_fields or not format.seekable:
        return format
    return _Extracting(format) if any(len(starts_of(name)) > 1 for name in columns) else format


@record(slots=True)
class _Detail:
    whole_columns: Layout
    paths: dict[str, FieldPath]


@record
class _Extracting(Format):
    """Reads the top-level column, and takes the path's values out of it."""

    inner: Format

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.inner.name

    def inspect(self, source: ByteSource, columns: Collection[str] | None) -> Layout:
        starts = None if columns is None else {s for name in columns for s in starts_of(name)}
        layout = self.inner.inspect(source, starts)
        paths = paths_among(layout.schema, columns or ())
        fields = [path.field(layout.schema) for path in paths.values()]

        def with_paths(sizes: dict[str, Any]) -> dict[str, Any]:
            return sizes | {n: sizes[p.column] for n, p in paths.items() if p.column in sizes}

        return replace(
            layout,
            schema=pa.schema([*layout.schema, *fields], layout.schema.metadata),
            stored_bytes=with_paths(layout.stored_bytes),
            unpacked_bytes=with_paths(layout.unpacked_bytes),
            detail=_Detail(layout, paths),
        )

    def open(self, source: ByteSource, layout: Layout, schema: pa.Schema) -> FileReader:
        reader = self.inner.open(source, layout.detail.whole_columns, schema)
        return _ExtractingReader(reader, layout.detail.paths)


class _ExtractingReader(FileReader):
    def __init__(self, inner: FileReader, paths: dict[str, FieldPath]) -> None:
        self._inner, self._paths = inner, paths

    def stream(self, unit: int, columns: Sequence[str]) -> Iterator[pa.Table]:
        paths = [self._path(name) for name in columns]
        for table in self._inner.stream(unit, list(dict.fromkeys(path.column for path in paths))):
            arrays = [extract(table[path.column], path.steps) for path in paths]
            yield pa.table(arrays, list(columns)) if columns else table

    def block_starts(self, unit: int, column: str) -> np.ndarray:
        return self._inner.block_starts(unit, self._path(column).column)

    def requests_for_blocks(self, unit: int, column: str) -> int:
        return self._inner.requests_for_blocks(unit, self._path(column).column)

    def block_claims(self, unit: int, column: str) -> Claims:
        if column in self._paths:
            return super().block_claims(unit, column)
        return self._inner.block_claims(unit, column)

    def read(self, unit: int, column: str, spans: Sequence[Span]) -> pa.ChunkedArray:
        path = self._path(column)
        return extract(self._inner.read(unit, path.column, spans), path.steps)

    def _path(self, name: str) -> FieldPath:
        return self._paths.get(name) or FieldPath(name)
