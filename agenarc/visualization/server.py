"""The IDE on loopback: who may ask, the page's files, its calls and its stream of updates."""

import asyncio
import json
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, aclosing, asynccontextmanager
from inspect import getmembers, isawaitable, ismethod
from pathlib import Path
from secrets import token_urlsafe
from typing import Any

from pydantic import ValidationError, validate_call
from starlette.applications import Starlette
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Message, Receive, Scope, Send

from agenarc._base.documents import explain
from agenarc._base.http import Guard, RequestRefused, listen, read_body, serve_in_loop
from agenarc._base.secrets import Secrets
from agenarc._base.text_edits import apply_edits, map_text
from agenarc._base.values import parse_json
from agenarc.errors import AgenArcError
from agenarc.tape import AllowList, read_tape
from agenarc.vfs import MAX_FILE_BYTES
from agenarc.visualization.api import PageCalls
from agenarc.visualization.questions import MustAsk
from agenarc.visualization.trace import Data
from agenarc.visualization.workbench import Workbench
from agenarc.visualization.workspace import ChangedOnDisk, Workspace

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


@asynccontextmanager
async def serve_ide(
    bundle: Path,
    page: Path,
    *,
    port: int = 0,
    tape: Path | None = None,
    allow_hosts: Sequence[str] = (),
) -> AsyncIterator[str]:
    """Serves the built `page` until the block ends, and gives its address, token included."""
    if tape:
        read_tape(tape)
    AllowList(allow_hosts)  # refuses a bad one now, and not at the first message
    with ExitStack() as cleanup:
        workspace, secrets, token = Workspace(bundle, cleanup), Secrets(), token_urlsafe(24)
        listener = cleanup.enter_context(listen(port=port))
        hosts = [f"{name}:{listener.getsockname()[1]}" for name in ("127.0.0.1", "localhost")]
        pages = _OpenPages(secrets)
        bench = Workbench(workspace, tape and tape.resolve(), secrets, pages.publish, allow_hosts)
        app = _PageRoutes(bench, pages, page, token, hosts)
        async with aclosing(bench), serve_in_loop(app, listener), aclosing(pages):
            yield f"http://{hosts[0]}/{token}/"


class _OpenPages:
    """Streams updates to every page that is open."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._queues: set[asyncio.Queue[str | None]] = set()

    def encode(self, data: Any) -> str:
        """Writes JSON without secrets. All data that goes to a page goes through here."""
        return json.dumps(map_text(data, self._hidden))

    def _hidden(self, text: str, key: str | None) -> str:
        return apply_edits(text, self._secrets.edits(text, key, is_answer=key == "answer"))

    def publish(self, update: Data) -> None:
        if self._queues:
            encoded = self.encode(update)
            for queue in self._queues:
                queue.put_nowait(encoded)

    async def aclose(self) -> None:
        for queue in self._queues:
            queue.put_nowait(None)

    async def stream(self, bench: Workbench) -> AsyncIterator[str]:
        """Gives the state as it is, and then its changes, in batches that a page renders as one."""
        queue = asyncio.Queue[str | None]()
        for update in (bench.state(), *(trace.as_update() for trace in bench.chat.shown)):
            queue.put_nowait(self.encode(update))
        self._queues.add(queue)
        try:
            while True:
                batch = [await queue.get(), *(queue.get_nowait() for _ in range(queue.qsize()))]
                if None in batch:
                    return
                yield f"data: [{','.join(filter(None, batch))}]\n\n"
                await asyncio.sleep(_BETWEEN_UPDATES_SECONDS)
        finally:
            self._queues.remove(queue)


class _PageRoutes:
    """The IDE's ASGI app. Every route is under `/TOKEN/`."""

    def __init__(
        self, bench: Workbench, pages: _OpenPages, page: Path, token: str, hosts: list[str]
    ) -> None:
        self._bench = bench
        self._pages = pages
        self._guard = Guard(token, hosts)
        methods = getmembers(PageCalls(bench), ismethod)
        self._methods = {name: validate_call(each) for name, each in methods if name[0] != "_"}
        routes = [
            Route("/api/{name}", self._call, methods=["POST"]),
            Route("/updates", self._updates),
            Mount("/", StaticFiles(directory=page, html=True)),
        ]
        self._app = Starlette(routes=[Mount(f"/{token}", routes=routes)])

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
            body = await read_body(request, _MAX_BODY_BYTES)
            parameters = parse_json(body.decode(errors="replace"), "The request")
            if not isinstance(parameters, dict):
                raise AgenArcError("The request should be a JSON object.")
            result = method(**parameters)
            result = await result if isawaitable(result) else result
        except MustAsk as error:
            return Response(self._pages.encode(error.question), 428, media_type="application/json")
        except (ValidationError, AgenArcError) as error:
            message = explain(error) if isinstance(error, ValidationError) else str(error)
            text = self._bench.secrets.text(message).encode(errors="replace")
            return PlainTextResponse(text, 409 if isinstance(error, ChangedOnDisk) else 400)
        return Response(self._pages.encode(result), media_type="application/json")

    async def _updates(self, request: Request) -> Response:
        return StreamingResponse(self._pages.stream(self._bench), media_type="text/event-stream")
