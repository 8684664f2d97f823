"""What users stored with a release opens whole in every later one.

Each folder is named after a released commit, which wrote `init.yaml` and `report.json` and ran
`gate.yaml`. Only the report's two absolute paths were changed. Never write these files anew.
"""

import json
import shutil
from pathlib import Path

import pytest

import dataspot
from dataspot import reports
from tests.released import shop

STORED = Path(__file__).with_name("886b22d")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    shop.write(folder)
    return shutil.copytree(STORED, folder, dirs_exist_ok=True)


@pytest.fixture(scope="module")
def stored():
    return dataspot.Report.load(STORED / "report.json")


def holds(new, old):
    """Whether `new` has all of `old`. Objects may have gained keys."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], item) for key, item in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize(
    "path", [STORED / "report.json", STORED.parents[1] / "reports" / "format-1.json"]
)
def test_a_report_loses_no_key_and_no_value(path):
    report = dataspot.Report.load(path)
    assert holds(json.loads(report.render("json")), json.loads(path.read_text()))
    assert report.reader is None


@pytest.mark.parametrize("format", reports.FORMATS)
def test_the_report_renders_every_rule(stored, format):
    text = stored.render(format)
    assert [rule.id for rule in stored.rules if rule.id not in text] == []


def test_the_starter_config_passes_with_all_its_rules(folder):
    report = dataspot.validate(folder / "init.yaml", scheduler="sync")
    assert (report.verdict, len(report.rules)) == ("pass", 12)


def test_the_config_means_what_it_meant(folder, stored):
    """An equal fingerprint lets `verify` accept a report that the release made."""
    now = dataspot.validate(
        folder / "gate.yaml", as_of=stored.as_of, recheck=stored, scheduler="sync"
    )
    assert now.config_fingerprint == stored.config_fingerprint
    names = "id verdict violations tolerance detect confidence severity tags description witnesses"
    for new, old in zip(now.rules, stored.rules, strict=True):
        for name in names.split():
            assert getattr(new, name) == getattr(old, name), (old.id, name)
