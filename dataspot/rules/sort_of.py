from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from pydantic import Field

from dataspot.methods.check import Check, Measurement
from dataspot.methods.costs import scan_estimate
from dataspot.methods.facts import Fact, finding
from dataspot.methods.joins import codecs_between
from dataspot.methods.planner import SMALL_WORK
from dataspot.methods.scope import Side, count_in_scope
from dataspot.methods.sortedness import SortedCheck
from dataspot.methods.structures.multisets import MultisetCheck
from dataspot.options import Typed
from dataspot.requests import Steps, ready
from dataspot.rules.base import Context
from dataspot.rules.paired import MatchingRule, not_emptied


class SortOf(MatchingRule):
    """The larger of the `sorted` rate and the share of rows unmatched as multisets. Unequal row
    counts fail."""

    kind = "sort_of"
    needs_row_order = True
    to: Typed = Field(description="The dataset that was sorted to make this one.")
    descending: bool = Field(False, description="Greatest first.")

    def checks(self, context: Context) -> Steps[list[Check]]:
        own, other = yield from self.open_both(context, self.columns, self.other_columns)
        codecs = codecs_between(own, self.columns, other, self.other_columns)
        names = (
            ("`where`", "`to_where`") if self.to == context.dataset else (context.dataset, self.to)
        )
        (ours, theirs), sizes = yield from self._sizes((own, other), names)
        order = SortedCheck(own, self.columns, self.descending)
        order.name = "sorted"
        # The larger side has the larger share of unmatched rows.
        if ours >= theirs:
            unmatched = MultisetCheck(own, other, codecs, names)
        else:
            unmatched = MultisetCheck(other, own, codecs[::-1], names[::-1])
        return [
            Fact(own, partial(ready, sizes)),
            order,
            unmatched,
            *not_emptied(other, self.to_where),
        ]

    def _sizes(
        self, sides: Sequence[Side], names: Sequence[str]
    ) -> Steps[tuple[list[int], Measurement]]:
        """Rows in scope. Null counts in statistics may spare a pass, but never prove a fail."""
        unsettled = [side for side in sides if not _all_in_scope(side)]
        small = sum(scan_estimate(side, ()).work for side in sides) <= SMALL_WORK
        scans = self.mode == "exact" or self.tolerance == 0 or (small and self.mode == "auto")
        claimed = [_claimed_size(side) for side in sides]
        if unsettled and not scans and claimed[0] is not None and claimed[0] == claimed[1]:
            return [claimed[0]] * 2, replace(finding("", False), assumes_statistics=True)
        sizes = []
        for side in sides:
            settled = _all_in_scope(side)
            sizes.append(side.dataset.rows if settled else (yield from count_in_scope(side)))
        remark = f"the row counts differ: {sizes[0]:,} in {names[0]}, {sizes[1]:,} in {names[1]}"
        differ = sizes[0] != sizes[1]
        return sizes, finding(remark if differ else "", differ, decoded=bool(unsettled))


def _all_in_scope(side: Side) -> bool:
    scope = side.scope
    keeps_all = scope.nulls != "skip" or all(map(side.dataset.never_null, scope.null_columns))
    return keeps_all and not scope.filters


def _claimed_size(side: Side) -> int | None:
    if _all_in_scope(side):
        return side.dataset.rows
    claims = [side.dataset.claims(name).nulls for name in side.scope.null_columns]
    if side.scope.filters or any(None in nulls for nulls in claims):
        return None
    holes = [total for nulls in claims if (total := sum(filter(None, nulls)))]
    # Nulls in two columns may or may not share their rows.
    return side.dataset.rows - sum(holes) if len(holes) < 2 else None
