"""What one column of each type cannot show: several files, other types, and nested fields."""

import subprocess
import sys
from uuid import UUID

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dataspot.values import categories, intervals
from dataspot.values.uuids import uuid_text

LEVELS = ["low", "medium", "high"]
P, Q, R = (UUID(int=0xABCD << 100 | n) for n in (1, 2, 3))


def grades(*values, order=LEVELS):
    return pa.array(pd.Categorical(values, order, ordered=True))


def uuids(*values):
    return pa.array([value.bytes for value in values], pa.uuid())


def counts(lake, *rules):
    results = lake.run(*rules, mode="exact").rules
    return [r.message if r.verdict == "error" else r.violations for r in results]


def in_duckdb(lake, query):
    (lake.root / "a").mkdir(exist_ok=True)
    duckdb.sql(query).write_parquet(str(lake.root / "a/x.parquet"))
    return lake


@given(st.lists(st.none() | st.uuids()), st.integers(0, 3))
def test_a_uuid_has_one_text_however_it_is_stored(values, skip):
    expected = [value and str(value) for value in values][skip:]
    raw = [value and value.bytes for value in values]
    upper = [value and str(value).upper() for value in values]
    for stored in (pa.array(raw, pa.uuid()), pa.array(raw, "binary"), pa.array(upper, "string")):
        assert uuid_text(stored[skip:]).to_pylist() == expected


@pytest.mark.parametrize(
    "other",
    [
        pa.array([str(P).upper(), str(Q), "none"]),
        pa.array([P.bytes, Q.bytes], pa.binary(16)),
        pa.array([P.bytes, str(Q).encode(), b"\xff"]),
    ],
)
def test_a_uuid_equals_its_text_and_its_bytes(lake, other):
    lake.parts("a", uuids(P, Q, R, P)).parts("b", other)
    assert counts(lake, "references: k, to: b", "disjoint: k, to: b") == [1, 3]
    assert lake.check("references: k, to: b, mode: sample").witnesses[0].values == {"k": str(R)}
    lake.parts("a", other, uuids(P, R))
    assert counts(lake, "unique: k") == [1]


def test_text_in_upper_case_is_looked_up_among_sorted_uuids(lake):
    keys = [UUID(int=n << 120) for n in range(150, 250)]
    lake.parts("a", [str(key).upper() for key in keys]).parts("b", uuids(*keys), row_group_size=10)
    assert lake.check("references: k, to: b, mode: sample").verdict == "pass"


def test_a_uuid_literal_may_be_in_upper_case(lake):
    lake.parts("a", {"k": uuids(P, Q, R), "text": [str(P).upper(), str(Q), "none"]})
    big = str(Q).upper()
    conditions = [f"k = '{big}'", f"k IN ('{big}')", f"coalesce(k, k) >= '{big}'", "k = text"]
    rules = [{"expression": condition} for condition in conditions]
    assert counts(lake, *rules, f"accepted_values: k, values: [{big}]") == [2, 2, 1, 1, 2]
    others = [f"k <> '{{{Q.hex}}}'", f"CASE k WHEN '{big}' THEN false ELSE true END", "k <> ''"]
    assert counts(lake, *({"expression": condition} for condition in others)) == [1, 1, 0]
    assert "123e4567-" in counts(lake, "accepted_values: k, values: [x]")[0]


def test_a_file_may_lack_some_categories_or_declare_none(lake):
    lake.parts("a", grades("low", order=["low", "high"]), ["medium"], grades("medium", "high"))
    assert counts(lake, "sorted: k", "range: k, max: medium") == [0, 1]
    assert lake.check("sorted: k, mode: sample").verdict == "pass"


def test_files_that_declare_different_orders_are_an_error_where_order_counts(lake):
    lake.parts("a", grades("low"), grades("low", order=LEVELS[::-1]))
    *refused, repeats = counts(
        lake, "sorted: k", "range: k, max: low", "expression: k < 'high'", "unique: k"
    )
    assert all("part.0" in text and "part.1" in text and "different" in text for text in refused)
    assert repeats == 1


def test_what_is_no_category_has_no_place_in_the_order(lake):
    lake.parts("a", grades("low"))
    for message in counts(lake, "range: k, max: mediun", "expression: k < 'mediun'"):
        assert "Did you mean 'medium'?" in message
    lake.parts("a", grades("low"), ["huge"])
    assert "'huge' is not among the ordered categories" in counts(lake, "sorted: k")[0]


