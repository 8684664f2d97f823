"""From a schema to the checks that measure it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import accumulate, chain
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from pandera import dtypes

from dataspot.datasets.dataset import Dataset
from dataspot.errors import ConfigError
from dataspot.methods.check import Check, Goal
from dataspot.methods.facts import Fact, finding
from dataspot.methods.row_check import RowCheck
from dataspot.methods.scope import Side, open_sides
from dataspot.requests import Steps, Want, ready
from dataspot.rules.pandera_schema.advisories import advisory, warned
from dataspot.rules.pandera_schema.binding import bind
from dataspot.rules.pandera_schema.declared import (
    Obstacle,
    SchemaPart,
    Vouched,
    label_of,
    left_to_pandera,
    levels,
    load_schema,
    obstacle_of,
    parts_of,
)
from dataspot.rules.pandera_schema.delegation import validate_whole
from dataspot.rules.pandera_schema.dtypes import is_category, judges_values
from dataspot.rules.pandera_schema.fields import BoundColumn
from dataspot.rules.pandera_schema.hunting import Contradictions
from dataspot.rules.pandera_schema.judge import Judge, Test
from dataspot.rules.pandera_schema.keys import unique_check, unique_keys
from dataspot.rules.pandera_schema.matching import ColumnMatches, Match
from dataspot.rules.pandera_schema.misshapen import misshapen
from dataspot.rules.pandera_schema.whole import WholeCheck
from dataspot.usercode import UserCode

if TYPE_CHECKING:
    from dataspot.rules.pandera import Pandera

# Costs for each row, in the planner's unit: the time to decode one value.
_COLUMN_WORK = 1
_CHECK_WORK = 0.5
_PYTHON_WORK = 16
_PYTHON_ROW_WORK = 1000


def assemble(rule: Pandera, origin: UserCode, dataset: str) -> Steps[list[Check]]:
    schema, vouched = load_schema(origin), Vouched(rule.row_wise)
    vouched.verify(schema)
    if not any((schema.columns, schema.checks, schema.index, schema.dtype, schema.unique)):
        raise ConfigError("the schema checks nothing", hint="List its `columns`.")
    named = tuple(name for name in schema.columns if isinstance(name, str))
    want = Want(dataset, (), rule.where, peek=named)
    (side,) = yield from open_sides(want)
    layout = ColumnMatches(schema, side.dataset)
    assembly = _Assembly(rule, origin, schema, layout, want)
    obstacles = list(left_to_pandera(schema, vouched))
    keeps_shape = all(obstacle.declarable for obstacle in obstacles)
    faults = list(layout.faults()) if keeps_shape else []
    unfit = {fault.column for fault in faults if fault.column is not None}
    if faults and (obstacles or assembly.looks_across_columns or levels(schema)):
        return [misshapen(side, faults, rows_checked=False, columns_checked=False)]
    keys = list(unique_keys(schema, layout)) if keeps_shape else []
    checks = []
    if faults:
        judged = chain(filter(assembly.is_read, layout.matches), *keys)
        columns_checked = all(match.column not in unfit for match in judged)
        checks.append(misshapen(side, faults, rows_checked=True, columns_checked=columns_checked))
    steps = assembly.delegated(obstacles) if obstacles else assembly.column_by_column(keys, unfit)
    checks += yield from steps
    if missing := dict(layout.warnings()):
        checks.append(Fact(side, partial(ready, warned(finding("", False), missing))))
    return checks


class _Assembly:
    def __init__(
        self, rule: Pandera, origin: UserCode, schema: Any, layout: ColumnMatches, want: Want
    ) -> None:
        self._rule, self._origin, self._schema = rule, origin, schema
        self._layout, self._want = layout, want
        self._warns = any(c.raise_warning for part in parts_of(schema) for c in part.checks)

    @cached_property
    def looks_across_columns(self) -> bool:
        checks = (check for column in self._schema.columns.values() for check in column.checks)
        return bool(self._schema.checks) or any(check.groupby for check in checks)

    def column_by_column(
        self, keys: Sequence[Sequence[Match]], unfit: Collection[str]
    ) -> Steps[list[Check]]:
        """Leaves out the `unfit` columns."""
        layout = self._layout
        for_rows = [m for m in layout.matches if m.column not in unfit and self.is_read(m)]
        keys = [key for key in keys if not any(match.column in unfit for match in key)]
        matches = list(dict.fromkeys([*for_rows, *(match for key in keys for match in key)]))
        side, want, fields = yield from bind(self._want, layout, matches)
        by_match = dict(zip(matches, fields, strict=True))
        checks = [self._rows(side, fields[: len(for_rows)], warnings=False)]
        for key in dict.fromkeys(map(tuple, keys)):
            parts = [by_match[match] for match in key]
            checks.append((yield from unique_check(self._origin, layout, want, parts)))
        if self._warns:
            checks.append(self._advisory(self._rows(side, fields[: len(for_rows)], warnings=True)))
        return checks

    def delegated(self, obstacles: Sequence[Obstacle]) -> Steps[list[Check]]:
        layout = self._layout
        index, as_text = {}, []
        for match in sorted(layout.matches, key=lambda match: match.component):
            component = layout.components[match.component]
            if component.level is not None and match.column in layout.names:
                index[match.column] = component.name
            if isinstance(component.dtype, dtypes.String) and match.column is not None:
                as_text.append(match.column)
        columns = (*layout.columns, *index)
        (side,) = yield from open_sides(replace(self._want, columns=columns, as_text=as_text))
        stored = (field for group in layout.alike for field in group[0].layout.schema)
        categorical = {f.name for f in stored if pa.types.is_dictionary(f.type)} & {*columns}

        def check(warnings: bool) -> Check:
            judge = partial(validate_whole, self._schema, index, categorical, warnings)
            return _named(WholeCheck(side, columns, judge, obstacles, self._rule.max_memory))

        return [check(False), *([self._advisory(check(True))] if self._warns else [])]

    def is_read(self, match: Match) -> bool:
        """Whether rows can fail by this column, or a check may look at it."""
        component = self._layout.components[match.component]
        if self.looks_across_columns or component.level is not None:
            return True
        declared, dtype = component.declared, component.dtype
        if declared.checks or declared.parsers or not declared.nullable or component.coerce:
            return True
        return dtype is not None and (judges_values(dtype) or self._layout.is_untyped(match))

    def _rows(self, side: Side, fields: Sequence[BoundColumn], warnings: bool) -> Check:
        owners = [self._layout.components[field.match.component] for field in fields]
        chosen = [
            (Test(at, number, label_of(None if at is None else fields[at].name, check)), check)
            for at, owner in [*enumerate(o.declared for o in owners), (None, self._schema)]
            for number, check in enumerate(owner.checks)
            if check.raise_warning == warnings
        ]
        numbered = any(
            t.field is not None and fields[t.field].match.column is None for t, _ in chosen
        )
        if numbered and side.dataset.table is not None:
            cause = "the schema checks an index of row numbers, and a table in a database has none"
            raise ConfigError(cause, hint="Name the index after a column, or remove its checks.")
        vouched = Vouched(self._rule.row_wise)
        obstacles = [
            obstacle_of(check, "the frame" if test.field is None else repr(fields[test.field].name))
            for test, check in chosen
            if not vouched.covers(check)
        ]
        judge = Judge(
            self._origin,
            fields,
            _told_apart([test for test, _ in chosen]),
            checks_types=not warnings,
            sees_all=bool(obstacles),
            first_rows=_first_rows(side.dataset) if levels(self._schema) else None,
        )
        # Witnesses show only the first columns, so those with checks come first.
        shown = sorted(
            zip(fields, owners, strict=True), key=lambda pair: not pair[1].declared.checks
        )
        columns = tuple(dict.fromkeys(f.name for f, _ in shown if f.match.column is not None))
        if obstacles:
            limit = self._rule.max_memory
            return _named(WholeCheck(side, columns, judge.findings, obstacles, limit), fields)
        hunt = Contradictions(fields, self._layout.components, side.dataset.schema)
        check = RowCheck(side, columns, judge, "", hunt)
        check.work_per_row = _work(owners, chosen)
        return _named(check, fields)

    def _advisory(self, check: Check) -> Check:
        rule = self._rule
        goal = Goal(
            detect=rule.detect, mode=rule.mode, max_draws=rule.max_draws, max_bytes=rule.max_bytes
        )
        return advisory(check, goal)


def _named(check: Check, fields: Sequence[BoundColumn] = ()) -> Check:
    hints = (f" (some text in {f.name!r} does not fit. {f.hint})" for f in fields if f.hint)
    check.name, check.fault = "rows", "failing the schema" + next(hints, "")
    return check


def _told_apart(tests: Sequence[Test]) -> list[Test]:
    seen, distinct = Counter[str](), []
    for test in tests:
        seen[test.label] += 1
        suffix = f" #{seen[test.label]}" if seen[test.label] > 1 else ""
        distinct.append(replace(test, label=test.label + suffix))
    return distinct


def _first_rows(dataset: Dataset) -> dict[int, int]:
    sizes = (part.rows for part in dataset.parts)
    return dict(zip((p.number for p in dataset.parts), accumulate(sizes, initial=0), strict=False))


def _work(owners: Sequence[SchemaPart], checks: Sequence[tuple[Test, Any]]) -> float:
    work = 0.0
    for owner in owners:
        by_value = owner.dtype is not None and judges_values(owner.dtype)
        in_python = owner.declared.parsers or (by_value and not is_category(owner.dtype))
        work += _PYTHON_WORK if in_python else _COLUMN_WORK
    for test, check in checks:
        in_python = _PYTHON_ROW_WORK if test.field is None else _PYTHON_WORK
        work += in_python if check.element_wise else _CHECK_WORK
    return work
