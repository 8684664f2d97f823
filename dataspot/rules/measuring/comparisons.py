"""What each group's value is compared with: another dataset's, earlier groups' or earlier runs'."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal, localcontext
from typing import Any

import numpy as np
import pyarrow as pa

from dataspot.datasets.source import Source
from dataspot.figures import count
from dataspot.keys.index import KeyIndex
from dataspot.keys.numbering import number_keys
from dataspot.keys.order import ordering_codec, ranks
from dataspot.methods.joins import codecs_between
from dataspot.methods.measures.exact import Measurer, Values
from dataspot.records import record
from dataspot.sql.values import EXACT
from dataspot.values.arrays import as_mask


@record(kw_only=True)
class Comparison:
    own: Values
    """The groups that are judged."""
    expected: pa.Array | None = None
    """For each of them. Null where there is nothing to compare with."""
    rounding: np.ndarray | float = 0
    against: str = ""
    """Completes "15 against 12 ..."."""
    no_counterpart: str = ""
    """Says what an `expected` of null means."""
    other_rows: np.ndarray | None = None
    """Under `to`: each group's rows there, or -1 if it is not there."""
    lonely: Values | None = None
    """Groups that only the other side has."""
    lonely_note: str = ""
    earlier: Values | None = None
    """Groups that only serve as baseline, in order."""


def with_other_side(
    measurers: Sequence[Measurer], own: Values, other: Values, target: str, has_bounds: bool
) -> Comparison:
    """A folder without rows is the same as no folder, unless fixed bounds apply to it."""
    found = np.zeros(1, np.int64)
    ours, theirs = measurers
    if ours.grouper.key.columns:
        other = other.take(np.flatnonzero(other.rows))
        own = own if has_bounds else own.take(np.flatnonzero(own.rows))
        own_key, other_key = codecs_between(
            ours.side, ours.grouper.key.columns, theirs.side, theirs.grouper.key.columns
        )
        found = KeyIndex(other_key(other.keys.table)).find(own_key(own.keys.table))
    return Comparison(
        own=own,
        expected=other.values.take(pa.array(found, mask=found < 0)),
        rounding=np.append(other.rounding, 0)[found],
        against=f"in {target}",
        no_counterpart=f"null in {target}",
        other_rows=np.append(other.rows, -1)[found],
        lonely=other.take(np.setdiff1d(np.arange(len(other.rows)), found)),
        lonely_note=f"only in {target}",
    )


def with_earlier_groups(
    values: Values, per: Sequence[str], periods: Sequence[str], last: int
) -> Comparison:
    """Each group of `per` in the last of `periods`, against its median in the `last` before."""
    ages = _ages(values.keys.table, periods)
    window = np.flatnonzero((ages > 0) & (ages <= last))
    own = values.take(np.flatnonzero(ages == 0))
    window = window[np.argsort(-ages[window], kind="stable")]
    earlier = values.take(window)
    groups = np.zeros(len(ages), np.int64)
    if per:
        groups, _ = number_keys(ordering_codec(values.keys.table.schema, per)(values.keys.table))
    samples, latest = defaultdict(list), {}
    for row in window.tolist():
        samples[groups[row]].append(row)
        if values.rows[row]:
            latest[groups[row]] = row
    numbers, current = values.values.to_pylist(), groups[ages == 0].tolist()
    medians = [median_of([numbers[row] for row in samples[group]]) for group in current]
    vanished = [latest[group] for group in sorted(latest.keys() - set(current))]
    name, before = ", ".join(periods), len(np.unique(ages[window]))
    return Comparison(
        own=own,
        expected=as_array(medians, values.values.type),
        rounding=float(earlier.rounding.max(initial=0)),
        against=f"(the median of the {count(before, 'group')} before)",
        no_counterpart=f"no baseline yet, as no earlier {name} has a value",
        lonely=values.take(np.array(vanished, np.int64)),
        lonely_note=f"missing from the last {name}",
        earlier=earlier,
    )


def newest_files(
    periods: Sequence[str], last: int, source: Source, numbers: list[int]
) -> list[int]:
    """Where the periods are partitions, only the files of those in use have to be opened."""
    placed = all(name in source.files[n].partition for name in periods for n in numbers)
    if not numbers or not placed:
        return numbers
    ages = _ages(source.constants(numbers, periods), periods)
    return [number for number, age in zip(numbers, ages, strict=True) if 0 <= age <= last]


def _ages(keys: pa.Table, periods: Sequence[str]) -> np.ndarray:
    """0 for rows of the last period, 1 for the one before, and so on; -1 with a null."""
    known = ~np.logical_or.reduce(
        [as_mask(keys[name].is_null(nan_is_null=True)) for name in periods]
    )
    order = ranks(ordering_codec(keys.schema, periods)(keys.filter(known)), descending=True)
    ages = np.full(len(keys), -1)
    ages[known] = np.unique(order, return_inverse=True)[1]
    return ages


def median_of(numbers: Sequence[Any]) -> Decimal | None:
    """Of those that are finite. Integers and decimals stay exact."""
    exact = [Decimal(str(number)) for number in numbers if number is not None]
    finite = [number for number in exact if number.is_finite()]
    with localcontext(EXACT):
        return statistics.median(finite) if finite else None


def as_array(medians: Sequence[Decimal | None], like: pa.DataType) -> pa.Array:
    if pa.types.is_floating(like):
        return pa.array([None if median is None else float(median) for median in medians], like)
    return pa.array(medians, None if medians else like)
