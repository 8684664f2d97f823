"""Rules on struct fields and list elements, and lists and structs as keys."""

import json
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dataspot import RowRule, validate
from dataspot.config.loader import load
from dataspot.rules import elements
from dataspot.values.fields import MAX_DEPTH
from tests.config.command import as_json, run

ADDRESS = pa.struct([("zip", pa.string()), ("geo", pa.struct([("floor", pa.int64())]))])
ITEM = pa.struct([("qty", pa.int64()), ("sku", pa.string()), ("sizes", pa.list_(pa.int64()))])
SCHEMA = pa.schema([("total", pa.int64()), ("address", ADDRESS), ("items", pa.list_(ITEM))])


def maybe(values):
    return st.one_of(values, values, st.none())


NUMBERS, WORDS = maybe(st.integers(-1, 2)), maybe(st.sampled_from(["a", "b", "ab"]))
ITEMS = st.fixed_dictionaries(
    {"qty": NUMBERS, "sku": WORDS, "sizes": maybe(st.lists(NUMBERS, max_size=2))}
)
ADDRESSES = st.fixed_dictionaries(
    {"zip": WORDS, "geo": maybe(st.fixed_dictionaries({"floor": NUMBERS}))}
)
ROWS = st.fixed_dictionaries(
    {
        "total": NUMBERS,
        "address": maybe(ADDRESSES),
        "items": maybe(st.lists(maybe(ITEMS), max_size=3)),
    }
)
FULL = {
    "total": 1,
    "address": {"zip": "a", "geo": {"floor": 1}},
    "items": [{"qty": 1, "sku": "a", "sizes": [1]}],
}


def get(value, *names):
    for name in names:
        value = None if value is None else value[name]
    return value


def each(row, name):
    return None if row["items"] is None else [get(item, name) for item in row["items"]]


def sizes(row):
    lists = each(row, "sizes")
    return None if lists is None else [size for some in lists for size in some or ()]


def all_hold(values, holds):
    """True, False, or None for a row that `nulls: skip` leaves out."""
    known = [value for value in values or () if value is not None]
    return None if values is None or (values and not known) else all(map(holds, known))


def within_total(row):
    qtys = each(row, "qty")
    if qtys and row["total"] is None:
        return None
    return all_hold(qtys, lambda qty: qty <= row["total"])


def three_terms(row):
    terms = [
        all_hold([row["total"]], lambda total: total > 0),
        all_hold(each(row, "qty"), lambda qty: qty >= 0),
        all_hold(sizes(row), lambda size: size < 2),
    ]
    return False if False in terms else None if None in terms else True


ROW_RULES = {
    "not_null: address.zip": lambda row: get(row, "address", "zip") is not None,
    "range: address.geo.floor, min: 0": lambda row: all_hold(
        [get(row, "address", "geo", "floor")], lambda floor: floor >= 0
    ),
    "not_null: total, where: address.zip = 'a'": lambda row: (
        row["total"] is not None if get(row, "address", "zip") == "a" else None
    ),
    "range: 'items[].qty', min: 0": lambda row: all_hold(each(row, "qty"), lambda qty: qty >= 0),
    "range: 'items[].qty', min: 0, nulls: fail": lambda row: (
        row["items"] is not None and all(q is not None and q >= 0 for q in each(row, "qty"))
    ),
    "accepted_values: 'items[].sku', values: [a, null], nulls: value": lambda row: all(
        sku in ("a", None) for sku in each(row, "sku") or ()
    ),
    "matches: 'items[].sku', pattern: a.*": lambda row: all_hold(
        each(row, "sku"), lambda sku: sku[0] == "a"
    ),
    "range: 'items[].sizes[]', max: 1": lambda row: all_hold(sizes(row), lambda size: size <= 1),
    "not_null: [total, 'items[].qty', 'items[].sizes[]']": lambda row: (
        None not in [row["total"], *(each(row, "qty") or ()), *(sizes(row) or ())]
    ),
    "expression: 'items[].qty <= total'": within_total,
    "expression: 'total > 0 AND items[].qty >= 0 AND items[].sizes[] < 2'": three_terms,
}
KEYS = {"address.zip": ("address", "zip"), "address": ("address",), "items": ("items",)}


