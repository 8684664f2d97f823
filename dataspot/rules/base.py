"""What all rules share: their options, and how they reach their data."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import pyarrow as pa
from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, model_validator

from dataspot.datasets.rows import Rows
from dataspot.errors import DataError
from dataspot.methods.check import Check, Mode
from dataspot.methods.row_check import Faults, RowCheck, RowTest
from dataspot.methods.scope import Nulls, Side, open_sides
from dataspot.options import Count, Names, Options, Share, Size, Sql, Tags, Typed
from dataspot.records import record
from dataspot.requests import Steps, Want
from dataspot.results import RuleResult
from dataspot.rules.arguments import require_kind, wrong_argument
from dataspot.rules.by_file import ByFile
from dataspot.rules.elements import ElementTest, any_of, element_side, list_of
from dataspot.rules.own_options import built_in, keep_own_methods
from dataspot.values.arrays import as_mask


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    if len(set(names)) < len(names):
        raise ValueError("a column is listed twice.")
    return names


def _only(value: object) -> object:
    if isinstance(value, list | tuple):
        if len(value) != 1:
            raise ValueError("this rule takes one column. Write a rule for each.")
        return value[0]
    return value


Columns = Annotated[Names, AfterValidator(_distinct)]
Column = Annotated[Typed, BeforeValidator(_only)]
PER = "The rule must hold in each group of these columns alone."


class Defaults(Options):
    """The options that a whole config can set."""

    confidence: Share = Field(
        0.95, ge=0.5, le=1 - 1e-12, description="Of the two-sided interval, across all looks."
    )
    detect: Share = Field(
        0.01, ge=1e-15, description="For a spot check: the share that a pass rules out."
    )
    mode: Mode = Field(
        "auto", description="auto takes the cheapest sound method; exact scans; sample never does."
    )
    max_draws: Count = Field(
        1_000_000, ge=1, le=100_000_000, description="Past so many draws, scan or give up."
    )
    max_bytes: Size | None = Field(
        None, ge=0, description="Caps the rule's reading; past it the rule is inconclusive."
    )
    witnesses: Literal["values", "locations", "none"] = Field(
        "values", description="locations and none keep the data's values out of every output."
    )


@record
class PastRun:
    """A rule's result in an earlier report."""

    as_of: str
    data_fingerprint: str
    result: RuleResult


@record
class Context:
    dataset: str
    as_of: datetime
    folder: Path
    """Of the config: where its schema files and modules are."""
    history: Callable[[], Iterable[PastRun]] | None = None
    """Under `--history`: gives the runs in which the rule measured its value, newest first."""


