"""One key on most rows: the answers stay right, and neither memory nor work follows its rows."""

import random
import re
from collections import defaultdict

import duckdb
import numpy as np
import pyarrow as pa
import pytest

from dataspot.engine import shuffle
from dataspot.methods import candidates, routing
from tests.rules.worlds import patched

SHUFFLED = {"MAX_BROADCAST_BYTES": 0, "BATCH_ROWS": 1000, "BUCKET_BYTES": 50_000}
SHUFFLED |= {"_FLUSH_BYTES": 100_000, "HOT_GROUP_ROWS": 300, "MAX_COUNTERS": 100}


def skewed(rows):
    """Key 0 is on every other row, and each other key is on one. `v` never repeats."""
    v = np.arange(rows)
    return {"k": v * (v % 2), "v": v}


@pytest.fixture
def held(monkeypatch):
    """The sizes of the tables that a bucket's reducer puts together."""
    sizes, concat = [0], routing.Rows.concat

    def counting(pieces):
        sizes.append(sum(map(len, pieces)))
        return concat(pieces)

    monkeypatch.setattr(routing.Rows, "concat", counting)
    return sizes


@pytest.fixture
def tries(monkeypatch):
    """The pairs on which `require` is evaluated, call by call."""
    counts, holds = [], candidates.Requirement.holds

    def counting(self, ours, theirs):
        counts.append(ours.num_rows)
        return holds(self, ours, theirs)

    monkeypatch.setattr(candidates.Requirement, "holds", counting)
    return counts


@pytest.mark.parametrize(
    ("rule", "violations"),
    [
        ("reconcile: v, to: b, key: k, aggregate: max(v)", 9_999),
        ("reconcile: v, to: b, key: k, aggregate: sum(v) / count(*)", 10_000),
        ("reconcile: v, to: b, key: k, aggregate: sum(DISTINCT v) / count(DISTINCT v)", 10_000),
        ("references: k, to: b", 0),
        ("references: k, to: b, require: this.v < other.v", 10_001),
        ("disjoint: k, to: b", 20_000),
        ("set_equal: k, to: b", 0),
        ("unique: k", 9_999),
        ("sorted: v, per: k", 0),
        ("sort_of: k, to: b, tolerance: 0", None),
        ("order_consistent: [v, k], to: b, key: k, tolerance: 0", None),
    ],
)
def test_no_bucket_holds_a_hot_keys_rows(lake, held, rule, violations):
    lake.parts("a", skewed(20_000)).parts("b", skewed(20_000))
    with patched(SHUFFLED | {"ROWS_PER_RANGE": 1000, "MAX_ROWS_IN_MEMORY": 1000}):
        result = lake.check(rule, mode="exact")
    assert result.verdict != "error", result.message
    assert violations in (None, result.violations)
    assert max(held) < 7000


def test_reconcile_aggregates_before_the_shuffle(lake, monkeypatch):
    sent, store = [], shuffle._Router._store
    monkeypatch.setattr(
        shuffle._Router, "_store", lambda self, tables: sent.extend(tables) or store(self, tables)
    )
    lake.parts("a", {"k": [0], "t": [20_000]}).parts("b", [0] * 20_000)
    with patched(SHUFFLED):
        assert lake.check("reconcile: t, to: b, key: k, aggregate: count(*)").verdict == "pass"
    assert sum(table.num_rows for table in sent) == 1 + 20


