"""Methods whose trial is not simply a row: pairs, triples, copies of a key, and laws."""

from itertools import combinations, product
from math import comb

import numpy as np
import pytest

from dataspot.checkers.laws import Law
from dataspot.methods.looks import CLEAN, OUT, PROVEN
from dataspot.methods.structures import comparisons
from tests.methods.bounds import close_to, lower, upper
from tests.methods.fake_engine import Data, FakeEngine
from tests.rules.programs import circular_below_zero

PAIRS = {"order_consistent": ["x", "y"]}
XS, YS = np.random.default_rng(0).integers(8, size=(2, 30))
LAYOUT = [[[4]], [[6, 10], [10]]]
EVERY_PAIR = np.array(list(product(range(30), repeat=2)))


def assert_share_of_trials(found, rate):
    """Within four standard deviations."""
    assert found.trials > 1000
    assert abs(found.failures / found.trials - rate) < 4 * np.sqrt(rate * (1 - rate) / found.trials)


@pytest.mark.parametrize(("nulls", "outcome"), [("skip", OUT), ("fail", PROVEN)])
def test_a_row_whose_result_is_null_is_no_trial_or_fails(nulls, outcome):
    engine = FakeEngine(own=Data({"x": [1, None, -1]}, [[[3]]]))
    sampler = engine.sampler({"expression": "x > 0", "nulls": nulls}, "rows")
    assert engine.judge(sampler, np.arange(3)).tolist() == [CLEAN, outcome, PROVEN]


@pytest.mark.parametrize("nulls", ["skip", "fail"])
def test_a_pair_is_a_trial_if_its_rows_differ_and_are_both_in_scope(nulls):
    null = np.arange(30) % 10 == 3
    engine = FakeEngine(own=Data({"x": np.ma.array(XS, mask=null), "y": YS}, LAYOUT))
    sampler = engine.sampler(PAIRS | {"nulls": nulls}, "pairs")
    a, b = EVERY_PAIR.T
    expected = np.where((XS[a] - XS[b]) * (YS[a] - YS[b]) < 0, PROVEN, CLEAN)
    expected[null[a] | null[b]] = OUT if nulls == "skip" else PROVEN
    expected[a == b] = OUT
    for _ in range(3):
        assert engine.judge(sampler, EVERY_PAIR).tolist() == expected.tolist()
    assert sampler.seen.tally.count <= (expected == PROVEN).sum() / 2


def test_pairs_are_drawn_uniformly_and_witnesses_are_divided_by_all_pairs():
    rate = sum((XS[a] - XS[b]) * (YS[a] - YS[b]) < 0 for a, b in combinations(range(30), 2))
    rate /= comb(30, 2)
    engine = FakeEngine(own=Data({"x": XS, "y": YS}, LAYOUT))
    found = engine.sample(PAIRS | {"detect": 0.0005}, "pairs")
    assert_share_of_trials(found, rate)
    assert found.lower == close_to(rate)


def test_a_pair_within_one_block_is_one_witness_however_often_it_is_read():
    engine = FakeEngine(own=Data({"x": range(4), "y": [1, 0, 2, 3]}, [[[4]]]))
    sampler = engine.sampler(PAIRS, "pairs")
    for _ in range(3):
        engine.judge(sampler, np.array([[2, 3]]))
    assert sampler.seen.tally.count == 1


@pytest.mark.parametrize("method", ["lookup", "streaming lookup"])
def test_a_key_with_too_few_partners_fails_in_proportion(method):
    """Each key has four copies and three partners."""
    keys = np.arange(400) // 4
    other = np.where(np.arange(400) % 4, keys, -1)
    engine = FakeEngine(own=Data({"k": keys}, [[[100] * 4]]), other=Data({"k": other}, [[[400]]]))
    sampler = engine.sampler({"sort_of": "k", "to": "other", "detect": 0.001}, method)
    assert_share_of_trials(engine.run(sampler.run(np.inf)), 0.25)
    engine.judge(sampler, np.arange(400))
    assert sampler.seen.tally.count == 100


