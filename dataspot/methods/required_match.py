"""The join of `references` with `require`: some match of the row must satisfy a condition."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from dataspot.datasets.rows import Rows
from dataspot.keys.codec import Codec
from dataspot.keys.index import KeyIndex, repeats
from dataspot.methods.candidates import FEW_MATCHES, MatchesByKey, Requirement, side_by_side
from dataspot.methods.joins import Join
from dataspot.methods.row_check import Faults, RowTest
from dataspot.methods.scope import Side
from dataspot.records import record
from dataspot.sql import Expression
from dataspot.sql.comparisons import OTHER, OWN, terms_of
from dataspot.values.arrays import blank_table, whole
from dataspot.values.families import zone_of
from dataspot.values.times import localize


def qualified(condition: Expression, prefix: str) -> list[str]:
    return [name.removeprefix(prefix) for name in condition.columns if name.startswith(prefix)]


@record
class _Operands:
    """One side's columns in a condition, under the names that it gives them."""

    prefix: str
    columns: Sequence[str]
    zone: str | None
    """Set if naive timestamps must be read in it, as the two sides' zones differ."""

    def __call__(self, table: pa.Table) -> pa.Table:
        operands = blank_table(table.num_rows)
        for name in self.columns:
            field, column = table.schema.field(name), whole(table[name])
            if self.zone and pa.types.is_timestamp(column.type) and not zone_of(column.type):
                column = localize(column, self.zone)
            field = field.with_name(self.prefix + name).with_type(column.type)
            operands = operands.append_column(field, column)
        return operands


def satisfied(own: Side, other: Side, codecs: tuple[Codec, Codec], condition: Expression) -> Join:
    zones = own.scope.timezone, other.scope.timezone
    differ = None not in zones and zones[0] != zones[1]
    ours, theirs = (
        _Operands(prefix, qualified(condition, prefix), zone if differ else None)
        for prefix, zone in zip((OWN, OTHER), zones, strict=True)
    )
    empty = side_by_side(
        ours(own.dataset.schema.empty_table()), theirs(other.dataset.schema.empty_table())
    )
    zone = zones[0] or zones[1]
    condition.test(empty, timezone=zone)  # Type errors come before any reading.
    requirement = Requirement(condition, terms_of(condition, empty, zone), zone)
    return _Satisfied(*codecs, requirement, ours, theirs)


@record
class _Satisfied(Join):
    requirement: Requirement
    own_operands: _Operands
    other_operands: _Operands
    work_per_row = 5
    work_per_match = 3

    def condensed(self, other: Rows) -> Rows:
        later, firsts = repeats(self.theirs(other.table))
        if len(later) < FEW_MATCHES:
            return other
        keys = np.arange(len(other))
        keys[later] = firsts
        matches = MatchesByKey(self.requirement, self.other_operands(other.table), keys)
        return other.filter(matches.worth_keeping())

    def against(self, other: Rows) -> RowTest:
        index = KeyIndex(self.theirs(other.table))
        matches = MatchesByKey(self.requirement, self.other_operands(other.table), index.firsts)
        return partial(self._test, other, index, matches.prepared())

    def _test(self, other: Rows, index: KeyIndex, matches: MatchesByKey, rows: Rows) -> Faults:
        found = index.find(self.own(rows.table))
        satisfied = matches.satisfy(self.own_operands(rows.table), found)
        return Faults(~satisfied, others=found, others_in=other)
