"""Converts between tapes and vcrpy's cassettes."""

import base64
import json
from collections.abc import Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http.client import responses as phrases
from pathlib import Path
from typing import Any

import httpx2
import yaml
from vcr.request import Request as VcrRequest
from vcr.serialize import deserialize, serialize
from vcr.serializers import jsonserializer, yamlserializer
from vcr.util import read_body

from agenarc._base.documents import check_limits, read_text, write_atomically
from agenarc._base.secrets import Secrets
from agenarc.errors import FileError
from agenarc.tape.commands import cassette_variants
from agenarc.tape.commands.leaks import scrubber_of
from agenarc.tape.dialects.registry import is_trace_upload
from agenarc.tape.file.exchange import TOOL_METHOD, Sent, as_storable
from agenarc.tape.file.format import Tape, Turn
from agenarc.tape.matching.clock import Clock
from agenarc.tape.matching.view import Viewer
from agenarc.tape.scrubber import Scrubber
from agenarc.tape.surroundings import learn_surroundings
from agenarc.tape.wire import JSON_TYPE, Request, Response

_MULTIPART = "multipart/form-data; boundary=agenarc-boundary"
_GZIP = b"\x1f\x8b"


def read_cassette(path: Path, tape_path: Path | None = None) -> Tape:
    """Makes a tape from a cassette. Those often hold keys, so it is scrubbed like a recording."""
    calls = list(_calls(path))
    scrubber, viewer = Scrubber(Secrets(), Tape()), Viewer([], [])
    if tape_path:
        learn_surroundings(scrubber.secrets, tape_path, writes=True)
    for request, response in calls:
        scrubber.learn(request)
        scrubber.learn_response(response, request.dialect)
    turns, now = list[Turn](), list[str]()
    for request, response in calls:
        turns.append(turn := scrubber.clean_exchange(request, response))
        with suppress(KeyError, ValueError):  # the response's date tells what was the present
            clock = Clock(at=parsedate_to_datetime(response.headers["date"]).timestamp())
            now += clock.present_in(viewer.view(turn.sent).times())
    return Tape(turns, note=f"Imported from {path.name}.", now=now)


def _calls(path: Path) -> Iterator[tuple[Request, Response]]:
    for number, interaction in enumerate(_interactions(path)):
        try:
            # One at a time, so that a problem has a place.
            (asked,), (answered,) = deserialize(interaction, cassette_variants)
            request, response = _request(asked), _response(answered)
        except (LookupError, TypeError, AttributeError, ValueError, httpx2.InvalidURL) as error:
            problem = f"is missing {error}" if isinstance(error, KeyError) else f"is odd: {error}"
            raise FileError(path, f"interactions[{number}] {problem}.") from None
        if reason := request.over_limit():
            raise FileError(path, f"interactions[{number}]: {reason}.")
        if not is_trace_upload(request.method, request.url):
            yield request, response


def _interactions(path: Path) -> list[Any]:
    text = read_text(path)
    try:
        if path.suffix == ".json":
            data = jsonserializer.deserialize(text)
        else:
            check_limits(text, path)
            data = yamlserializer.deserialize(text)
    except (ValueError, RecursionError, yaml.YAMLError) as error:
        raise FileError(path, f"cannot be read: {str(error).splitlines()[0]}.") from None
    interactions = data.get("interactions") if isinstance(data, dict) else None
    if not isinstance(interactions, list) or not interactions:
        raise FileError(path, "is not a vcrpy cassette with calls: it lists no `interactions`.")
    return interactions


def _request(asked: VcrRequest) -> Request:
    url = str(httpx2.URL(asked.uri))
    return Request(asked.method.upper(), url, dict(asked.headers), read_body(asked) or b"")


def _response(answered: dict[str, Any]) -> Response:
    headers = {name: ", ".join(values) for name, values in answered["headers"].items()}
    body = answered["body"]["string"] or b""
    if not isinstance(body, bytes):
        raise TypeError(f"its body is a {type(body).__name__}")
    # The header often stays on a body that the recorder had already decompressed.
    if "content-encoding" in headers and as_storable(body)[0] == "base64":
        body = _decompressed(
            body, "gzip" if body.startswith(_GZIP) else headers["content-encoding"]
        )
    return Response(int(answered["status"]["code"]), headers, [body])


def _decompressed(body: bytes, coding: str) -> bytes:
    """Decodes as a client would. vcrpy's own filter knows neither zstd nor several codings."""
    try:
        plain = httpx2.Response(200, headers={"content-encoding": coding}, content=body).content
    except httpx2.DecodingError:
        return body
    if plain == body and coding != "identity":
        raise ValueError(f"its body is in '{coding}'. Install that decoder, as brotli for br")
    return plain


def write_cassette(tape: Tape, path: Path, secrets: Secrets | None = None) -> list[int]:
    """Writes a tape as a cassette, and returns the numbers of the turns that one cannot hold."""
    scrubber = scrubber_of(tape, secrets or Secrets())
    exportable = {
        index: scrubber.clean_stored(turn)
        for index, turn in tape.exchanges.items()
        if turn.sent.method != TOOL_METHOD
        and turn.response.status
        and turn.response.breaks in (None, "closed")
    }
    if not exportable:
        raise FileError(path, "was not written: the tape has no recorded HTTP response to export.")
    cassette = {
        "requests": [_asked(turn.sent) for turn in exportable.values()],
        "responses": [_answered(turn.response) for turn in exportable.values()],
    }
    try:
        text = serialize(cassette, jsonserializer if path.suffix == ".json" else yamlserializer)
    except TypeError:
        problem = "was not written: JSON cannot hold the tape's binary bodies. Name a .yaml file."
        raise FileError(path, problem) from None
    write_atomically(path, text)
    return [index + 1 for index in range(len(tape.turns)) if index not in exportable]


def _asked(sent: Sent) -> VcrRequest:
    content_type, body = _wire_body(sent)
    headers = {"Content-Type": content_type} if content_type else {}
    return VcrRequest(sent.method, sent.url, body, headers)


def _answered(response: Response) -> dict[str, Any]:
    return {
        "status": {"code": response.status, "message": phrases.get(response.status or 0, "")},
        "headers": {name: [value] for name, value in response.headers.items()},
        "body": {"string": response.content},
    }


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
