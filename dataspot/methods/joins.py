"""Rules that judge a row by its matches on another side."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar

import numpy as np
import pyarrow as pa

from dataspot.datasets.reading import UnitReader
from dataspot.datasets.rows import Rows
from dataspot.errors import TooLarge
from dataspot.keys.codec import Codec, paired_codecs
from dataspot.keys.hashing import hash_keys
from dataspot.keys.index import repeats
from dataspot.keys.membership import KeySet, is_dense
from dataspot.methods.check import Goal, Measurement, Sampler, Stop, counted
from dataspot.methods.costs import (
    SHUFFLE_WORK,
    BlockProfile,
    Estimate,
    blocks_estimate,
    profile_blocks,
    row_bytes,
    scan_estimate,
)
from dataspot.methods.hunts import extreme_rows, joined, untouched_files
from dataspot.methods.looks import PROVEN, SUSPECT, TrialSampler, first_look
from dataspot.methods.lookup import Finder, Matcher, Probes, admitted
from dataspot.methods.routing import arrived, bucket_count, gathered, routed
from dataspot.methods.row_check import RowCheck, RowJudge, RowSampler, RowTest, note_proven
from dataspot.methods.scope import Scope, Side, fetch
from dataspot.methods.tally import ViolationCount, merge_tallies
from dataspot.records import record
from dataspot.requests import Feed, Scan, Shuffle, Steps, chained
from dataspot.values.families import family

MAX_BROADCAST_BYTES = 500_000_000
MAX_HELD_MATCHES = 25_000_000
"""The most rows of the other side that one bucket or lookup holds, after `Join.condensed`."""
_LOOKUP_MATCHES = 4_000_000
_LOOKUP_MATCHES_PER_BATCH = 50_000
"""Where lookups would hold more than both of these, a scan takes over if it may."""
_STREAM_LOOKAHEAD = 8
_FAR_FEWER_ROWS = 100_000
_QUICKLY_HASHED_ROWS = 3_000_000


@record
class Join(ABC):
    """Judges rows, given all their matches. The same code serves every method."""

    own: Codec
    theirs: Codec

    needs_every_match: ClassVar[bool] = False
    """If not, a row that passes on some of its matches passes on all."""
    match_proves_fault: ClassVar[bool] = False
    distinct: ClassVar[bool] = True
    """Whether matches that agree in every column read may be given only once."""
    work_per_row: ClassVar[float] = 1
    work_per_match: ClassVar[float] = 1

    @abstractmethod
    def against(self, other: Rows) -> RowTest:
        """The test of rows whose matches are all among `other`, which may hold more."""

    def condensed(self, other: Rows) -> Rows:
        """Fewer rows that `against` takes in place of these. It is applied to its results too."""
        return other

    @property
    def added_bytes(self) -> int:
        """How much wider `condensed` makes a row."""
        return 0

    def feed(self, side: Side, matcher: Matcher) -> Feed[ViolationCount]:
        """Sends the other side into a shuffle, condensed, by its key."""
        reading = side.scope.reading(matcher.columns)
        return Feed(side.dataset, reading, partial(emit_matches, matcher))


@record(kw_only=True)
class _JoinMatcher(Matcher):
    join: Join
    most_per_row: float = math.inf
    """A lookup gives up where hot keys leave more matches than this for each row read."""

    def matches(self, index: KeySet, rows: Rows) -> Rows:
        found = super().matches(index, rows)
        crowded = len(found) > max(_LOOKUP_MATCHES_PER_BATCH, self.most_per_row * len(rows))
        if crowded and len(repeats(self.codec(found.table))[0]) > len(found) / 2:
            raise TooLarge("the drawn rows have too many matches to hold")
        return found

    def thinned(self, rows: Rows) -> Rows:
        rows = super().thinned(self.join.condensed(rows))
        if len(rows) > MAX_HELD_MATCHES:
            raise TooLarge(
                f"more than {MAX_HELD_MATCHES:,} rows of `to` would be in memory at once, "
                f"as so many share a value of {', '.join(self.codec.columns)}",
                hint="Add a column to the key, or leave the value out by `where` and `to_where`.",
            )
        return rows


def codecs_between(
    side: Side, columns: Sequence[str], other: Side, other_columns: Sequence[str]
) -> tuple[Codec, Codec]:
    return paired_codecs(
        [side.dataset.schema.field(name) for name in columns],
        [other.dataset.schema.field(name) for name in other_columns],
        (side.scope.timezone, other.scope.timezone),
    )


class JoinCheck(RowCheck):
    """`columns` and `other_columns` are all that the join reads, keys included."""

    other: Side

    def __init__(
        self,
        side: Side,
        columns: Sequence[str],
        other: Side,
        other_columns: Sequence[str],
        join: Join,
        fault: str,
    ) -> None:
        super().__init__(side, tuple(dict.fromkeys(columns)), None, fault)
        self.other, self.join = other, join
        self.other_columns = tuple(dict.fromkeys(other_columns))
        self.work_per_row = join.work_per_row
        self._matcher = _JoinMatcher(
            other.scope, join.theirs, self.other_columns, join.distinct, join=join
        )
        width = row_bytes(other.dataset, self.other_columns) + join.added_bytes
        self._other_bytes = other.dataset.expected_rows * width
        self._broadcasts = self._other_bytes <= MAX_BROADCAST_BYTES
        self.exact_method = "scan" if self._broadcasts else "shuffle"

    def test(self) -> Steps[RowTest]:
        if self._test is None:
            self._test = yield from self.load()
        return self._test

    def load(self) -> Steps[RowTest]:
        """The test, with all of the other side in memory."""
        dataset, reading = self.other.dataset, self.other.scope.reading(self.other_columns)
        pieces = yield from Scan(dataset, reading, partial(_kept, self._matcher), chained)
        nothing = Rows.empty(dataset.schema, self.other_columns)
        return self.join.against(Rows.concat(pieces or [nothing]))

    def hunt(self, budget: int, profiles: dict[str, BlockProfile]) -> Steps[np.ndarray]:
        found = [(yield from super().hunt(budget, profiles))]
        if self.other.dataset.expected_rows:
            for ours, theirs in zip(
                self.join.own.steerable, self.join.theirs.steerable, strict=True
            ):
                units = self._suspicious_units(ours, theirs)
                hunt = extreme_rows(self.side.dataset, ours, units, profiles[ours], budget // 2)
                found.append((yield from hunt))
        return joined(found)

    def exact_estimate(self) -> Estimate:
        extra = 0 if self._broadcasts else SHUFFLE_WORK
        return scan_estimate(self.side, self.columns, self.work_per_row + extra) + self._load(extra)

    def exact(self) -> Steps[Measurement]:
        if self._broadcasts:
            return (yield from super().exact())
        side, other, join = self.side, self.other, self.join
        emit_own = partial(emit_own_rows, side.scope, join.own, self.columns)
        feeds = [Feed(side.dataset, self.reading, emit_own), join.feed(other, self._matcher)]
        size = self._other_bytes + side.dataset.expected_rows * row_bytes(
            side.dataset, self.columns
        )
        nothing = Rows.empty(other.dataset.schema, self.other_columns)
        in_scope = Scope(sinks=side.scope.sinks, per=side.scope.per)  # The feed filters.
        reduce = partial(_judge_bucket, in_scope, self._matcher, self.columns, nothing)
        buckets = bucket_count(self._other_bytes)
        nulls, tallies = yield from Shuffle(feeds, merge_tallies, buckets, size, reduce)
        return counted("shuffle", replace(merge_tallies([nulls, *tallies]), rows=nulls.rows))

    def samplers(self, goal: Goal) -> Steps[list[Sampler]]:
        profiles = yield from profile_blocks(self.side.dataset, self.reading)
        join, trials = self.join, first_look(goal).trials
        finder = yield from Finder.survey(
            self.other, join.theirs, self.other_columns, join.distinct
        )
        finder = replace(finder, matcher=replace(self._matcher, steering=finder.matcher.steering))
        lookups = LookupSampler(goal, self, profiles, finder)
        if self._broadcasts and self._holding_pays(lookups.lookup_cost(trials)):
            return [RowSampler(goal, self, profiles, self._load())]
        matches = trials * self.other.dataset.expected_rows / self.side.dataset.expected_rows
        return [] if self.costly and matches > MAX_HELD_MATCHES else [lookups]

    def _holding_pays(self, lookups: Estimate) -> bool:
        """Whether to load the other side. Then whole blocks are judged, not just drawn rows."""
        if self.join.work_per_match > SHUFFLE_WORK:
            return False
        other, (key, *more) = self.other.dataset, self.other_columns
        if other.expected_rows <= _FAR_FEWER_ROWS:
            return True
        type_ = other.schema.field(key).type
        if more or family(type_) == "bytes" or self._load().values > 2 * lookups.values:
            return False
        if other.expected_rows <= _QUICKLY_HASHED_ROWS:
            return True
        ends = {*other.claims(key).lows, *other.claims(key).highs}
        known = pa.types.is_integer(type_) and None not in ends
        return known and is_dense(max(ends) - min(ends), other.expected_rows)

    def _load(self, extra_work: float = 0) -> Estimate:
        return scan_estimate(self.other, self.other_columns, self.join.work_per_match + extra_work)

    def _suspicious_units(self, ours: str, theirs: str) -> list[int]:
        """Units whose least or greatest key, by both sides' statistics, violates. Newest first."""
        own, other = self.side.dataset.claims(ours), self.other.dataset.claims(theirs)
        ends = sorted({*own.lows, *own.highs} - {None})
        claimed = admitted(other, ends)
        return [
            unit
            for unit in reversed(range(len(own.lows)))
            for end in (own.lows[unit], own.highs[unit])
            if end is not None and (end in claimed) == self.join.match_proves_fault
        ]


