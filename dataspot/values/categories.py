"""Categories that declare an order, such as low < medium < high.

Their values are read as they are, so all that tests equality needs no care. The order is a note in
the field's metadata, and whatever sorts or bounds values must go through `sortable`.
"""

from __future__ import annotations

import base64
import json
from collections.abc import Iterable, Sequence
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from dataspot.errors import DataError, ValueInDataError, suggest
from dataspot.values.arrays import whole
from dataspot.values.families import family, is_text, simplified
from dataspot.values.leaves import all_fields, leaf_arrays, leaf_fields, map_leaves

MAX_CATEGORIES = 10_000

_CATEGORIES, _WHY_UNKNOWN = b"dataspot.categories", b"dataspot.unknown_order"
_ASCENDING = b"dataspot.ascending_categories"
_POLARS_ENUM = (b"_PL_ENUM_VALUES2", b"_PL_ENUM_VALUES")  # Newer and older Polars.
_SAME_EVERYWHERE = "Declare the same categories, in the same order, everywhere."


def has_own_order(field: pa.Field) -> bool:
    """Whether the order of its values as they are read is not the column's order."""
    notes = field.metadata or {}
    return _CATEGORIES in notes or _WHY_UNKNOWN in notes


def categories_of(field: pa.Field) -> pa.Array:
    """The values of a field that `has_own_order`, least first. Raises if that order is unknown."""
    if _WHY_UNKNOWN in field.metadata:
        reason, place, hint = json.loads(field.metadata[_WHY_UNKNOWN])
        raise DataError(f"column {field.name!r} cannot be put in order: {reason}", place, hint)
    return _load(field.metadata[_CATEGORIES])


def require_order(field: pa.Field) -> None:
    """Raises unless `sortable` can order the field."""
    if has_own_order(field):
        categories_of(field)
    elif any(map(has_own_order, all_fields(field))):
        raise DataError(
            f"column {field.name!r} holds values with an order of their own, "
            "so it cannot be put in order as a whole",
            hint="Name its fields one by one.",
        )


