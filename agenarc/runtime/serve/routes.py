"""The service's HTTP routes, and who may use them."""

import asyncio
import json
import re
import time
from datetime import UTC, datetime
from typing import Any
from urllib.parse import parse_qsl

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route, Router, request_response
from starlette.types import Receive, Scope, Send

from agenarc._base.http import Guard, RequestRefused, read_body
from agenarc._base.sqlite import StoreError
from agenarc._base.values import as_json_data, parse_json
from agenarc.engine import ApprovalClosed, ApprovalRequest, Decision, NoSuchApproval
from agenarc.errors import AgenArcError, FileError
from agenarc.runtime.serve.queue import EventQueue, QueueFull

_MAX_WAIT_SECONDS = 600
_BODY_SECONDS = 30
_LONGEST_KEY = 255
# A sender may set these context keys and no others, such as a conversation's history.
_SENDERS_FIELDS = ("user_id", "group_id", "message", "message_type")


class EventRoutes:
    """The ASGI app of `agenarc serve`.

    Approvals always need the approver's token. With a `token`, all else but /health needs that.
    """

    def __init__(
        self, queue: EventQueue, token: str | None, approver_token: str, max_body_bytes: int
    ) -> None:
        self._queue = queue
        self._guard, self._approvers = Guard(token), Guard(approver_token)
        self._max_body_bytes = max_body_bytes
        routes = [Route("/health", self._health), Route("/events/{id}", self._event)]
        routes += [Route("/approvals", self._approvals)]
        routes += [Route("/approvals/{id}", self._decide, methods=["POST"])]
        # A webhook is no Route: its path is a user's text, not a pattern, and a reload changes it.
        self._webhook = request_response(self._post)
        self._router = Router(routes, redirect_slashes=False, default=self._webhook)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # With an `app` in the scope, the router raises its 405 instead of answering in plain text.
        scope = {**scope, "app": self, "path": "/" + scope["path"].strip("/")}
        try:
            is_posted = scope["method"] == "POST" and scope["path"] in self._queue.webhook_paths
            self._admit(Request(scope), is_posted)
            await (self._webhook if is_posted else self._router)(scope, receive, send)
            return
        except HTTPException as error:
            response = _json(error.status_code, {"error": error.detail}, error.headers)
        except RequestRefused as error:
            response = _json(error.status, {"error": str(error)}, error.headers)
        except TimeoutError:
            response = _json(408, {"error": "The body came too slowly."}, {"connection": "close"})
        except QueueFull as error:
            response = _json(429, {"error": str(error)}, {"retry-after": "1"})
        except (NoSuchApproval, ApprovalClosed) as error:
            status = 409 if isinstance(error, ApprovalClosed) else 404
            response = _json(status, {"error": str(error)})
        except StoreError:
            response = _json(503, {"error": "The service cannot use its store."})
        except AgenArcError as error:  # The event or the decision could never be carried out.
            response = _json(400, {"error": str(error)})
        except ClientDisconnect:
            return
        await response(scope, receive, send)

    def _admit(self, request: Request, is_posted: bool) -> None:
        self._guard.check_site(request.headers)
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        given = token.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
        is_approvers = not is_posted and request.scope["path"].split("/")[1] == "approvals"
        guard, whose = (self._approvers, "APPROVER_") if is_approvers else (self._guard, "")
        if request.scope["path"] != "/health" and not guard.accepts_token(given):
            advice = f"Send the header 'Authorization: Bearer {whose}TOKEN'."
            raise RequestRefused(401, advice, {"www-authenticate": "Bearer"})

    async def _health(self, request: Request) -> Response:
        queue = self._queue
        sources = queue.sources.health
        status = "ok" if all(source.is_alive for source in sources.values()) else "degraded"
        report = {
            "status": "stopping" if queue.is_stopping else status,
            "queued": queue.lines.unfinished,
            "waiting": queue.lines.waiting,
            "queue_size": queue.limit,
            "finished": {s: queue.finished[s] for s in ("success", "partial", "failed")},
            "reload_failed": queue.flow.problem is not None,
            "sources": {
                node: {"status": "running" if is_alive else "restarting", "restarts": restarts}
                for node, (is_alive, restarts) in sources.items()
            },
        }
        return _json(503 if queue.is_stopping else 200, report)

    async def _event(self, request: Request) -> Response:
        if not re.fullmatch(r"[0-9]{1,16}", ticket := request.path_params["id"]):
            raise RequestRefused(404, "An event's id is the number that its post was given.")
        wait = _wait(request)
        if (event_id := self._queue.store.with_ticket(int(ticket))) is None:
            raise _no_event(int(ticket))
        return await self._report(event_id, wait, unfinished=200)

    async def _approvals(self, request: Request) -> Response:
        listed = [
            {"id": asked.id, "event": ticket, **_shown(asked)}
            for asked, ticket in self._queue.approvals()
        ]
        return _json(200, {"approvals": self._queue.secrets.answer(listed)})

    async def _decide(self, request: Request) -> Response:
        wait = _wait(request)
        decision = _decision(_payload(await self._body(request), "application/json"))
        event_id = self._queue.decide(request.path_params["id"], decision)
        return await self._report(event_id, wait, unfinished=202)

    async def _body(self, request: Request) -> bytes:
        async with asyncio.timeout(_BODY_SECONDS):
            return await read_body(request, self._max_body_bytes)

    async def _post(self, request: Request) -> Response:
        path, paths = request.scope["path"], self._queue.webhook_paths
        if path not in paths:
            advice = f"Post to {', '.join(paths)}." if paths else "This flow has no webhook."
            raise RequestRefused(404, f"There is nothing at this path. {advice}")
        if request.method != "POST":
            raise RequestRefused(405, "Use POST.", {"allow": "POST"})
        wait, key = _wait(request), request.headers.get("idempotency-key")
        if key and len(key) > _LONGEST_KEY:
            raise RequestRefused(400, f"An Idempotency-Key may have {_LONGEST_KEY} characters.")
        payload = _payload(await self._body(request), request.headers.get("content-type", ""))
        if self._queue.is_stopping:
            raise RequestRefused(503, "The service is stopping.", {"retry-after": "1"})
        fields = payload if isinstance(payload, dict) else {"message": payload}
        event = {name: fields[name] for name in _SENDERS_FIELDS if name in fields}
        event |= {"source": "webhook", "webhook_path": path, "timestamp": int(time.time())}
        event_id = self._queue.accept(event | {"payload": payload}, key and f"{path} {key}")
        response = await self._report(event_id, wait, unfinished=202)
        await self._queue.flush()
        return response

    async def _report(self, event_id: int, wait: float, unfinished: int) -> Response:
        """Answers with an event's outcome, under the status `unfinished` if it has none yet."""
        ticket = self._queue.store.ticket_of(event_id)
        outcome = await self._queue.outcome(event_id, wait, is_news=unfinished != 200)
        if outcome is None:
            raise _no_event(ticket)
        if outcome.is_pending:
            so_far = {"answer": outcome.answer} if outcome.status == "waiting" else {}
            return _json(unfinished, {"id": ticket, "status": outcome.status, **so_far})
        return _json(200, {"id": ticket, **outcome._asdict()})


