"""Sampled quantiles, means and sums."""

import math

import numpy as np
import pyarrow as pa
import pytest
from scipy.stats import binom

from dataspot.methods import planner
from dataspot.methods.costs import Estimate
from dataspot.methods.measures import sampling
from dataspot.stats.values import mean_interval, quantile_ranks
from tests.calibration.files import write_dataset

SHUFFLED = np.random.default_rng(0).permutation(10_000)


def sampled(lake, rule, values=SHUFFLED, **options):
    return lake.parts("a", values).check(f"measure: {rule}", **{"mode": "sample"} | options)


@pytest.mark.parametrize("draws", [1, 6, 64, 1000, 100_000])
@pytest.mark.parametrize("share", [0.01, 0.5, 0.9])
def test_the_ranks_are_those_of_the_binomial_distribution(draws, share):
    first, last = binom.ppf([0.025, 0.975], draws, share) - [1, 0]
    expected = (first, last) if first >= 0 and last < draws else None
    assert quantile_ranks(draws, share, share, 0.05) == expected


def test_the_interval_of_a_mean():
    margin = math.sqrt(2 * 250 / 999 * math.log(80) / 1000) + 7 * math.log(80) / 2997
    ends = mean_interval(np.tile([0.0, 1.0], 500), 0, 1, 0.05)
    assert ends == pytest.approx((0.5 - margin, 0.5 + margin))


@pytest.mark.parametrize(
    ("rule", "truth", "verdict"),
    [
        ("median(k), min: 3000, max: 7000", 4999.5, "pass"),
        ("median(k), max: 3000", 4999.5, "fail"),
        ("median(k), min: 8000, where: k >= 8000", 8999.5, "pass"),
        ("median(k), min: 5000, max_draws: 1000", 4999.5, "inconclusive"),
        ("'quantile_disc(k, 0.99)', min: 9500", 9899, "pass"),
        ("avg(k), min: 4000, max: 6000", 4999.5, "pass"),
        ("sum(k), max: 2e7, where: k < 5000", 12_497_500, "pass"),
    ],
)
def test_the_interval_holds_the_truth(lake, rule, truth, verdict):
    result = sampled(lake, rule)
    assert (result.verdict, result.basis, result.value) == (verdict, "sampled", None)
    assert result.value_lower <= truth <= result.value_upper
    assert result.assumes_statistics == rule.startswith(("avg", "sum"))


def test_ties_give_no_exact_value(lake):
    result = sampled(lake, "median(k), min: 7, max: 7", [7] * 999 + [8])
    assert (result.verdict, result.value, result.value_upper) == ("pass", None, 7)


@pytest.mark.parametrize("rule", ["median(k)", "avg(k)", "sum(k)"])
def test_no_draw_in_scope_is_no_pass(lake, rule):
    result = sampled(lake, f"{rule}, min: 0, where: k < 0, max_draws: 2000")
    assert (result.verdict, result.value_lower) == ("inconclusive", None)


def test_a_median_that_is_nan_fails(lake):
    assert sampled(lake, "median(k), min: 0", [1.0] * 10 + [math.nan] * 90).verdict == "fail"


def test_a_scan_confirms_that_a_mean_fails(lake):
    result = sampled(lake, "avg(k), max: 1000")
    assert (result.verdict, result.basis, result.value) == ("fail", "exact", 4999.5)


@pytest.mark.parametrize("stray", [1e12, math.nan])
def test_a_decoded_value_outside_the_claimed_range_starts_a_scan(lake, stray):
    claimed = SHUFFLED.astype(float)
    real = np.append(claimed[1:], stray)
    write_dataset(
        lake.root / "a", pa.table({"k": real}), [[[10_000]]], claimed=pa.table({"k": claimed})
    )
    result = lake.check("measure: avg(k), max: 9000", mode="sample")
    assert (result.verdict, result.basis) == ("fail", "exact")


@pytest.mark.parametrize(
    ("rule", "values", "basis"),
    [
        ("avg(k), min: 1", SHUFFLED, "sampled"),
        ("avg(k), min: 1", SHUFFLED / 2, "exact"),
        ("avg(k + 1), min: 1", SHUFFLED, "exact"),
        ("median(k), min: 1", SHUFFLED / 2, "sampled"),
        ("median(k), min: 4999.5, max_draws: 500", SHUFFLED, "exact"),
    ],
)
def test_what_auto_samples_where_draws_are_cheap(lake, monkeypatch, rule, values, basis):
    monkeypatch.setattr(planner, "SMALL_WORK", 0)
    monkeypatch.setattr(sampling, "blocks_estimate", lambda *_: Estimate())
    result = sampled(lake, rule, values, mode="auto")
    assert (result.verdict, result.basis) == ("pass", basis)


def test_a_sampled_mean_of_floats_says_what_it_assumes(lake):
    assert "no value is NaN" in sampled(lake, "avg(k), min: 1", SHUFFLED / 2).message


def test_a_sample_does_not_clear_an_earlier_failure(lake):
    rule = "measure: median(k), min: 1"
    failed = lake.parts("a", [0]).run(rule)
    assert (
        lake.parts("a", SHUFFLED).check(rule, mode="sample", recheck=failed).verdict
        == "inconclusive"
    )
    assert lake.check(rule, recheck=failed).verdict == "pass"
