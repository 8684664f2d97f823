"""A rule is one or more checks. A check is one rate, with the ways to measure it."""

from __future__ import annotations

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import field, replace
from enum import Enum, auto
from typing import Any, Literal

import numpy as np

from dataspot.methods.costs import Estimate, scan_estimate
from dataspot.methods.group_counts import GroupRates
from dataspot.methods.measured_value import MeasuredValue
from dataspot.methods.scope import Side
from dataspot.methods.sinks import Sink
from dataspot.methods.tally import Seen, ViolationCount
from dataspot.records import record
from dataspot.requests import Steps, ready
from dataspot.results import Basis, Component, Distributions, Verdict

Mode = Literal["auto", "exact", "sample"]


class Stop(Enum):
    """Why a check ended without a verdict."""

    MAX_BYTES = auto()
    MAX_DRAWS = auto()
    TOO_SPARSE = auto()
    """Too many of the addresses drawn in a table held no row."""
    SCAN_IS_CHEAPER = auto()
    UNCONFIRMED_SUSPECTS = auto()
    """Statistics suggest that drawn rows violate, and only a scan can confirm or clear them."""
    EARLIER_FAILURE = auto()
    """The rule failed in the report being rechecked, and a sample cannot show that it is fixed."""
    TOO_LARGE_TO_COUNT = auto()
    """The sample did not decide, and a full count would pass the limit named in the remark."""


@record(kw_only=True)
class Measurement:
    """What one check found: an interval for its rate, and the violations that it saw."""

    basis: Basis
    method: str
    lower: float | None = None
    upper: float | None = None
    """Both None for a check without a rate."""
    value: MeasuredValue | None = None
    """For a check that measures a value in place of a rate."""
    distributions: Distributions | None = None
    """For a check whose rate is the distance between them."""
    groups: GroupRates | None = None
    """Under `per`. The interval is then that of the largest group's rate."""
    seen: ViolationCount = field(default_factory=ViolationCount)
    population: int | None = None
    """The rate's denominator, if the violations were counted in full."""
    trials: int | None = None
    failures: int | None = None
    alpha: float | None = None
    components: tuple[Component, ...] = ()
    """The separate rates, if this one is the largest of several."""
    assumes_statistics: bool = False
    broken: bool = False
    """Fails whatever the tolerance."""
    empty: bool = False
    stopped: Stop | None = None
    remark: str | None = None
    """What the check found, where a rate does not say it."""
    remark_without_values: str | None = None
    """Stands in for a remark that quotes data."""


def counted(method: str, tally: ViolationCount, population: int | None = None) -> Measurement:
    """The measurement of a full count. The population is by default the rows in scope."""
    population = tally.rows if population is None else population
    rate = tally.count / population if population else float(tally.count > 0)
    groups = None
    if counts := tally.groups:
        rates, keys = counts.violations / counts.rows, counts.members.table.select(counts.per)
        groups = GroupRates(keys, rates, rates, counts.violations, counts.rows)
        rate = float(rates.max())
    return Measurement(
        basis="exact",
        method=method,
        lower=rate,
        upper=rate,
        groups=groups,
        seen=tally,
        population=population,
        empty=not population and not tally.count,
    )


