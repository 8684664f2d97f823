"""Counts, minima and maxima from footers and folder names, where those settle them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dataspot.datasets.dataset import Dataset
from dataspot.datasets.rows import ROW_BITS
from dataspot.formats.base import Claims
from dataspot.methods.measures.states import Grouped, Grouper, file_keys, with_empty_groups
from dataspot.methods.scope import Side
from dataspot.sql import folds
from dataspot.sql.tree import AggregateCall, columns_of, literal
from dataspot.sql.values import load
from dataspot.values.arrays import blank_table
from dataspot.values.families import family
from dataspot.values.intervals import INTERVAL
from dataspot.values.times import tick

COUNT_ROWS = AggregateCall("count", literal(True))


class Settled(NamedTuple):
    grouped: Callable[[], Grouped]
    """Put off, since a database has to count its rows for it."""
    assumes_statistics: bool


def from_metadata(
    side: Side, grouper: Grouper, calls: Sequence[AggregateCall], trust_statistics: bool
) -> Settled | None:
    """None unless metadata gives every group's rows, and the state of every call."""
    dataset = side.dataset
    if side.scope.filters or not grouper.by_file:
        return None
    if dataset.table is not None:
        counts_rows = not grouper.key.columns and all(call == COUNT_ROWS for call in calls)
        return Settled(partial(_counted, side, grouper, calls), False) if counts_rows else None
    sizes, states, assumed = dataset.unit_rows, [], False
    for call in calls:
        state = _from_folders(dataset, grouper, call)
        if state is None and trust_statistics:
            state, assumed = _from_statistics(side, call), True
        if state is None:
            return None
        states.append(state)
    pieces = []
    if len(sizes):
        pieces.append(Grouped(file_keys(side, grouper, dataset.unit_positions), sizes, states))
    return Settled(partial(with_empty_groups, side, grouper, calls, pieces), assumed)


def _counted(side: Side, grouper: Grouper, calls: Sequence[AggregateCall]) -> Grouped:
    rows = np.array([side.dataset.rows])
    keys = file_keys(side, grouper, np.zeros(1, np.int64))
    return Grouped(keys, rows, [{"count": pa.array(rows)} for _ in calls])


def _from_folders(dataset: Dataset, grouper: Grouper, call: AggregateCall) -> folds.State | None:
    """A state for each unit, if all its rows give the call the same term."""
    columns, count = columns_of(call.inputs), len(dataset.units)
    stored = dataset.stored(columns) or any(p.stores(n) for n in columns for p in dataset.parts)
    if stored or not (call.function in folds.EXTREMES or call.function == "count"):
        return None
    numbers = (dataset.unit_positions >> ROW_BITS).tolist()
    table = dataset.source.constants(numbers, columns) if columns else blank_table(count)
    state = grouper.state(call, table, np.arange(count), count)
    return state | {"count": pa.array(state["count"].to_numpy() * dataset.unit_rows)}


def _from_statistics(side: Side, call: AggregateCall) -> folds.State | None:
    dataset, name = side.dataset, call.column
    if name is None or call.where or call.function not in ("count", "min", "max"):
        return None
    claims, type_ = dataset.claims(name), dataset.schema.field(name).type
    if None in claims.nulls or family(type_) == "nested":
        return None
    counts = dataset.unit_rows - np.array(claims.nulls, np.int64)
    if (counts < 0).any():
        return None
    if call.function == "count":
        return {"count": pa.array(counts)}
    extremes = _extremes(dataset, call.function, claims, type_)
    if extremes is None or (extremes.is_valid().to_numpy(False) != (counts > 0)).any():
        return None
    return {"count": pa.array(counts), "value": load(extremes, side.scope.timezone)}


def _extremes(
    dataset: Dataset, function: str, claims: Claims, type_: pa.DataType
) -> pa.Array | None:
    """Each unit's least or greatest value, if its statistics give one that some row has.

    Writers shorten text, leave out NaN, which is the greatest float, and keep the bounds of rows
    that a table has deleted.
    """
    if any(getattr(part.file, "deleted", None) is not None for part in dataset.parts):
        return None
    bounds = claims.lows if function == "min" else claims.highs
    if pa.types.is_floating(type_):
        # Adding 0 turns the -0.0 that writers give for a least value of 0 back into that.
        lows = [None if low is None else low + 0.0 for low in bounds]
        return pa.array(lows, type_) if function == "min" else None
    if family(type_) == "number":
        return pa.array(bounds, type_)
    if not pa.types.is_temporal(type_) or type_ == INTERVAL:
        return None
    ticks = [None if bound is None else bound // tick(type_) for bound in bounds]
    return pa.array(ticks, pa.int32() if type_.bit_width == 32 else pa.int64()).view(type_)
