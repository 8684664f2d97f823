"""Checks without a rate: something holds, or it does not."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence

from dataspot.datasets.rows import file_and_row
from dataspot.methods.check import Check, Measurement
from dataspot.methods.costs import Estimate
from dataspot.methods.measured_value import MeasuredValue
from dataspot.methods.scope import Side
from dataspot.methods.tally import MAX_EXAMPLES, Example, ViolationCount
from dataspot.requests import Steps


class Fact(Check):
    has_rate = False

    def __init__(
        self, side: Side, find: Callable[[], Steps[Measurement]], reading: Estimate | None = None
    ) -> None:
        """`reading` is what `find` may decode; None if metadata is enough."""
        self.side, self._find, self._reading = side, find, reading
        self.exact_method = "metadata" if reading is None else "scan"

    def exact(self) -> Steps[Measurement]:
        return self._find()

    def exact_estimate(self) -> Estimate:
        return self._reading or Estimate()


def finding(
    remark: str,
    faults: Sequence[Example] | bool,
    *,
    decoded: bool = False,
    empty: bool = False,
    without_values: str | None = None,
    value: MeasuredValue | None = None,
) -> Measurement:
    examples = () if isinstance(faults, bool) else tuple(faults[:MAX_EXAMPLES])
    placed = (e.position for e in ([] if isinstance(faults, bool) else faults))
    by_file = Counter(file_and_row(position)[0] for position in placed if position is not None)
    count = faults if isinstance(faults, bool) else len(faults)
    return Measurement(
        basis="exact" if decoded else "metadata",
        method="scan" if decoded else "metadata",
        value=value,
        seen=ViolationCount(count=count, by_file=by_file, examples=examples),
        broken=bool(faults),
        empty=empty,
        remark=remark,
        remark_without_values=without_values,
    )
