import json

import pytest

from dataspot import __version__
from dataspot.formats.parquet import choice
from tests.cli.commands import dataspot


@pytest.mark.parametrize(
    ("built", "forced", "reader"),
    [(True, "", "native"), (True, "python", "python"), (False, "", "python")],
)
def test_version_and_plan_name_the_reader(tmp_path, monkeypatch, built, forced, reader):
    monkeypatch.setattr(choice, "is_built", lambda: built)
    monkeypatch.setenv("DATASPOT_READER", forced)
    (tmp_path / "t.csv").write_text("k\n1\n")
    config = tmp_path / "gate.yaml"
    config.write_text("datasets: {t: {path: t.csv, rules: [unique: k]}}")
    version, line = dataspot("--version").stdout.splitlines()
    assert version == f"dataspot, version {__version__}"
    assert line.startswith(f"Parquet page reader: {reader}.")
    assert ("Install Rust" in line) == (not built)
    assert line in dataspot("plan", config).stdout.splitlines()
    assert json.loads(dataspot("plan", config, "--format=json").stdout)["reader"] == reader


def test_a_wrong_reader_is_an_error(monkeypatch):
    monkeypatch.setenv("DATASPOT_READER", "fast")
    result = dataspot("--version")
    assert result.exit_code == 2
    assert "DATASPOT_READER: there is no reader 'fast'" in result.stderr
