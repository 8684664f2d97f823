"""`->>` and the JSON functions give what DuckDB gives."""

import json

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dataspot.errors import ConfigError, DataError, ValueInDataError
from dataspot.sql import parse
from dataspot.sql.json_text import MAX_DEPTH
from tests.sql.test_against_duckdb import DUCK

KEYS = st.sampled_from(["a", "b", "0", "a.b", "a b", "a/b", "é"])
SCALARS = (
    st.none()
    | st.booleans()
    | st.integers(-(2**70), 2**70)
    | st.floats()
    | st.text('a"\\/\n\x1f\x7fé😀', max_size=3)
)
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner), max_leaves=6
)
DOCUMENTS = st.builds(json.dumps, VALUES, ensure_ascii=st.booleans(), indent=st.none() | st.just(1))
PATHS = [
    *("'$'", "''", "'a'", "'a.b'", "'0'", "0", "1", "-1", "'$.a'", "'$.a.b'", "'$.a b'", "'$.é'"),
    *("'$.\"a.b\"'", "'$[0]'", "'$[0].a'", "'$.a[1]'", "'$[#-1]'", "'$[-2]'", "'$.0'"),
    *("'/a'", "'/0'", "'/0/a'", "'/a~1b'", "'/01'"),
]
FORMS = [
    *("k ->> {}", "(k -> {})", "k -> {} ->> 'a'", "json_extract_string(k, {})"),
    *("json_extract(k, {})", "upper(k ->> {}) || 'x'", "k ->> {} || 'x'", "k ->> {} IS NULL"),
    "k IS NOT NULL AND 'a' = k ->> {} OR NOT k ->> 'b' <> 'true'",
]
BY_TEXT_PATH = ["json_exists(k, {})", "json_type(k, {})", "json_array_length(k, {})"]
QUERIES = [
    *(form.format(path) for form in FORMS for path in PATHS),
    *(form.format(path) for form in BY_TEXT_PATH for path in PATHS if path.startswith("'")),
    *("json_type(k)", "json_array_length(k)", "json_valid(k)"),
]


def ours(sql, documents):
    return parse(sql).evaluate(pa.table({"k": pa.array(documents, pa.string())})).to_pylist()


def duckdbs(sql, documents):
    query = f"SELECT {sql} FROM (SELECT unnest(?::VARCHAR[]) AS k)"
    return [value for (value,) in DUCK.execute(query, [documents]).fetchall()]


@settings(max_examples=120, deadline=None, derandomize=True)
@given(st.lists(st.none() | DOCUMENTS, min_size=4, max_size=10), st.sampled_from(QUERIES))
def test_generated_documents(documents, sql):
    for query in (sql, "k ->> '$'"):
        assert ours(query, documents) == duckdbs(query, documents)


def test_every_path_on_documents_that_have_it():
    documents = [
        '{"a": {"b": 1.50, "a": "x"}, "a.b": -0, "0": 1e2, "a b": null, "a/b": 1e400, "é": [ ]}',
        '[{"a": "first", "a": "second"}, 1E21, 0.0000001, 123456789012345678901234567890]',
        '{"a": [true, "a"], "b": true}',
    ]
    for sql in QUERIES:
        assert ours(sql, documents) == duckdbs(sql, documents), sql


def test_text_that_is_not_json():
    documents = ["", "{", "{'a': 1}", '"\\ud800"', '"\\ud83d\\ude00"', '{"a": 1} x', '{"a": 1}']
    assert ours("json_valid(k)", documents) == duckdbs("json_valid(k)", documents)
    assert ours("json_valid(k) AND k ->> 'a' = '1'", documents).count(True) == 1
    with pytest.raises(ValueInDataError, match=r"'{' is not JSON.*json_valid") as caught:
        ours("k ->> 'a'", ["{"])
    assert "{" not in caught.value.redacted


def test_the_nesting_limit():
    deep = "[" * MAX_DEPTH + "]" * MAX_DEPTH
    assert ours("k ->> '$'", [deep]) == [deep]
    with pytest.raises(DataError, match=f"limit of {MAX_DEPTH} levels"):
        ours("k ->> 0", ["[" * 100_000 + "]" * 100_000])


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("k ->> '$.a[*]'", "one value"),
        ("k ->> '$..a'", "one value"),
        ("k ->> '$.*'", "one value"),
        ("k ->> '$a'", "one value"),
        ("k ->> other", "path in single quotes"),
        ("k ->>", "path in single quotes"),
        ("k ->> 1.5", "JSON path or an integer"),
        ("k ->> 'a'::INTEGER > 0", "put it in brackets"),
        ("json_extract(k, other)", "must be a constant"),
        ("items[1].qty > 0", r"items\[\]\.qty for every element"),
        ("k::INTEGER[] IS NULL", "lists"),
    ],
)
def test_refusals(sql, message):
    with pytest.raises(ConfigError, match=message):
        parse(sql)


def test_paths_are_names_of_columns():
    sql = 'a.end > a.case.select AND items[].qty > "odd list"[]."a b"[][] AND order.user.id = 1'
    expression = parse(sql)
    names = "a.end", "a.case.select", "items[].qty", "odd list[].a b[][]", "order.user.id"
    assert expression.columns == names
    assert expression.conjuncts()[1].text == 'items[].qty > "odd list"[]."a b"[][]'
