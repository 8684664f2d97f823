"""Rules that judge each row on its own."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dataspot.datasets.reading import UnitReader
from dataspot.datasets.rows import Rows
from dataspot.methods.check import Check, Goal, Measurement, Sampler, counted
from dataspot.methods.costs import (
    BlockProfile,
    Estimate,
    blocks_estimate,
    profile_blocks,
    scan_estimate,
)
from dataspot.methods.hunts import Contradicts, contradicted_blocks, joined, untouched_files
from dataspot.methods.looks import CLEAN, OUT, PROVEN, TrialSampler
from dataspot.methods.scope import Scope, Side, fetch
from dataspot.methods.tally import Seen, ViolationCount, merge_tallies, tally_of
from dataspot.records import record
from dataspot.requests import Scan, Steps, Visit, ready


@record
class Faults:
    """The result of testing some rows. Every array has one entry for each row."""

    bad: np.ndarray
    undefined: np.ndarray | None = None
    """Rows whose result is null. They follow the rule's `nulls`."""
    others: np.ndarray | None = None
    """The index in `others_in` of the row that each conflicts with, or -1."""
    others_in: Rows | None = None
    extra: dict[str, pa.Array] | None = None
    """Values for witnesses to show, such as what was expected."""
    reasons: dict[str, np.ndarray] | None = None


RowTest = Callable[[Rows], Faults]


class _Judged(NamedTuple):
    tally: ViolationCount
    live: np.ndarray | None
    failing_nulls: np.ndarray | None
    """This and `live` are the scope's masks, over all rows."""
    tested: Rows
    bad: np.ndarray
    skipped: np.ndarray | None
    """This and `bad` are masks over `tested`. A skipped row's result was null."""


@record
class RowJudge:
    """Applies a rule's scope and test to rows. Runs on workers."""

    scope: Scope
    columns: Sequence[str]
    test: RowTest

    def tally(self, rows: Rows) -> ViolationCount:
        judged = self._judged(rows)
        if not self.scope.per:
            return judged.tally
        among = None if judged.skipped is None else ~judged.skipped
        groups = self.scope.count_groups(judged.tested, judged.bad, self.columns, among)
        return merge_tallies([judged.tally, ViolationCount(groups=groups)])

    def outcomes(self, rows: Rows, positions: np.ndarray) -> tuple[ViolationCount, np.ndarray]:
        """The tally of all these rows, which are in order, and the outcome of some of them."""
        tally, live, failing, kept, bad, skipped = self._judged(rows)
        at = rows.index_of(positions)
        outcomes = np.full(len(positions), OUT, np.int8)
        if failing is not None:
            outcomes[failing[at]] = PROVEN
        judged = np.arange(len(at)) if live is None else np.flatnonzero(live[at])
        among_kept = kept.index_of(positions[judged])
        outcomes[judged] = np.where(bad[among_kept], PROVEN, CLEAN)
        if skipped is not None:
            outcomes[judged[skipped[among_kept]]] = OUT
        return tally, outcomes

    def _judged(self, rows: Rows) -> _Judged:
        live, failing = self.scope.masks(rows)
        kept = rows.filter(live)
        faults = self.test(kept) if len(kept) else Faults(np.zeros(0, bool))
        bad, skipped = faults.bad, None
        if faults.undefined is not None and self.scope.nulls == "skip":
            bad, skipped = bad & ~faults.undefined, faults.undefined
        elif faults.undefined is not None:
            bad = bad | faults.undefined
        wrong = np.flatnonzero(bad)
        tally = tally_of(
            kept,
            wrong,
            self.columns,
            None if faults.others is None else faults.others[wrong],
            others_in=faults.others_in,
            extra=self.scope.group_keys(kept) | (faults.extra or {}),
            reasons=faults.reasons,
            sinks=self.scope.sinks,
        )
        if skipped is not None:
            tally = replace(tally, rows=tally.rows - int(skipped.sum()))
        if failing is not None:
            tally = merge_tallies([tally, self.scope.failing_nulls(rows, failing, self.columns)])
        return _Judged(tally, live, failing, kept, bad, skipped)


