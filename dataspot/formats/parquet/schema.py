"""A file's columns: their Arrow types, and what a file of some of them must say."""

from __future__ import annotations

import base64
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

import pyarrow as pa

from dataspot.errors import suggest
from dataspot.formats.ipc import int128
from dataspot.formats.parquet import conversions, int96, minifile, thrift
from dataspot.formats.parquet.minifile import FIXED_BYTES, INT96, OPTIONAL, REPEATED, REQUIRED
from dataspot.formats.parquet.statistics import Bounds, bounds_of
from dataspot.records import record
from dataspot.storage.files import Damage, Unsupported
from dataspot.values.categories import awaits_order
from dataspot.values.families import simplified, zone_of
from dataspot.values.intervals import INTERVAL
from dataspot.values.leaves import convert_leaves, leaf_fields, map_leaves
from dataspot.values.meanings import Extension, with_extension, without_python_types

MAX_NESTING = 100

_INTERVAL, _VARIANT = 21, 16  # In parquet.thrift's ConvertedType and LogicalType.


class Leaf(NamedTuple):
    physical: int
    repeated: bool


class LeafShape(NamedTuple):
    """What a row group's account of a leaf must agree with."""

    physical: int
    max_repetition: int
    max_definition: int


@record(slots=True)
class Column:
    """A top-level column. Files with the same schema share these."""

    field: pa.Field
    """As readers return it."""
    first_leaf: int
    leaves: tuple[Leaf, ...]
    elements: tuple[bytes, ...]
    """Its encoded schema elements, with INT96 turned into fixed-size bytes."""
    flat: bool
    """Whether it has one value a row, so that each page holds whole rows."""
    optional: bool
    raw_field: pa.Field
    """As either page reader decodes `elements`."""
    arrow_schema: bytes | None
    """What a file of this column alone must store to get `raw_field`, if anything."""
    int96_unit: str | None
    bounds: Bounds | None

    def finish(self, values: pa.ChunkedArray) -> pa.ChunkedArray:
        """From what pyarrow decoded to what readers return."""
        if values.type == self.field.type:
            return values
        convert = partial(conversions.convert, self.field.name)
        chunks = [convert_leaves(chunk, self.field, convert) for chunk in values.chunks]
        return pa.chunked_array(chunks, self.field.type)


class _Node(NamedTuple):
    """A top-level column's run of schema elements."""

    first_leaf: int
    leaves: tuple[Leaf, ...]
    elements: tuple[bytes, ...]
    head: dict[int, Any]
    kinds: tuple[str | None, ...]
    """For each leaf, "int96", "interval" or "variant" if it is one: pyarrow's type does not say."""


