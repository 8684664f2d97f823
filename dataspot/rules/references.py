from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from pydantic import Field

from dataspot.datasets.rows import Rows
from dataspot.keys.codec import Codec, Keys
from dataspot.keys.index import KeyIndex, repeats
from dataspot.keys.membership import Dense, KeySet, compacted, key_set, union
from dataspot.methods.candidates import FEW_MATCHES, Matches, Requirement, side_by_side
from dataspot.methods.check import Check
from dataspot.methods.joins import Join, JoinCheck, codecs_between
from dataspot.methods.new_rows import join_with_skipping
from dataspot.methods.row_check import Faults, RowTest
from dataspot.methods.scope import Scope, Side
from dataspot.options import JoinSql, Typed
from dataspot.requests import Scan, Steps, chained
from dataspot.rules.base import PER, Columns, Context
from dataspot.rules.by_file import ByFile
from dataspot.rules.own_options import built_in
from dataspot.rules.paired import MatchingRule, not_emptied
from dataspot.sql.comparisons import OTHER, OWN, terms_of
from dataspot.values.arrays import blank_table, whole
from dataspot.values.families import zone_of
from dataspot.values.times import localize


class References(MatchingRule):
    """Rows with no match in `to`, or with none that satisfies `require`."""

    kind = "references"
    broken_by_removing = "rows of to"
    to: Typed = Field(description="The dataset that must hold each key; it may be this one.")
    require: JoinSql | None = Field(
        None, description="SQL over this.x and other.x that a match must satisfy."
    )
    per: Columns | None = Field(None, description=PER)

    def file_by_file(self) -> ByFile:
        return ByFile(adapt=join_with_skipping, to_may_gain=True)

    def checks(self, context: Context) -> Steps[list[Check]]:
        keys, per = (self.columns, self.other_columns), built_in(self, "per") or ()
        if self.require is None:
            own, other = yield from self.open_both(context, *keys, per=per)
            check = containment(own, self.columns, other, self.other_columns, self.target)
            return [check, *not_emptied(other, self.to_where)]
        ours = [*self.columns, *_qualified(self.require, OWN)]
        theirs = [*self.other_columns, *_qualified(self.require, OTHER)]
        own, other = yield from self.open_both(context, ours, theirs, keys, per)
        join = _satisfied(own, other, codecs_between(own, keys[0], other, keys[1]), self.require)
        fault = f"with no match in {self.target} that satisfies `require`"
        return [
            JoinCheck(own, ours, other, theirs, join, fault),
            *not_emptied(other, self.to_where),
        ]


def containment(
    own: Side, columns: Sequence[str], other: Side, other_columns: Sequence[str], target: str
) -> JoinCheck:
    join = _Found(*codecs_between(own, columns, other, other_columns))
    return _Containment(own, columns, other, other_columns, join, f"with no match in {target}")


def _qualified(condition: JoinSql, prefix: str) -> list[str]:
    return [name.removeprefix(prefix) for name in condition.columns if name.startswith(prefix)]


@dataclass(frozen=True)
class _Found(Join):
    def against(self, other: Rows) -> RowTest:
        return partial(_absent, self.own, key_set(self.theirs(other.table)))


class _Containment(JoinCheck):
    def load(self) -> Steps[RowTest]:
        """Only the keys matter, so workers compact them and no row reaches the driver."""
        scope, codec, dataset = self.other.scope, self.join.theirs, self.other.dataset
        step = partial(_compact_keys, scope, codec)
        pieces = yield from Scan(dataset, scope.reading(codec.columns), step, chained)
        known = union(pieces or [codec(dataset.schema.empty_table())])
        return partial(_absent, self.join.own, known)


def _compact_keys(scope: Scope, codec: Codec, rows: Rows) -> list[Dense | Keys]:
    live = scope.live(rows)
    return [compacted(codec(live.table))] if len(live) else []


def _absent(codec: Codec, known: KeySet, rows: Rows) -> Faults:
    return Faults(~known.contains(codec(rows.table)))


@dataclass(frozen=True)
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


def _satisfied(own: Side, other: Side, codecs: tuple[Codec, Codec], condition: JoinSql) -> Join:
    zones = own.scope.timezone, other.scope.timezone
    differ = None not in zones and zones[0] != zones[1]
    ours, theirs = (
        _Operands(prefix, _qualified(condition, prefix), zone if differ else None)
        for prefix, zone in zip((OWN, OTHER), zones, strict=True)
    )
    empty = side_by_side(
        ours(own.dataset.schema.empty_table()), theirs(other.dataset.schema.empty_table())
    )
    zone = zones[0] or zones[1]
    condition.test(empty, timezone=zone)  # Type errors come before any reading.
    requirement = Requirement(condition, terms_of(condition, empty, zone), zone)
    return _Satisfied(*codecs, requirement, ours, theirs)


@dataclass(frozen=True)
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
        matches = Matches(self.requirement, self.other_operands(other.table), keys)
        return other.filter(matches.worth_keeping())

    def against(self, other: Rows) -> RowTest:
        index = KeyIndex(self.theirs(other.table))
        matches = Matches(self.requirement, self.other_operands(other.table), index.firsts)
        return partial(self._test, other, index, matches.prepared())

    def _test(self, other: Rows, index: KeyIndex, matches: Matches, rows: Rows) -> Faults:
        found = index.find(self.own(rows.table))
        satisfied = matches.satisfy(self.own_operands(rows.table), found)
        return Faults(~satisfied, others=found, others_in=other)
