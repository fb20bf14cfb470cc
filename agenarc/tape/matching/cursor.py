"""Where one playing stands on its tape, and which turn answers the next request."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from agenarc._base.word_diffs import Diff
from agenarc.tape.dialects.registry import signing_in_to
from agenarc.tape.file.descriptions import describe_sent
from agenarc.tape.file.exchange import SESSION_HEADER, TOOL_METHOD, Exchange, Sent
from agenarc.tape.file.format import Tape, Turn
from agenarc.tape.file.last_run import Proposal
from agenarc.tape.ledger import Call, Outcome
from agenarc.tape.matching.answer_streams import AnswerStream, endpoint_named_in, endpoint_of
from agenarc.tape.matching.bindings import TurnComparison
from agenarc.tape.matching.clock import Clock
from agenarc.tape.matching.constants import Constants
from agenarc.tape.matching.diffs import diffs_in, volatile_hint, what_changed
from agenarc.tape.matching.echoes import Echoes
from agenarc.tape.matching.index import Index, Match
from agenarc.tape.matching.jsonrpc import NO_STREAM, heard_nothing, is_listening
from agenarc.tape.matching.made import made_by_agentscope, root_around
from agenarc.tape.matching.order import Order, ReplyHold
from agenarc.tape.matching.retries import dated_now, without_waiting
from agenarc.tape.matching.script import Script
from agenarc.tape.matching.view import View
from agenarc.tape.rewrite import rewrite_response, rewrite_sent, with_true_length
from agenarc.tape.scrubber import Scrubber
from agenarc.tape.wire import (
    Request,
    Response,
    decode_reply,
    encode_reply,
    json_response,
    rejection,
)

_MOST_MISSES_EXPLAINED = 20  # finding the nearest turn reads the whole tape


class TurnOffer(NamedTuple):
    """What the tape would answer. Nothing is used up or bound until `Cursor.advance` gets it."""

    call: Call
    match: Match | None = None
    """The recorded turn that it plays, if any."""


class _DescribedFault(NamedTuple):
    """A drift or a miss, with what it takes to describe it again."""

    call: Call
    heading: str
    sent: Sent
    comparison: TurnComparison
    known: int
    """`Secrets.known` when it was described."""


class Cursor:
    """Finds and plays the turns of one playing. The caller holds the lock."""

    def __init__(
        self,
        tape: Tape,
        scrubber: Scrubber,
        is_scripted: bool,
        plays_drift: bool,
        proves: bool = False,
    ) -> None:
        self.clock = Clock()
        self.written = Constants()
        self.folder: Path | None = None
        """A folder of the project, until its root has been named as a made value."""
        self._proves = proves
        self._tape = tape
        self._scrubber = scrubber
        self._is_scripted = is_scripted
        self._plays_drift = plays_drift
        self._misses = 0
        self._named: Request | None = None
        self.restart()

    def restart(self) -> None:
        """Makes every turn unused again, and forgets what was bound."""
        self.index = Index(self._tape, self.clock, self.written, self._proves)
        self._order = Order(self.index.exchanges)
        self.proposals: list[Proposal] = []
        self._faults: list[_DescribedFault] = []
        """One for each of the proposals."""
        self._echoes = Echoes()
        self._streams: dict[str, AnswerStream] = {}
        self._script = Script(self._tape, self.index.used, self._scrubber.secrets)

    def find(self, request: Request) -> TurnOffer | None:
        """Offers the turn that equals the request or is due in the script, or a refusal."""
        if reason := request.over_limit():
            return self.reject(request, "refusal", f"{reason}.")
        dialect = request.dialect  # first: if this raises, the scrubber could not read it either
        self._scrubber.learn_later(request)
        self._name_ids(request)
        if request.is_remote:
            self.clock.readers.has_remote_caller = True
        if self.index.exchanges and (match := self._recorded_turn(request)):
            return self._offer(request, match)
        if not dialect and request.is_for_provider and (token := _signed_in(request)):
            return token  # for placeholder credentials, while recording too
        if self._is_scripted and dialect and request.prompt:
            if fault := self._script.fault(request):
                return self.reject(request, "refusal", fault)
            if due := self._script.due(request):
                index, response = due
                if fault := self._script.impossible_call(index, request):
                    return self.reject(request, "refusal", fault, index + 1)
                if _names_made_value(response):
                    self._scrubber.learn(request)
                    response = self._made_live(response, request, None)
                if response.mentions(b"__redacted."):
                    self.view(request)  # which finds the values that stand-ins are for
                response = self._scrubber.written_back(response, dialect)
                return TurnOffer(Call(request, response, "played", index + 1))
        elif self._is_scripted and (answer := self._script.aside(request)):
            return TurnOffer(Call(request, answer, "played"))
        return None

    def explain(self, request: Request) -> TurnOffer:
        """Deals with what `find` did not: a repeated GET, which plays again, a drift or a miss."""
        if token := _signed_in(request):
            return token
        index, (sent, live) = self.index, self._fitted_view(request)
        if is_listening(request) and sent.headers[SESSION_HEADER] in index.sessions:
            return TurnOffer(Call(request, NO_STREAM, "played"))
        if not index.exchanges:
            return self.reject(request, "miss", f"{self._no_turn(sent)} {self._advice(request)}")
        if match := index.used_up(live, request.any_host):
            if request.method == "GET":
                return self._offer(request, match)
            detail = f"{self._no_turn(sent)} It equals turn {match.index + 1}, which is used up."
            return self.reject(request, "miss", detail, match.index + 1)
        if not (request.dialect and (match := index.drifted(live))):
            return self._miss(request, sent, live)
        sent = self._concealed(sent, match.index, is_final=not self._plays_drift)
        drift = self._propose(request, "drift", f"turn {match.index + 1} differs:", sent, match)
        if not self._plays_drift:
            return TurnOffer(drift)
        drift.response = self._offer(request, match).call.response
        return TurnOffer(drift, match)

    def revise_faults(self) -> None:
        """Takes out of the drifts and misses what the rest of the run has shown to be private."""
        if self._faults:
            self._scrubber.catch_up()
        pairs = list(zip(self._faults, self.proposals, strict=True))
        sents = [self._concealed(self._scrubber.clean(f.sent), p.index) for f, p in pairs]
        unsearched, secrets = self._scrubber.redacted.unsearched(), self._scrubber.secrets
        for at, (fault, proposal) in enumerate(pairs):
            if fault.known != secrets.known:
                diffs, detail = self._described(fault.heading, fault.comparison)
                fault.call.diffs, fault.call.detail = diffs, secrets.text(detail)
                sent = sents[at] if unsearched else proposal.sent
                self.proposals[at] = replace(proposal, sent=sent, diff=list(map(str, diffs)))

    def request_fault(self, request: Request) -> str | None:
        """Says why the provider would refuse a model call, if it would."""
        return self._script.fault(request)

    def advance(self, offer: TurnOffer) -> Call:
        """Uses up the offered turn."""
        if offer.match:
            self.index.take(offer.match)
            turn = self.index.exchanges[offer.match.index]
            if turn.sent.headers:
                self._echoes.take(turn.sent, offer.call.request.headers)
            if self._streams or turn.response.breaks:
                self._feed_streams(turn, offer.call)
            self._keep_pace(offer.match.index, offer.call)
        elif offer.call.outcome == "played" and offer.call.turn:
            self._script.take(offer.call.turn - 1)
        return offer.call

    def reject(
        self, request: Request, outcome: Outcome, detail: str, turn: int | None = None
    ) -> TurnOffer:
        self._scrubber.learn_headers(request.headers)
        detail = self._scrubber.secrets.text(detail)
        response = rejection(outcome, detail, request.dialect)
        return TurnOffer(Call(request, response, outcome, turn, detail))

    def learn(self, request: Request) -> None:
        """Takes note of the request's secrets and made values."""
        self._scrubber.learn_later(request)
        self._scrubber.catch_up()
        self._name_root()
        self._name_ids(request)

    def view(self, request: Request) -> tuple[Sent, View]:
        """Gives the request as a tape would store it, and cut into the pieces that are compared."""
        self.learn(request)
        sent = self._scrubber.clean(Sent.of(request))
        if self._echoes:
            sent = rewrite_sent(sent, self._echoes.to_tape())
        return sent, self.index.viewer.view(sent)

    def unused(self) -> dict[int, Turn]:
        """Gives the turns that still have to play, by number."""
        turns, used = self.index.exchanges.items(), self.index.used
        recorded = (i for i, turn in turns if i not in used and not _is_optional(turn))
        return {i + 1: self._tape.turns[i] for i in sorted({*self._script.owed(), *recorded})}

    def _miss(self, request: Request, sent: Sent, live: View) -> TurnOffer:
        self._misses += 1
        is_explained = self._misses <= _MOST_MISSES_EXPLAINED
        match = self.index.nearest(live, request.any_host) if is_explained else None
        sent = self._concealed(sent, match.index if match else next(iter(self.index.exchanges)))
        missed = self._no_turn(sent)
        if request.prompt and self._script.owed():
            missed += f" {self._advice(request)}"
        if not match:
            return self.reject(request, "miss", missed)
        missed += f" Nearest is turn {match.index + 1}:"
        return TurnOffer(self._propose(request, "miss", missed, sent, match))

    def _no_turn(self, sent: Sent) -> str:
        return f"no turn answers {describe_sent(sent, self._scrubber.secrets)}."

    def _concealed(self, sent: Sent, turn: int, is_final: bool = True) -> Sent:
        return self._scrubber.redacted.concealed(sent, turn, self.index.used, is_final)

    def _fitted_view(self, request: Request) -> tuple[Sent, View]:
        """Binds the secrets with which a request is a turn's that is used up, or a drift of one."""
        index, (sent, live) = self.index, self.view(request)
        for guess in self._scrubber.fitter.guesses(sent):
            view = index.viewer.view(guess.sent)
            if index.used_up(view, request.any_host) or (request.dialect and index.drifted(view)):
                self._scrubber.names.adopt(guess.values)
                return guess.sent, view
        return sent, live

    def _recorded_turn(self, request: Request) -> Match | None:
        sent, any_host = Sent.of(request), request.any_host or request.dialect is not None
        if match := self.index.literal(sent, any_host):
            return match
        cleaned, live = self.view(request)
        while not (match := self._bound(cleaned, live, any_host)) and (
            self._scrubber.learns_more()
            or self._scrubber.redacted.learns_one(cleaned, unless=self.index.used)
            or self._learns_forms(cleaned)
        ):
            cleaned, live = self.view(request)
        if match or cleaned == sent:
            return match
        # The tape may hold as it is a text that its recording did not know for a secret.
        views = map(self.index.viewer.view, self._scrubber.as_once_stored(sent))
        return next(filter(None, (self.index.bound(view, any_host) for view in views)), None)

    def _bound(self, cleaned: Sent, live: View, any_host: bool) -> Match | None:
        """Finds the turn that equals a request, if need be by binding the secrets on the tape."""
        if match := self.index.bound(live, any_host):
            return match
        for guess in self._scrubber.fitter.guesses(cleaned, unless=self.index.used):
            if match := self.index.bound(self.index.viewer.view(guess.sent), any_host):
                self._scrubber.names.adopt(guess.values)
                return match
        return None

    def _learns_forms(self, cleaned: Sent) -> bool:
        """In a proof, learns what varies in a request that matched no turn. A secret does not."""
        if not self._proves or self._misses >= _MOST_MISSES_EXPLAINED:
            return False
        guess = next(self._scrubber.fitter.guesses(cleaned, unless=self.index.used), None)
        return self.index.learn_forms(self.index.viewer.view(guess.sent if guess else cleaned))

    def _offer(self, request: Request, match: Match) -> TurnOffer:
        """Offers a recorded turn, with this run's ids and times in its response."""
        turn, pending = self.index.exchanges[match.index], match.comparison
        response, dialect = turn.response, request.dialect
        if not dialect or turn.sent.headers or self._echoes:
            response = self._echoes.answer(turn, request.headers, request.json)
        is_stream = response.framing(dialect) is not None
        binds = self.index.bindings or (pending and (pending.forward or pending.times))
        if binds or _names_made_value(response):
            response = self._made_live(response, request, pending)
        response = self._scrubber.written_back(response, dialect)
        if "retry-after" in response.headers:
            response = dated_now(response)
        if (response.status or 0) >= 400:
            if dialect or request.is_for_provider:
                response = without_waiting(response, turn, self.index.repeat_of(match.index))
        elif dialect and dialect.wants_stream(request.for_dialect) != is_stream:
            # Streaming has drifted, unless the provider ignored it: that is replayed as it was.
            was_obeyed = turn.stale or dialect.wants_stream(turn.sent.for_dialect) == is_stream
            if was_obeyed and (reply := decode_reply(response, dialect)):
                response = encode_reply(reply, request)
        response = with_true_length(response, request.method)
        return TurnOffer(Call(request, response, "played", match.index + 1), match)

    def _name_ids(self, request: Request) -> None:
        named, self._named = self._named, request
        for kind, value in () if request is named else made_by_agentscope(request):
            self._scrubber.made.add(kind, value)

    def _name_root(self) -> None:
        """Makes the project's root a made value, unless the tape has it spelt out."""
        folder, self.folder = self.folder, None
        if folder and (root := root_around(folder)) and not self.index.holds(str(root)):
            self._scrubber.made.add("root", str(root), is_root=True)

    def _keep_pace(self, index: int, call: Call) -> None:
        """Moves the clock to the end of a turn, once those that ended before it have."""
        turn, pace = self.index.exchanges[index], self.index.pace
        if pace and turn.told:
            pace.note_added(turn.told, turn.seconds or 0)
        if pace and turn.started is not None:
            pace.note(turn.started)
            finish = partial(pace.skip_to, turn.started + (turn.seconds or 0), turn.started)
            self._order.note_made(index)
            if self._order.holds(index):
                hold = ReplyHold(self._order, index, call.request.is_remote, finish)
                call.response = replace(call.response, hold=hold)
            else:
                finish()

    def _feed_streams(self, turn: Exchange, call: Call) -> None:
        """Opens the stream that a turn begins, or sends on one the answer to the turn's call."""
        if endpoint := endpoint_named_in(turn):
            opened = self._streams[endpoint] = AnswerStream(call.response)
            call.response = replace(call.response, coming=opened.coming)
        elif self._streams and (stream := self._streams.get(endpoint_of(turn.sent.url))):
            answered, request = Exchange(turn.sent, stream.answer_to(turn.sent)), call.request
            answer = self._echoes.answer(answered, request.headers, request.json)
            answer = self._scrubber.written_back(answer, None)
            stream.coming.extend(self._made_live(answer, request, None).chunks)

    def _made_live(
        self, reply: Response, request: Request, pending: TurnComparison | None
    ) -> Response:
        self._name_root()
        to_live = self.index.bindings.to_live(
            request.content, self._scrubber.made.value_of, pending
        )
        return rewrite_response(reply, to_live, request.dialect)

    def _advice(self, request: Request) -> str:
        if request.prompt:
            return self._script.explain_miss(request)
        if request.method == TOOL_METHOD:
            return "Record it, or add a turn with `tool`, `args` and `returns`."
        if request.is_for_provider:
            return "It is for a provider, and no script can answer it. Record it."
        return "It is not a model call. Record it, or let it through with allow_hosts."

    def _propose(
        self, request: Request, outcome: Outcome, heading: str, sent: Sent, match: Match
    ) -> Call:
        """Keeps the request for `tape accept`, and rejects it with how it differs."""
        comparison = match.comparison
        assert comparison
        diffs, detail = self._described(heading, comparison)
        lines, changed = list(map(str, diffs)), what_changed(comparison)
        # A new time cannot be put back to the tape's clock, so then all stay as this run told them.
        is_dated = self.index.pace is not None
        told = self.clock.told() if is_dated and comparison.has_new_times else None
        goes_back = is_dated and not told
        for_tape = rewrite_sent(sent, self.index.bindings.to_tape(comparison, goes_back))
        now = self.clock.present_in(comparison.live.times())
        times = {} if goes_back else comparison.times
        proposal = Proposal(outcome, match.index, for_tape, lines, times, now, changed, told)
        self.proposals.append(proposal)
        call = self.reject(request, outcome, detail, match.index + 1).call
        call.diffs, call.changed = diffs, changed
        known = self._scrubber.secrets.known
        self._faults.append(_DescribedFault(call, heading, sent, comparison, known))
        return call

    def _described(self, heading: str, comparison: TurnComparison) -> tuple[list[Diff], str]:
        scrubber = self._scrubber
        diffs = diffs_in(comparison, scrubber.clean_text)
        lines = [heading, *map(str, diffs), volatile_hint(comparison)]
        advice = scrubber.redacted.advice() or scrubber.names.advice()
        return diffs, "\n".join(filter(None, lines)) + advice


def _signed_in(request: Request) -> TurnOffer | None:
    provider = signing_in_to(request.url, request.plain.decode("latin-1"))
    token = provider and provider.answer_sign_in(request.url)
    return TurnOffer(Call(request, json_response(200, token), "played")) if token else None


def _is_optional(turn: Exchange) -> bool:
    if turn.spare or turn.sent.dialect:
        return turn.spare
    return heard_nothing(turn) or bool(signing_in_to(turn.sent.url, turn.sent.content))


def _names_made_value(response: Response) -> bool:
    return response.mentions(b"<<tape:")
