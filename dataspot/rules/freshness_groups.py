"""`freshness` with `per`: every group needs a fresh value of its own."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa

from dataspot.datasets.rows import ROW_BITS
from dataspot.figures import count
from dataspot.methods.check import Measurement
from dataspot.methods.facts import finding
from dataspot.methods.group_counts import group_key, group_name, numbered
from dataspot.methods.group_sampling import Partitions
from dataspot.methods.measured_value import MeasuredValue
from dataspot.methods.scope import Side
from dataspot.methods.tally import MAX_EXAMPLES, examples_of
from dataspot.requests import Scan, Steps, Visit
from dataspot.results import GroupValue
from dataspot.rules.newest import NO_VALUE, ONLY_AHEAD, GroupAges, GroupSearch, Newest
from dataspot.values.families import is_text

Judge = Callable[[Newest, int, bool], Measurement]
"""The finding for one group: from its newest value, the time, and whether all rows were read."""


def find_by_group(side: Side, search: GroupSearch, judge: Judge) -> Steps[Measurement]:
    """Statistics may point to a fresh row in each partition. Anything else takes a scan."""
    dataset, field = side.dataset, search.search.field
    partitions = Partitions.of(dataset, search.per)
    if partitions and dataset.seekable and not is_text(field.type):
        highs = dataset.claims(field.name).highs
        units = [
            int(units[best])
            for units in partitions.units
            for best in search.search.promising([highs[unit] for unit in units])
        ]
        answers = yield from Visit(dataset, dict.fromkeys(units, search.in_best_blocks))
        for found in search.merge(list(answers.values())):
            if (found.ages <= search.max_age / 1e9).sum() == len(partitions.units):
                return _finding(side, search, found, judge, scanned=False)
    reading = side.scope.reading([field.name])
    for found in (yield from Scan(dataset, reading, search.among, search.merge)):
        return _finding(side, search, found, judge, scanned=True)
    return judge(Newest(), search.now, True)


def _finding(
    side: Side, search: GroupSearch, found: GroupAges, judge: Judge, scanned: bool
) -> Measurement:
    members, ages = found.members, found.ages
    keys, unfilled = members.table.select(search.per), _unfilled_folders(side, found)
    total = count(len(ages) + len(unfilled), "group")
    stale = np.flatnonzero((ages > search.max_age / 1e9) & (ages != NO_VALUE))
    stale = stale[np.argsort(-ages[stale], kind="stable")]
    blank = np.flatnonzero(ages == NO_VALUE)
    if not len(stale) and (len(blank) or len(unfilled)):
        key = group_key(keys, int(blank[0])) if len(blank) else group_key(unfilled, 0)
        plain = f"no value in scope in {len(blank) + len(unfilled):,} of {total}"
        remark = f"{plain}, such as {group_name(key)}"
        return finding(remark, False, decoded=True, empty=True, without_values=plain)
    worst = int(stale[0] if len(stale) else ages.argmax())
    newest = search.search.among(members.take(np.array([worst]))).newest
    alone = judge(found.overall._replace(newest=newest), search.now, scanned)
    summary = f"{len(stale):,} of {total} failed" if len(stale) else f"{total} passed"
    listed = stale[:MAX_EXAMPLES]
    failing = tuple(
        GroupValue(group_key(keys, n), None if ages[n] == ONLY_AHEAD else round(float(ages[n]), 3))
        for n in listed.tolist()
    )
    value = alone.value or MeasuredValue(of="seconds of age", quotes_data=True)
    return finding(
        f"{summary}; in {group_name(group_key(keys, worst))}: {alone.remark}",
        examples_of(members, listed, [*search.per, search.search.field.name]),
        decoded=alone.basis == "exact",
        without_values=f"{summary}; in the oldest: {alone.remark_without_values}",
        value=replace(value, failing_groups=failing),
    )


def _unfilled_folders(side: Side, found: GroupAges) -> pa.Table:
    """The keys of the partitions without a row in scope. As for `row_count`, they are groups."""
    dataset, per = side.dataset, side.scope.per
    if not dataset.constant_in_files(per):
        return pa.table({})
    files = np.array([part.number for part in dataset.parts])
    keys = dataset.source.constants(files.tolist(), per)
    numbers, firsts = numbered(keys, per)
    filled = numbers[np.isin(files, found.members.positions >> ROW_BITS)]
    return keys.take(np.delete(firsts, filled))
