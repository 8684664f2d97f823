"""Stopping a run cleanly. Only the main thread receives signals, and it tells the others."""

from __future__ import annotations

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_current = threading.local()
# An orchestrator stops a job with SIGTERM. A closed terminal or SSH session sends SIGHUP.
_ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Stopped(BaseException):
    """Not an Exception, so that nothing takes it for a rule's failure."""


class Signalled(Stopped):
    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.number = number


def stop_when(event: threading.Event) -> None:
    """Makes `check_stop` raise in the calling thread once the event is set."""
    _current.event = event


def check_stop() -> None:
    event = getattr(_current, "event", None)
    if event is not None and event.is_set():
        raise Stopped


@contextmanager
def raising_on_signals() -> Iterator[None]:
    """SIGTERM and SIGHUP raise Signalled, so that the block cleans up.

    A signal that the program handles itself, or ignores as under `nohup`, is left alone.
    """
    is_main = threading.current_thread() is threading.main_thread()
    taken = [n for n in _ENDING_SIGNALS if is_main and signal.getsignal(n) is signal.SIG_DFL]
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1:  # A second one, as from a shell that exits, must not end clean-up.
            raise Signalled(number)

    try:
        for number in taken:
            signal.signal(number, stop)
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
        if received:  # Clean-up may have replaced the exception, as on a closed terminal.
            raise Signalled(received[0])


@contextmanager
def unwinding_on_sigterm() -> Iterator[None]:
    """SIGTERM and SIGHUP still end the process, but only after the block has cleaned up."""
    try:
        with raising_on_signals():
            yield
    except Signalled as stop:
        if signal.getsignal(stop.number) is signal.SIG_DFL:
            signal.raise_signal(stop.number)
        raise
