"""What a recording has to go on before it pays for anything."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from agenarc.errors import FileError
from agenarc.tape.failures import is_answer, is_cut_short
from agenarc.tape.file.exchange import Exchange
from agenarc.tape.file.format import Tape, Turn
from agenarc.tape.file.turns import ScriptedTurn
from agenarc.tape.matching.index import Match
from agenarc.tape.recording.journal import RecordingJournal
from agenarc.tape.recording.proof import read_unproven
from agenarc.tape.recording.saving import read_old
from agenarc.tape.recording.timing import after, end_of


class Holdings:
    """The old tape, and the answers of the recordings that did not replace it."""

    def __init__(self, path: Path, starts_from: Path | None) -> None:
        source = path if path.exists() else starts_from or path
        self.old, self._theirs, self.is_damaged = read_old(source)
        self.is_borrowed = source != path
        self._aside = Tape()
        with suppress(FileError):
            self._aside = read_unproven(path)
        # A failed proof tells the user to mend these there.
        settings = {
            name: list(dict.fromkeys([*getattr(self.old, name), *getattr(self._aside, name)]))
            for name in ("ignore", "volatile", "redact")
        }
        self.has_new_settings = any(getattr(self.old, n) != v for n, v in settings.items())
        self.old = replace(self.old, **settings)  # type: ignore[arg-type]
        self.rescued = range(0)
        """The places, among the playable turns, of the answers that the old tape lacks."""
        self.binds_freely = False
        """It is to be played as a proof is, since none has seen what varies in those answers."""
        self._old = range(0)

    def nothing(self) -> Tape:
        """Gives the tape that a whole recording plays: no turns, on the real clock."""
        return replace(self.old, turns=[], recorded_at=None, zone=None, varies=None)

    def playable(
        self,
        journal: RecordingJournal,
        with_old: bool,
        fill: Callable[[ScriptedTurn], ScriptedTurn] | None,
    ) -> Tape:
        """Gives a tape of all that need not be asked for again."""
        old = self.old if with_old else self.nothing()
        paid = journal.read()
        if not paid.turns:
            answers = filter(is_answer, self._aside.exchanges.values())
            paid = replace(self._aside, turns=[t for t in answers if t not in old.turns])
        earlier = self.old.exchanges.values()
        whole = [turn for turn in paid.exchanges.values() if not is_cut_short(turn, earlier)]
        rescued = after(whole, end_of(old.exchanges.values()))
        own = [fill(t) if fill and not isinstance(t, Exchange) else t for t in old.turns]
        # Rescued turns are newer, but ahead of a script they would hold it up.
        first = 0 if old.has_script else len(rescued)
        turns: list[Turn] = [*own, *rescued] if old.has_script else [*rescued, *own]
        self._old = range(first, first + len(own))
        self.rescued = range(len(own), len(turns)) if old.has_script else range(first)
        turns += self._theirs if with_old else ()
        tape = replace(old, turns=turns, now=[*paid.now, *old.now])
        if not rescued:
            return tape if old.exchanges else replace(tape, recorded_at=None, varies=None)
        self.binds_freely = old.varies is not None or not old.exchanges
        return replace(tape, recorded_at=paid.recorded_at, zone=paid.zone, varies=None)

    def may_play(self, match: Match) -> bool:
        """Holds the old tape's turns to their own proof, however freely the others bind."""
        if not (self.binds_freely and match.comparison and match.index in self._old):
            return True
        # Days and minutes bind without being listed.
        return match.comparison.varied.keys() <= {*(self.old.varies or ()), *match.comparison.times}

    def place_in_old(self, index: int) -> int | None:
        """Gives a playable turn's place in the old tape, if it is from there."""
        return index - self._old.start if index in self._old else None
