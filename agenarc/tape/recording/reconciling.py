"""Merges a new recording into the old tape, so that only real changes show in a diff."""

from collections import Counter
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from agenarc._base.text import plural
from agenarc._base.text_edits import Edit
from agenarc.tape.dialects.base import Dialect
from agenarc.tape.failures import is_answer, is_cut_short, is_failure
from agenarc.tape.file.exchange import SESSION_HEADER, Exchange, Sent
from agenarc.tape.file.format import Tape, Turn
from agenarc.tape.headers import RETRY_COUNT_HEADER, lasting
from agenarc.tape.matching.clock import Clock
from agenarc.tape.matching.constants import Constants
from agenarc.tape.matching.echoes import Echoes
from agenarc.tape.matching.index import Index, Match
from agenarc.tape.recording.histories import HistoryRewriter
from agenarc.tape.recording.timing import fitted, timed_as
from agenarc.tape.rewrite import payloads, rewrite_exchange, rewrite_response, rewrite_sent, slots
from agenarc.tape.wire import Response, decode_reply

Unasked = Literal["go", "stay", "become spare"]
"""What a recording that only adds does with the old turns that it did not ask for."""


class _Placed(NamedTuple):
    """A call of the recording, and the turn that stands for it."""

    place: tuple[int, int]
    call: Exchange
    turn: Exchange
    is_kept: bool = False
    has_other_times: bool = False
    """The kept request tells the time of the old recording."""


class OldIds:
    """The ids of the kept replies, by those of the new replies that said the same."""

    def __init__(self) -> None:
        self._old: dict[str, str] = {}
        self._rewriter = HistoryRewriter()

    def pair(self, before: Response, after: Response, dialect: Dialect) -> bool:
        """Says whether two replies say the same, and if so pairs the ids that they made up."""
        (old_gist, old_ids), (new_gist, new_ids) = _gist(before, dialect), _gist(after, dialect)
        if old_gist != new_gist or len(old_ids) != len(new_ids):
            return False
        self._old |= {n: o for n, o in zip(new_ids, old_ids, strict=True) if n != o}
        return True

    def in_request(self, sent: Sent) -> Sent:
        """Gives the request of a client that was told the kept replies, and echoes their ids."""
        return self._rewriter.sent(sent, self.edits) if self._old else sent

    def in_request_once(self, sent: Sent) -> Sent:
        return rewrite_sent(sent, self.edits) if self._old else sent

    def edits(self, text: str, key: str | None) -> list[Edit]:
        start = text.rfind("/") + 1 if key is None else 0  # in a URL, the last segment
        return [(start, len(text), old)] if (old := self._old.get(text[start:])) else []


