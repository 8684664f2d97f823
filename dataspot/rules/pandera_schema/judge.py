"""Runs a schema's checks on some rows, and tells which rows fail which."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dataspot.datasets.rows import ROW_BITS, Rows
from dataspot.errors import ConfigError
from dataspot.methods.row_check import Faults
from dataspot.records import record
from dataspot.rules.pandera_schema.declared import (
    SchemaPart,
    builtin_name,
    components,
    is_known_row_wise,
    load_schema,
)
from dataspot.rules.pandera_schema.dtypes import cannot_be_null
from dataspot.rules.pandera_schema.fields import BoundColumn, blaming, prepared, spread
from dataspot.usercode import UserCode
from dataspot.values.arrays import whole


@record
class Test:
    """One check, by its number among those of a field or, with no field, of the frame."""

    field: int | None
    check: int
    label: str


@record
class Judge:
    origin: UserCode
    fields: Sequence[BoundColumn]
    tests: Sequence[Test]
    checks_types: bool = True
    """Whether nulls and values of another type are faults too."""
    sees_all: bool = False
    """Whether it is given the whole data at once."""
    first_rows: dict[int, int] | None = None
    """The number of each file's first row, for an index that is the row's number."""

    def __call__(self, rows: Rows) -> Faults:
        return self.findings(rows)[0]

    def findings(self, rows: Rows) -> tuple[Faults, list[str]]:
        """The rows at fault, and the labels of the checks that the data fails as a whole."""
        schema = load_schema(self.origin)
        batch = _Batch(self, components(schema), rows)
        reasons, failed = batch.reasons if self.checks_types else {}, []
        for test in self.tests:
            owner = schema if test.field is None else batch.owners[test.field].declared
            check = owner.checks[test.check]
            subject, at = batch.subject(test.field, check)
            if not len(at) and not self.sees_all:
                continue
            column = (
                None if test.field is None or not check.groupby else self.fields[test.field].name
            )
            passed = _outcome(check, subject, column, test.label)
            if not self.sees_all:
                _insist_row_wise(check, subject, passed, test.label)
            if isinstance(passed, bool):
                if not passed:
                    failed.append(test.label)
            elif not passed.all():
                reasons.setdefault(test.label, np.zeros(len(rows), bool))[at[~passed]] = True
        bad = np.logical_or.reduce([np.zeros(len(rows), bool), *reasons.values()])
        return Faults(bad, reasons=reasons), failed


class _Batch:
    """Rows as pandas values, labelled by their place in the batch."""

    def __init__(self, judge: Judge, all_components: list[SchemaPart], rows: Rows) -> None:
        self._judge, self._rows = judge, rows
        self.owners = [all_components[field.match.component] for field in judge.fields]
        self.reasons: dict[str, np.ndarray] = {}
        self._values: list[pd.Series] = []
        self._judged: list[np.ndarray] = []
        self._usable = np.ones(len(rows), bool)
        self._frame: pd.DataFrame | None = None
        for field, component in zip(judge.fields, self.owners, strict=True):
            self._add(field, component)

    def subject(self, field: int | None, check: Any) -> tuple[Any, np.ndarray]:
        """A check's argument, which the check may change, and the rows that it holds."""
        if field is None or check.groupby is not None:
            subject = self._whole_rows()
        else:
            subject = self._column(field, self._judged[field])
            subject = subject.dropna() if check.ignore_na and subject.hasnans else subject
        at = subject.index.to_numpy()
        if builtin_name(check):
            return subject, at
        subject = subject.copy()
        levels = {owner.level: n for n, owner in enumerate(self.owners) if owner.level is not None}
        numbers = [levels[level] for level in sorted(levels)]
        if numbers and self._judge.fields[numbers[0]].match.column is not None:
            mask = np.zeros(len(self._rows), bool)
            mask[at] = True
            index = [pd.Index(self._column(n, mask), name=self.owners[n].name) for n in numbers]
            subject.index = pd.MultiIndex.from_arrays(index) if len(index) > 1 else index[0]
        elif self._judge.first_rows is not None:
            subject.index = self._row_numbers()[at]
        return subject, at

    def _add(self, field: BoundColumn, component: SchemaPart) -> None:
        name, rows = field.match.column, self._rows
        column = pa.array(self._row_numbers()) if name is None else whole(rows.table[name])
        values, misfits = prepared(column, field, component)
        null = ~misfits
        null[values.index] = False
        expected = np.ones(len(rows), bool)
        if field.match.lacking:
            expected = ~np.isin(rows.positions >> ROW_BITS, list(field.match.lacking))
        how = "coerce_dtype" if field.coerce else "dtype"
        self._blame(f"{field.name}: {how}('{component.dtype}')", misfits & expected)
        unusable = misfits
        if not component.declared.nullable:
            self._blame(f"{field.name}: not_nullable", null & expected)
            # These rows have failed. Keeping them would turn their neighbours into floats.
            if cannot_be_null(values.dtype):
                unusable = misfits | (null & expected)
        self._values.append(values.rename(field.name))
        self._judged.append(expected & ~unusable)
        self._usable &= ~unusable

    def _blame(self, label: str, rows: np.ndarray) -> None:
        if rows.any():
            self.reasons[label] = self.reasons.get(label, False) | rows

    def _column(self, field: int, rows: np.ndarray) -> pd.Series:
        owner, lacking = self.owners[field], self._judge.fields[field].match.lacking
        as_pandas_would = self._judge.sees_all and owner.dtype is None
        masked = bool(owner.declared.nullable or lacking) and not as_pandas_would
        return spread(self._values[field], rows, masked)

    def _whole_rows(self) -> pd.DataFrame:
        if self._frame is None:
            columns = {
                field.name: self._column(number, self._usable)
                for number, field in enumerate(self._judge.fields)
                if self.owners[number].level is None
            }
            self._frame = pd.DataFrame(columns, index=np.flatnonzero(self._usable))
        return self._frame

    def _row_numbers(self) -> np.ndarray:
        assert self._judge.first_rows is not None
        files, rows = np.divmod(self._rows.positions, 1 << ROW_BITS)
        distinct, which = np.unique(files, return_inverse=True)
        firsts = np.array([self._judge.first_rows[file] for file in distinct.tolist()], np.int64)
        return firsts[which] + rows


def _outcome(check: Any, subject: Any, column: str | None, label: str) -> np.ndarray | bool:
    """Whether each row passes, or else whether all do together."""
    index = subject.index
    with blaming(f"the check {label!r}"):
        result = check(subject, column)
        output = result.check_output
        if isinstance(output, pd.DataFrame):
            output = output.fillna(False).all(axis="columns")
        if check.groupby is None and isinstance(output, pd.Series) and output.index.equals(index):
            return output.to_numpy(bool, na_value=False)
        return bool(result.check_passed)


def _insist_row_wise(check: Any, subject: Any, passed: np.ndarray | bool, label: str) -> None:
    """Tests `row_wise`: it catches most checks that need other rows, though not all."""
    hint = "List only row-wise checks under `row_wise`; the others run on the whole data."
    if isinstance(passed, bool):
        raise ConfigError(f"the check {label!r} does not give one answer for each row", hint=hint)
    if is_known_row_wise(check):
        return
    for row in {int(passed.argmin()), int(passed.argmax()), len(passed) - 1}:
        alone = _outcome(check, subject.iloc[[row]], None, label)
        if np.all(alone) != passed[row]:
            raise ConfigError(
                f"the check {label!r} is not row-wise: a row gets another answer alone", hint=hint
            )
