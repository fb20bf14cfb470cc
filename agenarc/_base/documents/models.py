"""Makes pydantic models from files, and says where a file is wrong and what was expected there.

The YAML parser is imported late: a command that reads only JSON should not pay for it.
"""

import ast
import json
import re
import sys
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache, lru_cache
from inspect import cleandoc, getsource
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from agenarc._base.documents.files import Place, read_text
from agenarc.errors import FileError, did_you_mean

_MAX_MISTAKES = 10
_EXPECTED = {
    "model_type": "keys and values",
    "dict_type": "keys and values",
    "list_type": "a list",
    "string_type": "text",
    "int_type": "a whole number",
    "float_type": "a number",
    "float_parsing": "a number",
    "bool_type": "true or false",
}
# A value is repeated in a message only if it is too short, or too plain a word, to be a key.
_HARMLESS = re.compile(r".{0,5}|[A-Za-z][a-z]{0,10}")

Mistake = tuple[Place, str]
"""A place, and a sentence that says what is wrong there."""
Model = TypeVar("Model", bound=BaseModel)


def _describe_fields(schema: dict[str, Any], model: type[BaseModel]) -> None:
    """Adds the fields' docstrings to a schema. `use_attribute_docstrings` would slow start-up."""
    for owner in model.__mro__[: model.__mro__.index(StrictModel)]:
        for statements in pairwise(_body_of(owner)):
            match statements:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    key = getattr(model.model_fields.get(name), "alias", None) or name
                    field = schema.get("properties", {}).get(key, {})
                    field.setdefault("description", cleandoc(text))


def _body_of(owner: type) -> list[ast.stmt]:
    with suppress(KeyError, OSError, TypeError, SyntaxError):  # Its source cannot be read.
        source = getsource(sys.modules[owner.__module__])
        return _class_bodies(source)[owner.__qualname__.replace(".<locals>", "")]
    return []


@lru_cache(maxsize=64)
def _class_bodies(source: str) -> dict[str, list[ast.stmt]]:
    """Parses a module once for all its classes, where `getsource` would for each."""
    bodies: dict[str, list[ast.stmt]] = {}

    def search(node: ast.AST, outer: tuple[str, ...]) -> None:
        if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            outer = (*outer, node.name)
        if isinstance(node, ast.ClassDef):
            bodies.setdefault(".".join(outer), node.body)
        for inner in ast.iter_child_nodes(node):
            if not isinstance(inner, ast.expr):
                search(inner, outer)

    search(ast.parse(source), ())
    return bodies


class StrictModel(BaseModel):
    """Unknown keys are errors, and no value is converted to another type."""

    model_config = ConfigDict(
        extra="forbid", strict=True, defer_build=True, json_schema_extra=_describe_fields
    )


def read_model(path: Path, model: type[Model]) -> Model:
    return parse_model(read_text(path), path, model)


def parse_model(text: str, path: Path, model: type[Model]) -> Model:
    """Makes the model from YAML. Where it wants text, a number is taken as it was typed."""
    from agenarc._base.documents.yaml_format import parse_yaml, restore_text

    data = parse_yaml(text, path)
    try:
        return model.model_validate({} if data is None else data)
    except ValidationError as error:
        not_text = (detail for detail in error.errors() if detail["type"] == "string_type")
        restore_text(data, [_place_of(detail, data) for detail in not_text], text, path)
    return validate_model(data, path, model, text)


def validate_model(data: Any, path: Path, model: type[Model], yaml_text: str = "") -> Model:
    """Makes the model from a file's data, or raises a FileError that lists the mistakes."""
    try:
        return model.model_validate({} if data is None else data)
    except ValidationError as error:
        raise file_error(path, mistakes_in(error, data, model), yaml_text) from None


def format_schema(model: type[BaseModel], mode: Any = "validation") -> str:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | model.model_json_schema(mode=mode), indent=2)


