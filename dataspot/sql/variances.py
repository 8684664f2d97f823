"""Variance and standard deviation, as states that can be merged.

A state has each group's `count`, its `mean`, and `squares`: the sum of squared distances from it.
"""

from __future__ import annotations

import numpy as np
import pyarrow as pa

VARIANCES = ("variance", "var_samp", "var_pop", "stddev", "stddev_samp", "stddev_pop")


def pooled(
    means: np.ndarray, sizes: np.ndarray | None, groups: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each group's mean and squares, if it had `sizes[i]` terms equal to `means[i]`, or one.

    Distances are taken from one member of the group, so that a large offset costs no precision
    and equal terms give exactly 0.
    """
    member, weights = np.zeros(len(counts)), 1 if sizes is None else sizes
    member[groups] = means
    with np.errstate(invalid="ignore", over="ignore"):
        distances = means - member[groups]
        shift = np.bincount(groups, distances * weights, len(counts)) / np.maximum(counts, 1)
        squares = np.bincount(groups, (distances - shift[groups]) ** 2 * weights, len(counts))
        return member + shift, squares.astype(float)


def result(function: str, counts: np.ndarray, squares: np.ndarray) -> pa.Array:
    divisors = counts if function.endswith("_pop") else counts - 1
    variances = squares / np.maximum(divisors, 1)
    values = np.sqrt(variances) if function.startswith("stddev") else variances
    return pa.array(values, pa.float64(), mask=divisors < 1)
