"""Changes the text in a request or response, also where a stream has split it across events."""

import base64
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise
from typing import Any
from urllib.parse import parse_qsl, urlencode

from agenarc._base.text_edits import Edit, apply_edits, map_text
from agenarc._base.values import json_or_none
from agenarc.tape.dialects.base import Dialect
from agenarc.tape.dialects.framing import Framing, WholeBody
from agenarc.tape.file.exchange import Exchange, Sent
from agenarc.tape.wire import Response, any_framing

Editor = Callable[[str, str | None], list[Edit]]
"""A function that gives the edits for a text, given the JSON key that holds it."""
Channel = tuple[Any, ...]

OPAQUE = "signature"
"""A key under which editors touch only what they know literally, and nothing by its shape."""
JSON_TEXT = "arguments"
"""The key that an editor is given for any text that is itself JSON."""
NUMBER = "(number)"
"""The key that an editor is given for what hides a number."""
_AS_NUMBER = "__number:"  # starts a text that stands in a response for a hidden number
_KEYS_OF_DATA = {"input", "args", "arguments", "action", "result", "results", "toolResult"}
_CHANNEL_KEYS = ("type", "index", "output_index", "content_index", "summary_index")
_CHARSET = re.compile(r"""charset=["']?([\w-]+)""", re.IGNORECASE)
_SMALLEST_VARYING_NUMBER = 10**9


def edit(text: str, editor: Editor, key: str | None = None) -> str:
    return apply_edits(text, editor(text, key))


def rewrite_url(url: str, editor: Editor) -> str:
    base, _, query = url.partition("?")
    if not query:
        return edit(base, editor)
    pairs = parse_qsl(query, keep_blank_values=True)
    edited = [(edit(name, editor), edit(value, editor)) for name, value in pairs]
    return edit(base, editor) + "?" + (query if edited == pairs else urlencode(edited))


def rewrite_sent(sent: Sent, editor: Editor) -> Sent:
    def change(text: str, key: str | None) -> str:
        if key != "base64" or sent.form == "body":
            return edit(text, editor, key)
        return base64.b64encode(rewrite_bytes(base64.b64decode(text), editor)).decode()

    content = map_text(sent.content, change, sent.form)
    headers = {name: edit(value, editor, name) for name, value in sent.headers.items()}
    return Sent(sent.method, rewrite_url(sent.url, editor), sent.form, content, headers)


def rewrite_response(
    response: Response,
    editor: Editor,
    dialect: Dialect | None,
    may_hide: Callable[[Any], bool] | None = None,
) -> Response:
    """Edits the headers and the body. What needs no change keeps its bytes.

    The editor is shown each number that it `may_hide`, if that is data and not the protocol's.
    """
    headers = {name: rewrite_url(value, editor) for name, value in response.headers.items()}
    framing, keys = _framing_of(response, dialect), dialect or Dialect
    frames = framing.split(response.content)
    originals = _payloads_of(frames, framing)
    in_pieces = keys.delta_keys if len(frames) > 1 else ()

    def whole(text: str, key: str | None) -> str:
        if key in in_pieces or text.startswith(_AS_NUMBER):
            return text
        return edit(text, editor, JSON_TEXT if key in keys.json_text_keys else key)

    change = cache(whole) if len(frames) > 1 else whole  # events repeat nearly all of their text
    edited = [map_text(payload, change) for payload in originals]
    channels: dict[Channel, list[tuple[Any, Any]]] = {}
    for channel, holder, key in slots(edited):
        if isinstance(holder[key], str):
            if holder[key].startswith(_AS_NUMBER):
                holder[key] = _as_number(edit(holder[key][len(_AS_NUMBER) :], editor, NUMBER))
            elif channel[-1] in in_pieces:
                channels.setdefault(channel, []).append((holder, key))
        elif may_hide and may_hide(holder[key]):
            if not dialect or not _KEYS_OF_DATA.isdisjoint(channel):
                holder[key] = _as_number(edit(str(holder[key]), editor))
        elif isinstance(holder[key], int | float) and holder[key] >= _SMALLEST_VARYING_NUMBER:
            holder[key] = json_or_none(edit(str(holder[key]), editor)) or holder[key]
    for channel, pieces in channels.items():
        is_json = channel[-1] in keys.json_text_keys or JSON_TEXT in str(channel[0])
        _edit_pieces(pieces, editor, JSON_TEXT if is_json else channel[-1])
    rewrite = partial(rewrite_bytes, editor=editor, charset=charset_of(response))
    chunks = [
        # Once its event is edited, only a frame's other lines are left.
        rewrite(frame if new == old else framing.reframe(frame, new), may_be_text=old is None)
        for frame, old, new in zip(frames, originals, edited, strict=True)
    ]
    return replace(response, headers=headers, chunks=chunks)


