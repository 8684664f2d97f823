"""Sending rows into a shuffle by their key, and taking them out again."""

from __future__ import annotations

from collections.abc import Iterable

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


def gathered(tables: Iterable[pa.Table]) -> Rows | None:
    """A bucket's rows, in order; None if it has none."""
    pieces = [arrived(table) for table in tables]
    return Rows.concat(pieces).in_order() if pieces else None
