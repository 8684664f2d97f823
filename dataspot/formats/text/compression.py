"""Decompression, chosen by the file's name."""

from __future__ import annotations

import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa

from dataspot.errors import DataError
from dataspot.storage.files import ByteSource

TYPICAL_COMPRESSION = 5


def _only_member(raw: Any) -> Any:
    archive = zipfile.ZipFile(raw)
    members = [name for name in archive.namelist() if not re.search(r"(^|/)(_|\.[^/])|/$", name)]
    if len(members) != 1:
        cause = f"the archive holds {len(members)} data files, and must hold one"
        raise DataError(cause, hint="Unpack it, and set path to the files.")
    try:
        return archive.open(members[0])
    except RuntimeError:
        cause = "the archive is encrypted, or compressed by a method that Python lacks"
        raise DataError(cause, hint="Unpack it first.") from None


def _refuse_snappy(raw: Any) -> Any:
    raise DataError("text compressed by Snappy is not read", hint="Write it with gzip or zstd.")


_OPENERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys((".gz", ".gzip"), partial(pa.CompressedInputStream, compression="gzip")),
    **dict.fromkeys((".zst", ".zstd"), partial(pa.CompressedInputStream, compression="zstd")),
    ".bz2": partial(pa.CompressedInputStream, compression="bz2"),
    ".lz4": partial(pa.CompressedInputStream, compression="lz4"),
    ".xz": lzma.LZMAFile,
    ".zip": _only_member,
    ".snappy": _refuse_snappy,
}


def unpacked(source: ByteSource, buffer_bytes: int) -> tuple[Any, str]:
    """A stream of the uncompressed bytes, and the name that they would have as a file."""
    path = PurePosixPath(source.file.path)
    if not (opener := _OPENERS.get(path.suffix.lower())):
        return source.as_file(), path.name
    # The buffer turns a decompressor's many small reads into few requests.
    stream = opener(io.BufferedReader(source.as_file(), min(buffer_bytes, source.file.size + 1)))
    return stream, stream.name if opener is _only_member else path.stem


@contextmanager
def naming_damage(file: str) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        error.place = error.place or file
        raise
    except (OSError, EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile) as error:
        cause = f"the file is cut short, damaged or not compressed as its name says ({error})"
        raise DataError(cause, file, "Write it again.") from None


def text_bytes(name: str, size: int) -> int:
    """The size of a file's text: a guess, if it is compressed."""
    packed = PurePosixPath(name).suffix.lower() in _OPENERS
    return size * (TYPICAL_COMPRESSION if packed else 1)
