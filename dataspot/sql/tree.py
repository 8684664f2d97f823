"""The parsed form of an expression: plain immutable values that need no parser to unpickle."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Iterator
from fractions import Fraction

from dataspot.records import record


@record(slots=True)
class Node:
    """One operation. `value` is what is not an operand: a name, a literal or a type."""

    op: str
    args: tuple[Node, ...] = ()
    value: Hashable = None


@record(slots=True)
class AggregateCall:
    """One call of an aggregate function, on the rows where `where` is true."""

    function: str
    argument: Node
    distinct: bool = False
    where: Node | None = None
    share: Fraction = Fraction(1, 2)
    """For a quantile: the share of the terms that lie below it."""

    @property
    def column(self) -> str | None:
        """The column that is its whole argument, if one is."""
        return str(self.argument.value) if self.argument.op == "column" else None

    @property
    def inputs(self) -> tuple[Node, ...]:
        return (self.argument, self.where) if self.where else (self.argument,)


def literal(value: Hashable) -> Node:
    return Node("literal", value=value)


def columns_of(nodes: Iterable[Node]) -> tuple[str, ...]:
    """The columns that the nodes read, in order of first appearance."""
    return tuple(dict.fromkeys(str(node.value) for node in _walk(nodes) if node.op == "column"))


def operands_of(names: Collection[str], nodes: Iterable[Node]) -> tuple[str, ...]:
    """The columns that are given, as they stand, to any of these operators and functions."""
    calls = (node for node in _walk(nodes) if node.op in names or node.value in names)
    return columns_of(arg for call in calls for arg in call.args if arg.op == "column")


def _walk(nodes: Iterable[Node]) -> Iterator[Node]:
    stack = list(nodes)[::-1]
    while stack:
        yield (node := stack.pop())
        stack.extend(reversed(node.args))


def quote(text: str, limit: int = 120) -> str:
    """SQL as messages show it: on one line, and cut short."""
    line = " ".join(text.split())
    return f"`{line if len(line) <= limit else line[: limit - 3] + '...'}`"
