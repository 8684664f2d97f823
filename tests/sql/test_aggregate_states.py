"""States that were made apart and then merged give what all the rows give at once."""

import math
import random
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from dataspot.sql import parse_aggregate

COLUMNS = {
    "n": (pa.int64(), [None, 0, 1, -3, 2**63 - 1, -(2**63)]),
    "d": (pa.decimal128(38, 2), [None, Decimal("0.01"), Decimal("9" * 36 + ".99")]),
    "x": (pa.float64(), [None, 0.5, 0.0, 3.0, math.inf, math.nan]),
    "s": (pa.string(), [None, "", "a", "b"]),
    "t": (pa.duration("s"), [None, 5, -60]),
    "none": (pa.null(), [None]),
}


def in_parts(aggregate, table, groups, count, cuts):
    """Starts each part on its own, then merges neighbours until one is left."""
    parts = [
        aggregate.start(table[start:stop], groups[start:stop], count)
        for start, stop in zip([0, *cuts], [*cuts, len(groups)], strict=True)
    ]
    while len(parts) > 1:
        states, owners = zip(parts.pop(), parts.pop(), strict=True)
        parts.insert(0, aggregate.merge(pa.concat_tables(states), np.concatenate(owners), count))
    ((states, owners),) = parts
    states, _ = aggregate.merge(states.drop_columns(aggregate.term_columns), owners, count)
    return aggregate.finish(states)


@pytest.mark.parametrize(
    "text",
    [
        *(f"{name}({column})" for name in ("min", "max", "count") for column in COLUMNS),
        *(f"sum({column})" for column in COLUMNS if column != "s"),
        *(f"count(DISTINCT {column})" for column in COLUMNS),
        "avg(n) + avg(d)",
        "avg(DISTINCT x)",
        "count(*) - count(DISTINCT s) + sum(DISTINCT n) FILTER (WHERE x > 0)",
        "bool_and(n > 0) OR bool_or(s = 'a') AND count_if(x > 0) > 1",
    ],
)
def test_merged_parts_equal_the_whole(text):
    aggregate, rng = parse_aggregate(text), random.Random(text)
    for _ in range(10):
        table = pa.table({n: pa.array(rng.choices(v, k=20), t) for n, (t, v) in COLUMNS.items()})
        groups = np.array([0, 1, 2, *rng.choices(range(3), [9, 3, 1], k=17)])
        merged = in_parts(aggregate, table, groups, 3, sorted(rng.choices(range(21), k=4)))
        assert repr(merged.to_pylist()) == repr(aggregate.evaluate(table, groups, 3).to_pylist())


def test_integers_stay_exact_past_64_bits():
    table, groups = pa.table({"n": [2**63 - 1] * 5 + [1]}), np.zeros(6, np.int64)
    total = in_parts(parse_aggregate("sum(n)"), table, groups, 1, [1, 3])
    assert total.to_pylist() == [5 * (2**63 - 1) + 1]


def test_merging_floats_loses_nothing_to_the_order():
    rng = np.random.default_rng(1)
    values = rng.normal(size=40) * 10.0 ** rng.integers(-4, 9, 40)
    for _ in range(10):
        table, groups = pa.table({"x": rng.permutation(values)}), np.zeros(40, np.int64)
        total = in_parts(parse_aggregate("sum(x)"), table, groups, 1, list(range(1, 40)))
        assert total.to_pylist() == [math.fsum(values)]
