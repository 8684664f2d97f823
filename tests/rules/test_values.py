"""What values in data and in a config mean to the row rules and the joins."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal
from math import inf, nan

import pyarrow as pa
import pytest

from dataspot.errors import ConfigError

NOON = datetime(2026, 3, 1, 12)
SINGLES = pa.array([0.1, 0.0, inf], pa.float32())


@pytest.mark.parametrize(
    ("values", "options", "violations"),
    [
        ([1, 2], "min: 1.5", 1),
        ([2**53, 2**53 + 1], f"max: {2**53}", 1),
        (pa.array([0, 255], pa.uint8()), "min: -1, max: 1e400", 0),
        ([Decimal("0.10"), Decimal("0.11")], "max: 0.105", 1),
        ([-0.0, inf], "min: 0, max: .inf", 0),
        (SINGLES, "max: 0.1", 1),
        (SINGLES, "max: 1e50", 1),
        (SINGLES, "min: 1e-50", 1),
        ([date(2026, 3, 1), date(2026, 3, 2)], "min: 2026-03-01 00:00:01", 1),
        (pa.array([NOON], pa.timestamp("ms", "UTC")), "max: 2026-03-01T12:59:59.9999+01:00", 1),
        (pa.array([time(1), time(3)], pa.time32("ms")), "max: '02:00:00.0001'", 1),
        ([timedelta(minutes=m) for m in (29, 31)], "max: 30m", 1),
        (["009", "010", "9"], "min: 010, max: 020", 2),
        ([1, None], "min: 0, nulls: value", 0),
        ([1, None], "max: 5, nulls: value", 1),
    ],
)
def test_range(lake, values, options, violations):
    assert lake.parts("a", values).check(f"range: k, {options}").violations == violations


def test_range_says_when_it_compares_numbers_as_text(lake):
    result = lake.parts("a", ["100"]).check("range: k, max: 50")
    assert result.message == "no violation in 1 row; k is text, so 10 comes before 9"


@pytest.mark.parametrize(
    ("values", "options", "violations"),
    [
        ([1, 2, 3], "[1.0, 2e0, 2.5, 1e30]", 1),
        ([Decimal("1.50"), Decimal("2.00")], "[1.5, 2.001]", 1),
        ([-0.0, nan, inf, 1.0], "[0, .nan, .inf]", 1),
        (SINGLES, "0.1", 2),
        ([True, False], "true", 1),
        ([date(2026, 3, 1), date(2026, 3, 2)], "[2026-03-01 00:00:00, 2026-03-02 06:00:00]", 1),
        (["a", "A", "a ", ""], "[a, '']", 2),
        (["a", None], "[a, null], nulls: value", 0),
        ([1, None], "[1, ~], nulls: value", 0),
        ([0, None], "[0], nulls: value", 1),
        (pa.nulls(2), "[a], nulls: value", 2),
        (pa.nulls(2), "[a, null], nulls: value", 0),
    ],
)
def test_accepted_values(lake, values, options, violations):
    result = lake.parts("a", values).check(f"accepted_values: k, values: {options}")
    assert result.violations == violations, result.message


def test_an_inferred_type_does_not_limit_the_accepted_values(lake):
    lake.write({"a/today.csv": "k\n1\n2\n"})
    assert lake.check("accepted_values: k, values: [1.0, unknown]").violations == 1


@pytest.mark.parametrize(
    ("values", "rule", "words"),
    [
        ([1], "accepted_values: k, values: [1, one]", "'one' is no value of column 'k'"),
        ([1], "range: k, max: '1,000'", "Write numbers like"),
        ([1], "range: k, min: 10, max: 9", "Swap them"),
        ([NOON], "range: k, min: 2026-03-01T00:00:00Z", "set the dataset's `timezone`"),
        ([[1]], "range: k, min: 0", "cannot be compared"),
        (pa.array([[(1, 1)]], pa.map_("int8", "int8")), "unique: k", "cannot be a key"),
        ([1.5], "matches: k, pattern: '1.5'", "needs text"),
        ([1], "expression: k + 1", "needs true or false"),
        ([1], "unique: K", "Did you mean 'k'?"),
    ],
)
def test_a_rule_that_does_not_fit_its_column_is_an_error(lake, values, rule, words):
    result = lake.parts("a", values).check(rule)
    assert result.verdict == "error"
    assert words in result.message


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("range: k", "needs `min`, `max` or both"),
        ("range: k, min: 5, max: 1", "Swap them"),
        ("accepted_values: [k, j], values: 0", "one column"),
        ("matches: k, pattern: '(?=a)'", "look-around"),
        ("matches: k, pattern: 'a)|(b'", "Invalid regular expression"),
        (r"matches: k, pattern: '\Qa'", "Invalid regular expression"),
        ("unique: [k, k]", "listed twice"),
        ("not_null: k, nulls: fail", "does not take `nulls`"),
        ("unique: k, tolerance: 1%, detect: 1%", "beside `tolerance`"),
        ("references: k, to: a, to_columns: [k, j]", "2 columns"),
        ("set_equal: k", "either `to` or `across`"),
        ("order_consistent: [k, j], to: a", "`key`"),
        ("row_count: {min: 1}, tolerance: 1%", "has no rate"),
        ("row_count: {min_ratio: 1}", "`min_ratio` needs `to`"),
        ("partitions: k, from: 2026-01, until: 2026-03, every: 1m", "1mo"),
        ("partitions: k, from: 5, until: 4", "is after"),
    ],
)
def test_options_that_cannot_work_are_refused_at_load(lake, rule, words):
    with pytest.raises(ConfigError, match=words):
        lake.run(rule)


class TestTextAsWritten:
    def test_a_pattern_sees_the_characters_of_a_number(self, lake):
        lake.write({"a/prices.csv": "k\n1.50\n2.5\n"})
        assert lake.check(r"matches: k, pattern: '\d\.\d\d'").violations == 1

    def test_a_filter_still_sees_the_number(self, lake):
        lake.write({"a/prices.csv": "k\n10.50\n9.5\n2.5\n"})
        assert lake.check(r"matches: k, pattern: '\d+\.\d\d', where: k > 3").violations == 1

    @pytest.mark.parametrize("mode", ["exact", "sample"])
    def test_a_pattern_sees_a_folder_as_it_is_named(self, lake, mode):
        lake.write({f"a/month={month}/data.parquet": [1] for month in ("01", "2", "3")})
        rule = r"matches: month, pattern: '\d\d', where: month < 3 OR k > 1"
        assert lake.check(rule, mode=mode).violations_by_file == {"month=2/data.parquet": 1}

    def test_a_folder_is_not_false_for_being_named_no(self, lake):
        lake.write({"a/land=NO/data.parquet": [1]})
        assert lake.check("accepted_values: land, values: [F, N]").violations == 1

    def test_parsing_follows_the_spelling_of_the_files(self, lake):
        lake.write({"a/sheet.csv": "n;day\n1.234,5;31.01.2026\n1,2,3;30.02.2026\n"})
        lake.configure(csv={"decimal_mark": ",", "thousands": ".", "date_formats": "%d.%m.%Y"})
        report = lake.run("parses: n, as: float64", "parses: day, as: date")
        assert [[witness.row for witness in rule.witnesses] for rule in report.rules] == [[1], [1]]


class TestZones:
    def test_naive_against_zoned_needs_a_timezone(self, lake):
        lake.parts("a", [NOON]).parts("b", pa.array([NOON], pa.timestamp("us", "UTC")))
        assert "Set `timezone`" in lake.check("references: k, to: b").message
        assert (
            lake.configure(timezone="Europe/London").check("references: k, to: b").violations == 0
        )
        assert lake.configure(timezone="Europe/Paris").check("references: k, to: b").violations == 1

    @pytest.mark.parametrize("mode", ["exact", "sample"])
    def test_naive_times_of_two_zones_are_instants(self, lake, mode):
        lake.parts("a", [NOON]).configure(timezone="Europe/Paris")
        lake.parts("b", [NOON - timedelta(hours=6)]).configure("b", timezone="America/New_York")
        assert lake.check("set_equal: k, to: b", mode=mode).verdict == "pass"

    def test_a_date_is_the_same_in_any_zone(self, lake):
        lake.parts("a", [NOON.date()]).configure(timezone="Europe/Paris")
        lake.parts("b", [NOON.date()]).configure("b", timezone="America/New_York")
        assert lake.check("set_equal: k, to: b").verdict == "pass"


@pytest.mark.parametrize(
    ("total", "lines", "options", "verdict"),
    [
        (0.3, [0.1, 0.2], "", "pass"),
        (0.3, [0.1, 0.2], "rtol: 0", "fail"),
        (1e9 + 0.01, [1e9], "", "fail"),
        (10.01, [10.0], "atol: 0.01, rtol: 0", "pass"),
        (10.02, [10.0], "atol: 0.01", "fail"),
        (101, [100], "rtol: 1%", "pass"),
        (102, [100], "rtol: 1%", "fail"),
        (2**60 + 1, [2**60], "atol: 1", "pass"),
        (2**60 + 2, [2**60], "atol: 1", "fail"),
        (Decimal(f"{10**20}.01"), [Decimal(10**20)], "atol: 0.01", "pass"),
        (Decimal(f"{10**20}.02"), [Decimal(10**20)], "atol: 0.01", "fail"),
        (nan, [nan], "", "pass"),
        (1.0, [inf], "rtol: 1", "fail"),
        (0, pa.nulls(1, pa.int64()), "atol: 5", "fail"),
    ],
)
def test_reconcile_within_a_difference(lake, total, lines, options, verdict):
    lake.parts("a", {"id": [1], "total": [total]}).parts("b", {"id": [1] * len(lines), "v": lines})
    rule = f"reconcile: total, to: b, key: id, aggregate: sum(v), {options}"
    assert lake.check(rule).verdict == verdict


def test_a_partition_of_null_keys_lacks_every_key(lake):
    lake.parts("a", {"day": [1, 2], "k": [7, None]})
    assert lake.check("set_equal: k, across: day").violations == 1


def test_a_single_row_is_in_order_unless_it_fails_as_null(lake):
    lake.parts("a", {"x": [1], "y": [2], "z": [None]})
    assert lake.check("order_consistent: [x, y]").verdict == "pass"
    assert lake.check("order_consistent: [x, z], nulls: fail").verdict == "fail"


def test_a_key_with_two_values_has_no_order(lake):
    lake.parts("a", {"k": [1, 2], "x": [1, 2]}).parts("b", {"k": [1, 1], "y": [3, 4]})
    assert "several values" in lake.check("order_consistent: [x, y], to: b, key: k").message
