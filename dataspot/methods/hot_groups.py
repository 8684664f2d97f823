"""Takes apart a shuffle's bucket in which some groups are too large to hold."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from dataspot.datasets.rows import Rows
from dataspot.keys.codec import Codec
from dataspot.keys.index import KeyIndex
from dataspot.methods.groups import count_in_batches
from dataspot.methods.routing import arrived, gathered
from dataspot.records import record

HOT_GROUP_ROWS = 1_000_000


@record
class HotGroup:
    """One group's rows, in order. Each iteration reads the bucket again."""

    tables: Iterable[pa.Table]
    key: Codec
    hot_keys: KeyIndex
    number: int

    def __iter__(self) -> Iterator[Rows]:
        for rows in map(arrived, self.tables):
            yield rows.filter(self.hot_keys.find(self.key(rows.table)) == self.number)


def split_bucket(tables: Iterable[pa.Table], key: Codec) -> tuple[Rows | None, list[HotGroup]]:
    """The rows of the small groups, in memory, and each large group as a stream."""
    if sum(table.num_rows for table in tables) <= 4 * HOT_GROUP_ROWS:
        return gathered(tables), []
    groups = count_in_batches(map(arrived, tables), key.columns)
    hot = groups.keys.take(np.flatnonzero(groups.counts > HOT_GROUP_ROWS))
    hot_keys = KeyIndex(key(hot.table))
    small = gathered(table.filter(~hot_keys.contains(key(table))) for table in tables)
    return small, [HotGroup(tables, key, hot_keys, number) for number in range(len(hot))]
