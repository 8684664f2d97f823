"""The reference pages keep step with the models and commands, and their examples work."""

import re
from datetime import datetime
from itertools import combinations, product
from pathlib import Path
from textwrap import indent

import pyarrow as pa
import pytest

from dataspot.cli import main
from dataspot.config.loader import load
from dataspot.config.models import keys_of
from dataspot.datasets.spec import DatasetSpec
from dataspot.rules.base import Defaults, Rule
from dataspot.rules.registry import kinds
from tests.config.command import as_json, save

DOCS = Path(__file__).parents[2] / "docs"
RULES, CONFIG, CLI = (
    (DOCS / f"{name}.md").read_text(encoding="utf-8") for name in ("rules", "config", "cli")
)
KINDS = {name: cls for name, cls in kinds().items() if cls.__module__.startswith("dataspot.")}


def table_under(page, heading):
    """The rows of the first table after a heading, by the name in their first cell."""
    table = re.search(r"\|---.*\n((?:\|.*\n)+)", page.split(f"# {heading}\n")[1])[1]
    rows = [line.strip("|").split("|") for line in table.splitlines()]
    return {re.search(r"`(\w+)`", row[0])[1]: row for row in rows}


def examples(page):
    return re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)


def test_every_kind_has_a_row():
    assert set(table_under(RULES, "Rules")) == set(KINDS)


@pytest.mark.parametrize("kind", KINDS)
def test_a_kinds_row_has_its_keys(kind):
    _, _, keys, rate = table_under(RULES, "Rules")[kind]
    fields = KINDS[kind].model_fields.items()
    own = {f.alias or name: f.is_required() for name, f in fields if name not in Rule.model_fields}
    assert {key: bool(bold) for bold, key in re.findall(r"(\*\*)?`(\w+)`", keys)} == own
    assert (rate.strip() != "None") == KINDS[kind].has_rate


def test_the_config_page_has_every_key():
    assert set(table_under(CONFIG, "Datasets")) == {*keys_of(DatasetSpec), "rules"}
    options = table_under(CONFIG, "Options of any rule")
    assert set(options) == set(keys_of(Rule))
    assert {key for key, row in options.items() if "*" in row[0]} == set(keys_of(Defaults))


def test_the_config_pages_example_loads(tmp_path):
    assert len(load(save(tmp_path / "gate.yaml", examples(CONFIG)[0])).entries) == 4


@pytest.mark.parametrize("name", main.commands)
def test_the_command_page_has_every_command_and_flag(name):
    flags = [flag for p in main.commands[name].params for flag in p.opts if flag[0] == "-"]
    link = re.search(rf"\| \[`{name}\b.*?\]\((.*?)\)", CLI)[1]
    if link.startswith("#"):  # The others have a page of their own.
        assert [flag for flag in flags if not re.search(rf"{flag}\b", CLI)] == []


def table(names, rows):
    return pa.table(list(zip(*rows, strict=True)), names=names.split())


ORACLES = """
import pyarrow.compute as pc

def order_totals(lines):
    lines = lines.append_column("amount", pc.multiply(lines["price"], lines["qty"]))
    totals = lines.group_by("order_id").aggregate([("amount", "sum")])
    return totals.rename_columns({"amount_sum": "total"})
"""
SCHEMA = "schema_type: dataframe\ncolumns:\n  order_id: {dtype: int64, unique: true}\n"
LINES = [(order, line, 2.5, 2) for order, line in product([1, 2], [1, 2])]
TABLES = {
    "customers": table("id joined_at", [(7, datetime(2025, 1, 1))]),
    "lines": table("order_id line price qty", LINES),
    "raw_lines": table("order_id line price qty", LINES[::-1]),
    "duels": table("winner loser", combinations("abcd", 2)),
    "fence": table("x y", [(0, 0), (4, 0), (0, 4)]),
    "points": table("x y", [(0, 0), (4, 0), (0, 4), (1, 1)]),
    "arithmetic": table(
        "a b sum product", [(a, b, (a + b) % 5, a * b % 5) for a, b in product(range(5), repeat=2)]
    ),
}


def test_every_kind_has_an_example_and_all_pass(tmp_path):
    save(tmp_path / "oracles.py", ORACLES)
    save(tmp_path / "orders_schema.yaml", SCHEMA)
    for name, content in TABLES.items():
        save(tmp_path / name / "a.parquet", content)
    for day in (1, 2):
        names = "order_id customer_id total country coupon zip placed_at shipped_at"
        row = day, 7, 10.0, "NO", "AB1234", "0150", *(datetime(2026, 3, day, h) for h in (9, 17))
        save(tmp_path / f"orders/day=2026-03-0{day}/a.parquet", table(names, [row]))
    rules = dict.fromkeys([*TABLES, "orders"], "")
    for example in examples(RULES):
        rules[example.split()[1]] += indent(example, "      ")
    datasets = (f"  {name}:\n    path: {name}\n    rules:\n{text}" for name, text in rules.items())
    config = save(tmp_path / "gate.yaml", "datasets:\n" + "".join(datasets))
    results = as_json("validate", config, "--as-of", "2026-03-03")["rules"]
    assert {rule["id"]: rule["message"] for rule in results if rule["verdict"] != "pass"} == {}
    assert {rule["kind"] for rule in results} == set(KINDS)
    planned = as_json("plan", config, "--as-of", "2026-03-03")["rules"]
    assert [rule["error"] for rule in planned] == [None] * len(results)
