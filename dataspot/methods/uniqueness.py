"""The rate of rows that repeat an earlier row's key, and the choice among its methods."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from dataspot.keys.codec import Codec, own_codec
from dataspot.methods.birthday import BirthdaySampler
from dataspot.methods.check import Check, Goal, Measurement, Sampler, counted
from dataspot.methods.costs import SHUFFLE_WORK, Estimate, overlap, scan_estimate
from dataspot.methods.lookup import Finder
from dataspot.methods.repeats import Repeats, count_clustered, count_scattered
from dataspot.methods.scope import Side
from dataspot.methods.table_twins import TableTwinSampler
from dataspot.methods.twins import TwinSampler
from dataspot.requests import Steps
from dataspot.values.families import family

_MOSTLY_APART = 1.5


class UniqueCheck(Check):
    fault = "with a repeated key"
    relation = "repeats keys of"
    samples_tables = True

    def __init__(self, side: Side, columns: Sequence[str], codec: Codec | None = None) -> None:
        scope = replace(side.scope, write_order=side.dataset.source.write_order)
        self.side, self.columns = replace(side, scope=scope), columns
        self._codec = codec or own_codec(side.dataset.schema, columns)
        self._clustered_by = self._clustering()
        self.exact_method = "scan" if self._clustered_by else "shuffle"

    def exact_estimate(self) -> Estimate:
        return scan_estimate(self.side, self.columns, 1 if self._clustered_by else SHUFFLE_WORK)

    def exact(self) -> Steps[Measurement]:
        counter = Repeats(self.side.scope, self._codec)
        if self._clustered_by:
            tally = yield from count_clustered(self.side, counter, self._clustered_by)
        else:
            tally = yield from count_scattered(self.side, counter)
        return counted(self.exact_method, tally)

    def samplers(self, goal: Goal) -> Steps[list[Sampler]]:
        finder = yield from Finder.survey(self.side, self._codec, self.columns, distinct=True)
        if self.side.dataset.table is not None:
            return [TableTwinSampler(goal, finder)]
        samplers: list[Sampler] = [TwinSampler(goal, finder)]
        if finder.matcher.steering is not None:
            birthday = BirthdaySampler(goal, finder, finder.matcher.steering)
            if birthday.applies:
                samplers.append(birthday)
        return samplers

    def _clustering(self) -> str | None:
        """A key column whose ranges barely overlap between units. Only speed depends on it."""
        dataset = self.side.dataset
        for name in self._codec.steerable:
            type_ = dataset.schema.field(name).type
            if family(type_) not in ("number", "bytes", "instant") or pa.types.is_floating(type_):
                continue
            if dataset.seekable:
                apart = len(dataset.units) > 1 and overlap([dataset.claims(name)]) < _MOSTLY_APART
            else:  # Text files have no statistics, but opening them shows which columns ascend.
                ascending = sum(p.rows for p in dataset.parts if name in p.layout.ascending)
                apart = ascending > dataset.rows / 2
            if apart:
                return name
        return None
