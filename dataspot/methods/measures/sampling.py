"""Intervals for a quantile, a mean or a sum, from uniform draws. See docs/methods.md."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataspot.datasets.reading import UnitReader
from dataspot.datasets.rows import Rows
from dataspot.errors import OverBudget
from dataspot.methods.check import Goal, Measurement, Sampler, Stop
from dataspot.methods.costs import BlockProfile, Estimate, blocks_estimate, profile_blocks
from dataspot.methods.measures.exact import Measurer
from dataspot.methods.measures.selection import sortable
from dataspot.methods.scope import fetch
from dataspot.requests import Steps, Visit
from dataspot.sql import numbers, quantiles
from dataspot.stats.intervals import clean_trials_needed
from dataspot.stats.values import mean_interval, quantile_ranks
from dataspot.values.families import family

_FIRST_QUANTILE_DRAWS, _FIRST_MEAN_DRAWS = 64, 512
_LATER_LOOKS_SHARE = 0.25
"""The share of a scan's work beyond which sampling gives up, and the scan is run instead."""

Range = tuple[float, float]
Judge = Callable[[pa.Array | None], Measurement]
"""Words and a verdict for an interval's two ends, or for the lack of an interval."""


class Drawn(NamedTuple):
    """The draws that gave a term."""

    values: pa.Array
    positions: np.ndarray


def samplers(
    goal: Goal, measurer: Measurer, judge: Judge, scan: Callable[[], Steps[Measurement]]
) -> Steps[list[Sampler]]:
    """`scan` is the exact method, which confirms what only statistics suggest."""
    side, call = measurer.side, measurer.aggregate.calls[0]
    profiles = yield from profile_blocks(side.dataset, measurer.grouper.reading([call]))
    if call.function in quantiles.QUANTILES:
        return [QuantileSampler(goal, measurer, profiles, judge)]
    return [MeanSampler(goal, measurer, profiles, judge, scan)]


def obstacle(measurer: Measurer, assume_no_nan: bool) -> str | None:
    """Why the measure cannot be sampled; None if it can."""
    call, dataset = measurer.aggregate.sole_call, measurer.side.dataset
    if call is None or call.distinct or call.function not in ("avg", "sum", *quantiles.QUANTILES):
        return "only a lone quantile, `avg` or `sum` can be sampled"
    if pa.types.is_null(measurer.type):
        return "there are no values"
    if call.function in quantiles.QUANTILES:
        return None if 0 < call.share < 1 else "a sample cannot bound a minimum or a maximum"
    if _claimed_range(measurer) is None:
        return "the files' statistics give no range for the values"
    if pa.types.is_floating(dataset.schema.field(call.column).type) and not assume_no_nan:
        return "statistics leave out NaN, so only a scan can show that there is none"
    return None


def _claimed_range(measurer: Measurer) -> Range | None:
    dataset, name = measurer.side.dataset, measurer.aggregate.calls[0].column
    if name is None or family(dataset.schema.field(name).type) != "number":
        return None
    claims = dataset.claims(name)
    units = zip(claims.lows, claims.highs, claims.nulls, dataset.unit_rows, strict=True)
    ends = [end for low, high, nulls, rows in units if nulls != rows for end in (low, high)]
    if not ends or None in ends or not math.isfinite(float(max(ends)) - float(min(ends))):
        return None
    return float(min(ends)), float(max(ends))


class _ValueSampler(Sampler):
    """Look k has twice the draws of the one before, and spends alpha / 2^k."""

    first_draws: int

    def __init__(
        self, goal: Goal, measurer: Measurer, profiles: dict[str, BlockProfile], judge: Judge
    ) -> None:
        super().__init__(goal)
        self.side, self.call = measurer.side, measurer.aggregate.calls[0]
        self._grouper, self._profiles, self._judge = measurer.grouper, profiles, judge

    @abstractmethod
    def interval(self, drawn: Drawn, draws: int, alpha: float) -> pa.Array | None:
        """Its two ends, or None if the draws are too few. At least one gave a term."""

    def estimate(self) -> Estimate:
        return self._cost_of(min(self.first_draws, self.goal.max_draws))

    def run(self, ceiling: float) -> Steps[Measurement]:
        rng, pieces, draws = self.goal.rng("draws"), list[Drawn](), 0
        found = replace(self._judge(None), method=self.method)
        for look in count(1):
            wanted = min(self.first_draws << (look - 1), self.goal.max_draws)
            if wanted == draws:
                break
            if draws and self._cost_of(wanted).work > ceiling * _LATER_LOOKS_SHARE:
                return replace(found, stopped=Stop.SCAN_IS_CHEAPER)
            try:
                pieces.append((yield from self._read(self.side.dataset.draw(wanted - draws, rng))))
            except OverBudget:
                return replace(found, stopped=Stop.MAX_BYTES)
            drawn, draws, alpha = _joined(pieces), wanted, self.goal.alpha / 2**look
            ends = self.interval(drawn, draws, alpha) if len(drawn.values) else None
            found = replace(self._judge(ends), method=self.method, trials=draws, alpha=alpha)
            if self.goal.verdict(found) != "inconclusive":
                return found
        return replace(found, stopped=Stop.MAX_DRAWS)

    def _cost_of(self, draws: int) -> Estimate:
        return blocks_estimate(self.side, self._profiles, draws)

    def _read(self, draws: np.ndarray) -> Steps[Drawn]:
        """A row that was drawn twice is read once, and counts twice."""
        rows = yield from self.fetch(self._grouper.reading([self.call]), np.unique(draws))
        live = self.side.scope.live(rows.take(rows.index_of(draws)))
        return Drawn(*self._grouper.terms(self.call, live.table, live.positions))

    def fetch(self, columns: Sequence[str], positions: np.ndarray) -> Steps[Rows]:
        return fetch(self.side, columns, positions)


