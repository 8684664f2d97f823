"""Likely foreign keys between tables, by the names and types of their columns."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from dataspot.config.drafts import KEY_NAME, Draft
from dataspot.records import record

_GENERIC = {"id", "key", "code", "uuid", "no", "number", "name", "pk"}
"""Two columns that are both called so need have nothing to do with each other."""


@record
class KeyColumns:
    kinds: dict[str, str]
    """For each column that could hold a key: whether it has whole numbers or text."""
    unique: list[str]
    """Those in which no repeat was found."""


def foreign_keys(tables: Mapping[str, KeyColumns]) -> Iterator[tuple[str, Draft]]:
    """Each with the name of the table that has the column."""
    parents = defaultdict(list)
    for table, columns in tables.items():
        for key in columns.unique:
            for name in _names_for(table, key, is_first=key == next(iter(columns.kinds))):
                parents[name, columns.kinds[key]].append((table, key))
    for table, columns in tables.items():
        for column, kind in columns.kinds.items():
            words = _words(column)
            if column in columns.unique and "".join(words) in _own_keys(table):
                continue
            # The longest ending counts, so that billing_customer_id finds customer_id.
            endings = ("".join(words[start:]) for start in range(len(words)))
            found = next(filter(None, (parents.get((ending, kind)) for ending in endings)), [])
            for parent, key in found:
                if (parent, key) != (table, column):
                    rule = {"references": column, "to": parent}
                    rule |= {} if key == column else {"to_columns": key}
                    yield table, Draft(rule, "a likely foreign key")


def _names_for(table: str, key: str, is_first: bool) -> set[str]:
    """What other tables may call this key, without case or separators."""
    name = "".join(_words(key))
    if name in _GENERIC:
        return {noun + end for noun in _nouns(table) for end in (name, "")}
    # Other unique columns, such as comments, share their names by chance.
    return {name} if KEY_NAME.search(key) or is_first else set()


def _own_keys(table: str) -> set[str]:
    return {noun + end for noun in _nouns(table) for end in _GENERIC}


def _nouns(table: str) -> set[str]:
    """The table's name and its last word, each also in the singular."""
    words = _words(table)
    plurals = {"".join(words), *words[-1:]}
    endings = {"": "", "s": "", "es": "", "ies": "y"}
    return {
        p.removesuffix(end) + new
        for p in plurals
        for end, new in endings.items()
        if p.endswith(end)
    }


def _words(name: str) -> list[str]:
    """Without a prefix that marks the table, as in o_custkey."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())
    has_prefix = len(words) > 1 and len(words[0]) <= 2 and words[0] != "id"
    return words[1:] if has_prefix else words or [name]
