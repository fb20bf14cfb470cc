"""Holds and reads only once what each request of a conversation repeats."""

import os
from bisect import bisect
from dataclasses import dataclass
from typing import Any

from agenarc._base.lenient import mapping
from agenarc._base.values import nested_too_deeply, spelling_of
from agenarc.tape.dialects.base import Json, KnownBody, ReadEntries
from agenarc.tape.dialects.framing import read_json
from agenarc.tape.dialects.neutral import Prompt
from agenarc.tape.file.exchange import HISTORY_KEYS, Sent
from agenarc.tape.identity import common_start
from agenarc.tape.wire import MAX_BODY_BYTES, MAX_BODY_DEPTH, Request, once

_BETWEEN_ITEMS = b"},"


class _CompactRequest(Request):
    """A request that holds its content as pieces, which other requests hold too."""

    pieces: list[bytes]
    read: ReadEntries

    @property
    def content(self) -> bytes:
        return _BETWEEN_ITEMS.join(self.pieces)

    @content.setter
    def content(self, content: bytes) -> None:
        self.pieces = content.split(_BETWEEN_ITEMS)

    @property
    def plain(self) -> bytes:
        return Request.plain.compute(self)

    @once
    def prompt(self) -> Prompt | None:
        if not self.dialect:
            return None
        body = KnownBody(self.json, getattr(self, "read", {}))
        return self.dialect.read_request(self.for_dialect._replace(body=body))

    def over_limit(self) -> str | None:
        return None if hasattr(self, "read") else super().over_limit()  # a copy may be another


@dataclass
class _Latest:
    """The latest request, which the next may continue."""

    content: bytes
    body: Json
    pieces: list[bytes]
    key: str = ""
    """That of the history which was seen to grow."""
    tail: bytes = b""
    """What follows the last entry of that history."""


class Compactor:
    """Makes requests share what they repeat, so that a playing's memory grows as its tape."""

    def __init__(self) -> None:
        self._pieces: dict[bytes, bytes] = {}
        self._values: dict[bytes, Any] = {}
        self._latest = _Latest(b"", {}, [])
        self._read: ReadEntries = {}
        self._news = News()

    def compact(self, request: Request) -> Request:
        """Gives an equal request. One that has no history, or is over a limit, stays as it is."""
        try:
            is_too_long = len(request.plain) > MAX_BODY_BYTES
            latest = None if is_too_long else self._continued(request) or self._whole(request)
        except ValueError:
            return request
        if latest is None:
            return request
        parts = request.method, request.url, request.headers, b"", request.any_host
        compact, self._latest = _CompactRequest(*parts, request.is_remote), latest
        compact.pieces, compact.read, vars(compact)["json"] = latest.pieces, self._read, latest.body
        return compact

    def news_in(self, request: Request) -> Sent:
        """Gives a compacted request without the items that were in an earlier one's history."""
        sent = Sent.of(request)
        return self._news.of(sent) if isinstance(request, _CompactRequest) else sent

    def _continued(self, request: Request) -> _Latest | None:
        """Parses only the new entries, if a request is the latest one with a longer history."""
        old, content = self._latest, request.content
        head = memoryview(old.content)[: -len(old.tail)]
        if not (old.tail and content.endswith(old.tail) and content.startswith(head)):
            return None
        added = content[len(head) : -len(old.tail)]
        if not (added and isinstance(entries := read_json(b"[null%b]" % added), list)):
            return None
        history = old.body[old.key] + [self._shared(entry, 2) for entry in entries[1:]]
        kept = max(len(old.pieces) - old.tail.count(_BETWEEN_ITEMS) - 2, 0)
        start = len(old.content) - len(_BETWEEN_ITEMS.join(old.pieces[kept:]))
        pieces = old.pieces[:kept] + self._pieces_of(content[start:])
        return _Latest(content, old.body | {old.key: history}, pieces, old.key, old.tail)

    def _whole(self, request: Request) -> _Latest | None:
        if not isinstance(body := request.json, dict) or body.keys().isdisjoint(HISTORY_KEYS):
            return None
        keys = [key for key in HISTORY_KEYS if isinstance(body.get(key), list)]
        shared = {
            key: [self._shared(item, 2) for item in value]
            if key in keys
            else self._shared(value, 1)
            for key, value in body.items()
        }
        new = _Latest(request.content, shared, self._pieces_of(request.content))
        for key in keys:
            earlier = self._latest.body.get(key)
            if isinstance(earlier, list) and 0 < common_start(earlier, shared[key]) == len(earlier):
                new.key, new.tail = key, _tail_of(new.content, key, self._latest.content)
        return new

    def _pieces_of(self, content: bytes) -> list[bytes]:
        pieces = content.split(_BETWEEN_ITEMS)
        return list(map(self._pieces.setdefault, pieces, pieces))

    def _shared(self, value: Any, depth: int) -> Any:
        if (spelling := spelling_of(value)) not in self._values:
            if nested_too_deeply(value, MAX_BODY_DEPTH - depth):
                raise ValueError("it is nested too deeply")
            self._values[spelling] = value
        return self._values[spelling]


def _tail_of(content: bytes, key: str, shorter: bytes) -> bytes:
    """Finds what follows a history's last entry, by where it outgrew a shorter one, if it can."""
    sizes = range(1, len(shorter) + 1)
    same = bisect(sizes, False, key=lambda size: not content.startswith(shorter[:size]))
    if not (tail := shorter[same:]) or not content.endswith(tail):
        return b""
    mark = os.urandom(8).hex()  # the place is right if an entry that is put there ends the history
    marked = mapping(read_json(b'%b,"%b"%b' % (content[: -len(tail)], mark.encode(), tail)))
    return tail if isinstance(marked.get(key), list) and marked[key][-1:] == [mark] else b""


class News:
    """Leaves out of each history the very entries that an earlier one held."""

    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._latest: list[Any] = []

    def of(self, sent: Sent) -> Sent:
        body = mapping(sent.content)
        keys = [key for key in HISTORY_KEYS if isinstance(body.get(key), list)]
        return (
            sent.with_content(body | {key: self._among(body[key]) for key in keys})
            if keys
            else sent
        )

    def _among(self, history: list[Any]) -> list[Any]:
        rest, self._latest = history[common_start(self._latest, history) :], history
        new = [entry for entry in rest if id(entry) not in self._seen]
        self._seen.update(map(id, new))
        return new
