"""Rows that have no partner on another side, when each row there can be used only once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from dataspot.datasets.reading import UnitReader
from dataspot.datasets.rows import Rows
from dataspot.keys.codec import Codec
from dataspot.keys.hashing import hash_keys
from dataspot.keys.index import KeyIndex
from dataspot.methods.check import Check, Goal, Measurement, Sampler, counted
from dataspot.methods.costs import (
    SHUFFLE_WORK,
    Estimate,
    blocks_estimate,
    row_bytes,
    scan_estimate,
)
from dataspot.methods.hunts import untouched_files
from dataspot.methods.joins import emit_matches
from dataspot.methods.looks import CLEAN, OUT, PROVEN, TrialSampler, first_look
from dataspot.methods.lookup import Finder, Matcher, Probes
from dataspot.methods.routing import arrived, bucket_count, gathered, routed
from dataspot.methods.scope import Scope, Side, fetch
from dataspot.methods.sinks import Sink
from dataspot.methods.structures.items import condensed, copies_of
from dataspot.methods.tally import ViolationCount, merge_tallies, tally_of
from dataspot.records import record
from dataspot.requests import Feed, Shuffle, Steps, ready


class _CopyCounter(Matcher):
    """Keeps one row for each key, with its COPIES, however often the key occurs."""

    def thinned(self, rows: Rows) -> Rows:
        return condensed(rows)


def copy_finder(side: Side, codec: Codec) -> Steps[Finder]:
    """Its lookups give the first row with each key, and the key's COPIES."""
    finder = yield from Finder.survey(side, codec, codec.columns, True)
    return replace(finder, matcher=_CopyCounter(**vars(finder.matcher)))


@record
class _Balance:
    own: Codec
    theirs: Codec
    labels: tuple[str, str]

    def counts(self, ours: Rows, theirs: Rows) -> tuple[np.ndarray, np.ndarray]:
        """How often each of our distinct keys occurs on each side."""
        found = KeyIndex(self.theirs(theirs.table)).find(self.own(ours.table))
        return copies_of(ours), np.append(copies_of(theirs), 0)[found]

    def tally(self, ours: Rows, theirs: Rows) -> ViolationCount:
        """A witness is the first row with a key that has too many copies."""
        here, there = counts = self.counts(ours, theirs)
        extra = dict(zip(self.labels, map(pa.array, counts), strict=True))
        shown = tally_of(ours, np.flatnonzero(here > there), self.own.columns, extra=extra)
        return ViolationCount(count=int(np.maximum(here - there, 0).sum()), examples=shown.examples)


class MultisetCheck(Check):
    name = "unmatched"
    exact_method = "shuffle"
    adds_up = False
    other: Side

    def __init__(
        self, side: Side, other: Side, codecs: tuple[Codec, Codec], names: tuple[str, str]
    ) -> None:
        self.side, self.other, self.columns = side, other, codecs[0].columns
        self.balance = _Balance(*codecs, (f"copies in {names[0]}", f"copies in {names[1]}"))
        self.fault = f"of {names[0]} with no partner in {names[1]}"

    def exact_estimate(self) -> Estimate:
        theirs = scan_estimate(self.other, self.balance.theirs.columns, 2 * SHUFFLE_WORK)
        return scan_estimate(self.side, self.columns, 2 * SHUFFLE_WORK) + theirs

    def exact(self) -> Steps[Measurement]:
        side, other, balance = self.side, self.other, self.balance
        counter = _CopyCounter(other.scope, balance.theirs, balance.theirs.columns, True)
        emits = partial(_emit_own, side.scope, balance.own), partial(emit_matches, counter)
        sides = (side, self.columns), (other, counter.columns)
        feeds = [
            Feed(each.dataset, each.scope.reading(columns), emit)
            for (each, columns), emit in zip(sides, emits, strict=True)
        ]
        size = sum(each.dataset.rows * (row_bytes(each.dataset, c) + 8) for each, c in sides)
        nothing = Rows.empty(other.dataset.schema, counter.columns)
        reduce = partial(_count_bucket, balance, nothing)
        if side.scope.sinks:
            reduce = partial(_find_in_bucket, side.scope.sinks, balance, nothing)
        nulls, tallies = yield from Shuffle(feeds, merge_tallies, bucket_count(size), size, reduce)
        return counted(self.exact_method, merge_tallies([nulls, *tallies]))

    def samplers(self, goal: Goal) -> Steps[list[Sampler]]:
        own = yield from copy_finder(self.side, self.balance.own)
        theirs = yield from copy_finder(self.other, self.balance.theirs)
        return [_CopySampler(goal, self.balance, own, theirs)]


def _emit_own(
    scope: Scope, codec: Codec, reader: UnitReader
) -> Iterator[tuple[pa.Table, ViolationCount]]:
    for rows in reader.stream(scope.reading(codec.columns)):
        live, nulls = scope.split(rows, codec.columns)
        live = live.select(codec.columns)
        if not scope.sinks:  # Sinks need each copy's own position.
            live = condensed(live)
        yield routed(live, hash_keys(codec(live.table))), nulls


