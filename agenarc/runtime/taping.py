"""Puts a tape between a run and its providers."""

from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from agenarc.config import Provider

if TYPE_CHECKING:
    from agenarc.tape import Player

# A reserved name that no resolver answers for. Requests to it never leave the process.
_NOWHERE = "http://tape.invalid"


class TapeLink(NamedTuple):
    """An httpx2 transport for model calls. With a `player`, no provider need be set up."""

    transport: Any
    player: "Player | None" = None

    @classmethod
    def of(cls, player: "Player") -> "TapeLink":
        return cls(player.transport(), player)

    def stand_in(self, name: str) -> Provider:
        """The same on every machine, whatever its user has configured."""
        if name.lower() == "anthropic":
            return Provider(name, _NOWHERE, "", "tape", None, "anthropic")
        return Provider(name, f"{_NOWHERE}/v1", "", "tape", None, "openai")

    def identity(self) -> dict[str, str] | None:
        """What a stored run keeps of the tape that it played."""
        if self.player is None:
            return None
        digest = sha256(self.player.tape.model_dump_json().encode()).hexdigest()
        return {"path": str(self.player.path.resolve()), "digest": digest}


@contextmanager
def open_tape(tape: Path | None, record_to: Path | None = None) -> Iterator[TapeLink | None]:
    """Plays `tape` or records to `record_to`. Leaving raises unless the ledger is clean."""
    if tape:
        from agenarc.tape import play

        with play(tape, intercept=False) as player:
            yield TapeLink.of(player)
    elif record_to:
        from agenarc.tape import record

        with record(record_to, intercept=False) as recorder:
            yield TapeLink(recorder.transport())
    else:
        yield None
