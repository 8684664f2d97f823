"""`per` on partition columns: each group is sampled from its own rows, as a rule of its own.

The groups take their looks in step, so that one round of reading serves them all.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from dataspot.datasets.dataset import Dataset
from dataspot.datasets.rows import ROW_BITS
from dataspot.errors import OverBudget, TooLarge
from dataspot.methods.check import Check, Goal, Measurement, Sampler, Stop
from dataspot.methods.costs import Estimate
from dataspot.methods.group_counts import GroupRates, numbered
from dataspot.methods.hunts import joined
from dataspot.methods.looks import PROVEN, TrialSampler, first_look
from dataspot.methods.scope import Side, fetch
from dataspot.methods.tally import MAX_EXAMPLES, ViolationCount, examples_of
from dataspot.records import record
from dataspot.requests import Request, Steps, ready

MAX_SAMPLED_GROUPS = 10_000


@record
class Partitions:
    """The groups that hold rows, where every file lies in one."""

    keys: pa.Table
    of_file: dict[int, int]
    units: list[np.ndarray]

    @classmethod
    def of(cls, dataset: Dataset, per: Sequence[str]) -> Partitions | None:
        """None if a group's rows cannot be told without reading them."""
        if not dataset.units or dataset.table or not dataset.constant_in_files(per):
            return None
        files, file_of_unit = np.unique(dataset.unit_files, return_inverse=True)
        values = dataset.source.constants(files.tolist(), per)
        numbers, firsts = numbered(values, per)
        of_unit = numbers[file_of_unit]
        units = np.split(np.argsort(of_unit, kind="stable"), np.cumsum(np.bincount(of_unit))[:-1])
        of_file = dict(zip(files.tolist(), numbers.tolist(), strict=True))
        return cls(values.take(firsts), of_file, units)


def group_samplers(check: Check, goal: Goal, partitions: Partitions) -> Steps[list[Sampler]]:
    # The methods choose their way of reading by the number of trials, which is that of all groups.
    threshold = goal.threshold / len(partitions.units)
    whole = replace(goal, detect=threshold, tolerance=None if goal.tolerance is None else threshold)
    methods = [m for m in (yield from check.samplers(whole)) if isinstance(m, TrialSampler)]
    return [GroupSampler(goal, check, method, partitions) for method in methods]


@record
class _Judge(Request[np.ndarray]):
    """Rows that a group needs judged. The `GroupSampler` answers this, not the engine."""

    rows: np.ndarray
    settles: bool


class _Group(TrialSampler):
    """Draws from one group's rows. The rule's own method judges the draws."""

    def __init__(self, goal: Goal, judging: TrialSampler, units: np.ndarray) -> None:
        super().__init__(goal, judging.side)
        self.method, self.lookahead = judging.method, judging.lookahead
        self._judging, dataset = judging, judging.side.dataset
        self._ends, self._sizes = np.cumsum(dataset.unit_rows[units]), dataset.unit_rows[units]
        self._positions = dataset.unit_positions[units]
        self.share = self.population / dataset.rows
        self.to_hunt: list[int] = []
        self.culprit: int | None = None
        """The position of a violation."""

    @property
    def population(self) -> int:
        return int(self._ends[-1])

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        numbers = rng.integers(self.population, size=count)
        units = self._ends.searchsorted(numbers, "right")
        return self._positions[units] + numbers - (self._ends - self._sizes)[units]

    def cost_of(self, draws: float) -> Estimate:
        """This group's part of what as dense a sample of all the data would cost."""
        return Estimate(self._judging.cost_of(draws / self.share).work * self.share)

    def hunt(self, draws: np.ndarray, budget: int) -> Steps[np.ndarray]:
        return ready(np.array(self.to_hunt, np.int64))

    def judge(self, draws: np.ndarray) -> Steps[np.ndarray]:
        return self._ask(draws, settles=False)

    def settle(self, suspects: np.ndarray) -> Steps[np.ndarray]:
        return self._ask(suspects, settles=True)

    def _ask(self, rows: np.ndarray, settles: bool) -> Steps[np.ndarray]:
        outcomes = yield from _Judge(rows, settles)
        if len(proven := rows[outcomes == PROVEN]):
            self.culprit = int(proven[0])
        return outcomes

    def _pilot_pays(self, draws: int, allowed_work: float) -> bool:
        """The planner has already weighed the first draws of all groups against a scan."""
        return False


