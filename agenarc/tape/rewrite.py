"""Changing the text in a request or response, also where a stream has split it across events."""

import base64
import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qsl, urlencode

from agenarc._base.secrets import Edit, apply_edits, map_text
from agenarc._base.values import json_or_none
from agenarc.tape.dialects import sse
from agenarc.tape.file.exchange import Sent
from agenarc.tape.wire import Response

Editor = Callable[[str, str | None], list[Edit]]
"""The edits for a text, given the JSON key that holds it."""
Channel = tuple[Any, ...]

OPAQUE = "signature"
"""A key under which editors touch only what they know literally, and nothing by its shape."""
JSON_TEXT_KEYS = {"arguments", "partial_json"}
DELTA_KEYS = JSON_TEXT_KEYS | {
    *("content", "text", "delta", "response", "refusal", "transcript", "input"),
    *("thinking", "reasoning", "reasoning_content", "summary"),
}
_CHANNEL_KEYS = ("type", "index", "output_index", "content_index", "summary_index")
_SMALLEST_VARYING_NUMBER = 10**9


def edit(text: str, editor: Editor, key: str | None = None) -> str:
    return apply_edits(text, editor(text, key))


def rewrite_url(url: str, editor: Editor) -> str:
    base, _, query = url.partition("?")
    pairs = parse_qsl(query, keep_blank_values=True)
    edited = [(edit(name, editor), edit(value, editor)) for name, value in pairs]
    return (
        edit(base, editor)
        + ("?" if query else "")
        + (query if edited == pairs else urlencode(edited))
    )


def rewrite_sent(sent: Sent, editor: Editor) -> Sent:
    def change(text: str, key: str | None) -> str:
        if key != "base64" or sent.form == "body":
            return edit(text, editor, key)
        return base64.b64encode(_rewrite_binary(base64.b64decode(text), editor)).decode()

    content = map_text(sent.content, change, sent.form)
    return Sent(sent.method, rewrite_url(sent.url, editor), sent.form, content)


def rewrite_response(response: Response, editor: Editor) -> Response:
    """What needs no change keeps its bytes."""
    headers = {name: rewrite_url(value, editor) for name, value in response.headers.items()}
    try:
        frames = _frames(response)
    except UnicodeDecodeError:
        return replace(
            response, headers=headers, chunks=[_rewrite_binary(response.content, editor)]
        )
    originals = payloads(response)
    in_pieces = len(frames) > 1

    def whole(text: str, key: str | None) -> str:
        return text if in_pieces and key in DELTA_KEYS else edit(text, editor, key)

    edited = [map_text(payload, whole) for payload in originals]
    channels: dict[Channel, list[tuple[Any, Any]]] = {}
    for channel, holder, key in (slot for payload in edited for slot in slots(payload)):
        if isinstance(holder[key], str):
            if in_pieces and channel[-1] in DELTA_KEYS:
                channels.setdefault(channel, []).append((holder, key))
        elif isinstance(holder[key], int | float) and holder[key] >= _SMALLEST_VARYING_NUMBER:
            holder[key] = json_or_none(edit(str(holder[key]), editor)) or holder[key]
    for channel, pieces in channels.items():
        _edit_pieces(pieces, editor, "arguments" if "arguments" in str(channel[0]) else channel[-1])
    chunks = [
        _reframe(frame, old, new, editor, response.is_stream).encode()
        for frame, old, new in zip(frames, originals, edited, strict=True)
    ]
    return replace(response, headers=headers, chunks=chunks)


def payloads(response: Response) -> list[Any]:
    """The JSON of each event, line or whole body, and None for one that is not JSON."""
    read = sse.payload if response.is_stream else json_or_none
    return [value if isinstance(value := read(f), dict | list) else None for f in _frames(response)]


def slots(payload: Any, channel: Channel = ()) -> Iterator[tuple[Channel, Any, Any]]:
    """Each scalar's channel, container and key. One channel's texts continue each other."""
    if isinstance(payload, dict):
        channel = channel or (tuple(str(payload.get(key)) for key in _CHANNEL_KEYS),)
        steps = [(key, (*channel, key)) for key in payload]
    elif isinstance(payload, list):
        steps = [
            (
                i,
                (*channel, str(item.get("index", i)))
                if channel and isinstance(item, dict)
                else channel,
            )
            for i, item in enumerate(payload)
        ]
    else:
        return
    for key, inner in steps:
        if isinstance(payload[key], dict | list):
            yield from slots(payload[key], inner)
        else:
            yield inner or ("",), payload, key


def _frames(response: Response) -> list[str]:
    text = response.content.decode()
    if response.is_stream:
        return sse.split(text)
    if "ndjson" in response.headers.get("content-type", ""):
        return [line.decode() for line in response.content.splitlines(keepends=True)]
    return [text] if text else []


def _edit_pieces(pieces: list[tuple[Any, Any]], editor: Editor, key: str) -> None:
    """A replacement goes whole into the piece where the old text began."""
    joined = "".join(holder[at] for holder, at in pieces)
    edits = editor(joined, key)[::-1]
    done = end = 0
    for holder, at in pieces:
        end += len(holder[at])
        text = ""
        while edits and edits[-1][0] < end:
            start, stop, replacement = edits.pop()
            text += joined[done:start] + replacement
            done = stop
        holder[at] = text + joined[done:end]
        done = max(done, end)


def _reframe(frame: str, old: Any, new: Any, editor: Editor, is_event: bool) -> str:
    if old is None:
        return edit(frame, editor)
    if new != old and is_event:
        frame = sse.with_payload(frame, new)
    elif new != old:
        frame = json.dumps(new, separators=(",", ":")) + frame[len(frame.rstrip()) :]
    return edit(frame, editor, OPAQUE)  # an event's other lines


def _rewrite_binary(content: bytes, editor: Editor) -> bytes:
    return edit(content.decode("latin-1"), editor, OPAQUE).encode("latin-1")