@pytest.mark.parametrize(("nulls", "outcome"), [("skip", OUT), ("fail", PROVEN)])
def test_sort_of_takes_a_null_for_no_trial_or_a_failed_one(nulls, outcome):
    data = Data({"k": [1, None, 2]}, [[[3]]])
    engine = FakeEngine(own=data, other=data)
    sampler = engine.sampler({"sort_of": "k", "to": "other", "nulls": nulls}, "streaming lookup")
    assert engine.judge(sampler, np.arange(3)).tolist() == [CLEAN, outcome, CLEAN]


def cyclic_share(items):
    def cyclic(a, b, c):
        return circular_below_zero(a, b) == circular_below_zero(b, c) == circular_below_zero(c, a)

    return sum(cyclic(*triple) for triple in combinations(items, 3)) / comb(len(items), 3)


ITEMS = list(range(-12, 4))


def test_triples_of_a_pair_table_are_drawn_uniformly():
    pairs = [(a, b)[:: -circular_below_zero(a, b)] for a, b in combinations(ITEMS, 2)]
    x, y = np.transpose(pairs)
    engine = FakeEngine(own=Data({"x": x, "y": y}, [[[len(x)]]]))
    found = engine.sample({"total_order": ["x", "y"], "detect": 0.001}, "triples")
    assert_share_of_trials(found, cyclic_share(ITEMS))
    assert found.lower == close_to(cyclic_share(ITEMS))


@pytest.mark.parametrize("listed_rows", [0, 1000], ids=["drawn via rows", "listed"])
def test_a_frequent_value_is_in_no_more_triples_than_a_rare_one(monkeypatch, listed_rows):
    monkeypatch.setattr(comparisons, "LISTED_ROWS", listed_rows)
    engine = FakeEngine(own=Data({"k": ITEMS + [0] * 44}, [[[60]]]))
    rule = {"total_order": "k", "compare": "tests.rules.programs:circular_below_zero"}
    found = engine.sample(rule | {"detect": 0.001}, "triples")
    assert_share_of_trials(found, cyclic_share(ITEMS))
    assert found.seen.count <= round(cyclic_share(ITEMS) * comb(len(ITEMS), 3))
    assert found.lower <= cyclic_share(ITEMS) + 1e-12


def test_the_laws_of_a_group_draw_uniformly_and_share_the_risk_of_the_lower_end(monkeypatch):
    size, drawn, failing = 100, [], Law.failing

    def recording(law, trials):
        drawn.extend(trials / law.choices)
        return failing(law, trials)

    monkeypatch.setattr(Law, "failing", recording)
    a, b, c = np.ogrid[:size, :size, :size]
    op = (b + c)[0] % size
    op[np.ix_([1, 51], [2, 52])] = op[np.ix_([51, 1], [2, 52])]
    broken = op[op[a, b], c] != op[a, op[b, c]]
    left, right = np.indices(op.shape).reshape(2, -1)
    engine = FakeEngine(own=Data({"l": left, "r": right, "op": op.ravel()}, [[[size**2]]]))
    found = engine.sample({"group": ["l", "r", "op"], "detect": 0.003}, "laws")
    laws = [part for part in found.components if part.basis == "sampled"]
    assert len(laws) == 3
    assert np.quantile(drawn, [0.1, 0.5, 0.9]) == pytest.approx([0.1, 0.5, 0.9], abs=0.05)
    for law in laws:
        assert law.lower == close_to(lower(law.failures, law.trials, 0.025 / 3))
        assert law.upper == close_to(upper(law.failures, law.trials, 0.025))
    assert found.upper == max(law.upper for law in laws)
    assert_share_of_trials(found, max(broken.any(axis=swept).mean() for swept in range(3)))
