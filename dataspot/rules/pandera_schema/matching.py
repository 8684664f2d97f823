"""Which columns a schema is about, and whether every file has them, with their types."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from dataspot.datasets.dataset import Dataset
from dataspot.datasets.reading import Part
from dataspot.errors import ConfigError, suggest
from dataspot.records import record
from dataspot.rules.pandera_schema.declared import SchemaPart, components
from dataspot.rules.pandera_schema.dtypes import stores
from dataspot.values.fields import own_columns

_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


@record
class Match:
    """A component, by its number, and a column that it applies to."""

    component: int
    column: str | None
    """None for an index that is not stored: the row's number."""
    lacking: frozenset[int] = frozenset()
    """The files that lack the column, and are allowed to."""


class Fault(NamedTuple):
    part: Part
    note: str
    column: str | None
    """The column whose values cannot be judged because of it, if any."""


class ColumnMatches:
    def __init__(self, schema: Any, dataset: Dataset) -> None:
        self._schema, self._dataset = schema, dataset
        self.components = components(schema)
        self.checks_frame = bool(schema.checks)
        """Whether the schema has checks that see all its columns together."""
        # An empty text file has not even a header.
        parts = [p for p in dataset.parts if p.layout.schema.names or p.rows]
        self.alike: list[list[Part]] = _by_columns(parts)
        self.names = list(dict.fromkeys(n for group in self.alike for n in _names(group[0])))
        """Every column of any file."""
        self._index = {
            component.level: self._index_column(component)
            for component in self.components
            if component.level is not None
        }
        self.columns = [
            name
            for name in self.names
            if name not in self._index.values() and not _UNNAMED_INDEX.fullmatch(name)
        ]
        self._listed = [m for n in range(len(self.components) - 1) for m in self._matches(n)]
        matched = {match.column for match in self._listed}
        self._unlisted = [name for name in self.columns if name not in matched]

    @cached_property
    def matches(self) -> list[Match]:
        """In the files' order of columns."""
        others = () if self._schema.strict == "filter" else self._unlisted
        last = len(self.components) - 1
        found = self._listed + [Match(last, name, self._lacking(name)) for name in others]
        places: dict[str | None, int] = {name: at for at, name in enumerate(self.names)}
        return sorted(found, key=lambda match: places.get(match.column, len(places)))

    def is_untyped(self, match: Match) -> bool:
        """Text files and folder names have no types, so there each value is checked instead."""
        dataset = self._dataset
        return not dataset.seekable or dataset.is_partition(match.column or "")

    def faults(self) -> Iterator[Fault]:
        for group in self.alike:
            found = [
                *self._missing(group[0]),
                *self._misplaced(group[0]),
                *self._mistyped(group[0]),
            ]
            yield from (Fault(part, *pair) for part in group for pair in dict.fromkeys(found))

    def warnings(self) -> Iterator[tuple[str, int]]:
        """The optional columns that warn when missing, and how many files lack each."""
        for component in self.components[:-1]:
            if component.level is None and not component.declared.required:
                action = getattr(component.declared, "on_missing", None)
                action = action or getattr(self._schema, "on_missing_columns", None)
                files = 0 if component.declared.regex else len(self._lacking(component.name))
                if action == "warn" and files:
                    yield f"{component.name}: on_missing", files

    def _index_column(self, component: SchemaPart) -> str | None:
        if component.name is not None:
            return str(component.name)
        stored = (f"__index_level_{component.level}__", "__null_dask_index__")
        only = sum(other.level is not None for other in self.components) == 1
        return next((name for name in stored if name in self.names), None if only else stored[0])

    def _matches(self, number: int) -> list[Match]:
        component = self.components[number]
        if component.level is not None:
            return [Match(number, self._index[component.level])]
        if not isinstance(component.name, str):
            raise ConfigError(
                f"the schema has a column {component.name!r}, but names in files are text",
                hint="Name the column as the files do.",
            )
        declared = component.declared
        if declared.regex or not declared.required:
            found = self._matching(component, self.columns)
            return [Match(number, name, self._lacking(name)) for name in found]
        return [Match(number, component.name)]

    def _matching(self, component: SchemaPart, names: list[str]) -> list[str]:
        if not component.declared.regex:
            return [name for name in names if name == component.name]
        try:
            return list(filter(re.compile(component.name).match, names))
        except re.error as error:
            raise ConfigError(f"the column {component.name!r} is no pattern: {error}") from None

    def _lacking(self, name: str) -> frozenset[int]:
        without = (group for group in self.alike if name not in _names(group[0]))
        return frozenset(part.number for group in without for part in group)

    def _missing(self, part: Part) -> Iterator[tuple[str, str | None]]:
        as_null = self._dataset.source.missing_columns == "as_null"
        names = self.names if as_null else _names(part)
        for component in self.components[:-1]:
            declared = component.declared
            if component.level is not None:
                if (name := self._index[component.level]) is not None and name not in names:
                    yield f"the index {name!r} is not stored as a column", name
            elif not declared.required or self._matching(component, names):
                continue
            elif declared.regex:
                yield f"no column matches {component.name!r}", None
            elif not self._schema.add_missing_columns:
                spare = [name for name in names if name in self._unlisted]
                hint = suggest(component.name, spare, "columns")
                alike = f" ({hint})" if hint.startswith("Did") else ""
                yield f"column {component.name!r} is missing{alike}", component.name
            elif not component.has_default and not declared.nullable:
                yield f"column {component.name!r} is missing, and has no default", component.name

    def _misplaced(self, part: Part) -> Iterator[tuple[str, str | None]]:
        """Partition columns have no place in the order, and need not be listed."""
        stored = [
            name for name in own_columns(part.layout.schema) if name not in part.file.partition
        ]
        if self._schema.strict is True:
            extra = (name for name in stored if name in self._unlisted)
            yield from ((f"column {name!r} is not in the schema", name) for name in extra)
        if self._schema.unique_column_names:
            repeated = (name for name, times in Counter(stored).items() if times > 1)
            yield from ((f"two columns are named {name!r}", name) for name in repeated)
        if self._schema.ordered:
            by_name = {c.name: c for c in self.components[:-1] if c.level is None}
            listed = (by_name[name] for name in self._schema.columns)
            wanted = dict.fromkeys(name for c in listed for name in self._matching(c, stored))
            actual = dict.fromkeys(name for name in stored if name in wanted)
            for expected, name in zip(wanted, actual, strict=True):
                if expected != name:
                    yield f"column {name!r} comes before {expected!r}", None
                    break

    def _mistyped(self, part: Part) -> Iterator[tuple[str, str | None]]:
        for match in self.matches if self._dataset.seekable else ():
            component = self.components[match.component]
            dtype, declared = component.dtype, component.declared
            if dtype is None or component.coerce or declared.parsers:
                continue
            if match.column is None:
                if dtype.type != "int64":
                    yield f"the index is not stored, so it is a row number, not {dtype}", None
            elif part.stores(match.column):
                schema = part.layout.schema
                for at in schema.get_all_field_indices(match.column):
                    actual = schema.field(at).type
                    if not stores(actual, dtype, declared.nullable or component.has_default):
                        yield f"column {match.column!r} is {actual}, not {dtype}", match.column


def _names(part: Part) -> list[str]:
    return [*own_columns(part.layout.schema), *part.file.partition]


def _by_columns(parts: list[Part]) -> list[list[Part]]:
    groups: dict[tuple[object, ...], list[Part]] = {}
    for part in parts:
        schema = part.layout.schema
        groups.setdefault((*schema.names, *schema.types, *part.file.partition), []).append(part)
    return list(groups.values())
