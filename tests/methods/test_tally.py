import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from dataspot.datasets.rows import Rows, file_and_row, position_of
from dataspot.methods.tally import MAX_EXAMPLES, merge_tallies, tally_of


def all_at_fault(positions):
    positions = np.array(positions, np.int64)
    return tally_of(Rows(pa.table({"k": positions}), positions), np.arange(len(positions)), ["k"])


@given(st.lists(st.integers(0, 30), max_size=30), st.integers(0, 200))
def test_merged_halves_equal_the_whole(file_rows, cut):
    positions = [position_of(n, row) for n, rows in enumerate(file_rows) for row in range(rows)]
    halves = all_at_fault(positions[:cut]), all_at_fault(positions[cut:])
    assert merge_tallies(halves) == all_at_fault(positions)


def test_one_bad_file_does_not_crowd_out_the_others():
    tally = all_at_fault([*range(1000), position_of(1, 5), position_of(2, 7)])
    assert len(tally.examples) == MAX_EXAMPLES
    assert [file_and_row(example.position) for example in tally.examples[-2:]] == [(1, 5), (2, 7)]
