"""The conversation that every open page shares, and its runs, one at a time."""

import asyncio
import os
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any
from uuid import uuid4

from agenarc._base.paths import TAPE_SUFFIX
from agenarc._base.secrets import Secrets, may_name_a_secret
from agenarc.engine import Plan
from agenarc.errors import AgenArcError, FileError
from agenarc.plugins import EventSources, Webhook
from agenarc.runtime import RunResult, TapeLink, open_flow, open_flow_of
from agenarc.runtime.events import event_inputs, without_event
from agenarc.visualization import history, tapes
from agenarc.visualization.cases import why_unsavable
from agenarc.visualization.conversation import Conversation, Mode
from agenarc.visualization.trace import Data, Trace
from agenarc.visualization.workspace import Workspace

_MOST_TRACES = 100
_MOST_WAITING_EVENTS = 100


class Session:
    """`publish` sends an update to the pages. Each run uses the bundle as it then is on disk."""

    def __init__(
        self, workspace: Workspace, given_tape: Path | None, publish: Callable[[Data], None]
    ) -> None:
        self.workspace = workspace
        self.redactor = Secrets()
        self.traces: dict[str, Trace] = {}
        self.shown: deque[Trace] = deque(maxlen=_MOST_TRACES)
        """The conversation's runs, those that failed or were stopped too."""
        self._given_tape = given_tape
        self._publish = publish
        self._running: asyncio.Task[None] | None = None
        self._sources: EventSources | None = None
        self._events: deque[Data] = deque()
        self._unzipped = ExitStack()
        self._zipped_plan: Plan | None = None
        self._played = given_tape or next(iter(self.tapes.values()), None)
        self.conversation = self._new_conversation("tape")

    async def aclose(self) -> None:
        await self.stop_events()
        await self.stop()
        await self.conversation.aclose()
        self._unzipped.close()

    @property
    def tapes(self) -> dict[str, Path]:
        return tapes.find_tapes(self.workspace, self._given_tape)

    @property
    def tape_is_writable(self) -> bool:
        tape, workspace = self.conversation.tape, self.workspace
        return workspace.takes_files and (not tape or tape.is_relative_to(workspace.root))

    def as_data(self) -> Data:
        conversation, known = self.conversation, self.tapes
        name = next((name for name, path in known.items() if path == conversation.tape), None)
        if conversation.tape and not name:  # It is yet to be recorded, or has been deleted.
            name = Path(os.path.relpath(conversation.tape, self.workspace.root)).as_posix()
            known[name] = conversation.tape
        expected, problem = [], None
        if conversation.mode == "tape" and not self._running:
            try:
                expected = tapes.expected_messages(conversation.player_for_next_turn())
            except FileError as error:
                problem = str(error)
        return {
            "mode": conversation.mode,
            "tape": name,
            "tapeIsWritable": self.tape_is_writable,
            "tapeProblem": problem,
            "tapes": list(known),
            "expected": expected,
            "providers": conversation.config.provider_names(),
            "runs": [trace.id for trace in self.shown],
            "busy": self._running is not None,
            "unsavable": why_unsavable(self.workspace, conversation),
            "listening": self._sources is not None,
        }

    def announce(self) -> None:
        self._publish({"kind": "session", "session": self.as_data()})

    @contextmanager
    def plan(self, run_id: str | None = None) -> Iterator[Plan]:
        """For a new run or a stored one. A zip is unpacked once: its plugins' files must stay."""
        path = self.workspace.location.name
        if self.workspace.is_zipped:
            self._zipped_plan = self._zipped_plan or self._unzipped.enter_context(open_flow(path))
            yield self._zipped_plan
        elif run_id:
            with open_flow_of(self.conversation.runtime.checkpoints.find(run_id)) as plan:
                yield plan
        elif not self.workspace.files():
            raise AgenArcError("There is no flow to run yet. Add some nodes first.")
        else:
            with open_flow(path) as plan:
                yield plan

    async def restart(self, mode: Mode, tape: str | None = None) -> None:
        """Begins a new conversation. An empty name is the blank tape, and None the last played."""
        self.require_idle()
        if tape and tape not in self.tapes:
            raise FileError(tape, "is not one of this bundle's tapes.")
        if mode == "record" and not self.workspace.takes_files:
            raise AgenArcError("A zip or a bare flow has no folder to keep a recording in.")
        await self.stop_events()
        self.require_idle()
        if tape is not None:
            self._played = self.tapes.get(tape)
        old, self.conversation = self.conversation, self._new_conversation(mode)
        self.shown.clear()
        self.announce()
        await old.aclose()

    def play(self, tape: Path) -> None:
        """Goes on with the same conversation on this tape."""
        self._played = self.conversation.tape = tape

    def _new_conversation(self, mode: Mode) -> Conversation:
        tape = self._played if mode == "tape" else None
        if mode == "record":
            tape = self._new_recording()
        conversation = Conversation(mode, tape)
        self.redactor.add(conversation.runtime.own_secrets.values())
        return conversation

    def _new_recording(self) -> Path:
        return self.workspace.locate(tapes.free_name(self.workspace, "recording") + TAPE_SUFFIX)

    def require_idle(self) -> None:
        if self._running:
            raise AgenArcError("A run is going on. Wait for it, or stop it.")

    def send(self, payload: Any, event: Data | None = None) -> None:
        self._start(str(uuid4()), payload, event, resumes=False)

    def retry(self) -> None:
        """Sends the last message again. The new run takes the old one's place in the chat."""
        last = self.shown[-1]
        self.send(last.payload, last.event)
        self.shown.remove(last)
        self.announce()

    async def resume(self, run_id: str) -> None:
        """Finishes a stopped run, or goes on with the conversation that a finished one left."""
        self.require_idle()
        trace = await self.trace(run_id)
        if trace.status == "failed":
            raise AgenArcError("A failed run cannot be resumed. Send its message again.")
        if not self.shown or self.shown[-1] is not trace:
            await self.restart(self.conversation.mode)
            self.conversation.is_whole = False
            self.conversation.context = trace.context
            self._show(trace)
        if trace.status == "interrupted":
            self._start(trace.id, trace.payload, trace.event, resumes=True)

    async def stop(self) -> None:
        if running := self._running:
            await asyncio.sleep(0)  # A task that is cancelled before it begins cleans nothing up.
            running.cancel()
            await asyncio.wait([running])

    async def trace(self, run_id: str) -> Trace:
        if run_id not in self.traces:
            runtime = self.conversation.runtime
            history.require_own(runtime, self.workspace.location.identity, run_id)
            with self.plan(run_id) as plan:
                self._learn_secrets(plan)
                self._keep(await history.read_back(runtime, plan, run_id, self.redactor))
        return self.traces[run_id]

    def _learn_secrets(self, plan: Plan) -> None:
        """A child or a plugin may lie outside the bundle, so its files do not tell them all."""
        secrets = self.conversation.runtime.secrets(plan)
        plain = {name for name in plan.allowed_env if not may_name_a_secret(name)}
        self.redactor.add(value for name, value in secrets.items() if name not in plain)

    def _keep(self, trace: Trace) -> None:
        self.traces[trace.id] = trace
        if len(self.traces) > _MOST_TRACES:
            del self.traces[next(iter(self.traces))]

    def _show(self, trace: Trace) -> None:
        self._keep(trace)
        if self.shown and self.shown[-1].id == trace.id:
            self.shown.pop()
        self.shown.append(trace)
        self.announce()
        self._publish({"kind": "run", "run": trace.as_data()})

    def _start(self, run_id: str, payload: Any, event: Data | None, resumes: bool) -> None:
        """Raises if the flow or its tape cannot be used. From then on, the trace tells."""
        self.require_idle()
        conversation = self.conversation
        with ExitStack() as opened:
            plan = opened.enter_context(self.plan(run_id if resumes else None))
            link = conversation.begin_run(resumes)
            self._learn_secrets(plan)
            trace = Trace(
                run_id,
                plan,
                payload,
                self.redactor,
                self._publish,
                lambda: conversation.latest_faults,
            )
            trace.event = event
            work = self._run(plan, link, trace, resumes, opened.pop_all())
        self._running = asyncio.create_task(work)
        self._show(trace)

    async def _run(
        self, plan: Plan, link: TapeLink, trace: Trace, resumes: bool, opened: ExitStack
    ) -> None:
        try:
            with opened:
                result = await self._execute(plan, link, trace, resumes)
            trace.finish(result)
            if result.status != "failed":
                self._keep_turn(trace, result)
        except (Exception, asyncio.CancelledError) as error:
            stored = self.conversation.runtime.checkpoints.get(trace.id)
            reason = str(error) if isinstance(error, AgenArcError) else repr(error)
            if isinstance(error, asyncio.CancelledError):
                reason = "" if stored else "It was stopped before it began."
            trace.end(stored.status if stored else "failed", reason or None)
        finally:
            self._running = None
            self._show(trace)
            self._take_event()

    async def _execute(self, plan: Plan, link: TapeLink, trace: Trace, resumes: bool) -> RunResult:
        conversation, runtime = self.conversation, self.conversation.runtime
        links: Data = {"tape": link, "listener": trace, "verify": conversation.verify}
        if any(step.node.type == "LLM_Task" for each in plan.family() for step in each.steps):
            # It takes a second, which would block the server and pass for the first call's time.
            await asyncio.to_thread(import_module, "agenarc.operators.models.openai_chat")
        if self._sources:
            await self._sources.start(plan)  # An edited source is started anew.
        if resumes:
            return await runtime.resume(plan, trace.id, **links)
        context = conversation.context
        inputs = {"payload": trace.payload} if trace.event is None else event_inputs(trace.event)
        inputs["_session_first_run"] = context is None
        return await runtime.run(plan, inputs, context=context, run_id=trace.id, **links)

    def _keep_turn(self, trace: Trace, result: RunResult) -> None:
        conversation = self.conversation
        if trace.event is not None:
            without_event(result.context, trace.event)
        conversation.keep(trace.payload, trace.event, result)
        if conversation.mode == "record" and conversation.calls:
            self._record(conversation)

    def _record(self, conversation: Conversation) -> None:
        """Writes the whole conversation: to a new tape if anything else has written to its own."""
        tape = conversation.tape
        if not tape or (tape.exists() and tape.read_bytes() != conversation.recorded):
            tape = conversation.tape = self._new_recording()
        tapes.write_calls(conversation.calls, tape)
        conversation.recorded = tape.read_bytes()

    async def start_events(self) -> None:
        sources = self._sources or self.conversation.runtime.event_sources(self._on_event)
        with self.plan() as plan:
            await sources.start(plan)
        self._sources = sources
        self.announce()
        if any(isinstance(source, Webhook) for source in sources.running.values()):
            advice = (
                "A webhook listens only under `agenarc serve`. Here, send its JSON in the chat."
            )
            self._publish({"kind": "notice", "text": advice})

    async def stop_events(self) -> None:
        sources, self._sources = self._sources, None
        if sources:
            await sources.stop()
            self.announce()
        self._events.clear()

    async def _on_event(self, node: str, event: Data) -> None:
        if len(self._events) == _MOST_WAITING_EVENTS:
            raise AgenArcError(f"{_MOST_WAITING_EVENTS} events are waiting already.")
        self._events.append(event)
        self._take_event()

    def _take_event(self) -> None:
        while self._events and not self._running:
            event = self._events.popleft()
            try:
                self.send(event_inputs(event)["payload"], event)
            except AgenArcError as error:
                self._publish({"kind": "notice", "text": f"An event was dropped: {error}"})
