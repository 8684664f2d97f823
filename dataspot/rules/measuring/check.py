"""The check that a `measure` rule runs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import pyarrow as pa

from dataspot.methods.check import Check, Goal, Measurement, Sampler
from dataspot.methods.costs import Estimate
from dataspot.methods.measures import sampling
from dataspot.methods.measures.exact import Measurer, Values
from dataspot.requests import Steps
from dataspot.rules.base import Context, PastRun
from dataspot.rules.measuring import runs
from dataspot.rules.measuring.comparisons import Comparison, with_earlier_groups, with_other_side
from dataspot.rules.measuring.intervals import judge_interval
from dataspot.rules.measuring.judging import Judge
from dataspot.rules.measuring.limits import reported

if TYPE_CHECKING:
    from dataspot.rules.measure import Measure


class MeasureCheck(Check):
    has_rate = False
    samples_tables = True

    def __init__(
        self, rule: Measure, context: Context, measurers: Sequence[Measurer], judge: Judge
    ) -> None:
        """`measurers` are the rule's own side, and that of `to` if it has one."""
        self._rule, self._context, self._measurers, self._judge = rule, context, measurers, judge
        own, *others = measurers
        self.side, self.other = own.side, others[0].side if others else None
        self.columns = own.aggregate.columns
        self.exact_method = "scan" if self._decodes else "metadata"
        sql = [rule.subject.text, rule.where.text if rule.where else ""]
        self._fingerprint = runs.scope_fingerprint(own.side.dataset, sql, context.as_of)
        self.why_unsampled = self._obstacle() or ""

    @property
    def can_sample(self) -> bool:
        return not self.why_unsampled

    @property
    def _decodes(self) -> bool:
        return any(measurer.decodes for measurer in self._measurers)

    def _obstacle(self) -> str | None:
        rule = self._rule
        if not self._decodes:
            return "metadata settles it"
        if rule.per or rule.to or rule.baseline:
            return "groups and comparisons need exact values"
        return sampling.obstacle(self._measurers[0], assume_no_nan=rule.mode == "sample")

    def exact_estimate(self) -> Estimate:
        return sum((measurer.estimate() for measurer in self._measurers), Estimate())

    def samplers(self, goal: Goal) -> Steps[list[Sampler]]:
        return sampling.samplers(goal, self._measurers[0], self._sampled, self.exact)

    def exact(self) -> Steps[Measurement]:
        """Statistics can be false, so a scan confirms any other verdict than a pass."""
        found = yield from self._measured()
        if any(measurer.assumes_statistics for measurer in self._measurers):
            if Goal().verdict(found) == "pass":
                return replace(found, assumes_statistics=True)
            for measurer in self._measurers:
                measurer.doubt_statistics()
            found = yield from self._measured()
        return found

    def _measured(self) -> Steps[Measurement]:
        sides = []
        for measurer in self._measurers:
            sides.append((yield from measurer.values()))
        found = self._judge.measurement(self._comparison(*sides), self._decodes)
        return self._among_runs(found)

    def _sampled(self, ends: pa.Array | None) -> Measurement:
        return self._among_runs(judge_interval(self._judge, self._rule.confidence, ends))

    def _comparison(self, own: Values, other: Values | None = None) -> Comparison:
        rule, baseline = self._rule, self._rule.baseline
        if other is not None:
            has_bounds = rule.min is not None or rule.max is not None
            return with_other_side(self._measurers, own, other, rule.target, has_bounds)
        if baseline is None:
            return Comparison(own=own)
        if baseline.per and baseline.last:
            return with_earlier_groups(own, rule.per or (), baseline.per, baseline.last)
        earlier = self._earlier_runs(reported(own.values)[0], baseline.runs or 0)
        return runs.with_earlier_runs(own, earlier, self._context.history is not None)

    def _earlier_runs(self, value: object, wanted: int) -> list[PastRun]:
        history, as_of = self._context.history, self._context.as_of
        past = () if history is None else history()
        return runs.distinct_runs(past, self._fingerprint, value, as_of, wanted)

    def _among_runs(self, found: Measurement) -> Measurement:
        """Lets later runs find a value without groups, and draws it after the earlier runs'."""
        value, context = found.value, self._context
        if value is None or value.series_of != "runs":
            return found
        series = []
        if context.history is not None and value.series:
            own = replace(value.series[-1], label=context.as_of.isoformat())
            series = [*runs.points_of(context.history()), own]
        value = replace(value, series=tuple(series), fingerprint=self._fingerprint)
        return replace(found, value=value)
