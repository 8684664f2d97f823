"""A scan of a large table leaves on the server only rows that no rule's `where` keeps."""

from datetime import UTC, date, datetime, timedelta

import pytest

from dataspot.formats.databases import table
from dataspot.formats.databases.narrowing import _MAX_VALUES

ROWS = 1000
WORDS = ["a", "A", "a ", "it's", "b", None, "é", "c", "d", "e"]


@pytest.fixture(autouse=True)
def _every_table_is_large(monkeypatch):
    monkeypatch.setattr(table, "FEW_ADDRESSES", 300)


def fill(shop, text="text"):
    shop.sql(f"CREATE TABLE a (k integer, s {text}); CREATE INDEX i ON a (k, s)")
    columns = {"k": range(ROWS, 0, -1), "s": [WORDS[n % 10] for n in range(ROWS)]}
    shop.insert("a", list(zip(*columns.values(), strict=True)))
    return columns


def compare(shop, columns, cases, **keys):
    """`cases` has the `where` of each rule, and whether the scan that they share is narrowed."""

    def run(wheres):
        kinds = {"expression": "k % 2 = 0"}, {"measure": "sum(k)", "max": 0}
        rules = [kind | {"where": where} for where in wheres for kind in kinds]
        report = shop.run(*rules, mode="exact", **keys)
        assert "error" not in {r.verdict for r in report.rules}, report.rules[0].message
        return [(r.violations, r.upper, r.value) for r in report.rules], report.rows_decoded

    found = [run(wheres) for wheres, _ in cases]
    shop.parquet("a", columns)
    for (wheres, narrowed), (answers, decoded) in zip(cases, found, strict=True):
        assert (answers, decoded < ROWS) == (run(wheres)[0], narrowed), wheres


def test_integers_and_text_give_the_answers_of_parquet(shop):
    columns = fill(shop, "text COLLATE NOCASE" if "sqlite" in shop.url else "varchar(9)")
    narrow = ["k = 7", "10 > k", "k BETWEEN -3 AND 9", "k IN (1, 2) AND k % 2 = 0", "k > 2000"]
    narrow += ["s = 'a'", "s IN ('it''s', 'é')", "k < 50 AND s IN ('a', NULL)"]
    wide = ["s < 'a'", "k < 7.5", "NOT k > 7", "k NOT IN (1)", "k % 2 = 0 AND k < 9", "k <> 1"]
    wide += [f"k IN ({', '.join(map(str, range(_MAX_VALUES + 1)))})", f"k < {2**63}"]
    shared = [(["k < 9", "s = 'b'"], True), (["s = 'b'", "k + 1 < 9"], False)]
    compare(shop, columns, [([w], w in narrow) for w in narrow + wide] + shared)


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])
def test_dates_and_times_give_the_answers_of_parquet_in_any_zone(postgres, zone):
    times = [datetime(2026, 1, 1) + timedelta(hours=5 * n) for n in range(ROWS)]
    zoned = [time.replace(tzinfo=UTC) for time in times]
    columns = {"k": range(ROWS), "d": list(map(datetime.date, times)), "n": times, "z": zoned}
    postgres.sql("CREATE TABLE a (k int, d date, n timestamp, z timestamptz)")
    postgres.insert("a", [tuple(map(str, row)) for row in zip(*columns.values(), strict=True)])
    day = date(2026, 1, 9)
    wheres = [f"d = '{day}'", f"d < DATE '{day}'", f"n <= TIMESTAMPTZ '{day} 23:59:00-12:00'"]
    wheres += [f"z BETWEEN '{day}' AND '{day} 23:59:00'", "z > TIMESTAMP '2026-07-20 00:00:00'"]
    compare(postgres, columns, [([where], True) for where in wheres], timezone=zone)


def test_a_value_of_another_type_is_not_hidden(sqlite, monkeypatch):
    monkeypatch.setattr(table, "_WINDOW_ADDRESSES", 2)
    fill(sqlite)
    sqlite.sql("UPDATE a SET k = 'seven' WHERE k = 7")
    assert "'seven'" in sqlite.check("not_null: s, where: k < 9", mode="exact").message


def test_a_narrowed_scan_is_not_taken_for_a_count(shop):
    fill(shop)
    rules = "not_null: s, where: k < 9", "row_count: {min: 1}"
    narrowed, counted = shop.run(*rules, mode="exact").rules
    assert (narrowed.violations, narrowed.rows, counted.value) == (1, None, ROWS)
