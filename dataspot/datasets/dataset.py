"""The files in a rule's scope, seen as one table of numbered units. Lives on the driver."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from dataspot.datasets.reading import Part, ReadSchema
from dataspot.datasets.rows import FILE_COLUMN, ROW_BITS, position_of
from dataspot.datasets.source import Source
from dataspot.errors import DataError, suggest
from dataspot.formats.base import Claims
from dataspot.values.fields import (
    holds_elements,
    own_columns,
    path_field,
    value_field,
    why_unresolved,
)
from dataspot.values.unifying import common_field


class Dataset:
    """A unit is a row group, a record batch or a text file. Empty ones get no number."""

    is_whole = True
    """False for some files of a rule's scope, whose scan is no full pass."""

    def __init__(
        self,
        source: Source,
        parts: Sequence[Part],
        columns: Sequence[str],
        as_text: Sequence[str] = (),
        optional: Sequence[str] = (),
    ) -> None:
        self.source, self.parts, self.name = source, parts, source.name
        self._optional = optional
        fields = [self._field(name) for name in columns]
        texts = {n for n in as_text if self.is_partition(n) or self.settled is not None}
        self.unparsed = tuple(field for field in fields if field.name in texts)
        """The columns that are read as unparsed text, with the types that parsing would give."""
        fields = [_as_text(field) if field.name in texts else field for field in fields]
        self.shape = ReadSchema(pa.schema(fields), source.timezone)
        self._number_units()

    def only(self, numbers: Collection[int]) -> Dataset:
        """These of its files, whose columns keep the types that they have in the whole."""
        some = copy(self)
        some.parts = [part for part in self.parts if part.number in numbers]
        some.is_whole = False
        some._number_units()
        return some

    def _number_units(self) -> None:
        self.units: list[tuple[Part, int]] = []
        rows, positions = [], []
        for part in self.parts:
            position = position_of(part.number, 0)
            for index, count in enumerate(map(int, part.layout.unit_rows)):
                if count:
                    self.units.append((part, index))
                    rows.append(count)
                    positions.append(position)
                    position += count
        self.unit_rows = np.array(rows, np.int64)
        self.unit_positions = np.array(positions, np.int64)
        self.table = self.source.table if self.parts else None
        """For a table in a database, `unit_rows` counts addresses, and only some hold a row."""
        self.most_rows = self.expected_rows = int(self.unit_rows.sum())
        """A certain bound and an estimate. Both are exact for files, and 0 only if `rows` is."""
        if self.table is not None:
            self.most_rows = self.table.known_rows or self.most_rows
            self.expected_rows = self.table.expected_rows
        self._claims: dict[str, Claims] = {}
        self._sizes: dict[tuple[str, ...], int] = {}

    @property
    def rows(self) -> int:
        """Exact. A database may read its whole table for it, so planning uses `expected_rows`."""
        return self.most_rows if self.table is None else self.table.rows

    @property
    def schema(self) -> pa.Schema:
        return self.shape.schema

    @property
    def seekable(self) -> bool:
        return self.source.format.seekable

    @property
    def unit_files(self) -> np.ndarray:
        return self.unit_positions >> ROW_BITS

    def is_partition(self, column: str) -> bool:
        return column == FILE_COLUMN or column in self.source.partitions.names

    def constant_in_files(self, columns: Sequence[str]) -> bool:
        """Whether each is a partition column of every file. A stray file may store one."""
        named = [name for name in columns if name != FILE_COLUMN]
        return all(name in part.file.partition for part in self.parts for name in named)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Positions of rows drawn uniformly and independently."""
        if self.table is not None:
            return self.table.draw(count, rng)
        numbers = rng.integers(self.rows, size=count)
        starts = np.cumsum(self.unit_rows) - self.unit_rows
        units = np.searchsorted(starts, numbers, "right") - 1
        return self.unit_positions[units] + (numbers - starts[units])

    def units_at(self, positions: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.unit_positions, positions, "right") - 1

    def holds(self, positions: np.ndarray) -> np.ndarray:
        if not self.units:
            return np.zeros(len(positions), bool)
        units = self.units_at(positions)
        return (units >= 0) & (positions < self.unit_positions[units] + self.unit_rows[units])

    def by_unit(self, positions: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Ascending, distinct positions, split by the unit that holds them."""
        units, firsts = np.unique(self.units_at(positions), return_index=True)
        return zip(units.tolist(), np.split(positions, firsts[1:]), strict=False)

    def claims(self, column: str) -> Claims:
        """One entry for each unit."""
        if column not in self._claims:
            field = self.schema.field(column)
            by_file = {part.number: part.claims(field) for part in self.parts}
            picks = [(by_file[part.number], index) for part, index in self.units]
            self._claims[column] = Claims(
                [claims.lows[index] for claims, index in picks],
                [claims.highs[index] for claims, index in picks],
                [claims.nulls[index] for claims, index in picks],
            )
        return self._claims[column]

    def claimed_range(self, column: str) -> tuple[Any, Any] | None:
        """The least and the greatest claimed value. None if some unit claims none."""
        claims = self.claims(column)
        if not self.units or None in claims.lows or None in claims.highs:
            return None
        return min(claims.lows), max(claims.highs)

    def stored(self, columns: Sequence[str]) -> list[str]:
        return [name for name in columns if not self.is_partition(name)]

    def stored_bytes(self, columns: Sequence[str], units: Sequence[int] | None = None) -> int:
        """What a scan of these columns fetches."""
        if units is None:
            if (key := tuple(columns)) not in self._sizes:
                self._sizes[key] = self.stored_bytes(columns, range(len(self.units)))
            return self._sizes[key]
        total = 0
        for part, index in (self.units[unit] for unit in units):
            sizes = part.layout.stored_bytes
            if sizes:
                total += sum(int(sizes[name][index]) for name in columns if name in sizes)
            elif any(map(part.stores, columns)):
                total += part.file.size // len(part.layout.unit_rows)
        return total

    def never_null(self, column: str) -> bool:
        """Whether every file's schema forbids nulls. Statistics could not be trusted for this."""
        return all(
            not part.layout.schema.field(column).nullable
            if part.stores(column)
            else column == FILE_COLUMN or part.file.partition.get(column) is not None
            for part in self.parts
        )

    @cached_property
    def settled(self) -> pa.Schema | None:
        format = self.source.format
        schema = format.settle([part.layout for part in self.parts])
        if schema and self.source.missing_columns == "error":
            for name in (name for name in format.declared if name not in schema.names):
                cause = f"`types` names {name!r}, but dataset {self.name!r} has no such column"
                raise DataError(cause, hint=suggest(name, schema.names, "columns"))
        return schema

    def _field(self, name: str) -> pa.Field:
        if name == FILE_COLUMN:
            return pa.field(name, pa.string())
        if name not in self._optional:
            self._check_present(name)
        holders = [part for part in self.parts if part.stores(name)]
        if name in self.source.partitions.names and not holders:
            return self.source.partitions.field(name)
        if not holders:
            return pa.field(name, pa.null())
        if self.settled is not None:
            return self.settled.field(name)
        stored = _fields_in(holders, name)
        if len(stored) > 1:  # Writers give an all-null column any type they like.
            stored = (
                _fields_in([p for p in holders if not _claims_all_null(p, name)], name) or stored
            )
        return common_field(stored, self.source.timezone)

    def _check_present(self, name: str) -> None:
        lacking = [
            part
            for part in self.parts
            if not (part.stores(name) or name in part.file.partition)
            and (part.layout.schema.names or part.rows)
        ]
        if not lacking:
            return
        first = lacking[0]
        names = [*own_columns(first.layout.schema), *first.file.partition]
        if len(lacking) == len(self.parts):
            raise DataError(
                f"dataset {self.name!r} has no column {name!r}",
                first.file.name,
                _missing_column_hint(name, names, first),
            )
        if self.source.missing_columns == "error":
            alike = [other for other in names if other.casefold().strip() == name.casefold()]
            raise DataError(
                f"column {name!r} is missing from {len(lacking)} of {len(self.parts)} files",
                first.file.name,
                f"This file spells it {alike[0]!r}; names are case-sensitive, so rename it."
                if alike
                else "If that is meant, set `missing_columns: as_null`.",
            )


