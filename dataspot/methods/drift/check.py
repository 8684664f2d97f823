"""The check whose rate is a distance between two distributions."""

from __future__ import annotations

from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR

from dataspot.figures import percent, setting
from dataspot.methods.check import Check, Goal, Measurement, Sampler
from dataspot.methods.costs import SHUFFLE_WORK, Estimate, scan_estimate
from dataspot.methods.drift.columns import default_distance, paired_columns
from dataspot.methods.drift.counting import outline_in_full, take_census
from dataspot.methods.drift.outline import Outline
from dataspot.methods.drift.sampling import drift_sampler
from dataspot.methods.scope import Side
from dataspot.requests import Steps
from dataspot.stats.distances import Distance

_NAMES = {"ks": "KS distance", "tv": "total variation distance"}
_CANNOT_FAIL = "; both sides are the same rows, so it cannot fail: set `where` and `to_where`"


class DriftCheck(Check):
    rate_of = "distance"
    samples_tables = True

    def __init__(
        self,
        sides: tuple[Side, Side],
        columns: tuple[str, str],
        distance: Distance | None,
        target: str,
        same_rows: bool,
    ) -> None:
        """`target` is the other side, as messages name it. `same_rows` if that is our own."""
        self.sides, self.columns, self._target = sides, columns[:1], target
        self.side, self.other = sides
        self._with_itself = same_rows and columns[0] == columns[1]
        self.names = self.side.dataset.name, target
        fields = [s.dataset.schema.field(name) for s, name in zip(sides, columns, strict=True)]
        self.distance = distance or default_distance(fields)
        self.pair = paired_columns(sides, fields, self.distance)

    @property
    def can_sample(self) -> bool:
        """With no rows of its own the planner scans too, and gives that as the reason."""
        return self.sides[1].dataset.expected_rows > 0 or not self.side.dataset.expected_rows

    def exact_estimate(self) -> Estimate:
        ours, theirs = (
            scan_estimate(side, column.reading, SHUFFLE_WORK)
            for side, column in zip(self.sides, self.pair, strict=True)
        )
        return ours + theirs

    def exact(self) -> Steps[Measurement]:
        nothing = Measurement(basis="exact", method=self.exact_method, empty=True)
        if not self.sides[1].dataset.expected_rows:  # Spares a pass over our side.
            return replace(nothing, remark=f"{self._target} has no values to compare")
        seen = []
        for side, column, name in zip(self.sides, self.pair, self.names, strict=True):
            seen.append((yield from take_census(side, column)))
            if not seen[-1].rows:
                return replace(nothing, remark=f"{name} has no values to compare")
        outline, method = yield from outline_in_full(self.distance, self.sides, self.pair, seen)
        distance = outline.counts.distance(self.distance)
        found = Measurement(basis="exact", method=method, lower=distance, upper=distance)
        return self.explained(found, outline)

    def samplers(self, goal: Goal) -> Steps[list[Sampler]]:
        table = self.sides[1].dataset.table
        if table is not None and table.pieces is None:  # A view has no addresses to draw rows by.
            return []
        return [(yield from drift_sampler(self, goal))]

    def explained(self, found: Measurement, outline: Outline) -> Measurement:
        """With both distributions and, if they are shown to differ, where they differ most."""
        found = replace(found, distributions=outline.distributions(self._target))
        if not found.lower:
            return found
        rows = "drawn rows" if found.basis == "sampled" else "rows"
        words = self.columns[0], rows, self._target
        return replace(
            found,
            remark=outline.difference(*words, show_values=True),
            remark_without_values=outline.difference(*words, show_values=False),
        )

    def rate_in_words(self, found: Measurement, goal: Goal) -> str:
        lower, upper, verdict = found.lower or 0.0, found.upper or 0.0, goal.verdict(found)
        if found.basis == "sampled":
            ends = f"{percent(lower, ROUND_FLOOR)} to {percent(upper, ROUND_CEILING)}"
            size = f"{ends}, at {setting(1 - goal.alpha)} confidence"
        elif verdict == "fail" and percent(upper) == percent(goal.threshold):
            size = percent(upper, ROUND_CEILING, digits=6)  # Not "1%, over the tolerance of 1%".
        else:
            size = percent(upper)
        side = {"pass": "within", "fail": "over"}.get(verdict, "on both sides of")
        return (
            f"{_NAMES[self.distance]} from {self._target} is {size}, "
            f"{side} the tolerance of {setting(goal.threshold)}"
            f"{_CANNOT_FAIL if self._with_itself else ''}"
        )
