"""The commonest offending values: exact while they fit, and the same however rows are batched."""

import pickle
from collections import Counter
from decimal import Decimal
from functools import reduce
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest

from dataspot.datasets.rows import Rows
from dataspot.methods import top_values
from dataspot.methods.sinks import FailingRows
from dataspot.methods.top_values import TOP_VALUES


def taken(table, start=0, **more):
    rows = Rows(table, range(start, start + len(table)))
    return TOP_VALUES.take(FailingRows(rows, np.arange(len(table)), table.column_names, **more))


def in_batches(table, rng):
    cuts = np.unique([0, *rng.integers(len(table), size=rng.integers(1, 30)), len(table)])
    states = [taken(table[a:b], int(a)) for a, b in pairwise(cuts)]
    states = [states[number] for number in rng.permutation(len(states))]
    if rng.random() < 0.5:
        return TOP_VALUES.merge(states)
    return reduce(lambda *pair: TOP_VALUES.merge(pair), states)


@pytest.mark.parametrize("seed", range(10))
def test_counts_equal_a_brute_force(seed):
    rng = np.random.default_rng(seed)
    texts = [None, "", "a", "b", "N/A"]
    table = pa.table(
        {"k": rng.zipf(1.5, 500) % 7, "t": [texts[n] for n in rng.integers(5, size=500)]}
    )
    expected = Counter(tuple(row.values()) for row in table.to_pylist()).most_common(10)
    found, estimated = in_batches(table, rng).commonest(10)
    assert [(tuple(common.values.values()), common.rows) for common in found] == expected
    assert not estimated


def test_too_many_values_give_one_estimate_under_any_batching(monkeypatch):
    monkeypatch.setattr(top_values, "MAX_COUNTERS", 500)
    rng = np.random.default_rng(0)
    values = np.where(rng.random(20_000) < 0.3, -1, np.arange(20_000))
    table = pa.table({"k": values})
    whole = taken(table).commonest(10)
    assert all(in_batches(table, rng).commonest(10) == whole for _ in range(10))
    (common,), estimated = whole
    assert estimated
    assert common.values == {"k": -1}
    assert common.rows == pytest.approx(np.count_nonzero(values == -1), rel=0.2)


def test_the_state_does_not_grow_with_the_rows(monkeypatch):
    monkeypatch.setattr(top_values, "MAX_COUNTERS", 100)
    state = TOP_VALUES.merge([])
    for start in range(0, 50_000, 500):
        batch = pa.table({"k": np.arange(start, start + 500)})
        state = TOP_VALUES.merge([state, taken(batch, start)])
    assert len(pickle.dumps(state)) < 10_000
    assert state.commonest(10) == ([], True)


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        (pa.array([float("nan")] * 2 + [1.0]), "NaN"),
        (pa.array([None, None, 1]), None),
        (pa.nulls(2), None),
        (pa.array([False, True, False]), False),
        (pa.array([Decimal("1.50")] * 2), "1.50"),
        (pa.array([b"\xff"] * 2), "0xff"),
        (pa.array([1, 1, 2], pa.date32()), "1970-01-02"),
        (pa.array([pa.MonthDayNano([1, 0, 0])] * 2), "1 month"),
        (pa.array(["x" * 501] * 3 + ["y"] * 2), "y"),
    ],
)
def test_every_flat_type_is_counted(values, shown):
    assert taken(pa.table({"k": values})).commonest(1) == ([({"k": shown}, 2)], False)


def test_lists_are_left_out():
    assert taken(pa.table({"k": [[1], [1]]})).commonest(1) == ([], False)


def test_a_column_with_a_reason_of_its_own_counts_only_where_it_is_at_fault():
    table = pa.table({"a": [-1, -1, 5], "b": [7, 7, -2]})
    reasons = {"a": np.array([True, True, False]), "b: too low": np.array([False, False, True])}
    found, _ = taken(table, reasons=reasons).commonest(10)
    assert found == [({"a": -1}, 2), ({"b": -2}, 1)]
