"""Which rows a rule is about: its filter, and how it treats nulls.

A row is *live* if it meets the filter and the rule must test its values. Under `nulls: fail` a row
with a null is in scope too, but is a violation without being tested.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pyarrow as pa

from dataspot.datasets.dataset import Dataset
from dataspot.datasets.reading import UnitReader
from dataspot.datasets.rows import ROW_BITS, Rows
from dataspot.errors import DataError
from dataspot.formats.base import Format
from dataspot.keys.codec import own_codec
from dataspot.methods.group_counts import GroupCounts
from dataspot.methods.sinks import Sink
from dataspot.methods.tally import ViolationCount, tally_of
from dataspot.records import record
from dataspot.requests import Fold, Open, Scan, Steps, Visit, Want, always, chained
from dataspot.values.arrays import as_mask, whole
from dataspot.values.families import is_text
from dataspot.values.fields import holds_elements

if TYPE_CHECKING:
    from dataspot.sql import Expression

Nulls = Literal["skip", "fail", "value"]


@record
class Scope:
    filters: tuple[Expression, ...] = ()
    timezone: str | None = None
    null_columns: tuple[str, ...] = ()
    nulls: Nulls = "skip"
    typed: Callable[[pa.Table], pa.Table] | None = None
    """Gives the filters their columns' types back, where the rule reads those as text."""
    sinks: tuple[Sink[Any], ...] = ()
    """What takes the rows that fail, beside the witnesses."""
    write_order: tuple[int, ...] = ()
    """By file number, the rank of when it was written. Empty if that follows the row order."""
    per: tuple[str, ...] = ()
    """The columns whose groups must each keep the rule alone."""
    files_are_grouped: bool = False
    """Whether each file lies in one group of `per`."""

    def reading(self, columns: Sequence[str]) -> tuple[str, ...]:
        """These columns, and those that the scope itself needs."""
        filtered = (name for term in self.filters for name in term.columns)
        return tuple(dict.fromkeys([*columns, *self.null_columns, *self.per, *filtered]))

    def masks(self, rows: Rows) -> tuple[np.ndarray | None, np.ndarray | None]:
        """Masks of the live rows (None means all), and of those that fail as null (None: none)."""
        live = None
        seen = rows if self.typed is None else Rows(self.typed(rows.table), rows.where)
        for term in self.filters:  # Earlier terms guard later ones, as in `x <> '' AND x::int > 0`.
            kept = as_mask(term.test(seen.filter(live).table, timezone=self.timezone))
            if live is None:
                live = kept.copy()
            else:
                live[live] = kept
        holes = [rows.table[name] for name in self.null_columns if rows.table[name].null_count]
        if self.nulls == "value" or not holes:
            return live, None
        null = np.logical_or.reduce([as_mask(column.is_null()) for column in holes])
        null, live = (null, ~null) if live is None else (null & live, ~null & live)
        return live, null if self.nulls == "fail" else None

    def live(self, rows: Rows) -> Rows:
        return rows.filter(self.masks(rows)[0])

    def split(self, rows: Rows, shown: Sequence[str]) -> tuple[Rows, ViolationCount]:
        """The live rows, and a tally whose `rows` are in scope and whose `count` fail as null."""
        live, failing = self.masks(rows)
        kept = rows.filter(live)
        failed = ViolationCount()
        if failing is not None:
            failed = self.failing_nulls(rows, failing, shown)
        return kept, replace(failed, rows=len(kept) + failed.count)

    def failing_nulls(
        self, rows: Rows, failing: np.ndarray, shown: Sequence[str]
    ) -> ViolationCount:
        """The tally of the rows that `masks` says fail as null."""
        keys = self.group_keys(rows)
        tally = tally_of(rows, np.flatnonzero(failing), shown, extra=keys, sinks=self.sinks)
        groups = self.count_groups(rows, failing, shown, among=failing)
        return replace(tally, rows=tally.count, groups=groups)

    def group_keys(self, rows: Rows) -> dict[str, pa.Array]:
        """For witnesses, so that each tells which group it is in."""
        return {name: rows.table[name] for name in self.per}

    def count_groups(
        self, rows: Rows, bad: np.ndarray, shown: Sequence[str], among: np.ndarray | None
    ) -> GroupCounts | None:
        """`bad` and `among` are masks over `rows`, which are in order.

        Without `among`, all of them are in scope.
        """
        if not self.per:
            return None
        rows = rows.select([*self.per, *shown]).filter(among)
        bad = bad if among is None else bad[among]
        if not len(rows):
            return None
        first_file, last_file = rows.at(np.array([0, len(rows) - 1])) >> ROW_BITS
        if self.files_are_grouped and first_file == last_file:
            return GroupCounts.of_one(self.per, rows, bad)
        return GroupCounts.of(self.per, rows, bad)


