"""Answers `Open`: lists datasets, prunes folders, and reads each footer once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from dataspot.datasets.dataset import Dataset
from dataspot.datasets.fragments import Fragment
from dataspot.datasets.reading import Part
from dataspot.datasets.source import Source
from dataspot.engine.batching import batched, footer_work, held_keys
from dataspot.engine.schedulers import Scheduler, Task
from dataspot.engine.tasks import inspect_files
from dataspot.errors import DataError, explained
from dataspot.formats.fields import with_fields
from dataspot.records import record
from dataspot.requests import Want
from dataspot.results import Cost

if TYPE_CHECKING:
    from dataspot.sql import Expression


@record
class Selection:
    """The files that a request wants, after pruning, and the terms that rows must still meet."""

    want: Want
    source: Source
    numbers: list[int]
    residual: tuple[Expression, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        filtered = (name for term in self.residual for name in term.columns)
        return tuple(dict.fromkeys([*self.want.columns, *filtered]))

    @property
    def bytes_to_open(self) -> int:
        """Text files must be read whole before their types are known."""
        files = self.source.files
        return 0 if self.source.format.seekable else sum(files[n].size for n in self.numbers)


@dataclass
class _Inspected:
    parts: dict[int, Part | Exception] = field(default_factory=dict)
    """By file number."""
    by_columns: dict[frozenset[str], set[int]] = field(default_factory=dict)
    """For each set of columns, the numbers of the files that were described with it."""


class Catalog:
    def __init__(self, discover: Callable[[str], Source], scheduler: Scheduler, cost: Cost) -> None:
        self._discover, self._scheduler, self._cost = discover, scheduler, cost
        self._sources: dict[str, Source | Exception] = {}
        self._inspected: dict[str, _Inspected] = defaultdict(_Inspected)
        self._datasets: dict[tuple[object, ...], Dataset] = {}

    def source(self, name: str) -> Source:
        if name not in self._sources:
            try:
                self._sources[name] = self._discover(name)
            except Exception as error:
                self._sources[name] = explained(error, f"dataset {name!r}")
        source = self._sources[name]
        if isinstance(source, Exception):
            raise source
        return source

    def select(self, want: Want) -> Selection:
        source = self.source(want.dataset)
        numbers, residual = source.select(want.where)
        return Selection(
            want, source, want.keep(source, numbers) if want.keep else numbers, residual
        )

    def inspect(self, selections: Sequence[Selection]) -> None:
        """Describe every selected file, with all the columns that any rule wants of it."""
        for name in dict.fromkeys(selection.source.name for selection in selections):
            ours = [selection for selection in selections if selection.source.name == name]
            known = self._inspected[name]
            columns = frozenset(c for s in ours for c in (*s.columns, *s.want.peek))
            selected = set().union(*(selection.numbers for selection in ours))
            for described, numbers in known.by_columns.items():
                if columns <= described:
                    selected -= numbers
            if selected:
                # A file that is opened again keeps the columns that other rules asked for.
                earlier = (c for c, numbers in known.by_columns.items() if numbers & selected)
                self._inspect(ours[0].source, sorted(selected), columns.union(*earlier))

    def dataset(self, selection: Selection) -> Dataset:
        want, known = selection.want, self._inspected[selection.source.name]
        key = (
            want.dataset,
            tuple(selection.numbers),
            selection.columns,
            *map(tuple, (want.as_text, want.peek, want.optional)),
        )
        if key not in self._datasets:
            parts = []
            for number in selection.numbers:
                part = known.parts[number]
                if isinstance(part, Exception):
                    raise part
                parts.append(part)
            self._datasets[key] = Dataset(
                selection.source, parts, selection.columns, want.as_text, want.optional
            )
        return self._datasets[key]

    def opened(self) -> list[tuple[Source, dict[int, int | None]]]:
        """Each listed source, with the row count of each file that was opened, by its number."""
        return [
            (source, {n: _rows(part) for n, part in sorted(self._inspected[name].parts.items())})
            for name, source in self._sources.items()
            if isinstance(source, Source)
        ]

    def changed(self) -> dict[str, dict[int, Exception]]:
        """By dataset and file number, the remote files that are no longer as they were listed."""
        changes: dict[str, dict[int, Exception]] = {}
        for source, opened in self.opened():
            if source.relist is None or not opened:
                continue
            try:
                now = set(map(_identity, source.relist()))
            except Exception as error:
                changes[source.name] = dict.fromkeys(opened, explained(error, source.name))
                continue
            changes[source.name] = {
                number: DataError("the file changed during the run", file.name, "Run it again.")
                for number in opened
                if _identity(file := source.files[number]) not in now
            }
        return changes

    def _inspect(self, source: Source, numbers: list[int], columns: frozenset[str]) -> None:
        files, known = source.files, self._inspected[source.name]
        format = with_fields(source.format, columns)
        work = [footer_work(files[n]) if source.format.seekable else files[n].size for n in numbers]
        batches = batched(numbers, work, self._scheduler.workers)
        tasks = [
            Task(partial(inspect_files, chosen, format, columns), held=held_keys(chosen))
            for chosen in ([files[number] for number in batch] for batch in batches)
        ]
        remote = source.format.seekable and any(files[n].remote for n in numbers)
        outputs = self._scheduler.run(tasks, f"opening {source.name}", waits=remote)
        for batch, (meter, layouts) in zip(batches, outputs, strict=True):
            self._cost.add(meter)
            for number, layout in zip(batch, layouts, strict=True):
                failed = isinstance(layout, Exception)
                part = layout if failed else Part(number, files[number], format, layout)
                known.parts[number] = part
        known.by_columns.setdefault(columns, set()).update(numbers)

    def latest(self, source: Source, part: Part) -> Part:
        """The file with every column described so far, so that rules can share a reader."""
        newest = self._inspected[source.name].parts[part.number]
        return part if isinstance(newest, Exception) else newest


def _identity(file: Fragment) -> tuple[str, int, str]:
    return file.name, file.size, file.version


def _rows(part: Part | Exception) -> int | None:
    return None if isinstance(part, Exception) else part.known_rows
