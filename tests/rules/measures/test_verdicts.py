"""What a measure passes and fails, against bounds, another dataset and earlier groups."""

import math
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest

from dataspot import ConfigError, NotVerified, gate
from dataspot.config.loader import load
from dataspot.methods.measures import states
from dataspot.reports import FORMATS
from dataspot.results import GroupValue
from tests.calibration.files import write_dataset

DIMES = pa.array([Decimal("0.10")] * 3)
WEEK = "measure: count(*), baseline: {per: day, last: 3}, min_ratio: 0.5, max_ratio: 2"


def days(lake, *counts):
    files = {
        f"a/day={n}/x.parquet": pa.array([1] * size, pa.int64()) for n, size in enumerate(counts, 8)
    }
    return lake.write(files)


@pytest.mark.parametrize(
    ("values", "rule", "verdict"),
    [
        ([1, 2], "sum(k), max: 3", "pass"),
        ([1, 2], "sum(k), max: 2.9", "fail"),
        ([1, 2], "sum(k), min: 4", "fail"),
        (DIMES, "sum(k), min: 0.3, max: 0.3", "pass"),
        ([2**62] * 4, f"sum(k), min: {2**64}, max: {2**64}", "pass"),
        ([2**62] * 4, f"sum(k), max: {2**64 - 1}", "fail"),
        ([0.1], "max(k), max: 0.1", "pass"),
        (pa.array([0.1], pa.float32()), "max(k), max: 0.1", "pass"),
        ([0.1] * 7, "stddev(k), max: 0", "pass"),
        ([10**15, 10**15 + 2], "variance(k), min: 2, max: 2", "pass"),
        ([1.0, math.nan], "avg(k), min: 0", "fail"),
        ([1.0, math.nan], "max(k), max: 5", "fail"),
        ([1], "stddev(k), min: 0, allow_empty: true", "inconclusive"),
        ([None], "avg(k), min: 0, allow_empty: true", "inconclusive"),
        ([1], "avg(k), min: 0, where: k > 9", "inconclusive"),
        ([1], "avg(k), min: 0, where: k > 9, allow_empty: true", "pass"),
        ([1], "count(*), min: 1, where: k > 9, allow_empty: true", "fail"),
        ([1], "count(*), max: 5, where: k > 9", "inconclusive"),
        ([1], "count(*), max: 0, where: k > 9", "pass"),
        ([1], "sum(k), min: 0, per: k, where: k > 9", "inconclusive"),
        ([datetime(2026, 3, day) for day in (1, 2)], "median(k), min: 2026-03-01 12:00", "pass"),
        ([datetime(2026, 3, day) for day in (1, 2)], "median(k), min: 2026-03-01 12:01", "fail"),
        ([0.25, 0.5], "'quantile_disc(k::DECIMAL(3, 2), 1)', min: 0.5", "pass"),
        ([1, 2], "'quantile(k, 0.5)', max: 1", "pass"),
        ([timedelta(1), timedelta(2), None], "avg(k), min: 36h, max: 36h", "pass"),
        ([timedelta(1), timedelta(1), timedelta(3)], "avg(DISTINCT k), max: 47h", "fail"),
        ([date(2026, 3, 1), date(2026, 3, 2)], "avg(k), min: 2026-03-01 12:00", "pass"),
        ([date(2026, 3, 1), date(2026, 3, 2)], "avg(k), min: 2026-03-01 12:01", "fail"),
        ([datetime(2026, 3, 1, 9)], "avg(k - TIMESTAMP '2026-03-01'), max: 8h", "fail"),
        (pa.array([2**62] * 4, pa.timestamp("ns")), "avg(k) = max(k), min: true", "pass"),
        ([timedelta(1)], "avg(k), max: 2d, where: k IS NULL", "inconclusive"),
        ([1, 2], "median(k), min: 1.5, max: 1.5", "pass"),
        ([1, -1], "sum(k) = 0, min: true", "pass"),
        ([1, 1], "sum(k) = 0, min: true", "fail"),
        ([datetime(2026, 3, 1, 9, tzinfo=UTC)], "max(k), min: 2026-03-01", "pass"),
        ([datetime(2026, 3, 1, 9, tzinfo=UTC)], "max(k), max: 2026-03-01", "fail"),
        (pa.array([1, 2**63 + 5], pa.uint64()), f"max(k), max: {2**63 + 4}", "fail"),
    ],
)
def test_fixed_bounds(lake, values, rule, verdict):
    result = lake.parts("a", values).check(f"measure: {rule}")
    assert result.verdict == verdict, result.message


