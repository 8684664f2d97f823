"""The nodes of a schema file, read as the type that each key takes."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path
from typing import Any

import yaml

from dataspot.errors import ConfigError, suggest
from dataspot.records import record
from dataspot.yaml_tree import YAML_TAG, Node, Purpose, read_tree

_HOW_TO_NAME = "Give a YAML file, relative to the config, or `module:object`."
_SCHEMA = Purpose(
    "schema",
    other_file_hint=_HOW_TO_NAME,
    allows_tag=lambda tag: not tag.startswith(f"{YAML_TAG}python"),
    tag_refusal=(
        "the schema has a Python tag",
        "A schema file never runs code. Name a Python schema as `module:object`.",
    ),
)


@record
class Item:
    node: Node

    def error(self, cause: str, hint: str | None = None) -> ConfigError:
        return ConfigError(cause, self.node.place, hint)

    @property
    def is_null(self) -> bool:
        return self.node.text is not None and self._tag() == f"{YAML_TAG}null"

    @property
    def is_list(self) -> bool:
        return isinstance(self.node.value, list)

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.node.value, dict)

    def text(self) -> str:
        if self.node.text is None:
            raise self.error("expected one value here", "Put quotes around text with [ or {.")
        return self.node.text

    def scalar(self) -> Any:
        """The value as YAML types it."""
        node = yaml.ScalarNode(self._tag(), self.text())
        try:
            return yaml.constructor.SafeConstructor().construct_object(node)
        except (yaml.YAMLError, ValueError) as error:
            cause = getattr(error, "problem", error)
            raise self.error(f"not valid YAML: {cause}", "Put quotes around text.") from None

    def flag(self) -> bool:
        if not isinstance(value := self.scalar(), bool):
            raise self.error(f"expected true or false, not {self.text()!r}")
        return value

    def items(self) -> list[Item]:
        if not self.is_list:
            raise self.error("expected a list here", "Write it like [a, b].")
        return [Item(node) for node in self.node.value]

    def entries(self, known: Collection[str] | None = None) -> dict[str, Item]:
        if self.is_null:
            return {}
        if not self.is_mapping:
            raise self.error("expected a mapping here", "Write `key: value` lines.")
        entries = {key: Item(node) for key, node in self.node.value.items()}
        for key, item in entries.items():
            if known is not None and key not in known:
                raise item.error(f"the schema has no key {key!r} here", suggest(key, known, "keys"))
        return entries

    def _tag(self) -> str:
        resolver = yaml.resolver.Resolver()
        return self.node.tag or resolver.resolve(yaml.ScalarNode, self.text(), (True, False))


def read_items(path: Path) -> Item:
    try:
        root = read_tree(path, _SCHEMA)
    except OSError as error:
        cause = f"cannot read the schema {path}: {error.strerror}"
        raise ConfigError(cause, hint=_HOW_TO_NAME) from None
    if root.blank:
        raise ConfigError("the schema is empty", str(path), "List its `columns`.")
    return Item(root)
