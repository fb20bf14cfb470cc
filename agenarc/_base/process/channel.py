"""Sends pickled messages between a parent and its child.

A script's worker runs this as a file, so it imports nothing of AgenArc.
"""

import io
import os
import pickle
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any, Self

HEADER = struct.Struct("!Q")


def frame(message: object) -> bytes:
    data = pickle.dumps(message)
    return HEADER.pack(len(data)) + data


class Channel:
    """One end of a conversation. Iterating gives the messages until the other end has gone."""

    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self._incoming, self._outgoing = incoming, outgoing

    @classmethod
    def to_parent(cls) -> Self:
        """Takes over the standard streams, so that other code may print and read as it likes."""
        # It never reads ahead, since the next message may be for another fork.
        incoming = io.BufferedReader(io.FileIO(os.dup(0)), buffer_size=1)
        channel = cls(incoming, os.fdopen(os.dup(1), "wb"))
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        return channel

    def send(self, message: object) -> None:
        self.send_frame(frame(message))

    def send_frame(self, framed: bytes) -> None:
        """Sends what `frame` has made of a message."""
        self._outgoing.write(framed)
        self._outgoing.flush()

    def receive(self) -> Any:
        """Waits for the next message. Raises EOFError if the other end has gone."""
        try:
            (size,) = HEADER.unpack(self._incoming.read(HEADER.size))
            return pickle.loads(self._incoming.read(size))
        # Stray output in place of a header reads as a size that no memory holds.
        except (OSError, ValueError, struct.error, pickle.UnpicklingError, MemoryError) as error:
            raise EOFError from error

    def __iter__(self) -> Iterator[Any]:
        with suppress(EOFError):
            while True:
                yield self.receive()

    def fileno(self) -> int:
        """Gives the descriptor on which messages arrive, for `select`."""
        return self._incoming.fileno()

    def close(self) -> None:
        with suppress(OSError), self._incoming:
            self._outgoing.close()
