"""The palette: every kind of node that a bundle can use, with the schema of its form."""

from collections.abc import Iterator
from functools import cache
from inspect import getdoc
from pathlib import Path
from typing import Any

from agenarc.engine import Operator, Traits
from agenarc.operators import BUILTIN_OPERATORS
from agenarc.plugins import PluginNode
from agenarc.plugins.listing import list_operators

_MEDIA_TYPES = {"script": "text/x-python", "system_prompt": "text/x-template"}


def ports_of(operator: Operator | type[Operator], traits: Traits) -> dict[str, Any]:
    return {
        "inputs": list(traits.inputs or operator.usual_inputs),
        "outputs": list(traits.outputs or ()),
        "anyInput": traits.inputs is None and traits.outputs != (),
        "anyOutput": traits.outputs is None,
        "joins": traits.joins,
        "routes": traits.routes,
    }


@cache
def _builtin_kinds() -> list[dict[str, Any]]:
    return [_kind(name, operator, operator.group) for name, operator in BUILTIN_OPERATORS.items()]


def _kind(name: str, operator: Operator | type[Operator], group: str) -> dict[str, Any]:
    schema = operator.Settings.model_json_schema()
    properties = schema["properties"]
    for key in _MEDIA_TYPES.keys() & properties.keys():
        # A node's prompt or script is what its form is mostly opened for.
        properties = {key: {}} | properties
        properties[key] = {"contentMediaType": _MEDIA_TYPES[key]} | schema["properties"][key]
    return {
        "name": name,
        "type": name,
        "group": group,
        "description": (getdoc(operator) or "").replace("`", ""),
        "config": {},
        "schema": schema | {"properties": properties},
        "ports": ports_of(operator, operator.traits),
    }


def node_kinds(root: Path | None) -> Iterator[dict[str, Any]]:
    """Lists the built-in node types and the plugins' operators, without running their code."""
    yield from _builtin_kinds()
    yield (plain := _kind("Plugin", PluginNode, "Plugins"))
    for offer in list_operators(root):
        inputs, outputs = (
            None if ports is None else [port.name for port in ports]
            for ports in (offer.inputs, offer.outputs)
        )
        config = {"plugin": offer.plugin, "function": offer.function}
        properties = offer.config_schema.get("properties", {}) | plain["schema"]["properties"]
        yield plain | {
            "name": ".".join(filter(None, config.values())),
            "description": offer.description or ("" if offer.function else "A source of events."),
            "config": {key: value for key, value in config.items() if value},
            "schema": offer.config_schema | {"properties": properties},
            "ports": ports_of(PluginNode, Traits(inputs=inputs, outputs=outputs)),
        }
