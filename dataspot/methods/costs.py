"""What reading is expected to cost, from metadata. The unit of work is one decoded value."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from dataspot.datasets.dataset import Dataset
from dataspot.datasets.reading import UnitReader
from dataspot.formats.base import Claims
from dataspot.methods.scope import Side
from dataspot.records import record
from dataspot.requests import Steps, Visit
from dataspot.values.families import family

BLOCK_WORK = 5_000
UNIT_WORK = 80_000
"""Fixed costs of decoding one block apart, and of one column chunk's dictionary and page list."""
SHUFFLE_WORK = 6
TEXT_WORK = 4
_REMOTE_BYTE_WORK = 1.0
_REMOTE_REQUEST_WORK = 200_000
_SENT_WORK, _PROBE_WORK = 20, 2_000
"""For a database: to send one value, and to find one row by its address or in an index."""
_OVERLAP_PROBES = 24


@record
class Estimate:
    work: float = 0
    values: float = 0
    bytes: float = 0

    def __add__(self, other: Estimate) -> Estimate:
        return Estimate(
            self.work + other.work, self.values + other.values, self.bytes + other.bytes
        )

    def plus_work(self, work: float) -> Estimate:
        return self + Estimate(work)


@record
class BlockProfile:
    """One column of the largest unit, standing for all units."""

    mean_rows: float
    max_rows: int
    overlap: float
    """How many of the unit's blocks claim a typical key."""
    requests: int
    """To find the blocks: one with a page index, and otherwise one for each."""


def profile_blocks(dataset: Dataset, columns: Sequence[str]) -> Steps[dict[str, BlockProfile]]:
    """Reads page headers only."""
    if dataset.table is not None:  # Its rows are read one by one.
        return dict.fromkeys(columns, BlockProfile(1, 1, 1, 1))
    largest = int(np.argmax(dataset.unit_rows))
    return (yield from Visit(dataset, {largest: partial(_profile, columns)}))[largest]


def _profile(columns: Sequence[str], reader: UnitReader) -> dict[str, BlockProfile]:
    profiles = {}
    for name in columns:
        sizes = np.diff(reader.block_starts(name))
        shared = overlap([reader.block_claims(name)])
        requests = reader.requests_for_blocks(name)
        profiles[name] = BlockProfile(float(sizes.mean()), int(sizes.max()), shared, requests)
    return profiles


def overlap(columns: Sequence[Claims]) -> float:
    """How many runs of rows claim a typical key. Ranges that only touch are apart."""
    count = len(columns[0].lows)
    probes = np.unique(np.linspace(0, count - 1, _OVERLAP_PROBES).astype(int))
    meets = np.ones((len(probes), count), bool)
    for claims in columns:
        lows, highs = claim_ranks(claims)
        low, high = lows[probes, None], highs[probes, None]
        meets &= ((low < highs) & (lows < high)) | ((low == lows) & (high == highs))
    return max(1.0, float(meets.sum(axis=1).mean()))


def claim_ranks(claims: Claims) -> tuple[np.ndarray, np.ndarray]:
    """The bounds as integers in the same order. An absent bound lies beyond all others."""
    rank = {v: i for i, v in enumerate(sorted({*claims.lows, *claims.highs} - {None}))}
    lows = np.array([rank.get(value, -1) for value in claims.lows], np.int64)
    return lows, np.array([rank.get(value, len(rank)) for value in claims.highs], np.int64)


def scan_estimate(side: Side, columns: Sequence[str], work_per_row: float = 0) -> Estimate:
    dataset = side.dataset
    stored = dataset.stored(side.scope.reading(columns))
    size = dataset.stored_bytes(stored)
    work = dataset.expected_rows * (sum(_weight(dataset, name) for name in stored) + work_per_row)
    if dataset.table is not None:
        work += dataset.table.capacity + dataset.expected_rows * _SENT_WORK * (1 + len(stored))
    chunks = len(dataset.units) * len(stored)
    decoding = Estimate(work + chunks * 2 * BLOCK_WORK, dataset.expected_rows * len(stored))
    return decoding + _fetching(dataset, chunks, size)


def blocks_estimate(
    side: Side, profiles: dict[str, BlockProfile], hits: float, work_per_row: float = 0
) -> Estimate:
    """Reading, in each profiled column, the blocks that `hits` random rows fall in."""
    dataset, total = side.dataset, Estimate()
    if dataset.table is not None:
        return probes_estimate(dataset, list(profiles), hits).plus_work(hits * work_per_row)
    units = _distinct(hits, len(dataset.units))
    stored = dataset.stored(list(profiles))
    for name in stored:
        block_rows = profiles[name].mean_rows
        blocks = _distinct(hits, dataset.expected_rows / block_rows)
        values = blocks * block_rows
        size = dataset.stored_bytes([name]) * values / dataset.expected_rows
        work = values * (_weight(dataset, name) + work_per_row / len(stored))
        work += blocks * BLOCK_WORK + units * UNIT_WORK
        fetches = [_fetching(dataset, blocks + units * profiles[name].requests, size)]
        if profiles[name].requests > 1:  # The reader may fetch a chunk instead of walking it.
            chunks = dataset.stored_bytes([name]) * units / len(dataset.units)
            fetches.append(_fetching(dataset, units, chunks))
        fetch = min(fetches, key=lambda estimate: estimate.work)
        total += Estimate(work, values) + fetch
    return total


def probes_estimate(
    dataset: Dataset, columns: Sequence[str], rows: float, probes_per_row: float | None = None
) -> Estimate:
    """Finding single rows of a table and reading them. By default they are found by drawing."""
    assert dataset.table is not None
    probes = rows * (1 + (probes_per_row or dataset.table.probes_per_row))
    stored = dataset.stored(columns)
    size = dataset.stored_bytes(stored) * rows / dataset.expected_rows
    return Estimate(probes * _PROBE_WORK, rows * len(stored), size)


def row_bytes(dataset: Dataset, columns: Sequence[str]) -> float:
    """A generous size in memory of one row of these columns, with its position and hash."""
    size = 16.0
    for name in columns:
        if family(dataset.schema.field(name).type) in ("bytes", "nested"):
            size += 16 + _text_bytes(dataset, name)
        else:
            size += 8
    return size


def _text_bytes(dataset: Dataset, column: str) -> float:
    """Of one value. A text file's size stands for each of its columns, so that guess is capped."""
    rows = max(1, dataset.expected_rows)
    unpacked = sum(part.layout.unpacked_bytes.get(column, 0) for part in dataset.parts)
    return max(16, unpacked / rows, min(1000, 2 * dataset.stored_bytes([column]) / rows))


def _distinct(hits: float, places: float) -> float:
    return -places * math.expm1(-hits / places)


def _weight(dataset: Dataset, column: str) -> float:
    return TEXT_WORK if family(dataset.schema.field(column).type) in ("bytes", "nested") else 1


def _fetching(dataset: Dataset, requests: float, size: float) -> Estimate:
    remote = bool(dataset.parts) and dataset.parts[0].file.remote
    work = requests * _REMOTE_REQUEST_WORK + size * _REMOTE_BYTE_WORK
    return Estimate(work * remote, 0, size)
