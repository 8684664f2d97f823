"""The birthday method picks blocks often enough for its bound, and accounts for all its risk."""

import numpy as np
import pytest

from dataspot.methods.birthday import BlockPicker
from dataspot.requests import Shuffle
from tests.methods.bounds import close_to, lower
from tests.methods.fake_engine import Data, FakeEngine, reader_of

ROWS, LONGEST_BLOCK = 40_000, 20
LAYOUT = [[[LONGEST_BLOCK, 10, 10] * 250]] * 4
KEYS = np.random.default_rng(0).permutation(ROWS)
KEPT = np.arange(ROWS) % 2


def picked_share(engine):
    (shuffle,) = [request for request in engine.requests if isinstance(request, Shuffle)]
    return shuffle.feeds[0].share


def chance_to_miss(share, surplus):
    return (1 - share**2) ** (surplus / LONGEST_BLOCK)


@pytest.mark.parametrize(("goal", "risk"), [("detect", 0.025), ("tolerance", 0.0125)])
def test_blocks_are_picked_so_that_the_threshold_is_missed_within_the_risk(goal, risk):
    engine = FakeEngine(own=Data({"k": KEYS}, LAYOUT))
    found = engine.sample({"unique": "k", goal: 0.01}, "birthday")
    assert chance_to_miss(picked_share(engine), 0.01 * ROWS) == close_to(risk)
    assert engine.shuffled_rows / ROWS == pytest.approx(picked_share(engine), abs=0.03)
    assert (found.lower, found.upper) == (0, close_to(0.01))
    assert found.upper <= 0.01


@pytest.mark.parametrize(
    ("keys", "options"),
    [(KEYS, {"where": "kept = 1"}), (np.ma.array(KEYS, mask=KEPT == 0), {})],
    ids=["filter", "nulls"],
)
def test_an_unknown_scope_is_bounded_from_below_with_a_tenth_of_the_risk(keys, options):
    engine = FakeEngine(own=Data({"k": keys, "kept": KEPT}, LAYOUT))
    found = engine.sample({"unique": "k"} | options, "birthday")
    assert len(engine.drawn) == 200
    in_scope = ROWS * lower(KEPT[engine.drawn].sum(), 200, 0.0025)
    assert chance_to_miss(picked_share(engine), 0.01 * in_scope) == close_to(0.0225)
    assert found.upper == close_to(0.01)


def test_null_counts_in_statistics_do_not_settle_the_scope():
    engine = FakeEngine(own=Data({"k": KEYS}, LAYOUT, nullable=("k",)))
    engine.sample({"unique": "k"}, "birthday")
    assert len(engine.drawn) == 200


def test_it_is_not_used_where_nulls_are_violations():
    engine = FakeEngine(own=Data({"k": KEYS}, LAYOUT, nullable=("k",)))
    ((check, goal),) = engine.checks({"unique": "k", "nulls": "fail"})
    assert "birthday" not in [sampler.method for sampler in engine.run(check.samplers(goal))]


def with_repeats(count):
    keys = KEYS.copy()
    keys[: 20 * count : 20] = keys[-20 * count :: 20]
    return FakeEngine(own=Data({"k": keys, "kept": KEYS < 0}, LAYOUT))


def test_repeats_give_a_certain_lower_end_and_no_upper_end():
    found = with_repeats(200).sample({"unique": "k"}, "birthday")
    assert 0 < found.seen.count <= 200
    assert (found.lower, found.upper) == (found.seen.count / ROWS, 1)


def test_a_lookup_after_repeats_gets_only_the_other_half_of_alpha():
    rule = {"unique": "k", "tolerance": 0.01, "max_draws": 100}
    found = with_repeats(200).sample(rule, "birthday")
    assert (found.trials, found.alpha) == (100, 0.025 / 2)


def test_a_lookup_after_an_empty_scope_sample_loses_what_that_spent():
    found = with_repeats(1).sample({"unique": "k", "where": "kept", "max_draws": 200}, "birthday")
    assert found.alpha == close_to(0.05 - 2 * 0.0025)


def picks(layout, block_rows, seeds):
    """By seed, a mask of the rows that are picked with probability 0.3."""
    rows = sum(sum(map(sum, units)) for units in layout)
    engine = FakeEngine(own=Data({"k": range(rows)}, layout))
    dataset = engine.checks({"unique": "k"})[0][0].side.dataset
    readers = [reader_of(dataset, unit) for unit in range(len(dataset.units))]
    masks = np.zeros((seeds, len(readers), rows // len(readers)), bool)
    for seed in range(seeds):
        for unit, reader in enumerate(readers):
            for start, stop in BlockPicker("k", block_rows, 0.3, seed)(reader):
                masks[seed, unit, start:stop] = True
    return masks.reshape(seeds, rows)


@pytest.mark.parametrize(
    "layout",
    [[[[5] * 6]], [[[5, 5], [5, 5]], [[5, 5]]], [[[30]]]],
    ids=["one unit", "three units", "a block longer than the bound assumes"],
)
def test_each_run_of_at_most_the_block_length_is_picked_independently(layout):
    masks = picks(layout, block_rows=5, seeds=1000)[:, ::5].astype(float)
    together = masks.T @ masks / len(masks)
    assert together == pytest.approx(np.where(np.eye(6), 0.3, 0.09), abs=0.045)


def test_the_seed_chooses_the_blocks():
    def rows_picked(seed):
        engine = FakeEngine(own=Data({"k": KEYS}, LAYOUT))
        engine.sample({"unique": "k"}, "birthday", seed)
        return engine.shuffled_rows

    assert rows_picked(1) == rows_picked(1) != rows_picked(2)