def write(lake, table, format):
    """The arguments that `validate` needs besides."""
    folder = lake.root / "a"
    if format == "parquet":
        lake.parts("a", table[:2], table[2:], row_group_size=3, max_rows_per_page=1)
    elif format == "arrow":
        folder.mkdir()
        with pa.ipc.new_file(folder / "x.arrow", table.schema) as writer:
            writer.write_table(table, max_chunksize=3)
    elif format == "jsonl":
        lake.write({"a/x.jsonl": "".join(json.dumps(row) + "\n" for row in table.to_pylist())})
    elif format == "delta":
        pytest.importorskip("deltalake").write_deltalake(folder, table)
    elif format == "iceberg":
        catalogs = pytest.importorskip("pyiceberg.catalog.sql")
        catalog = catalogs.SqlCatalog("c", uri="sqlite:///:memory:", warehouse=lake.root.as_uri())
        catalog.create_namespace("db")
        catalog.create_table("db.a", table.schema, folder.as_uri()).append(table)
        catalog.close()
    else:
        frames = {"pandas": lambda t: pd.DataFrame(t.to_pylist()), "polars": pl.from_arrow}
        return {"datasets": {"a": frames.get(format, pa.table)(table)}}
    return {}


def check_against_brute_force(lake, rows, format):
    options = write(lake, pa.Table.from_pylist(rows, SCHEMA), format)
    rules = [*ROW_RULES, *(f"unique: {key}" for key in KEYS)]
    results = lake.run(*(f"{rule}, id: r{n}" for n, rule in enumerate(rules)), **options).rules
    for (rule, holds), result in zip(ROW_RULES.items(), results, strict=False):
        outcomes = list(map(holds, rows))
        bad, in_scope = outcomes.count(False), len(rows) - outcomes.count(None)
        assert (result.violations, result.upper) == (bad, bad / in_scope), (rule, result.message)
    for path, result in zip(KEYS.values(), results[len(ROW_RULES) :], strict=True):
        keys = [json.dumps(k, sort_keys=True) for row in rows if (k := get(row, *path)) is not None]
        assert result.violations == len(keys) - len(set(keys)), (path, result.message)


@pytest.mark.parametrize("format", ["parquet", "arrow", "jsonl", "table"])
@settings(max_examples=6)
@given(rows=st.lists(ROWS, min_size=3, max_size=10))
def test_against_brute_force(new_lake, format, rows):
    check_against_brute_force(new_lake(), [FULL, *rows, rows[1]], format)


@pytest.mark.parametrize("format", ["delta", "iceberg", "pandas", "polars"])
def test_tables_and_frames(lake, format):
    items = [
        {"qty": -1, "sku": "b", "sizes": [2, None]},
        None,
        {"qty": 2, "sku": None, "sizes": []},
    ]
    rows = [
        FULL,
        {"total": None, "address": None, "items": None},
        {"total": 0, "address": {"zip": None, "geo": {"floor": -1}}, "items": []},
        {"total": 1, "address": {"zip": "a", "geo": None}, "items": items},
        FULL,
    ]
    if format == "iceberg":  # pyiceberg writes a null list of structs as an empty one.
        rows[1]["items"] = []
    check_against_brute_force(lake, rows, format)


def baskets(lengths, qtys):
    offsets = pa.array(np.append(0, np.cumsum(lengths)), pa.int32())
    items = pa.ListArray.from_arrays(offsets, pa.StructArray.from_arrays([pa.array(qtys)], ["qty"]))
    return pa.table({"items": items})


def test_a_sampled_trial_is_a_row(lake):
    """A fifth of the rows are bad, though they hold under 1% of the elements."""
    lengths = np.ones(20_000, int)
    lengths[1::200] = 5_000
    qtys = np.repeat(np.where(np.arange(20_000) % 5 == 0, -1, 1), lengths)
    lake.parts("a", baskets(lengths, qtys), row_group_size=100, write_statistics=False)
    result = lake.check("range: 'items[].qty', min: 0, tolerance: 5%", mode="sample")
    assert (result.verdict, result.basis) == ("fail", "sampled")
    assert 0.05 < result.lower < 0.2 < result.upper


@pytest.mark.parametrize(
    "rule", ["unique: s.id", "sorted: s.id", "unique: s", "references: s, to: a"]
)
def test_fields_and_nested_keys_are_sampled(lake, rule):
    def written(ids):
        table = pa.table({"s": pa.StructArray.from_arrays([pa.array(ids)], ["id"])})
        return lake.parts("a", table, row_group_size=500)

    clean = written(np.arange(20_000)).check(rule, mode="sample")
    assert (clean.verdict, clean.basis) == ("pass", "sampled"), clean.message
    if "references" not in rule:
        assert written(np.arange(20_000) % 15_000).check(rule, mode="sample").verdict == "fail"


