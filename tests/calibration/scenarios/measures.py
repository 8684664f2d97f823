"""Sampled quantiles, means and sums, with a bound so near the truth that every look is taken."""

from functools import partial

import numpy as np
import pyarrow as pa

from tests.calibration.cells import Case, Cell
from tests.calibration.files import write_dataset

ROWS = 20_000
_LAYOUT = [[[100] * 10], [[2000, 2100]], [[50] * 40, [2900]], [[500] * 20]]
_FIRST_FILE = 1000


def _one_shifted_file(rng):
    values = 1 + rng.random(ROWS)
    values[:_FIRST_FILE] *= 100
    return values


SHAPES = {
    "sorted": lambda rng: np.arange(ROWS) + 1.0,
    "heavy tails": lambda rng: np.sort(1 + rng.pareto(1.1, ROWS)),
    # The median and the 0.9 quantile are each the last of their value, so a rank matters.
    "ties": lambda rng: np.repeat([1.0, 2.0, 3.0], [10_000, 8_000, 2_000]),
    "one shifted file": _one_shifted_file,
}
MEASURES = {
    "median(k)": ("order statistics", np.median),
    "quantile_disc(k, 0.9)": (
        "order statistics",
        partial(np.quantile, q=0.9, method="inverted_cdf"),
    ),
    "avg(k)": ("empirical Bernstein", np.mean),
    "sum(k)": ("empirical Bernstein", np.sum),
}


def _write(sql, shape, key, folder):
    """Under `min` a third of the rows are null, so that some draws give no value."""
    values = SHAPES[shape](np.random.default_rng(0))
    null = (np.arange(ROWS) % 3 == 0) & (key == "min")
    truth = float(MEASURES[sql][1](values[~null]))
    path = write_dataset(folder / "own", pa.table({"k": pa.array(values, mask=null)}), _LAYOUT)
    bound = truth * (1 + 1e-6 if key == "min" else 1 - 1e-6)
    return Case({"measure": sql, key: bound, "max_draws": 2048}, {"own": path}, truth)


def cells():
    return [
        Cell(
            f"measure, {method}",
            f"{sql}, {shape}, {key}",
            partial(_write, sql, shape, key),
            [method],
        )
        for sql, (method, _) in MEASURES.items()
        for shape in SHAPES
        for key in ("min", "max")
    ]
