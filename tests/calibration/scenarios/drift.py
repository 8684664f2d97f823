"""`drift`, with distances just above and just below the tolerance."""

from collections import Counter
from functools import partial

import numpy as np
import pyarrow as pa
from scipy.stats import ks_2samp

from tests.calibration.cells import Case, Cell
from tests.calibration.files import write_dataset

TOLERANCE, ROWS = 0.2, 20_000
MOVED = {"above": 0.205, "below": 0.195, "none": 0}
_LAYOUT = [[[100] * 10], [[2000, 2100]], [[50] * 40, [2900]], [[500] * 20]]
_SECOND_FILE = 1000
_FOUR_LOOKS = 360 * 8


def _sorted(moved, rng):
    """Each page holds a narrow range, and the gap is equally wide almost everywhere."""
    return np.arange(ROWS) + moved, np.arange(ROWS)


def _heavy_tails(moved, rng):
    theirs = np.sort(rng.standard_cauchy(ROWS))
    ours = theirs.copy()
    ours[ROWS // 2 - moved // 2 :][:moved] = rng.pareto(0.5, moved) * 1e9
    return ours, rng.permutation(theirs)


def _ties(moved, rng):
    """Two values at even odds, where Hoeffding's bound is tightest."""
    rows = np.arange(ROWS)
    return (rows >= (ROWS + moved) // 2).astype(int), (rows >= (ROWS - moved) // 2).astype(int)


def _one_shifted_file(moved, rng):
    theirs = rng.permutation(ROWS) % 10
    ours = theirs.copy()
    ours[_SECOND_FILE:][:moved] += 100
    return ours, theirs


def _many_categories(moved, rng):
    """Samples of these are far apart by chance, which must not raise the lower end."""
    theirs = np.arange(ROWS) // 20
    return np.where(np.arange(ROWS) < moved, -1 - theirs, theirs), theirs


def _total_variation(ours, theirs):
    here, there = Counter(ours.tolist()), Counter(theirs.tolist())
    return sum(abs(here[v] / len(ours) - there[v] / len(theirs)) for v in here | there) / 2


def _write(distance, make, moved, nulls, folder):
    ours, theirs = make(round(MOVED[moved] * ROWS), np.random.default_rng(0))
    null = (np.arange(ROWS) % 3 == 0) & nulls
    datasets = {
        "own": write_dataset(folder / "own", pa.table({"k": pa.array(ours, mask=null)}), _LAYOUT),
        "other": write_dataset(folder / "other", pa.table({"k": theirs}), _LAYOUT),
    }
    pair = ours[~null], theirs
    rate = ks_2samp(*pair).statistic if distance == "ks" else _total_variation(*pair)
    rule = {"drift": "k", "to": "other", "distance": distance, "tolerance": TOLERANCE}
    return Case(rule | {"max_draws": _FOUR_LOOKS}, datasets, float(rate))


_SETTINGS = {
    "ks": [
        ("sorted data", _sorted, ("above", "below", "none"), False),
        ("heavy tails", _heavy_tails, ("above", "below"), False),
        ("ties", _ties, ("above", "below"), False),
        ("one shifted file", _one_shifted_file, ("above", "below"), False),
        ("sorted data with nulls", _sorted, ("above",), True),
    ],
    "tv": [
        ("ties", _ties, ("above", "below"), False),
        ("one shifted file", _one_shifted_file, ("above", "below", "none"), False),
        ("1,000 sorted categories", _many_categories, ("above", "below"), False),
    ],
}


def cells():
    return [
        Cell(
            f"drift {distance}, rows",
            f"{name}, {moved}",
            partial(_write, distance, make, moved, nulls),
            ["rows"],
        )
        for distance, settings in _SETTINGS.items()
        for name, make, sizes, nulls in settings
        for moved in sizes
    ]
