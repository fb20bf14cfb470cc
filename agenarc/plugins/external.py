"""What plugins in another process have in common, whichever way they are reached."""

import asyncio
import json
import os
import shutil
import signal
import sys
from abc import abstractmethod
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from typing import Any

from agenarc._base.process.async_child import AsyncChild
from agenarc._base.process.group import tail
from agenarc._base.secrets import Secrets
from agenarc._base.values import MAX_NESTING, nested_too_deeply
from agenarc.engine import NodeCall, Origin, Outputs
from agenarc.engine.events import Printed
from agenarc.operators import ask_model
from agenarc.plugins.discovery import Plugin
from agenarc.plugins.errors import PluginError, no_such_operator
from agenarc.plugins.loaded import Loaded
from agenarc.plugins.node import own_config

_MAX_MESSAGE_MB = 32
_MAX_MODEL_CALLS = 100
_EXCERPT_CHARACTERS = 200
_SHOWN_OUTPUT_BYTES = 4000


class Broken(Exception):
    """The other side has left the protocol, and cannot be trusted with another call."""

    def __init__(self, problem: str, kind: str = "ProtocolError") -> None:
        self.problem = problem
        self.kind = kind


class _QuotingError(PluginError):
    """A failure that quotes what the plugin's process wrote, perhaps for another call."""

    def __init__(self, plugin: str, problem: str, kind: str, unquoted: str) -> None:
        super().__init__(plugin, problem, kind)
        self.unquoted = unquoted


class External(Loaded):
    """A plugin in another process. What is quoted from that process loses the run's secrets."""

    def __init__(self, plugin: Plugin, secrets: Secrets) -> None:
        super().__init__(plugin)
        self._secrets = secrets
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

    async def execute(self, function: str, call: NodeCall) -> Outputs:
        """Calls the operator, and again with each answer that it wants from a model."""
        context: dict[str, Any] = {"_node_config": call.config} if own_config(call.config) else {}
        request = {"inputs": self.inputs(function, call), "context": context}
        for _ in range(_MAX_MODEL_CALLS + 1):
            outputs = self.outputs(function, await self._call(function, request, call))
            if (question := outputs.get("_ask_model")) is None:
                return outputs
            if not isinstance(question, dict) or "messages" not in question:
                raise self.error(f"{function} should give _ask_model as an object with messages.")
            if len(answers := context.setdefault("_model_answers", [])) < _MAX_MODEL_CALLS:
                answers.append(await ask_model(call, question.pop("messages"), **question))
        raise self.error(f"{function} asked a model more than {_MAX_MODEL_CALLS} times.")

    async def _call(self, function: str, request: dict[str, Any], call: NodeCall) -> Any:
        try:
            return await self._execute(function, request, call)
        except _QuotingError as error:
            if call.run.shared.origin == Origin():
                raise
            # All sessions share the process, and a failure reaches this one's sender and prompts.
            call.run.emit(Printed(*call.place, f"{error.message}\n"))
            raise self.error(error.unquoted, error.kind) from None

    @abstractmethod
    async def _execute(self, function: str, request: dict[str, Any], call: NodeCall) -> Any:
        """Sends one request to an operator, and gives its result."""

    def _encode(self, message: Any) -> bytes:
        try:
            return json.dumps(message, allow_nan=False).encode()
        except (TypeError, ValueError) as error:
            raise self.error(f"its inputs must be JSON data: {error}.") from None

    async def _launch(self, child: AsyncChild, command: Sequence[str]) -> None:
        # A Python child that forgets to flush would otherwise seem to hang.
        ours = {"AGENARC_PLUGIN_DIR": str(self.plugin.folder), "PYTHONUNBUFFERED": "1"}
        env = os.environ | ours | {name: str(value) for name, value in self.config.env.items()}
        try:
            await child.start(_resolve(command, self.plugin), joins_guard=True, env=env)
        except (OSError, ValueError) as error:
            raise self.error(f"cannot run {command[0]}: {error}") from error

    @abstractmethod
    async def _drop(self, child: AsyncChild | None) -> None:
        """Kills the child, so that the next call starts afresh."""

    @asynccontextmanager
    async def _limit(self, child: AsyncChild | None, what: str, key: str) -> AsyncIterator[None]:
        """Allows the block `config.KEY` seconds, and drops a child that is late or broken."""
        seconds = getattr(self.config, key)
        try:
            async with asyncio.timeout(seconds):
                yield
            return
        except TimeoutError:
            advice = f"To allow longer, raise config.{key} in its agenarc.json."
            problem, kind = f"no answer to {what} in {seconds:g} s. {advice}", "timeout"
        except Broken as broken:
            problem, kind = broken.problem, broken.kind
        except asyncio.CancelledError:
            await self._drop(child)  # It is still at work on a call that nobody waits for.
            raise
        if child and kind == "Crash" and not child.exited.done():
            await child.settle()
        if child and kind == "Crash" and child.exited.done():
            problem = _how_it_ended(child.exit_code)
        await self._drop(child)
        raise self._failure(problem, child, kind) from None

    def _failure(
        self, problem: str, child: AsyncChild | None, kind: str = "PluginError"
    ) -> PluginError:
        """Makes an error that ends with the child's standard error."""
        unquoted = "it broke the protocol." if kind == "ProtocolError" else problem
        if child and (text := self._shown(child.output).strip()):
            problem += f" Its standard error:\n{text}"
        if problem == unquoted:
            return self.error(problem, kind)
        return _QuotingError(self.plugin.name, problem, kind, unquoted)

    def _show_output(self, child: AsyncChild | None, call: NodeCall) -> None:
        if child and (lines := child.take_lines()):
            call.run.emit(Printed(*call.place, self._shown(lines)))

    def _shown(self, output: bytes) -> str:
        hidden = self._secrets.text(output.decode(errors="replace"))
        return tail(hidden.encode(), _SHOWN_OUTPUT_BYTES).decode(errors="replace")


def _resolve(command: Sequence[str], plugin: Plugin) -> list[str]:
    """Gives the plugin's own files their full paths, since it runs in the engine's folder."""
    paths = [plugin.folder / word for word in command]
    words = [str(p) if os.path.isfile(p) else w for w, p in zip(command, paths, strict=True)]  # noqa: PTH113
    if words[0] in ("python", "python3") and not shutil.which(words[0]):
        words[0] = sys.executable
    return words


def _how_it_ended(code: int) -> str:
    if code >= 0:
        return f"its process exited with code {code}."
    names = {known.value: known.name for known in signal.Signals}
    return f"its process was killed by {names.get(-code, f'signal {-code}')}."


def check_size(message: bytearray) -> None:
    if len(message) > _MAX_MESSAGE_MB * 2**20:
        raise Broken(f"it sent a message of over {_MAX_MESSAGE_MB} MB.")


def decode(data: bytes, secrets: Secrets) -> Any:
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        raise Broken(f"it sent something that is not JSON: {excerpt(data, secrets)}") from None
    if nested_too_deeply(value):
        raise Broken(f"it sent JSON nested more than {MAX_NESTING} levels deep.")
    return value


def excerpt(data: bytes, secrets: Secrets) -> str:
    """Quotes the start of a message on one line."""
    text = data[: 100 * _EXCERPT_CHARACTERS].decode(errors="replace")
    return repr(" ".join(secrets.shorten(text, _EXCERPT_CHARACTERS).split()))
