"""Values as Python objects that compare with a file's statistics."""

from __future__ import annotations

from typing import Any

import pyarrow as pa

from dataspot.values.arrays import whole
from dataspot.values.families import family
from dataspot.values.times import tick, ticks


def plain(column: pa.Array | pa.ChunkedArray) -> list[Any]:
    """Values in the form that statistics have (see `Claims`); None for null."""
    kind = family(column.type)
    if kind in ("instant", "time", "duration"):
        step = tick(column.type)
        return [None if v is None else v * step for v in ticks(whole(column)).to_pylist()]
    if kind == "bytes":
        column = column.cast(pa.large_binary())
    return column.to_pylist()
