"""Checks that rest on collisions in a sample: distinctness and set equality."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any

import numpy as np

from dataspot.checkers.result import CheckerRun, CheckResult, Counterexample
from dataspot.checkers.sequences import Key, Reader, comparable, plain
from dataspot.errors import ConfigError, DataError
from dataspot.stats.binomial import fewest_trials, tells_apart
from dataspot.stats.birthday import keep_probability, surplus_ruled_out

MAX_SAMPLE = 30_000_000


def check_distinct(
    items: Any,
    *,
    key: Key | None = None,
    distance: float = 0.01,
    confidence: float = 0.95,
    seed: int | str | None = None,
) -> CheckResult:
    """Bound the surplus, (items − distinct items) / items, in about √(n / distance) queries."""
    check, reader = CheckerRun(distance, confidence, seed), Reader(items, "items", key)
    return check.result(surplus(check, reader), reader.queries)


def surplus(check: CheckerRun, reader: Reader) -> float | Counterexample:
    """A bound on the share of surplus items, or a repeat."""
    p = keep_probability(check.distance * reader.length, 1, check.risk)
    if reader.length <= check.trials(most=reader.length):
        p = 1.0
    _limit(p * reader.length)
    positions = keep(check.rng, reader.length, p)
    if twins := _twins(positions, *key_codes(reader.keys(positions))):
        return reader.witness("an item is repeated", *twins)
    return min(surplus_ruled_out(p, 1, check.risk) / max(reader.length, 1), check.distance)


def check_set_equal(
    first: Any,
    second: Any,
    *,
    key: Key | None = None,
    distance: float = 0.01,
    confidence: float = 0.95,
    seed: int | str | None = None,
) -> CheckResult:
    """Bound the share of one set that the other lacks, from the overlap of two samples.

    Each sequence must hold distinct items, in any order. The error is two-sided: equal sets fail
    with probability at most (1 − confidence) / 2. Takes about 8 √n / distance queries.
    """
    check = CheckerRun(distance, confidence, seed)
    readers = Reader(first, "first", key), Reader(second, "second", key)
    size = readers[0].length
    if size != readers[1].length:
        reason = f"the first has {size:,} items and the second {readers[1].length:,}"
        return check.result(Counterexample(reason), 0)
    p = _overlap_probability(size, check)
    _limit(2 * p * size)
    samples = [keep(check.rng, size, p) for _ in readers]
    codes = key_codes(readers[0].keys(samples[0]), readers[1].keys(samples[1]))
    queries = sum(map(len, samples))
    for name, reader, sample, own in zip(("first", "second"), readers, samples, codes, strict=True):
        if twins := _twins(sample, own):
            return check.result(reader.witness(f"the {name} repeats an item", *twins), queries)
    shared = np.isin(codes[0], codes[1])
    overlap = int(shared.sum())
    if p == 1:
        if shared.all():
            return check.result(0.0, queries)
        witness = readers[0].witness("the second lacks this item", int(shared.argmin()))
        return check.result(witness, queries, (size - overlap) / size)
    missing = size - fewest_trials(overlap, p * p, check.risk, size)
    if missing <= _allowed(size, check):
        return check.result(missing / size, queries)
    reason = (
        f"the samples share {overlap:,} items, where equal sets share about {size * p * p:,.0f}"
    )
    return check.result(Counterexample(reason), queries, missing / size)


def keep(rng: np.random.Generator, length: int, p: float) -> np.ndarray:
    """Ascending positions, each picked independently with probability `p`."""
    return np.sort(rng.choice(length, rng.binomial(length, p), replace=False, shuffle=False))


def _allowed(size: int, check: CheckerRun) -> int:
    return math.floor(size * Fraction(check.distance))


def _overlap_probability(size: int, check: CheckerRun) -> float:
    """A keep probability at which the overlap tells equal sets from those past the distance."""
    if size <= check.trials(most=size):
        return 1.0
    far, both = size - _allowed(size, check) - 1, 1 / size
    while both < 1 and not tells_apart((far, both), (size, both), check.risk):
        both *= 1.05
    p = math.sqrt(both)
    return p if p < 0.5 else 1.0  # Reading everything then costs at most double, and is exact.


def _limit(expected: float) -> None:
    if expected > MAX_SAMPLE:
        cause = f"the sample would hold about {expected:,.0f} items; the limit is {MAX_SAMPLE:,}"
        raise ConfigError(cause, hint="Raise the distance.")


def key_codes(*samples: np.ndarray) -> list[np.ndarray]:
    """For each sample, integers that are equal where the keys are."""
    kinds = {sample.dtype.kind for sample in samples}
    lossless = len({sample.dtype for sample in samples}) == 1 or (
        len(kinds) == 1 and kinds <= set("iufSU")
    )
    if lossless and "O" not in kinds:
        codes = np.unique(np.concatenate(samples), return_inverse=True)[1]
    else:
        known: dict[Any, int] = {}
        keys = (comparable(plain(key)) for sample in samples for key in sample)
        try:
            codes = np.fromiter((known.setdefault(key, len(known)) for key in keys), np.int64)
        except TypeError as error:
            hint = "Pass a key that makes them hashable."
            raise DataError(f"the items cannot be put in a set: {error}", hint=hint) from error
    return np.split(codes, np.cumsum([len(sample) for sample in samples[:-1]], dtype=int))


def _twins(positions: np.ndarray, codes: np.ndarray) -> list[int]:
    """Two positions with the same code, or none."""
    counts = np.bincount(codes, minlength=1)
    return positions[codes == counts.argmax()][:2].tolist() if counts.max() > 1 else []
