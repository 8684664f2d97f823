"""What the HTML report draws for a rule. Coordinates are in percent, from the top left corner."""

from __future__ import annotations

import re
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import accumulate, groupby, pairwise

from dataspot.figures import count
from dataspot.records import record
from dataspot.reports import phrases
from dataspot.reports.axes import Axis, as_number, as_seconds, linear_axis, value_axis
from dataspot.results import Distributions, JsonScalar, RuleResult, SeriesPoint, ValueShare

_POINTS_NAMED = 5
_TAIL = 0.005
"""A few outliers, up to this share at each end, do not stretch the axis of a distribution."""


def has_picture(rule: RuleResult) -> bool:
    return bool(rule.distributions and rule.distributions.shares) or len(rule.series) > 1


@record
class Curves:
    """Two cumulative distributions."""

    ours: str
    theirs: str
    """SVG paths."""
    labels: Sequence[str]
    scale: str
    """How the values are spaced, if not in proportion."""
    widest: ValueShare
    widest_at: float


def curves(compared: Distributions) -> Curves:
    shares = compared.shares
    gaps = [round(abs(each.share - each.other_share), 12) for each in shares]
    widest = gaps.index(max(gaps))
    places, labels, scale = _spacing(shares, widest)

    def path(heights: Sequence[float]) -> str:
        steps = (f"H{x:g}V{_down(y):g}" for x, y in zip(places, heights, strict=True))
        return f"M0 100{''.join(steps)}H100"

    ours, theirs = path([s.share for s in shares]), path([s.other_share for s in shares])
    return Curves(ours, theirs, labels, scale, shares[widest], places[widest])


def _spacing(shares: Sequence[ValueShare], widest: int) -> tuple[list[float], Sequence[str], str]:
    numbers = [as_number(each.label) for each in shares]
    body = _without_tails(shares, [number is not None for number in numbers])
    shown = [
        number
        for at, number in enumerate(numbers)
        if number is not None and (at == widest or at in body)
    ]
    if not shown:
        last = len(shares) - 1
        labels = [shares[at].label or "" for at in (0, last // 2, last)]
        places = [round(100 * (at + 0.5) / len(shares), 2) for at in range(len(shares))]
        return places, labels, "Values are evenly spaced, in order."
    axis, first = value_axis(shown), numbers.index(shown[0])
    # What is no finite number goes at an end: minus infinity first, and all else last.
    places = [
        (0.0 if at < first else 100.0) if number is None else axis.place(number)
        for at, number in enumerate(numbers)
    ]
    return places, axis.labels, "The scale is logarithmic." if axis.logarithmic else ""


def _without_tails(shares: Sequence[ValueShare], finite: Sequence[bool]) -> range:
    """The places of the finite values, less the outliers of both sides together."""
    up_to = [0.0, *(each.share + each.other_share for each in shares)]
    own = [(b - a) if keep else 0 for (a, b), keep in zip(pairwise(up_to), finite, strict=True)]
    totals = list(accumulate(own))
    return range(bisect(totals, _TAIL), bisect(totals, totals[-1] - _TAIL) + 1)


def _down(share: float) -> float:
    return round(100 * (1 - min(share, 1)), 2)


def categories(compared: Distributions) -> list[tuple[str, list[tuple[float, float]]]]:
    """Each value's label, and for each side its share and the length of its bar."""
    rows = [
        (each.label or f"value {number}", [each.share, each.other_share])
        for number, each in enumerate(compared.shares, 1)
    ]
    rest = [max(0.0, round(1 - sum(pair[side] for _, pair in rows), 12)) for side in (0, 1)]
    if any(rest):
        rows.append(("all others", rest))
    longest = max(max(pair) for _, pair in rows)
    return [(label, [(s, round(100 * s / longest, 2)) for s in pair]) for label, pair in rows]


@record
class Dot:
    point: SeriesPoint
    x: float
    y: float | None
    """None for a value that is missing, or is no finite number."""

    @property
    def title(self) -> str:
        point = self.point
        value = "no value" if point.value is None else phrases.figure(point.value)
        ends = (("at least", point.min), ("at most", point.max))
        band = " and ".join(f"{end} {phrases.figure(v)}" for end, v in ends if v is not None)
        parts = [f"{phrases.name(point.label)}: {value}", band and f"allowed {band}", point.verdict]
        return "; ".join(filter(None, parts))


@record
class Series:
    """A measure over its groups or runs."""

    dots: list[Dot]
    line: str
    band: str
    """SVG paths. Either may be empty."""
    heights: Sequence[str]
    labels: Sequence[str]
    """Of every point, or of the first and the last."""


def series(rule: RuleResult) -> Series | None:
    """None if the values are neither numbers nor times."""
    points = rule.series
    items = [item for point in points for item in (point.value, point.min, point.max)]
    if (found := _height_axis(items)) is None:
        return None
    axis, read = found
    width = 100 / len(points)

    def y(item: JsonScalar | None) -> float | None:
        return None if (number := read(item)) is None else round(100 - axis.place(number), 2)

    dots = [Dot(p, round((at + 0.5) * width, 2), y(p.value)) for at, p in enumerate(points)]
    band, start = "", 0
    for (low, high), run in groupby(points, lambda point: (point.min, point.max)):
        stop = start + len(list(run))
        if low is not None or high is not None:
            top, bottom = y(high) or 0, 100 if y(low) is None else y(low)
            band += (
                f"M{start * width:.2f} {top:g}H{stop * width:.2f}V{bottom:g}H{start * width:.2f}z"
            )
        start = stop
    # A line would suggest a trend among groups that have no order, such as countries.
    in_order = rule.series_of == "runs" or all(point.label[-1:].isdigit() for point in points)
    joined = [f"{dot.x:g} {dot.y:g}" for dot in dots if dot.y is not None and in_order]
    named = points if len(points) <= _POINTS_NAMED else [points[0], points[-1]]
    labels = [_without_seconds(p.label) if rule.series_of == "runs" else p.label for p in named]
    return Series(dots, f"M{'L'.join(joined)}" if joined else "", band, axis.labels[::-1], labels)


def _without_seconds(moment: str) -> str:
    return re.sub(r"T00:00:00.*|T(\d\d:\d\d):.*", r" \1", moment).strip()


def _height_axis(
    items: Sequence[JsonScalar | None],
) -> tuple[Axis, Callable[[JsonScalar | None], float | None]] | None:
    """With the function that reads a value as a number on that axis."""
    if numbers := [number for number in map(as_number, items) if number is not None]:
        return linear_axis(numbers), as_number
    times = {seconds: str(item) for item in items if (seconds := as_seconds(item)) is not None}
    if len(times) < 2:
        return None
    first, last = min(times), max(times)
    return Axis(first, last, (times[first], "", times[last])), as_seconds


def past_in_words(rule: RuleResult) -> str:
    """Such as "12 earlier runs: 11 pass, 1 fail"."""
    verdicts = Counter(past.verdict for past in rule.past_verdicts)
    tally = ", ".join(f"{number} {verdict}" for verdict, number in verdicts.most_common())
    return f"{count(len(rule.past_verdicts), 'earlier run')}: {tally}"