class Rule(Defaults):
    """A rule. Its first argument is the value of its kind's key in YAML; the rest are options."""

    kind: ClassVar[str]
    has_rate: ClassVar[bool] = True
    counts_rows: ClassVar[bool] = True
    """False where the rate is of something else, such as pairs."""
    takes_nulls: ClassVar[bool] = True
    needs_row_order: ClassVar[bool] = False
    broken_by_removing: ClassVar[Literal["any rows", "rows of to", "no rows"]] = "any rows"
    """Which rows, once removed, can make the rule fail where it held. `split` warns of that."""

    subject: Any
    id: Typed | None = Field(None, min_length=1, description="Name in reports and for --select.")
    tolerance: Share | None = Field(
        None, description="Share that may violate. Unset: a spot check. 0: none may."
    )
    warn_tolerance: Share | None = Field(
        None, description="A smaller share than `tolerance`, over which the rule only warns."
    )
    max_violations: Count | None = Field(
        None, description="Rows that may violate, in place of `tolerance`. It takes a scan."
    )
    where: Sql | None = Field(None, description="SQL predicate that narrows the rule's scope.")
    nulls: Nulls = Field(
        "skip", description="A row with a null is out of scope, or fails, or null is a key value."
    )
    allow_empty: bool = Field(False, description="Whether an empty scope passes.")
    severity: Literal["error", "warn"] = Field(
        "error", description="warn reports a failure without closing the gate."
    )
    tags: Tags = Field((), description="Names for --select.")
    description: Typed | None = Field(None, description="Shown in reports.")

    def __init_subclass__(cls, **config: Any) -> None:
        super().__init_subclass__(**config)
        keep_own_methods(cls, ("per", "max_violations", "warn_tolerance", "above", "below"))

    def __init__(self, /, *subject: Any, **options: Any) -> None:
        require_kind(type(self))
        if subject:
            options["subject"] = subject[0] if len(subject) == 1 else subject
        try:
            super().__init__(**options)
        except ValidationError as error:
            raise wrong_argument(type(self), error) from None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        given = self.model_fields_set
        if self.tolerance is not None and not self.has_rate:
            raise ValueError(f"`{self.kind}` has no rate, so it takes no `tolerance`.")
        if self.tolerance is not None and "detect" in given:
            raise ValueError("`detect` is for spot checks, so it cannot stand beside `tolerance`.")
        if self.tolerance is not None and 0 < self.tolerance < 1e-15:
            raise ValueError("`tolerance` is too small to tell from 0. Write 0.")
        if "nulls" in given and not self.takes_nulls:
            raise ValueError(f"`{self.kind}` does not take `nulls`.")
        return self

    @model_validator(mode="after")
    def _limits_agree(self) -> Self:
        if built_in(self, "max_violations") is not None:
            if not (self.has_rate and self.counts_rows):
                raise ValueError(f"`{self.kind}` counts no rows, so it takes no `max_violations`.")
            if self.tolerance is not None or "detect" in self.model_fields_set:
                raise ValueError("`max_violations` replaces `tolerance` and `detect`. Keep one.")
        if (warns_over := built_in(self, "warn_tolerance")) is not None:
            if self.tolerance is None or warns_over >= self.tolerance:
                raise ValueError("`warn_tolerance` needs a larger `tolerance`, which fails.")
            if self.severity == "warn":
                raise ValueError("under `severity: warn` nothing fails. Remove `warn_tolerance`.")
            if 0 < warns_over < 1e-15:
                raise ValueError("`warn_tolerance` is too small to tell from 0. Write 0.")
        return self

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that the rule is about; they make up its default id."""
        return (self.subject,) if isinstance(self.subject, str) else tuple(self.subject)

    @property
    def other_datasets(self) -> tuple[str, ...]:
        return ()

    def scopes(self, dataset: str) -> list[Want]:
        """Which files the rule takes in, so that `verify` can tell without opening any."""
        return [Want(dataset, where=self.where)]

    @property
    def runs_code(self) -> bool:
        """Whether the rule calls anything that is not dataspot's own."""
        return not type(self).__module__.startswith("dataspot.")

    def file_by_file(self) -> ByFile | None:
        """None if `--since` must check all files, as the rule does not add up over them."""
        return None

    def attachments(self, folder: Path) -> Sequence[Path]:
        """Files that are part of the rule's definition. Loading the config checks them."""
        return ()

    def checks(self, context: Context) -> Steps[list[Check]]:
        """The rule's rate is the largest of these checks' rates."""
        raise NotImplementedError

    def open(self, context: Context, columns: Sequence[str], **want: Any) -> Steps[Side]:
        """The rule's scope, in which `nulls` applies to these columns. `per` names its groups."""
        per = want.pop("per", ())
        reading = tuple(dict.fromkeys([*columns, *per]))
        (side,) = yield from open_sides(Want(context.dataset, reading, self.where, **want))
        side = side.with_groups(per)
        return side.with_nulls(columns if self.takes_nulls else (), self.nulls)


Test = Callable[[pa.Table], Any]


