"""What every open page shares: the current chat, the run under way, and the events that wait."""

import asyncio
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from agenarc._base.secrets import Secrets
from agenarc.config import get_config
from agenarc.engine import Decision, Plan
from agenarc.errors import AgenArcError
from agenarc.operators import HOW_TO_GET_A_MODEL, load_model_sdk
from agenarc.plugins import EventSources, Webhook
from agenarc.runtime import SessionWaits, learn_secrets, session_of
from agenarc.runtime.events import event_inputs
from agenarc.visualization.cases import why_unsavable
from agenarc.visualization.chat import NO_PROVIDER, Chat, Mode
from agenarc.visualization.history import RunHistory
from agenarc.visualization.questions import Answers, answer_to
from agenarc.visualization.speakers import event_from, speaker_of
from agenarc.visualization.tapes import TapeShelf
from agenarc.visualization.testing import CaseBench
from agenarc.visualization.trace import Data, Publish, Trace
from agenarc.visualization.workspace import Workspace

_MOST_WAITING_EVENTS = 100
_WEBHOOK_ADVICE = "A webhook listens only under `agenarc serve`. Here, send its JSON in the chat."
_UNSAVED = (
    "It has not been saved as a test in full, and its model calls are kept nowhere else. "
    "Its runs stay under Runs."
)
_GOES_LIVE = (
    "This run was live, so no tape has the rest of it. Going on calls your provider, "
    "and uses your stored memory."
)
_FLOW_CHANGED = "The flow has changed since this run began. Undo that, or start a new conversation."
_NEW_PROVIDER = "Your provider was set up after this conversation began. Start a new one."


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
        self.cases = CaseBench(workspace, secrets, publish)
        self._sources: EventSources | None = None
        self._waiting: deque[Data] = deque()
        self._publish = publish
        self._running: asyncio.Task[None] | None = None

    async def aclose(self) -> None:
        await self._stop_sources()
        await self.stop()
        await self.cases.stop_tests()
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
        self,
        mode: Mode,
        tape: str | None = None,
        earlier: Trace | None = None,
        answers: Answers = (),
    ) -> None:
        """Begins a new chat. For `tape`, "" is the blank tape, and None the one last played."""
        self.require_idle()
        played = self.tapes.played if tape is None else self.tapes.find(tape)
        if mode == "record" and not self.workspace.takes_files:
            raise AgenArcError("A zip or a bare flow has no folder to keep a recording in.")
        is_kept = self.chat.is_saved and not self.chat.turns_left_out
        if self.chat.mode == "live" and self.chat.turns and not is_kept:
            answer_to(answers, "Leave the live conversation?", _UNSAVED, leave="Leave it")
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

    async def resume(self, id: str, answers: Answers = ()) -> None:
        """Finishes a stopped run, or goes on with the conversation that a finished one left."""
        self.require_idle()
        trace = await self.history.trace(self.chat.runtime, id)
        if trace.status == "failed":
            raise AgenArcError("A failed run cannot be resumed. Send its message again.")
        if trace.status not in ("success", "partial"):
            await self._go_on(trace, None, answers)
        elif not self.chat.shown or self.chat.shown[-1].id != trace.id:
            await self.new_chat(self.chat.mode, earlier=trace, answers=answers)
            self._show(trace)

    async def decide(
        self, id: str, allow: bool, request: Any = None, reason: str = "", answers: Answers = ()
    ) -> None:
        """Allows, edits or denies a request, and goes on with the run that waits for it."""
        self.require_idle()
        decision, runtime = Decision(allow, request, reason), self.chat.runtime
        asked = runtime.checkpoints.approvals.check(id, decision)
        await self._go_on(await self.history.trace(runtime, asked.run_id), (id, decision), answers)

    async def _go_on(
        self, trace: Trace, verdict: tuple[str, Decision] | None, answers: Answers
    ) -> None:
        """Goes on with a run as it began: live, or on its own tape. Anything else would fail it."""
        stored = self.chat.runtime.checkpoints.find(trace.id)
        if stored.status == "running":
            raise AgenArcError("Another program is running it. Wait for that, or stop it.")
        shown = [each.id for each in self.chat.shown]
        if trace.id not in (*shown[-1:], *self.chat.conversation.waiting.values()):
            played = stored.settings["tape"]
            tape = self.tapes.name_for(Path(played["path"])) if played else None
            with self.history.open_to_resume(stored) as plan:
                if plan.digest != stored.settings["flow"]:
                    raise AgenArcError(_FLOW_CHANGED)
                if not played:
                    self._require_provider(plan)
            if not played and self.chat.mode == "tape":
                answer_to(answers, "Go on live?", _GOES_LIVE, live="Go on live")
            await self.new_chat("tape" if played else "live", tape, answers=answers)
        self.require_idle()
        with ExitStack() as opened:
            plan = opened.enter_context(self.history.open_to_resume(stored))
            if plan.digest != stored.settings["flow"]:
                raise AgenArcError(_FLOW_CHANGED)
            self.chat.prepare_turn(stored, verdict[1] if verdict else None)
            again = self._new_trace(trace.id, plan, trace.payload, trace.event)
            self._running = self.chat.start(self._run(again, opened.pop_all(), True, verdict))
        self._show(again)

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
        """Starts the first event whose session does not wait for an approval."""
        for event in list(self._waiting):
            if self._running:
                return
            try:
                self.send(event_inputs(event)["payload"], event)
            except SessionWaits:
                continue
            except AgenArcError as error:
                self._publish({"kind": "notice", "text": f"An event was dropped: {error}"})
            self._waiting.remove(event)

    def send(
        self,
        payload: Any,
        event: Data | None = None,
        user: str = "",
        instead_of: Trace | None = None,
    ) -> None:
        """Starts a turn, or raises if the flow or its tape cannot be used."""
        self.require_idle()
        chat = self.chat
        with ExitStack() as opened:
            plan = opened.enter_context(self.workspace.open_plan())
            if event is None:
                earlier = next((each for each in reversed(chat.shown) if each.user == user), None)
                event = event_from(plan, payload, user, earlier)
            trace = self._new_trace(str(uuid4()), plan, payload, event)
            if trace.session in chat.conversation.waiting:
                raise SessionWaits("This conversation waits for an approval. Decide that first.")
            if chat.mode != "tape":
                self._require_provider(plan)
            chat.prepare_turn(None, None)
            self._running = chat.start(self._run(trace, opened.pop_all()))
        self._show(trace, instead_of)

    def _require_provider(self, plan: Plan) -> None:
        if plan.calls_model and not self.chat.config.provider_names():
            is_new = get_config().provider_names()
            raise AgenArcError(_NEW_PROVIDER if is_new else NO_PROVIDER)

    def _new_trace(self, run_id: str, plan: Plan, payload: Any, event: Data | None) -> Trace:
        # The page is shown the message before the runtime has seen the plan.
        learn_secrets(self.secrets, plan, config=self.chat.config)
        conversation = self.chat.conversation
        trace = Trace(run_id, plan, payload, self.secrets, event, conversation, self._publish)
        trace.session = "" if event is None else session_of(plan, event)
        trace.user = speaker_of(plan, trace.session, event)
        return trace

    async def _run(
        self,
        trace: Trace,
        opened: ExitStack,
        resumes: bool = False,
        verdict: tuple[str, Decision] | None = None,
    ) -> None:
        """Runs a turn to its end. Whatever goes wrong is told by the trace."""
        plan, runtime = trace.plan, self.chat.runtime
        try:
            with opened:
                if plan.calls_model:
                    # It takes a second, which would block the server and pass for a call's time.
                    await asyncio.to_thread(load_model_sdk)
                if self._sources:
                    await self._sources.start(plan)  # An edited source is started anew.
                await self.chat.run_turn(plan, trace, resumes, verdict)
        except (Exception, asyncio.CancelledError) as error:
            stored = runtime.checkpoints.get(trace.id)
            reason = str(error) if isinstance(error, AgenArcError) else repr(error)
            if isinstance(error, asyncio.CancelledError):
                reason = "" if stored else "It was stopped before it began."
            reason = reason.replace(HOW_TO_GET_A_MODEL, "Mend that, or switch to Tape.")
            trace.end(stored.status if stored else "failed", reason or None)
        finally:
            self._running = None
            with suppress(AgenArcError):  # The trace has told of a store that cannot be used.
                trace.note_approvals(runtime.checkpoints.approvals.pending(trace.id))
                self.history.keep_flow(runtime, plan)
            self._show(trace)
            self._take_event()

    def _show(self, trace: Trace, instead_of: Trace | None = None) -> None:
        self.history.keep(trace)
        self.chat.show(trace, instead_of)
        self.announce()
        self._publish(trace.as_update())