class RowCheck(Check):
    work_per_row: float = 0
    """What the test costs, beyond decoding."""
    samples_tables = True

    def __init__(
        self,
        side: Side,
        columns: Sequence[str],
        test: RowTest | None,
        fault: str,
        contradicts: Contradicts | None = None,
    ) -> None:
        self.side, self.columns, self.fault = side, columns, fault
        self._test, self._contradicts = test, contradicts
        self.reading = side.scope.reading(columns)

    def test(self) -> Steps[RowTest]:
        """A subclass that must read data to build its test passes None, and overrides this."""
        assert self._test is not None
        return ready(self._test)

    def hunt(self, budget: int, profiles: dict[str, BlockProfile]) -> Steps[np.ndarray]:
        """A position in each block whose statistics suggest a violation."""
        dataset, scope, found = self.side.dataset, self.side.scope, []
        if self._contradicts:
            hunt = contradicted_blocks(
                dataset, self.columns, self.reading, self._contradicts, budget
            )
            found.append((yield from hunt))
        if scope.nulls == "fail":
            hunt = contradicted_blocks(dataset, scope.null_columns, self.reading, has_nulls, budget)
            found.append((yield from hunt))
        return joined(found)

    def exact(self) -> Steps[Measurement]:
        judge = RowJudge(self.side.scope, self.columns, (yield from self.test()))
        dataset, filters = self.side.dataset, self.side.scope.filters
        tally = yield from Scan(dataset, self.reading, judge.tally, merge_tallies, _clean, filters)
        return counted(self.exact_method, tally)

    def exact_estimate(self) -> Estimate:
        return scan_estimate(self.side, self.columns, self.work_per_row)

    def samplers(self, goal: Goal) -> Steps[list[Sampler]]:
        profiles = yield from profile_blocks(self.side.dataset, self.reading)
        return [RowSampler(goal, self, profiles)]


def _clean(tally: ViolationCount) -> bool:
    return not tally.count


def has_nulls(column: str, low: object, high: object, nulls: int | None) -> bool:
    return bool(nulls)


class RowSampler(TrialSampler):
    """Only the drawn row is a trial. Violations in the rest of its block are witnesses."""

    method = "rows"

    def __init__(
        self,
        goal: Goal,
        check: RowCheck,
        profiles: dict[str, BlockProfile],
        setup: Estimate | None = None,
    ) -> None:
        super().__init__(goal, check.side)
        self._check, self._profiles, self._setup = check, profiles, setup or Estimate()

    def cost_of(self, draws: float) -> Estimate:
        work = self._check.work_per_row
        return self._setup + blocks_estimate(self.side, self._profiles, draws, work)

    def hunt(self, draws: np.ndarray, budget: int) -> Steps[np.ndarray]:
        suspicious = yield from self._check.hunt(budget, self._profiles)
        rest = untouched_files(self.side.dataset, draws, budget, self.goal.rng("hunt"))
        return joined([suspicious, rest])

    def judge(self, draws: np.ndarray) -> Steps[np.ndarray]:
        check, dataset = self._check, self.side.dataset
        judge = RowJudge(self.side.scope, check.columns, (yield from check.test()))
        if dataset.table is not None:
            rows = yield from fetch(self.side, check.columns, draws)
            outcomes = judge.outcomes(rows, rows.positions)[1]
            note_proven(self.seen, judge, rows, outcomes)
            return outcomes[rows.index_of(draws)]
        positions, repeats = np.unique(draws, return_inverse=True)
        jobs = {
            unit: partial(_judge_cells, judge, check.reading, wanted, {*self.seen.counted(unit)})
            for unit, wanted in dataset.by_unit(positions)
        }
        answers = yield from Visit(dataset, jobs)
        for unit, (_, _, cells) in answers.items():
            self.seen.counted(unit).update(cells)
        self.seen.add("blocks", (tally for tally, _, _ in answers.values()))
        return joined(outcomes for _, outcomes, _ in answers.values()).astype(np.int8)[repeats]


def note_proven(seen: Seen, judge: RowJudge, rows: Rows, outcomes: np.ndarray) -> None:
    """Adds to `seen` those of these single rows that violate, unless it has them already."""
    proven = np.flatnonzero(outcomes == PROVEN)
    seen.add("rows", [judge.tally(rows.take(proven[seen.fresh("rows", rows.at(proven))]))])


def _judge_cells(
    judge: RowJudge,
    columns: Sequence[str],
    positions: np.ndarray,
    counted_cells: Collection[int],
    reader: UnitReader,
) -> tuple[ViolationCount, np.ndarray, list[int]]:
    """The violations in cells not counted before, each position's outcome, and those cells.

    A cell is a run of rows that lies within one block of every column.
    """
    starts = reader.cell_starts(columns)
    owners = reader.blocks_of(starts, positions)
    cells = sorted(set(owners.tolist()).difference(counted_cells))
    outcomes, tallies = np.empty(len(positions), np.int8), []
    fresh = np.array([cell not in counted_cells for cell in owners.tolist()])
    for batch, rows in reader.read_blocks(columns, starts, cells):
        ours = fresh & (owners >= batch[0]) & (owners <= batch[-1])
        tally, outcomes[ours] = judge.outcomes(rows, positions[ours])
        tallies.append(tally)
    if counted_cells and len(again := positions[~fresh]):
        outcomes[~fresh] = judge.outcomes(reader.read_at(columns, again), again)[1]
    return tallies[0] if len(tallies) == 1 else merge_tallies(tallies), outcomes, cells
