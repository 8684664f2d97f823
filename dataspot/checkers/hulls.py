"""Convexity and hullness, in a logarithmic number of queries.

A closed polygon is convex when its edges' angles never decrease over one full turn. So this is
Sort-Check-II on angles: a fixed search splits arcs of the ring, and checks each split's chords
against the edges at their ends. The vertices whose searches succeed form a convex polygon.
"""

from __future__ import annotations

from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise
from numbers import Integral, Real
from typing import Any

import numpy as np

from dataspot.checkers.geometry import PolygonFault, convex_polygon, is_finite, turn
from dataspot.checkers.result import CheckerRun, CheckResult, Counterexample
from dataspot.checkers.sequences import Reader, Virtual
from dataspot.errors import DataError

Point = tuple[Any, Any]
Outside = Callable[[Point], bool]


def check_convex(
    polygon: Any, *, distance: float = 0.01, confidence: float = 0.95, seed: int | str | None = None
) -> CheckResult:
    """Bound the share of (x, y) vertices whose removal leaves a convex polygon that winds once."""
    return check_enclosed((), polygon, distance=distance, confidence=confidence, seed=seed)


def check_enclosed(
    points: Any,
    polygon: Any,
    *,
    distance: float = 0.01,
    confidence: float = 0.95,
    seed: int | str | None = None,
) -> CheckResult:
    """As `check_convex`, and bound the share of `points` outside the polygon that is left."""
    check = CheckerRun(distance, confidence, seed)
    inner, ring = Reader(points, "points"), Reader(polygon, "polygon")
    return check.result(_enclosure(check, inner, ring), inner.queries + ring.queries)


def check_hull(
    points: Any,
    hull: Any,
    *,
    distance: float = 0.01,
    confidence: float = 0.95,
    seed: int | str | None = None,
) -> CheckResult:
    """Check a convex hull program. `hull` lists positions in `points`, in order around the hull."""
    check = CheckerRun(distance, confidence, seed)
    inner, pointers = Reader(points, "points"), Reader(hull, "hull")

    def vertex(place: int) -> Any:
        position = pointers[place]
        if not isinstance(position, Integral):
            hint = "For a polygon of coordinates, use check_enclosed."
            raise DataError(f"{position!r} is not a position", f"hull[{place}]", hint)
        if not 0 <= int(position) < inner.length:
            raise _Refuted(pointers.witness("the hull names no point", place))
        return inner[int(position)]

    finding = _enclosure(check, inner, Reader(Virtual(vertex, pointers.length), "hull"))
    return check.result(finding, inner.queries + pointers.queries)


class _Refuted(Exception):
    """Carries a counterexample out of a search."""


def _enclosure(check: CheckerRun, points: Reader, ring: Reader) -> float | Counterexample:
    try:
        outside, concavity = _convexity(check, ring)
        positions, strays = check.positions(points.length)
        for position in positions:
            point = _point(points, position, "points")
            if point is None or outside(point):
                return points.witness("a point lies outside the polygon", position)
    except _Refuted as refuted:
        return refuted.args[0]
    return max(concavity, strays)


def _convexity(check: CheckerRun, ring: Reader) -> tuple[Outside, float]:
    positions, bound = check.positions(ring.length)
    if bound:
        search = _Search(ring)
        for position in positions:
            search.reach(position)
        return search.outside, bound
    vertices = np.array([_vertex(ring, place) for place in positions], object).reshape(-1, 2)
    polygon = convex_polygon(*vertices.T)
    if isinstance(polygon, PolygonFault):
        at = () if polygon.vertex is None else (polygon.vertex,)
        raise _Refuted(ring.witness(f"the polygon {polygon.reason}", *at))
    return lambda point: bool(polygon.outside(*np.array([point], object).T)[0]), 0.0


