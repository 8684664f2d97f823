"""`per`, `max_violations`, `warn_tolerance`, and `range` with exclusive bounds or more columns."""

import math
from collections import defaultdict
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dataspot
from dataspot.errors import ConfigError
from dataspot.methods import group_counts, joins
from dataspot.rules import Freshness, NotNull, Range, RowRule, registry
from tests.config.command import as_json, config_of, run, save

NOW = datetime(2026, 3, 10)
SMALL = st.none() | st.integers(0, 3)
ROWS = st.lists(
    st.fixed_dictionaries(
        {"part": st.integers(0, 2), "g": st.sampled_from([None, "", "x"]), "a": SMALL, "b": SMALL}
    ),
    min_size=1,
    max_size=12,
)
PER = st.sampled_from([["g"], ["part"], ["part", "g"], ["a"]])
SCHEMA = pa.schema({"g": pa.string(), "a": pa.int64(), "b": pa.int64()})


def result_of(rule, data, **options):
    """`data` is a path, or columns."""
    datasets = {"d": data if isinstance(data, Path) else pa.table(data)}
    datasets["other"] = pa.table({"a": [0, 1]})
    config = {"datasets": {"d": {"rules": [rule]}, "other": {}}}
    return dataspot.validate(config, datasets=datasets, scheduler="sync", **options).rules[0]


def on_files(rule, rows, schema=SCHEMA, **options):
    with TemporaryDirectory() as folder:
        for part in {row["part"] for row in rows}:
            table = pa.Table.from_pylist([row for row in rows if row["part"] == part], schema)
            save(Path(folder, f"part={part}", "x.parquet"), table, row_group_size=2)
        return result_of(rule, Path(folder), **options)


def outside_in_any(row, nulls):
    values = [row[name] for name in "ab"]
    if any(value is not None and not 0 < value <= 2 for value in values):
        return True
    return None if values.count(None) > (nulls == "skip") else False


JUDGES = [
    ({"range": ["a", "b"], "above": 0, "max": 2}, outside_in_any),
    ({"range": "a", "below": 2}, lambda r, _: None if r["a"] is None else r["a"] >= 2),
    ({"expression": "a < b"}, lambda r, _: None if None in (r["a"], r["b"]) else r["a"] >= r["b"]),
    ({"references": "a", "to": "other"}, lambda r, _: None if r["a"] is None else r["a"] > 1),
]
"""Each rule, and whether a row violates it. None is for `nulls` to decide."""


@settings(max_examples=120)
@given(
    ROWS,
    PER,
    st.sampled_from(JUDGES),
    st.sampled_from(["skip", "fail"]),
    st.sampled_from([{}, {"tolerance": 0.5}, {"max_violations": 1}]),
    st.booleans(),
)
def test_groups_against_brute_force(rows, per, judged, nulls, limit, shuffles):
    rule, judge = judged
    groups = defaultdict(list)
    for row in rows:
        bad = judge(row, nulls)
        if row["b"] != 3 and (bad is not None or nulls == "fail"):
            groups[tuple(row[name] for name in per)].append(bad is not False)
    options = {"per": per, "nulls": nulls, "where": "b IS DISTINCT FROM 3"}
    with mock.patch.object(joins, "MAX_BROADCAST_BYTES", -1 if shuffles else 10**9):
        result = on_files(rule | limit | options, rows)
    failing = {
        key: (sum(bad), len(bad))
        for key, bad in groups.items()
        if sum(bad) > limit.get("max_violations", limit.get("tolerance", 0) * len(bad))
    }
    assert {tuple(g.key.values()): (g.violations, g.rows) for g in result.groups} == failing
    assert result.verdict == ("fail" if failing else "pass" if groups else "inconclusive")
    assert result.upper == max((sum(bad) / len(bad) for bad in groups.values()), default=0)
    assert result.violations == sum(map(sum, groups.values()))
    for witness in result.witnesses if failing else ():
        part = int(witness.file[5])
        row = [row for row in rows if row["part"] == part][witness.row]
        assert tuple(row[name] for name in per) in failing
        assert judge(row, nulls) is not False


