"""A measure's earlier runs: which of them count, and the baseline that they give."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from datetime import datetime
from itertools import islice
from typing import Any

from dataspot.datasets.dataset import Dataset
from dataspot.figures import count
from dataspot.methods.measures.exact import Values
from dataspot.results import SeriesPoint
from dataspot.rules.base import PastRun
from dataspot.rules.literals import number
from dataspot.rules.measuring.comparisons import Comparison, as_array, median_of

RUNS_SHOWN = 30


def scope_fingerprint(dataset: Dataset, sql: list[str], as_of: datetime) -> str:
    """Frames and databases have no version, so for them another day means other data."""
    files = [(part.file.name, part.file.size, part.file.version) for part in dataset.parts]
    day = None if all(version for _, _, version in files) else as_of.date().isoformat()
    where = dataset.source.where and dataset.source.where.text
    return hashlib.sha256(json.dumps([files, day, where, sql]).encode()).hexdigest()


def distinct_runs(
    history: Iterable[PastRun], fingerprint: str, value: Any, as_of: datetime, wanted: int
) -> list[PastRun]:
    """The last `wanted` runs with a value, oldest first, without retries of each other or of this.

    A retry has the same value, and either the same files or, after a failure, the same day: a
    pipeline that is run again writes the same bad data into new files.
    """
    valued, data = [], set()
    for run in history:
        if run.result.value is not None:
            valued.append(run)
            data.add(_marks(run)[-1])
        # More than are wanted, since one of those may be a late retry of an older run.
        if len(data) > wanted + RUNS_SHOWN:
            break
    value = _rounded(value)
    seen, distinct = {(fingerprint, value), (as_of.date().isoformat(), value)}, []
    for run in reversed(valued):
        if seen.isdisjoint(marks := _marks(run)):
            distinct.append(run)
        seen.update(marks)
    return distinct[-wanted:]


def _marks(run: PastRun) -> list[tuple[str, Any]]:
    """Runs that share a mark are retries of each other."""
    result, value = run.result, _rounded(run.result.value)
    files = (result.scope_fingerprint or run.data_fingerprint, value)
    return [files, (run.as_of[:10], value)] if result.verdict == "fail" else [files]


def _rounded(value: Any) -> Any:
    """A float's last digits depend on the order of the rows, which a retry can change."""
    return float(f"{value:.9g}") if isinstance(value, float) else value


def with_earlier_runs(own: Values, runs: list[PastRun], has_history: bool) -> Comparison:
    median = median_of([number(str(run.result.value)) for run in runs])
    reason = "no earlier run on other data has a value" if has_history else "it needs --history"
    return Comparison(
        own=own,
        expected=as_array([median], own.values.type),
        rounding=own.rounding,
        against=f"(the median of {count(len(runs), 'earlier run')})",
        no_counterpart=f"no baseline yet, as {reason}",
    )


def points_of(history: Iterable[PastRun]) -> list[SeriesPoint]:
    """The values of the last runs, oldest first, each with the band that it was held to then."""
    points = []
    for run in islice(history, RUNS_SHOWN):
        result = run.result
        if result.series_of == "runs" and result.series:
            points.append(result.series[-1])
        elif result.value is not None:
            points.append(SeriesPoint(label=run.as_of, value=result.value, verdict=result.verdict))
    return points[::-1]
