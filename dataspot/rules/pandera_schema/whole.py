"""For checks that need all the data as one frame."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from dataspot.datasets.rows import Rows
from dataspot.errors import ConfigError
from dataspot.methods.check import Check, Goal, Measurement, Sampler, counted
from dataspot.methods.costs import row_bytes
from dataspot.methods.row_check import Faults
from dataspot.methods.scope import Side, collect, count_in_scope
from dataspot.methods.tally import Example, ViolationCount, merge_tallies, tally_of
from dataspot.requests import Steps
from dataspot.rules.pandera_schema.declared import Obstacle

_COPIES = 4
"""Copies of the data in memory: Arrow's, pandas', the check's input and its result."""
_LABELS_SHOWN = 3


class WholeCheck(Check):
    exact_method = "whole frame"
    judges_rows_together = True

    def __init__(
        self,
        side: Side,
        columns: Sequence[str],
        judge: Callable[[Rows], tuple[Faults, list[str]]],
        obstacles: Sequence[Obstacle],
        max_memory: int,
    ) -> None:
        """`judge` gives the rows at fault, and the checks that the data fails as a whole."""
        self.side, self.columns, self._judge = side, columns, judge
        self._obstacles, self._max_memory = obstacles, max_memory
        if not side.scope.filters:
            self._refuse_too_many(side.dataset.rows)

    def samplers(self, goal: Goal) -> Steps[list[Sampler]]:
        if goal.mode == "sample":
            raise self._refusal("`mode: sample` is impossible here", "Use `mode: auto`.")
        return super().samplers(goal)

    def exact(self) -> Steps[Measurement]:
        if self._memory(self.side.dataset.rows) > self._max_memory:
            self._refuse_too_many((yield from count_in_scope(self.side)))
        rows = (yield from collect(self.side, self.columns)).in_order()
        if not len(rows):
            return counted(self.exact_method, ViolationCount())
        faults, failed = self._judge(rows)
        bad, sinks = np.flatnonzero(faults.bad), self.side.scope.sinks
        tally = tally_of(rows, bad, self.columns, reasons=faults.reasons, sinks=sinks)
        if not failed:
            return counted(self.exact_method, tally)
        rowless = [label for label in failed if label not in tally.by_check]
        examples = tuple(Example(None, note=label) for label in rowless)
        tally = merge_tallies([ViolationCount(by_check=Counter(rowless), examples=examples), tally])
        remark = f"the data as a whole fails {listed(failed)}"
        if tally.count:
            remark += f"; {tally.count:,} of {tally.rows:,} rows {self.fault}"
        return replace(counted(self.exact_method, tally), broken=True, remark=remark)

    def _memory(self, rows: int) -> float:
        return rows * row_bytes(self.side.dataset, self.columns) * _COPIES

    def _refuse_too_many(self, rows: int) -> None:
        if self._memory(rows) > self._max_memory:
            raise self._refusal(
                f"{rows:,} rows as one frame would take about {self._memory(rows):,.0f} bytes, "
                f"and `max_memory` is {self._max_memory:,}",
                "Raise `max_memory`, or narrow the rule with `where`.",
            )

    def _refusal(self, cause: str, way_out: str) -> ConfigError:
        reasons = listed([obstacle.reason for obstacle in self._obstacles])
        names = [obstacle.declarable for obstacle in self._obstacles]
        if None not in names:
            declaration = f"row_wise: [{', '.join(map(repr, dict.fromkeys(names)))}]"
            way_out = (
                f"If each row's answer depends on that row alone, add `{declaration}` to the rule. "
                f"Otherwise {way_out[0].lower()}{way_out[1:]}"
            )
        return ConfigError(f"{cause}; the whole data is needed because {reasons}", hint=way_out)


def listed(labels: Sequence[str]) -> str:
    labels = list(dict.fromkeys(labels))
    more = f" and {len(labels) - _LABELS_SHOWN} more" if len(labels) > _LABELS_SHOWN else ""
    return ", ".join(labels[:_LABELS_SHOWN]) + more
