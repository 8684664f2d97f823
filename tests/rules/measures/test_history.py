"""Baselines of earlier runs, and the folder that holds them."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pytest

from dataspot import ConfigError, Report, validate
from dataspot.engine import history as engine_history
from dataspot.reports.folder import ReportFolder
from dataspot.rules import Measure
from tests.cli.commands import dataspot
from tests.s3 import SECRET

VOLUME = "measure: count(*), baseline: {runs: 3}, min_ratio: 0.5"
RELEASED = Path(__file__).parents[2] / "released" / "886b22d" / "report.json"


@pytest.fixture
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("kept") / "history"


@pytest.fixture
def load(lake, folder):
    """Overwrites the data with so many rows, unless that is None, and checks it."""

    def run(rows, rule=VOLUME, **options):
        if rows is not None:
            lake.parts("a", list(range(rows)))
        return lake.check(rule, **{"history": folder} | options)

    return run


def test_the_baseline_is_the_median_of_the_last_runs(load):
    results = [load(rows) for rows in (1000, 100, 102, 101, 10)]
    assert [r.expected for r in results] == [None, 1000, 550, 102, 101]
    assert [r.verdict for r in results] == ["inconclusive", "fail", "fail", "pass", "fail"]
    last = results[-1]
    assert [past.verdict for past in last.past_verdicts] == [r.verdict for r in results[:-1]]
    assert [(p.value, p.min) for p in last.series[-2:]] == [(101, 51), (10, 50.5)]


@pytest.mark.parametrize("again", [None, 10], ids=["the same files", "written again"])
def test_retries_cannot_move_the_baseline(load, again):
    for rows in (100, 101, 102):
        load(rows, as_of="2026-03-01")
    assert {load(rows, as_of="2026-03-02").expected for rows in (10, again, again, again)} == {101}
    assert load(11, as_of="2026-03-03").expected == 101


def test_a_pass_names_the_value_and_the_baseline(load):
    load(100)
    assert load(90).message == "count(*) is 90 against 100 (the median of 1 earlier run)"


def test_a_retry_whose_floats_add_in_another_order_is_no_new_run(lake, folder):
    rule = "measure: sum(k), baseline: {runs: 1}, min_ratio: 0.5"
    loads = [[100.0], [0.1, 0.2, 0.3], [0.3, 0.2, 0.1]]
    _, bad, retry = (lake.parts("a", rows).check(rule, history=folder) for rows in loads)
    assert bad.value != retry.value
    assert (retry.verdict, retry.expected) == ("fail", 100)


def test_a_new_level_becomes_the_baseline_over_days(load):
    verdicts = [
        load(rows, as_of=f"2026-03-0{day}").verdict
        for day, rows in enumerate([100, 100, 10, 10, 10], 1)
    ]
    assert verdicts[1:] == ["pass", "fail", "fail", "pass"]


def test_a_change_to_another_dataset_is_no_new_run(lake, folder):
    for rows in (1, 2):
        lake.parts("b", [1] * rows)
        if rows == 1:
            lake.parts("a", [1])
        result = lake.run(VOLUME, "row_count: {to: b}", history=folder).rules[0]
        assert result.verdict == "inconclusive"


def test_a_baseline_reaches_back_past_many_retries(load, monkeypatch):
    monkeypatch.setattr(engine_history, "VERDICTS_SHOWN", 2)
    assert [load(rows).expected for rows in (100, 10, None, None, None)][-1] == 100


def test_a_rule_keeps_its_values_when_its_generated_id_changes(lake, folder):
    lake.write({f"a/day=2026-03-0{day}/x.parquet": [1] * day for day in (1, 2)})
    today = "where: \"day = '${TODAY}'\""
    first = lake.run(f"measure: count(*), min: 1, {today}", history=folder, as_of="2026-03-01")
    second = lake.run(f"{VOLUME}, {today}", VOLUME, history=folder, as_of="2026-03-02")
    assert first.rules[0].id != second.rules[0].id
    assert [result.expected for result in second.rules] == [1, None]


def test_another_measure_under_the_same_id_starts_anew(load):
    load(5, "measure: sum(k), min: 0, id: x")
    assert load(6, f"{VOLUME}, id: x").expected is None


def test_frames_and_rule_objects(folder):
    def expected(rows, day):
        rule = Measure("count(*)", baseline={"runs": 3}, min_ratio=0.5, where=f"k <> {day}")
        config, frames = {"datasets": {"a": {"rules": [rule]}}}, {"a": pa.table({"k": [0] * rows})}
        report = validate(config, datasets=frames, history=folder, as_of=f"2026-03-0{day}")
        return report.rules[0].expected

    assert [expected(*run) for run in [(8, 1), (8, 1), (8, 2), (2, 3)]] == [None, None, 8, 8]


def test_the_first_run_passes_under_allow_empty_and_is_recorded(load):
    rule = f"{VOLUME}, allow_empty: true"
    assert [load(rows, rule).verdict for rows in (100, 10)] == ["pass", "fail"]


def test_without_a_history_the_message_says_so(load):
    assert "--history" in load(5, history=None).message


def test_hidden_values_give_no_baseline(load):
    with pytest.raises(ConfigError, match="witnesses: values"):
        load(5, "measure: sum(k), baseline: {runs: 3}, atol: 1, witnesses: none")


def test_writers_at_the_same_moment_lose_nothing(lake, folder):
    report = lake.parts("a", [1]).run(VOLUME)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(ReportFolder.at(folder).add, [report] * 24))
    assert len(list(ReportFolder.at(folder).newest_first())) == 24 == len(list(folder.iterdir()))


@pytest.mark.parametrize("damage", [lambda text: text[:200], lambda text: "", lambda text: "[]"])
def test_a_damaged_report_is_named(load, folder, damage):
    load(5)
    (saved,) = folder.iterdir()
    saved.write_text(damage(saved.read_text()))
    with pytest.raises(ConfigError, match=saved.name):
        load(6)


def test_a_report_of_the_first_release_is_valid_history(lake, folder):
    old = Report.load(RELEASED)
    folder.mkdir()
    shutil.copy(RELEASED, folder)
    (folder / "notes.txt").write_text("Not a report.")
    result = lake.parts("a", [1]).check(f"{VOLUME}, id: '{old.rules[0].id}'", history=folder)
    assert [past.verdict for past in result.past_verdicts] == [old.rules[0].verdict]


def test_a_history_among_the_data_or_on_a_file_is_refused(load, lake):
    for place, words in [("a/history", "count as data"), ("config.yaml", "not a folder")]:
        with pytest.raises(ConfigError, match=words):
            load(5, history=lake.root / place)


def test_on_object_storage(load, s3):
    query = f"endpoint_override={s3.endpoint}&region=us-east-1"
    url = f"s3://AKIDKEY:{SECRET}@lake/history-of-measures?{query}"
    assert [load(rows, history=url).expected for rows in (100, 10, None)] == [None, 100, 100]
    s3.put("lake/history-of-measures/cut.json", b"{")
    with pytest.raises(ConfigError, match=r"s3://lake/history-of-measures/cut\.json") as caught:
        load(None, history=url)
    assert SECRET not in str(caught.value)


def test_through_fsspec(load):
    assert [load(rows, history="memory://measures").expected for rows in (7, 8)] == [None, 7]


def test_the_command_with_one_folder_for_since_and_history(lake, folder):
    lake.parts("a", [1]).run(VOLUME)
    statuses = []
    for rows in (100, 101, 10):
        lake.parts("a", [1] * rows)
        flags = ["--history", folder, "--since", folder]
        statuses.append(dataspot("validate", lake.root / "config.yaml", *flags).exit_code)
    assert statuses == [3, 0, 1]
