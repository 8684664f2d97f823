"""From a measure's values to its verdict, its message and what the report draws."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dataspot import figures
from dataspot.keys.codec import own_codec
from dataspot.keys.order import ranks
from dataspot.methods.check import Measurement
from dataspot.methods.facts import finding
from dataspot.methods.group_counts import group_name
from dataspot.methods.measured_value import MeasuredValue
from dataspot.methods.measures.exact import Values
from dataspot.methods.tally import MAX_EXAMPLES, Example, examples_of
from dataspot.records import record
from dataspot.results import GroupValue, SeriesPoint, Verdict
from dataspot.rules.measuring.comparisons import Comparison
from dataspot.rules.measuring.limits import Limits, in_words, reported
from dataspot.rules.measuring.outcomes import GRAVITY, Judged, Outcome, judge_groups, without_rows
from dataspot.values.families import family

MAX_POINTS = 100


class _Group(NamedTuple):
    """A judged group, as a report shows it."""

    example: Example
    value: Any
    expected: Any
    judged: Judged

    @property
    def label(self) -> str:
        return group_name(self.example.values or {})

    def as_witness(self, name: str) -> Example:
        measured = {name: self.value, "expected": self.expected}
        values = (self.example.values or {}) | {k: v for k, v in measured.items() if v is not None}
        return replace(self.example, values=values, note=self.judged.reason)


@record(kw_only=True)
class Judge:
    """Judges exact values."""

    field: pa.Field
    """Named by the measure's SQL, with the type of its value."""
    limits: Limits
    zones: tuple[str | None, str | None]
    has_groups: bool
    """Whether `per` is set, so that no single value stands for the rule."""
    by_file: bool
    """Whether a group's position names a file that belongs to it alone."""
    allow_empty: bool
    quotes_data: bool

    def measurement(self, compared: Comparison, decoded: bool) -> Measurement:
        judged, lonely = (
            judge_groups(compared, self.field, self.limits, self.zones),
            compared.lonely,
        )
        outcomes = np.array([GRAVITY.index(each.outcome) for each in judged], int)
        order = _key_order(compared.own)
        gravest = order[np.argsort(outcomes[order], kind="stable")]
        groups = self._groups(compared, judged, gravest[:MAX_EXAMPLES])
        extra = [] if lonely is None else _lonely_groups(lonely, compared.lonely_note)
        groups = sorted([*groups, *extra], key=lambda group: GRAVITY.index(group.judged.outcome))
        counts = np.bincount(outcomes, minlength=len(GRAVITY))
        counts[0] += 0 if lonely is None else len(lonely.rows)
        outcome = groups[0].judged.outcome if groups else without_rows(self.limits).outcome
        failing = [g for g in groups if g.judged.outcome == "fail" and g.example.values]
        single = groups[0] if groups and not self.has_groups else None
        value = MeasuredValue.exactly(
            single and single.value,
            of=self.field.name,
            expected=single and single.expected,
            failing_groups=tuple(
                GroupValue(g.example.values, g.value, g.expected) for g in failing
            ),
            undecided=outcome == "null",
            quotes_data=self.quotes_data,
            series=tuple(self._series(compared, judged, order, gravest)),
            series_of="groups" if compared.own.keys.table.num_columns else "runs",
        )
        remarks = [self._remark(compared, groups, counts, shown) for shown in (True, False)]
        examples = [group.as_witness(self.field.name) for group in failing]
        return finding(
            remarks[0],
            examples or outcome == "fail",
            decoded=decoded,
            empty=outcome == "empty",
            without_values=remarks[1],
            value=value,
        )

    def _groups(
        self, compared: Comparison, judged: Sequence[Judged], picks: np.ndarray
    ) -> list[_Group]:
        own = compared.own.take(picks)
        expected = (
            pa.nulls(len(picks)) if compared.expected is None else compared.expected.take(picks)
        )
        examples, outcomes = _examples(own, self.by_file), [judged[pick] for pick in picks]
        return list(map(_Group, examples, reported(own.values), reported(expected), outcomes))

    def _remark(
        self, compared: Comparison, groups: list[_Group], counts: np.ndarray, show_values: bool
    ) -> str:
        name, total = self.field.name, figures.count(int(counts.sum()), "group")
        if not groups:
            return "no row is in scope"
        group, (outcome, reason) = groups[0], groups[0].judged
        if self.has_groups and outcome == "pass":
            versus = "" if compared.expected is None else f"as expected {compared.against}"
            return f"{name} is {' and '.join(filter(None, [reason, versus]))} in each of {total}"
        place = f" for {group.label}" if group.label and show_values else ""
        text = f"{name}{place}"
        has_value = outcome != "fail" or reason != compared.lonely_note
        if has_value and (show_values or not self.quotes_data):
            bounds = (bound.value for bound in (self.limits.min, self.limits.max) if bound)
            text += f" is {in_words(group.value, group.expected, *bounds)}"
            if group.expected is not None:
                text += f" against {in_words(group.expected, group.value)} {compared.against}"
            text = ", ".join(filter(None, [text, reason]))
        elif has_value and group.expected is not None:
            text += f" against its value {compared.against}: {reason or 'as expected'}"
        else:
            text += f": {reason}"
        if not self.has_groups:
            return text
        fault = "out of bounds" if outcome == "fail" else "undecided"
        return f"{counts[GRAVITY.index(outcome)]:,} of {total} {fault}; {text}"

    def _series(
        self, compared: Comparison, judged: list[Judged], order: np.ndarray, gravest: np.ndarray
    ) -> list[SeriesPoint]:
        """The last groups in order of key, and always those that the report lists as failing."""
        if family(self.field.type) != "number":
            return []
        failing = [pick for pick in gravest[:MAX_EXAMPLES] if judged[pick].outcome == "fail"]
        others = order[~np.isin(order, failing)][len(failing) - MAX_POINTS :]
        picks, points = order[np.isin(order, [*failing, *others])], []
        if compared.earlier is not None and not self.has_groups:
            earlier = compared.earlier.take(np.arange(len(compared.earlier.rows))[1 - MAX_POINTS :])
            for example, value in zip(_examples(earlier), reported(earlier.values), strict=True):
                points.append(SeriesPoint(label=group_name(example.values or {}), value=value))
        for group in self._groups(compared, judged, picks):
            low, high = self.limits.band(group.expected)
            verdict = self._verdict(group.judged.outcome)
            points.append(
                SeriesPoint(
                    label=group.label, value=group.value, min=low, max=high, verdict=verdict
                )
            )
        return points

    def _verdict(self, outcome: Outcome) -> Verdict:
        if outcome == "pass" or (outcome == "empty" and self.allow_empty):
            return "pass"
        return "fail" if outcome == "fail" else "inconclusive"


def _key_order(values: Values) -> np.ndarray:
    keys = values.keys.table
    if not keys.num_columns:
        return np.arange(len(values.rows))
    return np.argsort(ranks(own_codec(keys.schema, keys.column_names)(keys)), kind="stable")


def _examples(values: Values, by_file: bool = False) -> list[Example]:
    """The group of a stored column may be spread over any files, so it names none."""
    found = examples_of(values.keys, np.arange(len(values.rows)), values.keys.table.column_names)
    return [Example(e.position if by_file else None, e.values, whole_file=True) for e in found]


def _lonely_groups(lonely: Values, note: str) -> list[_Group]:
    shown = lonely.take(_key_order(lonely)[:MAX_EXAMPLES])
    pairs = zip(_examples(shown), reported(shown.values), strict=True)
    return [_Group(example, None, value, Judged("fail", note)) for example, value in pairs]
