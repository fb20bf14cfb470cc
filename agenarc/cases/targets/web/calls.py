"""One HTTP request to an ASGI app, as a server would make it."""

import asyncio
import gc
import traceback
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from agenarc._base.process.group import MAX_OUTPUT_BYTES
from agenarc._base.user_modules import last_own_frame
from agenarc.cases.targets.web.replies import EventCounter
from agenarc.errors import describe_error

Headers = list[tuple[bytes, bytes]]
Message = dict[str, Any]

_MOST_PIECES = 200_000
_OF_LEAVING = ("CancelledError", "ClientDisconnect")


class AppRequest(NamedTuple):
    """A request. With `events`, the client leaves once a stream has given so many."""

    method: str
    url: str
    headers: Headers
    body: bytes
    events: int | None = None

    def __str__(self) -> str:
        return f"{self.method} {urlsplit(self.url).path}"


def place_of_error(error: BaseException) -> str:
    """Says where in the user's own code it was raised, or gives nothing if it was not there."""
    own = last_own_frame(error)
    return f" ({Path(own[0].f_code.co_filename).name}:{own[1]})" if own else ""


class AppFailure(NamedTuple):
    """What went wrong in the app while it served a request."""

    request: str
    error: str
    trace: str = ""
    is_a_500: bool = False
    """The status told the client of it."""

    @classmethod
    def of(cls, request: object, error: BaseException, is_a_500: bool = False) -> "AppFailure":
        trace = "".join(traceback.format_exception(error))
        return cls(str(request), describe_error(error) + place_of_error(error), trace, is_a_500)


@dataclass
class AppResponse:
    """A response, as far as it has come."""

    status: int = 0
    headers: Headers = field(default_factory=list)
    body: bytearray = field(default_factory=bytearray)
    is_given_up: bool = False
    """The client left before its end, at the deadline or for its size."""


class OpenRequest:
    """Serves as `receive` and `send`. The app may go on working after `is_answered` is set."""

    def __init__(self, asked: AppRequest) -> None:
        self.asked, self.answer = asked, AppResponse()
        self.is_answered = asyncio.Event()
        self.crash: AppFailure | None = None
        self.logged: BaseException | None = None
        """The last exception that was logged for it, as Django does where others raise."""
        self.tasks: list[asyncio.Task[Any]] = []
        """Its own task, and then all that were started from that."""
        self._unread: bytes | None = asked.body
        self._pieces = 0
        self._has_client_left = self._is_collected = False
        self._counter: EventCounter | None = None

    async def run(self, app: Any, state: dict[str, Any]) -> None:
        try:
            await app(self._scope(state), self._receive, self._send)
            if not self.is_answered.is_set():
                raise RuntimeError("the app returned before it had ended its response")
            if self.logged and self.answer.status >= 500:
                self.crash = AppFailure.of(self.asked, self.logged, is_a_500=True)
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if not (self._has_client_left and type(error).__name__ in _OF_LEAVING):
                self.answer.status = self.answer.status or 500
                self.crash = AppFailure.of(self.asked, error, self.answer.status >= 500)
        finally:
            self.is_answered.set()

    def disconnect(self) -> None:
        """Leaves, as a client that closes its connection. What is sent from now on is dropped."""
        self._has_client_left = True
        self.is_answered.set()

    def close_dropped_stream(self) -> bool:
        """Has a generator that was left in mid-stream run its `finally` now, and not by chance.

        Says whether it has set that off. It does so once, when the app has returned.
        """
        if not (self._has_client_left and self.tasks[0].done()) or self._is_collected:
            return False
        self._is_collected = True
        del self.tasks[1:]
        gc.collect()
        return True

    def _scope(self, state: dict[str, Any]) -> Message:
        url = urlsplit(self.asked.url)
        return {
            "type": "http",
            "asgi": {"version": "3.0", "spec_version": "2.3"},
            "http_version": "1.1",
            "method": self.asked.method,
            "scheme": url.scheme,
            "path": unquote(url.path),
            "raw_path": url.path.encode(),
            "query_string": url.query.encode(),
            "root_path": "",
            "headers": [(name.lower(), value) for name, value in self.asked.headers],
            "client": ("127.0.0.1", 50000),
            "server": (url.hostname, url.port or (443 if url.scheme == "https" else 80)),
            "state": dict(state),
        }

    async def _receive(self) -> Message:
        if self._unread is not None:
            body, self._unread = self._unread, None
            return {"type": "http.request", "body": body, "more_body": False}
        await self.is_answered.wait()
        return {"type": "http.disconnect"}

    async def _send(self, message: Message) -> None:
        answer, kind = self.answer, message["type"]
        if self._has_client_left:
            pass
        elif kind == "http.response.start" and not answer.status:
            answer.status = int(message["status"])
            answer.headers = [(bytes(k).lower(), bytes(v)) for k, v in message.get("headers", ())]
            if self.asked.events:
                self._counter = EventCounter(
                    dict(answer.headers).get(b"content-type", b"").decode()
                )
        elif kind == "http.response.body" and answer.status and not self.is_answered.is_set():
            self._take(message.get("body", b""), message.get("more_body", False))
        else:
            raise RuntimeError(f"the app sent {kind} out of turn")
        if message.get("more_body"):
            await asyncio.sleep(0)  # a stream that never waits would keep the loop to itself

    def _take(self, piece: bytes, has_more: bool) -> None:
        answer, self._pieces = self.answer, self._pieces + 1
        answer.body += piece if self.asked.method != "HEAD" else b""
        if not has_more:
            promised = int(dict(answer.headers).get(b"content-length", len(answer.body)))
            if (
                promised != len(answer.body)
                and self.asked.method != "HEAD"
                and answer.status != 304
            ):
                raise RuntimeError(f"the app sent {len(answer.body)} bytes, and said {promised}")
            self.is_answered.set()
        elif len(answer.body) > MAX_OUTPUT_BYTES or self._pieces > _MOST_PIECES:
            answer.is_given_up = True
            self.disconnect()
        elif self._counter and self._counter.add(piece) >= (self.asked.events or 0):
            self.disconnect()
