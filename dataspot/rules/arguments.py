"""Wrong arguments to a rule that is built in Python, in Python's terms."""

from __future__ import annotations

from typing import Any

from pydantic import BaseModel, ValidationError

from dataspot.errors import ConfigError, suggest


def require_kind(rule: type) -> None:
    if not isinstance(getattr(rule, "kind", None), str):
        hint = 'Name it in the class, like kind = "my_rule".'
        raise ConfigError("this rule has no `kind`", f"{rule.__name__}(...)", hint)


class WrongArgument(ConfigError):
    problem: Any = None
    """pydantic's account of it, which the config's loader words in YAML's terms instead."""


def main_problem(error: ValidationError) -> Any:
    """An unknown option is the likelier cause of whatever else is wrong."""
    return min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")


def wrong_argument(rule: type[BaseModel], error: ValidationError) -> WrongArgument:
    problem = main_problem(error)
    cause, hint = _cause_and_hint(rule, problem)
    wrong = WrongArgument(cause, f"{rule.__name__}(...)", hint)
    wrong.problem = problem
    return wrong


def _cause_and_hint(rule: type[BaseModel], problem: Any) -> tuple[str, str | None]:
    names = {field.alias or name: name for name, field in rule.model_fields.items()}
    path = [str(names.get(step, step)) for step in problem["loc"] if isinstance(step, str)]
    argument = "the first argument" if path == ["subject"] else f"`{path[-1]}`" if path else ""
    if problem["type"] == "extra_forbidden":
        options = [name for name in rule.model_fields if name != "subject"]
        hint = suggest(path[0], options, "options") if len(path) == 1 else None
        return f"there is no option {path[-1]!r}", hint
    if problem["type"] == "missing":
        return f"{argument} is missing", None
    text = problem["msg"].removeprefix("Value error, ")
    return f"{argument}: {text}" if argument else text, None