class Reconciler:
    """Takes a recording's calls in the order that they began, and gives the new tape's turns.

    If it `only_adds`, scripted and spare turns stay, and no old turn's times change.
    """

    def __init__(self, old: Tape, clock: Clock, written: Constants, only_adds: bool) -> None:
        self._old, self._only_adds = old, only_adds
        self._index = Index(old, clock, written)
        self._ids = OldIds()
        self._echoes = Echoes()
        self._placed: list[_Placed] = []
        self._failures: list[tuple[Exchange, bool]] = []
        """The new ones, each with whether its request was answered later."""
        self._furthest = -1
        self._counterpart = -1
        """The old turn that stood where the last call does."""

    @property
    def has_new_turns(self) -> bool:
        return not all(placed.is_kept for placed in self._placed)

    def pass_scripted(self, index: int) -> None:
        self._furthest = max(self._furthest, index)

    def add_played(self, call: Exchange, index: int) -> None:
        """Takes a call that the old tape's turn answered."""
        new = self._as_replayed(call)
        match = self._match(new.sent)
        self._take(match if match and match.index == index else Match(index))
        self._keep(index, new)

    def add_live(self, call: Exchange, retry: Exchange | None = None) -> None:
        """Takes a call that a server answered. After a failure, `retry` is its later success."""
        new = self._as_replayed(call)
        match = self._match(new.sent)
        if is_failure(new) or is_cut_short(new, self._index.exchanges.values()):
            self._add_failure(new, match, retry)
            return
        while match and self._was_retried(match):  # this time, there was no need
            self._index.take(match)
            match = self._match(new.sent)
        if match:
            self._take(match)
            old = self._index.exchanges[match.index]
            is_same = self._says_the_same(old, new)
            # A secret's name is compared, where a tape of version 1 let any word pass.
            is_vaguer = match.comparison and match.comparison.recorded.has_secrets
            is_vaguer = is_vaguer and not self._index.viewer.view(new.sent).has_secrets
            if is_same and not (old.stale or is_vaguer or _lacks_something(old, new)):
                self._keep(match.index, new, bool(match.comparison and match.comparison.times))
            else:
                self._placed.append(_Placed((match.index, 0), new, self._like(old, new, is_same)))
            return
        self._counterpart += 1
        beside = None if self._only_adds else self._index.exchanges.get(self._counterpart)
        if beside and self._counterpart not in self._index.used:
            is_same = beside.sent.dialect is new.sent.dialect and self._says_the_same(beside, new)
            self._add_new(new, self._like(beside, new, is_same))
        else:
            self._add_new(new, new)

    def failure_in_an_answers_place(self) -> Exchange | None:
        """Finds a new failure on whose account the tape would lose an answer."""
        turns = self._index.exchanges.items() if self._failures else ()
        unused = [turn for index, turn in turns if index not in self._index.used and not turn.spare]
        if not any(map(is_answer, unused)):
            return None
        expected = Counter(_outline(turn) for turn in unused if is_failure(turn))
        for failure, was_answered in self._failures:
            match = self._match(failure.sent)
            if match and is_answer(self._index.exchanges[match.index]):
                return failure
            expected[_outline(failure)] -= not was_answered
            if expected[_outline(failure)] < 0:
                return failure
        return None

    def turns(
        self, unasked: Unasked, on_new_clock: bool = False, retimes: bool = False
    ) -> list[Turn]:
        """Lists the turns: old ones in their order, and a new one after those played before it."""
        turns, bindings, rewriter = [], self._index.bindings, HistoryRewriter()
        for one in self._placed:
            if one.has_other_times and on_new_clock:
                one = one._replace(turn=self._like(one.turn, one.call, True), is_kept=False)
            is_bound = bindings and not one.is_kept
            turns.append(rewriter.exchange(one.turn, bindings.to_tape()) if is_bound else one.turn)
        if on_new_clock and not self._only_adds:
            calls = [one.call for one in self._placed]
            turns = timed_as(calls, turns) if retimes else fitted(calls, turns)
        placed: dict[tuple[int, int], Turn] = {}
        for index, turn in enumerate(self._old.turns) if self._only_adds else ():
            if not isinstance(turn, Exchange):
                placed[index, 0] = turn
            elif index in self._index.used or self._is_superseded(turn):
                continue
            elif turn.spare or unasked == "stay":
                placed[index, 0] = turn
            elif unasked == "become spare":
                placed[index, 0] = replace(turn, spare=True)
        placed |= {one.place: turn for one, turn in zip(self._placed, turns, strict=True)}
        return [placed[place] for place in sorted(placed)]

    def summary(self, turns: list[Turn]) -> str:
        """Counts the new tape's turns, as in `3 turns (1 new, 2 kept, 0 removed)`."""
        new = sum(not placed.is_kept for placed in self._placed)
        kept = len(turns) - new
        counts = f"{new} new, {kept} kept, {len(self._old.turns) - kept} removed"
        said = f"{plural(len(turns), 'turn')} ({counts})"
        unasked = sum(isinstance(turn, Exchange) for turn in turns) - len(self._placed)
        if unasked:
            said += f". This run did not ask for {unasked}, which a whole recording would remove"
        return said

    def _as_replayed(self, call: Exchange) -> Exchange:
        if self._echoes:
            edited = rewrite_exchange(call, self._echoes.to_tape())
            call = replace(call, sent=edited.sent, response=edited.response)
        return replace(call, sent=self._ids.in_request(call.sent))

    def _match(self, sent: Sent) -> Match | None:
        index = self._index
        if len(index.used) == len(index.exchanges):
            return None
        return index.literal(sent, False) or index.bound(index.viewer.view(sent), False)

    def _take(self, match: Match) -> None:
        self._index.take(match)
        self._furthest, self._counterpart = max(self._furthest, match.index), match.index

    def _keep(self, index: int, new: Exchange, has_other_times: bool = False) -> None:
        old = self._index.exchanges[index]
        turn = replace(old, spare=False) if old.spare else old
        self._placed.append(_Placed((index, 0), new, turn, True, has_other_times))
        self._echoes.take(old.sent, new.sent.headers)
        sessions = [turn.response.headers.get(SESSION_HEADER, "") for turn in (old, new)]
        if all(sessions):
            self._echoes.pair(*sessions)

    def _add_new(self, call: Exchange, turn: Exchange) -> None:
        self._placed.append(_Placed((self._furthest, len(self._placed) + 1), call, turn))

    def _add_failure(self, new: Exchange, match: Match | None, retry: Exchange | None) -> None:
        old = self._index.exchanges[match.index] if match else None
        if match and old and not is_answer(old):
            self._take(match)
            if _outline(old) == _outline(new) and _text_of(old) == _text_of(new) and not old.stale:
                self._keep(match.index, new)
            else:
                self._placed.append(_Placed((match.index, 0), new, new))
        elif not (old and retry and RETRY_COUNT_HEADER in retry.sent.headers):
            # Otherwise an SDK hid it from the agent, and the old tape does without it.
            self._failures.append((new, retry is not None))
            self._add_new(new, new)

    def _was_retried(self, match: Match) -> bool:
        is_failed = is_failure(self._index.exchanges[match.index])
        return is_failed and self._index.repeat_of(match.index) is not None

    def _is_superseded(self, unused: Exchange) -> bool:
        """Whether it is a failure that this run asked again for."""
        return is_failure(unused) and any(one.turn.sent == unused.sent for one in self._placed)

    def _says_the_same(self, old: Exchange, new: Exchange) -> bool:
        dialect, after = new.sent.dialect, new.response
        before = Echoes().answer(old, new.sent.headers, new.sent.content)
        before = rewrite_response(before, self._index.bindings.to_live(), dialect)
        outlines = {(r.status, r.breaks, r.headers.get("location")) for r in (before, after)}
        if len(outlines) > 1:
            return False
        if dialect:
            return self._ids.pair(before, after, dialect)
        return lasting(before.headers) == lasting(after.headers) and before.content == after.content

    def _like(self, old: Exchange, new: Exchange, says_the_same: bool) -> Exchange:
        """Gives the new turn as much of the old one that it replaces as is still true."""
        if not self._only_adds and old.started is not None:
            seconds = old.seconds if says_the_same else new.seconds
            new = replace(new, started=old.started, seconds=seconds)
        if not (says_the_same and (dialect := new.sent.dialect)):
            return new
        replies = [decode_reply(turn.response, dialect) for turn in (old, new)]
        usages = {reply and reply.usage for reply in replies}
        is_as_written = _gist(old.response, dialect)[0] == _gist(new.response, dialect)[0]
        has_echo = old.sent.headers or new.sent.headers
        if is_as_written and len(usages) == 1 and not (has_echo or _lacks_something(old, new)):
            return replace(new, response=old.response)
        return replace(new, response=rewrite_response(new.response, self._ids.edits, dialect))


