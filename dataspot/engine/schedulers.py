"""Where tasks run on this machine: on threads, on processes or on the calling thread."""

from __future__ import annotations

import os
import shutil
import tempfile
import threading
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Executor, ThreadPoolExecutor, as_completed
from functools import partial
from typing import Any

import pyarrow as pa

from dataspot.engine.parcels import pack, read_table, unpack, write_table
from dataspot.engine.stopping import stop_when
from dataspot.errors import DataError
from dataspot.formats.frames import Held
from dataspot.records import record

LOCAL_SCHEDULERS = ("threads", "processes", "sync")
_THREADS_FOR_LATENCY = 16
_MAX_SHUFFLE_IN_MEMORY = 1.2e9

Progress = Callable[[str, int, int], None]
"""Told what is being done, how many tasks are finished, and how many there are."""
Convert = Callable[[int, Any], pa.Table]
"""Given a partition's number and the partition."""


@record
class Task:
    function: Callable[..., Any]
    inputs: Sequence[Any] = ()
    """Handles of earlier tasks. Their results are the function's arguments."""
    held: Sequence[str] | None = None
    """If set, the function takes one more argument: these `Held` tables, by key."""


class Scheduler(ABC):
    """Runs tasks. A *handle* stands for a task's result, wherever that is."""

    workers: int
    progress: Progress | None = None

    @abstractmethod
    def start(self, tasks: Sequence[Task], label: str, waits: bool = False) -> list[Any]:
        """Returns handles. `waits` says that the tasks mostly wait on a network."""

    @abstractmethod
    def gather(self, handles: Sequence[Any]) -> list[Any]:
        """The results, on the driver."""

    @abstractmethod
    def derive(self, function: Callable[[Any], Any], handles: Sequence[Any]) -> list[Any]:
        """Handles for a cheap function of each result."""

    @abstractmethod
    def hold(self, table: pa.Table) -> pa.Table | Held:
        """Puts a table where tasks can reach it without a copy for each."""

    @abstractmethod
    def hold_partitions(self, frame: Any, convert: Convert, label: str) -> list[Held]:
        """Computes a Dask frame once, and keeps what `convert` makes of each partition."""

    def require_visible(self, path: str) -> None:  # noqa: B027
        """Raises DataError if a worker cannot see this file of the driver's."""

    @abstractmethod
    def spill_folder(self, expected_bytes: float) -> str | None:
        """A new folder for a shuffle's pieces; None if they are to be passed as they are."""

    @abstractmethod
    def close(self) -> None:
        """Stops what still runs, and removes what was spilled."""

    def run(self, tasks: Sequence[Task], label: str, waits: bool = False) -> list[Any]:
        return self.gather(self.start(tasks, label, waits))


