"""An interval for the distance, from rows drawn on both sides. docs/methods.md has the argument."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from dataspot.datasets.rows import Rows
from dataspot.errors import OverBudget
from dataspot.methods.check import Goal, Measurement, Sampler, Stop
from dataspot.methods.costs import (
    BlockProfile,
    Estimate,
    blocks_estimate,
    profile_blocks,
    scan_estimate,
)
from dataspot.methods.drift.columns import Aligned, Column, align
from dataspot.methods.drift.outline import Outline
from dataspot.methods.looks import CLEAN, OUT, Look, TrialSampler, work_allowed
from dataspot.methods.scope import Side, fetch
from dataspot.requests import Scan, Steps, chained
from dataspot.stats.distances import Distance, draws_needed, margin
from dataspot.values.arrays import whole

if TYPE_CHECKING:
    from dataspot.methods.drift.check import DriftCheck

_DRAW_WORK = 100
"""Of picking one value out, and of sorting it at each look."""
_DRAWS_FOR_EACH_VALUE = 20
"""With fewer, chance alone puts the total variation of two samples over 10%."""


class DrawnValues(TrialSampler):
    """One side's stream of draws. A trial is the value of a row in scope."""

    def __init__(
        self, goal: Goal, side: Side, column: Column, profiles: dict[str, BlockProfile] | None
    ) -> None:
        """`profiles` is None for text files, whose drawn rows are picked out of a pass."""
        super().__init__(goal, side)
        self._column, self._profiles = column, profiles
        self._values: list[pa.Array] = []

    def cost_of(self, draws: float) -> Estimate:
        if self._profiles is None:
            return scan_estimate(self.side, self._column.reading)
        return blocks_estimate(self.side, self._profiles, draws).plus_work(draws * _DRAW_WORK)

    @property
    def spent(self) -> float:
        return self.cost_of(max(len(self._draws), 1)).work

    def ends_by(self, trials: int) -> bool:
        """Whether `max_draws` allows no more than so many trials."""
        return len(self._draws) >= self.goal.max_draws and self._trials <= trials

    def judge(self, draws: np.ndarray) -> Steps[np.ndarray]:
        if self._profiles is None:
            pick = partial(_rows_at, np.unique(draws))
            pieces = yield from Scan(self.side.dataset, self._column.reading, pick, chained)
            rows = Rows.concat(pieces)
        else:
            rows = yield from fetch(self.side, self._column.reading, draws)
        live, at = self.side.scope.masks(rows)[0], rows.index_of(draws)
        in_scope = np.ones(len(draws), bool) if live is None else live[at]
        self._values.append(whole(rows.table[self._column.field.name].take(at[in_scope])))
        return np.where(in_scope, CLEAN, OUT).astype(np.int8)

    def first(self, trials: int, allowed_work: float) -> Steps[pa.Array | None]:
        """So many values as drawn, or fewer at `max_draws`. None if they cost too much."""
        if not (yield from self._reach(trials, allowed_work)):
            return None
        return pa.concat_arrays(self._values)[:trials]


def _rows_at(positions: np.ndarray, rows: Rows) -> list[Rows]:
    start, stop = np.searchsorted(positions, rows.at(np.array([0, len(rows)])))
    return [rows.take(rows.index_of(positions[start:stop]))] if start < stop else []


def drift_sampler(check: DriftCheck, goal: Goal) -> Steps[DriftSampler]:
    streams = []
    for number, (side, column) in enumerate(zip(check.sides, check.pair, strict=True)):
        profiles = None
        if side.dataset.seekable:
            profiles = yield from profile_blocks(side.dataset, column.reading)
        # The sides must draw independently, even where they are one dataset.
        own_goal = replace(goal, seed=f"{goal.seed}\0side {number}")
        streams.append(DrawnValues(own_goal, side, column, profiles))
    return DriftSampler(goal, check, streams)


class DriftSampler(Sampler):
    method = "rows"

    def __init__(self, goal: Goal, check: DriftCheck, streams: Sequence[DrawnValues]) -> None:
        super().__init__(goal)
        self._check, self._streams = check, streams
        self._first_trials = draws_needed(goal.threshold, goal.alpha / 4)

    def estimate(self) -> Estimate:
        draws = min(self._first_trials, self.goal.max_draws)
        cost = sum((stream.cost_of(draws) for stream in self._streams), Estimate())
        too_few = draws < self._first_trials  # Then a scan would most likely follow.
        return cost.plus_work(self._check.exact_estimate().work) if too_few else cost

    def run(self, ceiling: float) -> Steps[Measurement]:
        found = Measurement(basis="sampled", method=self.method, lower=0.0, upper=1.0)
        for number in count():
            look = Look(self._first_trials << number, self.goal.alpha / 2 ** (number + 1))
            values = []
            for stream, other in zip(self._streams, self._streams[::-1], strict=True):
                allowed = work_allowed(ceiling, number) - other.spent
                try:
                    drawn = yield from stream.first(look.trials, allowed)
                except OverBudget:
                    return replace(found, stopped=Stop.MAX_BYTES)
                if drawn is None:
                    return replace(found, stopped=Stop.SCAN_IS_CHEAPER)
                values.append(drawn)
            last = any(stream.ends_by(look.trials) for stream in self._streams)
            found = self._measure(values, look.alpha, last)
            if self.goal.verdict(found) != "inconclusive":
                return found
            if last:
                break
        return replace(found, stopped=Stop.MAX_DRAWS)

    def _measure(self, values: Sequence[pa.Array], alpha: float, last: bool) -> Measurement:
        check = self._check
        found = Measurement(basis="sampled", method=self.method, lower=0.0, upper=1.0)
        for name, drawn in zip(check.names, values, strict=True):
            if not len(drawn):
                return replace(found, remark=f"no drawn row of {name} was in scope")
        aligned = align(check.pair, *values)
        counts = aligned.frequencies()
        lower = lower_end(check.distance, aligned, alpha / 2 / self.goal.rates)
        upper = min(1.0, counts.distance(check.distance) + margin(*counts.totals, alpha / 2))
        found = replace(
            found, lower=lower, upper=max(lower, upper), trials=len(values[0]), alpha=alpha
        )
        outline = Outline.of(check.distance, counts, aligned.labels, counts.totals)
        found = check.explained(found, outline)
        many_values = aligned.size * _DRAWS_FOR_EACH_VALUE > sum(counts.totals)
        if last and check.distance == "tv" and many_values and not lower:
            remark = f"the draws have {aligned.size:,} distinct values, too many for a close bound"
            return replace(found, remark=remark)
        return found


def lower_end(distance: Distance, aligned: Aligned, risk: float) -> float:
    """Chooses an event on the first half of the draws, and measures its gap on the second."""
    n, m = (len(places) // 2 for places in aligned.places)
    if not n or not m:
        return 0.0
    event = aligned.keeping(slice(n), slice(m)).frequencies().widest_event(distance)
    fresh = aligned.keeping(slice(n, None), slice(m, None)).frequencies()
    return max(0.0, fresh.gap(event) - margin(*fresh.totals, risk))
