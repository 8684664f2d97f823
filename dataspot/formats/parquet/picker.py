"""Picks a few fields out of many Thrift structs of the same shape, at the speed of `re`.

A writer lays out all its page headers, and all its column chunks, in a few shapes. The general
scanner notes the shape of each struct that it reads, and one that keeps coming back is compiled
to a regular expression. That matches only bytes from which the scanner would pick the same
fields, so what has been compiled so far changes the speed and nothing else.
"""

from __future__ import annotations

import re
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from dataspot.formats.parquet import thrift
from dataspot.formats.parquet.thrift import BINARY, FALSE, I16, I64, LIST, SET, STRUCT, TRUE
from dataspot.storage.files import Damage

Path = tuple[int, ...]
Fields = tuple[Any, ...]
"""The encoded bytes of each picked field, or None. `number` and `payload` decode them."""

_Token = bytes | int | tuple[int, int]
"""Literal bytes, a value of some kind, or the (kind, slot) of a picked value."""

# Compiling costs about as much as this many scans.
_SCANS_BEFORE_COMPILING = 24
_MAX_PATTERNS = 12
_MAX_SHAPES = 256
_MAX_TOKENS = 256
_MAX_LENGTHS = 128


@dataclass
class _Shape:
    lengths: list[set[int]]
    """The lengths seen of each binary value."""
    scans: int = 0
    compile_at: int = _SCANS_BEFORE_COMPILING


class Picker:
    def __init__(self, wanted: Mapping[Path, int]) -> None:
        """`wanted` maps paths of field numbers to kinds.

        A STRUCT is picked as b"" if it is there, and a FALSE as b"" if it is there and false.
        """
        self._wanted = {path: (kind, slot) for slot, (path, kind) in enumerate(wanted.items())}
        self._shapes: dict[tuple[_Token, ...], _Shape] = {}
        self._compiled: dict[tuple[_Token, ...], tuple[Any, tuple[int, ...]]] = {}
        self._patterns: tuple[tuple[Any, tuple[int, ...]], ...] = ()
        self._learning = threading.Lock()

    def pick(self, data: bytes, at: int) -> tuple[Fields, int]:
        """The wanted fields of the struct at a position, and the position after it."""
        for match, groups in self._patterns:
            if found := match(data, at):
                return found.group(*groups), found.end()
        scan = _Scan(data, self._wanted)
        end = scan.struct(at, ())
        if len(scan.tokens) <= _MAX_TOKENS:
            with self._learning:
                self._learn(tuple(scan.tokens), scan.lengths)
        return tuple(scan.fields), end

    def pattern_for(self, data: bytes) -> tuple[Any, tuple[int, ...]] | None:
        """For a hot loop: the `match` that fits this struct, and each wanted field's group."""
        return next((pattern for pattern in self._patterns if pattern[0](data)), None)

    def _learn(self, tokens: tuple[_Token, ...], lengths: list[int]) -> None:
        shape = self._shapes.get(tokens)
        if shape is None:
            if len(self._shapes) >= _MAX_SHAPES:
                self._shapes.clear()
            shape = self._shapes[tokens] = _Shape([set() for _ in lengths])
        for seen, length in zip(shape.lengths, lengths, strict=True):
            if len(seen) < _MAX_LENGTHS:
                seen.add(length)
        shape.scans += 1
        if shape.scans >= shape.compile_at:
            shape.compile_at *= 3
            self._compiled[tokens] = self._compile(tokens, shape)
            if len(self._compiled) > _MAX_PATTERNS:
                evicted = next(iter(self._compiled))
                del self._compiled[evicted]
                self._shapes.pop(evicted, None)
            self._patterns = tuple(self._compiled.values())

    def _compile(self, tokens: tuple[_Token, ...], shape: _Shape) -> tuple[Any, tuple[int, ...]]:
        lengths = iter(shape.lengths)
        parts: list[bytes] = []
        groups: dict[int, int] = {}
        count = 0
        for token in tokens:
            if isinstance(token, bytes):
                parts.append(re.escape(token))
                continue
            kind, slot = token if isinstance(token, tuple) else (token, None)
            if I16 <= kind <= I64:
                part = rb"[\x80-\xff]{0,8}[\x00-\x7f]"
            elif kind == BINARY:
                choices = (re.escape(thrift.varint(n)) + b".{%d}" % n for n in next(lengths))
                part = b"(?:%b)" % b"|".join(choices)
            else:
                part = b".{%d}" % thrift.FIXED_WIDTHS.get(kind, 0)
            if slot is not None:
                groups[slot] = count = count + 1
                part = b"(%b)" % part
            parts.append(part)
        parts.append(b"(){0}")  # A group that never takes part stands for each absent field.
        order = tuple(groups.get(slot, count + 1) for slot in range(len(self._wanted)))
        return re.compile(b"".join(parts), re.DOTALL).match, order


class _Scan:
    def __init__(self, data: bytes, wanted: dict[Path, tuple[int, int]]) -> None:
        self.data, self.wanted = data, wanted
        self.fields: list[bytes | None] = [None] * len(wanted)
        self.tokens: list[_Token] = []
        self.lengths: list[int] = []

    def struct(self, at: int, path: Path) -> int:
        data, number = self.data, 0
        while True:
            number, kind, start = thrift.read_field(data, at, number)
            self.tokens.append(data[at:start])
            if not kind:
                return start
            place = (*path, number)
            wanted = self.wanted.get(place)
            if wanted and wanted[0] != (FALSE if kind == TRUE else kind):
                raise Damage("a field of its metadata has the wrong type")
            if kind <= FALSE:
                at = start
                if wanted and kind == FALSE:
                    self._mark(wanted[1])
            elif wanted and kind == STRUCT:
                self._mark(wanted[1])
                at = self._value(start, kind, place)
            else:
                at = self._value(start, kind, place)
                if wanted:
                    self.tokens[-1] = wanted
                    self.fields[wanted[1]] = data[start:at]

    def _mark(self, slot: int) -> None:
        self.tokens.append((STRUCT, slot))
        self.fields[slot] = b""

    def _value(self, at: int, kind: int, path: Path) -> int:
        if kind not in (STRUCT, LIST, SET):
            value, at = thrift.read_value(self.data, at, kind)
            self.tokens.append(kind)
            if kind == BINARY:
                self.lengths.append(len(value))
            return at
        if len(path) >= thrift.MAX_DEPTH:
            raise thrift.too_deep()
        if kind == STRUCT:
            return self.struct(at, path)
        count, kind, start = thrift.read_list_header(self.data, at)
        self.tokens.append(self.data[at:start])
        for _ in range(count):
            start = self._value(start, kind, (*path, 0))
        return start


class _Numbers(dict[bytes | None, int]):
    """Decodes picked integers, most of which recur. An absent one is -1."""

    def __missing__(self, encoded: bytes | None) -> int:
        if encoded is None:
            value = -1
        else:
            value = 0
            for byte in encoded[::-1]:
                value = value << 7 | byte & 127
            value = (value >> 1) ^ -(value & 1)
        if len(self) >= 1 << 14:
            self.clear()
        self[encoded] = value
        return value


number = _Numbers().__getitem__


def payload(encoded: bytes | None) -> bytes | None:
    """A picked binary value, without its length."""
    if encoded is None:
        return None
    return encoded[1:] if encoded[0] < 128 else encoded[thrift.read_varint(encoded, 0)[1] :]
