"""The choices with which a recording is made."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from agenarc.tape.file.turns import ScriptedTurn


@dataclass(frozen=True)
class RecordingOptions:
    """How a recording goes, besides whether it asks only for what is missing."""

    stale: bool = False
    """It asks again for the accepted turns, and for what follows from a changed answer."""
    resumes: bool = False
    """It is a whole recording that goes on from the answers of one that was stopped."""
    keep_failures: bool = False
    """A provider's failure may replace an answer, and one on the tape is not asked for again."""
    backs_off: bool = False
    """It waits out rate limits."""
    renews: bool = False
    """The tape gets today's date, even if nothing else has changed."""
    sets_aside: bool = False
    """A `Proof` holds the tape's lock, and will put the new tape in place."""
    starts_from: Path | None = None
    """The tape to take as the old one, if there is none at the recorder's own path."""
    fill: Callable[[ScriptedTurn], ScriptedTurn] | None = None
    """Gives a scripted turn as it is played. The tape keeps it as it is written."""
