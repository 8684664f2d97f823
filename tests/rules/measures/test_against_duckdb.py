"""Exact values equal DuckDB's, by every way of finding them."""

import math
from datetime import date, datetime, timedelta
from decimal import Decimal
from unittest import mock

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dataspot.methods.measures import holistic, selection
from dataspot.sql import parse_aggregate

DUCK = duckdb.connect(config={"threads": 1})
COLUMNS = {
    "n": (pa.int64(), st.integers(-3, 9)),
    "big": (pa.int64(), st.sampled_from([2**63 - 1, -(2**63), 2**62, 1])),
    "x": (pa.float64(), st.sampled_from([-1.5, 0.0, 0.1, 2.25, 1e6])),
    "odd": (pa.float64(), st.sampled_from([1.0, 2.0, math.inf, math.nan])),
    "d": (pa.decimal128(9, 2), st.integers(-500, 500).map(lambda cents: Decimal(cents) / 100)),
    "s": (pa.string(), st.sampled_from(["", "a", "B", "é"])),
    "on": (pa.date32(), st.integers(0, 9).map(lambda n: date(2026, 3, 1) + timedelta(n))),
    "g": (pa.string(), st.sampled_from("pq")),
}
NUMBERS = [
    "count(*)",
    "count(n) - count(DISTINCT s)",
    "count(*) FILTER (WHERE day = 0)",
    *(f"{f}({c})" for f in ("sum", "min", "max") for c in ("n", "big", "x", "odd", "d")),
    *(f"{f}({c})" for f in ("avg", "median", "stddev", "var_pop") for c in ("n", "x")),
    "variance(d)",
    "stddev(DISTINCT n)",
    "median(odd)",
    "median(d)",
    "median(DISTINCT n)",
    "quantile_disc(big, 0.3)",
    "quantile_disc(odd, 1)",
    "quantile_cont(x, 0.9) - quantile_cont(x, 0) FILTER (WHERE n > 0)",
    "sum(DISTINCT d) + count(DISTINCT odd)",
    "sum(x * n) FILTER (WHERE s <> 'a') / count_if(n > -9)",
]
ROW = st.fixed_dictionaries({name: st.none() | values for name, (_, values) in COLUMNS.items()})
FILES = st.lists(st.lists(ROW, min_size=1, max_size=7), min_size=1, max_size=3)
SCHEMA = pa.schema({name: type_ for name, (type_, _) in COLUMNS.items()})


def written(lake, files):
    """Returns all rows as one table, with the column that their folders give."""
    named = {
        f"a/day={n % 2}/{n}.parquet": pa.Table.from_pylist(f, SCHEMA) for n, f in enumerate(files)
    }
    lake.write(named, row_group_size=3)
    days = [n % 2 for n, rows in enumerate(files) for _ in rows]
    return pa.concat_tables(named.values()).append_column("day", pa.array(days))


def same(ours, theirs):
    if ours is None or theirs is None or isinstance(theirs, int):
        return ours == theirs
    if isinstance(theirs, Decimal):
        return Decimal(str(ours)) == theirs
    return float(ours) == pytest.approx(theirs, rel=1e-9, abs=1e-9, nan_ok=True)


@pytest.mark.parametrize(
    ("per", "mode"), [([], "auto"), ([], "exact"), (["day"], "auto"), (["g", "day"], "exact")]
)
@settings(max_examples=6)
@given(files=FILES, where=st.sampled_from(["", "", "n > 0"]))
def test_numbers(new_lake, per, mode, files, where):
    lake = new_lake()
    DUCK.register("t", written(lake, files))
    options = {"min": "-1e99"} | ({"per": per} if per else {}) | ({"where": where} if where else {})
    results = lake.run(*({"measure": sql} | options for sql in NUMBERS), mode=mode).rules
    label = " || ', ' || ".join(f"'{n}=' || coalesce({n}::text, 'null')" for n in per) or "''"
    query = f"SELECT {label}, {', '.join(NUMBERS)} FROM t WHERE {where or 'true'}"
    rows = DUCK.sql(query + " GROUP BY 1" * bool(per)).fetchall()
    for column, result in enumerate(results, 1):
        assert result.verdict != "error", result.message
        ours = {p.label: p.value for p in result.series} if per else {"": result.value}
        for row in rows:
            assert same(ours.pop(row[0], None), row[column]), (result.value_of, row)
        assert set(ours.values()) <= {None, 0}  # A folder with no row in scope.


