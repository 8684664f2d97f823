"""Running tasks on a `dask.distributed` cluster."""

from __future__ import annotations

import os
import time
import uuid
import warnings
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import dask
import distributed
import pyarrow as pa

from dataspot.engine.exchange import Handle, arguments, deliver
from dataspot.engine.parcels import Parcel, pack, unpack
from dataspot.engine.schedulers import Convert, Scheduler, Task, partition_graph
from dataspot.errors import DataError
from dataspot.formats.frames import Held

_POLL_SECONDS = 0.25
_MOST_TABLES_AT_ONCE = 8
_RESTART_PATIENCE = 6
"""If all workers die, the run waits this many times the cluster timeout for new ones."""


class ClusterScheduler(Scheduler):
    """Every task can be run again from the graph, so losing a worker changes no result."""

    def __init__(self, client: Any, patience: float, cleanup: ExitStack) -> None:
        self._client, self._patience, self._cleanup = client, patience, cleanup
        self._address = client.scheduler.address
        self.workers = max(1, sum(client.nthreads().values()))
        self._held: dict[str, Any] = {}
        self._futures: weakref.WeakSet[Any] = weakref.WeakSet()
        self._label = ""
        self._lost: DataError | None = None

    def start(self, tasks: Sequence[Task], label: str, waits: bool = False) -> list[Any]:
        self._label = label
        with self._on_cluster():
            inputs = deliver([task.inputs for task in tasks], self._submit)
            calls = [pack((task.function, task.held)) for task in tasks]
            tables = [
                [self._held[key] for key in keys] if len(keys) <= _MOST_TABLES_AT_ONCE else []
                for keys in (task.held or () for task in tasks)
            ]
            return [Handle(future) for future in self._submit(_run, calls, inputs, tables)]

    def gather(self, handles: Sequence[Any]) -> list[Any]:
        futures = [handle.future for handle in handles]
        with self._on_cluster():
            if any(handle.cut for handle in handles):
                cuts = [pack(handle.cut or _same) for handle in handles]
                futures = self._submit(_apply, cuts, futures)
            self._wait(futures)
            return [unpack(parcel) for parcel in self._client.gather(futures)]

    def derive(self, function: Callable[[Any], Any], handles: Sequence[Any]) -> list[Any]:
        return [Handle(handle.future, function) for handle in handles]

    def hold(self, table: pa.Table) -> Held:
        # As part of a task, not scattered: scattered data would be lost with its worker.
        with self._on_cluster():
            return self._keep(self._submit(unpack, [pack(table)]))[0]

    def hold_partitions(self, frame: Any, convert: Convert, label: str) -> list[Held]:
        self._label = label
        # Without a default client Dask would shuffle through one machine's disk.
        shuffle = dask.config.get("dataframe.shuffle.method", None) or "p2p"
        with self._on_cluster():
            settings = {"scheduler": self._client, "dataframe.shuffle.method": shuffle}
            with dask.config.set(settings), self._client.as_current():
                graph, keys = partition_graph(frame, convert)
            futures = self._client.get(graph, keys, sync=False)
            self._futures.update(futures)
            self._wait(futures)
        return self._keep(futures)

    def require_visible(self, path: str) -> None:
        with self._on_cluster():
            seen = self._client.run(os.path.exists, path, on_error="ignore")
        if blind := [address for address, exists in seen.items() if not exists]:
            hint = "Use object storage, or a disk that every worker has at the same path."
            raise DataError(f"worker {blind[0]} does not see this file", path, hint)

    def spill_folder(self, expected_bytes: float) -> None:
        """Dask's workers spill to disk on their own."""

    def close(self) -> None:
        with suppress(OSError), self._cleanup:
            # Not `Client.cancel`, which breaks the connection if a dependent was released before.
            for future in list(self._futures):
                future.release()

    def _keep(self, futures: Sequence[Any]) -> list[Held]:
        self._held |= {future.key: future for future in futures}
        return [Held(future.key) for future in futures]

    def _submit(self, function: Any, *columns: Sequence[Any], priority: int = 0) -> list[Any]:
        if not columns[0]:
            return []
        name = f"dataspot_{function.__name__.strip('_')}-{uuid.uuid4().hex}"
        keys = [f"{name}-{number}" for number in range(len(columns[0]))]
        futures = self._client.map(function, *columns, key=keys, priority=priority)
        self._futures.update(futures)
        return futures

    def _wait(self, futures: Sequence[Any]) -> None:
        """Dask itself would wait for ever on a cluster whose workers are gone."""
        last_had_workers = time.monotonic()
        while pending := [future for future in futures if future.status != "finished"]:
            for future in pending:
                if future.status in ("error", "cancelled"):
                    future.result()
            if self.progress:
                self.progress(self._label, len(futures) - len(pending), len(futures))
            try:
                pending[-1].exception(timeout=_POLL_SECONDS)
            except TimeoutError:
                if self._client.nthreads():
                    last_had_workers = time.monotonic()
                elif time.monotonic() - last_had_workers > self._patience * _RESTART_PATIENCE:
                    raise self._give_up("the cluster lost all its workers") from None

    @contextmanager
    def _on_cluster(self) -> Iterator[None]:
        if self._lost:
            raise self._lost
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                yield
        except distributed.KilledWorker:
            hint = "Give the workers more memory, and see their logs."
            raise DataError("a task killed several workers in turn", self._address, hint) from None
        except Exception as error:
            if self._client.status != "running" or isinstance(error, CancelledError):
                raise self._give_up("the scheduler went away, or cancelled the work") from None
            raise

    def _give_up(self, cause: str) -> DataError:
        self._lost = DataError(cause, self._address, "See the cluster's logs, and run it again.")
        return self._lost


class _Tables(dict[str, pa.Table]):
    """A task that walks through many partitions fetches them one by one, and keeps none."""

    def __missing__(self, key: str) -> pa.Table:
        with distributed.worker_client() as client:
            return client.submit(_same, distributed.Future(key, client), pure=False).result()


def _run(call: Parcel, inputs: Sequence[Parcel], tables: Sequence[pa.Table]) -> Parcel:
    function, keys = unpack(call)
    held = [] if keys is None else [_Tables(zip(keys, tables, strict=False))]
    return pack(function(*arguments(inputs), *held))


def _apply(function: Parcel, value: Parcel) -> Parcel:
    return pack(unpack(function)(unpack(value)))


def _same(value: Any) -> Any:
    return value
