"""Counted access, by position, to anything that has a length and an index."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from numbers import Integral
from typing import Any

import numpy as np

from dataspot.checkers.result import Counterexample
from dataspot.errors import ConfigError

Key = Callable[[Any], Any]


@dataclass(frozen=True)
class Virtual:
    """The sequence function(0), ..., function(length − 1), computed only where it is read."""

    function: Callable[[int], Any]
    length: int

    def __post_init__(self) -> None:
        if not (isinstance(self.length, Integral) and 0 <= self.length <= sys.maxsize):
            raise ConfigError(f"length must be an integer from 0 to 2^63 − 1, not {self.length!r}")

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, position: int) -> Any:
        return self.function(range(self.length)[position])


class Reader:
    """Reads each position once, as a plain Python value, and counts those reads."""

    def __init__(self, items: Any, name: str, key: Key | None = None) -> None:
        indexed = hasattr(items, "__len__") and hasattr(items, "__getitem__")
        if not indexed or isinstance(items, Mapping) or getattr(items, "ndim", 1) == 0:
            hint = "Pass a list, an array, or Virtual(function, length)."
            raise ConfigError(f"a {type(items).__name__} cannot be read by position", name, hint)
        if not (key is None or callable(key)):
            raise ConfigError(f"key must be a function of an item, not {key!r}")
        self.length, self.queries = len(items), 0
        self._items, self._item, self._key = items, _by_position(items), key
        self._seen: dict[int, Any] = {}

    def __getitem__(self, position: int) -> Any:
        if position not in self._seen:
            self._seen[position] = self._item(position)
            self.queries += 1
        return self._seen[position]

    def key(self, position: int) -> Any:
        return self._key_of(self[position])

    def keys(self, positions: np.ndarray) -> np.ndarray:
        """The keys at many distinct positions, which are not remembered."""
        self.queries += len(positions)
        items = self._items
        simple = type(items) in (np.ndarray, np.memmap) and items.ndim == 1
        if simple and items.dtype.kind in "biufSUMm" and self._key is None:
            return items[positions]
        keys = (self._key_of(self._item(position)) for position in positions.tolist())
        return np.fromiter(keys, object, len(positions))

    def witness(self, reason: str, *positions: int) -> Counterexample:
        return Counterexample(reason, positions, tuple(map(self._item, positions)))

    def _key_of(self, item: Any) -> Any:
        return comparable(plain(self._key(item)) if self._key else item)


def _by_position(items: Any) -> Callable[[int], Any]:
    """A table's rows are read a column at a time: pandas would give all their values one type."""
    if hasattr(items, "columns"):
        if hasattr(items, "iloc"):
            columns = [column for _, column in items.items()]
        else:
            columns = items.columns if hasattr(items, "column_names") else items.get_columns()
        readers = list(map(_by_position, columns))
        return lambda position: tuple(read(position) for read in readers)
    if hasattr(items, "to_arrow"):  # Polars' own scalars drop nanoseconds.
        return lambda position: plain(items.slice(position, 1).to_arrow()[0])
    items = getattr(items, "iloc", items)  # pandas would index by label.
    return lambda position: plain(items[position])


def plain(value: Any) -> Any:
    """Python's own value for a scalar or row of NumPy, pandas or Arrow, so comparing is exact."""
    if type(value) in (int, float, str, tuple):
        return value
    if hasattr(value, "as_py"):
        return value.as_py()
    if isinstance(value, np.datetime64 | np.timedelta64):  # Nanoseconds would become integers.
        return value
    if value is np.ma.masked or type(value).__name__ == "NAType":
        return None
    if isinstance(value, np.generic):
        return value.item()
    if getattr(value, "ndim", 0) > 0 and not hasattr(value, "columns"):  # Frames iterate by name.
        return tuple(map(plain, value))
    return value


def comparable(value: Any) -> Any:
    """`value`, with NaN and None made equal to themselves and greater than everything else."""
    if isinstance(value, tuple | list):
        return tuple(comparable(plain(part)) for part in value)
    if value is None:
        return _NULL
    unequal = isinstance(value, float | Decimal | np.generic) or type(value).__name__ == "NaTType"
    return _NAN if unequal and operator.ne(value, value) else value


@dataclass(frozen=True)
class _Last:
    rank: int

    def __lt__(self, other: Any) -> bool:
        return isinstance(other, _Last) and self.rank < other.rank

    def __gt__(self, other: Any) -> bool:
        return not isinstance(other, _Last) or self.rank > other.rank


_NAN, _NULL = _Last(1), _Last(2)
