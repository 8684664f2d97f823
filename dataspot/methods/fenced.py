"""`sorted` by sample: the drawn row must be in order within its block, and within its fences."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dataspot.checkers.search import ancestors
from dataspot.datasets.reading import UnitReader, spans_of
from dataspot.datasets.rows import Rows
from dataspot.keys.order import PlainKey, plain_keys
from dataspot.methods.check import Goal
from dataspot.methods.costs import BlockProfile, Estimate, blocks_estimate
from dataspot.methods.fences import (
    WINDOW,
    Fence,
    claimed_fence,
    decoded_fence,
    usable_claims,
    within,
)
from dataspot.methods.hunts import extreme_rows, joined, untouched_files
from dataspot.methods.looks import CLEAN, OUT, PROVEN, SUSPECT, TrialSampler
from dataspot.methods.ordering import Ordering
from dataspot.methods.scope import Side
from dataspot.methods.tally import ViolationCount, merge_tallies, tally_of
from dataspot.requests import Steps, Visit


class _Drawn(NamedTuple):
    """What one unit shows about the rows drawn from it."""

    outcomes: np.ndarray
    """Not final: a clean row has yet to pass the fences between units."""
    keys: list[PlainKey]
    """The keys of the rows that are clean so far."""
    to_compare: Rows
    """The drawn rows and the ends of their blocks, to be compared across blocks."""
    blocks: list[int]
    tally: ViolationCount
    """The violations in blocks that no earlier round counted."""


class FenceSampler(TrialSampler):
    method = "fences"

    def __init__(
        self,
        goal: Goal,
        side: Side,
        ordering: Ordering,
        groups: np.ndarray,
        profiles: dict[str, BlockProfile],
    ) -> None:
        """`groups` has, for each unit, the number of the sequence that it belongs to."""
        super().__init__(goal, side)
        self._ordering, self._groups, self._profiles = ordering, groups, profiles
        self._sequences: dict[int, list[int]] = defaultdict(list)
        self._places = []
        for unit, group in enumerate(groups.tolist()):
            self._places.append(len(self._sequences[group]))
            self._sequences[group].append(unit)
        self._claims = [side.dataset.claims(name) for name in ordering.columns]
        nulls = any(any(claims.nulls) for claims in self._claims)
        self._usable = usable_claims(ordering, self._claims, nulls)
        self._claimed = cache(self._claimed_fence)
        self._decoded: dict[tuple[int, int], Fence | None] = {}
        self._compared_rows: list[Rows] = []

    def cost_of(self, draws: float) -> Estimate:
        dataset = self.side.dataset
        stored = dataset.stored(self._ordering.columns)
        hits = draws
        if stored and min(self._profiles[name].overlap for name in stored) > 2:
            blocks = dataset.rows / self._profiles[stored[0]].mean_rows
            hits *= 1 + 2 * np.log2(max(1, blocks / draws))  # Reading the fences too.
        return blocks_estimate(self.side, self._profiles, hits, 0.5)

    def hunt(self, draws: np.ndarray, budget: int) -> Steps[np.ndarray]:
        dataset, lead = self.side.dataset, self._ordering.columns[0]
        claims = self._claims[0]
        ends, starts = (
            (claims.lows, claims.highs)
            if self._ordering.descending
            else (claims.highs, claims.lows)
        )
        # Equal leading parts say nothing about the order of a key with more parts.
        lenient = len(self._ordering.columns) > 1
        pairs = [
            (before, after)
            for sequence in self._sequences.values()
            for before, after in pairwise(sequence)
            if (last := ends[before]) is not None
            and (first := starts[after]) is not None
            and not (self._ordering.may_follow((last,), (first,)) or (lenient and last == first))
        ]
        units = [unit for pair in reversed(pairs) for unit in pair]
        extremes = yield from extreme_rows(dataset, lead, units, self._profiles[lead], budget // 2)
        return joined([extremes, untouched_files(dataset, draws, budget, self.goal.rng("hunt"))])

    def judge(self, draws: np.ndarray) -> Steps[np.ndarray]:
        dataset, ordering = self.side.dataset, self._ordering
        positions, again = np.unique(draws, return_inverse=True)
        jobs = {
            unit: partial(_draw_in_unit, ordering, wanted, {*self.seen.counted(unit)})
            for unit, wanted in dataset.by_unit(positions)
        }
        answers = yield from Visit(dataset, jobs)
        paths = {unit: self._path(unit) for unit, drawn in answers.items() if drawn.keys}
        unsettled = {
            pair
            for unit, path in paths.items()
            for pair, after in path
            for key in answers[unit].keys
            if self._claimed(pair).admits(key, after, ordering.descending) is None
        }
        yield from self._decode_fences(sorted(unsettled - self._decoded.keys()))
        for unit, drawn in answers.items():
            self.seen.counted(unit).update(drawn.blocks)
            for row, key in zip(np.flatnonzero(drawn.outcomes == CLEAN), drawn.keys, strict=True):
                if not within(ordering, key, paths[unit], self._claimed, self._decoded.get):
                    drawn.outcomes[row] = SUSPECT
        self.seen.add("blocks", (drawn.tally for drawn in answers.values()))
        self._compare_across_blocks([drawn.to_compare for drawn in answers.values()])
        return joined(drawn.outcomes for drawn in answers.values()).astype(np.int8)[again]

    def _path(self, unit: int) -> list[tuple[tuple[int, int], bool]]:
        """The boundaries that a binary search for a unit meets.

        Each is the pair of units on its two sides, and whether this unit lies after it.
        """
        sequence, place = self._sequences[self._groups[unit]], self._places[unit]
        boundaries = ancestors(place, len(sequence))
        return [((sequence[b - 1], sequence[b]), place >= b) for b in boundaries]

    def _claimed_fence(self, pair: tuple[int, int]) -> Fence:
        before, after = pair
        ranges = (
            ((c.lows[before], c.highs[before]), (c.lows[after], c.highs[after]))
            for c in self._usable
        )
        return claimed_fence(self._ordering, ranges)

    def _decode_fences(self, boundaries: Sequence[tuple[int, int]], reach: int = 1) -> Steps[None]:
        """Reads the live rows nearest each boundary. `reach` units doubles until some are found."""
        if not boundaries:
            return
        near = {}
        for before, after in boundaries:
            sequence, place = self._sequences[self._groups[after]], self._places[after]
            near[before, after] = (
                sequence[max(0, place - reach) : place][::-1],
                sequence[place : place + reach],
            )
        tails, heads = ({unit for units in near.values() for unit in units[n]} for n in (0, 1))
        jobs = {
            unit: partial(_unit_edges, self._ordering, unit in heads, unit in tails)
            for unit in sorted(heads | tails)
        }
        edges = yield from Visit(self.side.dataset, jobs)
        for pair, (earlier, later) in near.items():
            tail = next((edges[unit][1] for unit in earlier if edges[unit][1]), ())
            head = next((edges[unit][0] for unit in later if edges[unit][0]), ())
            self._decoded[pair] = decoded_fence(self._ordering, tail, head)
        yield from self._decode_fences([b for b in boundaries if not self._decoded[b]], 2 * reach)

    def _compare_across_blocks(self, to_compare: list[Rows]) -> None:
        """Rows that are out of order within any subset are a lower bound for the whole dataset."""
        rows = Rows.concat([*self._compared_rows, *to_compare]).in_order()
        self._compared_rows = [rows]
        groups = self._groups[self.side.dataset.units_at(rows.positions)]
        order = np.argsort(groups, kind="stable")
        self.seen.replace("rows", self._ordering.misplaced(rows.take(order), groups[order])[0])


class _Blocks:
    """A unit's blocks, taken from the first key column whose minimum and maximum differ."""

    def __init__(self, ordering: Ordering, reader: UnitReader) -> None:
        self._ordering, self._reader, self._constant = ordering, reader, []
        for self._column in ordering.columns:
            low, high, _ = reader.unit_claim(self._column)
            if low is None or low != high or self._column == ordering.columns[-1]:
                break
            self._constant.append(((low, low), (low, low)))
        self.starts = reader.block_starts(self._column)
        self.count = len(self.starts) - 1
        self.claims = reader.block_claims(self._column)
        nulls = any(reader.unit_claim(name)[2] for name in ordering.columns)
        self._usable = usable_claims(ordering, [self.claims], nulls)

    def read(self, block: int) -> Rows:
        return self._reader.read(self._ordering.reading, spans_of(self.starts, [block]))

    def claimed_fence(self, boundary: int) -> Fence:
        if not self._usable:
            return Fence((), "open")
        lows, highs = self.claims.lows, self.claims.highs
        ranges = (lows[boundary - 1], highs[boundary - 1]), (lows[boundary], highs[boundary])
        return claimed_fence(self._ordering, [*self._constant, ranges])

    def decoded_fence(self, boundary: int) -> Fence | None:
        return decoded_fence(
            self._ordering,
            self.edge(range(boundary - 1, -1, -1), tail=True),
            self.edge(range(boundary, self.count), tail=False),
        )

    def edge(self, blocks: Sequence[int], tail: bool) -> list[PlainKey]:
        """The keys at one end of the first of these blocks that has live rows."""
        for block in blocks:
            if live := self._ordering.scope.live(self.read(block)):
                table = live.table[-WINDOW:] if tail and len(live) > WINDOW else live.table[:WINDOW]
                return plain_keys(table, self._ordering.columns)
        return []