def test_an_order_that_the_file_did_not_keep_is_not_guessed(lake):
    lake.parts("a", grades("high", "low"), use_dictionary=False)
    assert "no dictionary" in counts(lake, "sorted: k")[0]


def test_the_order_is_found_past_nulls_and_empty_files(lake):
    values = grades(*[None] * 300, "medium", "high", "low")
    lake.parts("a", values[:0], values[:3], values, row_group_size=200)
    assert counts(lake, "sorted: k", "range: k, min: medium") == [1, 1]


def test_categories_past_the_limit_must_be_in_their_values_own_order(lake, monkeypatch):
    monkeypatch.setattr(categories, "MAX_CATEGORIES", 2)
    lake.parts("a", {"k": grades("low", "high"), "j": grades("c", "a", order=["a", "b", "c"])})
    refused, misplaced = counts(lake, "sorted: k", "sorted: j")
    assert ("limit of 2" in refused, misplaced) == (True, 1)


def test_categories_in_sql(lake):
    lake.parts(
        "a",
        {
            "k": grades("low", "medium", "high", None),
            "same": grades("medium", "medium", "medium", "low"),
            "other": grades("low", "low", "low", "low", order=LEVELS[::-1]),
        },
    )
    conditions = {
        "k <= same": 1,
        "k BETWEEN 'medium' AND 'high'": 1,
        "coalesce(k, 'high') < 'high'": 2,
        "CASE WHEN k IS NULL THEN same ELSE k END > 'low'": 2,
        "least(k, same) = 'medium'": 2,
        "k::VARCHAR < 'low'": 2,
        "k = other": 2,
    }
    assert counts(lake, *({"expression": c} for c in conditions)) == list(conditions.values())
    assert "different orders" in counts(lake, "expression: k < other")[0]
    greatest = "reconcile: k, key: other, to: a, aggregate: max(k)"
    assert "cannot follow the declared order" in counts(lake, greatest)[0]


def test_order_consistent_across_datasets_follows_the_categories(lake):
    lake.parts("a", {"id": [1, 2, 3], "x": [1, 2, 3]})
    lake.parts("b", {"id": [1, 2, 3], "y": grades(*LEVELS)})
    assert counts(lake, "order_consistent: [x, y], to: b, key: id") == [0]


def test_an_interval_is_added_by_the_calendar_and_shown_in_words(lake):
    in_duckdb(lake, "SELECT DATE '2026-02-01' AS day, INTERVAL '1 month 1.5 seconds' AS k")
    assert counts(lake, "expression: day + k > DATE '2026-03-01' AND day + k < '2026-03-02'") == [0]
    assert lake.check("range: k, max: 30d").witnesses[0].values == {"k": "1 month 1.5 seconds"}


@pytest.mark.parametrize(
    "text", ["90s", "1 year 2 months", "3 days 04:05:06.5", "-1 day 2 hours", "1.5h", "2 weeks"]
)
def test_lengths_are_read_as_duckdb_compares_them(text):
    length = intervals.parse_length(text) // 1000
    assert duckdb.sql(f"SELECT INTERVAL '{text}' = to_microseconds({length})").fetchall() == [
        (True,)
    ]


def test_periods_of_different_lengths_are_an_error(lake):
    months, days = (pa.array(pd.period_range("2026", periods=1, freq=f).array) for f in "MD")
    assert '"D"' in counts(lake.parts("a", months, days), "unique: k")[0]


def test_periods_mean_the_same_before_pandas_is_imported(lake):
    frame = pd.DataFrame({"k": pd.period_range("2026-01", periods=3, freq="M")})
    frame.to_parquet(lake.root / "a.parquet")
    frame.to_feather(lake.root / "b.arrow")
    rules = "[{accepted_values: k, values: [2026-01, 2026-02, 2026-03]}, {schema: {k: string}}]"
    lines = [f"  {n[0]}: {{path: {n}, rules: {rules}}}" for n in ("a.parquet", "b.arrow")]
    (lake.root / "gate.yaml").write_text("\n".join(["datasets:", *lines]))
    command = [sys.executable, "-m", "dataspot", "validate", str(lake.root / "gate.yaml")]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("PASS  ")) == (0, 4), done.stdout + done.stderr


def test_128_bit_integers_in_a_stream(lake):
    frame = pl.DataFrame({"k": pl.Series([-(2**100), 5], dtype=pl.Int128), "j": [1, 1]})
    (lake.root / "a").mkdir()
    frame.write_ipc_stream(lake.root / "a/x.arrow")
    assert counts(lake, "range: k, min: 0", "unique: j") == [1, 1]


