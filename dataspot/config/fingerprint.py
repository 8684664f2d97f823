"""A digest of a whole config, by which `verify` tells that it has not changed."""

from __future__ import annotations

import hashlib
import json
import os

from dataspot.engine.suite import Suite
from dataspot.errors import ConfigError


def fingerprint(suite: Suite) -> str:
    """Of what the config means: comments, layout and `storage_options` do not count."""
    rules = []
    for entry in suite.entries:
        try:
            attached = [digest(path.read_bytes().hex()) for path in suite.attachments(entry)]
        except ConfigError as error:
            raise ConfigError(error.cause, error.place or entry.place, error.hint) from None
        options = entry.rule.model_dump(exclude_defaults=True)
        rules.append([entry.id, entry.dataset, entry.rule.kind, options, attached])
    specs = {name: spec.model_dump(exclude_defaults=True) for name, spec in suite.datasets.items()}
    for name, folder in suite.folders.items():
        if (relative := os.path.relpath(folder, suite.folder)) != ".":
            specs[name]["folder"] = relative
    return digest([specs, rules, suite.plugin_digest] if suite.plugin_digest else [specs, rules])


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()
