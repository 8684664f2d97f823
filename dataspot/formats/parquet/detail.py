"""What a Parquet layout keeps, so that readers never fetch the footer again."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from dataspot.formats.parquet.chunks import Chunk
from dataspot.formats.parquet.schema import Column
from dataspot.values.fields import Step

WHOLE_CHUNKS_BYTES = 64 << 20
"""Chunks that add up to more than this are streamed a piece at a time."""

_CHUNK_FIELDS = len(Chunk._fields)


class Detail(NamedTuple):
    writer: bytes
    columns: dict[str, Column]
    places: dict[str, list[Sequence[int]]]
    """By column and leaf, the fields of each row group's Chunk in a row. That is compact."""
    steps: dict[str, Sequence[Step]]
    """For each name that is a path, the way from its column to its values."""

    def chunks(self, unit: int, column: str) -> list[Chunk]:
        """One for each leaf."""
        start = unit * _CHUNK_FIELDS
        return [Chunk._make(leaf[start : start + _CHUNK_FIELDS]) for leaf in self.places[column]]


def piece_bytes(chunks: Sequence[Chunk]) -> int | None:
    """How much of each chunk a stream fetches at once; None for all of it."""
    if sum(chunk.size for chunk in chunks) <= WHOLE_CHUNKS_BYTES:
        return None
    return min(8 << 20, max(64 << 10, WHOLE_CHUNKS_BYTES // len(chunks)))
