"""Page headers, and the walk from each to the next."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from dataspot.formats.parquet import thrift
from dataspot.formats.parquet.chunks import LIMITS, Chunk, Encoded, understates_sizes
from dataspot.formats.parquet.reference.metadata import statistics
from dataspot.formats.parquet.thrift import Struct, field
from dataspot.storage.files import Damage, Range, Unsupported

PROBE_BYTES = 256
_TRUSTED_PAGE_BYTES = 16 << 20
"""A page may be this large whatever its chunk says, since writers misstate the chunk's size."""

DATA, INDEX, DICTIONARY, DATA_V2 = range(4)
_DICTIONARY_ENCODINGS = (2, 8)
# In parquet.thrift, for each kind of page: the field of its own header, and in that one the fields
# of its encoding and of its statistics.
_FIELDS = {DATA: (5, 2, 5), DICTIONARY: (7, 2, 0), DATA_V2: (8, 4, 8)}


class Header(NamedTuple):
    length: int
    """Of the header itself."""
    kind: int
    size: int
    """Of the body, once it is decompressed."""
    stored_size: int
    values: int
    uses_dictionary: bool
    statistics: Struct

    def check_sizes(self, chunk: Chunk) -> None:
        """Refuse the sizes that would make a decoder allocate more than the page can hold."""
        size, values = self.size, self.values
        if min(size, values) < 0 or size > max(_TRUSTED_PAGE_BYTES, chunk.uncompressed_size):
            raise Damage("a page header states an impossible size")
        if values > (size if self.kind == DICTIONARY else chunk.values):
            raise Damage("a page header states an impossible number of values")
        if size > LIMITS.page_bytes or values > LIMITS.page_values:
            raise Unsupported(
                f"a Parquet page is over the limit of {LIMITS.page_bytes >> 30} GiB "
                f"or {LIMITS.page_values:,} values",
                "Write smaller pages or row groups.",
            )


def parse_header(data: bytes) -> Header:
    """Raises IndexError if the bytes end too soon."""
    header, length = thrift.read_value(data, 0, thrift.STRUCT)
    kind = field(header, 1, -1)
    own_field, encoding, stated = _FIELDS.get(kind, (0, 0, 0))
    own = field(header, own_field, Struct())
    return Header(
        length,
        kind,
        size=field(header, 2, -1),
        stored_size=field(header, 3, -1),
        values=field(own, 1, -1),
        uses_dictionary=field(own, encoding, -1) in _DICTIONARY_ENCODINGS,
        statistics=field(own, stated, Struct()),
    )


def header_of(page: bytes, chunk: Chunk) -> Header:
    """Of the page that takes up exactly these bytes."""
    try:
        header = parse_header(page)
    except IndexError:
        raise Damage("a page header ends too soon") from None
    if header.kind not in _FIELDS or header.length + header.stored_size != len(page):
        raise Damage("a page is not where its index says")
    header.check_sizes(chunk)
    return header


class Walk:
    """Finds and checks a chunk's pages. It lists only the data pages that hold values."""

    def __init__(self, chunk: Chunk, writer: bytes, read: Callable[[int, int], bytes]) -> None:
        self.chunk, self._read = chunk, read
        self.position, self.end = chunk.start, chunk.start + chunk.size
        self.dictionary: Range | None = None
        self.ranges: list[Range] = []
        self.starts = [0]
        self._statistics: list[Struct] = []
        self._probe = PROBE_BYTES
        self._padded = understates_sizes(writer)

    def statistics(self, legacy: bool) -> Encoded:
        return statistics(self._statistics, legacy)

    def advance(self, until: int) -> None:
        """Pass every header that starts before `until`."""
        while self.position < min(until, self.end):
            if self._padded and self.starts[-1] == self.chunk.values:
                self.position = self.end
            else:
                self._step()
        total = self.starts[-1]
        if total > self.chunk.values or (self.position >= self.end and total < self.chunk.values):
            raise Damage("the pages of a column do not add up to its row group")

    def _step(self) -> None:
        left = self.end - self.position
        header = self._next_header(left)
        if header is None or not 0 <= header.stored_size <= left - header.length:
            if self.starts[-1] < self.chunk.values:
                raise Damage("a page header cannot be read, or runs past the end of its column")
            self.position = self.end  # Some writers count bytes after the last page.
            return
        place = (self.position, header.length + header.stored_size)
        self.position += place[1]
        if header.kind not in _FIELDS:
            return
        header.check_sizes(self.chunk)
        if header.kind == DICTIONARY:
            if self.dictionary or self.ranges:
                raise Damage("a dictionary page is out of place")
            self.dictionary = place
        elif header.values:
            self.starts.append(self.starts[-1] + header.values)
            self.ranges.append(place)
            self._statistics.append(header.statistics)

    def _next_header(self, left: int) -> Header | None:
        while True:
            data = self._read(self.position, min(self._probe, left))
            try:
                return parse_header(data)
            except Damage:
                return None
            except IndexError:
                if self._probe >= left:
                    return None
                if self._probe >= LIMITS.header_bytes:
                    limit = LIMITS.header_bytes >> 20
                    raise Damage(f"a page header is over the limit of {limit} MiB") from None
                self._probe *= 4