class _Search:
    """The fixed search over a ring's arcs. Position `end` is the first vertex again."""

    def __init__(self, ring: Reader) -> None:
        self._ring = ring
        self._vertices: dict[int, Point] = {}
        self._verified: set[tuple[int, ...]] = set()
        self._end = ring.length
        self._origin = self._at(0)
        while self._end > 1 and self._at(self._end - 1) == self._origin:
            self._end -= 1
        second = self._next(0) if self._end > 1 else 0
        self._base = _minus(self._at(second), self._origin)
        third = self._off_the_first_line(second)
        self._direction = turn(self._origin, self._at(second), self._at(third))
        self._root = (0, second, third, self._end)
        self._verify(self._root)

    def reach(self, position: int) -> None:
        stops: tuple[int, ...] = self._root
        while position < self._end and position not in stops:
            stops = self._split(*next(arc for arc in pairwise(stops) if position < arc[1]))

    def outside(self, point: Point) -> bool:
        """False only for a point in a triangle of verified vertices."""
        stops: tuple[int, ...] = self._root
        while True:
            for low, high in pairwise(stops):
                if turn(self._at(low), self._at(high), point) == -self._direction:
                    break
            else:
                return False
            if high - low == 1:
                return True
            stops = self._split(low, high)

    def _at(self, position: int) -> Point:
        position %= self._end
        if position not in self._vertices:
            self._vertices[position] = _vertex(self._ring, position)
        return self._vertices[position]

    def _next(self, position: int) -> int:
        """The next position that does not repeat this vertex."""
        later = range(position + 1, self._end + 1)
        return next(place for place in later if self._at(place) != self._at(position))

    def _off_the_first_line(self, second: int) -> int:
        """Vertices on that line lead the ring if they are ahead of the origin, or else end it."""
        low, high = second, self._end
        while high - low > 1:
            middle = (low + high) // 2
            offset = _minus(self._at(middle), self._origin)
            if _cross(self._base, offset):
                return middle
            low, high = (middle, high) if _dot(self._base, offset) > 0 else (low, middle)
        raise _Refuted(Counterexample("the polygon has no area, or doubles back on itself"))

    def _split(self, low: int, high: int) -> tuple[int, ...]:
        stops = (low, (low + high) // 2, high)
        self._verify(stops)
        return stops

    def _verify(self, stops: tuple[int, ...]) -> None:
        """Each chord's angle must lie between those of the edges that leave its two ends."""
        if stops in self._verified:
            return
        angles = [self._edge_angle(stops[0])]
        for low, high in pairwise(stops):
            if self._at(low) != self._at(high):
                angles.append(self._angle(low, high))
            angles.append(self._edge_angle(high))
        for (half, vector), (later_half, later) in pairwise(angles):
            backwards = half == later_half and self._direction * _cross(vector, later) < 0
            if later_half < half or backwards:
                reason = "these vertices and the edges that leave them fit no convex polygon"
                positions = sorted({0, *(stop % self._end for stop in stops)})
                raise _Refuted(self._ring.witness(reason, *positions))
        self._verified.add(stops)

    def _edge_angle(self, start: int) -> tuple[int, Point]:
        return (2, self._base) if start == self._end else self._angle(start, self._next(start))

    def _angle(self, start: int, stop: int) -> tuple[int, Point]:
        """Whole half turns from the first edge to this segment, and the segment as a vector."""
        vector = _minus(self._at(stop), self._at(start))
        if side := self._direction * _cross(self._base, vector):
            return (0 if side > 0 else 1), vector
        if _dot(self._base, vector) < 0:
            return 1, vector
        # The ring may start partway along a side, whose rest then comes a full turn later.
        behind = _dot(self._base, _minus(self._at(start), self._origin)) < 0
        return (2 if behind else 0), vector


def _vertex(ring: Reader, position: int) -> Point:
    if (vertex := _point(ring, position, "polygon")) is None:
        raise _Refuted(ring.witness("a vertex is not a finite point", position))
    return vertex


def _point(reader: Reader, position: int, name: str) -> Point | None:
    """The point in exact numbers, or None if a coordinate is missing or not finite."""
    point = reader[position]
    pair = isinstance(point, tuple | list) and len(point) == 2
    if not (pair and all(part is None or isinstance(part, Real | Decimal) for part in point)):
        raise DataError(f"{point!r} is not a pair of numbers", f"{name}[{position}]")
    if not all(part is not None and is_finite(part) for part in point):
        return None
    x, y = (int(v) if isinstance(v, Integral) else Fraction(*v.as_integer_ratio()) for v in point)
    return x, y


def _minus(a: Point, b: Point) -> Point:
    return a[0] - b[0], a[1] - b[1]


def _cross(a: Point, b: Point) -> Any:
    return a[0] * b[1] - a[1] * b[0]


def _dot(a: Point, b: Point) -> Any:
    return a[0] * b[0] + a[1] * b[1]
