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

from dataspot.libraries import is_from
from dataspot.values.arrays import blank_table, whole
from dataspot.values.categories import with_categories, with_orders_from, with_unknown_order
from dataspot.values.fields import starts_of
from dataspot.values.inferred import text_field
from dataspot.values.leaves import child_fields, with_children
from dataspot.values.meanings import UUID, Extension, with_extension, with_interval_note

_Column = tuple[pa.Field, Any]

_WIDE_INTEGERS = ("Int128", "UInt128")  # By name, as older versions of Polars lack them.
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
        if names and (kept := _positions(wanted, names)) is not None:
            # By position, as Polars takes some names for patterns. Without a column it has no rows.
            return frame.select(sys.modules["polars"].nth(kept or [0]))
    if is_from("pandas", frame, "DataFrame"):
        names = list(map(str, frame.columns))
        if (kept := _positions(wanted, [*names, *map(str, frame.index.names)])) is not None:
            return frame.iloc[:, [at for at in kept if at < len(names)]]
    return frame


def _positions(wanted: Set[str], names: list[str]) -> list[int] | None:
    """Of the columns that the wanted names mean or reach into. None if some name has none."""
    starts, present = [set(starts_of(name)) for name in wanted], set(names)
    if any(present.isdisjoint(options) for options in starts):
        return None
    needed = set[str]().union(*starts)
    return [at for at, name in enumerate(names) if name in needed]


def to_table(frame: Any, place: str, wanted: Set[str] | None = None) -> pa.Table:
    """`place` names the frame in messages. Columns that are not `wanted` may be left out."""
    frame = frame if wanted is None else _narrowed(frame, wanted)
    if is_from("pandas", frame, "Series", "Index") or is_from("polars", frame, "Series"):
        frame = frame.to_frame()
    if is_from("polars", frame, "LazyFrame"):
        frame = frame.collect()
    if is_from("pandas", frame, "DataFrame"):
        columns = [_from_pandas(name, values, place) for name, values in pandas_columns(frame)]
    elif is_from("polars", frame, "DataFrame"):
        columns = [_from_polars(series, place) for series in frame]
    else:
        frame, fields = _from_arrow(frame)
        columns = list(zip(fields, frame.columns, strict=True))
    if not columns:
        return blank_table(len(frame))
    fields = [with_orders_from(field, _chunks(values)) for field, values in columns]
    return pa.Table.from_arrays([values for _, values in columns], schema=pa.schema(fields))


def _chunks(values: pa.Array | pa.ChunkedArray) -> list[pa.Array]:
    return values.chunks if isinstance(values, pa.ChunkedArray) else [values]


def _from_arrow(frame: Any) -> tuple[pa.Table, list[pa.Field]]:
    table = frame if isinstance(frame, pa.Table) else pa.table(frame)
    if is_from("duckdb", frame, "DuckDBPyRelation"):
        return table, list(map(_as_in_duckdb, table.schema, frame.types))
    return table, list(table.schema)


def _as_in_duckdb(field: pa.Field, type_: Any) -> pa.Field:
    """DuckDB hands Arrow a UUID as plain text, and an ENUM as unordered."""
    if type_.id == "uuid":
        return with_extension(field, Extension(UUID))
    if type_.id == "enum":
        return with_categories(field, pa.array(dict(type_.children)["values"], pa.string()))
    if type_.id not in ("struct", "list", "array"):
        return field
    children = map(_as_in_duckdb, child_fields(field.type), (inner for _, inner in type_.children))
    return field.with_type(with_children(field.type, list(children)))


def _column(name: str, values: Any, place: str) -> _Column:
    """A list holds values that Arrow has no one type for. They become text."""
    if not isinstance(values, list):
        return pa.field(name, values.type), values
    texts = [None if value is None else _text(value) for value in values]
    return _mixed_field(name, values, place), pa.array(texts, pa.string())


def pandas_columns(frame: Any) -> list[tuple[str, Any]]:
    """Named levels of the index are columns too, unless a column has their name."""
    columns = [(str(name), series) for name, series in frame.items()]
    taken = {name for name, _ in columns}
    for level, name in enumerate(frame.index.names):
        # Dask gives an unnamed index this name when it reads Parquet.
        if name not in (None, "__null_dask_index__") and str(name) not in taken:
            columns.append((str(name), frame.index.get_level_values(level)))
    return columns


def _from_pandas(name: str, series: Any, place: str) -> _Column:
    field, values = _column(name, _pandas_column(series), place)
    if getattr(series.dtype, "ordered", False) and not pa.types.is_dictionary(field.type):
        reason = "its categories are of different kinds"
        return with_unknown_order(field, reason, "Make them all text."), values
    categories = getattr(series.dtype, "categories", None)
    unordered = series if categories is None or series.dtype.ordered else categories
    is_interval = is_from("pandas", unordered.dtype, "IntervalDtype")
    return with_interval_note(field) if is_interval else field, values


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
        indices = pa.array(codes, mask=codes < 0)
        return pa.DictionaryArray.from_arrays(indices, whole(categories), ordered=dtype.ordered)
    if isinstance(dtype, pd.PeriodDtype | pd.IntervalDtype):
        # Arrow would hold them as bare numbers, which no one writes in a rule.
        return pa.array(list(map(str, values)), pa.string(), mask=np.asarray(values.isna()))
    if not pd.api.types.is_object_dtype(dtype):
        with suppress(*_UNCONVERTIBLE):
            return pa.array(values, from_pandas=True)
    objects = values.to_numpy(object, copy=True)
    objects[pd.isna(objects)] = None
    return _from_objects(objects.tolist())


def _from_polars(series: Any, place: str) -> _Column:
    """pyarrow imports neither Python objects nor 128-bit integers."""
    import polars as pl

    if series.dtype == pl.Object or str(series.dtype) in _WIDE_INTEGERS:
        return _column(series.name, _from_objects(series.to_list()), place)
    try:
        table = series.cast(_with_decimals(series.dtype)).to_frame().to_arrow()
    except pl.exceptions.InvalidOperationError:  # An integer of 39 digits, in a list or a struct.
        return _column(series.name, series.to_list(), place)
    return table.field(0), table.column(0)


def _with_decimals(dtype: Any) -> Any:
    """The Polars type with a decimal in the place of each 128-bit integer."""
    import polars as pl

    if isinstance(dtype, pl.Struct):
        return pl.Struct({field.name: _with_decimals(field.dtype) for field in dtype.fields})
    if isinstance(dtype, pl.Array):
        return pl.Array(_with_decimals(dtype.inner), dtype.size)
    if isinstance(dtype, pl.List):
        return pl.List(_with_decimals(dtype.inner))
    return pl.Decimal(38, 0) if str(dtype) in _WIDE_INTEGERS else dtype


def _from_objects(values: list[Any]) -> Any:
    """An array, or the list itself. Left to itself, Arrow would cast values of different kinds to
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
