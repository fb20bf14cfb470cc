"""The table of built-in node types."""

from agenarc.engine.operator import Operator
from agenarc.operators.assets import AssetReader, AssetWriter, RuntimeReload
from agenarc.operators.basic import ContextGet, ContextSet, Log, Trigger
from agenarc.operators.memory import MemoryIO
from agenarc.operators.models.task import LLMTask
from agenarc.operators.prompt import PromptBuilder
from agenarc.operators.routing import Join, Router
from agenarc.operators.scripts.node import ScriptNode
from agenarc.operators.subgraph import SubGraph

BUILTIN_OPERATORS: dict[str, Operator] = {
    operator.name: operator
    for operator in (
        Trigger(),
        PromptBuilder(),
        LLMTask(),
        Router(),
        Join(),
        ScriptNode(),
        Log(),
        ContextSet(),
        ContextGet(),
        MemoryIO(),
        SubGraph(),
        AssetReader(),
        AssetWriter(),
        RuntimeReload(),
    )
}
