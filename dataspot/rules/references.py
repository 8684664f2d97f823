from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from pydantic import Field

from dataspot.datasets.rows import Rows
from dataspot.keys.codec import Codec, Keys
from dataspot.keys.index import KeyIndex
from dataspot.keys.membership import Dense, KeySet, compacted, key_set, union
from dataspot.methods.check import Check
from dataspot.methods.joins import Join, JoinCheck, codecs_between
from dataspot.methods.row_check import Faults, RowTest
from dataspot.methods.scope import Scope, Side
from dataspot.options import JoinSql, Typed
from dataspot.requests import Scan, Steps, chained
from dataspot.rules.base import Context
from dataspot.rules.paired import MatchingRule
from dataspot.values.arrays import as_mask, blank_table, whole
from dataspot.values.families import zone_of
from dataspot.values.times import localize

_PAIRS_AT_ONCE = 1 << 20


class References(MatchingRule):
    """Rows with no match in `to`, or with none that satisfies `require`."""

    kind = "references"
    to: Typed = Field(description="The dataset that must hold each key; it may be this one.")
    require: JoinSql | None = Field(
        None, description="SQL over this.x and other.x that a match must satisfy."
    )

    def checks(self, context: Context) -> Steps[list[Check]]:
        keys = self.columns, self.other_columns
        if self.require is None:
            own, other = yield from self.open_both(context, *keys)
            return [containment(own, self.columns, other, self.other_columns, self.target)]
        ours = [*self.columns, *_qualified(self.require, "this.")]
        theirs = [*self.other_columns, *_qualified(self.require, "other.")]
        own, other = yield from self.open_both(context, ours, theirs, keys)
        zones = own.scope.timezone, other.scope.timezone
        join = _Satisfied(*codecs_between(own, keys[0], other, keys[1]), self.require, zones)
        join.holds(own.dataset.schema.empty_table(), other.dataset.schema.empty_table())
        fault = f"with no match in {self.target} that satisfies `require`"
        return [JoinCheck(own, ours, other, theirs, join, fault)]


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
        pieces = yield Scan(dataset, scope.reading(codec.columns), step, chained)
        known = union(pieces or [codec(dataset.schema.empty_table())])
        return partial(_absent, self.join.own, known)


def _compact_keys(scope: Scope, codec: Codec, rows: Rows) -> list[Dense | Keys]:
    live = scope.live(rows)
    return [compacted(codec(live.table))] if len(live) else []


def _absent(codec: Codec, known: KeySet, rows: Rows) -> Faults:
    return Faults(~known.contains(codec(rows.table)))


@dataclass(frozen=True)
class _Satisfied(Join):
    condition: JoinSql
    zones: tuple[str | None, str | None]
    work_per_row = 5
    work_per_match = 3

    def against(self, other: Rows) -> RowTest:
        index = KeyIndex(self.theirs(other.table))
        sizes = np.bincount(index.firsts, minlength=len(other))
        by_key = np.argsort(index.firsts, kind="stable")
        return partial(self._test, other, index, by_key, np.cumsum(sizes) - sizes, sizes)

    def holds(self, ours: pa.Table, theirs: pa.Table) -> np.ndarray:
        """Row by row. Null does not satisfy."""
        pairs = blank_table(ours.num_rows)
        for prefix, table, zone in zip(
            ("this.", "other."), (ours, theirs), self.zones, strict=True
        ):
            for name in _qualified(self.condition, prefix):
                field, column = table.schema.field(name), whole(table[name])
                naive = pa.types.is_timestamp(column.type) and not zone_of(column.type)
                if naive and zone and None not in self.zones and len(set(self.zones)) > 1:
                    column = localize(column, zone)
                pairs = pairs.append_column(
                    field.with_name(prefix + name).with_type(column.type), column
                )
        return as_mask(self.condition.test(pairs, timezone=self.zones[0] or self.zones[1]))

    def _test(
        self,
        other: Rows,
        index: KeyIndex,
        by_key: np.ndarray,
        starts: np.ndarray,
        sizes: np.ndarray,
        rows: Rows,
    ) -> Faults:
        found = index.find(self.own(rows.table))
        bad, pending, tried = np.ones(len(rows), bool), np.flatnonzero(found >= 0), 0
        while len(pending):  # Tries a few matches of each row at a time, to bound memory.
            keys, width = found[pending], max(1, _PAIRS_AT_ONCE // len(pending))
            counts = np.minimum(sizes[keys] - tried, width)
            ours = np.repeat(pending, counts)
            within = np.arange(len(ours)) - np.repeat(np.cumsum(counts) - counts, counts)
            theirs = by_key[np.repeat(starts[keys] + tried, counts) + within]
            bad[ours[self.holds(rows.table.take(ours), other.table.take(theirs))]] = False
            tried += width
            pending = pending[bad[pending] & (sizes[keys] > tried)]
        return Faults(bad, others=found, others_in=other)
