"""The leaves of a column: the column itself, or the innermost fields of its structs and lists."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import pyarrow as pa


def storage(type_: pa.DataType) -> pa.DataType:
    return type_.storage_type if isinstance(type_, pa.BaseExtensionType) else type_


def child_fields(type_: pa.DataType) -> list[pa.Field]:
    """A struct's fields, a list's item or a map's entry. Other types have none."""
    type_ = storage(type_)
    if pa.types.is_union(type_) or pa.types.is_run_end_encoded(type_):
        return []
    return [type_.field(i) for i in range(type_.num_fields)]


def with_children(type_: pa.DataType, children: Sequence[pa.Field]) -> pa.DataType:
    """The same kind of struct, list or map, around other fields."""
    old, kinds = child_fields(type_), pa.types
    if all(a.equals(b, check_metadata=True) for a, b in zip(old, children, strict=True)):
        return type_
    type_ = storage(type_)
    if kinds.is_struct(type_):
        return pa.struct(children)
    (item,) = children
    if kinds.is_map(type_):
        return pa.map_(*item.type, keys_sorted=type_.keys_sorted)
    if kinds.is_fixed_size_list(type_):
        return pa.list_(item, type_.list_size)
    if kinds.is_list_view(type_):
        return pa.list_view(item)
    if kinds.is_large_list_view(type_):
        return pa.large_list_view(item)
    return pa.large_list(item) if kinds.is_large_list(type_) else pa.list_(item)


def all_fields(field: pa.Field) -> Iterator[pa.Field]:
    """The field, then all that are nested in it."""
    yield field
    for child in child_fields(field.type):
        yield from all_fields(child)


def leaf_fields(field: pa.Field) -> list[pa.Field]:
    """Depth first, which is the order of Parquet's leaf columns."""
    return [inner for inner in all_fields(field) if not child_fields(inner.type)]


def map_leaves(field: pa.Field, change: Callable[[pa.Field], pa.Field]) -> pa.Field:
    """Calls `change` on the leaves in the order of `leaf_fields`."""
    if not (children := child_fields(field.type)):
        return change(field)
    return field.with_type(with_children(field.type, [map_leaves(c, change) for c in children]))


def child_arrays(array: pa.Array) -> list[pa.Array]:
    """One for each of `child_fields`. Those of a sliced list reach outside the slice."""
    if isinstance(array, pa.ExtensionArray):
        return child_arrays(array.storage)
    if pa.types.is_struct(array.type):
        return [array.field(i) for i in range(array.type.num_fields)]
    return [array.values] if child_fields(array.type) else []


def leaf_arrays(array: pa.Array) -> list[pa.Array]:
    """One for each of `leaf_fields`."""
    return [leaf for child in child_arrays(array) for leaf in leaf_arrays(child)] or [array]


def map_children(array: pa.Array, change: Callable[[int, pa.Array], pa.Array]) -> pa.Array:
    """The same structs or lists around other values. `change` also gets each child's index."""
    if isinstance(array, pa.ExtensionArray):
        array = array.storage
    array = pa.concat_arrays([array])  # Drops the values outside a slice, and its offset.
    children = [change(i, child) for i, child in enumerate(child_arrays(array))]
    pairs = zip(child_fields(array.type), children, strict=True)
    type_ = with_children(array.type, [field.with_type(child.type) for field, child in pairs])
    own_buffers = array.buffers()[: type_.num_buffers]
    return pa.Array.from_buffers(type_, len(array), own_buffers, children=children)


def convert_leaves(
    array: pa.Array, wanted: pa.Field, convert: Callable[[pa.Array, pa.Field], pa.Array]
) -> pa.Array:
    """Calls `convert` on each leaf whose type is not the one that `wanted` has in its place."""
    if array.type == wanted.type:
        return array
    if not (children := child_fields(wanted.type)):
        return convert(array, wanted)
    return map_children(array, lambda i, child: convert_leaves(child, children[i], convert))
