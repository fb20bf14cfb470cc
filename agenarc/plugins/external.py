"""What plugins in another process have in common, whichever way they are reached."""

import json
from collections.abc import Collection
from typing import Any

from agenarc.engine import NodeCall
from agenarc.engine.events import Printed
from agenarc.plugins.child import Child
from agenarc.plugins.discovery import Plugin
from agenarc.plugins.errors import PluginError
from agenarc.plugins.loaded import Loaded
from agenarc.plugins.node import no_such_operator, own_config
from agenarc.protocol import MAX_NESTING, nested_too_deeply

MAX_MESSAGE_BYTES = 32 * 2**20

_SHOWN_WORDS = 20


class Broken(Exception):
    """The other side has left the protocol, and cannot be trusted with another call."""

    def __init__(self, problem: str, kind: str = "ProtocolError") -> None:
        self.problem = problem
        self.kind = kind


class External(Loaded):
    def __init__(self, plugin: Plugin) -> None:
        super().__init__(plugin)
        self.config = plugin.manifest.config
        self._operators: list[str] | None = None
        self._closed = False

    async def close(self) -> None:
        self._closed = True
        await self.stop()

    def _check_open(self) -> None:
        if self._closed:
            raise self.error("it was closed or reloaded while this call waited.")

    def _learn_operators(self, answer: Any) -> None:
        listed = answer.get("operators") if isinstance(answer, dict) else answer
        self._operators = None
        if listed and isinstance(listed, list):
            self._operators = [str(o.get("name") if isinstance(o, dict) else o) for o in listed]

    def _check_offered(self, functions: Collection[str]) -> None:
        for function in functions:
            if self._operators is not None and function not in self._operators:
                raise no_such_operator(self.plugin.name, function, self._operators)

    def _request(self, function: str, call: NodeCall) -> dict[str, Any]:
        context = {"_node_config": call.config} if own_config(call.config) else {}
        return {"inputs": self.inputs(function, call), "context": context}

    def _encode(self, message: Any) -> bytes:
        try:
            return json.dumps(message, allow_nan=False).encode()
        except (TypeError, ValueError) as error:
            raise self.error(f"its inputs must be JSON data: {error}.") from None

    async def _failure(self, broken: Broken, child: Child | None) -> PluginError:
        if child:
            await child.kill()
        return self.error(broken.problem + (child.last_words() if child else ""), broken.kind)


def too_slow(what: str, seconds: float, setting: str) -> Broken:
    advice = f"To allow longer, raise config.{setting} in its agenarc.json."
    return Broken(f"no answer to {what} in {seconds:g} s. {advice}", "timeout")


def too_large() -> Broken:
    return Broken(f"it sent a message of over {MAX_MESSAGE_BYTES // 2**20} MB.")


def decode(data: bytes) -> Any:
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        raise Broken(f"it sent something that is not JSON: {excerpt(data)}") from None
    if nested_too_deeply(value):
        raise Broken(f"it sent JSON nested more than {MAX_NESTING} levels deep.")
    return value


def excerpt(data: bytes) -> str:
    """The start of it, in whole words, since half a secret would not be recognised."""
    words = data[:1000].decode(errors="replace").split()
    shown = words[: min(_SHOWN_WORDS, len(words) - (len(data) > 1000))]
    return repr(" ".join(shown + ["..."] * (shown != words)))


def show_output(child: Child | None, call: NodeCall) -> None:
    if child and (text := child.take_output()):
        call.run.emit(Printed(*call.place, text))