class LocalScheduler(Scheduler):
    """Its handles are the results themselves."""

    def __init__(self, kind: str) -> None:
        self._kind = kind
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self.workers = 1 if kind == "sync" else cores or 1
        self._pools: dict[int, Executor] = {}
        self._stop = threading.Event()
        self._folders: list[str] = []

    def start(self, tasks: Sequence[Task], label: str, waits: bool = False) -> list[Any]:
        calls = [
            partial(task.function, *task.inputs, *([] if task.held is None else [_OnDisk()]))
            for task in tasks
        ]
        self._report(label, 0, len(calls))
        if len(calls) <= 1 or self._kind == "sync":
            results = []
            for call in calls:
                results.append(call())
                self._report(label, len(results), len(calls))
            return results
        if self._kind == "threads":  # Independent calls need no Dask, whose import is slow.
            return self._run_on_threads(calls, label, waits)
        graph = {f"dataspot-{number}": (_Opaque(call),) for number, call in enumerate(calls)}
        return self._compute(graph, list(graph), label)

    def gather(self, handles: Sequence[Any]) -> list[Any]:
        return list(handles)

    def derive(self, function: Callable[[Any], Any], handles: Sequence[Any]) -> list[Any]:
        return [function(handle) for handle in handles]

    def hold(self, table: pa.Table) -> pa.Table | Held:
        if self._kind != "processes":
            return table
        return _spill(os.path.join(self._new_folder(), "table"), table)

    def hold_partitions(self, frame: Any, convert: Convert, label: str) -> list[Held]:
        import dask

        spill = partial(_spill_partition, self._new_folder(), convert)
        # Dask's own choice would order rows by chance, or need the ambient cluster.
        shuffle = dask.config.get("dataframe.shuffle.method", None) or "tasks"
        with dask.config.set({"dataframe.shuffle.method": shuffle}):
            return self._compute(*partition_graph(frame, spill), label)

    def spill_folder(self, expected_bytes: float) -> str | None:
        # Pieces passed between processes would be copied through the driver.
        in_memory = _MAX_SHUFFLE_IN_MEMORY / (50 if self._kind == "processes" else 1)
        return None if expected_bytes <= in_memory else self._new_folder()

    def close(self) -> None:
        self._stop.set()
        # Before waiting, in case the job is killed meanwhile; and after, for files written since.
        self._remove_folders()
        for pool in self._pools.values():
            pool.shutdown(cancel_futures=True)
        self._remove_folders()

    def _new_folder(self) -> str:
        self._folders.append(tempfile.mkdtemp(prefix="dataspot-"))
        return self._folders[-1]

    def _remove_folders(self) -> None:
        for folder in self._folders:
            shutil.rmtree(folder, ignore_errors=True)

    def _report(self, label: str, finished: int, total: int) -> None:
        if self.progress:
            self.progress(label, finished, total)

    def _run_on_threads(
        self, calls: Sequence[Callable[[], Any]], label: str, waits: bool
    ) -> list[Any]:
        pool = self._pool(max(self.workers, _THREADS_FOR_LATENCY) if waits else self.workers)
        futures = [pool.submit(call) for call in calls]
        try:
            for finished, future in enumerate(as_completed(futures), 1):
                future.result()
                self._report(label, finished, len(futures))
        finally:
            for future in futures:  # After a failure, the calls that have not begun are dropped.
                future.cancel()
        return [future.result() for future in futures]

    def _compute(self, graph: dict[Any, Any], keys: list[str], label: str) -> list[Any]:
        wanted, finished = set(keys), 0

        def count(key: Any, *_: object) -> None:
            nonlocal finished
            finished += key in wanted
            self._report(label, finished, len(keys))

        try:
            return list(self._get()(graph, keys, callbacks=[(None, None, None, count, None)]))
        except BrokenExecutor:
            self._pools.pop(self.workers).shutdown()
            hint = "It may have run out of memory; the scheduler `threads` needs less."
            raise DataError("a worker process was killed", hint=hint) from None

    def _get(self) -> Callable[..., Any]:
        if self._kind == "sync":
            from dask.local import get_sync

            return get_sync
        if self._kind == "processes":
            from dask.multiprocessing import get as get_on_processes

            options = {"func_dumps": pack, "func_loads": unpack, "optimize_graph": False}
            return partial(get_on_processes, pool=self._pool(self.workers), chunksize=1, **options)
        from dask.threaded import get

        return partial(get, pool=self._pool(self.workers))

    def _pool(self, size: int) -> Executor:
        if size not in self._pools and self._kind == "processes":
            from dataspot.engine.processes import ProcessPool

            self._pools[size] = ProcessPool(size)
        elif size not in self._pools:
            self._pools[size] = ThreadPoolExecutor(size, "dataspot", stop_when, (self._stop,))
        return self._pools[size]


def partition_graph(frame: Any, function: Callable[[int, Any], Any]) -> tuple[dict, list[str]]:
    """A graph that applies a function to each numbered partition of a Dask frame, and its keys."""
    frame, name = frame.optimize(), f"dataspot_partition-{uuid.uuid4().hex}"
    ours = {
        f"{name}-{number}": (partial(function, number), key)
        for number, key in enumerate(frame.__dask_keys__())
    }
    return {**frame.__dask_graph__(), **ours}, list(ours)


def _spill_partition(folder: str, convert: Convert, number: int, partition: Any) -> Held:
    return _spill(os.path.join(folder, str(number)), convert(number, partition))


def _spill(path: str, table: pa.Table) -> Held:
    try:
        with pa.OSFile(path, "wb") as file:
            write_table(table, file)
    except OSError as error:
        hint = "Set TMPDIR to a disk with room."
        raise DataError(f"cannot spill to disk: {error}", os.path.dirname(path), hint) from None
    return Held(path)


class _OnDisk(dict[str, pa.Table]):
    """Spilled tables are mapped, so a sample loads only the pages that it touches."""

    def __missing__(self, path: str) -> pa.Table:
        with pa.memory_map(path) as file:
            return read_table(file)


@record(eq=False, repr=False)
class _Opaque:
    """Keeps Dask from searching a call's arguments for keys, or printing them."""

    call: Callable[[], Any]

    def __call__(self) -> Any:
        return self.call()
