"""`--since` on the command line."""

import pytest

from tests.config.command import as_json, config_of, run, save


@pytest.fixture
def gate(tmp_path):
    save(tmp_path / "data/0.parquet", {"k": [1, 2]})
    return config_of(tmp_path, "{range: k, min: 0}", "unique: k", "sorted: k")


def scopes(report):
    return [rule["scope"] for rule in report["rules"]]


def test_one_folder_serves_since_and_history_and_its_reports_grow_with_the_files(gate, tmp_path):
    folder = tmp_path / "reports"
    options = ["--since", folder, "--history", folder]
    first = as_json("validate", gate, *options)
    assert first["rules"][0]["full_run_reason"] == "there is no earlier report"
    for day in range(1, 5):
        save(tmp_path / f"data/{day}.parquet", {"k": [10 * day]})
        report = as_json("validate", gate, *options)
        assert scopes(report) == ["changes", "changes", "all"]
        assert report["rules"][1]["files_accepted"] == day
        assert len(str(report["receipts"])) <= len(str(first["receipts"])) + 1
    assert report["rules"][1]["last_full_run"] == first["started_at"]


def test_a_report_can_replace_the_one_that_it_builds_on(gate, tmp_path):
    saved = tmp_path / "report.json"
    run("validate", gate, "--report", saved)
    result = run("validate", gate, "--since", saved, "--report", saved)
    assert "nothing that it reads has changed; earlier runs accepted 1 file" in result.stdout
    assert "checked in full, as `sorted` cannot be judged file by file" in result.stdout
    assert run("verify", saved).exit_code == 0


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "there is no such report"), ("[1]", "not a dataspot report")]
)
def test_a_missing_or_foreign_report_is_an_error(gate, tmp_path, content, cause):
    if content:
        save(tmp_path / "report.json", content)
    for command in ("validate", "plan"):
        result = run(command, gate, "--since", tmp_path / "report.json")
        assert result.exit_code == 2
        assert cause in result.stderr


def test_plan_shows_what_would_be_read(gate, tmp_path):
    saved = tmp_path / "report.json"
    run("validate", gate, "--report", saved)
    assert (
        "nothing to read; earlier runs accepted 1 file"
        in run("plan", gate, "--since", saved).stdout
    )
    save(tmp_path / "data/1.parquet", {"k": [3]})
    planned = as_json("plan", gate, "--since", saved)
    assert scopes(planned) == ["changes", "changes", "all"]
    assert [(rule["files"], rule["rows"]) for rule in planned["rules"]] == [(1, 1), (1, 1), (2, 3)]
