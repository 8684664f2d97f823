"""On-line checking: run a costly oracle on a random few of a function's outputs, in production.

Every coin comes from the operating system once the output exists. There is no generator whose
state an adversary could learn, or that two workers could share after a fork or a pickle.
"""

from __future__ import annotations

import functools
import inspect
import logging
import os
import reprlib
import sys
import threading
import time
import types
import weakref
from collections.abc import Callable, Hashable, Iterable
from os import urandom
from typing import Any, Generic, ParamSpec, Self, TypeVar

import numpy as np

from dataspot.errors import ConfigError
from dataspot.stats.arguments import share
from dataspot.stats.tallies import MAX_EXAMPLES, Counts, Tally

__all__ = ["Checked", "Tally", "checked", "checked_rows"]

P = ParamSpec("P")
R = TypeVar("R")

_log = logging.getLogger(__name__)
_alive: weakref.WeakSet[Checked[..., Any]] = weakref.WeakSet()


def checked(
    oracle: Callable[..., Any], *, rate: float
) -> Callable[[Callable[P, R]], Checked[P, R]]:
    """Decorate a function so that a share `rate` of its calls is judged.

    `oracle(output, *args, **kwargs)` says whether the output is good. The output is returned
    whatever the oracle says or raises.
    """
    return lambda function: Checked(function, oracle, rate)


def checked_rows(
    oracle: Callable[..., Any], *, rate: float
) -> Callable[[Callable[P, R]], Checked[P, R]]:
    """Decorate a function from a batch to a batch, so that a share `rate` of its rows is judged.

    The batch is the first argument, and row i of the output belongs to its row i.
    `oracle(output_rows, input_rows, *args, **kwargs)` gives one boolean for each chosen row.
    """
    return lambda function: _CheckedRows(function, oracle, rate)


class Checked(Generic[P, R]):
    """A function under on-line checking, as the decorators return it."""

    def __init__(self, function: Callable[P, R], oracle: Callable[..., Any], rate: float) -> None:
        for name, given in (("function", function), ("oracle", oracle)):
            if not callable(given):
                raise ConfigError(f"the {name} must be callable, not {reprlib.repr(given)}")
            if any(kind(given) for kind in _DEFERRED):
                raise ConfigError(f"the {name} must return its result, not yield or await it")
        functools.update_wrapper(self, function, updated=())
        self._function, self._oracle = function, oracle
        self._rate = share("rate", rate, allow_one=True)
        # Eight random bytes sort below this with probability `rate`.
        self._heads = int(self._rate * 2**64).to_bytes(8) if rate < 1 else b"\xff" * 9
        self._start()
        _alive.add(self)

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        output = self._function(*args, **kwargs)
        if urandom(8) >= self._heads:
            with self._lock:
                self._outputs += 1
            return output
        self._count(1, 1)
        try:
            good = self._oracle(output, *args, **kwargs)
            if not isinstance(good, bool | np.bool_):
                raise TypeError(f"the oracle returned {reprlib.repr(good)}, not True or False")
            witnesses = [] if good else [_describe(output, *args, **kwargs)]
        except Exception as error:
            self._report(1, error)
        else:
            self._judged(int(good), len(witnesses), witnesses)
        return output

    def tally(self) -> Tally:
        """What this object has counted in this process, so far."""
        with self._lock:
            counts = Counts(
                self._attempt,
                self._outputs,
                self._checked,
                self._passed,
                self._failed,
                self._errors,
                self._witnesses,
                self._messages,
                self._rate,
            )
        return Tally({self._key: counts})

    def for_task(self, key: Hashable) -> Self:
        """A copy that counts from zero under `key`. Call it inside the task.

        When tallies merge, only the latest attempt under each key counts.
        """
        if not isinstance(key, Hashable):
            raise ConfigError(f"a task's key must be hashable, unlike a {type(key).__name__}")
        copy = type(self)(self._function, self._oracle, self._rate)
        copy._key = key
        return copy

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> str | tuple[Any, ...]:
        """Counts are not pickled: the copy would report them a second time."""
        module, name = self.__module__, getattr(self, "__qualname__", "")
        found = functools.reduce(
            lambda parent, part: getattr(parent, part, None),
            name.split("."),
            sys.modules.get(module),
        )
        if found is self and module != "__main__":
            return name
        return type(self), (self._function, self._oracle, self._rate)

    def _start(self) -> None:
        self._lock = threading.Lock()
        self._attempt = (time.time_ns(), os.urandom(16).hex())
        self._key: Hashable = self._attempt
        self._outputs = self._checked = self._passed = self._failed = self._errors = 0
        self._witnesses: tuple[str, ...] = ()
        self._messages: tuple[str, ...] = ()

    def _count(self, outputs: int, heads: int) -> None:
        # Counted before the oracle runs, so that until it answers they raise the upper bound.
        with self._lock:
            self._outputs += outputs
            self._checked += heads

    def _judged(self, passed: int, failed: int, witnesses: Iterable[str]) -> None:
        with self._lock:
            self._passed += passed
            self._failed += failed
            self._witnesses = (*self._witnesses, *witnesses)[:MAX_EXAMPLES]

    def _report(self, outputs: int, error: Exception) -> None:
        message = _text.repr(error)
        with self._lock:
            self._errors += outputs
            new = message not in self._messages and len(self._messages) < MAX_EXAMPLES
            if new:
                self._messages += (message,)
        if new:
            name = getattr(self, "__qualname__", "a function")
            _log.warning("Could not check an output of %s", name, exc_info=error)


