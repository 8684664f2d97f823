"""Answers `Shuffle`: rows are cut into buckets, which are reduced one at a time."""

from __future__ import annotations

import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from dataspot.datasets.reading import UnitReader
from dataspot.engine.batching import batched, held_keys, scan_work
from dataspot.engine.schedulers import Scheduler, Task
from dataspot.engine.stopping import check_stop
from dataspot.engine.tasks import Output, sweep
from dataspot.errors import DataError
from dataspot.records import record
from dataspot.requests import ROUTE, Feed, Shuffle
from dataspot.storage.files import Meter

_FLUSH_BYTES = 48_000_000


@record
class _Spilled:
    """A file with one record batch for each bucket."""

    path: str

    def bucket(self, number: int) -> pa.Table:
        with pa.OSFile(self.path) as file:
            return pa.Table.from_batches([pa.ipc.open_file(file).get_batch(number)])


@record
class _Cut:
    """Rows ordered by bucket."""

    table: pa.Table
    bounds: np.ndarray

    def bucket(self, number: int) -> pa.Table:
        return self.table[self.bounds[number] : self.bounds[number + 1]]


@record
class _Router:
    buckets: int
    folder: str | None
    merge: Callable[[list[Any]], Any]
    flush_bytes: float

    def __call__(self, emitted: Iterable[tuple[pa.Table, Any]]) -> tuple[Any, list[Any]]:
        """Returns the merged state, and the tables as pieces that are each cut into buckets."""
        states, pieces, waiting, size = [], [], [], 0
        for table, state in emitted:
            check_stop()
            states.append(state)
            if table.num_rows:
                waiting.append(table)
                size += table.nbytes
            if size >= self.flush_bytes:
                pieces.append(self._store(waiting))
                states, waiting, size = [self.merge(states)], [], 0
        if waiting:
            pieces.append(self._store(waiting))
        return self.merge(states), pieces

    def _store(self, tables: list[pa.Table]) -> _Cut | _Spilled:
        cut = self._cut(pa.concat_tables(tables))
        if self.folder is None:
            return cut
        path = os.path.join(self.folder, uuid.uuid4().hex)
        (batch,) = cut.table.combine_chunks().to_batches()
        try:
            with pa.OSFile(path, "wb") as file, pa.ipc.new_file(file, batch.schema) as writer:
                for start, stop in pairwise(cut.bounds):
                    writer.write_batch(batch[start:stop])
        except OSError as error:
            raise DataError(
                f"cannot spill to disk: {error}", self.folder, "Set TMPDIR to a disk with room."
            ) from None
        return _Spilled(path)

    def _cut(self, table: pa.Table) -> _Cut:
        if self.buckets == 1:
            return _Cut(table, np.array([0, table.num_rows]))
        shift = np.uint64(65 - self.buckets.bit_length())
        routes = np.concatenate([chunk.to_numpy() for chunk in table[ROUTE].chunks])
        if table.num_columns == 1:
            routes.sort()
            starts = np.searchsorted(routes, np.arange(self.buckets, dtype=np.uint64) << shift)
            return _Cut(pa.table({ROUTE: routes}), np.append(starts, len(routes)))
        numbers = (routes >> shift).astype(np.uint8 if self.buckets <= 256 else np.uint16)
        bounds = np.append(0, np.cumsum(np.bincount(numbers, minlength=self.buckets)))
        return _Cut(table.take(np.argsort(numbers, kind="stable")), bounds)


