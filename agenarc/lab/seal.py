"""Keeps the graded code on the lab's tape, in whichever process it runs."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from agenarc import tape
from agenarc.lab.components import configured_hosts

_ALLOW_IN_A_CASE = 'allow_hosts: ["{}"] in a case. A lab reaches only this machine.'


def sealed_for_lab(player: "tape.Player") -> AbstractContextManager["tape.Seal"]:
    """Seals a block. This machine and the configured servers stay real, and so does the clock."""
    hosts = (*tape.LOOPBACK, *configured_hosts())
    return tape.sealed(player, hosts, _ALLOW_IN_A_CASE, sets_clock=False)


@dataclass(frozen=True)
class SealedFork:
    """A function for the fork server, whose calls go to the lab's player, or else to `tape_url`."""

    function: Callable[[], object]
    tape_url: str
    door: int
    tape_path: Path
    is_recording: bool

    def __call__(self) -> None:
        player = tape.parents_player(self.door, self.tape_path, self.is_recording)
        with sealed_for_lab(player) as seal:
            seal.server = self.tape_url
            self.function()
