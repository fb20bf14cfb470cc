"""The chat with a flow: who answers its model calls, and what has been said so far."""

import asyncio
from collections import deque
from collections.abc import Coroutine, Sequence
from contextlib import ExitStack, suppress
from contextvars import Context
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, NamedTuple

from agenarc._base.secrets import Secrets
from agenarc._base.values import as_data
from agenarc.config import get_config
from agenarc.engine import Decision, Plan, StoredRun
from agenarc.engine.state import ExecutionContext
from agenarc.errors import FileError, RunFailed
from agenarc.operators import MemoryStore
from agenarc.runtime import Conversation, RunResult, Runtime, TapeLink
from agenarc.runtime.events import without_event
from agenarc.tape import ALLOW_BY_OPTION, Call, Player, Recorder, Seal, Tape, read_tape, sealed
from agenarc.visualization.tapes import BLANK_TAPE, TapeShelf, expected_messages
from agenarc.visualization.trace import MOST_TRACES, Data, Trace

Mode = Literal["tape", "live", "record"]
NO_PROVIDER = "No provider is set up. Run `agenarc init` in a terminal, and then try again."

_OF_ONE_TURN = ("payload", "_session_first_run")


class KeptTurn(NamedTuple):
    """A turn that did not fail, with all that a case needs of it."""

    run_id: str
    payload: Any
    event: Data | None
    decision: Decision | None
    """With one, it is the rest of a run that waited for an approval."""
    asker: str
    """The node whose request was decided, if its run had several."""
    status: str
    answer: Any
    path: list[str]
    node_ids: list[str]
    calls: list[Call]


