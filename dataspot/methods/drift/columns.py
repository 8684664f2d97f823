"""The two columns that are compared: counting their values, and putting those in one order."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataspot.datasets.rows import Rows
from dataspot.keys.codec import Encoder, Keys, own_codec, paired_codecs, refuse_nested
from dataspot.keys.index import KeyIndex
from dataspot.keys.order import ranks
from dataspot.methods.scope import Scope, Side
from dataspot.records import record
from dataspot.stats.distances import Distance, Frequencies
from dataspot.values.arrays import whole
from dataspot.values.categories import has_own_order, require_order, sortable, with_common_order
from dataspot.values.families import family, is_text
from dataspot.values.inferred import require_true_order
from dataspot.values.shown import shown

COPIES = "\0copies"
_MEASURED = ("number", "instant", "time", "duration")
_MAX_LABEL = 60
_WORDS = {32: pa.int32(), 64: pa.int64()}


@record
class Column:
    """One side's column. Its *counts* are a table of values, each with its COPIES."""

    field: pa.Field
    scope: Scope
    encode: Encoder
    """To keys that compare with the other side's."""

    @property
    def reading(self) -> tuple[str, ...]:
        return self.scope.reading([self.field.name])

    def keys(self, counts: pa.Table) -> Keys:
        return self.encode(whole(counts[0]))

    def count(self, rows: Rows) -> pa.Table:
        """The counts of the rows in scope."""
        values = rows.table[self.field.name]
        if (live := self.scope.masks(rows)[0]) is not None:
            values = values.filter(live)
        values = whole(values)
        words = _WORDS.get(values.type.bit_width) if family(values.type) in _MEASURED else None
        if words is None or values.null_count or not len(values):
            return self._counts(values, None)
        # NumPy sorts integers several times faster than Arrow hashes them.
        distinct, copies = np.unique(values.view(words).to_numpy(), return_counts=True)
        return pa.table({"value": pa.array(distinct).view(values.type), COPIES: copies})

    def merge(self, counts: Sequence[pa.Table]) -> pa.Table:
        if not counts:
            return self._counts(pa.nulls(0, self.field.type), None)
        table = pa.concat_tables(counts)
        return self._counts(whole(table[0]), table[COPIES].to_numpy())

    def _counts(self, values: pa.Array, copies: np.ndarray | None) -> pa.Table:
        """Equal values with different bits, such as 0.0 and -0.0, stay apart until `align`."""
        if family(values.type) in ("nested", "null"):
            (encode,) = own_codec(pa.schema([self.field]), [self.field.name]).encoders
            firsts, places = np.unique(KeyIndex(encode(values)).firsts, return_inverse=True)
            distinct = values.take(firsts)
        else:
            encoded = pc.dictionary_encode(values, null_encoding="encode")
            distinct, places = encoded.dictionary, encoded.indices.to_numpy()
        return pa.table({"value": distinct, COPIES: added(places, copies, len(distinct))})


def default_distance(fields: Sequence[pa.Field]) -> Distance:
    return "ks" if any(family(field.type) in _MEASURED for field in fields) else "tv"


def paired_columns(
    sides: Sequence[Side], fields: Sequence[pa.Field], distance: Distance
) -> tuple[Column, Column]:
    """Under `ks` their keys order as the values do, and otherwise in any fixed way."""
    zones = sides[0].dataset.shape.timezone, sides[1].dataset.shape.timezone
    encoders = [codec.encoders[0] for codec in paired_codecs(fields[:1], fields[1:], zones)]
    if distance == "ks":
        for side, field in zip(sides, fields, strict=True):
            refuse_nested(side.dataset.schema, [field.name])
            require_true_order(side.dataset.schema, [field.name])
            require_order(field)
        encoders = _ordering(sides, fields, encoders)
    ours, theirs = map(Column, fields, (side.scope for side in sides), encoders)
    return ours, theirs


def _ordering(
    sides: Sequence[Side], fields: Sequence[pa.Field], encoders: list[Encoder]
) -> list[Encoder]:
    if ordered := next(filter(has_own_order, fields), None):
        names = (f"dataset {side.dataset.name!r}" for side in sides)
        common = with_common_order(ordered, zip(fields, names, strict=True))
        require_order(common)
        return [partial(_category_ranks, common)] * 2
    if any(pa.types.is_floating(field.type) for field in fields):
        return [partial(_nearest_float, encode) for encode in encoders]
    return encoders


def _category_ranks(field: pa.Field, values: pa.Array) -> Keys:
    return [whole(sortable(field, values.cast(field.type)))]


def _nearest_float(encode: Encoder, values: pa.Array) -> Keys:
    """The key's second part tells apart numbers that round to one float, but has no order."""
    return encode(values)[:1]


def added(places: np.ndarray, copies: np.ndarray | None, size: int) -> np.ndarray:
    """The sum of the copies at each place. Without `copies`, each entry is one."""
    return np.bincount(places, copies, size).astype(np.int64, copy=False)


def joint_ranks(ours: Keys, theirs: Keys) -> np.ndarray:
    """Integers that order as the keys do: for ours, and then for theirs."""
    return ranks([pa.concat_arrays(parts) for parts in zip(ours, theirs, strict=True)])


@record
class Aligned:
    """The distinct values of two lists, numbered in ascending order. Nulls come last."""

    values: tuple[pa.Array, pa.Array]
    places: tuple[np.ndarray, np.ndarray]
    """For each entry of each list, the number of its value."""
    size: int

    def frequencies(self, copies: Sequence[np.ndarray | None] = (None, None)) -> Frequencies:
        return Frequencies(*map(partial(added, size=self.size), self.places, copies))

    def keeping(self, ours: slice, theirs: slice) -> Aligned:
        """Parts of the two lists, with the same numbering."""
        values = self.values[0][ours], self.values[1][theirs]
        return replace(self, values=values, places=(self.places[0][ours], self.places[1][theirs]))

    def labels(self, numbers: np.ndarray) -> list[str]:
        """These values as messages write them. One that both sides have is written as ours."""
        found: dict[int, str] = {}
        for values, places in zip(self.values, self.places, strict=True):
            entries = np.flatnonzero(np.isin(places, numbers))
            present, firsts = np.unique(places[entries], return_index=True)
            labels = _labels(values.take(entries[firsts]))
            found = dict(zip(present.tolist(), labels, strict=True)) | found
        return [found[number] for number in numbers.tolist()]


def align(columns: Sequence[Column], ours: pa.Array, theirs: pa.Array) -> Aligned:
    order = joint_ranks(columns[0].encode(ours), columns[1].encode(theirs))
    distinct, places = np.unique(order, return_inverse=True)
    return Aligned((ours, theirs), (places[: len(ours)], places[len(ours) :]), len(distinct))


def _labels(values: pa.Array) -> list[str]:
    """Only text is quoted, so that "NaN" and "null" differ from NaN and null."""
    if pa.types.is_floating(values.type):
        values = pc.add(values, pa.scalar(0, values.type))  # -0.0 becomes 0.0.
    labels = []
    for value in shown(values):
        bare = isinstance(value, str) and not is_text(values.type)
        label = value if bare else json.dumps(value, ensure_ascii=False)
        if family(values.type) in ("instant", "time"):
            label = re.sub(r"\.0+(?!\d)", "", label)
        labels.append(label if len(label) <= _MAX_LABEL else f"{label[:_MAX_LABEL]}...")
    return labels
