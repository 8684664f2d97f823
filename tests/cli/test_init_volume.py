import pytest

from tests.cli.test_init import started
from tests.config.command import as_json, run, save


def write_days(folder, pattern, counts):
    for day, rows in counts.items():
        save(folder / "lake" / pattern.format(day) / "a.parquet", {"k": [1] * rows})
    return folder / "lake"


@pytest.mark.parametrize(
    "pattern", ["day=2026-03-{:02}", "shop=7/dt=202603{:02}", "Year=2026/Month=03/Day={}"]
)
def test_daily_folders_get_a_baseline_that_catches_a_thin_day(tmp_path, pattern):
    started(tmp_path, write_days(tmp_path, pattern, {7: 10, 8: 12, 9: 9}))
    write_days(tmp_path, pattern, {10: 3})
    rules = as_json("validate", tmp_path / "out/gate.yaml")["rules"]
    assert [rule["kind"] for rule in rules if rule["verdict"] != "pass"] == ["measure"]


@pytest.mark.parametrize(
    ("counts", "reason"),
    [({1: 10}, "once there are earlier days"), ({1: 10, 2: 1}, "does not hold")],
)
def test_a_baseline_that_cannot_be_confirmed_stays_a_comment(tmp_path, counts, reason):
    text = run("init", write_days(tmp_path, "day=2026-03-{:02}", counts)).output
    (line,) = [line.strip() for line in text.splitlines() if "measure:" in line]
    assert line.startswith("# - measure")
    assert reason in line


@pytest.mark.parametrize("pattern", ["shop={}", "month=20260{}", "day={}"])
def test_other_folders_get_none(tmp_path, pattern):
    assert "measure:" not in run("init", write_days(tmp_path, pattern, {1: 5, 2: 5})).output
