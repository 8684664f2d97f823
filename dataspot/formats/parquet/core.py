"""The compiled page reader, behind the same calls as the Python one in `reference/`.

The core explains nothing. Where it is not in use, or declines some bytes, a call here gives None.
The caller then turns to the Python reader, which reads them or says what is wrong with them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, TypeVar

import pyarrow as pa

from dataspot.formats.parquet import minifile
from dataspot.formats.parquet.choice import is_built, reader_name
from dataspot.formats.parquet.chunks import LIMITS, Chunk, Encoded, PageList, understates_sizes
from dataspot.formats.parquet.detail import piece_bytes
from dataspot.formats.parquet.schema import Column, file_schema
from dataspot.storage.files import ByteSource, Damage, Range, Unsupported

if TYPE_CHECKING or is_built():
    from dataspot.formats.parquet import _core

T = TypeVar("T")
Decode = Callable[[Sequence[Range], Sequence[int]], pa.Array | None]


def parse_footer(data: bytes) -> tuple[_core.Footer, bytes] | None:
    """The footer, and its encoded schema."""

    def parse() -> tuple[_core.Footer, bytes]:
        encoded = _core.find_schema(data)
        footer = _core.Footer(data, _schema(encoded))
        _ = footer.orders  # It declines an order that it does not know.
        return footer, encoded

    return _unless_declined(parse) if reader_name() == "native" else None


def open_file(source: ByteSource, writer: bytes) -> CoreFile | None:
    # The faults of these writers are made up for in Python and in pyarrow.
    early = understates_sizes(writer) or writer.startswith(b"parquet-cpp version 1.")
    return CoreFile(source) if reader_name() == "native" and not early else None


class CoreFile:
    def __init__(self, source: ByteSource) -> None:
        self._meter, descriptor = source.meter, source.descriptor()
        self._source = _core.Source(source.read_many, descriptor, source.file.size)
        self._reads_directly = descriptor is not None

    def offset_index(self, data: bytes) -> tuple[list[int], list[int], list[int]] | None:
        return _unless_declined(lambda: _core.offset_index(data))

    def column_index(self, data: bytes) -> Encoded | None:
        return _unless_declined(lambda: _core.column_index(data))

    def walk(self, chunk: Chunk) -> PageList | None:
        """Only in a local file: elsewhere each read waits on Python anyway."""
        if not self._reads_directly:
            return None
        walk = self._metered(lambda: _core.Walk(self._source, chunk, LIMITS))
        return walk and PageList(walk.starts, walk.ranges, walk.dictionary, walk.statistics)

    def page_decoder(self, column: Column, chunk: Chunk, dictionary: Range | None) -> Decode | None:
        """From the ranges of some pages, and the rows that each must hold, to their raw values."""
        described = _column(column.elements, column.raw_field)
        if described is None:
            return None
        reader = _core.ChunkReader(self._source, described, chunk, LIMITS, dictionary)
        return lambda ranges, rows: self._metered(lambda: pa.array(reader.decode(ranges, rows)))

    def stream(
        self, columns: Sequence[tuple[Column, Sequence[Sequence[Chunk]]]], rows: int, step: int
    ) -> Iterator[list[pa.Array]]:
        """The raw values of columns, each given with its leaves' chunks, `step` rows at a time.

        It ends early where the core declines.
        """
        described = []
        for column, leaves in columns:
            if (known := _column(column.elements, column.raw_field)) is None:
                return
            described.append((known, leaves))
        chunks = [chunk for _, leaves in columns for leaf in leaves for chunk in leaf]
        piece = piece_bytes(chunks) or max(chunk.size for chunk in chunks)
        stream = _core.Stream(self._source, described, LIMITS, min(step, rows), piece)

        def batch(left: int) -> list[pa.Array] | None:
            decoded = self._metered(lambda: stream.next_batch(min(left, step), left <= step))
            return decoded and list(map(pa.array, decoded))

        for left in range(rows, 0, -step):
            if (arrays := batch(left)) is None:
                return
            yield arrays

    def _metered(self, work: Callable[[], T]) -> T | None:
        try:
            return _unless_declined(work)
        finally:
            if self._reads_directly:
                self._meter.charge(*self._source.take_counts())


def _unless_declined(work: Callable[[], T]) -> T | None:
    try:
        return work()
    except _core.Declined:
        return None


@lru_cache(maxsize=32)
def _schema(encoded: bytes) -> _core.Schema:
    try:
        file_schema(encoded, None, b"", ())  # Refuses a schema that nests too deep for the core.
    except (Damage, Unsupported, pa.ArrowException, OSError, UnicodeDecodeError):
        raise _core.Declined from None
    return _core.Schema(minifile.footer(encoded)[:-8])


@lru_cache(maxsize=4096)
def _column(elements: tuple[bytes, ...], field: pa.Field) -> _core.Column | None:
    footer = minifile.footer(minifile.schema_list(elements, 1))[:-8]
    return _unless_declined(lambda: _core.Column(footer, field.__arrow_c_schema__()))