@settings(max_examples=60)
@given(ROWS, PER, st.booleans())
def test_freshness_by_group_against_brute_force(rows, per, as_text):
    hours_old = {0: 24, 1: 24.001, 2: -100, 3: 1}
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[name] for name in per)].append(hours := hours_old.get(row["b"]))
        time = hours and NOW - timedelta(hours=hours)
        row["t"] = str(time) if as_text and time else time
    schema = SCHEMA.append(pa.field("t", pa.string() if as_text else pa.timestamp("us")))
    result = on_files({"freshness": "t", "max_age": "24h", "per": per}, rows, schema, as_of=NOW)
    stale = {key for key, ages in groups.items() if any(ages) and not {24, 1} & set(ages)}
    assert {tuple(group.key.values()) for group in result.groups} == stale
    filled = all(map(any, groups.values()))
    assert result.verdict == ("fail" if stale else "pass" if filled else "inconclusive")


def test_a_partition_without_rows_is_not_fresh(tmp_path):
    save(tmp_path / "shop=a/x.parquet", {"t": [NOW]})
    rule = Freshness("t", max_age="1d", per="shop")
    assert result_of(rule, tmp_path, as_of=NOW).linear_passes == 0
    save(tmp_path / "shop=b/x.parquet", {"t": pa.array([], pa.timestamp("us"))})
    result = result_of(rule, tmp_path, as_of=NOW)
    assert (result.verdict, "shop=b" in result.message) == ("inconclusive", True)


SHOPS = {"shop": ["big"] * 98 + ["small"] * 2, "k": [None] * 4 + [1] * 95 + [None]}


def test_the_report_names_the_group_unless_values_are_hidden():
    result = result_of(NotNull("k", per="shop", tolerance="5%"), SHOPS)
    assert result.message.startswith("1 of 2 groups failed; in shop=small: 1 of 2 rows (50%)")
    assert [witness.row for witness in result.witnesses] == [99]
    for rule in (NotNull("k", per="shop"), Freshness("t", max_age="1h", per="shop")):
        hidden = rule.model_copy(update={"witnesses": "locations"})
        result = result_of(hidden, SHOPS | {"t": [NOW] * 100}, as_of="2027-01-01")
        assert len(result.groups) == 2
        assert "small" not in repr(result)
        assert "big" not in repr(result)


@pytest.mark.parametrize("format", ["text", "markdown", "junit", "html"])
def test_every_format_lists_the_groups_and_the_limits(tmp_path, format):
    rules = [
        NotNull("k", per="shop", warn_tolerance="1%", tolerance="60%"),
        NotNull("k", max_violations=4),
    ]
    report = dataspot.validate(
        {"datasets": {"d": {"rules": rules}}}, datasets={"d": pa.table(SHOPS)}
    )
    report.write(tmp_path / "report.json")
    text = dataspot.Report.load(tmp_path / "report.json").render(format)
    for words in ("Worst groups", "4 of 98 rows", "fails over 60%", "over the limit of 4"):
        assert words in text


def test_too_many_groups_are_refused(monkeypatch):
    monkeypatch.setattr(group_counts, "MAX_GROUPS", 1)
    assert "shop has more than 1 values" in result_of(NotNull("k", per="shop"), SHOPS).message


@pytest.mark.parametrize("rule", [{"unique": "k"}, {"sorted": "k", "strict": True}])
def test_a_limit_on_the_count(rule):
    verdicts = [result_of(rule | {"max_violations": n}, {"k": [1, 1, 1]}).verdict for n in (1, 2)]
    assert verdicts == ["fail", "pass"]


def test_the_limit_is_on_the_violations_of_all_checks_together():
    rule = {"set_equal": "a", "to": "other"}
    results = [result_of(rule | {"max_violations": n}, {"a": [1, 2]}) for n in (1, 2)]
    assert [(result.verdict, result.violations) for result in results] == [("fail", 2), ("pass", 2)]


