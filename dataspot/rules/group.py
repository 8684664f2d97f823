from __future__ import annotations

from typing import Self

from pydantic import Field, model_validator

from dataspot.methods.check import Check
from dataspot.methods.structures.laws import StructureCheck
from dataspot.requests import Steps
from dataspot.rules.base import Columns, Context, Rule


class Group(Rule):
    """The largest share of failing trials among the tests of a group's laws, on its table."""

    kind = "group"
    counts_rows = False
    subject: Columns
    abelian: bool = Field(False, description="Whether the operation must also commute.")

    @model_validator(mode="after")
    def _three_columns(self) -> Self:
        if len(self.subject) != 3:
            raise ValueError("`group` takes three columns, as in [left, right, result].")
        return self

    def checks(self, context: Context) -> Steps[list[Check]]:
        side, tolerant = (yield from self.open(context, self.columns)), bool(self.tolerance)
        return [
            StructureCheck(
                side, self.columns, "abelian group" if self.abelian else "group", tolerant
            )
        ]
