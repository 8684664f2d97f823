"""Clopper-Pearson bounds by bisection on the binomial tail, sharing no code with dataspot."""

import pytest
from scipy.special import bdtr, bdtrc


def upper(failures, trials, risk):
    return _rate_where(lambda rate: bdtr(failures, trials, rate) < risk)


def lower(failures, trials, risk):
    return _rate_where(lambda rate: not failures or bdtrc(failures - 1, trials, rate) > risk)


def close_to(bound):
    return pytest.approx(bound, rel=1e-6, abs=1e-12)


def _rate_where(is_past):
    low, high = 0.0, 1.0
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (low, middle) if is_past(middle) else (middle, high)
    return high
