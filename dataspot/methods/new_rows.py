"""Checks of new rows whose keys must be compared with all other rows, for `--since`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from dataspot.datasets.rows import Rows
from dataspot.errors import NeedsFullRun, TooLarge
from dataspot.keys.codec import Codec, own_codec
from dataspot.keys.index import KeyIndex
from dataspot.methods.check import Check, Goal, Measurement, Sampler, counted
from dataspot.methods.costs import SHUFFLE_WORK, Estimate, row_bytes, scan_estimate
from dataspot.methods.hunts import extreme_rows, joined
from dataspot.methods.joins import MAX_BROADCAST_BYTES, JoinCheck
from dataspot.methods.key_ranges import Ranges, find_keys, units_meeting
from dataspot.methods.looks import OUT, PROVEN, first_look
from dataspot.methods.lookup import Finder, Matcher, Probes
from dataspot.methods.row_check import RowJudge, RowTest
from dataspot.methods.scope import Side, fetch
from dataspot.methods.sinks import EveryRow
from dataspot.methods.tally import ViolationCount, merge_tallies, tally_of
from dataspot.methods.twins import TwinSampler
from dataspot.methods.uniqueness import UniqueCheck
from dataspot.requests import Fold, Open, Steps, ready

if TYPE_CHECKING:
    from dataspot.rules.by_file import AcceptedRows

_SMALL_OTHER_SIDE = 4
"""A `to` with at most so many times the new rows is quicker to hold whole than to search."""


def unique_among_all(check: Check, accepted: AcceptedRows) -> Steps[Check]:
    """Opens no old file if the new keys lie outside the range of the old ones."""
    assert isinstance(check, UniqueCheck)
    new, scope = check.side.dataset, check.side.scope
    for name in accepted.key_ranges.keys() & set(check.columns):
        claims, (low, high) = new.claims(name), accepted.key_ranges[name]
        skips_nulls = scope.nulls != "value" and name in scope.null_columns
        without_nulls = skips_nulls or all(count == 0 for count in claims.nulls)
        if without_nulls and not Ranges([low], [high]).meeting(claims).any():
            return NewKeysCheck(check, None)
    ((everything, _),) = yield from Open([accepted.want])
    return NewKeysCheck(check, Side(everything.only(accepted.files), scope))


def join_with_skipping(check: Check, accepted: AcceptedRows) -> Steps[Check]:
    return ready(NewRowsJoin(check) if isinstance(check, JoinCheck) else check)


class NewKeysCheck(Check):
    """A new row violates if an old row, or an earlier new one, has its key."""

    fault, relation = UniqueCheck.fault, UniqueCheck.relation

    def __init__(self, among_new: UniqueCheck, old: Side | None) -> None:
        """`old` is None if statistics show that no old row has a new key."""
        self.side, self.columns = among_new.side, among_new.columns
        self.exact_method = among_new.exact_method
        self._among_new, self.other = among_new, old
        self._codec = own_codec(self.side.dataset.schema, self.columns)

    def exact_estimate(self) -> Estimate:
        estimate = self._among_new.exact_estimate()
        if self.other is None:
            return estimate
        search = _search_estimate(self.side, self._codec, self.other, self._codec, self.columns)
        return estimate + scan_estimate(self.side, self.columns) + search

    def exact(self) -> Steps[Measurement]:
        old, codec, scope, every_row = self.other, self._codec, self.side.scope, EveryRow()
        self._among_new.report_to([*{*scope.sinks, every_row}])
        among_new = yield from self._among_new.exact()
        if old is None:
            return replace(among_new, assumes_statistics=True)
        tallies, already_counted = [among_new.seen], among_new.seen.kept_by(every_row)
        search = _Search(self.side, codec, old, Matcher(old.scope, codec, self.columns, True))
        for units in _portions(self.side, self.columns):
            rows = scope.live((yield from _read(self.side, self.columns, units)))
            if len(rows) and among_new.seen.count:
                again = already_counted.between(int(rows.where[0]), int(rows.where[-1]) + 1)
                rows = rows.filter(~np.isin(rows.positions, again))
            twins = yield from search.matches(rows)
            tallies.append(replace(_with_old_twin(rows, twins, codec, self.side)[0], rows=0))
        found = counted(self.exact_method, merge_tallies(tallies))
        return replace(found, assumes_statistics=search.skipped)

    def samplers(self, goal: Goal) -> Steps[list[Sampler]]:
        new = yield from Finder.survey(self.side, self._codec, self.columns, distinct=True)
        old = None
        if self.other is not None:
            old = yield from Finder.survey(self.other, self._codec, self.columns, distinct=True)
        return [_NewKeySampler(goal, new, old)]


class _NewKeySampler(TwinSampler):
    """Draws from the new rows, and looks for a twin among the old rows too."""

    def __init__(self, goal: Goal, new: Finder, old: Finder | None) -> None:
        super().__init__(goal, new)
        self._old, trials = old, first_look(goal).trials
        self._old_guided = old is not None and not old.streams(trials, goal.mode == "sample")
        self.assumes_statistics = old is None or self._old_guided

    def cost_of(self, draws: float) -> Estimate:
        cost = super().cost_of(draws)
        return cost if self._old is None else cost + self._old.cost_of(draws, self._old_guided)

    def hunt(self, draws: np.ndarray, budget: int) -> Steps[np.ndarray]:
        """A key that repeats an old one is often the least of its row group."""
        found, steering = [(yield from super().hunt(draws, budget))], self._finder.matcher.steering
        if self._old_guided and steering is not None:
            dataset, profile = self.side.dataset, self._finder.profiles[steering]
            units = range(len(dataset.units))
            found.append((yield from extreme_rows(dataset, steering, units, profile, budget // 2)))
        return joined(found)

    def judge(self, draws: np.ndarray) -> Steps[np.ndarray]:
        outcomes, codec = (yield from super().judge(draws)), self._finder.matcher.codec
        undecided = draws[(outcomes != OUT) & (outcomes != PROVEN)]
        if self._old is None or not len(undecided):
            return outcomes
        rows = yield from fetch(self.side, codec.columns, undecided)
        find = self._old.guided if self._old_guided else self._old.stream
        twins = yield from find(Probes.of(rows, codec, codec))
        repeating = _with_old_twin(rows, twins, codec, self.side)[1]
        unseen = rows.take(repeating[self.seen.fresh("rows", rows.at(repeating))])
        self.seen.add("rows", [_with_old_twin(unseen, twins, codec, self.side)[0]])
        outcomes[np.isin(draws, rows.at(repeating))] = PROVEN
        return outcomes


def _with_old_twin(
    rows: Rows, twins: Rows, codec: Codec, side: Side
) -> tuple[ViolationCount, np.ndarray]:
    """The rows whose key is among `twins`, as a tally and as indices."""
    if not len(rows) or not len(twins):
        return ViolationCount(), np.empty(0, np.int64)
    found = KeyIndex(codec(twins.table)).find(codec(rows.table))
    bad, sinks = np.flatnonzero(found >= 0), side.scope.sinks
    return tally_of(rows, bad, codec.columns, found[bad], others_in=twins, sinks=sinks), bad


class NewRowsJoin(JoinCheck):
    """Holds the new rows and searches `to` for their keys, where a full count would hold `to`."""

    def __init__(self, whole: JoinCheck) -> None:
        super().__init__(
            whole.side, whole.columns, whole.other, whole.other_columns, whole.join, whole.fault
        )
        self.relation, self._whole = whole.relation, whole
        is_small = whole.other.dataset.rows <= _SMALL_OTHER_SIDE * whole.side.dataset.rows
        self._searches = whole.join.match_proves_fault or not is_small
        if self._searches:
            self.exact_method = "scan"

    def load(self) -> Steps[RowTest]:
        return self._whole.load()

    def exact_estimate(self) -> Estimate:
        if not self._searches:
            return super().exact_estimate()
        join = self.join
        search = _search_estimate(self.side, join.own, self.other, join.theirs, self.other_columns)
        return scan_estimate(self.side, self.columns, self.work_per_row) + search

    def exact(self) -> Steps[Measurement]:
        if not self._searches:
            return (yield from super().exact())
        try:
            found = yield from self._count(trusting=True)
            if self.join.match_proves_fault:
                return found
            # A match that was found is certain, but a skipped page may hold one that is missing.
            if found.seen.count and found.assumes_statistics:
                return (yield from self._count(trusting=False))
            return replace(found, assumes_statistics=False)
        except (NeedsFullRun, TooLarge):
            return (yield from super().exact())

    def _count(self, trusting: bool) -> Steps[Measurement]:
        scope, tallies = self.side.scope, []
        search = _Search(self.side, self.join.own, self.other, self._matcher, trusting)
        for units in _portions(self.side, self.columns):
            rows = yield from _read(self.side, self.columns, units)
            test = self.join.against((yield from search.matches(scope.live(rows))))
            tallies.append(RowJudge(scope, self.columns, test).tally(rows))
        return replace(counted("scan", merge_tallies(tallies)), assumes_statistics=search.skipped)


@dataclass
class _Search:
    """Looks for the keys of the new rows, a portion at a time."""

    new: Side
    codec: Codec
    searched: Side
    matcher: Matcher
    trusting: bool = True
    skipped: bool = False
    rows_searched: int = 0

    def matches(self, rows: Rows) -> Steps[Rows]:
        dataset = self.searched.dataset
        if not len(rows):
            return Rows.empty(dataset.schema, self.matcher.columns)
        # Scattered keys take a pass for each portion, which soon costs more than one shuffle.
        if self.rows_searched > SHUFFLE_WORK * (dataset.rows + self.new.dataset.rows):
            raise NeedsFullRun("the new keys are too many and too scattered to look up")
        found = yield from find_keys(rows, self.codec, self.searched, self.matcher, self.trusting)
        self.rows_searched += found.rows_searched
        self.skipped |= found.rows_searched < dataset.rows
        return found.matches


def _portions(side: Side, columns: Sequence[str]) -> Iterator[list[int]]:
    """Runs of units whose rows fit in memory."""
    room = MAX_BROADCAST_BYTES / row_bytes(side.dataset, side.scope.reading(columns))
    portion, held = list[int](), 0
    for unit, rows in enumerate(side.dataset.unit_rows.tolist()):
        if rows > room:
            raise NeedsFullRun("a new row group or text file has too many keys to hold")
        if held + rows > room:
            yield portion
            portion, held = [], 0
        portion.append(unit)
        held += rows
    if portion:
        yield portion


def _read(side: Side, columns: Sequence[str], units: Sequence[int]) -> Steps[Rows]:
    runs = [([unit], list[Rows]) for unit in units]
    pieces = yield from Fold(side.dataset, side.scope.reading(columns), runs)
    return Rows.concat([rows for piece in pieces for rows in piece])


def _search_estimate(
    new: Side, codec: Codec, searched: Side, their_codec: Codec, columns: Sequence[str]
) -> Estimate:
    """A scan of the row groups whose statistics overlap those of the new rows."""
    ranges = {}
    for ours, theirs in zip(codec.steerable, their_codec.steerable, strict=True):
        if claimed := new.dataset.claimed_range(ours):
            ranges[theirs] = Ranges(claimed[:1], claimed[1:])
    dataset, scan = searched.dataset, scan_estimate(searched, columns, 1)
    share = int(dataset.unit_rows[units_meeting(dataset, ranges)].sum()) / max(1, dataset.rows)
    return Estimate(scan.work * share, scan.values * share, scan.bytes * share)
