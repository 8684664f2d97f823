"""`unique` by lookup: a trial fails if an earlier row, its twin, has the same key."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dataspot.datasets.reading import UnitReader, spans_of
from dataspot.datasets.rows import Rows
from dataspot.keys.index import may_repeat, repeats
from dataspot.keys.membership import key_set
from dataspot.methods.check import Goal
from dataspot.methods.costs import Estimate, blocks_estimate, claim_ranks
from dataspot.methods.hunts import extreme_rows, joined, untouched_files
from dataspot.methods.looks import CLEAN, OUT, PROVEN, SUSPECT, TrialSampler, first_look
from dataspot.methods.lookup import Finder, Matcher, Probes, covering, covers
from dataspot.methods.repeats import Repeats
from dataspot.methods.tally import ViolationCount, merge_tallies, tally_of
from dataspot.requests import Steps, Visit
from dataspot.values.plain import plain

_STREAM_LOOKAHEAD = 8


class _Drawn(NamedTuple):
    """What one unit shows about the rows drawn from it."""

    outcomes: np.ndarray
    """Not final: a clean row may yet turn out to have a twin."""
    rows: Rows
    """The drawn rows that are live."""
    twins: list[Rows]
    """Rows of this unit that have one of their keys."""
    blocks: list[int]
    tally: ViolationCount
    """The violations in blocks that no earlier round counted."""


class TwinSampler(TrialSampler):
    def __init__(self, goal: Goal, finder: Finder) -> None:
        super().__init__(goal, finder.side)
        self._finder = finder
        self._guided = not finder.streams(first_look(goal).trials, goal.mode == "sample")
        self.method = finder.method(self._guided)
        if not (self._guided or finder.index) and goal.tolerance is not None:
            self.lookahead = _STREAM_LOOKAHEAD

    def cost_of(self, draws: float) -> Estimate:
        lookups = self._finder.cost_of(draws, self._guided)
        # A guided lookup's first block is the drawn row's own.
        drawing = blocks_estimate(self.side, self._finder.profiles, draws)
        return lookups if self._guided else lookups + drawing

    def hunt(self, draws: np.ndarray, budget: int) -> Steps[np.ndarray]:
        dataset, steering = self.side.dataset, self._finder.matcher.steering
        budget = max(8, int(budget / self._finder.blocks_per_key)) if self._guided else budget
        found = [untouched_files(dataset, draws, budget, self.goal.rng("hunt"))]
        if steering is not None:
            units = overlapping_units(self._finder) if self._guided else twin_units(self._finder)
            profile = self._finder.profiles[steering]
            found.append((yield from extreme_rows(dataset, steering, units, profile, budget // 2)))
        return joined(found)

    def judge(self, draws: np.ndarray) -> Steps[np.ndarray]:
        dataset, matcher = self.side.dataset, self._finder.matcher
        positions, again = np.unique(draws, return_inverse=True)
        jobs = {
            unit: partial(_draw_in_unit, matcher, self._guided, wanted, {*self.seen.counted(unit)})
            for unit, wanted in dataset.by_unit(positions)
        }
        answers = yield from Visit(dataset, jobs)
        for unit, drawn in answers.items():
            self.seen.counted(unit).update(drawn.blocks)
        self.seen.add("blocks", (drawn.tally for drawn in answers.values()))
        outcomes = joined(drawn.outcomes for drawn in answers.values()).astype(np.int8)
        rows = Rows.concat([drawn.rows for drawn in answers.values()])
        if len(rows):
            probes = Probes.of(rows, matcher.codec, matcher.codec)
            if self._guided:
                found = yield from self._finder.guided(probes, dataset.units_at(rows.positions))
            else:
                found = yield from self._finder.stream(probes)
            twins = [twin for drawn in answers.values() for twin in drawn.twins]
            surplus = self._note_surplus(Rows.concat([rows, found, *twins]).in_order())
            outcomes[np.isin(positions, surplus)] = PROVEN
        return outcomes[again]

    def _note_surplus(self, rows: Rows) -> np.ndarray:
        """The positions of the rows that repeat an earlier one's key. Adds them to `seen`."""
        codec = self._finder.matcher.codec
        later, first = repeats(codec(rows.table))
        new = self.seen.fresh("rows", rows.at(later))
        order = self.side.scope.write_order
        tally = tally_of(rows, later[new], codec.columns, first[new], write_order=order)
        self.seen.add("rows", [tally])
        return rows.at(later)


