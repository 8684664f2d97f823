"""The tests for groups, abelian groups and fields, and what passing them proves.

The tests are those of Spot-Checkers, section 4. The proofs are in docs/checkers.md. Elements are
numbered from 0, and `domain` lists those that the operation is meant to be a group on.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from dataspot.checkers.laws import (
    BATCH_CELLS,
    OUTSIDE,
    Law,
    Operation,
    Violation,
    in_each_position,
    same,
)

Structure = Literal["group", "abelian group", "field"]
Group = tuple[Operation, np.ndarray, str]
"""An operation, its domain and its sign."""

# The largest share of failing trials for which the quadratic bound is proved.
PROVED_SHARE: dict[Structure, float] = {"group": 1 / 40, "abelian group": 1 / 80, "field": 1 / 80}
# The bound is this times the square of that share.
SQUARE_FACTOR: dict[Structure, int] = {"group": 9, "abelian group": 36, "field": 36}


def distance_bound(structure: Structure, share: float) -> float | None:
    """The share of cells that may differ from a true structure's, or None if nothing follows.

    `share` bounds the failing trials of every test. The table must be a Latin square with an
    identity; for a field both must, the product's without zero, and `zero_violation` must be None.
    """
    if share <= PROVED_SHARE[structure]:
        return SQUARE_FACTOR[structure] * share**2
    if structure == "group" and share < 1 / 15:  # The paper's Theorem 27.
        return 4 * share
    if structure == "abelian group" and share < 1 / 21:  # The paper's Theorem 35.
        return 5 * share
    return None


def group_laws(
    op: Operation,
    domain: np.ndarray,
    sign: str = "∘",
    equal: Callable[[np.ndarray, np.ndarray], np.ndarray] = same,
) -> list[Law]:
    """Associativity, with each operand sweeping in turn."""
    return in_each_position(
        f"associativity of {sign}",
        f"(a {sign} b) {sign} c = a {sign} (b {sign} c)",
        lambda a, b, c: equal(op(op(a, b), c), op(a, op(b, c))),
        (domain, domain, domain),
    )


def abelian_laws(op: Operation, domain: np.ndarray, sign: str = "∘") -> list[Law]:
    """Commutativity, and the law that joins it with associativity."""
    commutativity = Law(
        f"commutativity of {sign}",
        f"a {sign} b = b {sign} a",
        lambda a, b: same(op(a, b), op(b, a)),
        (domain, domain),
        swept=1,
    )
    return [
        commutativity,
        *in_each_position(
            f"associativity and commutativity of {sign}",
            f"(a {sign} b) {sign} c = a {sign} (c {sign} b)",
            lambda a, b, c: same(op(op(a, b), c), op(a, op(c, b))),
            (domain, domain, domain),
        ),
    ]


def without_zero(multiply: Operation, size: int, zero: int) -> tuple[Operation, np.ndarray]:
    """The product as an operation on the other elements, and those elements."""

    def restricted(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        product = multiply(left, right)
        return np.where(product == zero, OUTSIDE, product)

    return restricted, np.delete(np.arange(size), zero)


def field_laws(add: Operation, multiply: Operation, size: int, zero: int) -> list[Law]:
    """Two abelian groups, the second without `zero`, and distributivity. Needs size >= 2."""
    everything = np.arange(size)
    restricted, nonzero = without_zero(multiply, size, zero)
    return [
        *abelian_laws(add, everything, "+"),
        *abelian_laws(restricted, nonzero, "×"),
        *in_each_position(
            "distributivity",
            "a × (b + c) = a × b + a × c",
            lambda a, b, c: same(multiply(a, add(b, c)), add(multiply(a, b), multiply(a, c))),
            (nonzero, everything, everything),
        ),
    ]


def cancellation_laws(op: Operation, domain: np.ndarray, sign: str = "∘") -> list[Law]:
    """That a random row, and a random column, holds each element once."""

    def law(name: str, line: Operation, statement: str) -> Law:
        def holds(a: np.ndarray, b: np.ndarray) -> np.ndarray:
            return ~_repeats(line(a, b))

        return _Cancellation(f"{name} of {sign}", statement, holds, (domain, domain), 1, line, sign)

    return [
        law("rows", op, f"a {sign} b ≠ a {sign} c"),
        law("columns", lambda a, b: op(b, a), f"b {sign} a ≠ c {sign} a"),
    ]


def latin_violation(op: Operation, domain: np.ndarray, sign: str = "∘") -> Violation | None:
    """A repeat in a row or column, or a result outside the domain. Reads the whole table."""
    outcomes = (law.exhaust() for law in cancellation_laws(op, domain, sign))
    return next((outcome.witness for outcome in outcomes if outcome.witness), None)


def row_repeat(
    op: Operation, domain: np.ndarray, columns: np.ndarray, sign: str = "∘"
) -> Violation | None:
    """A row that has a repeat, or a result outside the domain, within these distinct columns."""
    step = max(1, BATCH_CELLS // max(1, len(columns)))
    for start in range(0, len(domain), step):
        rows = domain[start : start + step]
        values = np.sort(op(rows[:, None], columns[None, :]), axis=1)
        if (values == OUTSIDE).any() or (values[:, 1:] == values[:, :-1]).any():
            row, column = np.argwhere(_repeats(op(rows[:, None], columns[None, :])))[0]
            by_rows = cancellation_laws(op, domain, sign)[0]
            return by_rows.violation((int(rows[row]), int(columns[column])))
    return None


def find_identity(op: Operation, domain: np.ndarray, sign: str = "∘") -> int | Violation:
    """The identity, found and verified in three sweeps, or proof that this is no group."""
    first = domain[:1]
    candidates = domain[op(first, domain) == first]
    if not len(candidates):
        return Violation(f"some x has a {sign} x = a", (int(first[0]),))
    for candidate in candidates[:2]:
        unit = candidate[None]
        neutral = (op(domain, unit) == domain) & (op(unit, domain) == domain)
        if neutral.all():
            return int(candidate)
    if len(candidates) > 1:
        return Violation(f"a {sign} b ≠ a {sign} c", (int(first[0]), *candidates[:2].tolist()))
    return Violation(
        f"if a {sign} b = a, then b {sign} c = c = c {sign} b",
        (int(first[0]), int(candidate), int(domain[neutral.argmin()])),
    )


def zero_violation(multiply: Operation, size: int, zero: int) -> Violation | None:
    """An element whose product with zero is not zero, or that zero is the only element."""
    if size < 2:
        return Violation("some element differs from the zero a", (zero,))
    everything, zeros = np.arange(size), np.array([zero])
    absorbed = (multiply(zeros, everything) == zero) & (multiply(everything, zeros) == zero)
    if absorbed.all():
        return None
    return Violation("a × b = a = b × a for the zero a", (zero, int(absorbed.argmin())))


@dataclass(frozen=True, eq=False)
class _Cancellation(Law):
    line: Operation
    sign: str

    def violation(self, operands: tuple[int, ...]) -> Violation:
        fixed, repeated = operands
        domain = self.domains[1]
        values = self.line(np.array([fixed]), domain)
        value = values[domain == repeated][0]
        if value == OUTSIDE:
            cell = self.statement.partition(" ≠")[0]
            return Violation(f"{cell} is in the {self.sign} group", operands)
        twins = domain[(values == value) & (domain != repeated)]
        return Violation(self.statement, (fixed, int(twins[0]), repeated))


def _repeats(lines: np.ndarray) -> np.ndarray:
    """Which entries are OUTSIDE, or equal to another in their row that is not marked."""
    rows, order = np.arange(len(lines))[:, None], np.argsort(lines, axis=1)
    ordered = lines[rows, order]
    marked = lines == OUTSIDE
    marked[rows, order[:, 1:]] |= ordered[:, 1:] == ordered[:, :-1]
    return marked
