"""The parts with which a player, or a kind of player such as the recorder, answers requests."""

import threading
import traceback
from dataclasses import replace

from agenarc._base.secrets import Secrets
from agenarc.errors import describe_error
from agenarc.tape.file.format import Tape
from agenarc.tape.matching.cursor import Cursor
from agenarc.tape.redact_key import KeyNeeded
from agenarc.tape.repeats import Compactor
from agenarc.tape.scrubber import Scrubber
from agenarc.tape.wire import Request


class Playback:
    """One playing's place on its tape and its secrets. Whoever uses them holds the `lock`."""

    def __init__(
        self,
        tape: Tape,
        secrets: Secrets,
        is_scripted: bool,
        plays_drift: bool,
        proves: bool = False,
    ) -> None:
        self.scrubber = Scrubber(secrets, tape)
        self.cursor = Cursor(tape, self.scrubber, is_scripted, plays_drift, proves)
        self.compactor = Compactor()
        self.lock = threading.RLock()

    def grounds_to_refuse(self, request: Request, error: Exception) -> tuple[Request, str]:
        """Words a failure, such as a dialect's, that the agent could swallow if it were raised."""
        bare = replace(request, content=b"")  # so that no dialect reads it again
        self.scrubber.learn(bare)
        self.scrubber.learn_fields(request.json)
        if isinstance(error, KeyNeeded):
            return bare, str(error)
        file, line, *_ = traceback.extract_tb(error.__traceback__)[-1]
        return bare, f"handling it failed at {file}:{line}: {describe_error(error)}"