def _unit_edges(
    ordering: Ordering, head: bool, tail: bool, reader: UnitReader
) -> tuple[list[PlainKey], list[PlainKey]]:
    """The first and the last live keys of a unit, where `head` and `tail` ask for them."""
    blocks = _Blocks(ordering, reader)
    first = blocks.edge(range(blocks.count), tail=False) if head else []
    last = blocks.edge(range(blocks.count)[::-1], tail=True) if tail else []
    return first, last


def _draw_in_unit(
    ordering: Ordering, positions: np.ndarray, counted_blocks: Collection[int], reader: UnitReader
) -> _Drawn:
    blocks = _Blocks(ordering, reader)
    fences = cache(blocks.claimed_fence), cache(blocks.decoded_fence)
    owners = reader.blocks_of(blocks.starts, positions)
    visited = sorted({*owners.tolist(), *_blocks_out_of_order(ordering, blocks)})
    outcomes = np.full(len(positions), OUT, np.int8)
    keys, to_compare, tallies = [], [], []
    for batch, rows in reader.read_blocks(ordering.reading, blocks.starts, visited):
        ours = np.arange(*owners.searchsorted([batch[0], batch[-1] + 1]))
        live, failing = ordering.scope.masks(rows)
        if failing is not None:
            outcomes[ours[failing[rows.index_of(positions[ours])]]] = PROVEN
            nulls = reader.outside(blocks.starts, counted_blocks, rows, failing)
            tallies.append(tally_of(rows, nulls, ordering.columns))
        if live is not None:
            ours = ours[live[rows.index_of(positions[ours])]]
        kept = rows.filter(live).select(ordering.columns)
        cuts = [*kept.index_of(reader.start + blocks.starts[batch]).tolist(), len(kept)]
        misplaced: set[int] = set()
        for number in _pieces_with_descents(ordering, kept, cuts):
            tally, removed = ordering.misplaced(kept.slice(cuts[number], cuts[number + 1]))
            misplaced.update((removed + cuts[number]).tolist())
            if batch[number] not in counted_blocks:
                tallies.append(tally)
        at = kept.index_of(positions[ours]).tolist()
        ends = [end for start, stop in pairwise(cuts) if start < stop for end in (start, stop - 1)]
        to_compare.append(kept.take(np.array([*at, *ends], np.int64)))
        drawn_keys = plain_keys(to_compare[-1].table, ordering.columns)
        for draw, row, key in zip(ours.tolist(), at, drawn_keys, strict=False):
            block = int(owners[draw])
            path = ((b, block >= b) for b in ancestors(block, blocks.count))
            if row in misplaced:
                outcomes[draw] = PROVEN
            elif within(ordering, key, path, *fences):
                outcomes[draw] = CLEAN
                keys.append(key)
            else:
                outcomes[draw] = SUSPECT
    return _Drawn(outcomes, keys, Rows.concat(to_compare), visited, merge_tallies(tallies))


def _pieces_with_descents(ordering: Ordering, rows: Rows, cuts: Sequence[int]) -> list[int]:
    """The numbers of the pieces between `cuts` that are out of order within themselves."""
    falls = ordering.descents(rows)
    if not len(falls):
        return []
    inner = falls[~np.isin(falls, cuts)]
    return np.unique(np.searchsorted(cuts, inner, "right") - 1).tolist()


def _blocks_out_of_order(ordering: Ordering, blocks: _Blocks) -> tuple[int, ...]:
    """The first two neighbouring blocks whose statistics say that they are out of order."""
    firsts = blocks.claims.highs if ordering.descending else blocks.claims.lows
    if None not in firsts:
        for block, (before, after) in enumerate(pairwise(firsts)):
            if (after > before) if ordering.descending else (after < before):
                return block, block + 1
    return ()