class GroupSampler(Sampler):
    """The rate is the largest group's. Each of k lower bounds gets 1 / k of that end's risk."""

    def __init__(
        self, goal: Goal, check: Check, judging: TrialSampler, partitions: Partitions
    ) -> None:
        super().__init__(goal)
        self._check, self._judging, self._partitions = check, judging, partitions
        self.method, self.seen = f"{judging.method} per group", judging.seen
        count = len(partitions.units)
        self._each = replace(goal, rates=goal.rates * count, max_draws=goal.max_draws // count)
        self._groups = [
            _Group(replace(self._each, seed=f"{goal.seed}\0group {number}"), judging, units)
            for number, units in enumerate(partitions.units)
        ]

    def estimate(self) -> Estimate:
        draws = min(first_look(self.goal).trials, self._each.max_draws)
        return self._judging.cost_of(draws * len(self._groups))

    def look_at(self, positions: np.ndarray) -> Steps[bool]:
        return self._judging.look_at(positions)

    def run(self, ceiling: float) -> Steps[Measurement]:
        each, stopped = yield from self._sample(ceiling)
        seen = self.seen.tally
        undecided = {n for n, found in each.items() if self.goal.verdict(found) == "inconclusive"}
        may_scan = ceiling < math.inf and stopped is None and len(undecided) < len(each)
        if undecided and may_scan and not any(map(self._fails, each.values())):
            seen = yield from self._scan(undecided, each)
        numbers = sorted(each)
        rates = GroupRates(
            self._partitions.keys.take(numbers),
            np.array([each[n].lower for n in numbers]),
            np.array([each[n].upper for n in numbers]),
            np.array([each[n].seen.count for n in numbers]),
            np.array([each[n].population or 0 for n in numbers]),
        )
        sampled = (each[n] for n in numbers if each[n].population is None)
        found = replace(
            max(sampled, key=lambda one: one.upper or 0.0),
            method=self.method,
            lower=float(rates.lower.max()),
            upper=float(rates.upper.max()),
            groups=rates,
            seen=seen,
            assumes_statistics=self._judging.assumes_statistics,
            stopped=None,
        )
        if self.goal.verdict(found) == "inconclusive":
            return replace(found, stopped=stopped or each[min(undecided)].stopped)
        failing = [self._groups[numbers[n]] for n in self.goal.failing_groups(rates)]
        return (yield from self._with_witnesses(found, failing))

    def _fails(self, found: Measurement) -> bool:
        return self.goal.gate.verdict(found) == "fail"

    def _sample(self, ceiling: float) -> Steps[tuple[dict[int, Measurement], Stop | None]]:
        """Each group's result by its number, and what stopped them all, if anything did."""
        runs = [group.run(ceiling * group.share) for group in self._groups]
        asking: dict[int, _Judge] = {}
        each: dict[int, Measurement] = {}

        def resume(number: int, step: Callable[[Any], Any], given: Any) -> None:
            try:
                asking[number] = step(given)
            except StopIteration as stop:
                asking.pop(number, None)
                each[number] = stop.value

        trials = first_look(self.goal).trials
        for position in (yield from self._judging.hunt(joined([]), trials)).tolist():
            self._groups[self._partitions.of_file[position >> ROW_BITS]].to_hunt.append(position)
        self._share_witnesses()
        for number, run in enumerate(runs):
            resume(number, run.send, None)
        stopped = None
        try:
            while asking and not any(map(self._fails, each.values())):
                for number, outcomes in (yield from self._answers(asking)).items():
                    resume(number, runs[number].send, outcomes)
        except OverBudget:
            stopped = Stop.MAX_BYTES
        except TooLarge:
            if ceiling == math.inf:
                raise
            stopped = Stop.SCAN_IS_CHEAPER
        for number in list(asking):  # Told that it may read no more, a group gives its last look.
            resume(number, runs[number].throw, OverBudget())
        return each, stopped

    def _answers(self, asking: dict[int, _Judge]) -> Steps[dict[int, np.ndarray]]:
        """Settling may take a full pass, so it waits until no group asks for anything else."""
        drawn = {number: asked.rows for number, asked in asking.items() if not asked.settles}
        rows = drawn or {number: asked.rows for number, asked in asking.items()}
        judge = self._judging.judge if drawn else self._judging.settle
        outcomes = yield from judge(joined(rows.values()))
        self._share_witnesses()
        ends = np.cumsum([len(some) for some in rows.values()])
        return dict(zip(rows, np.split(outcomes, ends[:-1]), strict=True))

    def _share_witnesses(self) -> None:
        """Tells each group how many violations were seen in its files."""
        counts = Counter[int]()
        for file, count in self.seen.tally.by_file.items():
            counts[self._partitions.of_file[file]] += count
        for number, count in counts.items():
            self._groups[number].seen.replace("group", ViolationCount(count=count))

    def _scan(self, numbers: set[int], each: dict[int, Measurement]) -> Steps[ViolationCount]:
        """Replaces these groups' results by full counts, and gives all the violations seen."""
        files = {file for file, number in self._partitions.of_file.items() if number in numbers}
        check = copy(self._check)
        check.side = Side(check.side.dataset.only(files), check.side.scope)
        counted = (yield from check.exact()).seen
        for number in numbers:
            del each[number]  # One without a row in scope is no group.
        if groups := counted.groups:
            counts = np.stack([groups.members.positions, groups.rows, groups.violations], 1)
            for position, rows, violations in counts.tolist():
                number, rate = self._partitions.of_file[position >> ROW_BITS], violations / rows
                self._groups[number].culprit = position if violations else None
                each[number] = Measurement(
                    basis="exact",
                    method=check.exact_method,
                    lower=rate,
                    upper=rate,
                    seen=ViolationCount(count=violations),
                    population=rows,
                )
        seen = self.seen.tally
        by_file = seen.by_file | counted.by_file
        return replace(
            max(seen, counted, key=lambda tally: tally.count),
            count=by_file.total(),
            by_file=by_file,
        )

    def _with_witnesses(self, found: Measurement, failing: list[_Group]) -> Steps[Measurement]:
        """A row of each failing group, since the violations of the others are tolerated."""
        culprits = [group.culprit for group in failing[:MAX_EXAMPLES] if group.culprit is not None]
        if not culprits or not self.goal.tolerance:
            return found
        side, positions = self._check.side, np.array(culprits)
        try:
            rows = yield from fetch(side, self._check.columns, positions)
        except OverBudget:
            return found
        shown = (*side.scope.per, *self._check.columns)
        examples = examples_of(rows, rows.index_of(positions), shown)
        return replace(found, seen=replace(found.seen, examples=tuple(examples)))
