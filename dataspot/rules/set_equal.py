from __future__ import annotations

from functools import partial
from typing import Self

import numpy as np
import pyarrow as pa
from pydantic import Field, model_validator

from dataspot.datasets.rows import Rows
from dataspot.keys.codec import Codec, own_codec
from dataspot.keys.index import KeyIndex
from dataspot.methods.check import Check
from dataspot.methods.groups import count_groups
from dataspot.methods.joins import Join, JoinCheck
from dataspot.methods.row_check import Faults, RowTest
from dataspot.methods.tally import fair_picks
from dataspot.records import record
from dataspot.requests import Steps
from dataspot.rules.base import Columns, Context
from dataspot.rules.paired import MatchingRule, not_emptied
from dataspot.rules.references import containment


class SetEqual(MatchingRule):
    """With `to`: the larger of the two `references` rates. With `across`: rows whose key is absent
    from at least one partition."""

    kind = "set_equal"
    across: Columns | None = Field(None, description="Every such partition must hold every key.")

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if (self.to is None) == (self.across is None):
            raise ValueError("`set_equal` needs either `to` or `across`.")
        if set(self.across or ()) & set(self.columns):
            raise ValueError("a column cannot be both in the key and in `across`.")
        return self

    def checks(self, context: Context) -> Steps[list[Check]]:
        if self.across is not None:
            return [(yield from self._across(context, self.across))]
        own, other = yield from self.open_both(context, self.columns, self.other_columns)
        source = f"{context.dataset} under `where`" if self.where else context.dataset
        forth = containment(own, self.columns, other, self.other_columns, self.target)
        back = containment(other, self.other_columns, own, self.columns, source)
        forth.name, back.name = f"{context.dataset} in {self.to}", f"{self.to} in {context.dataset}"
        back.fault = f"of {self.target} {back.fault}"
        if self.to == context.dataset:
            forth.name, back.name = "where in to_where", "to_where in where"
        return [forth, back, *not_emptied(other, self.to_where)]

    def _across(self, context: Context, across: tuple[str, ...]) -> Steps[Check]:
        columns = (*self.columns, *across)
        side = (yield from self.open(context, columns)).with_nulls(self.columns, self.nulls)
        # A partition whose keys are all null is still a partition.
        groups = (yield from count_groups(side.with_nulls((), "skip"), across)).keys.table
        schema = side.dataset.schema
        key = own_codec(schema, self.columns)
        join = _Everywhere(key, key, own_codec(schema, across), groups)
        fault = f"with a key that is not in every {', '.join(across)}"
        return JoinCheck(side, self.columns, side, columns, join, fault)


@record
class _Everywhere(Join):
    group_codec: Codec
    groups: pa.Table
    work_per_row = 3
    work_per_match = 5

    def against(self, other: Rows) -> RowTest:
        index, count = KeyIndex(self.theirs(other.table)), max(1, self.groups.num_rows)
        groups = KeyIndex(self.group_codec(self.groups)).find(self.group_codec(other.table))
        present = np.unique(index.firsts * count + groups)
        # The extra place is for keys that were not found at all.
        spread = np.bincount(present // count, minlength=len(other) + 1)
        return partial(self._test, index, present, spread)

    def _test(self, index: KeyIndex, present: np.ndarray, spread: np.ndarray, rows: Rows) -> Faults:
        found, count = index.find(self.own(rows.table)), self.groups.num_rows
        bad = spread[found] < count
        if not bad.any():
            return Faults(bad)
        wrong, lacking = np.flatnonzero(bad), np.zeros(len(rows), np.int64)
        for row in wrong[fair_picks(rows.at(wrong))]:  # Only these can become witnesses.
            start, stop = np.searchsorted(present, np.array([0, count]) + found[row] * count)
            lacking[row] = np.setdiff1d(np.arange(stop - start + 1), present[start:stop] % count)[0]
        names = self.groups.column_names
        return Faults(bad, extra={f"absent from {n}": self.groups[n].take(lacking) for n in names})
