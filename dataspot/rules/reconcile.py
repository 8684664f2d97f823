from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from pydantic import Field

from dataspot.datasets.rows import Rows
from dataspot.keys.index import KeyIndex, group_numbers
from dataspot.methods.check import Check
from dataspot.methods.joins import Join, JoinCheck, codecs_between
from dataspot.methods.row_check import Faults, RowTest
from dataspot.options import SqlAggregate
from dataspot.requests import Steps
from dataspot.rules.base import Column, Context
from dataspot.rules.closeness import ComparingRule, differs
from dataspot.values.arrays import whole


class Reconcile(ComparingRule):
    """Rows that differ from the aggregate of their matches in `to`, or have none."""

    kind = "reconcile"
    subject: Column
    aggregate: SqlAggregate = Field(description="SQL over the matches, such as sum(price * qty).")

    def checks(self, context: Context) -> Steps[list[Check]]:
        ours, theirs = [*self.key, self.subject], [*self.other_key, *self.aggregate.columns]
        own, other = yield from self.open_both(context, ours, theirs, (ours, self.other_key))
        zones = own.scope.timezone, other.scope.timezone
        join = _Totals(*codecs_between(own, self.key, other, self.other_key), self, zones)
        # Type errors come before any reading.
        join.against(Rows.empty(other.dataset.schema, theirs))(Rows.empty(own.dataset.schema, ours))
        fault = f"with no match in {self.target}, or differing from {self.aggregate.text}"
        return [JoinCheck(own, ours, other, theirs, join, fault)]


@dataclass(frozen=True)
class _Totals(Join):
    rule: Reconcile
    zones: tuple[str | None, str | None]
    needs_every_match = True
    distinct = False
    work_per_row = 4
    work_per_match = 12

    def against(self, other: Rows) -> RowTest:
        index = KeyIndex(self.theirs(other.table))
        groups, count = group_numbers(index.firsts)
        aggregate, zone = self.rule.aggregate, self.zones[1]
        totals = aggregate.evaluate(other.table, groups, count, timezone=zone)
        atols = np.full(count + 1, float(self.rule.atol))  # The last is for rows without a match.
        if self.rule.rtol is None and pa.types.is_floating(totals.type):
            atols[:-1] += aggregate.rounding(other.table, groups, count, timezone=zone)
        return partial(self._test, index, np.append(groups, -1), totals, atols)

    def _test(
        self, index: KeyIndex, groups: np.ndarray, totals: pa.Array, atols: np.ndarray, rows: Rows
    ) -> Faults:
        rule, group = self.rule, groups[index.find(self.own(rows.table))]
        expected = totals.take(pa.array(group, mask=group < 0))
        field, actual = rows.table.field(rule.subject), whole(rows.table[rule.subject])
        name = rule.aggregate.text
        wrong = differs(field, actual, expected, rule.rtol, atols[group], self.zones, name)
        reasons = {"no match": group < 0, "differs": wrong & (group >= 0)}
        return Faults(wrong | (group < 0), extra={name: expected}, reasons=reasons)
