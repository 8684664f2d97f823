"""`module:object` references and plugins: the only way in which a config runs code."""

from __future__ import annotations

import importlib
import re
import sys
from functools import reduce
from pathlib import Path
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

from dataspot.errors import ConfigError, ValueInDataError
from dataspot.records import record

_REFERENCE = re.compile(r"[^\W\d]\w*(\.[^\W\d]\w*)*:[^\W\d]\w*(\.[^\W\d]\w*)*")


def is_reference(text: str) -> bool:
    return _REFERENCE.fullmatch(text) is not None


def name_of(code: object) -> str:
    if isinstance(code, str):
        return code
    named = code if hasattr(code, "__qualname__") else type(code)
    return f"{named.__module__}:{named.__qualname__}"


def _callable_or_reference(value: object) -> object:
    if callable(value) or (isinstance(value, str) and is_reference(value)):
        return value
    raise ValueError(f"{value!r} names no function. Write it like my_module:my_function.")


Code = Annotated[
    Any,
    PlainValidator(_callable_or_reference),
    PlainSerializer(name_of),
    WithJsonSchema({"type": "string"}),
]


@record
class UserCode:
    """Travels to workers by name, and is imported there."""

    target: Any
    """A `module:object` reference, a module's name, or the object itself."""
    folder: str

    def files(self) -> list[Path]:
        """The module's source, if it lies in the config's folder."""
        if not isinstance(self.target, str):
            return []
        stem = Path(self.folder, *self.target.partition(":")[0].split("."))
        return [path for path in (stem / "__init__.py", stem.with_suffix(".py")) if path.is_file()]

    def load(self) -> Any:
        if not isinstance(self.target, str):
            return self.target
        module, _, attributes = self.target.partition(":")
        if self.folder not in sys.path:
            sys.path.append(self.folder)  # Last, so that it never shadows an installed package.
            importlib.invalidate_caches()
        try:
            path = attributes.split(".") if attributes else []
            return reduce(getattr, path, importlib.import_module(module))
        except (Exception, SystemExit) as error:
            hint = "The module must be installed, or be in the config's folder, on every worker."
            raise ConfigError(
                f"cannot import {self.target}: {type(error).__name__}: {error}",
                hint=hint if isinstance(error, ImportError) else None,
            ) from None

    def __call__(self, *arguments: Any) -> Any:
        function = self.load()
        try:
            return function(*arguments)
        except (Exception, SystemExit) as error:
            raised = f"{name_of(self.target)} raised {type(error).__name__}"
            raise ValueInDataError(f"{raised}: {error}", redacted=raised) from None
