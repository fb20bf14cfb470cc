"""The context: one flat dictionary that the nodes of a run share."""

from collections.abc import Awaitable, Callable
from copy import deepcopy
from typing import Any, NamedTuple

from agenarc.engine.templates import descend

__all__ = ["ExecutionContext"]

Inputs = dict[str, Any]
Outputs = dict[str, Any]

# Writes that wait for the run to succeed, by store and key. None deletes; a value is in a list.
Held = dict[str, dict[str, list[Any] | None]]

PASSING = "_passing."
"""Begins the context keys that end with their run."""

_SAVED = "_saved."
_IMMUTABLE = (str, int, float, bytes, type(None))


class Changes(NamedTuple):
    """What one execution of a node did to the context."""

    written: dict[str, Any]
    removed: list[str]


class ExecutionContext:
    """The values that a run's nodes share, which scripts and plugins know as `context`."""

    def __init__(self, values: dict[str, Any] | None = None) -> None:
        self.values: dict[str, Any] = values or {}
        self.node_outputs: dict[str, Outputs] = {}
        # Facts about the run and the running node. They are read like values, and never saved.
        self.facts: dict[str, Any] = {}
        # Set while a plugin runs, which may call the run's provider through it.
        self.ask_model: Callable[..., Awaitable[Outputs]] | None = None
        self._touched: dict[str, None] = {}

    @property
    def execution_id(self) -> str:
        return str(self.facts.get("execution_id", ""))

    @property
    def graph_id(self) -> str:
        return str(self.facts.get("graph_id", ""))

    def get(self, key: str, default: Any = None) -> Any:
        """Gives a key's value, or `default` for null. Changing it in place changes the context."""
        key = str(key)
        if key not in self.values:
            value = deepcopy(self.peek(key))
        elif not isinstance(value := self.values[key], _IMMUTABLE):
            self._touched[key] = None
        return default if value is None else value

    def peek(self, key: str) -> Any:
        """Gives a key's value to a caller that promises to leave it as it is."""
        if key in self.values:
            return self.values[key]
        if key in self.facts:
            return self.facts[key]
        if key.startswith("nodes."):
            return self._node_value(key.split(".")[1:])
        return None

    def set(self, key: str, value: Any) -> None:
        """Stores a copy of the value."""
        key = str(key)
        self.values[key] = deepcopy(value)
        self._touched[key] = None

    def get_node_output(self, node_id: str, port: str) -> Any:
        """Gives a copy of what a node last sent on a port, or None."""
        return deepcopy(self.node_outputs.get(node_id, {}).get(port))

    def get_node_outputs(self, node_id: str) -> dict[str, Any]:
        return deepcopy(self.node_outputs.get(node_id, {}))

    def snapshot(self) -> dict[str, Any]:
        """Gives a copy of the values, for `restore_snapshot`."""
        return deepcopy({k: v for k, v in self.values.items() if not k.startswith(_SAVED)})

    def restore_snapshot(self, snapshot: dict[str, Any]) -> None:
        for key in [key for key in self.values if not key.startswith(_SAVED)]:
            del self.values[key]
            self._touched[key] = None
        for key, value in snapshot.items():
            self.set(key, value)

    def checkpoint(self, label: str | None = None) -> str:
        """Keeps a snapshot, and returns the id with which `restore` goes back to it."""
        count = sum(key.startswith(_SAVED) for key in self.values)
        checkpoint_id = f"{label or 'checkpoint'}-{count + 1}"
        self.set(_SAVED + checkpoint_id, self.snapshot())
        return checkpoint_id

    def restore(self, checkpoint_id: str) -> bool:
        """Goes back to a `checkpoint`. False if there is none with this id."""
        snapshot = self.values.get(f"{_SAVED}{checkpoint_id}")
        if snapshot is not None:
            self.restore_snapshot(snapshot)
        return snapshot is not None

    def lookup(self, key: tuple[str, ...]) -> Any:
        """The value of a template's dotted key."""
        if key == ("context",):
            return {k: v for k, v in self.values.items() if not k.startswith("_")}
        value = descend(self.values, key)
        if value is None:
            value = descend(self.facts, key)
        if value is None and key[0] == "nodes":
            value = self._node_value(list(key[1:]))
        if value is None and key[0] == "context":
            value = self.lookup(key[1:])
        return value

    def _node_value(self, key: list[str]) -> Any:
        for length in range(1, len(key) + 1):
            outputs = self.node_outputs.get(".".join(key[:length]))
            if outputs is None:
                continue
            port = key[length:]
            if port[:1] == ["outputs"] and "outputs" not in outputs:
                port = port[1:]
            if (value := descend(outputs, port)) is not None:
                return value
        return None

    def take_changes(self) -> Changes | None:
        """Gives what has changed since the last call, if anything, and starts afresh."""
        if not self._touched:
            return None
        touched, self._touched = self._touched, {}
        written = {key: self.values[key] for key in touched if key in self.values}
        return Changes(written, [key for key in touched if key not in written])

    def apply(self, changes: Changes) -> None:
        for key in changes.removed:
            self.values.pop(key, None)
        self.values.update(deepcopy(changes.written))
