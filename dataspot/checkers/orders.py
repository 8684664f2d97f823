"""Whether a comparator is a total order."""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import permutations
from typing import Any

import numpy as np

from dataspot.checkers.result import CheckerRun, CheckResult
from dataspot.checkers.sequences import Reader, plain
from dataspot.checkers.triples import draw_triples, signs_disorder
from dataspot.errors import ConfigError

UNORDERED = 2  # NaN's sign: no answer for the reversed pair is its negative.
_REASONS = {
    "both ways": "compare(a, b) and compare(b, a) disagree",
    "cycle": "each item precedes or ties with the next, in a circle",
}


def check_total_order(
    items: Any,
    compare: Callable[[Any, Any], Any],
    *,
    distance: float = 0.01,
    confidence: float = 0.95,
    seed: int | str | None = None,
) -> CheckResult:
    """Bound the share of triples of items that `compare` does not order consistently.

    `compare(a, b)` is negative, zero or positive; ties are allowed if they are transitive. The
    number of calls does not depend on the number of items.
    """
    check, reader = CheckerRun(distance, confidence, seed), Reader(items, "items")
    trials = check.trials()
    # Comparing all pairs of a few items costs as much as the trials, and covers far more triples.
    few = math.isqrt(6 * trials) + 1
    if reader.length <= few:
        groups, bound = [list(range(reader.length))], 0.0
    else:
        groups = draw_triples(check.rng, reader.length, trials).tolist()
        groups.append(check.rng.choice(reader.length, few, replace=False).tolist())
        bound = check.ruled_out(trials)
    queries = 0
    for group in groups:
        signs = np.zeros((len(group), len(group)), np.int8)
        for a, b in permutations(range(len(group)), 2):
            signs[a, b] = sign_of(compare(reader[group[a]], reader[group[b]]))
            queries += 1
        if disorder := signs_disorder(signs):
            positions = (group[item] for item in disorder.items)
            return check.result(reader.witness(_REASONS[disorder.reason], *positions), queries)
    return check.result(bound, queries)


def sign_of(answer: Any) -> int:
    """Of what a comparator returned. An error names only the type, since a value may be private."""
    if type(answer) is int:
        return (answer > 0) - (answer < 0)
    answer = plain(answer)
    if isinstance(answer, bool | complex) or not hasattr(answer, "__float__"):
        cause = f"compare returned {type(answer).__name__}, not a negative, zero or positive number"
        raise ConfigError(cause, hint="For an order by <, return (a > b) - (a < b).")
    return UNORDERED if answer != answer else int(answer > 0) - int(answer < 0)
