"""Where one playing stands on its tape, and which turn answers the next request."""

from dataclasses import replace
from typing import NamedTuple

from agenarc.tape.file.exchange import Sent
from agenarc.tape.file.format import Tape, Turn
from agenarc.tape.ledger import Call, Outcome
from agenarc.tape.matching.clock import Clock
from agenarc.tape.matching.index import Index, Match
from agenarc.tape.matching.script import Script
from agenarc.tape.matching.view import View
from agenarc.tape.rewrite import rewrite_response
from agenarc.tape.scrubber import Scrubber
from agenarc.tape.wire import Request, Response, decode_reply, encode_reply, rejection


class TurnOffer(NamedTuple):
    """What the tape would answer. Nothing is used up or bound until `Cursor.advance` gets it."""

    call: Call
    match: Match | None = None
    """The recorded turn that it plays, if any."""


class Cursor:
    """Finds and plays the turns of one playing. The caller holds the lock."""

    def __init__(self, tape: Tape, scrubber: Scrubber, is_scripted: bool) -> None:
        self.scrubber = scrubber
        self.clock = Clock()
        self._tape = tape
        self._is_scripted = is_scripted
        self.restart()

    def restart(self) -> None:
        """Makes every turn unused again, and forgets what was bound."""
        self.index = Index(self._tape, self.clock)
        self.script = Script(self._tape, self.index.used)

    def find(self, request: Request) -> TurnOffer | None:
        """Offers the turn that equals the request or is due in the script, or a refusal."""
        if reason := request.over_limit():
            return TurnOffer(self.reject(request, "refusal", f"{reason}."))
        self.scrubber.learn_later(request)
        if self.index.exchanges and (match := self._recorded_turn(request)):
            return self.offer(request, match)
        if self._is_scripted and request.dialect and request.prompt:
            if fault := request.dialect.history_fault(request.prompt):
                return TurnOffer(self.reject(request, "refusal", fault))
            if due := self.script.due(request):
                index, response = due
                if _names_made_value(response):
                    self.scrubber.learn(request)
                    response = self._made_live(response, request)
                return TurnOffer(Call(request, response, "played", index + 1))
        return None

    def offer(self, request: Request, match: Match) -> TurnOffer:
        """Offers a recorded turn, with this run's ids and times in its response."""
        turn, pending = self.index.exchanges[match.index], match.comparison
        response, dialect = turn.response, request.dialect
        is_stream = response.framing(dialect) is not None
        if self.index.bindings or (pending and pending.binds) or _names_made_value(response):
            response = self._made_live(response, request, match)
        if (response.status or 0) >= 400:
            response = replace(response, headers={**response.headers, "retry-after-ms": "1"})
        elif dialect and dialect.wants_stream(request.for_dialect) != is_stream:
            # Streaming has drifted, unless the provider ignored it: that is replayed as it was.
            was_obeyed = turn.stale or dialect.wants_stream(turn.sent.for_dialect) == is_stream
            if was_obeyed and (reply := decode_reply(response, dialect)):
                response = encode_reply(reply, request)
        return TurnOffer(Call(request, response, "played", match.index + 1), match)

    def advance(self, offer: TurnOffer) -> Call:
        """Uses up the offered turn."""
        if offer.match:
            self.index.take(offer.match)
        elif offer.call.outcome == "played" and offer.call.turn:
            self.script.take(offer.call.turn - 1)
        return offer.call

    def reject(
        self, request: Request, outcome: Outcome, detail: str, turn: int | None = None
    ) -> Call:
        self.scrubber.learn_headers(request.headers)
        detail = self.scrubber.secrets.text(detail)
        return Call(request, rejection(outcome, detail, request.dialect), outcome, turn, detail)

    def view(self, request: Request) -> tuple[Sent, View]:
        """Gives the request as a tape would store it, and cut into the pieces that are compared."""
        self.scrubber.learn_later(request)
        self.scrubber.catch_up()
        sent = self.scrubber.clean(Sent.of(request))
        return sent, self.index.viewer.view(sent)

    def unused(self) -> dict[int, Turn]:
        """Gives the turns that still have to play, by number."""
        recorded = (index for index in self.index.exchanges if index not in self.index.used)
        return {i + 1: self._tape.turns[i] for i in sorted({*self.script.owed(), *recorded})}

    def _recorded_turn(self, request: Request) -> Match | None:
        sent, any_host = Sent.of(request), request.any_host or request.dialect is not None
        if match := self.index.literal(sent, any_host):
            return match
        live = self.view(request)[1]
        if (match := self.index.bound(live, any_host)) or not live.has_secrets:
            return match
        # The tape may hold as it is a text that its recording did not know for a secret.
        as_sent = self.index.viewer.view(self.scrubber.with_placeholders(sent))
        return self.index.bound(as_sent, any_host)

    def _made_live(
        self, response: Response, request: Request, match: Match | None = None
    ) -> Response:
        pending = match.comparison if match else None
        to_live = self.index.bindings.to_live(request.content, self.scrubber.value_of, pending)
        return rewrite_response(response, to_live, request.dialect)


def _names_made_value(response: Response) -> bool:
    return any(b"<<tape:" in chunk for chunk in response.chunks)
