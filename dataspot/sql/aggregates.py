"""SQL over aggregates, computed in parts that can be merged in any grouping.

A table of *states* has a row for each group. A DISTINCT aggregate cannot be reduced to one row
until all copies of each term have met, so it adds a row for each distinct term of a group, marked
in a *term column*. Once they have met, drop the term columns and merge again.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataspot.errors import ConfigError
from dataspot.keys.codec import Keys, encode
from dataspot.keys.index import group_numbers, repeats
from dataspot.sql import folds
from dataspot.sql.evaluation import Batch, explained
from dataspot.sql.expression import refuse_misreading, rehearse
from dataspot.sql.quantiles import QUANTILES, interpolate, interpolates
from dataspot.sql.tree import AggregateCall, Node, columns_of, quote
from dataspot.sql.values import BadRow
from dataspot.values.arrays import as_mask, whole


@dataclass(frozen=True)
class Aggregate:
    """A value for each group of rows. Made by `parse_aggregate`.

    Methods that take `groups` and `count` put row i in group `groups[i]`, of range(count).
    """

    text: str
    _root: Node = field(repr=False)  # Its column "0" is the first call's result, and so on.
    calls: tuple[AggregateCall, ...] = field(repr=False)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The columns that it reads, in order of first appearance."""
        return columns_of(node for fold in self.calls for node in fold.inputs)

    @property
    def sole_call(self) -> AggregateCall | None:
        """The one call that it consists of, as in `avg(x)` but not in `avg(x) + 1`."""
        return self.calls[0] if self._root.op == "column" else None

    @cached_property
    def term_columns(self) -> tuple[str, ...]:
        return tuple(_name(n, "term") for n, fold in enumerate(self.calls) if _has_terms(fold))

    @property
    def state_bytes(self) -> int:
        """About how much the states of one input row can take."""
        return 32 * len(self.calls) * (1 + len(self.term_columns))

    def type_in(self, table: pa.Table, *, timezone: str | None = None) -> pa.DataType:
        """The type of its value on columns like these, or their type errors. No row is read."""
        results, none = [], np.empty(0, np.int64)
        with explained(self.text, table.schema):
            rows = Batch.of(table[:0], self.columns, timezone)
            for call in self.calls:
                values, _ = folds.terms(call, rows)
                if call.function not in QUANTILES:
                    values = folds.result(
                        call.function, folds.start(call.function, values, none, 0)
                    )
                elif interpolates(call, values):
                    values = interpolate(call, values, values, none)
                results.append(values)
            type_ = self._outcome(results, timezone).type
        refuse_misreading(table.schema, [Node(call.function, call.inputs) for call in self.calls])
        return type_

    def evaluate(
        self, table: pa.Table, groups: np.ndarray, count: int, *, timezone: str | None = None
    ) -> pa.Array:
        """One value for each group. A group with no rows gets null, even for a count."""
        occupied, groups = np.unique(np.asarray(groups, np.int64), return_inverse=True)
        states, owners = self.start(table, groups, len(occupied), timezone=timezone)
        states, _ = self.merge(states.drop_columns(self.term_columns), owners, len(occupied))
        places = pc.index_in(pa.array(np.arange(count)), pa.array(occupied))
        return self.finish(states, timezone=timezone).take(places)

    def start(
        self, table: pa.Table, groups: np.ndarray, count: int, *, timezone: str | None = None
    ) -> tuple[pa.Table, np.ndarray]:
        """The states of these rows, and the group that each state belongs to."""
        with explained(self.text, table.schema):
            rows = Batch.of(table, self.columns, timezone)
            terms = [folds.terms(fold, rows) for fold in self.calls]
            owners = [np.arange(count)]
            # Each DISTINCT aggregate gets rows of its own, after those of the groups.
            placed = []
            for fold, (values, present) in zip(self.calls, terms, strict=True):
                places = groups[present]
                if _has_terms(fold):
                    firsts = _firsts([pa.array(places), *encode(values)])
                    first = np.flatnonzero(firsts == np.arange(len(firsts)))
                    values, offset = values.take(first), sum(map(len, owners))
                    owners.append(places[first])
                    places = offset + np.arange(len(first))
                placed.append((values, places))
            size, columns = sum(map(len, owners)), dict[str, pa.Array]()
            for n, (fold, (values, places)) in enumerate(zip(self.calls, placed, strict=True)):
                state = folds.start(fold.function, values, places, size)
                if _has_terms(fold):
                    source = np.full(size, -1)
                    source[places] = np.arange(len(values))
                    state["term"] = values.take(pa.array(source, mask=source < 0))
                columns |= {_name(n, part): array for part, array in state.items()}
        refuse_misreading(table.schema, [Node(fold.function, fold.inputs) for fold in self.calls])
        return pa.table(columns), np.concatenate(owners)

    def merge(
        self, states: pa.Table, groups: np.ndarray, count: int
    ) -> tuple[pa.Table, np.ndarray]:
        """Joins each group's states, and keeps each of its terms once. Answers as `start` does."""
        owners, columns = np.arange(count), {}
        if terms := self.terms_in(states):
            firsts = _firsts([pa.array(groups), *terms])
            is_first = firsts == np.arange(len(firsts))
            is_term = np.logical_or.reduce([as_mask(part.is_valid()) for part in terms])
            owners, counted = groups[is_first], is_first | ~is_term
            columns = {name: states[name].filter(is_first) for name in self.term_columns}
            groups, count = group_numbers(firsts)
            states, groups = states.filter(counted), groups[counted]
        with explained(self.text, states.schema):
            for n, fold in enumerate(self.calls):
                state = folds.merge(fold.function, _state(states, n), groups, count)
                columns |= {_name(n, part): array for part, array in state.items()}
        in_order = [name for name in states.column_names if name in columns]
        return pa.table(columns).select(in_order), owners

    def holds_states(self, table: pa.Table) -> bool:
        return _name(0, "count") in table.column_names

    def terms_in(self, states: pa.Table) -> Keys:
        """The term columns as a key; empty if there are none."""
        names = [name for name in self.term_columns if name in states.column_names]
        return [part for name in names for part in encode(whole(states[name]))]

    def finish(self, states: pa.Table, *, timezone: str | None = None) -> pa.Array:
        """The value of each group, from its one state."""
        return self.combined(self._results(states), timezone)

    def rounding(self, states: pa.Table, *, timezone: str | None = None) -> np.ndarray:
        """For a float result: how far it may move if its floats are added up in another order."""
        errors = [folds.rounding(f.function, _state(states, n)) for n, f in enumerate(self.calls)]
        return self.moves(self._results(states), errors, timezone)

    def combined(self, results: Sequence[pa.Array], timezone: str | None) -> pa.Array:
        """The value of each group, from the result of each of `calls`."""
        with explained(self.text, pa.schema([])):
            return self._outcome(results, timezone)

    def moves(
        self, results: Sequence[pa.Array], errors: Sequence[np.ndarray | None], zone: str | None
    ) -> np.ndarray:
        """How far a float value may move, if each result of `calls` is off by its error."""
        moves = np.zeros(len(results[0]))

        def outcome(n: int, step: np.ndarray) -> np.ndarray:
            changed = [*results[:n], pc.add(results[n], step), *results[n + 1 :]]
            return self._outcome(changed, zone).to_numpy(zero_copy_only=False)

        for n, error in enumerate(errors):
            if error is not None:
                # A step can leave the domain, as in sqrt of a sum that is 0.
                with suppress(BadRow, pa.ArrowInvalid), np.errstate(invalid="ignore"):
                    ends = np.array([outcome(n, error), outcome(n, -error)])
                    # The lesser move, so that a jump, as in `round`, allows nothing.
                    moves += np.abs(ends - outcome(n, np.zeros(len(error)))).min(axis=0)
        moves[~np.isfinite(moves)] = 0
        return moves

    def _outcome(self, results: Sequence[pa.Array], zone: str | None) -> pa.Array:
        columns = {str(n): result for n, result in enumerate(results)}
        return Batch(columns, len(results[0]), zone).array(self._root)

    def _results(self, states: pa.Table) -> list[pa.Array]:
        with explained(self.text, states.schema):
            return [folds.result(f.function, _state(states, n)) for n, f in enumerate(self.calls)]


