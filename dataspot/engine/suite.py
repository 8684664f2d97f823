"""A config, loaded: what the engine is asked to check."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from dataspot.datasets.spec import DatasetSpec
from dataspot.results import Invocation
from dataspot.rules.base import Rule
from dataspot.storage.stores import without_secrets


@dataclass(frozen=True)
class Entry:
    id: str
    dataset: str
    rule: Rule
    """With the config's defaults filled in."""
    place: str
    """Where the config states it."""

    @property
    def default_id(self) -> str:
        return ".".join(filter(None, [self.dataset, self.rule.kind, ",".join(self.rule.columns)]))

    @property
    def stream(self) -> str:
        """Names the rule's randomness. No bound needs rules to be independent, so those with a
        default id draw the same rows of a dataset and share its pages. Copies of a rule differ."""
        return f"\0{self.dataset}" if self.id == self.default_id else self.id


@dataclass(frozen=True)
class Suite:
    datasets: dict[str, DatasetSpec]
    entries: list[Entry]
    folder: Path
    as_of: datetime
    fingerprint: str
    invocation: Invocation
    places: dict[str, str] = field(default_factory=dict)
    """Where the config states each dataset."""

    def with_paths(self, paths: Mapping[str, Sequence[str]]) -> Suite:
        """With these datasets read from other places than the config says."""
        moved = {n: self.datasets[n].model_copy(update={"path": tuple(paths[n])}) for n in paths}
        shown = {name: list(map(without_secrets, paths[name])) for name in paths}
        invocation = replace(self.invocation, paths=shown)
        return replace(self, datasets=self.datasets | moved, invocation=invocation)
