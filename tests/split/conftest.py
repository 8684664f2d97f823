from itertools import count

import pyarrow.parquet as pq
import pytest

import dataspot


@pytest.fixture
def split(lake, tmp_path_factory):
    """Splits the lake by these rules into folders, and reads dataset `a` back: good, bad."""
    folder, runs = tmp_path_factory.mktemp("output"), count()

    def split(*rules, **options):
        out = folder / str(next(runs))
        options = {"scheduler": "sync", "bad": out / "bad", "good": out / "good"} | options
        dataspot.split(lake.config(*rules), **options)
        return pq.read_table(out / "good/a"), pq.read_table(out / "bad/a")

    return split
