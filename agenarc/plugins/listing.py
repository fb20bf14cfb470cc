"""Describes plugins for `agenarc plugins` and for editors. It runs none of their code."""

from pathlib import Path
from typing import Any, NamedTuple

from agenarc.plugins.discovery import Catalog, Offer, Origin, Plugin, outline
from agenarc.plugins.errors import PluginError
from agenarc.plugins.triggers import TRIGGER_SETTINGS
from agenarc.protocol.schema import Port

__all__ = ["OperatorInfo", "PluginInfo", "list_operators", "list_plugins"]


class OperatorInfo(NamedTuple):
    """One choice for a Plugin node, whose config is `{"plugin": plugin, "function": function}`."""

    plugin: str
    function: str | None
    """None for an event source."""
    description: str
    inputs: list[Port] | None
    """None where neither the manifest nor the source spells the ports out."""
    outputs: list[Port] | None
    config_schema: dict[str, Any]
    """A JSON Schema for the node's other config keys."""


class PluginInfo(NamedTuple):
    """A plugin that was found, with its operators or the problem that makes it unusable."""

    name: str
    version: str
    description: str
    kind: str
    """python, stdio, http or cpp."""
    origin: Origin
    folder: Path
    operators: list[OperatorInfo]
    hidden: bool
    """A nearer plugin has the same name."""
    problem: str | None


def list_plugins(root: Path | None) -> list[PluginInfo]:
    """Lists every plugin within reach of the bundle folder `root`, nearest first."""
    infos: list[PluginInfo] = []
    for plugin in Catalog(root):
        operators, problem = [], plugin.problem
        try:
            operators = [] if problem else _operators(plugin)
        except PluginError as error:
            problem = error.problem
        manifest, hidden = plugin.manifest, any(info.name == plugin.name for info in infos)
        about = (plugin.name, str(manifest.version), manifest.description, manifest.kind)
        infos.append(PluginInfo(*about, plugin.origin, plugin.folder, operators, hidden, problem))
    return infos


def list_operators(root: Path | None) -> list[OperatorInfo]:
    """Lists the operators and event sources that the bundle in `root` can use."""
    usable = (info for info in list_plugins(root) if not info.hidden)
    return [operator for info in usable for operator in info.operators]


def _operators(plugin: Plugin) -> list[OperatorInfo]:
    infos = [_describe(plugin, offer) for offer in outline(plugin).offers.values()]
    sources = [info for info in infos if info.function is None]
    return sources[:1] + [info for info in infos if info.function]


def _describe(plugin: Plugin, offer: Offer) -> OperatorInfo:
    entry = offer.entry
    schema = entry.config_schema or {"type": "object", "properties": {}}
    if plugin.origin == "built-in":
        schema = TRIGGER_SETTINGS[plugin.name].model_json_schema()
    description = entry.description or plugin.manifest.description
    if (offer.role or plugin.manifest.type) == "event":
        return OperatorInfo(plugin.name, None, description, [], [], schema)
    return OperatorInfo(plugin.name, entry.name, description, entry.inputs, entry.outputs, schema)
