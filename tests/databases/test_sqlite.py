import sqlite3
from contextlib import closing

import pytest

import dataspot
from dataspot.config.loader import load
from dataspot.engine.run import run_suite, session
from tests.rules.worlds import patched


def column(shop, declared, values):
    shop.sql(f"CREATE TABLE a (k {declared}); INSERT INTO a VALUES ({'), ('.join(values)})")


@pytest.mark.parametrize(
    ("declared", "values", "type_", "rule", "violations"),
    [
        ("INTEGER", ["1", "1.5"], "float64", "range: k, max: 1", 1),
        ("", ["1", "1.0", "2"], "float64", "unique: k", 1),
        ("", ["NULL"], "int64", "not_null: k", 1),
        ("INTEGER", ["1", "''", "NULL"], "string", "not_null: k", 1),
        ("INTEGER", ["1", "'n/a'"], "string", "parses: k, as: int64", 1),
        ("INTEGER", ["9007199254740993", "9007199254740992"], "int64", "unique: k", 0),
        ("NUMERIC", ["9007199254740993", "9007199254740992"], "int64", "unique: k", 0),
        ("DECIMAL(9,2)", ["2.00", "3"], "float64", "range: k, min: 2.5", 1),
        ("BOOLEAN", ["0", "1", "1"], "bool", "expression: k", 1),
        ("BOOLEAN", ["0", "2"], "int64", "range: k, max: 1", 1),
        ("BOOLEAN", ["'false'", "'maybe'", "'true'"], "string", "parses: k, as: bool", 1),
        (
            "DATE",
            ["'2026-01-01'", "'2026-02-30'", "'2026-03-01'"],
            "string",
            "parses: k, as: date",
            1,
        ),
        (
            "DATETIME",
            ["'2026-01-01'", "'2026-02-01 25:00'", "'2026-03-01 01:00'"],
            "string",
            "unique: k",
            0,
        ),
        ("DATE", ["'2026-03-01'", "'2026-02-28'"], "date", "range: k, min: 2026-03-01", 1),
        ("DATE", ["'2026-03-01'", "'2026-03-01 00:00:00'"], "timestamp", "unique: k", 1),
        (
            "DATETIME",
            ["'2026-03-01T01:00+01:00'", "'2026-03-01 00:00Z'"],
            "timestamptz",
            "unique: k",
            1,
        ),
        ("TEXT COLLATE NOCASE", ["'a'", "'A'"], "string", "unique: k", 0),
        ("TEXT COLLATE RTRIM", ["'a'", "'a '"], "string", "unique: k", 0),
        ("BLOB", ["x'00ff'", "x'00ff'", "'text'", "1"], "binary", "unique: k", 1),
    ],
)
def test_a_columns_type_follows_its_values(sqlite, declared, values, type_, rule, violations):
    column(sqlite, declared, values)
    typed, result = sqlite.run(f"schema: {{k: {type_}}}", rule).rules
    assert (typed.verdict, result.violations) == ("pass", violations), (
        typed.message,
        result.message,
    )


@pytest.mark.parametrize("rule", ["range: k, min: 0", "expression: k > 0"])
def test_text_among_numbers_is_named_and_never_compared(sqlite, rule):
    column(sqlite, "INTEGER", ["10", "'oops'", "9"])
    result = sqlite.check(rule)
    assert (result.verdict, "'oops'" in result.message) == ("error", True)
    assert "oops" not in sqlite.check(f"{rule}, witnesses: none").message


@pytest.mark.parametrize("stray", ["1.5", "'oops'", "x'00'"])
def test_a_value_that_the_survey_of_a_large_table_missed_is_an_error(sqlite, stray):
    sqlite.sql(f"CREATE TABLE a (k INTEGER); INSERT INTO a SELECT n FROM {sqlite.numbers(40_000)}")
    sqlite.sql(f"UPDATE a SET k = {stray} WHERE k = 700")
    with patched({"FEW_ADDRESSES": 10_000}):
        (message,) = sqlite.violations("range: k, min: 0")
        assert "column 'k' is read as int64, but holds" in message
        assert sqlite.violations("not_null: k", types={"k": "binary"}) == [0]
        assert sqlite.check("schema: {k: int64}").verdict == "fail"
        sqlite.sql("UPDATE a SET k = 700 WHERE rowid = 700")  # The failed scan left no lock.
        assert sqlite.check("schema: {k: int64}").verdict == "pass"


def test_a_date_that_does_not_exist_is_named(sqlite):
    column(sqlite, "DATE", ["'2026-01-01'", "'2026-02-30'", "'2026-02-01 10:00'", "'2026-03-01'"])
    typed, ranged = sqlite.run("schema: {k: date}", "range: k, min: 2026-01-01").rules
    assert (typed.verdict, ranged.verdict) == ("fail", "error")
    assert "'2026-02-30'" in ranged.message


def test_text_that_is_not_utf8_stops_only_the_rules_that_read_it(sqlite):
    sqlite.sql("CREATE TABLE a (k INT, s TEXT); INSERT INTO a VALUES (1, CAST(x'ff' AS text))")
    count, message = sqlite.violations("not_null: k", "matches: s, pattern: a")
    assert (count, "not UTF-8" in message, "column 's'" in message) == (0, True, True)


