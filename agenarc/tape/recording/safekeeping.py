"""Writes a recording's answers to its journal, and keeps that free of secrets."""

from collections.abc import Callable
from contextlib import suppress

from agenarc._base.text import plural
from agenarc.errors import FileError
from agenarc.tape.file.exchange import Exchange
from agenarc.tape.file.format import Tape
from agenarc.tape.recording.journal import RecordingJournal
from agenarc.tape.redact_key import KeyNeeded
from agenarc.tape.scrubber import Scrubber


class Safekeeper:
    """Journals the answers that were paid for. `head` gives the tape's clock and its `now`."""

    def __init__(
        self, journal: RecordingJournal, scrubber: Scrubber, head: Callable[[], Tape]
    ) -> None:
        self.trouble = ""
        """Why the journal cannot be written. It is not raised, as the agent could swallow that."""
        self._journal, self._scrubber, self._head = journal, scrubber, head
        self._answers: list[Exchange] = []
        self._known = scrubber.secrets.known

    def what_stayed(self) -> str:
        counts = {
            self._journal.path.name: len(self._answers),
            "~/.agenarc/journals, encrypted": self._journal.sealed,
        }
        kept = [f"{plural(n, 'answer')} stayed in {place}" for place, n in counts.items() if n]
        return f" {', and '.join(kept)}: record only the missing turns to use them." * bool(kept)

    def add_sealed(self, answer: Exchange, error: KeyNeeded) -> None:
        """Fails the recording, and keeps an answer for one that has the key to clean it with."""
        try:
            self._journal.append_sealed(answer, self._head())
            self.trouble = self.trouble or f"A call cannot go on the tape: {error}"
        except FileError as other:
            self.trouble = f"An answer cannot be kept, since {other} To clean it failed: {error}"

    def add(self, answer: Exchange) -> None:
        self.clean()
        self._answers.append(answer)
        try:
            self._journal.append(answer, self._head())
        except FileError as error:
            advice = f"Make room on the disk that holds {self._journal.path.parent.resolve()}."
            self.trouble = self.trouble or f"The journal {error} {advice}"
            with suppress(FileError):
                self._journal.append_elsewhere(answer, self._head())

    def clean(self) -> None:
        """Takes out of the journal what a later call has shown to be secret."""
        if self._known == self._scrubber.secrets.known:
            return
        cleaned = []
        for answer in self._answers:
            try:
                cleaned.append(self._scrubber.clean_stored(answer))
            except KeyNeeded as error:
                self.add_sealed(answer, error)
        with suppress(FileError):  # as it is, it still has the answers
            if cleaned != self._answers:
                self._journal.rewrite_attempt(cleaned, self._head())
            self._answers, self._known = cleaned, self._scrubber.secrets.known
