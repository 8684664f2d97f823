"""What `--since` must know of a rule that can be judged file by file."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING

from dataspot.records import record

if TYPE_CHECKING:
    from dataspot.methods.check import Check
    from dataspot.requests import Steps, Want


@record
class AcceptedRows:
    """The rows of the rule's own dataset that earlier runs accepted."""

    want: Want
    """Asks for the rule's whole scope."""
    files: Collection[int]
    key_ranges: Mapping[str, tuple[int, int]]
    """By column, the least and greatest value that their statistics claim, where recorded."""


@record(kw_only=True)
class ByFile:
    """Rows that passed still pass, whatever files their dataset gains or loses."""

    adapt: Callable[[Check, AcceptedRows], Steps[Check]] | None = None
    """Given each check of the changed files, returns the one to run in its place."""
    key: tuple[str, ...] = ()
    """Columns whose range a report may record, for `AcceptedRows`."""
    to_may_gain: bool = False
    to_may_lose: bool = False
    """Whether rows that passed still pass when `to` gains files, and when it loses some."""
