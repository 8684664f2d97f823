"""A JSON Schema of configs, made from the option models.

An editor's YAML parser types the scalars and expands no variables, so the schema takes any scalar
where the loader takes text, and a variable wherever it takes a scalar.
"""

from __future__ import annotations

import inspect
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from dataspot.datasets.spec import FORMAT_ALIASES, DatasetSpec
from dataspot.rules.base import Defaults, Rule
from dataspot.rules.own_options import is_built_in
from dataspot.rules.registry import kinds

Schema = dict[str, Any]
_SCALARS = ["string", "number", "boolean"]
_VARIABLE = {"type": "string", "pattern": r"\$\{"}


class _AsTyped(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def str_schema(self, schema: Any) -> Schema:
        return {"type": _SCALARS}

    def tuple_schema(self, schema: Any) -> Schema:
        """A single value is accepted in place of a list."""
        return {"type": ["array", *_SCALARS], "items": {"type": [*_SCALARS, "null"]}}

    def int_schema(self, schema: Any) -> Schema:
        return _or_text(super().int_schema(schema), r"^\d[\d_]*$")

    def float_schema(self, schema: Any) -> Schema:
        return _or_text(super().float_schema(schema), r"^[\d.]+([eE][+-]?\d+)?$")

    def bool_schema(self, schema: Any) -> Schema:
        return _or_text(super().bool_schema(schema), "^(true|false|yes|no|on|off)$")

    def literal_schema(self, schema: Any) -> Schema:
        return {"anyOf": [super().literal_schema(schema), _VARIABLE]}


def _or_text(schema: Schema, pattern: str) -> Schema:
    return {"anyOf": [schema, {"type": "string", "pattern": pattern}, _VARIABLE]}


def config_schema() -> Schema:
    definitions: Schema = {}
    rules = kinds()
    for kind, cls in rules.items():
        definitions[kind] = _rule(cls, definitions)
    dataset = _of(DatasetSpec, definitions)
    dataset["properties"]["format"]["anyOf"].append({"enum": list(FORMAT_ALIASES)})
    dataset["properties"]["rules"] = {"type": ["array", "null"], "items": _reference("Rule")}
    paths = {"type": ["string", "array"], "items": {"type": "string"}}
    definitions["Dataset"] = {"if": {"type": "object"}, "then": dataset, "else": paths}
    # With `if`, an editor complains about the rule's own keys rather than about every kind.
    definitions["Rule"] = {
        "type": "object",
        "properties": {kind: {"description": _summary(cls)} for kind, cls in rules.items()},
        "oneOf": [{"required": [kind]} for kind in rules],
        "allOf": [{"if": {"required": [kind]}, "then": _reference(kind)} for kind in rules],
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "dataspot config",
        "type": "object",
        "properties": {
            "include": paths | {"description": "Paths or globs of more configs."},
            "plugins": paths | {"description": "Modules to import, which register rule kinds."},
            "defaults": _of(Defaults, definitions),
            "datasets": {
                "description": "Each dataset by its name, with its rules.",
                "type": "object",
                "minProperties": 1,
                "additionalProperties": _reference("Dataset"),
            },
        },
        "patternProperties": {"^x-": {"description": "A place for YAML anchors."}},
        "anyOf": [{"required": [key]} for key in ("datasets", "include", "plugins")],
        "additionalProperties": False,
        "definitions": definitions,
    }


def _of(model: type[BaseModel], definitions: Schema) -> Schema:
    schema = model.model_json_schema(
        ref_template="#/definitions/{model}", schema_generator=_AsTyped
    )
    definitions |= schema.pop("$defs", {})
    return schema


def _rule(cls: type[Rule], definitions: Schema) -> Schema:
    schema = _of(cls, definitions)
    options = schema["properties"]
    subject = options.pop("subject") | {"description": _summary(cls)}
    taken = dict.fromkeys(("tolerance", "warn_tolerance"), cls.has_rate)
    taken |= {"max_violations": cls.has_rate and cls.counts_rows, "nulls": cls.takes_nulls}
    for name in taken:
        if not taken[name] and is_built_in(cls, name):
            del options[name]
    required = [name for name in schema.get("required", ()) if name != "subject"]
    return schema | {
        "properties": {cls.kind: subject, **options},
        "required": [cls.kind, *required],
    }


def _summary(cls: type[Rule]) -> str:
    return " ".join((inspect.getdoc(cls) or "").partition("\n\n")[0].split())


def _reference(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}
