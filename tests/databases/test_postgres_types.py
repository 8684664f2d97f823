"""PostgreSQL's types mean what they mean in Parquet."""

import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest

import dataspot
from tests.rules.worlds import patched

ID = uuid.UUID("123e4567-e89b-12d3-a456-426614174000")
TYPES = """
    CREATE TYPE grade AS ENUM ('low', 'medium', 'high');
    CREATE TYPE place AS (zip text, floor int);
    CREATE DOMAIN price AS numeric(6, 2);
    CREATE COLLATION folded (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
"""


def column(shop, type_, values, table="a"):
    shop.sql(f"CREATE TABLE {table} (k {type_})")
    shop.insert(table, [(value,) for value in values])


@pytest.mark.parametrize(
    ("type_", "values", "seen_as", "rule", "violations"),
    [
        ("smallint", [1, -1], "int16", "range: k, min: 0", 1),
        ("boolean", ["t", "f"], "bool", "expression: k", 1),
        ("real", ["NaN", "1", None], "float32", "not_null: k", 2),
        ("price", ["9.99", "10"], "decimal(6,2)", "range: k, max: 9.99", 1),
        ("numeric(2, -3)", ["12000", "1"], "decimal(5,0)", "range: k, min: 1", 1),
        ("numeric", ["1.0", "1.00", "1.000000000000000000001"], "decimal", "unique: k", 1),
        ("numeric", ["1e45", "-0.5"], "decimal", "range: k, min: 0", 1),
        ("numeric(6, 2)", ["NaN", "1"], "float64", "not_null: k", 1),
        ("numeric", ["Infinity", "1"], "float64", "range: k, max: 5", 1),
        ("money", ["1.25", "3"], "decimal", "range: k, max: 2", 1),
        ("char(3)", ["a", "b"], "string", "accepted_values: k, values: [a]", 1),
        ("text COLLATE folded", ["a", "A"], "string", "unique: k", 0),
        ("text COLLATE folded", ["a", "B"], "string", "range: k, min: a", 1),
        ("bytea", ["\\x00ff", "\\x00ff"], "binary", "unique: k", 1),
        ("uuid", [str(ID), None], "uuid", f"accepted_values: k, values: [{str(ID).upper()}]", 0),
        ("grade", ["low", "high"], "string", "range: k, max: medium", 1),
        ("grade[]", ["{low,high}", "{}", None], "list", "range: 'k[]', max: medium", 1),
        ("int[]", ["{1,NULL}", "{}", "{-1}"], "list<int32>", "not_null: 'k[]'", 1),
        ("int[]", ["{{1,2},{3,4}}", "{1,2,3,4}"], "string", "unique: k", 0),
        ("numeric[]", ["{1.5,-0.25}", None], "list", "range: 'k[]', min: 0", 1),
        ("uuid[]", [f"{{{ID}}}", f"{{{ID}}}", None], "list", "unique: k", 1),
        ("date[]", ["{infinity,NULL}", "{2026-01-01}"], "list", "range: 'k[]', max: 2030-01-01", 1),
        ("jsonb", ['{"n": 1}', '{"n": -1}'], "string", "expression: (k ->> 'n')::int > 0", 1),
        ("place", ["(1011,)", "(,)", None], "string", "expression: k ->> 'zip' IS NOT NULL", 2),
        ("inet", ["10.0.0.1", "10.0.0.0/8"], "string", "accepted_values: k, values: [10.0.0.1]", 1),
        ("cidr", ["10.0.0.1/32"], "string", "accepted_values: k, values: [10.0.0.1/32]", 0),
        ("int4range", ["[1,3)", "[1,2]"], "string", "unique: k", 1),
        ("interval", ["1 mon", "30 days", "1 day"], "interval", "unique: k", 1),
        ("time", ["09:00", "23:00"], "time", "range: k, max: '17:00'", 1),
        (
            "timestamptz",
            ["2026-03-01 01:00+01", "2026-03-01 00:00Z"],
            "timestamptz",
            "unique: k",
            1,
        ),
        ("date", ["infinity", "-infinity", "2026-01-01"], "date", "range: k, min: 1900-01-01", 1),
        ("timestamp", ["infinity", "-infinity", None], "timestamp", "range: k, max: 2100-01-01", 1),
    ],
)
def test_types(postgres, type_, values, seen_as, rule, violations):
    postgres.sql(TYPES)
    column(postgres, type_, values)
    typed, result = postgres.run({"schema": {"k": seen_as}}, rule).rules
    assert (typed.verdict, result.violations) == ("pass", violations), (
        typed.message,
        result.message,
    )
    parts = dataspot.split(postgres.config(rule))["a"]
    assert (len(parts.bad), len(parts.good)) == (violations, len(values) - violations)


