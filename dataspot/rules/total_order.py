from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from dataspot.methods.check import Check
from dataspot.methods.structures.comparisons import ComparatorCheck
from dataspot.methods.structures.precedence import CycleCheck, TripleCheck
from dataspot.requests import Steps
from dataspot.rules.base import Columns, Context, Rule
from dataspot.usercode import Code, UserCode


class TotalOrder(Rule):
    """Triples of distinct items that are not consistently ordered. With `complete: false`: items
    on a cycle."""

    kind = "total_order"
    counts_rows = False
    subject: Columns
    compare: Code | None = Field(
        None, description="module:function that orders two values of the one column."
    )
    complete: bool = Field(True, description="Whether the table must order every pair of items.")

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if len(self.subject) != (2 if self.compare is None else 1):
            raise ValueError(
                "`total_order` takes two columns, as in [before, after], or one with `compare`."
            )
        if self.compare is not None and not self.complete:
            raise ValueError("`complete: false` is for tables: `compare` orders every pair.")
        return self

    @property
    def runs_code(self) -> bool:
        return self.compare is not None

    def attachments(self, folder: Path) -> Sequence[Path]:
        return UserCode(self.compare, str(folder)).files()

    def checks(self, context: Context) -> Steps[list[Check]]:
        side = yield from self.open(context, self.columns)
        if self.compare is not None:
            code = UserCode(self.compare, str(context.folder))
            return [ComparatorCheck(side, self.columns[0], code)]
        return [(TripleCheck if self.complete else CycleCheck)(side, self.columns)]
