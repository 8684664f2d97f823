"""Ordering keys. Nulls come last in either direction."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataspot.keys.codec import Codec, Keys, own_codec
from dataspot.keys.index import equal, take
from dataspot.values.arrays import as_mask
from dataspot.values.categories import has_own_order, require_order, sortable, sortable_column
from dataspot.values.plain import plain

PlainKey = tuple[Any, ...]


def ordering_codec(schema: pa.Schema, columns: Sequence[str]) -> Codec:
    """As `own_codec`, for keys that are also put in order: categories sort as they declare."""
    codec, fields = own_codec(schema, columns), [schema.field(name) for name in columns]
    for field in fields:
        require_order(field)
    encoders = [
        partial(_encode_ranks, field) if has_own_order(field) else encoder
        for field, encoder in zip(fields, codec.encoders, strict=True)
    ]
    return replace(codec, encoders=tuple(encoders))


def _encode_ranks(field: pa.Field, values: pa.Array) -> Keys:
    return [sortable(field, values)]


def ranks(keys: Keys, descending: bool = False) -> np.ndarray:
    """Integers that order and tie as the keys do. They mean nothing outside this call."""
    lead = keys[0]
    if len(keys) == 1 and lead.type == pa.int64() and not lead.null_count:
        return ~lead.to_numpy() if descending else lead.to_numpy()
    result = np.zeros(len(lead), np.int64)
    if len(lead) > 1:
        table = pa.table(keys, names=[str(part) for part in range(len(keys))])
        direction = "descending" if descending else "ascending"
        by = [(name, direction) for name in table.column_names]
        order = pc.sort_indices(table, sort_keys=by).to_numpy()
        ordered = take(keys, order)
        changes = ~equal([part[:-1] for part in ordered], [part[1:] for part in ordered])
        result[order[1:]] = np.cumsum(changes)
    return result


def descents(keys: Keys, descending: bool, strict: bool) -> np.ndarray:
    """The rows that may not follow the row before them."""
    if len(keys) == 1 and keys[0].type == pa.int64() and not keys[0].null_count:
        values = keys[0].to_numpy()
        high, low = (values[:-1], values[1:]) if descending else (values[1:], values[:-1])
        return np.flatnonzero(high <= low if strict else high < low) + 1
    count = max(0, len(keys[0]) - 1)
    wrong, tied = np.zeros(count, bool), np.ones(count, bool)
    for part in keys:
        if part.type == pa.int64() and not part.null_count:
            values = part.to_numpy()
            before, after = values[:-1], values[1:]
            falls, same = (after > before if descending else after < before), after == before
        else:
            before, after = part[:-1], part[1:]
            falls = as_mask((pc.greater if descending else pc.less)(after, before))
            falls = falls | as_mask(pc.and_(before.is_null(), after.is_valid()))
            same = equal([before], [after])
        wrong |= tied & falls
        tied &= same
    return np.flatnonzero(wrong | tied if strict else wrong) + 1


def plain_keys(table: pa.Table, columns: Sequence[str]) -> list[PlainKey]:
    """Each row's key, as Python values that `compare` orders as `ordering_codec` does."""
    return list(zip(*(plain(sortable_column(table, name)) for name in columns), strict=True))


def compare(left: PlainKey, right: PlainKey, descending: bool) -> int:
    """Negative if `left` comes first. Only the parts that both have are compared."""
    for a, b in zip(left, right, strict=False):
        if a == b:
            continue
        if a is None or b is None:
            return 1 if a is None else -1
        if a != a and b != b:
            continue
        later = a != a or (b == b and a > b)
        return 1 if later != descending else -1
    return 0


def portable_ranks(keys: Keys, descending: bool, widths: Sequence[int]) -> np.ndarray:
    """Fixed-width bytes that order as the keys do, across batches.

    `widths` has the longest length of each text part, anywhere.
    """
    fields = []
    for part, width in zip(keys, widths, strict=True):
        if part.type == pa.int64():
            body = _big_endian(part.fill_null(0).to_numpy())
        else:
            filled = part.fill_null(b"")
            padded = np.array(filled.to_pylist(), f"S{max(1, width)}")
            lengths = _big_endian(pc.binary_length(filled).to_numpy())
            body = np.hstack([padded.view(np.uint8).reshape(len(part), -1), lengths])
        fields += [as_mask(part.is_null()).view(np.uint8)[:, None], ~body if descending else body]
    packed = np.hstack(fields)
    return packed.view(f"S{packed.shape[1]}").ravel()


def _big_endian(values: np.ndarray) -> np.ndarray:
    return (values ^ np.int64(-(2**63))).astype(">i8").view(np.uint8).reshape(len(values), 8)
