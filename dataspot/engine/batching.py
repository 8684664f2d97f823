"""Cutting work into tasks. Work is counted in decoded values, or what costs as much."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TypeVar

from dataspot.datasets.reading import Part
from dataspot.formats.frames import Held, MemoryFile
from dataspot.storage.files import File

T = TypeVar("T")

VISIT_WORK = 200_000
_SMALLEST_TASK = 4_000_000
_LARGEST_TASK = 32_000_000
_TASKS_PER_WORKER = 4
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


def visit_work(file: File) -> float:
    if held_keys([file]):
        return _LARGEST_TASK  # A task of its own runs where the table is.
    return VISIT_WORK * (1 if file.filesystem is None else _REMOTE_SLOWDOWN)


def scan_work(part: Part, unit: int, columns: int) -> float:
    if held_keys([part.file]):
        return _LARGEST_TASK
    if not part.format.seekable:
        return part.file.size
    return visit_work(part.file) / 4 + int(part.layout.unit_rows[unit]) * max(1, columns)


def held_keys(files: Iterable[File]) -> list[str]:
    contents = (file.content for file in files if isinstance(file, MemoryFile))
    return list(dict.fromkeys(content.key for content in contents if isinstance(content, Held)))
