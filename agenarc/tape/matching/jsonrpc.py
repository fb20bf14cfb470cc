"""JSON-RPC over HTTP, as MCP speaks it: ids that a client counts up, and the stream it holds."""

from collections.abc import Iterator
from typing import Any

from agenarc._base.lenient import mapping
from agenarc.tape.file.exchange import SESSION_HEADER, Exchange
from agenarc.tape.rewrite import payloads, rewrite_payloads
from agenarc.tape.wire import Request, Response

NO_STREAM = Response(405)
"""What an MCP server says if it has nothing to send of its own accord."""
_ANY_ID = "(id)"


def without_ids(body: Any) -> Any:
    """Masks the ids of a request or a batch. Those of answers are the server's, and stay."""
    if isinstance(body, list):
        return [without_ids(item) if _is_call(item) else item for item in body]
    if not _is_call(body):
        return body
    masked, params = dict(body), mapping(body.get("params"))
    if "id" in body:
        masked["id"] = _ANY_ID
    if _progress_token(body) is not None:
        masked["params"] = params | {"_meta": params["_meta"] | {"progressToken": _ANY_ID}}
    elif body["method"] == "notifications/cancelled":
        masked["params"] = params | {"requestId": _ANY_ID}
    return masked


def under_live_ids(response: Response, recorded: Any, live: Any) -> Response:
    """Gives the answers to the `recorded` calls the ids of the `live` ones."""
    if not (isinstance(recorded, list) or _is_call(recorded)):
        return response
    pairs = list(zip(_calls(recorded), _calls(live), strict=False))
    ids = {repr(old["id"]): new.get("id") for old, new in pairs if "id" in old}
    tokens = {repr(_progress_token(old)): _progress_token(new) for old, new in pairs}
    if all(old == repr(new) for old, new in [*ids.items(), *tokens.items()]):
        return response

    def renamed(message: Any) -> Any:
        if isinstance(message, list):
            return list(map(renamed, message))
        if is_answer(message) and repr(message.get("id")) in ids:
            return message | {"id": ids[repr(message.get("id"))]}
        params = mapping(mapping(message).get("params"))
        if (
            "progressToken" in params
            and (token := tokens.get(repr(params["progressToken"]))) is not None
        ):
            return message | {"params": params | {"progressToken": token}}
        return message

    return rewrite_payloads(response, renamed)


def is_answered(request: Request, response: Response) -> bool:
    """Whether the response holds the answer to a call, after which a client hangs up."""
    return _is_call(request.json) and any(map(is_answer, payloads(response, None)))


def is_listening(request: Request) -> bool:
    """Whether a client opens the stream on which an MCP server may speak unasked."""
    headers = request.headers
    return request.method == "GET" and SESSION_HEADER in headers and "last-event-id" not in headers


def heard_nothing(turn: Exchange) -> bool:
    """Whether the turn is such a stream, with no message. A quick client ends before opening it."""
    is_stream = turn.sent.method == "GET" and SESSION_HEADER in turn.sent.headers
    return is_stream and not (turn.response.status == 200 and any(payloads(turn.response, None)))


def _is_call(message: Any) -> bool:
    return isinstance(message, dict) and "jsonrpc" in message and "method" in message


def is_answer(message: Any) -> bool:
    return isinstance(message, dict) and ("result" in message or "error" in message)


def _calls(body: Any) -> Iterator[dict[str, Any]]:
    return filter(_is_call, body if isinstance(body, list) else [body])


def _progress_token(call: dict[str, Any]) -> Any:
    return mapping(mapping(call.get("params")).get("_meta")).get("progressToken")