class FileSchema:
    def __init__(
        self, encoded: bytes, stored: bytes | None, writer: bytes, orders: tuple[int, ...]
    ) -> None:
        self._encoded, self._nodes = encoded, _split(encoded)
        if stored is not None:
            stored = store_fields([without_python_types(field) for field in _load_fields(stored)])
        self._stored, self._writer, self._orders = stored, writer, orders
        self._decoded = _arrow_schema(encoded, stored).remove_metadata()
        self.names: list[str] = self._decoded.names
        if len(self.names) != len(self._nodes):
            raise Damage("its schema does not hold together")
        leaves = [leaf for node in self._nodes for leaf in node.leaves]
        self.leaf_count = len(leaves)
        self.counting_leaf = next((i for i, leaf in enumerate(leaves) if not leaf.repeated), None)
        """A leaf with one value a row, to check row counts against."""
        self.int96_columns = [i for i, node in enumerate(self._nodes) if "int96" in node.kinds]
        self._arrow = pa.schema([self._declared(at, None) for at in range(len(self.names))])
        self.ordered_columns = {
            position: self._nodes[position].first_leaf
            for position, field in enumerate(self._arrow if stored else ())
            if any(map(awaits_order, leaf_fields(field)))
        }
        """The columns with ordered categories in them: the first leaf of each, by its position."""
        self.positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            self.positions.setdefault(name, []).append(position)
        self._columns: dict[tuple[int, str | None], Column] = {}
        self._by_units: dict[tuple[tuple[int, str], ...], pa.Schema] = {}

    @cached_property
    def leaf_shapes(self) -> list[LeafShape]:
        leaves = minifile.open_parts(minifile.footer(self._encoded)).metadata.schema
        return [
            LeafShape(
                minifile.PHYSICAL_TYPES.index(leaf.physical_type),
                leaf.max_repetition_level,
                leaf.max_definition_level,
            )
            for leaf in leaves
        ]

    def arrow(self, int96_units: dict[int, str]) -> pa.Schema:
        key = tuple(int96_units.items())
        if key not in self._by_units:
            schema = self._arrow
            for position, unit in key:
                schema = schema.set(position, self._declared(position, unit))
            self._by_units[key] = schema
        return self._by_units[key]

    def stored_int96_unit(self, position: int) -> str | None:
        """The unit that the writer's Arrow schema calls for, if there is one."""
        stored = _load_fields(self._stored) if self._stored else None
        if stored is None or len(stored) != len(self.names):
            return None
        return "ns" if int96.has_nanoseconds(stored.field(position)) else "us"

    def column(self, position: int, int96_unit: str | None = None) -> Column:
        if (position, int96_unit) not in self._columns:
            self._columns[position, int96_unit] = self._describe(position, int96_unit)
        return self._columns[position, int96_unit]

    def _declared(self, position: int, int96_unit: str | None) -> pa.Field:
        """The column as its writer meant it, where pyarrow's reading falls short of that."""
        field, kinds = self._decoded.field(position), self._nodes[position].kinds
        if not kinds:
            return field
        kind_of_leaf = iter(kinds)

        def declare(leaf: pa.Field) -> pa.Field:
            kind = next(kind_of_leaf, None)
            if kind == "int96" and int96_unit:
                return leaf.with_type(pa.timestamp(int96_unit, zone_of(simplified(leaf.type))))
            if kind == "interval":
                return leaf.with_type(INTERVAL)
            if kind == "variant":
                return with_extension(leaf, Extension("arrow.parquet.variant"))
            return int128.as_declared(leaf)

        return map_leaves(field, declare)

    def _describe(self, position: int, int96_unit: str | None) -> Column:
        node, field = self._nodes[position], self._decoded.field(position)
        if pa.types.is_dictionary(field.type):
            field = field.with_type(field.type.value_type)
        encoded = minifile.schema_list(node.elements, 1)
        raw_field, stored = _arrow_schema(encoded, None).field(0), None
        if not int96_unit and raw_field.type != field.type:
            stored = store_fields([field])
            raw_field = _arrow_schema(encoded, stored).field(0)
            if raw_field.type != field.type:
                raise Unsupported(
                    f"column {field.name!r} has the type {field.type}, which cannot be read",
                    "Write it with a plainer type.",
                )
        if node.leaves:
            declared = self._declared(position, int96_unit)
            field = conversions.converted_field(raw_field if int96_unit else field, declared)
        flat = len(node.elements) == len(node.leaves) == 1 and not node.leaves[0].repeated
        column = Column(
            field=field,
            first_leaf=node.first_leaf,
            leaves=node.leaves,
            elements=node.elements,
            flat=flat,
            optional=node.head.get(3) == OPTIONAL,
            raw_field=raw_field,
            arrow_schema=stored,
            int96_unit=int96_unit,
            bounds=None,
        )
        if not flat or field.type != raw_field.type:  # Statistics are those of the raw bytes.
            return column
        physical = node.leaves[0].physical
        order = self._orders[node.first_leaf] if len(self._orders) == self.leaf_count else None
        # The statistics of ordered categories are alphabetical.
        ordered = getattr(self._decoded.field(position).type, "ordered", False)
        return replace(
            column,
            bounds=None if ordered else bounds_of(field.type, physical, order, self._writer),
        )


