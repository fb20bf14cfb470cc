"""The script's side of `context`. This source also runs in Monty, so it imports only types."""

from typing import Any

_MAX_DEPTH = 100
_LAZY = ("range", "map", "filter", "zip", "enumerate", "reversed", "generator", "list_iterator")
_VIEWS = ("dict_keys", "dict_values", "dict_items", "deque")
# The only other types that may leave the script, or None for any.
_ALLOWED: Any = None


def _plain(value: Any, depth: int = 0) -> Any:
    """Turns a value's iterators and views into lists, since only data can leave the script."""
    if depth > _MAX_DEPTH:
        raise ValueError("a value contains itself, or is nested more than 100 levels deep")
    kind = type(value).__name__
    if kind == "dict" or (_ALLOWED and isinstance(value, dict)):
        return {key: _plain(item, depth + 1) for key, item in value.items()}
    if kind == "tuple" or (_ALLOWED and isinstance(value, tuple)):
        return tuple([_plain(item, depth + 1) for item in value])
    if kind == "list" or kind in _LAZY or kind in _VIEWS:
        return [_plain(item, depth + 1) for item in value]
    if _ALLOWED and kind not in _ALLOWED:
        raise TypeError(f"a script can give only data, not a value of type {kind}")
    return value


class _ScriptContext:
    """Passes calls to the engine. What `get` lent is sent back, with any changes made in place."""

    def __init__(self, ask: Any, execution_id: str, graph_id: str) -> None:
        self._ask = ask
        self._lent: dict[str, Any] = {}
        self.execution_id = execution_id
        self.graph_id = graph_id

    def get(self, key: str, default: Any = None) -> Any:
        key = str(key)
        if key not in self._lent:
            self._lent[key] = self._ask("peek", key)
        value = self._lent[key]
        return default if value is None else value

    def set(self, key: str, value: Any) -> None:
        self._ask("set", key, _plain(value))
        self._lent.pop(str(key), None)

    def get_node_output(self, node_id: str, port: str) -> Any:
        return self._ask("get_node_output", node_id, port)

    def get_node_outputs(self, node_id: str) -> Any:
        return self._ask("get_node_outputs", node_id)

    def ask_model(self, messages: Any, **config: Any) -> Any:
        answer = self._ask("ask_model", _plain(messages), _plain(config))
        if isinstance(answer, str):
            raise RuntimeError(answer)
        return answer

    def snapshot(self) -> Any:
        self._give_back()
        return self._ask("snapshot")

    def restore_snapshot(self, snapshot: Any) -> None:
        self._lent = {}
        self._ask("restore_snapshot", _plain(snapshot))

    def checkpoint(self, label: Any = None) -> Any:
        self._give_back()
        return self._ask("checkpoint", label)

    def restore(self, checkpoint_id: str) -> Any:
        self._give_back()
        self._lent = {}
        return self._ask("restore", checkpoint_id)

    def _give_back(self) -> None:
        for key, value in self._lent.items():
            if isinstance(value, (list, dict, set)):
                self._ask("give_back", key, _plain(value))
