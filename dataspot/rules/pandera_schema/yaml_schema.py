"""pandera's YAML format, read strictly.

pandera's own reader skips keys that it does not know, calls any attribute of `Check` that a file
names, and reads the country NO as false.
"""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any

import pandera.pandas as pdr
import pyarrow as pa
from pandera.engines import pandas_engine

from dataspot.errors import DataspotError, suggest
from dataspot.rules.pandera_schema.declared import ROW_WISE_CHECKS
from dataspot.rules.pandera_schema.dtypes import literal, stored_type
from dataspot.rules.pandera_schema.yaml_items import Item, read_items

Readers = dict[str, Callable[[Item], Any]]

_CHECKS = (*ROW_WISE_CHECKS, "unique_values_eq", "eq", "ne", "gt", "ge", "lt", "le", "between")
_LISTS = ("isin", "notin", "unique_values_eq")
_NOTES: Readers = {"name": Item.text, "title": Item.text, "description": Item.text}


def _one_of(*choices: str) -> Callable[[Item], str]:
    def read(item: Item) -> str:
        if item.text() not in choices:
            raise item.error(f"{item.text()!r} is not allowed here", f"Use {' or '.join(choices)}.")
        return item.text()

    return read


def _names(item: Item) -> list[Any]:
    items = item.items() if item.is_list else [item]
    return [_names(inner) if inner.is_list else inner.text() for inner in items]


def _flags(*keys: str) -> Readers:
    return dict.fromkeys(keys, Item.flag)


def _dtype(item: Item) -> Any:
    if decimal := re.fullmatch(r"decimal\(\s*(\d+)\s*,\s*(\d+)\s*\)", item.text().lower()):
        return _built(item, pandas_engine.Decimal, int(decimal[1]), int(decimal[2]))
    try:
        return pandas_engine.Engine.dtype(item.text())
    except (TypeError, ValueError, SyntaxError, NotImplementedError):
        common = ["int64", "int32", "float64", "str", "bool", "category", "date", "datetime64[ns]"]
        hint = suggest(item.text(), common, "types include")
        raise item.error(f"pandera has no dtype {item.text()!r}", hint) from None


_COMMON: Readers = {
    **_NOTES,
    **_flags("coerce", "drop_invalid_rows"),
    "dtype": _dtype,
    "report_duplicates": _one_of("all", "exclude_first", "exclude_last"),
}
_INDEX: Readers = _COMMON | _flags("nullable", "unique")
_COLUMN: Readers = _INDEX | _flags("required", "regex") | {"on_missing": _one_of("warn")}
_MULTIINDEX: Readers = _flags("coerce", "strict", "ordered") | {"name": Item.text, "unique": _names}
_FRAME: Readers = {
    **_COMMON,
    **_flags("ordered", "unique_column_names", "add_missing_columns"),
    "strict": lambda item: "filter" if item.text() == "filter" else item.flag(),
    "unique": _names,
}
_PREAMBLE = ("schema_type", "version", "api", "dataframe_library", "metadata")
_CHECK_OPTIONS: Readers = {
    **_NOTES,
    **_flags("ignore_na", "raise_warning", "determined_by_unique"),
    "n_failure_cases": Item.scalar,
    "error": Item.text,
    "groupby": _names,
    "groups": lambda item: [group.scalar() for group in item.items()],
}


def read_schema(path: Path) -> Any:
    root = read_items(path)
    entries = _given(
        root.entries([*_FRAME, *_PREAMBLE, "columns", "checks", "index", "multiindex"])
    )
    if "schema_type" in entries:
        if entries["schema_type"].text() == "polars_dataframe":
            raise entries["schema_type"].error(
                "this schema is for pandera.polars, and dataspot runs those for pandas",
                "To convert it, write `schema_type: dataframe`, and the dtypes as pandas does: "
                "str for String, boolean for Boolean, date for Date, datetime64[us] for Datetime.",
            )
        _one_of("dataframe")(entries["schema_type"])
    options = _options(entries, _FRAME)
    dtype = options.get("dtype")
    if "columns" in entries:
        options["columns"] = {
            name: _component(item, pdr.Column, _COLUMN, dtype)
            for name, item in _columns(entries["columns"]).items()
        }
    if "index" in entries:
        options["index"] = _index(entries["index"], entries.get("multiindex"))
    return _built(root, pdr.DataFrameSchema, checks=_checks(entries, dtype), **options)


