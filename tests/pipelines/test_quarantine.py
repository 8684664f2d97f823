import pyarrow.parquet as pq
import pytest

import dataspot
from pipelines import quarantine

DAY = "2026-03-01"


def test_bad_rows_and_their_children_are_set_aside_and_the_rest_is_published(tmp_path):
    quarantine.deliver(tmp_path, DAY, 2000)
    quarantine.run(tmp_path, DAY)

    def ids(folder):
        return pq.read_table(tmp_path / folder / "orders")["order_id"].to_pylist()

    negative, large, orphaned = [1, 501, 1001, 1501], [1000], [993, 1993]
    assert ids(f"quarantine/{DAY}/round-1") == [*sorted(negative + large), 0]
    assert ids(f"quarantine/{DAY}/round-2") == sorted(orphaned + large)
    assert ids(f"published/{DAY}") == sorted(set(range(2000)) - {*negative, *orphaned})


@pytest.mark.parametrize(
    ("orders", "negative_every", "error"),
    [(2000, 3, quarantine.TooManyBadRows), (1000, 500, dataspot.NotPassed)],
    ids=["too many bad rows", "too few rows are left"],
)
def test_a_delivery_is_held_back_until_it_is_repaired(tmp_path, orders, negative_every, error):
    quarantine.deliver(tmp_path, DAY, orders, negative_every)
    with pytest.raises(error):
        quarantine.run(tmp_path, DAY)
    assert not (tmp_path / "published").exists()
    quarantine.deliver(tmp_path, DAY, 2000)
    quarantine.run(tmp_path, DAY)
    assert (tmp_path / "published" / DAY / "orders").exists()
