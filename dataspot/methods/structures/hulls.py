"""Points against a polygon: which lie outside it, and whether its vertices are among them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pyarrow as pa

from dataspot.checkers.geometry import ConvexPolygon, Points
from dataspot.datasets.rows import Rows
from dataspot.errors import DataError
from dataspot.keys.codec import Codec, encode
from dataspot.keys.index import KeyIndex
from dataspot.keys.membership import KeySet, key_set
from dataspot.methods.check import Goal, Measurement, Sampler, counted
from dataspot.methods.costs import BlockProfile, claim_ranks
from dataspot.methods.facts import finding
from dataspot.methods.hunts import extreme_rows, joined
from dataspot.methods.joins import codecs_between
from dataspot.methods.lookup import Finder, Matcher, Probes
from dataspot.methods.row_check import Faults, RowCheck, RowJudge, RowSampler
from dataspot.methods.scope import Side
from dataspot.methods.tally import ViolationCount, merge_tallies, tally_of
from dataspot.records import record
from dataspot.requests import Scan, Steps, ready
from dataspot.values.arrays import as_mask, whole
from dataspot.values.families import family
from dataspot.values.plain import plain

_DIGITS_IN_INT64 = 18
_POINT_WORK = 6

Axis = Callable[[pa.Array], np.ndarray]
"""Puts a coordinate of either dataset on one scale. It is given no nulls."""


def common_axis(ours: pa.Field, theirs: pa.Field) -> Axis:
    for field in (ours, theirs):
        if family(field.type) not in ("number", "null"):
            raise DataError(
                f"column {field.name!r} is {field.type}, but a coordinate must be a number",
                hint="Use numeric columns; for text files, set `types`.",
            )
    types = ours.type, theirs.type
    if not any(map(pa.types.is_decimal, types)) or any(map(pa.types.is_floating, types)):
        return _as_numbers
    shapes = [
        (t.precision - t.scale, t.scale) if pa.types.is_decimal(t) else (20, 0) for t in types
    ]
    digits, scale = np.max(shapes, axis=0).tolist()
    return partial(_as_units, scale) if digits + scale <= _DIGITS_IN_INT64 else _as_objects


def _as_numbers(column: pa.Array) -> np.ndarray:
    """As among keys, a decimal stands for the float that prints as it."""
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.string()).cast(pa.float64())
    return column.to_numpy()


def _as_units(scale: int, column: pa.Array) -> np.ndarray:
    """Stretching an axis changes neither convexity nor what lies inside."""
    return encode(column.cast(pa.decimal128(_DIGITS_IN_INT64, scale)))[0].to_numpy()


def _as_objects(column: pa.Array) -> np.ndarray:
    return np.array(column.to_pylist(), object)


@record
class Plane:
    columns: Sequence[str]
    axes: Sequence[Axis]

    def points(self, rows: Rows) -> tuple[Points, np.ndarray]:
        """The points of the rows that have no null, and which rows those are."""
        present = np.logical_and(*(as_mask(rows.table[name].is_valid()) for name in self.columns))
        if not present.any():
            return (np.empty(0), np.empty(0)), present
        table, pairs = rows.filter(present).table, zip(self.columns, self.axes, strict=True)
        x, y = (axis(whole(table[name])) for name, axis in pairs)
        return (x, y), present


class Vertices:
    """The search for a polygon's vertices among the points."""

    def __init__(self, rows: Rows, own: Codec, finder: Finder) -> None:
        self.unfound, self.finder, self._own = rows, finder, own

    @classmethod
    def among(cls, polygon: Side, rows: Rows, points: Side, columns: Sequence[str]) -> Steps[Self]:
        own, theirs = codecs_between(polygon, rows.table.column_names, points, columns)
        return cls(rows, own, (yield from Finder.survey(points, theirs, columns, True)))

    @property
    def probes(self) -> Probes:
        return Probes.of(self.unfound, self._own, self.finder.matcher.codec)

    def tick_off(self, points: Rows) -> None:
        found = KeyIndex(self.finder.matcher.codec(points.table))
        self.unfound = self.unfound.filter(~found.contains(self._own(self.unfound.table)))

    def strays(self) -> Steps[Measurement]:
        """Statistics may guide the search, but a miss takes a pass to confirm."""
        finder = self.finder
        if len(self.unfound) and not finder.streams(len(self.unfound)):
            self.tick_off((yield from finder.guided(self.probes)))
        if len(self.unfound):
            self.tick_off((yield from finder.stream(self.probes)))
        if not (count := len(self.unfound)):
            return finding("", False, decoded=True)
        subject = "1 vertex is" if count == 1 else f"{count:,} vertices are"
        remark = f"{subject} not among the points of {finder.side.dataset.name}"
        seen = tally_of(self.unfound, np.arange(count), self._own.columns)
        return replace(finding(remark, True, decoded=True), seen=seen)