def _given(entries: dict[str, Item]) -> dict[str, Item]:
    """pandera writes null for whatever is unset."""
    return {key: item for key, item in entries.items() if not item.is_null}


def _options(entries: dict[str, Item], readers: Readers) -> dict[str, Any]:
    return {key: readers[key](item) for key, item in _given(entries).items() if key in readers}


def _built(item: Item, make: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    try:
        return make(*arguments, **options)
    except DataspotError:
        raise
    except Exception as error:
        raise item.error(f"pandera refuses this: {error}") from None


def _columns(item: Item) -> dict[str, Item]:
    if not item.is_list:
        return item.entries()
    columns: dict[str, Item] = {}
    for column in item.items():
        name = column.entries().get("name") if column.is_mapping else None
        if name is None or columns.setdefault(name.text(), column) is not column:
            hint = "Write `columns` as a mapping from each name to its options."
            raise column.error("a column in a list needs a `name` of its own", hint)
    return columns


def _index(item: Item, multiindex: Item | None) -> Any:
    levels = [_component(level, pdr.Index, _INDEX, None) for level in item.items()]
    if len(levels) == 1 and multiindex is None:
        return levels[0]
    options = _options(multiindex.entries(_MULTIINDEX), _MULTIINDEX) if multiindex else {}
    return _built(item, pdr.MultiIndex, levels, **options)


def _component(item: Item, make: Callable[..., Any], readers: Readers, frame_dtype: Any) -> Any:
    entries = item.entries([*readers, *_CHECKS, "checks", "default", "metadata"])
    options = _options(entries, readers)
    dtype = frame_dtype or options.get("dtype")
    if "default" in entries:
        options["default"] = _value(entries["default"], dtype)
    return _built(item, make, checks=_checks(entries, dtype), **options)


def _checks(entries: dict[str, Item], dtype: Any) -> list[Any]:
    """Checks stand beside the options, or under `checks` as a mapping or a list."""
    named = [(name, item) for name, item in entries.items() if name in _CHECKS]
    if (listed := entries.get("checks")) is not None and listed.is_list:
        named += [pair for item in listed.items() for pair in _listed_checks(item)]
    elif listed is not None:
        named += listed.entries().items()
    return [_check(name, item, dtype) for name, item in named]


def _listed_checks(item: Item) -> list[tuple[str, Item]]:
    entries = item.entries()
    name = entries["options"].entries().get("check_name") if "options" in entries else None
    return [(name.text(), item)] if name else list(entries.items())


def _check(name: str, item: Item, dtype: Any) -> Any:
    if name not in _CHECKS:
        hint = f"{suggest(name, _CHECKS, 'checks')} Custom ones need a schema in `module:object`."
        raise item.error(f"{name!r} is no built-in check of pandera for tables", hint)
    make = getattr(pdr.Check, name)
    parameters = [p for p in inspect.signature(make).parameters if p not in ("args", "kwargs")]
    known = [*parameters, "value", "options", *_CHECK_OPTIONS]
    entries = _given(item.entries(known) if item.is_mapping else {"value": item})
    if "options" in entries:
        entries |= entries["options"].entries([*_CHECK_OPTIONS, "check_name"])

    def argument(key: str) -> Any:
        if name in _LISTS:
            return [_value(value, dtype) for value in entries[key].items()]
        if name == "str_length" or key.startswith("include_"):
            return entries[key].flag() if key.startswith("include_") else entries[key].scalar()
        return entries[key].text() if name.startswith("str_") else _value(entries[key], dtype)

    first = [argument("value")] if "value" in entries else []
    named = {key: argument(key) for key in parameters if key in entries and key != "value"}
    return _built(item, make, *first, **named, **_options(entries, _CHECK_OPTIONS))


def _value(item: Item, dtype: Any) -> Any:
    """What was typed, read as the column's type."""
    type_ = None if dtype is None else stored_type(dtype)
    if item.is_null or type_ is None:
        return item.scalar()
    try:
        if pa.types.is_decimal(type_):
            return Decimal(item.text())
        return literal(item.text(), item.scalar, type_)
    except (ValueError, ArithmeticError):
        raise item.error(f"{item.text()!r} is no value of the type {dtype}") from None