@record
class Side:
    """A dataset, as one side of a rule sees it."""

    dataset: Dataset
    scope: Scope

    @property
    def may_be_narrow(self) -> bool:
        """Whether a filter, or the null counts in statistics, suggest many rows out of scope."""
        skipped = self.scope.null_columns if self.scope.nulls == "skip" else ()
        nulls = sum(count or 0 for name in skipped for count in self.dataset.claims(name).nulls)
        return bool(self.scope.filters) or nulls > self.dataset.expected_rows / 4

    def with_groups(self, per: Sequence[str]) -> Side:
        _refuse_elements(self.dataset, per)
        own_codec(self.dataset.schema, per)  # Refuses a type whose values cannot be compared.
        grouped = self.dataset.constant_in_files(per)
        return Side(self.dataset, replace(self.scope, per=tuple(per), files_are_grouped=grouped))

    def with_nulls(self, columns: Sequence[str], nulls: Nulls) -> Side:
        return Side(self.dataset, replace(self.scope, null_columns=tuple(columns), nulls=nulls))


def open_sides(*wants: Want) -> Steps[list[Side]]:
    sides = []
    for want, (dataset, residual) in zip(wants, (yield from Open(wants)), strict=True):
        scope = Scope(residual, dataset.shape.timezone)
        single_valued = [name for name in want.columns if name not in want.elements]
        _refuse_elements(dataset, scope.reading(single_valued))
        if fields := [field for field in dataset.unparsed if field.name in scope.reading(())]:
            scope = replace(scope, typed=partial(_typed, dataset.source.format, fields))
        scope.masks(Rows.empty(dataset.schema, dataset.schema.names))  # Type errors come early.
        sides.append(Side(dataset, scope))
    return sides


def _refuse_elements(dataset: Dataset, columns: Sequence[str]) -> None:
    """Keys, filters and aggregates need one value for each row."""
    for name in columns:
        if holds_elements(dataset.schema.field(name)):
            raise DataError(
                f"{name!r} has many values in a row, so it cannot be a key or be used in a filter",
                hint="Only rules that judge one row at a time, such as `range` or `expression`, "
                f"take list elements. The whole list, {name.partition('[]')[0]!r}, can be a key.",
            )


def _typed(format: Format, fields: Sequence[pa.Field], table: pa.Table) -> pa.Table:
    for field in fields:
        if not is_text(field.type):
            values = format.parse(whole(table[field.name]), field.type)
            table = table.set_column(table.column_names.index(field.name), field, values)
    return table


def collect(side: Side, columns: Sequence[str]) -> Steps[Rows]:
    """All live rows, on the driver. The caller checks that they fit."""
    step = partial(_live_columns, side.scope, columns)
    pieces = yield from Scan(side.dataset, side.scope.reading(columns), step, chained)
    return Rows.concat(pieces or [Rows.empty(side.dataset.schema, columns)])


def fetch(side: Side, columns: Sequence[str], positions: np.ndarray) -> Steps[Rows]:
    """The rows at these positions, in order and each once, with the scope's columns too."""
    dataset, columns = side.dataset, side.scope.reading(columns)
    jobs = {
        unit: partial(UnitReader.read_at, columns=columns, positions=wanted)
        for unit, wanted in dataset.by_unit(np.unique(positions))
    }
    pieces = list((yield from Visit(dataset, jobs)).values())
    return Rows.concat(pieces or [Rows.empty(dataset.schema, columns)])


def has_rows(side: Side) -> Steps[bool]:
    """Whether any row meets the filters. Stops at the first that does."""
    dataset, scope = side.dataset, replace(side.scope, null_columns=())
    if not scope.filters or not dataset.expected_rows:
        return dataset.expected_rows > 0
    runs = [(range(len(dataset.units))[::-1], partial(_any_live, scope))]
    return bool((yield from Fold(dataset, scope.reading(()), runs, stops_early=True))[0])


def count_in_scope(side: Side) -> Steps[int]:
    """The rows in scope, those that fail as null included. Takes a pass."""
    step = partial(_rows_in_scope, side.scope)
    return (yield from Scan[int](side.dataset, side.scope.reading(()), step, sum, always))


def _rows_in_scope(scope: Scope, rows: Rows) -> int:
    live, failing = scope.masks(rows)
    return len(rows) if live is None else int((live if failing is None else live | failing).sum())


def _any_live(scope: Scope, batches: Iterator[Rows]) -> bool:
    return any(len(scope.live(rows)) for rows in batches)


def _live_columns(scope: Scope, columns: Sequence[str], rows: Rows) -> list[Rows]:
    return [scope.live(rows).select(columns)]
