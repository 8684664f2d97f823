"""Which files were read and which are at fault, reduced to a number of cells that a page holds."""

from __future__ import annotations

from collections import Counter, defaultdict
from heapq import nsmallest
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

from dataspot.records import record
from dataspot.reports import phrases
from dataspot.results import DatasetRecord, Findings, RuleResult

MAX_CELLS_IN_MAP = 1000
MAX_CELLS_IN_PAGE = 6000
MIN_CELLS_IN_MAP = 50
MAX_LABELLED_PARTITIONS = 62
CELLS_IN_STRIP = 120
FAULTS_LISTED = 10


@record
class Marks:
    """One byte per file of a dataset: 1 where the mark applies."""

    read: bytearray
    fault: bytearray
    """A rule that closes the gate saw a violation there."""
    tolerated: bytearray
    """A rule that passed, or only warns, saw a violation there."""

    @classmethod
    def blank(cls, files: int) -> Marks:
        return cls(bytearray(files), bytearray(files), bytearray(files))

    def add(self, other: Marks) -> None:
        for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True):
            mine[:] = (int.from_bytes(mine) | int.from_bytes(theirs)).to_bytes(len(mine))

    def state(self, start: int, stop: int) -> str:
        """The gravest state among these files, so that one bad file always shows."""
        if 1 in self.fault[start:stop]:
            return "fault"
        if 1 in self.tolerated[start:stop]:
            return "tolerated"
        read = self.read.count(1, start, stop)
        return "read" if read == stop - start else "partly" if read else "unread"


@record
class Strip:
    """One rule's view of its dataset, as runs of (state, start, length) over `cells` cells."""

    cells: int
    runs: list[tuple[str, int, int]]
    files: int
    read: int
    with_violations: int


class FileViolations(NamedTuple):
    """Violations seen in one file, apart by whether their rule closes the gate."""

    state: str
    name: str
    gate_closed: int
    gate_open: int


@record
class FileMap:
    dataset: DatasetRecord
    has_rules: bool
    partitions: int
    read: int
    at_fault: int
    unit: str
    """What one cell stands for."""
    groups: list[tuple[str, list[tuple[str, str]]]]
    """Each group's label, and its cells as (state, title)."""
    states: set[str]
    worst: list[FileViolations]
    more_with_violations: int


STATE_WORDS = {
    "fault": "at fault",
    "tolerated": "violations that leave the gate open",
    "read": "read",
    "partly": "some files read",
    "unread": "not read",
}


def map_files(findings: Findings) -> tuple[list[FileMap], dict[int, Strip]]:
    """A map for each dataset, gravest first, and a strip for each rule, by its position."""
    datasets = [dataset for dataset in findings.datasets if dataset.files]
    positions = {d.name: {file.name: at for at, file in enumerate(d.files)} for d in datasets}
    marks = {d.name: Marks.blank(len(d.files)) for d in datasets}
    seen: dict[str, Counter[tuple[str, bool]]] = defaultdict(Counter)
    strips = {}
    for index, rule in enumerate(findings.rules):
        for name, violations in _violations(rule).items():
            if name not in marks:
                continue
            own = _marks(rule, name, violations, positions[name], len(marks[name].read))
            marks[name].add(own)
            seen[name].update({(file, rule.closes_gate): n for file, n in violations.items()})
            if name == rule.dataset and rule.verdict != "error":
                strips[index] = _strip(own)
    share = MAX_CELLS_IN_PAGE // max(len(datasets), 1)
    limit = max(MIN_CELLS_IN_MAP, min(MAX_CELLS_IN_MAP, share))
    ruled = {rule.dataset for rule in findings.rules}
    maps = [_map(d, d.name in ruled, marks[d.name], seen[d.name], limit) for d in datasets]
    return sorted(maps, key=lambda found: (not found.at_fault, not found.has_rules)), strips


def _violations(rule: RuleResult) -> dict[str, dict[str, int]]:
    """Violations by dataset and file. Witnesses stand in where the rule counted none."""
    found: dict[str, dict[str, int]] = defaultdict(dict)
    witnessed = Counter((w.dataset or rule.dataset, w.file) for w in rule.witnesses)
    for (dataset, file), count in witnessed.items():
        if file is not None:
            found[dataset][file] = count
    found[rule.dataset].update(item for item in rule.violations_by_file.items() if item[1])
    return found


def _marks(
    rule: RuleResult, name: str, violations: dict[str, int], positions: dict[str, int], files: int
) -> Marks:
    marks = Marks.blank(files)
    for start, stop in rule.files_read if name == rule.dataset else ():
        marks.read[start:stop] = b"\1" * (min(stop, files) - min(start, files))
    flagged = marks.fault if rule.closes_gate else marks.tolerated
    for position in map(positions.get, violations):
        if position is not None:
            flagged[position] = 1
    return marks


def _even_spans(files: int, limit: int) -> list[tuple[int, int]]:
    step = -(-files // limit)
    return [(start, min(start + step, files)) for start in range(0, files, step)]


def _strip(marks: Marks) -> Strip:
    files = len(marks.read)
    states = [marks.state(*span) for span in _even_spans(files, CELLS_IN_STRIP)]
    runs, start = [], 0
    for state, run in groupby(states):
        length = len(list(run))
        runs.append((state, start, length))
        start += length
    flagged = marks.fault.count(1) + marks.tolerated.count(1)
    return Strip(len(states), runs, files, marks.read.count(1), flagged)


def _map(
    dataset: DatasetRecord,
    has_rules: bool,
    marks: Marks,
    seen: Counter[tuple[str, bool]],
    limit: int,
) -> FileMap:
    """`seen` counts violations by file, and by whether their rule closes the gate."""
    names = [file.name for file in dataset.files]
    folders = [name.rpartition("/")[0] for name in names]
    ends = accumulate((len(list(run)) for _, run in groupby(folders)), initial=0)
    partitions = list(pairwise(ends))

    def cell(start: int, stop: int, title: str = "") -> tuple[str, str]:
        state = marks.state(start, stop)
        title = title or " to ".join(dict.fromkeys([names[start], names[stop - 1]]))
        return state, f"{phrases.name(title)}: {STATE_WORDS[state]}"

    if len(names) <= limit:
        labelled = 1 < len(partitions) <= MAX_LABELLED_PARTITIONS
        unit = "a file"
        groups = [
            (folders[start] if labelled else "", [cell(at, at + 1) for at in range(start, stop)])
            for start, stop in (partitions if labelled else [(0, len(names))])
        ]
    elif MAX_LABELLED_PARTITIONS < len(partitions) <= limit:
        unit = "a partition"
        groups = [("", [cell(start, stop, folders[start]) for start, stop in partitions])]
    else:
        spans = _even_spans(len(names), limit)
        unit = f"{spans[0][1]:,} files"
        groups = [("", [cell(*span) for span in spans])]

    flagged = [
        FileViolations(marks.state(at, at + 1), name, seen[name, True], seen[name, False])
        for at, name in enumerate(names)
        if marks.fault[at] or marks.tolerated[at]
    ]
    worst = nsmallest(FAULTS_LISTED, flagged, key=lambda file: (-file.gate_closed, -file.gate_open))
    return FileMap(
        dataset=dataset,
        has_rules=has_rules,
        partitions=len(set(folders)),
        read=marks.read.count(1),
        at_fault=marks.fault.count(1),
        unit=unit,
        groups=groups,
        states={state for _, cells in groups for state, _ in cells},
        worst=worst,
        more_with_violations=len(flagged) - len(worst),
    )
