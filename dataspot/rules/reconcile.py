from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
from pydantic import Field

from dataspot.datasets.reading import UnitReader
from dataspot.datasets.rows import Rows
from dataspot.keys.hashing import hash_keys
from dataspot.keys.index import KeyIndex
from dataspot.methods.check import Check
from dataspot.methods.joins import Join, JoinCheck, codecs_between, emit_matches
from dataspot.methods.lookup import Matcher
from dataspot.methods.routing import gathered, routed
from dataspot.methods.row_check import Faults, RowTest
from dataspot.methods.scope import Side
from dataspot.methods.tally import ViolationCount
from dataspot.methods.totals import Totals
from dataspot.options import SqlAggregate
from dataspot.records import record
from dataspot.requests import ROUTE, Feed, Steps
from dataspot.rules.base import Column, Context
from dataspot.rules.closeness import ComparingRule, differs
from dataspot.rules.paired import not_emptied
from dataspot.values.arrays import whole


class Reconcile(ComparingRule):
    """Rows that differ from the aggregate of their matches in `to`, or have none."""

    kind = "reconcile"
    broken_by_removing = "rows of to"
    subject: Column
    aggregate: SqlAggregate = Field(description="SQL over the matches, such as sum(price * qty).")

    def checks(self, context: Context) -> Steps[list[Check]]:
        ours, theirs = [*self.key, self.subject], [*self.other_key, *self.aggregate.columns]
        own, other = yield from self.open_both(context, ours, theirs, (ours, self.other_key))
        zones = own.scope.timezone, other.scope.timezone
        own_key, other_key = codecs_between(own, self.key, other, self.other_key)
        totals = Totals(self.aggregate, other_key, other.scope.timezone)
        join = _Reconciled(own_key, other_key, self, totals, zones)
        # Type errors come before any reading.
        join.against(Rows.empty(other.dataset.schema, theirs))(Rows.empty(own.dataset.schema, ours))
        fault = f"with no match in {self.target}, or differing from {self.aggregate.text}"
        return [
            JoinCheck(own, ours, other, theirs, join, fault),
            *not_emptied(other, self.to_where),
        ]


@record
class _Reconciled(Join):
    rule: Reconcile
    totals: Totals
    zones: tuple[str | None, str | None]
    needs_every_match = True
    distinct = False
    work_per_row = 4
    work_per_match = 12

    def condensed(self, other: Rows) -> Rows:
        return self.totals.partial(other)

    @property
    def added_bytes(self) -> int:
        return self.rule.aggregate.state_bytes

    def feed(self, side: Side, matcher: Matcher) -> Feed[ViolationCount]:
        """DISTINCT terms first meet by key and term, which spreads a hot key over all buckets."""
        feed = super().feed(side, matcher)
        if not self.rule.aggregate.term_columns:
            return feed
        return replace(feed, emit=partial(self._emit_terms, matcher), combine=self._count_terms)

    def against(self, other: Rows) -> RowTest:
        aggregate, zone = self.rule.aggregate, self.zones[1]
        states = self.totals.settled(other).table
        totals = aggregate.finish(states, timezone=zone)
        atols = np.full(len(totals) + 1, float(self.rule.atol))  # The last is for no match.
        if self.rule.rtol is None and pa.types.is_floating(totals.type):
            atols[:-1] += aggregate.rounding(states, timezone=zone)
        return partial(self._test, KeyIndex(self.theirs(states)).prepared(), totals, atols)

    def _test(self, index: KeyIndex, totals: pa.Array, atols: np.ndarray, rows: Rows) -> Faults:
        rule, group = self.rule, index.find(self.own(rows.table))
        expected = totals.take(pa.array(group, mask=group < 0))
        field, actual = rows.table.field(rule.subject), whole(rows.table[rule.subject])
        name = rule.aggregate.text
        wrong = differs(field, actual, expected, rule.rtol, atols[group], self.zones, name)
        reasons = {"no match": group < 0, "differs": wrong & (group >= 0)}
        return Faults(wrong | (group < 0), extra={name: expected}, reasons=reasons)

    def _emit_terms(
        self, matcher: Matcher, reader: UnitReader
    ) -> Iterator[tuple[pa.Table, ViolationCount]]:
        for table, tally in emit_matches(matcher, reader):
            routes = hash_keys([*self.theirs(table), *self.rule.aggregate.terms_in(table)])
            yield table.drop_columns([ROUTE]).append_column(ROUTE, pa.array(routes)), tally

    def _count_terms(
        self, bucket: int, tables: Iterable[pa.Table]
    ) -> Iterator[tuple[pa.Table, ViolationCount]]:
        if (rows := gathered(tables, self.totals.partial)) is not None:
            rows = self.totals.settled(rows)
            yield routed(rows, hash_keys(self.theirs(rows.table))), ViolationCount()
