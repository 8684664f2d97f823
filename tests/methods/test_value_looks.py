"""The looks of a sampled `measure`: each spends its own alpha, on every draw and its repeats."""

import numpy as np
import pytest

from dataspot.stats.values import mean_interval, quantile_ranks
from tests.methods.fake_engine import Data, FakeEngine

VALUES = 1000 + np.arange(400)
LAYOUT = [[[50, 50]], [[100], [100, 100]]]


def sampled(rule, method):
    """The bound on `min` lies at the true value, so that no look decides."""
    engine = FakeEngine(own=Data({"k": VALUES}, LAYOUT))
    found = engine.sample(rule, method)
    return VALUES[engine.drawn], found


def test_the_third_look_at_a_mean_spends_an_eighth_of_alpha():
    rule = {"measure": "avg(k)", "min": VALUES.mean().item(), "max_draws": 2048}
    drawn, found = sampled(rule, "empirical Bernstein")
    assert (len(drawn), found.trials, found.alpha) == (2048, 2048, 0.05 / 8)
    ends = mean_interval(drawn, 1000, 1399, 0.05 / 8)
    assert (found.value.lower, found.value.upper) == pytest.approx(ends)


def test_a_draw_out_of_scope_adds_zero_to_a_sum_and_to_its_range():
    total = VALUES[VALUES < 1200].sum().item()
    rule = {"measure": "sum(k)", "where": "k < 1200", "min": total, "max_draws": 512}
    drawn, found = sampled(rule, "empirical Bernstein")
    ends = mean_interval(np.where(drawn < 1200, drawn, 0), 0, 1399, 0.05 / 2)
    assert (found.value.lower, found.value.upper) == pytest.approx(400 * np.array(ends))


@pytest.mark.parametrize(
    ("aggregate", "interpolates"), [("median(k)", True), ("quantile_disc(k, 0.5)", False)]
)
def test_a_quantile_that_interpolates_allows_for_one_more_rank(aggregate, interpolates):
    rule = {"measure": aggregate, "min": 1199, "max": 1200, "max_draws": 4096}
    drawn, found = sampled(rule, "order statistics")
    slack = 1 / len(set(drawn)) if interpolates else 0
    ranks = quantile_ranks(4096, 0.5 - slack, 0.5 + slack, found.alpha)
    assert found.alpha == 0.05 / 2**7
    assert [found.value.lower, found.value.upper] == np.sort(drawn)[list(ranks)].tolist()
