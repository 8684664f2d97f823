"""Where defects go, and the cells that any rule on rows gets from them."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dataspot.stats.intervals import clean_trials_needed
from tests.calibration.cells import Case, Cell, Patch
from tests.calibration.files import write_dataset

THRESHOLD, ABOVE, BELOW = 0.1, 0.102, 0.098
_FIRST_LOOK = clean_trials_needed(THRESHOLD, 0.025)
ROWS = 2400
LAYOUT = [[[150, 150]], [[340, 140]], [[420, 600, 600]]]
FILE = np.repeat(np.arange(3), [300, 480, 1620])
ROW = np.arange(ROWS)
PAGE_STARTS = np.cumsum([0, *(rows for file in LAYOUT for group in file for rows in group)])
FAR = 10**6
"""Beyond every clean value."""

_PAGE = np.searchsorted(PAGE_STARTS, ROW, "right") - 1
_FROM_EDGE = np.minimum(ROW - PAGE_STARTS[_PAGE], PAGE_STARTS[_PAGE + 1] - 1 - ROW)
_SHUFFLED = np.random.default_rng(1).permutation(ROWS)
_HALF = np.random.default_rng(2).random(ROWS) < 0.5

PLACES = {
    "scattered": _SHUFFLED,
    "one page": ROW[_PAGE == 2],
    "one file": ROW[FILE == 1][::-1],
    "smallest file": ROW[FILE == 0],
    "largest file": _SHUFFLED[FILE[_SHUFFLED] == 2],
    "boundaries": np.argsort(_FROM_EDGE, kind="stable"),
}
"""The rows that may be bad. Defects take them in this order until the rate is reached."""


class Setting(NamedTuple):
    place: str
    rate: float
    goal: str
    statistics: str = "true"
    scope: str = "all"
    """Or `nulls` or `where`, which leave half the rows."""
    looks: int = 2
    """As many as `max_draws` allows under a tolerance."""

    def __str__(self):
        side = f"{self.place}, {'above' if self.rate > THRESHOLD else 'below'}"
        goal = "spot check" if self.goal == "detect" else self.goal
        parts = [side if self.rate else "clean", goal, f"{self.statistics} statistics"]
        if self.scope != "all":
            parts.append(self.scope)
        return ", ".join(parts)


SETTINGS = (
    Setting("scattered", BELOW, "detect", scope="where"),
    Setting("one page", ABOVE, "detect", scope="nulls"),
    Setting("one file", BELOW, "tolerance"),
    Setting("smallest file", ABOVE, "detect"),
    Setting("largest file", ABOVE, "tolerance"),
    Setting("boundaries", BELOW, "detect"),
    Setting("one page", ABOVE, "detect", "false"),
    Setting("one file", BELOW, "tolerance", "false"),
    Setting("one page", ABOVE, "detect", "absent"),
    Setting("scattered", 0, "detect"),
)


def halved(settings):
    """For methods that decode all the data: in half the rows, witnesses prove half the rate."""
    return [s._replace(scope="nulls") if s.scope == "all" else s for s in settings]


@dataclass(frozen=True)
class Subject:
    """A rule, and how to spoil its data."""

    rule: dict
    tables: Callable
    """From masks of the bad rows and of those in scope, the columns of `own` and of `other`."""
    rate: Callable
    """From those datasets' rows in scope, as lists by column."""
    symmetric: bool = False
    """Whether `other` has the same scope."""


@dataclass(frozen=True)
class Scenario:
    name: str
    subject: Subject
    methods: Collection[str]
    patches: Sequence[Patch] = ()
    layout: list = field(default_factory=lambda: LAYOUT)
    settings: Sequence[Setting] = SETTINGS
    control: bool = False

    def cells(self):
        return [
            Cell(
                self.name,
                str(setting),
                partial(self._write, setting),
                self.methods,
                self.patches,
                setting.statistics == "false",
                self.control,
            )
            for setting in self.settings
        ]

    def _write(self, setting, folder):
        subject, live = self.subject, ROW >= 0 if setting.scope == "all" else _HALF
        candidates = PLACES[setting.place][live[PLACES[setting.place]]]

        def tables(count):
            return subject.tables(np.isin(ROW, candidates[:count]), live)

        def scope(name):
            return live if name == "own" or subject.symmetric else ROW >= 0

        def rate(count):
            return subject.rate(*(_rows(t, scope(name)) for name, t in tables(count).items()))

        count = bisect_left(range(len(candidates)), setting.rate, key=rate)
        assert abs(rate(count) - setting.rate) < ABOVE - THRESHOLD, "the defects do not fit there"
        datasets, clean = {}, tables(0)
        for name, columns in tables(count).items():
            table = partial(_table, scope(name), setting.scope)
            claimed = table(_misclaimed(clean[name])) if setting.statistics == "false" else None
            datasets[name] = write_dataset(
                folder / name, table(columns), self.layout, setting.statistics != "absent", claimed
            )
        rule = {**subject.rule, setting.goal: THRESHOLD}
        if setting.goal == "tolerance":
            rule["max_draws"] = round(_FIRST_LOOK * 2 ** (setting.looks - 1) / live.mean())
        if setting.scope == "where":
            rule["where"] = "kept = 1"
            if subject.symmetric:
                rule["to_where"] = "kept = 1"
        return Case(rule, datasets, rate(count))


def _rows(columns, live):
    return {name: values[live].tolist() for name, values in {**columns, "part": FILE}.items()}


def _table(live, scope, columns):
    if scope == "nulls":
        return pa.table({name: pa.array(values, mask=~live) for name, values in columns.items()})
    columns = {**columns, "kept": live.astype(np.int64)}
    return pa.table(columns, pa.schema(pa.field(name, pa.int64(), False) for name in columns))


def _misclaimed(columns):
    """False statistics describe the clean data, and put two pages where no value is."""
    return {name: values + 9 * FAR * np.isin(_PAGE, (0, 2)) for name, values in columns.items()}
