"""What CSV and JSON Lines share: one pass finds types and counts rows, the next reads columns."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from dataspot.errors import DataError
from dataspot.formats.base import FileReader, Format, Layout
from dataspot.formats.text.profile import FileProfile, settle_types
from dataspot.storage.files import ByteSource
from dataspot.values.arrays import blank_table


class TextFormat(Format):
    types: dict[str, pa.DataType]
    head_only: bool

    seekable = False

    def heads(self) -> Format:
        return replace(self, head_only=True)  # type: ignore[type-var]

    @property
    def declared(self) -> Collection[str]:
        return self.types

    def settle(self, layouts: Sequence[Layout]) -> pa.Schema:
        return settle_types(layouts, self.types)

    def open(self, source: ByteSource, layout: Layout, schema: pa.Schema) -> FileReader:
        return _Reader(self, source, layout, schema)

    @abstractmethod
    def batches(
        self, source: ByteSource, findings: FileProfile, fields: Sequence[pa.Field]
    ) -> Iterator[tuple[int, list[pa.Array]]]:
        """Each batch's number of rows, and its values of each field."""


@dataclass
class _Reader(FileReader):
    format: TextFormat
    source: ByteSource
    layout: Layout
    schema: pa.Schema

    def stream(self, unit: int, columns: Sequence[str]) -> Iterator[pa.Table]:
        left, fields = self.layout.unit_rows[0], [self.schema.field(name) for name in columns]
        for rows, arrays in self.format.batches(self.source, self.layout.detail, fields):
            self.source.meter.count_decoded(rows * len(columns))
            left -= rows
            if left < 0:
                break
            if rows:
                yield pa.table(arrays, list(columns)) if columns else blank_table(rows)
        if left:
            hint = "Validate again once nothing is writing to it."
            raise DataError("the file changed during the run", self.source.file.name, hint)
