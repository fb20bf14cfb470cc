"""The playings of one served tape."""

from pathlib import Path

from agenarc.errors import AgenArcError, RunFailed
from agenarc.tape.file.format import read_tape
from agenarc.tape.player import Player
from agenarc.tape.recording.recorder import Recorder

MAX_PLAYINGS = 10_000


class Playings:
    """Each name has a playing of its own, made on first use. The empty name is the default."""

    def __init__(self, path: Path, recorder: Recorder | None = None) -> None:
        self._path = path
        self._recorder = recorder
        self._tape = recorder.tape if recorder else read_tape(path)
        self._players: dict[str, Player] = {}

    def player(self, name: str) -> Player:
        if name not in self._players:
            if self._recorder and self._players:
                raise AgenArcError("a recording is one playing. Give all clients the same prefix.")
            if len(self._players) >= MAX_PLAYINGS:
                raise AgenArcError(f"a server holds at most {MAX_PLAYINGS:,} playings.")
            self._players[name] = self._recorder or Player(self._tape, self._path)
        return self._players[name]

    def close(self, failed: bool = False) -> tuple[bool, str]:
        """Whether every playing is clean, and their ledgers. A tape that nobody played is not."""
        clean, reports = True, []
        players = self._players or {"": self.player("")}
        # Clean ones first: closing one forgets the drift that is kept for `tape accept`.
        for name in sorted(players, key=lambda name: (bool(players[name].ledger.drifts), name)):
            player = players[name]
            try:
                player.close(failed)
                report = player.ledger.report()
            except RunFailed as error:
                clean, report = False, str(error)
            reports.append(f"playing {name}: {report}" if name else report)
        if self._recorder and self._recorder.outcome not in reports[-1]:
            reports.append(self._recorder.outcome)
        return clean, "\n".join(reports)
