"""Reading a saved JSON report back, checked against the types in `dataspot.results`."""

from __future__ import annotations

import json
import os
from typing import Any, TypeVar, overload

from dataspot.errors import ConfigError
from dataspot.results import FORMAT_VERSION, Findings, gate_verdict

MAX_BYTES = 512 * 2**20
MAX_NESTING = 250
SAVE_AGAIN = "Save one with `dataspot validate CONFIG --report report.json`."

Loaded = TypeVar("Loaded", bound=Findings)

_PROBLEMS = {
    "missing": "is missing",
    "string_type": "should be text",
    "list_type": "should be a list",
    "dict_type": "should be an object",
    "dataclass_type": "should be an object",
    "literal_error": "should be one of {expected}",
}
"""pydantic's types of error, in JSON's words rather than Python's."""


@overload
def load(path: str | os.PathLike[str]) -> Findings: ...
@overload
def load(path: str | os.PathLike[str], cls: type[Loaded]) -> Loaded: ...
def load(path: str | os.PathLike[str], cls: type[Findings] = Findings) -> Findings:
    """The report saved at `path`, as an instance of `cls`. Unknown keys are ignored."""
    place = os.fspath(path)
    return cls(**vars(from_bytes(_read(place), place)))


def from_bytes(content: bytes, place: str) -> Findings:
    """The report with this content. `place` names it in errors."""
    document = _parse(content, place)
    version = document.get("format_version") if isinstance(document, dict) else None
    if type(version) is not int or version < 1:
        raise ConfigError("this is JSON, but not a dataspot report", place, SAVE_AGAIN)
    if version > FORMAT_VERSION:
        cause = f"the report has format {version}, and this dataspot reads up to {FORMAT_VERSION}"
        raise ConfigError(cause, place, "Upgrade dataspot to read it.")
    findings = _validated(document, place)
    if findings.verdict == "pass" and (
        not findings.rules or gate_verdict(findings.rules) != "pass"
    ):
        raise ConfigError("the report says pass, but its rules do not", place, SAVE_AGAIN)
    return findings


def _read(place: str) -> bytes:
    try:
        with open(os.path.expanduser(place), "rb") as file:
            # A pipe has no size, so the read is capped too.
            if os.fstat(file.fileno()).st_size <= MAX_BYTES:
                content = file.read(MAX_BYTES + 1)
                if len(content) <= MAX_BYTES:
                    return content
    except FileNotFoundError:
        raise ConfigError("there is no such report", place, SAVE_AGAIN) from None
    except OSError as error:
        raise ConfigError(f"cannot read the report: {error.strerror}", place) from None
    raise too_large(place)


def too_large(place: str) -> ConfigError:
    cause = f"the file is larger than {MAX_BYTES // 2**20} MiB, the limit for a report"
    return ConfigError(cause, place, "Check that it is the report, and not data.")


def _parse(content: bytes, place: str) -> Any:
    """Not by pydantic's parser, which refuses the name of a file that is not UTF-8."""
    try:
        document = json.loads(content)
    except RecursionError:
        raise _too_deep(place) from None
    except ValueError as error:
        if not content.strip():
            cause = "the file is empty"
        elif b'"format_version"' in content[:100] and isinstance(error, json.JSONDecodeError):
            cause = f"the report is cut short or damaged: its JSON breaks at line {error.lineno}"
        else:
            cause = "this is not a JSON report"
        raise ConfigError(cause, place, SAVE_AGAIN) from None
    level = [document]
    for _ in range(MAX_NESTING):
        containers = (item for item in level if isinstance(item, dict | list))
        level = [item for c in containers for item in (c.values() if isinstance(c, dict) else c)]
    if level:
        raise _too_deep(place)
    return document


def _too_deep(place: str) -> ConfigError:
    return ConfigError("the JSON is nested too deeply to be a report", place, SAVE_AGAIN)


def _validated(document: dict[str, Any], place: str) -> Findings:
    from pydantic import TypeAdapter, ValidationError  # Writing a report does not need it.

    try:
        return TypeAdapter(Findings).validate_python(document)
    except ValidationError as errors:
        error = errors.errors(include_url=False, include_input=False)[0]
    where = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in error["loc"])
    problem = _PROBLEMS.get(error["type"], "").format(**error.get("ctx", {})) or error["msg"]
    raise ConfigError(f"the report is damaged: {where[1:]} {problem}", place, SAVE_AGAIN)
