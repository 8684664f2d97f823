"""Rows of (left, right, results), read whole as square tables."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dataspot.checkers.laws import Operation, Violation, table_operation
from dataspot.methods.check import Measurement
from dataspot.methods.facts import finding
from dataspot.methods.scope import Side
from dataspot.methods.structures.items import ItemLimits, Items, Numbered, list_items, read_numbered
from dataspot.methods.tally import MAX_EXAMPLES, Example, ViolationCount, examples_of
from dataspot.records import record
from dataspot.requests import Steps

MAX_ELEMENTS = 5000


@record
class OperationTables:
    """The elements are the values of the left and right columns."""

    items: Items
    operations: list[Operation]
    positions: np.ndarray
    """Of each cell's row."""

    @property
    def size(self) -> int:
        return len(self.positions)

    def example(self, violation: Violation) -> Example:
        """The witness is the row for the violation's first two elements, as the law orders them."""
        a, b = (violation.operands * 2)[:2]
        cell = (b, a) if violation.law.startswith("b ") else (a, b)
        values = dict(zip("abc", map(self.items.shown, violation.operands), strict=False))
        return Example(int(self.positions[cell]), values, note=f"breaks the law: {violation.law}")


def read_tables(side: Side, columns: Sequence[str]) -> Steps[OperationTables | Measurement]:
    """The tables, or the finding that some cell does not occur exactly once."""
    nulls_fail = side.scope.nulls == "fail"
    side = side.with_nulls(columns, "value") if nulls_fail else side
    hint = f"An operation may have at most {MAX_ELEMENTS:,} elements."
    items = yield from list_items(side, columns, ItemLimits(MAX_ELEMENTS**2, hint=hint))
    if not items.rows:
        return finding("no rows in scope", False, decoded=True, empty=True)
    if nulls_fail and items.null() is not None:
        return finding("the table has a null", _nulls(items), decoded=True)
    rows, size = (yield from read_numbered(side, items)), items.count(2)
    cells = rows.columns[0].astype(np.int64) * size + rows.columns[1]
    if len(cells) == size**2:
        by_cell = np.full(size**2, -1, np.int32)
        by_cell[cells] = np.arange(len(cells), dtype=np.int32)
        if by_cell.min() >= 0:
            square = by_cell.reshape(size, size)
            operations = [table_operation(results[square]) for results in rows.columns[2:]]
            return OperationTables(items, operations, rows.positions[square])
    return _cell_faults(items, rows, cells, size)


def _nulls(items: Items) -> list[Example]:
    return [
        replace(example, note="null")
        for name, rows in zip(items.columns, items.distinct, strict=True)
        for example in examples_of(rows, np.flatnonzero(rows.table[name].is_null()), [name])
    ]


def _cell_faults(items: Items, rows: Numbered, cells: np.ndarray, size: int) -> Measurement:
    def values(numbers: Sequence[int] | np.ndarray) -> dict[str, object]:
        return dict(zip(items.columns, map(items.shown, numbers), strict=False))

    def row(index: int) -> Example:
        return Example(int(rows.positions[index]), values(rows.columns[:, index]))

    present, firsts = np.unique(cells, return_index=True)
    again = np.ones(len(cells), bool)
    again[firsts] = False
    shown = MAX_EXAMPLES // 2
    examples = [
        replace(row(index), other=row(firsts[present.searchsorted(cells[index])]), note="repeated")
        for index in np.flatnonzero(again)[:shown]
    ]
    absent = np.setdiff1d(np.arange(min(size**2, len(present) + shown)), present, True)[:shown]
    examples += [Example(None, values(divmod(cell, size)), note="missing") for cell in absent]
    missing, repeated = size**2 - len(present), len(cells) - len(present)
    remark = (
        f"each of the {size:,} × {size:,} cells must occur once: "
        f"{missing:,} missing, {repeated:,} repeated"
    )
    seen = ViolationCount(count=missing + repeated, examples=tuple(examples))
    return replace(finding(remark, True, decoded=True), seen=seen)
