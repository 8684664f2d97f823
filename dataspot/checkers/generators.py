"""Light's test: on a Latin square, a law holds for every b if it holds for a few generators.

The b for which a law holds with all a and c are closed under the operation, so about log n of
them settle in n² log n steps what would otherwise take n³.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dataspot.checkers.algebra import Group
from dataspot.checkers.laws import Law, Operation, Violation


def generators(op: Operation, domain: np.ndarray) -> np.ndarray:
    """Elements that generate a Latin square, or of which one is not associative in the middle.

    Those that are associative there form a group, so each new one doubles what they reach.
    """
    reached, chosen = np.zeros(domain.max() + 1, bool), np.empty(0, np.int64)
    for _ in range(len(domain).bit_length()):
        if not len(unreached := domain[~reached[domain]]):
            break
        chosen = np.append(chosen, unreached[-1])
        reached[chosen] = True
        frontier = np.flatnonzero(reached)
        while len(frontier):
            products = np.unique(op(frontier[:, None], chosen[None, :]))
            frontier = products[~reached[products]]
            reached[frontier] = True
    return chosen


def broken_law(laws: Sequence[Law], groups: Sequence[Group]) -> Violation | None:
    """None is proof that the laws hold, if the groups' tables are Latin squares."""
    # The domain of b says which group's generators to use.
    middles = {len(domain): generators(op, domain) for op, domain, _ in groups}
    for law in laws:
        if law.swept == len(law.domains) - 1:  # A law's other tests state the same thing.
            a, b, *c = law.domains
            narrowed = replace(law, domains=(a, middles[len(b)], *c)) if c else law
            if witness := narrowed.exhaust().witness:
                return witness
    return None