@pytest.mark.parametrize(
    ("ours", "theirs", "options", "verdict"),
    [
        ([1, 2], [3], "", "pass"),
        ([1, 2], [4], "", "fail"),
        ([1, 2], [3], ", min: 4", "fail"),
        (DIMES, [0.3], "", "pass"),
        ([1e9, 0.1, -1e9], [0.1], "", "pass"),
        ([1e9, 0.2, -1e9], [0.1], "", "fail"),
        ([10.01], [10.0], ", atol: 0.01", "pass"),
        ([10.02], [10.0], ", atol: 0.01", "fail"),
        ([101], [100], ", rtol: 1%", "pass"),
        ([102], [100], ", rtol: 1%", "fail"),
        ([0.3], [3.0], ", min_ratio: 0.1, max_ratio: 0.1", "pass"),
        ([-9], [-10], ", min_ratio: 0.8", "pass"),
        ([-7], [-10], ", min_ratio: 0.8", "fail"),
        ([9], [-10], ", min_ratio: 0.8", "fail"),
        ([1], [0], ", max_ratio: 2", "fail"),
        ([math.nan], [math.nan], "", "fail"),
        ([1], [1], ", to_where: k > 5, allow_empty: true", "inconclusive"),
        ([1], [1], ", where: k > 5, allow_empty: true", "inconclusive"),
        ([1], [1], ", where: k > 5, to_where: k > 5, allow_empty: true", "pass"),
        ([1], ["1"], ", to_measure: max(k)", "error"),
    ],
)
def test_against_another_dataset(lake, ours, theirs, options, verdict):
    result = lake.parts("a", ours).parts("b", theirs).check(f"measure: sum(k), to: b{options}")
    assert result.verdict == verdict, result.message


def test_a_group_that_differs_or_is_on_one_side_only_fails(lake):
    lake.parts("a", {"day": [1, 2, 3, None], "k": [5, 7, 0, 1]})
    lake.parts("b", {"d": [None, 4, 2, 1], "v": [1, 0, 6, 5]})
    result = lake.check("measure: sum(k), per: day, to: b, to_measure: sum(v), to_columns: d")
    expected = [({"day": 2}, 7, 6), ({"day": 3}, 0, None), ({"d": 4}, None, 0)]
    assert result.groups == [GroupValue(*group) for group in expected]
    assert result.message.startswith("3 of 5 groups out of bounds; sum(k) for day=2 is 7 against 6")


@pytest.mark.parametrize(
    ("counts", "verdict", "expected"),
    [
        ((10, 1000, 10, 10, 6), "pass", 10),
        ((1, 10, 10, 10, 4), "fail", 10),
        ((10, 10, 21), "fail", 10),
        ((10, 11, 0), "fail", 10.5),
        ((10,), "inconclusive", None),
    ],
)
def test_the_last_partition_against_those_before(lake, counts, verdict, expected):
    report = days(lake, *counts).run(WEEK)
    (result,) = report.rules
    assert (result.verdict, result.value, result.expected) == (verdict, counts[-1], expected)
    assert [point.value for point in result.series] == list(counts[-4:])
    assert (report.rows_decoded, report.files_opened) == (0, len(counts[-4:]))


def test_the_band_and_the_file_at_fault_are_reported(lake):
    result = days(lake, 10, 4).check(WEEK)
    last = result.series[-1]
    assert (last.label, last.min, last.max, last.verdict) == ("day=9", 5, 20, "fail")
    assert result.witnesses[0].file == "day=9/x.parquet"


def test_a_null_is_not_the_last_group(lake):
    lake.parts("a", {"day": [1, 1, 1, 2, None, None, None]})
    assert lake.check(WEEK).verdict == "fail"


def test_each_group_has_a_baseline_of_its_own(lake):
    rows = [(1, "big")] * 9 + [(1, "gone"), (1, "small"), (2, "small")] + [(2, "big")] * 4
    lake.parts("a", dict(zip(["day", "shop"], zip(*rows, strict=True), strict=True)))
    assert lake.check(f"{WEEK}, per: shop").groups == [
        GroupValue({"shop": "big", "day": 2}, 4, 9),
        GroupValue({"shop": "gone", "day": 1}, None, 1),
    ]


def test_verify_notices_a_newer_partition(lake):
    days(lake, *[5] * 6).run(WEEK).write(lake.root / "report.json")
    gate.verify(lake.root / "report.json")
    lake.write({"a/day=20/x.parquet": [1]})
    with pytest.raises(NotVerified):
        gate.verify(lake.root / "report.json")


@pytest.mark.parametrize(
    ("sql", "decodes", "assumes"),
    [("count(*)", False, False), ("max(day)", False, False), ("count(k)", False, True),
     ("max(k) - min(k)", False, True), ("min(x)", False, True), ("max(x)", True, False),
     ("length(max(s))", True, False), ("sum(k)", True, False)],
)  # fmt: skip
def test_what_metadata_settles(lake, sql, decodes, assumes):
    lake.write({"a/day=1/x.parquet": {"k": [1, None, 4], "x": [1.0, 2.0, 3.0], "s": list("abc")}})
    report = lake.run({"measure": sql, "min": 0, "per": "day"})
    (result,) = report.rules
    assert (result.verdict, result.basis) == ("pass", "exact" if decodes else "metadata")
    assert (report.rows_decoded > 0, result.assumes_statistics) == (decodes, assumes)


