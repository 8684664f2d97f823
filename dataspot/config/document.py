"""A config as a tree, whether it is a YAML file or a mapping in Python."""

from __future__ import annotations

import re
from collections.abc import Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from dataspot.errors import ConfigError
from dataspot.yaml_tree import YAML_TAG, Node, Purpose, limit_depth, read_tree

_CONFIG = Purpose(
    "config",
    other_file_hint="For a data file, `dataspot init` writes a config.",
    allows_tag=lambda tag: tag.removeprefix(YAML_TAG) in ("str", "int", "float", "seq", "map"),
    tag_refusal=("YAML tags are not supported", "Put quotes around text that begins with !."),
)


def read_document(path: Path) -> Node:
    try:
        return read_tree(path, _CONFIG)
    except OSError as error:
        if re.match(r"(?i)(postgres|sqlite)[\w+]*:/", str(path)):  # It may hold a password.
            hint = "Write one with: dataspot init URL --with table=NAME"
            raise ConfigError("a database's URL is no config", hint=hint) from None
        cause = f"cannot read the config: {error.strerror}"
        raise ConfigError(cause, str(path), "Check the path.") from None


def from_python(value: Any, place: str = "config", depth: int = 0) -> Node:
    limit_depth(depth, place, _CONFIG)
    if isinstance(value, Mapping):
        items = {
            str(key): from_python(item, f"{place}.{key}", depth + 1) for key, item in value.items()
        }
        return Node(items, place)
    if isinstance(value, list | tuple):
        return Node(
            [from_python(item, f"{place}[{i}]", depth + 1) for i, item in enumerate(value)], place
        )
    return Node(fspath(value) if isinstance(value, PathLike) else value, place)
