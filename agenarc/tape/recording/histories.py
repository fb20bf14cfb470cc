"""Handles only once what each request of a conversation repeats."""

import marshal
from dataclasses import replace
from typing import Any

from agenarc.tape.file.exchange import HISTORY_KEYS, Exchange, Sent
from agenarc.tape.rewrite import Editor, rewrite_response, rewrite_sent
from agenarc.tape.wire import Request

_BETWEEN_ITEMS = b"},"


class _CompactRequest(Request):
    """A request that holds its content as pieces, which other requests hold too."""

    pieces: list[bytes]

    @property
    def content(self) -> bytes:
        return _BETWEEN_ITEMS.join(self.pieces)

    @content.setter
    def content(self, content: bytes) -> None:
        self.pieces = content.split(_BETWEEN_ITEMS)

    @property
    def plain(self) -> bytes:
        return Request(self.method, self.url, self.headers, self.content).plain


class Compactor:
    """Makes requests share what they repeat, so that a recording's memory grows as its tape."""

    def __init__(self) -> None:
        self._pieces: dict[bytes, bytes] = {}
        self._values: dict[bytes, Any] = {}
        self._told: set[int] = set()

    def compact(self, request: Request) -> Request:
        if not isinstance(request.json, dict) or request.json.keys().isdisjoint(HISTORY_KEYS):
            return request
        parts = request.method, request.url, request.headers, request.content, request.any_host
        compact = _CompactRequest(*parts)
        compact.pieces = list(map(self._pieces.setdefault, compact.pieces, compact.pieces))
        vars(compact)["json"] = {
            key: list(map(self._shared, value)) if isinstance(value, list) else self._shared(value)
            for key, value in request.json.items()
        }
        return compact

    def news_in(self, request: Request) -> Sent:
        """Gives a compacted request without the items that were in an earlier one's history."""
        sent = Sent.of(request)
        return without_items_in(self._told, sent) if isinstance(request, _CompactRequest) else sent

    def _shared(self, value: Any) -> Any:
        return self._values.setdefault(marshal.dumps(value, 2), value)


def without_items_in(seen: set[int], sent: Sent) -> Sent:
    """Leaves out of a history the items whose identity is in `seen`, and adds the others' to it."""
    if not isinstance(sent.content, dict):
        return sent
    keys = [key for key in HISTORY_KEYS if isinstance(sent.content.get(key), list)]
    news = {key: [item for item in sent.content[key] if id(item) not in seen] for key in keys}
    seen.update(id(item) for items in news.values() for item in items)
    return sent.with_content(sent.content | news)


class HistoryRewriter:
    """Edits turns. An item that many histories hold is edited once, and stays shared."""

    def __init__(self) -> None:
        self._done: dict[int, tuple[Any, Any]] = {}

    def exchange(self, turn: Exchange, editor: Editor) -> Exchange:
        response = rewrite_response(turn.response, editor, turn.sent.dialect)
        return replace(turn, sent=self.sent(turn.sent, editor), response=response)

    def sent(self, sent: Sent, editor: Editor) -> Sent:
        if not isinstance(body := sent.content, dict):
            return rewrite_sent(sent, editor)
        keys = [key for key in HISTORY_KEYS if isinstance(body.get(key), list)]
        edited = rewrite_sent(sent.with_content(body | {key: [] for key in keys}), editor)
        histories = {key: [self._item(key, item, editor) for item in body[key]] for key in keys}
        return edited.with_content(edited.content | histories)

    def _item(self, key: str, item: Any, editor: Editor) -> Any:
        if (done := self._done.get(id(item))) is None:
            edited = rewrite_sent(Sent("", "", "body", {key: item}), editor).content[key]
            done = self._done[id(item)] = (item if edited == item else edited), item
        return done[0]
