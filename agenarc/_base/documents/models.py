"""Strict models of files, with errors that say the line, what was expected and what to do."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from agenarc._base.documents.files import read_text
from agenarc._base.documents.yaml_reader import WORDS, Place, Source, locate, parse_yaml
from agenarc.errors import FileError, did_you_mean

_MAX_PROBLEMS = 10
_EXPECTED = {
    "model_type": "expected keys and values",
    "dict_type": "expected keys and values",
    "list_type": "expected a list, each item starting with '- '",
    "string_type": "expected text",
    "int_type": "expected a whole number",
    "bool_type": "expected true or false",
}


class StrictModel(BaseModel):
    """Unknown keys are errors, and no value is converted to another type."""

    model_config = ConfigDict(
        extra="forbid", strict=True, use_attribute_docstrings=True, defer_build=True
    )


Model = TypeVar("Model", bound=BaseModel)


def read_model(path: Path, model: type[Model]) -> Model:
    return parse_model(read_text(path), path, model)


def parse_model(text: str, path: Path, model: type[Model]) -> Model:
    """Where the model wants text, a scalar that looks like a number is taken as it was typed."""
    data = parse_yaml(text, path)
    try:
        return model.model_validate({} if data is None else data)
    except ValidationError as error:
        sources = locate(text, path)
        for problem in error.errors():
            if problem["type"] == "string_type":
                _restore_text(data, place_of(problem, data), sources)
    return validate_model(data, path, model, sources)


def validate_model(
    data: Any, path: Path, model: type[Model], sources: dict[Place, Source] | None = None
) -> Model:
    """Raises a FileError that lists the problems. It repeats no value, since one may be a key."""
    try:
        return model.model_validate({} if data is None else data)
    except ValidationError as error:
        found = list(dict.fromkeys(_problems(error, data, model, sources or {})))
    (line, first), *others = sorted(found, key=lambda problem: problem[0] or 0)
    lines = [first, *(str(FileError(path, text, at)) for at, text in others[: _MAX_PROBLEMS - 1])]
    if len(found) > _MAX_PROBLEMS:
        lines.append(f"...and {len(found) - _MAX_PROBLEMS} more.")
    raise FileError(path, "\n".join(lines), line)


def format_schema(model: type[BaseModel]) -> str:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | model.model_json_schema(), indent=2)


def place_of(problem: ErrorDetails, data: Any) -> Place:
    """The problem's path in the data, without the names that pydantic gives a union's members."""
    place: list[str | int] = []
    for step in problem["loc"]:
        steps = range(len(data)) if isinstance(data, list) else data
        if isinstance(steps, range | dict) and step in steps:
            data = data[step]
            place.append(step)
    return tuple(place)


def format_place(place: Place) -> str:
    return "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in place).removeprefix(".")


def _restore_text(data: Any, place: Place, sources: dict[Place, Source]) -> None:
    typed = sources[place].unquoted if place in sources else None
    if not place or typed is None or WORDS.get(typed, True) is None:
        return
    for step in place[:-1]:
        data = data[step]
    data[place[-1]] = typed


def _problems(
    error: ValidationError, data: Any, model: type[BaseModel], sources: dict[Place, Source]
) -> Iterator[tuple[int | None, str]]:
    schema = model.model_json_schema()
    for problem in error.errors():
        place = place_of(problem, data)
        source = sources.get(place)
        if problem["type"] == "extra_forbidden":
            *parent, key = place
            place = tuple(parent)
            known = _keys_at(schema, place)
            advice = did_you_mean(str(key), known) or f" The keys here are: {', '.join(known)}."
            text = f"unknown key '{key}'.{advice}"
        elif problem["type"] == "missing":
            text = f"the key '{problem['loc'][-1]}' is missing. Add it."
        else:
            message = _EXPECTED.get(problem["type"], problem["msg"].removeprefix("Value error, "))
            text = message.replace("Input should be", "expected")
            text += "" if text.endswith((".", "?")) else "."
        yield source.line if source else None, f"{format_place(place)}: {text}" if place else text


def _keys_at(schema: dict[str, Any], place: Place) -> list[str]:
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
