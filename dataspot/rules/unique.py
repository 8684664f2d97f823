from __future__ import annotations

from pydantic import Field

from dataspot.methods.check import Check
from dataspot.methods.new_rows import unique_among_all
from dataspot.methods.uniqueness import UniqueCheck
from dataspot.requests import Steps
from dataspot.rules.base import Columns, Context, Rule
from dataspot.rules.by_file import ByFile


class Unique(Rule):
    """Surplus rows: (rows − distinct keys) / rows."""

    kind = "unique"
    broken_by_removing = "no rows"
    subject: Columns
    per: Columns | None = Field(None, description="Keys need only differ within each such group.")

    @property
    def _key(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*(self.per or ()), *self.columns]))

    def file_by_file(self) -> ByFile:
        return ByFile(adapt=unique_among_all, key=self._key)

    def checks(self, context: Context) -> Steps[list[Check]]:
        side = yield from self.open(context, self._key)
        # The rows whose group is null are a group like any other.
        return [UniqueCheck(side.with_nulls(self.columns, self.nulls), self._key)]
