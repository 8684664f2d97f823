"""Checks that rest on order: sortedness, containment, and the output of a sorting program."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from dataspot.checkers.result import CheckerRun, CheckResult, Counterexample
from dataspot.checkers.search import ancestors
from dataspot.checkers.sequences import Key, Reader
from dataspot.checkers.sets import key_codes, surplus
from dataspot.errors import ConfigError, DataError, suggest

MAX_UNPROMISED = 10**9
_CHUNK = 1 << 20


def check_sorted(
    items: Any,
    *,
    key: Key | None = None,
    descending: bool = False,
    method: Literal["search", "windows"] = "search",
    distance: float = 0.01,
    confidence: float = 0.95,
    seed: int | str | None = None,
) -> CheckResult:
    """Bound the share of items whose removal leaves the rest in order. Ties are in order.

    `search` is the paper's Sort-Check-II. `windows` is its Sort-Check, which makes more queries.

    >>> check_sorted(range(10**12), seed=1).verdict
    'pass'
    """
    if method not in ("search", "windows"):
        hint = suggest(str(method), ("search", "windows"), "methods")
        raise ConfigError(f"unknown method {method!r}", hint=hint)
    check, reader = CheckerRun(distance, confidence, seed), Reader(items, "items", key)
    return check.result(_order(check, reader, descending, method), reader.queries)


def check_contained(
    items: Any,
    ordered: Any,
    *,
    key: Key | None = None,
    descending: bool = False,
    distance: float = 0.01,
    confidence: float = 0.95,
    seed: int | str | None = None,
) -> CheckResult:
    """Bound the share of `items` that are absent from the sorted sequence `ordered`.

    A pass holds even if `ordered` is not sorted. A failure may then be due to its order.
    """
    check = CheckerRun(distance, confidence, seed)
    wanted, within = Reader(items, "items", key), Reader(ordered, "ordered", key)
    finding = _containment(check, wanted, within, descending)
    return check.result(finding, wanted.queries + within.queries)


def check_sort_of(
    output: Any,
    original: Any,
    *,
    key: Key | None = None,
    descending: bool = False,
    distinct: bool = False,
    distance: float = 0.01,
    confidence: float = 0.95,
    seed: int | str | None = None,
) -> CheckResult:
    """Check a sorting program: bound the share of the true sort that `output` lacks or misplaces.

    `distinct=True` promises that no key occurs twice in `original`, and then log n queries do.
    Otherwise that is tested in about √n, and if keys do repeat, one pass counts their copies.
    """
    check = CheckerRun(distance, confidence, seed)
    after, before = Reader(output, "output", key), Reader(original, "original", key)
    if after.length != before.length:
        reason = f"the output has {after.length:,} items and the original {before.length:,}"
        return check.result(Counterexample(reason), 0)
    finding = _order(check, after, descending, "search")
    if not isinstance(finding, Counterexample):  # The second bound covers disorder too.
        finding = (_containment if distinct else _overlap)(check, before, after, descending)
    return check.result(finding, after.queries + before.queries)


def _overlap(
    check: CheckerRun, original: Reader, output: Reader, descending: bool
) -> float | Counterexample:
    """Containment proves only as much as the keys are distinct."""
    if original.length > MAX_UNPROMISED:
        cause = f"copies of keys are checked only up to {MAX_UNPROMISED:,} items"
        raise ConfigError(cause, hint="If no key occurs twice, pass distinct=True.")
    half = check.halved()
    absent = _containment(half, original, output, descending)
    if isinstance(absent, Counterexample):
        return absent
    repeated = surplus(half, original)
    if isinstance(repeated, Counterexample):
        return _copies(half, original, output, descending)
    return absent + repeated


def _copies(
    check: CheckerRun, original: Reader, output: Reader, descending: bool
) -> float | Counterexample:
    """The j-th copy of a key in the original must stand j places into its run in the output."""
    positions, bound = check.positions(original.length)
    drawn = np.unique(positions)
    keys, turns = original.keys(drawn), np.zeros(len(drawn), np.int64)
    for start in range(0, drawn[-1], _CHUNK):
        chunk = np.arange(start, min(start + _CHUNK, drawn[-1]))
        wanted, met = key_codes(keys, original.keys(chunk))
        # In order of key and then of position, a key's earlier copies lie side by side.
        places, firsts = np.sort(met * _CHUNK + chunk - start), wanted * _CHUNK
        turns += places.searchsorted(firsts + (drawn - start).clip(0, _CHUNK))
        turns -= places.searchsorted(firsts)
    for position, turn in zip(drawn.tolist(), turns.tolist(), strict=True):
        first, stop = _run(output, key := original.key(position), descending)
        if first + turn >= stop or output.key(first + turn) != key:
            return original.witness("the output has too few copies of this item in place", position)
    return bound


def _run(items: Reader, key: Any, descending: bool) -> tuple[int, int]:
    """Where binary search puts a key's copies. Runs never overlap, even if items are unsorted."""
    places = range(items.length)
    first = bisect_left(places, True, key=lambda at: not _precedes(items.key(at), key, descending))
    return first, bisect_left(
        places, True, key=lambda at: _precedes(key, items.key(at), descending)
    )


def _order(
    check: CheckerRun, items: Reader, descending: bool, method: str
) -> float | Counterexample:
    # A misplaced item conflicts with over a quarter of some window, so one probe may miss it.
    misses = 4 if method == "windows" else 1
    trials = check.trials(check.distance / misses, items.length)
    pairs: Iterable[tuple[int, int]] = pairwise(range(items.length))
    bound = 0.0
    if items.length > trials:
        drawn = check.rng.integers(items.length, size=trials).tolist()
        if method == "windows":
            pairs = ((i, j) for i in drawn for j in _probes(check, i, items.length))
        else:
            pairs = ((i, j) for i in drawn for j in ancestors(i, items.length))
        bound = misses * check.ruled_out(trials)
    for earlier, later in map(sorted, pairs):
        if _precedes(items.key(later), items.key(earlier), descending):
            return items.witness("two items are out of order", earlier, later)
    return bound


def _probes(check: CheckerRun, position: int, length: int) -> Iterator[int]:
    """A random position within 1, 2, 4, ... places on each side."""
    for side, room in ((-1, position), (1, length - 1 - position)):
        if room:
            widths = [min(1 << k, room) for k in range((room - 1).bit_length() + 1)]
            for offset in check.rng.integers(widths).tolist():
                yield position + side * (offset + 1)


def _containment(
    check: CheckerRun, items: Reader, ordered: Reader, descending: bool
) -> float | Counterexample:
    positions, bound = check.positions(items.length)
    for position in positions:
        wanted, low, high = items.key(position), 0, ordered.length
        while high - low > 1:
            middle = (low + high) // 2
            if _precedes(wanted, ordered.key(middle), descending):
                high = middle
            else:
                low = middle
        if not ordered.length or ordered.key(low) != wanted:
            return items.witness("binary search does not find this item", position)
    return bound


def _precedes(first: Any, second: Any, descending: bool) -> bool:
    try:
        if isinstance(first, set | frozenset):
            raise TypeError("< on sets tests inclusion, which is no order")
        return bool(second < first if descending else first < second)
    except TypeError as error:
        hint = "Pass a key that makes them comparable."
        raise DataError(f"two items cannot be compared: {error}", hint=hint) from error
