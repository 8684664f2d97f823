"""Shortens the command's start and exit. A library may not do these things to its host process."""

from __future__ import annotations

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


def tune_interpreter() -> None:
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # Looking for them is slow.
    # NumPy's idle BLAS threads would otherwise keep the other cores busy for the first 0.1 s.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    # Imports make many objects and no garbage: collecting would take a fifth of a small run.
    gc.set_threshold(200_000)
    sys.setswitchinterval(0.0005)  # A thread that has decoded a page gets back to work sooner.


@contextmanager
def quick_exit() -> Iterator[None]:
    """Ends the process without freeing each module's objects, which takes longer than a small scan.

    Threads are still joined, and libraries' exit handlers still run: they are registered later, so
    they come first. Users' code gets an ordinary exit, since that closes the files it left open.
    """
    status: object = None

    def end() -> None:
        if isinstance(status, int) and "dataspot.usercode" not in sys.modules:
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(status)

    atexit.register(end)
    try:
        yield
    except SystemExit as leaving:
        status = leaving.code
        raise


class _NoPandas:
    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def hide_pandas_from_arrow() -> None:
    """pyarrow imports pandas to ask whether its input is a Series, which is slow.

    It tries only once, so this makes it try while pandas cannot be imported. Other code can still
    import pandas, but pyarrow no longer knows its missing values, so users' code must not follow.
    """
    if "pyarrow" in sys.modules:  # The command was called from a program that uses it.
        return
    import pyarrow as pa

    finder = _NoPandas()
    sys.meta_path.insert(0, finder)
    try:
        pa.array([0])
    finally:
        sys.meta_path.remove(finder)
