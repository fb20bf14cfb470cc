"""The table of built-in node types."""

from collections.abc import Iterator, Mapping
from importlib import import_module

from agenarc.engine import Operator

_HOMES = {
    "Trigger": "basic:Trigger",
    "Prompt_Builder": "prompt:PromptBuilder",
    "LLM_Task": "models.task:LLMTask",
    "Router": "routing:Router",
    "Join": "routing:Join",
    "Script_Node": "scripts.node:ScriptNode",
    "Log": "basic:Log",
    "Context_Set": "basic:ContextSet",
    "Context_Get": "basic:ContextGet",
    "Memory_I/O": "memory:MemoryIO",
    "SubGraph": "subgraph:SubGraph",
    "Asset_Reader": "assets:AssetReader",
    "Asset_Writer": "assets:AssetWriter",
    "Runtime_Reload": "assets:RuntimeReload",
}


class _Builtins(Mapping[str, Operator]):
    """Imports a node type when a flow first uses it, so that `run` starts quickly."""

    def __init__(self) -> None:
        self._loaded: dict[str, Operator] = {}

    def __getitem__(self, name: str) -> Operator:
        if name not in self._loaded:
            module, _, class_name = _HOMES[name].partition(":")
            self._loaded[name] = getattr(import_module(f"{__package__}.{module}"), class_name)()
        return self._loaded[name]

    def __iter__(self) -> Iterator[str]:
        return iter(_HOMES)

    def __len__(self) -> int:
        return len(_HOMES)


BUILTIN_OPERATORS: Mapping[str, Operator] = _Builtins()
