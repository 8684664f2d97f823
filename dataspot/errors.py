"""The errors that users see: each has a cause, and a place and a fix where there is one."""

from __future__ import annotations

import os
import traceback
from collections.abc import Iterable
from difflib import get_close_matches


class DataspotError(Exception):
    """A problem that the user can act on. The command prints it without a traceback."""

    def __init__(self, cause: str, place: str | None = None, hint: str | None = None) -> None:
        super().__init__(cause, place, hint)
        self.cause, self.place, self.hint = cause, place, hint

    def __str__(self) -> str:
        text = f"{self.place}: {self.cause}" if self.place else self.cause
        return f"{text.rstrip('.')}. {self.hint}" if self.hint else text


class ConfigError(DataspotError):
    """The config or the arguments are wrong."""


class DataError(DataspotError):
    """The data cannot be read, or does not fit the rule."""


class ValueInDataError(DataError):
    """A data error that quotes a value. `redacted` says the same without it."""

    def __init__(
        self, cause: str, place: str | None = None, hint: str | None = None, redacted: str = ""
    ) -> None:
        super().__init__(cause, place, hint)
        self.redacted = redacted or "a value does not fit"

    def without_value(self) -> DataError:
        return DataError(self.redacted, self.place, self.hint)


class NotVerified(DataspotError):
    """A report did not pass, or is no longer about the current config and data."""


class TooLarge(DataError):
    """The data is past a method's stated limit."""


class TooSparse(DataError):
    """So few of a table's addresses hold a row that drawing rows is given up."""


class OverBudget(Exception):
    """The next read would take a rule past its `max_bytes`."""


class NeedsFullRun(Exception):
    """Under `--since`, a rule cannot check its changes alone. The text completes "as ..."."""


def missing_extra(what: str, package: str, extra: str) -> ConfigError:
    hint = f"Run `pip install '.[{extra}]'` in dataspot's checkout, or `pip install {package}`."
    return ConfigError(f"{what}, which needs the `{extra}` extra", hint=hint)


def explained(error: Exception, place: str | None = None) -> Exception:
    """Any failure as one that can be shown. Its text may quote data, so it can be redacted."""
    if isinstance(error, DataspotError | OverBudget):
        return error
    if os.environ.get("DATASPOT_TRACEBACK"):
        traceback.print_exception(error)
    if isinstance(error, MemoryError):
        return DataError("out of memory", place, "Narrow the rule with `where`, or add memory.")
    if isinstance(error, OSError) and error.strerror:
        return DataError(f"cannot read: {error.strerror}", place, "Check the file and your access.")
    name, hint = type(error).__name__, "Set DATASPOT_TRACEBACK=1 to see where."
    return ValueInDataError(f"{name}: {str(error)[:500]}", place, hint, name)


def suggest(word: str, choices: Iterable[str], noun: str) -> str:
    """A hint for a name that is not among `choices`, such as "Did you mean 'unique'?"."""
    names = list(choices)
    by_folded = {name.casefold().strip(): name for name in names}
    if close := get_close_matches(word.casefold().strip(), by_folded, n=1, cutoff=0.7):
        return f"Did you mean {by_folded[close[0]]!r}?"
    listed = ", ".join(names[:30]) + (", ..." if len(names) > 30 else "")
    return f"Known {noun}: {listed or 'none'}."
