"""Two measures of disorder: the longest ordered subsequence, and discordant pairs."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from typing import Any

import numpy as np

_SHORTEST_WORTHWHILE_RUN = 24


class Patience:
    """Patience sorting, fed in order. `length` is the longest ordered subsequence so far.

    `tails` is scratch space for as many values as will be fed; it may be a memory map.
    """

    def __init__(self, tails: np.ndarray, strict: bool) -> None:
        self.tails, self.strict, self.length = tails, strict, 0

    def feed(self, values: np.ndarray) -> np.ndarray:
        """Returns each value's level: how many values the best subsequence has before it."""
        falls = values[1:] <= values[:-1] if self.strict else values[1:] < values[:-1]
        cuts = np.flatnonzero(falls) + 1
        if len(values) < _SHORTEST_WORTHWHILE_RUN * (len(cuts) + 1):
            return self._one_by_one(values)
        return np.concatenate([self._whole_run(run) for run in np.split(values, cuts)])

    def _whole_run(self, run: np.ndarray) -> np.ndarray:
        # Each value of an ordered run lands where it would alone, or just after its predecessor.
        steps = np.arange(len(run))
        alone = np.searchsorted(self.tails[: self.length], run, "left" if self.strict else "right")
        levels = np.maximum.accumulate(alone - steps) + steps
        self.tails[levels] = run
        self.length = max(self.length, int(levels[-1]) + 1)
        return levels

    def _one_by_one(self, values: np.ndarray) -> np.ndarray:
        tails: Any = self.tails.data if self.tails.dtype.kind == "i" else self.tails
        search = bisect_left if self.strict else bisect_right
        length, levels = self.length, []
        for value in values.tolist():
            level = search(tails, value, 0, length)
            tails[level] = value
            length += level == length
            levels.append(level)
        self.length = length
        return np.array(levels, np.int64)


def longest_ordered(values: np.ndarray, strict: bool) -> np.ndarray:
    """A mask of one longest ordered subsequence: always the same one for the same values."""
    patience = Patience(np.empty(len(values), values.dtype), strict)
    levels = patience.feed(values)
    return trace_back(levels, patience.length)


def trace_back(levels: np.ndarray, length: int) -> np.ndarray:
    """Walks backward through the levels from `Patience.feed`, and marks the subsequence.

    `length` is how many of its values are not yet marked, so long input can come in pieces,
    the last piece first.
    """
    kept, wanted, listed = np.zeros(len(levels), bool), length - 1, levels.tolist()
    for row in reversed(range(len(listed))):
        if listed[row] == wanted:
            kept[row], wanted = True, wanted - 1
    return kept


def discordant_pairs(x: np.ndarray, y: np.ndarray) -> tuple[int, np.ndarray, np.ndarray]:
    """How many pairs x and y order oppositely, and some of them as two arrays of rows."""
    in_order = (x[1:] > x[:-1]).all()
    order = np.arange(len(x)) if in_order else np.lexsort((y, x))
    y = y[order]
    falls = np.flatnonzero(y[1:] < y[:-1])
    return (_inversions(y) if len(falls) else 0), order[falls + 1], order[falls]


def _inversions(values: np.ndarray) -> int:
    """Counts, bit by bit from the top, the pairs that first differ there and are reversed."""
    values = np.unique(values, return_inverse=True)[1]
    total = 0
    for bit in reversed(range(int(values.max()).bit_length())):
        prefixes, ones = values >> (bit + 1), (values >> bit) & 1
        ones_before = np.cumsum(ones) - ones
        opens = np.r_[True, prefixes[1:] != prefixes[:-1]]
        within_prefix = ones_before - np.maximum.accumulate(np.where(opens, ones_before, 0))
        zeros = ones == 0
        total += int(within_prefix[zeros].sum())
        values = np.concatenate([values[zeros], values[~zeros]])
    return total
