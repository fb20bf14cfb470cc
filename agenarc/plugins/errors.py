"""What goes wrong with plugins."""

from collections.abc import Collection

from agenarc.engine import NodeFailure
from agenarc.errors import did_you_mean


class PluginError(NodeFailure):
    """A plugin cannot be loaded or has failed. During a node, it fails that node."""

    def __init__(self, plugin: str, problem: str, kind: str = "PluginError") -> None:
        super().__init__(f"plugin '{plugin}': {problem}", kind)
        self.problem = problem


def no_such_operator(plugin: str, function: str, known: Collection[str]) -> PluginError:
    advice = did_you_mean(function, known) or (f" It has: {', '.join(known)}." if known else "")
    return PluginError(plugin, f"it has no operator '{function}'.{advice}")