def run_shuffle(
    request: Shuffle, scheduler: Scheduler, allowance: int | None, account: Callable[..., None]
) -> tuple[Any, list[Any]]:
    """`account` is given each feed's dataset with the outputs of its tasks, and raises errors."""
    folder = scheduler.spill_folder(request.expected_bytes)
    try:
        flush_bytes = min(_FLUSH_BYTES, request.buffer_bytes or _FLUSH_BYTES)
        router = _Router(request.buckets, folder, request.merge, flush_bytes)
        buckets, states, stages = request.buckets, list[Any](), []

        def run_stage(tasks: list[Task], label: str) -> tuple[list[Any], list[Output]]:
            handles = scheduler.start(tasks, label)
            return handles, scheduler.gather(scheduler.derive(_without_pieces, handles))

        def route_again(emit: Callable[..., Any], inputs: list[list[Any]], into: int) -> list[Any]:
            route = partial(_regroup, emit, replace(router, buckets=into))
            handles, outputs = run_stage(
                _bucket_tasks(route, buckets, inputs, scheduler), "joining"
            )
            states.extend(output.results[0][0] for output in outputs)
            return handles

        for feed in request.feeds:
            handles, outputs = run_stage(
                _feed_tasks(feed, router, scheduler, allowance), "shuffling"
            )
            account(feed.dataset, outputs)
            states += [output.results[0][0] for output in outputs]
            stages.append(
                route_again(feed.combine, [handles], buckets) if feed.combine else handles
            )
        if request.regroup:
            emit, wider = request.regroup
            stages, buckets = [route_again(emit, stages, wider)], wider
        tasks = _bucket_tasks(request.reduce, buckets, stages, scheduler)
        return request.merge(states), scheduler.run(tasks, "comparing keys")
    finally:
        if folder:
            shutil.rmtree(folder, ignore_errors=True)


def _feed_tasks(
    feed: Feed, router: _Router, scheduler: Scheduler, allowance: int | None
) -> list[Task]:
    every = feed.dataset.units
    units = every if feed.units is None else [every[unit] for unit in feed.units]
    work = [scan_work(part, unit, len(feed.columns)) * feed.share for part, unit in units]
    batches = batched(units, work, scheduler.workers) if allowance is None else [units]
    route = partial(_route_units, feed.emit, router)
    return [
        Task(
            partial(sweep, batch, feed.dataset.shape, route, allowance),
            held=held_keys(part.file for part, _ in batch),
        )
        for batch in batches
    ]


def _route_units(emit: Callable[..., Any], router: _Router, readers: Iterator[UnitReader]) -> Any:
    return router(pair for reader in readers for pair in emit(reader))


def _regroup(emit: Callable[..., Any], router: _Router, *arguments: Any) -> Output:
    return Output(Meter(), {0: [router(emit(*arguments))]}, {})


def _without_pieces(output: Output) -> Output:
    return replace(output, results={0: [state for state, _ in output.results.get(0, [])]})


def _bucket_tasks(
    function: Callable[..., Any], buckets: int, stages: Sequence[list[Any]], scheduler: Scheduler
) -> list[Task]:
    handles, sizes = [handle for stage in stages for handle in stage], list(map(len, stages))
    return [
        Task(
            partial(_on_bucket, function, number, sizes),
            scheduler.derive(partial(_pieces_for, number), handles),
        )
        for number in range(buckets)
    ]


def _pieces_for(number: int, output: Output) -> list[pa.Table | _Spilled]:
    ((_, pieces),) = output.results[0]
    return [piece.bucket(number) if isinstance(piece, _Cut) else piece for piece in pieces]


def _on_bucket(
    function: Callable[..., Any], number: int, sizes: Sequence[int], *inputs: list[Any]
) -> Any:
    """`inputs` has each task's pieces, stage after stage; `sizes`, each stage's count of tasks."""
    ends = np.cumsum([0, *sizes])
    return function(number, *(_Bucket(number, inputs[a:b]) for a, b in pairwise(ends)))


@record
class _Bucket:
    """The tables that one stage sent to a bucket, read one at a time."""

    number: int
    pieces_by_task: Sequence[list[pa.Table | _Spilled]]

    def __iter__(self) -> Iterator[pa.Table]:
        for piece in chain.from_iterable(self.pieces_by_task):
            check_stop()
            table = piece.bucket(self.number) if isinstance(piece, _Spilled) else piece
            if table.num_rows:
                yield table
