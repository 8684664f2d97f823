"""Columns to keys: parts of int64 or binary that are equal exactly when the values are.

Within one type, the parts also order as the values do, with NaN after every number. Lists and
structs are the exception: they have no order here.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import partial
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataspot.errors import DataError
from dataspot.keys.nested import encode_list, encode_struct
from dataspot.records import record
from dataspot.values.arrays import whole
from dataspot.values.families import family, simplified, zone_of
from dataspot.values.fields import EVERY_ELEMENT, MAX_DEPTH, Step, children, is_list, written
from dataspot.values.inferred import type_error
from dataspot.values.meanings import is_uuid, require_comparable, type_in_words
from dataspot.values.times import localize, tick, ticks
from dataspot.values.uuids import uuid_text

Keys = list[pa.Array]
Encoder = Callable[[pa.Array], Keys]

_SIGN = np.int64(-(2**63))
_DIGITS_IN_INT64 = 18
_DIGITS_IN_FLOAT = 15


@record
class Codec:
    columns: tuple[str, ...]
    encoders: tuple[Encoder, ...]
    steerable: tuple[str, ...]
    """The columns for which the other side's minima and maxima can prune a search."""

    def __call__(self, table: pa.Table) -> Keys:
        pairs = zip(self.columns, self.encoders, strict=True)
        return [part for name, encode in pairs for part in encode(whole(table[name]))]


def own_codec(schema: pa.Schema, columns: Sequence[str]) -> Codec:
    """For keys that are compared only with keys of the same columns."""
    fields = [schema.field(name) for name in columns]
    return paired_codecs(fields, fields, (None, None))[0]


def refuse_nested(schema: pa.Schema, columns: Sequence[str]) -> None:
    """For rules that need more of their columns than equality, such as an order."""
    for field in map(schema.field, columns):
        require_comparable(field)
        if family(field.type) == "nested":
            raise DataError(
                f"column {field.name!r} is {field.type}, which this rule cannot take",
                hint="Use a column of numbers, text, dates or times. For a field of a struct, "
                f"write {field.name}.NAME.",
            )


def paired_codecs(
    left: Sequence[pa.Field], right: Sequence[pa.Field], zones: tuple[str | None, str | None]
) -> tuple[Codec, Codec]:
    """For keys of two datasets, whose types may differ. `zones` are for naive timestamps."""
    plans = [_pair(a, b, zones) for a, b in zip(left, right, strict=True)]

    def codec(fields: Sequence[pa.Field], encoders: Sequence[Encoder]) -> Codec:
        names = tuple(field.name for field in fields)
        steerable = tuple(name for name, plan in zip(names, plans, strict=True) if plan[2])
        return Codec(names, tuple(encoders), steerable)

    return codec(left, [plan[0] for plan in plans]), codec(right, [plan[1] for plan in plans])


def encode(column: pa.Array) -> Keys:
    type_ = column.type
    if family(type_) == "bytes":
        return [column.cast(pa.large_binary())]
    if pa.types.is_floating(type_):
        return [_with_nulls(_float_order(_filled(column.cast(pa.float64()))), column)]
    if pa.types.is_decimal(type_):
        return _decimal_words(column)
    if pa.types.is_uint64(type_):
        return [_with_nulls(_filled(column).view(np.int64) ^ _SIGN, column)]
    if pa.types.is_temporal(type_):
        return [ticks(column)]
    return [column if pa.types.is_int64(type_) else column.cast(pa.int64())]