def test_false_statistics_cause_no_fail_and_mislead_no_exact_run(lake):
    real, claimed = pa.table({"k": [5, 6]}), pa.table({"k": [1, 2]})
    write_dataset(lake.root / "a", real, [[[2]]], claimed=claimed)
    assert lake.check("measure: min(k), min: 3").verdict == "pass"
    assert lake.check("measure: max(k), max: 3", mode="exact").verdict == "fail"


def test_a_deleted_row_is_not_the_maximum(lake):
    from tests.datasets.tables.delta_logs import delete_rows

    delete_rows(lake.write({"a/f 1.parquet": [1, 9]}), [1], 2)
    assert lake.check("measure: max(k), min: 5").verdict == "fail"


def test_ordered_categories_are_not_taken_in_alphabetical_order(lake):
    sizes = pa.DictionaryArray.from_arrays([0, 1], ["low", "high"], ordered=True)
    assert "declared order" in lake.parts("a", sizes).check("measure: max(k), max: low").message


@pytest.mark.parametrize("witnesses", ["locations", "none"])
def test_values_and_keys_can_be_kept_out_of_every_report(lake, witnesses):
    lake.parts("a", {"g": ["secret"], "k": [987_654]}).parts("b", {"g": ["private"], "k": [1]})
    rules = ["sum(k), max: 1", "max(k), max: 1, per: g", "count(*), to: b, per: g", "sum(k), to: b"]
    report = lake.run(*(f"measure: {rule}, witnesses: {witnesses}" for rule in rules))
    assert {result.verdict for result in report.rules} == {"fail"}
    for text in map(report.render, FORMATS):
        assert not any(word in text for word in ("secret", "private", "987654", "987,654"))


@pytest.mark.parametrize("scheduler", ["sync", "threads"])
def test_the_mean_time_of_each_group_over_several_files(lake, scheduler):
    hours = [datetime(2026, 3, 1, hour, tzinfo=UTC) for hour in range(9)]
    lake.parts("a", {"g": [1, 2], "k": hours[1:3]}, {"g": [2, 1], "k": [hours[8], hours[3]]})
    lake.parts("b", {"g": [1, 2], "k": [hours[2], hours[4]]})
    result = lake.check("measure: avg(k), per: g, to: b", scheduler=scheduler)
    assert [(g.key, g.value[11:16]) for g in result.groups] == [({"g": 2}, "05:00")]


def test_the_side_without_rows_is_named(lake):
    lake.parts("a", [1]).parts("b", pa.array([], pa.int64()))
    result = lake.check("measure: count(*), to: b, min_ratio: 0.5")
    assert result.verdict == "inconclusive"
    assert "no row in b is in scope" in result.message


def test_too_many_groups(lake, monkeypatch):
    monkeypatch.setattr(states, "MAX_GROUPS", 2)
    result = lake.parts("a", [1, 2, 3]).check("measure: count(*), min: 1, per: k")
    assert (result.verdict, "limit of 2 groups" in result.message) == ("error", True)


@pytest.mark.parametrize(
    ("sql", "options", "words"),
    [
        ("k", {"min": 0}, "outside any aggregate"),
        ("quantile_disc(k, 99)", {"min": 0}, "from 0 to 1"),
        ("quantile_cont(k)", {"min": 0}, "from 0 to 1"),
        ("sum(k)", {}, "needs `min`"),
        ("sum(k)", {"min": "ten"}, "cannot be compared with sum"),
        ("count(*)", {"max": "2026-03-01"}, "which is a number"),
        ("count(k) / count(*)", {"min": "95%"}, "like 0.95"),
        ("sum(k)", {"min": 2, "max": 1}, "Swap"),
        ("sum(k)", {"min_ratio": 1}, "needs `to` or `baseline`"),
        ("sum(k)", {"min": 1, "tolerance": "1%"}, "no rate"),
        ("sum(k)", {"to": "a", "rtol": 0.1, "min_ratio": 1}, "either"),
        ("sum(k)", {"baseline": {"runs": 3}}, "needs `min_ratio`"),
        ("sum(k)", {"baseline": {"per": "day"}, "atol": 1}, "last: 7"),
        ("sum(k)", {"baseline": {"runs": 3}, "atol": 1, "to": "a"}, "Keep one"),
        ("sum(k)", {"baseline": {"runs": 3}, "atol": 1, "per": "k"}, "one value"),
        ("sum(k) > 0", {"to": "a", "atol": 1}, "needs a number"),
    ],
)
def test_mistakes_that_show_without_the_data(sql, options, words):
    with pytest.raises(ConfigError, match=words):
        load({"datasets": {"a": {"path": "a", "rules": [{"measure": sql} | options]}}})