@pytest.mark.parametrize("limits", [{}, SHUFFLED | {"BATCH_ROWS": 70, "BUCKET_BYTES": 2000}])
@pytest.mark.parametrize("mode", ["exact", "sample"])
@pytest.mark.parametrize(
    "aggregate",
    ["sum(v) - min(v)", "avg(v / 7)", "count(DISTINCT v) + sum(DISTINCT v % 5) + sum(v)"],
)
def test_reconcile_agrees_with_duckdb(lake, aggregate, mode, limits):
    rng = np.random.default_rng(0)
    lines = pa.table({"k": rng.zipf(1.5, 600) % 40, "v": rng.integers(-50, 50, 600)})
    expected = duckdb.from_arrow(lines).aggregate(f"k, ({aggregate})::DOUBLE AS t", "k").df()
    lake.parts("b", lines[:250], lines[250:]).parts("a", pa.table(expected))
    rule = {"reconcile": "t", "to": "b", "key": "k", "aggregate": aggregate}
    with patched(limits):
        assert lake.check(rule, mode=mode).verdict == "pass"
        expected.loc[expected.k == 1, "t"] += 1
        (witness,) = lake.parts("a", pa.table(expected)).check(rule, mode=mode).witnesses
    assert witness.values["k"] == 1


def test_lookups_give_way_to_a_scan_where_a_hot_key_cannot_shrink(lake):
    lake.parts("a", {"k": [0] * 20_000, "t": [10_000] * 20_000}).parts("b", skewed(20_000))
    rule = "reconcile: t, to: b, key: k, detect: 50%, aggregate: "
    cheap_lookups = {"SMALL_WORK": 0, "_WORTHWHILE_SAVING": {"native": 0, "python": 0}}
    with patched(cheap_lookups | {"_LOOKUP_MATCHES": 100, "_LOOKUP_MATCHES_PER_BATCH": 100}):
        plain, distinct = lake.run(rule + "count(v)", rule + "count(DISTINCT v)").rules
    assert (plain.verdict, plain.basis) == ("pass", "sampled")
    assert (distinct.verdict, distinct.basis) == ("pass", "exact")


SEARCHED = [
    "this.x < other.x",
    "other.x <= this.x - 1",
    "this.x = other.x",
    "this.x = other.x AND this.y >= other.y",
    "this.s = other.s AND this.x BETWEEN other.x AND other.y",
    "other.x BETWEEN this.x AND this.y",
    "other.x > this.x AND other.x >= this.y AND other.y < this.y",
    "this.x >= other.x AND (other.y IS NULL OR this.x < other.y)",
    "this.x >= other.x AND this.x < coalesce(other.y, 1000000)",
    "other.x % 2 = 0 OR this.y > other.y",
    "this.s > other.s AND this.x > 2 AND other.y <> 3",
    "this.f > other.f",
    "this.f <= other.x AND this.x < other.f",
    "other.x > 7",
    "this.x > 7",
]
TRIED = [
    "this.x <> other.x AND this.y = other.y",
    "this.x + other.x = 7 AND this.y < other.y",
    "this.x < other.x AND this.y < other.y AND this.s < other.s",
    "other.x > this.x AND other.x < this.y AND other.y > this.y",
    "this.x < other.x OR this.y < other.y",
    "this.f = other.x AND this.y < other.y",
    "coalesce(other.x * this.y, 0) > 0 AND 12 // other.x > this.y",
    "this.x > coalesce(other.x, 0) AND 12 // this.x > other.y",
]


def random_rows(rng, count, spread):
    def column(values):
        return [None if rng.random() < 0.1 else rng.choice(values) for _ in range(count)]

    return pa.table(
        {
            "k": rng.choices([0, 1, 2, 3], [20, 10, 2, 1], k=count),
            "x": pa.array(column(range(spread)), pa.int64()),
            "y": pa.array(column(range(spread)), pa.int64()),
            "s": pa.array(column(["", "a", "ab", "é"]), pa.string()),
            "f": pa.array(column([-0.0, 0.0, 1.5, 3.0, np.inf, np.nan]), pa.float64()),
        }
    )