def _outline(turn: Exchange) -> tuple[int | None, str | None]:
    return turn.response.status, turn.response.breaks


def _text_of(turn: Exchange) -> str | None:
    """Gives what a reply said before its stream ended, unless the connection broke it off."""
    reply = None if turn.response.breaks else decode_reply(turn.response, turn.sent.dialect)
    return reply.text if reply else None


def _lacks_something(old: Exchange, new: Exchange) -> bool:
    """Whether the new turn has a header or a count of tokens that the old one has not."""
    gained = new.response.headers.keys() - old.response.headers.keys() - {"content-length"}
    if gained or new.sent.headers.keys() - old.sent.headers.keys() - {RETRY_COUNT_HEADER}:
        return True
    dialect = new.sent.dialect
    if not dialect:
        return False
    before, after = _counts(old.response, dialect), _counts(new.response, dialect)
    return bool(after.keys() - before.keys()) or any(after.values()) > any(before.values())


def _counts(response: Response, dialect: Dialect) -> dict[tuple[Any, ...], Any]:
    """Gives each of a reply's counts by its place."""
    return {
        channel[1:]: holder[key]
        for channel, holder, key in slots(payloads(response, dialect))
        if holder[key] is not None
        and any("usage" in name or "eval_count" in name for name in channel[1:3])
    }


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
