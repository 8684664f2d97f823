"""`${NAME}`, `${NAME:-default}` and `${TODAY-7}`, expanded once inside parsed scalars."""

from __future__ import annotations

import os
import re
from collections import ChainMap
from collections.abc import Collection, Mapping
from datetime import MAXYEAR, MINYEAR, UTC, date, datetime, timedelta

from dataspot.errors import ConfigError
from dataspot.results import SECRET_NAME
from dataspot.yaml_tree import Node

MAX_VARIABLES = 1000
"""In one value."""

_VARIABLE = re.compile(r"\$\$\{|\$\{(?:([A-Za-z_]\w*)(?::-([^{}]*)| *([+-]) *([0-9]{1,9}))?\})?")
# Comments are parts of their own, so that an apostrophe in one opens no quote.
_SQL_PART = re.compile(rf"""'[^']*'?|"[^"]*"?|--[^\n]*|/\*(?s:.*?)(?:\*/|\Z)|{_VARIABLE.pattern}""")
_URL_WITH_SECRET = re.compile(r"\A[^/]*://.*?(?:@|\?\w+=)")


def parse_as_of(as_of: datetime | date | str | None) -> datetime:
    """Without a zone it is UTC; a date is its midnight."""
    if as_of is None:
        return datetime.now(UTC).replace(microsecond=0)
    try:
        moment = (
            as_of if isinstance(as_of, datetime) else datetime.fromisoformat(str(as_of).strip())
        )
    except ValueError:
        moment = None
    if moment is None or not MINYEAR < moment.year < MAXYEAR:
        hint = "Write it like 2026-03-01 or 2026-03-01T06:00:00Z."
        raise ConfigError(f"{as_of!r} is no date or time", "--as-of", hint)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


_SECRET_KEYS = ("storage_options", "database")


class Variables:
    def __init__(self, given: Mapping[str, str], as_of: datetime) -> None:
        days = {"TODAY": as_of.date(), "YESTERDAY": as_of.date() - timedelta(days=1)}
        dates = {name: day.isoformat() for name, day in days.items()}
        self._values = ChainMap(dict(given), dates, dict(os.environ))
        self._used: dict[str, str] = {}
        self._secret: set[str] = set()
        self._in_the_open: set[str] = set()

    @property
    def used(self) -> dict[str, str]:
        """Those that a report may show."""
        return {name: value for name, value in self._used.items() if name not in self._secret}

    @property
    def secrets(self) -> dict[str, str]:
        """Those that are secret by their use or name, yet stand in text that a report quotes."""
        return {
            name: value
            for name, value in sorted(self._used.items(), key=lambda item: -len(item[1]))
            if value and name in self._in_the_open
            if name in self._secret or SECRET_NAME.search(name)
        }

    def expand(self, node: Node, sql_keys: Collection[str] = (), secret: bool = False) -> Node:
        return self._expand(node, sql_keys, False, secret)

    def _expand(self, node: Node, sql_keys: Collection[str], sql: bool, secret: bool) -> Node:
        value = node.value
        if isinstance(value, dict):
            value = {
                key: self._expand(item, sql_keys, key in sql_keys, secret or key in _SECRET_KEYS)
                for key, item in value.items()
            }
        elif isinstance(value, list):
            value = [self._expand(item, sql_keys, sql, secret) for item in value]
        elif isinstance(value, str):
            value = self._text(value, node.place, sql, secret) if "${" in value else str(value)
        return Node(value, node.place, node.blank)

    def _text(self, template: str, place: str, sql: bool, secret: bool) -> str:
        if template.count("${") > MAX_VARIABLES:
            cause = f"a value has more than the limit of {MAX_VARIABLES:,} variables"
            raise ConfigError(cause, place, "Put their text together in one.")
        names = [name for name, *_ in _VARIABLE.findall(template)]

        def replaced(text: str, quote: str = "") -> str:
            return _VARIABLE.sub(lambda match: self._value(match, place, quote), text)

        if sql:
            text = _SQL_PART.sub(lambda part: replaced(part[0], _quote_of(part[0])), template)
        else:
            text = replaced(template)
        hidden = secret or _URL_WITH_SECRET.search(text)
        (self._secret if hidden else self._in_the_open).update(names)
        return text

    def _value(self, match: re.Match[str], place: str, quote: str) -> str:
        name, default, sign, days = match.groups()
        if match[0] == "$${":
            return "${"
        if name is None:
            hint = "Write ${NAME}, ${NAME:-default} or ${TODAY-7}; $${ stands for a literal ${."
            raise ConfigError("a variable is not closed or has no valid name", place, hint)
        value = self._values.get(name)
        if value is not None:
            self._used[name] = value
        if not value and default is not None:
            return default
        if not value:
            # An empty variable would turn ${LAKE}/orders into /orders.
            state = "not set" if value is None else "empty"
            hint = f"Pass --set {name}=VALUE, export it, or write ${{{name}:-default}}."
            raise ConfigError(f"the variable {name} is {state}", place, hint)
        if days is not None:
            return _days_from(value, int(sign + days), match[0], place)
        return value.replace(quote, quote * 2) if quote else value


def _days_from(day: str, days: int, variable: str, place: str) -> str:
    try:
        return (date.fromisoformat(day) + timedelta(days=days)).isoformat()
    except ValueError:
        hint = "Set it like 2026-03-01. For a default, write ${NAME:-default}."
        raise ConfigError(f"{variable} needs a variable that holds a date", place, hint) from None
    except OverflowError:
        hint = "The offset counts days."
        raise ConfigError(f"{variable} is outside the years 1 to 9999", place, hint) from None


def _quote_of(part: str) -> str:
    return part[0] if part[0] in "'\"" else ""
