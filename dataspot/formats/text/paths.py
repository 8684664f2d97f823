"""Names that reach into JSON objects and arrays, such as `user.id` and `items[].qty`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from dataspot.formats.text.objects import Row
from dataspot.values.fields import MAX_DEPTH, starts_of

_MAX_FIELDS = 200


class Path:
    """Follows one name through a file's objects, and notes what it meets."""

    def __init__(self, name: str) -> None:
        self.name, self.through_lists = name, "[]" in name
        self.reached = False
        """Whether any object had the last key."""
        self.astray: Row | None = None
        """The first row in which the path ended early, at a value other than null or `[]`."""
        self.misfit: tuple[int, str] | None = None
        """The first line with a value that the path cannot enter, and what is wrong with it."""

    def follow(self, lines: Sequence[int], rows: Sequence[Row]) -> list[Any]:
        """Each row's value, or through lists its list of values. None where there is none."""
        found = []
        for self._line, self._row in zip(lines, rows, strict=True):
            keys = (key for key in _keys(self.name) if key in self._row)
            key = next(keys, None)
            found.append(
                None if key is None else self._below(self._row[key], self.name[len(key) :])
            )
        return found

    def _below(self, value: Any, rest: str) -> Any:
        if not rest:
            self.reached = True
            return value
        if value is None:
            return None
        if rest.startswith("[]") and isinstance(value, list):
            below = [self._below(item, rest[2:]) for item in value]
            return list(chain.from_iterable(filter(None, below))) if "[]" in rest[2:] else below
        if rest.startswith(".") and isinstance(value, dict):
            for key in _keys(rest[1:]):
                if key in value:
                    return self._below(value[key], rest[1 + len(key) :])
        elif value != [] and self.misfit is None:  # Some writers give an empty object as [].
            needed = "an object" if rest.startswith(".") else "an array"
            self.misfit = self._line, f"{self.name.removesuffix(rest)!r} is not {needed}"
        self.astray = self.astray or self._row
        return None


@lru_cache(1000)
def _keys(name: str) -> list[str]:
    """The keys that a name can begin with, longest first: a key may hold dots."""
    return [key for key in starts_of(name) if "[]" not in key]


def structure(values: Sequence[Any], depth: int = MAX_DEPTH) -> pa.DataType:
    """How these values are nested. Single values get only the rough type that JSON shows."""
    if depth and (dicts := [value for value in values if isinstance(value, dict)]):
        keys = islice(dict.fromkeys(chain.from_iterable(dicts)), _MAX_FIELDS)
        return pa.struct({k: structure([d[k] for d in dicts if k in d], depth - 1) for k in keys})
    if depth and (lists := [value for value in values if isinstance(value, list)]):
        return pa.list_(structure(list(chain.from_iterable(lists)), depth - 1))
    kinds = {type(value) for value in values if value is not None}
    if kinds == {bytes}:  # Numbers are kept as the bytes that they were written in.
        return pa.float64()
    return pa.bool_() if kinds == {bool} else pa.string()
