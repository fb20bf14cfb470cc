"""Plugins: operators in Python, C++ or any other language, and sources of events.

`discovery` and `listing` only read files. Plugin code runs through a `host.PluginHost`.
"""

from typing import TYPE_CHECKING

from agenarc._base.exports import load_on_first_use

if TYPE_CHECKING:
    from agenarc.plugins.discovery import CODE_SUFFIXES, CPP_FOLDER, Catalog
    from agenarc.plugins.errors import PluginError
    from agenarc.plugins.host import PluginHost, plugins_of
    from agenarc.plugins.manifest import PLUGIN_FILE, ProcessConfig, secrets_in_config
    from agenarc.plugins.node import PluginNode
    from agenarc.plugins.sources import EventSources, OnEvent
    from agenarc.plugins.triggers import DEFAULT_WEBHOOK_PATH, Schedule, Webhook
else:
    __getattr__ = load_on_first_use(__name__)

__all__ = [
    "CODE_SUFFIXES", "CPP_FOLDER", "DEFAULT_WEBHOOK_PATH", "PLUGIN_FILE", "Catalog", "EventSources",
    "OnEvent", "PluginError", "PluginHost", "PluginNode", "ProcessConfig", "Schedule", "Webhook",
    "plugins_of", "secrets_in_config",
]  # fmt: skip
