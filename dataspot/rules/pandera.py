from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, PlainSerializer, PlainValidator, WithJsonSchema

from dataspot.methods.check import Check
from dataspot.options import Size
from dataspot.requests import Steps
from dataspot.rules.base import Context, Rule
from dataspot.usercode import UserCode, is_reference, name_of


def _schema(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if (isinstance(value, str) and value) or hasattr(value, "validate"):
        return value
    raise ValueError("give a schema's YAML file, or name one like my_module:my_schema.")


def _all_or_names(value: object) -> bool | tuple[str, ...]:
    if isinstance(value, bool | str) and str(value).lower() in ("true", "false"):
        return str(value).lower() == "true"
    names = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(name, str) for name in names):
        raise ValueError("give the names of checks, or true for all.")
    return tuple(map(str, names))


Schema = Annotated[
    Any, PlainValidator(_schema), PlainSerializer(name_of), WithJsonSchema({"type": "string"})
]
AllOrNames = Annotated[
    Any,
    PlainValidator(_all_or_names),
    WithJsonSchema({"type": ["boolean", "string", "array"], "items": {"type": "string"}}),
]


class Pandera(Rule):
    """Rows failing a pandera schema. Types are checked in every file, `unique` across all files."""

    kind = "pandera"
    broken_by_removing = "no rows"
    takes_nulls = False
    subject: Schema
    row_wise: AllOrNames = Field(
        False, description="Custom checks that judge each row alone, by name; true for all."
    )
    max_memory: Size = Field(
        2_000_000_000, ge=0, description="Caps the data that a check may need as one frame."
    )

    @property
    def columns(self) -> tuple[str, ...]:
        return ()

    @property
    def runs_code(self) -> bool:
        return True

    def attachments(self, folder: Path) -> Sequence[Path]:
        if self._is_file:
            self._origin(folder)
            return [folder / self.subject]
        if not isinstance(self.subject, str):
            return ()
        module = folder.joinpath(*self.subject.partition(":")[0].split("."))
        return [
            path for path in (module.with_suffix(".py"), module / "__init__.py") if path.is_file()
        ]

    def checks(self, context: Context) -> Steps[list[Check]]:
        from dataspot.rules.pandera_schema.assembly import assemble

        return assemble(self, self._origin(context.folder), context.dataset)

    @property
    def _is_file(self) -> bool:
        return isinstance(self.subject, str) and not is_reference(self.subject)

    def _origin(self, folder: Path) -> UserCode:
        if not self._is_file:
            return UserCode(self.subject, str(folder))
        from dataspot.rules.pandera_schema.yaml_schema import read_schema

        return UserCode(read_schema(folder / self.subject), str(folder))
