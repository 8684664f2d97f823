"""Hands the whole frame to pandera, for schemas that cannot be followed column by column."""

from __future__ import annotations

import copy
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from pandera.config import ValidationDepth, config_context
from pandera.errors import SchemaErrorReason, SchemaErrors

from dataspot.datasets.rows import Rows
from dataspot.methods.row_check import Faults
from dataspot.rules.pandera_schema.coercion import StrictBool, is_numpy_bool
from dataspot.rules.pandera_schema.declared import label_of, parts_of
from dataspot.rules.pandera_schema.dtypes import in_declared_order
from dataspot.rules.pandera_schema.fields import blaming
from dataspot.values.categories import has_own_order

# After one of these, checks get the wrong values: they may raise, and their counts mean nothing.
_UNFIT = (
    SchemaErrorReason.WRONG_DATATYPE,
    SchemaErrorReason.DATATYPE_COERCION,
    SchemaErrorReason.COLUMN_NOT_IN_DATAFRAME,
)
# pandera's lists of these leave out rows with nulls, so they cannot be counted.
_UNCOUNTED = (SchemaErrorReason.DUPLICATES, SchemaErrorReason.SERIES_CONTAINS_DUPLICATES)


def validate_whole(
    schema: Any, index: dict[str, Any], categorical: Collection[str], warnings: bool, rows: Rows
) -> tuple[Faults, list[str]]:
    """`index` maps stored columns to the names of levels. `warnings` picks those checks only."""
    frame = rows.table.to_pandas(categories=list(categorical))
    for column in filter(has_own_order, rows.table.schema):
        frame[column.name] = in_declared_order(frame[column.name], column)
    if index:
        frame = frame.set_index(list(index)).rename_axis(index=list(index.values()))
    errors, parsed = _errors(_reporting_all(schema, warnings), frame)
    unfit = any(error.reason_code in _UNFIT for error in errors)
    reasons: dict[str, np.ndarray] = {}
    failed = []
    for error in errors:
        part = None if hasattr(error.schema, "columns") else error.schema.name
        label = label_of(getattr(error, "column_name", None) or part, error.check)
        if error.reason_code == SchemaErrorReason.COLUMN_NOT_IN_DATAFRAME:
            label = f"{error.failure_cases}: {label}"
        if error.reason_code == SchemaErrorReason.CHECK_ERROR:
            if not unfit:
                with blaming(f"the check {label!r}"):
                    raise error.__cause__ or RuntimeError(error.failure_cases)
        elif not warnings or not isinstance(error.check, str):
            mask = _rows_of(error, frame.index) if parsed.index.equals(frame.index) else None
            if mask is not None and mask.any():
                reasons[label] = reasons.get(label, False) | mask
            if mask is None or not mask.any() or error.reason_code in _UNFIT:
                failed.append(label)
    bad = np.logical_or.reduce([np.zeros(len(rows), bool), *reasons.values()])
    return Faults(bad, reasons=reasons), list(dict.fromkeys(failed))


def _reporting_all(schema: Any, warnings: bool) -> Any:
    """A copy of the schema that reports every failing row, and drops and prints none."""
    schema = copy.deepcopy(schema)
    owners = parts_of(schema)
    chosen = [[c for c in part.checks if c.raise_warning == warnings] for part in owners]
    for part, checks in zip(owners, chosen, strict=True):
        part.checks, part.drop_invalid_rows = checks, False
        part.on_missing = part.on_missing_columns = None
        if is_numpy_bool(part.dtype):
            part.dtype = StrictBool()
        for check in checks:
            check.raise_warning, check.n_failure_cases = False, None
    return schema


def _errors(schema: Any, frame: pd.DataFrame) -> tuple[list[Any], pd.DataFrame]:
    # Variables in the environment can switch pandera off.
    depth = ValidationDepth.SCHEMA_AND_DATA
    with config_context(validation_enabled=True, validation_depth=depth), blaming("the schema"):
        try:
            return [], schema.validate(frame, lazy=True)
        except SchemaErrors as errors:
            return errors.schema_errors, errors.data


def _rows_of(error: Any, index: pd.Index) -> np.ndarray | None:
    """None if the error does not say which rows failed."""
    cases, output = error.failure_cases, error.check_output
    if error.reason_code in _UNCOUNTED or not isinstance(cases, pd.DataFrame):
        return None
    if not index.is_unique or index.nlevels > 1 or "index" not in cases:
        return None
    if isinstance(output, pd.DataFrame):
        output = output.all(axis="columns")
    labels = cases["index"] if output is None else output.index[~output.to_numpy(bool)]
    return np.asarray(index.isin(labels))
