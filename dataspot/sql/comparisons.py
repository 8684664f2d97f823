"""Takes a join's condition apart into terms about one side, and comparisons between the two."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from dataspot.records import record
from dataspot.sql import numbers, operators, times
from dataspot.sql.evaluation import explained
from dataspot.sql.expression import Expression
from dataspot.sql.tree import Node, columns_of
from dataspot.sql.values import kind
from dataspot.values.arrays import as_mask

OWN, OTHER = "this.", "other."
MIRRORED = {"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}


@record
class Comparison:
    """The term `other op own`, or `other op own OR alternative`."""

    other: Expression
    op: str
    own: Expression
    alternative: Expression | None = None
    """About the other side alone, as is `other.until IS NULL`."""

    @property
    def prefers_large(self) -> bool:
        """Whether a larger value of `other` satisfies it for more rows."""
        return self.op.startswith(">")


@record
class Terms:
    """A condition holds only if all these do."""

    own: tuple[Expression, ...]
    other: tuple[Expression, ...]
    comparisons: tuple[Comparison, ...]
    complete: bool
    """Whether the condition has no further terms."""


def terms_of(condition: Expression, empty: pa.Table, zone: str | None) -> Terms:
    """`empty` has the condition's columns, whose types decide which comparisons follow an order."""
    own, other, comparisons, complete = [], [], [], True
    for node in _conjuncts(condition._root):
        if _sides(node) <= {OTHER}:
            other.append(Expression(condition.text, node))
        elif _sides(node) == {OWN}:
            own.append(Expression(condition.text, node))
        elif (found := _comparison(condition.text, node)) and _follows_order(found, empty, zone):
            comparisons.append(found)
        else:
            complete = False
    return Terms(tuple(own), tuple(other), tuple(comparisons), complete)


def compared(
    term: Comparison, op: str, other: pa.Array, own: pa.Array, zone: str | None
) -> np.ndarray:
    """A mask of where `other op own` is true, for values of the term's two sides."""
    with explained(term.own.text, pa.schema([])):
        return as_mask(operators.compare(op, other, own, zone))


def _conjuncts(node: Node) -> Iterator[Node]:
    if node.op == "AND":
        for term in node.args:
            yield from _conjuncts(term)
    elif node.op == "BETWEEN" and all(columns_of([arg]) for arg in node.args):
        value, low, high = node.args
        yield Node("compare", (value, low), ">=")
        yield Node("compare", (value, high), "<=")
    else:
        yield node


def _sides(node: Node) -> set[str]:
    return {OWN if name.startswith(OWN) else OTHER for name in columns_of([node])}


def _comparison(text: str, node: Node) -> Comparison | None:
    alternative = None
    if node.op == "OR":
        rest = tuple(term for term in node.args if OWN not in _sides(term))
        if len(rest) != len(node.args) - 1:
            return None
        alternative = Expression(text, Node("OR", rest))
        node = next(term for term in node.args if OWN in _sides(term))
    op = str(node.value)
    if node.op != "compare" or op not in MIRRORED or (alternative and op == "="):
        return None
    other, own = node.args
    if _sides(other) == {OWN}:
        other, own, op = own, other, MIRRORED[op]
    if (_sides(other), _sides(own)) != ({OTHER}, {OWN}):
        return None
    return Comparison(Expression(text, other), op, Expression(text, own), alternative)


def _follows_order(term: Comparison, empty: pa.Table, zone: str | None) -> bool:
    """Whether sorting the other side's values puts those that satisfy the term in one run.

    That run must hold a single value if the term is an equality.
    """
    # Metadata can give a column another order or equality, as for ordered categories.
    if any(empty.schema.field(name).metadata for name in term.other.columns + term.own.columns):
        return False
    other, own = (side.evaluate(empty, timezone=zone) for side in (term.other, term.own))
    kinds = kind(other), kind(own)
    if kinds == ("number", "number"):  # Several decimals can equal one float.
        return term.op != "=" or numbers.is_float(other) or not numbers.is_float(own)
    if kinds == ("timestamp", "timestamp"):  # Local times change order where clocks skip an hour.
        return bool(times.zone_of(other)) or not times.zone_of(own)
    if set(kinds) == {"date", "timestamp"}:
        return term.op != "=" and (kinds[0] == "date" or not times.zone_of(own))
    return kinds[0] == kinds[1] and kinds[0] in ("text", "binary", "date", "time", "bool")
