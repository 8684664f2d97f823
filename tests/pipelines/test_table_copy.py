import pyarrow.parquet as pq
import pytest

import dataspot
from pipelines import table_copy


def test_a_copy_with_a_stale_file_is_held_back_until_it_is_whole(tmp_path):
    def published():
        return set(pq.read_table(tmp_path / "orders")["status"].to_pylist())

    database = tmp_path / "shop.db"
    table_copy.open_shop(database, 1000)
    table_copy.export(database, tmp_path)
    table_copy.publish(database, tmp_path)
    table_copy.ship_orders(database)
    table_copy.export(database, tmp_path, stale_file=3)
    with pytest.raises(dataspot.NotPassed, match=r"copy\.references\.order_id.*part\.3\.parquet"):
        table_copy.publish(database, tmp_path)
    assert published() == {"new"}
    table_copy.export(database, tmp_path)
    table_copy.publish(database, tmp_path)
    assert published() == {"new", "shipped"}
