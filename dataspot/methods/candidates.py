"""Finding a match that satisfies a condition, without trying every pair of a hot key.

The matches of a crowded key are sorted by what the condition compares, so that a binary search
leaves each row few candidates. The condition itself then judges those: the search only skips
matches that cannot satisfy it, or that are no better than one that is tried.
"""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property

import numpy as np
import pyarrow as pa

from dataspot.errors import DataError, TooLarge
from dataspot.keys.codec import encode, own_codec
from dataspot.keys.index import KeyIndex
from dataspot.keys.order import ranks
from dataspot.records import record
from dataspot.sql import Expression
from dataspot.sql.comparisons import MIRRORED, Comparison, Terms, compared
from dataspot.values.arrays import as_mask, blank_table

FEW_MATCHES = 16
"""A key with more matches than this is crowded."""
MAX_PAIRS = 50_000_000
ROWS_PER_BUDGET = 4000
"""So many rows may try MAX_PAIRS pairs between them, which keeps the work linear in the rows."""
_PAIRS_AT_ONCE = 1 << 20


@record
class Requirement:
    """Its tables name their columns as the condition does: `this.x` or `other.x`."""

    condition: Expression
    terms: Terms
    zone: str | None

    @cached_property
    def equalities(self) -> list[Comparison]:
        return [term for term in self.terms.comparisons if term.op == "="]

    @cached_property
    def bounds(self) -> list[Comparison]:
        """The inequalities on one value of the other side, by which its rows are sorted."""
        plain = [t for t in self.terms.comparisons if t.op != "=" and t.alternative is None]
        return [term for term in plain if term.other == plain[0].other]

    @cached_property
    def further(self) -> list[Comparison]:
        searched = self.equalities + self.bounds
        return [term for term in self.terms.comparisons if term not in searched]

    @cached_property
    def has_best(self) -> bool:
        """Whether one of a row's candidates is known to satisfy it if any does."""
        one_sided = len({term.prefers_large for term in self.bounds}) <= 1
        return self.terms.complete and one_sided and len(self.further) <= 1

    def holds(self, ours: pa.Table, theirs: pa.Table) -> np.ndarray:
        """Row by row. Null does not satisfy."""
        return as_mask(self.condition.test(side_by_side(ours, theirs), timezone=self.zone))

    def passing(self, tests: tuple[Expression, ...], table: pa.Table) -> np.ndarray:
        """The rows that pass all the tests. Earlier tests guard later ones."""
        rows = np.arange(table.num_rows)
        for test in tests:
            rows = rows[as_mask(test.test(_taken(table, rows), timezone=self.zone))]
        return rows


class MatchesByKey:
    """The other side's rows, by key. A key is known by the index of its first row."""

    def __init__(self, requirement: Requirement, table: pa.Table, keys: np.ndarray) -> None:
        self._requirement, self._table, self._keys = requirement, table, keys
        self._sizes = np.bincount(keys, minlength=len(keys) + 1)  # The last is for key -1.
        self._crowd: _Crowd | None = None
        if len(crowded := np.flatnonzero(self._sizes[keys] > FEW_MATCHES)):
            # A term may fail on rows that another term guards it from. Then pairs are tried.
            with suppress(DataError):
                self._crowd = _Crowd(requirement, table, keys, crowded)

    def worth_keeping(self) -> np.ndarray:
        """A mask of rows that satisfy whatever all of them do, with the first of each key."""
        if self._crowd is None:
            return np.ones(len(self._keys), bool)
        keep = (self._sizes[self._keys] <= FEW_MATCHES) | (self._sizes[:-1] > 0)
        keep[self._crowd.useful_rows()] = True
        return keep

    def prepared(self) -> MatchesByKey:
        """Sort now, once, rather than in every worker."""
        _ = self._layout
        return self

    def satisfy(self, ours: pa.Table, keys: np.ndarray) -> np.ndarray:
        """For each row, whether some match of its key satisfies it. Key -1 has no match."""
        order, key_starts = self._layout
        starts = key_starts[keys]
        stops = starts + self._sizes[keys]
        if self._crowd and len(crowded := np.flatnonzero(self._sizes[keys] > FEW_MATCHES)):
            with suppress(DataError):
                runs = self._crowd.candidates(_taken(ours, crowded), keys[crowded])
                starts[crowded], stops[crowded] = (end + len(self._keys) for end in runs)
        trials = _Trials(self._requirement, ours, self._table, order, starts, stops)
        left = trials.run(np.flatnonzero(starts < stops), FEW_MATCHES)
        if len(left):
            # Rows that are alike in all that the condition reads share their answer.
            values = own_codec(ours.schema, ours.column_names)(_taken(ours, left))
            alike = left[KeyIndex([pa.array(keys[left]), *values]).firsts]
            distinct = left[alike == left]
            for first in range(0, len(distinct), ROWS_PER_BUDGET):
                trials.run(distinct[first : first + ROWS_PER_BUDGET])
            trials.satisfied[left] = trials.satisfied[alike]
        return trials.satisfied

    @cached_property
    def _layout(self) -> tuple[np.ndarray, np.ndarray]:
        """All rows by key and then the crowd's sorted rows; and where each key starts."""
        order = np.argsort(self._keys, kind="stable")
        if self._crowd:
            order = np.concatenate([order, self._crowd.rows])
        return order, np.cumsum(self._sizes) - self._sizes


