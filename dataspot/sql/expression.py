"""Parsed expressions and aggregates: the values that the rest of the package holds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataspot.errors import ConfigError, DataError
from dataspot.sql import folds
from dataspot.sql.evaluation import Batch, explained
from dataspot.sql.tree import Fold, Node, columns_of, operands_of
from dataspot.sql.values import BadRow, Unfit, as_condition
from dataspot.values.inferred import require_true_order, why_text

_ORDERING = ("<", "<=", ">", ">=", "BETWEEN", "greatest", "least", "min", "max")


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
        _refuse_misreading(table.schema, [self._root])
        return values

    def test(self, table: pa.Table, *, timezone: str | None = None) -> pa.BooleanArray:
        """True, false or null for each row."""
        values = self.evaluate(table, timezone=timezone)
        with explained(self.text, table.schema):
            return as_condition(values, "a condition")


@dataclass(frozen=True)
class Aggregate:
    """A value for each group of rows. Made by `parse_aggregate`."""

    text: str
    _root: Node = field(repr=False)  # Its column "0" is the first fold's result, and so on.
    _folds: tuple[Fold, ...] = field(repr=False)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The columns that it reads, in order of first appearance."""
        return columns_of(node for fold in self._folds for node in fold.inputs)

    def evaluate(
        self, table: pa.Table, groups: np.ndarray, count: int, *, timezone: str | None = None
    ) -> pa.Array:
        """One value for each group in range(count), where row i is in group `groups[i]`.

        A group with no rows gets null, even for a count, and never causes an error.
        """
        groups, size, places = _occupied(groups, count)
        with explained(self.text, table.schema):
            results = self._results(Batch.of(table, self.columns, timezone), groups, size)
            values = Batch(results, size, timezone).array(self._root)
        _refuse_misreading(table.schema, [Node(fold.function, fold.inputs) for fold in self._folds])
        return values.take(places)

    def rounding(
        self, table: pa.Table, groups: np.ndarray, count: int, *, timezone: str | None = None
    ) -> np.ndarray:
        """For a float result: how far it may move if its floats are added up in another order."""
        groups, size, places = _occupied(groups, count)
        moves = np.zeros(size)
        with explained(self.text, table.schema), np.errstate(invalid="ignore"):
            rows = Batch.of(table, self.columns, timezone)
            results = self._results(rows, groups, size)

            def outcome(changed: dict[str, pa.Array]) -> np.ndarray:
                values = Batch(results | changed, size, timezone).array(self._root)
                return values.to_numpy(zero_copy_only=False)

            for (name, result), fold in zip(results.items(), self._folds, strict=True):
                if fold.function in ("sum", "avg") and pa.types.is_floating(result.type):
                    error = folds.rounding(fold, rows, groups, size)
                    with suppress(BadRow, pa.ArrowInvalid):  # As in sqrt of a sum that is 0.
                        ends = [outcome({name: pc.add(result, step)}) for step in (error, -error)]
                        # The lesser move, so that a step, as of `round`, allows nothing.
                        moves += np.abs(np.array(ends) - outcome({})).min(axis=0)
        moves[~np.isfinite(moves)] = 0
        return pa.array(moves).take(places).fill_null(0).to_numpy()

    def _results(self, rows: Batch, groups: np.ndarray, count: int) -> dict[str, pa.Array]:
        return {str(i): folds.compute(f, rows, groups, count) for i, f in enumerate(self._folds)}


def _refuse_misreading(schema: pa.Schema, nodes: list[Node]) -> None:
    """Some operations take any text, but would mislead on what was only read as text."""
    if not any(field.metadata for field in schema):
        return
    require_true_order(schema, operands_of(_ORDERING, nodes))
    for name in operands_of(["length"], nodes):
        if why_text(schema.field(name)).get("value") in ("[...]", "{...}"):
            cause = f"column {name!r} holds nested JSON, so `length` would count its characters"
            raise DataError(cause, hint="To find empty arrays, compare it with '[]'.")


def _occupied(groups: np.ndarray, count: int) -> tuple[np.ndarray, int, pa.Array]:
    """Renumbers the groups that have rows: each row's, how many, and each old group's or null."""
    groups = np.asarray(groups, np.int64)
    occupied = np.bincount(groups, minlength=count) > 0
    places = np.cumsum(occupied) - 1
    return places[groups], int(occupied.sum()), pa.array(places, mask=~occupied)


def parse(text: str, *, qualifiers: tuple[str, ...] = ()) -> Expression:
    """Parse SQL such as `price * qty > 0`, or raise ConfigError.

    With `qualifiers`, each column is written, and named, with one of them: `this.price`.
    """
    from dataspot.sql.parser import parse_tree

    root, terms, _ = parse_tree(text, qualifiers, aggregates=False)
    expression = Expression(text, root, terms)
    _rehearse(expression.columns, lambda table: expression.evaluate(table, timezone="UTC"))
    return expression


def parse_aggregate(text: str) -> Aggregate:
    """Parse SQL such as `round(sum(price * qty), 2)`, or raise ConfigError."""
    from dataspot.sql.parser import parse_tree

    root, _, calls = parse_tree(text, (), aggregates=True)
    aggregate = Aggregate(text, root, calls)
    groups = np.empty(0, np.int64)
    _rehearse(aggregate.columns, lambda table: aggregate.evaluate(table, groups, 0, timezone="UTC"))
    return aggregate


def _rehearse(columns: tuple[str, ...], evaluate: Callable[[pa.Table], object]) -> None:
    """Find what is wrong whatever the data, such as a bad date: the null type fits anywhere."""
    try:
        evaluate(pa.table({name: pa.nulls(0) for name in columns}))
    except DataError as error:
        # In coalesce(x, '0'), the real type of x decides whether '0' is text.
        cause = error.__context__
        if isinstance(cause, Unfit) and cause.about_text and cause.columns:
            return
        raise ConfigError(error.cause, hint=error.hint) from None
