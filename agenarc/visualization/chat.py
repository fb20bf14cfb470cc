"""The chat with a flow: who answers its model calls, and what has been said so far."""

import asyncio
from collections import deque
from collections.abc import Coroutine, Sequence
from contextlib import ExitStack, suppress
from contextvars import Context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, NamedTuple

from agenarc._base.secrets import Secrets
from agenarc.config import get_config
from agenarc.engine import Plan
from agenarc.errors import FileError, RunFailed
from agenarc.operators import MemoryStore
from agenarc.runtime import Conversation, Runtime, TapeLink
from agenarc.tape import ALLOW_BY_OPTION, Call, Player, Recorder, Seal, Tape, read_tape, sealed
from agenarc.visualization.tapes import TapeShelf, expected_messages
from agenarc.visualization.trace import MOST_TRACES, Data, Trace

Mode = Literal["tape", "live", "record"]
_BLANK = Path("(blank tape)")


class KeptTurn(NamedTuple):
    """A turn that did not fail, with all that a case needs of it."""

    payload: Any
    event: Data | None
    status: str
    answer: Any
    path: list[str]
    calls: list[Call]


class Chat:
    """One conversation in one mode. It may go on from the context that an `earlier` run left.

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
        self.conversation = Conversation(self.runtime, context=earlier.context if earlier else None)
        self.turns: list[KeptTurn] = []
        self.shown: deque[Trace] = deque(maxlen=MOST_TRACES)
        """Its runs, those that failed or were stopped too."""
        self.is_whole = earlier is None
        """False if it goes on from a run whose model calls are not known."""
        self._tapes, self.allow_hosts = tapes, allow_hosts
        self._seal: Seal | None = None
        self._inside = Context()
        self._cleanup = ExitStack()
        self._player: Player | None = None
        self._calls_before_stop: list[Call] = []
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
        player = self._player or Player(Tape(), _BLANK, secrets=self.runtime.secrets)
        seal = sealed(player, self.allow_hosts, ALLOW_BY_OPTION, sets_clock=False)
        self._seal = self._cleanup.enter_context(seal)
        self._seal.is_backstop = True  # so that it leaves the server, and what that starts, alone

    @property
    def tape(self) -> Path | None:
        """The tape that it plays or records. In tape mode, None is the blank tape."""
        return {"tape": self._tapes.played, "record": self._tapes.recording}.get(self.mode)

    @property
    def calls(self) -> list[Call]:
        return [call for turn in self.turns for call in turn.calls]

    def forecast(self) -> Data:
        """Tells the page what could be said next to stay on the tape, or why it cannot play."""
        try:
            return {"expected": expected_messages(self._player_for_next_turn())}
        except FileError as error:
            return {"tapeProblem": str(error)}

    def show(self, trace: Trace, instead_of: Trace | None = None) -> None:
        """Adds a run to the chat. A resumed one takes the place of its earlier trace."""
        if self.shown and (self.shown[-1].id == trace.id or self.shown[-1] is instead_of):
            self.shown.pop()
        self.shown.append(trace)

    def prepare_turn(self, resumes: bool) -> None:
        """Links the next turn to its tape or recorder, and raises if the tape cannot be read."""
        stopped = self.conversation.latest_calls if resumes else []
        if self.mode == "tape":
            player = self._player_for_next_turn()
            # The engine plays a stopped run's calls again only on the very same tape.
            if stopped and self._player:
                self.is_whole &= self._player.tape.digest == player.tape.digest
        else:
            stopped = self._calls_before_stop + stopped if resumes else []
            answered = (call for call in stopped if call.response.status)
            self._calls_before_stop = [c for c in answered if c.response.breaks != "closed"]
            player = self._player or self._new_recorder()
        self._player, link = player, TapeLink.of(player, fixes_clock=self.mode != "live")
        if self._seal:
            self._seal.player = player
        self.conversation.tape = link

    async def run_turn(self, plan: Plan, trace: Trace, resumes: bool) -> None:
        """Runs the turn that was prepared. Unless it fails, it is kept and perhaps recorded."""
        conversation, event = self.conversation, trace.event
        if resumes:
            result = await conversation.resume(plan, trace.id, event=event, listener=trace)
        elif event is not None:
            result = await conversation.send_event(plan, event, listener=trace, run_id=trace.id)
        else:
            result = await conversation.send(plan, trace.payload, listener=trace, run_id=trace.id)
        if any(call.outcome == "drift" for call in conversation.latest_faults):
            self._note_drift()
        trace.finish(result)
        if result.status != "failed":
            calls = self._calls_before_stop + conversation.latest_calls
            outcome = result.status, result.answer, result.order
            self.turns.append(KeptTurn(trace.payload, event, *outcome, calls))
            if self.mode == "record" and self.calls:
                self._tapes.record(self.calls)

    def _note_drift(self) -> None:
        """Leaves the last run's requests where `tape accept` looks for them."""
        if self._player:
            with suppress(RunFailed):
                self._player.close(failed=True)

    def _player_for_next_turn(self) -> Player:
        """Gives a player of the tape as it is on disk now, with the chat's turns used up."""
        tape = read_tape(self.tape) if self.tape else Tape()
        player, calls = self._player, self.calls
        if player is None or player.tape.digest != tape.digest or len(player.calls) != len(calls):
            player = Player(tape, self.tape or _BLANK, secrets=self.runtime.secrets)
            for call in calls:
                player.respond(call.request)
        return player

    def _new_recorder(self) -> Recorder:
        folder = self._cleanup.enter_context(TemporaryDirectory(prefix="agenarc-"))
        return Recorder(Path(folder, "live.tape.yaml"), secrets=self.runtime.secrets)
