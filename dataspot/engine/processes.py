"""A pool of worker processes that never run the user's script, and that end with their parent.

A worker of `multiprocessing` imports the main script again, so a script without a `__main__` guard
would start its job once more in each. These workers start from this module instead. They do not
need the script, because tasks carry its classes and functions by value.
"""

from __future__ import annotations

import os
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from functools import partial
from multiprocessing.connection import Connection, Pipe
from queue import SimpleQueue
from typing import Any, NoReturn

_WORKER_PROGRAM = f"""
import sys
socket, sys.path[:] = int(sys.argv[1]), sys.argv[2:]
from {__name__} import serve
serve(socket)
"""


class ProcessPool(ThreadPoolExecutor):
    """Each thread of the pool starts one worker, and waits while that worker runs a call."""

    def __init__(self, size: int) -> None:
        super().__init__(size, "dataspot")
        self._own = threading.local()
        self._workers: list[_Worker] = []
        self._starting = threading.Lock()
        self._closed = False

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **named: Any) -> Future[Any]:
        return super().submit(self._run, partial(function, *arguments, **named))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Kills the workers, so it does not wait for running calls."""
        with self._starting:
            self._closed = True
        for worker in self._workers:
            worker.process.kill()
        super().shutdown(wait, cancel_futures=cancel_futures)
        for worker in self._workers:
            worker.process.wait()

    def _run(self, call: Callable[[], Any]) -> Any:
        if not hasattr(self._own, "worker"):
            with self._starting:
                if self._closed:
                    raise BrokenExecutor("the pool is closed")
                self._own.worker = _Worker()
                self._workers.append(self._own.worker)
        return self._own.worker.run(call)


class _Worker:
    def __init__(self) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-c", _WORKER_PROGRAM, str(theirs.fileno()), *map(str, sys.path)],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C then reaches only the parent, which cleans up.
            )

    def run(self, call: Callable[[], Any]) -> Any:
        try:
            self._connection.send(call)
            result, error = self._connection.recv()
        except (EOFError, OSError):
            raise BrokenExecutor("a worker process has ended") from None
        if error is not None:
            raise error
        return result


def serve(socket: int) -> NoReturn:
    """A worker's main loop."""
    os.set_inheritable(socket, False)  # Left open in a child, it would hide this worker's death.
    connection = Connection(socket)
    calls: SimpleQueue[Callable[[], Any]] = SimpleQueue()
    threading.Thread(target=_receive, args=(connection, calls), daemon=True).start()
    answer: tuple[Any, Exception | None]
    while True:
        try:
            answer = calls.get()(), None
        except Exception as error:
            answer = None, error
        connection.send(answer)
        del answer  # It may be large, and the next call needs the memory.


def _receive(connection: Connection, calls: SimpleQueue[Callable[[], Any]]) -> NoReturn:
    """Has a thread of its own, so that the worker ends in mid-call if its parent dies."""
    try:
        while True:
            calls.put(connection.recv())
    finally:
        os._exit(1)
