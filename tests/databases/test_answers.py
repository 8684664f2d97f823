"""A table gives the answers that its rows give as Parquet, in either database."""

import pandera.pandas as pandera
import pyarrow as pa
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import dataspot
from dataspot.rules import Pandera
from tests.rules.worlds import patched

SCHEMA = pa.schema({"id": pa.int64(), "k": pa.int64(), "s": pa.string(), "x": pa.float64()})
COLUMNS = "id bigint PRIMARY KEY, k bigint, s text, x double precision"
VALUES = st.tuples(
    st.sampled_from([None, -1, 0, 1, 2, 3, 2**62]),
    st.sampled_from([None, "", "a", "A", "a ", "é", "it's", '"; --']),
    st.sampled_from([None, -0.5, 0.0, 1.0, 2.25]),
)
ROWS = st.lists(VALUES, max_size=25).map(lambda rows: [(7 * n, *r) for n, r in enumerate(rows)])
RATES = [
    "not_null: [k, s]",
    "range: x, min: 0, where: k > 0",
    "range: s, min: a",
    "accepted_values: s, values: [a, é], nulls: fail",
    "matches: s, pattern: '[a-z]+'",
    "expression: k < 3 OR x > 1",
    "unique: s",
    "unique: [k, s], nulls: value",
    "unique: k, nulls: fail, where: x >= 0",
    "references: k, to: b",
    "references: x, to: b, to_columns: k",
    "references: [k, s], to: b, to_where: x > 0",
    "references: k, to: b, require: this.x <= other.x",
    "disjoint: s, to: b",
    "set_equal: [k, s], to: b",
    "set_equal: s, across: k",
    "reconcile: x, to: b, key: k, aggregate: sum(x)",
    "drift: k, to: b, tolerance: 30%",
]
OTHERS = [
    "order_consistent: [k, x]",
    "row_count: {min: 3, to: b}",
    "row_count: {max: 2}, per: s",
    "schema: {k: int64, s: string, x: float}",
    "measure: sum(x), min: 0",
    "measure: count(*), to: b",
    "measure: count(DISTINCT s), max: 3, per: k",
]


def load(shop, name, rows):
    shop.sql(f"DROP TABLE IF EXISTS {name}; CREATE TABLE {name} ({COLUMNS})")
    shop.sql(f"CREATE INDEX {name}_ks ON {name} (k, s); CREATE INDEX {name}_s ON {name} (s)")
    shop.insert(name, [(-n, 99, "deleted", 99) for n in range(1, 4)] + rows)
    shop.sql(f"DELETE FROM {name} WHERE id < 0; UPDATE {name} SET x = x WHERE id % 3 = 0")


def run_with_files(shop, files, rules, **options):
    """Runs with the datasets in `files` read from Parquet."""
    tables = dict(shop.datasets)
    for name, rows in files.items():
        shop.parquet(
            name,
            pa.Table.from_pylist([dict(zip(SCHEMA.names, r, strict=True)) for r in rows], SCHEMA),
        )
    try:
        return shop.run(*rules, **options).rules
    finally:
        shop.datasets = tables


@settings(max_examples=8, phases=[Phase.generate])  # Shrinking would take minutes.
@given(a=ROWS, b=ROWS, as_file=st.sampled_from(["", "a", "b"]), shuffles=st.booleans())
def test_scans_agree_with_parquet_and_samples_bracket_them(shop, a, b, as_file, shuffles):
    def answer(result):
        return result.id, result.verdict, result.violations, result.upper, result.value, result.rows

    both = {"a": a, "b": b}
    for name, rows in both.items():
        load(shop, name, rows)
    expected = run_with_files(shop, both, RATES + OTHERS, mode="exact")
    files = {name: both[name] for name in as_file}
    limits = {"MAX_BROADCAST_BYTES": 0, "_FAR_FEWER_ROWS": 0, "_FIRST_BATCH_ROWS": 2}
    with patched(limits if shuffles else {}):
        scanned = run_with_files(shop, files, RATES + OTHERS, mode="exact")
        loose = [f"{rule}, confidence: 0.999999, max_draws: 300" for rule in RATES]
        sampled = run_with_files(shop, files, loose, mode="sample")
    assert "error" not in {result.verdict for result in expected}
    assert list(map(answer, scanned)) == list(map(answer, expected))
    for sample, truth in zip(sampled, expected, strict=False):
        assert sample.verdict != "error", sample.message
        if truth.upper is not None and sample.upper is not None:
            assert sample.lower <= truth.upper <= sample.upper, sample.message


def test_a_witness_has_the_table_no_row_number_and_the_primary_key(shop):
    load(shop, "a", [(10, 5, "x", 1), (20, 5, "y", 2)])
    (witness,) = shop.check("unique: k", show=["s"]).witnesses
    assert (witness.file, witness.row, witness.values) == ("a", None, {"id": 20, "s": "y", "k": 5})
    assert (witness.other.row, witness.other.values["id"]) == (None, 10)
    (hidden,) = shop.check("unique: k, witnesses: locations").witnesses
    assert (hidden.file, hidden.row, hidden.values, hidden.other.row) == ("a", None, None, None)


