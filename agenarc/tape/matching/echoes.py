"""The ids that a client sends and a server repeats: in headers, and in JSON-RPC messages."""

import re
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from agenarc._base.text_edits import Edit
from agenarc.tape.file.exchange import Exchange, Sent
from agenarc.tape.headers import SHORTEST_ID, is_correlation
from agenarc.tape.matching.jsonrpc import under_live_ids
from agenarc.tape.rewrite import Editor, rewrite_response
from agenarc.tape.wire import Response

_ID = re.compile(rf"[\w-]{{{SHORTEST_ID},}}")


class Echoes:
    """Pairs each recorded id with the one that this playing sent in its place."""

    def __init__(self) -> None:
        self._live: dict[str, str] = {}
        self._recorded: dict[str, str] = {}

    def __bool__(self) -> bool:
        return bool(self._recorded)

    def pair(self, recorded: str, live: str) -> None:
        if recorded != live:
            self._live[recorded], self._recorded[live] = live, recorded

    def take(self, recorded: Sent, headers: Mapping[str, str]) -> None:
        """Binds the ids in a turn's headers to those of the request that it answered."""
        for old, new in _pairs(recorded, headers).items():
            self.pair(old, new)

    def answer(self, turn: Exchange, headers: Mapping[str, str], body: Any) -> Response:
        """Gives a turn's response as the server would give it to these headers and this body."""
        sent, response = turn.sent, turn.response
        if sent.headers:
            mirrored = {
                name: headers[name]
                for name, value in sent.headers.items()
                if name in headers and response.headers.get(name) == value
            }
            response = replace(response, headers={**response.headers, **mirrored})
        if (sent.headers or self._live) and (ids := ChainMap(_pairs(sent, headers), self._live)):
            response = rewrite_response(response, _replacing(ids), sent.dialect)
        return under_live_ids(response, sent.content, body)

    def to_tape(self) -> Editor:
        """Edits live text, so that it holds the recorded ids."""
        return _replacing(self._recorded)


def _pairs(recorded: Sent, headers: Mapping[str, str]) -> dict[str, str]:
    return {
        old: headers[name]
        for name, old in recorded.headers.items()
        if is_correlation(name) and len(old) >= SHORTEST_ID and headers.get(name, old) != old
    }


def _replacing(ids: Mapping[str, str]) -> Editor:
    def edits(text: str, key: str | None) -> list[Edit]:
        if text in ids:
            return [(0, len(text), ids[text])]
        return [(*found.span(), ids[found[0]]) for found in _ID.finditer(text) if found[0] in ids]

    return edits
