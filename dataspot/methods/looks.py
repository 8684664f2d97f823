"""Sampling by uniform, independent trials.

A *look* computes the interval from the trials so far. Each look uses up part of alpha, so that the
chance of a wrong bound stays within the goal's alpha wherever sampling stops.
"""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np

from dataspot.errors import OverBudget
from dataspot.methods.check import Goal, Measurement, Sampler, Stop
from dataspot.methods.costs import Estimate
from dataspot.methods.scope import Side
from dataspot.requests import Steps, ready
from dataspot.stats.intervals import clean_trials_needed, lower_bound, upper_bound

OUT, CLEAN, SUSPECT, PROVEN = range(4)
"""A draw's outcome. OUT is out of scope, and no trial. PROVEN is a violation in decoded rows.

SUSPECT is a violation if the files' statistics are true. It raises `upper`, but never `lower`.
"""

_FIRST_LOOK_SHARE, _LATER_LOOKS_SHARE = 0.7, 0.25
"""The share of a scan's work beyond which sampling gives up, and the scan is run instead."""
_PILOT_DRAWS = 24


class Look(NamedTuple):
    trials: int
    alpha: float


def looks(goal: Goal) -> Iterator[Look]:
    """Fixed before any draw. The alphas add up to at most the goal's."""
    if goal.tolerance is None:
        yield Look(clean_trials_needed(goal.detect, goal.alpha), goal.alpha)
        return
    first = clean_trials_needed(goal.tolerance, goal.alpha / 2)
    for k in count(1):
        yield Look(first << (k - 1), goal.alpha / 2**k)


def first_look(goal: Goal) -> Look:
    return next(looks(goal))


def work_allowed(ceiling: float, look_number: int) -> float:
    """What a sample may cost up to this look, counted from 0, if a scan's work is `ceiling`."""
    return ceiling * (_LATER_LOOKS_SHARE if look_number else _FIRST_LOOK_SHARE)


