"""The sampler of `drift`, against the rows that the fake engine saw it draw."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import chisquare, ks_2samp

from dataspot.methods.check import Stop
from dataspot.methods.planner import decide
from dataspot.requests import Scan
from tests.methods.fake_engine import Data, FakeEngine

LAYOUT = [[[10, 50], [140]], [[300, 100]]]
ROWS = np.arange(600)
RULE = {"drift": "k", "to": "other", "tolerance": 0.2}
FIRST_LOOK = 360


def engine_of(ours, theirs, **more):
    return FakeEngine(own=Data({"k": ours, **more}, LAYOUT), other=Data({"k": theirs}, LAYOUT))


def hoeffding(n, m, risk):
    return math.sqrt(math.log(1 / risk) * (n + m) / (2 * n * m))


def share_up_to(values, thresholds):
    return np.searchsorted(np.sort(values), thresholds, "right") / len(values)


def test_the_upper_end_adds_hoeffdings_margin_to_the_distance_of_the_draws():
    engine = engine_of(ROWS, ROWS)
    found = engine.sample(RULE, "rows")
    ours, theirs = np.reshape(engine.drawn, (2, FIRST_LOOK))
    assert (found.trials, found.alpha, found.lower) == (FIRST_LOOK, 0.025, 0)
    expected = ks_2samp(ours, theirs).statistic + hoeffding(FIRST_LOOK, FIRST_LOOK, 0.0125)
    assert found.upper == pytest.approx(expected)


@pytest.mark.parametrize("shift", [-300, 300])
def test_the_lower_end_measures_on_fresh_draws_a_threshold_that_earlier_ones_chose(shift):
    engine = engine_of(ROWS + shift, ROWS)
    found = engine.sample(RULE, "rows")
    (early, late), (their_early, their_late) = np.reshape(engine.drawn, (2, 2, -1))
    thresholds = np.union1d(early + shift, their_early)
    gaps = (share_up_to(early + shift, thresholds) - share_up_to(their_early, thresholds)).round(9)
    chosen = thresholds[np.abs(gaps).argmax()]
    gap = abs(share_up_to(late + shift, chosen) - share_up_to(their_late, chosen))
    assert found.lower == pytest.approx(gap - hoeffding(len(late), len(late), 0.0125))


def test_the_lower_end_measures_on_fresh_draws_the_categories_that_earlier_ones_chose():
    engine = engine_of(ROWS % 30, ROWS % 10)
    found = engine.sample(RULE | {"distance": "tv"}, "rows")
    (early, late), (their_early, their_late) = np.reshape(engine.drawn, (2, 2, -1))
    chosen = [k for k in range(30) if sum(early % 30 == k) > sum(their_early % 10 == k)]
    gap = np.isin(late % 30, chosen).mean() - np.isin(their_late % 10, chosen).mean()
    assert found.lower == pytest.approx(gap - hoeffding(len(late), len(late), 0.0125))


def test_many_categories_raise_only_the_upper_end():
    rule = RULE | {"distance": "tv", "max_draws": FIRST_LOOK}
    found = engine_of(ROWS, ROWS).sample(rule, "rows")
    assert (found.lower, found.stopped) == (0, Stop.MAX_DRAWS)
    assert found.upper > 0.5
    assert "distinct values" in found.remark


def test_each_look_doubles_the_draws_and_halves_alpha_until_max_draws():
    for max_draws, alpha in [(360, 0.025), (720, 0.0125), (1000, 0.00625), (2880, 0.003125)]:
        engine = engine_of(ROWS + 120, ROWS)
        found = engine.sample(RULE | {"max_draws": max_draws}, "rows")
        assert (found.trials, found.alpha, found.stopped) == (max_draws, alpha, Stop.MAX_DRAWS)
        assert len(engine.drawn) == 2 * max_draws


def test_the_sides_of_one_dataset_draw_uniformly_and_independently():
    engine = engine_of(ROWS, ROWS)
    found = engine.sample(RULE | {"to": "own", "tolerance": 0.05}, "rows")
    ours, theirs = np.reshape(engine.drawn, (2, found.trials))
    assert chisquare(np.bincount(ours // 100 * 6 + theirs // 100, minlength=36)).pvalue > 0.001


@pytest.mark.parametrize("scope", ["where", "nulls"])
def test_trials_are_the_first_draws_in_scope(scope):
    """In file order, the first of the surplus draws would all be low values."""
    kept = ROWS % 3 == 0
    ours = np.ma.array(ROWS, mask=~kept if scope == "nulls" else False)
    engine = engine_of(ours, ROWS, kept=kept.astype(int))
    found = engine.sample(RULE | ({"where": "kept = 1"} if scope == "where" else {}), "rows")
    drawn, theirs = np.split(np.array(engine.drawn), [-FIRST_LOOK])
    assert found.trials == FIRST_LOOK < kept[drawn].sum()
    distance = ks_2samp(drawn[kept[drawn]][:FIRST_LOOK], theirs).statistic
    assert found.upper == pytest.approx(distance + hoeffding(FIRST_LOOK, FIRST_LOOK, 0.0125))


def test_the_sides_may_end_with_different_numbers_of_trials():
    engine = engine_of(np.ma.array(ROWS, mask=ROWS % 2), ROWS)
    found = engine.sample(RULE | {"max_draws": 100}, "rows")
    drawn, theirs = np.reshape(engine.drawn, (2, 100))
    ours = drawn[drawn % 2 == 0]
    distance = ks_2samp(ours, theirs).statistic
    assert found.upper == pytest.approx(distance + hoeffding(len(ours), 100, 0.0125))


def test_a_sample_gives_up_where_a_scan_is_cheaper():
    engine = engine_of(ROWS + 120, ROWS)
    found = engine.run(engine.sampler(RULE, "rows").run(ceiling=1))
    assert (found.trials, found.stopped) == (FIRST_LOOK, Stop.SCAN_IS_CHEAPER)


def test_few_values_take_one_pass_over_each_side():
    engine = engine_of(ROWS + 120, ROWS)
    ((check, goal),) = engine.checks(RULE)
    found = engine.run(decide(check, replace(goal, mode="exact")))
    assert (found.lower, found.upper, goal.verdict(found)) == (0.2, 0.2, "pass")
    assert sum(isinstance(request, Scan) for request in engine.requests) == 2
    assert not engine.drawn
    assert not engine.shuffled_rows