def sortable(field: pa.Field, values: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Values that sort as the field's do: each category's rank, or else the values themselves."""
    if not has_own_order(field):
        return values
    categories = categories_of(field)
    ranks = pc.index_in(values, categories.cast(values.type))
    if ranks.null_count > values.null_count:
        stray = values.filter(pc.and_(ranks.is_null(), values.is_valid()))[0].as_py()
        cause = f"is not among the ordered categories of column {field.name!r}"
        raise ValueInDataError(
            f"{stray!r} {cause}",
            hint=suggest(str(stray), map(str, categories.to_pylist()), "categories"),
            redacted=f"a value {cause}",
        )
    return ranks.cast(pa.int64())


def sortable_column(table: pa.Table, name: str) -> pa.Array:
    return whole(sortable(table.field(name), table[name]))


def awaits_order(leaf: pa.Field) -> bool:
    """Whether the leaf is declared as ordered, and only its dictionary can say in which order."""
    if not (pa.types.is_dictionary(leaf.type) and leaf.type.ordered):
        return False
    return {_CATEGORIES, _WHY_UNKNOWN, _ASCENDING, *_POLARS_ENUM}.isdisjoint(leaf.metadata or ())


def with_categories(leaf: pa.Field, categories: pa.Array) -> pa.Field:
    """The leaf with a note of this order. Past the limit, only an ascending one is of use."""
    categories = categories.cast(simplified(categories.type)).drop_null()
    if family(categories.type) == "nested":
        return with_unknown_order(leaf, "its categories are not plain values", "Make them text.")
    too_many = len(categories) > MAX_CATEGORIES
    if too_many and pc.all(pc.less(categories[:-1], categories[1:])).as_py():
        return _noted(leaf, _ASCENDING, b"")
    if too_many:
        reason = f"it has more categories than the limit of {MAX_CATEGORIES:,}"
        return with_unknown_order(leaf, reason, "Write their ranks as a column of integers.")
    return _noted(leaf, _CATEGORIES, _dump(categories))


def with_unknown_order(leaf: pa.Field, reason: str, hint: str, file: str | None = None) -> pa.Field:
    return _noted(leaf, _WHY_UNKNOWN, json.dumps([reason, file, hint]).encode())


def with_orders_from(field: pa.Field, chunks: Sequence[pa.Array]) -> pa.Field:
    """Notes on each leaf that `awaits_order` the order of its dictionaries in these arrays."""
    if not any(map(awaits_order, leaf_fields(field))):
        return field
    arrays_by_leaf = zip(*map(leaf_arrays, chunks or [pa.nulls(0, field.type)]), strict=True)

    def noted(leaf: pa.Field) -> pa.Field:
        arrays = next(arrays_by_leaf)
        if not awaits_order(leaf):
            return leaf
        longest = max((array.dictionary for array in arrays), key=len)
        if all(_keeps_order(array.dictionary, longest) for array in arrays):
            return with_categories(leaf, longest)
        return with_unknown_order(leaf, "its chunks declare different orders", _SAME_EVERYWHERE)

    return map_leaves(field, noted)


def with_declared_order(meant: pa.Field, stored: pa.Field) -> pa.Field:
    """`meant` with the order that Polars keeps in the stored field's metadata, if it has one."""
    if awaits_order(stored):
        return with_unknown_order(meant, "its categories could not be found", "Write it again.")
    notes = stored.metadata or {}
    listed = next((notes[key] for key in _POLARS_ENUM if key in notes), None)
    if listed is None or not pa.types.is_dictionary(stored.type):
        return meant
    return with_categories(meant, _polars_categories(listed))


def with_common_order(field: pa.Field, sources: Iterable[tuple[pa.Field, str]]) -> pa.Field:
    """`sources` are the files' fields, each with its file. A file may lack some categories."""
    notes = {
        k: v for k, v in (field.metadata or {}).items() if k not in (_CATEGORIES, _WHY_UNKNOWN)
    }
    field = field.with_metadata(notes) if notes else field.remove_metadata()
    files: dict[bytes, str] = {}
    for source, file in sources:
        if why := (source.metadata or {}).get(_WHY_UNKNOWN):
            reason, _, hint = json.loads(why)
            return with_unknown_order(field, reason, hint, file)
        if has_own_order(source) and len(categories_of(source)):
            files.setdefault(source.metadata[_CATEGORIES], file)
    if not files:
        return field
    longest = max(files, key=lambda dumped: len(_load(dumped)))
    categories = _load(longest).cast(field.type)
    for dumped, file in files.items():
        if not _keeps_order(_load(dumped).cast(field.type), categories):
            reason = f"this file and {files[longest]} declare different orders of categories"
            return with_unknown_order(field, reason, _SAME_EVERYWHERE, file)
    if not is_text(field.type) and categories.equals(categories.sort()):
        return field  # Ratings of 1 to 5 are just numbers, and so take a bound such as 0 or 3.5.
    return _noted(field, _CATEGORIES, _dump(categories))


def _keeps_order(some: pa.Array, categories: pa.Array) -> bool:
    if some.equals(categories) or not len(some):
        return True
    plain = simplified(categories.type)
    ranks = pc.index_in(some.cast(plain), categories.cast(plain))
    return not ranks.null_count and bool(ranks.equals(ranks.sort()))


def _polars_categories(listed: bytes) -> pa.Array:
    """Polars writes each category as its length in bytes, a semicolon, and its text."""
    names, at = [], 0
    try:
        while at < len(listed):
            start = listed.index(b";", at) + 1
            at = start + abs(int(listed[at : start - 1]))
            names.append(listed[start:at].decode())
    except ValueError:
        raise DataError("the categories of a Polars Enum cannot be read") from None
    return pa.array(names, pa.string())


def _noted(field: pa.Field, key: bytes, note: bytes) -> pa.Field:
    return field.with_metadata((field.metadata or {}) | {key: note})


def _dump(categories: pa.Array) -> bytes:
    batch, sink = pa.record_batch([categories], [""]), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write(batch)
    return base64.b64encode(sink.getvalue())


@lru_cache(maxsize=64)
def _load(dumped: bytes) -> pa.Array:
    return pa.ipc.open_stream(base64.b64decode(dumped)).read_next_batch().column(0)