def test_a_witness_shows_the_element_at_fault_and_is_rechecked(lake):
    lake.parts("a", baskets([1, 1000], [1] * 999 + [-7, -8]))
    rule = "range: 'items[].qty', min: 0"
    failed = lake.run(rule)
    (witness,) = failed.rules[0].witnesses
    assert (witness.row, witness.values) == (1, {"items[].qty": -7})
    moved = np.ones(50_000, int)
    moved[31_234] = -7
    lake.parts("a", baskets([1] * 50_000, moved), row_group_size=50, write_statistics=False)
    assert lake.run(rule, mode="sample", recheck=failed).verdict != "pass"
    assert lake.run(rule, recheck=failed).verdict == "fail"


def test_a_rule_of_ones_own_sees_one_row_for_each_element():
    class Even(RowRule):
        kind = "even"

        def violates(self, table):
            return pc.equal(pc.bit_wise_and(table.column(0), 1), 1)

    config = {"datasets": {"a": {"rules": [Even("items[].qty")]}}}
    report = validate(config, datasets={"a": baskets([2, 0, 3], [2, 4, 1, 3, 6])}, scheduler="sync")
    assert (report.rules[0].violations, report.rules[0].rows) == (1, 3)


def test_other_columns_are_repeated_in_pieces_and_guard_their_terms(lake, monkeypatch):
    monkeypatch.setattr(elements, "_PIECE_BYTES", 20)
    table = baskets([3, 2, 0, 4], [1, 2, 3, 1, 1, 1, 1, 1, 9])
    lake.parts("a", table.append_column("most", [["3", "none", "1", "5"]]))
    guarded = "expression: \"most <> 'none' AND items[].qty <= most::INTEGER\""
    results = lake.run(guarded, "expression: 'items[].qty <= length(items)'").rules
    assert [[w.row for w in result.witnesses] for result in results] == [[1, 3], [3]]


def test_names_with_dots(lake):
    inner = [{"b": 1, "c.d": None, "c": {"d": 1, "e": None}}] * 2
    lake.parts("a", {"a.b": [None, 1], "a": inner, "tags[]": [[None], None], "tags": [[None]] * 2})
    rules = "not_null: a.b", "not_null: a.c.d", "not_null: a.c.e", "not_null: 'tags[]'"
    assert [result.violations for result in lake.run(*rules).rules] == [1, 2, 2, 1]


def test_files_that_differ(lake):
    def file(type_, *values):
        return {
            "s": pa.array([{"x": x} for x in values], pa.struct([("x", type_)])),
            "l": pa.array([[x] for x in values], pa.list_(type_)),
        }

    all_null = {"s": pa.nulls(1), "l": pa.array([[]])}
    lake.parts("a", file(pa.int8(), -1, 1), file(pa.float64(), -0.5), all_null)
    rules = "range: s.x, min: 0", "range: 'l[]', min: 0", "not_null: s.x"
    assert [result.violations for result in lake.run(*rules).rules] == [2, 2, 1]
    lake.write({"a/z.parquet": {"s": [{"y": 1}], "l": [[1]]}})
    assert "'s.x' is missing from 1 of 4 files" in lake.check("not_null: s.x").message
    assert lake.configure(missing_columns="as_null").check("not_null: s.x").violations == 2


def test_maps_and_categories_inside_lists(lake):
    labels = pa.array([[("env", "prod"), ("", "x")], []], pa.map_(pa.string(), pa.string()))
    tags = pa.ListArray.from_arrays([0, 2, 3], pa.array(["a", "b", "c"]).dictionary_encode())
    lake.parts("a", {"labels": labels, "tags": tags})
    rules = "matches: 'labels[].key', pattern: .+", "accepted_values: 'tags[]', values: [a, b]"
    results = lake.run(*rules, "unique: tags").rules
    assert [result.violations for result in results] == [1, 1, 0]


def test_paths_are_not_extra_columns(lake):
    lake.parts("a", pa.Table.from_pylist([FULL], SCHEMA))
    lake.write(
        {"s.yaml": "schema_type: dataframe\nstrict: true\ncolumns: {total: , address: , items: }"}
    )
    schema = "schema: {total: int64, address.zip: string, 'items[].qty': int64}, allow_extra: false"
    report = lake.run(schema, "not_null: address.geo.floor", "pandera: s.yaml")
    assert report.verdict == "pass", str(report)
    assert (
        "'items[].qty' is int64, not string"
        in lake.check("schema: {'items[].qty': string}").message
    )


