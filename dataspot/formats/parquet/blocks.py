"""Keeps the decoded blocks of one row group, so that the rules which draw them share them."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pyarrow as pa

CACHE_BYTES = 96 << 20


class Block(NamedTuple):
    """Blocks that were decoded together share one array, and are read together without a copy."""

    values: pa.ChunkedArray
    offset: int
    size: int
    """Its share of the array's bytes."""


class Cut(NamedTuple):
    block: Block
    start: int
    stop: int


class BlockCache:
    def __init__(self) -> None:
        self._blocks: OrderedDict[tuple[str, int], Block] = OrderedDict()
        self._bytes = 0

    def clear(self) -> None:
        self._blocks.clear()
        self._bytes = 0

    def could_hold(self, size: int) -> bool:
        return size <= CACHE_BYTES

    def recall(self, column: str, number: int) -> Block | None:
        if (block := self._blocks.get((column, number))) is not None:
            self._blocks.move_to_end((column, number))
        return block

    def remember(
        self, column: str, numbers: Sequence[int], rows: Sequence[int], values: pa.ChunkedArray
    ) -> dict[int, Block]:
        """`values` has the rows of the numbered blocks, in order. The least recently used go."""
        blocks, offset, row_bytes = {}, 0, values.get_total_buffer_size() / len(values)
        for number, count in zip(numbers, rows, strict=True):
            block = Block(values, offset, int(count * row_bytes))
            blocks[number] = self._blocks[column, number] = block
            offset, self._bytes = offset + count, self._bytes + block.size
        while self._bytes > CACHE_BYTES and len(self._blocks) > 1:
            self._bytes -= self._blocks.popitem(last=False)[1].size
        return blocks


def joined(cuts: Iterable[Cut]) -> pa.ChunkedArray:
    """The rows of at least one cut, in as few pieces as their arrays allow."""
    runs: list[tuple[pa.ChunkedArray, int, int]] = []
    for (values, offset, _), start, stop in cuts:
        start, stop = start + offset, stop + offset
        if runs and runs[-1][0] is values and runs[-1][2] == start:
            start = runs.pop()[1]
        runs.append((values, start, stop))
    pieces = [
        v if stop - start == len(v) else v.slice(start, stop - start) for v, start, stop in runs
    ]
    if len(pieces) == 1:
        return pieces[0]
    return pa.chunked_array([chunk for piece in pieces for chunk in piece.chunks])
