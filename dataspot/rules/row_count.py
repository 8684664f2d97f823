from __future__ import annotations

from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from dataspot import figures
from dataspot.keys.index import KeyIndex
from dataspot.methods.check import Check, Measurement
from dataspot.methods.costs import scan_estimate
from dataspot.methods.facts import Fact, finding
from dataspot.methods.groups import Groups, count_groups, needs_scan
from dataspot.methods.joins import codecs_between
from dataspot.methods.measured_value import MeasuredValue
from dataspot.methods.scope import Side, open_sides
from dataspot.methods.tally import MAX_EXAMPLES, Example, examples_of
from dataspot.options import Count, Options, Ratio, Sql, Typed
from dataspot.requests import Steps, Want
from dataspot.results import GroupValue
from dataspot.rules.base import Columns, Context, Rule
from dataspot.rules.paired import as_many, target


class Bounds(Options):
    min: Count | None = Field(None, description="The fewest rows allowed.")
    max: Count | None = Field(None, description="The most rows allowed.")
    to: Typed | None = Field(None, description="A dataset to compare the count with.")
    to_where: Sql | None = Field(None, description="SQL predicate on the other dataset.")
    to_columns: Columns | None = Field(None, description="The other dataset's names for `per`.")
    min_ratio: Ratio | None = Field(None, description="Least ratio to the other's count.")
    max_ratio: Ratio | None = Field(None, description="Greatest; with neither, counts are equal.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.to is None and (given := sorted(self.model_fields_set - {"min", "max", "to"})):
            raise ValueError(f"`{given[0]}` needs `to`.")
        if self.to is None and self.min is None and self.max is None:
            raise ValueError("give `min`, `max` or `to`, as in {min: 1}.")
        for low, high in ((self.min, self.max), (self.min_ratio, self.max_ratio)):
            if low is not None and high is not None and low > high:
                raise ValueError(f"the minimum {low} is above the maximum {high}.")
        return self

    @property
    def target(self) -> str:
        return target(self.to, self.to_where)

    def complaint(self, count: int, other: int | None) -> str | None:
        rows = figures.count(count, "row")
        if self.min is not None and count < self.min:
            return f"{rows}, fewer than {self.min:,}"
        if self.max is not None and count > self.max:
            return f"{rows}, more than {self.max:,}"
        if other is None:
            return None
        against = f"{rows} against {other:,} in {self.target}"
        if self.min_ratio is None and self.max_ratio is None:
            return against if count != other else None
        if self.min_ratio is not None and count < Fraction(str(self.min_ratio)) * other:
            return f"{against}, a ratio under {self.min_ratio:g}"
        if self.max_ratio is not None and count > Fraction(str(self.max_ratio)) * other:
            return f"{against}, a ratio over {self.max_ratio:g}"
        return None


class RowCount(Rule):
    """The number of rows is within bounds, or within a ratio of another dataset's."""

    kind = "row_count"
    has_rate = False
    takes_nulls = False
    subject: Bounds
    per: Columns | None = Field(None, description="The bounds hold for each such group.")

    @model_validator(mode="after")
    def _as_many_columns(self) -> Self:
        as_many("to_columns", self.subject.to_columns, self.columns)
        return self

    @property
    def columns(self) -> tuple[str, ...]:
        return self.per or ()

    @property
    def _other_columns(self) -> tuple[str, ...]:
        return self.subject.to_columns or self.columns

    @property
    def other_datasets(self) -> tuple[str, ...]:
        return () if self.subject.to is None else (self.subject.to,)

    def scopes(self, dataset: str) -> list[Want]:
        theirs = [
            Want(to, self._other_columns, self.subject.to_where) for to in self.other_datasets
        ]
        return [Want(dataset, self.columns, self.where), *theirs]

    def checks(self, context: Context) -> Steps[list[Check]]:
        sides = yield from open_sides(*self.scopes(context.dataset))
        reads = zip(sides, (self.columns, self._other_columns), strict=False)
        scans = [scan_estimate(*read) for read in reads if needs_scan(*read)]
        reading = sum(scans[1:], scans[0]) if scans else None
        return [Fact(sides[0], partial(self._find, sides, bool(scans)), reading)]

    def _find(self, sides: list[Side], decoded: bool) -> Steps[Measurement]:
        bounds, own = self.subject, (yield from count_groups(sides[0], self.columns))
        pairs: list[tuple[Groups, int, int, int | None]]
        pairs = [(own, group, count, None) for group, count in enumerate(own.counts.tolist())]
        total, others = int(own.counts.sum()), 0
        if len(sides) > 1:
            other = yield from count_groups(sides[1], self._other_columns)
            pairs, others = self._paired(sides, own, other), int(other.counts.sum())
        pairs = pairs or [(own, -1, 0, 0 if len(sides) > 1 else None)]
        faults = [(pair, note) for pair in pairs if (note := bounds.complaint(pair[2], pair[3]))]
        examples = [self._example(sides[0], own, *p[:2], note) for p, note in faults[:MAX_EXAMPLES]]
        # A ratio to nothing holds for any count.
        empty = (not total or (len(sides) > 1 and not others)) and bounds.max != 0
        groups, remark = figures.count(len(pairs), "group"), figures.count(total, "row")
        if self.per and total:
            remark += f" in {groups}"
        if len(sides) > 1:
            remark += f" against {others:,} in {bounds.target}"
        plain = remark
        if faults:
            remark = plain = faults[0][1]
            if values := examples[0].values:
                group = ", ".join(f"{k}={'null' if v is None else v}" for k, v in values.items())
                plain = f"{len(faults):,} of {groups} out of bounds"
                remark = f"{plain}; {group} has {remark}"
        value = MeasuredValue.exactly(total, of="rows", expected=others if sides[1:] else None)
        if self.per:
            failing = (
                GroupValue(example.values, count, other)
                for example, ((_, _, count, other), _) in zip(examples, faults, strict=False)
                if example.values
            )
            value = replace(value, failing_groups=tuple(failing))
        else:
            value = replace(value, min=bounds.min, max=bounds.max)
        witnessed = examples if self.per else bool(faults)
        return finding(
            remark, witnessed, decoded=decoded, empty=empty, without_values=plain, value=value
        )

    def _paired(self, sides: list[Side], own: Groups, other: Groups) -> list[Any]:
        """Each group of either side, with both counts."""
        found = np.zeros(1, np.int64)
        if self.per:
            ours, theirs = codecs_between(sides[0], self.per, sides[1], self._other_columns)
            found = KeyIndex(theirs(other.keys.table)).find(ours(own.keys.table))
        counts = np.append(other.counts, 0)[found].tolist()
        pairs = [(own, group, int(own.counts[group]), count) for group, count in enumerate(counts)]
        lonely = np.setdiff1d(np.arange(len(other.counts)), found).tolist()
        return [*pairs, *((other, group, 0, int(other.counts[group])) for group in lonely)]

    def _example(self, side: Side, own: Groups, groups: Groups, group: int, note: str) -> Example:
        if not self.per or group < 0:
            return Example(None, note=note)
        (example,) = examples_of(groups.keys, np.array([group]), groups.keys.table.column_names)
        # The group of a stored column may be spread over any files.
        placed = groups is own and all(map(side.dataset.is_partition, self.per))
        return Example(example.position if placed else None, example.values, None, note, True)
