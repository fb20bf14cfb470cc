"""The Plugin node."""

from typing import TYPE_CHECKING, Any, cast

from pydantic import ConfigDict, Field, ValidationError

from agenarc import operators
from agenarc._base.documents import explain
from agenarc.engine import NodeCall, NodeSettings, Operator, Outputs, Site, Traits
from agenarc.plugins.errors import PluginError, no_such_operator
from agenarc.protocol import Bundle

if TYPE_CHECKING:
    from agenarc.plugins.discovery import Catalog, Outline, Plugin


class PluginSettings(NodeSettings):
    model_config = ConfigDict(extra="allow")

    plugin: str | None = Field(default=None, description="The plugin's name.")
    function: str | None = Field(default=None, description="The operator's name.")


class PluginNode(Operator):
    """Runs a plugin's operator. Without a `function`, it marks a source of events."""

    Settings = PluginSettings
    traits = Traits(inputs=None, outputs=None)
    verbatim = ("plugin", "function")

    def __init__(self, bundle: Bundle) -> None:
        self._root = bundle.root
        self._catalog: Catalog | None = None
        self._found: dict[str, tuple[Plugin, Outline]] = {}

    def inspect(self, site: Site) -> Traits:
        if not site.settings.plugin:
            site.error("config.plugin is missing. `agenarc plugins BUNDLE` lists the choices.")
            return self.traits
        try:
            plugin, outline = self._find(site.settings.plugin)
            if site.settings.function:
                return _operator_traits(plugin, outline, site.settings.function)
            _check_source(plugin, outline, site)
        except PluginError as error:
            site.error(error.message)
            return self.traits
        return Traits(inputs=None, ports_are_hints=True, plugin=plugin)

    def _find(self, name: str) -> "tuple[Plugin, Outline]":
        # Imported late, so that a flow without plugins does not pay for them.
        from agenarc.plugins.discovery import Catalog, outline

        if name not in self._found:
            self._catalog = self._catalog or Catalog(self._root)
            plugin = self._catalog.find(name)
            self._found[name] = plugin, outline(plugin)
        return self._found[name]

    async def run(self, call: NodeCall) -> Outputs:
        if not call.settings.function:
            return {}
        return cast("Outputs", await call.services.plugins().execute(call))

    async def replay(self, call: NodeCall) -> None:
        await operators.ask_again(call)


def own_config(config: dict[str, Any]) -> dict[str, Any]:
    """Picks the keys of a node's config that are meant for its plugin."""
    return {k: v for k, v in config.items() if k not in PluginSettings.model_fields}


def _operator_traits(plugin: "Plugin", outline: "Outline", function: str) -> Traits:
    if outline.names is not None and function not in outline.names:
        raise no_such_operator(plugin.name, function, outline.offers)
    entry = plugin.manifest.listed.get(function)
    in_process = plugin.manifest.kind == "python"
    return Traits(
        inputs=[port.name for port in entry.inputs] if entry and entry.inputs else None,
        outputs=[port.name for port in entry.outputs] if entry and entry.outputs else None,
        ports_are_hints=True,
        effect=True,
        uses_context=in_process,
        overlaps=not in_process,
        # Another process has the deadlines of its manifest.
        timeout=Traits().timeout if in_process else None,
        plugin=plugin,
    )


def _check_source(plugin: "Plugin", outline: "Outline", site: Site) -> None:
    roles = {offer.role for offer in outline.offers.values()}
    has_only_operators = roles == {"operator"} and plugin.manifest.type != "event"
    if plugin.manifest.kind != "python" or has_only_operators:
        choices = f": {', '.join(outline.offers)}" if outline.offers else ""
        problem = f"it is no source of events, so config.function must name an operator{choices}."
        raise PluginError(plugin.name, problem)
    config = own_config(site.node.config)
    # Settings with placeholders are checked when the source starts.
    is_constant = config.keys() <= site.settings.model_extra.keys()
    if plugin.origin == "built-in" and is_constant:
        from agenarc.plugins.triggers import TRIGGER_SETTINGS

        model = TRIGGER_SETTINGS[plugin.name]
        try:
            model.model_validate(config)
        except ValidationError as error:
            raise PluginError(plugin.name, explain(error, config, model)) from None
