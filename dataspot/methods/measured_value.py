"""A measured value, such as a row count, with its interval and the bounds that it must keep."""

from __future__ import annotations

from typing import Any, Literal

from dataspot.records import record
from dataspot.results import GroupValue, SeriesPoint, Verdict


@record(kw_only=True)
class MeasuredValue:
    """The values may be of any ordered type: numbers, decimals or dates."""

    of: str
    """What is measured, such as "rows"."""
    lower: Any = None
    upper: Any = None
    """The interval. The ends are equal if the value is exact, and None where they are unknown."""
    min: Any = None
    max: Any = None
    """The inclusive bounds that the rule sets, or None."""
    expected: Any = None
    """The value that it is compared with, such as another dataset's."""
    failing_groups: tuple[GroupValue, ...] = ()
    quotes_data: bool = False
    """Whether `witnesses: locations` and `none` must keep the value out of reports."""
    estimated: bool = False
    """A sample gives no exact value, even if the ends of its interval meet."""
    undecided: bool = False
    """It cannot pass, as when it is null."""
    series: tuple[SeriesPoint, ...] = ()
    series_of: Literal["groups", "runs"] | None = None
    fingerprint: str | None = None
    """Of the data that it was measured on."""

    @classmethod
    def exactly(cls, value: Any, **fields: Any) -> MeasuredValue:
        return cls(lower=value, upper=value, **fields)

    @property
    def exact(self) -> Any:
        if self.estimated:
            return None
        return self.lower if self.lower is self.upper or self.lower == self.upper else None

    def verdict(self) -> Verdict:
        """Passes only if the whole interval is within the bounds. NaN fails."""
        is_nan = self.lower != self.lower or self.upper != self.upper
        if is_nan or self.failing_groups:
            return "fail"
        if _less(self.upper, self.min) or _less(self.max, self.lower):
            return "fail"
        high_enough = self.min is None or (self.lower is not None and self.lower >= self.min)
        low_enough = self.max is None or (self.upper is not None and self.upper <= self.max)
        return "pass" if high_enough and low_enough and not self.undecided else "inconclusive"


def _less(first: Any, second: Any) -> bool:
    return first is not None and second is not None and first < second
