"""What plugins in another process have in common, whichever way they are reached."""

import json
import os
import shutil
import signal
import sys
from collections.abc import Collection, Sequence
from typing import Any

from agenarc._base.process.async_child import AsyncChild
from agenarc._base.process.group import tail
from agenarc._base.secrets import Secrets
from agenarc._base.values import MAX_NESTING, nested_too_deeply
from agenarc.engine import NodeCall
from agenarc.engine.events import Printed
from agenarc.plugins.discovery import Plugin
from agenarc.plugins.errors import PluginError, no_such_operator
from agenarc.plugins.loaded import Loaded
from agenarc.plugins.node import own_config

MAX_MESSAGE_BYTES = 32 * 2**20

_EXCERPT_CHARACTERS = 200
_SHOWN_OUTPUT_BYTES = 4000


class Broken(Exception):
    """The other side has left the protocol, and cannot be trusted with another call."""

    def __init__(self, problem: str, kind: str = "ProtocolError") -> None:
        self.problem = problem
        self.kind = kind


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

    def _request(self, function: str, call: NodeCall) -> dict[str, Any]:
        context = {"_node_config": call.config} if own_config(call.config) else {}
        return {"inputs": self.inputs(function, call), "context": context}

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

    async def _failure(self, broken: Broken, child: AsyncChild | None) -> PluginError:
        if child:
            await child.kill()
        return self.error(broken.problem + self._last_words(child), broken.kind)

    def _last_words(self, child: AsyncChild | None) -> str:
        text = self._shown(child.output).strip() if child else ""
        return f" Its standard error:\n{text}" if text else ""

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


def crashed(child: AsyncChild) -> Broken:
    if (code := child.exit_code) >= 0:
        return Broken(f"its process exited with code {code}.", "Crash")
    names = {known.value: known.name for known in signal.Signals}
    return Broken(f"its process was killed by {names.get(-code, f'signal {-code}')}.", "Crash")


def too_slow(what: str, seconds: float, setting: str) -> Broken:
    advice = f"To allow longer, raise config.{setting} in its agenarc.json."
    return Broken(f"no answer to {what} in {seconds:g} s. {advice}", "timeout")


def too_large() -> Broken:
    return Broken(f"it sent a message of over {MAX_MESSAGE_BYTES // 2**20} MB.")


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
