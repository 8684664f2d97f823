"""Either of two equal files can be counted as out of order. Reports blame the later written."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any

from dataspot.datasets.rows import file_and_row
from dataspot.methods.check import Check, Measurement
from dataspot.methods.tally import Example, fairest


def blaming_copies(check: Check, found: Measurement) -> Measurement:
    """Moves the blame from each file whose witnesses all conflict with one later copy of it."""
    if check.relation is None or check.other is not None:
        return found
    rivals = defaultdict(set)
    for example in found.seen.examples:
        rivals[_file_of(example)].add(_file_of(example.other))
    copies = {
        file: rival
        for file, (rival, *others) in rivals.items()
        if file is not None and rival is not None and not others
        if _is_later_copy(check, rival, file)
    }
    if not copies:
        return found
    by_file = Counter[int]()
    for file, violations in found.seen.by_file.items():
        by_file[copies.get(file, file)] += violations
    examples = [
        replace(e.other, other=replace(e, other=None)) if e.other and _file_of(e) in copies else e
        for e in found.seen.examples
    ]
    return replace(found, seen=replace(found.seen, by_file=by_file, examples=fairest(examples)))


def _file_of(example: Example | None) -> int | None:
    return (
        None if example is None or example.position is None else file_and_row(example.position)[0]
    )


def _is_later_copy(check: Check, copy: int, original: int) -> bool:
    """Files count as copies if their statistics give the check's columns the same ranges."""
    order = check.side.dataset.source.write_order
    is_later = order[copy] > order[original] if order else copy > original
    ranges = _ranges(check, copy) if is_later else None
    return ranges is not None and ranges == _ranges(check, original)


def _ranges(check: Check, file: int) -> list[tuple[Any, Any]] | None:
    dataset = check.side.dataset
    part, ranges = next(part for part in dataset.parts if part.number == file), []
    for name in check.columns:
        claims = part.claims(dataset.schema.field(name))
        if None in claims.lows or None in claims.highs:
            return None
        ranges.append((min(claims.lows), max(claims.highs)))
    return ranges or None
