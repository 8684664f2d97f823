"""Takes one side's rows on a worker, and keeps them as tables or writes them as Parquet."""

from __future__ import annotations

from typing import TypeAlias

import pyarrow as pa
import pyarrow.parquet as pq

from dataspot.storage.staging import Scratch

ROW_GROUP_ROWS = 1 << 20
ROW_GROUP_BYTES = 64 << 20
FILE_BYTES = 64 << 20
"""A file is built in memory, so that a failed upload can be tried again. It ends past this size."""

Piece: TypeAlias = pa.Table | str
"""Some rows, or the path of the scratch file that holds them."""


class Output:
    """Keeps the rows in memory."""

    def __init__(self, schema: pa.Schema) -> None:
        self.rows = 0
        self._schema = schema
        self._waiting: list[pa.Table] = []

    def add(self, table: pa.Table) -> None:
        if table.num_rows:
            self.rows += table.num_rows
            self._waiting.append(table)

    def end_of_file(self) -> None:
        """The next rows come from another input file."""

    def finish(self) -> list[Piece]:
        return list(self._waiting)


class _ParquetOutput(Output):
    def __init__(self, schema: pa.Schema, scratch: Scratch) -> None:
        super().__init__(schema)
        self._scratch = scratch
        self._paths: list[Piece] = []
        self._open: tuple[pq.ParquetWriter, pa.BufferOutputStream] | None = None
        self._waiting_rows = self._waiting_bytes = 0

    def add(self, table: pa.Table) -> None:
        super().add(table)
        self._waiting_rows += table.num_rows
        self._waiting_bytes += table.get_total_buffer_size() if table.num_rows else 0
        # At half the limit, a batch that lost a few rows still makes one row group of its own.
        if self._waiting_rows >= ROW_GROUP_ROWS // 2 or self._waiting_bytes >= ROW_GROUP_BYTES:
            self._write_row_group()

    def end_of_file(self) -> None:
        # The categories of two files together may be too many for the column's type of index.
        if any(map(pa.types.is_dictionary, self._schema.types)):
            self._write_row_group()

    def finish(self) -> list[Piece]:
        self._write_row_group()
        self._save()
        return self._paths

    def _write_row_group(self) -> None:
        if not self._waiting:
            return
        table = pa.concat_tables(self._waiting)
        self._waiting, self._waiting_rows, self._waiting_bytes = [], 0, 0
        if self._open is None:
            sink = pa.BufferOutputStream()
            self._open = _writer(sink, self._schema), sink
        writer, sink = self._open
        writer.write_table(table, row_group_size=table.num_rows)
        if sink.tell() >= FILE_BYTES:
            self._save()

    def _save(self) -> None:
        if self._open is not None:
            (writer, sink), self._open = self._open, None
            writer.close()
            self._paths.append(self._scratch.save(sink.getvalue()))


def open_output(schema: pa.Schema, scratch: Scratch | None) -> Output:
    return Output(schema) if scratch is None else _ParquetOutput(schema, scratch)


def save_empty(schema: pa.Schema, scratch: Scratch) -> str:
    """A side with no rows still gets a file, so that readers find its columns."""
    sink = pa.BufferOutputStream()
    _writer(sink, schema).close()
    return scratch.save(sink.getvalue())


def _writer(sink: pa.BufferOutputStream, schema: pa.Schema) -> pq.ParquetWriter:
    """The page index lets dataspot sample the output cheaply."""
    return pq.ParquetWriter(sink, schema, write_page_index=True)
