import pickle

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dataspot.datasets.row_sets import RowSet
from dataspot.datasets.rows import position_of

# Runs that are sparse or dense, and that cross the edges of the set's chunks.
RUNS = st.builds(
    lambda file, start, size, step: position_of(file, start) + np.arange(size) * step,
    st.sampled_from([0, 3]),
    st.sampled_from([0, 2**20 - 5, 2**20]),
    st.sampled_from([0, 1, 10, 20_000, 40_000]),
    st.sampled_from([1, 7]),
)


@given(st.lists(RUNS, max_size=4), st.integers(0, 2**21), st.integers(0, 2**21))
def test_a_union_holds_each_position_once(runs, start, stop):
    united = RowSet.union(RowSet.of(run[::-1]) for run in runs)
    expected = np.array(sorted({p for run in runs for p in run.tolist()}), np.int64)
    assert len(united) == len(expected)
    for file in (0, 3):
        low, high = position_of(file, start), position_of(file, stop)
        within = expected[(expected >= low) & (expected < high)]
        assert np.array_equal(united.between(low, high), within)


def test_a_set_of_most_rows_takes_about_a_bit_for_each():
    batches = np.split(np.arange(2**21), 128)
    assert len(pickle.dumps(RowSet.union(map(RowSet.of, batches)))) < 2**21 / 7