class Chat:
    """Its users' conversations in one mode. It may go on from what an `earlier` run left.

    Live calls go through a recorder too, so that any chat can become a case afterwards. Unless
    it is live, one seal holds the flow's plugins and scripts for as long as the chat lasts.
    """

    def __init__(
        self,
        mode: Mode,
        tapes: TapeShelf,
        secrets: Secrets,
        allow_hosts: Sequence[str],
        earlier: Trace | None = None,
    ) -> None:
        self.mode = mode
        self.config = get_config()
        # As in a case: a replay neither reads nor spoils what live runs have remembered.
        memory = MemoryStore(None) if mode == "tape" else None
        self.runtime = Runtime(self.config, memory=memory, secrets=secrets)
        self.conversation = Conversation(self.runtime)
        self.turns: list[KeptTurn] = []
        self.opening: dict[str, Data] | None = {}
        """The context of each session before the `savable` turns. None until those can begin."""
        self.savable: list[KeptTurn] = []
        """The latest turns, from the point on which all their model calls are known."""
        self.is_saved = False
        self.saved_as: tuple[str, str | None] | None = None
        """The name of the case that it last became, and that file's version."""
        self.shown: deque[Trace] = deque(maxlen=MOST_TRACES)
        """Its runs, those that failed or were stopped too."""
        self._tapes, self.allow_hosts = tapes, allow_hosts
        self._seal: Seal | None = None
        self._inside = Context()
        self._cleanup = ExitStack()
        self._player: Player | None = None
        self._begun: set[str] = set()
        # These are about the turn under way, or else the last one.
        self._calls_before_stop: list[Call] = []
        self._calls_again = 0
        self._decision: Decision | None = None
        self._asker = ""
        self._is_known = True
        if earlier and earlier.context:
            context = ExecutionContext(deepcopy(earlier.context.values))
            context = without_event(context, earlier.event) if earlier.event else context
            self.conversation.contexts[earlier.session] = context
            self._open_here()
        if mode == "record":
            tapes.begin_recording()

    async def aclose(self) -> None:
        with self._cleanup:
            await asyncio.create_task(self.runtime.aclose(), context=self._inside.copy())

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Starts work that runs the flow's code, which is sealed along with all that it starts."""
        if self.mode != "live" and self._seal is None:
            self._inside.run(self._open_seal)
        return asyncio.create_task(work, context=self._inside.copy())

    def _open_seal(self) -> None:
        if self.mode == "record":
            self._player = self._player or self._new_recorder()
        player = self._player or Player(Tape(), BLANK_TAPE, secrets=self.runtime.secrets)
        seal = sealed(player, self.allow_hosts, ALLOW_BY_OPTION, sets_clock=False)
        self._seal = self._cleanup.enter_context(seal)
        self._seal.is_backstop = True  # so that it leaves the server, and what that starts, alone

    @property
    def tape(self) -> Path | None:
        """The tape that it plays or records. In tape mode, None is the blank tape."""
        return {"tape": self._tapes.played, "record": self._tapes.recording}.get(self.mode)

    @property
    def turns_left_out(self) -> int:
        """How many runs come before the point from which a case can start."""
        return len({turn.run_id for turn in self.turns} - {turn.run_id for turn in self.savable})

    @property
    def calls(self) -> list[Call]:
        return [call for turn in self.turns for call in turn.calls]

    def forecast(self) -> Data:
        """Tells the page what could be said next to stay on the tape, or why it cannot play."""
        try:
            return {
                "expected": expected_messages(self._player_after(self._read_tape(), self.calls))
            }
        except FileError as error:
            return {"tapeProblem": str(error)}

    def show(self, trace: Trace, instead_of: Trace | None = None) -> None:
        """Adds a run to the end of the chat. A resumed one takes the place of its earlier trace."""
        for old in [each for each in self.shown if each.id == trace.id or each is instead_of]:
            self.shown.remove(old)
        self.shown.append(trace)

    def prepare_turn(self, resumed: StoredRun | None, decision: Decision | None) -> None:
        """Links the next turn to its tape or recorder, and raises if the tape cannot be read."""
        run_id, latest = resumed and resumed.id, self.shown[-1] if self.shown else None
        was_stopped = bool(latest and latest.id == run_id and latest.status == "interrupted")
        stopped = self.conversation.latest_calls if was_stopped else []
        own = [turn for turn in self.turns if turn.run_id == run_id]
        decision = decision or (self._decision if was_stopped else None)
        # A case has no step for a request that expired, or that was decided somewhere else.
        is_known = run_id is None or (run_id in self._begun and bool(decision or not own))
        calls_again = 0
        if self.mode == "tape":
            tape, began_on = self._read_tape(), resumed and resumed.settings["tape"]
            # The engine plays a run's earlier calls again, but only on the very same tape.
            if began_on and began_on["digest"] == tape.digest:
                others = [c for turn in self.turns if turn.run_id != run_id for c in turn.calls]
                player = self._player_after(tape, others)
                calls_again = sum(len(turn.calls) for turn in own)
            else:
                player, is_known = self._player_after(tape, self.calls), is_known and not stopped
        else:
            stopped = self._calls_before_stop + stopped if was_stopped else []
            answered = (call for call in stopped if call.response.status)
            self._calls_before_stop = [c for c in answered if c.response.breaks != "closed"]
            player = self._player or self._new_recorder()
        self._decision, self._is_known, self._calls_again = decision, is_known, calls_again
        self._player, link = player, TapeLink.of(player, fixes_clock=self.mode != "live")
        if self._seal:
            self._seal.player = player
        self.conversation.tape = link

    async def run_turn(
        self, plan: Plan, trace: Trace, resumes: bool, verdict: tuple[str, Decision] | None
    ) -> None:
        """Runs the turn that was prepared. `verdict` is a request's id, and the decision on it."""
        conversation, event = self.conversation, trace.event
        if not resumes:
            self._begun.add(trace.id)
        if verdict:
            store = self.runtime.checkpoints.approvals
            self._asker = store.get(verdict[0]).node if len(store.pending(trace.id)) > 1 else ""
            result = await conversation.decide(plan, *verdict, listener=trace)
        elif resumes:
            result = await conversation.resume(plan, trace.id, event=event, listener=trace)
        elif event is not None:
            result = await conversation.send_event(plan, event, listener=trace, run_id=trace.id)
        else:
            result = await conversation.send(plan, trace.payload, listener=trace, run_id=trace.id)
        if any(call.outcome == "drift" for call in conversation.latest_faults):
            self._note_drift()
        trace.finish(result)
        self._keep(trace, result)
        if self.mode == "record" and self.calls:
            self._tapes.record(self.calls)

    def _keep(self, trace: Trace, result: RunResult) -> None:
        """Keeps a turn for the tape and the case. A run that fails is forgotten from its start."""
        conversation = self.conversation
        if result.status == "failed":
            self.turns = [turn for turn in self.turns if turn.run_id != trace.id]
            self.savable = [turn for turn in self.savable if turn.run_id != trace.id]
        else:
            calls = self._calls_before_stop + conversation.latest_calls[self._calls_again :]
            asked = trace.id, trace.payload, trace.event, self._decision, self._asker
            outcome = result.status, result.answer, result.order
            node_ids = [step.id for step in result.plan.steps]
            self.turns.append(turn := KeptTurn(*asked, *outcome, node_ids, calls))
            self.savable.append(turn)
            self.opening, self.is_saved = self.opening if self._is_known else None, False
        if self.opening is None and not conversation.waiting:
            self._open_here()

    def _open_here(self) -> None:
        """Lets a case start from the contexts as they are now."""
        self.savable = []
        self.opening = {
            session: as_data({k: v for k, v in context.values.items() if k not in _OF_ONE_TURN})
            for session, context in self.conversation.contexts.items()
        }

    def _note_drift(self) -> None:
        """Leaves the last run's requests where `tape accept` looks for them."""
        if self._player:
            with suppress(RunFailed):
                self._player.close(failed=True)

    def _read_tape(self) -> Tape:
        return read_tape(self.tape) if self.tape else Tape()

    def _player_after(self, tape: Tape, calls: list[Call]) -> Player:
        """Gives a player of the tape that has answered these calls."""
        player = self._player
        if player is None or player.tape.digest != tape.digest or len(player.calls) != len(calls):
            player = Player(tape, self.tape or BLANK_TAPE, secrets=self.runtime.secrets)
            for call in calls:
                player.respond(call.request)
        return player

    def _new_recorder(self) -> Recorder:
        folder = self._cleanup.enter_context(TemporaryDirectory(prefix="agenarc-"))
        return Recorder(Path(folder, "live.tape.yaml"), secrets=self.runtime.secrets)
