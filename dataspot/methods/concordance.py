"""The rate of discordant pairs, between two columns of one row or of two joined rows."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from math import comb
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dataspot.datasets.reading import UnitReader, blocks_at, spans_of
from dataspot.datasets.rows import Rows
from dataspot.errors import DataError
from dataspot.keys.codec import Codec, encode, refuse_nested
from dataspot.keys.index import KeyIndex, equal, take
from dataspot.methods.check import Check, Goal, Measurement, Sampler, counted
from dataspot.methods.costs import (
    SHUFFLE_WORK,
    BlockProfile,
    Estimate,
    blocks_estimate,
    profile_blocks,
    row_bytes,
    scan_estimate,
)
from dataspot.methods.discordance import (
    Grid,
    column_ranks,
    discordant,
    extremes,
    range_count,
    splitters,
)
from dataspot.methods.hunts import untouched_files
from dataspot.methods.joins import emit_matches, emit_own_rows
from dataspot.methods.looks import CLEAN, OUT, PROVEN, TrialSampler, first_look
from dataspot.methods.lookup import Finder, Matcher, Probes
from dataspot.methods.routing import arrived, bucket_count, gathered
from dataspot.methods.scope import Scope, Side, fetch
from dataspot.methods.tally import ViolationCount, merge_tallies, tally_of
from dataspot.records import record
from dataspot.requests import Feed, Shuffle, Steps, Visit, ready
from dataspot.values.arrays import whole


@record
class Attachment:
    """Fetches the second column from the other side. Without a match it is null."""

    own: Codec
    theirs: Codec
    column: str
    name: str
    """What the column is called once attached."""

    @property
    def other_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.theirs.columns, self.column]))

    def index(self, other: Rows) -> KeyIndex:
        index, values = KeyIndex(self.theirs(other.table)), encode(whole(other.table[self.column]))
        if not equal(values, take(values, index.firsts)).all():
            raise DataError(
                f"one key has several values of {self.name!r}, so its order is undefined",
                hint="Use a `key` that identifies a row of `to`, or narrow it with `to_where`.",
            )
        return index

    def one_per_key(self, other: Rows) -> Rows:
        return other.filter(self.index(other).firsts == np.arange(len(other)))

    def attach(self, rows: Rows, other: Rows, index: KeyIndex) -> Rows:
        found = index.find(self.own(rows.table))
        values = other.table[self.column].take(pa.array(found, mask=found < 0))
        field = other.table.field(self.column).with_name(self.name)
        return Rows(rows.table.append_column(field, values), rows.where)


class ConcordanceCheck(Check):
    rate_of = "pairs"
    fault = "ordered oppositely"
    relation = "disagrees with"
    exact_method = "shuffle"

    def __init__(
        self, side: Side, x: str, y: str, joined: tuple[Side, Attachment] | None = None
    ) -> None:
        self.side, self.x, self.joined = side, x, joined
        self.y = joined[1].name if joined else y
        self.columns = tuple(dict.fromkeys([x, *joined[1].own.columns] if joined else [x, y]))
        self.second = (joined[0], y) if joined else (side, y)
        self.attached_scope = Scope(null_columns=(self.y,), nulls=side.scope.nulls)
        refuse_nested(side.dataset.schema, self.columns)

    def exact_estimate(self) -> Estimate:
        own = scan_estimate(self.side, self.columns, 5 * SHUFFLE_WORK)
        if self.joined is None:
            return own
        return own + scan_estimate(self.joined[0], self.joined[1].other_columns, SHUFFLE_WORK)

    def exact(self) -> Steps[Measurement]:
        dataset, scope = self.side.dataset, self.side.scope
        ranges = range_count(dataset.rows)
        x_cuts = yield from splitters(self.side, self.x, ranges)
        grid = Grid(self.x, self.y, x_cuts, (yield from splitters(*self.second, ranges)), ranges)
        size, reading = (
            3 * dataset.rows * row_bytes(dataset, self.columns),
            scope.reading(self.columns),
        )
        if self.joined is None:
            feed = Feed(dataset, reading, partial(_emit, scope, grid))
            request = Shuffle([feed], merge_tallies, grid.buckets, size, grid.reduce)
        else:
            other, attachment = self.joined
            matcher = Matcher(other.scope, attachment.theirs, attachment.other_columns, True)
            feeds = [
                Feed(dataset, reading, partial(emit_own_rows, scope, attachment.own, self.columns)),
                Feed(
                    other.dataset,
                    other.scope.reading(matcher.columns),
                    partial(emit_matches, matcher),
                ),
            ]
            other_size = other.dataset.rows * row_bytes(other.dataset, matcher.columns)
            nothing = Rows.empty(other.dataset.schema, matcher.columns)
            join = partial(_join_bucket, attachment, self.attached_scope, grid, nothing)
            stages = (
                bucket_count(other_size),
                size + other_size,
                grid.reduce,
                (join, grid.buckets),
            )
            request = Shuffle(feeds, merge_tallies, *stages)
        nulls, buckets = yield from request
        pairs = comb(nulls.rows, 2)
        # Every pair with a row that fails as null is a violation.
        null_pairs = pairs - comb(nulls.rows - nulls.count, 2) if pairs else nulls.count
        tally = merge_tallies(
            [ViolationCount(count=null_pairs, examples=nulls.examples), grid.total(buckets)]
        )
        return replace(counted(self.exact_method, tally, pairs), empty=not nulls.rows)

    def samplers(self, goal: Goal) -> Steps[list[Sampler]]:
        profiles = yield from profile_blocks(
            self.side.dataset, self.side.scope.reading(self.columns)
        )
        finder = None
        if self.joined is not None:
            other, attachment = self.joined
            finder = yield from Finder.survey(
                other, attachment.theirs, attachment.other_columns, True
            )
        return [PairSampler(goal, self, profiles, finder)]


def _emit(
    scope: Scope, grid: Grid, reader: UnitReader
) -> Iterator[tuple[pa.Table, ViolationCount]]:
    for rows in reader.stream(scope.reading((grid.x, grid.y))):
        live, nulls = scope.split(rows, (grid.x, grid.y))
        yield grid.route(live), nulls


def _join_bucket(
    attachment: Attachment,
    scope: Scope,
    grid: Grid,
    nothing: Rows,
    bucket: int,
    own: Iterator[pa.Table],
    theirs: Iterator[pa.Table],
) -> Iterator[tuple[pa.Table, ViolationCount]]:
    other = gathered(theirs, attachment.one_per_key) or nothing
    index = attachment.index(other)
    for rows in map(arrived, own):
        live, nulls = scope.split(attachment.attach(rows, other, index), (grid.x, grid.y))
        # The feed has counted all these rows as in scope, so take back those that are not.
        yield grid.route(live), replace(nulls, rows=nulls.rows - len(rows))


class PairSampler(TrialSampler):
    """The trial is a pair of different rows."""

    method = "pairs"

    def __init__(
        self,
        goal: Goal,
        check: ConcordanceCheck,
        profiles: dict[str, BlockProfile],
        finder: Finder | None,
    ) -> None:
        super().__init__(goal, check.side)
        self._check, self._profiles, self._finder = check, profiles, finder
        self._guided = finder is not None and not finder.streams(2 * first_look(goal).trials)
        self._compared_rows: list[Rows] = []

    @property
    def population(self) -> int:
        return comb(self.side.dataset.rows, 2)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return super().draw(2 * count, rng).reshape(count, 2)

    def cost_of(self, draws: float) -> Estimate:
        own = blocks_estimate(self.side, self._profiles, 2 * draws, SHUFFLE_WORK)
        return own + self._finder.cost_of(2 * draws, self._guided) if self._finder else own

    def hunt(self, draws: np.ndarray, budget: int) -> Steps[np.ndarray]:
        rows = untouched_files(self.side.dataset, draws.ravel(), budget, self.goal.rng("hunt"))
        return ready(np.column_stack([rows, rows]))

    def look_at(self, positions: np.ndarray) -> Steps[bool]:
        return super().look_at(np.column_stack([positions, positions]))

    def judge(self, draws: np.ndarray) -> Steps[np.ndarray]:
        check, positions = self._check, np.unique(draws)
        live, failing, ends = yield from (self._joined if self._finder else self._own)(positions)
        compared = Rows.concat([*self._compared_rows, live, *ends]).in_order()
        self._compared_rows = [compared]
        self.seen.replace("rows", discordant(compared, check.x, check.y))
        alive, failed = np.isin(draws, live.positions), np.isin(draws, failing.positions)
        trial = (alive | failed).all(axis=1) & (draws[:, 0] != draws[:, 1])
        bad, judged = trial & failed.any(axis=1), trial & alive.all(axis=1)
        # One failing null, paired with each of the others, makes this many certain violations.
        if len(failing) and len(failing) + len(live) > 1:
            nulls = tally_of(failing, np.arange(len(failing)), failing.table.column_names)
            self.seen.replace(
                "nulls", ViolationCount(count=max(1, len(failing) - 1), examples=nulls.examples)
            )
        first, second = live.index_of(draws[judged]).T
        xs, ys = (column_ranks(live, name) for name in (check.x, check.y))
        x_rises, x_falls = xs[first] < xs[second], xs[first] > xs[second]
        bad[judged] = (x_rises & (ys[first] > ys[second])) | (x_falls & (ys[first] < ys[second]))
        return np.where(bad, PROVEN, np.where(trial, CLEAN, OUT)).astype(np.int8)

    def _own(self, positions: np.ndarray) -> Steps[tuple[Rows, Rows, list[Rows]]]:
        """The live rows, those that fail as null, and more rows to compare."""
        check, scope = self._check, self.side.scope
        jobs = {
            unit: partial(
                _draw_in_unit, scope, check.x, check.y, wanted, {*self.seen.counted(unit)}
            )
            for unit, wanted in self.side.dataset.by_unit(positions)
        }
        answers = yield from Visit(self.side.dataset, jobs)
        for unit, drawn in answers.items():
            self.seen.counted(unit).update(drawn.cells)
        self.seen.add("blocks", (drawn.tally for drawn in answers.values()))
        rows = Rows.concat([drawn.rows for drawn in answers.values()])
        live, failing = _parted(scope, rows)
        ends = [drawn.extremes for drawn in answers.values()]
        return live.select(check.columns), failing.select(check.columns), ends

    def _joined(self, positions: np.ndarray) -> Steps[tuple[Rows, Rows, list[Rows]]]:
        check, finder = self._check, self._finder
        assert check.joined is not None
        assert finder is not None
        attachment = check.joined[1]
        live, failing = _parted(
            self.side.scope, (yield from fetch(self.side, check.columns, positions))
        )
        probes = Probes.of(live, attachment.own, attachment.theirs)
        other = (yield from finder.guided(probes)) if self._guided else None
        # An unmatched row is out of scope, so confirm a miss without trusting statistics.
        if other is None or not attachment.index(other).contains(probes.keys).all():
            other = yield from finder.stream(probes)
        attached = attachment.attach(live.select(check.columns), other, attachment.index(other))
        live, unmatched = _parted(check.attached_scope, attached)
        failing = Rows.concat([rows.select(check.columns) for rows in (failing, unmatched)])
        return live.select((check.x, check.y)), failing, []


def _parted(scope: Scope, rows: Rows) -> tuple[Rows, Rows]:
    """The live rows, and those that fail as null."""
    live, failing = scope.masks(rows)
    return rows.filter(live), rows.filter(np.zeros(len(rows), bool) if failing is None else failing)


class _Drawn(NamedTuple):
    """What one unit shows about the rows drawn from it."""

    rows: Rows
    extremes: Rows
    """The rows with the least and greatest y in `cells`, to be compared across units."""
    tally: ViolationCount
    """The discordant pairs within `cells`."""
    cells: list[int]
    """The drawn rows' cells that no earlier round counted."""


def _draw_in_unit(
    scope: Scope,
    x: str,
    y: str,
    positions: np.ndarray,
    counted_cells: Collection[int],
    reader: UnitReader,
) -> _Drawn:
    columns = scope.reading((x, y))
    starts = reader.cell_starts(columns)
    cells = [c for c in blocks_at(starts, positions - reader.start) if c not in counted_cells]
    fresh = scope.live(reader.read(columns, spans_of(starts, cells))).select((x, y))
    rows = reader.read_at(columns, positions)
    return _Drawn(rows, extremes(fresh, y), discordant(fresh, x, y), cells)