def charset_of(response: Response) -> str | None:
    declared = _CHARSET.search(response.headers.get("content-type", ""))
    return declared and declared[1]


def rewrite_payloads(response: Response, change: Callable[[Any], Any]) -> Response:
    """Changes the JSON of each event of a plain HTTP response, or of its whole body."""
    framing = _framing_of(response, None)
    chunks = []
    for frame, old in zip(framing.split(response.content), payloads(response, None), strict=True):
        new = old and change(old)
        chunks.append(frame if repr(new) == repr(old) else framing.reframe(frame, new))
    return replace(response, chunks=chunks)


def with_true_length(response: Response, method: str) -> Response:
    """Makes `content-length` fit a body that may have been edited."""
    if "content-length" not in response.headers or method == "HEAD" or response.status == 304:
        return response
    length = str(len(response.content))
    return replace(response, headers={**response.headers, "content-length": length})


def rewrite_exchange(exchange: Exchange, editor: Editor) -> Exchange:
    sent = rewrite_sent(exchange.sent, editor)
    return Exchange(sent, rewrite_response(exchange.response, editor, sent.dialect))


def payloads(response: Response, dialect: Dialect | None) -> list[Any]:
    """Reads the JSON of each event, line or whole body, and None for one that is not JSON."""
    framing = _framing_of(response, dialect)
    return _payloads_of(framing.split(response.content), framing)


def _payloads_of(frames: Iterable[bytes], framing: Framing) -> list[Any]:
    events = map(framing.unframe, frames)
    return [event if isinstance(event, dict | list) else None for event in events]


def slots(holder: Any, channel: Channel = ()) -> Iterator[tuple[Channel, Any, Any]]:
    """Gives each scalar's channel, container and key. One channel's texts continue each other."""
    if is_object := isinstance(holder, dict):
        channel = channel or (tuple(str(holder.get(key)) for key in _CHANNEL_KEYS),)
    for key, value in holder.items() if is_object else enumerate(holder):
        inner = (*channel, key) if is_object else channel
        if not is_object and channel and isinstance(value, dict):
            inner = (*channel, str(value.get("index", key)))
        if isinstance(value, dict | list):
            yield from slots(value, inner)
        else:
            yield inner or ("",), holder, key


def _as_number(text: str) -> Any:
    number = json_or_none(text)
    return number if isinstance(number, int | float) else _AS_NUMBER + text


def _framing_of(response: Response, dialect: Dialect | None) -> Framing:
    return any_framing(response, dialect) or WholeBody()


def _edit_pieces(pieces: list[tuple[Any, Any]], editor: Editor, key: str) -> None:
    """Edits pieces as one text. A replacement goes whole into the piece where its span began."""
    texts = [holder[at] for holder, at in pieces]
    if all(b.startswith(a) for a, b in pairwise(texts)) and (found := editor(texts[-1], key)):
        for holder, at in pieces:  # each repeats the ones before, and may end within a secret
            holder[at] = apply_edits(holder[at], [e for e in found if e[0] < len(holder[at])])
        return
    joined = "".join(texts)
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


def rewrite_bytes(
    content: bytes, editor: Editor, may_be_text: bool = False, charset: str | None = None
) -> bytes:
    """Edits bytes as text. Many servers that declare another charset send UTF-8 all the same."""
    for encoding in filter(None, ("utf-8" * (b"\0" not in content or not charset), charset)):
        with suppress(UnicodeError, LookupError):
            text = content.decode(encoding)
            is_text = may_be_text and (encoding == "utf-8" or "\0" not in text)
            edited = edit(text, editor, None if is_text else OPAQUE)
            return content if edited == text else edited.encode(encoding, "replace")
    return edit(content.decode("latin-1"), editor, OPAQUE).encode("latin-1")
