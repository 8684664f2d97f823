"""What runs on a worker: opening files, and doing the jobs of several rules in one go."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from dataspot.datasets.fragments import Fragment
from dataspot.datasets.reading import Part, ReadSchema, UnitReader
from dataspot.datasets.rows import Rows
from dataspot.engine.small_units import common_schema, each_unit, grouped, read_together
from dataspot.engine.stopping import check_stop
from dataspot.errors import explained
from dataspot.formats.base import FileReader, Format, Layout
from dataspot.records import record
from dataspot.results import Cost
from dataspot.storage.files import Meter

if TYPE_CHECKING:
    from dataspot.sql import Expression

_MERGE_EVERY = 16


@dataclass
class Usage:
    """One rule's reading."""

    cost: Cost = field(default_factory=Cost)
    files: set[int] = field(default_factory=set)

    def add(self, other: Usage) -> None:
        self.cost.add(other.cost)
        self.files |= other.files

    def note(self, reader: UnitReader) -> None:
        self.cost.rows_decoded += reader.values_decoded
        if reader.saw_rows:
            self.files.add(reader.part.number)


@dataclass
class Output:
    """A task's results. An *owner* is the number of a request in its round."""

    meter: Meter
    results: dict[int, list[Any]] = field(default_factory=lambda: defaultdict(list))
    usage: dict[int, Usage] = field(default_factory=lambda: defaultdict(Usage))
    errors: dict[int, Exception] = field(default_factory=dict)

    @contextmanager
    def on_behalf_of(self, owners: Collection[int], place: str | None) -> Iterator[None]:
        """Charges the owners for reading, and keeps a failure from the other rules."""
        size, requests = self.meter.bytes_read, self.meter.requests
        try:
            yield
        except Exception as error:
            for owner in owners:
                self.errors.setdefault(owner, explained(error, place))
        finally:
            for owner in owners:
                cost = self.usage[owner].cost
                cost.bytes_read += (self.meter.bytes_read - size) // len(owners)
                cost.requests += (self.meter.requests - requests) // len(owners)


@record
class VisitJob:
    owner: int
    shape: ReadSchema
    unit_number: int
    function: Callable[[UnitReader], Any]


@record
class ScanJob:
    owner: int
    shape: ReadSchema
    columns: Sequence[str]
    step: Callable[[Rows], Any]
    merge: Callable[[list[Any]], Any]
    keeps_joined: Callable[[Any], bool] | None
    filters: Sequence[Expression]


@dataclass
class UnitWork:
    part: Part
    unit: int
    visits: list[VisitJob] = field(default_factory=list)
    scans: list[ScanJob] = field(default_factory=list)

    @property
    def owners(self) -> list[int]:
        return [job.owner for job in self.visits] + [job.owner for job in self.scans]


def inspect_files(
    files: Sequence[Fragment], format: Format, columns: Collection[str], held: dict[str, pa.Table]
) -> tuple[Meter, list[Layout | Exception]]:
    meter, layouts = Meter(), list[Layout | Exception]()
    previous = None
    for file in files:
        check_stop()
        try:
            with closing(file.open(meter, held)) as source:
                layout = format.inspect(source, columns)
        except Exception as error:
            layouts.append(explained(error, file.name))
            continue
        # Files mostly have one schema; sharing it keeps the driver small.
        if previous is not None and layout.schema.equals(previous, check_metadata=True):
            layout = replace(layout, schema=previous)
        previous = layout.schema
        layouts.append(layout)
    return meter, layouts


def run_units(work: Sequence[UnitWork], allowance: int | None, held: dict[str, pa.Table]) -> Output:
    """Visits and scans, unit by unit, so that rules share each chunk's walk and pages."""
    output = Output(Meter(allowance=allowance))
    merges = {job.owner: job.merge for item in work for job in item.scans}
    for small, items in grouped(work):
        if not (small and _scan_together(items, held, output)):
            _run_files(items, held, output)
    for owner, merge in merges.items():
        with output.on_behalf_of([owner], None):
            output.results[owner] = [merge(output.results[owner])]
    output.results, output.usage = dict(output.results), dict(output.usage)
    return output


def _scan_together(items: Sequence[UnitWork], held: dict[str, pa.Table], output: Output) -> bool:
    """False if the units must be read one by one, as when one of them is damaged."""
    jobs = [job for job in items[0].scans if job.owner not in output.errors]
    if (shape := common_schema(jobs)) is None:
        return False
    trial = Output(output.meter)
    with trial.on_behalf_of([job.owner for job in jobs], None):
        together = read_together(items, shape, output.meter, held)
    if trial.errors:
        return False
    for job in jobs:
        usage, rows = output.usage[job.owner], together.select(job.columns)
        usage.add(trial.usage[job.owner])
        for part, unit in ((item.part, item.unit) for item in items):
            stored = sum(map(part.stores, job.columns))
            usage.cost.rows_decoded += part.layout.unit_rows[unit] * stored
            usage.files.add(part.number)
        if job.keeps_joined is not None:
            with suppress(Exception):  # The unit's own step raises it again, and names the file.
                if job.keeps_joined(state := job.step(rows)):
                    _keep(output.results[job.owner], state, job.merge)
                    continue
        for item, own_rows in each_unit(items, rows):
            if job.owner not in output.errors:
                with output.on_behalf_of([job.owner], item.part.file.name):
                    _keep(output.results[job.owner], job.step(own_rows), job.merge)
    return True


