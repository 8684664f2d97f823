"""`--recheck`: what an earlier run's failures demand of this one."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from dataspot.datasets.dataset import Dataset
from dataspot.datasets.rows import position_of
from dataspot.engine.moved_rows import find_rows, pattern_of
from dataspot.errors import ConfigError
from dataspot.methods.scope import Side
from dataspot.requests import Steps
from dataspot.results import FileRecord, Findings, RuleResult

_ONLY_A_SCAN = np.empty(0, np.int64)


def _only_warned(rule: RuleResult) -> bool:
    """Whether it kept its `tolerance`, and missed only its `warn_tolerance`."""
    return rule.warn_tolerance is not None and rule.severity == "warn"


class Recheck:
    def __init__(self, earlier: Findings | None, ids: Collection[str]) -> None:
        """`ids` are those of this run's rules."""
        rules, datasets = ([], []) if earlier is None else (earlier.rules, earlier.datasets)
        self._failed = {
            r.id: r
            for r in rules
            if r.failed_earlier or (r.verdict == "fail" and not _only_warned(r))
        }
        self._files = {dataset.name: set(dataset.files) for dataset in datasets}
        if self._failed and not any(rule.id in ids for rule in rules):
            hint = "Give the report of an earlier run of this config."
            raise ConfigError("that report has none of these rules", "--recheck", hint)

    def suspects(self, id: str, side: Side) -> Steps[np.ndarray | None]:
        """Where a failed rule's witnesses are now in one check's dataset, for `decide`.

        None if there is nothing to look at. Empty if the rows at fault cannot be found again.
        """
        if (failure := self._failed.get(id)) is None:
            return None
        dataset = side.dataset
        places = [
            place
            for witness in failure.witnesses
            for place in (witness, witness.other)
            if place is not None and (place.dataset or failure.dataset) == dataset.name
        ]
        if failure.verdict != "fail" or not failure.witnesses or any(p.row is None for p in places):
            return _ONLY_A_SCAN
        numbers = {part.file.name: part.number for part in dataset.parts}
        positions = [position_of(numbers[p.file], p.row or 0) for p in places if p.file in numbers]
        unchanged = self._unchanged(dataset)
        rewritten = [
            n for n, (part, _) in enumerate(dataset.units) if part.file.name not in unchanged
        ]
        moved = [p.values for p in places if p.file not in unchanged] if rewritten else []
        if None in moved:
            return _ONLY_A_SCAN
        # Some witnesses, such as those of a group's laws, show no row's values.
        rows = [values for values in moved if values and values.keys() & dataset.schema.names]
        if patterns := [pattern_of(values, dataset.schema) for values in rows]:
            if not all(patterns):
                return _ONLY_A_SCAN
            positions += yield from find_rows(side, rewritten, patterns)
        held = np.unique(np.array(positions, np.int64))
        held = held[dataset.holds(held)]
        return held if len(held) else None

    def _unchanged(self, dataset: Dataset) -> set[str]:
        """A frame has no version. A table's deletes move rows within a file that stays the same."""
        known = self._files.get(dataset.name, set())
        now = (FileRecord(p.file.name, p.file.size, p.file.version, p.rows) for p in dataset.parts)
        return {file.name for file in now if file.version and file in known}

    def remembered(self, result: RuleResult) -> RuleResult:
        """If a retry is inconclusive, its report keeps the failure for the next retry."""
        unsettled = result.id in self._failed and result.verdict in ("error", "inconclusive")
        unsettled &= not _only_warned(result)
        return replace(result, failed_earlier=True) if unsettled else result
