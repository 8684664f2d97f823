"""What a Parquet layout keeps, so that readers never fetch the footer again."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dataspot.formats.parquet.footer import Chunk
from dataspot.formats.parquet.schema import Column


@dataclass(frozen=True, slots=True)
class Detail:
    writer: bytes
    batch_rows: int
    """From the size of all columns, so that streams of any of them are cut alike."""
    columns: dict[str, Column]
    places: dict[str, np.ndarray]
    """By column, the fields of a Chunk for each row group and leaf."""

    def chunks(self, unit: int, column: str) -> list[Chunk]:
        return [Chunk._make(fields) for fields in self.places[column][unit].tolist()]
