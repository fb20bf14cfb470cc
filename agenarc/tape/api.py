"""`play`: a tape for the length of a `with` block."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from agenarc.tape.format import read_tape
from agenarc.tape.ledger import LedgerError
from agenarc.tape.player import Player


@contextmanager
def play(tape: str | PathLike[str], *, intercept: bool = False) -> Iterator[Player]:
    """Raises LedgerError on leaving, unless the ledger is clean."""
    player = Player(read_tape(Path(tape)), Path(tape))
    try:
        yield player
    except Exception as error:
        # A miss is the root of whatever followed it; an unused turn is only a result.
        if (ledger := player.ledger).faults:
            raise LedgerError(ledger) from error
        raise
    except SystemExit as stop:
        if not stop.code:
            player.verify()
        raise
    player.verify()
