"""The recorder: a player that goes live for what its tape lacks."""

import codecs
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlsplit
from uuid import uuid4

from agenarc._base.documents import read_text
from agenarc._base.secrets import Secrets
from agenarc._base.text import escape_controls, plural
from agenarc.errors import AgenArcError, FileError, RunFailed
from agenarc.tape.dialects.framing import compact_json
from agenarc.tape.file.exchange import Exchange, Sent
from agenarc.tape.file.format import Tape, standalone_text, tape_text
from agenarc.tape.file.turns import ScriptedTurn
from agenarc.tape.ledger import Call, Ledger, LedgerError
from agenarc.tape.matching.clock import local_zone, steady
from agenarc.tape.matching.jsonrpc import is_answered
from agenarc.tape.player import Player
from agenarc.tape.recording.backoff import Backoff
from agenarc.tape.recording.failures import answer_after, is_failure
from agenarc.tape.recording.histories import Compactor, HistoryRewriter
from agenarc.tape.recording.holdings import Holdings
from agenarc.tape.recording.journal import RecordingJournal
from agenarc.tape.recording.lock import TapeLock
from agenarc.tape.recording.proof import SetAside
from agenarc.tape.recording.reconciling import OldIds, Reconciler, Unasked
from agenarc.tape.recording.saving import put_in_place, save_tape, unproven_path, values_in
from agenarc.tape.recording.timing import end_of
from agenarc.tape.recording.upstream import Upstream, as_kept
from agenarc.tape.wire import MAX_BODY_BYTES, Request, Response, Take, decode_reply

_MOST_MISHAPS = 5
_LONGEST_FAILURE = 200
_HOW_TO_KEEP = "To record the failure itself, use --keep-failures (in Python, keep_failures=True)."
_NOT_STALE = (
    "no turn answers this request, and only accepted turns are being refreshed. Add --missing to "
    "record it too."
)


class RecordingFailed(RunFailed):
    """The recording is of no use, so the tape was left as it was."""


