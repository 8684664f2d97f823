"""Datasets that the caller hands over as frames."""

from __future__ import annotations

from functools import partial
from typing import Any

from dataspot.datasets.rows import FILE_COLUMN
from dataspot.datasets.source import Source
from dataspot.engine.schedulers import Scheduler
from dataspot.engine.suite import Suite
from dataspot.errors import DataspotError, ValueInDataError
from dataspot.formats.frames import FrameFormat, FrameFragment
from dataspot.libraries import is_from
from dataspot.requests import Open
from dataspot.values.conversion import converts, to_table


def is_dask(value: object) -> bool:
    return is_from("dask.dataframe", value, "DataFrame", "Series")


def is_frame(value: object) -> bool:
    return is_dask(value) or converts(value)


def frame_source(name: str, frame: Any, suite: Suite, scheduler: Scheduler, whole: bool) -> Source:
    """Each partition of a Dask frame counts as a file, and any other frame as one."""
    spec, wanted = suite.datasets[name], None if whole else _columns_read(name, suite)
    try:
        if is_dask(frame):
            # Not `frame[wanted]`: pushing that into a `concat`, Dask's optimizer can lose rows.
            convert = partial(_partition_table, name, wanted)
            contents = scheduler.hold_partitions(frame, convert, f"computing {name}")
            names = [f"partition {number}" for number in range(len(contents))]
        else:
            names, contents = [name], [scheduler.hold(to_table(frame, name, wanted))]
    except DataspotError:
        raise
    except Exception as error:
        raised = f"computing the frame {name!r} raised {type(error).__name__}"
        raise ValueInDataError(f"{raised}: {str(error)[:500]}", redacted=raised) from None
    return Source(
        name,
        list(map(FrameFragment, names, contents)),
        FrameFormat(),
        timezone=spec.timezone,
        missing_columns=spec.missing_columns,
        where=spec.where,
    )


def _columns_read(name: str, suite: Suite) -> set[str] | None:
    """What the rules' first requests ask for. None if some rule may look at any column."""
    clauses, columns = [suite.datasets[name].where], {*suite.datasets[name].show}
    for entry in suite.entries:
        if name not in (entry.dataset, *entry.rule.other_datasets):
            continue
        if entry.rule.runs_code:
            return None
        request = next(entry.rule.checks(suite.context(entry)))
        assert isinstance(request, Open)
        for want in (want for want in request.wants if want.dataset == name):
            if want.peek:
                return None
            columns.update(want.columns)
            clauses.append(want.where)
    return columns.union(*(clause.columns for clause in clauses if clause)) - {FILE_COLUMN}


def _partition_table(name: str, wanted: set[str] | None, number: int, partition: Any) -> Any:
    return to_table(partition, f"{name}, partition {number}", wanted)
