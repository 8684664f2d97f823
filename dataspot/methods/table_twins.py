"""`unique` on a database table, where rows are read one by one and an index finds their twins."""

from __future__ import annotations

import numpy as np

from dataspot.datasets.rows import Rows
from dataspot.methods.costs import Estimate, probes_estimate
from dataspot.methods.looks import CLEAN, OUT, PROVEN
from dataspot.methods.lookup import Probes
from dataspot.methods.scope import fetch
from dataspot.methods.tally import tally_of
from dataspot.methods.twins import TwinSampler
from dataspot.requests import Steps


class TableTwinSampler(TwinSampler):
    """A row's twin is one with the same key and a lower address."""

    def cost_of(self, draws: float) -> Estimate:
        finder = self._finder
        drawing = probes_estimate(self.side.dataset, finder.matcher.columns, draws)
        return drawing + finder.cost_of(draws, guided=False)

    def judge(self, draws: np.ndarray) -> Steps[np.ndarray]:
        codec, scope = self._finder.matcher.codec, self.side.scope
        rows = yield from fetch(self.side, codec.columns, draws)
        live, failing = scope.masks(rows)
        outcomes = np.where(True if live is None else live, np.full(len(rows), CLEAN), OUT)
        if failing is not None:
            outcomes[failing] = PROVEN
            nulls = np.flatnonzero(failing)
            new = nulls[self.seen.fresh("rows", rows.at(nulls))]
            self.seen.add("rows", [tally_of(rows, new, codec.columns)])
        if len(keys := rows.filter(live).select(codec.columns)):
            twins = yield from self._finder.stream(Probes.of(keys, codec, codec))
            surplus = self._note_surplus(Rows.concat([keys, twins]).in_order())
            outcomes[np.isin(rows.positions, surplus)] = PROVEN
        return outcomes[rows.index_of(draws)].astype(np.int8)