class TrialSampler(Sampler):
    """Draws one stream of independent trials; each look reads a longer prefix of it."""

    lookahead = 1
    """Trials to judge at once, as a multiple of those needed, where each round costs a pass."""
    assumes_statistics = False

    def __init__(self, goal: Goal, side: Side) -> None:
        super().__init__(goal)
        self.side = side
        self._rng = goal.rng("draws")
        self._draws = np.empty(0, np.int64)
        self._outcomes = np.empty(0, np.int8)
        self._hunted = self._draws
        """Hunted rows that are still suspect."""
        self._has_hunted = False

    @property
    def population(self) -> int:
        """At least the rate's denominator, so that violations seen give a certain bound."""
        return self.side.dataset.most_rows

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """One entry (or one row of entries) for each draw: by default a row's position."""
        return self.side.dataset.draw(count, rng)

    @abstractmethod
    def judge(self, draws: np.ndarray) -> Steps[np.ndarray]:
        """The outcome of each draw. Every proven violation also goes to `seen`."""

    @abstractmethod
    def cost_of(self, draws: float) -> Estimate: ...

    def hunt(self, draws: np.ndarray, budget: int) -> Steps[np.ndarray]:
        """Extra rows to judge, in the form of draws. They can be witnesses, but never trials."""
        return ready(draws[:0])

    def settle(self, suspects: np.ndarray) -> Steps[np.ndarray]:
        """Judge suspects again without trusting statistics. By default they stay suspect."""
        return ready(np.full(len(suspects), SUSPECT, np.int8))

    def estimate(self) -> Estimate:
        return self.cost_of(min(first_look(self.goal).trials, self.goal.max_draws))

    def look_at(self, positions: np.ndarray) -> Steps[bool]:
        suspects = positions[(yield from self.judge(positions)) == SUSPECT]
        return not len(suspects) or SUSPECT not in (yield from self.settle(suspects))

    def run(self, ceiling: float) -> Steps[Measurement]:
        found = self._measure(Look(0, self.goal.alpha))
        for number, look in enumerate(looks(self.goal)):
            allowed = work_allowed(ceiling, number)
            try:
                if not (yield from self._reach(look.trials, allowed)):
                    return self._with_seen(found, Stop.SCAN_IS_CHEAPER)
                last = len(self._draws) >= self.goal.max_draws and self._trials <= look.trials
                if self._worth_settling(look, last):
                    yield from self._settle()
            except OverBudget:
                return self._with_seen(found, Stop.MAX_BYTES)
            found = self._measure(look)
            if self.goal.verdict(found) != "inconclusive":
                return found
            if last:
                return replace(found, stopped=Stop.MAX_DRAWS)
        return replace(found, stopped=Stop.UNCONFIRMED_SUSPECTS)

    @property
    def _trials(self) -> int:
        return int(np.count_nonzero(self._outcomes))

    def _reach(self, trials: int, allowed_work: float) -> Steps[bool]:
        """Draw until there are so many trials or `max_draws`; False if that costs too much."""
        while (missing := trials - self._trials) > 0 and len(self._draws) < self.goal.max_draws:
            drawn = len(self._draws)
            if self._trials < drawn:
                # Make up for draws out of scope, with a margin so that one more round is enough.
                missing = math.ceil((missing + 3 * missing**0.5) * drawn / max(1, self._trials))
            wanted = min(missing * self.lookahead, self.goal.max_draws - drawn)
            if drawn and self.cost_of(drawn + wanted).work > allowed_work:
                return False
            pilot = not drawn and self._pilot_pays(min(missing, wanted), allowed_work)
            if pilot:
                wanted = _PILOT_DRAWS
            hunts = not pilot and not self._has_hunted
            draws = self.draw(wanted, self._rng)
            self._draws = np.concatenate([self._draws, draws]) if drawn else draws
            hunted = (yield from self.hunt(self._draws, trials)) if hunts else draws[:0]
            outcomes = yield from self.judge(np.concatenate([draws, hunted]))
            self._outcomes = np.append(self._outcomes, outcomes[:wanted])
            if hunts:
                self._has_hunted, self._hunted = True, hunted[outcomes[wanted:] == SUSPECT]
        return True

    def _pilot_pays(self, draws: int, allowed_work: float) -> bool:
        """Whether to start with a few draws, in case so few are in scope that a scan is cheaper."""
        if draws < 4 * _PILOT_DRAWS or not self.side.may_be_narrow:
            return False
        work = self.cost_of(draws).work
        return work > allowed_work / 20 and work > 3 * self.cost_of(_PILOT_DRAWS).work

    def _worth_settling(self, look: Look, last: bool) -> bool:
        """Settling may take a full pass, so it waits until it could change the verdict."""
        if not len(self._hunted) and SUSPECT not in self._outcomes:
            return False
        if self.goal.tolerance is None:
            return not self.seen.tally.count or SUSPECT in self._outcomes
        if self.goal.verdict(self._measure(look)) != "inconclusive":
            return False
        return last or self.goal.verdict(self._measure(look, proof=SUSPECT)) == "fail"

    def _settle(self) -> Steps[None]:
        doubtful = np.flatnonzero(self._outcomes == SUSPECT)
        outcomes = yield from self.settle(np.concatenate([self._draws[doubtful], self._hunted]))
        self._outcomes[doubtful] = outcomes[: len(doubtful)]
        self._hunted = self._hunted[:0]

    def _measure(self, look: Look, proof: int = PROVEN) -> Measurement:
        """With `proof=SUSPECT`, the interval as it would be if every suspect were confirmed."""
        outcomes = self._outcomes[self._outcomes != OUT][: look.trials]
        trials, failures = len(outcomes), int((outcomes >= SUSPECT).sum())
        risk = look.alpha / 2
        found = Measurement(
            basis="sampled",
            method=self.method,
            lower=lower_bound(int((outcomes >= proof).sum()), trials, risk / self.goal.rates),
            upper=upper_bound(failures, trials, risk),
            trials=trials,
            failures=failures,
            alpha=look.alpha,
        )
        return self._with_seen(found, None)

    def _with_seen(self, found: Measurement, stopped: Stop | None) -> Measurement:
        seen = self.seen.tally
        lower = max(found.lower or 0.0, seen.count / max(1, self.population))
        return replace(
            found,
            lower=lower,
            upper=max(lower, found.upper or 0.0),
            seen=seen,
            stopped=stopped,
            assumes_statistics=self.assumes_statistics,
        )