@pytest.mark.parametrize(
    ("nulls", "verdict", "severity"),
    [(1, "pass", "error"), (5, "fail", "warn"), (6, "fail", "error")],
)
def test_two_tolerances(nulls, verdict, severity):
    rule = NotNull("k", warn_tolerance="1%", tolerance="5%")
    result = result_of(rule, {"k": [None] * nulls + [1] * (100 - nulls)})
    assert (result.verdict, result.severity) == (verdict, severity)
    assert ("only warns" in result.message) == (severity == "warn")


def test_a_group_that_closes_the_gate_is_not_lost_among_those_that_warn():
    result = result_of(NotNull("k", per="shop", warn_tolerance="1%", tolerance="5%"), SHOPS)
    assert [group.key for group in result.groups] == [{"shop": "small"}]
    assert [witness.row for witness in result.witnesses] == [99]


def test_an_empty_scope_closes_the_gate_despite_a_warning_level():
    rule = NotNull("k", warn_tolerance="1%", tolerance="5%", where="k > 1")
    assert result_of(rule, {"k": [1]}).closes_gate


@pytest.mark.parametrize(("first_nulls", "closes"), [(20, False), (90, True)])
def test_recheck_holds_to_a_failure_but_not_to_a_warning(tmp_path, first_nulls, closes):
    rules = [NotNull("k", warn_tolerance="5%", tolerance="50%", mode="sample")]
    config = {"datasets": {"d": {"path": tmp_path, "rules": rules}}}
    save(tmp_path / "x.parquet", {"k": [None] * first_nulls + [1] * (100 - first_nulls)})
    earlier = dataspot.validate(config, seed=1)
    save(tmp_path / "x.parquet", {"k": [None] * 20 + [1] * 80})
    assert dataspot.validate(config, seed=1, recheck=earlier).rules[0].closes_gate == closes


@pytest.mark.parametrize(
    ("values", "type_", "bounds", "outside"),
    [
        ([0, 1, 2], pa.uint8(), {"above": -0.5, "below": 1.5}, 1),
        ([0, 255], pa.uint8(), {"above": -1, "below": 256}, 0),
        ([0, 255], pa.uint8(), {"above": 255}, 2),
        ([0, 255], pa.uint8(), {"below": 0}, 2),
        ([0.1, 0.2, math.nan], pa.float32(), {"above": 0.1}, 2),
        ([-0.0, math.inf, 1], pa.float64(), {"above": 0, "below": "inf"}, 2),
        ([Decimal("0.00"), Decimal("0.01")], pa.decimal128(3, 2), {"above": "1e-200"}, 1),
        (["a", "b", "ba"], pa.string(), {"above": "a", "below": "ba"}, 2),
        ([NOW.date()], pa.date32(), {"below": "2026-03-10"}, 1),
        ([NOW.date()], pa.date32(), {"below": "2026-03-10 00:00:01"}, 0),
        ([1, None], pa.int64(), {"below": 2, "nulls": "value"}, 1),
        ([1, None], pa.int64(), {"above": 0, "nulls": "value"}, 0),
    ],
)
def test_exclusive_bounds(values, type_, bounds, outside):
    assert result_of(Range("k", **bounds), {"k": pa.array(values, type_)}).violations == outside


