"""The self-corrector: right answers from an operation that is only close to a group."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dataspot.checkers.laws import OUTSIDE
from dataspot.checkers.operations import CountedOperation, domain_of
from dataspot.checkers.result import CheckerRun
from dataspot.errors import ConfigError, DataError

MAX_DISTANCE = 0.15


class SelfCorrector:
    """A function that gives the group's a ∘ b, as the majority of (a ∘ β) ∘ γ with β ∘ γ = b.

    The operation's wrong cells must lie within a share `distance` of its rows and of its columns.
    A pass from `check_group` establishes the default. Each answer is then wrong or refused with
    probability at most (1 − confidence) / 2. Setting up reads one row per vote, and each call
    makes two queries per vote.
    """

    def __init__(
        self,
        operation: Any,
        elements: Any = None,
        *,
        vectorized: bool = False,
        distance: float = 0.075,
        confidence: float = 0.95,
        seed: int | str | None = None,
    ) -> None:
        check = CheckerRun(distance, confidence, seed)
        if check.distance > MAX_DISTANCE:
            raise ConfigError(f"a majority needs a distance of at most {MAX_DISTANCE}")
        self.seed = check.seed
        self._domain = domain = domain_of(elements, vectorized, operation)
        self._op = CountedOperation(operation, domain, strict=False)
        wrong = 3 * check.distance  # A vote rests on two rows and a column.
        # Chernoff: half of the votes are wrong with probability at most this to their number.
        votes = math.ceil(math.log(check.risk) / math.log(2 * math.sqrt(wrong * (1 - wrong))))
        self._betas = check.rng.integers(domain.size, size=votes)
        # The last column takes the results that are no element.
        self._gammas = np.full((votes, domain.size + 1), OUTSIDE, np.int32)
        for gammas, beta in zip(self._gammas, self._betas, strict=True):
            gammas[self._op(beta[None], domain.every)] = domain.every

    @property
    def queries(self) -> int:
        """Results asked of the operation so far."""
        return self._op.queries

    def __call__(self, a: Any, b: Any) -> Any:
        left, right = self._domain.numbers_of([a, b])
        if OUTSIDE in (left, right):
            raise ConfigError(f"{a if left == OUTSIDE else b!r} is not an element")
        votes = self._op(self._op(left[None], self._betas), self._gammas[:, right])
        answers, counts = np.unique(votes, return_counts=True)
        winner = int(answers[counts.argmax()])
        if winner == OUTSIDE or 2 * counts.max() <= len(votes):
            hint = "The operation may be far from a group: try check_group."
            raise DataError(f"no result for {a!r} ∘ {b!r} has a majority", hint=hint)
        return self._domain.value(winner)