@lru_cache(maxsize=32)
def file_schema(
    encoded: bytes, stored: bytes | None, writer: bytes, orders: tuple[int, ...]
) -> FileSchema:
    # pandas' notes differ from file to file. Without them, the files share one FileSchema.
    fields = None if stored is None else store_fields(list(_load_fields(stored)))
    return _shared_schema(encoded, fields, writer, orders)


_shared_schema = lru_cache(maxsize=32)(FileSchema)


def store_fields(fields: Sequence[pa.Field]) -> bytes:
    return base64.b64encode(pa.schema(fields).serialize())


def _load_fields(stored: bytes) -> pa.Schema:
    try:
        return int128.read_schema(base64.b64decode(stored))[0]
    except ValueError:
        raise Damage("its stored Arrow schema cannot be read") from None


def no_such_column(name: str, names: Sequence[str]) -> Unsupported:
    if names.count(name) > 1:
        return Unsupported(f"{names.count(name)} columns are named {name!r}", "Rename all but one.")
    return Unsupported(f"there is no column {name!r}", suggest(name, names, "columns"))


def _arrow_schema(encoded: bytes, stored: bytes | None) -> pa.Schema:
    return minifile.open_parts(minifile.footer(encoded, arrow_schema=stored)).schema_arrow


@lru_cache(maxsize=32)
def _split(encoded: bytes) -> list[_Node]:
    """Cut the depth-first list of schema elements into top-level columns."""
    count, kind, at = thrift.read_list_header(encoded, 0)
    if kind != thrift.STRUCT or not count:
        raise Damage("its schema is empty")
    root, at = thrift.read_value(encoded, at, kind)
    nodes: list[_Node] = []
    leaf_count = 0
    while at < len(encoded):
        head, kinds = None, list[str | None]()
        leaves: list[Leaf] = []
        elements: list[bytes] = []
        # For each element still to come, whether a group above it repeats, its depth, and whether
        # it is part of a variant.
        pending = [(False, 1, False)]
        while pending:
            if len(pending) > len(encoded) - at:
                raise Damage("its schema does not hold together")
            element, end = thrift.read_value(encoded, at, kind)
            text, at = encoded[at:end], end
            head = element if head is None else head
            physical, repetition = element.get(1), element.get(3, REQUIRED)
            name, children = element.get(4), element.get(5, 0)
            if not (
                isinstance(name, bytes)
                and repetition in (REQUIRED, OPTIONAL, REPEATED)
                and isinstance(children, int)
                and 0 <= children < count
                and (physical is None or physical in range(8))
            ):
                raise Damage("its schema does not hold together")
            repeated, depth, in_variant = pending.pop()
            in_variant |= isinstance(logical := element.get(10), dict) and _VARIANT in logical
            repeated |= repetition == REPEATED
            if depth > MAX_NESTING:
                raise Unsupported(
                    f"a column nests deeper than the limit of {MAX_NESTING} levels", "Flatten it."
                )
            if children or physical is None:
                pending += [(repeated, depth + 1, in_variant)] * children
            else:
                kinds.append(_kind_of(element, in_variant))
                if physical == INT96:
                    physical = FIXED_BYTES
                    text = minifile.fixed_bytes_element(name, 12, repetition)
                leaves.append(Leaf(physical, repeated))
            elements.append(text)
        nodes.append(_Node(leaf_count, tuple(leaves), tuple(elements), head or {}, tuple(kinds)))
        leaf_count += len(leaves)
    if root.get(5, 0) != len(nodes):
        raise Damage("its schema does not hold together")
    return nodes


def _kind_of(leaf: dict[int, Any], in_variant: bool) -> str | None:
    if leaf.get(1) == INT96:
        return "int96"
    if (leaf.get(1), leaf.get(2), leaf.get(6)) == (FIXED_BYTES, 12, _INTERVAL):
        return "interval"
    return "variant" if in_variant else None