def _pair(
    left: pa.Field, right: pa.Field, zones: tuple[str | None, str | None], depth: int = 0
) -> tuple[Encoder, Encoder, bool]:
    """An encoder for each side, and whether the column is `steerable`."""
    require_comparable(left)
    require_comparable(right)
    a, b = left.type, right.type
    if pa.types.is_null(a) != pa.types.is_null(b):
        typed = right if pa.types.is_null(a) else left
        common = partial(_cast_first, typed.type, _pair(typed, typed, (None, None), depth)[0])
        return common, common, False
    if family(a) == family(b) == "nested":
        return *_pair_nested(left, right, zones, depth), False
    if family(a) != family(b):
        raise type_error(
            f"cannot compare {left.name!r} ({type_in_words(left)}) "
            f"with {right.name!r} ({type_in_words(right)})",
            "Give both the same type; for text files and partition folders, set `types`.",
            [left, right],
        )
    if is_uuid(left) != is_uuid(right):
        # Statistics of the side that is only text or bytes are in another order.
        return (encode, _encode_uuid, False) if is_uuid(left) else (_encode_uuid, encode, False)
    if family(a) == "number":
        return _pair_numbers(a, b)
    if not pa.types.is_temporal(a):
        return encode, encode, True
    assumed: list[str | None] = [None, None]
    if (zone_of(a) is None) != (zone_of(b) is None):
        naive = 0 if zone_of(a) is None else 1
        assumed[naive] = zones[naive]
        if assumed[naive] is None:
            raise DataError(
                f"cannot compare {left.name!r} ({a}) with {right.name!r} ({b}): one has no zone",
                hint="Set `timezone` on the dataset whose values have none.",
            )
    elif _on_different_clocks(a, b, zones):
        assumed = list(zones)
    elif tick(a) == tick(b):
        return encode, encode, True
    return partial(_instant, assumed[0]), partial(_instant, assumed[1]), not any(assumed)


def _pair_nested(
    left: pa.Field, right: pa.Field, zones: tuple[str | None, str | None], depth: int
) -> tuple[Encoder, Encoder]:
    """Lists are equal element by element, and structs field by field, matched by name."""
    if depth >= MAX_DEPTH:
        cause = f"a key can have at most {MAX_DEPTH} levels of lists and structs"
        raise DataError(cause, hint=f"{left.name!r} has more. Use some of its fields as the key.")
    ours, theirs = _key_children(left), _key_children(right)
    if ours.keys() != theirs.keys():
        raise DataError(
            f"cannot compare {left.name!r} ({left.type}) with {right.name!r} ({right.type})",
            hint="Both must be lists, or structs with the same fields. Or compare single fields.",
        )
    plans = {step: _pair(ours[step], theirs[step], zones, depth + 1) for step in ours}

    def encoder(side: Literal[0, 1], fields: dict[Step, pa.Field]) -> Encoder:
        inner = {s: partial(_cast_first, fields[s].type, plan[side]) for s, plan in plans.items()}
        if EVERY_ELEMENT in inner:
            return partial(encode_list, inner[EVERY_ELEMENT])
        return partial(encode_struct, {str(name): encode for name, encode in inner.items()})

    return encoder(0, ours), encoder(1, theirs)


def _key_children(field: pa.Field) -> dict[Step, pa.Field]:
    """Each named by its path, for messages."""
    type_ = field.type
    # Equal maps can have their entries in different orders.
    if pa.types.is_map(type_) or not (is_list(type_) or pa.types.is_struct(type_)):
        raise DataError(
            f"column {field.name!r} is {type_}, which cannot be a key",
            hint="Use numbers, text, dates or times, or lists and structs of them.",
        )
    return {
        step: child.with_name(field.name + written(step)).with_type(simplified(child.type))
        for step, child in children(type_)
    }


def _on_different_clocks(a: pa.DataType, b: pa.DataType, zones: Sequence[str | None]) -> bool:
    """Naive timestamps of datasets in two zones. A date against a date is the same day anywhere."""
    naive = not zone_of(a) and (pa.types.is_timestamp(a) or pa.types.is_timestamp(b))
    return naive and all(zones) and zones[0] != zones[1]