@dataclass(frozen=True)
class RecordingOptions:
    """How a recording goes, besides whether it asks only for what is missing."""

    stale: bool = False
    """It asks again for the accepted turns, and for what follows from a changed answer."""
    resumes: bool = False
    """It is a whole recording that goes on from the answers of one that was stopped."""
    keep_failures: bool = False
    """A provider's failure may replace an answer, and one on the tape is not asked for again."""
    backs_off: bool = False
    """It waits out rate limits."""
    renews: bool = False
    """The tape gets today's date, even if nothing else has changed."""
    sets_aside: bool = False
    """A `Proof` holds the tape's lock, and will put the new tape in place."""
    starts_from: Path | None = None
    """The tape to take as the old one, if there is none at the recorder's own path."""
    fill: Callable[[ScriptedTurn], ScriptedTurn] | None = None
    """Gives a scripted turn as it is played. The tape keeps it as it is written."""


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
        except BaseException:
            self._unlock()
            raise
        super().__init__(playable, path, secrets=secrets, proves=self._held.binds_freely)
        self.upstream = upstream
        """The provider that was named for the recording, if any."""
        self.set_aside: SetAside | None = None
        """Once it is closed, what a `Proof` needs to know, if there is a tape to prove."""
        self._router, self._note = upstream or Upstream(), note
        self._hop = f"1.1 agenarc-{uuid4().hex}"
        self._asks_for_anything = missing or not options.stale
        self._live: dict[Take, _LiveCall] = {}
        self._times: dict[int, tuple[float, float]] = {}
        """When each live call began and how long it took, by the call's id."""
        self._times_of_day: set[str] = set()
        self._mishaps: dict[str, None] = {}
        self._limited_hosts: set[str] = set()
        self._disk_trouble = ""
        self._journaled: list[Exchange] = []
        self._journal_knows = self.playback.scrubber.secrets.known
        self._is_closed = self._is_saved = False
        self._compactor, self._rewriter, self._old_ids = Compactor(), HistoryRewriter(), OldIds()
        self._dated = self._dating(playable)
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
                self.outcome = self._with_mishaps(self._unchanged())
                if self._disk_trouble:
                    raise RecordingFailed(f"{self._disk_trouble} {self.outcome}")
                if self.ledger.faults:
                    raise LedgerError(self.ledger)
                if not failed:
                    self._check_worth_keeping()
                    self._save()
                    self._is_saved = True
            finally:
                if not self._is_saved or self.set_aside:
                    self._clean_journal()
                self._unlock()

    def answer(self, request: Request) -> Response | Take:
        try:
            outgoing = self._outgoing(request)
        except AgenArcError as error:
            return self.refuse(request, str(error))
        request = as_kept(request, outgoing)
        if self._is_closed:
            return self.refuse(request, "the recording has ended, so nothing goes live any more.")
        if not request.over_limit():
            self._take_note_of(request := self._compactor.compact(request))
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
            self._asks_for_anything |= index in self._held.rescued
            call.request = request
            self.calls.append(call)
            return call.response
        if self._disk_trouble:
            return self.refuse(request, f"the recording has failed. {self._disk_trouble}")
        if not (self._asks_for_anything or refreshes or asks_again):
            return self.refuse(request, _NOT_STALE)
        return self._go_live(request, outgoing, refreshes)

    def _take_note_of(self, request: Request) -> None:
        """Learns a request's secrets, and its times while they are still the present."""
        cursor, scrubber = self.playback.cursor, self.playback.scrubber
        cursor.learn(request)
        news = scrubber.clean(self._compactor.news_in(request))
        times = dict.fromkeys(cursor.index.viewer.view(news).times())
        self.clock.present_in(times)
        self._times_of_day |= {text for kind, text in times if kind != "date"}
        self._clean_journal()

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

    def _go_live(self, request: Request, outgoing: Request, refreshes: Response | None) -> Take:
        waits = self._options.backs_off and (request.dialect or request.is_for_provider)
        backoff = Backoff() if waits and _host_of(outgoing) not in self._limited_hosts else None
        take = Take(outgoing, self._keep, backoff)
        if self.upstream and self.upstream.passes_over(outgoing):
            mishap = f"Calls to {_host_of(outgoing)} went there, and not to the named provider."
            self._mishaps[mishap] = None
        self.calls.append(call := Call(request, Response(None), "recorded"))
        self._live[take] = _LiveCall(
            call, self._time_on_tape(request), steady(), backoff, refreshes
        )
        return take

    def _time_on_tape(self, request: Request) -> float:
        """Gives the seconds since `recorded_at`, by the clock that the request's sender sees."""
        if not self._dated.recorded_at:
            return steady() - self._zero
        if pace := self.playback.cursor.index.pace:
            pace.skip_to(self._held_until)
        now = self.clock.machine_now() if request.is_remote else self.clock.now()
        return max(now - self._dated.recorded_at.timestamp(), steady() - self._zero)

    def _outgoing(self, request: Request) -> Request:
        if request.headers.get("via") == self._hop:
            raise AgenArcError(
                "the provider's address is this tape's own. Unset the base-URL variable where the "
                "tape is served, or name the upstream."
            )
        if not (self.upstream or request.any_host):
            return request
        outgoing = self._router.redirect(request)
        if outgoing is request:
            return request
        self.playback.scrubber.learn(replace(outgoing, content=b""))
        return replace(outgoing, headers={**outgoing.headers, "via": self._hop})

    def _keep(self, take: Take, response: Response) -> None:
        with self.playback.lock:
            live = self._live.pop(take)
            call = live.call
            self._note_times(live, _host_of(take.outgoing), response)
            try:
                call.response = response = _as_ended(response, call.request)
                self.playback.scrubber.learn_response(response, call.request.dialect)
                self._note_failure(take, response)
                self._note_refreshed(live)
                is_whole = response.is_success and not take.is_over_limit
                answer = self._for_journal(call) if is_whole else None
            except Exception as error:
                self.refuse(*self.playback.grounds_to_refuse(call.request, error))
                return
            if take.is_over_limit:
                call.outcome = "refusal"
                call.detail = f"the response is over the limit of {MAX_BODY_BYTES // 2**20} MiB."
            elif answer:
                self._write_down(answer)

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

    def _write_down(self, answer: Exchange) -> None:
        """Adds to the journal. The agent could swallow an error, so it is raised on closing."""
        self._clean_journal()
        self._journaled.append(answer)
        try:
            self._journal.append(answer, self._for_journal_head())
        except FileError as error:
            advice = f"Make room on the disk that holds {self.path.resolve().parent}."
            self._disk_trouble = self._disk_trouble or f"The journal {error} {advice}"
            with suppress(FileError):
                self._journal.append_elsewhere(answer, self._for_journal_head())

    def _for_journal_head(self) -> Tape:
        return replace(self._dated, now=list(self.playback.cursor.clock.present))

    def _for_journal(self, call: Call) -> Exchange:
        cleaned, bindings = self._cleaned(call), self.playback.cursor.index.bindings
        return self._rewriter.exchange(cleaned, bindings.to_tape()) if bindings else cleaned

    def _clean_journal(self) -> None:
        """Takes out of the journal what a later call has shown to be secret."""
        scrubber = self.playback.scrubber
        if self._journal_knows == scrubber.secrets.known:
            return
        cleaned = list(map(scrubber.clean_stored, self._journaled))
        with suppress(FileError):  # as it is, it still has the answers
            if cleaned != self._journaled:
                self._journal.rewrite_attempt(cleaned, self._for_journal_head())
            self._journaled, self._journal_knows = cleaned, scrubber.secrets.known

    def _backup_text(self) -> str | None:
        """Gives the text for the old tape's backup, unless the file will do as it is."""
        clean_file = self.playback.scrubber.clean_file
        if old := self._old_without_secrets():
            return clean_file(tape_text(old))
        if self._held.is_damaged or self._held.old.has_script:
            with suppress(FileError):
                text = (read_text if self._held.is_damaged else standalone_text)(self.path)
                return cleaned if (cleaned := clean_file(text)) != text else None
        return None

    def _old_without_secrets(self) -> Tape | None:
        """Gives the old tape for its backup, if it holds what this run knows to be secret."""
        old, has_secrets = self._held.old, False
        turns = list(old.turns)
        for index, turn in old.exchanges.items():
            turns[index] = cleaned = self.playback.scrubber.clean_stored(turn)
            has_secrets |= cleaned.sent != turn.sent
            has_secrets |= cleaned.response.content != turn.response.content
        return replace(old, turns=turns) if has_secrets and not self._held.is_damaged else None

    def _paid(self) -> list[Call]:
        return [call for call in self.ledger.of("recorded") if call.response.is_success]

    def _unchanged(self) -> str:
        paid = self._paid()
        return f"{self.path} is unchanged." + bool(paid) * (
            f" {plural(len(paid), 'answer')} stayed in {self._journal.path.name}: "
            "record only the missing turns to use them."
        )

    def _note_failure(self, take: Take, response: Response) -> None:
        """Notes why a provider gave no answer. Its client may see only a dropped connection."""
        sent, secrets = take.outgoing, self.playback.scrubber.secrets
        if response.breaks and take.failure:
            problem = f"failed: {secrets.shorten(take.failure, _LONGEST_FAILURE)}"
        elif (response.status or 0) >= 400 and (sent.dialect or sent.is_for_provider):
            said = " ".join(response.content.decode(errors="replace").split())
            problem = f"got {response.status} {secrets.shorten(said, _LONGEST_FAILURE)}"
        else:
            return
        mishap = f"{sent.method} {_host_of(sent)}{sent.path} {problem.rstrip('. ')}."
        if len(self._mishaps) < _MOST_MISHAPS:
            self._mishaps[escape_controls(mishap)] = None

    def _with_mishaps(self, outcome: str) -> str:
        return self.playback.scrubber.secrets.text(" ".join([outcome, *self._mishaps]))

    def _cleaned(self, call: Call) -> Exchange:
        cleaned = self.playback.scrubber.clean_exchange(call.request, call.response)
        if call.turn and isinstance(played := self.tape.turns[call.turn - 1], Exchange):
            return replace(cleaned, started=played.started, seconds=played.seconds)
        started, seconds = self._times.get(id(call), (None, None))
        started = started if self._dated.recorded_at else None
        return replace(cleaned, started=started, seconds=seconds)

    def _check_worth_keeping(self) -> None:
        old = self._held.old
        if not self.calls and (old.turns or not old.digest):
            raise RecordingFailed(
                f"No call was made, so {self.outcome} Clients built on httpx, aiohttp, urllib3 or "
                "http.client are recorded; for any other, use `agenarc tape run --record`."
            )
        live = self.ledger.of("recorded")
        if not live or self._options.keep_failures:
            return
        if any(call.response.is_success for call in self.calls):
            return
        if old.has_script or any(turn.response.is_success for turn in old.exchanges.values()):
            last = live[-1].response
            raise RecordingFailed(
                f"Every call failed (the last with {last.status or last.breaks}), so "
                f"{self.outcome} Check the provider's address and key. {_HOW_TO_KEEP}"
            )

    def _reconciled(self) -> Reconciler:
        old = self._held.old
        if self._options.sets_aside and old.varies is None and not self._only_adds:
            old = replace(old, varies=[])  # the proof would take a wrong guess for a fact
        reconciler = Reconciler(old, self.playback.cursor.clock, self._only_adds)
        # Cleaned again: a later call may have shown that some text is a secret.
        calls = [call for call in self.calls if call.turn or call.outcome == "recorded"]
        cleaned = [self._cleaned(call) for call in calls]
        for number, (call, turn) in enumerate(zip(calls, cleaned, strict=True), 1):
            place = self._held.place_in_old(call.turn - 1) if call.turn else None
            if place is None:
                retry = answer_after(turn, cleaned[number:]) if is_failure(turn) else None
                reconciler.add_live(turn, retry)
            elif isinstance(old.turns[place], Exchange):
                reconciler.add_played(turn, place)
            else:
                reconciler.pass_scripted(place)
        failure = reconciler.failure_in_an_answers_place()
        if failure and not self._options.keep_failures:
            raise RecordingFailed(
                f"A call failed (with {failure.response.breaks or failure.response.status}) where "
                f"the old tape has an answer, so {self.outcome} {_HOW_TO_KEEP}"
            )
        return reconciler

    def _save(self) -> None:
        reconciler, held, options = self._reconciled(), self._held, self._options
        old, is_new = held.old, reconciler.has_new_turns
        # A tape that gains turns, or is to be proven, must replay with this run's calls alone.
        must_fit = is_new or (options.sets_aside and not held.is_borrowed)
        unasked: Unasked = ("become spare" if must_fit else "stay") if self._is_missing else "go"
        turns = reconciler.turns(unasked)
        is_changed = list(map(id, turns)) != list(map(id, old.turns))
        is_changed |= held.is_damaged or held.has_new_settings or options.renews
        tape = old
        if is_changed:
            dated = self._dated if is_new or not self._only_adds else old
            if dated.recorded_at != old.recorded_at or not self._only_adds:
                # A time in a request binds by its distance from the start of its call.
                tells_time = self._times_of_day and self._times_of_day - {*values_in(old)}
                turns = reconciler.turns(unasked, on_new_clock=True, retimes=bool(tells_time))
            now = [*old.now, *self.playback.cursor.clock.present]
            tape = replace(old, turns=turns, now=now, note=self._note or old.note)
            tape = replace(tape, recorded_at=dated.recorded_at, zone=dated.zone)
            if old.varies is not None and not {*values_in(tape)} <= {*values_in(old), *now}:
                tape = replace(tape, varies=None)  # no proof has seen the new values
        elif held.is_borrowed:
            self.outcome = f"{options.starts_from} lacks nothing."
            return
        outcome = self._with_mishaps(f"{self.path}: {reconciler.summary(turns)}.")
        outcome += self._put_away_unused()
        backup_text = self._backup_text() if is_changed else None
        try:
            if options.sets_aside:
                save_tape(tape, unproven_path(self.path))
                self.set_aside = SetAside(outcome, is_changed, backup_text)
            else:
                outcome += put_in_place(tape if is_changed else None, self.path, backup_text)
        except FileError as error:
            raise RecordingFailed(f"{error} {self.outcome}") from error
        self.outcome = outcome

    def _put_away_unused(self) -> str:
        """Keeps an earlier attempt's answers that this one had no use for, and says where."""
        used = self.playback.cursor.index.used
        is_used_up = self._held.rescued and all(index in used for index in self._held.rescued)
        if is_used_up or not self._journal.has_earlier_attempts:
            return ""
        copy = self._journal.put_away()
        return f" The unused answers of an earlier attempt are in {copy}." if copy else ""


def _host_of(request: Request) -> str:
    return urlsplit(request.url).netloc.rpartition("@")[2]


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
