"""Puts a tape between a run and its providers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from agenarc.errors import RunFailed
from agenarc.operators import ProviderSource

if TYPE_CHECKING:
    from agenarc.tape import Call, Player


class TapeLink(NamedTuple):
    """An httpx2 transport for model calls. Alone, it carries calls to the configured providers."""

    transport: Any
    player: "Player | None" = None
    providers: ProviderSource | None = None
    fixes_clock: bool = True
    """False for a transport that only watches live calls: scripts keep the real time and chance."""

    @classmethod
    def of(cls, player: "Player") -> "TapeLink":
        """Plays a tape, for which no provider need be set up."""
        from agenarc.runtime.stand_ins import StandIns

        return cls(player.transport(), player, StandIns(player))

    def identity(self) -> dict[str, str] | None:
        """What a stored run keeps of the tape that it played."""
        if self.player is None:
            return None
        return {"path": str(self.player.path.resolve()), "digest": self.player.tape.digest}


def fail_if_off_tape(faults: "list[Call]", has_failed: bool) -> None:
    """A run that left the tape fails, even if its flow swallowed the error."""
    if faults and not has_failed:
        raise RunFailed("\n".join(f"{call.outcome}: {call.detail}" for call in faults))


@contextmanager
def open_tape(
    tape: Path | None, record_to: Path | None = None, tell: Callable[[str], None] = print
) -> Iterator[TapeLink | None]:
    """Plays `tape`, or records to `record_to` and then says what became of the recording."""
    if tape:
        from agenarc.tape import play

        with play(tape, intercept=False) as player:
            yield TapeLink.of(player)
    elif record_to:
        from agenarc.tape import record

        recorder = None
        try:
            with record(record_to, intercept=False) as recorder:
                yield TapeLink(recorder.transport())
        finally:
            if recorder and recorder.outcome:
                tell(recorder.outcome)
    else:
        yield None
