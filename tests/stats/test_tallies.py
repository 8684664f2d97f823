import pytest

from dataspot.stats.anytime import fewest_flips, most_flips
from dataspot.stats.tallies import Counts, Tally


def test_each_end_gets_half_the_risk_and_unjudged_outputs_raise_the_upper_end_only():
    checked, passed, failed = 1000, 900, 60
    counts = Counts((0, ""), 10_000, checked, passed, failed, 0, (), (), 0.1)
    expected = fewest_flips(failed, 0.1, 0.025), most_flips(checked - passed, 0.1, 0.025)
    assert Tally({0: counts}).interval(0.95) == pytest.approx([end / 10_000 for end in expected])
