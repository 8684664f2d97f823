"""What a source is made of. The engine knows files and frames only through this protocol.

A new kind of source brings a `Fragment`, a `Format` that reads what the fragment's `open` returns,
and a function that lists its fragments as a `Source`.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Protocol

import pyarrow as pa

from dataspot.storage.files import Meter


class Fragment(Protocol):
    """Rows that a worker can open on their own: a file, or one partition of a frame.

    It is pickled for the worker, so it holds the way to its rows and no open handle. Reports call
    every fragment a file.
    """

    @property
    def name(self) -> str:
        """What reports and the `_file` column show. It must hold no secret."""

    @property
    def size(self) -> int:
        """Its stored bytes, or 0 if they are unknown."""

    @property
    def version(self) -> str:
        """Changes when the rows do. If it is empty, `verify` refuses to vouch for them."""

    @property
    def partition(self) -> Mapping[str, Any]:
        """The columns that have one value in all its rows: an Arrow scalar, or None for null."""

    @property
    def written(self) -> Mapping[str, str | None]:
        """The partition values that came from text, as they were spelled."""

    @property
    def remote(self) -> bool:
        """Whether reading waits on a network. Such reads cost more, and more run at once."""

    @property
    def held_key(self) -> str | None:
        """The key of a table that the scheduler holds and must hand to `open`, if there is one."""

    def open(self, meter: Meter, held: Mapping[str, pa.Table]) -> Any:
        """What the source's format reads. It counts its reading in `meter`.

        The engine calls its `close()`, which raises DataError if the rows have changed.
        """
