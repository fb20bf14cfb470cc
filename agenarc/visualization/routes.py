"""The IDE over HTTP: who may ask, the page's files, its calls and its stream of updates."""

import asyncio
import json
import secrets
from collections.abc import AsyncIterator
from inspect import getmembers, isawaitable, ismethod
from pathlib import Path
from typing import Any

from pydantic import ValidationError, validate_call
from starlette.applications import Starlette
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Message, Receive, Scope, Send

from agenarc._base.http import Guard, RequestRefused, read_body
from agenarc.errors import AgenArcError
from agenarc.protocol import describe, parse_json
from agenarc.vfs import MAX_FILE_BYTES
from agenarc.visualization.api import Api
from agenarc.visualization.session import Session
from agenarc.visualization.trace import Data
from agenarc.visualization.workspace import ChangedOnDisk, Workspace

_LOOPBACK_NAMES = ("127.0.0.1", "localhost")
_MAX_BODY_BYTES = 3 * MAX_FILE_BYTES  # JSON escapes make a file longer.
_BETWEEN_UPDATES_SECONDS = 0.02
_HEADERS = {
    # CodeMirror writes its styles into the page.
    "content-security-policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; base-uri 'none'; "
        "form-action 'none'; frame-ancestors 'none'"
    ),
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}


class Routes:
    """An ASGI app. Every route is under `/TOKEN/`."""

    def __init__(self, workspace: Workspace, page: Path, tape: Path | None, port: int) -> None:
        self._token = secrets.token_urlsafe(24)
        self.url = f"http://{_LOOPBACK_NAMES[0]}:{port}/{self._token}/"
        self._guard = Guard(self._token, [f"{name}:{port}" for name in _LOOPBACK_NAMES])
        self._pages: set[asyncio.Queue[str | None]] = set()
        self.session = Session(workspace, tape, self._publish)
        self._methods = {
            name: validate_call(method)
            for name, method in getmembers(Api(self.session), ismethod)
            if not name.startswith("_")
        }
        routes = [
            Route("/api/{name}", self._call, methods=["POST"]),
            Route("/updates", self._updates),
            Mount("/", StaticFiles(directory=page, html=True)),
        ]
        self._app = Starlette(routes=[Mount(f"/{self._token}", routes=routes)])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        try:
            self._admit(scope)
        except RequestRefused as error:
            await PlainTextResponse(str(error), error.status)(scope, receive, send_with_headers)
        else:
            await self._app(scope, receive, send_with_headers)

    def _admit(self, scope: Scope) -> None:
        self._guard.check_site(Headers(scope=scope))
        if not self._guard.accepts_token(scope["raw_path"].partition(b"/")[2].partition(b"/")[0]):
            advice = "Open the whole address that `agenarc visualize` printed. It is new each time."
            raise RequestRefused(403, advice)

    async def _call(self, request: Request) -> Response:
        method = self._methods.get(request.path_params["name"])
        if method is None:
            return PlainTextResponse("There is no such call.", 404)
        try:
            result = method(**await _parameters(request))
            result = await result if isawaitable(result) else result
        except ValidationError as error:
            return self._failure(" ".join(describe(error)), 400)
        except AgenArcError as error:
            return self._failure(str(error), 409 if isinstance(error, ChangedOnDisk) else 400)
        return Response(self._encode(result), media_type="application/json")

    def _failure(self, message: str, status: int) -> Response:
        text = self.session.redactor.text(message)
        return PlainTextResponse(text.encode(errors="replace"), status)

    def _encode(self, data: Any) -> str:
        """All that goes to the page goes through here, and so loses any key."""
        return json.dumps(self.session.redactor.data(data))

    def _publish(self, update: Data) -> None:
        if self._pages:
            encoded = self._encode(update)
            for page in self._pages:
                page.put_nowait(encoded)

    def end_updates(self) -> None:
        for page in self._pages:
            page.put_nowait(None)

    async def _updates(self, request: Request) -> Response:
        return StreamingResponse(self._stream(), media_type="text/event-stream")

    async def _stream(self) -> AsyncIterator[str]:
        """The state as it is, and then its changes, in batches that the page renders as one."""
        queue = asyncio.Queue[str | None]()
        queue.put_nowait(self._encode({"kind": "session", "session": self.session.as_data()}))
        for trace in self.session.shown:
            queue.put_nowait(self._encode({"kind": "run", "run": trace.as_data()}))
        self._pages.add(queue)
        try:
            while True:
                batch = [await queue.get(), *(queue.get_nowait() for _ in range(queue.qsize()))]
                if None in batch:
                    return
                yield f"data: [{','.join(filter(None, batch))}]\n\n"
                await asyncio.sleep(_BETWEEN_UPDATES_SECONDS)
        finally:
            self._pages.remove(queue)


async def _parameters(request: Request) -> Data:
    body = await read_body(request, _MAX_BODY_BYTES)
    parameters = parse_json(body.decode(errors="replace"), "The request")
    if not isinstance(parameters, dict):
        raise AgenArcError("The request should be a JSON object.")
    return parameters
