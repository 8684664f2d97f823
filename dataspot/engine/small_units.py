"""Reads many small row groups, of one file or of several, as one batch.

A rule's step costs as much to start as to run on some 20,000 rows. Without this, a scan of small
files or row groups would spend most of its time starting steps.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import groupby
from typing import TYPE_CHECKING

import pyarrow as pa

from dataspot.datasets.reading import ReadSchema, UnitReader
from dataspot.datasets.rows import Rows, Runs, position_of
from dataspot.engine.stopping import check_stop
from dataspot.errors import DataError
from dataspot.storage.files import Meter

if TYPE_CHECKING:
    from dataspot.engine.tasks import ScanJob, UnitWork

_SMALL_SHARE_OF_BATCH = 1 / 4


def grouped(work: Sequence[UnitWork]) -> Iterator[tuple[bool, list[UnitWork]]]:
    """The work in order, cut into groups, each with whether it can be read as one batch."""
    for jobs, alike in groupby(work, _jobs_if_small):
        if not jobs:
            yield False, list(alike)
            continue
        batch, filled = list["UnitWork"](), 0.0
        for item in alike:
            batch.append(item)
            filled += _share_of_batch(item)
            if filled >= 1:
                yield True, batch
                batch, filled = [], 0
        if batch:
            yield len(batch) > 1, batch


def _share_of_batch(item: UnitWork) -> float:
    layout = item.part.layout
    return layout.unit_rows[item.unit] / layout.batch_rows if layout.batch_rows else 1


def _jobs_if_small(item: UnitWork) -> tuple[int, ...]:
    small = not item.visits and _share_of_batch(item) <= _SMALL_SHARE_OF_BATCH
    return tuple(map(id, item.scans)) if small else ()


def common_schema(jobs: Sequence[ScanJob]) -> ReadSchema | None:
    """All the jobs' columns. None if two jobs read one column in different types."""
    fields: dict[str, pa.Field] = {}
    for job in jobs:
        for field in map(job.shape.schema.field, job.columns):
            if not fields.setdefault(field.name, field).equals(field, check_metadata=True):
                return None
    return ReadSchema(pa.schema(fields.values()), jobs[0].shape.timezone) if fields else None


def read_together(
    items: Sequence[UnitWork], shape: ReadSchema, meter: Meter, held: dict[str, pa.Table]
) -> Rows:
    columns, tables = shape.schema.names, []
    for _, group in groupby(items, lambda item: id(item.part)):
        check_stop()
        part, units = (members := list(group))[0].part, [item.unit for item in members]
        with closing(part.file.open(meter, held)) as source:
            reader = part.format.open(source, part.layout, shape.schema)
            stored = reader.read_units(units, list(filter(part.stores, columns)))
        tables.append(UnitReader(part, reader, units[0], shape).batch(stored, columns, 0).table)
    firsts = [position_of(item.part.number, item.part.first_rows[item.unit]) for item in items]
    lengths = [item.part.layout.unit_rows[item.unit] for item in items]
    table = pa.concat_tables(tables).combine_chunks()
    if table.num_rows != sum(lengths):
        raise DataError("the row groups hold another number of rows than they state")
    return Rows(table, Runs(firsts, lengths))


def each_unit(items: Sequence[UnitWork], rows: Rows) -> Iterator[tuple[UnitWork, Rows]]:
    """The batches that a scan of one unit at a time would have given."""
    offset = 0
    for item in items:
        count, first = item.part.layout.unit_rows[item.unit], int(rows.where[offset])
        yield item, Rows(rows.table.slice(offset, count), range(first, first + count))
        offset += count