@settings(max_examples=10)
@given(files=FILES)
def test_text_and_dates(new_lake, files):
    lake, measures = new_lake(), ["min(s)", "median(s)", 'max("on")', 'median("on")']
    DUCK.register("t", written(lake, files))
    results = lake.run(*({"measure": sql, "to": "a"} for sql in measures)).rules
    for result, theirs in zip(
        results, DUCK.sql(f"SELECT {', '.join(measures)} FROM t").fetchall()[0], strict=True
    ):
        is_moment = isinstance(theirs, datetime)
        ours = datetime.fromisoformat(result.value) if is_moment else result.value
        assert ours == (theirs.isoformat() if type(theirs) is date else theirs)
        assert result.verdict == ("inconclusive" if theirs is None else "pass")


@pytest.mark.parametrize("groups", [1, 3, 90])
@pytest.mark.parametrize("scheduler", ["sync", "threads"])
def test_more_values_than_max_memory_holds(lake, groups, scheduler):
    rng = np.random.default_rng(groups)
    group = rng.integers(groups, size=40_000) * (rng.random(40_000) < 0.5)  # Group 0 is hot.
    table = pa.table({"g": group, "x": rng.lognormal(size=40_000).round(3)})
    lake.parts("a", table[:25_000], table[25_000:], row_group_size=10_000)
    DUCK.register("t", table)
    measures = ["median(x)", "quantile_disc(x, 0.99)", "count(DISTINCT x)", "median(DISTINCT x)"]
    rules = ({"measure": sql, "per": "g", "min": 0, "max_memory": "1MB"} for sql in measures)
    results = lake.run(*rules, scheduler=scheduler).rules
    theirs = DUCK.sql(f"SELECT {', '.join(measures)} FROM t GROUP BY g ORDER BY g").fetchall()
    for result, column in zip(results, zip(*theirs, strict=True), strict=True):
        assert [point.value for point in result.series] == pytest.approx(column, rel=1e-12)


def test_no_pass_keeps_more_than_max_memory_holds(lake, monkeypatch):
    sizes, sort = [], selection._sorted_by_group

    def watched(*arguments):
        sample, kept = sort(*arguments)
        sizes.append(len(sample))
        return sample, kept

    monkeypatch.setattr(selection, "_sorted_by_group", watched)
    lake.parts("a", np.arange(300_001))
    assert lake.check("measure: median(k), min: 0, max_memory: 1MB", mode="exact").value == 150_000
    assert max(sizes) < 1.2 * 10**6 / holistic._COPIES / 24


@pytest.mark.parametrize("margin", [0, 2.5])
@given(seed=st.integers(0, 2**32), share=st.sampled_from([0, 0.01, 0.5, 0.75, 1]))
@settings(max_examples=15)
def test_selection_survives_ties_and_pivots_that_miss(margin, seed, share):
    rng = np.random.default_rng(seed)
    values = rng.integers(rng.choice([2, 30, 10**6]), size=6000).astype(float)
    groups = rng.choice(3, size=6000, p=[0.9, 0.099, 0.001])
    (call,) = parse_aggregate(f"quantile_cont(x, {share})", quantiles=True).calls
    terms = pa.array(values)
    with mock.patch.object(selection, "_MARGIN", margin):
        found = selection.select_among(
            call, terms[:0], np.full(4, 6000), 100, lambda: [(terms, groups)]
        )
    parts = (values[groups == group] for group in range(4))
    expected = [np.quantile(part, share) if len(part) else None for part in parts]
    assert all(map(same, found.to_pylist(), expected))
