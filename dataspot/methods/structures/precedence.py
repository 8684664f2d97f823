"""A table of pairs as an order: its inconsistent triples, or its items on a cycle."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from dataspot.checkers.triples import Disorder, Pairs, draw_triples, successors
from dataspot.methods.check import Check, Goal, Measurement, Sampler, counted
from dataspot.methods.costs import Estimate, scan_estimate
from dataspot.methods.looks import CLEAN, PROVEN, TrialSampler
from dataspot.methods.scope import Side
from dataspot.methods.structures.items import (
    NARROW,
    SAMPLE_OR_NARROW,
    ItemLimits,
    Items,
    Numbered,
    list_items,
    read_numbered,
)
from dataspot.methods.tally import MAX_EXAMPLES, Example, ViolationCount
from dataspot.requests import Steps, ready

MAX_PAIRS = 30_000_000
_PAIR_WORK = 60
_SUBGRAPH_ITEMS = 1200
_SUSPECT_ITEMS = 300
_CYCLES_SHOWN = 3
_NOTES = {"self": "precedes itself", "both ways": "ordered both ways", "cycle": "on a cycle"}


def triples_among(items: int) -> int:
    """One or two items stand for a single triple, so that a fault among them still counts."""
    return max(math.comb(items, 3), min(items, 1))


class Relation:
    """Rows of the table, as pairs of items."""

    def __init__(self, items: Items, rows: Numbered, failing_null: int | None) -> None:
        self._items, self._rows, self._null = items, rows, failing_null
        self._pairs = rows.columns
        if failing_null is not None:  # Count a row with a null as the null preceding itself.
            has_null = (rows.columns == failing_null).any(axis=0)
            self._pairs = np.where(has_null, failing_null, rows.columns)
        self.pairs = Pairs(items.count(), *self._pairs)

    def tally(self, chosen: np.ndarray | None = None) -> ViolationCount:
        """The inconsistent triples among some items, all of whose rows are here."""
        pairs = self.pairs if chosen is None else self.pairs.among(chosen)
        if (disorder := pairs.disorder()) is None:
            return ViolationCount()
        if chosen is not None:
            disorder = Disorder(disorder.reason, tuple(chosen[list(disorder.items)].tolist()))
        return ViolationCount(
            count=max(1, pairs.count_inconsistent()), examples=self.examples(disorder)
        )

    def examples(self, disorder: Disorder) -> tuple[Example, ...]:
        """Each row of the cycle, in conflict with the next."""
        items = disorder.items
        if disorder.reason == "neither way":
            return (Example(None, self._values(items), note="no row orders these two items"),)
        steps = list(zip(items, (*items[1:], items[0]), strict=True))
        rows = [self._row(*step) for step in (*steps, steps[0])[: MAX_EXAMPLES + 1]]
        note = _NOTES[disorder.reason]
        if len(items) == 1:
            return (replace(rows[0], note="null" if items[0] == self._null else note),)
        if disorder.reason == "cycle":
            note += f" of {len(items):,} items"
        return tuple(replace(row, other=then, note=note) for row, then in pairwise(rows))

    def _row(self, first: int, second: int) -> Example:
        row = ((self._pairs[0] == first) & (self._pairs[1] == second)).argmax()
        return Example(int(self._rows.positions[row]), self._values(self._rows.columns[:, row]))

    def _values(self, pair: Sequence[int] | np.ndarray) -> dict[str, object]:
        return dict(zip(self._items.columns, map(self._items.shown, pair), strict=True))


class _PairsCheck(Check):
    relation = "contradicts"

    def __init__(self, side: Side, columns: Sequence[str]) -> None:
        self.columns, self._nulls_fail = columns, side.scope.nulls == "fail"
        self.side = side.with_nulls(columns, "value") if self._nulls_fail else side

    def exact_estimate(self) -> Estimate:
        return self.two_passes().plus_work(self.side.dataset.rows * _PAIR_WORK)

    def two_passes(self) -> Estimate:
        one = scan_estimate(self.side, self.columns, 4)
        return one + one

    def failing_null(self, items: Items) -> int | None:
        return items.null() if self._nulls_fail else None

    def whole_relation(self, hint: str) -> Steps[Relation]:
        items = yield from list_items(self.side, self.columns, ItemLimits(MAX_PAIRS, hint=hint))
        rows = yield from read_numbered(self.side, items)
        return Relation(items, rows, self.failing_null(items))


class CycleCheck(_PairsCheck):
    rate_of = "items"
    fault = "on a cycle"

    def exact(self) -> Steps[Measurement]:
        relation = yield from self.whole_relation(NARROW)
        cyclic = np.flatnonzero(relation.pairs.on_cycle())
        among_cyclic, unshown = relation.pairs.among(cyclic), np.ones(len(cyclic), bool)
        examples: tuple[Example, ...] = ()
        for _ in range(_CYCLES_SHOWN):
            if unshown.any() and (
                cycle := list(among_cyclic.cycle_through(int(unshown.argmax())) or ())
            ):
                unshown[cycle] = False
                examples += relation.examples(Disorder("cycle", tuple(cyclic[cycle].tolist())))
        examples = tuple({example.position: example for example in examples}.values())
        tally = ViolationCount(count=len(cyclic), examples=examples[:MAX_EXAMPLES])
        return counted(self.exact_method, tally, relation.pairs.items)


class TripleCheck(_PairsCheck):
    rate_of = "triples"
    fault = "not consistently ordered"
    draws_rows = False
    samples_tables = True

    def exact(self) -> Steps[Measurement]:
        relation = yield from self.whole_relation(SAMPLE_OR_NARROW)
        return counted(self.exact_method, relation.tally(), triples_among(relation.pairs.items))

    def samplers(self, goal: Goal) -> Steps[list[Sampler]]:
        return ready([_TripleSampler(goal, self)])


class _TripleSampler(TrialSampler):
    """One pass lists the items, and another keeps the rows about those that were drawn."""

    method = "triples"
    _items: Items

    def __init__(self, goal: Goal, check: TripleCheck) -> None:
        super().__init__(goal, check.side)
        self._check, self._hunts = check, True
        self.lookahead = 1 if goal.tolerance is None else 16

    @property
    def population(self) -> int:
        return triples_among(self._items.count())

    def cost_of(self, draws: float) -> Estimate:
        kept = min(self.side.dataset.rows, _SUBGRAPH_ITEMS**2 / 2 + 3 * draws)
        return self._check.two_passes().plus_work(kept * _PAIR_WORK)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return draw_triples(rng, self._items.count(), count)

    def look_at(self, positions: np.ndarray) -> Steps[bool]:
        return ready(False)

    def run(self, ceiling: float) -> Steps[Measurement]:
        self._items = yield from list_items(self.side, self._check.columns)
        if self._items.count() < 3:
            relation = yield from self._relation(np.empty((0, 3), np.int64), np.arange(2))
            return counted(self._check.exact_method, relation.tally(), self.population)
        return (yield from super().run(ceiling if self._items.rows <= MAX_PAIRS else math.inf))

    def judge(self, draws: np.ndarray) -> Steps[np.ndarray]:
        searched = None
        if self._hunts:
            self._hunts = False
            searched = np.union1d(draws.ravel()[:_SUBGRAPH_ITEMS], self._suspects())
        relation = yield from self._relation(draws, searched)
        if searched is not None:
            self.seen.replace("subgraph", relation.tally(searched))
        bad = relation.pairs.inconsistent(draws)
        failed = np.sort(draws[bad], axis=1)
        count = self._items.count()
        codes = np.array([(a * count + b) * count + c for a, b, c in failed.tolist()], object)
        new = int(self.seen.fresh("triples", np.unique(codes)).sum())
        examples = relation.tally(failed[0]).examples if new else ()
        self.seen.add("triples", [ViolationCount(count=new, examples=examples)])
        return np.where(bad, PROVEN, CLEAN).astype(np.int8)

    def _suspects(self) -> np.ndarray:
        """The items whose counts fit a total order least.

        In one, each item is in n − 1 rows, and no two items come first equally often.
        """
        wins, losses = map(self._items.occurrences, (0, 1))
        _, scores, sharers = np.unique(wins, return_inverse=True, return_counts=True)
        misfit = 2 * np.abs(wins + losses - (len(wins) - 1)) + (sharers[scores] > 1)
        if (null := self._check.failing_null(self._items)) is not None:
            misfit[null] = misfit.max() + 1
        worst = np.argsort(-misfit, kind="stable")[:_SUSPECT_ITEMS]
        return worst[misfit[worst] > 0]

    def _relation(self, triples: np.ndarray, searched: np.ndarray | None) -> Steps[Relation]:
        """Every row about one of the triples, or about two of the searched items."""
        count, null = self._items.count(), self._check.failing_null(self._items)
        ends = triples.ravel(), successors(triples).ravel()
        wanted = Pairs(count, np.concatenate(ends), np.concatenate(ends[::-1]))
        roles = np.zeros(count, np.int8)
        roles[triples] = 1
        if searched is not None:
            roles[searched[searched < count]] = 2
        rows = yield from read_numbered(
            self.side, self._items, partial(_needed, wanted, roles, null)
        )
        return Relation(self._items, rows, null)


def _needed(wanted: Pairs, roles: np.ndarray, null: int | None, rows: Numbered) -> Numbered:
    """`roles` is 1 for a drawn item and 2 for a searched one. Each pair is kept once."""
    first, second = rows.columns
    role = np.minimum(roles[first], roles[second])
    keep, drawn = (role == 2) | ((role == 1) & (first == second)), np.flatnonzero(role == 1)
    keep[drawn] |= wanted.holds(first[drawn], second[drawn])
    if null is not None:
        keep[np.flatnonzero((first == null) | (second == null))[:1]] = True
    kept = np.flatnonzero(keep)
    codes = first[kept].astype(np.int64) * len(roles) + second[kept]
    return rows.take(kept[np.sort(np.unique(codes, return_index=True)[1])])