def mistakes_in(
    error: ValidationError, data: Any = None, model: type[BaseModel] | None = None
) -> list[Mistake]:
    """Puts each of pydantic's errors into words, which never repeat a value that may be a key.

    The `data` that was validated makes the places exact. The `model` gives the keys that an unknown
    one may stand for, unless the validator that refused it gave them as the context `known`.
    """
    schema = cache(lambda: model.model_json_schema() if model else {})
    mistakes: list[Mistake] = []
    wanted: dict[tuple[Place, str], list[str]] = {}  # each member of a union wants something else
    for detail in error.errors():
        place, kind = _place_of(detail, data), detail["type"]
        message = detail["msg"].removeprefix("Value error, ")
        if kind == "extra_forbidden":
            known = detail.get("ctx", {}).get("known") or _keys_at(schema(), place[:-1])
            mistakes.append((place, unknown_key(detail["loc"][-1], known)))
        elif kind == "missing":
            mistakes.append((place, f"the key '{detail['loc'][-1]}' is missing. Add it."))
        elif kind in _EXPECTED or message.startswith("Input should be "):
            expected = _EXPECTED.get(kind, message.removeprefix("Input should be "))
            wanted.setdefault((place, _given(detail)), []).append(expected)
        else:
            message += _given(detail) if kind == "string_pattern_mismatch" else ""
            mistakes.append((place, message if message.endswith((".", "?")) else f"{message}."))
    for (place, given), options in wanted.items():
        mistakes.append((place, f"expected {' or '.join(dict.fromkeys(options))}{given}."))
    return list(dict.fromkeys(mistakes))


def explain(error: ValidationError, data: Any = None, model: type[BaseModel] | None = None) -> str:
    """Gives all that `mistakes_in` finds as one text, for data that has no lines to point to."""
    return " ".join(map(format_mistake, mistakes_in(error, data, model)))


def unknown_key(key: str | int, known: Collection[str]) -> str:
    """Words the mistake for a key that is not among `known`. Its place ends with that key."""
    listed = f" The keys here are: {', '.join(known)}." if known else ""
    return f"unknown key '{key}'.{did_you_mean(str(key), known) or listed}"


def format_mistake(mistake: Mistake) -> str:
    """Puts the place before the sentence, as in `steps[0].chat: expected text.`"""
    place, problem = mistake
    if place and problem.startswith(f"unknown key '{place[-1]}'"):
        place = place[:-1]
    steps = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place)
    return f"{steps.removeprefix('.')}: {problem}" if place else problem


def file_error(path: Path, mistakes: Iterable[Mistake], yaml_text: str = "") -> FileError:
    """Makes one error of a file's mistakes. Given the file's text, each has its line."""
    from agenarc._base.documents.yaml_format import locate

    line_at = locate(yaml_text, path).line_at
    errors = []
    for place, problem in mistakes:
        if yaml_text and problem.startswith("expected a list, "):
            problem += " Start each item with '- '."
        errors.append(FileError(path, format_mistake((place, problem)), line_at.get(place)))
    first, *others = sorted(errors, key=lambda error: error.line or 0)
    lines = [first.problem, *map(str, others[: _MAX_MISTAKES - 1])]
    if len(errors) > _MAX_MISTAKES:
        lines.append(f"...and {len(errors) - _MAX_MISTAKES} more.")
    return FileError(path, "\n".join(lines), first.line)


def _place_of(detail: ErrorDetails, data: Any) -> Place:
    """Finds the error's place in the data, leaving out pydantic's names for a union's members."""
    loc = detail["loc"][:-1] if detail["type"] == "missing" else detail["loc"]
    if data is None or (loc and isinstance(data, dict) and loc[0] not in data):
        return loc  # The value came from elsewhere, such as a file that the data names.
    place: list[str | int] = []
    for step in loc:
        steps = range(len(data)) if isinstance(data, list) else data
        if isinstance(steps, range | dict) and step in steps:
            data = data[step]
            place.append(step)
    return tuple(place)


def _given(detail: ErrorDetails) -> str:
    """Says what stood where something else was expected, as in ", not 'warm'"."""
    value = detail["input"]
    if isinstance(value, str | int | float | None) and _HARMLESS.fullmatch(str(value)):
        return f", not {value!r}" if isinstance(value, str) else f", not {json.dumps(value)}"
    kinds: dict[type, str] = {str: "text", list: "a list", dict: "keys and values"}
    is_wrong_kind = detail["type"].endswith("_type") and type(value) in kinds
    return f", not {kinds[type(value)]}" if is_wrong_kind else ""


def _keys_at(schema: dict[str, Any], place: Place) -> list[str]:
    """Lists the keys that a JSON Schema allows at a place."""

    def members(node: Any) -> list[dict[str, Any]]:
        if not isinstance(node, dict):
            return []
        if "$ref" in node:
            return members(schema["$defs"][node["$ref"].rpartition("/")[2]])
        options = node.get("anyOf") or node.get("oneOf")
        return [member for option in options for member in members(option)] if options else [node]

    def child(node: dict[str, Any], step: str | int) -> Any:
        if isinstance(step, int):
            return node.get("items")
        return node.get("properties", {}).get(step, node.get("additionalProperties"))

    nodes = members(schema)
    for step in place:
        nodes = [member for node in nodes for member in members(child(node, step))]
    return list(dict.fromkeys(key for node in nodes for key in node.get("properties", ())))
