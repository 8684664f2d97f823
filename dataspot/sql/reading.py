"""Text to numbers. What cannot be read becomes null, and the caller decides what that means.

Arrow reads the plain spellings. Python reads the rest, once for each distinct text.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from decimal import ROUND_HALF_UP, Decimal
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dataspot.sql.numbers import FLOAT, NUMBER
from dataspot.sql.values import EXACT, Datum, keep, on_arrays, rowwise


def read(text: Datum, type_: pa.DataType) -> Datum:
    """As a float64 or a decimal."""
    if pa.types.is_decimal(type_):
        fraction = rf"(?:\.\d{{1,{type_.scale}}})?" if type_.scale else ""
        whole = type_.precision - type_.scale
        plain = rf"-?\d{{1,{whole}}}{fraction}" if whole else "0"
        return _read(text, type_, plain, partial(_decimal, type_))
    return _read(text, type_, r"-?\d+(?:\.\d+)?(?:[eE][+-]?\d\d?)?", _float)


def _read(text: Datum, type_: pa.DataType, plain: str, one: Callable[[str], Any]) -> Datum:
    def read_array(array: pa.Array) -> pa.Array:
        quick = pa.nulls(len(array), type_)
        with suppress(pa.ArrowInvalid):  # Then Python reads them all.
            quick = keep(array, pc.match_substring_regex(array, f"^(?:{plain})$")).cast(type_)
        if quick.null_count == array.null_count:
            return quick
        rest = keep(array, quick.is_null()).dictionary_encode()
        slow = rowwise(lambda word: one(word.strip()), type_, rest.dictionary)
        return pc.coalesce(quick, slow.take(rest.indices))

    return on_arrays(read_array, text)


def _decimal(type_: pa.DataType, text: str) -> Decimal | None:
    if not re.fullmatch(NUMBER, text):
        return None
    try:
        value = Decimal(text).quantize(Decimal(1).scaleb(-type_.scale), ROUND_HALF_UP, EXACT)
    except ArithmeticError:
        return None
    return value if value.copy_abs() < 10 ** (type_.precision - type_.scale) else None


def _float(text: str) -> float | None:
    return float(text) if re.fullmatch(FLOAT, text) else None
