"""What a split did."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pyarrow as pa

from dataspot.figures import count


@dataclass(frozen=True, kw_only=True, eq=False)
class DatasetSplit:
    """One dataset's two sides. A row that only `severity: warn` rules count is on both."""

    good: pa.Table | None
    bad: pa.Table | None
    """This and `good` are None if the rows were written to folders."""
    good_rows: int | None
    """None if the good rows were not asked for."""
    bad_rows: int
    bad_rows_by_rule: dict[str, int]


@dataclass(frozen=True, eq=False, repr=False)
class Split(Mapping[str, DatasetSplit]):
    """By name, each dataset that has a rule or whose rows some rule counts."""

    _datasets: dict[str, DatasetSplit]
    skipped: list[str]
    """The ids of the rules that count no rows, and so were not checked."""
    notes: list[str]
    """What to know before using the output, such as a rule that the good rows may now break."""

    def __getitem__(self, dataset: str) -> DatasetSplit:
        return self._datasets[dataset]

    def __iter__(self) -> Iterator[str]:
        return iter(self._datasets)

    def __len__(self) -> int:
        return len(self._datasets)

    def __str__(self) -> str:
        lines = []
        for name, sides in self.items():
            lines.append(f"{name}: {_counts(sides)}")
            width = len(f"{sides.bad_rows:,}")
            lines += [f"  {n:{width},}  {id}" for id, n in sides.bad_rows_by_rule.items() if n]
        if self.skipped:
            lines.append(f"Skipped, as they count no rows: {', '.join(self.skipped)}")
        return "\n".join([*lines, *self.notes])

    def __repr__(self) -> str:
        return f"<Split {'; '.join(f'{name}: {_counts(sides)}' for name, sides in self.items())}>"


def _counts(sides: DatasetSplit) -> str:
    good = "" if sides.good_rows is None else f", {sides.good_rows:,} good"
    return count(sides.bad_rows, "bad row") + good
