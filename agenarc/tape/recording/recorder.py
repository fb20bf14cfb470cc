"""The recorder: a player that goes live for what its tape lacks."""

import codecs
import math
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

from agenarc._base.documents import collection_paused
from agenarc._base.secrets import Secrets
from agenarc.errors import AgenArcError, FileError
from agenarc.tape.dialects.framing import compact_json
from agenarc.tape.failures import RecordingFailed, answer_after, is_answer, is_failure
from agenarc.tape.file.exchange import Exchange, Sent
from agenarc.tape.file.format import Tape
from agenarc.tape.ledger import Call, Ledger, LedgerError
from agenarc.tape.matching.clock import local_zone, steady
from agenarc.tape.matching.jsonrpc import is_answered
from agenarc.tape.player import Player
from agenarc.tape.recording.backoff import Backoff
from agenarc.tape.recording.backups import backup_text, clean_backups
from agenarc.tape.recording.draft import Draft
from agenarc.tape.recording.histories import HistoryRewriter
from agenarc.tape.recording.holdings import Holdings
from agenarc.tape.recording.journal import RecordingJournal
from agenarc.tape.recording.lock import TapeLock
from agenarc.tape.recording.mishaps import Mishaps, host_of
from agenarc.tape.recording.options import RecordingOptions
from agenarc.tape.recording.proof import SetAside
from agenarc.tape.recording.reconciling import OldIds
from agenarc.tape.recording.safekeeping import Safekeeper
from agenarc.tape.recording.saving import put_in_place, save_tape, unproven_path
from agenarc.tape.recording.timing import end_of
from agenarc.tape.recording.upstream import Upstream, as_kept
from agenarc.tape.redact_key import KeyNeeded
from agenarc.tape.wire import MAX_BODY_BYTES, GoLive, Request, Response, decode_reply

_NOT_STALE = (
    "no turn answers this request, and only accepted turns are being refreshed. Add --missing to "
    "record it too."
)


@dataclass
class _LiveCall:
    call: Call
    started: float
    """In the tape's time."""
    began: float
    """By the steady clock."""
    backoff: Backoff | None
    refreshes: Response | None
    """What the accepted turn said, if it is for one."""


