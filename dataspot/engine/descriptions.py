"""What a report says of the config: each rule's definition, and each dataset's path and scope."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from dataspot.datasets.source import Source
from dataspot.engine.suite import Entry, Suite
from dataspot.formats.frames import FrameFormat
from dataspot.results import DatasetRecord, RuleResult
from dataspot.storage.stores import local_path, without_secrets

_SHORTEST_SECRET = 4
"""A shorter value, such as 1, is also found in counts and words that have nothing to do with it."""


def described_rule(suite: Suite, entry: Entry, result: RuleResult) -> RuleResult:
    definition = entry.definition if entry.rule.witnesses == "values" else None
    return replace(
        result,
        definition=_masked(suite, definition),
        description=_masked(suite, result.description),
        message=_masked(suite, result.message),
    )


def described_dataset(suite: Suite, source: Source, record: DatasetRecord) -> DatasetRecord:
    """`where` can quote values, so it is left out if some rule on the dataset hides them."""
    spec, folder = suite.datasets[record.name], suite.folder_of(record.name)
    written = () if record.format == FrameFormat.name else spec.path or ()
    paths = [local_path(path, folder) or without_secrets(path) for path in written]
    if source.table is not None:
        paths = [source.table.name]
    hidden = any(
        entry.rule.witnesses != "values"
        for entry in suite.entries
        if record.name in (entry.dataset, *entry.rule.other_datasets)
    )
    return replace(
        record,
        path=_masked(suite, paths),
        where=None if hidden or spec.where is None else _masked(suite, spec.where.text),
        files_out_of_scope=len(source.files) - len(record.files),
    )


def _masked(suite: Suite, value: Any) -> Any:
    """With the value of each secret variable turned back into `${NAME}`."""
    if isinstance(value, dict):
        return {key: _masked(suite, item) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked(suite, item) for item in value]
    for name, secret in suite.secrets.items() if isinstance(value, str) else ():
        if len(secret) < _SHORTEST_SECRET:
            continue
        in_sql = (secret.replace(quote, quote * 2) for quote in "'\"")
        for spelling in dict.fromkeys([*in_sql, secret]):
            value = value.replace(spelling, f"${{{name}}}")
    return value
