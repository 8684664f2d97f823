"""Sending rows into a shuffle by their key, and taking them out again."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa

from dataspot.datasets.rows import Rows
from dataspot.requests import ROUTE

BUCKET_BYTES = 64_000_000
MAX_BUCKETS = 4096


def bucket_count(expected_bytes: float) -> int:
    needed = max(1, int(np.ceil(expected_bytes / BUCKET_BYTES)))
    return min(MAX_BUCKETS, 1 << (needed - 1).bit_length())


def routed(rows: Rows, routes: np.ndarray) -> pa.Table:
    return rows.packed().append_column(ROUTE, pa.array(routes))


def arrived(table: pa.Table) -> Rows:
    return Rows.unpack(table.drop_columns([ROUTE]))


def gathered(
    tables: Iterable[pa.Table], condense: Callable[[Rows], Rows] | None = None
) -> Rows | None:
    """A bucket's rows, in order of arrival; None if it has none.

    `condense` shrinks what has arrived whenever that has doubled, once it overfills a bucket.
    """
    pieces, size, limit = list[Rows](), 0, BUCKET_BYTES
    for table in tables:
        pieces.append(arrived(table))
        size += table.nbytes
        if condense is not None and size > limit:
            pieces = [condense(Rows.concat(pieces))]
            size = pieces[0].packed().nbytes
            limit = max(BUCKET_BYTES, 2 * size)
    return Rows.concat(pieces) if pieces else None
