from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import compress
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from dataspot.methods.scope import Side
from dataspot.options import Sql
from dataspot.requests import Steps
from dataspot.rules.base import Context, RowRule, Test


class Expression(RowRule):
    """Rows where the SQL predicate is false. A null result follows `nulls`."""

    kind = "expression"
    subject: Sql = Field(examples=["total >= 0"])  # type: ignore[assignment]

    @property
    def columns(self) -> tuple[str, ...]:
        return self.subject.columns

    @property
    def fault(self) -> str:
        return "where the expression does not hold"

    def open(self, context: Context, columns: Sequence[str], **want: Any) -> Steps[Side]:
        """The predicate sees null inputs, as `x IS NULL OR x > 0` must."""
        return (yield from super().open(context, columns, **want)).with_nulls((), self.nulls)

    def bind(self, side: Side) -> Test:
        test = partial(_is_false, self.subject, side.scope.timezone)
        test(side.dataset.schema.empty_table())
        return test

    def _by_list(self, lists: Mapping[str, str | None]) -> Iterator[Self]:
        """The AND terms about each list, and those about none.

        A term about none also stays beside those that share a column with it, to guard them.
        """
        terms = [term.columns for term in self.subject.conjuncts()]
        abouts = [next(filter(None, map(lists.get, columns)), None) for columns in terms]
        for wanted in dict.fromkeys(abouts):
            used = set().union(*compress(terms, (about == wanted for about in abouts)))
            kept = [
                about == wanted or (about is None and not used.isdisjoint(columns))
                for columns, about in zip(terms, abouts, strict=True)
            ]
            yield self.model_copy(update={"subject": self.subject.keeping(kept)})


def _is_false(predicate: Sql, timezone: str | None, table: pa.Table) -> pa.Array:
    return pc.invert(predicate.test(table, timezone=timezone))
