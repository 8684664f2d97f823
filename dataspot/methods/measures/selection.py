"""Exact quantiles of many groups at once, in bounded memory.

Each pass counts a group's terms below, on and between two pivots, and keeps a random share of
those between. The sample gives closer pivots for the next pass, until all the terms between them
can be kept (Floyd and Rivest, 1975). Chance decides only how many passes that takes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataspot.keys.codec import encode
from dataspot.records import record
from dataspot.requests import Steps, ready
from dataspot.sql import quantiles
from dataspot.sql.tree import AggregateCall
from dataspot.values.arrays import as_mask

LEAST_SAMPLE = 256
"""Of each group. With fewer, the pivots would hardly move."""
_MARGIN = 2.5
"""Times the root of the sample's size: five standard deviations of a rank in it, or more."""


class Sifted(NamedTuple):
    counts: np.ndarray
    """Four rows: each group's terms below its low pivot, on it, between, and on the high one."""
    values: list[pa.Array]
    groups: list[np.ndarray]
    """The terms that were kept, and their groups."""


@record
class Sieve:
    """One pass. A null pivot leaves that side open."""

    lows: pa.Array
    highs: pa.Array
    rates: np.ndarray
    """For each group, the chance that a term between its pivots is kept."""
    number: int

    def sift(self, values: pa.Array, groups: np.ndarray, seed: int) -> Sifted:
        size = len(self.rates)

        def tally(mask: np.ndarray) -> np.ndarray:
            if size == 1:
                return np.array([np.count_nonzero(mask)])
            return np.bincount(groups[mask], minlength=size)

        below, to_low = _under_and_up_to(values, self.lows, groups, if_open=False)
        under_high, to_high = _under_and_up_to(values, self.highs, groups, if_open=True)
        between = under_high & ~to_low
        masks = [below, to_low & ~below, between, to_high & ~under_high & ~to_low]
        rng, highest = np.random.default_rng([self.number, seed]), self.rates.max()
        kept = np.flatnonzero(between)
        if highest < 1:  # Thinning first spares most terms a random number.
            kept = kept[rng.choice(len(kept), rng.binomial(len(kept), highest), replace=False)]
        kept = kept[rng.random(len(kept)) * highest < self.rates[groups[kept]]]
        return Sifted(np.array(list(map(tally, masks))), [values.take(kept)], [groups[kept]])

    def merge(self, parts: Sequence[Sifted]) -> Sifted:
        counts = sum((part.counts for part in parts), np.zeros((4, len(self.rates)), np.int64))
        values = [array for part in parts for array in part.values]
        return Sifted(counts, values, [array for part in parts for array in part.groups])


def _under_and_up_to(
    values: pa.Array, pivots: pa.Array, groups: np.ndarray, if_open: bool
) -> list[np.ndarray]:
    """Masks of the values that are less than their group's pivot, and of those not greater."""
    if pivots.null_count == len(pivots):
        return [np.full(len(values), if_open)] * 2
    if pa.types.is_floating(pivots.type) and pc.any(pc.is_nan(pivots)).as_py():
        values, pivots = sortable(values), sortable(pivots)
    own = pivots[0] if len(pivots) == 1 else pivots.take(groups)
    return [as_mask(test(values, own).fill_null(if_open)) for test in (pc.less, pc.less_equal)]


def sortable(values: pa.Array) -> pa.Array:
    """Values that compare as SQL sorts these: NaN is the greatest, and equal to itself."""
    return encode(values)[0] if pa.types.is_floating(values.type) else values


