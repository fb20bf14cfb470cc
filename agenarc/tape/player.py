"""The player: answers each request from the tape, and keeps the ledger."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING

from agenarc._base.secrets import Secrets
from agenarc.tape import blanks
from agenarc.tape.file.format import Tape
from agenarc.tape.file.last_run import LastRun, remember
from agenarc.tape.ledger import Call, Ledger, LedgerError
from agenarc.tape.matching.clock import Clock
from agenarc.tape.matching.cursor import TurnOffer
from agenarc.tape.matching.view import fingerprint
from agenarc.tape.playback import Playback
from agenarc.tape.surroundings import learn_other_dotenvs, learn_surroundings
from agenarc.tape.wire import GoLive, Request, Responder, Response

if TYPE_CHECKING:
    from agenarc.tape.adapters.transport import TapeTransport

_SECONDS_WORTH_ADVICE = 3600
_WORTH_COMPACTING = 8192  # bytes


class Player:
    """One playing of a tape. Any thread may use it.

    It hides the run's `secrets`, and adds to them the credentials that requests show.
    With `plays_drift=False` a drifted request is rejected, for a playing that nobody will close.

    `intervene` is shown each call as the tape would answer it, a miss too. If it returns a
    response, the caller gets that instead, the turn stays unused, and the call is entered as played
    with no turn. Such a playing leaves nothing for `tape accept`.

    One that `proves` a new tape lets differ all that looks generated, and lists it in `varies`.
    """

    is_recording = False
    outcome = ""
    """Once a recording is closed, a sentence on what became of its tape."""

    def __init__(
        self,
        tape: Tape,
        path: Path,
        *,
        secrets: Secrets | None = None,
        plays_drift: bool = True,
        intervene: Callable[[Call], Response | None] | None = None,
        proves: bool = False,
    ) -> None:
        self.tape = tape
        self.path = path
        self.calls: list[Call] = []
        """Every request so far, in order, with what it got."""
        self.remarks: list[str] = []
        """What a reader should know of the run, such as a gap in its seal."""
        self.sources: list[Path] = []
        """Files that decide its requests, such as its case. `tape accept` sees if they change."""
        self.on_secret: Callable[[Secrets], None] | None = None
        """Is called as soon as a request's headers show a new secret."""
        self.on_answer: Callable[[Request, Response], Response] | None = None
        """May change each response, on its caller's stack. For a fork's it is called there too."""
        self.keeps_real_clock = tape.clock == "real"
        """Set before the player is attached, it leaves Python under the machine's clock."""
        self._proves = proves
        self._parent: Responder | None = None
        self._shares_secrets = secrets is not None
        self._intervene = intervene
        is_scripted = tape.has_script or not (tape.turns or self.is_recording)
        secrets = secrets or Secrets()
        secrets.watch_environment()
        learn_surroundings(secrets, path, tape.redact, writes=self.is_recording)
        self.playback = Playback(tape, secrets, is_scripted, plays_drift, proves)
        """What a subclass answers with."""
        self.playback.scrubber.search_further = partial(learn_other_dotenvs, secrets, path)
        if not self.is_recording:
            self.playback.scrubber.files.note_replay()
        if proves and not self.is_recording:
            self.playback.cursor.index.run_ahead()
        self.made_root(path.absolute().parent)
        blanks.note_opened(self)

    def transport(self) -> "TapeTransport":
        """Makes an httpx2 transport, sync and async, to inject into a client."""
        from agenarc.tape.adapters.transport import TapeTransport

        return TapeTransport(self)

    @property
    def model(self) -> tuple[str, str] | None:
        """The dialect and name of the recorded model, for a harness that builds its own client."""
        for turn in self.playback.cursor.index.exchanges.values():
            sent = turn.sent
            if (dialect := sent.dialect) and (prompt := sent.prompt) and not sent.is_of_harness:
                return dialect.name, prompt.model
        return None

    @property
    def ledger(self) -> Ledger:
        """What has happened so far, and which turns are still unused."""
        with self.playback.lock:
            cursor = self.playback.cursor
            turns = cursor.index.exchanges.items()
            marks = {i + 1: turn.stale for i, turn in turns if turn.stale and not turn.spare}
            unused, secrets = cursor.unused(), self.playback.scrubber.secrets
            calls, stale = list(self.calls), list(marks)
            name, remarks = str(self.path), self.remarks
            is_acceptable = not self.playback.scrubber.redacted.bars_accepting
            ledger = Ledger(
                name, calls, unused, secrets, stale, remarks, marks, self._proves, is_acceptable
            )
            has_left = ledger.drifts or ledger.misses or (self._proves and unused)
            if has_left and (advice := self.clock_advice):
                return replace(ledger, remarks=list(dict.fromkeys([*self.remarks, advice])))
            return ledger

    @property
    def clock_advice(self) -> str:
        """What to tell of a run that failed under a clock that it could not expect, if it did."""
        index = self.playback.cursor.index
        if (pace := index.pace) and pace.lead and self.clock.shift is not None:
            return (
                f"The proof's clock was {pace.lead:.0f} s ahead, to tell typed times from the "
                "present. If that is why it differed, record without a proof."
            )
        if index.bindings.times.reads.has_refused_by_guess:
            return (
                "A time is not as far from the present as it was, if the clock was read for it "
                "where the tape suggests. If the agent is unchanged, record with a proof, which "
                "finds out where it was."
            )
        if self.is_recording or abs(self.clock.shift or 0) < _SECONDS_WORTH_ADVICE:
            return ""
        return (
            "Python ran under the tape's recorded clock, but child processes, databases, files' "
            "times and code that ran before the tape opened have the machine's. If the agent takes "
            "a time from those, set `clock: real` in the case or the tape."
        )

    @property
    def last_run(self) -> LastRun | None:
        """What `tape accept` could take from this playing, without the secrets known by now."""
        with self.playback.lock:
            cursor, scrubber = self.playback.cursor, self.playback.scrubber
            if not (cursor.proposals and self.tape.digest) or self._intervene:
                return None
            scrubber.catch_up()
            proposals = [
                replace(p, sent=scrubber.clean(p.sent), diff=scrubber.secrets.data(p.diff))
                for p in cursor.proposals
            ]
            lacked = [*scrubber.names.lacked(), *scrubber.redacted.unsearched()]
            return LastRun(proposals, list(cursor.index.used), self.tape.digest, lacked)

    @property
    def secrets(self) -> Secrets:
        """The run's secrets, with every credential that was sent so far.

        Whoever keeps the object finds the later ones in it once the player is closed.
        """
        with self.playback.lock:
            self._shares_secrets = True
            self.playback.scrubber.catch_up()
            return self.playback.scrubber.secrets

    def timing_of(self, call: Call) -> tuple[float | None, float | None]:
        """Gives when a call began on its tape, and its seconds, as far as the tape says."""
        if call.turn is None or call.outcome not in ("played", "drift"):
            return None, None
        turn = self.playback.cursor.index.exchanges.get(call.turn - 1)
        return (
            (turn.started, turn.seconds) if turn else (None, self.tape.turns[call.turn - 1].seconds)
        )

    def made(self, kind: str, value: str | PathLike[str]) -> None:
        """Names a value that is new on each run, such as a work folder, so that it is bound."""
        with self.playback.lock:
            self.playback.scrubber.made.add(kind, fspath(value))

    def made_root(self, folder: Path) -> None:
        """Names a folder of the project whose root is bound, if the tape's own is not one."""
        self.playback.cursor.folder = self.playback.cursor.written.folder = folder

    @property
    def clock(self) -> Clock:
        """The time of this playing."""
        return self.playback.cursor.clock

    @property
    def varies(self) -> list[str]:
        """The recorded values and the fields that have differed so far, as a tape lists them."""
        with self.playback.lock:
            index = self.playback.cursor.index
            return sorted([*index.bindings.varied, *index.clock_entries()])

    def note_credentials(self, request: Request) -> None:
        """Adds to the secrets the credentials of a request that goes past the tape."""
        if self._parent:
            self._parent.note_credentials(request)
        with self.playback.lock:
            self._tell_secrets(request)
            self.playback.scrubber.learn(request)

    def note_secrets(self, data: object) -> None:
        """Adds to the secrets the values that JSON data holds under names like `api_key`."""
        with self.playback.lock:
            self.playback.scrubber.learn_given(data)

    def without_secrets(self, text: str) -> str:
        """Hides the secrets in a text, and puts placeholders for the values that the run made."""
        with self.playback.lock:
            self.playback.scrubber.catch_up()
            return self.playback.scrubber.clean_text(text)

    def fingerprint(self, texts: Mapping[str, str]) -> dict[str, str]:
        """Gives each place in the requests, and each of `texts`, in a form to compare between runs.

        Secrets are hidden, ids are numbered as they appear, and the present time reads `<now>`.
        """
        with self.playback.lock:
            # By turn, since calls that overlap may arrive in either order.
            calls = sorted(self.calls, key=lambda call: call.turn or 0)
            views = [self.playback.cursor.view(call.request)[1] for call in calls]
            cleaned = {name: self.without_secrets(text) for name, text in texts.items()}
            index = self.playback.cursor.index
            return fingerprint(
                views, cleaned, index.viewer.scanner, index.bindings.steadied_times()
            )

    def respond(self, request: Request) -> Response | GoLive:
        """Answers a request. Only a recorder gives a GoLive, for the caller to send on."""
        answer = self._respond(request)
        if self.on_answer and isinstance(answer, Response):
            return self.on_answer(request, answer)
        return answer

    def _respond(self, request: Request) -> Response | GoLive:
        if self._parent:
            return self._parent.respond(request)
        with self.playback.lock:
            try:
                self._tell_secrets(request)
                return self.answer(request)
            except Exception as error:
                return self.refuse(*self.playback.grounds_to_refuse(request, error))

    def refuse(self, request: Request, reason: str) -> Response:
        """Enters in the ledger something that an adapter would not let happen."""
        if self._parent:
            return self._parent.refuse(request, reason)
        with self.playback.lock:
            try:
                self.calls.append(
                    call := self.playback.cursor.reject(request, "refusal", reason).call
                )
            except Exception as error:
                return self.refuse(*self.playback.grounds_to_refuse(request, error))
            self.playback.scrubber.learn_later(request)
        return call.response

    def answer_from(self, parent: Responder) -> None:
        """Makes this copy in a forked process hand its calls to the original."""
        self._parent, self.playback.lock = parent, threading.RLock()

    @property
    def is_forked(self) -> bool:
        """Whether it is a copy in a forked process, whose original keeps the ledger."""
        return self._parent is not None

    def rewind(self, kept: int) -> None:
        """Takes back all but the first `kept` calls, so that their turns can play again."""
        with self.playback.lock:
            self.playback.cursor.restart()
            self.calls = self.calls[:kept]
            for call in self.calls:
                if call.turn:
                    self.playback.cursor.advance(self._offer(call.request))

    def close(self, failed: bool = False) -> None:
        """Ends the playing, and raises LedgerError unless the ledger is clean.

        If the run `failed` anyway, unused turns are only its result and are not held against it.
        """
        with self.playback.lock:
            if self._shares_secrets:
                self.playback.scrubber.catch_up()
            if failed and (advice := self.clock_advice) and advice not in self.remarks:
                self.remarks.append(advice)
            blanks.note_ended(self)
            self.playback.cursor.revise_faults()
            ledger = self.ledger
            self._keep_proposals()
        if ledger.faults or (ledger.unused and not failed):
            raise LedgerError(ledger)

    def answer(self, request: Request) -> Response | GoLive:
        """Finds the answer and enters the call. A subclass overrides it; callers use `respond`."""
        if len(request.content) > _WORTH_COMPACTING:
            request = self.playback.compactor.compact(request)
        offer = self._offer(request)
        if self._intervene and (response := self._intervene(offer.call)):
            offer = TurnOffer(Call(request, response, "played"))
        self.calls.append(call := self.playback.cursor.advance(offer))
        if call.outcome == "drift" and not offer.match:  # nobody will close this playing
            self._keep_proposals()
        return call.response

    def _tell_secrets(self, request: Request) -> None:
        if self.on_secret:
            known = self.playback.scrubber.secrets.known
            self.playback.scrubber.learn_headers(request.headers)
            if self.playback.scrubber.secrets.known != known:
                self.on_secret(self.playback.scrubber.secrets)

    def _offer(self, request: Request) -> TurnOffer:
        return self.playback.cursor.find(request) or self.playback.cursor.explain(request)

    def _keep_proposals(self) -> None:
        index = self.playback.cursor.index
        if index.exchanges and self.tape.digest and not (self._intervene or self._proves):
            problem = remember(self.path, self.last_run, self.sources)
            if problem and problem not in self.remarks:
                self.remarks.append(problem)