@record(kw_only=True)
class Goal:
    """What a check must decide, and how much it may read to do so."""

    tolerance: float | None = None
    gate_tolerance: float | None = None
    """Set if a rate over `tolerance` only warns: the larger one, over which the gate closes."""
    max_violations: int | None = None
    """Stands in for the tolerance, which is then 0 so that every row is counted."""
    detect: float = 0.01
    alpha: float = 0.05
    rates: int = 1
    """The rule's rate is the largest of this many. They share the lower bound's risk."""
    mode: Mode = "auto"
    max_draws: int = 1_000_000
    max_bytes: int | None = None
    seed: str = ""
    """The run's seed, combined with what identifies this check."""

    @property
    def threshold(self) -> float:
        return self.detect if self.tolerance is None else self.tolerance

    @property
    def gate(self) -> Goal:
        """What the gate alone needs to know."""
        if self.gate_tolerance is None:
            return self
        return replace(self, tolerance=self.gate_tolerance, gate_tolerance=None)

    def entropy(self, purpose: str) -> int:
        text = f"{self.seed}\0{purpose}".encode(errors="surrogatepass")
        return int.from_bytes(hashlib.sha256(text).digest()[:16], "big")

    def rng(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng(self.entropy(purpose))

    def verdict(self, found: Measurement) -> Verdict:
        """With two tolerances it is inconclusive until both are decided, or the gate fails.

        The caller decides what an empty scope means.
        """
        if self.gate_tolerance is not None and (at_gate := self.gate.verdict(found)) != "pass":
            return at_gate
        if found.broken:
            return "fail"
        if found.value is not None:
            verdict = found.value.verdict()
            return "inconclusive" if found.stopped and verdict == "pass" else verdict
        if found.lower is None or found.upper is None:
            return "pass"
        if self.max_violations is not None:
            most = found.seen.count if found.groups is None else found.groups.violations.max()
            if most > self.max_violations:
                return "fail"
            return "inconclusive" if found.population is None else "pass"
        if self.tolerance is None and found.seen.count:
            return "fail"
        if self.tolerance is not None and found.lower > self.tolerance:
            return "fail"
        return "pass" if found.upper <= self.threshold else "inconclusive"

    def failing_groups(self, groups: GroupRates) -> np.ndarray:
        """Their numbers, the worst first. Those that only warn count if none closes the gate."""
        if self.gate_tolerance is not None and len(closing := self.gate.failing_groups(groups)):
            return closing
        if self.max_violations is not None:
            excess = groups.violations - self.max_violations
        else:
            excess = groups.lower - (self.tolerance or 0)
        failing = np.flatnonzero(excess > 0)
        return failing[np.argsort(-excess[failing], kind="stable")]


class Check(ABC):
    """One rate of a rule, with an exact method and any sampled ones."""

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
    why_unsampled = "it has no rate to sample"
    """What `plan` says unless it `can_sample`."""
    costly = False
    """Whether sampling can pay even on small data, as when each row calls user code."""
    adds_up = True
    """Whether its rule's `violations` is the sum over its checks, or the largest rate's own."""
    judges_rows_together = False
    """True if removing some rows can make others violate, though its rule does not say so."""
    draws_rows = True
    """False if its samplers draw something else, so that they can take text files too."""
    samples_tables = False
    """Whether its samplers do without blocks, which a table in a database does not have."""
    columns: Sequence[str] = ()
    side: Side
    other: Side | None = None
    """Where the conflicting rows are, if not in `side`."""

    @property
    def can_sample(self) -> bool:
        """A check that measures a value, and has samplers for it, overrides this."""
        return self.has_rate

    @property
    def counts_rows(self) -> bool:
        """Whether each violation is one row of `side`, rather than a pair or a triple."""
        return self.has_rate and self.rate_of in ("rows", "points")

    def report_to(self, sinks: Sequence[Sink[Any]]) -> None:
        """Makes `exact` give every row that it counts to these sinks."""
        self.side = replace(self.side, scope=replace(self.side.scope, sinks=tuple(sinks)))

    def rate_in_words(self, found: Measurement, goal: Goal) -> str | None:
        """For a rate that is not a share of violations: how the message states it."""
        return None

    @abstractmethod
    def exact(self) -> Steps[Measurement]:
        """Count every violation, trusting no statistic."""

    def exact_estimate(self) -> Estimate:
        return scan_estimate(self.side, self.columns)

    def samplers(self, goal: Goal) -> Steps[list[Sampler]]:
        """The sampled methods that apply. Called only if there are rows to draw from."""
        return ready([])


class Sampler(ABC):
    """One run of a sampled method."""

    method: str

    def __init__(self, goal: Goal) -> None:
        self.goal = goal
        self.seen = Seen()

    @abstractmethod
    def estimate(self) -> Estimate:
        """The expected cost of passing clean data."""

    @abstractmethod
    def run(self, ceiling: float) -> Steps[Measurement]:
        """Sample until decided, or until a scan, whose work is `ceiling`, would be cheaper."""

    def look_at(self, positions: np.ndarray) -> Steps[bool]:
        """Add to `seen` what is wrong with these rows. False if the method cannot tell."""
        return ready(False)
