"""A config, loaded: what the engine is asked to check."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from dataspot.datasets.spec import DatasetSpec
from dataspot.engine.history import History
from dataspot.errors import ConfigError
from dataspot.records import record
from dataspot.results import Invocation
from dataspot.rules.base import Context, Rule
from dataspot.storage.stores import without_secrets


@record
class Entry:
    id: str
    dataset: str
    rule: Rule
    """With the config's defaults filled in."""
    place: str
    """Where the config states it."""
    definition: dict[str, Any] | None = field(default=None, repr=False, compare=False)
    """Its keys as configured. They can hold the suite's `secrets`."""
    history_key: str = ""
    """Finds its value in earlier reports, where its bounds, variables or generated id differ."""

    @property
    def default_id(self) -> str:
        return ".".join(filter(None, [self.dataset, self.rule.kind, ",".join(self.rule.columns)]))

    @property
    def stream(self) -> str:
        """Names the rule's randomness. No bound needs rules to be independent, so those with a
        default id draw the same rows of a dataset and share its pages. Copies of a rule differ."""
        return f"\0{self.dataset}" if self.id == self.default_id else self.id


@record
class Suite:
    datasets: dict[str, DatasetSpec]
    entries: list[Entry]
    folder: Path
    as_of: datetime
    fingerprint: str
    invocation: Invocation
    places: dict[str, str] = field(default_factory=dict)
    """Where the config states each dataset."""
    folders: dict[str, Path] = field(default_factory=dict)
    """For each dataset that an included file defines, that file's folder."""
    included: list[Path] = field(default_factory=list)
    """The included configs, and the plugins' source files."""
    plugin_digest: str = ""
    """Changes when a plugin's source does. Empty without plugins."""
    secrets: dict[str, str] = field(default_factory=dict, repr=False)
    """Variables that paths or rules use, and that a report must not quote."""
    all_entries: list[Entry] = field(default_factory=list)
    """Also those that were not selected, without the config's defaults."""
    history: History | None = field(default=None, repr=False, compare=False)

    def folder_of(self, dataset: str) -> Path:
        """What the paths and modules of this dataset and of its rules are relative to."""
        return self.folders.get(dataset, self.folder)

    def require_row_order(self, entry: Entry) -> None:
        """Raises if the rule needs an order that its dataset does not have."""
        if entry.rule.needs_row_order and self.datasets[entry.dataset].database is not None:
            cause = f"`{entry.rule.kind}` needs the rows' order, and a table in a database has none"
            hint = "To check that two columns rise together, use `order_consistent`."
            raise ConfigError(cause, entry.place, hint)

    def attachments(self, entry: Entry) -> Sequence[Path]:
        return entry.rule.attachments(self.folder_of(entry.dataset))

    def context(self, entry: Entry) -> Context:
        history = None if self.history is None else partial(self.history.runs_of, entry)
        return Context(entry.dataset, self.as_of, self.folder_of(entry.dataset), history)

    def with_paths(self, paths: Mapping[str, Sequence[str]]) -> Suite:
        """With these datasets read from other places than the config says."""
        moved = {n: self.datasets[n].model_copy(update={"path": tuple(paths[n])}) for n in paths}
        shown = {name: list(map(without_secrets, paths[name])) for name in paths}
        invocation = replace(self.invocation, paths=shown)
        return replace(self, datasets=self.datasets | moved, invocation=invocation)
