"""Frames of other libraries as Arrow tables. The frame itself is never changed."""

from __future__ import annotations

import numbers
import sys
from collections import Counter
from collections.abc import Set
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from dataspot.values.arrays import whole
from dataspot.values.inferred import text_field

_UNCONVERTIBLE = (pa.ArrowException, OverflowError, TypeError, ValueError)
_KINDS: tuple[Any, ...] = (
    (bool, np.bool_),
    (numbers.Real, Decimal),
    str,
    (bytes, bytearray),
    (datetime, np.datetime64),
    date,
    (list, tuple, set, np.ndarray),
    dict,
)


def is_from(library: str, value: object, *classes: str) -> bool:
    """Imports nothing: whoever has a frame has imported its library."""
    module = sys.modules.get(library)
    return module is not None and isinstance(value, tuple(getattr(module, c) for c in classes))


def converts(value: object) -> bool:
    return (
        hasattr(value, "__arrow_c_stream__")
        or is_from("pandas", value, "DataFrame", "Series", "Index")
        or is_from("polars", value, "LazyFrame")
    )


def _narrowed(frame: Any, wanted: Set[str]) -> Any:
    """One that lacks a wanted column stays whole, for the message to list what it has."""
    if is_from("polars", frame, "DataFrame", "LazyFrame"):
        names = frame.collect_schema().names()
        if names and wanted <= set(names):
            # By position, as Polars takes some names for patterns. Without a column it has no rows.
            kept = [at for at, name in enumerate(names) if name in wanted]
            return frame.select(sys.modules["polars"].nth(kept or [0]))
    if is_from("pandas", frame, "DataFrame"):
        names = list(map(str, frame.columns))
        if wanted <= {*names, *map(str, frame.index.names)}:
            return frame.iloc[:, [at for at, name in enumerate(names) if name in wanted]]
    return frame


def to_table(frame: Any, place: str, wanted: Set[str] | None = None) -> pa.Table:
    """`place` names the frame in messages. Columns that are not `wanted` may be left out."""
    frame = frame if wanted is None else _narrowed(frame, wanted)
    if is_from("pandas", frame, "Series", "Index") or is_from("polars", frame, "Series"):
        frame = frame.to_frame()
    if is_from("polars", frame, "LazyFrame"):
        frame = frame.collect()
    if is_from("pandas", frame, "DataFrame"):
        columns = _from_pandas(frame)
    elif is_from("polars", frame, "DataFrame"):
        columns = [(series.name, _polars_column(series)) for series in frame]
    else:
        return frame if isinstance(frame, pa.Table) else pa.table(frame)
    if not columns:
        return pa.table({"": pa.nulls(len(frame))}).select([])
    fields, arrays = [], []
    for name, column in columns:
        if isinstance(column, list):  # Arrow has no type for these values.
            fields.append(_mixed_field(name, column, place))
            texts = [None if value is None else _text(value) for value in column]
            arrays.append(pa.array(texts, pa.string()))
        else:
            fields.append(pa.field(name, column.type))
            arrays.append(column)
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields))


def _from_pandas(frame: Any) -> list[tuple[str, Any]]:
    """Named levels of the index are columns too, unless a column has their name."""
    columns = [(str(name), series) for name, series in frame.items()]
    taken = {name for name, _ in columns}
    for level, name in enumerate(frame.index.names):
        # Dask gives an unnamed index this name when it reads Parquet.
        if name not in (None, "__null_dask_index__") and str(name) not in taken:
            columns.append((str(name), frame.index.get_level_values(level)))
    return [(name, _pandas_column(values)) for name, values in columns]


def _pandas_column(values: Any) -> Any:
    """As in `to_parquet`, NaN is null: pandas has no other way to say that a float is missing."""
    import pandas as pd

    dtype = values.dtype
    if isinstance(dtype, pd.SparseDtype):
        return _pandas_column(pd.Series(values.to_numpy()))
    if isinstance(dtype, pd.CategoricalDtype):
        categories, codes = _pandas_column(dtype.categories), values.array.codes
        if isinstance(categories, list):
            return _pandas_column(values.astype(object))
        return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), whole(categories))
    if isinstance(dtype, pd.PeriodDtype | pd.IntervalDtype):
        # Arrow would hold them as bare numbers, which no one writes in a rule.
        return pa.array(list(map(str, values)), pa.string(), mask=np.asarray(values.isna()))
    if not pd.api.types.is_object_dtype(dtype):
        with suppress(*_UNCONVERTIBLE):
            return pa.array(values, from_pandas=True)
    objects = values.to_numpy(object, copy=True)
    objects[pd.isna(objects)] = None
    return _from_objects(objects.tolist())


def _polars_column(series: Any) -> Any:
    import polars as pl

    if series.dtype == pl.Object or str(series.dtype) in ("Int128", "UInt128"):
        return _from_objects(series.to_list())
    return series.to_frame().to_arrow().column(0)


def _from_objects(values: list[Any]) -> Any:
    """An array, or the list itself. Left to itself, Arrow would bend values of different kinds to
    the first one's: a time to its date, True to 1.0, a word to a list of letters."""
    types = set(map(type, values)) - {type(None)}
    if len(set(map(_kind_of_type, types))) > 1:
        return values
    exact_type = None
    if any(issubclass(type_, datetime) for type_ in types):
        if len(set(map(_kind, values)) - {None}) > 1:
            return values
        if any(getattr(value, "nanosecond", 0) for value in values):
            zoned = any(getattr(value, "tzinfo", None) for value in values)
            exact_type = pa.timestamp("ns", "UTC" if zoned else None)
    with suppress(*_UNCONVERTIBLE):
        return pa.array(values, exact_type)
    if all(issubclass(type_, numbers.Real | Decimal) for type_ in types):
        # No machine type holds them all, as with 2**70, or 2**53 + 1 beside 0.5.
        with suppress(*_UNCONVERTIBLE, ArithmeticError):
            return pa.array([None if value is None else Decimal(str(value)) for value in values])
    return values


def _kind_of_type(type_: type) -> object:
    return next((kind for kind in _KINDS if issubclass(type_, kind)), type_)


def _kind(value: object) -> object:
    if value is None:
        return None
    return _kind_of_type(type(value)), getattr(value, "tzinfo", None) is None


def _text(value: object) -> str:
    return str(value).encode(errors="backslashreplace").decode()


def _mixed_field(name: str, values: list[Any], place: str) -> pa.Field:
    """Names the first value of the rarest kind."""
    counts = Counter(_kind(value) for value in values if value is not None)
    rarest = min(reversed(counts), key=counts.__getitem__, default=None)
    row = next((row for row, value in enumerate(values) if _kind(value) == rarest), 0)
    return text_field(
        name,
        value=_text(values[row])[:200] if values else "",
        file=f"{place}, row {row}",
        hint="Give the column one type that Arrow has, with `astype` or `cast`.",
    )
