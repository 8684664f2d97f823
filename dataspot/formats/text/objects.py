"""JSON Lines parsed in Python: slower than by Arrow, but exact whatever the values are."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from dataspot.errors import DataError, ValueInDataError
from dataspot.formats.text.lines import Piece, place

MAX_DEPTH = 100
_MAX_FIELDS = 1000
_ONE_PER_LINE = "JSON Lines has one whole object on each line."
ARRAY_HINT = f"{_ONE_PER_LINE} Convert an array with: jq -c '.[]'."


class Number(str):
    """A number as it was written, so that no digit is lost."""


class _RepeatedKey(Exception):
    pass


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values = dict(pairs)
    if len(values) < len(pairs):
        raise _RepeatedKey(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return values


_DECODER = json.JSONDecoder(
    parse_int=Number, parse_float=Number, parse_constant=Number, object_pairs_hook=_object
)


def numbered_lines(piece: Piece) -> Iterator[tuple[int, bytes]]:
    lines = enumerate(piece.data.splitlines(), piece.line)
    return ((line, text) for line, text in lines if text.strip())


def objects(piece: Piece, file: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each line's number and object."""
    for line, text in numbered_lines(piece):
        try:
            value = _DECODER.decode(text.decode())
            if b"\\ud" in text or b"\\uD" in text:
                json.dumps(value, ensure_ascii=False).encode()
        except json.JSONDecodeError as error:
            fault = error.msg.removesuffix(" at")
            cause = f"the line is not JSON ({fault} at character {error.pos + 1})"
            raise DataError(cause, place(file, line), _ONE_PER_LINE) from None
        except _RepeatedKey as error:
            cause, hint = "an object has the key {} twice", "Write each key once."
            raise ValueInDataError(
                cause.format(repr(error.args[0])),
                place(file, line),
                hint,
                "an object repeats a key",
            ) from None
        except UnicodeEncodeError:
            cause = "a string has half of a surrogate pair, which is no character"
            raise DataError(cause, place(file, line), "It may have been cut short.") from None
        except RecursionError:
            raise _too_deep(file, line) from None
        if not isinstance(value, dict):
            raise DataError("the line is not a JSON object", place(file, line), _ONE_PER_LINE)
        yield line, value


def as_text(value: Any, file: str, line: int) -> str | None:
    """A string's or number's own text; anything else as compact JSON with sorted keys."""
    if value is None or isinstance(value, str):
        return value
    try:
        return _dump(value, MAX_DEPTH)
    except RecursionError:
        raise _too_deep(file, line) from None


def _dump(value: Any, depth: int) -> str:
    if not isinstance(value, list | dict):
        return value if isinstance(value, Number) else json.dumps(value, ensure_ascii=False)
    if not depth:
        raise RecursionError
    if isinstance(value, list):
        return "[" + ",".join([_dump(item, depth - 1) for item in value]) + "]"
    pairs = [f"{_dump(key, 0)}:{_dump(value[key], depth - 1)}" for key in sorted(value)]
    return "{" + ",".join(pairs) + "}"


def _too_deep(file: str, line: int) -> DataError:
    return DataError(f"a value is nested deeper than the limit of {MAX_DEPTH}", place(file, line))


class ObjectSchema:
    """The structure of the objects seen so far, as a schema for Arrow to hold later ones to.

    Arrow's own inference rounds big integers, takes strings for timestamps, and makes a column of
    every key at any depth.
    """

    def __init__(self) -> None:
        self.fields = 0
        self.regular = True
        """False once the objects are too varied for any schema."""
        self._root: dict[str, Any] = {}

    def add(self, value: dict[str, Any]) -> None:
        if self.regular:
            self._merge(self._root, value, MAX_DEPTH // 4)

    def schema(self) -> pa.Schema:
        return pa.schema([(key, _arrow_type(node)) for key, node in self._root.items()])

    def _merge(self, node: Any, value: Any, depth: int) -> Any:
        """A node is None, a dict of nodes, a list of one node, or the class of a scalar."""
        if value is None:
            return node
        if not isinstance(value, list | dict):
            kind = scalar_class(value)
            if node is None or node is kind:
                return kind
            if node in (int, float) and kind in (int, float):
                return float
        elif depth and isinstance(value, list) and isinstance(node, list | None):
            node = node or [None]
            for item in value:
                node[0] = self._merge(node[0], item, depth - 1)
            return node
        elif depth and isinstance(value, dict) and isinstance(node, dict | None):
            node = {} if node is None else node
            for key, item in value.items():
                self.fields += key not in node
                node[key] = self._merge(node.get(key), item, depth - 1)
            if self.fields <= _MAX_FIELDS:
                return node
        self.regular = False
        return node


def scalar_class(value: Any) -> type:
    if isinstance(value, Number):
        return int if value.lstrip("-").isdigit() else float
    return type(value)


SCALAR_TYPES = {int: pa.int64(), float: pa.float64(), bool: pa.bool_(), str: pa.string()}


def _arrow_type(node: Any) -> pa.DataType:
    if isinstance(node, dict):
        return pa.struct([(key, _arrow_type(child)) for key, child in node.items()])
    if isinstance(node, list):
        return pa.list_(_arrow_type(node[0]))
    return SCALAR_TYPES.get(node, pa.null())
