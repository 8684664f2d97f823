from __future__ import annotations

from functools import partial

from pydantic import Field

from dataspot.datasets.rows import Rows
from dataspot.keys.index import KeyIndex
from dataspot.keys.membership import KeySet, key_set
from dataspot.methods.check import Check
from dataspot.methods.costs import Estimate
from dataspot.methods.facts import Fact
from dataspot.methods.joins import Join, JoinCheck, codecs_between
from dataspot.methods.new_rows import join_with_skipping
from dataspot.methods.row_check import Faults, RowTest
from dataspot.options import Typed
from dataspot.records import record
from dataspot.requests import Steps
from dataspot.rules.base import Context
from dataspot.rules.by_file import ByFile
from dataspot.rules.paired import MatchingRule, find_emptiness, not_emptied


class Disjoint(MatchingRule):
    """Rows whose key is present in `to`."""

    kind = "disjoint"
    broken_by_removing = "no rows"
    to: Typed = Field(description="The dataset that must hold none of the keys.")

    def file_by_file(self) -> ByFile:
        return ByFile(adapt=join_with_skipping, to_may_lose=True)

    def checks(self, context: Context) -> Steps[list[Check]]:
        own, other = yield from self.open_both(context, self.columns, self.other_columns)
        join = _Absent(*codecs_between(own, self.columns, other, self.other_columns))
        fault = f"with a key that is also in {self.target}"
        check = JoinCheck(own, self.columns, other, self.other_columns, join, fault)
        check.relation = "repeats keys of"
        if self.to_where is None:
            return [check, *not_emptied(other, None)]
        # Everything is disjoint from a filter that matches nothing, which is seldom meant.
        return [check, Fact(other, partial(find_emptiness, other, self.to_where), Estimate())]


@record
class _Absent(Join):
    needs_every_match = True
    match_proves_fault = True

    def against(self, other: Rows) -> RowTest:
        known = key_set(keys := self.theirs(other.table))
        index = known if isinstance(known, KeyIndex) else KeyIndex(keys)  # Built on first use.
        return partial(self._test, other, known, index)

    def _test(self, other: Rows, known: KeySet, index: KeyIndex, rows: Rows) -> Faults:
        keys = self.own(rows.table)
        present = known.contains(keys)
        return Faults(present, others=index.find(keys) if present.any() else None, others_in=other)
