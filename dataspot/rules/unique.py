from __future__ import annotations

from pydantic import Field

from dataspot.methods.check import Check
from dataspot.methods.uniqueness import UniqueCheck
from dataspot.requests import Steps
from dataspot.rules.base import Columns, Context, Rule


class Unique(Rule):
    """Surplus rows: (rows − distinct keys) / rows."""

    kind = "unique"
    broken_by_removing = "no rows"
    subject: Columns
    per: Columns | None = Field(None, description="Keys need only differ within each such group.")

    def checks(self, context: Context) -> Steps[list[Check]]:
        key = tuple(dict.fromkeys([*(self.per or ()), *self.columns]))
        side = yield from self.open(context, key)
        # The rows whose group is null are a group like any other.
        return [UniqueCheck(side.with_nulls(self.columns, self.nulls), key)]
