from __future__ import annotations

from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from pydantic import Field, model_validator

from dataspot import figures
from dataspot.datasets.source import Source
from dataspot.methods.buckets import Buckets, skipped
from dataspot.methods.check import Check, Measurement
from dataspot.methods.costs import scan_estimate
from dataspot.methods.facts import Fact, finding
from dataspot.methods.groups import count_groups, needs_scan
from dataspot.methods.scope import Side
from dataspot.methods.tally import Example
from dataspot.options import Names, Sql, Typed
from dataspot.requests import Steps, Want
from dataspot.rules.base import Column, Context, Rule
from dataspot.rules.expected_partitions import Expected, listed, series
from dataspot.rules.literals import read_as
from dataspot.values.arrays import as_mask, whole
from dataspot.values.families import is_text
from dataspot.values.meanings import require_comparable
from dataspot.values.plain import plain


class _Census(NamedTuple):
    """The expected partitions that are in scope."""

    found: int
    faults: list[str]
    """One for each of the others, such as "2026-03-01 is missing"."""


class Partitions(Rule):
    """All expected partitions are present and not empty. Timestamps fill buckets."""

    kind = "partitions"
    has_rate = False
    takes_nulls = False
    subject: Column
    values: Names | None = Field(None, description="The partitions expected.")
    from_: Typed | None = Field(None, alias="from", description="The first expected.")
    until: Typed | None = Field(None, description="The last expected, inclusive.")
    every: Typed | None = Field(
        None,
        description="The step, such as 1d, 6h, 1mo or a number. By default 1 or 1d, or 1h or 1mo if"
        " `from` ends in hours or months.",
    )
    except_: Names | None = Field(
        None, alias="except", description="Partitions that are not expected, such as holidays."
    )

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        stepped = [self.from_, self.until, self.every]
        if any(stepped) if self.values else not all(stepped[:2]):
            raise ValueError("`partitions` needs either `values`, or `from` and `until`.")
        _ = self._expected  # Mistakes show when the config is loaded.
        return self

    @cached_property
    def _expected(self) -> Expected:
        if self.values:
            return listed(self.values, self.except_ or ())
        return series(str(self.from_), str(self.until), self.every, self.except_ or ())

    def scopes(self, dataset: str) -> list[Want]:
        return [Want(dataset, where=self.where, keep=self._expected_files)]

    def checks(self, context: Context) -> Steps[list[Check]]:
        side = yield from self.open(context, self.columns, keep=self._expected_files)
        require_comparable(side.dataset.schema.field(self.subject))
        scans = needs_scan(side, self.columns)
        reading = scan_estimate(side, self.columns) if scans else None
        return [Fact(side, partial(self._find, side, scans), reading)]

    def _expected_files(self, source: Source, numbers: list[int]) -> list[int]:
        if self.subject not in source.partitions.names:
            return numbers
        field = source.partitions.field(self.subject)
        values = whole(source.constants(numbers, self.columns).column(0))
        if found := self._buckets(field, source.timezone):
            wanted = found[0].place(values) >= 0
        else:
            expected = set(plain(self._values(field, source.timezone)[0])) - {None}
            wanted = np.array([value in expected for value in plain(values)], bool)
        return [number for number, keep in zip(numbers, wanted, strict=True) if keep]

    def _find(self, side: Side, decoded: bool) -> Steps[Measurement]:
        field = side.dataset.schema.field(self.subject)
        if found := self._buckets(field, side.scope.timezone):
            census = yield from self._count_buckets(side, field, *found)
        else:
            census = yield from self._count_values(side, field)
        total = census.found + len(census.faults)
        if not total:
            remark = "`where`, `except` and the clock leave no partition to expect"
            return finding(remark, False, decoded=decoded, empty=True)
        # The notes quote the config, not the data, so they are always shown.
        faults = [Example(None, note=f"{self.subject}={fault}") for fault in census.faults]
        expected = figures.count(total, "expected partition")
        if not faults:
            return finding(f"{expected} found", False, decoded=decoded)
        remark = f"{len(faults):,} of {expected} missing or empty; {faults[0].note}"
        where = side.dataset.source.where
        if where is not None and self.subject in where.columns:
            quoted = f"where: {where.text}" if self.witnesses == "values" else "where"
            remark += f" (the dataset is limited by `{quoted}`)"
        elif not census.found and is_text(field.type):
            remark += " (the column is text, so its values must be written in just that way)"
        elif not census.found and not pa.types.is_timestamp(field.type):
            remark += f" (the column is {field.type})"
        return finding(remark, faults, decoded=decoded)

    def _buckets(self, field: pa.Field, timezone: str | None) -> tuple[Buckets, list[str]] | None:
        """For timestamps: the buckets, and the label of each span."""
        labels, spans = self._expected.labels, self._expected.spans
        if spans is None or not labels or not pa.types.is_timestamp(field.type):
            return None
        order = np.argsort(spans[:, 0], kind="stable")
        buckets = Buckets.of(spans[order, 0], spans[order, 1], field.type, timezone)
        return buckets, [labels[span] for span in order.tolist()]

    def _count_buckets(
        self, side: Side, field: pa.Field, buckets: Buckets, labels: list[str]
    ) -> Steps[_Census]:
        in_scope = partial(self._within_where, field, side.scope.timezone)
        in_folders = side.dataset.is_partition(self.subject)
        if in_folders:
            groups = yield from count_groups(side, self.columns)
            present = buckets.place(whole(groups.keys.table.column(0)))
            filled = present[groups.counts > 0]
        else:
            present = filled = yield from buckets.filled(side, self.subject)
        expected = np.flatnonzero(buckets.exists)
        lacking = np.setdiff1d(expected, filled)
        found = len(expected) - len(lacking)
        if self._column_filters and in_folders:  # A folder is named by its bucket's start.
            lacking = lacking[in_scope(buckets.beginnings(lacking))]
        elif self._column_filters:
            lacking = lacking[buckets.reached(lacking, in_scope)]
        faults = []
        for bucket, is_empty in zip(lacking.tolist(), np.isin(lacking, present), strict=True):
            label = labels[bucket // 2]
            if buckets.exists[bucket | 1]:
                label += f" ({'after' if bucket % 2 else 'before'} the clocks go back)"
            faults.append(_fault(label, is_empty))
        return _Census(found, faults)

    def _values(self, field: pa.Field, timezone: str | None) -> tuple[pa.Array, list[str]]:
        """The expected values, which are null where the column cannot hold them; and as text."""
        expected = self._expected
        if expected.spans is not None and not self.values:
            starts, stops = expected.spans.T
            expected = expected.keeping(~skipped(starts, stops, timezone))
        if pa.types.is_null(field.type):
            return pa.nulls(len(expected.labels)), expected.labels
        return read_as(expected.labels, field, timezone), expected.labels

    def _count_values(self, side: Side, field: pa.Field) -> Steps[_Census]:
        groups = yield from count_groups(side, self.columns)
        counts: dict[Any, int] = dict(
            zip(plain(groups.keys.table.column(0)), groups.counts.tolist(), strict=True)
        )
        counts.pop(None, None)
        values, labels = self._values(field, side.scope.timezone)
        in_scope = self._within_where(field, side.scope.timezone, values)
        found, faults = 0, []
        for label, value, is_expected in zip(labels, plain(values), in_scope, strict=True):
            if counts.get(value):
                found += 1
            elif is_expected:
                faults.append(_fault(label, value in counts))
        return _Census(found, faults)

    @property
    def _column_filters(self) -> list[Sql]:
        """The terms of `where` about this column alone. Others cannot excuse a partition."""
        terms = self.where.conjuncts() if self.where else []
        return [term for term in terms if term.columns == self.columns]

    def _within_where(self, field: pa.Field, timezone: str | None, values: pa.Array) -> np.ndarray:
        """A value that the column cannot hold is null here, and stays expected."""
        kept = as_mask(values.is_valid()).copy()
        for term in self._column_filters:
            table = pa.table([values.filter(kept)], schema=pa.schema([field]))
            kept[kept] = as_mask(term.test(table, timezone=timezone))
        return kept | as_mask(values.is_null())


def _fault(label: str, is_empty: bool) -> str:
    return f"{label} is {'empty' if is_empty else 'missing'}"
