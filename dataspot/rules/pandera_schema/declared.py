"""What a schema declares, and how much of the data each part must see at once."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Collection, Iterator
from typing import Any

import pandas as pd
import pandera.pandas as pdr
from pandera.api.function_dispatch import Dispatcher

from dataspot.errors import ConfigError, suggest
from dataspot.records import record
from dataspot.rules.pandera_schema.dtypes import is_understood
from dataspot.usercode import UserCode, name_of

ROW_WISE_CHECKS = (
    *("equal_to", "not_equal_to", "greater_than", "greater_than_or_equal_to", "less_than"),
    *("less_than_or_equal_to", "in_range", "isin", "notin", "str_matches", "str_contains"),
    *("str_startswith", "str_endswith", "str_length"),
)
FROM_POLARS = (
    "To convert it, import pandera.pandas in place of pandera.polars, write the dtypes as pandas "
    "does ('Int64' for pl.Int64, str for pl.String), and make each custom check take a pandas "
    "Series. Built-in checks and options keep their names, and the data can stay a Polars frame."
)
_MAX_LABEL = 80

# Every attribute that is honoured here. A schema that sets any other is left to pandera.
_HANDLED = {
    *("dtype", "checks", "coerce", "parsers", "name", "title", "description"),
    *("metadata", "drop_invalid_rows", "nullable", "unique", "report_duplicates"),
    *("default", "required", "regex", "on_missing", "on_missing_columns", "columns", "index"),
    *("indexes", "strict", "ordered", "unique_column_names", "add_missing_columns"),
}


def load_schema(origin: UserCode) -> Any:
    target = origin.load()
    name = name_of(origin.target)
    is_model = inspect.isclass(target) and issubclass(target, pdr.DataFrameModel)
    if not is_model and not isinstance(target, pdr.DataFrameSchema):
        found = target if inspect.isclass(target) else type(target)
        if any(base.__module__.startswith("pandera.api.polars") for base in found.__mro__):
            cause = f"{name} is a schema of pandera.polars, and dataspot runs those for pandas"
            raise ConfigError(cause, hint=FROM_POLARS)
        raise ConfigError(
            f"{name} is no pandera schema for pandas, but {found.__module__}.{found.__name__}",
            hint="Name a DataFrameSchema or a DataFrameModel of pandera.pandas.",
        )
    if not target.validate.__module__.startswith("pandera."):
        raise ConfigError(
            f"{name} overrides `validate`, which dataspot does not call",
            hint="Write what it adds as checks of the schema.",
        )
    try:
        return target.to_schema() if is_model else target
    except Exception as error:
        raise ConfigError(f"{name} is broken: {type(error).__name__}: {error}") from None


@record
class SchemaPart:
    """A column, a pattern of columns or a level of the index, with what it inherits."""

    name: Any
    """None for an unnamed level, and for the columns that the schema does not list."""
    declared: Any
    dtype: Any
    coerce: bool
    level: int | None = None

    @property
    def has_default(self) -> bool:
        return pd.isna(self.declared.default) is not True


def components(schema: Any) -> list[SchemaPart]:
    """The last stands for the columns that the schema does not list.

    Workers import the schema anew, and one that is built from a set comes out in another order.
    """
    found = []
    for name, column in sorted(schema.columns.items(), key=lambda item: str(item[0])):
        dtype = schema.dtype or column.dtype
        coerce = dtype is not None and (column.coerce or schema.coerce)
        found.append(SchemaPart(name, column, dtype, coerce))
    for level, index in enumerate(levels(schema)):
        inherited = schema.coerce or _coerces_every_level(schema.index)
        coerce = index.dtype is not None and (index.coerce or inherited)
        found.append(SchemaPart(index.name, index, index.dtype, coerce, level))
    dtype = schema.dtype if schema.coerce or not schema.columns else None
    other = pdr.Column(nullable=dtype is None or bool(schema.columns), required=False)
    return [*found, SchemaPart(None, other, dtype, dtype is not None and schema.coerce)]


def levels(schema: Any) -> list[Any]:
    return [] if schema.index is None else getattr(schema.index, "indexes", [schema.index])


def _coerces_every_level(index: Any) -> bool:
    """A MultiIndex also answers `coerce` with true if just one of its levels has it."""
    if not isinstance(index, pdr.MultiIndex):
        return False
    without_levels = copy.deepcopy(index)
    without_levels.indexes = []
    return bool(without_levels.coerce)


def parts_of(schema: Any) -> list[Any]:
    return [*schema.columns.values(), *levels(schema), schema]


def label_of(owner: object, check: Any) -> str:
    """Such as "total: greater_than(0)". It quotes the schema, never the data."""
    text = " ".join(str(getattr(check, "error", None) or getattr(check, "name", check)).split())
    text = text if len(text) <= _MAX_LABEL else f"{text[:_MAX_LABEL]}..."
    return text if owner is None else f"{owner}: {text}"


def builtin_name(check: Any) -> str | None:
    """Which of pandera's own checks this is, or None for a custom one.

    pandera has no public way to tell: `name=` can give any check a built-in one's name.
    """
    function = check._check_fn
    return function.__name__ if isinstance(function, Dispatcher) else None


def _may_be_row_wise(step: Any) -> bool:
    """Of a check or a parser."""
    if isinstance(step, pdr.Parser):
        return True
    grouped = isinstance(step, pdr.Hypothesis) or step.groupby is not None
    return not grouped and builtin_name(step) in (None, *ROW_WISE_CHECKS)


def is_known_row_wise(step: Any) -> bool:
    builtin = isinstance(step, pdr.Check) and builtin_name(step) is not None
    return _may_be_row_wise(step) and (builtin or step.element_wise)


@record
class Vouched:
    """The rule's `row_wise`: the checks and parsers that the user says judge each row alone."""

    names: bool | Collection[str]

    def covers(self, step: Any) -> bool:
        named = self.names if isinstance(self.names, bool) else step.name in self.names
        return is_known_row_wise(step) or (named and _may_be_row_wise(step))

    def verify(self, schema: Any) -> None:
        steps = [step for part in parts_of(schema) for step in (*part.checks, *part.parsers)]
        for name in () if isinstance(self.names, bool) else self.names:
            named = [step for step in steps if step.name == name]
            if not named:
                hint = suggest(name, dict.fromkeys(step.name for step in steps), "names")
                raise ConfigError(f"`row_wise`: the schema has no check {name!r}", hint=hint)
            if not any(map(_may_be_row_wise, named)):
                raise ConfigError(
                    f"`row_wise`: {name!r} compares rows with each other", hint="Remove it there."
                )


