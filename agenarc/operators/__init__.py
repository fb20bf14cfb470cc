"""The built-in node types, one module a family."""

from typing import TYPE_CHECKING

from agenarc._base.exports import load_on_first_use

if TYPE_CHECKING:
    from agenarc.operators.basic import TRIGGER_PORTS, Log, drop_inputs
    from agenarc.operators.builtin import BUILTIN_OPERATORS
    from agenarc.operators.histories import HISTORY_PREFIX, fixed_histories, has_named_histories
    from agenarc.operators.memory import MemoryStore, bundle_of
    from agenarc.operators.models.access import Models, ProviderSource, load_model_sdk, name_on_tape
    from agenarc.operators.models.exchange import SCHEMA_DEMAND, ChatMessage, Choice, ModelRequest
    from agenarc.operators.models.habits import habits_shown
    from agenarc.operators.models.task import HOW_TO_GET_A_MODEL, ask_again, ask_model
    from agenarc.operators.scripts.runners import ScriptRunners
else:
    __getattr__ = load_on_first_use(__name__)

__all__ = [
    "BUILTIN_OPERATORS", "HISTORY_PREFIX", "HOW_TO_GET_A_MODEL", "SCHEMA_DEMAND", "TRIGGER_PORTS",
    "ChatMessage", "Choice", "Log", "MemoryStore", "ModelRequest", "Models", "ProviderSource",
    "ScriptRunners", "ask_again", "ask_model", "bundle_of", "drop_inputs", "fixed_histories",
    "habits_shown", "has_named_histories", "load_model_sdk", "name_on_tape",
]  # fmt: skip