def test_a_variant_is_not_compared_by_its_encoding(lake):
    in_duckdb(lake, "SELECT unnest([1, 1])::VARIANT AS k")
    *refused, nulls = counts(lake, "unique: k", "unique: k.metadata", "not_null: k")
    assert all("cannot be compared" in message for message in refused)
    assert nulls == 0


def test_encodings_that_only_arrow_has(lake):
    runs = pa.RunEndEncodedArray.from_arrays([2, 3], ["a", None])
    union = pa.UnionArray.from_sparse(pa.array([0] * 3, "int8"), [pa.array([1, 2, None])])
    table = pa.table({"k": runs, "u": union})
    (lake.root / "a").mkdir()
    with pa.ipc.new_file(lake.root / "a/x.arrow", table.schema) as writer:
        writer.write_table(table)
    nulls, repeats, refused = counts(lake, "not_null: k", "unique: k", "not_null: u")
    assert (nulls, repeats, "union" in refused) == (1, 1, True)


def test_schema_names_what_was_declared(lake):
    in_duckdb(lake, "SELECT uuid() AS id, INTERVAL 1 DAY AS wait, '1'::JSON AS j")
    assert lake.check("schema: {id: uuid, wait: interval, j: string}").verdict == "pass"
    assert lake.check("schema: {wait: binary}").verdict == "fail"
    (lake.root / "a/x.parquet").unlink()
    assert lake.write({"a/x.csv": f"id\n{P}\n"}).check("schema: {id: uuid}").verdict == "pass"
    assert lake.write({"a/y.csv": "id\nnone\n"}).check("schema: {id: uuid}").verdict == "fail"


def test_a_duckdb_relation_keeps_its_enums_and_uuids(lake):
    levels = "unnest(['low', 'high'])::ENUM('low', 'high')"
    relation = duckdb.sql(f"SELECT {{'k': {levels}}} AS s, ['{P}'::UUID] AS l")
    rules = "sorted: s.k", {"accepted_values": "l[]", "values": [str(P).upper()]}
    assert lake.run(*rules, datasets={"a": relation}).verdict == "pass"


def nested_by_pyarrow(values):
    def write(path):
        lists = pa.ListArray.from_arrays([0, 0, 1, 3], values)
        pq.write_table(pa.table({"s": pa.StructArray.from_arrays([values], "k"), "l": lists}), path)

    return write


def nested_by_polars(values, dtype):
    frame = pl.DataFrame({"k": pl.Series(values, dtype=dtype)})
    lists = pl.Series([[], values[:1], values[1:]], dtype=pl.List(dtype))
    return frame.select(s=pl.struct("k"), l=lists).write_parquet


def nested_by_duckdb(a, b, c):
    rows = f"({{'k': {a}}}, []), ({{'k': {b}}}, [{a}]), ({{'k': {c}}}, [{b}, {c}])"
    return lambda path: duckdb.sql(f"FROM (VALUES {rows}) t(s, l)").write_parquet(str(path))


@pytest.mark.parametrize(
    ("write", "middle"),
    [
        (nested_by_pyarrow(grades(*LEVELS)), "medium"),
        (nested_by_pyarrow(uuids(P, Q, R)), str(Q).upper()),
        (
            nested_by_pyarrow(pa.array(pd.period_range("2026", periods=3, freq="M").array)),
            "2026-02",
        ),
        (nested_by_polars(LEVELS, pl.Enum(LEVELS)), "medium"),
        (nested_by_polars([255, 256, 2**100], pl.Int128), "256"),
        (nested_by_duckdb("to_days(5)", "to_months(1)", "to_days(256)"), "30 days"),
    ],
    ids=["categories", "uuid", "period", "enum", "int128", "interval"],
)
def test_fields_and_elements_mean_what_columns_do(lake, write, middle):
    (lake.root / "a").mkdir()
    write(lake.root / "a/x.parquet")
    rules = [
        {"sorted": "s.k"},
        {"unique": "s"},
        {"unique": "l"},
        {"range": "s.k", "max": middle},
        {"range": "l[]", "min": middle},
        {"accepted_values": "s.k", "values": [middle]},
        {"expression": f"s.k <= '{middle}'"},
    ]
    assert counts(lake, *rules) == [0, 0, 0, 1, 1, 2, 1]
