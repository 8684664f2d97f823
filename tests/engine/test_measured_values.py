"""A value with an interval, from the check that measures it to the report."""

import json
import math
from datetime import date
from decimal import Decimal

import pytest

from dataspot import Report
from dataspot.methods.check import Check, Goal, Measurement, Sampler
from dataspot.methods.costs import Estimate
from dataspot.methods.facts import finding
from dataspot.methods.measured_value import MeasuredValue
from dataspot.requests import ready
from dataspot.results import GroupValue
from dataspot.rules.row_count import RowCount


@pytest.mark.parametrize(
    ("lower", "upper", "verdict"),
    [
        (10, 20, "pass"),
        (9, 10, "inconclusive"),
        (20, 21, "inconclusive"),
        (None, 15, "inconclusive"),
        (15, None, "inconclusive"),
        (None, None, "inconclusive"),
        (None, 9, "fail"),
        (21, None, "fail"),
        (math.nan, math.nan, "fail"),
    ],
)
def test_a_value_passes_only_if_its_whole_interval_is_within_bounds(lower, upper, verdict):
    value = MeasuredValue(of="x", lower=lower, upper=upper, min=10, max=20)
    assert Goal().verdict(Measurement(basis="sampled", method="rows", value=value)) == verdict


def test_row_count_gives_its_count_and_the_other_sides(lake):
    result = lake.parts("a", [1, 2, 3]).parts("b", [1]).check("row_count: {to: b}")
    assert (result.value, result.value_lower, result.value_upper) == (3, 3, 3)
    assert (result.value_of, result.expected, result.lower) == ("rows", 1, None)


@pytest.mark.parametrize(("witnesses", "key"), [("values", {"k": 2}), ("locations", None)])
def test_row_count_lists_the_groups_that_fail(lake, witnesses, key):
    lake.parts("a", [1, 2, 2]).parts("b", [1, 2])
    result = lake.check(f"row_count: {{to: b}}, per: k, witnesses: {witnesses}")
    assert (result.verdict, result.value, result.groups) == ("fail", 3, [GroupValue(key, 2, 1)])


@pytest.fixture
def measuring(lake, monkeypatch):
    """Runs a rule whose check has these values, when scanned and when sampled."""

    def run(scanned, sampled=None, options="", **arguments):
        class Sampling(Sampler):
            method = "rows"

            def estimate(self):
                return Estimate()

            def run(self, ceiling):
                return ready(Measurement(basis="sampled", method="rows", value=sampled))

        class Measuring(Check):
            has_rate, costly, columns = False, True, ["k"]
            can_sample = sampled is not None

            def exact(self):
                return ready(finding("", False, decoded=True, value=scanned))

            def samplers(self, goal):
                return ready([Sampling(goal)])

        def checks(rule, context):
            check = Measuring()
            check.side = yield from rule.open(context, ["k"])
            return [check]

        monkeypatch.setattr(RowCount, "checks", checks)
        return lake.parts("a", [1]).run(f"row_count: {{min: 0}}{options}", **arguments)

    return run


@pytest.mark.parametrize(
    ("upper", "mode", "expected"),
    [
        (9, "auto", ("pass", "sampled", None, 4, 9)),
        (11, "sample", ("inconclusive", "sampled", None, 4, 11)),
        (11, "auto", ("pass", "exact", 7, 7, 7)),
    ],
)
def test_a_sampled_value_that_does_not_decide_is_scanned(measuring, upper, mode, expected):
    sampled = MeasuredValue(of="median", lower=4, upper=upper, max=10)
    (r,) = measuring(MeasuredValue.exactly(7, of="median", max=10), sampled, mode=mode).rules
    assert (r.verdict, r.basis, r.value, r.value_lower, r.value_upper) == expected


@pytest.mark.parametrize(
    ("value", "saved"),
    [
        (-1.5, -1.5),
        (2**70, 2**70),
        (math.nan, "NaN"),
        (Decimal("1.10"), "1.10"),
        (date(2026, 3, 1), "2026-03-01"),
    ],
)
def test_any_value_is_saved_and_read_back(measuring, tmp_path, value, saved):
    report = measuring(MeasuredValue.exactly(value, of="sum"))
    assert json.loads(report.render("json"))["rules"][0]["value"] == saved
    report.write(tmp_path / "report.json")
    assert Report.load(tmp_path / "report.json") == report


def test_a_value_that_quotes_data_is_hidden_with_the_witnesses_values(measuring):
    secret = MeasuredValue.exactly(123_456, of="max", expected=123_456, quotes_data=True)
    assert measuring(secret).rules[0].value == 123_456
    assert "123456" not in measuring(secret, options=", witnesses: locations").render("json")