def test_several_columns_are_counted_apart_and_may_be_lists():
    columns = {"a": [-1, None, 1, 1], "b": [-1.5, -2, 1, None], "c": [[], None, [1, None, -1], [1]]}
    result = result_of(Range("a", "b", "c[]", min=0), columns)
    assert (result.violations, result.violations_by_check) == (3, {"a": 1, "b": 2, "c[]": 1})
    assert Range(["a"], min=0).model_dump()["subject"] == "a"


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("{range: k, min: 0, above: 0}", "bound the same end"),
        ("{range: k, above: 1, max: 1}", "no value is within"),
        ("{unique: k, max_violations: 1, tolerance: 1%}", "Keep one"),
        ("{unique: k, max_violations: 1%}", "is no count"),
        ("{unique: k, max_violations: 1, mode: sample}", "cannot count"),
        ("{order_consistent: [a, b], max_violations: 1}", "counts no rows"),
        ("{row_count: {min: 1}, max_violations: 0}", "counts no rows"),
        ("{unique: k, warn_tolerance: 1%}", "needs a larger `tolerance`"),
        ("{unique: k, warn_tolerance: 1%, tolerance: 1%}", "needs a larger `tolerance`"),
        ("{unique: k, warn_tolerance: 1%, tolerance: 2%, severity: warn}", "nothing fails"),
        ("{not_null: k, per: [a, a]}", "listed twice"),
    ],
)
def test_lint_refuses(tmp_path, rule, words):
    assert words in run("lint", config_of(tmp_path, rule)).stderr


def test_plan_tells_which_groups_are_sampled(tmp_path):
    save(tmp_path / "data/day=1/x.parquet", SHOPS)
    rules = (f"{{not_null: k, mode: sample, per: {per}}}" for per in ("day", "shop", "nothing"))
    by_day, by_shop, unknown = as_json("plan", config_of(tmp_path, *rules))["rules"]
    assert by_day["checks"][0]["method"] == "rows per group"
    assert "no partition" in by_shop["error"]
    assert "no column 'nothing'" in unknown["error"]


@pytest.mark.parametrize("name", ["above", "max_violations", "warn_tolerance"])
def test_a_users_own_kind_keeps_its_name(monkeypatch, name):
    monkeypatch.setattr(registry, "_registered", {})

    @dataspot.register
    class Theirs(RowRule):
        kind = name

        def violates(self, table):
            return table.column(0).to_numpy() > 1

    assert result_of({name: "k"}, {"k": [1, 2]}).violations == 1
    rule = {"range": "k", "above": 1, "max_violations": 1}
    assert result_of(rule, {"k": [1, 2]}).verdict == "pass"


def test_a_users_own_options_keep_their_meaning():
    class Quota(RowRule):
        kind = "quota"
        per: str = "week"
        max_violations: int = 5
        warn_tolerance: float = 0.9

        def violates(self, table):
            return table.column(0).to_numpy() > self.max_violations

    class Floor(Range):
        above: str = "sea level"

    result = result_of(Quota("k", per="day", max_violations=2), {"k": [1, 3]})
    assert (result.verdict, result.violations, result.max_violations) == ("fail", 1, None)
    assert (result.groups, result.warn_tolerance, result.detect) == ([], None, 0.01)
    assert result_of(Floor("k", min=0), {"k": [0]}).verdict == "pass"
    with pytest.raises(ConfigError, match="no count"):
        NotNull("k", max_violations="many")


def test_a_passing_groups_share_is_its_own():
    data = {"g": ["two", "two", "one"], "a": [None, 1, None]}
    message = result_of(NotNull("a", per="g", max_violations=1), data).message
    assert "in g=two: 1 of 2 rows (50%)" in message


def test_each_witness_names_its_group():
    data = {"g": ["x", "y", "z"], "a": [-1, None, 1]}
    witnesses = result_of(Range("a", min=0, per="g", nulls="fail"), data).witnesses
    assert [witness.values for witness in witnesses] == [{"g": "x", "a": -1}, {"g": "y", "a": None}]


def test_the_commonest_values_say_that_they_count_passing_groups_too():
    data = pa.table({"g": [1, 1, 1, 1, 2], "a": [-1, -1, 1, 1, -2]})
    config = {"datasets": {"d": {"rules": [Range("a", min=0, per="g", tolerance=0.6)]}}}
    text = dataspot.validate(config, datasets={"d": data}, scheduler="sync").render()
    assert "Commonest values in all groups: -1 (2 rows)" in text
