from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from pydantic import Field

from dataspot.datasets.rows import Rows
from dataspot.keys.codec import Codec, Keys
from dataspot.keys.membership import Dense, KeySet, compacted, key_set, union
from dataspot.methods.check import Check
from dataspot.methods.joins import Join, JoinCheck, codecs_between
from dataspot.methods.new_rows import join_with_skipping
from dataspot.methods.row_check import Faults, RowTest
from dataspot.methods.scope import Scope, Side
from dataspot.options import JoinSql, Typed
from dataspot.records import record
from dataspot.requests import Scan, Steps, chained
from dataspot.rules.base import PER, Columns, Context
from dataspot.rules.by_file import ByFile
from dataspot.rules.own_options import built_in
from dataspot.rules.paired import MatchingRule, not_emptied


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
        # Imported here, so that a run without SQL does not load it.
        from dataspot.methods.required_match import qualified, satisfied
        from dataspot.sql.comparisons import OTHER, OWN

        ours = [*self.columns, *qualified(self.require, OWN)]
        theirs = [*self.other_columns, *qualified(self.require, OTHER)]
        own, other = yield from self.open_both(context, ours, theirs, keys, per)
        join = satisfied(own, other, codecs_between(own, keys[0], other, keys[1]), self.require)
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


@record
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
