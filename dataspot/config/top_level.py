"""The top-level keys of a config's files, taken together."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from dataspot.config.includes import ConfigFile
from dataspot.config.models import build, mapping, refuse_unknown
from dataspot.config.variables import Variables
from dataspot.engine.suite import Suite
from dataspot.errors import ConfigError
from dataspot.rules.base import Defaults
from dataspot.yaml_tree import Node

if TYPE_CHECKING:
    from dataspot.config.plugins import Plugin


def _top(file: ConfigFile) -> dict[str, Node]:
    # Keys that begin with x- are a place for YAML anchors.
    items = mapping(file.root, "a config").items()
    top = {key: node for key, node in items if not key.startswith("x-")}
    if misplaced := next((key for key in top if key in ("rules", "path")), None):
        hint = "Indent it under a dataset's name, and that under `datasets:`."
        raise ConfigError(f"`{misplaced}` belongs to a dataset", top[misplaced].place, hint)
    refuse_unknown(top, ["defaults", "datasets", "include", "plugins"], "a config")
    if file.included_by and not top:
        raise ConfigError("this included file is empty", file.root.place, "Fill it, or remove it.")
    if file.included_by and "defaults" in top and not top.keys() & {"datasets", "include"}:
        cause = "`defaults` apply only to this file and those that it includes, which have no rules"
        raise ConfigError(cause, top["defaults"].place, "Move them to the file that includes it.")
    return top


def dataset_nodes(files: Sequence[ConfigFile]) -> tuple[dict[str, Node], dict[str, ConfigFile]]:
    """By each dataset's name: its node, and the file that defines it."""
    nodes: dict[str, Node] = {}
    homes = {}
    for file in files:
        for name, node in mapping(_top(file).get("datasets", Node({}, "")), "`datasets`").items():
            if name in nodes:
                hint = f"It is also at {nodes[name].place}. Rename or remove one."
                raise ConfigError(f"dataset {name!r} is defined twice", node.place, hint)
            nodes[name], homes[name] = node, file
    return nodes, homes


def plugins_of(files: Sequence[ConfigFile], values: Variables) -> list[Plugin]:
    named = [(node, file.folder) for file in files for node in file.listed("plugins", values)]
    if not named:
        return []
    from dataspot.config.plugins import import_plugins

    return import_plugins(named)


def defaults_of(file: ConfigFile, inherited: Defaults, values: Variables) -> Defaults:
    own = build(Defaults, values.expand(_top(file).get("defaults", Node({}, ""))), "`defaults`")
    return inherited.model_copy(update=own.model_dump(exclude_unset=True))


def check_module_names(suite: Suite, plugins: Sequence[Plugin]) -> None:
    """Python imports a name once, so one folder's module would stand in for the other's."""
    if not suite.folders:
        return
    modules = {
        os.path.relpath(source, plugin.folder): source
        for plugin in plugins
        for source in plugin.sources.values()
    }
    for entry in suite.entries:
        for path in (path for path in suite.attachments(entry) if path.suffix == ".py"):
            first = modules.setdefault(os.path.relpath(path, suite.folder_of(entry.dataset)), path)
            if not first.samefile(path):
                cause = f"the modules {first} and {path} have the same name"
                raise ConfigError(cause, entry.place, "Rename one.")
