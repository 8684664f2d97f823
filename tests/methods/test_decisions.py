"""From a rule to its goals, and from a measurement to a verdict."""

import numpy as np
import pytest

from dataspot.engine.outcomes import result_of
from dataspot.engine.rounds import Runner
from dataspot.engine.suite import Entry
from dataspot.errors import OverBudget
from dataspot.formats.frames import FrameFormat
from dataspot.methods.check import Goal, Measurement, Stop
from dataspot.methods.planner import decide, plan
from dataspot.methods.tally import Seen, ViolationCount
from dataspot.requests import ready
from dataspot.rules import SetEqual
from tests.methods.fake_engine import Data, FakeEngine


@pytest.fixture
def engine():
    data = Data({"k": range(5000)}, [[[100] * 50]])
    return FakeEngine(own=data, other=data)


@pytest.mark.parametrize(
    ("tolerance", "lower", "upper", "seen", "verdict"),
    [
        (None, 0, 0.01, 0, "pass"),
        (None, 0, 0.0101, 0, "inconclusive"),
        (None, 0, 0.001, 1, "fail"),
        (None, 0.5, 1, 0, "inconclusive"),
        (0.1, 0.05, 0.1, 9, "pass"),
        (0.1, 0.05, 0.101, 9, "inconclusive"),
        (0.1, 0.1, 0.2, 9, "inconclusive"),
        (0.1, 0.101, 0.2, 9, "fail"),
        (0.001, 0, 0.005, 0, "inconclusive"),
    ],
)
def test_a_verdict_needs_the_whole_interval_on_one_side(tolerance, lower, upper, seen, verdict):
    found = Measurement(
        basis="sampled", method="rows", lower=lower, upper=upper, seen=ViolationCount(count=seen)
    )
    assert Goal(tolerance=tolerance).verdict(found) == verdict


def test_a_rules_rates_share_its_confidence_and_draw_apart(engine):
    checks = engine.checks({"set_equal": "k", "to": "other", "confidence": 0.99})
    assert [(goal.alpha, goal.rates) for _, goal in checks] == [(0.01, 2)] * 2
    assert len({goal.seed for _, goal in checks}) == 2


def test_each_seed_and_purpose_has_its_own_random_numbers():
    streams = [("a", "draws"), ("a", "hunt"), ("b", "draws"), ("a", "draws")]
    first, *others, again = (Goal(seed=seed).rng(purpose).random() for seed, purpose in streams)
    assert first == again
    assert first not in others


def test_a_violation_found_in_two_ways_counts_once():
    seen = Seen()
    seen.add("blocks", [ViolationCount(count=3), ViolationCount(count=2)])
    seen.add("rows", [ViolationCount(count=4)])
    assert seen.tally.count == 5


def test_a_tolerance_of_zero_is_never_sampled(engine):
    ((check, _),) = engine.checks({"not_null": "k"})
    assert engine.run(plan(check, Goal(tolerance=0, max_bytes=1))).sampler is None


def test_files_without_row_access_are_never_sampled(engine, monkeypatch):
    monkeypatch.setattr(FrameFormat, "seekable", False)
    ((check, _),) = engine.checks({"not_null": "k"})
    assert engine.run(plan(check, Goal(max_bytes=1))).sampler is None


def test_a_sample_cannot_clear_an_earlier_failure_whose_rows_are_unknown(engine):
    ((check, goal),) = engine.checks({"not_null": "k"})
    assert goal.verdict(engine.run(decide(check, goal))) == "pass"
    found = engine.run(decide(check, goal, earlier=ready(np.empty(0, np.int64))))
    assert (found.upper, found.stopped) == (1, Stop.EARLIER_FAILURE)


def test_a_refused_read_bounds_nothing(engine):
    steps = decide(*engine.checks({"not_null": "k", "mode": "exact"})[0])
    next(steps)
    with pytest.raises(StopIteration) as end:
        steps.throw(OverBudget())
    found = end.value.value
    assert (found.lower, found.upper, found.stopped) == (0, 1, Stop.MAX_BYTES)


def test_a_broken_fact_fails_whatever_the_interval():
    found = Measurement(basis="exact", method="scan", lower=0, upper=0, broken=True)
    assert Goal(tolerance=0.5).verdict(found) == "fail"


def test_a_sample_cannot_clear_an_earlier_failure_whose_witness_still_violates():
    engine = FakeEngine(own=Data({"k": [-1, *range(4999)]}, [[[100] * 50]]))
    ((check, goal),) = engine.checks({"range": "k", "min": 0, "tolerance": 0.05})
    for row, verdict in ((4000, "pass"), (0, "inconclusive")):
        assert goal.verdict(engine.run(decide(check, goal, ready(np.array([row]))))) == verdict


def test_a_rule_has_the_largest_ends_of_its_rates_and_passes_only_if_all_do(engine):
    rule = {"set_equal": "k", "to": "other", "tolerance": 0.1}
    found = [
        Measurement(basis="sampled", method="rows", lower=lower, upper=upper)
        for lower, upper in ((0.04, 0.08), (0.02, 0.3))
    ]
    measured = [(*pair, one) for pair, one in zip(engine.checks(rule), found, strict=True)]
    entry = Entry("id", "own", SetEqual("k", to="other", tolerance=0.1), "")
    result = result_of(entry, Runner(ready(None), result=measured), np.empty(0))
    assert (result.verdict, result.lower, result.upper) == ("inconclusive", 0.04, 0.3)
