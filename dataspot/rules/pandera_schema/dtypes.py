"""pandera's types, as files store them and as pandas holds them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandera import dtypes
from pandera.engines import pandas_engine

from dataspot.values.categories import categories_of, sortable
from dataspot.values.families import family, is_text, zone_of
from dataspot.values.unifying import simplified

_MAX_DECIMAL128 = 38


def is_category(dtype: Any) -> bool:
    return isinstance(dtype, dtypes.Category)


def stored_type(dtype: Any) -> pa.DataType | None:
    """The Arrow type of a dtype's values; None where it leaves that open."""
    native = dtype.type
    if isinstance(native, pd.ArrowDtype):
        return simplified(native.pyarrow_dtype)
    if is_category(dtype):
        return None if dtype.categories is None else pa.array(list(dtype.categories)).type
    if isinstance(dtype, dtypes.String):
        return pa.string()
    if isinstance(dtype, dtypes.Decimal):
        decimal = pa.decimal128 if dtype.precision <= _MAX_DECIMAL128 else pa.decimal256
        return decimal(dtype.precision, dtype.scale)
    if isinstance(dtype, pandas_engine.DateTime):
        zoned = pa.array(pd.Series([], dtype=native)).type.tz if dtype.tz else None
        return pa.timestamp("us", zoned or ("UTC" if dtype.time_zone_agnostic else None))
    if isinstance(dtype, pandas_engine.Date):
        return pa.date32()
    native = getattr(native, "numpy_dtype", native)
    plain = isinstance(native, np.dtype) and native.kind in "biufm"
    return pa.from_numpy_dtype(native) if plain else None


def is_understood(dtype: Any) -> bool:
    """Whether the dtype is one of pandera's own, and is known to judge each value alone."""
    if not type(dtype).__module__.startswith("pandera."):
        return False
    anything = isinstance(dtype.type, np.dtype) and dtype.type.kind == "O"
    generic = isinstance(dtype, pandas_engine.PythonGenericType)
    return anything or generic or is_category(dtype) or stored_type(dtype) is not None


def judges_values(dtype: Any) -> bool:
    """Whether a column of the right type can still hold values that the dtype refuses."""
    by_value = isinstance(dtype, pandas_engine.Decimal | pandas_engine.PythonGenericType)
    return by_value or (is_category(dtype) and dtype.categories is not None)


def stores(actual: pa.DataType, dtype: Any, nullable: bool) -> bool:
    """Whether a column of a typed file has this dtype, in some way that pandas can read it."""
    wanted, type_, kinds = stored_type(dtype), simplified(actual), pa.types
    if kinds.is_null(type_):
        return True
    if is_category(dtype):  # Parquet keeps the categories of text only.
        encoded = kinds.is_dictionary(actual) or family(type_) != "bytes"
        return encoded and (wanted is None or family(wanted) == family(type_))
    if isinstance(dtype, pandas_engine.PythonGenericType):
        return family(type_) == "nested"
    if wanted is None:
        as_object = kinds.is_date(type_) or kinds.is_decimal(type_)
        return as_object or family(type_) in ("bytes", "nested", "time")
    if kinds.is_timestamp(wanted) and kinds.is_timestamp(type_):
        if getattr(dtype, "time_zone_agnostic", False):
            return type_.tz is not None
        return _zone(type_) == _zone(wanted)
    if kinds.is_integer(type_) and wanted == pa.float64():
        return nullable  # That is what pandas makes of integers with nulls.
    alike = (is_text, kinds.is_decimal, kinds.is_date, kinds.is_duration)
    return wanted in (actual, type_) or any(test(wanted) and test(type_) for test in alike)


def _zone(type_: pa.DataType) -> str | None:
    return "UTC" if type_.tz in ("+00:00", "Etc/UTC", "Z") else type_.tz


def to_series(column: pa.Array) -> pd.Series:
    """Nulls never turn integers into floats, or booleans into objects."""
    type_ = column.type
    if column.null_count and pa.types.is_boolean(type_):
        return column.to_pandas(types_mapper={type_: pd.BooleanDtype()}.get)
    if column.null_count and pa.types.is_integer(type_):
        masked = _masked(np.dtype(type_.to_pandas_dtype()))
        return column.to_pandas(types_mapper={type_: masked}.get)
    if family(type_) == "nested":
        return pd.Series(column.to_pylist(maps_as_pydicts="lossy"), dtype=object)
    return column.to_pandas()


def in_declared_order(values: pd.Series, column: pa.Field) -> pd.Series:
    """As ordered categories, so that a check such as `ge: medium` does not compare the text."""
    ranks = sortable(column, pa.array(values.to_numpy(object), column.type, from_pandas=True))
    codes, categories = ranks.fill_null(-1).to_numpy(), categories_of(column).to_pandas()
    ordered = pd.Categorical.from_codes(codes, categories, ordered=True)
    return pd.Series(ordered, values.index, name=values.name)


def cannot_be_null(native: Any) -> bool:
    return isinstance(native, np.dtype) and native.kind in "biu"


def with_room_for_nulls(values: pd.Series) -> pd.Series:
    return values.astype(_masked(values.dtype)) if cannot_be_null(values.dtype) else values


def without_nulls(values: pd.Series) -> pd.Series:
    """Integers and booleans come back as NumPy's."""
    present = values.dropna() if values.hasnans else values
    native = getattr(present.dtype, "numpy_dtype", None)
    return present.astype(native) if cannot_be_null(native) else present


def _masked(native: np.dtype) -> Any:
    return pd.array(np.empty(0, native)).dtype


def literal(text: str, scalar: Callable[[], Any], type_: pa.DataType) -> Any:
    """A value of a schema file, for a column of this type. `scalar` gives YAML's own reading."""
    if is_text(type_):
        return text
    if pa.types.is_date(type_):
        return pd.to_datetime(text, format="ISO8601").date()
    if pa.types.is_timestamp(type_):
        moment, zone = pd.to_datetime(text, format="ISO8601"), zone_of(type_)
        return moment.tz_localize(zone) if zone and moment.tz is None else moment
    if pa.types.is_duration(type_):  # pandera writes nanoseconds.
        return pd.Timedelta(scalar())
    if family(type_) == "number":  # YAML reads 010 as 8, and 1e6 as text.
        if text.lstrip("+-").isdecimal():
            return int(text)
        return scalar() if type(scalar()) in (int, float) else float(text)
    return scalar()
