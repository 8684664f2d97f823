"""Cutting work into tasks. Work is counted in decoded values, or what costs as much."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TypeVar

from dataspot.datasets.fragments import Fragment
from dataspot.datasets.reading import Part

T = TypeVar("T")

VISIT_WORK = 200_000
_SMALLEST_TASK = 1_000_000
_LARGEST_TASK = 32_000_000
_TASKS_PER_WORKER = 8
_REMOTE_SLOWDOWN = 20


def batched(items: Sequence[T], work: Sequence[float], workers: int) -> list[list[T]]:
    """Consecutive items: enough tasks to balance the workers, none too small to be worth it."""
    target = min(_LARGEST_TASK, max(_SMALLEST_TASK, sum(work) / (_TASKS_PER_WORKER * workers)))
    batches: list[list[T]] = []
    load = float(target)
    for item, weight in zip(items, work, strict=True):
        if load >= target:
            batches.append([])
            load = 0
        batches[-1].append(item)
        load += weight
    return batches


def visit_work(file: Fragment) -> float:
    if file.held_key:
        return _LARGEST_TASK  # A task of its own runs where the table is.
    return VISIT_WORK * (_REMOTE_SLOWDOWN if file.remote else 1)


def footer_work(file: Fragment) -> float:
    """A local footer is all Python work, which is slower on several threads than on one."""
    return visit_work(file) if file.remote or file.held_key else VISIT_WORK / 100


def scan_work(part: Part, unit: int, columns: int) -> float:
    if part.file.held_key:
        return _LARGEST_TASK
    if not part.format.seekable:
        return part.file.size
    return visit_work(part.file) / 4 + int(part.layout.unit_rows[unit]) * max(1, columns)


def held_keys(files: Iterable[Fragment]) -> list[str]:
    return list(dict.fromkeys(key for file in files if (key := file.held_key)))
