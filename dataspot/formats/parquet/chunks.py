"""What both page readers know of a column chunk: where it lies, its pages, and their limits."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from dataspot.storage.files import Range

_EARLY_PARQUET_MR = re.compile(rb"parquet-mr($| version 1\.[012]\.)")

Encoded = tuple[Sequence[bytes | None], Sequence[bytes | None], Sequence[int]]
"""The minima, maxima and null counts of some pages or row groups, as stored. -1 is no count."""

StatedChunk = tuple[bool, int, int, int, int, int, int, int, int, int, int]
"""A chunk in the footer's words, with -1 for what is absent: whether it is in another file, its
codec, values, uncompressed and stored size, the offsets of its first data page and its dictionary,
and the offset and size of its offset index and of its column index."""


class Limits(NamedTuple):
    header_bytes: int
    page_bytes: int
    page_values: int


LIMITS = Limits(header_bytes=16 << 20, page_bytes=1 << 30, page_values=1 << 28)


class Chunk(NamedTuple):
    """Where one leaf column of one row group lies. An absent index has a size below 1."""

    start: int
    size: int
    codec: int
    values: int
    uncompressed_size: int
    offset_index: int
    offset_index_size: int
    column_index: int
    column_index_size: int


class PageList(NamedTuple):
    starts: list[int]
    """The first row of each page that has rows, then the row count."""
    ranges: list[Range]
    dictionary: Range | None
    header_statistics: Callable[[bool], Encoded] | None = None
    """Set if the pages were found by their headers. It is told whether legacy bounds count."""


def understates_sizes(writer: bytes) -> bool:
    """Early parquet-mr left the dictionary's header out of a chunk's size (PARQUET-816)."""
    return _EARLY_PARQUET_MR.match(writer) is not None