class Recorder(Player):
    """A player that sends calls live, and writes the tape when it is closed.

    With `missing`, it plays what the tape and any unfinished recording already hold.
    """

    is_recording = True

    def __init__(
        self,
        path: Path,
        *,
        missing: bool = False,
        upstream: Upstream | None = None,
        note: str | None = None,
        secrets: Secrets | None = None,
        options: RecordingOptions | None = None,
    ) -> None:
        self._options = options = options or RecordingOptions()
        self._lock = None if options.sets_aside else TapeLock(path)
        self._is_missing, self._only_adds = missing, missing or options.stale
        try:
            self._held = Holdings(path, options.starts_from if self._only_adds else None)
            self._journal = RecordingJournal(path)
            self._journal.check_writable()
            playable = self._held.nothing()
            if self._only_adds or options.resumes:
                playable = self._held.playable(self._journal, self._only_adds, options.fill)
            super().__init__(playable, path, secrets=secrets, proves=self._held.binds_freely)
            if problem := self.playback.scrubber.redacted.why_none_can_be_added():
                raise FileError(path, f"nothing can be added to it: {problem}")
        except BaseException:
            self._unlock()
            raise
        self.upstream = upstream
        """The provider that was named for the recording, if any."""
        self.harness_upstream: Upstream | None = None
        """Where the next call of a judge or a simulated user goes. No other call goes there."""
        self.set_aside: SetAside | None = None
        """Once it is closed, what a `Proof` needs to know, if there is a tape to prove."""
        self._router, self._note = upstream or Upstream(), note
        self._hop = f"1.1 agenarc-{uuid4().hex}"
        self._asks_for_anything = missing or not options.stale
        self._live: dict[GoLive, _LiveCall] = {}
        self._times: dict[int, tuple[float, float]] = {}
        """When each live call began and how long it took, by the call's id."""
        self._as_cleaned: dict[int, tuple[object, Exchange]] = {}
        """Each call as it was last cleaned, after what the scrubber knew then, by the call's id."""
        self._times_of_day: set[str] = set()
        self._mishaps = Mishaps(self.playback.scrubber.secrets)
        self._limited_hosts: set[str] = set()
        self._keeper = Safekeeper(self._journal, self.playback.scrubber, self._for_journal_head)
        self._is_closed = self._is_saved = False
        self._rewriter, self._old_ids = HistoryRewriter(), OldIds()
        self._dated = self._dating(playable)
        self._is_later_run = bool(playable.exchanges and playable.recorded_at)
        self._told: dict[int, list[str] | None] = {}
        """The `told` of each call, by its id."""
        # After all that is held, so that no new call seems to overlap with an old one.
        self._held_until = end_of(playable.exchanges.values())
        self._zero = steady() - self._held_until

    @property
    def model(self) -> tuple[str, str] | None:
        upstream = self.upstream
        return (upstream.dialect, upstream.model) if upstream and upstream.model else super().model

    @property
    def ledger(self) -> Ledger:
        with self.playback.lock:
            secrets = self.playback.scrubber.secrets
            return Ledger(str(self.path), list(self.calls), {}, secrets, remarks=self.remarks)

    @property
    def replaces(self) -> str:
        """The checksum of the tape that it started from, or nothing if there was none."""
        return self._held.old.digest

    def rewind(self, kept: int) -> None:
        raise RecordingFailed(
            f"{self.path} is being recorded, and live calls cannot be taken back."
        )

    def close(self, failed: bool = False) -> None:
        """Writes the tape, unless the run `failed`; its calls then stay in the journal."""
        with self.playback.lock:
            if self._is_saved:
                return
            self._is_closed = True
            try:
                self.playback.scrubber.catch_up()
                for take in list(self._live):
                    take.end("closed")
                self._keeper.clean()
                self.outcome = self._mishaps.after(self._unchanged())
                if self._keeper.trouble:
                    raise RecordingFailed(f"{self._keeper.trouble} {self.outcome}")
                if self.ledger.faults:
                    raise LedgerError(self.ledger)
                if not failed:
                    self._save()
                    self._is_saved = True
                    self.remarks += self.playback.scrubber.remarks_on_key()
            except KeyNeeded as error:
                raise RecordingFailed(f"{error} {self.outcome}") from None
            finally:
                if not self._is_saved or self.set_aside:
                    self._keeper.clean()
                self._unlock()

    def answer(self, request: Request) -> Response | GoLive:
        try:
            outgoing = self._outgoing(request)
        except AgenArcError as error:
            return self.refuse(request, str(error))
        request = as_kept(request, outgoing)
        if self._is_closed:
            return self.refuse(request, "the recording has ended, so nothing goes live any more.")
        if not (request := self.playback.compactor.compact(request)).over_limit():
            self._take_note_of(request)
        refreshes, asks_again = None, False
        while offer := self.playback.cursor.find(self._with_old_ids(request)):
            if offer.match and not self._held.may_play(offer.match):
                break
            call = self.playback.cursor.advance(offer)
            index = offer.match.index if offer.match else None
            if index is not None and self._is_open_failure(index):
                asks_again = True
                continue
            if index is not None and self._is_to_refresh(index):
                refreshes = call.response
                break
            if index in self._held.rescued:
                self._asks_for_anything = True
                # A sealed answer is not cleaned yet.
                self.playback.scrubber.learn_response(call.response, request.dialect)
            call.request = request
            self.calls.append(call)
            return call.response
        if self._keeper.trouble:
            return self.refuse(request, f"the recording has failed. {self._keeper.trouble}")
        if not (self._asks_for_anything or refreshes or asks_again):
            return self.refuse(request, _NOT_STALE)
        return self._go_live(request, outgoing, refreshes)

    def timing_of(self, call: Call) -> tuple[float | None, float | None]:
        return self._times.get(id(call)) or super().timing_of(call)

    def _take_note_of(self, request: Request) -> None:
        """Learns a request's secrets, and its times while they are still the present."""
        cursor, scrubber = self.playback.cursor, self.playback.scrubber
        cursor.learn(request)
        news = scrubber.clean(self.playback.compactor.news_in(request))
        times = dict.fromkeys(cursor.index.viewer.view(news).times())
        self.clock.present_in(times)
        self._times_of_day |= {text for kind, text in times if kind != "date"}
        self._keeper.clean()

    def _dating(self, playable: Tape) -> Tape:
        """Gives a tape with no turns that says when this recording counts as made."""
        if playable.exchanges:
            return Tape(recorded_at=playable.recorded_at, zone=playable.zone)
        now = datetime.fromtimestamp(math.floor(self.clock.opened * 1000) / 1000, UTC)
        return Tape(recorded_at=now.astimezone(), zone=local_zone())

    def _unlock(self) -> None:
        if self._lock:
            self._lock.release()

    def _with_old_ids(self, request: Request) -> Request:
        """Lets a turn play after a refreshed answer that differs from the old one only in ids."""
        if not (self._options.stale and request.dialect):
            return request
        sent = Sent.of(request)
        content = self._old_ids.in_request_once(sent).content
        return request if content == sent.content else request.with_content(compact_json(content))

    def _is_open_failure(self, index: int) -> bool:
        """Whether the turn is a failure after which its request got no answer, to ask again."""
        turns = self.playback.cursor.index.exchanges
        may_ask = self._asks_for_anything and not self._options.keep_failures
        if not (may_ask and is_failure(turns[index])):
            return False
        return not answer_after(turns[index], (turn for at, turn in turns.items() if at > index))

    def _is_to_refresh(self, index: int) -> bool:
        turn = self.playback.cursor.index.exchanges[index]
        return bool(self._options.stale and turn.stale)

    def _go_live(self, request: Request, outgoing: Request, refreshes: Response | None) -> GoLive:
        waits = self._options.backs_off and (request.dialect or request.is_for_provider)
        backoff = Backoff() if waits and host_of(outgoing) not in self._limited_hosts else None
        take = GoLive(outgoing, self._keep, backoff)
        if self.upstream and self.upstream.passes_over(outgoing) and not request.is_of_harness:
            self._mishaps.passed_over(outgoing)
        self.calls.append(call := Call(request, Response(None), "recorded"))
        self._told_of(call)  # now, while the clock shows when it was sent
        self._live[take] = _LiveCall(
            call, self._time_on_tape(request), steady(), backoff, refreshes
        )
        return take

    def _told_of(self, call: Call) -> list[str] | None:
        if self._is_later_run and id(call) not in self._told:
            self._told[id(call)] = self.clock.told()
        return self._told.get(id(call))

    def _time_on_tape(self, request: Request) -> float:
        """Gives the seconds since `recorded_at`, by the clock that the request's sender sees."""
        if not self._dated.recorded_at:
            return steady() - self._zero
        if pace := self.playback.cursor.index.pace:
            pace.skip_to(self._held_until)
        if self._is_later_run and (request.is_remote or self.clock.shift is None):
            return steady() - self._zero  # its `told` has the machine's time
        now = self.clock.machine_now() if request.is_remote else self.clock.now()
        return max(now - self._dated.recorded_at.timestamp(), steady() - self._zero)

    def _outgoing(self, request: Request) -> Request:
        if request.headers.get("via") == self._hop:
            raise AgenArcError(
                "the provider's address is this tape's own. Unset the base-URL variable where the "
                "tape is served, or name the upstream."
            )
        own = self.harness_upstream if request.is_of_harness else None
        if not (own or self.upstream or request.any_host):
            return request
        outgoing = (own or self._router).redirect(request)
        if outgoing is request:
            return request
        self.playback.scrubber.learn(replace(outgoing, content=b""))
        return replace(outgoing, headers={**outgoing.headers, "via": self._hop})

    def _keep(self, take: GoLive, response: Response) -> None:
        with self.playback.lock:
            live = self._live.pop(take)
            call = live.call
            self._note_times(live, host_of(take.outgoing), response)
            try:
                call.response = response = _as_ended(response, call.request)
                self.playback.scrubber.learn_response(response, call.request.dialect)
                is_good = is_answer(Exchange(Sent.of(call.request), response))
                if not is_good:
                    self._mishaps.unanswered(take, response)
                self._note_refreshed(live)
                is_whole = is_good and not take.is_over_limit
                answer = self._for_journal(call) if is_whole else None
            except KeyNeeded as error:
                self._keeper.add_sealed(Exchange(Sent.of(call.request), response), error)
                return
            except Exception as error:
                self.refuse(*self.playback.grounds_to_refuse(call.request, error))
                return
            if take.is_over_limit:
                call.outcome = "refusal"
                call.detail = f"the response is over the limit of {MAX_BODY_BYTES // 2**20} MiB."
            elif answer:
                self._keeper.add(answer)

    def _note_times(self, live: _LiveCall, host: str, response: Response) -> None:
        backoff, took = live.backoff, steady() - live.began
        started = round(live.started + min(backoff.waited if backoff else 0, took), 3)
        ended = round(live.started + took, 3)
        self._times[id(live.call)] = started, round(ended - started, 3)
        if backoff and backoff.has_given_up:
            self._limited_hosts.add(host)  # or each retry of the client's own would wait again
        elif response.status == 200:
            self._limited_hosts.discard(host)

    def _note_refreshed(self, live: _LiveCall) -> None:
        """Lets anything go live once an accepted turn has got another answer."""
        if before := live.refreshes:
            after, dialect = live.call.response, live.call.request.dialect
            if not (after.is_success and dialect and self._old_ids.pair(before, after, dialect)):
                self._asks_for_anything = True

    def _for_journal_head(self) -> Tape:
        return replace(self._dated, now=list(self.playback.cursor.clock.present))

    def _for_journal(self, call: Call) -> Exchange:
        cleaned, bindings = self._cleaned(call), self.playback.cursor.index.bindings
        return self._rewriter.exchange(cleaned, bindings.to_tape()) if bindings else cleaned

    def _unchanged(self) -> str:
        return f"{self.path} is unchanged.{self._keeper.what_stayed()}"

    def _cleaned(self, call: Call) -> Exchange:
        scrubber = self.playback.scrubber
        knowledge, cleaned = self._as_cleaned.get(id(call), (None, None))
        if not cleaned or knowledge != scrubber.knowledge:
            cleaned = scrubber.clean_exchange(call.request, call.response)
            self._as_cleaned[id(call)] = scrubber.knowledge, cleaned
        told = self._told_of(call)
        if call.turn and isinstance(played := self.tape.turns[call.turn - 1], Exchange):
            return replace(cleaned, started=played.started, seconds=played.seconds, told=told)
        started, seconds = self._times.get(id(call), (None, None))
        started = started if self._dated.recorded_at else None
        return replace(cleaned, started=started, seconds=seconds, told=told)

    @collection_paused()
    def _save(self) -> None:
        held, options = self._held, self._options
        # Cleaned again: a later call may have shown that some text is a secret.
        calls = [call for call in self.calls if call.turn or call.outcome == "recorded"]
        made = [(self._cleaned(call), call.turn - 1 if call.turn else None) for call in calls]
        draft = Draft(held, options, self._is_missing, self.playback.cursor)
        draft.take(made, self.outcome)
        tape, summary = draft.tape(self._dated, self._times_of_day, self._note)
        if tape is None and held.is_borrowed:
            self.outcome = f"{options.starts_from} lacks nothing."
            return
        tape = tape and self._with_kept_turns_cleaned(tape)
        outcome = self._mishaps.after(f"{self.path}: {summary}.") + self._put_away_unused()
        old = None if held.is_damaged else held.old
        backup = backup_text(self.path, old, self.playback.scrubber) if tape else None
        clean_backups(self.path, self.playback.scrubber)
        try:
            if options.sets_aside:
                save_tape(tape or held.old, unproven_path(self.path))
                self.set_aside = SetAside(outcome, tape is not None, backup)
            else:
                outcome += put_in_place(tape, self.path, backup)
        except FileError as error:
            raise RecordingFailed(f"{error} {self.outcome}") from error
        self.outcome = outcome

    def _with_kept_turns_cleaned(self, tape: Tape) -> Tape:
        kept = set(map(id, self._held.old.exchanges.values()))
        scrubber = self.playback.scrubber
        if not (kept and (scrubber.names.hidden or scrubber.secrets.redaction)):
            return tape
        cleaned = {i: scrubber.clean_kept(t) for i, t in tape.exchanges.items() if id(t) in kept}
        return replace(tape, turns=[cleaned.get(i, turn) for i, turn in enumerate(tape.turns)])

    def _put_away_unused(self) -> str:
        """Keeps an earlier attempt's answers that this one had no use for, and says where."""
        used = self.playback.cursor.index.used
        is_used_up = self._held.rescued and all(index in used for index in self._held.rescued)
        if is_used_up or not self._journal.has_earlier_attempts:
            return ""
        copy = self._journal.put_away()
        return f" The unused answers of an earlier attempt are in {copy}." if copy else ""


def _as_ended(response: Response, request: Request) -> Response:
    """Drops a break after the last event, where SDKs close a stream, or a character it split."""
    if response.breaks == "closed":
        reply = decode_reply(response, request.dialect)
        is_done = (reply and reply.finish) or is_answered(request, response)
        if is_done or response.content.rstrip().endswith(b"[DONE]"):
            return replace(response, breaks=None)
    if response.breaks:
        with suppress(UnicodeDecodeError):
            text = codecs.getincrementaldecoder("utf-8")().decode(response.content)
            return replace(response, chunks=[text.encode()] if text else [])
    return response
