"""One live call, as it happens."""

import codecs
from collections.abc import Callable, Mapping
from contextlib import suppress

from agenarc.tape.wire import MAX_BODY_BYTES, Break, Request, Response, decode_reply


class Take:
    """An adapter sends `outgoing`, and reports here what comes back. This class does no I/O."""

    def __init__(self, outgoing: Request, on_end: Callable[["Take", Response], None]) -> None:
        self.outgoing = outgoing
        self.is_over_limit = False
        self._on_end: Callable[[Take, Response], None] | None = on_end
        self._status: int | None = None
        self._headers: Mapping[str, str] = {}
        self._content = bytearray()

    def begin(self, status: int, headers: Mapping[str, str]) -> None:
        self._status, self._headers = status, headers

    def feed(self, chunk: bytes) -> None:
        self.is_over_limit |= len(self._content) + len(chunk) > MAX_BODY_BYTES
        if not self.is_over_limit:
            self._content += chunk

    def end(self, breaks: Break | None = None) -> None:
        """Only the first end counts."""
        on_end, self._on_end = self._on_end, None
        if on_end is None:
            return
        content = bytes(self._content)
        response = Response(self._status, self._headers, [content])
        if breaks == "closed" and self._is_complete(response):
            breaks = None
        if breaks:
            with suppress(UnicodeDecodeError):  # drops a character that the break split
                content = codecs.getincrementaldecoder("utf-8")().decode(content).encode()
        on_end(self, Response(self._status, self._headers, [content] if content else [], breaks))

    def _is_complete(self, response: Response) -> bool:
        """SDKs close a stream at its last event, without reading on to its end."""
        reply = decode_reply(response, self.outgoing.dialect)
        return bool(reply and reply.finish) or response.content.rstrip().endswith(b"[DONE]")
