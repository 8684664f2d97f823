"""How trials become an interval, on a sampler whose outcomes the test dictates."""

from itertools import islice

import numpy as np
import pytest

from dataspot.errors import OverBudget
from dataspot.methods.check import Goal, Stop
from dataspot.methods.costs import Estimate
from dataspot.methods.looks import CLEAN, OUT, PROVEN, SUSPECT, TrialSampler, looks
from dataspot.methods.tally import ViolationCount
from dataspot.requests import ready
from tests.methods.bounds import close_to, lower, upper
from tests.methods.fake_engine import Data, FakeEngine

ROWS = 10_000
HUNTED = -1


class Scripted(TrialSampler):
    """Draw number n has the outcome `script[n]`, and the script repeats."""

    method = "scripted"

    def __init__(self, script, hunted=CLEAN, settled=SUSPECT, witnesses=0, budget=np.inf, **goal):
        self.engine = FakeEngine(own=Data({"x": range(ROWS)}, [[[ROWS]]]))
        ((check, _),) = self.engine.checks({"not_null": "x"})
        super().__init__(Goal(**goal), check.side)
        self.script, self.hunted, self.settled = np.array(script, np.int8), hunted, settled
        self.budget, self.draws, self.random = budget, 0, []
        self.seen.add("blocks", [ViolationCount(count=witnesses)])

    def measure(self, ceiling=np.inf):
        return self.engine.run(self.run(ceiling))

    def draw(self, count, rng):
        self.random += rng.random(count).tolist()
        self.draws += count
        return np.arange(self.draws - count, self.draws)

    def hunt(self, draws, budget):
        return ready(np.full(50, HUNTED))

    def judge(self, draws):
        if self.draws > self.budget:
            raise OverBudget
        return ready(np.where(draws == HUNTED, self.hunted, self.script[draws % len(self.script)]))

    def settle(self, suspects):
        return ready(np.where(suspects == HUNTED, PROVEN, self.settled))

    def cost_of(self, draws):
        return Estimate(work=draws)


def one_in(count, outcome):
    return [outcome] + [CLEAN] * (count - 1)


@pytest.mark.parametrize(
    ("detect", "alpha", "trials"), [(0.01, 0.05, 368), (0.001, 0.05, 3688), (0.01, 0.01, 528)]
)
def test_a_spot_check_takes_one_look_at_the_full_alpha(detect, alpha, trials):
    sampler = Scripted([CLEAN], detect=detect, alpha=alpha)
    assert list(looks(sampler.goal)) == [(trials, alpha)]
    found = sampler.measure()
    assert (sampler.draws, found.trials, found.alpha) == (trials, trials, alpha)
    assert found.upper == close_to(upper(0, trials, alpha / 2))
    assert sampler.goal.verdict(found) == "pass"


def test_each_look_doubles_the_trials_and_halves_the_alpha():
    schedule = list(islice(looks(Goal(tolerance=0.01)), 40))
    assert schedule[:3] == [(437, 0.025), (874, 0.0125), (1748, 0.00625)]
    assert sum(look.alpha for look in schedule) < 0.05


@pytest.mark.parametrize("rates", [1, 3])
def test_each_end_gets_half_the_looks_alpha_and_rates_share_the_lower_half(rates):
    found = Scripted(one_in(100, PROVEN), tolerance=0.01, max_draws=1748, rates=rates).measure()
    assert (found.trials, found.failures, found.alpha) == (1748, 18, 0.00625)
    assert found.upper == close_to(upper(18, 1748, 0.00625 / 2))
    assert found.lower == close_to(lower(18, 1748, 0.00625 / 2 / rates))


def test_a_last_look_cut_short_by_max_draws_still_spends_its_own_alpha():
    sampler = Scripted(one_in(100, PROVEN), tolerance=0.01, max_draws=1000)
    found = sampler.measure()
    assert (sampler.draws, found.trials, found.alpha) == (1000, 1000, 0.00625)
    assert found.stopped is Stop.MAX_DRAWS


