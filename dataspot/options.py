"""The kinds of value that config keys take. The loader hands every scalar over as typed text."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Set
from datetime import timedelta
from decimal import Decimal, InvalidOperation
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    WithJsonSchema,
)

from dataspot.errors import ConfigError

_BYTES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_BYTES |= {"ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_PERIOD = re.compile(
    r"\s*(\d+(?:\.\d+)?)\s*(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?"
    r"|w(?:eeks?)?)\s*"
)
_SINGLE = (str, bytes, Mapping)
_SCALAR = {"type": ["string", "number", "boolean"]}


class Options(BaseModel):
    """A frozen model whose fields are its YAML keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, populate_by_name=True)


class HoldsSql:
    """Marks a key whose text is SQL, where a variable inside quotes must stay text."""


def _share(value: object, most: int = 1) -> float:
    text = str(value).strip()
    try:
        share = Decimal(text.removesuffix("%").strip()) / (100 if text.endswith("%") else 1)
        if 0 <= share <= most:
            return float(share)
    except (InvalidOperation, ArithmeticError):
        pass
    noun = "share between 0 and 1" if most == 1 else "ratio"
    if re.fullmatch(r"\d\d?(\.\d+)?", text):
        raise ValueError(f"{text!r} is no {noun}. For a percentage, write {text}%.")
    raise ValueError(f"{text!r} is no {noun}. Write it like 0.005, 5e-3 or 0.5%.")


def _count(value: object) -> int:
    text = str(value).strip()
    if re.fullmatch(r"\d{1,3}(,\d{3})+|[\d_]{1,25}|\d+(\.\d+)?[eE]\+?\d{1,2}|\d{1,19}\.0", text):
        number = Decimal(text.replace(",", "").replace("_", "") or "0.5")
        if number == int(number):
            return int(number)
    raise ValueError(f"{text!r} is no count. Write it like 1000000, 1_000_000 or 1e6.")


def _size(value: object) -> int:
    match = re.fullmatch(
        r"(\d[\d_]{0,24}(?:\.\d+)?(?:e\d\d?)?)\s*([kmgt]i?)?b?", str(value).lower()
    )
    if not match:
        raise ValueError(f"{value!r} is no size. Write it like 500MB or 2GiB.")
    return int(Decimal(match[1].replace("_", "")) * _BYTES[match[2] or ""])


def period(value: object) -> timedelta:
    if isinstance(value, timedelta):
        return value
    text = str(value)
    seconds = sum(float(n) * _SECONDS[unit[0]] for n, unit in _PERIOD.findall(text))
    if _PERIOD.sub("", text) or not 0 < seconds < 10**11:
        raise ValueError(f"{text!r} is no period. Write it like 90m, 24h or 7d.")
    return timedelta(seconds=seconds)


def _listed(value: object) -> object:
    """Python may also give a set, a range, an array or a series."""
    if isinstance(value, Set):
        value = sorted(value, key=str)  # Ids and fingerprints must not depend on hashing.
    elif hasattr(value, "to_pylist"):
        value = value.to_pylist()
    values = value if isinstance(value, Iterable) and not isinstance(value, _SINGLE) else [value]
    return tuple(item if item is None else _typed(item) for item in values)


def _typed(value: object) -> object:
    """What a user would have typed for a value given in Python."""
    if isinstance(value, bool):
        return str(value).lower()
    return value if value is None or isinstance(value, dict | list | tuple) else str(value)


def _parsed(parser: str, value: object, **options: Any) -> object:
    from dataspot import sql

    if isinstance(value, sql.Expression | sql.Aggregate):
        return value
    if not isinstance(value, str):
        raise ValueError("expected SQL text. Put quotes around SQL that holds a comma or a colon.")
    try:
        return getattr(sql, parser)(value, **options)
    except ConfigError as error:
        raise ValueError(str(error)) from None


def _sql(parse: Callable[[object], object]) -> Any:
    as_text = PlainSerializer(lambda parsed: parsed.text)
    return Annotated[Any, PlainValidator(parse), as_text, WithJsonSchema(_SCALAR), HoldsSql]


_NUMBER_OR_TEXT = WithJsonSchema({"type": ["number", "string"]})
_ONE_OR_MORE = WithJsonSchema({"anyOf": [_SCALAR, {"type": "array", "items": _SCALAR}]})

Share = Annotated[float, BeforeValidator(_share), _NUMBER_OR_TEXT]
Ratio = Annotated[float, BeforeValidator(partial(_share, most=10**9)), _NUMBER_OR_TEXT]
Count = Annotated[int, BeforeValidator(_count), _NUMBER_OR_TEXT]
Size = Annotated[int, BeforeValidator(_size), _NUMBER_OR_TEXT]
Period = Annotated[timedelta, BeforeValidator(period), WithJsonSchema({"type": "string"})]
Typed = Annotated[str, BeforeValidator(_typed), WithJsonSchema(_SCALAR)]
Names = Annotated[tuple[str, ...], BeforeValidator(_listed), Field(min_length=1), _ONE_OR_MORE]
Tags = Annotated[tuple[str, ...], BeforeValidator(_listed), _ONE_OR_MORE]
Values = Annotated[
    tuple[str | None, ...],
    BeforeValidator(_listed),
    Field(min_length=1),
    WithJsonSchema({"type": ["array", "string", "number", "boolean"]}),
]

if TYPE_CHECKING:
    from dataspot.sql import Aggregate as SqlAggregate
    from dataspot.sql import Aggregate as SqlMeasure
    from dataspot.sql import Expression as JoinSql
    from dataspot.sql import Expression as Sql
else:
    Sql = _sql(partial(_parsed, "parse"))
    JoinSql = _sql(partial(_parsed, "parse", qualifiers=("this", "other")))
    SqlAggregate = _sql(partial(_parsed, "parse_aggregate"))
    SqlMeasure = _sql(partial(_parsed, "parse_aggregate", quantiles=True))

__all__ = ["JoinSql", "Sql", "SqlAggregate", "SqlMeasure"]
