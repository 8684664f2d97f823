"""Carries a shuffle's pieces between a cluster's workers, never through the driver.

Each of B tasks wants a piece of each of I results. Cutting each piece by a task of its own takes
I·B tasks. A large shuffle goes in two steps instead, through bundles of √B results cut for √B
tasks: about 2·I·√B tasks, none of which holds more than one result's worth.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

from dataspot.engine.parcels import Parcel, pack, unpack
from dataspot.records import record

_MOST_DIRECT_PIECES = 2000
_FEWEST_TASKS_TO_BUNDLE = 16

Pieces = dict[tuple[int, int], Any]
"""By the number of the task that takes each, and its place among that task's inputs."""
Submit = Callable[..., list[Any]]
"""Like `Client.map`."""


@record(slots=True)
class Handle:
    future: Any
    cut: Callable[[Any], Any] | None = None
    """What to take of the future's result. It runs where that result is, once a task asks."""


def deliver(inputs: Sequence[Sequence[Handle]], submit: Submit) -> list[list[Any]]:
    """For each task, futures from whose results `arguments` makes its inputs."""
    large = len(inputs) >= _FEWEST_TASKS_TO_BUNDLE and sum(map(len, inputs)) > _MOST_DIRECT_PIECES
    side = math.isqrt(len(inputs)) if large else 1
    cuts: dict[Any, dict[int, Pieces]] = defaultdict(lambda: defaultdict(dict))
    for task, handles in enumerate(inputs):
        for place, handle in enumerate(handles):
            cuts[handle.future][task // side][task, place] = handle.cut
    parts = defaultdict(list)
    for number, (future, groups) in enumerate(cuts.items()):
        # One result after another, so that one that was spilled is read back only once.
        wanted = [pack(group) for group in groups.values()]
        made = submit(_cut, wanted, [future] * len(wanted), priority=len(cuts) - number)
        for group, part in zip(groups, made, strict=True):
            parts[group].append(part)
    if side == 1:
        return [parts[task] for task in range(len(inputs))]
    delivered = []
    for first in range(0, len(inputs), side):
        ours = parts[first // side]
        bundles = submit(_bundle, [ours[at : at + side] for at in range(0, len(ours), side)])
        tasks = range(first, min(first + side, len(inputs)))
        picked = submit(_pick, [task for task in tasks for _ in bundles], bundles * len(tasks))
        delivered += [picked[n * len(bundles) : (n + 1) * len(bundles)] for n in range(len(tasks))]
    return delivered


def arguments(parcels: Sequence[Parcel]) -> list[Any]:
    pieces = _together(parcels)
    return [unpack(pieces[address]) for address in sorted(pieces)]


def _cut(wanted: Parcel, source: Parcel) -> Parcel:
    """Each piece is packed on its own, so later steps pass it on without a copy."""
    result = unpack(source)
    return pack({at: pack(cut(result) if cut else result) for at, cut in unpack(wanted).items()})


def _bundle(parcels: Sequence[Parcel]) -> Parcel:
    return pack(_together(parcels))


def _pick(task: int, bundle: Parcel) -> Parcel:
    return pack({at: piece for at, piece in unpack(bundle).items() if at[0] == task})


def _together(parcels: Sequence[Parcel]) -> Pieces:
    return dict(chain.from_iterable(unpack(parcel).items() for parcel in parcels))
