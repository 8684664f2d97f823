"""Fetches a file's footer, and checks what either parser finds in it.

pyarrow's footer objects end the process on some damaged statistics and on encrypted columns, so
pyarrow only tells whether it accepts the footer.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Protocol

import pyarrow as pa

from dataspot.formats.parquet import core, minifile
from dataspot.formats.parquet.chunks import Encoded, StatedChunk, understates_sizes
from dataspot.formats.parquet.minifile import ARROW_SCHEMA, MAGIC
from dataspot.formats.parquet.reference.metadata import ENCRYPTED, ParsedFooter
from dataspot.formats.parquet.schema import file_schema
from dataspot.storage.files import ByteSource, Damage, Unsupported

MAX_FOOTER_BYTES = 256 << 20
MAX_FILE_ROWS = 1 << 40
REMOTE_TAIL_BYTES = 64 << 10
_MISCOUNTED = "a column does not have as many rows as its row group"


class Stated(Protocol):
    """A parsed footer. Each method has one entry for each row group."""

    @property
    def writer(self) -> bytes: ...
    @property
    def key_values(self) -> Sequence[tuple[bytes, bytes]]: ...
    @property
    def orders(self) -> Sequence[int]: ...
    @property
    def rows(self) -> list[int]: ...
    @property
    def decoded_sizes(self) -> Sequence[int]: ...
    def values(self, leaf: int) -> list[int]: ...
    def chunks(self, leaf: int) -> Sequence[StatedChunk]: ...
    def statistics(self, leaf: int, legacy: bool) -> Encoded: ...


class Footer:
    def __init__(self, source: ByteSource) -> None:
        tail, self._offset = _fetch(source)
        self.stated: Stated
        self.stated, encoded = core.parse_footer(tail[:-8]) or _parse_in_python(tail[:-8])
        self.writer, self.rows = self.stated.writer, self.stated.rows
        self.key_values = dict(self.stated.key_values)
        self.orders = tuple(self.stated.orders)
        """The kind of order that each leaf's statistics follow. Empty if the file does not say."""
        stored = self.key_values.get(ARROW_SCHEMA)
        self.schema = file_schema(encoded, stored, self.writer, self.orders)
        self._padding = 100 if understates_sizes(self.writer) else 0
        self._check_row_counts()
        # A gate must not release a file that its users' reader refuses. A type that pyarrow does
        # not know is no damage, and stops only the rules that read it.
        with suppress(pa.ArrowNotImplementedError):
            minifile.open_reader(pa.BufferReader(tail))

    def places(self, leaf: int, repeated: bool) -> list[int]:
        """The fields of the leaf's Chunk in each row group, in a row."""
        fields: list[int] = []
        for stated, rows in zip(self.stated.chunks(leaf), self.rows, strict=True):
            elsewhere, codec, values, uncompressed, size, start, dictionary = stated[:7]
            if elsewhere:
                raise Unsupported(
                    "the Parquet file keeps its columns in other files",
                    "Point the path at the data files, not at a summary such as _metadata.",
                )
            # Writers put 0 for "no dictionary", and for "no data page" in an empty row group.
            if dictionary >= len(MAGIC) and (dictionary < start or start == 0):
                start = dictionary
            if min(codec, values, size) < 0 or (values and not 4 <= start <= self._offset - size):
                raise Damage("its footer puts a column outside the file")
            if values < rows or (values > rows and not repeated):
                raise Damage(_MISCOUNTED)
            if self._padding:
                size = min(size + self._padding, self._offset - start)
            fields += (start, size, codec, values, uncompressed, *stated[7:])
        return fields

    def _check_row_counts(self) -> None:
        """Rules trust row counts without reading a page, so check them against a column's."""
        if isinstance(self.stated, ParsedFooter):  # The core declines such a footer.
            self.stated.check_columns(self.schema.leaf_shapes)
        if min(self.rows, default=0) < 0:
            raise Damage("a row group has no row count")
        leaf = self.schema.counting_leaf
        if leaf is not None and self.stated.values(leaf) != self.rows:
            raise Damage(_MISCOUNTED)
        if sum(self.rows) > MAX_FILE_ROWS:
            raise Damage(f"it states more rows than the limit of {MAX_FILE_ROWS:,}")


def _parse_in_python(data: bytes) -> tuple[Stated, bytes]:
    parsed = ParsedFooter(data)
    return parsed, parsed.encoded_schema


def _fetch(source: ByteSource) -> tuple[bytes, int]:
    """The footer with the eight bytes that follow it, and its offset."""
    size = source.file.size
    if size == 0:
        raise Unsupported("the file is empty (0 bytes)", "Write it again, or remove it.")
    length = min(size, REMOTE_TAIL_BYTES if source.remote else 8)
    tail = source.read(size - length, length)
    if tail.endswith(b"PARE"):
        raise Unsupported(*ENCRYPTED)
    if size < 12 or not tail.endswith(MAGIC):
        if source.read(0, min(size, 4)) == MAGIC:
            raise Damage("it is cut short, or still being written")
        raise Unsupported("the file is not Parquet", "Set 'format', or leave it out of the path.")
    length = int.from_bytes(tail[-8:-4], "little")
    offset = size - 8 - length
    if offset < len(MAGIC):
        raise Damage("its footer is longer than the file")
    if length > MAX_FOOTER_BYTES:
        raise Unsupported(
            f"the Parquet footer is over the limit of {MAX_FOOTER_BYTES >> 20} MiB",
            "Write larger row groups, or split the file.",
        )
    if (missing := length + 8 - len(tail)) > 0:
        tail = source.read(offset, missing) + tail
    return tail[-8 - length :], offset
