"""Row rules on list elements, such as `items[].qty`. A row violates once if any element does."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataspot.datasets.rows import Rows
from dataspot.errors import DataError
from dataspot.methods.row_check import Faults, RowTest
from dataspot.methods.scope import Scope, Side
from dataspot.records import record
from dataspot.values.arrays import as_mask, whole
from dataspot.values.families import family
from dataspot.values.fields import elements, holds_elements, is_list, value_field

_PIECE_BYTES = 32 << 20


def list_of(schema: pa.Schema, column: str) -> str | None:
    """The list whose elements a column holds: `items[]` for `items[].qty`."""
    return column[: column.rindex("[]") + 2] if holds_elements(schema.field(column)) else None


def element_side(side: Side) -> Side:
    """The side as a rule prepares for it: each path through lists has its elements' type."""
    dataset = copy(side.dataset)
    dataset.shape = replace(dataset.shape, schema=pa.schema(map(value_field, dataset.schema)))
    return Side(dataset, side.scope)


@record
class ElementTest:
    """Runs a test on one row for each element, in which the row's other columns are repeated."""

    columns: Sequence[str]
    in_list: Sequence[str]
    """Those of the columns that hold elements, all of one list."""
    scope: Scope
    """Has no filters: it says what a null element means."""
    test: RowTest
    null_list_is_null: bool
    """Otherwise a null list counts as an empty one."""

    @classmethod
    def of(cls, side: Side, columns: Sequence[str], test: RowTest, takes_nulls: bool) -> RowTest:
        """The test itself if none of the columns holds elements."""
        lists = {name: list_of(side.dataset.schema, name) for name in columns}
        in_list = [name for name in columns if lists[name]]
        if not in_list:
            return test
        if other := next((name for name in in_list if lists[name] != lists[in_list[0]]), None):
            raise DataError(
                f"{in_list[0]!r} and {other!r} are elements of different lists",
                hint="They cannot be paired. Write a separate condition for each list.",
            )
        null_columns = tuple(name for name in in_list if name in side.scope.null_columns)
        scope = Scope(null_columns=null_columns, nulls=side.scope.nulls)
        return cls(columns, in_list, scope, test, takes_nulls and scope.nulls != "value")

    def __call__(self, rows: Rows) -> Faults:
        offsets, leaves = self._elements(rows)
        owners = np.repeat(np.arange(len(rows)), np.diff(offsets))
        repeated = rows.table.select([name for name in self.columns if name not in leaves])
        bad, skipped = np.zeros(len(owners), bool), np.zeros(len(owners), bool)
        for piece in _pieces(repeated, owners):
            arrays = [
                leaves[name][piece] if name in leaves else repeated[name].take(owners[piece])
                for name in self.columns
            ]
            fields = [value_field(rows.table.schema.field(name)) for name in self.columns]
            flat = pa.Table.from_arrays(arrays, schema=pa.schema(fields))
            bad[piece], skipped[piece] = self._judged(Rows(flat, range(flat.num_rows)))
        undefined = np.zeros(len(rows), bool)
        if skipped.any():  # A row is null if it has elements, and all of them were skipped.
            undefined[owners[skipped]] = True
            undefined[owners[~skipped]] = False
        if self.null_list_is_null:
            undefined |= as_mask(rows.table[self.in_list[0]].is_null())
        if not bad.any():
            return Faults(np.zeros(len(rows), bool), undefined)
        # A witness shows the first element at fault: a long list would be cut short before it.
        culprits = np.flatnonzero(bad)
        bad_rows, firsts = np.unique(owners[culprits], return_index=True)
        first_culprit = np.full(len(rows), -1)
        first_culprit[bad_rows] = culprits[firsts]
        picks = pa.array(first_culprit, mask=first_culprit < 0)
        shown = {name: values.take(picks) for name, values in leaves.items()}
        return Faults(first_culprit >= 0, undefined, extra=shown)

    def _elements(self, rows: Rows) -> tuple[np.ndarray, dict[str, pa.Array]]:
        """Where each row's elements start, and the elements of each column in the list."""
        split = {name: elements(rows.table[name]) for name in self.in_list}
        offsets = split[self.in_list[0]][0]
        if not all(np.array_equal(offsets, theirs) for theirs, _ in split.values()):
            raise DataError(
                f"{' and '.join(map(repr, split))} have different numbers of elements in a row",
                hint="A file may lack one of them. Write a rule for each.",
            )
        return offsets, {name: values for name, (_, values) in split.items()}

    def _judged(self, flat: Rows) -> tuple[np.ndarray, np.ndarray]:
        """The elements that violate, and those that are skipped as null."""
        live, _ = self.scope.masks(flat)
        kept, judged = flat.filter(live), slice(None) if live is None else live
        bad, null = np.zeros(len(flat), bool), np.ones(len(flat), bool)
        if len(kept):
            faults = self.test(kept)
            bad[judged] = faults.bad
            null[judged] = False if faults.undefined is None else faults.undefined
        if self.scope.nulls == "skip":
            return bad & ~null, null
        return bad | null, np.zeros(len(flat), bool)


def _pieces(repeated: pa.Table, owners: np.ndarray) -> list[slice]:
    """Runs of elements that are few enough for the copies of their rows' values to fit memory."""
    cuts: list[int] = []
    if repeated.num_columns and len(owners):
        row_bytes = np.sum([_sizes(whole(column)) for column in repeated.columns], axis=0)
        piece_numbers = np.cumsum(row_bytes[owners]) // _PIECE_BYTES
        cuts = (np.flatnonzero(np.diff(piece_numbers)) + 1).tolist()
    return [slice(start, stop) for start, stop in pairwise([0, *cuts, len(owners)])]


def _sizes(column: pa.Array) -> np.ndarray:
    """About how many bytes each value takes."""
    lengths = np.ones(len(column), np.int64)
    if family(column.type) == "bytes":
        lengths += pc.binary_length(column).fill_null(0).to_numpy()
    elif is_list(column.type):
        lengths += np.diff(elements(column)[0])
    return lengths * (column.nbytes // int(lengths.sum()) + 1)


def any_of(tests: Sequence[RowTest], rows: Rows) -> Faults:
    """As SQL's AND of conditions: a violation of one outweighs a null of another."""
    bad, undefined = np.zeros(len(rows), bool), np.zeros(len(rows), bool)
    shown: dict[str, pa.Array] = {}
    for faults in (test(rows) for test in tests):
        bad |= faults.bad
        if faults.undefined is not None:
            undefined |= faults.undefined
        shown |= faults.extra or {}
    return Faults(bad, undefined & ~bad, extra=shown)