class QuantileSampler(_ValueSampler):
    method = "order statistics"

    @property
    def first_draws(self) -> int:  # type: ignore[override]
        tail = float(min(self.call.share, 1 - self.call.share))
        return max(_FIRST_QUANTILE_DRAWS, 2 * clean_trials_needed(tail, self.goal.alpha / 2))

    def interval(self, drawn: Drawn, draws: int, alpha: float) -> pa.Array | None:
        interpolated = quantiles.interpolates(self.call, drawn.values)
        # One rank of the population, which has at least as many rows as were drawn.
        slack = 1 / len(np.unique(drawn.positions)) if interpolated else 0
        share = float(self.call.share)
        ranks = quantile_ranks(len(drawn.values), share - slack, share + slack, alpha)
        if ranks is None:
            return None
        ends = drawn.values.take(pc.sort_indices(sortable(drawn.values)).take(list(ranks)))
        return (
            quantiles.interpolate(self.call, ends, ends, np.ones(2, int)) if interpolated else ends
        )


class MeanSampler(_ValueSampler):
    """For `avg` and `sum`. The range of the values comes from the files' statistics."""

    method = "empirical Bernstein"
    first_draws = _FIRST_MEAN_DRAWS

    def __init__(
        self,
        goal: Goal,
        measurer: Measurer,
        profiles: dict[str, BlockProfile],
        judge: Judge,
        scan: Callable[[], Steps[Measurement]],
    ) -> None:
        super().__init__(goal, measurer, profiles, judge)
        self.claimed, self._scan = _claimed_range(measurer) or (-math.inf, math.inf), scan

    def run(self, ceiling: float) -> Steps[Measurement]:
        try:
            found = yield from super().run(ceiling)
        except _Contradiction:
            return (yield from self._scan())
        if self.goal.verdict(found) == "fail":
            return (yield from self._scan())
        if pa.types.is_floating(self.side.dataset.schema.field(self.call.column).type):
            caveat = "; assuming that no value is NaN"
            remarks = (f"{r}{caveat}" for r in (found.remark, found.remark_without_values))
            found = replace(found, remark=next(remarks), remark_without_values=next(remarks))
        return replace(found, assumes_statistics=True)

    def fetch(self, columns: Sequence[str], positions: np.ndarray) -> Steps[Rows]:
        dataset, read = self.side.dataset, partial(_read_within, columns, self.claimed)
        jobs = {unit: partial(read, wanted) for unit, wanted in dataset.by_unit(positions)}
        pieces = list((yield from Visit(dataset, jobs)).values())
        within = [piece for piece in pieces if piece is not None]
        if len(within) < len(pieces):
            raise _Contradiction
        return Rows.concat(within)

    def interval(self, drawn: Drawn, draws: int, alpha: float) -> pa.Array | None:
        values, (low, high) = numbers.to_double(drawn.values).to_numpy(), self.claimed
        scale = 1
        if self.call.function == "sum":  # A draw without a term is a trial worth 0.
            values = np.append(values, np.zeros(draws - len(values)))
            low, high, scale = min(low, 0), max(high, 0), self.side.dataset.rows
        ends = mean_interval(values, low, high, alpha)
        return None if ends is None else pa.array([end * scale for end in ends])


class _Contradiction(Exception):
    """A decoded value is NaN, or outside the range that the statistics claim."""


def _read_within(
    columns: Sequence[str], claimed: Range, positions: np.ndarray, reader: UnitReader
) -> Rows | None:
    """None if any decoded value of the first column, drawn or not, is not within the range."""
    starts, pieces = reader.cell_starts(columns), []
    cells = reader.blocks_of(starts, positions)
    for some, rows in reader.read_blocks(columns, starts, np.unique(cells).tolist()):
        if not _all_within(rows.table[columns[0]], *claimed):
            return None
        pieces.append(rows.take(rows.index_of(positions[np.isin(cells, some)])))
    return Rows.concat(pieces)


def _all_within(column: pa.ChunkedArray, low: float, high: float) -> bool:
    if pa.types.is_floating(column.type) and pc.any(pc.is_nan(column)).as_py():
        return False
    ends = pc.min_max(column).as_py().values()
    return all(end is None or low <= float(end) <= high for end in ends)


def _joined(pieces: Sequence[Drawn]) -> Drawn:
    values, positions = zip(*pieces, strict=True)
    return Drawn(pa.concat_arrays(values), np.concatenate(positions))
