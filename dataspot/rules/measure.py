from __future__ import annotations

from functools import partial
from typing import Self

import pyarrow as pa
from pydantic import Field, model_validator

from dataspot.errors import ConfigError, DataError
from dataspot.keys.codec import refuse_nested
from dataspot.keys.order import ordering_codec
from dataspot.methods.check import Check
from dataspot.methods.joins import codecs_between
from dataspot.methods.measures.exact import Measurer
from dataspot.methods.scope import open_sides
from dataspot.options import Count, Options, Ratio, Share, Size, SqlMeasure, Typed
from dataspot.requests import Steps, Want
from dataspot.rules.base import Columns, Context
from dataspot.rules.literals import number, refuse_inferred_text
from dataspot.rules.measuring.check import MeasureCheck
from dataspot.rules.measuring.comparisons import newest_files
from dataspot.rules.measuring.judging import Judge
from dataspot.rules.measuring.limits import Limits, bound_of
from dataspot.rules.paired import PairedRule, as_many, not_emptied
from dataspot.values.families import family, is_text
from dataspot.values.inferred import require_true_order

_RATIOS, _CLOSENESS = {"min_ratio", "max_ratio"}, {"rtol", "atol"}
_HIDDEN_VALUES = (
    "`witnesses` keeps this value out of reports, so earlier runs can give no baseline. "
    "Set `witnesses: values` on this rule."
)


class Baseline(Options):
    per: Columns | None = Field(None, description="The last such group is judged, such as a day.")
    last: Count | None = Field(
        None, ge=1, le=10_000, description="How many groups before it give the median."
    )
    runs: Count | None = Field(
        None, ge=1, le=10_000, description="How many earlier runs of --history give the median."
    )

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if _given(self) not in ({"per", "last"}, {"runs"}):
            raise ValueError("write it like {per: day, last: 7}, or like {runs: 7}.")
        return self


