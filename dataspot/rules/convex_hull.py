from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from dataspot.checkers.geometry import ConvexPolygon, PolygonFault, convex_polygon
from dataspot.datasets.rows import Rows
from dataspot.methods.check import Check, Measurement
from dataspot.methods.costs import Estimate, scan_estimate
from dataspot.methods.facts import Fact, finding
from dataspot.methods.scope import Side, collect, count_in_scope
from dataspot.methods.structures.hulls import OutsideCheck, Plane, Vertices, common_axis
from dataspot.methods.structures.items import ItemLimits
from dataspot.methods.tally import examples_of
from dataspot.options import Typed
from dataspot.requests import Steps, ready
from dataspot.rules.base import Context
from dataspot.rules.paired import MatchingRule, not_emptied
from dataspot.values.meanings import require_comparable

MAX_VERTICES = 2_000_000


class ConvexHull(MatchingRule):
    """Points of `to` outside the polygon that this dataset's rows form. A polygon that is not
    convex, or has a vertex that is no such point, fails outright."""

    kind = "convex_hull"
    needs_row_order = True
    to: Typed = Field(description="The dataset of points.")

    @model_validator(mode="after")
    def _two_columns(self) -> Self:
        if len(self.subject) != 2:
            raise ValueError("`convex_hull` takes two columns, as in [x, y].")
        return self

    def checks(self, context: Context) -> Steps[list[Check]]:
        own, points = yield from self.open_both(context, self.columns, self.other_columns)
        return [*(yield from self._checks(own, points)), *not_emptied(points, self.to_where)]

    def _checks(self, own: Side, points: Side) -> Steps[list[Check]]:
        for side, columns in ((own, self.columns), (points, self.other_columns)):
            for name in columns:
                require_comparable(side.dataset.schema.field(name))
        pairs = zip(self.columns, self.other_columns, strict=True)
        axes = [
            common_axis(own.dataset.schema.field(a), points.dataset.schema.field(b))
            for a, b in pairs
        ]
        vertices = yield from self._vertices(own)
        if not len(vertices):
            return [Fact(own, partial(_no_polygon, points), scan_estimate(points, ()))]
        polygon = _polygon(Plane(self.columns, axes), vertices)
        if isinstance(polygon, Measurement):
            return [Fact(own, partial(ready, polygon), scan_estimate(own, self.columns))]
        search = yield from Vertices.among(own, vertices, points, self.other_columns)
        return [
            OutsideCheck(points, Plane(self.other_columns, axes), polygon, search),
            Fact(own, search.strays, Estimate()),  # OutsideCheck includes this cost.
        ]

    def _vertices(self, own: Side) -> Steps[Rows]:
        """A null vertex that is not skipped is kept, so that the rule fails on it."""
        side = own if self.nulls == "skip" else own.with_nulls(self.columns, "value")
        rows = side.dataset.rows
        if rows > MAX_VERTICES and side.scope.filters:
            rows = yield from count_in_scope(side)
        hint = "Put the rule on the polygon, with `to` the points."
        ItemLimits(MAX_VERTICES, hint=hint).enforce(rows)
        return (yield from collect(side, self.columns))


def _polygon(plane: Plane, vertices: Rows) -> ConvexPolygon | Measurement:
    points, present = plane.points(vertices)
    if present.all():
        found = convex_polygon(*points)
    else:
        found = PolygonFault("has a null vertex", int(present.argmin()))
    if isinstance(found, ConvexPolygon):
        return found
    (example,) = examples_of(vertices, np.array([found.vertex or 0]), plane.columns)
    remark = f"the polygon {found.reason}"
    return finding(remark, [replace(example, note=remark)], decoded=True)


def _no_polygon(points: Side) -> Steps[Measurement]:
    if count := (yield from count_in_scope(points)):
        remark = f"the polygon has no vertex, but {points.dataset.name} has points"
    else:
        remark = "no vertex and no point in scope"
    return finding(remark, count > 0, decoded=True, empty=not count)
