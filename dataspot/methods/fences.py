"""A fence is a key that separates two neighbouring units, or two neighbouring blocks.

It depends on the data alone, never on the draws, and the bound holds even if it is wrong.
A row passes if it is on the proper side of every fence that a binary search for its block meets.
Two passing rows of different blocks have both passed a fence between them, so they are in order.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cmp_to_key, partial
from itertools import pairwise
from typing import Any, Literal, NamedTuple, TypeVar

from dataspot.formats.base import Claims
from dataspot.keys.order import PlainKey, compare
from dataspot.methods.ordering import Ordering

WINDOW = 16
"""A decoded fence is the median of up to 15 rows before the boundary and 16 from it on."""

Range = tuple[Any, Any]
B = TypeVar("B")


class Fence(NamedTuple):
    key: PlainKey
    """Its leading parts are enough where they differ across the boundary."""
    ties: Literal["both", "before", "after", "open"]
    """On which side a row may equal it. "open" leaves such rows to the decoded fence."""

    def admits(self, key: PlainKey, after: bool, descending: bool) -> bool | None:
        side = compare(key, self.key, descending)
        if side == 0 and self.ties == "open":
            return None
        if side == 0:
            return self.ties in ("both", "after" if after else "before")
        return (side > 0) == after


def usable_claims(ordering: Ordering, columns: Sequence[Claims], nulls: bool) -> Sequence[Claims]:
    """The statistics of those leading key columns that give fences which ordered rows pass.

    Minima and maxima ignore nulls, and include rows out of scope, which may be in any order.
    """
    if nulls and ordering.scope.nulls == "value":
        return []
    if not ordering.scope.filters and not (nulls and len(ordering.columns) > 1):
        return columns
    ranges = list(zip(columns[0].lows, columns[0].highs, strict=True))
    ends = [end for range_ in ranges[:: -1 if ordering.descending else 1] for end in range_]
    return columns[:1] if None not in ends and all(a <= b for a, b in pairwise(ends)) else []


def claimed_fence(ordering: Ordering, ranges: Iterable[tuple[Range, Range]]) -> Fence:
    """A fence from each key column's minimum and maximum, before and after the boundary."""
    key: list[Any] = []
    for before, after in ranges:
        if None in (*before, *after):
            break
        last, first = (before[0], after[1]) if ordering.descending else (before[1], after[0])
        side = compare((last,), (first,), ordering.descending)
        if side > 0:
            break
        key.append(first)
        if side < 0:
            return Fence(tuple(key), "after")
        if len(key) == len(ordering.columns) and not ordering.strict:
            return Fence(tuple(key), "both")
        if len({*before, *after}) > 1:  # The next column restarts within one of the runs.
            break
    return Fence(tuple(key), "open")


def within(
    ordering: Ordering,
    key: PlainKey,
    path: Iterable[tuple[B, bool]],
    claimed: Callable[[B], Fence],
    decoded: Callable[[B], Fence | None],
) -> bool:
    """`path` has each boundary that the search meets, and whether the row lies after it."""
    for boundary, after in path:
        admitted = claimed(boundary).admits(key, after, ordering.descending)
        if admitted is None and (fence := decoded(boundary)):
            admitted = fence.admits(key, after, ordering.descending)
        if not admitted:
            return False
    return True


def decoded_fence(
    ordering: Ordering, before: Sequence[PlainKey], after: Sequence[PlainKey]
) -> Fence | None:
    """The median of the live keys nearest the boundary, so a few misplaced ones do not move it."""
    if not after:
        return Fence(before[-1], "before" if ordering.strict else "both") if before else None
    reach = min(WINDOW - 1, len(before), len(after) - 1)
    window = [*before[len(before) - reach :], *after[: reach + 1]]
    window.sort(key=cmp_to_key(partial(compare, descending=ordering.descending)))
    return Fence(window[reach], "after" if ordering.strict else "both")
