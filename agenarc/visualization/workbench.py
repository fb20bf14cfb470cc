"""What every open page shares: the current chat, the run under way, and the events that wait."""

import asyncio
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from uuid import uuid4

from agenarc._base.secrets import Secrets
from agenarc.engine import Plan
from agenarc.errors import AgenArcError
from agenarc.operators import load_model_sdk
from agenarc.plugins import EventSources, Webhook
from agenarc.runtime import learn_secrets
from agenarc.runtime.events import event_inputs
from agenarc.visualization.cases import why_unsavable
from agenarc.visualization.chat import Chat, Mode
from agenarc.visualization.history import RunHistory
from agenarc.visualization.tapes import TapeShelf
from agenarc.visualization.trace import Data, Publish, Trace
from agenarc.visualization.workspace import Workspace

_MOST_WAITING_EVENTS = 100
_WEBHOOK_ADVICE = "A webhook listens only under `agenarc serve`. Here, send its JSON in the chat."


class Workbench:
    """Runs the turns of the current chat, one at a time, on the bundle as it then is on disk.

    `publish` sends an update to the pages. The runtime of every chat adds to the same `secrets`.
    """

    def __init__(
        self,
        workspace: Workspace,
        given_tape: Path | None,
        secrets: Secrets,
        publish: Publish,
        allow_hosts: Sequence[str],
    ) -> None:
        self.workspace = workspace
        self.secrets = secrets
        self.tapes = TapeShelf(workspace, given_tape, secrets)
        self.chat = Chat("tape", self.tapes, secrets, allow_hosts)
        self._allow_hosts = allow_hosts
        self.history = RunHistory(workspace)
        self._sources: EventSources | None = None
        self._waiting: deque[Data] = deque()
        self._publish = publish
        self._running: asyncio.Task[None] | None = None

    async def aclose(self) -> None:
        await self._stop_sources()
        await self.stop()
        await self.chat.aclose()

    def state(self) -> Data:
        """Makes the update that tells a page all but the content of the runs."""
        chat = self.chat
        state = self.tapes.describe(chat.tape) | {
            "mode": chat.mode,
            "tapeProblem": None,
            "expected": [],
            "providers": chat.config.provider_names(),
            "runs": [trace.id for trace in chat.shown],
            "busy": self._running is not None,
            "unsavable": why_unsavable(self.workspace, chat),
            "listening": self._sources is not None,
        }
        if chat.mode == "tape" and not self._running:
            state |= chat.forecast()
        return {"kind": "session", "session": state}

    def announce(self) -> None:
        self._publish(self.state())

    def require_idle(self) -> None:
        if self._running:
            raise AgenArcError("A run is going on. Wait for it, or stop it.")

    async def new_chat(
        self, mode: Mode, tape: str | None = None, earlier: Trace | None = None
    ) -> None:
        """Begins a new chat. For `tape`, "" is the blank tape, and None the one last played."""
        self.require_idle()
        played = self.tapes.played if tape is None else self.tapes.find(tape)
        if mode == "record" and not self.workspace.takes_files:
            raise AgenArcError("A zip or a bare flow has no folder to keep a recording in.")
        await self.stop_events()
        self.require_idle()
        self.tapes.played = played
        old, self.chat = self.chat, Chat(mode, self.tapes, self.secrets, self._allow_hosts, earlier)
        self.announce()
        await old.aclose()

    def retry(self) -> None:
        """Sends the last message again. The new run takes the old one's place in the chat."""
        last = self.chat.shown[-1]
        self.send(last.payload, last.event, instead_of=last)

    async def resume(self, id: str) -> None:
        """Finishes a stopped run, or goes on with the conversation that a finished one left."""
        self.require_idle()
        trace = await self.history.trace(self.chat.runtime, id)
        if trace.status == "failed":
            raise AgenArcError("A failed run cannot be resumed. Send its message again.")
        if not self.chat.shown or self.chat.shown[-1] is not trace:
            await self.new_chat(self.chat.mode, earlier=trace)
            self._show(trace)
        if trace.status == "interrupted":
            self.send(trace.payload, trace.event, stopped_id=trace.id)

    async def stop(self) -> None:
        if running := self._running:
            await asyncio.sleep(0)  # A task that is cancelled before it begins cleans nothing up.
            running.cancel()
            await asyncio.wait([running])

    async def start_events(self) -> None:
        with self.workspace.open_plan() as plan:
            sources = self._sources or self.chat.runtime.event_sources(self._add_event)
            await self.chat.start(sources.start(plan))
            self._sources = sources
        self.announce()
        if any(isinstance(source, Webhook) for source in sources.running.values()):
            self._publish({"kind": "notice", "text": _WEBHOOK_ADVICE})

    async def stop_events(self) -> None:
        await self._stop_sources()
        self.announce()

    async def _stop_sources(self) -> None:
        sources, self._sources = self._sources, None
        if sources:
            await self.chat.start(sources.stop())
        self._waiting.clear()

    async def _add_event(self, node: str, event: Data) -> None:
        if len(self._waiting) == _MOST_WAITING_EVENTS:
            raise AgenArcError(f"{_MOST_WAITING_EVENTS} events are waiting already.")
        self._waiting.append(event)
        self._take_event()

    def _take_event(self) -> None:
        while self._waiting and not self._running:
            event = self._waiting.popleft()
            try:
                self.send(event_inputs(event)["payload"], event)
            except AgenArcError as error:
                self._publish({"kind": "notice", "text": f"An event was dropped: {error}"})

    def send(
        self,
        payload: Any,
        event: Data | None,
        instead_of: Trace | None = None,
        stopped_id: str = "",
    ) -> None:
        """Starts a turn, or raises if the flow or its tape cannot be used."""
        self.require_idle()
        chat, resumes = self.chat, bool(stopped_id)
        stored = chat.runtime.checkpoints.find(stopped_id) if stopped_id else None
        with ExitStack() as opened:
            plan = opened.enter_context(self.workspace.open_plan(stored))
            chat.prepare_turn(resumes)
            # The page is shown the message before the runtime has seen the plan.
            learn_secrets(self.secrets, plan, config=chat.config)
            run_id, conversation = stopped_id or str(uuid4()), chat.conversation
            trace = Trace(run_id, plan, payload, self.secrets, event, conversation, self._publish)
            self._running = chat.start(self._run(plan, trace, resumes, opened.pop_all()))
        self._show(trace, instead_of)

    async def _run(self, plan: Plan, trace: Trace, resumes: bool, opened: ExitStack) -> None:
        """Runs a turn to its end. Whatever goes wrong is told by the trace."""
        try:
            with opened:
                if plan.calls_model:
                    # It takes a second, which would block the server and pass for a call's time.
                    await asyncio.to_thread(load_model_sdk)
                if self._sources:
                    await self._sources.start(plan)  # An edited source is started anew.
                await self.chat.run_turn(plan, trace, resumes)
        except (Exception, asyncio.CancelledError) as error:
            stored = self.chat.runtime.checkpoints.get(trace.id)
            reason = str(error) if isinstance(error, AgenArcError) else repr(error)
            if isinstance(error, asyncio.CancelledError):
                reason = "" if stored else "It was stopped before it began."
            trace.end(stored.status if stored else "failed", reason or None)
        finally:
            self._running = None
            self._show(trace)
            self._take_event()

    def _show(self, trace: Trace, instead_of: Trace | None = None) -> None:
        self.history.keep(trace)
        self.chat.show(trace, instead_of)
        self.announce()
        self._publish(trace.as_update())
