"""Soundness without chance: every row is drawn once, and its trial compared with the exact count.

If failed trials are never fewer than the violations, and proven ones never more, a binomial bound
on uniform draws is true.
"""

from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest

from dataspot.datasets.dataset import Dataset
from dataspot.methods import looks
from dataspot.methods.concordance import PairSampler
from tests.calibration.cells import results_of
from tests.calibration.files import write_dataset
from tests.calibration.forcing import FORCING

DATASETS = {"rows": 6, "lookup": 12, "streaming lookup": 6, "fences": 21, "pairs": 12}
JOINS = [
    {"references": "k", "to": "other"},
    {"references": ["g", "k"], "to": "other"},
    {"references": "k", "to": "other", "require": "this.g >= other.g"},
    {"set_equal": "g", "across": "part"},
    {"disjoint": ["g", "k"], "to": "other"},
    {"reconcile": "g", "to": "other", "key": "k", "aggregate": "max(g)"},
]
UNIQUE = [{"unique": "k"}, {"unique": ["g", "k"]}, {"unique": "k", "per": "part"}]
RULES = {
    "rows": [{"not_null": "k"}, {"expression": "g < 3"}, *JOINS],
    "lookup": [*JOINS, *UNIQUE],
    "streaming lookup": [*JOINS, *UNIQUE],
    "fences": [
        {"sorted": "k"},
        {"sorted": "k", "strict": True},
        {"sorted": ["g", "k"]},
        {"sorted": ["part", "k"], "strict": True},
        {"sorted": "k", "per": "part"},
        {"sorted": "down", "descending": True},
        {"sorted": "down", "descending": True, "strict": True},
    ],
    "pairs": [{"order_consistent": ["g", "k"]}],
}


def every_row(dataset, count, rng):
    return np.concatenate(
        list(map(np.arange, dataset.unit_positions, dataset.unit_positions + dataset.unit_rows))
    )


def every_pair(sampler, count, rng):
    return np.array(list(combinations(every_row(sampler.side.dataset, count, rng), 2)))


CENSUS = [
    (Dataset, "draw", every_row),
    (PairSampler, "draw", every_pair),
    (looks, "lower_bound", lambda proven, trials, risk: proven / max(1, trials)),
]


def random_layout(rng):
    def some(make):
        return [make() for _ in range(rng.integers(1, 4))]

    return [some(lambda: some(lambda: int(rng.integers(1, 6)))) for _ in range(rng.integers(2, 5))]


def random_columns(rng, rows):
    """Ascending keys, some displaced. Rows that `kept` leaves out come in runs and may be wild."""
    kept = np.repeat(rng.random(rows) < 0.6, rng.choice([1, 15]))[:rows]
    k = np.arange(rows) // rng.choice([1, 1, 3])
    k = np.where(kept, k, rng.choice([k, k + 3 * rows, k - 3 * rows]))
    k = np.where(rng.random(rows) < rng.choice([0, 0, 0.05, 0.4]), rng.permutation(k), k)
    return {"k": k, "down": -k, "g": k // 12, "kept": kept.astype(np.int64)}


def write_random(folder, rng, statistics):
    layout = random_layout(rng)
    rows = sum(sum(map(sum, groups)) for groups in layout)
    type_ = rng.choice([pa.int64(), pa.float64()])
    nulls = rng.random((2, rows)) < rng.choice([0, 0, 0.1])
    nulls[0, rows - rng.choice([0, 7]) :] = True
    masks = {"k": nulls[0], "down": nulls[0], "g": nulls[1], "kept": None}

    def table(columns):
        if type_ == pa.float64():
            columns["k"] = np.where(columns["k"] == rows - 1, np.nan, columns["k"])
        return pa.table({n: pa.array(v, mask=masks[n]).cast(type_) for n, v in columns.items()})

    real = table(random_columns(rng, rows))
    claimed = table(random_columns(rng, rows)) if statistics == "false" else None
    return write_dataset(folder, real, layout, statistics != "absent", claimed), rows


def check_census(folder, method, seed):
    rng, statistics = np.random.default_rng(seed), ["true", "absent", "false"][seed % 3]
    (own, rows), (other, _) = (write_random(folder / name, rng, statistics) for name in "ab")
    draws = rows * (rows - 1) // 2 if method == "pairs" else rows
    rules = []
    for number, rule in enumerate(RULES[method]):
        options = {"id": str(number), "detect": 1e-6, "max_draws": draws}
        if "not_null" not in rule:
            options["nulls"] = str(rng.choice(["skip", "fail", "value"]))
        rules.append(rule | options | rng.choice([{}, {"where": "kept = 1"}]))
    datasets = {"own": own, "other": other}
    exact = results_of(rules, datasets, mode="exact")
    sampled = results_of(rules, datasets, CENSUS + FORCING.get(method, []))
    for rule, truth, found in zip(rules, exact, sampled, strict=True):
        where = f"seed {seed}, {statistics} statistics, {rule}: {found.message}"
        assert found.method == method, where
        assert found.lower <= truth.lower + 1e-12, where
        if not (statistics == "false" and found.assumes_statistics):
            assert found.failures >= truth.violations, where
        if not truth.violations:
            assert found.verdict != "fail", where
            assert statistics == "false" or not found.failures, where


@pytest.mark.parametrize("method", RULES)
def test_trials_bracket_the_exact_count_and_clear_clean_rows(tmp_path, method):
    for seed in range(DATASETS[method]):
        check_census(tmp_path / str(seed), method, seed)
