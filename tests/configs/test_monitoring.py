"""The guide's gate, on a good day and on each incident that the guide lists."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import dataspot
from dataspot import reports
from tests.config.command import save

GUIDE = (Path(__file__).parents[2] / "docs" / "monitoring.md").read_text(encoding="utf-8")
CONFIG = re.search(r"```yaml\n(.*?)```", GUIDE, re.DOTALL)[1]
ROWS = 2000


def load_day(folder, day, rows=ROWS, scale=1, coupon="SPRING", countries=("NO", "SE", "DK")):
    rng = np.random.default_rng(day)
    orders = {
        "total": rng.lognormal(3, 1, rows) * scale,
        "country": rng.choice(countries, rows),
        "coupon": [coupon if row % 4 == 0 else None for row in range(rows)],
    }
    save(folder / f"lake/orders/day=2026-03-{day:02}/part.0.parquet", orders)


def load_customers(folder, rows):
    save(folder / "lake/customers/all.parquet", {"id": range(rows)})


def gate(folder, day, config=CONFIG):
    path = save(folder / "monitor.yaml", config)
    return dataspot.validate(path, as_of=f"2026-03-{day:02}", history=folder / "history")


def failed(report):
    return {rule.id for rule in report.rules if rule.verdict == "fail"}


@pytest.fixture
def folder(tmp_path):
    """Nine good days, of which the eighth has been checked."""
    for day in range(1, 10):
        load_day(tmp_path, day)
    load_customers(tmp_path, 100)
    assert gate(tmp_path, 8).verdict == "pass"
    load_customers(tmp_path, 101)
    return tmp_path


def test_a_good_day_passes_and_is_drawn(folder):
    save(folder / "lake/orders/day=2026-03-01/part.0.parquet", b"too old to be opened")
    report = gate(folder, 9)
    assert report.verdict == "pass"
    assert {r.id for r in report.rules if not r.cost.rows_decoded} >= {"volume", "customers"}
    page = reports.render(report, "html")
    assert (page.count("<figure"), page.count("1 earlier run: 1 pass")) == (5, 6)


INCIDENTS = {
    "arrived": lambda folder: shutil.rmtree(folder / "lake/orders/day=2026-03-09"),
    "volume": lambda folder: load_day(folder, 9, rows=ROWS // 2),
    "coupons": lambda folder: load_day(folder, 9, coupon=None),
    "totals": lambda folder: load_day(folder, 9, scale=100),
    "countries": lambda folder: load_day(folder, 9, countries=("NO", "SE")),
    "customers": lambda folder: load_customers(folder, 60),
}


@pytest.mark.parametrize("id", re.findall(r"id: (\w+)", CONFIG))
def test_each_incident_fails_its_rule_and_no_other(folder, id):
    INCIDENTS[id](folder)
    assert failed(gate(folder, 9)) == {id}


def test_a_day_can_be_compared_with_the_same_day_of_earlier_weeks(folder):
    for monday in (2, 9):
        load_day(folder, monday, rows=ROWS // 2, scale=3)
    assert failed(gate(folder, 9)) == {"volume", "totals"}
    same_day, week_ago = re.search(r"add `(.*?)` to .* write `(.*?)`", GUIDE).groups()
    weekly = re.sub("to_where: .*", week_ago, re.sub("(day <= .*)", rf"\1 {same_day}", CONFIG))
    assert gate(folder, 9, weekly).verdict == "pass"
