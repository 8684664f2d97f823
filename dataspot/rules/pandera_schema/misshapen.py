"""The check on files whose columns or types are not the schema's."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from dataspot.datasets.rows import ROW_BITS, Rows, position_of
from dataspot.errors import DataError
from dataspot.figures import count
from dataspot.methods.check import Check, Measurement
from dataspot.methods.facts import Fact, finding
from dataspot.methods.scope import Scope, Side
from dataspot.methods.sinks import EveryRow
from dataspot.methods.tally import Example, ViolationCount, merge_tallies, tally_of
from dataspot.requests import Scan, Steps, ready
from dataspot.rules.pandera_schema.matching import Fault


def misshapen(
    side: Side, faults: Sequence[Fault], *, rows_checked: bool, columns_checked: bool
) -> Check:
    """Fails whatever the tolerance. Its rate is the share of rows that lie in such files.

    `columns_checked` says that no column with checks on its values was left out for a fault.
    """
    dataset = side.dataset
    rows = Counter({f.part.number: f.part.rows for f in faults})
    extent = f"{len(rows):,} of {count(len(dataset.parts), 'file')} at fault"
    if not rows_checked:
        extent += "; rows not checked"
    elif any(fault.column is not None for fault in faults):
        extent += "; such columns not checked"
    found = finding(
        f"{faults[0].note} ({extent})",
        [Example(position_of(f.part.number, 0), note=f.note, whole_file=True) for f in faults],
    )
    # Metadata cannot tell how many of their rows a filter keeps.
    share = rows.total() / dataset.rows if dataset.rows and not side.scope.filters else None
    if share is not None and (rows_checked or share == 1):
        seen = replace(found.seen, count=rows.total(), by_file=rows)
        found = replace(found, lower=share, upper=share, population=dataset.rows, seen=seen)
    else:
        found = replace(found, lower=share or 0.0, upper=1.0)
    others_checked = columns_checked or rows.total() == dataset.rows
    return _Misshapen(side, found, frozenset(rows), others_checked)


class _Misshapen(Fact):
    name = "columns and types"
    adds_up = False
    counts_rows = True

    def __init__(
        self, side: Side, found: Measurement, files: frozenset[int], others_checked: bool
    ) -> None:
        """`others_checked` says that rows outside these `files` are held to the whole schema."""
        super().__init__(side, partial(ready, found))
        self._found, self._files, self._others_checked = found, files, others_checked

    def exact(self) -> Steps[Measurement]:
        """It reads only metadata, unless every failing row is asked for."""
        scope, found = self.side.scope, self._found
        if EveryRow() not in scope.sinks:
            return found
        if not self._others_checked:
            file = self.side.dataset.source.files[min(self._files)].name
            hint = "The other files' rows could be bad too. Fix this file, or leave it out."
            raise DataError(str(found.remark), file, hint)
        step = partial(_rows_in_files, scope, self._files)
        tally = yield from Scan(self.side.dataset, scope.reading(()), step, merge_tallies)
        return replace(found, seen=tally)


def _rows_in_files(scope: Scope, files: frozenset[int], batch: Rows) -> ViolationCount:
    rows = scope.live(batch)
    bad = np.flatnonzero(np.isin(rows.positions >> ROW_BITS, list(files)))
    return tally_of(rows, bad, (), sinks=scope.sinks)