def test_a_look_ignores_trials_that_were_judged_ahead_of_it():
    sampler = Scripted([PROVEN] * 20 + [CLEAN] * 5000, tolerance=0.01)
    sampler.lookahead = 8
    found = sampler.measure()
    assert sampler.draws > 437
    assert (found.trials, found.failures, found.alpha) == (437, 20, 0.025)


def test_later_looks_draw_new_random_numbers():
    sampler = Scripted(one_in(100, PROVEN), tolerance=0.01, max_draws=1748)
    sampler.measure()
    assert len(set(sampler.random)) == 1748


def test_draws_out_of_scope_are_replaced_and_never_counted():
    sampler = Scripted([OUT, OUT, CLEAN])
    found = sampler.measure()
    assert (found.trials, found.failures) == (368, 0)
    assert sampler.draws >= 3 * 368


def test_an_empty_scope_bounds_nothing():
    found = Scripted([OUT], max_draws=1000).measure()
    assert (found.trials, found.lower, found.upper, found.stopped) == (0, 0, 1, Stop.MAX_DRAWS)


@pytest.mark.parametrize("hunted", [CLEAN, SUSPECT, PROVEN])
def test_hunted_rows_are_never_trials(hunted):
    found = Scripted([CLEAN, OUT], hunted=hunted, max_draws=400).measure()
    assert (found.trials, found.failures) == (200, 0)


def test_suspects_raise_the_upper_end_only():
    found = Scripted(one_in(4, SUSPECT)).measure()
    assert (found.failures, found.lower, found.stopped) == (92, 0, Stop.UNCONFIRMED_SUSPECTS)
    assert found.upper == close_to(upper(92, 368, 0.025))


@pytest.mark.parametrize(("settled", "failures"), [(CLEAN, 0), (PROVEN, 92)])
def test_a_settled_suspect_counts_as_what_it_turned_out_to_be(settled, failures):
    found = Scripted(one_in(4, SUSPECT), hunted=SUSPECT, settled=settled).measure()
    assert (found.trials, found.failures) == (368, failures)
    assert found.lower == close_to(lower(failures, 368, 0.025))


@pytest.mark.parametrize("witnesses", [20, 5000])
def test_witnesses_give_a_lower_end_over_all_rows_and_never_narrow_the_upper(witnesses):
    found = Scripted([CLEAN], witnesses=witnesses).measure()
    assert (found.trials, found.failures, found.lower) == (368, 0, witnesses / ROWS)
    assert found.upper == close_to(max(upper(0, 368, 0.025), witnesses / ROWS))


@pytest.mark.parametrize(
    ("budget", "ceiling", "stopped"),
    [(500, np.inf, Stop.MAX_BYTES), (np.inf, 1000, Stop.SCAN_IS_CHEAPER)],
)
def test_stopping_between_looks_reports_the_last_finished_one(budget, ceiling, stopped):
    found = Scripted(one_in(100, PROVEN), tolerance=0.01, budget=budget).measure(ceiling)
    assert (found.trials, found.alpha, found.stopped) == (437, 0.025, stopped)


def test_stopping_before_the_first_look_bounds_nothing():
    found = Scripted([CLEAN], budget=0).measure()
    assert (found.lower, found.upper, found.stopped) == (0, 1, Stop.MAX_BYTES)


def test_a_method_that_cannot_settle_suspects_neither_clears_nor_proves_them():
    sampler = Scripted([SUSPECT])
    assert set(sampler.engine.run(TrialSampler.settle(sampler, np.arange(5)))) == {SUSPECT}


@pytest.mark.parametrize(("settled", "judged"), [(SUSPECT, False), (CLEAN, True)])
def test_earlier_witnesses_are_not_judged_while_they_stay_suspect(settled, judged):
    sampler = Scripted([SUSPECT], settled=settled)
    assert sampler.engine.run(sampler.look_at(np.arange(5))) is judged
