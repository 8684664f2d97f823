"""Whether an operation is a group or a field."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from dataspot.checkers import algebra
from dataspot.checkers.generators import broken_law
from dataspot.checkers.laws import Law, Operation, Violation, first_violation, table_operation
from dataspot.checkers.operations import CountedOperation, Elements, NotClosed, domain_of
from dataspot.checkers.result import CheckerRun, CheckResult, Counterexample
from dataspot.checkers.sets import keep
from dataspot.errors import ConfigError
from dataspot.stats.birthday import keep_probability

_ROW_SURPLUS = 1 / 20  # What the proof allows in each row.
_MAX_TABULATED = 2048


def check_group(
    operation: Any,
    elements: Any = None,
    *,
    abelian: bool = False,
    cancellative: bool = False,
    generators: Mapping[Any, Any] | None = None,
    vectorized: bool = False,
    distance: float = 0.01,
    confidence: float = 0.95,
    seed: int | str | None = None,
) -> CheckResult:
    """Bound the share of cells in which an operation differs from a group on the same elements.

    `operation` is a function or a square table. `cancellative=True` promises that no row or column
    repeats an element, which spares the n^1.5 queries that test it. `generators` maps each
    generator g of one particular group to its row, [g ∘ x for x in elements]; the bound is then
    on the distance from that group.
    """
    check, domain = (
        CheckerRun(distance, confidence, seed),
        domain_of(elements, vectorized, operation),
    )
    counted = CountedOperation(operation, domain)
    rows = _generator_rows(generators, domain) if generators is not None else {}
    tests = _Tests(check, "abelian group" if abelian else "group", domain, cancellative)

    def violation() -> Violation | None:
        op = tests.cheapest(counted)
        if isinstance(identity := algebra.find_identity(op, domain.every), Violation):
            return identity
        laws = (algebra.abelian_laws if abelian else algebra.group_laws)(op, domain.every)
        found = tests.violation(laws, [(op, domain.every, "∘")])
        return found or _disagreement(op, rows, domain, check)

    return check.result(tests.finding(violation), counted.queries)


def check_field(
    add: Any,
    multiply: Any,
    elements: Any = None,
    *,
    cancellative: bool = False,
    vectorized: bool = False,
    distance: float = 0.01,
    confidence: float = 0.95,
    seed: int | str | None = None,
) -> CheckResult:
    """Bound the share of cells, in either table, that differ from a field on the same elements.

    `cancellative=True` promises that of the sum, and of the product without zero.
    """
    check = CheckerRun(distance, confidence, seed)
    domain = domain_of(elements, vectorized, add, multiply)
    counted = CountedOperation(add, domain, "+"), CountedOperation(multiply, domain, "×")
    tests = _Tests(check, "field", domain, cancellative)

    def violation() -> Violation | None:
        plus, times = map(tests.cheapest, counted)
        if isinstance(zero := algebra.find_identity(plus, domain.every, "+"), Violation):
            return zero
        if found := algebra.zero_violation(times, domain.size, zero):
            return found
        restricted, nonzero = algebra.without_zero(times, domain.size, zero)
        if isinstance(one := algebra.find_identity(restricted, nonzero, "×"), Violation):
            return one
        laws = algebra.field_laws(plus, times, domain.size, zero)
        return tests.violation(laws, [(plus, domain.every, "+"), (restricted, nonzero, "×")])

    return check.result(tests.finding(violation), sum(each.queries for each in counted))


class _Tests:
    """The number of trials for a structure, and the steps that groups and fields share."""

    def __init__(
        self, check: CheckerRun, structure: algebra.Structure, domain: Elements, cancellative: bool
    ) -> None:
        factor = algebra.SQUARE_FACTOR[structure]
        share = min(algebra.PROVED_SHARE[structure], math.sqrt(check.distance / factor))
        self._trials = check.trials(share)
        # The laws alone ask for about nine rows per trial.
        self._tabulated = domain.size <= min(9 * self._trials, _MAX_TABULATED)
        bound = min(check.distance, factor * check.ruled_out(self._trials) ** 2)
        self._bound = 0.0 if self._tabulated else bound
        self._check, self._domain, self._cancellative = check, domain, cancellative

    def cheapest(self, op: Operation) -> Operation:
        every = self._domain.every
        return table_operation(op(every[:, None], every[None, :])) if self._tabulated else op

    def violation(self, laws: list[Law], groups: list[algebra.Group]) -> Violation | None:
        """Zero divisors break the laws too, but a row gives the plainer witness: it goes first."""
        for group in groups:
            if found := self._cancellation(*group):
                return found
        if self._tabulated:
            return broken_law(laws, groups)
        return first_violation(laws, self._trials, self._check.rng)

    def _cancellation(self, op: Operation, members: np.ndarray, sign: str) -> Violation | None:
        if self._tabulated:
            return algebra.latin_violation(op, members, sign)
        if self._cancellative:
            return None
        laws = algebra.cancellation_laws(op, members, sign)
        # The bound is for each bad row alone, so all rows can share one sample of columns.
        p = keep_probability(_ROW_SURPLUS * len(members), 1, self._check.risk)
        columns = members[keep(self._check.rng, len(members), p)]
        return first_violation(laws, self._trials, self._check.rng) or algebra.row_repeat(
            op, members, columns, sign
        )

    def finding(self, violation: Callable[[], Violation | None]) -> float | Counterexample:
        try:
            found = violation()
        except NotClosed as stray:
            return stray.args[0]
        return self._domain.witness(found) if found else self._bound


def _generator_rows(generators: Mapping[Any, Any], domain: Elements) -> dict[int, np.ndarray]:
    from scipy.sparse import csr_matrix
    from scipy.sparse.csgraph import connected_components

    rows = {}
    for generator, values in generators.items():
        number, row = int(domain.numbers_of([generator])[0]), domain.numbers_of(values)
        if number < 0 or not np.array_equal(np.sort(row), domain.every):
            cause = "a generator must be an element, and its row must hold each element once"
            raise ConfigError(cause, f"generators[{generator!r}]")
        rows[number] = row
    targets = np.concatenate([domain.every, *rows.values()])
    steps = (np.ones(len(targets), bool), (np.tile(domain.every, len(rows) + 1), targets))
    if connected_components(csr_matrix(steps))[0] > 1:
        raise ConfigError("the generators do not reach every element", "generators")
    return rows


def _disagreement(
    op: Operation, rows: dict[int, np.ndarray], domain: Elements, check: CheckerRun
) -> Violation | None:
    """Compare each given row with the self-corrector's votes, b ∘ c covering all elements."""

    def law(generator: int, row: np.ndarray) -> Law:
        return Law(
            "agreement with a generator",
            "(a ∘ b) ∘ c is the entry for b ∘ c in the given row of a",
            lambda a, b, c: op(op(a, b), c) == row[op(b, c)],
            (np.array([generator]), domain.every, domain.every),
            swept=2,
        )

    # Once the other tests hold, most choices of b expose a row that differs anywhere.
    return first_violation((law(*given) for given in rows.items()), check.trials(0.5), check.rng)
