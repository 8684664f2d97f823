"""A comparator as an order on a column's distinct values: its inconsistent triples."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from dataspot.checkers.orders import UNORDERED, sign_of
from dataspot.checkers.triples import (
    count_inconsistent_signs,
    draw_triples,
    inconsistent_signs,
    signs_disorder,
    successors,
)
from dataspot.datasets.rows import Rows
from dataspot.errors import ValueInDataError
from dataspot.keys.codec import own_codec, refuse_nested
from dataspot.keys.order import ranks
from dataspot.methods.check import Check, Goal, Measurement, Sampler, counted
from dataspot.methods.costs import Estimate, scan_estimate
from dataspot.methods.looks import CLEAN, OUT, PROVEN, TrialSampler
from dataspot.methods.lookup import Probes
from dataspot.methods.scope import Side, fetch
from dataspot.methods.structures.items import SAMPLE_OR_NARROW, ItemLimits, copies_of, list_items
from dataspot.methods.structures.multisets import copy_finder
from dataspot.methods.structures.precedence import triples_among
from dataspot.methods.tally import ViolationCount, examples_of
from dataspot.requests import Steps, ready
from dataspot.usercode import UserCode, name_of

MAX_COMPARED_ITEMS = 10_000
LISTED_ROWS = 2_000_000
"""Up to this many rows, all distinct values are listed. With more, they are drawn via rows."""
_FEW_ITEMS = 200
_HUNTED = 16
_MIN_SHARE_OF_FIRSTS = 1 / 50
_MAX_ROWS_DRAWN = 10_000_000
_CALL_WORK = 60
_NOTES = {
    "both ways": "compare(a, b) and compare(b, a) disagree",
    "cycle": "precedes or ties with the next, in a circle of three",
}


class ComparatorCheck(Check):
    rate_of = "triples"
    fault = "not consistently ordered"
    costly = True
    draws_rows = False
    samples_tables = True

    def __init__(self, side: Side, column: str, code: UserCode) -> None:
        self.columns, self._nulls_fail = (column,), side.scope.nulls == "fail"
        self.side = side.with_nulls(self.columns, "value") if self._nulls_fail else side
        refuse_nested(side.dataset.schema, self.columns)
        self.codec = own_codec(side.dataset.schema, self.columns)
        self._name, self._compare = name_of(code.target), code.load()

    def exact_estimate(self) -> Estimate:
        return scan_estimate(self.side, self.columns, self.side.dataset.rows * _CALL_WORK)

    def exact(self) -> Steps[Measurement]:
        limits = ItemLimits(items=MAX_COMPARED_ITEMS, hint=SAMPLE_OR_NARROW)
        return self.count((yield from list_items(self.side, self.columns, limits)).distinct[0])

    def samplers(self, goal: Goal) -> Steps[list[Sampler]]:
        return ready([_ComparatorSampler(goal, self)])

    def count(self, items: Rows) -> Measurement:
        return counted(self.exact_method, self.tally(items), triples_among(len(items)))

    def tally(self, items: Rows) -> ViolationCount:
        """Compares every pair of some distinct items, both ways."""
        values = items.table[self.columns[0]].to_pylist()
        signs = np.zeros((len(values), len(values)), np.int8)
        for row, a in enumerate(values):
            others = values[:row] + values[row + 1 :]
            signs[row] = np.insert(self.signs((a, b) for b in others), row, 0)
        count = max(1, count_inconsistent_signs(signs))
        if self._nulls_fail and None in values:
            (null,) = examples_of(items, np.array([values.index(None)]), self.columns)
            return ViolationCount(count=count, examples=(replace(null, note="null"),))
        if (disorder := signs_disorder(signs)) is None:
            return ViolationCount()
        shown, note = examples_of(items, np.array(disorder.items), self.columns), disorder.reason
        ring = zip(shown, (*shown[1:], shown[0]), strict=True)
        examples = tuple(replace(one, other=then, note=_NOTES[note]) for one, then in ring)
        return ViolationCount(count=count, examples=examples)

    def signs(self, pairs: Iterable[tuple[Any, Any]]) -> np.ndarray:
        """The comparator never sees a null: it sorts last, or fails."""
        signs = []
        for a, b in pairs:
            if a is None or b is None:
                signs.append(UNORDERED if self._nulls_fail else (a is None) - (b is None))
                continue
            try:
                answer = self._compare(a, b)
            except (Exception, SystemExit) as error:
                raised = f"{self._name} raised {type(error).__name__}"
                cause = f"{raised} on {a!r:.100} and {b!r:.100}: {error!s:.500}"
                raise ValueInDataError(cause, redacted=raised) from None
            signs.append(sign_of(answer))
        return np.array(signs, np.int8)


class _ComparatorSampler(TrialSampler):
    """An item is the first row with its value, so frequent values are drawn no more often."""

    method = "triples"

    def __init__(self, goal: Goal, check: ComparatorCheck) -> None:
        super().__init__(goal, check.side)
        self._check, self._item_rng = check, goal.rng("items")
        self._listed: Rows | None = None
        self._hunts = True
        self._share_of_firsts = 1.0
        """The share of drawn rows that were the first with their value."""
        dataset = check.side.dataset
        self._lists = dataset.rows <= LISTED_ROWS or not dataset.seekable
        self.lookahead = 1 if self._lists or goal.tolerance is None else 8

    @property
    def population(self) -> int:
        return triples_among(self.side.dataset.rows if self._listed is None else len(self._listed))

    def cost_of(self, draws: float) -> Estimate:
        calls = 6 * draws + (4 * _HUNTED) ** 2
        return scan_estimate(self.side, self._check.columns, 2).plus_work(calls * _CALL_WORK)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Placeholders. Drawing items needs to read data, so `judge` draws them."""
        return np.zeros(count, np.int64)

    def look_at(self, positions: np.ndarray) -> Steps[bool]:
        if not self.side.dataset.seekable:
            return False
        _, items = yield from self._first_rows(positions)
        self.seen.replace("earlier", self._check.tally(items))
        return True

    def run(self, ceiling: float) -> Steps[Measurement]:
        try:
            if self._lists:
                yield from self._list()
            return (yield from super().run(ceiling))
        except _FewItems:
            assert self._listed is not None
            return self._check.count(self._listed)

    def judge(self, draws: np.ndarray) -> Steps[np.ndarray]:
        items, triples = yield from self._triples(len(draws))
        if self._hunts:
            self._hunts = False
            self.seen.replace("hunt", self._check.tally(items.take(self._hunted_in(items))))
        distinct = (triples != successors(triples)).all(axis=1)
        triples = triples[distinct]
        column = items.table[self._check.columns[0]]
        a, b = (column.take(ends.ravel()).to_pylist() for ends in (triples, successors(triples)))
        forward = self._check.signs(zip(a, b, strict=True)).reshape(-1, 3)
        bad = inconsistent_signs(forward, self._check.signs(zip(b, a, strict=True)).reshape(-1, 3))
        failed = np.sort(items.at(triples[bad]), axis=1).tolist()
        codes = np.array([x << 128 | y << 64 | z for x, y, z in failed], object)
        if new := int(self.seen.fresh("triples", np.unique(codes)).sum()):
            shown = self._check.tally(items.take(triples[bad][0])).examples
            self.seen.add("triples", [ViolationCount(count=new, examples=shown)])
        outcomes = np.full(len(draws), OUT, np.int8)
        outcomes[distinct] = np.where(bad, PROVEN, CLEAN)
        return outcomes

    def _hunted_in(self, items: Rows) -> np.ndarray:
        """Items to compare in all pairs: extremes, neighbours, the commonest, and a random few."""
        order, rng = np.argsort(ranks(self._check.codec(items.table))), self.goal.rng("hunt")
        start = rng.integers(max(1, len(order) - _HUNTED + 1))
        groups = [
            order[: _HUNTED // 2],
            order[-_HUNTED // 2 :],
            order[start : start + _HUNTED],
            np.argsort(-copies_of(items), kind="stable")[:_HUNTED],
            rng.integers(len(order), size=_HUNTED),
        ]
        return np.unique(np.concatenate(groups))

    def _triples(self, count: int) -> Steps[tuple[Rows, np.ndarray]]:
        """Some distinct items, and independent triples of them, uniform over all items."""
        while self._listed is None:
            wanted = math.ceil(6 * count / self._share_of_firsts)
            positions = self.side.dataset.draw(min(wanted, _MAX_ROWS_DRAWN), self._item_rng)
            firsts, items = yield from self._first_rows(positions)
            if len(firsts) >= 3 * count:
                return items, items.index_of(firsts[: 3 * count]).reshape(count, 3)
            self._share_of_firsts = min(self._share_of_firsts / 2, len(firsts) / len(positions))
            if self._share_of_firsts < _MIN_SHARE_OF_FIRSTS or wanted > _MAX_ROWS_DRAWN:
                yield from self._list()
        return self._listed, draw_triples(self._item_rng, len(self._listed), count)

    def _first_rows(self, positions: np.ndarray) -> Steps[tuple[np.ndarray, Rows]]:
        """The drawn rows that are the first with their value, and each drawn value's first row."""
        side, codec = self.side, self._check.codec
        live = side.scope.live((yield from fetch(side, codec.columns, positions)))
        finder = yield from copy_finder(side, codec)
        items = (yield from finder.stream(Probes.of(live, codec, codec))).in_order()
        return positions[np.isin(positions, items.positions)], items

    def _list(self) -> Steps[None]:
        self._listed = (yield from list_items(self.side, self._check.columns)).distinct[0]
        if len(self._listed) <= (_FEW_ITEMS if self.goal.mode == "auto" else 2):
            raise _FewItems


class _FewItems(Exception):
    """There are so few items that comparing all pairs is cheaper, or no triple can be drawn."""
