"""An aggregate for each key, kept as states that shrink a key's rows wherever they are read."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from dataspot.datasets.rows import Rows
from dataspot.keys.codec import Codec
from dataspot.keys.index import KeyIndex, group_numbers
from dataspot.records import record
from dataspot.sql import Aggregate


@record
class Totals:
    """Its rows have the key's columns and a state, at the position of a row with that key."""

    aggregate: Aggregate
    key: Codec
    timezone: str | None

    def partial(self, rows: Rows) -> Rows:
        """The merged states of rows as they were read, or of states that were made apart."""
        firsts = KeyIndex(self.key(rows.table)).firsts
        groups, count = group_numbers(firsts)
        if not self.aggregate.holds_states(rows.table):
            states, owners = self.aggregate.start(rows.table, groups, count, timezone=self.timezone)
        elif count == len(rows):
            return rows
        else:
            states, owners = self.aggregate.merge(rows.table, groups, count)
        leads = np.flatnonzero(firsts == np.arange(len(firsts)))
        keys = rows.select(self.key.columns).take(leads[owners])
        schema = pa.schema([*keys.table.schema, *states.schema])
        table = pa.Table.from_arrays([*keys.table.columns, *states.columns], schema=schema)
        return Rows(table, keys.where)

    def settled(self, rows: Rows) -> Rows:
        """One state for each key. Every copy of a DISTINCT term must be among these rows."""
        rows = self.partial(rows)
        if not self.aggregate.terms_in(rows.table):
            return rows
        return self.partial(Rows(rows.table.drop_columns(self.aggregate.term_columns), rows.where))
