"""Converts one Arrow column to the values that checks see. No step looks at another row."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandera.engines import pandas_engine

from dataspot.errors import DataspotError, ValueInDataError
from dataspot.formats.text.spelling import Spelling, is_number
from dataspot.records import record
from dataspot.rules.pandera_schema.coercion import coerced
from dataspot.rules.pandera_schema.declared import SchemaPart
from dataspot.rules.pandera_schema.dtypes import (
    in_declared_order,
    is_category,
    judges_values,
    stored_type,
    to_series,
    with_room_for_nulls,
    without_nulls,
)
from dataspot.rules.pandera_schema.matching import Match
from dataspot.values.arrays import as_mask
from dataspot.values.families import family, is_text
from dataspot.values.parsing import parse_text


@record
class BoundColumn:
    """How one column is read for one component. Holds no user code, so it travels as it is."""

    match: Match
    coerce: bool = False
    spelling: Spelling | None = None
    """Set for text that must spell a value of the component's dtype."""
    date_format: str | None = None
    hint: str | None = None
    """The CSV option that may be all that keeps its text from fitting."""
    ordered: pa.Field | None = None
    """The dataset's field, if checks must see its categories in their declared order."""

    @property
    def name(self) -> str:
        return "index" if self.match.column is None else self.match.column


@contextmanager
def blaming(what: str) -> Iterator[None]:
    """Reports an exception as a fault of this part of the schema, not of the data."""
    try:
        yield
    except (DataspotError, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        raised = f"{what} is broken: it raised {type(error).__name__}"
        hint = "Fix the schema: this says nothing about the data."
        if isinstance(error, NotImplementedError) and not error.args:  # All that pandera says.
            hint = "A check must return a bool, a Series or a DataFrame."
        cause = f"{raised}: {str(error)[:300]}" if str(error) else raised
        raise ValueInDataError(cause, None, hint, raised) from None


def prepared(
    column: pa.Array, field: BoundColumn, component: SchemaPart
) -> tuple[pd.Series, np.ndarray]:
    """The values that are not null, labelled by row, and a mask of rows not of the dtype."""
    dtype, misfits = component.dtype, np.zeros(len(column), bool)
    wanted = None if dtype is None else stored_type(dtype)
    if field.spelling is not None:
        column, misfits = _spelt(column, wanted, field.spelling)
    elif pa.types.is_null(column.type) and wanted is not None:
        column = pa.nulls(len(column), wanted)
    values = to_series(column)
    if misfits.any():
        values = values[~misfits]
    if component.has_default:
        with blaming(f"the default of {field.name!r}"):
            values = values.fillna(component.declared.default)
    if field.ordered is not None:
        values = in_declared_order(values, field.ordered)
    if component.declared.parsers:
        values = _parsed(values, field, component)
    values = without_nulls(values)
    if dtype is None:
        return values, misfits
    if values.empty:
        typed = values
    elif field.coerce:
        typed = coerced(values, dtype, field.date_format)
    elif component.declared.parsers:  # What a parser returns must already be of the dtype.
        typed = coerced(values, dtype)
        typed = typed[typed.astype(object) == values.loc[typed.index].astype(object)]
    else:
        typed = _of_dtype(values, dtype)
    if len(typed) < len(values):
        misfits[values.index.difference(typed.index)] = True
    if typed.empty and field.ordered is None:
        # Checks must meet the same dtype as in a batch that has values.
        native = _of_dtype(without_nulls(to_series(pa.nulls(0, wanted or column.type))), dtype)
        typed = pd.Series([], typed.index, native.dtype)
    return typed.dropna() if typed.hasnans else typed, misfits


def _spelt(
    column: pa.Array, wanted: pa.DataType, spelling: Spelling
) -> tuple[pa.Array, np.ndarray]:
    if not is_text(column.type):
        column, spelling = column.cast(pa.string()), Spelling()
    text = standard = column
    if not is_text(wanted):
        text = standard = spelling.unpadded(text)
    if is_number(wanted):
        standard = spelling.numbers(text)
    elif family(wanted) == "instant":
        standard = spelling.moments(text)
    values = parse_text(standard, wanted)
    return values, as_mask(values.is_null()) & as_mask(text.is_valid())


def _parsed(values: pd.Series, field: BoundColumn, component: SchemaPart) -> pd.Series:
    """Nulls go through apart, so that they cannot change the dtype of the other values."""
    pieces = []
    for piece in (without_nulls(values), values[values.isna()]):
        for parser in component.declared.parsers if len(piece) else ():
            with blaming(f"the parser {parser.name!r} of {field.name!r}"):
                output = parser(piece.rename(field.name)).parser_output
                if not isinstance(output, pd.Series) or not output.index.equals(piece.index):
                    raise TypeError("it must return one value for each row")
            piece = output
        pieces.append(without_nulls(piece))
    return pd.concat([piece for piece in pieces if len(piece)] or pieces[:1]).sort_index()


def _of_dtype(values: pd.Series, dtype: Any) -> pd.Series:
    """For a column whose stored type fits: the values that do, as the dtype holds them."""
    if is_category(dtype):
        return coerced(values, dtype)
    if judges_values(dtype):
        fits = dtype.check(pandas_engine.Engine.dtype(object), values) if len(values) else []
        return values[np.asarray(fits, bool)]
    if isinstance(dtype, pandas_engine.DateTime) or dtype.type.kind == "m":
        return values  # Nanoseconds could not hold every value.
    return values.astype(dtype.type)


def spread(values: pd.Series, rows: np.ndarray, masked: bool) -> pd.Series:
    """The values at the rows of a mask, with nulls between. `masked` keeps integers integers."""
    if masked:
        values = with_room_for_nulls(values)
    if len(values) == len(rows) and rows.all():
        return values
    return values.reindex(np.flatnonzero(rows))
