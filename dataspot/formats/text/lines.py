"""A file's text as UTF-8, in pieces of whole lines that know their line numbers.

Arrow's reader gets one piece at a time: left to stream a file, it reads ahead without bound.
"""

from __future__ import annotations

import codecs
import json
import math
import re
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import count, islice, takewhile
from pathlib import PurePosixPath
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataspot.errors import DataError
from dataspot.formats.text.compression import naming_damage, text_bytes, unpacked
from dataspot.storage.files import ByteSource

PIECE_BYTES = 2 << 20
HEAD_BYTES = 64 << 10
MAX_ROW_BYTES = 32 << 20
MAX_COLUMNS = 20_000
_THREADS = min(4, pa.cpu_count())
"""One thread reads the file and cuts it into pieces, and cannot keep more than these busy."""

T = TypeVar("T")

LINE_BREAK = re.compile(rb"\r\n|\n|\r")


class Piece(NamedTuple):
    data: bytes
    line: int
    """The number of its first line, from 1."""
    last: bool = False
    """Whether it reaches the end of the file."""


class Lines:
    """`fill` adds text to `pending`, and `take` removes it. The last line gets a line break."""

    def __init__(
        self, source: ByteSource, encoding: str, encoding_hint: str, head_only: bool = False
    ) -> None:
        """With `head_only`, iteration ends after the first few rows."""
        self.file, self._head_only = source.file.name, head_only
        self._piece_bytes = HEAD_BYTES if head_only else PIECE_BYTES
        self._size, self.taken = text_bytes(source.file.path, source.file.size), 0
        self.pending, self.line, self.ended = b"", 1, False
        self._encoding, self._encoding_hint = encoding, encoding_hint
        self._decoder: codecs.IncrementalDecoder | None = None
        with naming_damage(self.file):
            self._stream, name = unpacked(source, self._piece_bytes)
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
        with naming_damage(self.file):
            raw = self._stream.read(size)
        self.ended = len(raw) < size
        if self._decoder is None:
            self._encoding = marked_encoding(raw) or self._encoding
            self._decoder = codecs.getincrementaldecoder(self._encoding)()
        try:
            as_is = self._encoding == "utf-8" and raw.isascii() and not self._decoder.getstate()[0]
            self.pending += raw if as_is else self._decoder.decode(raw, self.ended).encode()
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

    def whole(self, limit: int | None = None) -> Piece:
        """The pending lines that are complete, within the first `limit` bytes."""
        data = self.pending[:limit]
        last = self.ended and len(data) == len(self.pending)
        end = len(data) - (not last and data.endswith(b"\r"))  # It may be half of a CRLF.
        feed = data.rfind(b"\n", 0, end)
        return Piece(data[: max(feed, data.rfind(b"\r", feed + 1, end)) + 1], self.line, last)

    def take(self, data: bytes, lines: int | None = None) -> None:
        """Remove these bytes, with which `pending` begins. `lines` saves counting them."""
        self.pending = self.pending[len(data) :]
        self.line += count_lines(data) if lines is None else lines
        self.taken += len(data)

    def rows_in_all(self, rows: int) -> int:
        """From the rows that iteration gave: exact at the file's end, and else an estimate."""
        return rows if self.ended else max(rows, rows * self._size // self.taken)

    def pieces(self, small_start: bool = False) -> Iterator[Piece]:
        """The complete pending lines after each read. What the caller does not take comes again."""
        start = self.taken
        if small_start and (head := self.whole(HEAD_BYTES)).data:
            yield head
        while True:
            if (piece := self.whole()).data:
                yield piece
            if self.ended or (self._head_only and self.taken > start):
                return
            self.fill()

    def take_while(
        self, work: Callable[[Piece], T | None], until: float = math.inf
    ) -> Iterator[tuple[Piece, T]]:
        """Takes pieces, up to so many bytes of the file, and does `work` on several at once.

        It ends at the first piece whose result is None. That one is pending again, with the rest.
        """
        if self.ended:  # One piece is left, which is not worth a thread.
            piece = self.whole()
            fits = 0 < len(piece.data) <= until - self.taken
            if fits and (result := work(piece)) is not None:
                self.take(piece.data)
                yield piece, result
            return
        with ThreadPoolExecutor(_THREADS, "dataspot") as pool:
            begun = deque[tuple[Piece, Future[T | None]]]()
            pieces = takewhile(lambda piece: self.taken + len(piece.data) <= until, self.pieces())
            # Reading ahead starts slowly, since the caller may need only the first piece.
            for done in count():
                for piece in islice(pieces, min(done, _THREADS) + 1 - len(begun)):
                    self.take(piece.data)
                    begun.append((piece, pool.submit(work, piece)))
                if not begun:
                    return
                if (result := begun[0][1].result()) is None:
                    break
                yield begun.popleft()[0], result
        data = b"".join(piece.data for piece, _ in begun)
        self.pending, self.line = data + self.pending, begun[0][0].line
        self.taken -= len(data)

    def _not_text(self, before: bytes, cause: str) -> DataError:
        where = place(self.file, self.line + count_lines(before))
        return DataError(f"the text {cause}", where, self._encoding_hint)


def marked_encoding(start: bytes) -> str | None:
    """The encoding that a byte-order mark states. Without one, nothing is guessed."""
    name = json.detect_encoding(start)
    return name if name in ("utf-8-sig", "utf-16", "utf-32") else None


def place(file: str, line: int) -> str:
    return f"{file}, line {line}"


def count_lines(data: bytes) -> int:
    codes = np.frombuffer(data, np.uint8)  # Faster than `bytes.count`, and lets other threads run.
    ends = codes == ord("\n")
    if b"\r" in data:
        returns = codes == ord("\r")
        ends[1:] &= ~returns[:-1]
        ends |= returns
    return int(np.count_nonzero(ends))


def search(data: bytes, pattern: str) -> bool:
    """A search by RE2, which takes linear time and lets other threads run."""
    return bool(pc.match_substring_regex(_as_value(data), pattern)[0].as_py())


def matched_bytes(data: bytes, pattern: str) -> int:
    """How much of the data's start the pattern matches, by RE2."""
    rest = pc.replace_substring_regex(_as_value(data), f"^(?:{pattern})", "")
    return len(data) - int(pc.binary_length(rest)[0].as_py())


def _as_value(data: bytes) -> pa.Array:
    ends = pa.py_buffer(np.array([0, len(data)], np.int32))
    return pa.Array.from_buffers(pa.binary(), 1, [None, ends, pa.py_buffer(data)])