class RowRule(Rule):
    """A rule that judges each row on its own. Subclasses set `kind` and define `violates`."""

    broken_by_removing = "no rows"
    subject: Columns
    per: Columns | None = Field(None, description=PER)
    reads_text: ClassVar[bool] = False
    """Whether columns of text files come as they are written, whatever they seem to be."""
    depends_only_on_rows: ClassVar[bool] = False
    """A user's rule sets this if it reads no clock, file or other state. Then `--since` does not
    check a file again until the rule's module changes. Subclasses must set it anew."""
    each_column: ClassVar[bool] = False
    """Whether it asks the same of each of its columns, so that reports can count by column."""

    @property
    def fault(self) -> str:
        """Completes "3 rows ..." in reports."""
        return f"failing {self.kind}"

    def open(self, context: Context, columns: Sequence[str], **want: Any) -> Steps[Side]:
        per = built_in(self, "per") or ()
        return super().open(context, columns, elements=columns, per=per, **want)

    def file_by_file(self) -> ByFile:
        return ByFile()

    def violates(self, table: pa.Table) -> Any:
        """One boolean for each row of the rule's columns: True if it violates.

        A null follows the rule's `nulls`.
        """
        raise NotImplementedError

    def bind(self, side: Side) -> Test:
        """`violates`, for rules that prepare it from the columns' types."""
        return self.violates

    def contradicts(self, side: Side) -> Callable[[str, Any, Any, int | None], bool] | None:
        """Tells from a column's claimed low, high and null count that a block is worth a look."""
        return None

    def checks(self, context: Context) -> Steps[list[Check]]:
        as_text = self.columns if self.reads_text else ()
        side = yield from self.open(context, self.columns, as_text=as_text)
        lists = {name: list_of(side.dataset.schema, name) for name in self.columns}
        if not any(lists.values()):
            view, test = side, self._row_test(side, side)
        else:
            view = element_side(side)
            test = partial(any_of, [rule._row_test(side, view) for rule in self._by_list(lists)])
        if self.each_column and len(self.columns) > 1:
            alone = {name: self.model_copy(update={"subject": (name,)}) for name in self.columns}
            test = partial(_by_column, test, {n: r._row_test(side, view) for n, r in alone.items()})
        return [RowCheck(side, self.columns, test, self.fault, self.contradicts(view))]

    def _row_test(self, side: Side, view: Side) -> RowTest:
        """`view` is the side with each path through lists as the type of its elements."""
        test = partial(_faults, self.kind, self.columns, self.bind(view))
        return ElementTest.of(side, self.columns, test, self.takes_nulls)

    def _by_list(self, lists: Mapping[str, str | None]) -> Iterable[Self]:
        """Rules that each read the elements of at most one list, and together mean this one.

        `lists` has, for each column, the list that it reaches into. What a rule asks of other
        columns needs a rule of its own here, or it goes unchecked in rows without elements.
        """
        return [self]


def _by_column(test: RowTest, alone: Mapping[str, RowTest], rows: Rows) -> Faults:
    """Only a batch that fails is tested again, column by column."""
    faults = test(rows)
    if not faults.bad.any():
        return faults
    return replace(faults, reasons={name: own(rows).bad for name, own in alone.items()})


def _faults(kind: str, columns: Sequence[str], test: Test, rows: Rows) -> Faults:
    result = test(rows.select(columns).table)
    if type(result) is np.ndarray and result.dtype == bool and result.shape == (len(rows),):
        return Faults(result)
    flags = result if isinstance(result, pa.Array | pa.ChunkedArray) else _as_arrow(result)
    if flags is None or len(flags) != len(rows) or flags.type != pa.bool_():
        raise DataError(f"`{kind}` must give one boolean for each row", hint="Fix its `violates`.")
    return Faults(as_mask(flags), as_mask(flags.is_null()) if flags.null_count else None)


def _as_arrow(result: Any) -> pa.Array | None:
    return pa.array(result) if np.ndim(result) == 1 else None
