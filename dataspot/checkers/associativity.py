"""Whether a function, such as the one that combines partial results, is associative."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import replace
from enum import Enum
from functools import partial
from typing import Any

import numpy as np

from dataspot.checkers.algebra import group_laws
from dataspot.checkers.laws import first_violation
from dataspot.checkers.operations import CountedOperation, Elements
from dataspot.checkers.result import CheckerRun, CheckResult
from dataspot.checkers.sequences import comparable, plain
from dataspot.errors import ConfigError

_IMMUTABLE = frozenset({int, float, str, bytes, bool, type(None)})
_PASS_EQUAL = "Pass equal, a function of two results."


def check_associative(
    operation: Callable[[Any, Any], Any],
    elements: Any,
    *,
    equal: Callable[[Any, Any], Any] | None = None,
    vectorized: bool = False,
    distance: float = 0.01,
    confidence: float = 0.95,
    seed: int | str | None = None,
) -> CheckResult:
    """Bound the share of triples of elements with (a ∘ b) ∘ c ≠ a ∘ (b ∘ c).

    The bound also holds among the triples that have any one element in any one place. Results
    need not be elements, and are compared by `equal` if it is given. Unless it is vectorized, the
    operation gets copies, so it may update an argument in place.
    """
    if not callable(operation):
        hint = "For a table, pass lambda a, b: table[a, b]."
        raise ConfigError("the operation must be a function", hint=hint)
    check, domain = CheckerRun(distance, confidence, seed), Elements(elements, vectorized)
    counted = CountedOperation(operation if vectorized else partial(_on_copies, operation), domain)
    compare: Any = (equal or _equal_arrays) if vectorized else np.frompyfunc(equal or _equal, 2, 1)
    laws = group_laws(
        counted.apply, domain.every, equal=lambda x, y: np.asarray(compare(x, y), bool)
    )
    on_values, trials = laws[0].holds, check.trials()
    laws = [
        replace(law, holds=lambda *numbers: on_values(*(domain.values[n] for n in numbers)))
        for law in laws
    ]
    if laws[0].choices <= 3 * trials:  # Trying every triple is then the cheaper way.
        violation, bound = laws[0].exhaust().witness, 0.0
    else:
        violation, bound = first_violation(laws, trials, check.rng), check.ruled_out(trials)
    return check.result(domain.witness(violation) if violation else bound, counted.queries)


def _on_copies(operation: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    """An operation that returned its updated argument would otherwise always agree with itself."""
    return operation(_copy(left), _copy(right))


def _copy(value: Any) -> Any:
    parts = value if isinstance(value, tuple) else (value,)
    return value if _IMMUTABLE.issuperset(map(type, parts)) else deepcopy(value)


def _equal(first: Any, second: Any) -> bool:
    """By value, through dicts, lists, arrays and frames. NaN equals NaN."""
    if first is second:
        return True
    if hasattr(first, "equals") or hasattr(second, "equals"):  # pandas, Arrow and Polars.
        return type(first) is type(second) and bool(first.equals(second))
    first, second = plain(first), plain(second)
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        return first.keys() == second.keys() and all(_equal(first[k], second[k]) for k in first)
    if isinstance(first, tuple | list) and isinstance(second, tuple | list):
        return len(first) == len(second) and all(map(_equal, first, second))
    kind: Any = type(first)
    if kind is type(second) and kind.__eq__ is object.__eq__ and not isinstance(first, Enum):
        raise ConfigError(f"results of type {kind.__name__} have no ==", hint=_PASS_EQUAL)
    try:
        return bool(comparable(first) == comparable(second))
    except (TypeError, ValueError) as error:
        cause = f"== gives neither True nor False for results of type {kind.__name__}"
        raise ConfigError(cause, hint=_PASS_EQUAL) from error


def _equal_arrays(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first == second) | ((first != first) & (second != second))