def parse_aggregate(text: str, *, quantiles: bool = False) -> Aggregate:
    """Parse SQL such as `round(sum(price * qty), 2)`, or raise ConfigError.

    Quantiles have no states, so a caller that allows them must compute `calls` one by one.
    """
    from dataspot.sql.parser import parse_tree

    root, _, calls = parse_tree(text, (), aggregates=True)
    if not quantiles and (found := [c.function for c in calls if c.function in QUANTILES]):
        raise ConfigError(f"{found[0]} cannot be used in {quote(text)}", hint="`measure` takes it.")
    aggregate = Aggregate(text, root, calls)
    rehearse(aggregate.columns, lambda table: aggregate.type_in(table, timezone="UTC"))
    return aggregate


def _has_terms(fold: AggregateCall) -> bool:
    return fold.distinct and fold.function not in folds.EXTREMES


def _name(fold: int, part: str) -> str:
    """No column of a dataset can have such a name."""
    return f"\0{fold} {part}"


def _state(states: pa.Table, fold: int) -> folds.State:
    prefix = _name(fold, "")
    names = [name for name in states.column_names if name.startswith(prefix)]
    return {name.removeprefix(prefix): whole(states[name]) for name in names}


def _firsts(keys: Keys) -> np.ndarray:
    """For each row, the first with its key. Quicker than an index where no key repeats."""
    firsts, (later, earlier) = np.arange(len(keys[0])), repeats(keys)
    firsts[later] = earlier
    return firsts
