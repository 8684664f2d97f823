"""Finds an earlier run's witnesses again by their values, in files that were rewritten since."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataspot.datasets.reading import UnitReader
from dataspot.datasets.rows import Rows
from dataspot.methods.scope import Scope, Side
from dataspot.requests import Steps, Visit
from dataspot.values.arrays import as_mask
from dataspot.values.families import family, is_text
from dataspot.values.shown import MAX_SHOWN_CHARACTERS

MAX_MATCHES = 1000
"""For each witness. Rows with the same values mostly have the same fault."""

Pattern = dict[str, pa.Array]
"""By column, the one value that a row must have."""


def pattern_of(values: Mapping[str, Any], schema: pa.Schema) -> Pattern:
    """Those of a witness's values that a report holds exactly, in their columns' types.

    Empty if one is from a list or struct: the others alone would fit too many good rows.
    """
    pattern = {}
    for field in (field for field in schema if field.name in values):
        value, kind = values[field.name], family(field.type)
        if kind == "nested":
            return {}
        is_cut = isinstance(value, str) and len(value) > MAX_SHOWN_CHARACTERS
        if is_cut or not (is_text(field.type) or kind in ("number", "instant", "bool")):
            continue
        with suppress(pa.ArrowException, OverflowError):  # The column's type may have changed.
            pattern[field.name] = pa.array([value]).cast(field.type)
    return pattern


def find_rows(side: Side, units: Iterable[int], patterns: Sequence[Pattern]) -> Steps[list[int]]:
    """The positions of rows in scope, in these units, that fit some pattern."""
    search = partial(_search, replace(side.scope, null_columns=()), patterns)
    by_unit = yield Visit(side.dataset, dict.fromkeys(units, search))
    matches = zip(*(by_unit[unit] for unit in sorted(by_unit)), strict=True)
    return [int(at) for pieces in matches for at in np.concatenate(pieces)[:MAX_MATCHES]]


def _search(scope: Scope, patterns: Sequence[Pattern], reader: UnitReader) -> list[np.ndarray]:
    found = [np.empty(0, np.int64) for _ in patterns]
    names = list(dict.fromkeys(name for pattern in patterns for name in pattern))
    # One pass over a batch leaves few rows to try each pattern on.
    any_of = {
        name: pa.concat_arrays([pattern[name] for pattern in patterns])
        for name in names
        if all(name in pattern for pattern in patterns)
    }
    for batch in reader.stream(scope.reading(names)):
        rows = scope.live(_fitting(batch, any_of))
        for number, pattern in enumerate(patterns if len(rows) else ()):
            positions = _fitting(rows, pattern).positions
            found[number] = np.append(found[number], positions)[:MAX_MATCHES].copy()
    return found


def _fitting(rows: Rows, allowed: Mapping[str, pa.Array]) -> Rows:
    for name, values in allowed.items():
        rows = rows.filter(as_mask(pc.is_in(rows.table[name], values)))
    return rows
