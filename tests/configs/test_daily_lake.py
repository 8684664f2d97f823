import os
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import pytest

from tests.config.command import as_json, save

CONFIG = Path(__file__).parents[2] / "configs/daily_lake.yaml"


def load_day(lake, day, name="part.0.parquet", rows=12, **changes):
    sales = {
        "sale_id": [day * 100 + row for row in range(rows)],
        "store_id": [row % 3 for row in range(rows)],
        "sold_at": [datetime(2026, 3, day, row) for row in range(rows)],
        "total": [Decimal("9.99")] * rows,
    }
    save(lake / f"sales/day=2026-03-{day:02}/{name}", sales | changes)


@pytest.fixture
def lake(tmp_path):
    save(tmp_path / "stores/all.parquet", {"id": [0, 1, 2]})
    for day in range(1, 10):
        load_day(tmp_path, day)
    assert gate(tmp_path, day=9)["verdict"] == "pass"
    load_day(tmp_path, 10)
    return tmp_path


def gate(lake, day=10):
    options = ["--set", f"LAKE={lake}", "--as-of", f"2026-03-{day:02}"]
    reports = lake / "reports"
    return as_json("validate", CONFIG, *options, "--since", reports, "--history", reports)


def failed(report):
    return {rule["kind"] for rule in report["rules"] if rule["verdict"] == "fail"}


def test_no_other_day_is_opened(lake, monkeypatch):
    opened, really_open = set(), os.open

    def spy(path, *arguments, **options):
        opened.add(Path(path))
        return really_open(path, *arguments, **options)

    monkeypatch.setattr(os, "open", spy)
    report = gate(lake)
    assert {rule["verdict"] for rule in report["rules"]} == {"pass"}
    folders = {path.parent.name for path in opened if path.suffix == ".parquet"}
    assert folders == {"stores", *(f"day=2026-03-{day:02}" for day in range(3, 11))}


@pytest.mark.parametrize(
    ("load", "kinds"),
    [
        ({"name": "retry.parquet"}, {"unique"}),
        ({"rows": 3}, {"measure"}),
        ({"total": [Decimal("999.00")] * 12}, {"drift"}),
        ({"sale_id": range(100, 112)}, {"unique"}),
        ({"store_id": [0, 1, 2, 9] * 3}, {"references", "set_equal"}),
        ({"sold_at": [datetime(2026, 3, 4)] * 12}, {"expression"}),
    ],
)
def test_a_bad_load_closes_the_gate(lake, load, kinds):
    load_day(lake, 10, **load)
    report = gate(lake)
    assert (report["verdict"], failed(report)) == ("fail", kinds)


def test_a_bad_late_file_closes_the_gate(lake):
    load_day(lake, 1, "late.parquet", sale_id=range(12), total=[Decimal("-1.00")] * 12)
    assert failed(gate(lake)) == {"range"}


def test_a_missing_load_closes_the_gate(lake):
    report = gate(lake, day=11)
    assert (report["verdict"], failed(report)) == ("fail", {"row_count", "set_equal"})
