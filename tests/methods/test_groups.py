"""`per` on partitions, and two tolerances. The fake engine's files are the groups."""

from collections import Counter
from unittest import mock

import numpy as np
import pytest
from scipy.stats import chisquare

from dataspot.datasets.rows import file_and_row, position_of
from dataspot.errors import ConfigError
from dataspot.methods import planner
from dataspot.methods.check import Stop
from dataspot.methods.joins import JoinCheck
from dataspot.methods.looks import CLEAN, PROVEN
from dataspot.methods.lookup import Finder
from dataspot.methods.row_check import RowSampler
from dataspot.requests import Scan, Visit
from dataspot.stats.intervals import clean_trials_needed
from tests.methods import bounds
from tests.methods.fake_engine import Data, FakeEngine, every_position

LAYOUT = [[[500, 500], [1000]], [[3], [5, 2]], [[990]]]
FILE = np.repeat([0, 1, 2], [2000, 10, 990])
RULE = {"expression": "k = 0", "per": "_file"}


def engine_with(bad_rows):
    return FakeEngine(own=Data({"k": np.isin(np.arange(3000), bad_rows).astype(int)}, LAYOUT))


@pytest.fixture
def judged():
    """The row numbers that were judged, without any hunt."""
    rows, judge = [], RowSampler.judge

    def recording(sampler, draws):
        rows.extend(np.searchsorted(every_position(sampler.side.dataset), draws).tolist())
        return judge(sampler, draws)

    def no_hunt(sampler, draws, budget):
        yield from ()
        return draws[:0]

    with mock.patch.multiple(RowSampler, judge=recording, hunt=no_hunt):
        yield rows


def test_each_group_gets_a_whole_look_of_uniform_draws_in_one_round(judged):
    engine = engine_with([])
    sampler = engine.sampler(RULE | {"detect": 0.001}, "rows per group")
    engine.requests.clear()
    found = engine.run(sampler.run(np.inf))
    trials = clean_trials_needed(0.001, 0.05)
    assert Counter(FILE[judged].tolist()) == dict.fromkeys(range(3), trials)
    assert [type(request) for request in engine.requests] == [Visit]
    assert found.upper == bounds.close_to(bounds.upper(0, trials, 0.025))
    counts = np.bincount(judged, minlength=3000)
    for group in (counts[:2000].reshape(20, -1).sum(1), counts[2000:2010]):
        assert chisquare(group).pvalue > 0.001


def test_lower_ends_share_the_risk_and_upper_ends_do_not(judged):
    found = engine_with(range(1000)).sample(RULE | {"tolerance": 0.3}, "rows per group")
    rates, failures = found.groups, sum(row < 1000 for row in judged)
    trials = int((FILE[judged] == 0).sum())
    assert rates.upper[0] == bounds.close_to(bounds.upper(failures, trials, found.alpha / 2))
    with mock.patch("dataspot.methods.looks.lower_bound", return_value=0.0) as lower_bound:
        engine_with([]).sample(RULE | {"tolerance": 0.3}, "rows per group")
    risks = {call.args[2] for call in lower_bound.call_args_list if call.args[1]}
    assert risks == {0.025 / 2 / 3}


def test_a_witness_counts_against_its_own_groups_rows():
    found = engine_with([5, 2001, 2002]).sample(RULE | {"tolerance": 0.1}, "rows per group")
    assert found.groups.lower[1] >= 0.2 > 0.001 > found.groups.lower[0]
    assert [example.values for example in found.seen.examples] == [{"_file": "1", "k": 1}]


def test_a_group_without_trials_never_passes():
    engine = engine_with([])
    rule = RULE | {"where": "k = 1 OR _file <> '1'", "max_draws": 3000}
    found = engine.sample(rule, "rows per group")
    assert (found.upper, found.stopped) == (1, Stop.MAX_DRAWS)


@pytest.mark.parametrize(("bad", "verdict"), [(99, "pass"), (100, "fail")])
def test_only_an_undecided_group_is_scanned(bad, verdict):
    engine = engine_with(range(2010, 2010 + bad))
    rule = RULE | {"tolerance": 0.1, "max_draws": 150, "where": "k >= 0"}
    sampler = engine.sampler(rule, "rows per group")
    with mock.patch("dataspot.methods.group_sampling._Group._ask", autospec=True) as ask:
        # Only drawn rows are looked at, so that no witness settles it first.
        ask.side_effect = lambda group, rows, settles: _drawn_only(rows, bad)
        found = engine.run(sampler.run(1e18))
    (scan,) = [request for request in engine.requests if isinstance(request, Scan)]
    assert [part.number for part in scan.dataset.parts] == [2]
    assert (found.groups.upper[2], found.seen.count) == (bad / 990, bad)
    assert sampler.goal.verdict(found) == verdict


def _drawn_only(rows, bad):
    yield from ()
    files, offsets = file_and_row(rows)
    return np.where((files == 2) & (offsets < bad), PROVEN, CLEAN).astype(np.int8)


def test_a_missed_lookup_fails_a_group_only_once_confirmed():
    keys = np.arange(3000)
    other = Data({"k": keys}, [[[1500]], [[1500]]], claimed={"k": keys + 5000 * (keys >= 1500)})
    engine = FakeEngine(own=Data({"k": keys}, LAYOUT), other=other)
    with (
        mock.patch.object(Finder, "streams", return_value=False),
        mock.patch.object(JoinCheck, "_holding_pays", return_value=False),
    ):
        sampler = engine.sampler(
            {"references": "k", "to": "other", "per": "_file"}, "lookup per group"
        )
    with mock.patch.object(Finder, "stream", autospec=True, side_effect=Finder.stream) as stream:
        found = engine.run(sampler.run(np.inf))
    assert (sampler.goal.verdict(found), stream.call_count) == ("pass", 1)


def test_other_groups_and_too_many_are_never_sampled(monkeypatch):
    with pytest.raises(ConfigError, match="could miss a group"):
        engine_with([]).sampler(RULE | {"per": ["_file", "k"]}, "any")
    monkeypatch.setattr(planner, "MAX_SAMPLED_GROUPS", 2)
    with pytest.raises(ConfigError, match="more groups than the 2"):
        engine_with([]).sampler(RULE, "any")


@pytest.mark.parametrize(
    ("bad", "warns", "fails"), [(0, False, False), (600, True, False), (1800, True, True)]
)
def test_two_tolerances_read_one_sequence_of_looks(bad, warns, fails):
    engine = engine_with(np.random.default_rng(0).permutation(3000)[:bad])
    rule = {"expression": "k = 0", "warn_tolerance": 0.05, "tolerance": 0.4}
    sampler = engine.sampler(rule, "rows")
    found = engine.run(sampler.run(np.inf))
    assert (found.lower > 0.05, found.lower > 0.4) == (warns, fails)
    assert (found.upper <= 0.05, found.upper <= 0.4) == (not warns, not fails)
    looks = int(np.log2(found.trials / clean_trials_needed(0.05, 0.025))) + 1
    assert (len(engine.drawn), found.alpha) == (found.trials, 0.05 / 2**looks)


def test_an_earlier_witness_fails_its_group_even_without_draws():
    engine = engine_with([2001])
    sampler = engine.sampler(RULE | {"max_draws": 2}, "rows per group")
    engine.run(sampler.look_at(np.array([position_of(1, 1)])))
    found = engine.run(sampler.run(np.inf))
    assert sampler.goal.failing_groups(found.groups).tolist() == [1]
