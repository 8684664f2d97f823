"""Answers a method's requests from tables in memory, with blocks and statistics of our choice."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataspot.config.loader import load
from dataspot.datasets.dataset import Dataset
from dataspot.datasets.reading import Part, UnitReader
from dataspot.datasets.source import Source
from dataspot.engine.run import goals
from dataspot.formats import frames
from dataspot.formats.base import Claims, Layout
from dataspot.methods.planner import plan
from dataspot.requests import Fold, Open, Scan, Shuffle, Visit
from dataspot.storage.files import Meter
from tests.calibration.forcing import FORCING


@dataclass
class Data:
    """Columns of integers, in which None or a masked entry is null."""

    columns: dict
    layout: list
    """Files, each a list of units, each a list of its blocks' row counts."""
    claimed: dict = field(default_factory=dict)
    """Columns that the statistics describe in place of the real ones."""
    nullable: tuple = ()
    """Columns declared nullable although they have no null."""

    def source(self, name):
        table = pa.table(self.columns)
        fields = [
            column.with_nullable(column.name in self.nullable or table[column.name].null_count > 0)
            for column in table.schema
        ]
        table, claimed = table.cast(pa.schema(fields)), pa.table(self.columns | self.claimed)
        sizes = [sum(map(sum, units)) for units in self.layout]
        assert sum(sizes) == table.num_rows
        files = [
            _File(str(n), table[a:b], claimed[a:b], units)
            for n, (units, (a, b)) in enumerate(zip(self.layout, _spans(sizes), strict=True))
        ]
        return Source(name, files, frames.FrameFormat())


class FakeEngine:
    """The rule belongs to the dataset `own`."""

    def __init__(self, **datasets):
        self._sources = {name: data.source(name) for name, data in datasets.items()}
        self.requests = []
        self.drawn = []
        """The number in its dataset of each row drawn so far."""
        self.shuffled_rows = 0

    def checks(self, rule, seed=0):
        """The rule's checks, each with its goal."""
        config = {"datasets": {name: {} for name in self._sources} | {"own": {"rules": [rule]}}}
        suite = load(config, mode=rule.get("mode", "sample"), supplied=list(self._sources))
        return self.run(goals(suite, suite.entries[0], str(seed)))

    def sampler(self, rule, method, seed=0):
        """This method's sampler for the rule's last check."""
        with ExitStack() as stack:
            for patch in FORCING.get(method, ()):
                stack.enter_context(mock.patch.object(*patch))
            sampler = self.run(plan(*self.checks(rule, seed)[-1])).sampler
        assert sampler.method == method
        return sampler

    def sample(self, rule, method, seed=0):
        return self.run(self.sampler(rule, method, seed).run(np.inf))

    def judge(self, sampler, rows):
        """The outcomes of trials that drew these row numbers."""
        return self.run(sampler.judge(every_position(sampler.side.dataset)[rows]))

    def run(self, steps):
        answer = None
        try:
            while True:
                self.requests.append(request := steps.send(answer))
                answer = self._answer(request)
        except StopIteration as stop:
            return stop.value

    def _answer(self, request):
        match request:
            case Open():
                return [self._open(want) for want in request.wants]
            case Visit(dataset=dataset, jobs=jobs):
                return {unit: jobs[unit](reader_of(dataset, unit)) for unit in sorted(jobs)}
            case Scan(dataset=dataset, columns=columns):
                batches = _batches(dataset, range(len(dataset.units)), columns)
                return request.merge([request.step(rows) for rows in batches])
            case Fold(dataset=dataset, columns=columns):
                return [fold(_batches(dataset, units, columns)) for units, fold in request.runs]
            case Shuffle(buckets=1, regroup=None):
                emitted = [list(_emitted(feed)) for feed in request.feeds]
                state = request.merge([state for pairs in emitted for _, state in pairs])
                tables = [[table for table, _ in pairs if table.num_rows] for pairs in emitted]
                self.shuffled_rows += sum(table.num_rows for feed in tables for table in feed)
                return state, [request.reduce(0, *map(iter, tables))]
        raise NotImplementedError(request)

    def _open(self, want):
        source = self._sources[want.dataset]
        numbers, residual = source.select(want.where)
        parts = [Part(n, source.files[n], source.format, source.files[n].layout()) for n in numbers]
        columns = [*want.columns, *(name for term in residual for name in term.columns)]
        dataset = _RecordingDataset(source, parts, list(dict.fromkeys(columns)))
        dataset.drawn = self.drawn
        return dataset, residual


def every_position(dataset):
    starts = dataset.unit_positions
    return np.concatenate(list(map(np.arange, starts, starts + dataset.unit_rows)))


def reader_of(dataset, number):
    part, unit = dataset.units[number]
    return UnitReader(part, _Reader(part.file, part.layout), unit, dataset.shape)


def _batches(dataset, units, columns):
    return (rows for unit in units for rows in reader_of(dataset, unit).stream(columns))


def _emitted(feed):
    for unit in range(len(feed.dataset.units)) if feed.units is None else feed.units:
        yield from feed.emit(reader_of(feed.dataset, unit))


class _RecordingDataset(Dataset):
    def draw(self, count, rng):
        positions = super().draw(count, rng)
        assert self.holds(positions).all()
        self.drawn += np.searchsorted(every_position(self), positions).tolist()
        return positions


@dataclass(slots=True)
class _File(frames.FrameFragment):
    claimed: pa.Table
    units: list

    def layout(self):
        rows, names = [sum(blocks) for blocks in self.units], self.content.column_names
        claims = {name: _claims(self.claimed[name], rows) for name in names}
        sizes = {name: [8 * count for count in rows] for name in names}
        return Layout(self.content.schema, rows, claims, sizes)


class _Reader(frames._FrameReader):
    def __init__(self, file, layout):
        super().__init__(frames.MemorySource(file.content, Meter()), layout)
        self._file, self._units = file, _spans(layout.unit_rows)

    def block_starts(self, unit, column):
        return np.cumsum([0, *self._file.units[unit]])

    def block_claims(self, unit, column):
        return _claims(
            self._file.claimed[column][slice(*self._units[unit])], self._file.units[unit]
        )

    def _unit(self, unit):
        return self._file.content[slice(*self._units[unit])]


def _spans(sizes):
    return list(pairwise(accumulate(sizes, initial=0)))


def _claims(column, sizes):
    runs = [column[start:stop] for start, stop in _spans(sizes)]
    lows, highs = ([end(run).as_py() for run in runs] for end in (pc.min, pc.max))
    return Claims(lows, highs, [run.null_count for run in runs])
