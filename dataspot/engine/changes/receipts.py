"""What a report records of a pass, so that a later run can build on it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from dataspot.datasets.dataset import Dataset
from dataspot.engine.changes import fingerprints
from dataspot.engine.changes.review import SideFiles
from dataspot.engine.outcomes import Measured
from dataspot.engine.suite import Entry, Suite
from dataspot.results import Receipt, SideReceipt


def first_receipt(
    suite: Suite, entry: Entry, sides: Sequence[SideFiles], datasets: Sequence[Dataset]
) -> Receipt:
    """For a full run, before `with_findings`."""
    return Receipt(
        rule=fingerprints.of_rule(entry),
        code=fingerprints.of_code(suite, entry) or "",
        sides=[_side_receipt(suite, *pair) for pair in zip(sides, datasets, strict=True)],
    )


def next_receipt(earlier: Receipt, sides: Sequence[SideFiles]) -> Receipt:
    """For a run that built on an earlier one, before `with_findings`."""
    pairs = zip(earlier.sides, sides, strict=True)
    return replace(earlier, sides=[replace(then, files=now.count) for then, now in pairs])


def with_findings(receipt: Receipt, measured: Sequence[Measured]) -> Receipt:
    rated = [(check, found) for check, _, found in measured if check.has_rate]
    return replace(
        receipt,
        sampled=receipt.sampled or any(found.basis == "sampled" for _, found in rated),
        tolerated=receipt.tolerated or any(found.seen.count for _, found in rated),
        all_in_scope=receipt.all_in_scope
        and all(found.population == check.side.dataset.rows for check, found in rated),
    )


def key_ranges(
    checked: Dataset, columns: Sequence[str], earlier: dict[str, tuple[int, int]] | None
) -> dict[str, tuple[int, int]]:
    """The claimed range of each column of integers or times. `earlier` is None in a full run."""
    if earlier is not None and not checked.rows:
        return earlier
    ranges = {}
    for name in [name for name in columns if earlier is None or name in earlier]:
        type_ = checked.schema.field(name).type
        if not (pa.types.is_integer(type_) or pa.types.is_temporal(type_)):
            continue
        if claimed := checked.claimed_range(name):
            ends = [*claimed, *(earlier[name] if earlier else ())]
            ranges[name] = min(ends), max(ends)
    return ranges


def _side_receipt(suite: Suite, side: SideFiles, dataset: Dataset) -> SideReceipt:
    distinct = set(side.schemas.of(dataset, side.want.peek))
    return SideReceipt(
        source=fingerprints.of_source(suite, side.source),
        declared_types=fingerprints.of_declared_types(side.source),
        types=fingerprints.of_types(dataset),
        schemas=sorted(schema for schema, _ in distinct),
        uniform=len({read for _, read in distinct}) == 1,
        files=side.count,
    )
