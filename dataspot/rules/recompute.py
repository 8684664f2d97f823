from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
from pydantic import Field, model_validator

from dataspot.datasets.rows import Rows
from dataspot.errors import ConfigError, suggest
from dataspot.keys.codec import own_codec, paired_codecs, refuse_nested
from dataspot.keys.index import KeyIndex, equal, take
from dataspot.methods.check import Check
from dataspot.methods.joins import Join, JoinCheck, codecs_between
from dataspot.methods.row_check import Faults, RowTest
from dataspot.methods.scope import open_sides
from dataspot.records import record
from dataspot.requests import Steps, Want
from dataspot.rules.base import Columns, Context
from dataspot.rules.closeness import ComparingRule, differs
from dataspot.rules.paired import as_many, not_emptied
from dataspot.usercode import Code, UserCode, name_of
from dataspot.values.arrays import whole
from dataspot.values.fields import own_columns
from dataspot.values.unifying import simplified

_CONTRACT = "It must return an Arrow table with one row for each key: the key, and what to compare."


class Recompute(ComparingRule):
    """Rows that differ from what the oracle makes of their matches in `to`, or have none."""

    kind = "recompute"
    broken_by_removing = "rows of to"
    subject: Columns
    oracle: Code = Field(
        description="module:function from an Arrow table of whole key groups to one of results."
    )
    to_columns: Columns | None = Field(
        None, description="The oracle's names for the compared columns; by default the same."
    )
    inputs: Columns | None = Field(
        None, description="The columns of `to` that the oracle gets beside the key; by default all."
    )

    @model_validator(mode="after")
    def _as_many_columns(self) -> Self:
        as_many("to_columns", self.to_columns, self.columns)
        return self

    @property
    def runs_code(self) -> bool:
        return True

    def attachments(self, folder: Path) -> Sequence[Path]:
        return UserCode(self.oracle, str(folder)).files()

    def checks(self, context: Context) -> Steps[list[Check]]:
        code = UserCode(self.oracle, str(context.folder))
        code.load()  # A wrong name is an error even where there is nothing to recompute.
        inputs = self.inputs or (yield from self._all_columns())
        ours = [*self.key, *self.columns]
        theirs = [*(name for name in self.other_key if name not in inputs), *inputs]
        own, other = yield from self.open_both(context, ours, theirs, (ours, self.other_key))
        refuse_nested(own.dataset.schema, self.columns)
        codecs = codecs_between(own, self.key, other, self.other_key)
        join = _Oracle(*codecs, self, code, (own.scope.timezone, other.scope.timezone))
        check = JoinCheck(own, ours, other, theirs, join, f"differing from {name_of(self.oracle)}")
        check.costly = True
        return [check, *not_emptied(other, self.to_where)]

    def _all_columns(self) -> Steps[tuple[str, ...]]:
        (side,) = yield from open_sides(Want(self.to, self.other_key, self.to_where))
        stored = (name for part in side.dataset.parts for name in own_columns(part.layout.schema))
        return tuple(dict.fromkeys([*stored, *side.dataset.source.partitions.names]))


@record
class _Oracle(Join):
    rule: Recompute
    code: UserCode
    zones: tuple[str | None, str | None]
    needs_every_match = True
    distinct = False
    work_per_row = 4
    work_per_match = 200

    def against(self, other: Rows) -> RowTest:
        if not len(other):
            return _unmatched
        given = KeyIndex(self.theirs(other.table))
        keys, results = self._ask(other.table.take(np.argsort(given.firsts, kind="stable")))
        fields = [other.table.field(name) for name in self.theirs.columns]
        asked, answered = paired_codecs(fields, list(keys.schema), (self.zones[1],) * 2)
        index = KeyIndex(answered(keys))
        answers = index.find(asked(other.table))
        # A key's result must not depend on which other keys were given.
        if not np.isin(index.firsts, answers).all():
            raise self._misuse("returned a key that it was not given")
        values = own_codec(results.schema, results.column_names)(results)
        if not equal(values, take(values, index.firsts)).all():
            raise self._misuse("returned different rows for one key")
        return partial(self._test, given, np.append(answers, -1), results)

    def _ask(self, groups: pa.Table) -> tuple[pa.Table, pa.Table]:
        """The keys and the compared columns of the oracle's answer."""
        answer, rule = self.code(groups), self.rule
        if not hasattr(answer, "__arrow_c_stream__") or isinstance(answer, pa.ChunkedArray):
            raise self._misuse(f"returned {type(answer).__name__}")
        table = pa.table(answer)
        names = table.column_names

        def column(name: str) -> pa.ChunkedArray:
            if not names:  # As from `Table.from_pylist([])`: no key has a result.
                return pa.chunked_array([], pa.null())
            if names.count(name) != 1:
                amount = "several columns" if name in names else "no column"
                hint = _CONTRACT if name in names else suggest(name, names, "columns")
                raise self._misuse(f"returned {amount} named {name!r}", hint)
            return table[name].cast(simplified(table[name].type))

        pairs = zip(rule.other_key, rule.key, strict=True)
        key = [ours if theirs not in names and ours in names else theirs for theirs, ours in pairs]
        keys, results = (
            pa.table({name: column(name) for name in wanted})
            for wanted in (key, rule.to_columns or rule.columns)
        )
        return keys, results

    def _misuse(self, what: str, hint: str = _CONTRACT) -> ConfigError:
        return ConfigError(f"the oracle {name_of(self.code.target)} {what}", hint=hint)

    def _test(self, given: KeyIndex, answers: np.ndarray, results: pa.Table, rows: Rows) -> Faults:
        rule, matches = self.rule, given.find(self.own(rows.table))
        answer = answers[matches]
        expected = results.take(pa.array(answer, mask=answer < 0))
        reasons = {"no match": matches < 0, "no result": (matches >= 0) & (answer < 0)}
        extra = {}
        for name, column in zip(rule.columns, map(whole, expected.columns), strict=True):
            field, actual = rows.table.field(name), whole(rows.table[name])
            wrong = differs(field, actual, column, rule.rtol, rule.atol, self.zones)
            reasons[f"{name} differs"], extra[f"expected {name}"] = wrong & (answer >= 0), column
        return Faults(np.logical_or.reduce(list(reasons.values())), extra=extra, reasons=reasons)


def _unmatched(rows: Rows) -> Faults:
    every = np.ones(len(rows), bool)
    return Faults(every, reasons={"no match": every})
