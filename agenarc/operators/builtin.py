"""The table of built-in node types, and the services that they need."""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from agenarc.engine import NodeCall, Operator
from agenarc.operators.memory import MemoryStore
from agenarc.operators.models.access import Models
from agenarc.operators.scripts.runners import ScriptRunners
from agenarc.protocol import Bundle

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


class Services(NamedTuple):
    """What the built-in operators need from outside the engine. It is a call's `services`."""

    models: Models
    scripts: ScriptRunners
    memory: MemoryStore
    taped: bool
    """A tape is being played or recorded, so scripts get a fixed clock and seed."""
    rewinds_tape: bool
    """The run is resumed on the tape that it began on, whose used turns must be used again."""
    plugins: Callable[[], Any]
    """Gives the plugin host, which only the Plugin node looks into."""
    reload: Callable[[NodeCall, str], Awaitable[None]]
    """Does the work of Runtime_Reload for a target."""
    check_draft: Callable[[Bundle, Path, str], list[str]]
    """Gives the errors that a bundle would have with this text in its flow's or manifest's file."""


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
