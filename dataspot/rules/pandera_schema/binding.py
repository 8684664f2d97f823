"""Settles, once for the whole dataset, how each column that a schema needs is read."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dataspot.datasets.dataset import Dataset
from dataspot.datasets.rows import Rows
from dataspot.errors import ValueInDataError
from dataspot.formats.text.csv import CsvFormat
from dataspot.formats.text.spelling import Spelling
from dataspot.methods.scope import Scope, Side, open_sides
from dataspot.requests import Fold, Steps, Want
from dataspot.rules.pandera_schema.coercion import NO_MOMENT, date_format, reads_moments
from dataspot.rules.pandera_schema.declared import SchemaPart
from dataspot.rules.pandera_schema.dtypes import is_category, stored_type
from dataspot.rules.pandera_schema.fields import BoundColumn
from dataspot.rules.pandera_schema.matching import ColumnMatches, Match
from dataspot.values.categories import has_own_order
from dataspot.values.families import is_text
from dataspot.values.inferred import why_text
from dataspot.values.meanings import require_comparable
from dataspot.values.parsing import parse_text


def bind(
    want: Want, layout: ColumnMatches, matches: Sequence[Match]
) -> Steps[tuple[Side, Want, list[BoundColumn]]]:
    """The side that has these columns, the want that opens it, and a field for each match."""
    columns = tuple(dict.fromkeys(match.column for match in matches if match.column is not None))
    want = replace(want, columns=columns, optional=columns)
    (side,) = yield from open_sides(want)
    inferred = side.dataset
    fields = [_field(match, layout.components[match.component], inferred) for match in matches]
    if not inferred.seekable:
        as_text = [f.name for f in fields if f.spelling or _wants_text(layout, f)]
        # A column in a filter keeps the type it has in other rules, and is cast to text later.
        filtered = side.scope.reading(())
        want = replace(want, as_text=tuple(name for name in as_text if name not in filtered))
        (side,) = yield from open_sides(want)
    for number, field in enumerate(fields):
        component = layout.components[field.match.component]
        if _needs_date_format(field, component, side.dataset):
            first = yield from _first_text(side, field.name)
            fields[number] = replace(field, date_format=date_format(first, component.dtype))
        elif field.match.column is not None and (component.declared.checks or layout.checks_frame):
            column = side.dataset.schema.field(field.name)
            if component.declared.checks:
                require_comparable(column)
            if has_own_order(column) and _leaves_order_open(component.dtype):
                fields[number] = replace(field, ordered=column)
    return side, want, fields


def _leaves_order_open(dtype: Any) -> bool:
    """A dtype such as `str`, or one that lists categories, has an order of its own."""
    return dtype is None or (is_category(dtype) and dtype.categories is None)


def _field(match: Match, component: SchemaPart, dataset: Dataset) -> BoundColumn:
    dtype = component.dtype
    if dtype is None or match.column is None or component.declared.parsers:
        return BoundColumn(match, component.coerce)
    column, wanted = dataset.schema.field(match.column), stored_type(dtype)
    if wanted is not None and not is_category(dtype):
        same = column.type == wanted or (is_text(column.type) and is_text(wanted))
        if same and not pa.types.is_temporal(wanted) and not component.has_default:
            return BoundColumn(match)
    untyped = not dataset.seekable or dataset.is_partition(match.column)
    if not untyped or wanted is None or pa.types.is_null(column.type):
        return BoundColumn(match, component.coerce)
    hint = None if is_text(wanted) else _csv_hint(column)
    if component.coerce or column.type == wanted:
        return BoundColumn(match, component.coerce, hint=hint)
    return BoundColumn(match, spelling=_spelling(dataset, match.column), hint=hint)


def _wants_text(layout: ColumnMatches, field: BoundColumn) -> bool:
    dtype = layout.components[field.match.component].dtype
    wanted = None if dtype is None else stored_type(dtype)
    return wanted is not None and is_text(wanted) and field.match.column is not None


def _spelling(dataset: Dataset, column: str) -> Spelling:
    format = dataset.source.format
    if not isinstance(format, CsvFormat) or dataset.is_partition(column):
        return Spelling()
    return format.spelling


def _csv_hint(column: pa.Field) -> str | None:
    """Why the reader took a column for text. Numbers that could be misread are an error."""
    because = why_text(column)
    hint: str = because.get("hint", "")
    if "csv" not in hint:
        return None
    if parse_text(pa.array([because["value"]]), pa.float64())[0].is_valid:
        cause = f"in column {column.name!r} can be read in two ways"
        place = f"{because['file']}, line {because['line']}"
        raise ValueInDataError(f"{because['value']!r} {cause}", place, hint, f"a number {cause}")
    return hint


def _needs_date_format(field: BoundColumn, component: SchemaPart, dataset: Dataset) -> bool:
    if not field.coerce or field.match.column is None or component.declared.parsers:
        return False
    return reads_moments(component.dtype) and is_text(dataset.schema.field(field.name).type)


def _first_text(side: Side, column: str) -> Steps[str | None]:
    dataset, scope = side.dataset, side.scope
    if not dataset.units:
        return None
    runs = [(range(len(dataset.units)), partial(_first_in, scope, column))]
    return (yield from Fold(dataset, scope.reading([column]), runs, stops_early=True))[0]


def _first_in(scope: Scope, column: str, batches: Iterator[Rows]) -> str | None:
    for rows in batches:
        text = scope.live(rows).table[column].drop_null()
        text = text.filter(pc.invert(pc.is_in(text, pa.array(NO_MOMENT, text.type))))
        if len(text):
            return str(text[0].as_py())
    return None
