"""The `schema` matcher, where JSON Schema's leniency would let anything pass."""

from typing import Any

from jsonschema import Draft202012Validator, validators
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.jsonschema import DRAFT202012

from agenarc._base.text import shorten
from agenarc._base.values import json_or_none
from agenarc.errors import did_you_mean

_NOT_CHECKS = {
    *("$schema", "$id", "$defs", "$anchor", "$comment", "$dynamicAnchor", "definitions", "id"),
    *("title", "description", "default", "examples", "example", "deprecated", "readOnly"),
    *("writeOnly", "then", "else", "minContains", "maxContains"),
}
_IMPLIED_TYPES = {"required": "object", "properties": "object", "items": "array"}


def check_schema(schema: Any) -> None:
    """Refuses a schema that is invalid, or has a misspelt keyword, which would be ignored."""
    validator = validators.validator_for(schema, default=Draft202012Validator)
    validator.check_schema(schema)
    known, parts = {*validator.VALIDATORS, *_NOT_CHECKS}, [schema]
    for part in parts:
        if isinstance(part, dict):
            for key in sorted(part.keys() - known):
                if advice := did_you_mean(key, validator.VALIDATORS):
                    raise ValueError(f"unknown keyword '{key}'.{advice}")
            parts += DRAFT202012.subresources_of(part)


def schema_problem(schema: Any, actual: Any) -> str | None:
    if isinstance(schema, dict):
        implied = [kind for key, kind in _IMPLIED_TYPES.items() if key in schema]
        schema = ({"type": implied[0]} if implied else {}) | schema
        if isinstance(actual, str) and "string" not in schema.get("type", "string"):
            actual = actual if (data := json_or_none(actual)) is None else data
    validator = validators.validator_for(schema, default=Draft202012Validator)
    # An empty registry, so that no reference is fetched.
    checker = validator(schema, registry=Registry(), format_checker=validator.FORMAT_CHECKER)
    error = best_match(checker.iter_errors(actual))
    if error is None:
        return None
    return f"{error.json_path} fails {error.validator}: {shorten(repr(error.validator_value), 100)}"
