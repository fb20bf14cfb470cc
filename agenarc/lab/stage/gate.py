"""A tape on a socket, whose replies can be stopped halfway.

A check that must act while a turn is running holds the reply, so that no timing is involved.
"""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from agenarc.lab.checks import CheckFailed
from agenarc.tape import Player, serving


@dataclass
class Hold:
    """Stops one reply after its `text`, until it is released."""

    text: str
    deadline: float
    reached: threading.Event = field(default_factory=threading.Event)
    released: threading.Event = field(default_factory=threading.Event)

    def release(self) -> None:
        self.released.set()

    def wait(self, give_up: Callable[[], object] = bool) -> None:
        """Returns once the text is out. `give_up` may say that it never will be."""
        for _ in range(max(1, int(self.deadline * 10))):
            if self.reached.wait(0.1):
                return
            if give_up():
                break
        cause = "The run ended, or hung, before it asked the model for that reply."
        raise CheckFailed(f"a model call whose reply holds {self.text!r}", "none", cause)


class Gate:
    """Serves a player at `url` until `cleanup` closes, and can hold one reply at a time."""

    def __init__(self, player: Player, deadline: float, cleanup: ExitStack) -> None:
        self._deadline = deadline
        self._hold: Hold | None = None
        self.url = cleanup.enter_context(serving(lambda _: player, relay=self._relay))

    @contextmanager
    def holding(self, text: str) -> Iterator[Hold]:
        """Until the block ends, the reply with this ASCII text stops after the event it is in."""
        self._hold = hold = Hold(text, self._deadline)
        try:
            yield hold
        finally:
            self._hold = None
            hold.release()

    async def _relay(self, chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        async for chunk in chunks:
            hold, end = self._hold, 0
            if hold and not hold.reached.is_set() and (at := chunk.find(hold.text.encode())) >= 0:
                event_end = chunk.find(b"\n\n", at)
                end = at if event_end < 0 else event_end + 2  # a reply that is no stream stays open
                yield chunk[:end]
                hold.reached.set()
                while not hold.released.is_set():
                    await asyncio.sleep(0.01)
            yield chunk[end:]
