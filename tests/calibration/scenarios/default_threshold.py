"""The core methods at the default threshold of 1%, on data of which a run reads only a part."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tests.calibration.cells import Case, Cell
from tests.calibration.files import write_dataset
from tests.calibration.forcing import FORCING
from tests.calibration.scenarios.core import JOINS, PAIRS, RANGE, SORTED, UNIQUE

THRESHOLD, ABOVE, BELOW = 0.01, 0.0102, 0.0098
ROWS, PAGE_ROWS = 200_000, 100
_PAGES_BY_GROUP = [[30], [150, 50], [400], [500, 500, 370]]
_LAYOUT = [[[PAGE_ROWS] * pages for pages in file] for file in _PAGES_BY_GROUP]
_FIRST_LOOK = 437

_PAGES = np.arange(ROWS).reshape(-1, PAGE_ROWS)
_PLACES = {
    # Only odd pages, so that a bad page can be a copy of the one before it.
    "whole pages": np.random.default_rng(1).permutation(_PAGES[1::2]).ravel(),
    "one file": np.random.default_rng(2).permutation(_PAGES[31:230:2].ravel()),
}
"""The rows that may be bad. Defects take them in this order until the rate is reached."""


class _Setting(NamedTuple):
    place: str
    rate: float
    looks: int | None = None
    """As many as `max_draws` allows under a tolerance. None for a spot check."""

    def __str__(self):
        goal = "tolerance" if self.looks else "spot check"
        return f"{self.place}, {'above' if self.rate > THRESHOLD else 'below'}, {goal}"


_BOTH_SIDES = [_Setting("whole pages", ABOVE), _Setting("one file", BELOW, looks=2)]


def _pages_written_twice(bad, live):
    """With scattered keys, this is the case that attains the birthday bound."""
    keys = np.random.default_rng(3).permutation(ROWS)
    return {"own": {"k": np.where(bad, np.roll(keys, PAGE_ROWS), keys)}}


def _write(subject, setting, folder):
    def spoiled(count):
        bad = np.zeros(ROWS, bool)
        bad[_PLACES[setting.place][:count]] = True
        tables = subject.tables(bad, np.ones(ROWS, bool))
        lists = ({name: column.tolist() for name, column in t.items()} for t in tables.values())
        return tables, subject.rate(*lists)

    count = round(setting.rate * ROWS)
    tables, rate = spoiled(count)
    if rate != setting.rate:  # A rate of pairs is only proportional to the bad rows.
        tables, rate = spoiled(round(count * setting.rate / rate))
    assert abs(rate - setting.rate) < ABOVE - THRESHOLD, "the defects do not fit there"
    # Statistics would lead `range` to every bad row, and then the draws would not matter.
    datasets, statistics = {}, subject is not RANGE
    for name, columns in tables.items():
        schema = pa.schema(pa.field(column, pa.int64(), nullable=False) for column in columns)
        table = pa.table(columns, schema)
        datasets[name] = write_dataset(folder / name, table, _LAYOUT, statistics)
    rule = subject.rule
    if setting.looks:
        rule = rule | {"tolerance": THRESHOLD, "max_draws": _FIRST_LOOK << (setting.looks - 1)}
    return Case(rule, datasets, rate)


def _cells(name, subject, method, settings=_BOTH_SIDES):
    # Under a tolerance, a birthday test that finds a repeat goes on with a lookup.
    methods = [method, "streaming lookup"] if method == "birthday" else [method]
    scenario, patches = f"{name}, {method}, at 1%", FORCING.get(method, ())
    return [
        Cell(scenario, str(setting), partial(_write, subject, setting), methods, patches)
        for setting in settings
    ]


def cells():
    scattered_keys = replace(UNIQUE, tables=_pages_written_twice)
    return [
        *_cells("range", RANGE, "rows", [*_BOTH_SIDES, _Setting("whole pages", ABOVE, looks=6)]),
        *_cells("references", JOINS["references"], "rows"),
        *_cells("references", JOINS["references"], "lookup"),
        *_cells("references", JOINS["references"], "streaming lookup"),
        *_cells("disjoint", JOINS["disjoint"], "lookup"),
        *_cells("reconcile", JOINS["reconcile"], "lookup"),
        *_cells("unique", UNIQUE, "lookup"),
        *_cells("unique", scattered_keys, "streaming lookup"),
        *_cells("unique", scattered_keys, "birthday"),
        # A displaced page makes its neighbours suspect too, so `upper` would never be tested.
        *_cells("sorted", SORTED, "fences", [s._replace(place="one file") for s in _BOTH_SIDES]),
        *_cells("order_consistent", PAIRS, "pairs"),
    ]
