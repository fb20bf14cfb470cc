"""Converts between tapes and vcrpy's cassettes."""

import base64
import json
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http.client import responses as phrases
from pathlib import Path
from typing import Any

import httpx2
import yaml

from agenarc._base.documents import check_limits, read_text, write_atomically
from agenarc._base.secrets import Secrets
from agenarc.errors import FileError
from agenarc.tape.dialects.registry import is_trace_upload
from agenarc.tape.file.exchange import TOOL_METHOD, Exchange, Sent, as_storable
from agenarc.tape.file.format import Tape, Turn
from agenarc.tape.matching.clock import Clock
from agenarc.tape.matching.view import Viewer
from agenarc.tape.scrubber import Scrubber
from agenarc.tape.wire import JSON_TYPE, Request, Response

_MULTIPART = "multipart/form-data; boundary=agenarc-boundary"
_GZIP = b"\x1f\x8b"


def read_cassette(path: Path) -> Tape:
    """Makes a tape from a cassette. Those often hold keys, so it is scrubbed like a recording."""
    calls = []
    for number, interaction in enumerate(_interactions(path)):
        try:
            request, response = _request(interaction["request"]), _response(interaction["response"])
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            problem = f"is missing {error}" if isinstance(error, KeyError) else f"is odd: {error}"
            raise FileError(path, f"interactions[{number}] {problem}.") from None
        if reason := request.over_limit():
            raise FileError(path, f"interactions[{number}]: {reason}.")
        if not is_trace_upload(request.method, request.url):
            calls.append((request, response))
    scrubber, viewer = Scrubber(Secrets(), Tape()), Viewer([], [])
    for request, response in calls:
        scrubber.learn(request)
        scrubber.learn_response(response, is_from_model=bool(request.dialect))
    turns, now = list[Turn](), list[str]()
    for request, response in calls:
        sent = scrubber.clean(Sent.of(request))
        turns.append(Exchange(sent, scrubber.clean_response(response, request.dialect)))
        with suppress(KeyError, ValueError):  # the response's date tells what was the present
            clock = Clock(at=parsedate_to_datetime(response.headers["date"]).timestamp())
            now += clock.present_in(viewer.view(sent).times())
    return Tape(turns, note=f"Imported from {path.name}.", now=now)


def _interactions(path: Path) -> list[Any]:
    text = read_text(path)
    try:
        if path.suffix == ".json":
            data = json.loads(text)
        else:
            check_limits(text, path)
            data = yaml.load(text, yaml.CSafeLoader)  # vcrpy writes YAML 1.1, with !!binary
    except (ValueError, RecursionError, yaml.YAMLError) as error:
        raise FileError(path, f"cannot be read: {str(error).splitlines()[0]}.") from None
    interactions = data.get("interactions") if isinstance(data, dict) else None
    if not isinstance(interactions, list) or not interactions:
        raise FileError(path, "is not a vcrpy cassette with calls: it lists no `interactions`.")
    return interactions


def _headers(side: dict[str, Any]) -> dict[str, str]:
    def text(value: Any) -> str:
        return value.decode("latin-1") if isinstance(value, bytes) else str(value)

    return {
        name.lower(): ", ".join(map(text, value if isinstance(value, list) else [value]))
        for name, value in (side.get("headers") or {}).items()
    }


def _body(side: dict[str, Any]) -> bytes:
    if "parsed_body" in side:
        return json.dumps(side["parsed_body"], separators=(",", ":"), default=str).encode()
    body = side.get("body", side.get("content"))
    if isinstance(body, dict) and body.get("type") in ("json", "text", "none"):  # cassetter's form
        content = body.get("content")
        body = json.dumps(content) if body["type"] == "json" else content or ""
    body = body["string"] if isinstance(body, dict) else body
    if not isinstance(body, str | bytes | None):
        raise TypeError(f"its body is a {type(body).__name__}")
    return body.encode() if isinstance(body, str) else body or b""


def _request(side: dict[str, Any]) -> Request:
    url = str(httpx2.URL(side["uri"]))
    return Request(side["method"].upper(), url, _headers(side), _body(side))


def _response(side: dict[str, Any]) -> Response:
    status, headers, body = side.get("status_code") or side["status"], _headers(side), _body(side)
    # The header often stays on a body that the recorder had already decompressed.
    if "content-encoding" in headers and as_storable(body)[0] == "base64":
        coding = "gzip" if body.startswith(_GZIP) else headers["content-encoding"]
        with suppress(httpx2.DecodingError):
            plain = httpx2.Response(200, headers={"content-encoding": coding}, content=body).content
            if plain == body and coding != "identity":
                raise ValueError(
                    f"its body is in '{coding}'. Install that decoder, as brotli for br"
                )
            body = plain
    return Response(int(status["code"] if isinstance(status, dict) else status), headers, [body])


def write_cassette(tape: Tape, path: Path) -> list[int]:
    """Writes a tape as a cassette, and returns the numbers of the turns that one cannot hold."""
    exportable = {
        index: turn
        for index, turn in tape.exchanges.items()
        if turn.sent.method != TOOL_METHOD
        and turn.response.status
        and turn.response.breaks in (None, "closed")
    }
    if not exportable:
        raise FileError(path, "was not written: the tape has no recorded HTTP response to export.")
    data = {"interactions": [_interaction(turn) for turn in exportable.values()], "version": 1}
    write_atomically(path, yaml.dump(data, Dumper=yaml.CSafeDumper, allow_unicode=True))
    return [index + 1 for index in range(len(tape.turns)) if index not in exportable]


def _interaction(turn: Exchange) -> dict[str, Any]:
    sent, response = turn.sent, turn.response
    content_type, body = _wire_body(sent)
    return {
        "request": {
            "method": sent.method,
            "uri": sent.url,
            "headers": {"Content-Type": [content_type]} if content_type else {},
            "body": _readable(body),
        },
        "response": {
            "status": {"code": response.status, "message": phrases.get(response.status or 0, "")},
            "headers": {name: [value] for name, value in response.headers.items()},
            "body": {"string": _readable(response.content)},
        },
    }


def _readable(content: bytes) -> str | bytes:
    form, text = as_storable(content)
    return text if form == "text" else content


def _wire_body(sent: Sent) -> tuple[str | None, bytes]:
    def raw(form: str, content: str) -> bytes:
        return base64.b64decode(content) if form == "base64" else content.encode()

    if sent.form == "body":
        return JSON_TYPE, json.dumps(sent.content, separators=(",", ":")).encode()
    if sent.form != "parts":
        return None, raw(sent.form, sent.content)
    files = [
        (part.get("name", ""), (part.get("filename"), raw(form, part[form]), part.get("type")))
        for part in sent.content
        for form in ("text", "base64")
        if form in part
    ]
    form_data = httpx2.Request("POST", sent.url, files=files, headers={"content-type": _MULTIPART})
    return _MULTIPART, form_data.read()