class _Crowd:
    """The usable matches of crowded keys, sorted by key, by equalities, and then by the bounds."""

    def __init__(
        self, requirement: Requirement, table: pa.Table, keys: np.ndarray, rows: np.ndarray
    ) -> None:
        self._requirement = requirement
        rows = rows[requirement.passing(requirement.terms.other, _taken(table, rows))]
        table, zone = _taken(table, rows), requirement.zone
        equalities, bounds = requirement.equalities, requirement.bounds
        values = [term.other.evaluate(table, timezone=zone) for term in equalities + bounds[:1]]
        # Descending where large values are wanted, so that the candidates come first.
        self._descending = bool(bounds) and bounds[0].prefers_large
        columns = [keys[rows], *(ranks(encode(column)) for column in values)]
        if self._descending:
            columns[-1] = ~columns[-1]
        order = np.lexsort(columns[::-1])
        for column in values:  # Null satisfies no comparison.
            order = order[as_mask(column.is_valid())[order]]
        self.rows, self._keys = rows[order], columns[0][order]
        self._values = [column.take(order) for column in values]
        self._best = None
        if requirement.has_best:
            groups = [column[order] for column in columns[: 1 + len(equalities)]]
            self._best = _best_so_far(groups, self._merits(table)[order])

    def useful_rows(self) -> np.ndarray:
        if self._best is None:
            return self.rows
        return self.rows[self._best == np.arange(len(self.rows))]

    def candidates(self, ours: pa.Table, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each row, the start and the stop of its candidates in `rows`."""
        requirement, equalities = self._requirement, self._requirement.equalities
        live = requirement.passing(requirement.terms.own, ours)
        ours = _taken(ours, live)
        low, high = (np.searchsorted(self._keys, keys[live], side) for side in ("left", "right"))
        for number, term in enumerate(equalities + requirement.bounds):
            own = term.own.evaluate(ours, timezone=requirement.zone)
            other = self._values[min(number, len(equalities))]
            high = np.where(as_mask(own.is_valid()), high, low)
            op, reaches, passes = term.op, ">=", ">"
            if self._descending and op != "=":
                op, reaches, passes = MIRRORED[op], "<=", "<"
            if op in ("=", ">=", ">"):
                low = self._first(term, passes if op == ">" else reaches, other, own, low, high)
            if op in ("=", "<=", "<"):
                high = self._first(term, reaches if op == "<" else passes, other, own, low, high)
        if self._best is not None:
            some = low < high
            low[some] = self._best[high[some] - 1]
            high[some] = low[some] + 1
        starts, stops = np.zeros((2, len(keys)), np.int64)
        starts[live], stops[live] = low, high
        return starts, stops

    def _first(
        self,
        term: Comparison,
        op: str,
        other: pa.Array,
        own: pa.Array,
        low: np.ndarray,
        high: np.ndarray,
    ) -> np.ndarray:
        """For each row, the first place from `low` where `other op own` holds, or else `high`."""
        low, high, rows = low.copy(), high.copy(), np.flatnonzero(low < high)
        while len(rows):
            middle = (low[rows] + high[rows]) >> 1
            met = compared(term, op, other.take(middle), own.take(rows), self._requirement.zone)
            high[rows[met]] = middle[met]
            low[rows[~met]] = middle[~met] + 1
            rows = rows[low[rows] < high[rows]]
        return low

    def _merits(self, table: pa.Table) -> np.ndarray:
        """Numbers from 0 up: the higher, the more rows a match satisfies in the further term."""
        merits, zone = np.zeros(table.num_rows, np.int64), self._requirement.zone
        for term in self._requirement.further:
            values = term.other.evaluate(table, timezone=zone)
            order = ranks(encode(values), descending=not term.prefers_large)
            merits = (np.unique(order, return_inverse=True)[1] + 1) * as_mask(values.is_valid())
            if term.alternative is not None:
                merits[as_mask(term.alternative.test(table, timezone=zone))] = len(merits) + 1
        return merits


def _best_so_far(groups: list[np.ndarray], merits: np.ndarray) -> np.ndarray:
    """For each place, the first place of highest merit since its group began."""
    if not len(merits):
        return merits
    begins = np.logical_or.reduce([column[1:] != column[:-1] for column in groups])
    record = np.maximum.accumulate(np.cumsum(np.r_[0, begins]) * (merits.max() + 1) + merits)
    improves = np.r_[True, record[1:] > record[:-1]]
    return np.maximum.accumulate(np.where(improves, np.arange(len(merits)), 0))


class _Trials:
    """Tries each row with its candidates, `order[start:stop]`, until one satisfies it."""

    def __init__(
        self,
        requirement: Requirement,
        ours: pa.Table,
        theirs: pa.Table,
        order: np.ndarray,
        starts: np.ndarray,
        stops: np.ndarray,
    ) -> None:
        self._requirement, self._ours, self._theirs = requirement, ours, theirs
        self._order, self._next, self._stops = order, starts, stops
        self.satisfied = np.zeros(len(starts), bool)

    def run(self, rows: np.ndarray, most_tries: int | None = None) -> np.ndarray:
        """Returns the rows that are still undecided after `most_tries` each."""
        tries = pairs = 0
        while len(rows) and (most_tries is None or tries < most_tries):
            if most_tries is None and pairs > MAX_PAIRS:
                raise TooLarge(
                    f"`require` needs more than {MAX_PAIRS:,} tries for {ROWS_PER_BUDGET:,} rows, "
                    "as one key has very many rows on both sides",
                    hint="Write it as comparisons like `this.x < other.y` joined by AND, "
                    "add a column to the key, or leave that key out with `where`.",
                )
            width = max(1, min(tries, _PAIRS_AT_ONCE // len(rows)))
            counts = np.minimum(self._stops[rows] - self._next[rows], width)
            ours = np.repeat(rows, counts)
            within = np.arange(len(ours)) - np.repeat(np.cumsum(counts) - counts, counts)
            theirs = self._order[self._next[ours] + within]
            met = self._requirement.holds(_taken(self._ours, ours), _taken(self._theirs, theirs))
            self.satisfied[ours[met]] = True
            self._next[rows] += counts
            tries, pairs = tries + width, pairs + len(ours)
            rows = rows[~self.satisfied[rows] & (self._next[rows] < self._stops[rows])]
        return rows


def side_by_side(ours: pa.Table, theirs: pa.Table) -> pa.Table:
    for field, column in zip(theirs.schema, theirs.columns, strict=True):
        ours = ours.append_column(field, column)
    return ours


def _taken(table: pa.Table, rows: np.ndarray) -> pa.Table:
    return table.take(rows) if table.num_columns else blank_table(len(rows))
