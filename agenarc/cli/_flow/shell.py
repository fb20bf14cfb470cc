"""The loop behind `agenarc shell`."""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from functools import partial
from pathlib import Path
from typing import Any

from agenarc._base.documents import read_text, write_atomically
from agenarc._base.secrets import Secrets
from agenarc._base.values import parse_json
from agenarc.cli import note
from agenarc.cli._flow.approvals import edited
from agenarc.cli._flow.display import Display, outline, show_warnings
from agenarc.cli._flow.options import RunMode
from agenarc.config import home
from agenarc.engine import Decision
from agenarc.errors import EXIT_FAILED, EXIT_PASSED, AgenArcError, did_you_mean
from agenarc.runtime import Conversation, LiveFlow, RunResult

_QUIT = (":quit", ":exit", ":q", "quit", "exit", "q")
_COMMANDS = {
    ":allow": "[JSON]: allow the first request that waits, or this one in its place",
    ":deny": "[REASON]: deny it",
    ":reset": "forget the conversation",
    ":info": "describe the bundle",
    ":logs": "show or hide Log nodes",
    ":results": "show or hide each node's outputs",
    ":load": "PATH: talk to another bundle",
    ":mode": "sync|async: run one node at a time, or overlap them",
    ":help": "show this list",
    ":quit": "leave (also Ctrl-D)",
}
_HISTORY_LINES = 1000


class Shell:
    """Sends each line to the flow, unless it is one of the shell's own commands."""

    _flow: LiveFlow

    def __init__(self, conversation: Conversation, *, logs: bool, results: bool) -> None:
        self._conversation = conversation
        self._runtime = conversation.runtime
        self._shows = {":logs": logs, ":results": results}
        self._bundles = ExitStack()
        self._interactive = sys.stdin.isatty()

    def converse(self, bundle: Path) -> int:
        """Reads lines until the end. If they were piped in, a failed turn fails the command."""
        exit_code = EXIT_PASSED
        with self._bundles, asyncio.Runner() as loop, _line_editing(self._runtime.secrets):
            self._load(bundle)
            if self._interactive:
                note(f"Talking to {bundle}. :help lists the commands.")
            try:
                for line in self._lines():
                    exit_code = max(exit_code, self._handle(line, loop))
                for run_id in self._conversation.waiting.values():
                    note(f"To go on: agenarc resume {run_id} --allow, or --deny")
                    exit_code = max(exit_code, EXIT_FAILED)
            finally:
                with redirect_stdout(sys.stderr):
                    loop.run(self._runtime.aclose())
        return EXIT_PASSED if self._interactive else exit_code

    def _lines(self) -> Iterator[str]:
        while True:
            try:
                line = input("agenarc> " if self._interactive else "")
            except EOFError:
                return
            except KeyboardInterrupt:
                if not self._interactive:
                    raise
                print()
                continue
            line = line.removeprefix("\ufeff").strip()
            if line in _QUIT:
                return
            if line:
                yield line

    def _handle(self, line: str, loop: asyncio.Runner) -> int:
        try:
            if line[0] == ":" and line[1:2].isalpha():
                name, _, argument = line.partition(" ")
                if name in (":allow", ":deny"):
                    return loop.run(self._decide(name == ":allow", argument.strip()))
                self._command(name, argument.strip())
                return EXIT_PASSED
            return loop.run(self._turn(parse_json(line, "this line") if line[0] == "{" else line))
        except AgenArcError as error:
            note(f"error: {error}")
            return error.exit_code
        except KeyboardInterrupt:
            if not self._interactive:
                raise
            note("\nStopped.")
            return EXIT_FAILED

    async def _turn(self, payload: Any) -> int:
        conversation = self._conversation
        exit_code = await self._go_on_if_expired()
        if conversation.waiting:
            raise AgenArcError("the last turn waits, so this was not sent. Type :allow or :deny.")
        with redirect_stdout(sys.stderr):  # What plugins print is no part of an answer.
            await self._flow.refresh(self._runtime)
        sending = partial(conversation.send, self._flow.plan, payload)
        return max(exit_code, await self._show(sending))

    async def _decide(self, allow: bool, text: str) -> int:
        conversation = self._conversation
        if not (pending := conversation.approvals()):
            await self._go_on_if_expired()
            raise AgenArcError("nothing waits for a decision.")
        edit = edited(text, "this line") if allow and text else None
        decision = Decision(allow, edit, "" if allow else text)
        return await self._show(
            partial(conversation.decide, self._flow.plan, pending[0].id, decision)
        )

    async def _go_on_if_expired(self) -> int:
        conversation = self._conversation
        if not conversation.waiting or conversation.approvals():
            return EXIT_PASSED
        note("The request has expired, or was decided elsewhere.")
        (run_id,) = conversation.waiting.values()
        return await self._show(partial(conversation.resume, self._flow.plan, run_id))

    async def _show(self, turn: Callable[..., Awaitable[RunResult]]) -> int:
        verbose, logs = self._shows[":results"], self._shows[":logs"]
        display = Display(self._flow.plan, self._runtime.secrets, verbose, logs=logs)
        with redirect_stdout(sys.stderr):
            result = await turn(listener=display)
        display.finish(result)
        if result.status == "waiting":
            note("Type :allow or :deny.")
        return EXIT_PASSED if result.status in ("success", "waiting") else EXIT_FAILED

    def _command(self, name: str, argument: str) -> None:
        if name == ":reset":
            self._conversation.reset()
            note("The conversation is forgotten.")
        elif name == ":info":
            print(outline(self._flow.plan))
        elif name in self._shows:
            self._shows[name] = not self._shows[name]
            note(f"{name[1:].title()} are {'on' if self._shows[name] else 'off'}.")
        elif name == ":load" and argument:
            self._load(Path(argument).expanduser())
            note(f"Talking to {argument}.")
        elif name == ":mode" and argument in list(RunMode):
            self._conversation.concurrency = RunMode(argument).concurrency
            note(f"The mode is {argument}.")
        elif name == ":help":
            print("\n".join(f"{command:9}{meaning}" for command, meaning in _COMMANDS.items()))
        elif name in _COMMANDS:
            raise AgenArcError(f"usage: {name} {_COMMANDS[name]}")
        else:
            raise AgenArcError(f"unknown command {name}.{did_you_mean(name, _COMMANDS)} Try :help.")

    def _load(self, bundle: Path) -> None:
        self._flow = self._bundles.enter_context(LiveFlow(bundle, note, always_pinned=False))
        self._conversation.reset()
        show_warnings(self._flow.plan)


@contextmanager
def _line_editing(secrets: Secrets) -> Iterator[None]:
    """Turns on arrow keys and a lasting history. The Windows console has editing of its own."""
    if not sys.stdin.isatty() or sys.platform == "win32":
        yield
        return
    import readline

    path = home() / "history"
    with suppress(AgenArcError):
        for line in read_text(path).splitlines():
            readline.add_history(line)
    try:
        yield
    finally:
        numbers = range(1, readline.get_current_history_length() + 1)[-_HISTORY_LINES:]
        text = "".join(f"{readline.get_history_item(number)}\n" for number in numbers)
        with suppress(AgenArcError):
            secrets.add_fields(text)
            write_atomically(path, secrets.text(text).encode(errors="replace"), mode=0o600)
