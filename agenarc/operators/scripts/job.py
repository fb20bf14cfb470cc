"""One execution of a script, and the engine's side of its `context`."""

from typing import Any, NamedTuple

from agenarc._base.values import with_ordered_sets
from agenarc.engine import NodeCall, NodeFailure, Outputs
from agenarc.engine.events import Printed

_VALUE_METHODS = ("peek", "set", "get_node_output", "get_node_outputs")
_HISTORY_METHODS = ("snapshot", "restore_snapshot", "checkpoint", "restore")
_MAX_PRINTED = 2**20


class ScriptJob(NamedTuple):
    source: str
    is_expression: bool
    variables: dict[str, Any]
    memory_bytes: int
    seconds: float
    seed: str | None
    """With a seed, the clock is fixed too."""
    execution_id: str
    graph_id: str


class ScriptHost:
    """Answers what a running script asks of the engine."""

    def __init__(self, call: NodeCall, memory_bytes: int) -> None:
        self._call = call
        self._printed = 0
        self._memory_bytes = memory_bytes
        # What the script has stored lies outside its own memory, and must count all the same.
        self._stored: dict[Any, int] = {}
        self._stored_bytes = 0

    def ask(self, method: str, *arguments: Any) -> Any:
        context = self._call.context
        if method == "give_back":
            key, value = arguments
            if key not in context.values or _same(context.values[key], value):
                return None
            method = "set"
        if method == "ask_model":
            raise AttributeError("only a developer script can ask a model. Use an LLM_Task")
        if method not in _VALUE_METHODS + _HISTORY_METHODS:
            raise AttributeError(f"the context has no method '{method}'")
        if method == "set":
            self._charge(*arguments)
        elif method == "checkpoint":
            self._charge(object(), context.snapshot())
        return with_ordered_sets(getattr(context, method)(*arguments))

    async def ask_model(self, messages: Any, config: dict[str, Any]) -> Outputs | str:
        """Gives a model's answer, or else the text of the error for the script to raise."""
        from agenarc.operators.models.task import ask_model  # which most runs need not load

        try:
            return await ask_model(self._call, messages, **config)
        except NodeFailure as failure:
            return failure.message

    def _charge(self, key: Any, value: Any) -> None:
        size = _size(key) + _size(value)
        self._stored_bytes += size - self._stored.get(key, 0)
        self._stored[key] = size
        if self._stored_bytes > self._memory_bytes:
            raise MemoryError(f"the script stored over {self._memory_bytes:,} bytes in the context")

    def print(self, text: str) -> None:
        room, self._printed = _MAX_PRINTED - self._printed, self._printed + len(text)
        if room > 0:
            ending = "\n(the rest of the script's output is not shown)\n" * (len(text) >= room)
            self._call.run.emit(Printed(*self._call.place, text[:room] + ending))


def _same(before: Any, after: Any) -> bool:
    """Compares more strictly than `==`, to which True is 1 and the order of keys is nothing."""
    if type(before) is not type(after):
        return False
    if isinstance(before, dict):
        return _same(list(before.items()), list(after.items()))
    if isinstance(before, list | tuple):
        return len(before) == len(after) and all(map(_same, before, after))
    try:
        return bool(before == after)
    except ValueError:  # Arrays compare item by item.
        return False


def _size(value: Any) -> int:
    """Estimates the bytes that a value takes."""
    if isinstance(value, dict):
        return 64 + sum(_size(key) + _size(item) for key, item in value.items())
    if isinstance(value, list | tuple | set):
        return 64 + sum(map(_size, value))
    return 32 + (len(value) if isinstance(value, str | bytes) else 0)
