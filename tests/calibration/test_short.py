"""The calibration in brief, and the harness's own judgement."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.stats import binom

from tests.calibration import evidence, summary
from tests.calibration.cells import Counts, all_cells, measure
from tests.calibration.files import write_dataset

CELLS = all_cells()
LARGE = [cell for cell in CELLS if cell.scenario.endswith("at 1%")]
SOUND = [cell for cell in CELLS if not cell.control and cell not in LARGE]
(CONTROL,) = [cell for cell in CELLS if cell.control]
RUNS = 4


@pytest.mark.parametrize("scenario", dict.fromkeys(cell.scenario for cell in SOUND))
def test_no_end_is_wrong_too_often_and_clean_data_passes(scenario):
    measured = [(cell, measure(cell, RUNS, "short")) for cell in SOUND if cell.scenario == scenario]
    assert list(summary.complaints(measured)) == []
    assert not any(counts.events["clean inconclusive"] for _, counts in measured)


def test_no_end_is_wrong_too_often_at_the_default_threshold():
    """These runs are slow, so each cell has two, and all cells are judged together."""
    measured = [(replace(cell, scenario="at 1%"), measure(cell, 2, "short")) for cell in LARGE]
    assert {counts.rate > 0.01 for _, counts in measured} == {True, False}
    events = sum((counts.events for _, counts in measured), Counter())
    for end in evidence.ENDS:
        assert not evidence.significant(events[end], events["runs"], 2, fixed_runs=True)


def test_pooling_a_pages_rows_as_trials_is_caught():
    counts = measure(CONTROL, 40, "short")
    assert list(summary.complaints([(CONTROL, counts)])) == []
    complaints = summary.complaints([(replace(CONTROL, control=False), counts)])
    assert any("upper wrong" in complaint for complaint in complaints)


def test_without_a_number_of_runs_a_cell_stops_once_it_is_clear():
    caught = measure(CONTROL, None, "short")
    assert caught.events["runs"] <= 100
    assert list(summary.complaints([(CONTROL, caught)], fixed_runs=False)) == []
    assert not evidence.is_clear(Counter(runs=100))
    assert evidence.is_clear(Counter(runs=150))
    assert not evidence.is_clear(Counter({"lower wrong": 6}, runs=150))


def chance_of_complaint(rate, comparisons):
    """Exactly, for a cell that runs until it is clear, and has one end wrong at this rate."""
    going_on, complaint = np.ones(1), 0
    batch = binom.pmf(range(evidence.BATCH + 1), evidence.BATCH, rate)
    for runs in range(evidence.BATCH, evidence.MAX_RUNS + 1, evidence.BATCH):
        going_on = np.convolve(going_on, batch)
        for wrong in np.flatnonzero(going_on).tolist():
            events = Counter({"upper wrong": wrong}, runs=runs)
            if runs == evidence.MAX_RUNS or evidence.is_clear(events):
                complaint += going_on[wrong] * evidence.significant(wrong, runs, comparisons, False)
                going_on[wrong] = 0
    return complaint


@pytest.mark.parametrize("rate", [0.04, 0.05, 0.06, 0.07])
def test_stopping_when_clear_catches_more_than_a_thousand_runs_would(rate):
    fewest = next(wrong for wrong in range(1000) if evidence.significant(wrong, 1000, 600, True))
    assert chance_of_complaint(rate, 600) > binom.sf(fewest - 1, 1000, rate)


def test_stopping_when_clear_seldom_accuses_a_sound_cell():
    assert chance_of_complaint(evidence.PROMISE, 600) < evidence.FALSE_ALARMS / 600


def test_another_method_than_the_intended_one_is_an_error():
    with pytest.raises(AssertionError, match="rows ran"):
        measure(replace(CONTROL, methods=["fences"]), 1, "short")


@pytest.mark.parametrize(
    ("cell", "events", "complaints"),
    [
        (SOUND[0], {"upper wrong": 32, "lower wrong": 32, "assumed statistics": 900}, 0),
        (SOUND[0], {"lower wrong": 50}, 2),
        (SOUND[0], {"clean fail": 1}, 1),
        (CONTROL, {"upper wrong": 25}, 1),
    ],
)
def test_complaints(cell, events, complaints):
    counts = Counts(0.1, Counter(events, runs=1000))
    assert len(list(summary.complaints([(cell, counts)]))) == complaints


def test_forged_files_hold_one_tables_values_under_anothers_statistics(tmp_path):
    real, claimed = pa.table({"k": [9, None, 7, 8]}), pa.table({"k": [1, None, 2, 3]})
    write_dataset(tmp_path, real, [[[2, 2]]], claimed=claimed)
    file = pq.ParquetFile(tmp_path / "part=0" / "data.parquet")
    statistics = file.metadata.row_group(0).column(0).statistics
    assert (file.read(), statistics.min, statistics.max) == (real, 1, 3)
