"""The table of built-in node types."""

from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module

from agenarc.engine import Operator

_HOMES = {
    "Trigger": "basic:Trigger",
    "Prompt_Builder": "prompt:PromptBuilder",
    "LLM_Task": "models.task:LLMTask",
    "Router": "routing:Router",
    "Join": "routing:Join",
    "Approval": "approval:Approval",
    "Script_Node": "scripts.node:ScriptNode",
    "Log": "basic:Log",
    "Context_Set": "basic:ContextSet",
    "Context_Get": "basic:ContextGet",
    "Memory_I/O": "memory:MemoryIO",
    "SubGraph": "subgraph:SubGraph",
    "Map": "mapping:Map",
    "Asset_Reader": "assets:AssetReader",
    "Asset_Writer": "assets:AssetWriter",
    "Runtime_Reload": "assets:RuntimeReload",
}


@cache
def _load(home: str) -> Operator:
    module, _, name = home.partition(":")
    operator: Operator = getattr(import_module(f"{__package__}.{module}"), name)()
    return operator


class _Builtins(Mapping[str, Operator]):
    """Imports a node type when a flow first uses it, so that `run` starts quickly."""

    def __getitem__(self, name: str) -> Operator:
        return _load(_HOMES[name])

    def __iter__(self) -> Iterator[str]:
        return iter(_HOMES)

    def __len__(self) -> int:
        return len(_HOMES)


BUILTIN_OPERATORS: Mapping[str, Operator] = _Builtins()
