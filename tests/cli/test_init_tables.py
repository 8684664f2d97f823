"""`init` on a folder of tables."""

import pyarrow as pa
import pytest

from dataspot.config import starter, table_finder
from dataspot.config.foreign_keys import KeyColumns, foreign_keys
from dataspot.config.loader import load
from tests.config.command import as_json, run, save

CUSTOMERS = pa.table({"id": [1, 2, 3], "name": ["a", "b", "c"]})
ORDERS = pa.table({"order_id": [7, 8, 9], "customer_id": [1, 1, 3]})


def drafted(folder, files):
    """The config's text and suite, once it has passed."""
    for name, content in files.items():
        save(folder / "lake" / name, content)
    config = folder / "gate.yaml"
    result = run("init", folder / "lake", "-o", config)
    assert result.exit_code == 0, result.output
    assert as_json("validate", config)["verdict"] == "pass"
    return config.read_text(), load(config)


def references(suite):
    rules = [(e.dataset, e.rule) for e in suite.entries if e.rule.kind == "references"]
    return [(name, *rule.columns, rule.to, *rule.other_columns) for name, rule in rules]


@pytest.mark.parametrize(
    ("customers", "orders"),
    [
        (["customers.parquet"], ["orders.parquet"]),
        (["customers/part.0.parquet"], ["orders/day=2026-03-01/x.parquet"]),
        (["customers/2026/x.parquet"], ["orders_1.parquet", "orders_2.parquet"]),
    ],
)
def test_one_config_has_every_table_and_the_keys_between_them(tmp_path, customers, orders):
    files = dict.fromkeys(customers, CUSTOMERS) | dict.fromkeys(orders, ORDERS)
    files |= {"README.md": "notes", "_tmp/x.parquet": ORDERS, "load.sh": "true"}
    _, suite = drafted(tmp_path, files)
    assert list(suite.datasets) == ["customers", "orders"]
    assert references(suite) == [("orders", "customer_id", "customers", "id")]


def test_folders_of_tables_can_be_nested(tmp_path):
    files = {"eu/customers.parquet": CUSTOMERS, "eu/orders.parquet": ORDERS}
    files |= {"us/orders.csv": "k,v\n1,2\n", "us/tills.csv": "till\n1\n"}
    _, suite = drafted(tmp_path, files)
    assert list(suite.datasets) == ["customers", "eu_orders_parquet", "us_orders_csv", "tills"]


@pytest.mark.parametrize(
    "names",
    [
        ["jan.parquet", "feb.parquet"],
        ["2025/x.parquet", "2026/x.parquet"],
        ["eu/x.parquet", "us/x.parquet"],
        ["a3f09c1e-1.parquet", "0b17d2aa-2.parquet"],
    ],
)
def test_the_parts_of_one_table_stay_one_dataset(tmp_path, monkeypatch, names):
    monkeypatch.setattr(table_finder, "MAX_TABLES", 1)
    _, suite = drafted(tmp_path, dict.fromkeys(names, ORDERS))
    assert list(suite.datasets) == ["lake"]


def test_a_key_with_orphans_and_a_broken_table_become_comments(tmp_path):
    files = {"customers.parquet": CUSTOMERS[:2], "orders.parquet": ORDERS, "junk.parquet": "no"}
    text, suite = drafted(tmp_path, files)
    assert (list(suite.datasets), references(suite)) == (["customers", "orders"], [])
    assert "# - references: customer_id  # does not hold: 1 of 3 rows" in text
    assert "# Left out junk.parquet: " in text


def test_a_key_that_was_not_counted_stays_a_comment(tmp_path, monkeypatch):
    monkeypatch.setattr(starter, "MAX_TEXT_BYTES", 1)
    text, _ = drafted(tmp_path, {"customers.csv": "id\n1\n", "orders.csv": "customer_id\n1\n"})
    assert "# - references: customer_id  # a likely foreign key; not checked" in text


def test_too_many_tables(tmp_path, monkeypatch):
    monkeypatch.setattr(table_finder, "MAX_TABLES", 2)
    for name in "abc":
        save(tmp_path / f"{name}.csv", f"{name}\n1\n")
    result = run("init", tmp_path)
    assert result.exit_code == 2
    assert "limit of 2 tables" in result.output


@pytest.mark.parametrize(
    ("table", "key", "column", "is_likely"),
    [
        ("customers", "id", "billingCustomerId", True),
        ("dim_categories", "code", "category", True),
        ("customer", "c_custkey", "o_custkey", True),
        ("planes", "tailnum", "tailnum", True),
        ("customers", "id", "id", False),
        ("customers", "id", "store_id", False),
        ("orders", "order_id", "order_count", False),
    ],
)
def test_which_names_suggest_a_key(table, key, column, is_likely):
    parent = KeyColumns({key: "number"}, [key])
    found = foreign_keys({table: parent, "facts": KeyColumns({column: "number"}, [])})
    assert [draft.rule["to"] for _, draft in found] == ([table] if is_likely else [])
    assert not list(foreign_keys({table: parent, "facts": KeyColumns({column: "bytes"}, [])}))


def test_of_two_tables_with_one_unique_key_its_namesake_is_the_parent():
    both = KeyColumns({"order_id": "number"}, ["order_id"])
    found = foreign_keys({"orders": both, "shipments": both})
    assert [(name, draft.rule["to"]) for name, draft in found] == [("shipments", "orders")]


@pytest.mark.parametrize("names", [("01_{}.parquet", "02_{}.parquet"), ("v2_{}/x.parquet",) * 2])
def test_tables_can_have_numbers_before_their_names(tmp_path, names):
    files = {names[0].format("customers"): CUSTOMERS, names[1].format("orders"): ORDERS}
    _, suite = drafted(tmp_path, files)
    customers, orders = suite.datasets
    assert references(suite) == [(orders, "customer_id", customers, "id")]


def test_parts_stay_together_though_their_hashes_and_columns_differ(tmp_path):
    files = {"part-0-abcd-1f.parquet": CUSTOMERS, "part-1-beef-2e.parquet": ORDERS}
    assert len(drafted(tmp_path, files)[1].datasets) == 1
