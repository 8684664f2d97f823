"""Intervals for a quantile and for a mean. Each end is wrong with probability at most alpha / 2."""

from __future__ import annotations

import math

import numpy as np

_ROUNDING = 1e-12


def quantile_ranks(draws: int, low: float, high: float, alpha: float) -> tuple[int, int] | None:
    """The ranks, from 0, of two sorted draws that enclose the quantiles from `low` to `high`.

    None if the draws are too few to give both.

    >>> quantile_ranks(100, 0.5, 0.5, 0.05)
    (39, 60)
    """
    if low <= 0 or high >= 1:
        return None
    first = _lowest_likely(draws, low, alpha / 2) - 1
    last = draws - _lowest_likely(draws, 1 - high, alpha / 2)
    return (first, last) if first >= 0 and last < draws else None


def _lowest_likely(trials: int, p: float, risk: float) -> int:
    """The greatest count that a binomial falls short of with probability at most `risk`.

    Without SciPy, whose import would take longer than a sampled median does.
    """
    successes = np.arange(1, int(trials * p) + 2).clip(max=trials)
    ratios = np.log((trials - successes + 1) / successes * p / (1 - p))
    logs = trials * math.log1p(-p) + np.append(0, np.cumsum(ratios))
    return int(np.searchsorted(np.cumsum(np.exp(logs)), risk, "right"))


def mean_interval(
    values: np.ndarray, low: float, high: float, alpha: float
) -> tuple[float, float] | None:
    """For independent draws from `low` to `high`: the empirical Bernstein bound.

    It is Theorem 4 of Maurer and Pontil (2009). None if it gives no finite ends.
    """
    draws, log = len(values), math.log(4 / alpha)
    if draws < 2:
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        mean, variance = float(values.mean()), float(values.var(ddof=1))
    margin = math.sqrt(2 * variance * log / draws) + 7 * (high - low) * log / (3 * (draws - 1))
    if not math.isfinite(mean + margin):
        return None
    slack = _ROUNDING * max(-low, high)
    return max(low, mean - margin) - slack, min(high, mean + margin) + slack
