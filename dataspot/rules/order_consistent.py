from __future__ import annotations

from typing import Self

from pydantic import Field, model_validator

from dataspot.methods.check import Check
from dataspot.methods.concordance import Attachment, ConcordanceCheck
from dataspot.methods.joins import codecs_between
from dataspot.options import Names
from dataspot.requests import Steps
from dataspot.rules.base import Columns, Context
from dataspot.rules.paired import KeyedRule, as_many, not_emptied
from dataspot.values.inferred import require_true_order


class OrderConsistent(KeyedRule):
    """Of all pairs of rows, those that the two columns order oppositely. Ties agree."""

    kind = "order_consistent"
    counts_rows = False
    broken_by_removing = "no rows"
    subject: Names
    to_columns: Columns | None = Field(None, description="Another name for the second column.")

    @model_validator(mode="after")
    def _two_columns(self) -> Self:
        if len(self.subject) != 2:
            raise ValueError("`order_consistent` takes two columns, as in [x, y].")
        if self.to is None and self.subject[0] == self.subject[1]:
            raise ValueError("a column always agrees with itself. Name two, or add `to` and `key`.")
        as_many("to_columns", self.to_columns, self.subject[1:])
        return self

    def checks(self, context: Context) -> Steps[list[Check]]:
        x, y = self.subject
        if self.to is None:
            own = yield from self.open(context, (x, y))
            require_true_order(own.dataset.schema, (x, y))
            return [ConcordanceCheck(own, x, y)]
        (y,) = self.to_columns or (y,)
        ours, theirs = [x, *self.own_key], [*self.other_key, y]
        own, other = yield from self.open_both(context, ours, theirs, (ours, self.other_key))
        require_true_order(own.dataset.schema, [x])
        require_true_order(other.dataset.schema, [y])
        codecs = codecs_between(own, self.own_key, other, self.other_key)
        check = ConcordanceCheck(own, x, y, (other, Attachment(*codecs, y, f"{self.to}.{y}")))
        return [check, *not_emptied(other, self.to_where)]
