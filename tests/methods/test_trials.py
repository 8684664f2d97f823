"""What every method that draws rows must do, on data whose violations are known."""

import numpy as np
import pytest
from scipy.special import chdtrc

from dataspot.methods.looks import CLEAN, OUT, PROVEN, SUSPECT
from tests.methods.bounds import close_to, lower, upper
from tests.methods.fake_engine import Data, FakeEngine

LAYOUT = [[[20, 20]], [[100, 60], [40] * 5], [[200] * 3, [500, 500]]]
ROW = np.arange(2000)
BAD = (ROW >= 400) & (ROW < 1000) & (ROW % 3 == 1) & (abs(ROW % 200 - 100) < 70)
"""All in one unit, and far enough from its blocks' ends to leave the fences of `sorted` true."""
KEPT = ROW % 4 != 1

# By name: the rule, its method, its column `k`, and that of `other`.
METHODS = {
    "range": ({"range": "k", "min": 0}, "rows", np.where(BAD, -1, ROW), ROW),
    "sorted": ({"sorted": "k"}, "fences", np.where(BAD, -ROW, ROW), ROW),
}
for method in ("lookup", "streaming lookup"):
    METHODS |= {
        f"unique, {method}": ({"unique": "k"}, method, np.where(BAD, 0, ROW), ROW),
        f"disjoint, {method}": (
            {"disjoint": "k", "to": "other"},
            method,
            2 * ROW - BAD,
            2 * ROW - 1,
        ),
    }
for method in ("rows", "lookup", "streaming lookup"):
    METHODS[f"references, {method}"] = (
        {"references": "k", "to": "other"},
        method,
        2 * ROW + BAD,
        2 * ROW,
    )

pytestmark = pytest.mark.parametrize("name", METHODS)


def prepared(name, null=False, **options):
    rule, method, own, other = METHODS[name]
    columns = {"k": np.ma.array(own, mask=null), "kept": KEPT.astype(int)}
    engine = FakeEngine(own=Data(columns, LAYOUT), other=Data({"k": other}, LAYOUT))
    return engine, engine.sampler(rule | options, method)


def confirmed(engine, sampler, rows):
    """Outcomes, with suspects counted as the violations that they are in this data."""
    outcomes = engine.judge(sampler, rows)
    return np.where(outcomes == SUSPECT, PROVEN, outcomes).tolist()


def test_the_interval_is_that_of_the_drawn_rows_alone(name):
    engine, sampler = prepared(name)
    found = engine.run(sampler.run(np.inf))
    failures = BAD[engine.drawn].sum()
    assert (len(engine.drawn), found.trials, found.failures) == (368, 368, failures)
    assert found.alpha == 0.05
    assert found.upper == close_to(upper(failures, 368, 0.025))
    assert failures / 2 < found.seen.count <= BAD.sum()
    assert found.lower == close_to(max(lower(failures, 368, 0.025), found.seen.count / len(ROW)))


def test_draws_are_uniform_over_rows_and_with_replacement(name):
    engine, sampler = prepared(name)
    sampler.draw(40_000, np.random.default_rng(0))
    counts = np.bincount(engine.drawn, minlength=len(ROW))
    # Counts that are too even would mean that the draws are not independent.
    assert 0.001 < chdtrc(len(ROW) - 1, ((counts - 20) ** 2 / 20).sum()) < 0.999
    assert counts.min() > 0
    # A look reads a prefix of the draws, so their order must be random too.
    assert np.mean(engine.drawn[:1000]) == pytest.approx(ROW.mean(), rel=0.1)


def test_outcomes_keep_the_order_and_the_repeats_of_the_draws(name):
    engine, sampler = prepared(name)
    for rows in np.random.default_rng(0).integers(len(ROW), size=(2, 1500)):
        assert confirmed(engine, sampler, rows) == np.where(BAD, PROVEN, CLEAN)[rows].tolist()


def test_a_violation_that_is_met_again_is_one_witness(name):
    engine, sampler = prepared(name)
    for _ in range(3):
        engine.run(sampler.look_at(sampler.draw(20_000, np.random.default_rng(0))))
    assert sampler.seen.tally.count == BAD.sum()


@pytest.mark.parametrize(
    ("options", "null", "outcome"),
    [
        pytest.param({"where": "kept = 1"}, False, OUT, id="filtered"),
        pytest.param({"where": "k IS NOT NULL AND kept = 1"}, False, OUT, id="two filters"),
        pytest.param({}, ~KEPT, OUT, id="nulls skipped"),
        pytest.param({"where": "kept = 1"}, ROW == 1, OUT, id="filtered beside a null"),
        pytest.param({"nulls": "fail"}, ~KEPT, PROVEN, id="nulls failed"),
        pytest.param({"where": "kept = 1", "nulls": "fail"}, ~KEPT, OUT, id="nulls filtered"),
    ],
)
def test_the_scope_decides_which_draws_are_trials(name, options, null, outcome):
    engine, sampler = prepared(name, null, **options)
    expected = np.where(KEPT, np.where(BAD, PROVEN, CLEAN), outcome)
    assert confirmed(engine, sampler, ROW) == expected.tolist()
    assert sampler.seen.tally.count <= (expected == PROVEN).sum()
