"""A listed file, and counted access to its bytes."""

from __future__ import annotations

import io
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from dataspot.errors import DataError, OverBudget
from dataspot.records import record
from dataspot.results import Cost

Range = tuple[int, int]
"""An offset and a length, in bytes."""

# One lock for all meters, so that they can be pickled.
_COUNTING = threading.Lock()


@record(slots=True)
class File:
    path: str
    name: str
    """Relative to the dataset's root: what reports show."""
    size: int
    version: str
    """Changes when the content does: the modification time, in nanoseconds."""
    partition: dict[str, Any] = field(default_factory=dict)
    filesystem: Any = field(default=None, repr=False)
    """A `pyarrow.fs.FileSystem`, or None for the local disk."""
    written: dict[str, str | None] = field(default_factory=dict, repr=False)
    """Partition values as its folders spell them."""

    @property
    def remote(self) -> bool:
        return self.filesystem is not None

    @property
    def held_key(self) -> str | None:
        return None

    def open(self, meter: Meter, held: Mapping[str, pa.Table]) -> Any:
        return open_source(self, meter)

    def stamp(self) -> str | None:
        """Shows changes to its rows that `size` and `version` miss. None if unknown.

        A copy can keep a file's modification time, but no writer can set its ctime.
        """
        try:
            return "" if self.remote else f"{os.stat(self.path).st_ctime_ns:x}"
        except OSError:
            return None


@dataclass
class Meter(Cost):
    """Counts reading, and refuses the read that would pass `allowance`."""

    allowance: int | None = None

    def charge(self, size: int, requests: int = 1) -> None:
        with _COUNTING:
            if self.allowance is not None and self.bytes_read + size > self.allowance:
                raise OverBudget
            self.bytes_read += size
            self.requests += requests

    def count_decoded(self, values: int) -> None:
        with _COUNTING:
            self.rows_decoded += values


class Damage(Exception):
    """Bytes that break their format. `ByteSource.decoding` adds the file's name."""


class Unsupported(Exception):
    """A file that may be sound, but is not read: the cause, and a fix."""


class ByteSource(ABC):
    """One open file. Every byte that dataspot fetches passes through here."""

    remote = False

    def __init__(self, file: File, meter: Meter) -> None:
        self.file, self.meter = file, meter
        self._callback_error: BaseException | None = None

    @abstractmethod
    def read(self, offset: int, length: int) -> bytes:
        """Exactly `length` bytes, or an error that names the file."""

    @abstractmethod
    def close(self) -> None:
        """Raises DataError if the file changed since it was listed."""

    def read_many(self, ranges: Sequence[Range]) -> list[bytes]:
        """The bytes of each (offset, length)."""
        return [self.read(offset, length) for offset, length in ranges]

    def read_buffers(self, ranges: Sequence[Range]) -> list[pa.Buffer]:
        """Like `read_many`, and faster for megabytes."""
        return [pa.py_buffer(data) for data in self.read_many(ranges)]

    def descriptor(self) -> int | None:
        """The open file, for code that reads without the GIL and charges the meter afterwards.

        None unless the file is local and no allowance has to be checked before each read.
        """
        return None

    def expect(self, offset: int, length: int) -> None:  # noqa: B027
        """A hint that several reads will fall in this range."""

    def expect_walk(self, offset: int, length: int, steps: int) -> None:  # noqa: B027
        """A hint that about `steps` small reads, each found by the last, will cross this range."""

    def forget_walks(self) -> None:  # noqa: B027
        """A hint that the ranges given to `expect_walk` will not be read again."""

    def as_file(self, read: Callable[[int, int], Any] | None = None) -> Any:
        """A seekable, read-only Python file over this source, or over a wrapper of its `read`."""
        return _PythonFile(self, read or self.read)

    @contextmanager
    def decoding(self, kind: str) -> Iterator[None]:
        """Turn what goes wrong while decoding a `kind` file into a DataError that names it."""
        self._callback_error = None
        try:
            try:
                yield
            except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
                # Arrow may replace an exception that was raised in one of its callbacks.
                if self._callback_error is not None:
                    raise self._callback_error from None
                said = "".join(filter(str.isprintable, str(error).partition("\n")[0]))[:200]
                if isinstance(error, pa.ArrowNotImplementedError):
                    raise Unsupported(
                        f"pyarrow cannot read this {kind} file ({said})",
                        "Upgrade pyarrow, or write the file with default options.",
                    ) from None
                if isinstance(error, MemoryError):
                    raise Unsupported(
                        f"decoding the {kind} file takes more memory than there is",
                        "Write it again, in smaller parts.",
                    ) from None
                raise Damage(said) from None
        except Unsupported as error:
            raise DataError(error.args[0], self.file.name, error.args[1]) from None
        except Damage as error:
            self._check_unchanged()
            cause = f"the {kind} file is damaged: {error}"
            raise DataError(cause, self.file.name, "Write it again.") from None

    def _check_unchanged(self) -> None:  # noqa: B027
        """Raise DataError if the file is known to have changed, which would explain damage."""

    def _cut_short(self) -> DataError:
        return DataError("the file is cut short or damaged", self.file.name, "Write it again.")

    def _changed(self) -> DataError:
        hint = "Validate again once nothing is writing to it."
        return DataError("the file changed during the run", self.file.name, hint)


