"""Parsed expressions: the values that the rest of the package holds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress

import pyarrow as pa

from dataspot.errors import ConfigError, DataError
from dataspot.sql.evaluation import Batch, explained
from dataspot.sql.quantiles import QUANTILES
from dataspot.sql.tree import Node, columns_of, operands_of
from dataspot.sql.values import Unfit, as_condition
from dataspot.values.inferred import require_true_order, why_text

_ORDERING = ("<", "<=", ">", ">=", "BETWEEN", "greatest", "least", "min", "max", *QUANTILES)


@dataclass(frozen=True)
class Expression:
    """A value for each row. Made by `parse`."""

    text: str
    _root: Node = field(repr=False)
    _terms: tuple[str, ...] = field(default=(), repr=False)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The columns that it reads, in order of first appearance."""
        return columns_of([self._root])

    @property
    def root(self) -> Node:
        return self._root

    def conjuncts(self) -> list[Expression]:
        """The terms that its top-level ANDs join, or itself alone."""
        if self._root.op != "AND":
            return [self]
        return [Expression(*term) for term in zip(self._terms, self._root.args, strict=True)]

    def keeping(self, wanted: Sequence[bool]) -> Expression:
        """The AND of those of its `conjuncts` that are marked. At least one must be."""
        terms = list(compress(self.conjuncts(), wanted))
        if len(terms) == 1:
            return terms[0]
        texts = tuple(term.text for term in terms)
        root = Node("AND", tuple(term._root for term in terms))
        return Expression(" AND ".join(f"({text})" for text in texts), root, texts)

    def evaluate(self, table: pa.Table, *, timezone: str | None = None) -> pa.Array:
        """One value for each row. Type errors show on a table with no rows too."""
        with explained(self.text, table.schema):
            values = Batch.of(table, self.columns, timezone).array(self._root)
        refuse_misreading(table.schema, [self._root])
        return values

    def test(self, table: pa.Table, *, timezone: str | None = None) -> pa.BooleanArray:
        """True, false or null for each row."""
        values = self.evaluate(table, timezone=timezone)
        with explained(self.text, table.schema):
            return as_condition(values, "a condition")


def refuse_misreading(schema: pa.Schema, nodes: list[Node]) -> None:
    """Some operations take any text, but would mislead on what was only read as text."""
    if not any(field.metadata for field in schema):
        return
    require_true_order(schema, operands_of(_ORDERING, nodes))
    for name in operands_of(["length"], nodes):
        if why_text(schema.field(name)).get("value") in ("[...]", "{...}"):
            cause = f"column {name!r} holds nested JSON, so `length` would count its characters"
            raise DataError(cause, hint="To find empty arrays, compare it with '[]'.")


def parse(text: str, *, qualifiers: tuple[str, ...] = ()) -> Expression:
    """Parse SQL such as `price * qty > 0`, or raise ConfigError.

    With `qualifiers`, each column is written, and named, with one of them: `this.price`.
    """
    from dataspot.sql.parser import parse_tree

    root, terms, _ = parse_tree(text, qualifiers, aggregates=False)
    expression = Expression(text, root, terms)
    rehearse(expression.columns, lambda table: expression.evaluate(table, timezone="UTC"))
    return expression


def rehearse(columns: tuple[str, ...], evaluate: Callable[[pa.Table], object]) -> None:
    """Find what is wrong whatever the data, such as a bad date: the null type fits anywhere."""
    try:
        evaluate(pa.table({name: pa.nulls(0) for name in columns}))
    except DataError as error:
        # In coalesce(x, '0'), the real type of x decides whether '0' is text.
        cause = error.__context__
        if isinstance(cause, Unfit) and cause.about_text and cause.columns:
            return
        raise ConfigError(error.cause, hint=error.hint) from None
