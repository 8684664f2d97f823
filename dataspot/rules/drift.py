from __future__ import annotations

from typing import Literal

from pydantic import Field, field_validator

from dataspot.methods.check import Check
from dataspot.methods.drift.check import DriftCheck
from dataspot.options import Share, Typed
from dataspot.requests import Steps
from dataspot.rules.base import Column, Context
from dataspot.rules.paired import MatchingRule, not_emptied


class Drift(MatchingRule):
    """The distance between the column's distribution and its distribution in `to`."""

    kind = "drift"
    counts_rows = False
    subject: Column  # type: ignore[assignment]
    to: Typed = Field(description="The dataset to compare with; it may be this one.")
    tolerance: Share = Field(description="The greatest distance that passes, such as 10%.")
    distance: Literal["ks", "tv"] | None = Field(
        None,
        description="Kolmogorov-Smirnov, the default for numbers and times; or total variation.",
    )
    nulls: Literal["skip", "value"] = Field(
        "skip", description="Nulls are left out on both sides, or null is one more value."
    )

    @field_validator("nulls", mode="before")
    @classmethod
    def _no_row_fails(cls, nulls: object) -> object:
        if nulls == "fail":
            raise ValueError(
                "no single row fails `drift`. Write `value`, or add a `not_null` rule."
            )
        return nulls

    def checks(self, context: Context) -> Steps[list[Check]]:
        own, other = yield from self.open_both(context, self.columns, self.other_columns)
        columns = self.subject, self.other_columns[0]
        filters = {where and where.text for where in (self.where, self.to_where)}
        same_rows = self.to == context.dataset and len(filters) == 1
        drift = DriftCheck((own, other), columns, self.distance, self.target, same_rows)
        return [drift, *not_emptied(other, self.to_where)]
