"""`unique` for scattered keys: pick blocks at random, and look for a repeat among them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from dataspot.datasets.reading import UnitReader, spans_of
from dataspot.datasets.rows import Rows
from dataspot.formats.base import Span
from dataspot.methods.check import Goal, Measurement, Sampler
from dataspot.methods.costs import SHUFFLE_WORK, Estimate, blocks_estimate
from dataspot.methods.hunts import extreme_rows, joined
from dataspot.methods.looks import first_look
from dataspot.methods.lookup import Finder
from dataspot.methods.repeats import Repeats, count_scattered
from dataspot.methods.scope import fetch
from dataspot.methods.twins import TwinSampler, twin_units
from dataspot.records import record
from dataspot.requests import Steps, Visit
from dataspot.stats.birthday import keep_probability, surplus_ruled_out
from dataspot.stats.intervals import lower_bound

_SCOPE_DRAWS = 200
_SCOPE_SHARE_OF_RISK = 0.1
_MARGIN = 1 - 1e-9
"""Keeps rounding from leaving the bound a hair above the threshold."""
_HUNTED_RUN = 200
"""How many rows are compared from each suspicious position on."""


@record
class BlockPicker:
    """Picks each block independently. Blocks longer than `block_rows` are first split."""

    column: str
    block_rows: int
    probability: float
    entropy: int

    def __call__(self, reader: UnitReader) -> list[Span]:
        starts = reader.block_starts(self.column)
        if np.diff(starts).max() > self.block_rows:
            cuts = map(partial(np.arange, step=self.block_rows), starts[:-1], starts[1:])
            starts = np.append(np.concatenate(list(cuts)), reader.rows)
        chances = np.random.default_rng([self.entropy, reader.start]).random(len(starts) - 1)
        return spans_of(starts, np.flatnonzero(chances < self.probability))


class BirthdaySampler(Sampler):
    """Finding no repeat bounds the rate, but finding some does not estimate it.

    So under a tolerance half of alpha is saved for a lookup, which follows if there are repeats.
    """

    method = "birthday"

    def __init__(self, goal: Goal, finder: Finder, column: str) -> None:
        super().__init__(goal)
        self._finder, self._side, self._column = finder, finder.side, column
        self._codec, self._block_rows = finder.matcher.codec, finder.profiles[column].max_rows
        self._alpha = goal.alpha if goal.tolerance is None else goal.alpha / 2
        scope, dataset = self._side.scope, self._side.dataset
        self._may_have_nulls = scope.nulls != "value" and not all(
            map(dataset.never_null, scope.null_columns)
        )
        self._scope_unknown = bool(scope.filters) or self._may_have_nulls

    @property
    def applies(self) -> bool:
        """The bound is on repeats alone, so nulls must not count as violations too."""
        nulls_fail = self._may_have_nulls and self._side.scope.nulls == "fail"
        return not nulls_fail and self._probability(self._side.dataset.rows) < 1

    def estimate(self) -> Estimate:
        rows = self._side.dataset.rows
        blocks = rows / self._finder.profiles[self._column].mean_rows
        hits = -blocks * np.log1p(-self._probability(rows))
        if self._scope_unknown:
            hits += _SCOPE_DRAWS
        return blocks_estimate(self._side, self._finder.profiles, hits, SHUFFLE_WORK / 2)

    def look_at(self, positions: np.ndarray) -> Steps[bool]:
        dataset, counter = self._side.dataset, Repeats(self._side.scope, self._codec)
        columns = self._side.scope.reading(self._codec.columns)
        jobs = {
            unit: partial(_runs_from, columns, wanted)
            for unit, wanted in dataset.by_unit(np.unique(positions))
        }
        if pieces := list((yield from Visit(dataset, jobs)).values()):
            self.seen.replace(f"near {positions[0]}", counter.within_batch(Rows.concat(pieces))[1])
        return True

    def run(self, ceiling: float) -> Steps[Measurement]:
        yield from self._hunt()
        if self.goal.verdict(found := self._measure(1.0)) == "fail":
            return found
        in_scope = yield from self._rows_in_scope()
        probability = self._probability(in_scope)
        if probability < 1:
            entropy = self.goal.entropy("coins")
            picker = BlockPicker(self._column, self._block_rows, probability, entropy)
            counter = Repeats(self._side.scope, self._codec, picker)
            repeats = yield from count_scattered(self._side, counter, probability)
            self.seen.replace("picked blocks", repeats)
            if not repeats.count:
                surplus = surplus_ruled_out(probability, self._block_rows, self._risk)
                return self._measure(min(1.0, surplus / in_scope))
            if self.goal.verdict(found := self._measure(1.0)) == "fail":
                return found
        # If no blocks were picked, only the draws that sized the scope have spent alpha.
        spent = self._alpha if probability < 1 else self._alpha - 2 * self._risk
        lookups = TwinSampler(replace(self.goal, alpha=self.goal.alpha - spent), self._finder)
        lookups.seen = self.seen
        if lookups.estimate().work > ceiling / 2:
            return found
        return (yield from lookups.run(ceiling))

    @property
    def _risk(self) -> float:
        """The chance allowed for the picked blocks to miss every repeat."""
        if self._scope_unknown:
            return self._alpha / 2 * (1 - _SCOPE_SHARE_OF_RISK)
        return self._alpha / 2

    def _probability(self, rows_in_scope: float) -> float:
        surplus = self.goal.threshold * rows_in_scope * _MARGIN
        return keep_probability(surplus, self._block_rows, self._risk) if surplus else 1.0

    def _rows_in_scope(self) -> Steps[float]:
        """A lower bound on their number."""
        dataset = self._side.dataset
        if not self._scope_unknown:
            return dataset.rows
        draws = dataset.draw(min(_SCOPE_DRAWS, self.goal.max_draws), self.goal.rng("scope"))
        live = self._side.scope.live((yield from fetch(self._side, (), draws)))
        hits = int(np.isin(draws, live.positions).sum())
        return dataset.rows * lower_bound(hits, len(draws), self._alpha / 2 - self._risk)

    def _hunt(self) -> Steps[None]:
        """Compares rows of units whose statistics are equal, as when a load is written twice."""
        dataset, budget = self._side.dataset, first_look(self.goal).trials
        units = list(dict.fromkeys(twin_units(self._finder)))[:budget]
        profile = self._finder.profiles[self._column]
        if units:
            extremes = yield from extreme_rows(dataset, self._column, units, profile, budget)
            yield from self.look_at(joined([extremes, dataset.unit_positions[units]]))

    def _measure(self, upper: float) -> Measurement:
        seen = self.seen.tally
        lower = seen.count / self._side.dataset.rows
        return Measurement(
            basis="sampled", method=self.method, lower=lower, upper=max(lower, upper), seen=seen
        )


def _runs_from(columns: Sequence[str], positions: np.ndarray, reader: UnitReader) -> Rows:
    wanted = np.unique(positions[:, None] + np.arange(_HUNTED_RUN))
    return reader.read_at(columns, wanted[wanted < reader.start + reader.rows])