class _LocalSource(ByteSource):
    def __init__(self, file: File, meter: Meter) -> None:
        super().__init__(file, meter)
        self._descriptor = -1
        self._check_unchanged()
        try:
            self._descriptor = os.open(file.path, os.O_RDONLY)
        except OSError as error:
            raise self._unreadable(error) from None

    def read(self, offset: int, length: int) -> bytes:
        if offset < 0 or length < 0 or offset + length > self.file.size:
            raise self._cut_short()
        self.meter.charge(length)
        try:
            data = os.pread(self._descriptor, length, offset)
            while len(data) < length:  # One call returns at most 2 GiB.
                more = os.pread(self._descriptor, length - len(data), offset + len(data))
                if not more:
                    raise self._changed()
                data += more
        except OSError as error:
            raise self._unreadable(error) from None
        return data

    def read_buffers(self, ranges: Sequence[Range]) -> list[pa.Buffer]:
        # Arrow's pool reuses its memory, while a large `bytes` faults in fresh pages each time.
        return [self._read_buffer(offset, length) for offset, length in ranges]

    def _read_buffer(self, offset: int, length: int) -> pa.Buffer:
        if offset < 0 or length < 0 or offset + length > self.file.size:
            raise self._cut_short()
        self.meter.charge(length)
        buffer = pa.allocate_buffer(length)
        unfilled = memoryview(buffer)
        while unfilled:
            try:
                count = os.preadv(self._descriptor, [unfilled], offset + length - len(unfilled))
            except OSError as error:
                raise self._unreadable(error) from None
            if not count:
                raise self._changed()
            unfilled = unfilled[count:]
        return buffer

    def descriptor(self) -> int | None:
        return self._descriptor if self.meter.allowance is None and self._descriptor >= 0 else None

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
            self._descriptor = -1
            self._check_unchanged()

    def _check_unchanged(self) -> None:
        # By path, not by descriptor: a file replaced by a rename has changed too.
        try:
            now = os.stat(self.file.path)
        except FileNotFoundError:
            raise self._changed() from None
        except OSError as error:
            raise self._unreadable(error) from None
        if (now.st_size, str(now.st_mtime_ns)) != (self.file.size, self.file.version):
            raise self._changed()

    def _unreadable(self, error: OSError) -> DataError:
        hint = "Check its permissions." if isinstance(error, PermissionError) else None
        return DataError(f"the file cannot be read ({error.strerror})", self.file.name, hint)


class _PythonFile(io.RawIOBase):
    def __init__(self, source: ByteSource, read: Callable[[int, int], bytes]) -> None:
        self._source, self._read, self._position = source, read, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, self._source.file.size)[whence]
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        left = self._source.file.size - self._position
        length = left if size is None or size < 0 else min(size, left)
        if length <= 0:
            return b""
        try:
            data = self._read(self._position, length)
        except BaseException as error:
            self._source._callback_error = error
            raise
        self._position += length
        return data

    def readall(self) -> bytes:
        return self.read()

    def readinto(self, buffer: Any) -> int:
        target = memoryview(buffer).cast("B")
        data = self.read(len(target))
        target[: len(data)] = data
        return len(data)


def open_source(file: File, meter: Meter) -> ByteSource:
    if file.filesystem is None:
        return _LocalSource(file, meter)
    from dataspot.storage.remote import RemoteSource

    return RemoteSource(file, meter)
