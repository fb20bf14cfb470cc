"""The service's HTTP routes, and who may use them."""

import asyncio
import json
import re
import time
from hmac import compare_digest
from ipaddress import ip_address
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from agenarc._base.sqlite import StoreError
from agenarc.errors import FileError
from agenarc.protocol import parse_json
from agenarc.runtime.serve.queue import BadEvent, EventQueue, QueueFull

MAX_WAIT_SECONDS = 600

_BODY_SECONDS = 30
_LONGEST_KEY = 255
_EVENT_ROUTE = re.compile(r"/events/([0-9]{1,15})")
# A sender may set these context keys and no others, such as a conversation's history.
_SENDERS_FIELDS = ("user_id", "group_id", "message", "message_type")


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Routes:
    """An ASGI app. With a `token`, every route but /health needs it."""

    def __init__(self, service: EventQueue, token: str | None, max_body_bytes: int) -> None:
        self._service = service
        self._token = token
        self._max_body_bytes = max_body_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = await self._answer(Request(scope, receive))
        except HTTPException as refusal:
            response = _json(refusal.status_code, {"error": refusal.detail}, refusal.headers)
        except QueueFull as error:
            response = _json(429, {"error": str(error)}, {"retry-after": "1"})
        except BadEvent as error:
            response = _json(400, {"error": str(error)})
        except StoreError:
            response = _json(503, {"error": "The service cannot use its store."})
        except ClientDisconnect:
            return
        await response(scope, receive, send)

    async def _answer(self, request: Request) -> Response:
        path = "/" + request.scope["path"].strip("/")
        self._refuse_other_sites(request)
        if path == "/health":
            _allow(request, "GET", "HEAD")
            return self._health()
        self._check_token(request)
        if found := _EVENT_ROUTE.fullmatch(path):
            _allow(request, "GET")
            return await self._report(int(found[1]), _wait(request), unfinished=200)
        if path not in (paths := self._service.webhook_paths):
            advice = f"Post to {', '.join(paths)}." if paths else "This flow has no webhook."
            raise HTTPException(404, f"There is nothing at this path. {advice}")
        _allow(request, "POST")
        return await self._post(request, path)

    def _refuse_other_sites(self, request: Request) -> None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        # Another site can point a name of its own at loopback, and so become the same origin.
        if not self._token and not is_loopback(_host_name(host)):
            raise HTTPException(403, "Without a token, the Host must be localhost or its address.")
        site = request.headers.get("sec-fetch-site", "none")
        is_foreign = origin is not None and origin.partition("://")[2].lower() != host.lower()
        if is_foreign or site not in ("none", "same-origin"):
            raise HTTPException(403, "Requests from another site's page are refused.")

    def _check_token(self, request: Request) -> None:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if self._token and not (
            scheme.lower() == "bearer"
            and compare_digest(given.strip().encode("latin-1"), self._token.encode())
        ):
            advice = "Send the header 'Authorization: Bearer TOKEN'."
            raise HTTPException(401, advice, {"www-authenticate": "Bearer"})

    def _health(self) -> Response:
        service = self._service
        report = {
            "status": "stopping" if service.is_stopping else "ok",
            "queued": service.store.waiting,
            "queue_size": service.limit,
            "finished": {s: service.finished[s] for s in ("success", "partial", "failed")},
            "reload_failed": service.flow.problem is not None,
        }
        return _json(503 if service.is_stopping else 200, report)

    async def _post(self, request: Request, path: str) -> Response:
        wait, key = _wait(request), request.headers.get("idempotency-key")
        if key and len(key) > _LONGEST_KEY:
            raise HTTPException(400, f"An Idempotency-Key may have {_LONGEST_KEY} characters.")
        payload = _payload(await self._body(request), request.headers.get("content-type", ""))
        if self._service.is_stopping:
            raise HTTPException(503, "The service is stopping.", {"retry-after": "1"})
        fields = payload if isinstance(payload, dict) else {"message": payload}
        event = {name: fields[name] for name in _SENDERS_FIELDS if name in fields}
        event |= {"source": "webhook", "webhook_path": path, "timestamp": int(time.time())}
        event_id = self._service.accept(event | {"payload": payload}, key and f"{path} {key}")
        return await self._report(event_id, wait, unfinished=202)

    async def _body(self, request: Request) -> bytes:
        limit = self._max_body_bytes
        too_large = HTTPException(
            413, f"The body is over {limit:,} bytes.", {"connection": "close"}
        )
        if int(request.headers.get("content-length", "0")) > limit:
            raise too_large
        body = bytearray()
        try:
            async with asyncio.timeout(_BODY_SECONDS):
                async for chunk in request.stream():
                    body += chunk
                    if len(body) > limit:
                        raise too_large
        except TimeoutError:
            raise HTTPException(408, "The body came too slowly.", {"connection": "close"}) from None
        return bytes(body)

    async def _report(self, event_id: int, wait: float, unfinished: int) -> Response:
        outcome = await self._service.outcome(event_id, wait)
        if outcome is None:
            raise HTTPException(404, f"There is no event {event_id}, or it is no longer kept.")
        if outcome.status in ("queued", "running"):
            return _json(unfinished, {"id": event_id, "status": outcome.status})
        return _json(200, {"id": event_id, **outcome._asdict()})


def _json(status: int, body: Any, headers: Any = None) -> Response:
    return Response(json.dumps(body) + "\n", status, headers, "application/json")


def _allow(request: Request, *methods: str) -> None:
    if request.method not in methods:
        raise HTTPException(405, f"Use {methods[0]}.", {"allow": ", ".join(methods)})


def _host_name(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _wait(request: Request) -> float:
    text = request.query_params.get("wait", "0")
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", text):
        raise HTTPException(400, "wait should be a number of seconds, as in ?wait=30.")
    return min(float(text), MAX_WAIT_SECONDS)


def _payload(body: bytes, content_type: str) -> Any:
    """JSON, a form's fields, or text. curl calls everything a form unless it is told otherwise."""
    try:
        text = body.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise HTTPException(400, "The body should be UTF-8 text or JSON.") from None
    kind = content_type.partition(";")[0].strip().lower()
    if kind.startswith("multipart/"):
        raise HTTPException(415, "Send JSON, text or a URL-encoded form.")
    if not text.strip():
        return {}
    if kind.endswith("json") or (kind != "text/plain" and text.lstrip().startswith("{")):
        try:
            return parse_json(text, "body")
        except FileError as error:
            raise HTTPException(400, f"{error}. For text, send it as text/plain.") from None
    if kind == "application/x-www-form-urlencoded" and re.fullmatch(r"[^\s=&]+=\S*", text):
        return dict(parse_qsl(text, keep_blank_values=True))
    return text
