"""pandera's coercion, value by value: one bad value must not spoil its neighbours."""

from __future__ import annotations

import copy
import warnings
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.tseries.api import guess_datetime_format
from pandera import dtypes
from pandera.engines import numpy_engine, pandas_engine

from dataspot.rules.pandera_schema.dtypes import is_category
from dataspot.values.parsing import parse_text

NO_MOMENT = ("", "NaT", "nat", "NAT", "nan", "NaN", "NAN")
"""Text that pandas reads as a missing time."""


def reads_moments(dtype: Any) -> bool:
    return isinstance(dtype, pandas_engine.DateTime | pandas_engine.Date)


def date_format(first: str | None, dtype: Any) -> str:
    """pandas takes the format from a column's first value, which must not be a batch's first."""
    with warnings.catch_warnings(action="ignore"):
        day_first = dtype.to_datetime_kwargs.get("dayfirst", False)
        return (first and guess_datetime_format(first, day_first)) or "mixed"


def coerced(values: pd.Series, dtype: Any, format: str | None = None) -> pd.Series:
    """Those of the values, none of them null, that can be coerced."""
    if is_category(dtype):
        if dtype.categories is None:  # Each batch would find categories of its own.
            return values
        return values[values.isin(dtype.categories)].astype(dtype.type)
    if is_numpy_bool(dtype):
        return _booleans(values)
    if reads_moments(dtype):
        dtype = _without_guesses(dtype, values, format)
    elif isinstance(dtype, dtypes.String) and values.dtype.kind in "mM":
        values = values.map(str)  # Together, times lose their clock if all are midnight.
    values = values[~_certain_to_fail(values, dtype)]
    if (result := _attempt(values, dtype)) is not None:
        return result
    if values.dtype == object:  # Lists cannot be hashed.
        fits = _fitting(values, dtype)
    else:
        codes, distinct = values.factorize()
        fits = _fitting(pd.Series(distinct), dtype)[codes]
    return dtype.coerce(values[fits]) if fits.any() else values[fits]


def is_numpy_bool(dtype: Any) -> bool:
    """NumPy's coercion to it takes any text for true, even "False"."""
    return isinstance(dtype, dtypes.Bool) and isinstance(dtype.type, np.dtype)


def _booleans(values: pd.Series) -> pd.Series:
    """Those of the values that are numbers or that spell a boolean, as booleans."""
    if pd.api.types.is_numeric_dtype(values):
        return values.astype(bool)
    if not isinstance(values.dtype, pd.StringDtype):
        values = values.astype(object).map(_as_text)
    parsed = parse_text(pa.array(values.to_numpy(object), pa.string()), pa.bool_())
    return pd.Series(parsed.to_pylist(), values.index, name=values.name).dropna().astype(bool)


def _as_text(value: object) -> str:
    if isinstance(value, Number):
        return str(bool(value))
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


@dtypes.immutable
class StrictBool(numpy_engine.Bool):
    """Takes the place of `bool` where pandera itself validates, and coerces as `coerced` does."""

    def check(self, pandera_dtype: Any, data_container: Any = None) -> Any:
        return numpy_engine.Bool().check(pandera_dtype)

    def coerce(self, data_container: Any) -> Any:
        if isinstance(data_container, pd.DataFrame):
            return data_container.apply(self.coerce)
        values = pd.Series(data_container)
        if len(booleans := _booleans(values)) < len(values):
            raise ValueError("a value is no boolean")
        return pd.Index(booleans) if isinstance(data_container, pd.Index) else booleans

    def coerce_value(self, value: Any) -> bool:
        return bool(self.coerce(pd.Series([value])).iloc[0])


def _without_guesses(dtype: Any, values: pd.Series, format: str | None) -> Any:
    dtype = copy.copy(dtype)
    if _is_text(values) and "unit" not in dtype.to_datetime_kwargs:
        options = {"format": format or "mixed"} | dtype.to_datetime_kwargs
        object.__setattr__(dtype, "to_datetime_kwargs", options)
    if isinstance(dtype, pandas_engine.DateTime):
        # pandera infers from the neighbours which time is meant when the clocks repeat an hour.
        options = {"ambiguous": True} | dtype.tz_localize_kwargs
        object.__setattr__(dtype, "tz_localize_kwargs", options)
    return dtype


def _is_text(values: pd.Series) -> bool:
    return bool(pd.api.types.is_string_dtype(values))


def _certain_to_fail(values: pd.Series, dtype: Any) -> np.ndarray:
    """The failures that are quick to find. Bisecting is slow where most values fail."""
    if reads_moments(dtype) and _is_text(values):
        moments = pd.to_datetime(
            values, **dtype.to_datetime_kwargs | {"errors": "coerce", "utc": True}
        )
        return (moments.isna() & ~values.isin(NO_MOMENT)).to_numpy(bool)
    if isinstance(dtype, pandas_engine.INT64 | pandas_engine.UINT64) and values.dtype.kind == "f":
        return (values != values.round()).to_numpy(bool)
    numeric = isinstance(dtype, dtypes.Int | dtypes.Float | dtypes.Decimal | pandas_engine.BOOL)
    if numeric and not isinstance(dtype.type, pd.ArrowDtype) and _is_text(values):
        codes, distinct = values.factorize()
        return np.array([_refuses(dtype, value) for value in distinct.tolist()], bool)[codes]
    return np.zeros(len(values), bool)


def _refuses(dtype: Any, value: str) -> bool:
    try:
        dtype.coerce_value(value)
    except (ValueError, TypeError, ArithmeticError):
        return True
    return False


def _attempt(values: pd.Series, dtype: Any) -> pd.Series | None:
    try:
        return dtype.coerce(values)
    except MemoryError:
        raise
    except Exception:  # pandera, too, takes any failure here for the data's fault.
        return None


def _fitting(values: pd.Series, dtype: Any) -> np.ndarray:
    fits = _attempt(values, dtype) is not None
    if fits or len(values) <= 1:
        return np.full(len(values), fits)
    half = len(values) // 2
    return np.append(_fitting(values.iloc[:half], dtype), _fitting(values.iloc[half:], dtype))