@pytest.mark.parametrize("format", ["parquet", "jsonl"])
@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("not_null: address.zap", "'address' has no field 'zap'. Known fields: zip, geo"),
        ("not_null: address.geo.flor", "Did you mean 'floor'?"),
        ("not_null: items.qty", "write 'items[].qty'"),
        ("not_null: 'items[0].qty'", "write 'items[].qty'"),
        ("not_null: 'address[].zip'", "is a struct, not a list"),
        ("not_null: total.cents", "has no fields or elements"),
        ("not_null: address.zip.code", "use ->>"),
        ("unique: 'items[].sku'", "has many values in a row"),
        ("references: total, to: a, to_columns: 'items[].qty'", "has many values in a row"),
        ("range: 'items[].qty', min: 0, where: 'items[].qty > 0'", "has many values in a row"),
        ("expression: 'items[].qty < items[].sizes[]'", "different lists"),
    ],
)
def test_messages(lake, format, rule, message):
    write(lake, pa.Table.from_pylist([FULL] * 3, SCHEMA), format)
    result = lake.check(rule)
    assert result.verdict == "error"
    assert message in result.message


def test_the_nesting_limit(lake):
    value = 1
    for _ in range(MAX_DEPTH + 1):
        value = {"x": value}
    rules = [f"not_null: k{'.x' * MAX_DEPTH}", "unique: k.x"]
    rules += [f"not_null: k{'.x' * (MAX_DEPTH + 1)}", "unique: k"]
    results = lake.run(*rules, datasets={"a": pa.table({"k": [value]})}).rules
    assert [result.verdict for result in results] == ["pass", "pass", "error", "error"]
    assert all(f"at most {MAX_DEPTH}" in result.message for result in results[2:])


@pytest.mark.parametrize(
    ("values", "surplus"),
    [
        ([["a", "b"], ["ab"], ["a", "b", ""], ["a", "b", None], [], [None], [""], ["ab"]], 1),
        ([[[1], [2]], [[1, 2]], [[1, 2], []], [[1, 2], None], [[0]], [[None]]], 0),
        ([{"x": "a", "y": ""}, {"x": "", "y": "a"}, {"x": None, "y": None}, None, None], 0),
        ([[0.0, float("nan")], [-0.0, -float("nan")]], 1),
    ],
)
def test_nested_keys_are_equal_only_if_their_values_are(lake, values, surplus):
    assert lake.parts("a", values).check("unique: k").violations == surplus


def test_nested_keys_across_datasets(lake):
    noon = datetime(2026, 3, 1, 12, tzinfo=UTC)
    ours = pa.struct([("n", pa.list_(pa.int8())), ("t", pa.timestamp("ms", "UTC"))])
    theirs = pa.struct(
        [("t", pa.timestamp("ns", "UTC")), ("n", pa.large_list(pa.decimal128(5, 1)))]
    )
    lake.parts("a", pa.array([{"n": [n], "t": noon} for n in (1, 2, 3)], ours))
    lake.parts("b", pa.array([{"n": [Decimal(n)], "t": noon} for n in ("1.0", "2.5")], theirs))
    lake.parts("c", [{"n": [1]}])
    rules = "references: k, to: b", "disjoint: k, to: b", "references: k.n, to: c, to_columns: k.n"
    assert [result.violations for result in lake.run(*rules).rules] == [2, 1, 2]
    assert "structs with the same fields" in lake.check("references: k, to: c").message


def test_keys_that_are_refused(lake):
    maps = pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int64()))
    lake.parts("a", {"k": [[256], [1]], "m": pa.concat_arrays([maps, maps])})
    for rule in ("sorted: k", "sort_of: k, to: a", "order_consistent: [k, m]", "unique: m"):
        result = lake.check(rule)
        assert (result.verdict, "cannot" in result.message) == ("error", True), result.message


@pytest.mark.parametrize("format", ["parquet", "jsonl"])
def test_init_drafts_rules_for_struct_fields(lake, format):
    rows = [
        {"address": {"zip": "ab"[n % 2], "geo": {"floor": n}}, "items": FULL["items"], "total": 1}
        for n in range(30)
    ]
    write(lake, pa.Table.from_pylist(rows, SCHEMA), format)
    config = lake.root / "gate.yaml"
    assert run("init", lake.root / "a", "-o", config).exit_code == 0
    rules = {entry.id: entry.rule for entry in load(config).entries}
    assert {"a.unique.address.geo.floor", "a.accepted_values.address.zip"} <= set(rules)
    assert any(rule.kind == "not_null" and "address.zip" in rule.columns for rule in rules.values())
    assert as_json("validate", config)["verdict"] == "pass"
    assert run("lint", config).exit_code == run("plan", config).exit_code == 0
