"""The part of a fault that strikes in the agent's own process: a stop, a kill, a late tool."""

import json
import os
import re
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, is_dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

from pydantic import BaseModel

from agenarc._base.process.census import has_children
from agenarc._base.process.group import kill_tree
from agenarc.cases.mishaps import ToolRun
from agenarc.cases.sweep.delays import RetryDelay
from agenarc.cases.sweep.faults import CUTTING_OFF, Fault
from agenarc.cases.sweep.holds import CalmHold
from agenarc.cases.sweep.logbook import Logbook
from agenarc.cases.sweep.saboteur import MARK
from agenarc.cases.sweep.survey import exception_in
from agenarc.cases.sweep.tool_watch import OnEnd, ToolWatch
from agenarc.cases.targets import Stop
from agenarc.tape import Call, Request, Response, ToolCall, is_final

_OF_FRAMEWORKS = ("Context", "ContextWrapper", "Runtime", "State")
_WORD = re.compile(r"""\w+|[^\w\s"'\[\],\\]""")


@dataclass(eq=False)
class _AwaitedCall:
    """A tool call of the reply at which the fault strikes."""

    call: ToolCall
    has_begun: bool = False
    has_ended: bool = False


class Tripwire:
    """Is shown each answer on the stack of its caller, in whichever process that runs."""

    def __init__(self, fault: Fault, logbook: Logbook, has_tool_functions: bool) -> None:
        self._fault, self._logbook = fault, logbook
        self._delay, self._tools = RetryDelay(), ToolWatch(self._tool_begins)
        cues = fault.lines.cues if fault.lines else ()
        replies = (cue.reply for cue in cues if cue.reply and not is_final(cue.reply))
        self._names = {call.name for one in replies for call in one.calls if has_tool_functions}
        self._home: int | None = None
        self._stop: Stop | None = None
        self._stopping: Future[bool] | None = None
        self._asked: list[_AwaitedCall] = []
        self._lock = threading.Lock()

    def attach(self, stop: Stop) -> None:
        """Notes that the agent runs in this process, and how its turn is interrupted."""
        self._home, self._stop = os.getpid(), stop
        self._tools.look_for(self._names)

    def close(self) -> None:
        self._delay.close()
        self._tools.close()

    def on_answer(self, request: Request, response: Response) -> Response:
        self._delay.close()
        if not response.is_success or exception_in(request, response):
            self._delay.expect()
        if self._home != os.getpid() or not request.dialect:
            return response
        is_read = self._names or MARK in response.headers
        reply = Call(request, response, "played").reply if is_read else None
        asked = reply.calls if reply else ()
        self._tools.look_for((self._names - self._tools.lasting) & {call.name for call in asked})
        is_lost = response.headers.get(MARK) in CUTTING_OFF and self._fault.tool is None
        self._note_unwatched(() if is_lost else asked)
        if MARK in response.headers:
            headers = {name: value for name, value in response.headers.items() if name != MARK}
            return self._strike(replace(response, headers=headers), asked)
        if self._stopping and not self._stopping.done():  # the agent must not outrun it
            return replace(response, hold=self._until_stopped())
        return response

    def _note_unwatched(self, asked: tuple[ToolCall, ...]) -> None:
        """Takes a tool that has no function to have run whenever it is asked for."""
        for call in asked:
            if call.name in self._names - self._tools.found:
                self._logbook.add("unwatched")
                self._logbook.add("began", *ToolRun.of(call.name, call.arguments))

    def _strike(self, response: Response, asked: tuple[ToolCall, ...]) -> Response:
        kind, place = self._fault.kind, self._fault.tool
        if kind == "crash":
            self._logbook.add("struck")
            if has_children():
                kill_tree(os.getpid())
            os.kill(os.getpid(), signal.SIGKILL)
        if kind == "interrupt" and place is None:
            half = len(response.chunks) // 2
            chunks = [*response.chunks[:half], b"".join(response.chunks[half:])]
            return replace(response, chunks=chunks, hold=self._until_stopped())
        meant = asked if place is None else asked[place : place + 1]
        if unseen := [call.name for call in meant if call.name not in self._tools.found]:
            self._logbook.add("unseen", unseen[0])
            if place == 0:  # the agent's next wait is the likeliest to be that tool's
                return replace(response, hold=_Tripping(self._interrupt))
        else:
            self._asked = [_AwaitedCall(call) for call in asked]
        return response

    def _until_stopped(self) -> CalmHold:
        def is_needed() -> bool:
            return not (self._stopping and self._stopping.done())

        return CalmHold(is_needed, self._interrupt, outlasts_timers=True)

    def _interrupt(self) -> None:
        assert self._stop
        if self._stopping is None:
            self._stopping = self._stop(partial(self._logbook.add, "struck"))

    def _tool_begins(self, name: str, arguments: list[Any], is_taped: bool, depth: int) -> OnEnd:
        given = _as_text(arguments)
        if not is_taped:  # the tape has the others
            self._logbook.add("began", *ToolRun.of(name, given, depth))
        with self._lock:
            asked = () if depth else self._asked
            waiting = [one for one in asked if one.call.name == name and not one.has_begun]
            own = max(waiting, key=lambda one: _likeness(one.call.args, given), default=None)
            if own:
                own.has_begun = True
        return lambda: self._hold_for(own) if own else None

    def _hold_for(self, own: _AwaitedCall) -> CalmHold | None:
        place = self._asked.index(own)
        if self._fault.kind == "interrupt":
            return self._until_stopped() if place == self._fault.tool else None
        later = self._asked[place + 1 :]

        def on_end() -> None:
            if any(one.has_ended for one in later):
                self._logbook.add("struck")
            own.has_ended = True

        if not later:
            on_end()
            return None
        return CalmHold(lambda: any(o.has_begun and not o.has_ended for o in later), on_end=on_end)


@dataclass
class _Tripping:
    """A hold that only sets something off."""

    wait: Callable[[], None]

    async def wait_async(self) -> None:
        self.wait()


def _as_data(value: Any, depth: int = 8) -> Any:
    """Gives what a model could have written of a value. The rest differs from call to call."""
    if type(value).__name__.endswith(_OF_FRAMEWORKS) or not depth:
        return None
    if isinstance(value, BaseModel) or is_dataclass(value):
        value = getattr(value, "__dict__", None)
    if isinstance(value, dict):
        return sorted([str(key), str(_as_data(item, depth - 1))] for key, item in value.items())
    if isinstance(value, list | tuple):
        return [_as_data(item, depth - 1) for item in value]
    return value if isinstance(value, str | int | float) else None


def _as_text(arguments: Any) -> str:
    return json.dumps(_as_data(arguments), ensure_ascii=False)


def _likeness(args: Any, given: str) -> int:
    """Tells calls of one tool apart, though a framework may convert or add to their arguments.

    It goes by whole words and their neighbours, since `tea` is not `teapot`, nor `to` `from`.
    """
    asked, received = ({*w, *pairwise(w)} for w in map(_WORD.findall, (_as_text([args]), given)))
    return len(asked & received) - len(asked - received)