class Measure(PairedRule):
    """SQL over aggregates is within bounds, or close to another dataset's or to a baseline."""

    kind = "measure"
    has_rate = False
    takes_nulls = False
    subject: SqlMeasure
    min: Typed | None = Field(None, description="The least value allowed.", examples=[0])
    max: Typed | None = Field(None, description="The greatest value allowed.")
    per: Columns | None = Field(None, description="The rule must hold in each such group.")
    to_measure: SqlMeasure | None = Field(
        None, description="SQL over aggregates of the other dataset; by default the same."
    )
    to_columns: Columns | None = Field(None, description="The other dataset's names for `per`.")
    baseline: Baseline | None = Field(
        None, description="Compares with the median of earlier groups, or of earlier runs."
    )
    min_ratio: Ratio | None = Field(None, description="Least ratio to the expected value.")
    max_ratio: Ratio | None = Field(None, description="Greatest ratio to the expected value.")
    rtol: Share | None = Field(
        None,
        description="Allowed difference, as a share of the expected value. "
        "By default only what rounding floats can cause.",
    )
    atol: float = Field(0, ge=0, allow_inf_nan=False, description="Allowed absolute difference.")
    max_memory: Size = Field(
        10**9,
        description="Caps the values held for exact quantiles and DISTINCT. By default 1GB.",
    )

    @model_validator(mode="after")
    def _compares_with_one_thing(self) -> Self:
        given = _given(self)
        relative = sorted(given & (_RATIOS | _CLOSENESS))
        if {"to", "baseline"} <= given:
            raise ValueError("`to` and `baseline` both give the expected value. Keep one.")
        if relative and not given & {"to", "baseline"}:
            raise ValueError(f"`{relative[0]}` needs `to` or `baseline` to compare with.")
        if not given & {"min", "max", "to", "baseline"}:
            raise ValueError("`measure` needs `min`, `max`, `to` or `baseline`.")
        if self.baseline and not relative:
            raise ValueError("`baseline` needs `min_ratio`, `max_ratio`, `rtol` or `atol`.")
        if given & _RATIOS and given & _CLOSENESS:
            raise ValueError("give either `min_ratio` and `max_ratio`, or `rtol` and `atol`.")
        if self.per and self.baseline and self.baseline.runs:
            raise ValueError(
                "a report keeps one value for a rule, so `per` cannot have a baseline of `runs`. "
                "Write a rule with `where` for each group."
            )
        if len(set(self._grouping)) < len(self._grouping):
            raise ValueError("`per` and `baseline` name the same column. Remove it from `per`.")
        as_many("to_columns", self.to_columns, self.per or ())
        return self

    @model_validator(mode="after")
    def _bounds_fit(self) -> Self:
        """As far as that is known without the data."""
        ends = number(self.min or ""), number(self.max or "")
        for low, high in (ends, (self.min_ratio, self.max_ratio)):
            if low is not None and high is not None and low > high:
                raise ValueError(f"the minimum {low} is above the maximum {high}. Swap them.")
        no_data = pa.table({name: pa.nulls(0) for name in self.subject.columns})
        try:
            types = [self.subject.type_in(no_data, timezone="UTC")]
        except DataError:
            return self
        if (call := self.subject.sole_call) and call.function in ("sum", "avg"):
            moments = [pa.timestamp("us")] if call.function == "avg" else []
            types = [*moments, pa.duration("us"), pa.float64()]  # The column's type decides.
        for type_ in types:
            try:
                self._limits(pa.field(self.subject.text, type_), "UTC")
                return self
            except ConfigError as error:
                problem = str(error)
        raise ValueError(problem)

    @model_validator(mode="after")
    def _runs_keep_their_values(self) -> Self:
        if self._loses_its_baseline:
            raise ValueError(_HIDDEN_VALUES)
        return self

    @property
    def _loses_its_baseline(self) -> bool:
        needs_values = self.baseline is not None and self.baseline.runs is not None
        return needs_values and self._quotes_data and self.witnesses != "values"

    @property
    def columns(self) -> tuple[str, ...]:
        return self.subject.columns

    @property
    def _grouping(self) -> tuple[str, ...]:
        return (*(self.per or ()), *self._periods)

    @property
    def _periods(self) -> tuple[str, ...]:
        return (self.baseline and self.baseline.per) or ()

    def scopes(self, dataset: str) -> list[Want]:
        keep = None
        if self.baseline and self.baseline.last:
            keep = partial(newest_files, self._periods, self.baseline.last)
        own = Want(dataset, _once(self.columns, self._grouping), self.where, keep=keep)
        columns = _once(
            (self.to_measure or self.subject).columns, self.to_columns or self._grouping
        )
        return [own, *(Want(to, columns, self.to_where) for to in self.other_datasets)]

    def checks(self, context: Context) -> Steps[list[Check]]:
        if self._loses_its_baseline:  # By the config's `defaults`, which came after validation.
            raise ConfigError(_HIDDEN_VALUES)
        sides = yield from open_sides(*self.scopes(context.dataset))
        aggregates = self.subject, self.to_measure or self.subject
        groupings = self._grouping, self.to_columns or self._grouping
        measurers = [
            Measurer(*parts, self.max_memory, trust_statistics=self.mode != "exact")
            for parts in zip(sides, aggregates, groupings, strict=False)
        ]
        own, schema = measurers[0], sides[0].dataset.schema
        require_true_order(schema, self._periods)
        refuse_nested(schema, self._periods)
        ordering_codec(schema, self._periods)
        if self.to is not None:  # Type errors come before any reading.
            codecs_between(sides[0], groupings[0], sides[1], groupings[1])
            self._require_numbers(pa.field(aggregates[1].text, measurers[1].type))
        if is_text(own.type) and any(number(end or "") is not None for end in (self.min, self.max)):
            for name in self.columns:
                refuse_inferred_text(schema.field(name), "measure")
        field = pa.field(self.subject.text, own.type)
        judge = Judge(
            field=field,
            limits=self._limits(field, sides[0].scope.timezone),
            zones=(sides[0].scope.timezone, sides[-1].scope.timezone),
            has_groups=bool(self.per),
            by_file=own.grouper.by_file,
            allow_empty=self.allow_empty,
            quotes_data=self._quotes_data,
        )
        check = MeasureCheck(self, context, measurers, judge)
        return [check] if self.to is None else [check, *not_emptied(sides[1], self.to_where)]

    @property
    def _quotes_data(self) -> bool:
        """The sum of one row is that row's value. Only counts give none away."""
        calls = [*self.subject.calls, *(self.to_measure.calls if self.to_measure else ())]
        return any(call.function not in ("count", "count_if") for call in calls)

    def _limits(self, field: pa.Field, timezone: str | None) -> Limits:
        self._require_numbers(field)
        low, high = (bound_of(key, getattr(self, key), field, timezone) for key in ("min", "max"))
        if low and high and low.value > high.value:
            raise ConfigError(f"`min` {low.text} is above `max` {high.text}", hint="Swap them.")
        return Limits(
            min=low,
            max=high,
            min_ratio=self.min_ratio,
            max_ratio=self.max_ratio,
            rtol=self.rtol,
            atol=self.atol,
        )

    def _require_numbers(self, field: pa.Field) -> None:
        relative = sorted(_given(self) & (_RATIOS | _CLOSENESS))
        if relative and family(field.type) not in ("number", "null"):
            cause = f"`{relative[0]}` needs a number, but {field.name} is of type {field.type}"
            raise ConfigError(cause, hint="Use `min` and `max`, or make it a number in the SQL.")


def _given(options: Options) -> set[str]:
    return {name for name in options.model_fields_set if getattr(options, name) is not None}


def _once(*names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for some in names for name in some))
