"""One conversation with a flow: who answers its model calls, and what has been said so far."""

from contextlib import AsyncExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, NamedTuple

from agenarc.config import get_config
from agenarc.engine.events import Status
from agenarc.engine.state import ExecutionContext
from agenarc.errors import RunFailed
from agenarc.operators import MemoryStore
from agenarc.runtime import RunResult, Runtime, TapeLink, fail_if_off_tape
from agenarc.tape import Call, Player, Recorder, Tape, read_tape

Mode = Literal["tape", "live", "record"]


class Turn(NamedTuple):
    payload: Any
    event: dict[str, Any] | None
    status: Status
    answer: Any
    path: list[str]
    calls: list[Call]


class Conversation:
    """Only turns that did not fail are part of it. With no `tape`, tape mode plays a blank one.

    Live calls go through a recorder too, so that any conversation can become a case afterwards.
    """

    def __init__(self, mode: Mode, tape: Path | None) -> None:
        self.mode = mode
        self.tape = tape
        self.config = get_config()
        self.runtime = Runtime(self.config)
        self.context: ExecutionContext | None = None
        self.turns: list[Turn] = []
        self.is_whole = True
        """False if it goes on from a run whose model calls are not known."""
        self.recorded: bytes | None = None
        """What it last wrote to its tape."""
        self._cleanup = AsyncExitStack()
        self._player: Player | None = None
        self._kept_before = 0
        self._carried: list[Call] = []
        if mode == "tape":
            # As in a case: a replay neither reads nor spoils what live runs have remembered.
            self.runtime.memory = MemoryStore(None)
            self._cleanup.callback(self.runtime.memory.close)
        self._cleanup.push_async_callback(self.runtime.aclose)

    async def aclose(self) -> None:
        await self._cleanup.aclose()

    @property
    def calls(self) -> list[Call]:
        return [call for turn in self.turns for call in turn.calls]

    @property
    def latest_calls(self) -> list[Call]:
        """Those of the run that is going on, or else of the last one."""
        return self._player.calls[self._kept_before :] if self._player else []

    @property
    def latest_faults(self) -> list[Call]:
        return [call for call in self.latest_calls if call.outcome not in ("played", "recorded")]

    def player_for_next_turn(self) -> Player:
        """The tape as it is on disk now, with the turns that the conversation has had used up."""
        tape = read_tape(self.tape) if self.tape else Tape()
        player, calls = self._player, self.calls
        if player is None or player.tape.digest != tape.digest or len(player.calls) != len(calls):
            player = Player(tape, self.tape or Path("(blank tape)"))
            for call in calls:
                player.respond(call.request)
        return player

    def begin_run(self, resumes: bool = False) -> TapeLink:
        if self.mode == "tape":
            stopped_on, player = self._player, self.player_for_next_turn()
            # The engine plays a stopped run's calls again only on the very same tape.
            if resumes and self.latest_calls and stopped_on:
                self.is_whole &= stopped_on.tape.digest == player.tape.digest
            link = TapeLink.of(player)
        else:
            stopped = self._carried + self.latest_calls if resumes else []
            self._carried = [call for call in stopped if _has_ended(call)]
            player = self._player or self._new_recorder()
            link = TapeLink(player.transport(), fixes_clock=self.mode == "record")
        self._player, self._kept_before = player, len(player.calls)
        return link

    def verify(self, failed: bool) -> None:
        fail_if_off_tape(self.latest_faults, failed)

    def keep(self, payload: Any, event: dict[str, Any] | None, result: RunResult) -> None:
        calls = self._carried + self.latest_calls
        self.turns.append(Turn(payload, event, result.status, result.answer, result.order, calls))
        self.context = result.context

    def note_drift(self) -> None:
        """Leaves the last run's requests where `tape accept` looks for them."""
        if self._player:
            with suppress(RunFailed):
                self._player.close(failed=True)

    def _new_recorder(self) -> Recorder:
        folder = self._cleanup.enter_context(TemporaryDirectory(prefix="agenarc-"))
        return Recorder(Path(folder, "live.tape.yaml"))


def _has_ended(call: Call) -> bool:
    return bool(call.response.status) and call.response.breaks != "closed"
