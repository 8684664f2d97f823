"""A config or a pandera schema as a tree that keeps line numbers, and scalars as typed."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from dataspot.errors import ConfigError

MAX_BYTES = 10_000_000
MAX_DEPTH = 32
MAX_NODES = 2_000_000
MAX_EXPANDED_CHARACTERS = 100_000_000
YAML_TAG = "tag:yaml.org,2002:"

_Parser = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_CULPRITS = {
    rb"^[ -]*\t\s*\S": ("this line is indented with a tab", "Indent with spaces."),
    rb"(^ *|:|-)\xc2\xa0": ("this line has a no-break space", "Use an ordinary space."),
    rb"^```": ("this line is a Markdown code fence", "Remove it."),
    rb"^ *[\w-]+:[^\s:/]": ("a key and its value run together", "Put a space after the colon."),
    rb"^[^'\"#{\[]*[{\[][^'\"#]*\w\[\]": (
        "a name with [] needs quotes inside brackets",
        "Write it like 'items[].qty'.",
    ),
}
_HINTS = {
    "end of stream": "Close the quote.",
    "expected ':'": "Write `key: value`, with a space after the colon.",
    "escape": "Use single quotes around text with backslashes.",
    "mapping values": "Check the indentation, and put quotes around text that holds ': '.",
}
_GENERAL_HINT = "Check the indentation, and put quotes around SQL, patterns and ${...}."


class Purpose(NamedTuple):
    """What a file is read as."""

    noun: str
    other_file_hint: str
    allows_tag: Callable[[str], bool]
    tag_refusal: tuple[str, str]
    """The cause and the hint for a tag that is not allowed."""


@dataclass(slots=True)
class Node:
    value: Any
    """Text or None, a list of nodes, or a dict of nodes. From Python, also any other object."""
    place: str
    blank: bool = False
    """A key with nothing after it."""
    size: tuple[int, int, int] = (1, 0, 0)
    """Nodes, characters and depth, with aliases expanded."""
    text: str | None = None
    """Of a scalar in a file: as it was typed, even if that is `null` or `~`."""
    tag: str | None = None
    """A scalar's type, if a tag or quotes state it."""

    def at(self, path: Sequence[object]) -> Node:
        """The deepest node along a path."""
        node = self
        for step in path:
            steps = range(len(node.value)) if isinstance(node.value, list) else node.value
            if isinstance(steps, dict | range) and step in steps:
                node = node.value[step]
        return node

    def has_key(self, keys: Collection[str]) -> bool:
        """Whether a mapping at any depth has one of these keys."""
        if isinstance(self.value, dict):
            return any(key in keys or node.has_key(keys) for key, node in self.value.items())
        return isinstance(self.value, list) and any(node.has_key(keys) for node in self.value)

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        return [node.plain() for node in self.value] if isinstance(self.value, list) else self.value


def read_tree(path: Path, purpose: Purpose) -> Node:
    """Raises OSError if the file cannot be read, and ConfigError for what is wrong in it."""
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES or content.startswith(b"PAR1"):
        cause = f"this is no {purpose.noun}, or is over the limit of {MAX_BYTES // 10**6} MB"
        raise ConfigError(cause, str(path), purpose.other_file_hint)
    try:
        return _Composer(yaml.parse(content, _Parser), str(path), purpose).document()
    except yaml.reader.ReaderError as error:
        line = len((content[: error.position] + b".").splitlines())
        hint = f"Save the file as UTF-8. {purpose.other_file_hint}"
        raise ConfigError(f"not text: {error.reason}", f"{path}, line {line}", hint) from None
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, content, path, purpose) from None


def _syntax_error(
    error: yaml.MarkedYAMLError, content: bytes, path: Path, purpose: Purpose
) -> ConfigError:
    """Not PyYAML's own text: that quotes the line, which may hold a secret."""
    problem = " ".join(filter(None, [error.problem, error.context]))
    mark = error.problem_mark or error.context_mark
    line = mark.line + 1 if mark else 1
    if error.context_mark and error.context_mark.line + 1 != line:
        problem += f" that begins on line {error.context_mark.line + 1}"
    if "nesting depth" in problem:  # The parser looks ahead, and has a limit of its own.
        limit_depth(MAX_DEPTH + 1, f"{path}, line {line}", purpose)
    hint = next((hint for words, hint in _HINTS.items() if words in problem), _GENERAL_HINT)
    lines = [b"", *content.splitlines(), b"", b""]
    # A parser often stumbles only on the line after the culprit.
    for number in (min(line, len(lines) - 1), min(line, len(lines)) - 1):
        for pattern, (culprit, fix) in _CULPRITS.items():
            if re.search(pattern, lines[number]):
                return ConfigError(f"not valid YAML: {culprit}", f"{path}, line {number}", fix)
    return ConfigError(f"not valid YAML: {problem}", f"{path}, line {line}", hint)


