"""The top-level keys of a config's files, taken together."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from dataspot.config.includes import ConfigFile
from dataspot.config.mistakes import Mistakes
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


def _datasets(file: ConfigFile) -> Mapping[str, Node]:
    return mapping(_top(file).get("datasets", Node({}, "")), "`datasets`")


def dataset_nodes(files: Sequence[ConfigFile]) -> tuple[dict[str, Node], dict[str, ConfigFile]]:
    """By each dataset's name: its node, and the file that defines it."""
    nodes: dict[str, Node] = {}
    homes = {}
    for file in files:
        for name, node in _datasets(file).items():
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


def defaults_by_file(
    files: Sequence[ConfigFile], values: Variables, mistakes: Mistakes
) -> dict[ConfigFile, Defaults]:
    """A file must get the same from all that include it, or one's setting would be lost."""
    defaults: dict[ConfigFile, Defaults] = {}
    for file in files:
        defaults[file] = defaults[file.included_by] if file.included_by else Defaults()
        with mistakes.noted():
            defaults[file] = _with_own(file, defaults[file], values)
    for file in filter(_leads_to_rules, files):
        for other, place in file.also_included_by.items():
            with mistakes.noted():
                second = _with_own(file, defaults[other], values)
                if keys := [key for key, value in second if value != getattr(defaults[file], key)]:
                    raise ConfigError(
                        f"{file.path} is also included by {file.lineage[-2].path or 'the config'}, "
                        f"with another default for `{keys[0]}`",
                        place,
                        f"Set `{keys[0]}` under its own `defaults`, or include it only once.",
                    )
    return defaults


def _leads_to_rules(file: ConfigFile) -> bool:
    return "include" in _top(file) or any(map(rule_nodes, _datasets(file).values()))


def rule_nodes(dataset: Node) -> list[Node]:
    rules = dataset.value.get("rules") if isinstance(dataset.value, dict) else None
    return rules.value if rules and isinstance(rules.value, list) else []


def _with_own(file: ConfigFile, inherited: Defaults, values: Variables) -> Defaults:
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
