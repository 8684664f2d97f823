"""`per`: the rows and violations of each group, and the rates that follow from them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataspot.datasets.rows import Rows
from dataspot.errors import DataError
from dataspot.keys.codec import own_codec
from dataspot.records import record
from dataspot.values.shown import shown

MAX_GROUPS = 5_000_000


@record
class GroupCounts:
    """A state that merges. Each array has an entry for each group."""

    per: Sequence[str]
    members: Rows
    """One row of each group: a violation, if it has any."""
    rows: np.ndarray
    violations: np.ndarray

    @classmethod
    def of(cls, per: Sequence[str], rows: Rows, bad: np.ndarray) -> GroupCounts:
        """Of rows that are all in scope."""
        numbers, members = numbered(rows.table, per)
        at_fault = np.flatnonzero(bad)[::-1]
        members[numbers[at_fault]] = at_fault
        violations = np.bincount(numbers[at_fault], minlength=len(members))
        return cls(per, rows.take(members), np.bincount(numbers), violations)

    @classmethod
    def of_one(cls, per: Sequence[str], rows: Rows, bad: np.ndarray) -> GroupCounts:
        """`of`, for rows that are known to be one group."""
        member = rows.take(np.array([bad.argmax()]))
        return cls(per, member, np.array([len(rows)]), np.array([np.count_nonzero(bad)]))

    @classmethod
    def merged(cls, parts: Sequence[GroupCounts]) -> GroupCounts | None:
        if len(parts) < 2:
            return parts[0] if parts else None
        per, rows = parts[0].per, Rows.concat([part.members for part in parts])
        counts = np.concatenate([np.stack([part.rows, part.violations], 1) for part in parts])
        numbers, members = numbered(rows.table, per)
        at_fault = np.flatnonzero(counts[:, 1])[::-1]
        members[numbers[at_fault]] = at_fault
        totals = np.zeros((len(members), 2), np.int64)
        np.add.at(totals, numbers, counts)
        return cls(per, rows.take(members), totals[:, 0], totals[:, 1])


@record
class GroupRates:
    """Each array has an entry for each group, of which there is at least one."""

    keys: pa.Table
    lower: np.ndarray
    upper: np.ndarray
    violations: np.ndarray
    """Those seen, if the group was sampled."""
    rows: np.ndarray
    """In scope. 0 if the group was sampled, which leaves them uncounted."""


def group_key(keys: pa.Table, group: int) -> dict[str, Any]:
    return {name: shown(keys[name].slice(group, 1))[0] for name in keys.column_names}


def group_name(key: dict[str, Any]) -> str:
    return ", ".join(f"{name}={'null' if value is None else value}" for name, value in key.items())


def numbered(table: pa.Table, per: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Each row's group, numbered in order of appearance, and each group's first row."""
    (numbers, count), *more = map(_codes, own_codec(table.schema, per)(table))
    for codes, size in more:
        numbers, count = _codes(pa.array(numbers * size + codes))
    if count > MAX_GROUPS:
        cause = f"{', '.join(per)} has more than {MAX_GROUPS:,} values"
        raise DataError(cause, hint="Use coarser groups.")
    # A group's first row is where the greatest number so far goes up.
    return numbers, np.maximum.accumulate(numbers).searchsorted(np.arange(count))


def _codes(values: pa.Array) -> tuple[np.ndarray, int]:
    encoded = pc.dictionary_encode(values, null_encoding="encode")
    return encoded.indices.to_numpy().astype(np.int64), len(encoded.dictionary)
