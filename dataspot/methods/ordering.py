"""The order that `sorted` requires, and the fewest rows whose removal restores it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from dataspot.datasets.rows import Rows
from dataspot.keys.codec import Codec
from dataspot.keys.disorder import longest_ordered
from dataspot.keys.order import PlainKey, compare, descents, ranks
from dataspot.methods.scope import Scope
from dataspot.methods.tally import ViolationCount, tally_of
from dataspot.records import record


@record
class Ordering:
    scope: Scope
    codec: Codec
    descending: bool
    strict: bool

    @property
    def columns(self) -> tuple[str, ...]:
        return self.codec.columns

    @property
    def reading(self) -> tuple[str, ...]:
        return self.scope.reading(self.columns)

    def may_follow(self, earlier: PlainKey, later: PlainKey) -> bool:
        return compare(earlier, later, self.descending) < (0 if self.strict else 1)

    def descents(self, rows: Rows) -> np.ndarray:
        return descents(self.codec(rows.table), self.descending, self.strict)

    def misplaced(
        self, rows: Rows, groups: np.ndarray | None = None
    ) -> tuple[ViolationCount, np.ndarray]:
        """The rows outside one fixed longest ordered subsequence, as a tally and as indices.

        With `groups`, an ascending number for each row, each group is ordered on its own.
        """
        falls = self.descents(rows)
        if groups is not None:
            falls = falls[groups[falls] == groups[falls - 1]]
        if not len(falls):
            return ViolationCount(), falls
        order = ranks(self.codec(rows.table), self.descending)
        if groups is not None:
            order = groups * len(rows) + np.unique(order, return_inverse=True)[1]
        keeps = longest_ordered(order, self.strict)
        kept, removed = np.flatnonzero(keeps), np.flatnonzero(~keeps)
        # A removed row conflicts with a kept neighbour, or the subsequence could have had it.
        place = np.searchsorted(kept, removed)
        before, after = kept[np.maximum(place - 1, 0)], kept[np.minimum(place, len(kept) - 1)]
        too_low = (place > 0) & (np.less_equal if self.strict else np.less)(
            order[removed], order[before]
        )
        others = np.where(too_low, before, after)
        tally = tally_of(rows, removed, self.columns, others, sinks=self.scope.sinks)
        return replace(tally, rows=0), removed