def _count_bucket(
    balance: _Balance,
    nothing: Rows,
    bucket: int,
    own: Iterator[pa.Table],
    theirs: Iterator[pa.Table],
) -> ViolationCount:
    if (ours := gathered(own)) is None:
        return ViolationCount()
    return balance.tally(condensed(ours), condensed(gathered(theirs) or nothing))


def _find_in_bucket(
    sinks: Sequence[Sink[Any]],
    balance: _Balance,
    nothing: Rows,
    bucket: int,
    own: Iterator[pa.Table],
    theirs: Iterator[pa.Table],
) -> ViolationCount:
    """A key's copies take its partners in row order. Those that are left over fail."""
    partners = condensed(gathered(theirs) or nothing)
    index = KeyIndex(balance.theirs(partners.table))
    free = np.append(copies_of(partners), 0)  # The last place is for keys with no partner.
    tally = ViolationCount()
    for rows in map(arrived, own):
        keys = index.find(balance.own(rows.table))
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        earlier_copies = np.arange(len(keys)) - np.searchsorted(keys, keys)
        surplus = order[earlier_copies >= free[keys]]
        np.subtract.at(free, keys, 1)
        tally = merge_tallies([tally, tally_of(rows, surplus, balance.own.columns, sinks=sinks)])
    return replace(tally, rows=0)


class _CopySampler(TrialSampler):
    """The trial is a drawn row, with a random place among the copies of its key.

    It fails if the other side has too few copies to reach that place.
    """

    def __init__(self, goal: Goal, balance: _Balance, own: Finder, theirs: Finder) -> None:
        super().__init__(goal, own.side)
        self._balance, self._finders, self._places = balance, (own, theirs), goal.rng("turns")
        self._guided = [not finder.streams(first_look(goal).trials) for finder in self._finders]
        self.method = "lookup" if all(self._guided) else "streaming lookup"
        self.lookahead = 1 if goal.tolerance is None else 8
        self.assumes_statistics = any(
            guided and finder.side.dataset.stored(finder.matcher.codec.steerable)
            for finder, guided in zip(self._finders, self._guided, strict=True)
        )

    def cost_of(self, draws: float) -> Estimate:
        lookups = map(Finder.cost_of, self._finders, (draws, draws), self._guided)
        return sum(lookups, blocks_estimate(self.side, self._finders[0].profiles, draws))

    def hunt(self, draws: np.ndarray, budget: int) -> Steps[np.ndarray]:
        return ready(untouched_files(self.side.dataset, draws, budget, self.goal.rng("hunt")))

    def judge(self, draws: np.ndarray) -> Steps[np.ndarray]:
        balance, scope = self._balance, self.side.scope
        rows = yield from fetch(self.side, balance.own.columns, draws)
        alive, failing = scope.masks(rows)
        live, at = rows.filter(alive), rows.index_of(draws)
        outcomes = np.full(len(draws), OUT, np.int8)
        if failing is not None:
            outcomes[failing[at]] = PROVEN
            nulls = np.flatnonzero(failing)
            new = nulls[self.seen.fresh("nulls", rows.at(nulls))]
            self.seen.add("keys", [tally_of(rows, new, balance.own.columns)])
        if len(live):
            ours, theirs, keys = yield from self._copies(live)
            judged = np.arange(len(draws)) if alive is None else np.flatnonzero(alive[at])
            here, there = (
                c[keys[live.index_of(draws[judged])]] for c in balance.counts(ours, theirs)
            )
            outcomes[judged] = np.where(self._places.integers(here) >= there, PROVEN, CLEAN)
            fresh = ours.filter(self.seen.fresh("keys", ours.positions))
            self.seen.add("keys", [balance.tally(fresh, theirs)])
        return outcomes

    def _copies(self, live: Rows) -> Steps[tuple[Rows, Rows, np.ndarray]]:
        """Both sides' counts of these rows' keys, and each row's place among ours."""
        balance = self._balance
        probes = [Probes.of(live, balance.own, codec) for codec in (balance.own, balance.theirs)]
        own_keys = self._finders[0].matcher.codec
        found = []
        for finder, wanted, guided in zip(self._finders, probes, self._guided, strict=True):
            found.append((yield from (finder.guided if guided else finder.stream)(wanted)))
        here, there = balance.counts(*found)
        complete = KeyIndex(own_keys(found[0].table)).contains(probes[0].keys).all()
        if not complete or (here > there).any():  # A skipped block may hold the missing copies.
            for side in np.flatnonzero(self._guided).tolist():
                found[side] = yield from self._finders[side].stream(probes[side])
        return found[0], found[1], KeyIndex(own_keys(found[0].table)).find(probes[0].keys)
