"""Drawing rows by address, and looking keys up in indexes."""

import numpy as np
import pytest
from scipy.stats import chisquare

from dataspot.config.loader import load
from dataspot.engine.run import session
from dataspot.formats.databases.table import Table
from tests.rules.worlds import patched

ROWS = 20_000


@pytest.fixture(autouse=True)
def _every_table_is_large():
    with patched({"FEW_ADDRESSES": 10_000, "_FAR_FEWER_ROWS": 0}):
        yield


def fill(shop, name, k="n", indexed=True):
    shop.sql(f"CREATE TABLE {name} (id integer PRIMARY KEY, k integer)")
    shop.sql(f"INSERT INTO {name} SELECT n, {k} FROM {shop.numbers(ROWS)}")
    if indexed:
        shop.sql(f"CREATE INDEX {name}_k ON {name} (k)")


def test_every_row_is_as_likely_as_any_other_whatever_gaps_precede_it(shop):
    fill(shop, "a")
    shop.sql("DELETE FROM a WHERE id > 100 AND id % 100 <> 0")
    with session(load(shop.config("unique: k")), "sync") as current:
        table = current.catalog.source("a").table
        drawn = table.draw(1500, np.random.default_rng(0))
    counts = np.unique(drawn, return_counts=True)[1]
    assert chisquare(np.pad(counts, (0, 299 - len(counts)))).pvalue > 0.001
    # A prefix of the draws must be a sample too, so they cannot be in the table's order.
    assert abs(np.corrcoef(drawn, np.arange(1500))[0, 1]) < 0.1


def test_sampled_rules_neither_scan_nor_count_the_table(shop, monkeypatch):
    fill(shop, "a")
    fill(shop, "b")
    monkeypatch.delattr(Table, "_count")
    rules = ["range: k, min: 0", "unique: k", "references: k, to: b, to_columns: id"]
    report = shop.run(*rules, "drift: k, to: b, tolerance: 20%", mode="sample")
    assert [(r.verdict, r.method, r.linear_passes, r.rows) for r in report.rules] == [
        ("pass", method, 0, None) for method in ("rows", "index lookup", "index lookup", "rows")
    ]
    assert report.rows_decoded < ROWS / 2
    assert not any(result.assumes_statistics for result in report.rules)


def test_a_scan_reports_the_rows_that_it_counted(shop, monkeypatch):
    fill(shop, "a")
    monkeypatch.delattr(Table, "_count")
    result = shop.check("range: k, min: 11", mode="exact")
    assert (result.violations, result.rows) == (10, ROWS)


def test_counts_are_exact_though_the_planner_only_estimates_them(shop):
    fill(shop, "a")
    shop.sql("DELETE FROM a WHERE id % 7 = 0 AND id > 777")
    results = shop.run("row_count: {min: 1}", "measure: count(*), min: 1").rules
    assert [result.value for result in results] == [17_254, 17_254]
    assert [result.basis for result in results] == ["exact", "exact"]


def test_the_last_rows_are_always_looked_at(shop):
    fill(shop, "a", k=f"{ROWS} - 1 - n")
    result = shop.check("range: k, min: 0", mode="sample")
    assert (result.verdict, result.failures) == ("fail", 0)
    assert result.witnesses[0].values == {"id": ROWS, "k": -1}


@pytest.mark.parametrize("indexed", [True, False])
def test_repeated_and_missing_keys_are_found_with_or_without_an_index(shop, indexed):
    fill(shop, "a", "n % 18000", indexed)
    fill(shop, "b", "n + 2000", indexed)
    results = shop.run("unique: k", "references: k, to: b", mode="sample").rules
    for result, rate in zip(results, [0.1, 0.2], strict=True):
        assert (result.verdict, result.linear_passes == 0) == ("fail", indexed)
        assert result.lower < rate < result.upper


def test_a_row_out_of_scope_is_no_trial_of_unique(sqlite):
    fill(sqlite, "a", "CASE WHEN n % 2 = 0 THEN n % 100 END")
    result = sqlite.check("unique: k", mode="sample")
    assert result.failures > 0.9 * result.trials


def test_a_pass_replaces_the_index_where_keys_have_too_many_rows(shop):
    fill(shop, "a", "n % 2")
    with patched({"_MOST_INDEXED_ROWS": 10}):
        result = shop.check("unique: k", mode="sample")
    assert (result.verdict, result.linear_passes, result.upper) == ("fail", 1, 1)


def test_a_table_that_is_nearly_all_gaps_is_scanned(sqlite):
    sqlite.sql("CREATE TABLE a (id integer PRIMARY KEY, k integer)")
    sqlite.sql(f"INSERT INTO a SELECT n - 20, n FROM {sqlite.numbers(200_000)}")
    sqlite.insert("a", [(10**11, -1)])
    assert sqlite.check("range: k, min: 0").violations == 1
    sampled = sqlite.check("range: k, min: -1", mode="sample")
    assert (sampled.verdict, "held no row" in sampled.message) == ("inconclusive", True)


def test_the_server_counts_few_pages_and_no_scan(postgres):
    """Its statistics say that the table is tiny, which invites the planner to scan it."""
    postgres.sql("CREATE TABLE a (id int PRIMARY KEY, k int, pad text); ANALYZE a")
    postgres.sql(f"INSERT INTO a SELECT n, n, repeat('x', 100) FROM {postgres.numbers(100_000)}")
    counters = """SELECT seq_scan, heap_blks_read + heap_blks_hit
        FROM pg_stat_user_tables JOIN pg_statio_user_tables USING (relid)"""
    postgres.sql("SELECT pg_stat_force_next_flush()::text")
    (before,) = postgres.sql(counters)
    assert postgres.run("range: k, min: 0, detect: 10%", "unique: id, detect: 10%", mode="sample")
    postgres.wait_for_no_connection()
    (after,) = postgres.sql(counters)
    assert after[0] == before[0]
    assert 30 < after[1] - before[1] < 800  # Of 1,725.
