"""The check on files whose columns or types are not the schema's."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from dataspot.datasets.rows import position_of
from dataspot.figures import count
from dataspot.methods.check import Check
from dataspot.methods.facts import Fact, finding
from dataspot.methods.scope import Side
from dataspot.methods.tally import Example
from dataspot.requests import ready
from dataspot.rules.pandera_schema.matching import Fault


def misshapen(side: Side, faults: Sequence[Fault], rows_checked: bool) -> Check:
    """Fails whatever the tolerance. Its rate is the share of rows that lie in such files."""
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
    check = Fact(side, partial(ready, found))
    check.name, check.adds_up = "columns and types", False
    return check