@pytest.mark.parametrize("type_", ["date", "timestamp", "timestamptz"])
def test_infinities_equal_those_that_duckdb_writes(postgres, type_):
    values = ["infinity", "-infinity", "1999-12-31", "0001-01-01"]
    postgres.sql("SET TimeZone = UTC")
    column(postgres, type_, values)
    with duckdb.connect() as connection:
        connection.sql("SET TimeZone = UTC")
        copied = connection.sql(f"SELECT unnest({values})::{type_} AS k")
        copied.write_parquet(str(postgres.folder / "b.parquet"))
    postgres.datasets["b"] = {"path": "b.parquet"}
    assert postgres.violations("set_equal: k, to: b") == [0]
    witnesses = postgres.check("range: k, min: 0001-01-01, max: 2030-01-01").witnesses
    assert {witness.values["k"] for witness in witnesses} == {"infinity", "-infinity"}


@pytest.mark.parametrize(
    ("type_", "stored", "present", "absent", "index_serves"),
    [
        ("smallint", 5, 5, 2**40, True),
        ("int", 5, 5.0, 5.5, True),
        ("numeric(6, 2)", "1.50", Decimal("1.500"), Decimal("1.504"), True),
        ("text", 'it\'s {"a"}\\', 'it\'s {"a"}\\', "nul\0", True),
        ("text COLLATE folded", "a", "a", "A", True),
        ("varchar(2)", "ab", "ab", "abc", True),
        ("char(3)", "ab", "ab", "ab ", True),
        ("uuid", str(ID), ID, uuid.UUID(int=1), True),
        ("date", "2026-03-01", date(2026, 3, 1), date(2026, 3, 2), True),
        ("date", "2026-03-01", datetime(2026, 3, 1), datetime(2026, 3, 1, 12), True),
        (
            "timestamptz",
            "2026-03-01 01:00+01",
            datetime(2026, 3, 1, tzinfo=UTC),
            datetime(2026, 3, 1, 1, tzinfo=UTC),
            True,
        ),
        ("double precision", 0.5, 0.5, 0.25, False),
    ],
)
def test_a_lookup_finds_just_the_keys_that_are_equal(
    postgres, type_, stored, present, absent, index_serves
):
    postgres.sql(TYPES)
    column(postgres, type_, [stored] + [None] * 3000, "b")
    postgres.sql("CREATE INDEX ON b (k)")
    postgres.parquet("a", {"k": pa.array([present, absent])})
    with patched({"_FAR_FEWER_ROWS": 0, "_QUICKLY_HASHED_ROWS": 0}):
        results = postgres.run("references: k, to: b", "disjoint: k, to: b", mode="sample").rules
    assert [[witness.row for witness in r.witnesses] for r in results] == [[1], [0]]
    assert [r.linear_passes == 0 for r in results] == [index_serves] * 2


@pytest.mark.parametrize(
    ("type_", "usual", "stray", "wider"),
    [
        ("numeric", "1.5", "1e-30", "float64"),
        ("numeric(6, 2)", "1.5", "NaN", "float64"),
        ("int[]", "{1}", "{{1},{2}}", "string"),
        ("timestamp", "2026-01-01", "294276-01-01", "string"),
    ],
)
def test_a_value_that_does_not_fit_is_an_error_until_a_type_is_declared(
    postgres, type_, usual, stray, wider
):
    column(postgres, type_, [usual] * 500 + [stray] + [usual] * 40_000)
    with patched({"FEW_ADDRESSES": 10_000}):
        (message,) = postgres.violations("unique: k")
        assert "under `types`" in message
        assert postgres.violations("unique: k", types={"k": wider}) == [40_499]


def test_a_type_that_is_read_as_text_has_no_order(postgres):
    column(postgres, "inet", ["10.0.0.9", "10.0.0.10"])
    assert "cannot be put in order" in postgres.check("range: k, max: 10.0.0.9").message
