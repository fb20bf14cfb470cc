"""What goes wrong with plugins."""

from agenarc.engine import NodeFailure


class PluginError(NodeFailure):
    """A plugin cannot be loaded or has failed. During a node, it fails that node."""

    def __init__(self, plugin: str, problem: str, kind: str = "PluginError") -> None:
        super().__init__(f"plugin '{plugin}': {problem}", kind)
        self.problem = problem