@pytest.mark.parametrize(
    "rule", ["sorted: k", "sort_of: k, to: b", "convex_hull: [k, x], to: b"], ids=lambda r: r[:7]
)
def test_rules_about_the_order_of_rows_are_errors(shop, rule):
    for name in "ab":
        load(shop, name, [(1, 1, "x", 1)])
    result = shop.check(rule)
    assert (result.verdict, "needs the rows' order" in result.message) == ("error", True)


def test_a_pandera_schema_runs_unless_it_checks_row_numbers(sqlite):
    load(sqlite, "a", [(10, 1, "x", 1), (20, -1, "x", 1)])
    columns = {"k": pandera.Column(int, pandera.Check.ge(0))}
    indexes = pandera.Index(int), pandera.Index(int, pandera.Check.lt(2))
    rules = [
        Pandera(pandera.DataFrameSchema(columns, index=index), id=str(number))
        for number, index in enumerate(indexes)
    ]
    keys = {"database": f"sqlite:///{sqlite.folder}/shop.db", "table": "a", "rules": rules}
    plain, numbered = dataspot.validate({"datasets": {"a": keys}}).rules
    assert (plain.violations, numbered.verdict) == (1, "error")


def test_a_file_can_be_the_sort_of_a_table(shop):
    load(shop, "b", [(1, 3, "x", 1), (2, 1, "x", 1), (3, 2, "x", 1)])
    shop.parquet("a", {"k": [1, 2, 3]})
    assert shop.check("sort_of: k, to: b").verdict == "pass"


def test_names_with_quotes_stay_names(shop):
    shop.sql("""CREATE TABLE "a""; DROP TABLE b; --" ("k"" x" int, "it's?" text)""")
    shop.insert('"a""; DROP TABLE b; --"', [(1, "x"), (1, None)])
    rules = {"unique": 'k" x'}, {"not_null": "it's?"}
    assert shop.violations(*rules, table='a"; DROP TABLE b; --') == [1, 1]


def test_mistaken_names_get_a_suggestion(shop):
    shop.sql("CREATE TABLE orders (total int)")
    assert "Did you mean 'orders'?" in shop.check("unique: total", table="ordres").message
    assert "Did you mean 'total'?" in shop.check("unique: totl", table="ORDERS").message
    mistyped = shop.check("unique: total", table="orders", types={"totl": "int64"})
    assert "Did you mean 'total'?" in mistyped.message


def test_an_empty_table_is_inconclusive(shop):
    load(shop, "a", [])
    result = shop.check("unique: k")
    assert (result.verdict, result.rows) == ("inconclusive", 0)


def test_a_view_is_scanned_and_split_like_a_table(shop):
    load(shop, "b", [(n, n % 4, f"s{9 - n}", n) for n in range(8)])
    shop.sql("CREATE VIEW a AS SELECT k, s, x FROM b WHERE x > 0")
    assert shop.violations("range: k, min: 1", "unique: k") == [1, 3]
    assert "no addresses" in shop.check("unique: k", mode="sample").message
    assert shop.check("range: k, min: 1", show="s").witnesses[0].values == {"k": 0, "s": "s5"}
    # Alone, column `s` could be read from an index, in another order than the whole rows.
    parts = dataspot.split(shop.config("range: s, max: s6"))["a"]
    assert sorted(parts.bad["s"].to_pylist()) == ["s7", "s8"]
    assert len(parts.good) == 5


def test_split_gives_whole_rows_without_numbers(shop):
    load(shop, "a", [(n, n % 5, f"s{n}", n) for n in range(1000)])
    parts = dataspot.split(shop.config("range: k, min: 1"))["a"]
    assert sorted(parts.bad["id"].to_pylist()) == list(range(0, 1000, 5))
    assert (parts.good.schema.names, len(parts.good)) == (SCHEMA.names, 800)
    assert parts.bad["_source_row"].null_count == 200
    assert set(parts.bad["_source_file"].to_pylist()) == {"a"}


def test_processes_give_the_results_of_threads(shop):
    load(shop, "a", [(n, n % 900, "s", n) for n in range(1000)])
    shop.parquet("b", {"k": range(800)})

    def results(scheduler):
        rules = "unique: k", "references: k, to: b", "range: x, max: 500, mode: sample"
        with patched({"FEW_ADDRESSES": 100, "_SMALLEST_TASK": 1}):
            report = shop.run(*rules, scheduler=scheduler)
        return [(r.verdict, r.lower, r.upper, r.rows, r.witnesses) for r in report.rules]

    assert results("processes") == results("threads")
