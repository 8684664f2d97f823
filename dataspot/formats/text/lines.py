"""A file's text as UTF-8, in pieces of whole lines that know their line numbers.

Arrow's readers get one piece at a time: left to stream a file, they read ahead without bound.
"""

from __future__ import annotations

import codecs
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dataspot.errors import DataError
from dataspot.storage.files import ByteSource, File

PIECE_BYTES = 2 << 20
HEAD_BYTES = 64 << 10
TYPICAL_COMPRESSION = 5
MAX_ROW_BYTES = 32 << 20
MAX_COLUMNS = 20_000

LINE_BREAK = re.compile(rb"\r\n|\n|\r")
_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_CODECS = {
    ".gz": "gzip",
    ".gzip": "gzip",
    ".bz2": "bz2",
    ".zst": "zstd",
    ".zstd": "zstd",
    ".lz4": "lz4",
}


@dataclass(frozen=True, slots=True)
class Piece:
    data: bytes
    line: int
    """The number of its first line, from 1."""


class Lines:
    """`fill` adds text to `pending`, and `take` removes it. The last line gets a line break."""

    def __init__(
        self, source: ByteSource, encoding: str, encoding_hint: str, head_only: bool = False
    ) -> None:
        """With `head_only`, iteration ends after the first few rows."""
        self.file, self._head_only = source.file.name, head_only
        self._piece_bytes = HEAD_BYTES if head_only else PIECE_BYTES
        self._size, self._taken = text_bytes(source.file), 0
        self.pending, self.line, self.ended = b"", 1, False
        self._encoding, self._encoding_hint = encoding, encoding_hint
        self._decoder: codecs.IncrementalDecoder | None = None
        with self._unpacking():
            self._stream, name = _unpack(source, self._piece_bytes)
        self.suffix = PurePosixPath(name).suffix.lower()
        """The extension under any compression."""

    def fill(self) -> None:
        if len(self.pending) > MAX_ROW_BYTES:
            raise DataError(
                f"a row is longer than the limit of {MAX_ROW_BYTES >> 20} MiB",
                place(self.file, self.line),
                "Look for an unclosed quote or missing line breaks.",
            )
        # An unfinished row is searched again after each read, so reads double with it.
        size = max(self._piece_bytes, min(len(self.pending), MAX_ROW_BYTES - len(self.pending)))
        with self._unpacking():
            raw = self._stream.read(size)
        self.ended = len(raw) < size
        if self._decoder is None:
            marked = (name for mark, name in _MARKS.items() if raw.startswith(mark))
            self._encoding = next(marked, self._encoding)
            self._decoder = codecs.getincrementaldecoder(self._encoding)()
        try:
            self.pending += self._decoder.decode(raw, self.ended).encode()
        except UnicodeError as error:
            good = b""
            if isinstance(error, UnicodeDecodeError):
                good = error.object[: error.start].decode(error.encoding, "replace").encode()
            raise self._not_text(
                self.pending + good, f"is not in the encoding {self._encoding}"
            ) from None
        if self.line == 1:
            self.pending = self.pending.removeprefix(codecs.BOM_UTF8)
        if (zero := self.pending.find(b"\0")) >= 0:
            cause = "has a zero byte: it is damaged, or in another encoding"
            raise self._not_text(self.pending[:zero], cause)
        if self.ended and self.pending and not self.pending.endswith((b"\n", b"\r")):
            self.pending += b"\n"

    def whole(self) -> bytes:
        """The pending lines that are complete."""
        # A last CR may be half of a CRLF.
        end = len(self.pending) - (not self.ended and self.pending.endswith(b"\r"))
        feed = self.pending.rfind(b"\n", 0, end)
        return self.pending[: max(feed, self.pending.rfind(b"\r", feed + 1, end)) + 1]

    def take(self, size: int) -> Piece:
        piece = Piece(self.pending[:size], self.line)
        self.pending = self.pending[size:]
        self.line += count_lines(piece.data)
        self._taken += size
        return piece

    def rows_in_all(self, rows: int) -> int:
        """From the rows that iteration gave: exact at the file's end, and else an estimate."""
        return rows if self.ended else max(rows, rows * self._size // self._taken)

    def __iter__(self) -> Iterator[bytes]:
        """The complete pending lines after each read. What the caller does not take comes again."""
        start = self._taken
        while True:
            if data := self.whole():
                yield data
            if self.ended or (self._head_only and self._taken > start):
                return
            self.fill()

    def _not_text(self, before: bytes, cause: str) -> DataError:
        where = place(self.file, self.line + count_lines(before))
        return DataError(f"the text {cause}", where, self._encoding_hint)

    @contextmanager
    def _unpacking(self) -> Iterator[None]:
        try:
            yield
        except (OSError, EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile) as error:
            cause = f"the file is cut short, damaged or not compressed as its name says ({error})"
            raise DataError(cause, self.file, "Write it again.") from None


def text_bytes(file: File) -> int:
    """The size of a file's text: a guess, if it is compressed."""
    packed = PurePosixPath(file.path).suffix.lower() in (*_CODECS, ".xz", ".zip")
    return file.size * (TYPICAL_COMPRESSION if packed else 1)


def place(file: str, line: int) -> str:
    return f"{file}, line {line}"


def count_lines(data: bytes) -> int:
    feeds = data.count(b"\n")
    return feeds + data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else feeds


def arrow_buffer(data: bytes) -> pa.Buffer:
    """A copy: Python aborts if one of Arrow's threads frees its bytes while it exits."""
    buffer = pa.allocate_buffer(len(data))
    memoryview(buffer).cast("B")[:] = data
    return buffer


def search(data: bytes, pattern: str) -> bool:
    """A search by RE2, which takes linear time and lets other threads run."""
    ends = pa.py_buffer(bytes(4) + len(data).to_bytes(4, "little"))
    whole = pa.Array.from_buffers(pa.binary(), 1, [None, ends, pa.py_buffer(data)])
    return bool(pc.match_substring_regex(whole, pattern)[0].as_py())


def _unpack(source: ByteSource, piece_bytes: int) -> tuple[Any, str]:
    """A stream of the uncompressed bytes, and the name that they would have as a file."""
    path = PurePosixPath(source.file.path)
    suffix = path.suffix.lower()
    # The buffer turns a decompressor's many small reads into few requests.
    raw = io.BufferedReader(source.as_file(), min(piece_bytes, source.file.size + 1))
    if suffix in _CODECS:
        return pa.CompressedInputStream(raw, _CODECS[suffix]), path.stem
    if suffix == ".snappy":
        cause = "text compressed by Snappy is not read"
        raise DataError(cause, source.file.name, "Write it with gzip or zstd.")
    if suffix == ".xz":
        return lzma.LZMAFile(raw), path.stem
    if suffix != ".zip":
        return raw, path.name
    archive = zipfile.ZipFile(raw)
    members = [
        name
        for name in archive.namelist()
        if not name.endswith("/") and not re.search(r"(^|/)(_|\.[^/])", name)
    ]
    if len(members) != 1:
        cause = f"the archive holds {len(members)} data files, and must hold one"
        raise DataError(cause, source.file.name, "Unpack it, and set path to the files.")
    try:
        return archive.open(members[0]), members[0]
    except RuntimeError:
        cause = "the archive is encrypted, or compressed by a method that Python lacks"
        raise DataError(cause, source.file.name, "Unpack it first.") from None
