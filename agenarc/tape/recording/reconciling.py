"""Merges a new recording into the old tape, so that only real changes show in a diff."""

from dataclasses import replace
from typing import Any

from agenarc._base.secrets import Edit
from agenarc.tape.dialects.base import Dialect
from agenarc.tape.file.exchange import SESSION_HEADER, Exchange
from agenarc.tape.file.format import Tape, Turn
from agenarc.tape.headers import lasting
from agenarc.tape.matching.clock import Clock
from agenarc.tape.matching.echoes import Echoes
from agenarc.tape.matching.index import Index
from agenarc.tape.rewrite import payloads, rewrite_exchange, rewrite_response, rewrite_sent, slots
from agenarc.tape.wire import Response


class Reconciler:
    """Takes a recording's calls in the order that they began, and gives the new tape's turns."""

    def __init__(self, old: Tape, clock: Clock) -> None:
        self._old = old
        self._index = Index(old, clock)
        self._old_ids: dict[str, str] = {}
        self._echoes = Echoes()
        self._kept: dict[tuple[int, int], Turn] = {}
        self._new: dict[tuple[int, int], Exchange] = {}
        self._furthest = -1

    def pass_scripted(self, index: int) -> None:
        self._furthest = max(self._furthest, index)

    def add(self, call: Exchange, was_live: bool) -> None:
        if self._echoes:
            call = rewrite_exchange(call, self._echoes.to_tape())
        sent = rewrite_sent(call.sent, self._as_old_ids)
        new = replace(call, sent=sent)
        match = self._index.literal(sent, False)
        if self._index.exchanges and match is None:
            match = self._index.bound(self._index.viewer.view(sent), False)
        place = (self._furthest, len(self._new) + 1)
        if match:
            self._index.take(match)
            self._furthest = max(self._furthest, match.index)
            place, old = (match.index, 0), self._index.exchanges[match.index]
            if old.stale or (was_live and _lacks_headers(old, new)):
                is_kept = not was_live
            else:
                is_kept = self._says_the_same(old, new)
            if is_kept:
                self._kept[place] = old
                self._echoes.take(old.sent, sent.headers)
                sessions = [turn.response.headers.get(SESSION_HEADER, "") for turn in (old, new)]
                if all(sessions):
                    self._echoes.pair(*sessions)
                return
        self._new[place] = new

    def turns(self, keep_script: bool) -> list[Turn]:
        """Lists the turns: old ones in their order, and a new one after those played before it."""
        placed, bindings = dict(self._kept), self._index.bindings
        for place, new in self._new.items():
            placed[place] = rewrite_exchange(new, bindings.to_tape()) if bindings else new
        if keep_script:
            turns = enumerate(self._old.turns)
            placed |= {(i, 0): turn for i, turn in turns if not isinstance(turn, Exchange)}
        return [placed[place] for place in sorted(placed)]

    def _says_the_same(self, old: Exchange, new: Exchange) -> bool:
        dialect, after = new.sent.dialect, new.response
        before = Echoes().answer(old, new.sent.headers, new.sent.content)
        before = rewrite_response(before, self._index.bindings.to_live(), dialect)
        outlines = {(r.status, r.breaks, r.headers.get("location")) for r in (before, after)}
        if len(outlines) > 1:
            return False
        if not dialect:
            has_same_headers = lasting(before.headers) == lasting(after.headers)
            return has_same_headers and before.content == after.content
        (old_gist, old_ids), (new_gist, new_ids) = _gist(before, dialect), _gist(after, dialect)
        if old_gist != new_gist or len(old_ids) != len(new_ids):
            return False
        # On replay the client will echo the kept reply's ids, so later requests must hold those.
        self._old_ids |= {n: o for n, o in zip(new_ids, old_ids, strict=True) if n != o}
        return True

    def _as_old_ids(self, text: str, key: str | None) -> list[Edit]:
        start = text.rfind("/") + 1 if key is None else 0  # in a URL, the last segment
        return [(start, len(text), old)] if (old := self._old_ids.get(text[start:])) else []


def _lacks_headers(old: Exchange, new: Exchange) -> bool:
    """Whether the new turn has a header that the old one has not, such as an old tape's."""
    gained = new.response.headers.keys() - old.response.headers.keys() - {"content-length"}
    return bool(gained or new.sent.headers.keys() - old.sent.headers.keys())


def _gist(response: Response, dialect: Dialect) -> tuple[object, list[str]]:
    """Gives what a response says however it was chunked, and the ids that it made up."""
    said: dict[tuple[Any, ...], list[Any]] = {}
    ids: dict[str, None] = {}
    for channel, holder, key in slots(payloads(response, dialect)):
        value = holder[key]
        if value in (None, "") or not dialect.noise_keys.isdisjoint(channel[1:3]):
            continue
        if channel[-1] in dialect.echoed_keys and "input" not in channel:
            ids[str(value)] = None
        else:
            said.setdefault(channel, []).append(value)
    gist: dict[object, object] = {}
    for channel, values in said.items():
        is_text = channel[-1] in dialect.delta_keys
        gist[channel] = "".join(map(str, values)) if is_text else [*dict.fromkeys(values)]
    return gist or response.content, list(ids)
