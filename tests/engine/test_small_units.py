"""Small row groups are scanned together, with the results of a scan of one at a time."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dataspot
from dataspot.engine import small_units
from dataspot.formats.parquet import format as parquet_format
from dataspot.rules import RowRule

RULES = [
    {"unique": "id"},
    {"sorted": "id"},
    {"sorted": "id", "id": "by_day", "per": "day", "strict": True},
    {"range": "id", "min": 5, "nulls": "fail"},
    {"unique": ["day", "id"], "where": "id % 3 > 0", "nulls": "value"},
]


def write(folder, ids, rows_per_file=12):
    for number, start in enumerate(range(0, len(ids), rows_per_file)):
        path = folder / f"day={number // 4}" / f"{number:02}.parquet"
        path.parent.mkdir(exist_ok=True)
        table = pa.table({"id": pa.array(ids[start : start + rows_per_file], pa.int64())})
        pq.write_table(table, path, row_group_size=4)


def validate(folder, rules=RULES):
    config = {"datasets": {"d": {"path": str(folder), "rules": rules}}}
    return dataspot.validate(config, mode="exact", scheduler="sync").rules


@pytest.mark.parametrize("seed", range(25))
def test_results_equal_those_of_one_unit_at_a_time(tmp_path, monkeypatch, seed):
    rng = np.random.default_rng(seed)
    ids = list(range(120))
    for _ in range(seed % 4):  # A repeat, or a null, anywhere.
        ids[rng.integers(120)] = int(rng.integers(120)) if rng.random() < 0.8 else None
    if seed % 5 == 0:  # Each batch is clean, and only together do they fail.
        ids[60:] = range(50, 110)
    write(tmp_path, ids)
    monkeypatch.setattr(parquet_format, "BATCH_ROWS", 20)
    together = validate(tmp_path)
    monkeypatch.setattr(small_units, "_SMALL_SHARE_OF_BATCH", 0)
    for ours, expected in zip(together, validate(tmp_path), strict=True):
        assert ours == replace(expected, cost=ours.cost, share_read=ours.share_read)
    present = [key for key in ids if key is not None]
    assert together[0].violations == len(present) - len(set(present))


class Counting(RowRule):
    kind = "counting"

    def violates(self, table):
        BATCHES.append(table.num_rows)
        return np.zeros(table.num_rows, bool)


BATCHES = []


def test_a_rule_takes_one_step_for_many_clean_files(tmp_path, monkeypatch):
    monkeypatch.setattr("dataspot.engine.batching._SMALLEST_TASK", 10**9)  # One task for all.
    write(tmp_path, range(120))
    (result,) = validate(tmp_path, [Counting("id")])
    assert (result.verdict, BATCHES) == ("pass", [120])


def test_a_damaged_file_among_them_is_named(tmp_path):
    write(tmp_path, range(120))
    path = tmp_path / "day=1" / "05.parquet"
    path.write_bytes(b"PAR1" + b"\xff" * 20 + path.read_bytes()[24:])
    (result,) = validate(tmp_path, [{"range": "id", "min": 0}])
    assert result.verdict == "error"
    assert "day=1/05.parquet" in result.message


def test_a_repeat_counts_once_in_a_large_row_group_that_is_mostly_deleted(lake, monkeypatch):
    from tests.datasets.tables.delta_logs import delete_rows  # Skips without its packages.

    # Only the ends of each group of 40 are left, so its few rows come in two batches.
    groups = [[0] * 2 + [5] * 38, [5] * 39 + [8], [10] * 39 + [11], [20] * 39 + [21]]
    lake.write({"a/f 1.parquet": [key for group in groups for key in group]}, row_group_size=40)
    kept = {0, 2, 39, 40, 79, 80, 119, 120, 159}
    delete_rows(lake, sorted(set(range(160)) - kept), 160)
    monkeypatch.setattr(parquet_format, "BATCH_ROWS", 20)
    (result,) = validate(lake.root / "a", [{"unique": "k"}])
    assert (result.method, result.violations) == ("scan", 2)
