"""Timestamps counted into spans of a time zone's clock, such as its days or hours.

A row belongs to the span that holds its local time, so a day may last 23 or 25 hours. A span that
the clocks skip altogether has no bucket. One that they run through twice has two.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataspot.datasets.rows import Rows
from dataspot.methods.scope import Scope, Side
from dataspot.records import record
from dataspot.requests import Scan, Steps
from dataspot.values.arrays import as_mask, whole
from dataspot.values.families import zone_of
from dataspot.values.times import tick, ticks

_MOST_PROBES = 2_000_000
_PROBE_STEPS = (1, 60, 900, 3600, 86_400)


@record
class Buckets:
    """Bucket 2i is span i, and bucket 2i + 1 is its repetition. Times are seconds since 1970."""

    starts: np.ndarray
    stops: np.ndarray
    """Local times. The spans ascend and do not overlap."""
    type: pa.DataType
    """Of the column."""
    zone: str | None
    exists: np.ndarray
    """For each bucket."""
    repeats_at: np.ndarray
    """For each span that is repeated, the instant at which it starts again."""

    @classmethod
    def of(
        cls, starts: np.ndarray, stops: np.ndarray, type_: pa.DataType, timezone: str | None
    ) -> Buckets:
        zone = timezone or zone_of(type_)
        first, again = (_instants(starts, zone, which) for which in ("earliest", "latest"))
        exists = np.zeros((len(starts), 2), bool)
        exists[:, 0] = ~skipped(starts, stops, zone)
        if zone_of(type_):  # Naive timestamps cannot tell the two passes apart.
            first_end, end_again = (_instants(stops - 1, zone, w) for w in ("earliest", "latest"))
            exists[:, 1] = (first_end < end_again) & (stops - starts <= again - first)
        return cls(starts, stops, type_, zone, exists.ravel(), again)

    def place(self, values: pa.Array) -> np.ndarray:
        """Each timestamp's bucket, or -1."""
        seconds = ticks(values).fill_null(0).to_numpy() // (10**9 // tick(self.type))
        local = _local(seconds, self.zone) if zone_of(self.type) else seconds
        span = np.searchsorted(self.starts, local, "right") - 1
        inside = (span >= 0) & (local < self.stops[span]) & as_mask(values.is_valid())
        second_pass = self.exists[2 * span + 1] & (seconds >= self.repeats_at[span])
        return np.where(inside, 2 * span + second_pass, -1)

    def filled(self, side: Side, column: str) -> Steps[np.ndarray]:
        """The buckets that hold a row in scope. Takes a scan."""
        step = partial(self._filled_by, side.scope, column)
        return (yield from Scan(side.dataset, side.scope.reading([column]), step, _union))

    def beginnings(self, buckets: np.ndarray) -> pa.Array:
        return self._values(buckets, self.starts[buckets // 2])

    def reached(self, buckets: np.ndarray, test: Callable[[pa.Array], np.ndarray]) -> np.ndarray:
        """Whether the test holds at some time in each bucket.

        It is tried at both ends, and in between as finely as a fixed amount of work allows.
        """
        starts, stops = self.starts[buckets // 2], self.stops[buckets // 2]
        met = test(self.beginnings(buckets)) | test(self._values(buckets, stops - 1))
        doubtful = np.flatnonzero(~met)
        lengths = (stops - starts)[doubtful]
        step = next(
            (s for s in _PROBE_STEPS if lengths.sum() <= s * _MOST_PROBES), _PROBE_STEPS[-1]
        )
        counts = lengths // step
        owners = np.repeat(doubtful, counts)
        offsets = np.arange(len(owners)) - np.repeat(np.cumsum(counts) - counts, counts)
        met[owners[test(self._values(buckets[owners], starts[owners] + offsets * step))]] = True
        return met

    def _values(self, buckets: np.ndarray, local: np.ndarray) -> pa.Array:
        """Local times within these buckets, as values of the column; null if it cannot hold one."""
        seconds = local
        if zone_of(self.type):
            passes = (_instants(local, self.zone, which) for which in ("latest", "earliest"))
            seconds = np.where(buckets % 2 == 1, *passes)
            # A time that the clocks skipped became the end of the gap, which may be the next span.
            beyond = _local(seconds, self.zone) >= self.stops[buckets // 2]
            seconds = seconds - beyond
        too_far = np.abs(seconds) > (2**63 - 1) // (10**9 // tick(self.type))
        return pa.array(seconds, pa.timestamp("s", zone_of(self.type)), too_far).cast(self.type)

    def _filled_by(self, scope: Scope, column: str, rows: Rows) -> np.ndarray:
        places = self.place(whole(scope.live(rows).table[column]))
        return np.flatnonzero(np.bincount(places + 1)[1:])


def skipped(starts: np.ndarray, stops: np.ndarray, zone: str | None) -> np.ndarray:
    """The spans of local time that the zone's clocks never show."""
    return _instants(starts, zone, "earliest") >= _instants(stops, zone, "earliest")


def _union(states: list[np.ndarray]) -> np.ndarray:
    return np.unique(np.concatenate([np.empty(0, np.int64), *states]))


def _instants(local: np.ndarray, zone: str | None, ambiguous: str) -> np.ndarray:
    """When the clocks show these times. For a time that they skip, when they jump over it."""
    if zone is None:
        return local
    times = pa.array(local, pa.timestamp("s"))
    return ticks(
        pc.assume_timezone(times, zone, ambiguous=ambiguous, nonexistent="latest")
    ).to_numpy()


def _local(instants: np.ndarray, zone: str | None) -> np.ndarray:
    return ticks(pc.local_timestamp(pa.array(instants, pa.timestamp("s", zone)))).to_numpy()
