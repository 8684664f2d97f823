"""Two distributions cut down to a few dozen values, with the distance between them unchanged."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from dataspot.figures import percent
from dataspot.records import record
from dataspot.results import Distributions, ValueShare
from dataspot.stats.distances import Distance, Frequencies

_STEPS = 64
_COMMONEST, _MOST_DIFFERENT = 8, 4
_NAMED_IN_MESSAGE = 3
_NO_NUMBERS = ("NaN", "null")

Labels = Callable[[np.ndarray], Sequence[str | None]]


@record
class Outline:
    """Under `ks`, an entry stands for the values above the entry before it, up to its label.

    Under `tv`, it is one value. Those without a label hold all other values: one entry for those
    that are commoner on our side, and one for the rest.
    """

    distance: Distance
    labels: Sequence[str | None]
    counts: Frequencies

    @classmethod
    def of(
        cls, distance: Distance, counts: Frequencies, labels: Labels, totals: tuple[int, int]
    ) -> Outline:
        """`counts` may be of a range of the values. `totals` are of all."""
        if distance == "ks":
            kept = _thresholds(counts, totals)
            merged = (np.diff(side[kept], prepend=0) for side in counts.cumulative())
            return cls(distance, labels(kept), Frequencies(*merged))
        return cls._of_categories(counts, labels, totals, np.arange(len(counts.ours)))

    @classmethod
    def _of_categories(
        cls, counts: Frequencies, labels: Labels, totals: tuple[int, int], named: np.ndarray
    ) -> Outline:
        surplus = counts.surplus(totals)
        kept = np.union1d(
            named[_largest(counts.pooled(totals)[named], _COMMONEST)],
            named[_largest(np.abs(surplus[named]), _MOST_DIFFERENT)],
        )
        rest = np.ones(len(surplus), bool)
        rest[kept] = False
        lumps = rest & (surplus > 0), rest & (surplus <= 0)
        merged = (np.append(side[kept], [side[lump].sum() for lump in lumps]) for side in counts)
        return cls("tv", [*labels(kept), None, None], Frequencies(*merged))

    @classmethod
    def joined(cls, ranges: Sequence[Outline]) -> Outline:
        """The outline of all values, from those of ascending ranges."""
        labels = np.array([label for each in ranges for label in each.labels], object)
        counts = Frequencies(*np.hstack([each.counts for each in ranges]))
        if ranges[0].distance == "ks":
            return cls.of("ks", counts, lambda kept: labels[kept].tolist(), counts.totals)
        named = np.flatnonzero([label is not None for label in labels])
        return cls._of_categories(counts, lambda kept: labels[kept].tolist(), counts.totals, named)

    def distributions(self, other: str) -> Distributions:
        """For the report. `other` names the other side."""
        n, m = totals = self.counts.totals
        counts = self.counts.cumulative() if self.distance == "ks" else self.counts
        order = [entry for entry, label in enumerate(self.labels) if label is not None]
        if self.distance == "tv":
            order.sort(key=(-counts.pooled(totals)).__getitem__)
        ours, theirs = (side.tolist() for side in counts)
        shares = [
            ValueShare(self.labels[entry], ours[entry] / n, theirs[entry] / m) for entry in order
        ]
        return Distributions(self.distance, other, n, m, shares)

    def difference(self, column: str, rows: str, other: str, show_values: bool) -> str:
        """Where the distributions differ most, with both shares. `rows` is what was counted."""
        n, m = totals = self.counts.totals

        def shares(counts: Frequencies, entry: int, of: str = "", there: str = "") -> str:
            ours, theirs = _told_apart(counts.ours[entry] / n, counts.theirs[entry] / m)
            return f"{ours}{of}, against {theirs}{there}"

        words = f" of {rows}", f" in {other}"
        gaps = np.abs(self.counts.surplus(totals))
        if self.distance == "ks":
            up_to = self.counts.cumulative()
            widths = np.abs(up_to.surplus(totals))
            widest = int(widths.argmax())
            place = f"{column} <= {self.labels[widest]}" if show_values else "one threshold"
            found = [f"{place} ({shares(up_to, widest, *words)})"]
            # A threshold alone would hide that these are the cause, since they lie above all.
            found += [
                f"{label} ({shares(self.counts, entry)})"
                for entry, label in enumerate(self.labels)
                if show_values and label in _NO_NUMBERS and gaps[entry] >= widths[widest] / 2
            ]
            return f"differs most at {' and '.join(found)}"
        gaps[[label is None for label in self.labels]] = 0
        first, *others = _largest(gaps, _NAMED_IN_MESSAGE if show_values else 1).tolist()
        value = self.labels[first] if show_values else "one value"
        found = [f"{value} ({shares(self.counts, first, *words)})"]
        notable = (entry for entry in others if gaps[entry] >= gaps[first] / 10)
        found += [f"{self.labels[entry]} ({shares(self.counts, entry)})" for entry in notable]
        return f"differs most in {', '.join(found)}"


def _told_apart(ours: float, theirs: float) -> tuple[str, str]:
    """As percentages, with as many digits as it takes to show that they differ."""
    pairs = [(percent(ours, digits=n), percent(theirs, digits=n)) for n in range(3, 13)]
    return next((pair for pair in pairs if pair[0] != pair[1]), pairs[0])


def _thresholds(counts: Frequencies, totals: tuple[int, int]) -> np.ndarray:
    """The places of the widest gap either way, and enough others to draw both curves."""
    up_to, size = counts.cumulative(), len(counts.ours)
    if size <= _STEPS:
        return np.arange(size)
    surplus, pooled = up_to.surplus(totals), up_to.pooled(totals)
    evenly = np.searchsorted(pooled, np.arange(_STEPS) / _STEPS * pooled[-1])
    last = np.arange(size - 1 - len(_NO_NUMBERS), size)  # NaN and null keep entries of their own.
    return np.unique(np.concatenate([evenly, last, [surplus.argmax(), surplus.argmin()]]))


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    """Their places, largest first. Of equal ones, the first."""
    return np.argsort(-values, kind="stable")[:count]