def test_a_statement_that_never_ends_times_out(sqlite):
    sqlite.sql(f"CREATE VIEW a AS SELECT n AS k FROM {sqlite.numbers(10**15)}")
    assert "`timeout`" in sqlite.check("not_null: k", timeout="0.05s").message


@pytest.mark.parametrize("journal", ["DELETE", "WAL", "WAL, left by a writer"])
def test_the_file_and_its_folder_stay_as_they_are(sqlite, journal):
    def files():
        found = sqlite.folder.glob("shop.db*")  # Readers take their locks in the -shm file.
        return {path.name: path.name.endswith("-shm") or path.read_bytes() for path in found}

    with closing(sqlite3.connect(sqlite.folder / "shop.db")) as writer:
        writer.executescript(f"PRAGMA journal_mode = {journal.split(',')[0]}; CREATE TABLE a (k)")
        writer.executescript("INSERT INTO a VALUES (NULL)")
        left = {path: path.read_bytes() for path in sqlite.folder.iterdir()}
    for path, content in left.items() if "left" in journal else ():
        path.write_bytes(content)
    before = files()
    assert (sqlite.violations("not_null: k"), files()) == ([1], before)


def test_declared_types_parse_text(sqlite):
    column(sqlite, "TEXT", ["'10'", "'9'"])
    assert sqlite.violations("range: k, max: 9", types={"k": "int64"}) == [1]
    assert sqlite.check("schema: {k: int64}", types={"k": "int64"}).verdict == "pass"
    sqlite.insert("a", [("ten",)])
    assert "'ten'" in sqlite.check("schema: {k: int64}", types={"k": "int64"}).message


def test_a_url_in_place_of_a_config_is_not_quoted():
    with pytest.raises(dataspot.ConfigError, match="is no config") as raised:
        dataspot.validate("postgresql://owner:s3cret@127.0.0.1/shop")
    assert "s3cret" not in str(raised.value)


@pytest.mark.parametrize(
    "table",
    [
        "a (id TEXT PRIMARY KEY, k INT) WITHOUT ROWID",
        "a (id INTEGER PRIMARY KEY, k INT)",
        "a (id INT PRIMARY KEY, k INT, rowid INT, _ROWID_ INT, oid INT)",
        "a (id INT PRIMARY KEY, k INT, rowid INT)",
    ],
)
def test_rows_are_told_apart_however_they_are_stored(sqlite, table):
    sqlite.sql(f"CREATE TABLE {table}; CREATE INDEX by_k ON a (k)")
    sqlite.insert("a (id, k)", [(-(2**63), 3), (7, -1), (2**63 - 1, 2)])
    result = sqlite.check("range: k, min: 0")
    assert (result.rows, str(result.witnesses[0].values["id"])) == (3, "7")
    assert dataspot.split(sqlite.config("range: k, min: 0"))["a"].bad["k"].to_pylist() == [-1]


@pytest.mark.parametrize("collation", ["NOCASE", "BINARY"])
def test_an_index_of_another_collation_changes_no_lookup(sqlite, collation):
    sqlite.sql(
        f"CREATE TABLE b (k TEXT COLLATE NOCASE); CREATE INDEX i ON b (k COLLATE {collation})"
    )
    sqlite.insert("b", [("a",), ("B",)] + [(f"other {n}",) for n in range(5000)])
    sqlite.parquet("a", {"k": ["a", "b"]})
    with patched({"_FAR_FEWER_ROWS": 0}):
        result = sqlite.check("references: k, to: b", mode="sample")
    assert (result.method, [w.values for w in result.witnesses]) == ("index lookup", [{"k": "b"}])


@pytest.mark.parametrize("content", [None, b"id,k\n1,2\n" * 100])
def test_a_missing_or_foreign_file_is_an_error_and_stays_as_it_is(sqlite, content):
    path = sqlite.folder / "shop.db"
    if content:
        path.write_bytes(content)
    result = sqlite.check("unique: k")
    assert (result.verdict, "shop.db" in result.message) == ("error", True)
    assert (path.read_bytes() if path.exists() else None) == content


def test_a_writers_lock_is_an_error(sqlite):
    column(sqlite, "INT", ["1"])
    with closing(sqlite3.connect(sqlite.folder / "shop.db")) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        assert "database is locked" in sqlite.check("unique: k", timeout="0.05s").message


@pytest.mark.parametrize(("scheduler", "verdict"), [("threads", "pass"), ("processes", "error")])
def test_a_commit_during_the_run_is_unseen_or_else_an_error(sqlite, scheduler, verdict):
    sqlite.sql("PRAGMA journal_mode = WAL; CREATE TABLE b (k INT); INSERT INTO b VALUES (1)")
    column(sqlite, "INT", ["1"])
    config = sqlite.config("references: k, to: b", "range: k, max: 9")
    with patched({"_SMALLEST_TASK": 1}), session(load(config), scheduler) as current:
        current.catalog.source("a")
        sqlite.sql("UPDATE a SET k = 3; UPDATE b SET k = 3")
        assert run_suite(current, "1").verdict == verdict