def _missing_column_hint(name: str, names: Sequence[str], part: Part) -> str:
    hint = suggest(name, names, "columns")
    is_csv = part.format.name == "csv"
    if "," in name and all(piece.strip() in names for piece in name.split(",")):
        return f"For several columns, write [{name}]."
    if name.startswith(("“", "„", "‘")):
        return "Use straight quotes."
    if why := why_unresolved(part.format.structure(part.layout), name):
        return why
    if is_csv and len(names) == 1 and name in re.split(r"[\s,;|:]+", names[0]):
        return f"{hint} Set csv.delimiter to what separates the names."
    if is_csv and any(re.fullmatch(r"[\d.,:/ -]+", other) for other in names):
        return f"{hint} If there is no header, set csv: {{header: false, columns: [...]}}."
    return hint


def _as_text(field: pa.Field) -> pa.Field:
    text = value_field(field).with_type(pa.string())
    return path_field(text, through_lists=True) if holds_elements(field) else text


def _fields_in(parts: Sequence[Part], name: str) -> list[tuple[pa.Field, str]]:
    """The distinct ways in which the files store a column, each with the first file that does."""
    firsts: dict[int, Part] = {}
    for part in parts:  # Files mostly share one schema object.
        firsts.setdefault(id(part.layout.schema), part)
    found: dict[bytes, tuple[pa.Field, str]] = {}
    for part in firsts.values():
        if len(part.layout.schema.get_all_field_indices(name)) > 1:
            raise DataError(f"two columns are named {name!r}", part.file.name, "Rename one.")
        field = part.layout.schema.field(name)
        # Fields that differ only in their metadata are equal, but can mean different things.
        found.setdefault(pa.schema([field]).serialize().to_pybytes(), (field, part.file.name))
    return list(found.values())


def _claims_all_null(part: Part, name: str) -> bool:
    claims, rows = part.layout.claims.get(name), list(part.layout.unit_rows)
    return not sum(rows) or (claims is not None and list(claims.nulls) == rows)
