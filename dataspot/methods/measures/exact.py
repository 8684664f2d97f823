"""The exact value of a measure in each group, by the cheapest way that gives it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from dataspot.datasets.rows import Rows
from dataspot.methods.costs import SHUFFLE_WORK, Estimate, scan_estimate
from dataspot.methods.measures.holistic import holistic_result, is_holistic
from dataspot.methods.measures.metadata import from_metadata
from dataspot.methods.measures.states import Grouper, scan_groups
from dataspot.methods.scope import Side
from dataspot.records import record
from dataspot.requests import Steps
from dataspot.sql import Aggregate, folds
from dataspot.sql.evaluation import explained
from dataspot.sql.tree import AggregateCall

_WORK_PER_TERM = 1
"""Beyond decoding it."""


@record
class Values:
    """A measure's value in each group."""

    keys: Rows
    rows: np.ndarray
    """Rows in scope."""
    values: pa.Array
    rounding: np.ndarray
    """How far a float could move if its terms were added in another order."""

    def take(self, groups: np.ndarray) -> Values:
        parts = self.rows[groups], self.values.take(groups), self.rounding[groups]
        return Values(self.keys.take(groups), *parts)


class Measurer:
    """One side of a `measure` rule. Making it shows the SQL's type errors, before any reading."""

    def __init__(
        self,
        side: Side,
        aggregate: Aggregate,
        per: Sequence[str],
        max_memory: int,
        trust_statistics: bool,
    ) -> None:
        self.side, self.aggregate, self._max_memory = side, aggregate, max_memory
        nothing = Rows.empty(side.dataset.schema, aggregate.columns).table
        self.type = aggregate.type_in(nothing, timezone=side.scope.timezone)
        self.grouper = Grouper.of(side, aggregate.text, per)
        self._folded = [call for call in aggregate.calls if not is_holistic(call)]
        self._holistic = [call for call in aggregate.calls if is_holistic(call)]
        self._settled = from_metadata(side, self.grouper, self._folded, trust_statistics)

    @property
    def decodes(self) -> bool:
        """A database keeps no row count, so it scans its table even for that."""
        return self._settled is None or bool(self._holistic or self.side.dataset.table)

    @property
    def assumes_statistics(self) -> bool:
        return self._settled is not None and self._settled.assumes_statistics

    def doubt_statistics(self) -> None:
        if self.assumes_statistics:
            self._settled = None

    def estimate(self) -> Estimate:
        def one_pass(calls: Sequence[AggregateCall], work: float) -> Estimate:
            return scan_estimate(self.side, self.grouper.reading(calls), work)

        total = Estimate()
        if self._settled is None:
            total = one_pass(self._folded, _WORK_PER_TERM * len(self._folded))
        for call in self._holistic:
            if call.distinct:
                total += one_pass([call], SHUFFLE_WORK)
            else:
                total += one_pass([call], _WORK_PER_TERM) + one_pass([call], _WORK_PER_TERM)
        return total

    def values(self) -> Steps[Values]:
        side, aggregate, zone = self.side, self.aggregate, self.side.scope.timezone
        if self._settled is None:
            grouped = yield from scan_groups(side, self.grouper, self._folded)
        else:
            grouped = self._settled.grouped()
        results, errors, states = [], list[np.ndarray | None](), iter(grouped.states)
        for call in aggregate.calls:
            if is_holistic(call):
                found = holistic_result(side, self.grouper, call, grouped, self._max_memory)
                results.append((yield from found))
                errors.append(None)
                continue
            state = next(states)
            with explained(aggregate.text, side.dataset.schema):
                results.append(folds.result(call.function, state))
            errors.append(folds.rounding(call.function, state))
        values, rounding = aggregate.combined(results, zone), np.zeros(len(grouped.rows))
        if pa.types.is_floating(values.type):
            rounding = aggregate.moves(results, errors, zone)
        return Values(grouped.keys, grouped.rows, values, rounding)
