"""The rows that a Delta table has deleted from files that it still uses."""

from __future__ import annotations

import base64
import zlib
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote
from uuid import UUID

import numpy as np

from dataspot.datasets.tables.delta.log import Action, path_in, vector_of
from dataspot.datasets.tables.snapshots import require_package
from dataspot.errors import DataError
from dataspot.storage.remote import CONCURRENT_REQUESTS
from dataspot.storage.stores import Location

_MAGIC = (1681511377).to_bytes(4, "little")
_UUID_LETTERS = 20
# Z85 is Python's base 85 with another alphabet.
_FROM_Z85 = str.maketrans(
    "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#",
    "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~",
)


def deleted_rows(root: Location, adds: Sequence[Action]) -> list[np.ndarray | None]:
    """For each added file, the ascending numbers of its deleted rows, or None."""
    deleted: list[np.ndarray | None] = [None] * len(adds)
    by_file: dict[str | None, dict[int, Action]] = defaultdict(dict)
    for number, add in enumerate(adds):
        if vector := vector_of(add):
            by_file[_path_of(root, vector)][number] = vector
    if by_file:
        require_package("pyroaring", "delta", f"the table at {root} has deletion vectors")

    def read(path: str | None) -> None:
        content = None if path is None else root.at(path).read()
        for number, vector in by_file[path].items():
            try:
                deleted[number] = _rows(_bitmap(vector, content), vector["cardinality"])
            except (ValueError, IndexError):
                cause = f"the deletion vector of {adds[number]['path']} is damaged"
                hint = "Restore it, or choose an earlier `version`."
                raise DataError(cause, str(root.at(path or root.path)), hint) from None

    with ThreadPoolExecutor(CONCURRENT_REQUESTS) as pool:
        list(pool.map(read, by_file))
    return deleted


def _path_of(root: Location, vector: Action) -> str | None:
    """None for a vector that is stored in the log itself."""
    kind, text = vector["storageType"], vector["pathOrInlineDv"]
    if kind == "i":
        return None
    if kind == "p":
        return path_in(root, text)
    if kind == "u":
        folder, uuid = text[:-_UUID_LETTERS], UUID(bytes=_decode_z85(text[-_UUID_LETTERS:]))
        return path_in(root, quote(f"{folder or '.'}/deletion_vector_{uuid}.bin"))
    raise ValueError(f"a deletion vector has the unknown storage type {kind!r}")


def _bitmap(vector: Action, file: bytes | None) -> bytes:
    """A file starts with its version, 1. Each bitmap in it stands between its size and its CRC."""
    size = vector["sizeInBytes"]
    if file is None:
        return _decode_z85(vector["pathOrInlineDv"])[:size]
    at = vector.get("offset") or 1
    bitmap = file[at + 4 : at + 4 + size]
    framed = size.to_bytes(4, "big") + bitmap + zlib.crc32(bitmap).to_bytes(4, "big")
    if file[0] != 1 or not file.startswith(framed, at):
        raise ValueError
    return bitmap


def _rows(bitmap: bytes, count: int) -> np.ndarray:
    from pyroaring import BitMap64

    if not bitmap.startswith(_MAGIC):
        raise ValueError
    rows = BitMap64.deserialize(bitmap[len(_MAGIC) :])
    if len(rows) != count:
        raise ValueError
    return np.array(rows.to_array(), np.uint64).view(np.int64)


def _decode_z85(text: str) -> bytes:
    return base64.b85decode(text.translate(_FROM_Z85))