def _draw_in_unit(
    matcher: Matcher,
    guided: bool,
    positions: np.ndarray,
    counted_blocks: Collection[int],
    reader: UnitReader,
) -> _Drawn:
    scope, codec = matcher.scope, matcher.codec
    columns, lead = scope.reading(codec.columns), matcher.steering or codec.columns[0]
    starts, counter = reader.block_starts(lead), Repeats(scope, codec)
    owners = reader.blocks_of(starts, positions)
    blocks = sorted(set(owners.tolist()))
    outcomes = np.full(len(positions), CLEAN, np.int8)
    drawn, twins, tallies = [], [], []
    for batch, rows in reader.read_blocks(columns, starts, blocks):
        ours = np.arange(*owners.searchsorted([batch[0], batch[-1] + 1]))
        live, failing = scope.masks(rows)
        at = rows.index_of(positions[ours])
        if failing is not None:
            nulls = reader.outside(starts, counted_blocks, rows, failing)
            tallies.append(tally_of(rows, nulls, codec.columns))
        if live is not None:
            outcomes[ours[~live[at]]] = OUT
            if failing is not None:
                outcomes[ours[failing[at]]] = PROVEN
            at = at[live[at]]
        drawn.append(rows.take(at).select(codec.columns))
        kept = rows.filter(live)
        if not may_repeat(codec(kept.table)):
            continue
        twins.append(matcher.matches(key_set(codec(drawn[-1].table)), kept))
        cuts = [*kept.index_of(reader.start + starts[batch]).tolist(), len(kept)]
        for block, (start, stop) in zip(batch, pairwise(cuts), strict=True):
            if block not in counted_blocks:
                tallies.append(counter.among(kept.slice(start, stop))[0])
    rows = Rows.concat(drawn)
    if guided and len(rows):
        alive = np.flatnonzero(outcomes == CLEAN)
        unclaimed, elsewhere = _search_unit(matcher, rows, owners[alive].tolist(), reader)
        outcomes[alive[unclaimed]] = SUSPECT
        twins += elsewhere
    return _Drawn(outcomes, rows, twins, blocks, merge_tallies(tallies))


def _search_unit(
    matcher: Matcher, rows: Rows, owners: list[int], reader: UnitReader
) -> tuple[np.ndarray, list[Rows]]:
    """A mask of the rows outside their own block's statistics, and twins in the other blocks."""
    values = {name: plain(rows.table[name]) for name in matcher.codec.steerable}
    unclaimed = np.zeros(len(rows), bool)
    for name, column in values.items():
        low, high, _ = reader.unit_claim(name)
        unclaimed |= [not covers(low, high, value) for value in column]
    if matcher.steering is None:
        return unclaimed, []  # Keys of partition columns only: the block was the whole unit.
    claims, steered = reader.block_claims(matcher.steering), values[matcher.steering]
    for row, (block, value) in enumerate(zip(owners, steered, strict=True)):
        unclaimed[row] |= not covers(claims.lows[block], claims.highs[block], value)
    others = [
        other
        for other in covering(claims, steered)
        if any(
            block != other and covers(claims.lows[other], claims.highs[other], value)
            for block, value in zip(owners, steered, strict=True)
        )
    ]
    if not others:
        return unclaimed, []
    spans = spans_of(reader.block_starts(matcher.steering), others)
    found = reader.read(matcher.scope.reading(matcher.columns), spans)
    return unclaimed, [matcher.matches(key_set(matcher.codec(rows.table)), found)]


def twin_units(finder: Finder) -> list[int]:
    """Units whose key statistics equal another's, as when a load is written twice. Last first."""
    dataset, columns = finder.side.dataset, finder.matcher.codec.columns
    claims, groups = [dataset.claims(name) for name in columns], defaultdict(list)
    for unit, rows in enumerate(dataset.unit_rows.tolist()):
        lows, highs = (tuple(getattr(c, end)[unit] for c in claims) for end in ("lows", "highs"))
        if None in lows or None in highs:
            continue
        # With one column, a single shared extreme is already a repeat.
        marks = [(0, lows), (1, highs)] if len(columns) == 1 else [(rows, lows, highs)]
        for mark in marks:
            groups[mark].append(unit)
    twins = sorted((units for units in groups.values() if len(units) > 1), reverse=True)
    return [
        unit for units in sorted(twins, key=len) for unit in (units[-1], units[0], *units[1:-1])
    ]


def overlapping_units(finder: Finder) -> list[int]:
    """Units whose key range overlaps other units', those with the most overlaps first."""
    dataset, matcher = finder.side.dataset, finder.matcher
    assert matcher.steering is not None
    lows, highs = claim_ranks(dataset.claims(matcher.steering))
    # Ranges that only touch share a key, unless the key has more parts.
    touch = len(matcher.codec.columns) == 1
    begun = np.searchsorted(np.sort(lows), highs, "right" if touch else "left")
    ended = np.searchsorted(np.sort(highs), lows, "left" if touch else "right")
    others = np.where(lows >= 0, begun - ended - 1, 0)
    order = np.lexsort((np.arange(len(others)), others))[::-1]
    return [*twin_units(finder), *order[others[order] > 0].tolist()]
