import json
import os
import shutil

import pyarrow as pa
import pytest

import dataspot as api
from dataspot import ConfigError, NotVerified
from tests.cli.commands import dataspot
from tests.rules.lake import Lake

CONFIG = """
datasets:
  b: b
  unused: nowhere
  a:
    path: a
    rules:
      - {unique: k, where: "day = ${DAY:-2}", tags: release}
      - {references: k, to: b, where: day = 2, to_where: day = 1}
      - {partitions: day, values: [2, 3]}
"""


@pytest.fixture
def lake(tmp_path, monkeypatch):
    files = {f"{name}/day={day}/p.parquet": [1, 2] for name in "ab" for day in (1, 2, 3)}
    lake = Lake(tmp_path / "checkout").write(files | {"checks.yaml": CONFIG})
    monkeypatch.chdir(lake.root)
    validate()
    return lake


def validate(*options, status=0):
    result = dataspot("validate", "checks.yaml", "--report", "out/r.json", *options)
    assert result.exit_code == status, result.output


def verify(*options, status=0, report="out/r.json"):
    result = dataspot("verify", report, *options)
    assert result.exit_code == status, result.output
    return result.output


def edit(lake, old, new):
    lake.write({"checks.yaml": CONFIG.replace(old, new)})


def test_an_untouched_pass_is_verified_without_opening_a_file(lake, monkeypatch):
    monkeypatch.setattr("dataspot.storage.files.open_source", None)
    assert verify().startswith("verified")


def test_a_report_that_did_not_pass_is_not(lake):
    lake.write({"a/day=2/p.parquet": [1, 1]})
    validate(status=1)
    assert "verdict is fail (a.unique.k)" in verify(status=1)


@pytest.mark.parametrize(
    ("file", "said"),
    [
        ("a/day=2/p.parquet", "'a' has changes to day=2/p.parquet"),
        ("a/day=2/late.parquet", "'a' gained day=2/late.parquet"),
        ("a/day=3/late.parquet", "'a' gained day=3/late.parquet"),
        ("a/stray.parquet", "'a' gained stray.parquet"),
        ("b/day=1/p.parquet", "'b' has changes to day=1/p.parquet"),
    ],
)
def test_a_written_file_is_named(lake, file, said):
    lake.write({file: [2, 1]})
    assert said in verify(status=1)


def test_a_removed_or_renamed_file_is_named(lake):
    os.rename("a/day=2/p.parquet", "a/day=2/q.parquet")
    assert "gained day=2/q.parquet; dataset 'a' lost day=2/p.parquet" in verify(status=1)
    shutil.rmtree("a")
    assert "no data file matches" in verify(status=2)


def test_pruned_partitions_and_markers_do_not_matter(lake):
    lake.write({f"{name}/p.parquet": [9] for name in ("a/day=1", "a/day=4", "b/day=2")})
    lake.write({"a/_SUCCESS": "", "a/day=2/.p.parquet.crc": "x"})
    shutil.rmtree("b/day=3")
    verify()


def test_a_scope_that_was_empty_is_watched(lake):
    rule = "{unique: k, where: day = 7, allow_empty: true}"
    lake.write({"checks.yaml": "datasets: {a: {path: a, rules: [" + rule + "]}}"})
    validate()
    verify()
    lake.write({"a/day=7/p.parquet": [1, 1]})
    assert "gained day=7/p.parquet" in verify(status=1)


def test_many_changes_make_a_short_message(lake):
    lake.write({f"a/day=2/{n}.parquet": b"" for n in range(50)})
    assert "day=2/4.parquet and 45 more" in verify(status=1)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("tags: release", "tags: release, detect: 5%", "a rule's options"),
        ("{unique", "{not_null: k}\n      - {unique", "does not cover a.not_null.k"),
        ("- {partitions: day, values: [2, 3]}", "", "no longer has a.partitions.day"),
        ("b: b", "b: a", "the config changed"),
    ],
)
def test_a_changed_config_closes_the_gate(lake, old, new, said):
    edit(lake, old, new)
    assert said in verify(status=1)


def test_comments_and_layout_are_no_change(lake):
    edit(lake, "datasets:", "# Reviewed.\n\ndatasets:")
    verify()


def test_variables_and_the_time_are_those_of_the_run(lake, monkeypatch):
    edit(lake, "day = ${DAY:-2}", "day = ${DAY} AND '${TODAY}' <> ''")
    validate("--set", "DAY=3", "--as-of", "2026-03-01", "--mode", "exact")
    monkeypatch.setenv("DAY", "1")
    verify()
    verify("--set", "DAY=3")
    assert "DAY is '2', but was '3'" in verify("--set", "DAY=2", status=1)


def test_a_variable_that_was_not_set_then_is_a_change(lake, monkeypatch):
    monkeypatch.setenv("DAY", "3")
    assert "DAY is '3', but was not set" in verify(status=1)


def test_a_partial_report_must_be_asked_for(lake):
    validate("--select", "release")
    assert "does not cover a.references.k, a.partitions.day" in verify(status=1)
    lake.write({"b/day=1/p.parquet": [7]})
    verify("--select", "release")
    verify("--select", "a.unique.k")
    verify("--select", "a.references.k", status=1)
    edit(lake, ", tags: release", "")
    assert "the config changed" in verify("--select", "a.unique.k", status=1)


def test_a_moved_checkout_is_followed(lake, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.rename("checkout", "moved")
    verify(report="moved/out/r.json")
    shutil.copy("moved/out/r.json", "alone.json")
    assert "--config" in verify(report="alone.json", status=2)
    verify("--config", "moved/checks.yaml", report="alone.json")


def test_a_copied_checkout_is_judged_by_its_own_data(lake, tmp_path):
    copy = Lake(shutil.copytree(lake.root, tmp_path / "copy"))
    verify(report=copy.root / "out/r.json")
    copy.write({"a/day=2/p.parquet": [1, 1]})
    verify(report=copy.root / "out/r.json", status=1)
    verify(report=shutil.copy("out/r.json", tmp_path / "alone.json"))


def test_a_report_with_an_edited_list_of_files_is_damaged(lake):
    report = json.loads((lake.root / "out/r.json").read_text())
    report["datasets"][0]["files"].clear()
    lake.write({"out/r.json": json.dumps(report)})
    assert "damaged" in verify(status=2)


MAPPING = {"datasets": {"a": {"path": "a/day=1", "rules": [{"unique": "k"}]}}}


def test_a_mapping_must_be_given_again(lake):
    report = api.validate(MAPPING)
    with pytest.raises(ConfigError, match="was a mapping"):
        api.verify(report)
    api.verify(report, config=MAPPING)
    lake.write({"a/day=1/p.parquet": [3, 4]})
    with pytest.raises(NotVerified, match=r"changes to p\.parquet"):
        api.verify(report, config=MAPPING)


def test_paths_given_in_python_are_the_ones_verified(lake):
    shutil.copytree("a", "staging")
    api.validate("checks.yaml", datasets={"a": "staging"}).write("out/r.json")
    lake.write({"a/day=2/p.parquet": [1, 1]})
    verify()
    lake.write({"staging/day=2/p.parquet": [1, 1]})
    verify(status=1)


def test_a_frame_cannot_be_verified(lake):
    report = api.validate(MAPPING, datasets={"a": pa.table({"k": [1]})})
    with pytest.raises(ConfigError, match="frame in memory"):
        api.verify(report, config=MAPPING)
