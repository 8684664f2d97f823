"""Where failing rows go.

A method hands each batch's failing rows to `tally_of`, which passes them to every sink. A sink
reduces them, on the worker, to a state that merges with those of other batches. The report's capped
witnesses (`tally.Witnesses`) and `top_values.TopValues` are always there. `Check.report_to` adds
others.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic, TypeVar

import numpy as np
import pyarrow as pa

from dataspot.datasets.row_sets import RowSet
from dataspot.datasets.rows import Rows
from dataspot.records import record

State = TypeVar("State")


@record
class FailingRows:
    """The rows of one batch that a check counts as violations, with what explains them."""

    rows: Rows
    bad: np.ndarray
    """Distinct indices into `rows`; at least one."""
    columns: Sequence[str]
    """The columns that the check is about."""
    others: np.ndarray | None = None
    """For each of `bad`: the index of the row that it conflicts with, or -1."""
    others_in: Rows | None = None
    """What `others` points into; by default `rows`."""
    extra: dict[str, pa.Array] | None = None
    """More values to show, such as what was expected, for each of `rows`."""
    reasons: dict[str, np.ndarray] | None = None
    """By the name of a reason to fail: a mask over `rows`."""

    @property
    def positions(self) -> np.ndarray:
        return self.rows.at(self.bad)

    def by_column(self) -> dict[str, np.ndarray]:
        """Parts of `bad`, for the columns that have reasons of their own, named "x" or "x: why"."""
        masks: dict[str, np.ndarray] = {}
        for reason, mask in (self.reasons or {}).items():
            column = reason if reason in self.columns else reason.partition(": ")[0]
            if column in self.columns:
                masks[column] = masks.get(column, False) | mask[self.bad]
        return {column: self.bad[mask] for column, mask in masks.items()}


@record
class Sink(ABC, Generic[State]):
    """Sinks travel to workers and back as keys of a dict, so each is a frozen dataclass.

    In a full count, each failing row reaches a sink's final state exactly once.
    """

    @abstractmethod
    def take(self, failing: FailingRows) -> State:
        """Must have no side effects: a task may run twice, and a state may be dropped."""

    @abstractmethod
    def merge(self, states: Sequence[State]) -> State:
        """Associative. With no states, it gives the empty one."""


class EveryRow(Sink[RowSet]):
    """Keeps the position of every failing row."""

    def take(self, failing: FailingRows) -> RowSet:
        return RowSet.of(failing.positions)

    def merge(self, states: Sequence[RowSet]) -> RowSet:
        return RowSet.union(states)
