"""Drives all rules' methods in step, merging each round's requests into tasks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from dataspot.datasets.dataset import Dataset
from dataspot.datasets.reading import UnitReader
from dataspot.datasets.rows import Rows
from dataspot.engine.batching import batched, held_keys, scan_work, visit_work
from dataspot.engine.catalog import Catalog, Selection
from dataspot.engine.schedulers import Scheduler, Task
from dataspot.engine.shuffle import run_shuffle
from dataspot.engine.tasks import Output, ScanJob, UnitWork, VisitJob, run_units, sweep
from dataspot.errors import OverBudget, explained
from dataspot.requests import Fold, Open, Request, Scan, Shuffle, Steps, Visit
from dataspot.results import Cost

_SMALL_SCAN = 4
"""Scans of up to so many times the rows of the smallest run in one round with it."""


@dataclass(eq=False)
class Runner:
    """One rule's method, and what it has read so far."""

    steps: Steps[Any]
    max_bytes: int | None = None
    request: Request | None = None
    result: Any = None
    error: Exception | None = None
    cost: Cost = field(default_factory=Cost)
    charged: int = 0
    """Bytes held against `max_bytes`: what the rule would have read on its own."""
    linear_passes: int = 0
    datasets: list[Dataset] = field(default_factory=list)
    files_read: dict[str, set[int]] = field(default_factory=lambda: defaultdict(set))

    @property
    def allowance(self) -> int | None:
        return None if self.max_bytes is None else self.max_bytes - self.charged

    def reserve(self, size: Callable[[], int]) -> None:
        """Refuses, before any of it is read, a pass that would not fit."""
        if self.max_bytes is not None:
            if self.charged + (needed := size()) > self.max_bytes:
                raise OverBudget
            self.charged += needed

    def resume(self, answer: Callable[[], Any]) -> None:
        """Sends the method its answer, or throws in the error of finding it."""
        try:
            step = partial(self.steps.send, answer())
        except Exception as error:
            step = partial(self.steps.throw, explained(error))
        self.request = None
        try:
            self.request = step()
        except StopIteration as stop:
            self.result = stop.value
        except Exception as error:
            self.error = explained(error)


