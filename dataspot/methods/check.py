"""A rule is one or more checks. A check is one rate, with the ways to measure it."""

from __future__ import annotations

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from dataspot.methods.costs import Estimate, scan_estimate
from dataspot.methods.scope import Side
from dataspot.methods.tally import Seen, ViolationCount
from dataspot.requests import Steps, ready
from dataspot.results import Basis, Component, Verdict

Mode = Literal["auto", "exact", "sample"]


@dataclass(frozen=True, kw_only=True)
class Measurement:
    basis: Basis
    method: str
    lower: float | None = None
    upper: float | None = None
    """Both None for a check without a rate."""
    seen: ViolationCount = field(default_factory=ViolationCount)
    population: int | None = None
    """The rate's denominator, if the violations were counted in full."""
    trials: int | None = None
    failures: int | None = None
    alpha: float | None = None
    components: tuple[Component, ...] = ()
    """If this rate is itself the largest of several."""
    assumes_statistics: bool = False
    broken: bool = False
    """Fails whatever the tolerance."""
    empty: bool = False
    remark: str | None = None
    """Why the check stopped; for a check without a rate or a broken one, what it found."""
    remark_without_values: str | None = None
    """Stands in for a remark that quotes data."""


def counted(method: str, tally: ViolationCount, population: int | None = None) -> Measurement:
    """The measurement of a full count. The population is by default the rows in scope."""
    population = tally.rows if population is None else population
    rate = tally.count / population if population else float(tally.count > 0)
    return Measurement(
        basis="exact",
        method=method,
        lower=rate,
        upper=rate,
        seen=tally,
        population=population,
        empty=not population and not tally.count,
    )


@dataclass(frozen=True, kw_only=True)
class Goal:
    """What a check must decide, and with what means."""

    tolerance: float | None = None
    detect: float = 0.01
    alpha: float = 0.05
    rates: int = 1
    """The rule's rate is the largest of so many, which share the risk of the lower end."""
    mode: Mode = "auto"
    max_draws: int = 1_000_000
    max_bytes: int | None = None
    seed: str = ""
    """Of this check alone."""

    @property
    def threshold(self) -> float:
        return self.detect if self.tolerance is None else self.tolerance

    def entropy(self, purpose: str) -> int:
        text = f"{self.seed}\0{purpose}".encode(errors="surrogatepass")
        return int.from_bytes(hashlib.sha256(text).digest()[:16], "big")

    def rng(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng(self.entropy(purpose))

    def verdict(self, found: Measurement) -> Verdict:
        """Leaves an empty scope to the caller."""
        if found.broken:
            return "fail"
        if found.lower is None or found.upper is None:
            return "pass"
        if found.seen.count if self.tolerance is None else found.lower > self.tolerance:
            return "fail"
        return "pass" if found.upper <= self.threshold else "inconclusive"


class Check(ABC):
    name = ""
    """Tells a rule's checks apart."""
    itemized = False
    """Whether `violations_by_check` lists its violations, under its name."""
    rate_of = "rows"
    fault = "at fault"
    """Completes "3 rows ..."."""
    caveat: str | None = None
    """Ends the message, whatever the verdict."""
    relation: str | None = None
    """Completes "a.parquet ... b.parquet", for an example and the row it conflicts with."""
    exact_method = "scan"
    has_rate = True
    costly = False
    """Whether sampling can pay even on small data, as when each row calls user code."""
    adds_up = True
    """Whether its rule's `violations` is the sum over its checks, or the largest rate's own."""
    draws_rows = True
    """False if its samplers draw something else, so that they can take text files too."""
    columns: Sequence[str] = ()
    side: Side
    other: Side | None = None
    """Where the conflicting rows are, if not in `side`."""

    @abstractmethod
    def exact(self) -> Steps[Measurement]:
        """Count every violation, trusting no statistic."""

    def exact_estimate(self) -> Estimate:
        return scan_estimate(self.side, self.columns)

    def samplers(self, goal: Goal) -> Steps[list[Sampler]]:
        """The sampled methods that apply. Asked only of data that has rows, and can give them."""
        return ready([])


class Sampler(ABC):
    method: str

    def __init__(self, goal: Goal) -> None:
        self.goal = goal
        self.seen = Seen()

    @abstractmethod
    def estimate(self) -> Estimate:
        """The reading that a pass on clean data takes."""

    @abstractmethod
    def run(self, ceiling: float) -> Steps[Measurement]:
        """Sample until decided, or until a scan of `ceiling` work would be the better buy."""

    def look_at(self, positions: np.ndarray) -> Steps[bool]:
        """Add to `seen` what is wrong with these rows. False if the method cannot tell."""
        return ready(False)
