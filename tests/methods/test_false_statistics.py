"""Statistics choose what to read. False ones must cause no wrong fail, and no unmarked pass."""

import numpy as np
import pytest

from dataspot.methods.looks import CLEAN, OUT, PROVEN, SUSPECT
from tests.methods.fake_engine import Data, FakeEngine

LAYOUT = [[[50, 50]]] * 4
ROW = np.arange(400)
HIDDEN = (ROW >= 100) & (ROW < 200)
HIDING = np.where(HIDDEN, ROW + 1000, ROW)
"""As statistics, these keep a guided lookup out of the second file."""


def hiding_matches(own=ROW):
    other = Data({"k": ROW, "y": ROW}, LAYOUT, claimed={"k": HIDING})
    return FakeEngine(own=Data({"k": own, "x": ROW}, LAYOUT), other=other)


@pytest.mark.parametrize(
    "rule",
    [{"references": "k"}, {"reconcile": "x", "key": "k", "aggregate": "sum(y)"}],
    ids=["references", "reconcile"],
)
def test_a_guided_miss_is_only_a_suspect_until_a_scan_clears_it(rule):
    engine, rule = hiding_matches(), rule | {"to": "other"}
    sampler = engine.sampler(rule, "lookup")
    assert engine.judge(sampler, ROW).tolist() == np.where(HIDDEN, SUSPECT, CLEAN).tolist()
    assert sampler.seen.tally.count == 0
    found = engine.sample(rule, "lookup")
    assert (found.trials, found.failures, found.seen.count) == (368, 0, 0)


def test_a_miss_in_a_hunted_row_is_confirmed_and_fails_a_spot_check():
    own = Data({"k": [*[7] * 50_000, -1]}, [[[1000] * 50], [[1]]])
    engine = FakeEngine(own=own, other=Data({"k": ROW}, LAYOUT))
    found = engine.sample({"references": "k", "to": "other"}, "lookup")
    assert (found.failures, found.seen.count) == (0, 1)


@pytest.mark.parametrize(
    ("rule", "method", "marked"),
    [
        ({"disjoint": "k"}, "lookup", True),
        ({"disjoint": "k"}, "streaming lookup", False),
        ({"reconcile": "x", "key": "k", "aggregate": "sum(y)"}, "lookup", True),
        ({"sort_of": "k"}, "lookup", True),
        ({"references": "k"}, "lookup", False),
    ],
)
def test_a_result_that_a_hidden_match_could_change_is_marked(rule, method, marked):
    assert hiding_matches().sample(rule | {"to": "other"}, method).assumes_statistics is marked


def test_a_streaming_lookup_finds_hidden_matches():
    engine = hiding_matches()
    sampler = engine.sampler({"disjoint": "k", "to": "other"}, "streaming lookup")
    assert set(engine.judge(sampler, ROW)) == {PROVEN}


def test_sort_of_confirms_missing_copies_by_a_scan():
    engine = hiding_matches()
    sampler = engine.sampler({"sort_of": "k", "to": "other"}, "lookup")
    assert set(engine.judge(sampler, ROW)) == {CLEAN}


def test_sort_of_scans_for_a_drawn_key_that_its_own_statistics_hide():
    own = Data({"k": ROW}, LAYOUT, claimed={"k": HIDING})
    engine = FakeEngine(own=own, other=Data({"k": np.where(HIDDEN, -1, ROW)}, LAYOUT))
    sampler = engine.sampler({"sort_of": "k", "to": "other"}, "lookup")
    assert engine.judge(sampler, [0, 150]).tolist() == [CLEAN, PROVEN]


def test_a_hidden_match_does_not_put_a_pair_out_of_scope(monkeypatch):
    monkeypatch.setattr("dataspot.methods.lookup.Finder.streams", lambda *_: False)
    engine = hiding_matches()
    sampler = engine.sampler({"order_consistent": ["x", "y"], "to": "other", "key": "k"}, "pairs")
    assert OUT not in engine.judge(sampler, np.column_stack([ROW, ROW[::-1]]))


@pytest.mark.parametrize(
    ("copied", "copies"),
    [(slice(100, 200), slice(300, 400)), (slice(0, 50), slice(50, 100))],
    ids=["across units", "within a unit"],
)
def test_unique_never_clears_both_rows_of_a_repeat(copied, copies):
    keys = ROW.copy()
    keys[copied] = keys[copies]
    engine = FakeEngine(own=Data({"k": keys}, LAYOUT, claimed={"k": ROW}))
    sampler = engine.sampler({"unique": "k"}, "lookup")
    assert set(engine.judge(sampler, ROW[copied])) == {SUSPECT}


def test_unique_checks_every_key_column_against_its_statistics():
    columns = {"k": ROW % 200, "g": ROW % 200 // 100}
    engine = FakeEngine(own=Data(columns, LAYOUT, claimed={"g": ROW // 200 * (ROW // 100) + 7}))
    sampler = engine.sampler({"unique": ["k", "g"]}, "lookup")
    outcomes = [engine.judge(sampler, rows) for rows in np.split(ROW, 2)]
    assert not ((outcomes[0] == CLEAN) & (outcomes[1] == CLEAN)).any()


@pytest.mark.parametrize("layout", [LAYOUT, [[[100] * 4]]], ids=["units", "blocks"])
@pytest.mark.parametrize("claimed", [{}, {"k": ROW}], ids=["true", "false"])
@pytest.mark.parametrize("strict", [False, True])
def test_rows_that_pass_the_fences_are_in_order(layout, claimed, strict):
    """Each block is in order, so only the fences can show that the whole is not."""
    keys = np.concatenate([np.arange(start, start + 100) for start in (1, 100, 0, 300)])
    engine = FakeEngine(own=Data({"k": keys}, layout, claimed))
    outcomes = engine.judge(engine.sampler({"sorted": "k", "strict": strict}, "fences"), ROW)
    assert set(outcomes) == {CLEAN, SUSPECT}
    assert (outcomes == CLEAN).sum() >= 100
    assert np.diff(keys[outcomes == CLEAN]).min() >= strict


def test_sorted_data_does_not_fail_on_false_fences():
    engine = FakeEngine(own=Data({"k": ROW}, LAYOUT, claimed={"k": ROW + 1000}))
    found = engine.sample({"sorted": "k"}, "fences")
    assert found.failures > 0
    assert (found.lower, found.seen.count) == (0, 0)


def test_a_vertex_is_missing_only_if_a_scan_misses_it(monkeypatch):
    monkeypatch.setattr("dataspot.methods.lookup.Finder.streams", lambda *_: False)
    square = {"x": [0, 9, 9, 0], "y": [0, 0, 9, 9]}
    points = Data(square, [[[4]]], claimed={"x": [5] * 4})
    engine = FakeEngine(own=Data(square, [[[4]]]), other=points)
    checks = engine.checks({"convex_hull": ["x", "y"], "to": "other"})
    facts = [engine.run(check.exact()) for check, _ in checks if not check.has_rate]
    assert facts
    assert not any(found.broken for found in facts)
