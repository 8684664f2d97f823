"""A *hunt* picks rows to check besides the random draws, where violations are most likely.

They are not uniform, so a violation among them is a witness, never a trial.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from dataspot.datasets.dataset import Dataset
from dataspot.datasets.reading import UnitReader, spans_of
from dataspot.datasets.rows import ROW_BITS
from dataspot.keys.codec import encode
from dataspot.keys.order import ranks
from dataspot.methods.costs import BlockProfile
from dataspot.requests import Steps, Visit
from dataspot.values.arrays import as_mask, whole

Contradicts = Callable[[str, Any, Any, int | None], bool]
"""Given a column and its claimed low, high and null count: do they suggest a violation?"""


def joined(positions: Iterable[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.empty(0, np.int64), *positions])


def untouched_files(
    dataset: Dataset, draws: np.ndarray, budget: int, rng: np.random.Generator
) -> np.ndarray:
    """A row of each file that no draw touched, last files first. For a table, its last rows."""
    if dataset.table is not None:
        return dataset.table.last_rows(budget)
    files = dataset.unit_files
    last_units = np.flatnonzero(np.append(files[1:] != files[:-1], True))
    units = last_units[~np.isin(files[last_units], draws >> ROW_BITS)][::-1][:budget]
    return dataset.unit_positions[units] + rng.integers(dataset.unit_rows[units])


def contradicted_blocks(
    dataset: Dataset,
    columns: Sequence[str],
    reading: Sequence[str],
    contradicts: Contradicts,
    budget: int,
) -> Steps[np.ndarray]:
    """A row of each cell of `reading` whose statistics contradict the rule."""
    suspects: dict[int, str] = {}
    for name in columns:
        claims = dataset.claims(name)
        for unit, claim in enumerate(zip(claims.lows, claims.highs, claims.nulls, strict=True)):
            if contradicts(name, *claim):
                suspects.setdefault(unit, name)
    units = sorted(suspects, reverse=True)[:budget]
    if not units:
        return joined([])
    find = partial(_contradicted, contradicts, reading, budget // len(units))
    found = yield from Visit(dataset, {unit: partial(find, suspects[unit]) for unit in units})
    return joined(found.values())


def _contradicted(
    contradicts: Contradicts, reading: Sequence[str], limit: int, column: str, reader: UnitReader
) -> np.ndarray:
    claims = reader.block_claims(column)
    blocks = zip(claims.lows, claims.highs, claims.nulls, strict=True)
    flagged = np.array([contradicts(column, *claim) for claim in blocks])
    if not flagged.any():  # Only the unit's statistics show it, so try blocks without any.
        flagged = np.array([nulls is None for nulls in claims.nulls])
    cells = reader.cell_starts(reading)[:-1]
    owners = np.searchsorted(reader.block_starts(column), cells, "right") - 1
    return reader.start + cells[flagged[owners]][:limit]


def extreme_rows(
    dataset: Dataset, column: str, units: Sequence[int], profile: BlockProfile, budget: int
) -> Steps[np.ndarray]:
    """The rows with each unit's least and greatest value. `units` lists the most suspect first."""
    blocks_per_unit = dataset.unit_rows.max() / profile.mean_rows
    # Without page statistics, every block of a unit must be read to find its extremes.
    cost = 2 if profile.overlap < blocks_per_unit / 2 else blocks_per_unit
    chosen = list(dict.fromkeys(units))[: max(4, int(budget / cost))]
    if not chosen:
        return joined([])
    find = partial(_extremes, column, max(2, budget // len(chosen)))
    return joined((yield from Visit(dataset, dict.fromkeys(chosen, find))).values())


def _extremes(column: str, limit: int, reader: UnitReader) -> np.ndarray:
    claims, blocks = reader.block_claims(column), set()
    for bounds, pick in ((claims.lows, min), (claims.highs, max)):
        extreme = pick((bound for bound in bounds if bound is not None), default=None)
        blocks.update([block for block, bound in enumerate(bounds) if bound == extreme][:limit])
    rows = reader.read([column], spans_of(reader.block_starts(column), sorted(blocks)))
    rows = rows.filter(as_mask(rows.table[column].is_valid()))
    if not len(rows):
        return joined([])
    order = ranks(encode(whole(rows.table[column])))
    return rows.at(np.unique([order.argmin(), order.argmax()]))
