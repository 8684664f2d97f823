"""A row's outcome must be right when it is drawn alone, with no other draw to read its blocks."""

import numpy as np
import pytest

from dataspot.methods.looks import CLEAN, PROVEN
from tests.methods.fake_engine import Data, FakeEngine

LAYOUT = [[[4, 4], [4]], [[4, 4]]]
ROW = np.arange(20)


def outcomes_alone(rule, method, keys):
    engine = FakeEngine(own=Data({"k": keys}, LAYOUT), other=Data({"k": ROW}, LAYOUT))
    sampler = engine.sampler(rule, method)
    return np.concatenate([engine.judge(sampler, [row]) for row in ROW])


def test_a_guided_lookup_finds_keys_at_the_very_ends_of_a_claimed_range():
    assert set(outcomes_alone({"disjoint": "k", "to": "other"}, "lookup", ROW)) == {PROVEN}


@pytest.mark.parametrize("method", ["lookup", "streaming lookup"])
@pytest.mark.parametrize("copy", [2, 6, 9, 17], ids=["block", "unit", "file", "dataset"])
def test_only_the_later_row_of_a_repeat_fails_wherever_it_lies(method, copy):
    outcomes = outcomes_alone({"unique": "k"}, method, np.where(copy == ROW, 1, ROW))
    assert outcomes.tolist() == np.where(copy == ROW, PROVEN, CLEAN).tolist()


def test_disorder_within_a_block_is_proven_though_every_row_is_within_its_fences():
    keys = ROW.copy()
    keys[[5, 6]] = 6, 5
    outcomes = outcomes_alone({"sorted": "k"}, "fences", keys)
    assert sorted(outcomes[5:7]) == [CLEAN, PROVEN]


@pytest.mark.parametrize("boundary", [4, 8, 12], ids=["blocks", "units", "files"])
def test_strict_order_never_clears_equal_keys_on_both_sides_of_a_boundary(boundary):
    outcomes = outcomes_alone({"sorted": "k", "strict": True}, "fences", ROW - (boundary <= ROW))
    assert (outcomes[boundary - 1 : boundary + 1] == CLEAN).sum() == 1


def test_a_guided_lookup_seeks_a_null_key_everywhere_since_statistics_ignore_nulls():
    own, other = (Data({"k": np.ma.array(ROW, mask=row == ROW)}, LAYOUT) for row in (2, 17))
    engine = FakeEngine(own=own, other=other)
    sampler = engine.sampler({"disjoint": "k", "to": "other", "nulls": "value"}, "lookup")
    assert engine.judge(sampler, [2]).tolist() == [PROVEN]
