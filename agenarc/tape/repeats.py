"""Holds and reads only once what each request of a conversation repeats."""

import marshal
from dataclasses import replace
from typing import Any

from agenarc._base.values import nested_too_deeply
from agenarc.tape.dialects.base import KnownBody, ReadEntries
from agenarc.tape.dialects.neutral import Prompt
from agenarc.tape.file.exchange import HISTORY_KEYS, Sent
from agenarc.tape.wire import MAX_BODY_BYTES, MAX_BODY_DEPTH, Request, once

_BETWEEN_ITEMS = b"},"


def spelling_of(value: Any) -> bytes:
    """Gives bytes that two JSON values share only if they are equal, in type and order too."""
    return marshal.dumps(value, 2)  # a later version heeds identity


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


class Compactor:
    """Makes requests share what they repeat, so that a playing's memory grows as its tape."""

    def __init__(self) -> None:
        self._pieces: dict[bytes, bytes] = {}
        self._values: dict[bytes, Any] = {}
        self._last: tuple[list[Any], bytes] = [], spelling_of([])
        self._read: ReadEntries = {}
        self._told: set[int] = set()

    def compact(self, request: Request) -> Request:
        """Gives an equal request. One that has no history, or is over a limit, stays as it is."""
        body = request.json if len(request.plain) <= MAX_BODY_BYTES else None
        if not isinstance(body, dict) or body.keys().isdisjoint(HISTORY_KEYS):
            return request
        try:
            shared = {
                key: self._history(value)
                if key in HISTORY_KEYS and isinstance(value, list)
                else self._shared(value, 1)
                for key, value in body.items()
            }
        except ValueError:
            return request
        parts = request.method, request.url, request.headers, request.content
        compact = _CompactRequest(*parts, request.any_host, request.is_remote)
        compact.pieces = list(map(self._pieces.setdefault, compact.pieces, compact.pieces))
        compact.read, vars(compact)["json"] = self._read, shared
        return compact

    def news_in(self, request: Request) -> Sent:
        """Gives a compacted request without the items that were in an earlier one's history."""
        sent = Sent.of(request)
        return without_items_in(self._told, sent) if isinstance(request, _CompactRequest) else sent

    def _history(self, items: list[Any]) -> list[Any]:
        earlier, spelling = self._last
        if spelling_of(items[: len(earlier)]) != spelling:
            earlier = []
        shared = earlier + [self._shared(item, 2) for item in items[len(earlier) :]]
        self._last = shared, spelling_of(items)
        return list(shared)

    def _shared(self, value: Any, depth: int) -> Any:
        if (spelling := spelling_of(value)) not in self._values:
            if nested_too_deeply(value, MAX_BODY_DEPTH - depth):
                raise ValueError("it is nested too deeply")
            self._values[spelling] = value
        return self._values[spelling]


def without_items_in(seen: set[int], sent: Sent) -> Sent:
    """Leaves out of a history the items whose identity is in `seen`, and adds the others' to it."""
    if not isinstance(sent.content, dict):
        return sent
    keys = [key for key in HISTORY_KEYS if isinstance(sent.content.get(key), list)]
    news = {key: [item for item in sent.content[key] if id(item) not in seen] for key in keys}
    seen.update(id(item) for items in news.values() for item in items)
    return replace(sent, content=sent.content | news)
