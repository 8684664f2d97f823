"""Axes for the HTML report's pictures. A place on an axis is in percent of its length."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

from dataspot.records import record
from dataspot.results import JsonScalar

_LARGEST, _SMALLEST = 1e200, 1e-200
"""Past these, the arithmetic of an axis could overflow."""
_RATIO_FOR_LOGARITHMS = 200


@record
class Axis:
    low: float
    high: float
    labels: tuple[str, str, str]
    """Of its start, its middle and its end."""
    logarithmic: bool = False

    def place(self, value: float) -> float:
        """A value past either end is put at that end."""
        value, low, high = min(max(value, self.low), self.high), self.low, self.high
        if self.logarithmic:
            value, low, high = map(math.log, (value, low, high))
        return round(100 * (value - low) / (high - low), 2)


def as_number(item: JsonScalar | None) -> float | None:
    """None unless it is a finite number, or the text of one."""
    with suppress(TypeError, ValueError, OverflowError):
        if abs(number := float(item)) < _LARGEST:  # type: ignore[arg-type]
            return number
    return None


def as_seconds(item: JsonScalar | None) -> float | None:
    """None unless it is the text of a date or timestamp."""
    with suppress(TypeError, ValueError, OverflowError):
        moment = datetime.fromisoformat(item)  # type: ignore[arg-type]
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return None


def linear_axis(values: Sequence[float]) -> Axis:
    """Holds all the values, and has round numbers at its ends and in its middle."""
    low, high = min(values), max(values)
    size = max(abs(low), abs(high))
    span = high - low or size or 1.0
    if 0 <= low < span / 2:
        low, span = 0.0, high or span
    power = math.floor(math.log10(max(span, size * 1e-9, _SMALLEST) / 2))
    step = 10.0**power
    first, last = math.floor(low / step), math.ceil(high / step)
    if first == last:
        first, last = first - bool(first), last + 1
    last += (last - first) % 2
    start, middle, end = (_figure(n * step, power) for n in (first, (first + last) // 2, last))
    return Axis(first * step, last * step, (start, middle, end))


def value_axis(values: Sequence[float]) -> Axis:
    """Logarithmic where a linear axis would squeeze most of the values into its start."""
    low, high = min(values), max(values)
    typical = sorted(values)[len(values) // 3]
    if low < _SMALLEST or high < _RATIO_FOR_LOGARITHMS * low or typical > high / 20:
        return linear_axis(values)
    first, last = math.floor(math.log10(low)), math.ceil(math.log10(high))
    last += (last - first) % 2
    start, middle, end = (_figure(10.0**n, n) for n in (first, (first + last) // 2, last))
    return Axis(10.0**first, 10.0**last, (start, middle, end), logarithmic=True)


def _figure(number: float, power: int) -> str:
    """`number` is a whole multiple of 10 to this power."""
    return f"{number:,.{max(0, -power)}f}" if -7 < power < 12 else f"{number:.11g}"
