"""`--select`: the rules that some names stand for."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase

from dataspot.engine.suite import Entry
from dataspot.errors import ConfigError, suggest


def selected(entries: list[Entry], select: Sequence[str]) -> list[Entry]:
    """A name is an id or a tag, or else a dataset, or else a glob over all three."""
    if not select:
        return entries
    by_label, by_dataset = defaultdict(set), defaultdict(set)
    for entry in entries:
        by_dataset[entry.dataset].add(entry.id)
        for label in (entry.id, *entry.rule.tags):
            by_label[label].add(entry.id)
    chosen: set[str] = set()
    for name in select:
        pattern = name.replace("[]", "[[]]")  # As in the id of a rule on `items[].qty`.
        matches = (
            id
            for known, ids in (*by_label.items(), *by_dataset.items())
            if fnmatchcase(known, pattern)
            for id in ids
        )
        if not (found := by_label.get(name) or by_dataset.get(name) or set(matches)):
            hint = suggest(name, [*by_label, *by_dataset], "ids, tags and datasets")
            raise ConfigError(f"no rule has the id, tag or dataset {name!r}", "--select", hint)
        chosen |= found
    return [entry for entry in entries if entry.id in chosen]