def select(
    call: AggregateCall,
    no_terms: pa.Array,
    sizes: np.ndarray,
    budget: int,
    one_pass: Callable[[Sieve], Steps[Sifted]],
) -> Steps[pa.Array]:
    """Each group's quantile. `no_terms` is an empty array of their type.

    `sizes` are at least the groups' numbers of terms. A pass keeps about `budget` terms.
    """
    size, interpolated = len(sizes), quantiles.interpolates(call, no_terms)
    # Pivots and answers are indices into `known`, or -1.
    known, (low, high, *found) = no_terms, np.full((4, size), -1)
    answers, wanted, totals = np.array(found), np.zeros((2, size), np.int64), np.zeros(size, int)
    pending, expected = (sizes > 0) & (no_terms.type != pa.null()), sizes
    for number in count():
        if not pending.any():
            break
        rates = np.maximum(budget / expected[pending].sum(), LEAST_SAMPLE / np.maximum(expected, 1))
        pivots = _at(known, low), _at(known, high)
        sifted = yield from one_pass(Sieve(*pivots, np.minimum(rates, 1) * pending, number))
        below, on_low, between, on_high = sifted.counts
        if number == 0:
            totals, wanted = between, quantiles.ranks(call.share, between, interpolated)
        sample, kept = _sorted_by_group(no_terms, sifted, size)
        starts = len(known) + np.cumsum(kept) - kept
        known, places = pa.concat_arrays([known, sample]), wanted - below - on_low
        is_found = [
            (-on_low <= places) & (places < 0),
            (places >= 0) & (places < between) & (kept == between),
            (between <= places) & (places < between + on_high),
        ]
        news = np.select(is_found, [low, starts + places, high], -1)
        answers = np.where(answers < 0, news, answers)
        pending &= (answers < 0).any(axis=0) & (totals > 0)

        # The two ranks are neighbours, so those still sought lie on the same side of each pivot.
        place = np.where(answers[0] < 0, places[0], places[1])
        middle, margin = place / np.maximum(between, 1) * kept, _MARGIN * np.sqrt(kept) + 2
        first, last = np.floor(middle - margin).astype(int), np.ceil(middle + margin).astype(int)
        share = (np.minimum(last, kept) - np.maximum(first, 0) + 1) / (kept + 1)
        missed = [place < 0, place >= between]
        expected = np.select(missed, [below, totals - below], between * share) + 1
        low, high = (
            np.select(missed, [-1, high], np.where(first >= 0, starts + first, low)),
            np.select(missed, [low, -1], np.where(last < kept, starts + last, high)),
        )
        known, (low, high, *found) = _compacted(known, np.array([low, high, *answers]))
        answers = np.array(found)
    if not interpolated:
        return _at(known, answers[0])
    return quantiles.interpolate(call, _at(known, answers[0]), _at(known, answers[1]), totals)


def select_among(
    call: AggregateCall,
    no_terms: pa.Array,
    sizes: np.ndarray,
    budget: int,
    batches: Callable[[], Iterable[tuple[pa.Array, np.ndarray]]],
) -> pa.Array:
    """As `select`, for terms that are at hand: `batches` gives them with their groups."""

    def one_pass(sieve: Sieve) -> Steps[Sifted]:
        sifted = sieve.merge([])
        for seed, (values, groups) in enumerate(batches()):
            sifted = sieve.merge([sifted, sieve.sift(values, groups, seed)])
        return ready(sifted)

    try:
        request = next(select(call, no_terms, sizes, budget, one_pass))
    except StopIteration as done:
        return done.value
    raise AssertionError(f"no pass makes a request, but one made {request}")


def _sorted_by_group(no_terms: pa.Array, sifted: Sifted, size: int) -> tuple[pa.Array, np.ndarray]:
    """The kept terms in order of group and value, and how many each group has."""
    values = pa.concat_arrays([no_terms, *sifted.values])
    groups = np.concatenate([np.empty(0, np.int64), *sifted.groups])
    keys = sortable(values)
    is_plain = keys.type == pa.int64()  # NumPy sorts integers several times faster than Arrow.
    order = np.argsort(keys.to_numpy()) if is_plain else pc.sort_indices(keys).to_numpy()
    if size > 1:
        order = order[np.argsort(groups[order].astype(np.min_scalar_type(size)), kind="stable")]
    return values.take(order), np.bincount(groups, minlength=size)


def _at(known: pa.Array, indices: np.ndarray) -> pa.Array:
    return known.take(pa.array(indices, mask=indices < 0))


def _compacted(known: pa.Array, indices: np.ndarray) -> tuple[pa.Array, np.ndarray]:
    """Only the values that are pointed at, and the indices into those."""
    renumbered = np.arange(indices.size).reshape(indices.shape)
    return _at(known, indices.ravel()), np.where(indices < 0, -1, renumbered)
