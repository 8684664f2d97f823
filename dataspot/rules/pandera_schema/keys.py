"""`unique`, across all files. As in pandas, nulls and NaN all equal each other."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataspot.datasets.source import Source
from dataspot.errors import ConfigError, suggest
from dataspot.keys.codec import Codec, Encoder, Keys, encode, refuse_nested
from dataspot.methods.check import Check
from dataspot.methods.scope import open_sides
from dataspot.methods.uniqueness import UniqueCheck
from dataspot.requests import Steps, Want
from dataspot.rules.pandera_schema.declared import components, load_schema
from dataspot.rules.pandera_schema.fields import BoundColumn, prepared
from dataspot.rules.pandera_schema.matching import ColumnMatches, Match
from dataspot.usercode import UserCode
from dataspot.values.parsing import only_where


def unique_keys(schema: Any, layout: ColumnMatches) -> Iterator[list[Match]]:
    """Row numbers are left out: they never repeat."""
    stored = [match for match in layout.matches if match.column is not None]
    yield from ([m] for m in stored if layout.components[m.component].declared.unique)
    by_name = {match.column: match for match in stored}
    on_index = schema.index.unique if hasattr(schema.index, "indexes") else None
    for joint in filter(None, [schema.unique, on_index]):
        nested = any(isinstance(names, list) for names in joint)
        for names in joint if nested else [joint]:
            names = [names] if isinstance(names, str) else names
            for name in names:
                if layout.names and name not in by_name and name not in schema.columns:
                    hint = suggest(str(name), map(str, by_name), "columns")
                    raise ConfigError(f"the schema's `unique` names no column {name!r}", hint=hint)
            if key := [by_name[name] for name in dict.fromkeys(names) if name in by_name]:
                yield key


def unique_check(
    origin: UserCode, layout: ColumnMatches, want: Want, fields: Sequence[BoundColumn]
) -> Steps[Check]:
    names = tuple(field.name for field in fields)
    without = frozenset.intersection(*(field.match.lacking for field in fields))
    keep = partial(_other_than, without) if without else None
    (side,) = yield from open_sides(replace(want, columns=names, keep=keep))
    refuse_nested(side.dataset.schema, names)
    encoders: list[Encoder] = []
    steerable = []
    for field in fields:
        component = layout.components[field.match.component]
        if field.coerce or field.spelling or component.has_default or component.declared.parsers:
            encoders.append(partial(_as_prepared, origin, field))
        else:
            encoders.append(_as_stored)
            steerable.append(field.name)
    codec = Codec(names, tuple(encoders), tuple(steerable))
    check = UniqueCheck(side.with_nulls(names, "value"), names, codec)
    kind = "field_uniqueness" if len(names) == 1 else "multiple_fields_uniqueness"
    check.name, check.itemized = f"{', '.join(names)}: {kind}", True
    check.fault = f"with a repeated {', '.join(names)}"
    return check


def _other_than(files: frozenset[int], source: Source, numbers: list[int]) -> list[int]:
    return [number for number in numbers if number not in files]


def _as_stored(column: pa.Array) -> Keys:
    if pa.types.is_floating(column.type):
        column = only_where(pc.invert(pc.is_nan(column)), column)
    return encode(column)


def _as_prepared(origin: UserCode, field: BoundColumn, column: pa.Array) -> Keys:
    """As text, the one type that all batches share. A value not of the dtype is kept as read."""
    component = components(load_schema(origin))[field.match.component]
    values, misfits = prepared(column, field, component)
    if values.dtype.kind == "f":
        values = values + 0.0  # −0.0 is 0.0.
    typed = pa.array(values.map(str) if values.dtype == object else values)
    places = np.full(len(column), -1)
    places[values.index] = np.arange(len(values))
    text = typed.cast(pa.large_string()).take(pa.array(places, mask=places < 0))
    if isinstance(text, pa.ChunkedArray):
        text = text.combine_chunks()
    return [*encode(text), *(only_where(pa.array(misfits), part) for part in encode(column))]
