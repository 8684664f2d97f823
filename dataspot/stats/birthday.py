"""How much of a list to keep so that a repeat shows, if many rows are surplus.

If each block of at most b rows is kept independently with probability p, then s surplus rows are
all missed with probability at most (1 − p²)^(s / b). docs/methods.md has the proof.
"""

from __future__ import annotations

import math


def keep_probability(surplus: float, block_rows: int, risk: float) -> float:
    """The smallest p that misses `surplus` surplus rows with probability at most `risk`.

    >>> round(keep_probability(1e7, 20_000, 0.025), 3)
    0.086
    """
    _check(block_rows, risk)
    if not surplus >= 0:
        raise ValueError(f"the surplus must not be negative, but is {surplus}")
    if surplus == 0:
        return 1.0
    p = math.sqrt(-math.expm1(block_rows * math.log(risk) / surplus))
    # Rounding must not leave the bound a hair above the surplus that was asked for.
    while 0 < p < 1 and surplus_ruled_out(p, block_rows, risk) > surplus:
        p = math.nextafter(p, 1)
    return p


def surplus_ruled_out(p: float, block_rows: int, risk: float) -> float:
    """The surplus that a sample with no repeat rules out, if blocks were kept with chance `p`."""
    _check(block_rows, risk)
    if not 0 <= p <= 1:
        raise ValueError(f"a probability lies between 0 and 1, unlike {p}")
    if p == 1:
        return 0.0
    if p * p == 0:
        return math.inf
    return block_rows * math.log(risk) / math.log1p(-p * p)


def _check(block_rows: int, risk: float) -> None:
    if not (block_rows >= 1 and 0 < risk < 1):
        raise ValueError(f"need block_rows >= 1 and 0 < risk < 1, not {block_rows} and {risk}")
