"""What a rule may ask the engine to read.

A method is a generator on the driver. It writes `answer = yield from request`, which pauses it
until the engine has the answer, and raises the error if reading fails. The functions in a request
run on workers, so they must pickle and be pure.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import pyarrow as pa

from dataspot.datasets.dataset import Dataset
from dataspot.datasets.reading import UnitReader
from dataspot.datasets.rows import Rows
from dataspot.datasets.source import Source
from dataspot.records import record

if TYPE_CHECKING:
    from dataspot.sql import Expression

ROUTE = "\0route"
"""A uint64 column whose leading bits choose a row's bucket in a shuffle."""

T = TypeVar("T")
State = TypeVar("State")


class Request(Generic[T]):
    """A read whose answer has type T. A bare `yield` works too, but loses that type."""

    def __iter__(self) -> Steps[T]:
        return (yield self)


Steps = Generator[Request[Any], Any, T]
"""A method, or part of one: it makes requests, and in the end returns a T."""


@record
class Want:
    """The files and columns of a dataset that a rule needs."""

    dataset: str
    columns: Sequence[str] = ()
    where: Expression | None = None
    as_text: Sequence[str] = ()
    """Columns of text files to read as they are written, whatever type they seem to have."""
    peek: Sequence[str] = ()
    """Columns to describe in the files' layouts, without requiring them."""
    keep: Callable[[Source, list[int]], list[int]] | None = None
    """Prunes further: from the numbers of the files in scope to those that are needed."""
    optional: Sequence[str] = ()
    """Columns that are null in the files that lack them, whatever `missing_columns` says."""
    elements: Sequence[str] = ()
    """Columns that may be paths through lists, such as `items[].qty`. Others are refused."""


@record
class Open(Request[list[tuple[Dataset, tuple["Expression", ...]]]]):
    """Read metadata. Answer: for each want, its Dataset and the terms of `where` left to test."""

    wants: Sequence[Want]


@record
class Visit(Request[dict[int, T]]):
    """Run a function on each of some units. Answer: their results, by unit."""

    dataset: Dataset
    jobs: Mapping[int, Callable[[UnitReader], T]]


@record
class Scan(Request[State]):
    """Reduce every batch to a state. Answer: the merged state. Rules share the pass."""

    dataset: Dataset
    columns: Sequence[str]
    step: Callable[[Rows], State]
    merge: Callable[[list[State]], State]
    """Associative, on states in row order. With no states it gives the empty one."""
    keeps_joined: Callable[[State], bool] | None = None
    """If set, `step` is first tried on several small units at once, and this says whether to keep
    that state. If not, each unit gets a step of its own. Both ways must give the same answer."""
    filters: Sequence[Expression] = ()
    """If `step` ignores the rows that fail these terms, a database need not send those."""


@record
class Fold(Request[list[T]]):
    """Feed each run of units, in order, to a function. Answer: its result for each run."""

    dataset: Dataset
    columns: Sequence[str]
    runs: Sequence[tuple[Sequence[int], Callable[[Iterator[Rows]], T]]]
    stops_early: bool = False
    """The function seldom reads to the end, so it is charged only for what it does read."""


@record
class Feed(Generic[State]):
    """One input of a shuffle."""

    dataset: Dataset
    columns: Sequence[str]
    emit: Callable[[UnitReader], Iterator[tuple[pa.Table, State]]]
    """Yields tables with a ROUTE column, each with a state that is not shuffled."""
    units: Sequence[int] | None = None
    share: float = 1.0
    """How much of each unit `emit` is expected to read."""
    combine: Callable[[int, Iterable[pa.Table]], Iterator[tuple[pa.Table, State]]] | None = None
    """An extra stage for this feed alone: given a bucket's number and tables, it routes anew."""


@record
class Shuffle(Request[tuple[State, list[T]]], Generic[State, T]):
    """Bring rows with the same route together, through disk if need be.

    Answer: the merged states of the feeds, and the result of `reduce` for each bucket. `reduce` is
    given the bucket's number and then, for each feed, its tables in row order. They can be
    iterated more than once, and are read from disk each time.
    """

    feeds: Sequence[Feed[State]]
    merge: Callable[[list[State]], State]
    buckets: int
    """A power of two."""
    expected_bytes: float
    reduce: Callable[..., T]
    regroup: tuple[Callable[..., Iterator[tuple[pa.Table, State]]], int] | None = None
    """A stage before `reduce`: it is called as `reduce` is, and emits into so many buckets."""
    buffer_bytes: float | None = None
    """Lowers how much a task collects before it cuts that into buckets."""


def ready(value: T) -> Steps[T]:
    """Steps that need no reading."""
    yield from ()
    return value


def always(state: object) -> bool:
    """The `keeps_joined` of a scan whose answer does not depend on where batches are cut."""
    return True


def chained(lists: Iterable[list[T]]) -> list[T]:
    """The `merge` of a scan whose states are lists."""
    return [item for items in lists for item in items]
