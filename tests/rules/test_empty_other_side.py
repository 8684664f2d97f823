"""A dataset's own `where` also narrows it as a `to`, and may leave nothing to compare with."""

import pytest

from dataspot.rules.paired import PairedRule
from dataspot.rules.registry import kinds

RULES = {
    "references": "references: x, to: {to}",
    "references with require": "references: x, require: this.y = other.y, to: {to}",
    "disjoint": "disjoint: x, to: {to}",
    "set_equal": "set_equal: x, to: {to}",
    "reconcile": "reconcile: y, key: x, aggregate: sum(y), to: {to}",
    "recompute": "recompute: y, key: x, oracle: 'copy:copy', to: {to}",
    "sort_of": "sort_of: x, to: {to}",
    "order_consistent": "order_consistent: [x, y], key: x, to: {to}",
    "convex_hull": "convex_hull: [x, y], to: {to}",
    "measure": "measure: sum(x), to: {to}",
    "drift": "drift: x, tolerance: 10%, to: {to}",
}
EACH_RULE = pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
POINTS = {"x": [0, 1, 2], "y": [0, 5, 1]}


def days(lake, dataset, numbers, in_folders=True):
    if in_folders:
        return lake.write({f"{dataset}/day={n}/x.parquet": POINTS for n in numbers})
    return lake.parts(dataset, *(POINTS | {"day": [n] * 3} for n in numbers))


def test_every_rule_with_another_dataset_is_listed():
    assert {name for name, rule in kinds().items() if issubclass(rule, PairedRule)} <= set(RULES)


@EACH_RULE
@pytest.mark.parametrize("in_folders", [True, False])
def test_filters_that_work_against_each_other_are_a_mistake(lake, rule, in_folders):
    days(lake, "a", [1, 2], in_folders).configure(where="day = 2")
    result = lake.check(rule.format(to="a, to_where: day < 2") + ", allow_empty: true")
    assert result.verdict == "error"
    assert "`where: day = 2`" in result.message
    assert "second dataset" in result.message
    assert "allow_empty" not in result.message


@EACH_RULE
def test_the_filter_that_leaves_no_row_is_named(lake, rule):
    days(days(lake, "a", [1]), "b", [1]).configure("b", where="day = 9")
    result = lake.check(rule.format(to="b"))
    assert result.verdict in ("fail", "inconclusive")
    assert "dataset 'b' has no row under its own `where: day = 9`" in result.message


@EACH_RULE
def test_a_filter_that_leaves_rows_changes_nothing(lake, rule):
    days(days(lake, "a", [1]), "b", [1])
    before = lake.check(rule.format(to="b"))
    after = lake.configure("b", where="day = 1").check(rule.format(to="b"))
    assert (after.verdict, after.basis, after.message) == (
        before.verdict,
        before.basis,
        before.message,
    )


@pytest.mark.parametrize("where", ["day = 2", "x > 0", "day > 0 AND x > 0"])
def test_a_first_day_may_be_allowed(lake, where):
    days(lake, "a", [2]).configure(where=where)
    rule = "disjoint: x, to: a, to_where: day < 2"
    assert lake.check(rule).verdict == "inconclusive"
    assert lake.check(f"{rule}, allow_empty: true").verdict == "pass"
