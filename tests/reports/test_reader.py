import json

import pytest

from dataspot.errors import ConfigError


def test_the_report_names_the_page_reader(lake, monkeypatch):
    monkeypatch.setenv("DATASPOT_READER", "python")
    report = lake.parts("a", [1]).run("not_null: k")
    assert json.loads(report.render("json"))["reader"] == "python"


def test_an_unknown_reader_stops_the_run_whatever_the_format(lake, monkeypatch):
    monkeypatch.setenv("DATASPOT_READER", "fast")
    with pytest.raises(ConfigError, match="DATASPOT_READER: there is no reader 'fast'"):
        lake.write({"a/k.csv": "k\n1\n"}).run("not_null: k")