@record
class Obstacle:
    """Why the data must be seen as one frame."""

    reason: str
    declarable: str | None = None
    """The name under which `row_wise` would remove it."""


def obstacle_of(step: Any, owner: object) -> Obstacle:
    what = f"the {'parser' if isinstance(step, pdr.Parser) else 'check'} {step.name!r} of {owner}"
    if not _may_be_row_wise(step):
        return Obstacle(f"{what} compares rows with each other")
    return Obstacle(f"{what} is not known to be row-wise", step.name)


def left_to_pandera(schema: Any, vouched: Vouched) -> Iterator[Obstacle]:
    """What cannot be followed column by column, so that pandera must validate the whole frame."""
    if schema.parsers:
        yield Obstacle("a parser of the whole frame may change any column")
    for part in parts_of(schema):
        owner = "the frame" if part is schema else repr(part.name)
        if part.dtype is not None and not is_understood(part.dtype):
            yield Obstacle(f"the dtype {part.dtype} of {owner} is not known to be row-wise")
        for attribute, value in vars(part).items():
            if value and (option := attribute.lstrip("_")) not in _HANDLED:
                yield Obstacle(f"the option {option!r} of {owner} is not known to be row-wise")
        for parser in part.parsers:
            if not vouched.covers(parser):
                yield obstacle_of(parser, owner)