def _run_files(work: Sequence[UnitWork], held: dict[str, pa.Table], output: Output) -> None:
    for _, group in groupby(work, lambda item: id(item.part.file)):
        items = list(group)
        part = items[0].part
        try:
            with closing(part.file.open(output.meter, held)) as source:
                _run_file(items, source, output)
        except Exception as error:
            for owner in (owner for item in items for owner in item.owners):
                output.errors[owner] = explained(error, part.file.name)


def _run_file(items: Sequence[UnitWork], source: Any, output: Output) -> None:
    part = items[0].part
    shared = part.format.open(source, part.layout, pa.schema([])) if part.format.seekable else None
    for item in items:
        for visit in item.visits:
            check_stop()
            if shared is not None and visit.owner not in output.errors:
                with output.on_behalf_of([visit.owner], part.file.name):
                    reader = UnitReader(part, shared, item.unit, visit.shape)
                    output.results[visit.owner].append((visit.unit_number, visit.function(reader)))
                    output.usage[visit.owner].note(reader)
        scans = [job for job in item.scans if job.owner not in output.errors]
        for group in _compatible(scans, typed=shared is not None):
            _scan(item, group, source, shared, output)


def _compatible(jobs: Sequence[ScanJob], typed: bool) -> list[list[ScanJob]]:
    """Groups that can share a pass: a text file gives each column in only one type at a time."""
    groups: list[tuple[dict[str, pa.DataType], list[ScanJob]]] = []
    for job in jobs:
        types = {} if typed else {name: job.shape.schema.field(name).type for name in job.columns}
        for known, members in groups:
            if all(known.get(name, type_) == type_ for name, type_ in types.items()):
                known.update(types)
                members.append(job)
                break
        else:
            groups.append((types, [job]))
    return [members for _, members in groups]


def _scan(
    item: UnitWork, jobs: Sequence[ScanJob], source: Any, shared: FileReader | None, output: Output
) -> None:
    part, place = item.part, item.part.file.name
    fields = {n: job.shape.schema.field(n) for job in jobs for n in job.columns if part.stores(n)}
    states: dict[int, list[Any]] = {job.owner: [] for job in jobs}
    trial = Output(output.meter)
    with trial.on_behalf_of(list(states), place):
        file_reader = shared or part.format.open(source, part.layout, pa.schema(fields.values()))
        readers = [UnitReader(part, file_reader, item.unit, job.shape) for job in jobs]
        offset = 0
        for table in file_reader.stream_where(item.unit, list(fields), [j.filters for j in jobs]):
            check_stop()
            for job, reader in zip(jobs, readers, strict=True):
                if job.owner not in output.errors:
                    with output.on_behalf_of([job.owner], place):
                        state = job.step(reader.batch(table, job.columns, offset))
                        _keep(states[job.owner], state, job.merge)
            offset += table.num_rows
        readers[0].check_row_count(offset)
    if trial.errors and len(jobs) > 1:  # A damaged column must fail only the rules that read it.
        for job in jobs:
            _scan(item, [job], source, shared, output)
        return
    output.errors = trial.errors | output.errors
    for number, job in enumerate(jobs):
        output.usage[job.owner].add(trial.usage[job.owner])
        if job.owner not in output.errors:
            output.usage[job.owner].note(readers[number])
            for state in states[job.owner]:
                _keep(output.results[job.owner], state, job.merge)


def _keep(states: list[Any], state: Any, merge: Callable[[list[Any]], Any]) -> None:
    states.append(state)
    if len(states) >= _MERGE_EVERY:
        states[:] = [merge(states)]


def sweep(
    units: Sequence[tuple[Part, int]],
    shape: ReadSchema,
    function: Callable[[Iterator[UnitReader]], Any],
    allowance: int | None,
    held: dict[str, pa.Table],
) -> Output:
    """Hands one function these units in order. Its result is owner 0's."""
    output = Output(Meter(allowance=allowance))

    def readers() -> Generator[UnitReader]:
        for _, group in groupby(units, lambda pair: pair[0].number):
            members = list(group)
            part = members[0][0]
            with closing(part.file.open(output.meter, held)) as source:
                file_reader = part.format.open(source, part.layout, shape.schema)
                for _, unit in members:
                    check_stop()
                    reader = UnitReader(part, file_reader, unit, shape)
                    try:
                        yield reader
                    finally:
                        output.usage[0].note(reader)

    with output.on_behalf_of([0], None), closing(readers()) as units_read:
        output.results[0] = [function(units_read)]
    output.results, output.usage = dict(output.results), dict(output.usage)
    return output