def _no_event(ticket: int) -> RequestRefused:
    return RequestRefused(404, f"There is no event {ticket}, or it is no longer kept.")


def _json(status: int, body: Any, headers: Any = None) -> Response:
    return Response(json.dumps(body) + "\n", status, headers, "application/json")


def _shown(asked: ApprovalRequest) -> dict[str, Any]:
    times = {"asked": asked.asked, "expires": asked.expires}
    shown = {"session": asked.session, "node": asked.node, "message": asked.message}
    shown["request"] = as_json_data(asked.request)
    for name, seconds in times.items():
        shown[name] = datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
    return shown


def _decision(body: Any) -> Decision:
    is_whole = isinstance(body, dict) and "allow" in body and body.keys() <= set(Decision._fields)
    if not (is_whole and isinstance(body.get("reason", ""), str)):
        advice = 'Send {"allow": true} or {"allow": false}, with any "reason" or edited "request".'
        raise RequestRefused(400, advice)
    return Decision(**body)


def _wait(request: Request) -> float:
    text = request.query_params.get("wait", "0")
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", text):
        raise RequestRefused(400, "wait should be a number of seconds, as in ?wait=30.")
    return min(float(text), _MAX_WAIT_SECONDS)


def _payload(body: bytes, content_type: str) -> Any:
    """Reads a body as JSON, a form's fields or text. By default, curl calls everything a form."""
    try:
        text = body.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise RequestRefused(400, "The body should be UTF-8 text or JSON.") from None
    kind = content_type.partition(";")[0].strip().lower()
    if kind.startswith("multipart/"):
        raise RequestRefused(415, "Send JSON, text or a URL-encoded form.")
    if not text.strip():
        return {}
    if kind.endswith("json") or (kind != "text/plain" and text.lstrip().startswith("{")):
        try:
            return parse_json(text, "body")
        except FileError as error:
            raise RequestRefused(400, f"{error}. For text, send it as text/plain.") from None
    if kind == "application/x-www-form-urlencoded" and re.fullmatch(r"[^\s=&]+=\S*", text):
        return dict(parse_qsl(text, keep_blank_values=True))
    return text
