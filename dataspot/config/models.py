"""Building option models from nodes, with pydantic's errors put in plain words."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from dataspot.errors import ConfigError, suggest
from dataspot.options import HoldsSql
from dataspot.rules.arguments import WrongArgument, main_problem
from dataspot.yaml_tree import Node

M = TypeVar("M", bound=BaseModel)
_PLAIN_WORDS = {
    "a valid string": "text",
    "a valid boolean": "true or false",
    "a valid integer": "a whole number",
    "a valid dictionary": "a mapping",
    "a valid tuple": "a list",
    "a valid ": "a ",
    " after validation": "",
    "greater than or equal to": "at least",
    "less than or equal to": "at most",
}


def keys_of(model: type[BaseModel]) -> list[str]:
    """The model's keys in YAML."""
    fields = model.model_fields.items()
    return [field.alias or name for name, field in fields if name != "subject"]


@cache
def sql_keys(model: type[BaseModel]) -> frozenset[str]:
    """The keys, at any depth, whose text is SQL."""
    keys = set()
    for name, field in model.model_fields.items():
        if HoldsSql in (parts := [*field.metadata, *_flattened(field.annotation)]):
            keys.add(name)
        keys.update(*(sql_keys(part) for part in parts if _is_model(part)))
    return frozenset(keys)


def mapping(node: Node, what: str) -> dict[str, Node]:
    if node.value is None:
        return {}
    if not isinstance(node.value, dict):
        raise ConfigError(
            f"{what} must be a mapping",
            node.place,
            "Write `key: value` lines, with a space after each colon.",
        )
    return node.value


def refuse_unknown(items: dict[str, Node], known: list[str], what: str) -> None:
    for key, node in items.items():
        if key not in known:
            _refuse_run_on(key, node)
            hint = suggest(key, known, "keys")
            if key.strip() != key:
                hint = "Indent with ordinary spaces: this key has another kind around it."
            elif node.blank and hint.startswith("Known"):
                hint = f"Inside {{...}}, put quotes around text with a comma. {hint}"
            raise ConfigError(f"{what} has no key {key[:80]!r}", node.place, hint)


def _refuse_run_on(key: str, node: Node) -> None:
    """`{key:value}` is one key to YAML. Its second half may be a secret, so it is not shown."""
    if node.blank and (name := re.match(r"([\w.-]*)[:=]", key)):
        hint = f"Write `{name[1]}: value`, with a colon and a space."
        raise ConfigError(f"`{name[1]}` and its value run together", node.place, hint)


def build(model: type[M], node: Node, what: str, subject_key: str = "subject") -> M:
    """`subject_key` is what the user called the field `subject`."""
    items = mapping(node, what)
    _refuse_blanks(items, subject_key)
    try:
        return model(**{key: item.plain() for key, item in items.items()})
    except ValidationError as error:
        problem = main_problem(error)
    except WrongArgument as error:
        problem = error.problem
    raise _explained(model, problem, node, what, subject_key)


def _refuse_blanks(items: dict[str, Node], subject_key: str, secret: bool = False) -> None:
    for key, node in items.items():
        name = "a storage option" if secret else f"`{subject_key if key == 'subject' else key}`"
        if node.blank:
            _refuse_run_on("" if secret else key, node)
            hint = "Write `key: value`, or remove it. Put quotes around text that begins with #."
            if key.endswith(")"):
                hint = "Inside {...}, put quotes around text with a comma, as in 'decimal(15,2)'."
            raise ConfigError(f"{name} has no value", node.place, hint)
        if isinstance(node.value, dict):
            _refuse_blanks(node.value, subject_key, secret or key == "storage_options")
        for item in node.value if isinstance(node.value, list) else ():
            if item.blank:
                raise ConfigError(f"{name} has an empty item", item.place, "Remove its '-'.")


def _explained(
    model: type[BaseModel], problem: Any, node: Node, what: str, subject_key: str
) -> ConfigError:
    path = problem["loc"]
    names = [subject_key if step == "subject" else step for step in path if isinstance(step, str)]
    place, key = node.at(path).place, names[-1] if names else None
    model, about = _owner(model, path)
    if problem["type"] == "missing":
        return ConfigError(f"{what} needs `{key}`", place, about or "Add it.")
    if problem["type"] == "extra_forbidden":
        owner = f"`{names[-2]}`" if len(names) > 1 else what
        return ConfigError(
            f"{owner} has no key {key!r}", place, suggest(str(key), keys_of(model), "keys")
        )
    text = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "value_error":
        return ConfigError(f"`{key}`: {text}" if key else text, place)
    text = re.sub(r"^\w+ should", "must", text.partition(" or instance of")[0])
    text = text.partition(", unable to")[0]
    for jargon, words in _PLAIN_WORDS.items():
        text = text.replace(jargon, words)
    given = problem["input"]
    if isinstance(given, str) and "storage_options" not in path:
        text += f", not {given[:80]!r}"
    if problem["type"] == "string_type" and isinstance(given, list | tuple | dict):
        about = "Put quotes around text that begins with [ or { or holds ': '."
        if path[:1] == ("subject",) and isinstance(given, dict):
            about = f"Write `{key}: COLUMN`, with the options beside it and not under it."
    elif problem["type"] in ("dict_type", "model_type"):
        about = "Write it like {key: value}, with a space after each colon."
    return ConfigError(f"`{key}` {text}" if key else text, place, about)


def _owner(model: type[BaseModel], path: Sequence[object]) -> tuple[type[BaseModel], str | None]:
    """The model that holds the last key of a path, and that key's description."""
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    field = fields.get(str(path[0])) if path else None
    inner = next(filter(_is_model, _flattened(field.annotation)), None) if field else None
    if inner and len(path) > 1:
        return _owner(inner, path[1:])
    return model, field.description if field else None


def _flattened(annotation: Any) -> list[Any]:
    return [annotation, *(part for inner in get_args(annotation) for part in _flattened(inner))]


def _is_model(part: Any) -> bool:
    return isinstance(part, type) and issubclass(part, BaseModel)
