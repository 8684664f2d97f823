"""Rules that look at a second dataset."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Self

from pydantic import Field, model_validator

from dataspot.errors import ConfigError
from dataspot.methods.check import Check, Measurement
from dataspot.methods.costs import Estimate
from dataspot.methods.facts import Fact, finding
from dataspot.methods.scope import Side, has_rows, open_sides
from dataspot.options import Sql, Typed
from dataspot.requests import Steps, Want
from dataspot.rules.base import Columns, Context, Rule


class PairedRule(Rule):
    to: Typed | None = Field(None, description="The other dataset; it may be this one.")
    to_where: Sql | None = Field(None, description="SQL predicate on the other dataset.")

    @model_validator(mode="after")
    def _to_options_need_to(self) -> Self:
        given = sorted(name for name in self.model_fields_set if name.startswith("to_"))
        if given and self.to is None:
            raise ValueError(f"`{given[0]}` needs `to`.")
        return self

    @property
    def other_datasets(self) -> tuple[str, ...]:
        return () if self.to is None else (self.to,)

    def scopes(self, dataset: str) -> list[Want]:
        theirs = [Want(to, where=self.to_where) for to in self.other_datasets]
        return super().scopes(dataset) + theirs

    @property
    def target(self) -> str:
        return target(self.to, self.to_where)

    def open_both(
        self,
        context: Context,
        columns: Sequence[str],
        other_columns: Sequence[str],
        null_columns: tuple[Sequence[str], Sequence[str]] | None = None,
        per: Sequence[str] = (),
    ) -> Steps[tuple[Side, Side]]:
        """`nulls` applies to `null_columns` of the two sides: by default all that are read."""
        assert self.to is not None
        own, other = yield from open_sides(
            Want(context.dataset, tuple(dict.fromkeys([*columns, *per])), self.where),
            Want(self.to, tuple(dict.fromkeys(other_columns)), self.to_where),
        )
        ours, theirs = null_columns or (columns, other_columns)
        own = own.with_groups(per)
        return own.with_nulls(ours, self.nulls), other.with_nulls(theirs, self.nulls)


class MatchingRule(PairedRule):
    """Its columns are compared with `to_columns`."""

    subject: Columns
    to_columns: Columns | None = Field(
        None, description="The other dataset's columns; by default the same names."
    )

    @model_validator(mode="after")
    def _as_many_columns(self) -> Self:
        as_many("to_columns", self.to_columns, self.columns)
        return self

    @property
    def other_columns(self) -> tuple[str, ...]:
        return self.to_columns or self.columns


class KeyedRule(PairedRule):
    """Its rows meet those of `to` by `key`."""

    key: Columns | None = Field(None, description="The columns that join the two datasets.")
    to_key: Columns | None = Field(
        None, description="The other dataset's key; by default the same names."
    )

    @model_validator(mode="after")
    def _key_goes_with_to(self) -> Self:
        if (self.key is None) != (self.to is None):
            raise ValueError("`to` and `key` go together.")
        as_many("to_key", self.to_key, self.own_key)
        return self

    @property
    def own_key(self) -> tuple[str, ...]:
        return self.key or ()

    @property
    def other_key(self) -> tuple[str, ...]:
        return self.to_key or self.own_key


def target(to: str | None, to_where: Sql | None) -> str:
    """The other side, as messages name it."""
    return f"{to} under `to_where`" if to_where else str(to)


def not_emptied(other: Side, to_where: Sql | None) -> list[Check]:
    """A check that the other dataset's own `where`, if it has one, leaves rows to compare with."""
    if other.dataset.source.where is None:
        return []
    reading = Estimate() if other.scope.filters else None
    return [Fact(other, partial(find_emptiness, other, to_where), reading)]


def find_emptiness(other: Side, to_where: Sql | None) -> Steps[Measurement]:
    """Names the filters if they leave no row, and refuses two that work against each other."""
    if (yield from has_rows(other)):
        return finding("", False)
    name, where = other.dataset.name, other.dataset.source.where
    if where is None:
        return finding(f"the filter on {name} leaves no row", False, empty=True)
    remark = f"dataset {name!r} has no row under its own `where: {where.text}`"
    if to_where is not None:
        remark += f" that meets `to_where: {to_where.text}`"
        if (yield from _hidden_from(to_where, other)):
            raise ConfigError(
                f"{remark}, so there is nothing to compare with",
                hint="A dataset's `where` also applies to `to`. Move it to the rules, or point "
                "`to` at a second dataset with the same path and no `where`.",
            )
    return finding(remark, False, empty=True)


def _hidden_from(to_where: Sql, other: Side) -> Steps[bool]:
    """Whether `to_where` asks for rows that the dataset's `where` hides, by the same column."""
    source = other.dataset.source
    terms = source.where.conjuncts() if source.where else []
    unrelated = [not set(term.columns) & set(to_where.columns) for term in terms]
    if source.where is None or all(unrelated):
        return False
    relaxed = source.where.keeping(unrelated) if any(unrelated) else None
    files, filters = replace(source, where=relaxed).select(to_where)
    if len(files) > len(other.dataset.parts):
        return True
    return (yield from has_rows(Side(other.dataset, replace(other.scope, filters=filters))))


def as_many(option: str, given: Sequence[str] | None, ours: Sequence[str]) -> None:
    if given is not None and len(given) != len(ours):
        raise ValueError(f"`{option}` has {len(given)} columns, but {len(ours)} are to be matched.")