class Engine:
    def __init__(self, catalog: Catalog, scheduler: Scheduler, cost: Cost) -> None:
        self._catalog, self._scheduler, self._cost = catalog, scheduler, cost

    def run(self, runners: Sequence[Runner]) -> None:
        for runner in runners:
            runner.resume(lambda: None)
        # Scans wait for the cheaper requests, so that as many rules as possible share one pass.
        stages = [(Open, self._open), (Visit, self._visit), (Scan, self._scan)]
        while waiting := [runner for runner in runners if runner.request is not None]:
            for kind, answer in stages:
                if group := [runner for runner in waiting if isinstance(runner.request, kind)]:
                    answer(group)
                    break
            else:
                for runner in waiting:
                    runner.resume(partial(self._alone, runner))

    def _open(self, runners: list[Runner]) -> None:
        selected: dict[Runner, list[Selection] | Exception] = {}
        for runner in runners:
            selected[runner] = _attempt(partial(self._select, runner))
        good = [s for result in selected.values() if isinstance(result, list) for s in result]
        failure = _attempt(partial(self._catalog.inspect, good))
        for runner, result in selected.items():
            runner.resume(partial(self._datasets, runner, failure or result))

    def _select(self, runner: Runner) -> list[Selection]:
        assert isinstance(runner.request, Open)
        selections = [self._catalog.select(want) for want in runner.request.wants]
        runner.reserve(lambda: sum(selection.bytes_to_open for selection in selections))
        return selections

    def _datasets(self, runner: Runner, selections: list[Selection] | Exception) -> list[Any]:
        if isinstance(selections, Exception):
            raise selections
        datasets = [self._catalog.dataset(selection) for selection in selections]
        runner.datasets += datasets
        return [(d, s.residual) for d, s in zip(datasets, selections, strict=True)]

    def _visit(self, runners: list[Runner]) -> None:
        # A capped rule reads alone, in one task, so that the cap is exact and repeatable.
        for runner in runners:
            if runner.max_bytes is not None:
                self._share([runner], "sampling", runner.allowance)
        self._share([runner for runner in runners if runner.max_bytes is None], "sampling", None)

    def _scan(self, runners: list[Runner]) -> None:
        # Small scans go first. A join that loads its other side then shares the large scan.
        scans = {r: r.request for r in runners if isinstance(r.request, Scan)}
        smallest = min(scan.dataset.expected_rows for scan in scans.values())
        small = {
            s.dataset.name
            for s in scans.values()
            if s.dataset.expected_rows <= _SMALL_SCAN * smallest
        }
        allowed = []
        for runner, scan in scans.items():
            if scan.dataset.name not in small:
                continue
            refusal = _attempt(
                partial(runner.reserve, partial(scan.dataset.stored_bytes, scan.columns))
            )
            if refusal:
                runner.resume(partial(_raise, refusal))
            else:
                runner.linear_passes += scan.dataset.is_whole
                allowed.append(runner)
        self._share(allowed, "scanning", None)

    def _share(self, runners: list[Runner], label: str, allowance: int | None) -> None:
        work = self._merged(runners)
        weights = [
            len(item.visits) * visit_work(item.part.file)
            + sum(scan_work(item.part, item.unit, len(job.columns)) for job in item.scans)
            for item in work
        ]
        batches = batched(work, weights, self._scheduler.workers) if allowance is None else [work]
        tasks = [
            Task(partial(run_units, batch, allowance), held=held_keys(i.part.file for i in batch))
            for batch in batches
        ]
        waits = any(item.visits and item.part.file.remote for item in work)
        outputs = _attempt(partial(self._scheduler.run, tasks, label, waits))
        for output in [] if isinstance(outputs, Exception) else outputs:
            self._cost.add(output.meter)
        for owner, runner in enumerate(runners):
            runner.resume(partial(self._collect, runner, owner, outputs))

    def _merged(self, runners: list[Runner]) -> list[UnitWork]:
        work: dict[tuple[str, int, int], UnitWork] = {}

        def item(dataset: Dataset, number: int) -> UnitWork:
            part, unit = dataset.units[number]
            key = (dataset.name, part.number, unit)
            if key not in work:
                work[key] = UnitWork(self._catalog.latest(dataset.source, part), unit)
            return work[key]

        for owner, runner in enumerate(runners):
            request = runner.request
            if isinstance(request, Visit):
                for number, function in request.jobs.items():
                    visit = VisitJob(owner, request.dataset.shape, number, function)
                    item(request.dataset, number).visits.append(visit)
            elif isinstance(request, Scan):
                dataset = request.dataset
                steps = request.step, request.merge, request.keeps_joined, request.filters
                job = ScanJob(owner, dataset.shape, request.columns, *steps)
                for number in range(len(dataset.units)):
                    item(dataset, number).scans.append(job)
        return [work[key] for key in sorted(work)]

    def _collect(self, runner: Runner, owner: int, outputs: list[Output] | Exception) -> Any:
        if isinstance(outputs, Exception):
            raise outputs
        request = runner.request
        assert isinstance(request, Visit | Scan)
        _account(runner, owner, request.dataset, outputs, metered=isinstance(request, Visit))
        results = [result for output in outputs for result in output.results.get(owner, ())]
        return dict(results) if isinstance(request, Visit) else request.merge(results)

    def _alone(self, runner: Runner) -> Any:
        request = runner.request

        def account(dataset: Dataset, outputs: list[Output], metered: bool = False) -> None:
            for output in outputs:
                self._cost.add(output.meter)
            _account(runner, 0, dataset, outputs, metered)

        if isinstance(request, Shuffle):
            feeds = request.feeds
            if any(feed.share < 1 for feed in feeds):
                metered = partial(account, metered=True)
                return run_shuffle(request, self._scheduler, runner.allowance, metered)
            runner.reserve(lambda: sum(f.dataset.stored_bytes(f.columns, f.units) for f in feeds))
            runner.linear_passes += sum(feed.units is None for feed in feeds)
            return run_shuffle(request, self._scheduler, None, account)
        assert isinstance(request, Fold)
        dataset, numbers = request.dataset, [unit for run, _ in request.runs for unit in run]
        allowance = runner.allowance if request.stops_early else None
        if not request.stops_early:
            runner.reserve(lambda: dataset.stored_bytes(request.columns, numbers))
            runner.linear_passes += len(numbers) >= len(dataset.units)
        tasks = []
        for run, function in request.runs:
            units = [dataset.units[number] for number in run]
            fold = partial(_fold, function, request.columns)
            held = held_keys(part.file for part, _ in units)
            tasks.append(Task(partial(sweep, units, dataset.shape, fold, allowance), held=held))
        outputs = self._scheduler.run(tasks, "scanning in order")
        account(dataset, outputs, metered=request.stops_early)
        return [output.results[0][0] for output in outputs]


def _fold(
    function: Callable[[Iterator[Rows]], Any], columns: Sequence[str], readers: Iterator[UnitReader]
) -> Any:
    return function(rows for reader in readers for rows in reader.stream(columns))


def _account(
    runner: Runner, owner: int, dataset: Dataset, outputs: list[Output], metered: bool
) -> None:
    """Books a request's reading, and raises its first error."""
    for output in outputs:
        if usage := output.usage.get(owner):
            runner.cost.add(usage.cost)
            if metered:
                runner.charged += usage.cost.bytes_read
            runner.files_read[dataset.name] |= usage.files
    for output in outputs:
        if owner in output.errors:
            raise output.errors[owner]


def _attempt(function: Callable[[], Any]) -> Any:
    try:
        return function()
    except Exception as error:
        return explained(error)


def _raise(error: Exception) -> None:
    raise error
