"""64-bit hashes of keys, the same in every process. Equal hashes prove nothing."""

from __future__ import annotations

from hashlib import blake2b

import numpy as np
import pyarrow as pa

from dataspot.keys.codec import Keys

_ODD = np.uint64(0x9E3779B97F4A7C15)
_OTHER_ODD = np.uint64(0xD6E8FEB86659FD93)
_NULL = np.uint64(0x5851F42D4C957F2D)
_LONG_TEXT = 256
_CACHED_ROWS = 32_768


def hash_keys(keys: Keys) -> np.ndarray:
    count = len(keys[0])
    hashes = np.zeros(count, np.uint64)
    # Mixing makes many passes, which are several times faster within the CPU's cache.
    for start in range(0, count, _CACHED_ROWS):
        window = hashes[start : start + _CACHED_ROWS]
        for part in keys:
            window ^= _words(part.slice(start, _CACHED_ROWS))
            _mix(window)
    return hashes


def spread_keys(keys: Keys) -> np.ndarray:
    """Like `hash_keys`, but only the leading bits are well mixed. One integer takes one step."""
    if len(keys) == 1 and pa.types.is_integer(keys[0].type):
        return _words(keys[0]) * _ODD
    return hash_keys(keys)


def _mix(words: np.ndarray) -> None:
    """A bijection, so distinct integers never collide."""
    for odd in (_ODD, _OTHER_ODD):
        words *= odd
        words ^= words >> np.uint64(32)


def _words(part: pa.Array) -> np.ndarray:
    if part.null_count:
        filled = part.fill_null(0 if pa.types.is_integer(part.type) else b"")
        return np.where(part.is_null().to_numpy(zero_copy_only=False), _NULL, _words(filled))
    return part.to_numpy().view(np.uint64) if pa.types.is_integer(part.type) else _text_words(part)


def _text_words(part: pa.Array) -> np.ndarray:
    _, offset_buffer, data_buffer = part.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(part) + 1, part.offset * 8)
    lengths = np.diff(offsets)
    size = int(offsets[-1] - offsets[0])
    padded = np.zeros(size + 8, np.uint8)
    if size:
        padded[:size] = np.frombuffer(data_buffer, np.uint8, size, int(offsets[0]))
    word_at = np.ndarray((size + 1,), np.uint64, padded, strides=(1,))
    hashes = lengths.astype(np.uint64) * _OTHER_ODD
    width = int(lengths[0])
    if width <= _LONG_TEXT and (lengths == width).all():  # Values of one width need no copy.
        for at in range(0, width, 8):
            _fold(hashes, word_at[at:size:width], np.uint64(min(8, width - at)))
        return hashes
    starts = offsets[:-1] - offsets[0]
    active, at = np.flatnonzero((lengths > 0) & (lengths <= _LONG_TEXT)), 0
    while len(active):
        left, folded = lengths[active] - at, hashes[active]
        _fold(folded, word_at[starts[active] + at], np.minimum(left, 8).astype(np.uint64))
        hashes[active] = folded
        active, at = active[left > 8], at + 8
    for row in np.flatnonzero(lengths > _LONG_TEXT):
        digest = blake2b(padded[starts[row] : starts[row] + lengths[row]].data, digest_size=8)
        hashes[row] = int.from_bytes(digest.digest(), "little")
    return hashes


def _fold(hashes: np.ndarray, words: np.ndarray, own_bytes: np.ndarray | np.uint64) -> None:
    """Shifting drops the bytes that belong to the next value."""
    hashes ^= words << (np.uint64(64) - np.uint64(8) * own_bytes)
    _mix(hashes)
