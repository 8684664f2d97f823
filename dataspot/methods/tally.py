"""Violations that were seen: a mergeable count, with what the sinks kept of the failing rows."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from dataspot.datasets.rows import ROW_BITS, Rows
from dataspot.methods.group_counts import GroupCounts
from dataspot.methods.sinks import FailingRows, Sink, State
from dataspot.methods.top_values import TOP_VALUES
from dataspot.records import record
from dataspot.values.shown import shown

MAX_EXAMPLES = 20
_MAX_SHOWN_COLUMNS = 20


@record
class Example:
    """A failing row, or file, that the report will show as a witness."""

    position: int | None
    values: dict[str, Any] | None = None
    other: Example | None = None
    note: str | None = None
    """Never quotes data, so that it can be shown under `witnesses: locations`."""
    whole_file: bool = False


class Witnesses(Sink[tuple[Example, ...]]):
    """Keeps at most MAX_EXAMPLES failing rows, spread over the files, with their values."""

    def take(self, failing: FailingRows) -> tuple[Example, ...]:
        positions = failing.positions
        order = np.argsort(positions, kind="stable")
        picks = order[fair_picks(positions[order])]
        chosen = failing.bad[picks]
        examples = examples_of(failing.rows, chosen, failing.columns, failing.extra)
        if failing.others is not None:
            rows, columns, others = failing.rows, failing.columns, failing.others[picks]
            if failing.others_in is not None:
                rows, columns = failing.others_in, failing.others_in.table.column_names
            found = iter(examples_of(rows, others[others >= 0], columns))
            examples = [
                replace(example, other=next(found)) if other >= 0 else example
                for example, other in zip(examples, others, strict=True)
            ]
        if reasons := failing.reasons:
            notes = ["; ".join(name for name in reasons if reasons[name][row]) for row in chosen]
            examples = [replace(e, note=note) for e, note in zip(examples, notes, strict=True)]
        return tuple(examples)

    def merge(self, states: Sequence[tuple[Example, ...]]) -> tuple[Example, ...]:
        return fairest([example for state in states for example in state])


_WITNESSES = Witnesses()


@record
class ViolationCount:
    rows: int = 0
    """Rows in scope that were looked at."""
    count: int = 0
    by_file: Counter[int] = field(default_factory=Counter)
    by_check: Counter[str] = field(default_factory=Counter)
    examples: tuple[Example, ...] = ()
    """The state of the `Witnesses` sink."""
    kept: dict[Sink[Any], Any] = field(default_factory=dict)
    """The state of each other sink that was given a row."""
    groups: GroupCounts | None = None
    """Under `per`: the same counts for each group. None if no row is in scope."""

    def kept_by(self, sink: Sink[State]) -> State:
        return self.kept[sink] if sink in self.kept else sink.merge([])


def merge_tallies(tallies: Iterable[ViolationCount]) -> ViolationCount:
    rows = count = 0
    by_file, by_check = Counter[int](), Counter[str]()
    examples, groups, states = [], [], defaultdict(list)
    for tally in tallies:
        rows, count = rows + tally.rows, count + tally.count
        if tally.groups is not None:
            groups.append(tally.groups)
        if tally.count or tally.examples:
            by_file.update(tally.by_file)
            by_check.update(tally.by_check)
            examples.append(tally.examples)
            for sink, state in tally.kept.items():
                states[sink].append(state)
    kept = {sink: sink.merge(parts) for sink, parts in states.items()}
    witnesses = _WITNESSES.merge(examples)
    return ViolationCount(
        rows, count, by_file, by_check, witnesses, kept, GroupCounts.merged(groups)
    )


def fairest(examples: Sequence[Example]) -> tuple[Example, ...]:
    """The first example of every file, then the second of each, and so on, up to the cap."""
    by_row = {
        e.position: e for e in reversed(examples) if e.position is not None and not e.whole_file
    }
    positions = np.array(sorted(by_row), np.int64)
    placed = [by_row[position] for position in positions[fair_picks(positions)].tolist()]
    others = [example for example in examples if example.position is None or example.whole_file]
    return (*others, *placed)[:MAX_EXAMPLES]


def fair_picks(positions: np.ndarray) -> np.ndarray:
    """Which of these ascending positions `fairest` would keep, as indices."""
    if len(positions) <= MAX_EXAMPLES:
        return np.arange(len(positions))
    files = positions >> ROW_BITS
    if files[0] == files[-1]:
        return np.arange(MAX_EXAMPLES)
    ranks = np.arange(len(files)) - np.searchsorted(files, files)
    near = np.flatnonzero(ranks < MAX_EXAMPLES)
    return np.sort(near[np.argsort(ranks[near], kind="stable")[:MAX_EXAMPLES]])


def tally_of(
    rows: Rows,
    bad: np.ndarray,
    columns: Sequence[str],
    others: np.ndarray | None = None,
    *,
    others_in: Rows | None = None,
    extra: dict[str, pa.Array] | None = None,
    reasons: dict[str, np.ndarray] | None = None,
    sinks: Sequence[Sink[Any]] = (),
    write_order: Sequence[int] = (),
) -> ViolationCount:
    """Counts the rows at the indices `bad`, and gives them to the witnesses and to `sinks`.

    `FailingRows` describes the arguments. A full count must pass its scope's `sinks`. Where `bad`
    are copies of `others`, the scope's `write_order` tells which of them to blame.
    """
    if not len(bad):
        return ViolationCount(len(rows))
    failing = FailingRows(rows, bad, columns, others, others_in, extra, reasons)
    blamed = _written_later(failing, write_order) if write_order else failing
    files, counts = np.unique(blamed.positions >> ROW_BITS, return_counts=True)
    by_file = Counter(dict(zip(files.tolist(), counts.tolist(), strict=True)))
    by_check = Counter({name: int(mask[bad].sum()) for name, mask in (reasons or {}).items()})
    kept = {sink: sink.take(failing) for sink in (TOP_VALUES, *sinks)}
    return ViolationCount(len(rows), len(bad), by_file, +by_check, _WITNESSES.take(blamed), kept)


def _written_later(copies: FailingRows, write_order: Sequence[int]) -> FailingRows:
    """As many rows, but of each set of copies the one that is spared is in the oldest file."""
    assert copies.others is not None
    rows, later, first = copies.rows, copies.bad.copy(), copies.others
    times = np.asarray(write_order)
    written = times[rows.at(later) >> ROW_BITS]
    older = np.flatnonzero(written < times[rows.at(first) >> ROW_BITS])
    older = older[np.argsort(written[older], kind="stable")]
    oldest = older[np.unique(first[older], return_index=True)[1]]
    spared = np.arange(len(rows))
    spared[first[oldest]] = later[oldest]
    later[oldest] = first[oldest]
    return replace(copies, bad=later, others=spared[first])


def examples_of(
    rows: Rows, picks: np.ndarray, columns: Sequence[str], extra: dict[str, pa.Array] | None = None
) -> list[Example]:
    arrays = {name: rows.table[name] for name in columns[:_MAX_SHOWN_COLUMNS]} | (extra or {})
    values = {name: shown(array.take(picks)) for name, array in arrays.items()}
    return [
        Example(position, {name: column[i] for name, column in values.items()})
        for i, position in enumerate(rows.at(picks).tolist())
    ]


class Seen:
    """Violations that a sampler has decoded, each counted once.

    A sampler finds them in several ways, called *channels*, such as in whole blocks and in single
    rows. One violation may be in two channels, so the count is the largest one's, not their sum.
    """

    def __init__(self) -> None:
        self._tallies: dict[str, ViolationCount] = {}
        self._counted: dict[Hashable, set[int]] = defaultdict(set)

    def add(self, channel: str, tallies: Iterable[ViolationCount]) -> None:
        self._tallies[channel] = merge_tallies(
            [self._tallies.get(channel, ViolationCount()), *tallies]
        )

    def replace(self, channel: str, tally: ViolationCount) -> None:
        self._tallies[channel] = tally

    def counted(self, key: Hashable) -> set[int]:
        """What has been added under this key. The caller keeps it up to date."""
        return self._counted[key]

    def fresh(self, key: Hashable, ids: np.ndarray) -> np.ndarray:
        """A mask of the distinct `ids` not yet counted under this key. Marks them as counted."""
        counted = self._counted[key]
        mask = np.array([number not in counted for number in ids.tolist()], bool)
        counted.update(ids.tolist())
        return mask

    @property
    def tally(self) -> ViolationCount:
        tallies = sorted(self._tallies.values(), key=lambda tally: -tally.count) or [
            ViolationCount()
        ]
        return replace(tallies[0], examples=fairest([e for t in tallies for e in t.examples]))
