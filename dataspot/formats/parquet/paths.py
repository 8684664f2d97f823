"""Cuts a nested column down to the leaves that a path such as `address.zip` needs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import pyarrow as pa

from dataspot.formats.parquet import minifile, thrift
from dataspot.formats.parquet.schema import Column, file_schema, store_fields
from dataspot.values.fields import Step, children
from dataspot.values.leaves import child_fields, leaf_fields, with_children

_TYPE, _CHILD_COUNT = 1, 5  # In parquet.thrift's SchemaElement.


@lru_cache(maxsize=1024)
def narrowed(
    column: Column, steps: tuple[Step, ...], writer: bytes, orders: tuple[int, ...]
) -> Column:
    """The column as if the file had none of its other leaves; the whole, where that is not so."""
    if len(leaf_fields(column.raw_field)) != len(column.leaves):
        return column
    raw_field, skipped = _along(column.raw_field, steps)
    kept = range(skipped, skipped + len(leaf_fields(raw_field)))
    elements = _elements_above(column.elements, kept)
    stored = store_fields([raw_field])
    # The old ways to write a list read differently once a struct in it has one field only.
    footer = minifile.footer(minifile.schema_list(elements, 1), arrow_schema=stored)
    if minifile.open_parts(footer).schema_arrow.field(0).type != raw_field.type:
        return column
    leaves, field = column.leaves[kept.start : kept.stop], _along(column.field, steps)[0]
    flat, first_leaf = len(leaves) == 1 and not leaves[0].repeated, column.first_leaf + skipped
    (leaf, *_), bounds = leaf_fields(raw_field), None
    if flat and leaf_fields(field)[0].type == leaf.type:
        alone = minifile.schema_list(elements[-1:], 1)
        order = orders[first_leaf : first_leaf + 1]
        bounds = file_schema(alone, store_fields([leaf]), writer, order).column(0).bounds
    return replace(
        column,
        field=field,
        first_leaf=first_leaf,
        leaves=leaves,
        elements=tuple(elements),
        flat=flat,
        optional=True,
        raw_field=raw_field,
        arrow_schema=stored,
        bounds=bounds,
    )


def _along(field: pa.Field, steps: Sequence[Step]) -> tuple[pa.Field, int]:
    """The field with only what lies along the steps, and how many leaves come before that."""
    kind, inner = field.type, child_fields(field.type)
    ways = [step for step, _ in children(kind)]
    # A map needs its keys, and an extension type all its parts.
    stays_whole = pa.types.is_map(kind) or isinstance(kind, pa.BaseExtensionType)
    if not steps or not inner or stays_whole or ways.count(steps[0]) != 1:
        return field, 0
    at = ways.index(steps[0])
    child, skipped = _along(inner[at], steps[1:])
    skipped += sum(len(leaf_fields(earlier)) for earlier in inner[:at])
    kind = pa.struct([child]) if pa.types.is_struct(kind) else with_children(kind, [child])
    return field.with_type(kind), skipped


def _elements_above(elements: Sequence[bytes], kept: range) -> list[bytes]:
    """Of a column's schema elements, which are depth first, the kept leaves and their parents."""
    remaining, leaves_passed = iter(elements), 0

    def subtree() -> list[bytes]:
        nonlocal leaves_passed
        element = next(remaining)
        fields = thrift.read_value(element, 0, thrift.STRUCT)[0]
        if _TYPE in fields and not fields.get(_CHILD_COUNT):
            leaves_passed += 1
            return [element] if leaves_passed - 1 in kept else []
        below = [found for _ in range(fields.get(_CHILD_COUNT, 0)) if (found := subtree())]
        if not below:
            return []
        return [_with_child_count(element, len(below)), *(e for found in below for e in found)]

    return subtree()


def _with_child_count(element: bytes, count: int) -> bytes:
    at = number = 0
    while True:
        number, kind, start = thrift.read_field(element, at, number)
        at = thrift.read_value(element, start, kind)[1] if kind > thrift.FALSE else start
        if number == _CHILD_COUNT:
            return element[:start] + thrift.integer(count) + element[at:]
