"""Digests of all that a rule's verdict depends on, other than the rows."""

from __future__ import annotations

import hashlib
import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from dataspot.datasets.dataset import Dataset
from dataspot.datasets.reading import Part
from dataspot.datasets.source import Source
from dataspot.engine.suite import Entry, Suite
from dataspot.formats.base import Layout
from dataspot.rules.base import Rule
from dataspot.storage.stores import without_secrets
from dataspot.values.fields import own_columns
from dataspot.values.inferred import text_field, why_text

_NO_BEARING = {"description", "tags", "mode"}
"""A receipt notes whether rows were sampled, so the mode that was asked for does not matter."""


def of_rule(entry: Entry) -> str:
    """Variables are already expanded, so their values count."""
    rule = entry.rule
    return _digest([entry.dataset, rule.kind, rule.model_dump(exclude=_NO_BEARING)])


def of_code(suite: Suite, entry: Entry) -> str | None:
    """Of the plugins and the modules of a user's rule. None if one of those has no file."""
    sources = []
    for cls in type(entry.rule).__mro__:
        if cls in Rule.__mro__ or cls.__module__.startswith("dataspot."):
            continue
        path = getattr(sys.modules.get(cls.__module__), "__file__", None)
        if path is None or not Path(path).is_file():
            return None
        sources.append(Path(path))
    contents = [path.read_bytes().hex() for path in (*sources, *suite.attachments(entry))]
    return _digest([suite.plugin_digest, contents])


def of_source(suite: Suite, source: Source) -> str:
    """Where the files are, and the dataset's options. A table may move to another version."""
    spec = suite.datasets[source.name]
    paths = [] if source.snapshot else list(map(without_secrets, spec.path or ()))
    servers = {key: value for key, value in spec.storage_options.items() if "endpoint" in key}
    options = spec.model_dump(exclude={"path", "version"})
    return _digest([source.root, paths, servers, options, source.format.name])


def of_declared_types(source: Source) -> str:
    """The types that no file holds: those of partition columns, and a table's schema."""
    return _digest([list(map(_field, source.partitions)), source.format.declaration()])


def of_types(dataset: Dataset) -> str:
    """The types that all the files together give the columns."""
    return _digest([_field(field) for field in (*dataset.schema, *dataset.unparsed)])


class FileSchemas:
    """Digests of the files' schemas. Rules share one, so that each file is looked at once."""

    def __init__(self) -> None:
        self._typed: dict[int, tuple[Layout, pa.Schema]] = {}
        """By the id of a layout, which is held so that no other gets its id."""
        self._distinct: dict[bytes, pa.Schema] = {}

    def of(self, dataset: Dataset, peeked: Sequence[str]) -> Iterator[tuple[str, str]]:
        """For each file: a digest of its schema, and one of the columns that the rule reads."""
        columns = [*dataset.schema.names, *peeked]
        known: dict[object, tuple[str, str]] = {}
        for part in dataset.parts:
            schema = self._schema(part)
            if (key := (id(schema), *part.file.partition)) not in known:
                known[key] = _of_file(part, schema, columns)
            yield known[key]

    def _schema(self, part: Part) -> pa.Schema:
        """One object for all files alike. A text file has the types that it would have alone."""
        layout, seekable = part.layout, part.format.seekable
        key = id(layout.schema if seekable else layout)
        if key not in self._typed:
            inferred = None if seekable else part.format.settle([layout])
            schema = layout.schema.remove_metadata() if inferred is None else inferred
            schema = schema if seekable else pa.schema(map(_without_values, schema))
            content = schema.serialize().to_pybytes()
            self._typed[key] = layout, self._distinct.setdefault(content, schema)
        return self._typed[key][1]


def _of_file(part: Part, schema: pa.Schema, columns: Sequence[str]) -> tuple[str, str]:
    stored = {name: list(map(schema.field, schema.get_all_field_indices(name))) for name in columns}
    read = _digest([[n in part.file.partition, *map(_field, stored[n])] for n in columns])
    own = set(own_columns(part.layout.schema))
    # Of a text file, only the columns that some rule reads have a type.
    others = [
        (f.name, str(f.type) if part.format.seekable else "") for f in schema if f.name in own
    ]
    return _digest([read, sorted(others)]), read


def _field(field: pa.Field) -> str:
    """With its metadata, which can change its meaning."""
    return str(pa.schema([_without_values(field).with_nullable(True)]).serialize().hex())


def _without_values(field: pa.Field) -> pa.Field:
    """A column that was inferred to be text names the first value that made it so."""
    if not (because := why_text(field)):
        return field
    return text_field(field.name, misread=bool(because.get("misread"))).with_type(field.type)


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:24]
