"""What a checker returns, and the settings that every checker takes."""

from __future__ import annotations

import sys
from copy import copy
from dataclasses import dataclass
from typing import Any, Literal

from dataspot.errors import ConfigError
from dataspot.stats.arguments import risk_of, share
from dataspot.stats.intervals import clean_trials_needed, upper_bound
from dataspot.stats.seeds import seeded

MAX_TRIALS = 20_000_000


@dataclass(frozen=True)
class Counterexample:
    """Why a check failed: the values at fault, and their positions in the input."""

    reason: str
    positions: tuple[int, ...] = ()
    values: tuple[Any, ...] = ()

    def __str__(self) -> str:
        if not self.positions:
            return self.reason
        shown = list(map(repr, self.values))
        if shown != list(map(repr, self.positions)):
            shown = [f"{text} at {at}" for text, at in zip(shown, self.positions, strict=True)]
        return f"{self.reason}: {', '.join(shown)}"


@dataclass(frozen=True, kw_only=True)
class CheckResult:
    """A checker's answer. It is true if the check passed."""

    verdict: Literal["pass", "fail"]
    bound: float
    """The input's distance from the property is at most this; 1 if a failure ended the check."""
    witness: Counterexample | None
    queries: int
    """Items read, or results asked of the function under test."""
    confidence: float
    seed: int | str

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    def __str__(self) -> str:
        finding = self.witness or f"distance at most {self.bound:.3g}"
        cost = f"{self.confidence * 100:g}% confidence, {self.queries:,} queries"
        return f"{self.verdict}: {finding} ({cost}, seed {self.seed!r})"


class CheckerRun:
    """One run of a checker: its validated settings and its randomness."""

    def __init__(self, distance: float, confidence: float, seed: int | str | None) -> None:
        self.distance = share("distance", distance)
        self.risk = risk_of(confidence)
        self.confidence = float(confidence)
        self.seed, self.rng = seeded(seed)

    def halved(self) -> CheckerRun:
        """For two tests whose distances and risks add up. They share this run's randomness."""
        half = copy(self)
        half.distance, half.risk = self.distance / 2, self.risk / 2
        return half

    def trials(self, rate: float | None = None, most: int = sys.maxsize) -> int:
        """The clean trials that rule out `rate`, by default the distance, or `most` if fewer."""
        trials = min(most, clean_trials_needed(rate or self.distance, 2 * self.risk))
        if trials > MAX_TRIALS:
            cause = f"this would take {trials:,} trials; the limit is {MAX_TRIALS:,}"
            raise ConfigError(cause, hint="Raise the distance.")
        return trials

    def ruled_out(self, trials: int) -> float:
        return upper_bound(0, trials, self.risk)

    def positions(self, length: int) -> tuple[list[int], float]:
        """Positions to try, and the share of bad ones that is ruled out if all are good."""
        trials = self.trials(most=length)
        if length <= trials:
            return list(range(length)), 0.0
        return self.rng.integers(length, size=trials).tolist(), self.ruled_out(trials)

    def result(self, finding: float | Counterexample, queries: int, most: float = 1) -> CheckResult:
        """A pass with this bound, or a failure with this witness and the bound `most`."""
        witness = finding if isinstance(finding, Counterexample) else None
        return CheckResult(
            verdict="fail" if witness else "pass",
            bound=float(most if isinstance(finding, Counterexample) else finding),
            witness=witness,
            queries=queries,
            confidence=self.confidence,
            seed=self.seed,
        )