def emit_own_rows(
    scope: Scope, codec: Codec, columns: Sequence[str], reader: UnitReader
) -> Iterator[tuple[pa.Table, ViolationCount]]:
    for rows in reader.stream(scope.reading(columns)):
        live, tally = scope.split(rows, columns)
        yield routed(live.select([*columns, *scope.per]), hash_keys(codec(live.table))), tally


def emit_matches(matcher: Matcher, reader: UnitReader) -> Iterator[tuple[pa.Table, ViolationCount]]:
    for rows in reader.stream(matcher.scope.reading(matcher.columns)):
        (live,) = _kept(matcher, rows)
        yield routed(live, hash_keys(matcher.codec(live.table))), ViolationCount()


def _kept(matcher: Matcher, rows: Rows) -> list[Rows]:
    return [matcher.thinned(matcher.scope.live(rows).select(matcher.columns))]


def _judge_bucket(
    scope: Scope,
    matcher: _JoinMatcher,
    columns: Sequence[str],
    nothing: Rows,
    bucket: int,
    own: Iterable[pa.Table],
    theirs: Iterable[pa.Table],
) -> ViolationCount:
    test = matcher.join.against(gathered(theirs, matcher.thinned) or nothing)
    judge = RowJudge(scope, columns, test)
    return merge_tallies(judge.tally(arrived(table)) for table in own)


