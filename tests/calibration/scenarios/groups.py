"""`per` on partitions, with the defects in the smallest group, and rules with two tolerances."""

from functools import partial

import numpy as np
import pyarrow as pa

from dataspot.stats.intervals import clean_trials_needed
from tests.calibration.cells import Case, Cell
from tests.calibration.files import write_dataset
from tests.calibration.forcing import FORCING
from tests.calibration.placements import ABOVE, BELOW, THRESHOLD

LAYOUT = [[[3000, 3000]], [[520, 480]], [[2000], [1000, 1000]], [[2000]]]
GROUP = np.repeat(np.arange(4), [6000, 1000, 4000, 2000])
SMALLEST = 1
ROW = np.arange(len(GROUP))
KEPT = ROW % 2 == 0
"""Half the rows are in scope, so that witnesses prove only half of a rate."""

ROW_RULE, JOIN = {"range": "k", "min": 0}, {"references": "k", "to": "other"}
_TWO_LOOKS = 2 * 2 * clean_trials_needed(THRESHOLD, 0.025)
SPOT_CHECK = {"detect": THRESHOLD}
TOLERANCE = {"tolerance": THRESHOLD, "max_draws": 4 * _TWO_LOOKS}


def _write(rule, rates, folder):
    """`rates` has each bad group's rate. Its defects are its last rows, which share a page."""
    bad = np.zeros(len(GROUP), bool)
    for group, rate in rates.items():
        rows = ROW[(group == GROUP) & KEPT]
        bad[rows[len(rows) - round(rate * len(rows)) :]] = True
    keys = pa.table({"k": pa.array(np.where(bad, -1 - ROW, ROW), mask=~KEPT)})
    datasets = {"own": write_dataset(folder / "own", keys, LAYOUT, statistics=False)}
    if "to" in rule:
        datasets["other"] = write_dataset(folder / "other", pa.table({"k": ROW}), LAYOUT)
    scopes = [(group == GROUP) & KEPT for group in range(4)] if "per" in rule else [KEPT]
    return Case(rule, datasets, max(float(bad[scope].mean()) for scope in scopes))


def cells():
    everywhere = partial(dict.fromkeys, range(4))
    settings = {
        "smallest group, above, spot check": (SPOT_CHECK, {SMALLEST: ABOVE}),
        "smallest group, above, tolerance": (TOLERANCE, {SMALLEST: ABOVE}),
        "every group, below, tolerance": (TOLERANCE, everywhere(BELOW)),
        "clean, spot check": (SPOT_CHECK, {}),
    }
    for name, rule, method in (("range", ROW_RULE, "rows"), ("references", JOIN, "lookup")):
        for defects, (goal, rates) in settings.items():
            write = partial(_write, rule | goal | {"per": "part"}, rates)
            yield Cell(
                f"{name} per group", defects, write, [f"{method} per group"], FORCING[method]
            )
    for defects, goal, rate in (
        ("above the warning", {"warn_tolerance": THRESHOLD, "tolerance": 0.2}, ABOVE),
        ("above the tolerance", {"warn_tolerance": 0.05, "tolerance": THRESHOLD}, ABOVE),
        ("below the tolerance", {"warn_tolerance": 0.05, "tolerance": THRESHOLD}, BELOW),
    ):
        write = partial(_write, ROW_RULE | TOLERANCE | goal, everywhere(rate))
        yield Cell("range with two tolerances", defects, write, ["rows"])
