"""Distances between two distributions, from how often each value occurs on each side.

Both distances are the largest *gap* of an *event*. An event is a set of values, and its gap is its
share of our rows less its share of theirs. Total variation allows any set. Kolmogorov-Smirnov
allows the values up to a threshold, and the values above one.
"""

from __future__ import annotations

import math
from typing import Literal, NamedTuple

import numpy as np

Distance = Literal["ks", "tv"]

_NOISE = 1.7
"""Nine times in ten, samples of n from one distribution are within this / sqrt(n) of each other."""


class Frequencies(NamedTuple):
    """One count for each distinct value, in ascending order of the values."""

    ours: np.ndarray
    theirs: np.ndarray

    @property
    def totals(self) -> tuple[int, int]:
        return int(self.ours.sum()), int(self.theirs.sum())

    def cumulative(self) -> Frequencies:
        return Frequencies(np.cumsum(self.ours), np.cumsum(self.theirs))

    def surplus(self, totals: tuple[int, int]) -> np.ndarray:
        """Each count's gap times both totals, so that equal shares give exactly 0."""
        return self.ours * float(totals[1]) - self.theirs * float(totals[0])

    def pooled(self, totals: tuple[int, int]) -> np.ndarray:
        """The mean of the two sides' shares."""
        return (self.ours / totals[0] + self.theirs / totals[1]) / 2

    def widest_event(self, distance: Distance) -> np.ndarray:
        """A mask of the values in the event with the largest gap. Empty if no gap is above 0."""
        if distance == "tv":
            return self.surplus(self.totals) > 0
        surplus = self.cumulative().surplus(self.totals)
        threshold = int(np.abs(surplus).argmax())
        if not surplus[threshold]:
            return np.zeros(len(surplus), bool)
        up_to = np.arange(len(surplus)) <= threshold
        return up_to if surplus[threshold] > 0 else ~up_to

    def gap(self, event: np.ndarray) -> float:
        """Rounded once, so that a gap of exactly 10% is not over a tolerance of 10%."""
        n, m = self.totals
        return (int(self.ours[event].sum()) * m - int(self.theirs[event].sum()) * n) / (n * m)

    def distance(self, distance: Distance) -> float:
        """
        >>> counts = Frequencies(np.array([2, 0, 2, 0]), np.array([0, 1, 0, 1]))
        >>> counts.distance("ks"), counts.distance("tv")
        (0.5, 1.0)
        """
        return self.gap(self.widest_event(distance))


def margin(n: int, m: int, risk: float) -> float:
    """How far a fixed event's gap in n and m draws strays to one side, but for this risk.

    By Hoeffding's inequality (1963), for a sum of n terms in [0, 1/n] and m terms in [-1/m, 0].

    >>> round(margin(1000, 1000, 0.025), 4)
    0.0607
    """
    return math.sqrt((1 / n + 1 / m) * -math.log(risk) / 2)


def draws_needed(tolerance: float, risk: float) -> int:
    """How many draws from each side usually show two equal distributions to be within tolerance.

    >>> draws_needed(0.1, 0.0125)
    1439
    """
    return math.ceil(((margin(1, 1, risk) + _NOISE) / tolerance) ** 2)
