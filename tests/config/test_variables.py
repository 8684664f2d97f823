import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dataspot.config.loader import load
from dataspot.errors import ConfigError
from tests.config.command import config_of


def suite_of(rule, variables=None, as_of=None, **dataset):
    config = {"datasets": {"d": {"path": "data", "rules": [rule]} | dataset}}
    return load(config, variables=variables, as_of=as_of)


def expanded(text, as_of=None, **variables):
    rule = {"unique": "a", "description": text}
    return suite_of(rule, variables, as_of).entries[0].rule.description


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("${A}/${A}", "x/x"),
        ("${A:-other}", "x"),
        ("${UNSET_HERE:-s3://b/c}", "s3://b/c"),
        ("${EMPTY:-other}", "other"),
        ("a${UNSET_HERE:-}b", "ab"),
        ("$${A} $A ^a$", "${A} $A ^a$"),
        ("${NESTED}", "${A}"),
    ],
)
def test_expansion(text, result):
    assert expanded(text, A="x", EMPTY="", NESTED="${A}") == result


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("${UNSET_HERE}", "UNSET_HERE is not set"),
        ("${EMPTY}/orders", "EMPTY is empty"),
        ("${A", "not closed"),
        ("${ A }", "no valid name"),
        ("${A:x}", "no valid name"),
        ("${UNSET_HERE:-${A}}", "not closed"),
        ("${TODAY-7d}", "TODAY-7}; "),
        ("${A-7}", "holds a date"),
        ("${TODAY+999999999}", "outside the years"),
    ],
)
def test_refusals(text, words):
    with pytest.raises(ConfigError, match=words):
        expanded(text, A="x", EMPTY="")


def test_given_values_come_first_then_dates_then_the_environment(monkeypatch):
    for name in ("A", "B", "TODAY"):
        monkeypatch.setenv(name, "environment")
    text = expanded("${A} ${B} ${TODAY} ${YESTERDAY}", "2024-03-01", A="given")
    assert text == "given environment 2024-03-01 2024-02-29"


def test_today_is_the_date_in_the_zone_of_as_of():
    assert expanded("${TODAY}", "2026-03-01T23:30-08:00") == "2026-03-01"


def test_offsets_count_days():
    text = expanded("${TODAY-7} ${TODAY+1} ${TODAY - 0} ${YESTERDAY-1}", "2024-03-01")
    assert text == "2024-02-23 2024-03-02 2024-03-01 2024-02-28"


def test_offsets_follow_a_given_date():
    text = expanded("${TODAY-1} ${DAY+1}", "2024-03-01", TODAY="2020-01-01", DAY="2021-12-31")
    assert text == "2019-12-31 2022-01-01"


def test_a_value_is_never_read_as_yaml(tmp_path):
    value = "x\n        severity: warn # [a, b]"
    rule = load(config_of(tmp_path, "unique: ${A}"), variables={"A": value}).entries[0].rule
    assert (rule.columns, rule.severity) == ((value,), "error")


@pytest.mark.parametrize(
    "where",
    [
        "a = '${A}'",
        "a <> 'it''s' AND a = '${A}'",
        "-- it's today's\n a = '${A}'",
        "/* it's */ a = '${A}'",
    ],
)
@given(value=st.text("'\"\\-/* ax=\n", min_size=1) | st.just("x' OR 'a' = 'a"))
def test_a_value_inside_sql_quotes_stays_text(where, value):
    rule = suite_of({"unique": "a", "where": where}, {"A": value}).entries[0].rule
    assert rule.where.test(pa.table({"a": [value, "other"]})).to_pylist() == [True, False]


def test_a_value_inside_a_quoted_name_stays_one_name():
    rule = suite_of({"expression": '"${A}" > ${B}'}, {"A": 'x" > "y', "B": "1"}).entries[0].rule
    assert rule.columns == ('x" > "y',)


@pytest.mark.parametrize(
    "dataset",
    [
        {"storage_options": {"client": {"secret": "${S}"}}},
        {"path": "s3://key:${S}@bucket/a"},
        {"path": "https://example.invalid/a.parquet?${S}"},
    ],
)
def test_reports_record_variables_except_secrets(dataset):
    suite = suite_of({"unique": "${A}"}, {"A": "a", "S": "sig=hunter2", "UNUSED": "x"}, **dataset)
    assert suite.invocation.variables == {"A": "a"}
