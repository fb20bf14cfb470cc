"""The player: answers each request from the tape, and keeps the ledger."""

import threading
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING

from agenarc.tape.file.descriptions import describe_sent
from agenarc.tape.file.exchange import TOOL_METHOD, Sent
from agenarc.tape.file.format import Tape
from agenarc.tape.file.last_run import Proposal, remember
from agenarc.tape.ledger import Call, Ledger, LedgerError, Outcome
from agenarc.tape.matching.clock import Clock
from agenarc.tape.matching.diffs import diff_lines, volatile_hint
from agenarc.tape.matching.history import history_fault
from agenarc.tape.matching.index import Index, Match
from agenarc.tape.matching.script import Script
from agenarc.tape.matching.tokens import Token
from agenarc.tape.matching.view import View
from agenarc.tape.rewrite import rewrite_response, rewrite_sent
from agenarc.tape.scrubber import Scrubber
from agenarc.tape.wire import Request, Response, decode_reply, encode_reply, rejection

if TYPE_CHECKING:
    from agenarc.tape.adapters.transport import TapeTransport
    from agenarc.tape.recording.take import Take

_MOST_MISSES_EXPLAINED = 20  # finding the nearest turn reads the whole tape


class Player:
    """One playing of a tape. Any thread may use it.

    With `plays_drift=False` a drifted request is rejected, for a playing that nobody will close.
    """

    is_recording = False

    def __init__(self, tape: Tape, path: Path, *, plays_drift: bool = True) -> None:
        self.tape = tape
        self.path = path
        self.calls: list[Call] = []
        self._plays_drift = plays_drift
        self._clock = Clock()
        self._index = Index(tape, self._clock)
        self._script = Script(tape, self._index.used)
        self._is_scripted = tape.has_script or not tape.turns
        self._scrubber = Scrubber()
        self._learned = 0
        self._proposals: list[Proposal] = []
        self._misses_explained = 0
        self._lock = threading.RLock()

    def transport(self) -> "TapeTransport":
        """An httpx2 transport, sync and async, to inject into a client."""
        from agenarc.tape.adapters.transport import TapeTransport

        return TapeTransport(self)

    @property
    def model(self) -> tuple[str, str] | None:
        """The dialect and name of the recorded model, for a harness that builds its own client."""
        requests = (turn.sent for turn in self._index.exchanges.values())
        first = next((sent for sent in requests if sent.dialect), None)
        return (
            (first.dialect.name, first.prompt.model)
            if first and first.dialect and first.prompt
            else None
        )

    def made(self, kind: str, value: str | PathLike[str]) -> None:
        """Names a value that is new on each run, such as a work folder, so that it is bound."""
        with self._lock:
            self._scrubber.made(kind, fspath(value))

    def overhear(self, request: Request) -> None:
        """Takes note of the credentials of a request that goes past the tape."""
        with self._lock:
            self._scrubber.learn(request)

    def note_secrets(self, data: object) -> None:
        """The values of its fields with names like `api_key`."""
        with self._lock:
            self._scrubber.learn_fields(data)

    def view(self, request: Request) -> View:
        """The request as it is matched: without secrets, and in pieces that can be compared."""
        with self._lock:
            return self._view(request)[1]

    def is_present(self, token: Token) -> bool:
        """Whether a date or time was the present during this playing."""
        return self._clock.is_present(token.kind, token.text)

    def without_secrets(self, text: str) -> str:
        """Also without the credentials that were sent, and the names of what this run made."""
        with self._lock:
            self._learn_from_calls()
            return self._scrubber.clean_text(text)

    def respond(self, request: Request) -> "Response | Take":
        """The seam. Only a recorder gives a Take, which asks the adapter to go live."""
        with self._lock:
            call = self._find(request) or self._explain(request)
            self.calls.append(call)
        return call.response

    def refuse(self, request: Request, reason: str) -> Response:
        """Enters something that an adapter would not let happen."""
        with self._lock:
            self.calls.append(call := self._reject(request, "refusal", reason))
        return call.response

    @property
    def ledger(self) -> Ledger:
        with self._lock:
            used = self._index.used
            owed = {*self._script.owed(), *(i for i in self._index.exchanges if i not in used)}
            unused = {i + 1: self.tape.turns[i] for i in sorted(owed)}
            stale = [i + 1 for i, turn in self._index.exchanges.items() if turn.stale]
            return Ledger(str(self.path), list(self.calls), unused, stale)

    def close(self, failed: bool = False) -> None:
        """Raises LedgerError unless the ledger is clean.

        If the run `failed` anyway, unused turns are only its result and are not held against it.
        """
        ledger = self.ledger
        self._remember()
        if ledger.faults or (ledger.unused and not failed):
            raise LedgerError(ledger)

    def _remember(self) -> None:
        if self._index.exchanges and self.tape.digest:
            with self._lock:
                remember(self.path, self.tape, self._proposals, list(self._index.used))

    def _find(self, request: Request) -> Call | None:
        if reason := request.over_limit():
            return self._reject(request, "refusal", f"{reason}.")
        if self._index.exchanges:
            match = self._index.literal(Sent.of(request), request.any_host)
            if match := match or self._index.bound(self._view(request)[1], request.any_host):
                return self._play(request, match)
        if self._is_scripted and request.dialect and request.prompt:
            if fault := history_fault(request.prompt, request.dialect.results_follow_calls):
                return self._reject(request, "refusal", fault)
            if played := self._script.play(request):
                return Call(request, self._with_made(played[1], request), "played", played[0] + 1)
        return None

    def _explain(self, request: Request) -> Call:
        """No turn equals the request: it is a repeated GET, a drift or a miss."""
        sent, live = self._view(request)
        missed = f"no turn answers {describe_sent(sent)}."
        if not self._index.exchanges:
            advice = self._script.explain_miss(request.prompt) if request.prompt else _advice(sent)
            return self._reject(request, "miss", f"{missed} {advice}")
        if match := self._index.used_up(live, request.any_host):
            if request.method == "GET":
                return self._play(request, match)
            used_up = f"{missed} It equals turn {match.index + 1}, which is used up."
            return self._reject(request, "miss", used_up, match.index + 1)
        if request.dialect and (match := self._index.drifted(live)):
            detail = self._propose("drift", sent, match, f"turn {match.index + 1} differs:")
            if self._plays_drift:
                return replace(self._play(request, match), outcome="drift", detail=detail)
            self._remember()
            return self._reject(request, "drift", detail, match.index + 1)
        if request.prompt and self._script.owed():
            missed += f" {self._script.explain_miss(request.prompt)}"
        self._misses_explained += 1
        if self._misses_explained > _MOST_MISSES_EXPLAINED:
            return self._reject(request, "miss", missed)
        match = self._index.nearest(live, request.any_host)
        detail = self._propose("miss", sent, match, f"{missed} Nearest is turn {match.index + 1}:")
        return self._reject(request, "miss", detail, match.index + 1)

    def _propose(self, outcome: Outcome, sent: Sent, match: Match, heading: str) -> str:
        """Keeps the request for `tape accept`, and returns the diff."""
        assert match.comparison
        diff, hint = diff_lines(match.comparison), volatile_hint(match.comparison)
        for_tape = rewrite_sent(sent, self._index.bindings.to_tape(match.comparison))
        times, present = (
            match.comparison.times,
            self._clock.present_in(match.comparison.live.times()),
        )
        self._proposals.append(Proposal(outcome, match.index, for_tape, diff, times, present))
        return "\n".join([heading, *diff, *filter(None, [hint])])

    def _play(self, request: Request, match: Match) -> Call:
        self._index.take(match)
        response = self._index.exchanges[match.index].response
        if self._index.bindings or any(b"<<tape:" in chunk for chunk in response.chunks):
            to_live = self._index.bindings.to_live(request.content, self._scrubber.value_of)
            response = rewrite_response(response, to_live)
        if (response.status or 0) >= 400:
            response = replace(response, headers={**response.headers, "retry-after-ms": "1"})
        elif request.dialect and bool(request.json.get("stream")) != response.is_stream:
            response = self._in_other_form(request, response, match.index)
        return Call(request, response, "played", match.index + 1)

    def _with_made(self, scripted: Response, request: Request) -> Response:
        """A script may name what the run made, such as `<<tape:workspace:1>>`."""
        if not any(b"<<tape:" in chunk for chunk in scripted.chunks):
            return scripted
        self._scrubber.learn(request)
        to_live = self._index.bindings.to_live(request.content, self._scrubber.value_of)
        return rewrite_response(scripted, to_live)

    def _in_other_form(self, request: Request, response: Response, index: int) -> Response:
        """After `stream` has drifted. A provider that ignored `stream` is replayed as it was."""
        turn = self._index.exchanges[index]
        if turn.stale or bool(turn.sent.content.get("stream")) == response.is_stream:
            reply = decode_reply(response, request.dialect)
            return encode_reply(reply, request) if reply else response
        return response

    def _view(self, request: Request) -> tuple[Sent, View]:
        self._learn_from_calls()
        self._scrubber.learn(request)
        sent = self._scrubber.clean(Sent.of(request))
        return sent, self._index.viewer.view(sent)

    def _learn_from_calls(self) -> None:
        """Put off until needed, because a literal match needs none of it."""
        for earlier in self.calls[self._learned :]:
            self._scrubber.learn(earlier.request)
        self._learned = len(self.calls)

    def _reject(
        self, request: Request, outcome: Outcome, detail: str, turn: int | None = None
    ) -> Call:
        self._scrubber.learn_headers(request.headers)
        detail = self._scrubber.redactor.text(detail)
        return Call(request, rejection(outcome, detail), outcome, turn, detail)


def _advice(sent: Sent) -> str:
    if sent.method == TOOL_METHOD:
        return "Record it, or add a turn with `tool`, `args` and `returns`."
    return "It is not a model call. Record it, or let it through with allow_hosts."
