from collections import Counter
from functools import cache
from math import exp, log

import pytest

from dataspot.stats.binomial import fixed_sample_size
from dataspot.stats.wald import Wald

WALD = Wald(tolerance=0.1, margin=0.05, risk=0.025)


@cache
def stopping_points():
    """Every (failures, trials) at which the test stops, with the number of paths that reach it."""
    stops, running, trials = [], {0: 1}, 0
    while trials < 4500:
        trials, reached = trials + 1, Counter()
        for failures, paths in running.items():
            reached[failures] += paths
            reached[failures + 1] += paths
        verdicts = {failures: WALD.decide(failures, trials) for failures in reached}
        running = {failures: reached[failures] for failures in reached if not verdicts[failures]}
        stops += [
            (verdict, failures, trials, reached[failures], WALD.interval(failures, trials))
            for failures, verdict in verdicts.items()
            if verdict
        ]
    return stops


@pytest.mark.parametrize("rate", [0.01, 0.05, 0.075, 0.1, 0.1001, 0.125, 0.15, 0.4])
def test_exact_error_rates_coverage_and_mean_sample(rate):
    chance, mean = Counter(), 0
    for verdict, failures, trials, paths, (lower, upper) in stopping_points():
        weight = exp(log(paths) + failures * log(rate) + (trials - failures) * log(1 - rate))
        chance[verdict] += weight
        chance["too high"] += weight * (lower > rate)
        chance["too low"] += weight * (upper < rate)
        mean += weight * trials
    assert chance["pass"] + chance["fail"] + chance["inconclusive"] > 0.999
    assert chance["pass" if rate > 0.1 else "fail"] <= 0.025
    assert max(chance["too high"], chance["too low"]) <= 0.025
    if not 0.05 < rate < 0.15:
        assert chance["fail" if rate > 0.1 else "pass"] >= 0.975
    assert mean < fixed_sample_size(0.1, 0.05, 0.025)


def test_the_interval_agrees_with_the_verdict():
    for verdict, _, _, _, (lower, upper) in stopping_points():
        assert verdict == ("pass" if upper <= 0.1 else "fail" if lower > 0.1 else "inconclusive")


def test_each_end_is_where_its_rival_is_likelier_by_one_over_the_risk():
    def log_likelihood(rate):
        return 30 * log(rate) + 270 * log(1 - rate)

    lower, upper = WALD.interval(30, 300)
    for end, rival in ((lower, 0.15), (upper, 0.05)):
        assert log_likelihood(rival) - log_likelihood(end) == pytest.approx(-log(0.025))
