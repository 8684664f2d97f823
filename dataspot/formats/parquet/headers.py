"""Page headers, and the walk from each to the next."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from dataspot.formats.parquet.footer import STATISTICS, Chunk, understates_sizes
from dataspot.formats.parquet.picker import Fields, Picker, number
from dataspot.formats.parquet.thrift import FALSE, I32
from dataspot.storage.files import Damage, Unsupported

MAX_HEADER_BYTES = 16 << 20
MAX_PAGE_BYTES = 1 << 30
MAX_PAGE_VALUES = 1 << 28
PROBE_BYTES = 256
_TRUSTED_PAGE_BYTES = 16 << 20

DATA, INDEX, DICTIONARY, DATA_V2 = range(4)

_HEADERS = Picker(
    {
        (1,): I32,  # type
        (2,): I32,  # uncompressed_page_size
        (3,): I32,  # compressed_page_size
        (5, 1): I32,  # V1: num_values
        (8, 1): I32,  # V2: num_values
        (7, 1): I32,  # dictionary: num_values
        (4,): I32,  # crc
        (5, 2): I32,  # V1: encoding
        (8, 4): I32,  # V2: encoding
        (7, 2): I32,  # dictionary: encoding
        (5, 3): I32,  # V1: definition_level_encoding
        (8, 2): I32,  # V2: num_nulls
        (8, 5): I32,  # V2: definition_levels_byte_length
        (8, 6): I32,  # V2: repetition_levels_byte_length
        (8, 7): FALSE,  # V2: is_compressed
        **{(5, 5, field): kind for field, kind in STATISTICS.items()},
        **{(8, 8, field): kind for field, kind in STATISTICS.items()},
    }
)
_VALUES_SLOT = {DATA: 3, DATA_V2: 4, DICTIONARY: 5}


class Page(NamedTuple):
    kind: int
    size: int
    """Of the body, once it is decompressed."""
    values: int
    encoding: int
    checksum: int | None
    level_encoding: int
    nulls: int
    definition_bytes: int
    repetition_bytes: int
    compressed: bool
    body: memoryview


def parse_page(data: bytes | memoryview, chunk: Chunk, header: bytes | None = None) -> Page:
    """The page that takes up exactly these bytes. Its `header`, if known, spares a copy of them."""
    try:
        fields, end = _HEADERS.pick(header or bytes(data), 0)
    except IndexError:
        raise Damage("a page header ends too soon") from None
    kind, size = number(fields[0]), number(fields[1])
    if kind not in _VALUES_SLOT or end + number(fields[2]) != len(data):
        raise Damage("a page is not where its index says")
    slot = _VALUES_SLOT[kind]
    values = number(fields[slot])
    _check_sizes(kind, size, values, chunk)
    return Page(
        kind,
        size,
        values,
        number(fields[slot + 4]),
        None if fields[6] is None else number(fields[6]) & 0xFFFFFFFF,
        number(fields[10]),
        number(fields[11]),
        number(fields[12]),
        number(fields[13]),
        fields[14] is None,
        memoryview(data)[end:],
    )


def header_statistics(header: bytes) -> Fields:
    fields = _HEADERS.pick(header, 0)[0]
    return fields[15:20] if fields[4] is None else fields[20:25]


def _check_sizes(kind: int, size: int, values: int, chunk: Chunk) -> None:
    """Refuse the sizes that would make a decoder allocate more than the page can hold."""
    if min(size, values) < 0 or size > max(_TRUSTED_PAGE_BYTES, chunk.uncompressed_size):
        raise Damage("a page header states an impossible size")
    if values > (size if kind == DICTIONARY else chunk.values):
        raise Damage("a page header states an impossible number of values")
    if size > MAX_PAGE_BYTES or values > MAX_PAGE_VALUES:
        raise Unsupported(
            f"a Parquet page is over the limit of {MAX_PAGE_BYTES >> 30} GiB "
            f"or {MAX_PAGE_VALUES:,} values",
            "Write smaller pages or row groups.",
        )


class Walk:
    """Finds and checks a chunk's pages. It lists only the data pages that hold values."""

    def __init__(self, chunk: Chunk, writer: bytes, pread: Callable[[int, int], bytes]) -> None:
        """`pread` takes a length, then an offset."""
        self.chunk, self._pread = chunk, pread
        self.position, self.end = chunk.start, chunk.start + chunk.size
        self.dictionary: tuple[int, int] | None = None
        self.ranges: list[tuple[int, int]] = []
        self.starts = [0]
        self.headers: list[bytes] = []
        self.reads = self.bytes_read = 0
        self._probe = PROBE_BYTES
        self._padded = understates_sizes(writer)

    def advance(self, until: int) -> None:
        """Pass every header that starts before `until`."""
        until, data = min(until, self.end), b""
        while self.position < until:
            if self._padded and self.starts[-1] == self.chunk.values:
                self.position = self.end
                break
            listed = len(self.headers)
            self._step(data)
            data = self._run(until) if len(self.headers) > listed else b""
        total = self.starts[-1]
        if total > self.chunk.values or (self.position >= self.end and total < self.chunk.values):
            raise Damage("the pages of a column do not add up to its row group")

    def _step(self, data: bytes) -> None:
        """Pass one page of any kind. `data` are its first bytes, if they have been read."""
        left = self.end - self.position
        fields, header = self._header(data, left)
        stored = number(fields[2]) if fields else -1
        if not 0 <= stored <= left - len(header):
            if self.starts[-1] < self.chunk.values:
                raise Damage("a page header cannot be read, or runs past the end of its column")
            self.position = self.end  # Some writers count bytes after the last page.
            return
        kind, place = number(fields[0]), (self.position, len(header) + stored)
        if kind in _VALUES_SLOT:
            values = number(fields[_VALUES_SLOT[kind]])
            _check_sizes(kind, number(fields[1]), values, self.chunk)
            if kind == DICTIONARY:
                if self.dictionary or self.ranges:
                    raise Damage("a dictionary page is out of place")
                self.dictionary = place
            elif values:
                self.starts.append(self.starts[-1] + values)
                self.ranges.append(place)
                self.headers.append(header)
        self.position += place[1]

    def _header(self, data: bytes, left: int) -> tuple[Fields, bytes]:
        """The fields and bytes of the next header. Both are empty if it cannot be read."""
        while True:
            if not data:
                data = self._pread(min(self._probe, left), self.position)
                self.reads += 1
                self.bytes_read += len(data)
            try:
                fields, end = _HEADERS.pick(data, 0)
            except Damage:
                return (), b""
            except IndexError:
                if self._probe >= left:
                    return (), b""
                if self._probe >= MAX_HEADER_BYTES:
                    limit = MAX_HEADER_BYTES >> 20
                    raise Damage(f"a page header is over the limit of {limit} MiB") from None
                self._probe, data = 4 * self._probe, b""
            else:
                return fields, data[:end]

    def _run(self, until: int) -> bytes:
        """Pass the ordinary data pages whose headers are shaped like the last one.

        Most of a sampled run's Python time is spent here. Whatever is in doubt is left to
        `_step`, and the bytes read for it are returned.
        """
        position, end, probe, pread = self.position, self.end, self._probe, self._pread
        until = min(until, end - probe)
        pattern = _HEADERS.pattern_for(self.headers[-1]) if position < until else None
        if pattern is None:
            return b""
        match, groups = pattern
        kind = match(self.headers[-1])[groups[0]]
        wanted = (*groups[:3], groups[_VALUES_SLOT[number(kind)]])
        starts, ranges, headers = self.starts, self.ranges, self.headers
        total, reads, known, unused = starts[-1], 0, None, b""
        while position < until:
            data = pread(probe, position)
            reads += 1
            found = match(data)
            if found is None:
                unused = data
                break
            sizes = found.group(*wanted)
            if sizes != known:
                known, stored, values = sizes, number(sizes[2]), number(sizes[3])
                if not (
                    sizes[0] == kind
                    and 0 <= number(sizes[1]) <= _TRUSTED_PAGE_BYTES
                    and 0 < values <= MAX_PAGE_VALUES
                    and stored >= 0
                ):
                    unused = data
                    break
            length = found.end() + stored
            if position + length > end:
                unused = data
                break
            total += values
            starts.append(total)
            ranges.append((position, length))
            headers.append(data)
            position += length
        self.position = position
        self.reads += reads
        self.bytes_read += reads * probe
        return unused