class LookupSampler(TrialSampler):
    """The trial is the drawn row, judged by the matches that a lookup finds."""

    def __init__(
        self, goal: Goal, check: JoinCheck, profiles: dict[str, BlockProfile], finder: Finder
    ) -> None:
        super().__init__(goal, check.side)
        self._check, self._profiles, self._finder = check, profiles, finder
        self._guided = not finder.streams(first_look(goal).trials, goal.mode == "sample")
        self.method = finder.method(self._guided)
        if not (self._guided or finder.index) and goal.tolerance is not None:
            self.lookahead = _STREAM_LOOKAHEAD
        # Pruning by folder names trusts nothing, since those are the values themselves.
        by_statistics = finder.side.dataset.stored(check.join.theirs.steerable)
        trusts = self._guided and check.join.needs_every_match and bool(by_statistics)
        self.assumes_statistics = trusts

    def run(self, ceiling: float) -> Steps[Measurement]:
        check, matcher = self._check, self._finder.matcher
        if ceiling == math.inf:  # No scan may take over.
            return (yield from super().run(ceiling))
        if isinstance(matcher, _JoinMatcher):
            most = MAX_HELD_MATCHES if check.costly else _LOOKUP_MATCHES
            matcher = replace(
                matcher, most_per_row=most / max(1, check.other.dataset.expected_rows)
            )
            self._finder = replace(self._finder, matcher=matcher)
        try:
            return (yield from super().run(ceiling))
        except TooLarge:
            return Measurement(
                basis="sampled",
                method=self.method,
                lower=0.0,
                upper=1.0,
                seen=self.seen.tally,
                stopped=Stop.SCAN_IS_CHEAPER,
            )

    def lookup_cost(self, draws: float) -> Estimate:
        return self._finder.cost_of(draws, self._guided)

    def cost_of(self, draws: float) -> Estimate:
        join, other = self._check.join, self._check.other.dataset
        matches = draws * max(1, other.expected_rows / self.side.dataset.expected_rows)
        reading = blocks_estimate(self.side, self._profiles, draws) + self.lookup_cost(draws)
        return reading.plus_work(matches * join.work_per_match)

    def hunt(self, draws: np.ndarray, budget: int) -> Steps[np.ndarray]:
        suspicious = yield from self._check.hunt(budget, self._profiles)
        rest = untouched_files(self.side.dataset, draws, budget, self.goal.rng("hunt"))
        return joined([suspicious, rest])

    def judge(self, draws: np.ndarray) -> Steps[np.ndarray]:
        return self._judge(draws, self._guided)

    def settle(self, suspects: np.ndarray) -> Steps[np.ndarray]:
        return self._judge(suspects, guided=False)

    def _judge(self, draws: np.ndarray, guided: bool) -> Steps[np.ndarray]:
        check, join, scope = self._check, self._check.join, self.side.scope
        rows = yield from fetch(self.side, check.columns, draws)
        live = scope.live(rows)
        probes = Probes.of(live, join.own, join.theirs)
        if not len(live):
            matches = Rows.empty(check.other.dataset.schema, check.other_columns)
        else:
            matches = yield from (self._finder.guided if guided else self._finder.stream)(probes)
        judge = RowJudge(scope, check.columns, join.against(matches))
        _, outcomes = judge.outcomes(rows, rows.positions)
        if guided and not join.match_proves_fault:  # A skipped block may hold the missing match.
            outcomes[(outcomes == PROVEN) & np.isin(rows.positions, live.positions)] = SUSPECT
        note_proven(self.seen, judge, rows, outcomes)
        return outcomes[rows.index_of(draws)]
