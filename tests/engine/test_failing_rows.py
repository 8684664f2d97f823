"""Every row that a rule counts reaches the sinks, once."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dataspot.config.loader import load
from dataspot.datasets.rows import file_and_row, position_of
from dataspot.engine.failing_rows import find_failing_rows
from dataspot.engine.run import session
from dataspot.methods.check import Check
from tests.reports import real_run
from tests.rules import brute_force
from tests.rules.lake import Lake
from tests.rules.worlds import TIGHT_LIMITS, World, patched

ROW_KINDS = [kind for kind in brute_force.KINDS if "order_consistent" not in kind.__name__]


def failing(lake, *rules, scheduler="sync"):
    """For each rule: its result, and its failing rows as (dataset, file, row), or None."""
    exact = lake.run(*rules, mode="exact", as_of="2026-03-05")
    names = {dataset.name: dataset.files for dataset in exact.datasets}
    with session(load(lake.root / "config.yaml", as_of="2026-03-05"), scheduler) as current:
        found = find_failing_rows(current, "1")
        files = {source.name: source.files for source, _ in current.catalog.opened()}

    def listed(by_dataset):
        for name, rows in by_dataset.items():
            longest = max((file.rows for file in names[name]), default=0)
            for number, file in enumerate(files[name]):
                positions = rows.between(position_of(number, 0), position_of(number, longest))
                yield from ((name, file.name, file_and_row(p)[1]) for p in positions.tolist())

    for failures, result in zip(found, exact.rules, strict=True):
        if not failures.skipped:
            assert failures.result.violations == result.violations, failures.result.message
            assert failures.result.verdict == result.verdict, failures.result.message
    pairs = zip(found, exact.rules, strict=True)
    return [(result, None if f.rows is None else list(listed(f.rows))) for f, result in pairs]


@pytest.mark.parametrize("kind", ROW_KINDS, ids=lambda kind: kind.__name__)
@settings(max_examples=6)
@given(random=st.randoms(use_true_random=True), tight=st.booleans())
def test_the_rows_are_those_of_a_brute_force(tmp_path_factory, kind, random, tight):
    world = World(Lake(tmp_path_factory.mktemp("lake")), random, size=30)
    asked = brute_force.Question(world)
    truth = kind(asked)
    with patched(TIGHT_LIMITS if tight else {}):
        ((result, rows),) = failing(world.lake, asked.rule)
    assert len(rows) == sum(side.count for side in truth.directions), (asked.rule, result.message)
    guilty = {
        (name, row["_file"], row["row"])
        for name, side in zip("ab", truth.directions, strict=False)
        for row in side.guilty
    }
    assert set(rows) <= guilty


@pytest.mark.parametrize("limits", [{}, TIGHT_LIMITS], ids=["in memory", "streamed"])
@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("unique: k", [(0, 3), (1, 0), (1, 2)]),
        ("sorted: k", [(0, 2)]),
        ("sort_of: k, to: b", [(0, 2), (1, 0), (1, 2)]),
    ],
)
def test_the_first_of_equal_rows_is_kept(lake, limits, rule, expected):
    lake.parts("a", [1, 2, 9, 2], [2, 3, 3]).parts("b", [3, 2, 1, 2, 7, 7, 7])
    with patched(limits):
        ((_, rows),) = failing(lake, rule)
    assert rows == [("a", f"part.{file}.parquet", row) for file, row in expected]


def test_every_kind_that_counts_rows_hands_them_all_over(tmp_path):
    rules = [rule for rule in real_run.RULES if "max_bytes" not in rule]
    skipped = set()
    for result, rows in failing(real_run.write(tmp_path), *rules):
        if rows is None:
            skipped.add(result.kind if result.verdict != "error" else "error")
        elif result.kind != "sort_of":  # Its count is that of the larger of two rates.
            assert len(rows) == result.violations, result.id
            by_file = Counter(file for dataset, file, _ in rows if dataset == "a")
            assert result.violations_by_file in (by_file, {})
    assert skipped == {
        *("error", "schema", "row_count", "partitions", "freshness", "measure", "drift"),
        *("order_consistent", "total_order", "group", "field"),
        "convex_hull",  # Its vertices form no polygon, so it counts no points.
    }


def test_points_outside_a_hull_are_rows_of_the_other_dataset(lake):
    lake.parts("a", {"x": [0, 4, 0], "y": [0, 0, 4]})
    lake.parts("b", {"x": [0, 4, 0, 1, 9], "y": [0, 0, 4, 1, 9]})
    ((_, rows),) = failing(lake, "convex_hull: [x, y], to: b")
    assert rows == [("b", "part.0.parquet", 4)]


def test_rows_come_back_from_other_processes(lake):
    lake.parts("a", [1, None], [None, 4])
    ((_, rows),) = failing(lake, "not_null: k", scheduler="processes")
    assert rows == [("a", "part.0.parquet", 1), ("a", "part.1.parquet", 0)]


def test_a_method_that_drops_rows_is_an_error(lake, monkeypatch):
    lake.parts("a", [1, 1]).run("unique: k")
    monkeypatch.setattr(Check, "report_to", lambda self, sinks: None)
    with session(load(lake.root / "config.yaml"), "sync") as current:
        (found,) = find_failing_rows(current, "1")
    assert (found.result.verdict, found.rows) == ("error", None)
    assert "cannot tell which rows" in found.result.message