class _Composer:
    def __init__(self, events: Iterator[yaml.Event], file: str, purpose: Purpose) -> None:
        self._events, self._file, self._purpose = events, file, purpose
        self._anchors: dict[str, Node] = {}

    def document(self) -> Node:
        documents = []
        for event in self._events:
            if isinstance(event, yaml.NodeEvent) and not (node := self._node(event, 0)).blank:
                documents.append(node)
        if len(documents) > 1:
            raise ConfigError(
                "a second YAML document begins", documents[1].place, "Remove the ---."
            )
        return documents[0] if documents else Node(None, self._file, blank=True)

    def _node(self, event: Any, depth: int) -> Node:
        place = f"{self._file}, line {event.start_mark.line + 1}"
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                hint = "Define the anchor first, or put quotes around text that begins with *."
                raise ConfigError("this alias refers to nothing", place, hint)
            return self._anchors[event.anchor]
        if event.tag not in (None, "!") and not self._purpose.allows_tag(event.tag):
            cause, hint = self._purpose.tag_refusal
            raise ConfigError(cause, place, hint)
        limit_depth(depth, place, self._purpose)
        if isinstance(event, yaml.ScalarEvent):
            node = _scalar(event, place)
        else:
            node = self._collection(event, place, depth)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _collection(self, start: Any, place: str, depth: int) -> Node:
        items, nodes, characters, height = [], 1, 0, 0
        for event in self._events:
            if isinstance(event, yaml.CollectionEndEvent):
                break
            items.append(item := self._node(event, depth + 1))
            nodes, characters = nodes + item.size[0], characters + item.size[1]
            height = max(height, item.size[2] + 1)
            if nodes > MAX_NODES or characters > MAX_EXPANDED_CHARACTERS:
                limit = f"{MAX_NODES:,} values or {MAX_EXPANDED_CHARACTERS // 10**6} MB"
                cause = f"the {self._purpose.noun} expands to more than {limit}"
                raise ConfigError(cause, item.place, "Use fewer aliases.")
        limit_depth(depth + height, place, self._purpose)
        value = items if isinstance(start, yaml.SequenceStartEvent) else _mapping(items)
        return Node(value, place, size=(nodes, characters, height))


class _Keyword(str):
    """`<<` or `null` without quotes. In a list such as `null_values`, `null` is still text."""


def _scalar(event: Any, place: str) -> Node:
    text = event.value
    node = Node(text, place, size=(1, len(text), 0), text=text)
    if event.style or event.tag is not None:
        node.tag = f"{YAML_TAG}str" if event.tag in (None, "!") else event.tag
    elif text in ("", "~"):
        node.value, node.blank = None, not text
    elif text in ("null", "<<"):
        node.value = _Keyword(text)
    return node


def _mapping(items: list[Node]) -> dict[str, Node]:
    own: dict[str, Node] = {}
    merged: dict[str, Node] = {}
    for key, node in zip(items[::2], items[1::2], strict=True):
        if not isinstance(key.value, str):
            raise ConfigError(
                "a key must be text", key.place, "Put quotes around text with { or [."
            )
        if isinstance(key.value, _Keyword) and key.value == "<<":
            for source in node.value if isinstance(node.value, list) else [node]:
                if not isinstance(source.value, dict):
                    raise ConfigError("<< takes mappings", key.place, "Write it like `<<: *name`.")
                merged |= {k: v for k, v in source.value.items() if k not in merged}
        elif key.value in own:
            first = own[key.value].place.rpartition(", ")[2]
            hint = f"It is also on {first}. Remove one, or begin a new rule with '- '."
            raise ConfigError(f"the key {key.value!r} is repeated", key.place, hint)
        else:
            null = isinstance(node.value, _Keyword) and node.value == "null"
            value = None if null else node.value
            own[str(key.value)] = replace(node, value=value, place=key.place)
    return merged | own


def limit_depth(depth: int, place: str, purpose: Purpose) -> None:
    if depth > MAX_DEPTH:
        cause = f"the {purpose.noun} is nested more than {MAX_DEPTH} deep"
        raise ConfigError(cause, place, "Flatten it.")
