"""Finding equal keys, exactly."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataspot.keys.codec import Keys
from dataspot.keys.hashing import hash_keys
from dataspot.values.arrays import as_mask

_MIN_SLOTS = 1 << 16


class KeyIndex:
    """An open-addressing hash table, built and probed a whole array at a time.

    Arrow's `is_in` would build its table again for every batch, and takes no composite keys.
    """

    def __init__(self, keys: Keys) -> None:
        self.keys = keys
        self.size = len(keys[0])

    @property
    def firsts(self) -> np.ndarray:
        """For each indexed row, the first row with its key."""
        return self._table[2]

    def find(self, keys: Keys) -> np.ndarray:
        """For each key, the first indexed row that equals it, or -1."""
        found = np.full(len(keys[0]), -1, np.int64)
        if not self.size:
            return found
        slots, own_hashes, _ = self._table
        hashes = hash_keys(keys)
        at = hashes.view(np.int64) & (len(slots) - 1)
        pending = np.flatnonzero(slots[at] >= 0)
        at = at[pending]
        while len(pending):
            rows = slots[at]
            same = own_hashes[rows] == hashes[pending]
            same[same] = _equal_at(self.keys, rows[same], keys, pending[same])
            found[pending[same]] = rows[same]
            pending, at = pending[~same], (at[~same] + 1) & (len(slots) - 1)
            taken = slots[at] >= 0
            pending, at = pending[taken], at[taken]
        return found

    def contains(self, keys: Keys) -> np.ndarray:
        return self.find(keys) >= 0

    def prepared(self) -> KeyIndex:
        """Build the table now, once, rather than in every worker."""
        _ = self._table
        return self

    @cached_property
    def _table(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        hashes = hash_keys(self.keys)
        slot_count = 1 << (max(2 * self.size, min(_MIN_SLOTS, 64 * self.size), 1)).bit_length()
        slots = np.full(slot_count, -1, np.int32 if self.size < 2**31 else np.int64)
        firsts = np.arange(self.size)
        # Equal keys probe in step. Going backwards lets the first of them write last.
        pending = firsts[::-1].copy()
        at = hashes.view(np.int64)[::-1] & (slot_count - 1)
        while len(pending):
            free = slots[at] < 0
            slots[at[free]] = pending[free]
            owners = slots[at]
            lost = owners != pending
            pending, at, owners = pending[lost], at[lost], owners[lost]
            same = hashes[owners] == hashes[pending]
            same[same] = _equal_at(self.keys, owners[same], self.keys, pending[same])
            firsts[pending[same]] = owners[same]
            pending, at = pending[~same], (at[~same] + 1) & (slot_count - 1)
        return slots, hashes, firsts


def equal(left: Keys, right: Keys) -> np.ndarray:
    """Row by row. Null equals null."""
    same = np.ones(len(left[0]), bool)
    for a, b in zip(left, right, strict=True):
        part = as_mask(pc.equal(a, b))
        same &= part | as_mask(pc.and_(a.is_null(), b.is_null())) if a.null_count else part
    return same


def take(keys: Keys, rows: np.ndarray) -> Keys:
    return [part.take(rows) for part in keys]


def _equal_at(left: Keys, left_rows: np.ndarray, right: Keys, right_rows: np.ndarray) -> np.ndarray:
    return equal(take(left, left_rows), take(right, right_rows))


def repeated_values(values: np.ndarray) -> np.ndarray:
    """Each value that occurs more than once. Sorts its argument in place."""
    values.sort()
    again = values[1:][values[1:] == values[:-1]]
    return again[np.r_[True, again[1:] != again[:-1]]] if len(again) else again


def may_repeat(keys: Keys) -> bool:
    """A quick test. False is certain, but True may come from two keys with one hash."""
    if len(keys[0]) < 2 or _integers_ascend(keys):
        return False
    return len(repeated_values(hash_keys(keys))) > 0


def _integers_ascend(keys: Keys) -> bool:
    """Whether the leading integer parts alone put each key after the one before it."""
    rises = tied = None
    for part in keys:
        if part.type != pa.int64() or part.null_count:
            break
        values = part.to_numpy()
        before, after = values[:-1], values[1:]
        rises = after > before if tied is None else rises | (tied & (after > before))
        if rises.all():
            return True
        tied = after == before if tied is None else tied & (after == before)
        if not (rises | tied).all():
            break
    return False


def repeats(keys: Keys) -> tuple[np.ndarray, np.ndarray]:
    """The rows whose key occurred earlier, and for each the first row with that key."""
    if not may_repeat(keys):
        none = np.empty(0, np.int64)
        return none, none
    firsts = KeyIndex(keys).firsts
    later = np.flatnonzero(firsts != np.arange(len(firsts)))
    return later, firsts[later]


def group_numbers(firsts: np.ndarray) -> tuple[np.ndarray, int]:
    """Number the keys 0, 1, ... by first appearance; returns each row's number, and how many."""
    leads = firsts == np.arange(len(firsts))
    return (np.cumsum(leads) - 1)[firsts], int(leads.sum())
