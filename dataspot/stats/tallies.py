"""What on-line checking has counted: plain values that pickle and merge."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Literal, NamedTuple

from dataspot.errors import ConfigError
from dataspot.stats.anytime import fewest_flips, most_flips
from dataspot.stats.arguments import risk_of, share
from dataspot.stats.intervals import Interval

MAX_EXAMPLES = 5


class Counts(NamedTuple):
    """One attempt at one task. The greater of two is the later attempt, or its later reading."""

    attempt: tuple[int, str]
    outputs: int
    checked: int
    passed: int
    failed: int
    errors: int
    witnesses: tuple[str, ...]
    error_messages: tuple[str, ...]
    rate: float


@dataclass(frozen=True, repr=False)
class Tally:
    """Counts by task. `a + b` keeps one attempt of each task, in any order and however often."""

    _tasks: Mapping[Hashable, Counts] = field(default_factory=dict)

    @classmethod
    def merge(cls, tallies: Iterable[Tally]) -> Tally:
        tasks: dict[Hashable, Counts] = {}
        for tally in tallies:
            for key, counts in tally._tasks.items():
                tasks[key] = max(counts, tasks.get(key, counts))
        if len({counts.rate for counts in tasks.values()}) > 1:
            raise ConfigError("tallies that were checked at different rates cannot be merged")
        return cls(tasks)

    def __add__(self, other: Tally) -> Tally:
        return self.merge([self, other]) if isinstance(other, Tally) else NotImplemented

    @property
    def outputs(self) -> int:
        """Calls that returned, or rows for `checked_rows`."""
        return sum(counts.outputs for counts in self._tasks.values())

    @property
    def checked(self) -> int:
        """Outputs picked for checking, including those that the oracle is still judging."""
        return sum(counts.checked for counts in self._tasks.values())

    @property
    def failed(self) -> int:
        return sum(counts.failed for counts in self._tasks.values())

    @property
    def errors(self) -> int:
        """Checked outputs on which the oracle raised, or gave no usable answer."""
        return sum(counts.errors for counts in self._tasks.values())

    @property
    def witnesses(self) -> tuple[str, ...]:
        """A few bad outputs with their inputs, as text."""
        return _few(counts.witnesses for counts in self._tasks.values())

    @property
    def error_messages(self) -> tuple[str, ...]:
        return _few(counts.error_messages for counts in self._tasks.values())

    def interval(self, confidence: float = 0.95) -> Interval:
        """Bounds on the share of bad outputs so far, which hold at all readings at once.

        An output that the oracle has not judged counts as bad for the upper end only.
        """
        risk, outputs = risk_of(confidence), self.outputs
        if not outputs:
            return Interval(0.0, 1.0)
        rate = next(iter(self._tasks.values())).rate
        passed = sum(counts.passed for counts in self._tasks.values())
        most = min(most_flips(self.checked - passed, rate, risk), outputs - passed)
        fewest = min(fewest_flips(self.failed, rate, risk), most)
        return Interval(fewest / outputs, most / outputs)

    def verdict(
        self, tolerance: float, confidence: float = 0.95
    ) -> Literal["pass", "fail", "inconclusive"]:
        """Whether the share of bad outputs so far is at most `tolerance`."""
        lower, upper = self.interval(confidence)
        if upper <= share("tolerance", tolerance):
            return "pass"
        return "fail" if lower > tolerance else "inconclusive"

    def __repr__(self) -> str:
        counts = f"outputs={self.outputs}, checked={self.checked}, failed={self.failed}"
        return f"Tally({counts}, errors={self.errors})"


def _few(groups: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
    return tuple(islice(chain.from_iterable(groups), MAX_EXAMPLES))