class OutsideCheck(RowCheck):
    """Points outside the polygon. The scan also finds the vertices; a sample looks them up."""

    rate_of = "points"
    work_per_row = _POINT_WORK
    samples_tables = False

    def __init__(
        self, side: Side, plane: Plane, polygon: ConvexPolygon, vertices: Vertices
    ) -> None:
        self._vertices = vertices
        extents = map(plain, vertices.unfound.table.columns)
        box = {name: (min(v), max(v)) for name, v in zip(plane.columns, extents, strict=True)}
        fault = f"of {side.dataset.name} outside the polygon"
        test = partial(_outside, plane, polygon)
        super().__init__(side, plane.columns, test, fault, partial(_beyond, box))

    def exact(self) -> Steps[Measurement]:
        judge = RowJudge(self.side.scope, self.columns, (yield from self.test()))
        matcher, wanted = self._vertices.finder.matcher, key_set(self._vertices.probes.keys)
        step, merge = partial(_scanned, judge, matcher, wanted), partial(_merged, matcher)
        tally, found = yield from Scan(self.side.dataset, self.reading, step, merge)
        for points in found:
            self._vertices.tick_off(points)
        return counted(self.exact_method, tally)

    def samplers(self, goal: Goal) -> Steps[list[Sampler]]:
        finder, count = self._vertices.finder, len(self._vertices.unfound)
        # A pass for the vertices alone costs about as much as one that counts the points too.
        search = self.exact_estimate() if finder.streams(count) else finder.cost_of(count, True)
        return ready([RowSampler(goal, self, finder.profiles, search)])

    def hunt(self, budget: int, profiles: dict[str, BlockProfile]) -> Steps[np.ndarray]:
        dataset, found = self.side.dataset, [(yield from super().hunt(budget, profiles))]
        for name in self.columns:
            lows, highs = claim_ranks(dataset.claims(name))
            units = np.column_stack([lows.argsort(), highs.argsort()[::-1]]).ravel().tolist()
            hunt = extreme_rows(dataset, name, units, profiles[name], budget // 4)
            found.append((yield from hunt))
        return joined(found)


def _scanned(
    judge: RowJudge, matcher: Matcher, wanted: KeySet, rows: Rows
) -> tuple[ViolationCount, list[Rows]]:
    return judge.tally(rows), matcher.batch_matches(wanted, rows)


def _merged(
    matcher: Matcher, states: list[tuple[ViolationCount, list[Rows]]]
) -> tuple[ViolationCount, list[Rows]]:
    return merge_tallies(tally for tally, _ in states), matcher.merge([rows for _, rows in states])


def _outside(plane: Plane, polygon: ConvexPolygon, rows: Rows) -> Faults:
    points, present = plane.points(rows)
    bad = ~present
    bad[present] = polygon.outside(*points)
    return Faults(bad)


def _beyond(box: dict[str, tuple[Any, Any]], column: str, low: Any, high: Any, nulls: Any) -> bool:
    least, greatest = box[column]
    return (low is not None and low < least) or (high is not None and high > greatest)