@pytest.mark.parametrize("seed", range(4))
def test_require_agrees_with_duckdb(lake, seed):
    rng = random.Random(seed)
    spread = rng.choice([4, 12, 60])
    this, other = random_rows(rng, 120, spread), random_rows(rng, rng.choice([12, 90]), spread)
    lake.parts("a", this).parts("b", other)
    rules = [{"references": "k", "to": "b", "require": text} for text in SEARCHED + TRIED]
    limits = {"FEW_MATCHES": rng.choice([1, 16]), "_PAIRS_AT_ONCE": rng.choice([200, 10**6])}
    if seed % 2:
        limits |= {"MAX_BROADCAST_BYTES": 0, "BATCH_ROWS": 40, "BUCKET_BYTES": 2000}
    with patched(limits):
        results = lake.run(*rules).rules
    database = duckdb.connect()
    database.from_arrow(this.append_column("n", [range(120)])).create("this")
    database.from_arrow(other).create("other")
    for rule, result in zip(rules, results, strict=True):
        # DuckDB reorders terms, so one cannot guard another against division by zero.
        condition = re.sub(r"// (\S+)", r"// nullif(\1, 0)", rule["require"])
        satisfied = f"bool_or(this.k = other.k AND ({condition})) IS TRUE"
        query = f"SELECT n FROM this, other GROUP BY n HAVING NOT ({satisfied})"
        assert result.violations == len(database.sql(query).fetchall()), (rule, result.message)


@pytest.mark.parametrize("condition", SEARCHED)
def test_comparisons_take_one_try_for_each_row(lake, tries, condition):
    rng = random.Random(1)
    lake.parts("a", random_rows(rng, 3000, 3000)).parts("b", random_rows(rng, 3000, 3000))
    with patched({"FEW_MATCHES": 1}):
        result = lake.check({"references": "k", "to": "b", "require": condition})
    assert result.basis == "exact"
    assert sum(tries) <= 3000


class TestAConditionThatCannotBeSearched:
    RULE = "references: k, to: b, require: this.v + other.v < 0"

    def test_is_refused_past_the_limit(self, lake, tries):
        lake.parts("a", skewed(40_000)).parts("b", skewed(40_000))
        with patched({"MAX_PAIRS": 100_000}):
            result = lake.check(self.RULE)
        assert result.verdict == "error"
        assert "more than 100,000 tries for 4,000 rows" in result.message
        assert sum(tries) < 1_000_000

    def test_is_tried_once_for_rows_that_are_alike(self, lake, tries):
        lake.parts("a", {"k": [0] * 3000, "v": [1, 2, -9] * 1000}).parts("b", skewed(6000))
        assert lake.check(self.RULE).violations == 2000
        assert sum(tries) < 60_000


def test_matches_that_must_all_be_held_have_a_limit(lake):
    lake.parts("a", skewed(10)).parts("b", skewed(20_000))
    with patched(SHUFFLED | {"MAX_HELD_MATCHES": 5000}):
        result = lake.check("references: k, to: b, require: this.v = other.v")
    assert result.verdict == "error"
    assert "more than 5,000 rows of `to`" in result.message


@pytest.mark.parametrize("in_memory", [0, 10**6])
def test_sorted_counts_the_disorder_of_a_hot_group(lake, in_memory):
    rng = random.Random(2)
    keys = rng.choices(range(6), [50, 30, 1, 1, 1, 1], k=3000)
    values = [row if rng.random() < 0.98 else rng.randrange(3000) for row in range(3000)]
    longest = defaultdict(list)
    for key, value in zip(keys, values, strict=True):
        if value % 10:
            ends = longest[key]
            place = np.searchsorted(ends, value, "right")
            ends[place : place + 1] = [value]
    in_scope = sum(value % 10 > 0 for value in values)
    lake.parts("a", {"k": keys, "v": values, "w": [value % 10 for value in values]})
    with patched(SHUFFLED | {"HOT_GROUP_ROWS": 100, "MAX_ROWS_IN_MEMORY": in_memory}):
        result = lake.check("sorted: v, per: k, where: w > 0")
    assert result.violations == in_scope - sum(map(len, longest.values()))
