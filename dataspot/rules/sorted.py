from __future__ import annotations

from pydantic import Field

from dataspot.methods.check import Check
from dataspot.methods.sortedness import SortedCheck
from dataspot.requests import Steps
from dataspot.rules.base import Columns, Context, Rule


class Sorted(Rule):
    """The fewest rows whose removal leaves the rest in order, across files."""

    kind = "sorted"
    needs_row_order = True
    broken_by_removing = "no rows"
    subject: Columns
    descending: bool = Field(False, description="Greatest first.")
    strict: bool = Field(False, description="Equal neighbours are out of order.")
    per: Columns | None = Field(None, description="Rows need only be in order within each group.")

    def checks(self, context: Context) -> Steps[list[Check]]:
        per = self.per or ()
        side = yield from self.open(context, tuple(dict.fromkeys([*self.columns, *per])))
        side = side.with_nulls(self.columns, self.nulls)
        return [SortedCheck(side, self.columns, self.descending, self.strict, per)]
