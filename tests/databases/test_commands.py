"""Configs with tables, and the commands besides `validate`."""

import json

import pytest

import dataspot
from dataspot.config.loader import load
from dataspot.errors import ConfigError
from tests.cli.commands import dataspot as run
from tests.postgres import PASSWORD
from tests.rules.worlds import patched


def fill(shop, rows=100):
    shop.sql("CREATE TABLE a (id integer PRIMARY KEY, total numeric, at timestamp)")
    shop.sql(f"INSERT INTO a SELECT n, n / 4.0, '2026-03-01' FROM {shop.numbers(rows)}")


def loaded(**keys):
    return load({"datasets": {"a": {**keys, "rules": [{"unique": "k"}]}}})


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"database": "sqlite:///shop.db"}, "needs `table`"),
        ({"path": "a", "table": "a"}, "`table` needs `database`"),
        ({"path": "a", "database": "sqlite:///shop.db", "table": "a"}, "`path` is for files"),
        ({"path": "postgresql://me:hunter2@db/shop"}, "goes under `database`"),
        ({"database": "shop.db", "table": "a"}, "sqlite:///shop.db"),
        ({"database": "sqlite://shop.db", "table": "a"}, "sqlite:///shop.db"),
        ({"database": "mysql://me:hunter2@db/shop", "table": "a"}, "postgresql://"),
        ({"database": "host=db password=hunter2", "table": "a"}, "postgresql://"),
        ({"database": ["postgresql://me:hunter2@db/shop"], "table": "a"}, "must be text"),
        *(
            ({"database": f"postgresql://me:a{mark}hunter2@db/shop", "table": "a"}, "percent-enc")
            for mark in "@/?% "
        ),
    ],
)
def test_a_wrong_dataset_is_refused_without_quoting_its_url(keys, words):
    with pytest.raises(ConfigError, match=words) as refusal:
        loaded(**keys)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("scheme", ["postgres", "postgresql+psycopg"])
def test_other_spellings_of_the_scheme_are_taken(scheme):
    suite = loaded(database=f"{scheme}://me@db/shop", table="a")
    assert suite.datasets["a"].database == "postgresql://me@db/shop"


def test_data_given_in_python_replaces_the_table(sqlite):
    sqlite.parquet("b", {"k": [1, 1]})
    config = sqlite.config("unique: k", database="${NOT_SET}")
    report = dataspot.validate(config, datasets={"a": sqlite.folder / "b.parquet"})
    assert report.rules[0].violations == 1


def test_lint_opens_no_database_and_refuses_sorted(sqlite):
    assert run("lint", sqlite.config("unique: k")).exit_code == 0
    refused = run("lint", sqlite.config("sorted: k"))
    assert (refused.exit_code, "rows' order" in refused.output) == (2, True)


def test_init_writes_a_config_that_passes_and_has_no_password(shop, monkeypatch):
    fill(shop)
    monkeypatch.chdir(shop.folder)
    monkeypatch.setenv("DATABASE_URL", shop.url)
    assert "--with table=" in run("init", shop.url).output
    assert run("init", shop.url, "--with", "table=a", "-o", "gates/a.yaml").exit_code == 0
    text = (shop.folder / "gates/a.yaml").read_text()
    assert ("- unique: id" in text, "sorted" in text, PASSWORD in text) == (True, False, False)
    assert dataspot.validate("gates/a.yaml").verdict == "pass"


def test_plan_estimates_a_large_table(shop):
    fill(shop, 20_000)
    config = shop.config("unique: id, mode: sample", "row_count: {min: 1}")
    with patched({"FEW_ADDRESSES": 10_000}):
        sampled, counted = json.loads(run("plan", config, "--format", "json").stdout)["rules"]
        assert "(about " in run("plan", config).stdout
    assert (sampled["rows"], sampled["files"]) == (pytest.approx(20_000, rel=0.1), None)
    assert [rule["checks"][0]["method"] for rule in (sampled, counted)] == ["index lookup", "scan"]


def test_verify_cannot_vouch_for_a_table(sqlite):
    fill(sqlite)
    with pytest.raises(ConfigError, match="cannot vouch"):
        dataspot.verify(sqlite.run("unique: id"))


def test_since_checks_a_table_in_full_on_either_side(sqlite):
    fill(sqlite)
    sqlite.datasets["b"]["table"] = "a"
    table = sqlite.config("range: total, min: 0").rename(sqlite.folder / "table.yaml")
    sqlite.parquet("a", {"id": [1, 2]})
    configs = [table, sqlite.config("references: id, to: b")]
    earlier = [dataspot.validate(config) for config in configs]
    assert all(earlier)
    sqlite.sql("UPDATE a SET id = 0, total = -1 WHERE id = 1")
    for config, report in zip(configs, earlier, strict=True):
        (result,) = dataspot.validate(config, since=report).rules
        assert (result.verdict, result.scope) == ("fail", "all")


def test_recheck_scans_a_table_that_failed(sqlite):
    fill(sqlite, 200_000)
    sqlite.sql("UPDATE a SET total = -1 WHERE id = 5")
    config = sqlite.config("range: total, min: 0")
    failed = dataspot.validate(config, mode="exact")
    assert dataspot.validate(config, seed=1).verdict == "pass"
    assert dataspot.validate(config, seed=1, recheck=failed).verdict == "fail"


def test_a_fresh_row_at_the_end_spares_the_scan(shop):
    fill(shop, 20_000)
    rule = "freshness: at, max_age: 1d"
    with patched({"FEW_ADDRESSES": 10_000}):
        fresh = shop.check(rule, as_of="2026-03-01T12:00")
        stale = shop.check(rule, as_of="2026-03-09")
    assert [(r.verdict, r.linear_passes) for r in (fresh, stale)] == [("pass", 0), ("fail", 1)]
    assert (fresh.value, fresh.value_upper) == (None, 12 * 3600)


def test_a_report_cannot_replace_the_database_file(sqlite):
    fill(sqlite)
    (sqlite.folder / "shop.db").rename(sqlite.folder / "shop.json")
    config = sqlite.config("unique: id", database="sqlite:///shop.json")
    assert run("validate", config, "--report", sqlite.folder / "shop.json").exit_code == 2
    assert (sqlite.folder / "shop.json").read_bytes().startswith(b"SQLite")