def _pair_numbers(a: pa.DataType, b: pa.DataType) -> tuple[Encoder, Encoder, bool]:
    floats = [pa.types.is_floating(type_) for type_ in (a, b)]
    if a == b or all(floats):
        return encode, encode, True
    if any(floats):
        decimal = pa.types.is_decimal(a) or pa.types.is_decimal(b)
        return _float_and_rest, _float_and_rest, not decimal
    if all(pa.types.is_integer(type_) and not pa.types.is_uint64(type_) for type_ in (a, b)):
        return encode, encode, True
    shapes = [
        (t.precision - t.scale, t.scale) if pa.types.is_decimal(t) else (20, 0) for t in (a, b)
    ]
    scale = max(shape[1] for shape in shapes)
    precision = min(76, max(shape[0] for shape in shapes) + scale)
    decimal = pa.decimal256 if precision > 38 else pa.decimal128
    common = partial(_cast_first, decimal(precision, scale), encode)
    return common, common, True


def _cast_first(type_: pa.DataType, encoder: Encoder, column: pa.Array) -> Keys:
    if pa.types.is_null(column.type):
        return encoder(pa.nulls(len(column), type_))
    return encoder(column if column.type == type_ else column.cast(type_))


def _encode_uuid(column: pa.Array) -> Keys:
    return encode(uuid_text(column))


def _instant(zone: str | None, column: pa.Array) -> Keys:
    """Seconds and nanoseconds apart, since one int64 cannot hold both for every year."""
    if zone:
        column = localize(column, zone)
    step, steps = tick(column.type), _filled(ticks(column))
    if step >= 10**9:
        seconds, rest = steps * (step // 10**9), np.zeros_like(steps)
    else:
        seconds, rest = np.divmod(steps, 10**9 // step)
    return [_with_nulls(seconds, column), _with_nulls(rest * step, column)]


def _float_and_rest(column: pa.Array) -> Keys:
    """The nearest float, and the exact value as text wherever that float is another number.

    A decimal equals the float that prints as it, so 0.10 matches 0.1.
    """
    rest = pa.repeat(pa.scalar(b"", pa.large_binary()), len(column))
    if pa.types.is_floating(column.type):
        return [*encode(column), rest]
    if pa.types.is_decimal(column.type):
        nearest = column.cast(pa.string()).cast(pa.float64())
        surely_exact = 10.0 ** (_DIGITS_IN_FLOAT - column.type.scale)
    else:
        nearest, surely_exact = column.cast(pa.float64(), safe=False), 2.0**53
    doubtful = np.abs(_filled(nearest)) >= surely_exact
    if doubtful.any():
        exact, near = column.filter(doubtful).to_pylist(), nearest.filter(doubtful).to_pylist()
        texts = pa.array(list(map(_unless_equal, exact, near)), pa.large_binary())
        rest = pc.replace_with_mask(rest, pa.array(doubtful), texts)
    return [*encode(nearest), rest]


def _unless_equal(value: int | Decimal, nearest: float) -> bytes:
    meant = nearest if value == int(value) else Decimal(repr(nearest))
    return b"" if value == meant else str(value).encode()


def _float_order(values: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):  # Adding to a signalling NaN would print a warning.
        bits = np.where(np.isnan(values), np.nan, values + 0.0).view(np.int64)
    return bits ^ ((bits >> 63) & ~_SIGN)


def _decimal_words(column: pa.Array) -> Keys:
    width = column.type.byte_width // 8
    if not len(column):
        words = np.empty((0, width), np.int64)
    else:
        stored = np.frombuffer(column.buffers()[1], np.int64, (column.offset + len(column)) * width)
        words = stored.reshape(-1, width)[column.offset :]
    if column.type.precision <= _DIGITS_IN_INT64:
        return [_with_nulls(words[:, 0].copy(), column)]
    lower = [words[:, word] ^ _SIGN for word in reversed(range(width - 1))]
    return [_with_nulls(part, column) for part in (words[:, -1].copy(), *lower)]


def _filled(column: pa.Array) -> np.ndarray:
    return (column.fill_null(0) if column.null_count else column).to_numpy()


def _with_nulls(values: np.ndarray, like: pa.Array) -> pa.Array:
    mask = like.is_null().to_numpy(zero_copy_only=False) if like.null_count else None
    return pa.array(values, mask=mask)
