"""Values as a report shows them."""

from __future__ import annotations

import json
import math
from typing import Any

import pyarrow as pa

from dataspot.values.arrays import whole
from dataspot.values.families import family, is_text
from dataspot.values.intervals import INTERVAL, in_words
from dataspot.values.plain import plain
from dataspot.values.times import tick, ticks

MAX_SHOWN_CHARACTERS = 200


def shown(column: pa.Array | pa.ChunkedArray) -> list[Any]:
    """Values as strict JSON, cut to a length that fits a report."""
    kind = family(column.type)
    if is_text(column.type):
        values = [v if v is None else v.decode(errors="replace") for v in plain(column)]
    elif kind == "instant":
        values = _moments(whole(column))
    elif kind == "time" or pa.types.is_decimal(column.type):
        values = column.cast(pa.string()).to_pylist()
    elif column.type == INTERVAL:
        values = [v if v is None else in_words(v) for v in column.to_pylist()]
    elif kind == "duration":
        values = [v if v is None else f"{v / 1e9} s" for v in plain(column)]
    elif kind == "nested":
        rows = (_nested(whole(column.slice(row, 1))) for row in range(len(column)))
        values = [row if row is None else json.dumps(row, ensure_ascii=False) for row in rows]
    else:
        values = column.to_pylist()
    return [_strict(value) for value in values]


def _moments(column: pa.Array) -> list[str | None]:
    """PostgreSQL's and DuckDB's infinities are the type's greatest value and its negative."""
    last = 2 ** (column.type.bit_width - 1) - 1
    names = {last: "infinity", -last: "-infinity"} if tick(column.type) > 1 else {}
    pairs = zip(ticks(column).to_pylist(), column.cast(pa.string()).to_pylist(), strict=True)
    return [names.get(number, text) for number, text in pairs]


def _nested(row: pa.Array) -> Any:
    """The first row. Not by `to_pylist`, whose times depend on whether pandas is loaded."""
    if row.null_count:
        return None
    if family(row.type) != "nested":
        return shown(row)[0]
    if pa.types.is_struct(row.type):
        return dict(zip(row.type.names, map(_nested, row.flatten()), strict=True))
    if isinstance(row[0], pa.ListScalar):
        items = row[0].values[:MAX_SHOWN_CHARACTERS]
        return [_nested(items.slice(at, 1)) for at in range(len(items))]
    return " ".join(row.to_string().split())


def _strict(value: Any) -> Any:
    if isinstance(value, bytes):
        value = "0x" + value[:MAX_SHOWN_CHARACTERS].hex()
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)  # NaN, Infinity or -Infinity, as text.
    if isinstance(value, str) and len(value) > MAX_SHOWN_CHARACTERS:
        return value[:MAX_SHOWN_CHARACTERS] + "…"
    return value
