from __future__ import annotations

from typing import Self

from pydantic import model_validator

from dataspot.methods.check import Check
from dataspot.methods.structures.laws import StructureCheck
from dataspot.requests import Steps
from dataspot.rules.base import Columns, Context, Rule


class Field(Rule):
    """The largest share of failing trials among the tests of a field's laws, on its two tables."""

    kind = "field"
    counts_rows = False
    subject: Columns

    @model_validator(mode="after")
    def _four_columns(self) -> Self:
        if len(self.subject) != 4:
            raise ValueError("`field` takes four columns, as in [left, right, sum, product].")
        return self

    def checks(self, context: Context) -> Steps[list[Check]]:
        side = yield from self.open(context, self.columns)
        return [StructureCheck(side, self.columns, "field", bool(self.tolerance))]