class _CheckedRows(Checked[P, R]):
    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        if not (args and hasattr(args[0], "__len__")):
            raise ConfigError("the first positional argument must be the batch")
        batch: Any = args[0]
        rows = len(batch)
        output: Any = self._function(*args, **kwargs)
        if (returned := len(output) if hasattr(output, "__len__") else None) != rows:
            self._count(rows, rows)
            self._report(rows, ValueError(f"{rows} rows went in and {returned or 0} came out"))
            return output
        rng = np.random.default_rng(int.from_bytes(urandom(16)))
        chosen = np.sort(rng.choice(rows, rng.binomial(rows, self._rate), replace=False))
        self._count(rows, len(chosen))
        if not len(chosen):
            return output
        try:
            answer = self._oracle(_take(output, chosen), _take(batch, chosen), *args[1:], **kwargs)
            good = np.asarray(answer)
            if good.dtype != bool or good.shape != chosen.shape or np.ma.is_masked(answer):
                raise TypeError("the oracle must return True or False for each row it is given")
            bad = chosen[~good]
            shown = bad[: MAX_EXAMPLES - len(self._witnesses)]
            witnesses = [
                f"row {at}: {_describe(_row(output, at), _row(batch, at))}" for at in shown
            ]
        except Exception as error:
            self._report(len(chosen), error)
        else:
            self._judged(len(chosen) - len(bad), len(bad), witnesses)
        return output


_DEFERRED = (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
_text = reprlib.Repr()
_text.maxother = _text.maxstring = 200


def _describe(output: Any, /, *args: Any, **kwargs: Any) -> str:
    named = (f"{name}={_text.repr(value)}" for name, value in kwargs.items())
    return f"({', '.join([*map(_text.repr, args), *named])}) gave {_text.repr(output)}"


def _take(batch: Any, rows: np.ndarray) -> Any:
    if isinstance(batch, list | tuple | range):
        return [batch[row] for row in rows.tolist()]
    if isinstance(batch, np.ndarray) or not hasattr(batch, "take"):
        return batch[rows]
    return batch.take(rows)  # pandas and Arrow; by position in both.


def _row(batch: Any, position: int) -> Any:
    """One row, in Python's own types where the batch offers them."""
    taken = _take(batch, np.array([position]))
    for method in ("to_pylist", "to_dicts", "tolist", "to_list"):
        if callable(getattr(type(taken), method, None)):
            return getattr(taken, method)()[0]
    return taken.to_dict("records")[0] if hasattr(taken, "iloc") else taken[0]


def _restart_in_child() -> None:
    # The parent still reports what was counted, and one of its threads may have held a lock.
    for function in _alive:
        function._start()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restart_in_child)
